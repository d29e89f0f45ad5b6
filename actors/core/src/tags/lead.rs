//! In a flat-out run, keeps a sender within about a second of its receivers' work.
//!
//! The stop tag is the latest that any federate has reached. A source that had run hours ahead would make its receivers
//! do all that work before they could stop. Pausing it is not enough, since the sockets alone hold that much.
//!
//! So it is granted one span of logical time after another. It gets the next span once its receivers have finished all
//! that came before the last one. The federate with the earliest event has no such receiver, so this cannot deadlock.

use std::mem;
use std::time::Duration;

use tagline_config::Pacing;
use tagline_protocol::{FederateId, Tag};

use super::run::Run;
use crate::Effects;
use crate::payload::Grant;

/// How long the receivers should take for two spans.
const TARGET_LEAD: Duration = Duration::from_secs(1);
/// A span is at most this many times as long as the last one that the receivers finished.
const GROWTH: f64 = 32.0;

/// Where a span begins, and the uptime at which it was granted.
#[derive(Clone, Copy, Debug)]
struct Span {
    from: Tag,
    granted_at: Duration,
}

#[derive(Clone, Debug, Default)]
struct Lead {
    is_limited: bool,
    /// The end of its present span.
    through: Option<Tag>,
    present: Option<Span>,
    previous: Option<Span>,
    /// How many of its receivers, in the topology's order, have been seen to reach the present span.
    receivers_passed: usize,
    /// The receiver that it waits for.
    waits_for: Option<FederateId>,
    /// The senders that wait for this federate.
    waiters: Vec<FederateId>,
}

#[derive(Clone, Debug, Default)]
pub struct LeadLimits {
    /// By federate id. Empty if nobody is limited.
    leads: Vec<Lead>,
}

impl LeadLimits {
    pub fn new<B>(run: &Run<B>) -> Self {
        let can_be_limited = |id: FederateId| run[id].has(|habits| habits.follows_pacing);
        let ids = FederateId::all(run.federates.len());
        if run.settings.pacing != Pacing::FlatOut
            || !ids.clone().any(|id| can_be_limited(id) || run.is_native_transient(id))
        {
            return Self::default();
        }
        Self { leads: ids.map(|id| Lead { is_limited: can_be_limited(id), ..Lead::default() }).collect() }
    }

    /// Begins afresh for a transient's new instance.
    pub fn admit<B>(&mut self, id: FederateId, run: &Run<B>) {
        if let Some(lead) = self.leads.get_mut(id.index()) {
            let is_limited = run[id].has(|habits| habits.follows_pacing);
            *lead = Lead { is_limited, waiters: mem::take(&mut lead.waiters), ..Lead::default() };
        }
    }

    pub fn change_topology<B>(&mut self, run: &Run<B>) {
        for (lead, federate) in self.leads.iter_mut().zip(&run.federates) {
            lead.is_limited &= federate.has_outputs;
            lead.receivers_passed = 0;
        }
    }

    #[inline]
    pub fn applies_to(&self, sender: FederateId) -> bool {
        self.leads.get(sender.index()).is_some_and(|lead| lead.is_limited)
    }

    /// The receiver for whose sake `sender` is not granted.
    pub fn waits_for(&self, sender: FederateId) -> Option<FederateId> {
        self.leads.get(sender.index())?.waits_for
    }

    /// Marks the senders that wait for a dirty federate, so that their grants are looked at again.
    #[inline]
    pub fn wake_senders<B>(&mut self, run: &mut Run<B>) {
        if self.leads.is_empty() {
            return;
        }
        for index in 0..run.dirty.listed().len() {
            let receiver = run.dirty.listed()[index];
            let mut waiters = mem::take(&mut self.leads[receiver.index()].waiters);
            waiters.retain(|&sender| {
                let lead = &mut self.leads[sender.index()];
                let still_waits = lead.is_kept_by(receiver, run);
                if !still_waits {
                    lead.waits_for = None;
                    run.dirty.mark(sender);
                }
                still_waits
            });
            self.leads[receiver.index()].waiters = waiters;
        }
    }

    /// Cuts `grant` down to the sender's span, which it renews if need be. `None` if the sender must wait.
    #[inline]
    pub fn limit<B>(
        &mut self,
        sender: FederateId,
        grant: Grant,
        run: &Run<B>,
        effects: &impl Effects,
    ) -> Option<Grant> {
        let federate = &run[sender];
        let needed = match grant {
            Grant::Provisional(tag) => tag,
            Grant::Final(tag) => federate.next_needed_tag(None).map_or(tag, |needed| needed.min(tag)),
        };
        if needed.is_forever() {
            // It has no events left, or only ones beyond the end of logical time, for which it still waits.
            return Some(grant);
        }
        let through = match self.leads[sender.index()].through {
            Some(through) if needed <= through => through,
            _ => self.renew(sender, needed, run, effects)?,
        };
        Some(match grant {
            Grant::Final(tag) => Grant::Final(tag.min(through)),
            Grant::Provisional(_) => grant,
        })
    }

    /// Begins a span at `needed`, and returns its end.
    fn renew<B>(&mut self, sender: FederateId, needed: Tag, run: &Run<B>, effects: &impl Effects) -> Option<Tag> {
        let lead = &mut self.leads[sender.index()];
        if lead.waits_for.is_some() {
            return None;
        }
        for edge in &run.topology.downstream(sender)[lead.receivers_passed..] {
            if edge.peer != sender && lead.is_kept_by(edge.peer, run) {
                lead.waits_for = Some(edge.peer);
                self.leads[edge.peer.index()].waiters.push(sender);
                return None;
            }
            lead.receivers_passed += 1;
        }
        let uptime = effects.now().uptime;
        let length_ns = lead.next_length_ns(uptime);
        lead.through = Some(Tag::new(needed.time_ns().saturating_add(length_ns).min(i64::MAX - 1), u32::MAX));
        lead.previous = lead.present.replace(Span { from: needed, granted_at: uptime });
        lead.receivers_passed = 0;
        lead.through
    }
}

impl Lead {
    /// Whether `receiver` has work left from before the present span.
    fn is_kept_by<B>(&self, receiver: FederateId, run: &Run<B>) -> bool {
        run[receiver].is_running() && self.present.is_some_and(|span| run[receiver].earliest() < span.from)
    }

    /// The receivers have just finished the previous span, which shows how fast they are.
    fn next_length_ns(&self, uptime: Duration) -> i64 {
        let (Some(previous), Some(present)) = (self.previous, self.present) else { return 0 };
        let finished_ns = present.from.time_ns().saturating_sub(previous.from.time_ns());
        let factor = TARGET_LEAD.div_duration_f64(uptime.saturating_sub(previous.granted_at)).min(GROWTH);
        (finished_ns as f64 * factor) as i64
    }
}
