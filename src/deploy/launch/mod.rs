//! One run of a deployment on this host, from the RTI's start until none of its processes is left.

mod commands;
mod groups;
mod lines;
mod output;
mod page;
mod progress;
mod summary;
mod transients;

use std::collections::HashSet;
use std::error::Error;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Instant;

use commands::LaunchCommands;
use groups::{Change, ProcessGroups};
use output::Relay;
pub use page::EndPage;
use progress::Progress;
use rustix::process::Signal;
pub use summary::Summary;
use tagline_config::{Deployment, FailurePolicy, Federate, LoadError};
use tagline_protocol::SignalCounts;
use tracing::{error, warn};
use transients::TransientProcesses;

use crate::contact::assign_secret;
use crate::processes::{Ending, GRACE, POLL};
use crate::server::{descriptors, reserve_descriptors};
use crate::{Handle, Outcome, Rti, Verdict};

/// For standard output and standard error.
const PIPES_PER_FEDERATE: u64 = 2;
/// Names are padded to the longest, up to this width.
const WIDEST_PREFIX: usize = 24;

/// Runs `deployment`, whose `programs` have been found, until it ends or `interrupted` is set. The page of a run that
/// a person has started is still up.
pub fn run(
    deployment: &Deployment,
    programs: &[Option<PathBuf>],
    interrupted: &AtomicBool,
) -> Result<(Summary, Option<EndPage>), Box<dyn Error>> {
    let began = Instant::now();
    let started = deployment.federates.iter().filter(|federate| !federate.command.is_empty());
    let pipes = PIPES_PER_FEDERATE * started.flat_map(Federate::ids).count() as u64;
    reserve_descriptors(deployment.settings.federates.into(), descriptors(&deployment.settings) + pipes)?;
    let mut settings = deployment.settings.clone();
    let secret = assign_secret(&mut settings)?;
    let processes = ProcessGroups::new()?;
    let relay = Relay::start()?;
    let rti = Rti::start(settings)?;
    let commands = LaunchCommands::new(deployment, rti.address(), &secret)?;
    let _invitation = commands.invite_outsiders()?;

    let longest_name = deployment.settings.names.iter().map(|name| name.chars().count()).max();
    let mut run = Run {
        deployment,
        programs,
        commands: &commands,
        prefix_width: longest_name.unwrap_or(0).min(WIDEST_PREFIX),
        transients: TransientProcesses::default(),
        interrupted,
        processes,
        relay,
        handle: rti.handle(),
        progress: Progress::new(rti.handle()),
        endings: Vec::new(),
        absentee: None,
        page: None,
    };
    let started = run.start_federates();
    let (outcome, mut was_interrupted) = run.supervise(rti, started.is_ok());
    let Run { processes, relay, progress, endings, absentee, transients, page, .. } = run;
    drop(processes);
    drop(progress);
    let lost_output = relay.finish(|| interrupted.load(Ordering::Relaxed));
    if lost_output.is_some() && interrupted.load(Ordering::Relaxed) {
        was_interrupted = true;
    }
    started?;
    let named = |(id, ending): (usize, Ending)| (deployment.settings.names[id].clone(), ending);
    let name = |id: u16| deployment.settings.names[usize::from(id)].clone();
    let summary = Summary {
        transient_failures: transients.failures.into_iter().map(|(id, failures)| (name(id), failures)).collect(),
        federation: deployment.settings.federation.clone(),
        federates: deployment.settings.federates,
        endings: endings.into_iter().map(named).collect(),
        absentee: absentee.map(named),
        outcome,
        lost_output,
        interrupted: was_interrupted,
        elapsed: began.elapsed(),
    };
    Ok((summary, page))
}

struct Run<'a> {
    deployment: &'a Deployment,
    programs: &'a [Option<PathBuf>],
    commands: &'a LaunchCommands<'a>,
    prefix_width: usize,
    interrupted: &'a AtomicBool,
    transients: TransientProcesses,
    processes: ProcessGroups,
    relay: Relay,
    handle: Handle,
    progress: Progress,
    /// Of persistent federates, by id, in the order in which they were seen.
    endings: Vec<(usize, Ending)>,
    /// The federate whose process ended before it had joined.
    absentee: Option<(usize, Ending)>,
    page: Option<EndPage>,
}

impl<'a> Run<'a> {
    fn start_federates(&mut self) -> Result<(), LoadError> {
        for id in 0..self.deployment.settings.federates {
            if self.is_interrupted() {
                break;
            }
            self.start_federate(id)?;
            self.progress.show();
        }
        Ok(())
    }

