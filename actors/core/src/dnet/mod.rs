//! The Dnet actor: tells chatty federates up to which tag nobody needs their NETs.
//!
//! Of stock federates only sources and sinks are quieted. After its first DNET one with an upstream
//! skips NETs for good, and each must be drawn out by a DNET that races with its own progress. A NET
//! lost that way would hold its downstreams until its next event, which may never come.

mod source;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use source::Source;
use tagline_protocol::{FederateId, Tag};

use crate::messages::{Activity, Control, Mail, SINK_THRESHOLD, Sender, SuppressionInput, Suppressor, ToSession};
use crate::suppression::{DownstreamNeeds, TagToPass, Watch};
use crate::topology::{Edge, Topology};
use crate::{DirtySet, Effects, Machine, SessionId};

#[derive(Clone, Debug, Default)]
struct DnetFederate {
    /// No quiet sender stands in the way of a need of its own at or beyond this tag.
    safe_from: Option<Tag>,
    /// Present once it has reported as a sender.
    source: Option<Box<Source>>,
    /// The instance that has been sent [`SINK_THRESHOLD`].
    quieted_sink: Option<SessionId>,
    /// Chatty senders that may be quieted once its need has moved on.
    waiting_senders: Vec<FederateId>,
}

/// Decides which DNETs to send.
#[derive(Clone, Debug)]
pub struct Dnet {
    needs: DownstreamNeeds,
    federates: Vec<DnetFederate>,
    dirty: DirtySet,
    /// When each lowered threshold that is still unanswered is to be sent again.
    repeats: BTreeSet<(Duration, FederateId)>,
}

impl Default for Dnet {
    fn default() -> Self {
        Self {
            needs: DownstreamNeeds::new(Suppressor::Dnet),
            federates: Vec::new(),
            dirty: DirtySet::default(),
            repeats: BTreeSet::new(),
        }
    }
}

impl Dnet {
    fn set_topology(&mut self, topology: Arc<Topology>, effects: &mut impl Effects) {
        self.federates.resize_with(topology.federate_count(), DnetFederate::default);
        for federate in topology.federates() {
            self.federates[federate.index()].safe_from = None;
            // Its threshold was worked out for other paths.
            if self.federates[federate.index()].source.as_ref().is_some_and(|source| source.last_dnet() > Tag::NEVER) {
                self.recheck(federate);
            }
        }
        self.needs.set_topology(topology, effects);
    }

    /// Has a sender's threshold held against all the needs downstream again.
    fn recheck(&mut self, sender: FederateId) {
        if let Some(source) = &mut self.federates[sender.index()].source {
            source.request_recheck();
            self.dirty.mark(sender);
        }
    }

    fn handle_report(&mut self, Sender { federate, session_id, native, net, stats }: Sender) {
        let slot = &mut self.federates[federate.index()].source;
        if let Some(due) = slot.as_ref().and_then(|source| source.repeat_due()) {
            self.repeats.remove(&(due, federate));
        }
        let source = match slot {
            Some(source) if source.session_id == session_id => source,
            _ => slot.insert(Box::new(Source::new(session_id, native))),
        };
        source.handle_report(net, stats);
        self.dirty.mark(federate);
    }

    fn handle_need(&mut self, federate: FederateId, need: Option<Tag>) {
        self.needs.set_need(federate, need);
        while let Some(sender) = self.federates[federate.index()].waiting_senders.pop() {
            if let Some(source) = &mut self.federates[sender.index()].source {
                source.is_waiting = false;
            }
            self.dirty.mark(sender);
        }
        let known_safe = self.federates[federate.index()].safe_from;
        let Some(need) = need.filter(|&need| known_safe.is_some_and(|safe| need < safe)) else { return };
        let mut safe_from = None;
        for &Edge { peer, delay } in self.needs.watchers(federate) {
            let Some(source) = self.federates[peer.index()].source.as_mut().filter(|it| it.may_be_quiet()) else {
                continue;
            };
            safe_from = safe_from.max(Some(source.last_dnet().after(delay)));
            if source.await_beyond(need.before(delay)) {
                self.dirty.mark(peer);
            }
        }
        self.federates[federate.index()].safe_from = safe_from;
    }

    fn quiet_sink(&mut self, federate: FederateId, session_id: SessionId, effects: &mut impl Effects) {
        let quieted = &mut self.federates[federate.index()].quieted_sink;
        if *quieted != Some(session_id) {
            *quieted = Some(session_id);
            send(session_id, SINK_THRESHOLD, effects);
        }
    }

