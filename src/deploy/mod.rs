//! What the command does with a deployment file: explain it, run it, or hand it to a container engine.

pub mod analysis;
pub mod drawing;
pub mod export;
pub mod init;
pub mod launch;