    /// Does nothing for one that has no command.
    fn start_federate(&mut self, id: u16) -> Result<(), LoadError> {
        let (place, federate) = self.entry_of(id);
        let Some(program) = &self.programs[place] else { return Ok(()) };
        let index = federate.count.map(|_| id - federate.ids().start);
        let prefix =
            format!("{:width$} | ", self.deployment.settings.names[usize::from(id)], width = self.prefix_width);
        let mut command = self.commands.command(federate, program, index);
        let started = self.relay.attach(&mut command, &prefix).and_then(|()| self.processes.start(id.into(), command));
        let cannot_start = |error| format!("cannot start {}: {error}", program.display());
        started.map_err(|error| self.deployment.error(federate, "command", cannot_start(error)))
    }

    /// The entry of the file that a federate belongs to, and its place there.
    fn entry_of(&self, id: u16) -> (usize, &'a Federate) {
        let place = self.deployment.federates.partition_point(|federate| federate.ids().end <= id);
        (place, &self.deployment.federates[place])
    }

    fn restart_transients(&mut self) {
        while let Some(id) = self.transients.take_due_restart() {
            self.processes.kill_remains(id.into());
            if let Err(error) = self.start_federate(id) {
                self.handle.retire_transient(id, Some(error.to_string()));
            }
        }
    }

    /// Returns when the RTI and all federates have ended, and says whether that was by an interrupt.
    fn supervise(&mut self, rti: Rti, all_started: bool) -> (Outcome, bool) {
        let stops_at_failure = self.deployment.settings.on_failure == FailurePolicy::Stop;
        let must_stop = |run: &Self| {
            let has_failed =
                || run.relay.has_lost_output() || run.endings.iter().any(|(_, ending)| ending.is_failure());
            !all_started || run.is_interrupted() || stops_at_failure && has_failed()
        };
        self.wait(|run| rti.is_over() || must_stop(run));
        self.transients.end_restarts();
        if all_started {
            // The RTI is holding a vote on where to stop, if it saw the failure.
            self.wait_briefly(|run| rti.is_over() || run.is_interrupted());
        }
        if !rti.is_over() {
            self.handle.interrupt();
        }
        let status_address = rti.status_address();
        let outcome = rti.wait();
        self.page = status_address.and_then(|address| EndPage::open(&self.handle, address));
        // Federates that have done their part may take their time, for instance to save results.
        let has_run = self.absentee.is_none() && outcome.signals != SignalCounts::default();
        if outcome.verdict == Verdict::Completed || has_run && !stops_at_failure {
            // A transient that has yet to join would try in vain.
            let transients = self.deployment.settings.native_transients.iter().zip(&outcome.transients);
            let latecomers: HashSet<_> =
                transients.filter(|(_, summary)| !summary.has_finished).map(|(&id, _)| usize::from(id)).collect();
            self.wait(|run| run.processes.running().all(|id| latecomers.contains(&id)) || must_stop(run));
        }
        if all_started && self.absentee.is_none() {
            self.wait_briefly(|run| run.processes.have_all_ended() || run.is_interrupted());
        }
        let interrupted = self.is_interrupted();
        for signal in [Signal::TERM, Signal::KILL] {
            self.processes.end_with(signal);
            self.wait_briefly(|run| run.processes.have_all_ended());
        }
        (outcome, interrupted)
    }

    fn is_interrupted(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }

    fn note_changes(&mut self) {
        let mut ended = Vec::new();
        for (id, change) in self.processes.poll() {
            let name = &self.deployment.settings.names[id];
            match change {
                Change::Ended(ending) => ended.push((id, ending)),
                Change::Paused => warn!("{name} has been stopped by a signal; SIGCONT lets it go on"),
            }
        }
        if !ended.is_empty() && self.absentee.is_none() {
            self.absentee = self.handle.abandon_if_absent(ended.iter().map(|&(id, _)| id)).map(|place| ended[place]);
        }
        for (id, ending) in ended {
            self.report(id, ending);
        }
        self.restart_transients();
    }

    /// The RTI may not see a failure by itself: the federate may have seemed done, or a child may hold its socket.
    fn report(&mut self, index: usize, ending: Ending) {
        let name = &self.deployment.settings.names[index];
        let id = u16::try_from(index).expect("a federation has at most 65,535 federates");
        if ending == Ending::NeededTerminal {
            error!("{name} asked for the terminal, as for a password; give it a key or a file, or start it by hand");
        }
        if ending.is_failure() && ending != Ending::Stopped && self.absentee.is_none() {
            self.handle.report_failed_process(id, format!("its process {ending}"));
        } else {
            self.handle.report_exited_process(id);
        }
        match self.entry_of(id) {
            (_, federate) if federate.transient => {
                self.transients.note_ending(id, name, federate, ending, &self.handle)
            }
            _ => self.endings.push((index, ending)),
        }
    }

    fn wait(&mut self, done: impl Fn(&Self) -> bool) {
        loop {
            self.note_changes();
            if done(self) {
                return;
            }
            self.progress.show();
            thread::sleep(POLL);
        }
    }

    fn wait_briefly(&mut self, done: impl Fn(&Self) -> bool) {
        let deadline = Instant::now() + GRACE;
        self.wait(|run| done(run) || Instant::now() > deadline);
    }
}
