//! What holds for the whole process: its log, its children, its allocator and its answer to a panic.

use std::{io, panic};

use tagline_config::LogLevel;
use tracing::Level;

use crate::console::{self, Log, Stream};

pub fn log_to_stderr(level: LogLevel) -> io::Result<()> {
    let level = match level {
        LogLevel::Error => Level::ERROR,
        LogLevel::Warn => Level::WARN,
        LogLevel::Info => Level::INFO,
        LogLevel::Debug => Level::DEBUG,
        LogLevel::Trace => Level::TRACE,
    };
    let writer = Log::start()?;
    let log = tracing_subscriber::fmt().with_max_level(level).with_target(false).with_writer(move || writer);
    if Stream::Errors.is_terminal() {
        log.init();
    } else {
        log.with_ansi(false).init();
    }
    Ok(())
}

/// The lines that led up to a panic come before its report.
pub fn end_on_panic() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        console::flush();
        report(panic);
    }));
    crate::end_on_panic();
}

/// A parent may pass SIGCHLD on as ignored. The system would then discard the status of each process that we start.
pub fn keep_statuses_of_children() {
    // SAFETY: the default action runs none of our code.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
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
