//! A process's answer to a panic.

use std::{panic, process};

/// Makes a panic in any thread abort the process, after the present panic hook has run.
///
/// An unwinding panic ends one thread or one actor, and the federation would wait for it forever.
pub fn end_on_panic() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report(panic);
        process::abort();
    }));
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
        assert_eq!(child.status.signal(), Some(rustix::process::Signal::ABORT.as_raw()));
        assert!(String::from_utf8_lossy(&child.stderr).contains("an actor's bug"));
    }
}
