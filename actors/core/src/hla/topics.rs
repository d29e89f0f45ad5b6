//! Messages: who gets them, and how they are taken back.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use tagline_protocol::FederateId;
use tagline_protocol::native::hla::{Callback, Message, Order, Serial, Time};

use super::HlaScheduler;
use super::member::{Parcel, Retractable, Turn};
use super::memory::{ENTRY_WEIGHT, weight};
use crate::Effects;

#[derive(Debug, Default)]
pub struct Topics {
    subscribers: HashMap<String, BTreeSet<FederateId>>,
    messages_sent: u64,
}

impl Topics {
    pub fn subscribe(&mut self, topic: String, federate: FederateId) {
        self.subscribers.entry(topic).or_default().insert(federate);
    }

    pub fn unsubscribe(&mut self, topic: &str, federate: FederateId) {
        if self.subscribers.get_mut(topic).is_some_and(|others| others.remove(&federate) && others.is_empty()) {
            self.subscribers.remove(topic);
        }
    }
}

impl HlaScheduler {
    pub(super) fn send(
        &mut self,
        from: FederateId,
        serial: Serial,
        topic: String,
        time: Option<Time>,
        payload: Vec<u8>,
        effects: &mut impl Effects,
    ) {
        self.topics.messages_sent += 1;
        if self.expel_if_overdrawn(from, effects) {
            return;
        }
        let Some(sender) = self.seat(from).map(|seat| &seat.member) else { return };
        let subscribers = self.topics.subscribers.get(&topic).into_iter().flatten().filter(|&&to| to != from);
        let recipients: Vec<_> = subscribers.filter_map(|&to| Some((to, self.seat(to)?.member.session_id))).collect();
        let turn = time.filter(|_| sender.standing.order_of(&topic, time) == Order::Timestamp).map(|time| Turn {
            time,
            sender: sender.name.clone(),
            sequence: self.topics.messages_sent,
        });
        let message = Arc::new(Message { sender: sender.name.to_string(), serial, topic, time, payload });
        let charge = sender.account.charge(weight(&message) + ENTRY_WEIGHT * recipients.len());
        let parcel = Parcel { message, _charge: Arc::new(charge) };
        for &(to, _) in &recipients {
            self.change(to, |member| member.receive(&parcel, turn.as_ref()));
            self.press(from, to);
        }
        // A next-message request can end early, and then more of its messages can be retracted again.
        if let (Some(turn), Some(sender)) = (turn, self.seat_mut(from).map(|seat| &mut seat.member))
            && sender.standing.promise_at(sender.standing.time()).is_some_and(|promise| turn.time > promise)
        {
            let _charge = sender.account.charge(2 * ENTRY_WEIGHT + size_of_val(recipients.as_slice()));
            sender.retractable.insert((turn.time, serial), Retractable { turn, recipients, _charge });
        }
    }

    pub(super) fn retract(&mut self, from: FederateId, serial: Serial, time: Time) -> Result<(), String> {
        let Retractable { turn, recipients, .. } =
            self.change(from, |sender| sender.retractable.remove(&(time, serial))).ok_or_else(|| {
                format!("request {serial} sent no message at {time} in timestamp order, or it was retracted before")
            })?;
        for (to, session_id) in recipients {
            if self.is_present(to, session_id) && !self.change(to, |member| member.withdraw(&turn)) {
                self.tell(to, Callback::Retracted { sender: turn.sender.to_string(), serial });
            }
        }
        Ok(())
    }
}
