//! One run of a script, from its start until none of its processes is left.

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{io, thread};

use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::SIGINT;
use tagline_config::Flag;

use super::channel::LauncherChannel;
use super::watched::{Role, Watched};
use super::{Ending, Report, Script};
use crate::console::tell;
use crate::processes::{POLL, SIGNAL_BASE, quote};

/// Ctrl-C reaches only the job that the script has in the foreground, so we learn of it from how that ends.
const AFTER_CTRL_C: [(Role, Ending); 2] =
    [(Role::Pause, Ending::Exited(SIGNAL_BASE + SIGINT)), (Role::Rti, Ending::Exited(2))];

const STOPPED_CAUSES: &str = "by a signal or because it asked the terminal for input, such as a password";

/// The name of the script's output within [`Launch::isolated_in`].
const OUTPUT: &str = "output.log";

/// How to run a script.
pub struct Launch<'a> {
    /// The script to run.
    pub script: &'a Script,
    /// The RTI's program and first arguments. The script's own for it follow.
    pub rti: &'a [OsString],
    /// The RTI's settings, if it is Tagline. It is then also told of each federate's process that ends.
    pub tagline_flags: Option<&'a [Flag]>,
    /// The script's arguments.
    pub arguments: &'a [OsString],
    /// Runs in this folder, with output to a file there, and in a network namespace of its own (Linux only).
    pub isolated_in: Option<&'a Path>,
    /// Ends a run that takes longer.
    pub time_limit: Option<Duration>,
    /// Ends the run once it is set.
    pub interrupted: &'a AtomicBool,
}

impl<'a> Launch<'a> {
    /// A launch with no arguments, no isolation and no time limit.
    pub fn new(script: &'a Script, rti: &'a [OsString], interrupted: &'a AtomicBool) -> Self {
        Self { script, rti, tagline_flags: None, arguments: &[], isolated_in: None, time_limit: None, interrupted }
    }

    /// What a run that was isolated in `folder` printed.
    pub fn output(folder: &Path) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(folder.join(OUTPUT))?).into_owned())
    }

    /// Returns when none of the script's processes is left.
    pub fn run(&self) -> io::Result<Report> {
        // Private, because it holds the RTI's arguments and the script.
        let folder =
            tempfile::Builder::new().prefix("tagline-lf-").permissions(Permissions::from_mode(0o700)).tempdir()?;
        let mut watched = Watched::new(folder.path())?;
        let mut channel = self.tagline_flags.map(|flags| LauncherChannel::create(folder.path(), flags)).transpose()?;
        let mut shell = self.spawn(folder.path())?;
        let cause = self.supervise(&mut shell, &mut watched, channel.as_mut());
        let script = stop(&mut shell, &mut watched)?;

        let cause = cause?;
        let names = self.script.names().iter().enumerate();
        Ok(Report {
            script,
            rti: watched.ending(Role::Rti),
            rti_cpu: watched.rti_cpu(),
            federates: names.map(|(id, name)| (name.clone(), watched.ending(Role::Federate(id)))).collect(),
            interrupted: cause == Cause::Interrupt,
            timed_out: cause == Cause::TimeLimit,
        })
    }

    fn spawn(&self, folder: &Path) -> io::Result<Child> {
        let mut rti = self.rti.to_vec();
        if self.tagline_flags.is_some() {
            rti.extend(["--launcher".into(), folder.into()]);
        }
        let rti: Vec<_> = rti.iter().map(|word| quote(word.as_encoded_bytes())).collect();
        fs::write(folder.join("rti.sh"), [b"exec ", &rti.join(&b' ')[..], b" \"$@\"\n"].concat())?;
        let copy = folder.join("script.sh");
        fs::write(&copy, self.script.rewritten(folder))?;

        let mut words = Vec::new();
        if self.isolated_in.is_some() {
            words.extend(["unshare", "--net", "--map-root-user", "sh", "-c", "ip link set lo up && exec \"$@\"", "sh"]);
        }
        words.extend(self.script.interpreter.iter().map(String::as_str));
        let mut command = Command::new(words[0]);
        // Sourcing the copy keeps the original's path as `$0`.
        let source = [b". ", &quote(copy.as_os_str().as_encoded_bytes())[..]].concat();
        command.args(&words[1..]).arg("-c").arg(OsString::from_vec(source));
        command.arg(&self.script.path).args(self.arguments);
        if let Some(folder) = self.isolated_in {
            let output = File::create(folder.join(OUTPUT))?;
            command.current_dir(folder).stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        }
        command.spawn().map_err(|error| io::Error::new(error.kind(), format!("cannot run {}: {error}", words[0])))
    }

    /// Waits until the run is over, and then a little for the federates to end by themselves.
    fn supervise(
        &self,
        shell: &mut Child,
        watched: &mut Watched,
        mut rti: Option<&mut LauncherChannel>,
    ) -> io::Result<Cause> {
        let started = Instant::now();
        let cause = loop {
            let script_ended = shell.try_wait()?.is_some();
            watched.refresh()?;
            let saw_ctrl_c = AFTER_CTRL_C.iter().any(|&(role, ending)| watched.ending(role) == ending);
            if self.interrupted.load(Ordering::Relaxed) || saw_ctrl_c {
                break Cause::Interrupt;
            } else if script_ended || watched.ending(Role::Rti).is_failure() {
                break Cause::Processes;
            } else if self.time_limit.is_some_and(|limit| started.elapsed() > limit) {
                break Cause::TimeLimit;
            }
            if let Some(rti) = &mut rti {
                rti.report(watched.take_ended_federates())?;
            }
            for federate in watched.newly_stopped_federates() {
                let name = &self.script.names()[federate];
                tell(format_args!("warning: federate {federate} ({name}) is stopped, {STOPPED_CAUSES}"));
            }
            thread::sleep(POLL);
        };
        // The RTI first, so that it tells the federates and all can save their traces.
        watched.signal(Signal::TERM, |role| role == Role::Rti);
        watched.wait(|watched| Ok(!watched.any_runs(|role| role != Role::Pause)))?;
        Ok(cause)
    }
}

/// What ended a run.
#[derive(PartialEq)]
enum Cause {
    Processes,
    Interrupt,
    TimeLimit,
}

/// Ends whatever still runs, and says how the script ended.
fn stop(shell: &mut Child, watched: &mut Watched) -> io::Result<Ending> {
    let by_itself = shell.try_wait()?;
    watched.close()?;
    if by_itself.is_none() {
        kill_process(Pid::from_child(shell), Signal::TERM)?;
    }
    watched.signal(Signal::TERM, |_| true);
    watched.wait(|watched| Ok(shell.try_wait()?.is_some() && !watched.any_runs(|_| true)))?;
    watched.signal(Signal::KILL, |_| true);
    shell.kill()?;
    shell.wait()?;
    Ok(by_itself.and_then(|status| Ending::of(status.code(), status.signal())).unwrap_or(Ending::Stopped))
}
