//! Keeps the Dnet and Ndt actors informed.

use std::sync::Arc;

use tagline_config::Suppression;
use tagline_protocol::Tag;

use super::member::{Member, Presence};
use super::{Dialect, Frontier, Scheduler};
use crate::graph::Topology;
use crate::suppression::{Activity, CHATTY_NETS, News, Sender};
use crate::{Mail, Post};

/// Which of the two has anyone to keep quiet.
#[derive(Clone, Copy, Debug, Default)]
pub struct Subscribers {
    dnet: bool,
    ndt: bool,
}

impl<F: Frontier> Scheduler<F> {
    pub(super) fn announce_topology(&mut self, topology: &Arc<Topology>, post: &mut impl Post) {
        let natives = self.members.iter().any(|member| member.speaks(Dialect::Native) && member.has_outputs);
        // A transient's habits are not known until it comes.
        let is_terminal = |m: &Member| m.transient || m.speaks(Dialect::C) && m.has_inputs != m.has_outputs;
        let (suppression, subscribers) = (self.settings.suppression, &mut self.subscribers);
        subscribers.ndt |= suppression == Suppression::Ndt && natives;
        subscribers.dnet |= suppression == Suppression::Dnet && natives;
        subscribers.dnet |= suppression != Suppression::None && self.members.iter().any(is_terminal);
        if subscribers.dnet {
            post.send(Mail::Dnet(News::Rewire(topology.clone())));
        }
        if subscribers.ndt {
            post.send(Mail::Ndt(News::Rewire(topology.clone())));
        }
    }

    pub(super) fn report_activity(&mut self, post: &mut impl Post) {
        let Subscribers { dnet, ndt } = self.subscribers;
        if !dnet && !ndt {
            return;
        }
        let (mut for_dnet, mut for_ndt) = (Vec::new(), Vec::new());
        for &federate in self.touched.listed() {
            let member = &mut self.members[federate.index()];
            let Some((traits, habits)) = member.traits().zip(member.chatter.take_news()) else { continue };
            let (link, native) = (traits.link, traits.dialect == Dialect::Native);
            let sender = Activity::Sender(Sender { federate, link, native, net: member.progress.promise(), habits });
            match (traits.dialect, member.has_inputs, member.has_outputs) {
                // The members of a zero-delay cycle need each other's reports at every tag.
                _ if self.ever_on_cycle[federate.index()] && member.has_outputs => {}
                (Dialect::Native, _, true) if ndt => for_ndt.push(sender),
                (Dialect::Native, _, true) | (Dialect::C, false, true) => for_dnet.push(sender),
                (Dialect::C, true, false) if habits.nets >= 2 * CHATTY_NETS => {
                    for_dnet.push(Activity::ChattySink { federate, link });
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
            if member.chatter.replace_need(need) {
                for_dnet.extend(dnet.then_some(Activity::Need { federate, need }));
                for_ndt.extend(ndt.then_some(Activity::Need { federate, need }));
            }
        }
        if !for_dnet.is_empty() {
            post.send(Mail::Dnet(News::Activity(for_dnet)));
        }
        if !for_ndt.is_empty() {
            post.send(Mail::Ndt(News::Activity(for_ndt)));
        }
    }
}
