//! The Ndt actor: tells chatty native federates which of their tags someone is waiting for.
//!
//! The federate keeps those tags in a queue, and reports only when it passes the earliest. Unlike a
//! DNET's single threshold, the later ones survive its own output.

use std::collections::BTreeSet;
use std::sync::Arc;

use tagline_protocol::{FederateId, Tag};

use crate::messages::{Activity, Control, Mail, ReportStats, Sender, SuppressionInput, Suppressor, ToSession};
use crate::suppression::{CHATTY_NETS, DownstreamNeeds, Watch};
use crate::topology::Topology;
use crate::{DirtySet, Effects, Machine, SessionId};

/// How many signals pass between looks at whether a federate's silence pays.
const REVIEW_AFTER: u32 = 16;
const LONGEST_COOLDOWN_NETS: u32 = 1024;

/// A sender that can be sent NDTs.
#[derive(Clone, Debug)]
struct Recipient {
    session_id: SessionId,
    net: Tag,
    nets: u32,
    /// Present while it goes by NDTs. Every NDT that is due then goes out: none is filtered.
    quiet_period: Option<QuietPeriod>,
    cooldown_nets: u32,
    /// Its count of NETs when the cooldown began.
    cooling_since: u32,
}

#[derive(Clone, Debug)]
struct QuietPeriod {
    /// The NDTs that it has yet to pass.
    queued: BTreeSet<Tag>,
    /// The usual logical time between its events.
    tick_ns: i64,
    /// Its NET at the last review.
    reviewed_at: Tag,
    /// The NETs and NDTs since then.
    signals: u32,
}

impl Recipient {
    fn new(session_id: SessionId, net: Tag) -> Self {
        Self { session_id, net, nets: 0, quiet_period: None, cooldown_nets: 0, cooling_since: 0 }
    }

    fn is_quiet(&self) -> bool {
        self.quiet_period.is_some()
    }

    fn is_chatty(&self, stats: ReportStats) -> bool {
        let has_cooled = stats.nets.wrapping_sub(self.cooling_since) >= self.cooldown_nets;
        !self.is_quiet() && stats.silent_nets >= CHATTY_NETS && stats.last_step_ns > 0 && has_cooled
    }

    fn note_report(&mut self, net: Tag, stats: ReportStats) {
        if let Some(period) = &mut self.quiet_period {
            period.queued = period.queued.split_off(&net);
            period.signals = period.signals.saturating_add(stats.nets.wrapping_sub(self.nets));
        }
        self.net = net;
        self.nets = stats.nets;
    }

    fn begin_quiet_period(&mut self, tick_ns: i64) {
        self.quiet_period = Some(QuietPeriod { queued: BTreeSet::new(), tick_ns, reviewed_at: self.net, signals: 0 });
    }

    /// Sends an NDT if the federate has yet to pass `tag`, and has not been told of it.
    fn send_ndt(&mut self, tag: Tag, effects: &mut impl Effects) {
        if let Some(period) = &mut self.quiet_period
            && self.net <= tag
            && period.queued.insert(tag)
        {
            period.signals += 1;
            effects.send(Mail::Session(self.session_id, ToSession::Control(Control::Ndt(tag))));
        }
    }

    /// An NDT for NEVER empties its queue, so that it reports every tag again.
    fn end_quiet_period(&mut self, effects: &mut impl Effects) {
        if self.is_quiet() {
            self.quiet_period = None;
            effects.send(Mail::Session(self.session_id, ToSession::Control(Control::Ndt(Tag::NEVER))));
        }
    }

    /// Ends a quiet period that takes more signals than it saves.
    fn review(&mut self, effects: &mut impl Effects) {
        let Some(period) = self.quiet_period.as_mut().filter(|period| period.signals >= REVIEW_AFTER) else { return };
        let ticks = self.net.time_ns().saturating_sub(period.reviewed_at.time_ns()) / period.tick_ns;
        if ticks > i64::from(period.signals) {
            period.reviewed_at = self.net;
            period.signals = 0;
            self.cooldown_nets = 0;
        } else {
            self.cooldown_nets = (2 * self.cooldown_nets + REVIEW_AFTER).min(LONGEST_COOLDOWN_NETS);
            self.cooling_since = self.nets;
            self.end_quiet_period(effects);
        }
    }
}