    /// A higher threshold for a chatty sender, if one is worth sending.
    fn raise_threshold(&mut self, federate: FederateId, source: &mut Source) -> Option<Tag> {
        // Where many senders are watched already, the direct downstreams get the first word. They mostly rule a
        // threshold out, which saves storing the paths to all the others.
        if !self.needs.is_cheap_to_watch(federate) {
            match unneeded_through(source.net(), self.needs.direct_tags_to_pass(federate)) {
                Ok(unneeded) if source.is_worth_raising(unneeded) => {}
                Ok(_) => return None,
                Err(downstream) => {
                    self.wait_for(downstream, federate, source);
                    return None;
                }
            }
        }
        if self.needs.watch(federate) != Watch::Active {
            return None;
        }
        match unneeded_through(source.net(), self.needs.tags_to_pass(federate)) {
            Ok(unneeded) => source.raise(unneeded),
            Err(downstream) => {
                self.wait_for(downstream, federate, source);
                None
            }
        }
    }

    /// Has `sender` looked at again when the need of `downstream` changes.
    fn wait_for(&mut self, downstream: FederateId, sender: FederateId, source: &mut Source) {
        if !source.is_waiting {
            source.is_waiting = true;
            self.federates[downstream.index()].waiting_senders.push(sender);
        }
    }

    /// Finds the needs that a sender's threshold stands in the way of.
    fn check_threshold(&mut self, federate: FederateId, source: &mut Source) {
        match self.needs.watch(federate) {
            Watch::Active => {
                for tag in self.needs.tags_to_pass(federate).filter_map(|(_, tag)| tag) {
                    source.await_beyond(tag);
                }
                self.guard_downstreams(federate, source.last_dnet());
            }
            // The Graph's answer brings another check.
            Watch::Pending => {}
            Watch::NoRoom => source.withdraw(),
        }
    }

    /// Makes sure that any need which a sender's threshold would hold up is noticed.
    fn guard_downstreams(&mut self, sender: FederateId, threshold: Tag) {
        for edge in self.needs.reach(sender) {
            let safe_from = &mut self.federates[edge.peer.index()].safe_from;
            *safe_from = (*safe_from).max(Some(threshold.after(edge.delay)));
        }
    }

    /// Raises or lowers a sender's threshold, if either is due.
    fn update(&mut self, federate: FederateId, effects: &mut impl Effects) {
        let Some(mut source) = self.federates[federate.index()].source.take() else { return };
        let raised = if source.is_chatty() { self.raise_threshold(federate, &mut source) } else { None };
        if let Some(threshold) = raised {
            self.guard_downstreams(federate, threshold);
        }
        if source.take_recheck() {
            self.check_threshold(federate, &mut source);
        }
        if let Some(threshold) = raised.or_else(|| source.lower(|| effects.now())) {
            send(source.session_id, threshold, effects);
        }
        if let Some(due) = source.repeat_due() {
            self.repeats.insert((due, federate));
        }
        self.federates[federate.index()].source = Some(source);
    }
}

/// The tag up to which nobody needs the NETs of a sender whose last was for `net`. Fails with a downstream that needs
/// the very next one, or that has yet to say what it needs and so might undo a threshold at once.
fn unneeded_through(net: Tag, tags_to_pass: impl Iterator<Item = TagToPass>) -> Result<Tag, FederateId> {
    let mut least = Tag::FOREVER;
    for (downstream, tag) in tags_to_pass {
        match tag {
            Some(tag) if tag > net => least = least.min(tag),
            _ => return Err(downstream),
        }
    }
    Ok(least)
}

fn send(session_id: SessionId, threshold: Tag, effects: &mut impl Effects) {
    effects.send(Mail::Session(session_id, ToSession::Control(Control::Dnet(threshold))));
}

impl Machine for Dnet {
    type Input = SuppressionInput;

    fn handle(&mut self, input: SuppressionInput, effects: &mut impl Effects) {
        match input {
            SuppressionInput::TopologyChanged(topology) => self.set_topology(topology, effects),
            SuppressionInput::Reach(answer) => {
                for sender in self.needs.store_reach(answer) {
                    self.recheck(sender);
                }
            }
            SuppressionInput::Activity(changes) => {
                for change in changes {
                    match change {
                        Activity::Sender(sender) => self.handle_report(sender),
                        Activity::Need { federate, need } => self.handle_need(federate, need),
                        Activity::ChattySink { federate, session_id } => self.quiet_sink(federate, session_id, effects),
                    }
                }
            }
        }
    }

    fn settle(&mut self, effects: &mut impl Effects) {
        while let Some(&(_, federate)) = self.repeats.first().filter(|&&(due, _)| due <= effects.now().uptime) {
            self.repeats.pop_first();
            self.dirty.mark(federate);
        }
        for index in 0..self.dirty.listed().len() {
            self.update(self.dirty.listed()[index], effects);
        }
        self.dirty.clear();
        self.needs.settle(effects);
    }

    fn deadline(&self) -> Option<Duration> {
        self.repeats.first().map(|&(due, _)| due)
    }
}
