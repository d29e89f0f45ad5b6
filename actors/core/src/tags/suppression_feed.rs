//! Keeps the Dnet and Ndt actors informed of who reports what, and who needs what.

use tagline_config::Suppression;
use tagline_protocol::{FederateId, Tag};

use super::BoundsSolver;
use super::cycles::Cycles;
use super::federate::TagFederate;
use super::run::Run;
use crate::Effects;
use crate::habits::Suppressible;
use crate::messages::{Activity, Mail, Sender, SuppressionInput};
use crate::suppression::CHATTY_NETS;

/// An actor is fed only once it has somebody to keep quiet.
#[derive(Clone, Copy, Debug, Default)]
pub struct SuppressionFeed {
    feeds_dnet: bool,
    feeds_ndt: bool,
}

impl SuppressionFeed {
    pub fn change_topology<B>(&mut self, run: &Run<B>, effects: &mut impl Effects) {
        let is = |federate: &TagFederate, kind| federate.has(|habits| habits.suppression == kind);
        let has_native_senders = !run.settings.native_transients.is_empty()
            || run.federates.iter().any(|federate| is(federate, Suppressible::Always) && federate.has_outputs);
        // A transient's habits are not known until it comes.
        let has_stock_ends = run.federates.iter().any(|federate| {
            federate.transient
                || is(federate, Suppressible::AsSourceOrSink) && federate.has_inputs != federate.has_outputs
        });
        match run.settings.suppression {
            Suppression::Dnet => self.feeds_dnet |= has_native_senders || has_stock_ends,
            Suppression::Ndt => {
                self.feeds_dnet |= has_stock_ends;
                self.feeds_ndt |= has_native_senders;
            }
            Suppression::None => {}
        }
        if self.feeds_dnet {
            effects.send(Mail::Dnet(SuppressionInput::TopologyChanged(run.topology.clone())));
        }
        if self.feeds_ndt {
            effects.send(Mail::Ndt(SuppressionInput::TopologyChanged(run.topology.clone())));
        }
    }

    /// Reports what the dirty federates have said in this turn, and then what they need.
    #[inline]
    pub fn report<B: BoundsSolver>(
        self,
        run: &mut Run<B>,
        cycles: &Cycles,
        stop: Option<Tag>,
        effects: &mut impl Effects,
    ) {
        if !self.feeds_dnet && !self.feeds_ndt {
            return;
        }
        let mut for_dnet = Vec::new();
        let mut for_ndt = Vec::new();
        for &id in run.dirty.listed() {
            let federate = &mut run.federates[id.index()];
            let Some(stats) = federate.tracker.take_changed_stats() else { continue };
            let Some(participant) = federate.participant() else { continue };
            let session_id = participant.session_id;
            let suppressible = participant.habits.suppression;
            let native = suppressible == Suppressible::Always;
            let net = federate.progress.promise();
            let sender = Activity::Sender(Sender { federate: id, session_id, native, net, stats });
            match (suppressible, federate.has_inputs, federate.has_outputs) {
                // The members of a zero-delay cycle need each other's reports at every tag.
                (_, _, true) if federate.ever_on_cycle => {}
                (Suppressible::Always, _, true) if self.feeds_ndt => for_ndt.push(sender),
                (Suppressible::Always, _, true) | (Suppressible::AsSourceOrSink, false, true) => for_dnet.push(sender),
                (Suppressible::AsSourceOrSink, true, false) if stats.nets >= 2 * CHATTY_NETS => {
                    for_dnet.push(Activity::ChattySink { federate: id, session_id });
                }
                _ => {}
            }
        }
        for &id in run.dirty.listed() {
            let need = next_need(id, run, cycles, stop);
            if !run.federates[id.index()].tracker.replace_need(need) {
                continue;
            }
            if self.feeds_dnet {
                for_dnet.push(Activity::Need { federate: id, need });
            }
            if self.feeds_ndt {
                for_ndt.push(Activity::Need { federate: id, need });
            }
        }
        if !for_dnet.is_empty() {
            effects.send(Mail::Dnet(SuppressionInput::Activity(for_dnet)));
        }
        if !for_ndt.is_empty() {
            effects.send(Mail::Ndt(SuppressionInput::Activity(for_ndt)));
        }
    }
}

/// The earliest tag that `id` needs its upstreams to pass, or `None` if it has yet to say.
#[inline]
fn next_need<B: BoundsSolver>(id: FederateId, run: &Run<B>, cycles: &Cycles, stop: Option<Tag>) -> Option<Tag> {
    if !run[id].is_running() || !run[id].has_inputs {
        return Some(Tag::FOREVER);
    }
    let own = run[id].next_needed_tag(stop);
    cycles.awaited_tag(id, run).map_or(own, |awaited| Some(own.map_or(awaited, |own| own.min(awaited))))
}