/// Decides which NDTs to send.
#[derive(Clone, Debug)]
pub struct Ndt {
    needs: DownstreamNeeds,
    recipients: Vec<Option<Box<Recipient>>>,
    /// Those who must be told of every need that they are in the way of.
    dirty: DirtySet,
}

impl Default for Ndt {
    fn default() -> Self {
        Self { needs: DownstreamNeeds::new(Suppressor::Ndt), recipients: Vec::new(), dirty: DirtySet::default() }
    }
}

impl Ndt {
    fn set_topology(&mut self, topology: Arc<Topology>, effects: &mut impl Effects) {
        self.recipients.resize(topology.federate_count(), None);
        for federate in topology.federates() {
            self.mark_if_quiet(federate);
        }
        self.needs.set_topology(topology, effects);
    }

    fn mark_if_quiet(&mut self, federate: FederateId) {
        if self.recipients[federate.index()].as_ref().is_some_and(|recipient| recipient.is_quiet()) {
            self.dirty.mark(federate);
        }
    }

    fn handle_report(&mut self, Sender { federate, session_id, net, stats, .. }: Sender, effects: &mut impl Effects) {
        let recipient = match &mut self.recipients[federate.index()] {
            Some(recipient) if recipient.session_id == session_id => recipient,
            slot => slot.insert(Box::new(Recipient::new(session_id, net))),
        };
        // An input can pull its next event back, into the way of needs that it had passed.
        if net < recipient.net && recipient.is_quiet() {
            self.dirty.mark(federate);
        }
        recipient.note_report(net, stats);
        recipient.review(effects);
        if recipient.is_chatty(stats) && self.needs.watch(federate) == Watch::Active {
            recipient.begin_quiet_period(stats.last_step_ns);
            self.dirty.mark(federate);
        }
    }

    fn handle_need(&mut self, federate: FederateId, need: Option<Tag>, effects: &mut impl Effects) {
        self.needs.set_need(federate, need);
        let Some(need) = need else { return };
        for edge in self.needs.watchers(federate) {
            if let Some(recipient) = &mut self.recipients[edge.peer.index()] {
                recipient.send_ndt(need.before(edge.delay), effects);
            }
        }
    }

    fn send_due_ndts(&mut self, federate: FederateId, effects: &mut impl Effects) {
        let Some(recipient) = &mut self.recipients[federate.index()] else { return };
        match self.needs.watch(federate) {
            Watch::Active => {
                // Earliest first: a later one alone would keep it quiet past the others.
                let tags: BTreeSet<_> = self.needs.tags_to_pass(federate).filter_map(|(_, tag)| tag).collect();
                for tag in tags {
                    recipient.send_ndt(tag, effects);
                }
            }
            // The Graph's answer marks it again.
            Watch::Pending => {}
            Watch::NoRoom => recipient.end_quiet_period(effects),
        }
    }
}

impl Machine for Ndt {
    type Input = SuppressionInput;

    fn handle(&mut self, input: SuppressionInput, effects: &mut impl Effects) {
        match input {
            SuppressionInput::TopologyChanged(topology) => self.set_topology(topology, effects),
            SuppressionInput::Reach(answer) => {
                for sender in self.needs.store_reach(answer) {
                    self.mark_if_quiet(sender);
                }
            }
            SuppressionInput::Activity(changes) => {
                for change in changes {
                    match change {
                        Activity::Sender(sender) => self.handle_report(sender, effects),
                        Activity::Need { federate, need } => self.handle_need(federate, need, effects),
                        Activity::ChattySink { .. } => {}
                    }
                }
            }
        }
    }

    fn settle(&mut self, effects: &mut impl Effects) {
        for index in 0..self.dirty.listed().len() {
            self.send_due_ndts(self.dirty.listed()[index], effects);
        }
        self.dirty.clear();
        self.needs.settle(effects);
    }
}
