//! Black-box tests: scripted federates play against the `tagline` binary over sockets.
//!
//! They are one binary, because linking takes longer than most of them do.

mod accounting;
mod clock_sync;
mod command_line;
mod cycles;
mod deploying;
mod dnet;
mod explanations;
mod failures;
mod fedpro;
mod harness;
mod hla;
#[cfg(target_os = "linux")]
mod hosts;
mod joining;
mod last_messages;
mod launcher;
mod load;
mod memory;
mod native;
mod ordering;
mod own_scheduler;
mod page;
mod random_federations;
mod recordings;
mod security;
mod stalled_streams;
mod stalls;
mod status;
mod stopping;
mod trace;
mod transients;
mod verdicts;
mod versions;
mod violations;
mod warnings;
