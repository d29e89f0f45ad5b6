//! The Dnet actor: tells chatty federates up to which tag nobody needs their NETs.
//!
//! Of stock federates only sources and sinks are quieted. After its first DNET one with an upstream
//! skips NETs for good, and each must be drawn out by a DNET that races with its own progress. A NET
//! lost that way would hold its downstreams until its next event, which may never come.

mod source;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use crate::messages::{Activity, Control, Mail, Sender, SuppressionInput, ToSession};
use source::Source;
use tagline_protocol::{FederateId, Tag};

use crate::suppression::DownstreamNeeds;
use crate::topology::{Edge, Topology};
use crate::{DirtySet, Effects, Machine, SessionId};

/// Silences all of a sink's NETs but the last, by which a Python federate's exit is recognised.
const SINK_THRESHOLD: Tag = Tag::at(i64::MAX - 1);

#[derive(Clone, Debug, Default)]
struct Entry {
    /// A need of its own at or beyond this is withheld by nobody.
    safe_from: Option<Tag>,
    source: Option<Box<Source>>,
    quieted_sink: Option<SessionId>,
    /// Chatty senders that may be quieted once its need has moved on.
    in_line: Vec<FederateId>,
}

#[derive(Clone, Debug, Default)]
pub struct Dnet {
    audience: DownstreamNeeds,
    entries: Vec<Entry>,
    touched: DirtySet,
    repeats: BTreeSet<(Duration, FederateId)>,
}

impl Dnet {
    fn rewire(&mut self, topology: Arc<Topology>) {
        if self.entries.is_empty() {
            self.entries = vec![Entry::default(); topology.federate_count()];
            self.touched = DirtySet::new(topology.federate_count());
        }
        for (federate, entry) in topology.federates().zip(&mut self.entries) {
            entry.safe_from = None;
            // Its threshold was worked out for other paths.
            if let Some(source) = entry.source.as_mut().filter(|source| source.ceiling > Tag::NEVER) {
                source.doubt();
                self.touched.mark(federate);
            }
        }
        self.audience.rewire(topology);
    }

    fn hear(&mut self, Sender { federate, session_id, native, net, stats }: Sender) {
        let slot = &mut self.entries[federate.index()].source;
        slot.take_if(|source| source.session_id != session_id);
        let source = slot.get_or_insert_with(|| Box::new(Source::new(session_id, native)));
        if let Some((due, _)) = source.repeat {
            self.repeats.remove(&(due, federate));
        }
        source.hear(net, stats);
        self.touched.mark(federate);
    }

    fn note_need(&mut self, federate: FederateId, need: Option<Tag>) {
        self.audience.set_need(federate, need);
        while let Some(sender) = self.entries[federate.index()].in_line.pop() {
            self.entries[sender.index()].source.iter_mut().for_each(|source| source.in_line = false);
            self.touched.mark(sender);
        }
        let known_safe = self.entries[federate.index()].safe_from;
        let Some(need) = need.filter(|&need| known_safe.is_some_and(|safe| need < safe)) else { return };
        let mut safe_from = None;
        for &Edge { peer, delay } in self.audience.watchers(federate) {
            let Some(source) = self.entries[peer.index()].source.as_mut().filter(|s| s.may_be_quiet()) else {
                continue;
            };
            safe_from = safe_from.max(Some(source.ceiling.after(delay)));
            if source.await_beyond(need.before(delay)) {
                self.touched.mark(peer);
            }
        }
        self.entries[federate.index()].safe_from = safe_from;
    }

    fn try_to_quiet(&mut self, federate: FederateId, source: &mut Source) -> Option<Tag> {
        // A downstream that has yet to say what it needs next would only undo the threshold.
        let beyond_net = |least: Tag, (downstream, hurdle): (FederateId, Option<Tag>)| {
            hurdle.filter(|&tag| tag > source.net).map(|tag| tag.min(least)).ok_or(downstream)
        };
        // The direct ones mostly settle it, which saves finding and storing the paths to all the others.
        // They can err on the chatty side, where another path is shorter.
        let direct = || self.audience.direct_hurdles(federate).try_fold(Tag::FOREVER, beyond_net);
        let unneeded = match (!self.audience.is_cheap(federate)).then(direct) {
            Some(refusal) if !refusal.is_ok_and(|unneeded| source.is_worth_raising(unneeded)) => refusal,
            _ => {
                self.audience.enrol(federate).then_some(())?;
                self.audience.hurdles(federate).try_fold(Tag::FOREVER, beyond_net)
            }
        };
        match unneeded {
            Ok(unneeded) => source.raise(unneeded),
            Err(downstream) => {
                if !std::mem::replace(&mut source.in_line, true) {
                    self.entries[downstream.index()].in_line.push(federate);
                }
                None
            }
        }
    }

    fn attend(&mut self, federate: FederateId, effects: &mut impl Effects) {
        let Some(mut source) = self.entries[federate.index()].source.take() else { return };
        let raised = if source.is_chatty() { self.try_to_quiet(federate, &mut source) } else { None };
        let in_doubt = source.take_doubt();
        if in_doubt && !self.audience.enrol(federate) {
            source.withdraw();
        } else if in_doubt {
            self.audience
                .hurdles(federate)
                .filter_map(|(_, hurdle)| hurdle)
                .for_each(|hurdle| _ = source.await_beyond(hurdle));
        }
        if raised.is_some() || in_doubt {
            for edge in self.audience.reach(federate) {
                let safe_from = &mut self.entries[edge.peer.index()].safe_from;
                *safe_from = (*safe_from).max(Some(source.ceiling.after(edge.delay)));
            }
        }
        if let Some(threshold) = raised.or_else(|| source.lower(|| effects.now())) {
            send(source.session_id, threshold, effects);
        }
        self.repeats.extend(source.repeat.map(|(due, _)| (due, federate)));
        self.entries[federate.index()].source = Some(source);
    }
}

fn send(session_id: SessionId, threshold: Tag, effects: &mut impl Effects) {
    effects.send(Mail::Session(session_id, ToSession::Control(Control::Dnet(threshold))));
}

impl Machine for Dnet {
    type Input = SuppressionInput;

    fn handle(&mut self, news: SuppressionInput, effects: &mut impl Effects) {
        let changes = match news {
            SuppressionInput::TopologyChanged(topology) => return self.rewire(topology),
            SuppressionInput::Activity(changes) => changes,
        };
        for change in changes {
            match change {
                Activity::Sender(sender) => self.hear(sender),
                Activity::Need { federate, need } => self.note_need(federate, need),
                Activity::ChattySink { federate, session_id } => {
                    if self.entries[federate.index()].quieted_sink.replace(session_id) != Some(session_id) {
                        send(session_id, SINK_THRESHOLD, effects);
                    }
                }
            }
        }
    }

    fn settle(&mut self, effects: &mut impl Effects) {
        while let Some(&(_, federate)) = self.repeats.first().filter(|&&(due, _)| due <= effects.now().uptime) {
            self.repeats.pop_first();
            self.touched.mark(federate);
        }
        for index in 0..self.touched.listed().len() {
            self.attend(self.touched.listed()[index], effects);
        }
        self.touched.clear();
    }

    fn deadline(&self) -> Option<Duration> {
        self.repeats.first().map(|&(due, _)| due)
    }
}
