//! What `tagline run` and `tagline lf` share in starting, watching and ending processes.

use std::fmt;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};

/// Quick to a person, and rare enough not to show in a benchmark.
pub const POLL: Duration = Duration::from_millis(25);

/// The time that processes get to end by themselves, and then again after SIGTERM.
pub const GRACE: Duration = Duration::from_secs(2);

/// Shells report death by a signal as this plus the signal's number.
pub const SIGNAL_BASE: i32 = 128;

/// How a process ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ending {
    /// It was never started, or ran in a tmux pane.
    #[default]
    Unseen,
    /// Its status as a shell gives it.
    Exited(i32),
    /// The launcher ended it, because the run was over.
    Stopped,
    /// The launcher killed it, because it waited for the terminal, which only the launcher may use.
    NeededTerminal,
}

impl Ending {
    /// Of a process that has ended, with a status or by a signal.
    pub(crate) fn of(status: Option<i32>, signal: Option<i32>) -> Option<Self> {
        status.or(signal.map(|signal| SIGNAL_BASE + signal)).map(Self::Exited)
    }

    pub(crate) fn is_failure(self) -> bool {
        !matches!(self, Self::Unseen | Self::Exited(0))
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Unseen => f.write_str("did not run"),
            Self::Stopped => f.write_str("had to be stopped"),
            Self::NeededTerminal => f.write_str("asked for the terminal and was killed"),
            Self::Exited(status) => match signal_hook::low_level::signal_name(status.saturating_sub(SIGNAL_BASE)) {
                Some(signal) => write!(f, "was killed by {signal}"),
                None => write!(f, "exited with status {status}"),
            },
        }
    }
}

/// Signals a process group, and wakes it if it is stopped, so that it can act on the signal.
pub fn signal_group(group: Pid, signal: Signal) {
    // The group may have just ended by itself.
    _ = kill_process_group(group, signal);
    _ = kill_process_group(group, Signal::CONT);
}

/// One shell word that stands for exactly these bytes.
pub fn quote(text: &[u8]) -> Vec<u8> {
    let pieces: Vec<_> = text.split(|&byte| byte == b'\'').collect();
    [b"'", &pieces.join(&br"'\''"[..])[..], b"'"].concat()
}

/// The same for a command that a person is to copy, where a plain word needs no quotes.
pub fn quote_if_needed(text: &str) -> String {
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "_-./:,".contains(c));
    if is_plain { text.into() } else { String::from_utf8_lossy(&quote(text.as_bytes())).into() }
}
