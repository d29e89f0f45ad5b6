//! Keeps the page of a short run up, so that a person has time to open the address that was printed.

use std::io::{self, IsTerminal};
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::getpid;
use rustix::termios::tcgetpgrp;

use crate::Handle;
use crate::console::tell;
use crate::processes::POLL;
use crate::server::listen_for_status;
use crate::status::Watcher;

/// How long after it was printed the address still answers.
const LEAST_LIFE: Duration = Duration::from_secs(60);

/// The page of a run that has ended. It goes when this does.
pub struct EndPage {
    address: SocketAddr,
    until: Instant,
    _server: Watcher,
}

impl EndPage {
    /// `None` if the run took long enough, if no person is there, or if the port has been taken since.
    pub fn open(rti: &Handle, address: SocketAddr) -> Option<Self> {
        if !is_typed_at_a_prompt() {
            return None;
        }
        let left = LEAST_LIFE.checked_sub(rti.last_status()?.now.uptime)?;
        let server = Watcher::start().ok()?;
        server.serve_pages(rti.snapshots(), listen_for_status(address).ok()?);
        Some(Self { address, until: Instant::now() + left, _server: server })
    }

    /// Returns when the time is up, at an interrupt, or once a line has been typed. That line is left for the shell.
    pub fn keep(self, interrupted: &AtomicBool) {
        let is_over = || interrupted.load(Ordering::Relaxed) || Instant::now() >= self.until;
        if is_over() {
            return;
        }
        let seconds = self.until.saturating_duration_since(Instant::now()).as_secs();
        tell(format_args!("The page at http://{}/ stays up for {seconds} s. Press Enter to leave now.", self.address));
        let (input, period) = (io::stdin(), Timespec::try_from(POLL).expect("it is short"));
        while !is_over() {
            if poll(&mut [PollFd::new(&input, PollFlags::IN)], Some(&period)).is_ok_and(|ready| ready > 0) {
                return;
            }
        }
    }
}

/// A shell makes a command that was typed the leader of the terminal's foreground group. A script leads its own.
fn is_typed_at_a_prompt() -> bool {
    io::stdout().is_terminal() && io::stderr().is_terminal() && tcgetpgrp(io::stdin()) == Ok(getpid())
}
