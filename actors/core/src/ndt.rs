//! The Ndt actor: tells chatty native federates which of their tags someone is waiting for.
//!
//! The federate keeps those tags in a queue, and reports only when it passes the earliest. Unlike a
//! DNET's single threshold, the later ones survive its own output.

use crate::messages::{Activity, Control, Mail, Sender, SuppressionInput, ToSession};
use std::collections::BTreeSet;
use std::sync::Arc;

use tagline_protocol::{FederateId, Tag};

use crate::suppression::{CHATTY_NETS, DownstreamNeeds};
use crate::topology::Topology;
use crate::{Effects, Machine, SessionId};

/// How many signals pass between looks at whether a federate's silence pays.
const REVIEW_AFTER: u32 = 16;
const LONGEST_COOLDOWN_NETS: u32 = 1024;

#[derive(Clone, Debug)]
struct Recipient {
    session_id: SessionId,
    net: Tag,
    nets: u32,
    /// Present while it is addressed. Every NDT that is due then goes out: none is filtered.
    account: Option<Account>,
    cooldown_nets: u32,
    cooling_since: u32,
}

#[derive(Clone, Debug)]
struct Account {
    /// The NDTs that it has yet to pass.
    queued: BTreeSet<Tag>,
    tick_ns: i64,
    since: Tag,
    signals: u32,
}

impl Recipient {
    /// Sends an NDT if the federate is in the way of `hurdle`, and has not been told.
    fn point_out(&mut self, hurdle: Tag, effects: &mut impl Effects) {
        if let Some(account) = &mut self.account
            && self.net <= hurdle
            && account.queued.insert(hurdle)
        {
            account.signals += 1;
            effects.send(Mail::Session(self.session_id, ToSession::Control(Control::Ndt(hurdle))));
        }
    }

    /// NEVER empties its queue, so that it reports every tag again.
    fn switch_off(&mut self, effects: &mut impl Effects) {
        if self.account.take().is_some() {
            effects.send(Mail::Session(self.session_id, ToSession::Control(Control::Ndt(Tag::NEVER))));
        }
    }

    fn review(&mut self, effects: &mut impl Effects) {
        let Some(account) = self.account.as_mut().filter(|account| account.signals >= REVIEW_AFTER) else { return };
        let ticks = self.net.time_ns().saturating_sub(account.since.time_ns()) / account.tick_ns;
        if ticks > i64::from(account.signals) {
            (account.since, account.signals, self.cooldown_nets) = (self.net, 0, 0);
        } else {
            self.cooldown_nets = (2 * self.cooldown_nets + REVIEW_AFTER).min(LONGEST_COOLDOWN_NETS);
            self.cooling_since = self.nets;
            self.switch_off(effects);
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Ndt {
    audience: DownstreamNeeds,
    recipients: Vec<Option<Box<Recipient>>>,
    /// Those who must be told of every need that they are in the way of.
    to_brief: Vec<FederateId>,
}

impl Ndt {
    fn rewire(&mut self, topology: Arc<Topology>) {
        self.recipients.resize(topology.federate_count(), None);
        let is_addressed = |id: &FederateId| self.recipients[id.index()].as_ref().is_some_and(|r| r.account.is_some());
        self.to_brief = topology.federates().filter(is_addressed).collect();
        self.audience.rewire(topology);
    }

    fn hear(&mut self, Sender { federate, session_id, net, stats, .. }: Sender, effects: &mut impl Effects) {
        let fresh =
            || Box::new(Recipient { session_id, net, nets: 0, account: None, cooldown_nets: 0, cooling_since: 0 });
        let recipient = self.recipients[federate.index()].get_or_insert_with(fresh);
        // An input can pull its next event back, into the way of needs that it had passed.
        let mut brief = net < recipient.net;
        let heard = stats.nets.wrapping_sub(recipient.nets);
        (recipient.net, recipient.nets) = (net, stats.nets);
        if let Some(account) = &mut recipient.account {
            account.queued = account.queued.split_off(&net);
            account.signals = account.signals.saturating_add(heard);
            recipient.review(effects);
        } else if stats.silent_nets >= CHATTY_NETS
            && stats.last_step_ns > 0
            && stats.nets.wrapping_sub(recipient.cooling_since) >= recipient.cooldown_nets
        {
            recipient.account =
                Some(Account { queued: BTreeSet::new(), tick_ns: stats.last_step_ns, since: net, signals: 0 });
            brief = true;
        }
        if brief && recipient.account.is_some() {
            self.to_brief.push(federate);
        }
    }

    fn note_need(&mut self, federate: FederateId, need: Option<Tag>, effects: &mut impl Effects) {
        self.audience.set_need(federate, need);
        let Some(need) = need else { return };
        for edge in self.audience.watchers(federate) {
            if let Some(recipient) = &mut self.recipients[edge.peer.index()] {
                recipient.point_out(need.before(edge.delay), effects);
            }
        }
    }
}

impl Machine for Ndt {
    type Input = SuppressionInput;

    fn handle(&mut self, news: SuppressionInput, effects: &mut impl Effects) {
        let changes = match news {
            SuppressionInput::TopologyChanged(topology) => return self.rewire(topology),
            SuppressionInput::Activity(changes) => changes,
        };
        for change in changes {
            match change {
                Activity::Sender(sender) => self.hear(sender, effects),
                Activity::Need { federate, need } => self.note_need(federate, need, effects),
                Activity::ChattySink { .. } => {}
            }
        }
    }

    fn settle(&mut self, effects: &mut impl Effects) {
        for federate in self.to_brief.drain(..) {
            let Some(recipient) = &mut self.recipients[federate.index()] else { continue };
            if self.audience.enrol(federate) {
                // Earliest first: a later one alone would keep it quiet past the others.
                let hurdles: BTreeSet<_> = self.audience.hurdles(federate).filter_map(|(_, hurdle)| hurdle).collect();
                hurdles.into_iter().for_each(|hurdle| recipient.point_out(hurdle, effects));
            } else {
                recipient.switch_off(effects);
            }
        }
    }
}
