//! The Dnet actor: tells chatty federates up to which tag nobody needs their NETs.
//!
//! It cannot make a run unsafe, only slow, so it stays off the grant path.
//!
//! Only sources and sinks are quieted. After its first DNET a stock federate with an upstream skips
//! NETs for good, and each must be drawn out by a DNET that races with its own progress. A NET
//! lost that way would hold its downstreams until its next event, which may never come.

mod activity;
mod source;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

pub use activity::{Activity, Chatter, Habits};
use source::Source;
use tagline_protocol::lf::ToFederate;
use tagline_protocol::{FederateId, Tag};

use crate::connection::ToConnection;
use crate::graph::{Edge, Topology};
use crate::scheduler::Touched;
use crate::{Link, Machine, Mail, Post};

/// The most (source, downstream) pairs to store, at 64 bytes each. Further sources stay chatty.
const PAIR_BUDGET: usize = 1 << 18;
/// Silences all of a sink's NETs but the last, by which a Python federate's exit is recognised.
const SINK_THRESHOLD: Tag = Tag::at(i64::MAX - 1);

#[derive(Clone, Debug)]
pub enum ToDnet {
    Rewire(Arc<Topology>),
    Activity(Vec<Activity>),
}

#[derive(Clone, Debug, Default)]
struct Entry {
    need: Option<Tag>,
    /// The sources that reach this federate and whose reach is stored.
    watchers: Vec<Edge>,
    /// A need at or beyond this is withheld by none of the watchers.
    safe_from: Option<Tag>,
    source: Option<Box<Source>>,
    reach: Option<Vec<Edge>>,
    quieted_sink: Option<Link>,
}

#[derive(Clone, Debug, Default)]
pub struct Dnet {
    topology: Arc<Topology>,
    entries: Vec<Entry>,
    stored_pairs: usize,
    touched: Touched,
    repeats: BTreeSet<(Duration, FederateId)>,
}

impl Dnet {
    fn rewire(&mut self, topology: Arc<Topology>) {
        if self.entries.is_empty() {
            self.entries = vec![Entry::default(); topology.federate_count()];
            self.touched = Touched::new(topology.federate_count());
        }
        for (federate, entry) in topology.federates().zip(&mut self.entries) {
            (entry.watchers, entry.safe_from, entry.reach) = (Vec::new(), None, None);
            // Its threshold was worked out for other paths.
            if let Some(source) = &mut entry.source
                && source.await_beyond(source.net)
            {
                self.touched.mark(federate);
            }
        }
        (self.topology, self.stored_pairs) = (topology, 0);
    }

    fn note_need(&mut self, federate: FederateId, need: Option<Tag>) {
        let entry = &mut self.entries[federate.index()];
        entry.need = need;
        let Some(need) = need.filter(|&need| entry.safe_from.is_some_and(|safe| need < safe)) else { return };
        let mut safe_from = None;
        for index in 0..entry.watchers.len() {
            let Edge { peer, delay } = self.entries[federate.index()].watchers[index];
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

    fn store_reach(&mut self, federate: FederateId) {
        if self.entries[federate.index()].reach.is_none() && self.stored_pairs < PAIR_BUDGET {
            let reach = self.topology.least_delays_from(federate);
            self.stored_pairs += reach.len();
            for edge in &reach {
                self.entries[edge.peer.index()].watchers.push(Edge { peer: federate, delay: edge.delay });
            }
            self.entries[federate.index()].reach = Some(reach);
        }
    }

    fn try_to_quiet(&mut self, federate: FederateId, source: &mut Source) -> Option<Tag> {
        self.store_reach(federate);
        let reach = self.entries[federate.index()].reach.take()?;
        // A downstream that has yet to say what it needs next would only undo the threshold.
        let unneeded = reach.iter().try_fold(Tag::FOREVER, |least, edge| {
            Some(least.min(self.entries[edge.peer.index()].need?.before(edge.delay))).filter(|&tag| tag > source.net)
        });
        let threshold = unneeded.and_then(|unneeded| source.raise(unneeded));
        if let Some(threshold) = threshold {
            for edge in &reach {
                let safe_from = &mut self.entries[edge.peer.index()].safe_from;
                *safe_from = (*safe_from).max(Some(threshold.after(edge.delay)));
            }
        }
        self.entries[federate.index()].reach = Some(reach);
        threshold
    }

    fn attend(&mut self, federate: FederateId, post: &mut impl Post) {
        let Some(mut source) = self.entries[federate.index()].source.take() else { return };
        let raised = if source.is_chatty() { self.try_to_quiet(federate, &mut source) } else { None };
        if source.is_in_doubt() {
            for edge in self.entries[federate.index()].reach.iter().flatten() {
                source
                    .await_beyond(self.entries[edge.peer.index()].need.map_or(Tag::FOREVER, |n| n.before(edge.delay)));
            }
        }
        if let Some(threshold) = raised.or_else(|| source.may_be_quiet().then(|| source.lower(post.now()))?) {
            send(source.link, threshold, post);
        }
        self.repeats.extend(source.repeat.map(|(due, _)| (due, federate)));
        self.entries[federate.index()].source = Some(source);
    }
}

fn send(link: Link, threshold: Tag, post: &mut impl Post) {
    post.send(Mail::Connection(link, ToConnection::Signal(ToFederate::Dnet(threshold))));
}

impl Machine for Dnet {
    type Input = ToDnet;

    fn handle(&mut self, input: ToDnet, post: &mut impl Post) {
        let changes = match input {
            ToDnet::Rewire(topology) => return self.rewire(topology),
            ToDnet::Activity(changes) => changes,
        };
        for change in &changes {
            match *change {
                Activity::Source { federate, link, net, habits } => {
                    let slot = &mut self.entries[federate.index()].source;
                    slot.take_if(|source| source.link != link);
                    let source = slot.get_or_insert_with(|| Box::new(Source::new(link)));
                    if let Some((due, _)) = source.repeat {
                        self.repeats.remove(&(due, federate));
                    }
                    source.hear(net, habits);
                    self.touched.mark(federate);
                }
                Activity::ChattySink { federate, link } => {
                    if self.entries[federate.index()].quieted_sink.replace(link) != Some(link) {
                        send(link, SINK_THRESHOLD, post);
                    }
                }
                Activity::Need { .. } => {}
            }
        }
        // Needs come second, so that none is held against a NET that has already met it.
        for change in changes {
            if let Activity::Need { federate, need } = change {
                self.note_need(federate, need);
            }
        }
    }

    fn settle(&mut self, post: &mut impl Post) {
        while let Some(&(_, federate)) = self.repeats.first().filter(|&&(due, _)| due <= post.now().uptime) {
            self.repeats.pop_first();
            self.touched.mark(federate);
        }
        for index in 0..self.touched.listed().len() {
            self.attend(self.touched.listed()[index], post);
        }
        self.touched.clear();
    }

    fn deadline(&self) -> Option<Duration> {
        self.repeats.first().map(|&(due, _)| due)
    }
}
