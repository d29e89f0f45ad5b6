//! The one-thread run: a single queue of events for the whole program, with no grants or messages.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use tagline_protocol::{FederateId, Tag};

use crate::plan::{Step, Work};
use crate::reactor::Reactor;
use crate::{Cause, Event, History, Plan, Role, Triggers};

/// What one instance of a federate did, and the bounds that timing rather than the program set on it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Life {
    pub federate: FederateId,
    pub first: Tag,
    /// The timeout or the negotiated stop tag, as far as it knew.
    pub stop: Tag,
    /// The last tag that it entered, and how many of that tag's steps it took.
    pub reached: (Tag, usize),
    pub history: History,
    /// The places, in the list of lives, of those that had ended before a transient began.
    pub too_late_for: Vec<usize>,
    /// The tags of a native federate's external events, which count as actions.
    pub externals: Vec<Tag>,
    /// What it wrote after the RTI had expelled it, which nobody receives.
    pub ignored: Vec<Written>,
}

/// One message, as its receiver knows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Written {
    /// The receiver.
    pub to: FederateId,
    /// The receiver's port.
    pub port: u16,
    /// The tag of arrival.
    pub tag: Tag,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Mismatch {
    #[error("federate {federate} had {actual:?} where the one-thread run has {expected:?}")]
    Event { federate: FederateId, actual: Option<Event>, expected: Option<Event> },
    #[error("the {actual} tags of federate {federate} differ from the {expected} of the one-thread run")]
    Digest { federate: FederateId, actual: u64, expected: u64 },
}

/// Checks that each life had exactly the events that it has when one thread runs the program.
pub fn verify(plan: &Plan, lives: &[Life]) -> Result<(), Mismatch> {
    let mut run = Run::new(plan, lives);
    while let Some(Reverse(entry)) = run.queue.pop() {
        run.execute(entry);
    }
    let mismatches = lives.iter().zip(&run.reactors).filter_map(|(life, reactor)| compare(life, &reactor.history));
    // The earliest is the cause of the others. Within a cycle, a missing event can lead to a surplus one.
    let order = |mismatch: &Mismatch| {
        let is_surplus = matches!(mismatch, Mismatch::Event { expected: None, .. });
        mismatch.place().map(|(federate, tag)| (tag, plan.roles[federate.index()].stage, is_surplus))
    };
    mismatches.min_by_key(order).map_or(Ok(()), Err)
}

fn compare(life: &Life, expected: &History) -> Option<Mismatch> {
    let (federate, actual) = (life.federate, &life.history);
    if actual == expected {
        return None;
    }
    if actual.log == expected.log {
        return Some(Mismatch::Digest { federate, actual: actual.tags, expected: expected.tags });
    }
    let shared = actual.log.iter().zip(&expected.log).take_while(|(ours, theirs)| ours == theirs).count();
    let [actual, expected] = [actual, expected].map(|history| history.log.get(shared).copied());
    Some(Mismatch::Event { federate, actual, expected })
}

impl Mismatch {
    /// Where the runs first differ, if the program is logged.
    pub fn place(&self) -> Option<(FederateId, Tag)> {
        match self {
            Self::Event { federate, actual, expected } => {
                actual.iter().chain(expected).map(|event| (*federate, event.tag)).min()
            }
            Self::Digest { .. } => None,
        }
    }
}

/// The fields are in the order of execution.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    tag: Tag,
    stage: u32,
    level: u32,
    life: u32,
    /// 0 for the federate's own events, or else one more than an index into its steps.
    position: u32,
    task: Task,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Task {
    Absorb(Cause),
    /// A write inside a zero-delay cycle.
    Write,
    /// All other writes, and the end of the tag.
    Finish,
}

struct Run<'a> {
    plan: &'a Plan,
    lives: &'a [Life],
    lives_by_federate: Vec<Vec<usize>>,
    reactors: Vec<Reactor>,
    queue: BinaryHeap<Reverse<Entry>>,
}

impl<'a> Run<'a> {
    fn new(plan: &'a Plan, lives: &'a [Life]) -> Self {
        let lives_by_federate = vec![Vec::new(); plan.roles.len()];
        let mut run = Self { plan, lives, lives_by_federate, reactors: Vec::new(), queue: BinaryHeap::new() };
        for (index, life) in lives.iter().enumerate() {
            let role = run.role(index);
            run.lives_by_federate[life.federate.index()].push(index);
            run.reactors.push(Reactor::new(role));
            run.schedule(index, role.first_tick(life.first), 0, Task::Absorb(Cause::Timer));
            run.schedule(index, life.stop, 0, Task::Absorb(Cause::Shutdown));
            life.externals.iter().for_each(|&tag| run.schedule(index, tag, 0, Task::Absorb(Cause::Action)));
        }
        run
    }

