//! Sessions and codecs: from a federate's bytes to the core's typed messages, and back. Nothing here does I/O.

mod chunk_buffer;
pub mod clock;
pub mod monitor;
pub mod route_table;
mod session;

pub use chunk_buffer::ChunkBuffer;
pub use session::{MAX_READ, Output, Session};
