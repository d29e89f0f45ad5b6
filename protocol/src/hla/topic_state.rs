//! Which requests of a native federate are legal. The client and the RTI both keep this record, and so judge alike.

use std::collections::{BTreeMap, BTreeSet};

use super::{HlaState, Order, Refusal, Request, Time};

/// The longest topic or label, in bytes.
pub const MAX_NAME_LEN: usize = 255;
/// The most topics that one federate publishes, and the most that it subscribes to.
pub const MAX_TOPICS: usize = 1 << 16;

/// The topics that one native federate publishes and subscribes to.
#[derive(Clone, Debug, Default)]
pub struct TopicState {
    published: BTreeMap<String, Order>,
    subscribed: BTreeSet<String>,
}

impl TopicState {
    /// The order in which a message would be sent.
    pub fn order_of(&self, topic: &str, time: Option<Time>, state: &HlaState) -> Order {
        self.published.get(topic).map_or(Order::Receive, |&preferred| state.order_of(preferred, time))
    }

    /// Records a legal request, here or in the federate's `state`. An illegal one changes nothing.
    pub fn accept(&mut self, request: &Request, state: &mut HlaState) -> Result<(), Refusal> {
        match request {
            Request::Publish { topic, order } => {
                check_new_topic(topic, self.published.len(), self.published.contains_key(topic))?;
                self.published.insert(topic.clone(), *order);
            }
            Request::Unpublish(topic) => {
                self.preferred_order(topic)?;
                self.published.remove(topic);
            }
            Request::Subscribe(topic) => {
                check_new_topic(topic, self.subscribed.len(), self.subscribed.contains(topic))?;
                self.subscribed.insert(topic.clone());
            }
            Request::Unsubscribe(topic) => {
                check_name(topic)?;
                if !self.subscribed.remove(topic) {
                    return Err(Refusal::NotSubscribed(topic.clone()));
                }
            }
            Request::Send { topic, time, .. } | Request::SendInteraction { topic, time, .. } => {
                state.check_send(self.preferred_order(topic)?, *time)?;
            }
            &Request::Retract { time, .. } => state.check_retraction(time)?,
            &Request::EnableRegulation(lookahead) => state.enable_regulation(lookahead)?,
            Request::DisableRegulation => state.disable_regulation()?,
            Request::EnableConstraint => state.enable_constraint()?,
            Request::DisableConstraint => state.disable_constraint()?,
            &Request::SetLookahead(lookahead) => state.set_lookahead(lookahead)?,
            &Request::SetAsynchronousDelivery(on) => state.set_asynchronous_delivery(on),
            &Request::Advance { kind, time } => state.advance(kind, time)?,
            Request::Announce(label) | Request::Achieve(label) => check_name(label)?,
            Request::Listen => Refusal::Deaf.unless(state.takes_unordered())?,
            Request::QueryBounds | Request::Taken(_) => {}
        }
        Ok(())
    }

    fn preferred_order(&self, topic: &str) -> Result<Order, Refusal> {
        check_name(topic)?;
        self.published.get(topic).copied().ok_or_else(|| Refusal::NotPublished(topic.into()))
    }
}

fn check_name(name: &str) -> Result<(), Refusal> {
    Refusal::NameLength(name.len()).unless((1..=MAX_NAME_LEN).contains(&name.len()))
}

fn check_new_topic(topic: &str, count: usize, known: bool) -> Result<(), Refusal> {
    check_name(topic)?;
    Refusal::TooManyTopics.unless(known || count < MAX_TOPICS)
}
