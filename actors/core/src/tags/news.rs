//! Keeps the Dnet and Ndt actors informed.

use crate::habits::Suppressible;
use std::sync::Arc;

use tagline_config::Suppression;
use tagline_protocol::Tag;

use super::member::{Member, Presence};
use super::{BoundsSolver, TagScheduler};
use crate::Effects;
use crate::messages::{Activity, Mail, Sender, SuppressionInput};
use crate::suppression::CHATTY_NETS;
use crate::topology::Topology;

/// Which of the two has anyone to keep quiet.
#[derive(Clone, Copy, Debug, Default)]
pub struct Subscribers {
    dnet: bool,
    ndt: bool,
}

impl<F: BoundsSolver> TagScheduler<F> {
    pub(super) fn announce_topology(&mut self, topology: &Arc<Topology>, effects: &mut impl Effects) {
        let natives = self.members.iter().any(|member| member.has(|h| h.keeps_promises) && member.has_outputs);
        // A transient's stats are not known until it comes.
        let is_terminal = |m: &Member| m.transient || m.has(|h| h.hears_of_departures) && m.has_inputs != m.has_outputs;
        let (suppression, subscribers) = (self.settings.suppression, &mut self.subscribers);
        subscribers.ndt |= suppression == Suppression::Ndt && natives;
        subscribers.dnet |= suppression == Suppression::Dnet && natives;
        subscribers.dnet |= suppression != Suppression::None && self.members.iter().any(is_terminal);
        if subscribers.dnet {
            effects.send(Mail::Dnet(SuppressionInput::TopologyChanged(topology.clone())));
        }
        if subscribers.ndt {
            effects.send(Mail::Ndt(SuppressionInput::TopologyChanged(topology.clone())));
        }
    }

    pub(super) fn report_activity(&mut self, effects: &mut impl Effects) {
        let Subscribers { dnet, ndt } = self.subscribers;
        if !dnet && !ndt {
            return;
        }
        let (mut for_dnet, mut for_ndt) = (Vec::new(), Vec::new());
        for &federate in self.touched.listed() {
            let member = &mut self.members[federate.index()];
            let Some((traits, stats)) = member.traits().zip(member.tracker.take_news()) else { continue };
            let (session_id, native) = (traits.session_id, traits.habits.keeps_promises);
            let sender =
                Activity::Sender(Sender { federate, session_id, native, net: member.progress.promise(), stats });
            match (traits.habits.suppression, member.has_inputs, member.has_outputs) {
                // The members of a zero-delay cycle need each other's reports at every tag.
                _ if self.ever_on_cycle[federate.index()] && member.has_outputs => {}
                (Suppressible::Always, _, true) if ndt => for_ndt.push(sender),
                (Suppressible::Always, _, true) | (Suppressible::AsSourceOrSink, false, true) => for_dnet.push(sender),
                (Suppressible::AsSourceOrSink, true, false) if stats.nets >= 2 * CHATTY_NETS => {
                    for_dnet.push(Activity::ChattySink { federate, session_id });
                }
                _ => {}
            }
        }
        for &federate in self.touched.listed() {
            let member = &mut self.members[federate.index()];
            let need = match member.presence {
                Presence::Running(_) if member.has_inputs => member.wanted(self.stop),
                _ => Some(Tag::FOREVER),
            };
            if member.tracker.replace_need(need) {
                for_dnet.extend(dnet.then_some(Activity::Need { federate, need }));
                for_ndt.extend(ndt.then_some(Activity::Need { federate, need }));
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
