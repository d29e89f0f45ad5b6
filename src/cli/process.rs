//! What holds for the whole process: its log, its allocator and its answer to a panic.

use std::io::{self, IsTerminal, Write};
use std::{panic, process};

use tagline_config::LogLevel;
use tracing::Level;

use crate::processes::ERASE_LINE;

pub fn log_to_stderr(level: LogLevel) {
    let level = match level {
        LogLevel::Error => Level::ERROR,
        LogLevel::Warn => Level::WARN,
        LogLevel::Info => Level::INFO,
        LogLevel::Debug => Level::DEBUG,
        LogLevel::Trace => Level::TRACE,
    };
    let is_terminal = io::stderr().is_terminal();
    let writer = move || {
        // `tagline run` keeps a progress line there.
        _ = io::stderr().write_all(if is_terminal { ERASE_LINE.as_bytes() } else { b"" });
        io::stderr()
    };
    let log = tracing_subscriber::fmt().with_max_level(level).with_target(false).with_writer(writer);
    let log = if is_terminal { log } else { log.with_ansi(false) };
    // Its complaint about a closed standard error would go there too, and panic.
    log.log_internal_errors(false).init();
}

/// An unwinding panic ends one thread or one actor, and the federation would wait for it forever.
pub fn end_on_panic() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report(panic);
        process::abort();
    }));
}

/// glibc hands freed payload chunks back to the kernel at once, and then faults them in again.
pub fn keep_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `mallopt` takes two integers, and locks what it changes.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 16 << 20);
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;
    use std::{env, thread};

    use super::*;

    #[test]
    fn a_panic_in_any_thread_ends_the_process() {
        const IN_CHILD: &str = "PANIC_IN_A_THREAD";
        if env::var_os(IN_CHILD).is_some() {
            end_on_panic();
            thread::spawn(|| panic!("an actor's bug")).join().unwrap_err();
            return;
        }
        let child = process::Command::new(env::current_exe().unwrap())
            .args(["--nocapture", "a_panic_in_any_thread_ends_the_process"])
            .env(IN_CHILD, "1")
            .output()
            .unwrap();
        assert_eq!(child.status.signal(), Some(signal_hook::consts::SIGABRT));
        assert!(String::from_utf8_lossy(&child.stderr).contains("an actor's bug"));
    }
}