    fn role(&self, life: usize) -> &'a Role {
        &self.plan.roles[self.lives[life].federate.index()]
    }

    fn is_alive(&self, life: usize, tag: Tag, position: usize) -> bool {
        self.lives[life].first <= tag && (tag, position) <= self.lives[life].reached
    }

    fn schedule(&mut self, life: usize, tag: Tag, position: usize, task: Task) {
        if self.is_alive(life, tag, position) {
            let role = self.role(life);
            let level = match position.checked_sub(1) {
                None => Step::FIRST_LEVEL,
                Some(step) => role.steps.get(step).map_or(Step::LAST_LEVEL, |step| step.level),
            };
            let (life, position) = (life as u32, position as u32);
            self.queue.push(Reverse(Entry { tag, stage: role.stage, level, life, position, task }));
        }
    }

    fn execute(&mut self, entry: Entry) {
        let (life, position, tag) = (entry.life as usize, entry.position as usize, entry.tag);
        let role = self.role(life);
        match entry.task {
            Task::Absorb(cause) => {
                // An action that is scheduled twice for one tag happens once.
                if self.queue.peek() == Some(&Reverse(entry)) {
                    return;
                }
                if self.reactors[life].triggers == Triggers::NONE {
                    self.schedule_writes(life, tag, position);
                }
                self.reactors[life].absorb(role, tag, cause);
                if cause == Cause::Timer {
                    self.schedule(life, role.tick_after(tag), 0, entry.task);
                }
            }
            Task::Write => self.write(life, tag, position),
            Task::Finish => {
                (position..=role.steps.len()).for_each(|position| self.write(life, tag, position));
                if let Some(action) = self.reactors[life].finish(role, tag) {
                    self.schedule(life, action, 0, Task::Absorb(Cause::Action));
                }
            }
        }
    }

    fn schedule_writes(&mut self, life: usize, tag: Tag, after_position: usize) {
        let steps = &self.role(life).steps;
        let [cycle_start, cycle_end] =
            [Step::FIRST_LEVEL + 1, Step::LAST_LEVEL].map(|level| steps.partition_point(|step| step.level < level));
        for (index, step) in steps.iter().enumerate().take(cycle_end).skip(cycle_start.max(after_position)) {
            if matches!(step.work, Work::Write(_)) {
                self.schedule(life, tag, index + 1, Task::Write);
            }
        }
        self.schedule(life, tag, cycle_end + 1, Task::Finish);
    }

    fn write(&mut self, life: usize, tag: Tag, position: usize) {
        let role = self.role(life);
        let Work::Write(index) = role.steps[position - 1].work else { unreachable!("only writes are scheduled") };
        let Some((arrival, value)) = self.reactors[life].write(role, tag, index) else { return };
        let stop = self.lives[life].stop;
        // A stock federate sends nothing for a tag beyond the stop tag that it knows of.
        let is_left_out = arrival > role.timeout || (tag >= stop && arrival > stop);
        let is_ignored = self.lives[life].ignored.contains(&role.written(index, tag));
        if !self.is_alive(life, tag, position) || is_left_out || is_ignored {
            return;
        }
        let (destination, port) = (role.outputs[index].connection.to.index(), role.outputs[index].port);
        let position = self.plan.roles[destination].inputs[usize::from(port)].step + 1;
        for instance in 0..self.lives_by_federate[destination].len() {
            let receiver = self.lives_by_federate[destination][instance];
            // One that left before it heard of a negotiated stop missed what was written there.
            let its_stop = self.lives[receiver].stop;
            let missed_the_stop = tag >= stop && stop < role.timeout && its_stop != stop;
            let was_gone = self.lives[life].too_late_for.contains(&receiver) || missed_the_stop;
            // A transient that starts after its timeout still runs its first tag.
            if arrival <= its_stop.max(self.lives[receiver].first) && !was_gone {
                self.schedule(receiver, arrival, position, Task::Absorb(Cause::Input { port, value }));
            }
        }
    }
}
