//! What a compiler makes of a program: ports, and the order of each federate's work within a tag.

use std::sync::Arc;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use tagline_protocol::lf::Neighbours;
use tagline_protocol::{Delay, FederateId, Tag};

use crate::{Connection, Member, Omission, Program, Written};

/// A compiled [`Program`].
#[derive(Clone, Debug)]
pub struct Plan {
    pub roles: Vec<Arc<Role>>,
}

/// One federate's part of a program.
#[derive(Debug)]
pub struct Role {
    pub id: FederateId,
    pub member: Member,
    pub on_zero_delay_cycle: bool,
    /// Shared by the members of a zero-delay cycle. Undelayed connections never lead to a lower stage.
    pub stage: u32,
    /// The tag at which it stops unless an earlier one is agreed, or FOREVER.
    pub timeout: Tag,
    pub(crate) logged: bool,
    pub(crate) federation_has_zero_delay_cycle: bool,
    pub(crate) inputs: Vec<Input>,
    pub(crate) outputs: Vec<Output>,
    pub(crate) steps: Vec<Step>,
}

#[derive(Debug)]
pub(crate) struct Input {
    pub connection: Connection,
    /// Under a PTAG, the federate waits for this port and takes the others as settled.
    pub awaited: bool,
    pub from_transient: bool,
    /// Where in [`Role::steps`] it is read.
    pub step: usize,
}

#[derive(Debug)]
pub(crate) struct Output {
    pub connection: Connection,
    pub port: u16,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
    /// Orders the steps of all the federates of one stage.
    pub level: u32,
    pub work: Work,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Work {
    Read(usize),
    Write(usize),
}

impl Step {
    pub const FIRST_LEVEL: u32 = 0;
    pub const LAST_LEVEL: u32 = u32::MAX;
}

impl Program {
    pub fn compile(&self) -> Plan {
        let stages = self.stages();
        let on_cycle = |connection| closes_cycle(&stages, connection);
        let federation_has_zero_delay_cycle = self.connections.iter().any(on_cycle);
        let mut roles: Vec<Role> = (FederateId::all(stages.len()).zip(&self.members))
            .map(|(id, &member)| Role {
                id,
                member,
                on_zero_delay_cycle: false,
                stage: stages[id.index()],
                timeout: member.timeout_ns.or(self.timeout_ns).map_or(Tag::FOREVER, Tag::at),
                logged: self.logged,
                federation_has_zero_delay_cycle,
                inputs: Vec::new(),
                outputs: Vec::new(),
                steps: Vec::new(),
            })
            .collect();
        for connection in self.connections.iter().filter(|connection| on_cycle(connection)) {
            roles[connection.from.index()].on_zero_delay_cycle = true;
        }
        for (rank, connection) in (0..).zip(&self.connections) {
            let (write_level, read_level) =
                if on_cycle(connection) { (2 * rank + 1, 2 * rank + 2) } else { (Step::LAST_LEVEL, Step::FIRST_LEVEL) };
            let port = roles[connection.to.index()].inputs.len();

            let sender = &mut roles[connection.from.index()];
            let awaited = sender.on_zero_delay_cycle && connection.delay == Delay::NONE;
            // A stock federate takes a native one for persistent.
            let from_transient = sender.member.transient && !sender.member.is_native_transient();
            sender.steps.push(Step { level: write_level, work: Work::Write(sender.outputs.len()) });
            sender.outputs.push(Output { connection: *connection, port: port as u16 });

            let receiver = &mut roles[connection.to.index()];
            receiver.steps.push(Step { level: read_level, work: Work::Read(port) });
            receiver.inputs.push(Input { connection: *connection, awaited, from_transient, step: 0 });
        }
        roles.iter_mut().for_each(Role::order_steps);
        Plan { roles: roles.into_iter().map(Arc::new).collect() }
    }

    /// Each federate's [`Role::stage`].
    pub(crate) fn stages(&self) -> Vec<u32> {
        let mut graph = DiGraph::<(), ()>::new();
        for _ in &self.members {
            graph.add_node(());
        }
        for connection in self.connections.iter().filter(|connection| connection.delay == Delay::NONE) {
            graph.add_edge(NodeIndex::new(connection.from.index()), NodeIndex::new(connection.to.index()), ());
        }
        let mut stages = vec![0; self.members.len()];
        for (stage, cycle) in (0..).zip(kosaraju_scc(&graph).iter().rev()) {
            cycle.iter().for_each(|node| stages[node.index()] = stage);
        }
        stages
    }
}

/// Whether the connection is part of a zero-delay cycle.
pub(crate) fn closes_cycle(stages: &[u32], connection: &Connection) -> bool {
    connection.delay == Delay::NONE && stages[connection.from.index()] == stages[connection.to.index()]
}

impl Role {
    fn order_steps(&mut self) {
        self.steps.sort_by_key(|step| step.level);
        for (position, step) in self.steps.iter().enumerate() {
            if let Work::Read(port) = step.work {
                self.inputs[port].step = position;
            }
        }
    }

    /// The connections as the federate declares them: each neighbour once, with its least delay.
    pub fn neighbours(&self) -> Neighbours {
        let mut upstream: Vec<_> =
            self.inputs.iter().map(|input| (input.connection.from, input.connection.delay)).collect();
        upstream.sort_unstable();
        upstream.dedup_by_key(|&mut (source, _)| source);
        let mut downstream: Vec<_> = self.outputs.iter().map(|output| output.connection.to).collect();
        downstream.sort_unstable();
        downstream.dedup();
        match self.member.omission {
            Some(Omission::Upstream(omitted)) => upstream.retain(|&(source, _)| source != omitted),
            Some(Omission::Downstream(omitted)) => downstream.retain(|&receiver| receiver != omitted),
            None => {}
        }
        Neighbours { upstream, downstream }
    }

    /// The message that comes of writing to an output at `tag`.
    pub fn written(&self, output: usize, tag: Tag) -> Written {
        let Output { connection, port } = self.outputs[output];
        Written { to: connection.to, port, tag: tag.after(connection.delay) }
    }

    /// The first tick of a federate that starts at `first`, or FOREVER.
    pub(crate) fn first_tick(&self, first: Tag) -> Tag {
        match self.member.timer {
            Some(timer) if timer.offset_ns == 0 => first,
            Some(timer) => self.tick_at(first.time_ns().saturating_add(timer.offset_ns)),
            None => Tag::FOREVER,
        }
    }

    pub(crate) fn tick_after(&self, tick: Tag) -> Tag {
        self.member.timer.map_or(Tag::FOREVER, |timer| self.tick_at(tick.time_ns() + timer.period_ns))
    }

    fn tick_at(&self, time_ns: i64) -> Tag {
        if self.member.timer.is_some_and(|timer| time_ns <= timer.until_ns) { Tag::at(time_ns) } else { Tag::FOREVER }
    }
}
