//! The Ndt actor: tells chatty native federates which of their tags someone is waiting for.
//!
//! The federate keeps those tags in a queue, and reports only when it passes the earliest. Unlike a
//! DNET's single threshold, the later ones survive its own output.

use std::collections::BTreeSet;
use std::sync::Arc;

use tagline_protocol::{FederateId, Tag};

use crate::connection::ToConnection;
use crate::graph::Topology;
use crate::suppression::{Activity, Audience, CHATTY_NETS, News, Sender};
use crate::{Link, Machine, Mail, Post};

/// How many signals pass between looks at whether a federate's silence pays.
const REVIEW_AFTER: u32 = 16;
const LONGEST_COOLDOWN_NETS: u32 = 1024;

#[derive(Clone, Debug)]
struct Recipient {
    link: Link,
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
    fn point_out(&mut self, hurdle: Tag, post: &mut impl Post) {
        if let Some(account) = &mut self.account
            && self.net <= hurdle
            && account.queued.insert(hurdle)
        {
            account.signals += 1;
            post.send(Mail::Connection(self.link, ToConnection::Ndt(hurdle)));
        }
    }

    /// NEVER empties its queue, so that it reports every tag again.
    fn switch_off(&mut self, post: &mut impl Post) {
        if self.account.take().is_some() {
            post.send(Mail::Connection(self.link, ToConnection::Ndt(Tag::NEVER)));
        }
    }

    fn review(&mut self, post: &mut impl Post) {
        let Some(account) = self.account.as_mut().filter(|account| account.signals >= REVIEW_AFTER) else { return };
        let ticks = self.net.time_ns().saturating_sub(account.since.time_ns()) / account.tick_ns;
        if ticks > i64::from(account.signals) {
            (account.since, account.signals, self.cooldown_nets) = (self.net, 0, 0);
        } else {
            self.cooldown_nets = (2 * self.cooldown_nets + REVIEW_AFTER).min(LONGEST_COOLDOWN_NETS);
            self.cooling_since = self.nets;
            self.switch_off(post);
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Ndt {
    audience: Audience,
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

    fn hear(&mut self, Sender { federate, link, net, habits, .. }: Sender, post: &mut impl Post) {
        let fresh = || Box::new(Recipient { link, net, nets: 0, account: None, cooldown_nets: 0, cooling_since: 0 });
        let recipient = self.recipients[federate.index()].get_or_insert_with(fresh);
        // An input can pull its next event back, into the way of needs that it had passed.
        let mut brief = net < recipient.net;
        let heard = habits.nets.wrapping_sub(recipient.nets);
        (recipient.net, recipient.nets) = (net, habits.nets);
        if let Some(account) = &mut recipient.account {
            account.queued = account.queued.split_off(&net);
            account.signals = account.signals.saturating_add(heard);
            recipient.review(post);
        } else if habits.silent_nets >= CHATTY_NETS
            && habits.last_step_ns > 0
            && habits.nets.wrapping_sub(recipient.cooling_since) >= recipient.cooldown_nets
        {
            recipient.account =
                Some(Account { queued: BTreeSet::new(), tick_ns: habits.last_step_ns, since: net, signals: 0 });
            brief = true;
        }
        if brief && recipient.account.is_some() {
            self.to_brief.push(federate);
        }
    }

    fn note_need(&mut self, federate: FederateId, need: Option<Tag>, post: &mut impl Post) {
        self.audience.set_need(federate, need);
        let Some(need) = need else { return };
        for edge in self.audience.watchers(federate) {
            if let Some(recipient) = &mut self.recipients[edge.peer.index()] {
                recipient.point_out(need.before(edge.delay), post);
            }
        }
    }
}

impl Machine for Ndt {
    type Input = News;

    fn handle(&mut self, news: News, post: &mut impl Post) {
        let changes = match news {
            News::Rewire(topology) => return self.rewire(topology),
            News::Activity(changes) => changes,
        };
        for change in changes {
            match change {
                Activity::Sender(sender) => self.hear(sender, post),
                Activity::Need { federate, need } => self.note_need(federate, need, post),
                Activity::ChattySink { .. } => {}
            }
        }
    }

    fn settle(&mut self, post: &mut impl Post) {
        for federate in self.to_brief.drain(..) {
            let Some(recipient) = &mut self.recipients[federate.index()] else { continue };
            if self.audience.enrol(federate) {
                // Earliest first: a later one alone would keep it quiet past the others.
                let hurdles: BTreeSet<_> = self.audience.hurdles(federate).filter_map(|(_, hurdle)| hurdle).collect();
                hurdles.into_iter().for_each(|hurdle| recipient.point_out(hurdle, post));
            } else {
                recipient.switch_off(post);
            }
        }
    }
}
