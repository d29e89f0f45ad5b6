//! The signals that interrupt a command. Whatever it is waiting for, they end the process.

use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{io, mem, ptr, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::console;

/// Longer than an orderly end takes, with all of its grace periods.
const LONGEST_SHUTDOWN: Duration = Duration::from_secs(12);

const INTERRUPTED_STATUS: c_int = 2;

/// Catches SIGINT, SIGTERM, SIGHUP and the `others`, and passes each to `on_signal` on a thread of its own.
/// `on_signal` must not block, or the next signal goes unnoticed.
///
/// If the process outlives one of the first three for too long, as in a call to a disk that has stalled, it is ended.
pub fn catch(others: &'static [c_int], mut on_signal: impl FnMut(c_int) + Send + 'static) -> io::Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM].iter().chain(others))?;
    // `nohup` ignores it, so that the run outlives its terminal.
    if !is_ignored(SIGHUP) {
        signals.add_signal(SIGHUP)?;
    }
    thread::Builder::new().name("signals".into()).spawn(move || {
        for signal in &mut signals {
            let is_interrupt = !others.contains(&signal);
            if is_interrupt && thread::Builder::new().spawn(exit_when_overdue).is_err() {
                signal_hook::low_level::exit(INTERRUPTED_STATUS);
            }
            on_signal(signal);
        }
    })?;
    Ok(())
}

/// A flag that SIGINT, SIGTERM and SIGHUP set. The process then has some seconds to end by itself.
pub fn interrupt_flag() -> io::Result<Arc<AtomicBool>> {
    let flag = Arc::new(AtomicBool::new(false));
    let shared = flag.clone();
    catch(&[], move |_| shared.store(true, Ordering::Relaxed))?;
    Ok(flag)
}

fn exit_when_overdue() {
    thread::sleep(LONGEST_SHUTDOWN);
    console::tell(format_args!("error: still waiting {LONGEST_SHUTDOWN:?} after the signal; exiting now"));
    console::flush();
    signal_hook::low_level::exit(INTERRUPTED_STATUS);
}

fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only writes the present one to it.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}
