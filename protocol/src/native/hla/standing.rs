//! Which requests are legal. The client and the RTI both keep this record, and so judge alike.

use std::collections::{BTreeMap, BTreeSet};

use super::{Advance, FOREVER, Order, Request, Time};

/// The longest topic or label, in bytes.
pub const MAX_NAME_LEN: usize = 255;
/// The most topics that one federate publishes, and the most that it subscribes to.
pub const MAX_TOPICS: usize = 1 << 16;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("a topic or label must have 1 to {MAX_NAME_LEN} bytes, not {0}")]
    NameLength(usize),
    #[error("a federate may publish {MAX_TOPICS} topics, and subscribe to as many")]
    TooManyTopics,
    #[error("this federate does not publish {0:?}")]
    NotPublished(String),
    #[error("this federate does not subscribe to {0:?}")]
    NotSubscribed(String),
    #[error("cannot send at {time}: this federate's time and lookahead promise nothing before {promise}")]
    SendTooEarly { time: Time, promise: Time },
    #[error("cannot send at FOREVER, which is later than every timestamp")]
    SendAtForever,
    #[error("cannot retract a message at {time}: only those after the federate's promise, {promise}, can be")]
    RetractTooLate { time: Time, promise: Time },
    #[error("cannot advance to {time}: this federate is already at {now}")]
    PastTime { time: Time, now: Time },
    #[error("this federate must first be granted its {}", .0.name())]
    Pending(Service),
    #[error("this federate already regulates")]
    AlreadyRegulating,
    #[error("this federate does not regulate")]
    NotRegulating,
    #[error("this federate is already constrained")]
    AlreadyConstrained,
    #[error("this federate is not constrained")]
    NotConstrained,
    #[error("a constrained federate gets messages only while it advances, unless asynchronous delivery is on")]
    Deaf,
    #[error("this federate has already achieved {0:?}")]
    AlreadyAchieved(String),
}

/// What a grant can answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    Advance(Advance),
    Regulation,
    Constraint,
}

impl Service {
    const fn name(self) -> &'static str {
        match self {
            Self::Advance(_) => "open advance",
            Self::Regulation => "request to regulate",
            Self::Constraint => "request to be constrained",
        }
    }

    /// From the granted time to the first one at which a message can still be sent or received.
    pub const fn margin(self) -> Time {
        matches!(self, Self::Advance(kind) if kind.closes()) as Time
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pending {
    pub service: Service,
    pub time: Time,
}

#[derive(Clone, Copy, Debug)]
struct Regulation {
    lookahead: Time,
    /// The greatest that time plus lookahead has been.
    reach: Time,
    /// `reach`, or one tick more where zero lookahead meets a closed time.
    promise: Time,
}

impl Regulation {
    fn at(self, time: Time, margin: Time) -> Self {
        let reach = self.reach.max(time.saturating_add(self.lookahead));
        Self { reach, promise: self.promise.max(reach).max(time.saturating_add(margin)), ..self }
    }
}

/// One federate's declarations and its place in time.
#[derive(Clone, Debug, Default)]
pub struct Standing {
    time: Time,
    regulation: Option<Regulation>,
    constrained: bool,
    asynchronous: bool,
    pending: Option<Pending>,
    published: BTreeMap<String, Order>,
    subscribed: BTreeSet<String>,
}

impl Standing {
    pub const fn time(&self) -> Time {
        self.time
    }

    pub const fn pending(&self) -> Option<Pending> {
        self.pending
    }

    pub const fn is_constrained(&self) -> bool {
        self.constrained
    }

    /// Whether a message in receive order may be delivered now.
    pub const fn takes_unordered(&self) -> bool {
        !self.constrained || self.asynchronous || self.pending.is_some()
    }

    pub fn subscriptions(&self) -> impl Iterator<Item = &str> {
        self.subscribed.iter().map(String::as_str)
    }

    /// The lookahead in force. After a decrease it shrinks as time advances.
    pub fn lookahead(&self) -> Option<Time> {
        self.regulation.map(|regulation| regulation.lookahead.max(regulation.reach - self.time))
    }

    /// The least distance from a message that wakes this federate to one that it sends in answer.
    pub fn reaction_time(&self) -> Option<Time> {
        Some(self.regulation?.lookahead.max(self.pending?.service.margin()))
    }

    /// The least timestamp that it may send now.
    pub fn promise(&self) -> Option<Time> {
        self.promise_at(self.pending.map_or(self.time, |pending| pending.time))
    }

    /// What its promise will be if the open request is granted at `time`.
    pub fn promise_at(&self, time: Time) -> Option<Time> {
        Some(self.regulation?.at(time, self.pending.map_or(0, |pending| pending.service.margin())).promise)
    }

    /// The order in which a message would be sent.
    pub fn order_of(&self, topic: &str, time: Option<Time>) -> Order {
        match self.published.get(topic) {
            Some(&order) if time.is_some() && self.regulation.is_some() => order,
            _ => Order::Receive,
        }
    }

    /// Records a legal request. An illegal one changes nothing.
    pub fn accept(&mut self, request: &Request) -> Result<(), Refusal> {
        match request {
            Request::Publish { topic, order } => {
                check_new_topic(topic, self.published.len(), self.published.contains_key(topic))?;
                self.published.insert(topic.clone(), *order);
            }
            Request::Unpublish(topic) => {
                self.check_published(topic)?;
                self.published.remove(topic);
            }
            Request::Subscribe(topic) => {
                check_new_topic(topic, self.subscribed.len(), self.subscribed.contains(topic))?;
                self.subscribed.insert(topic.clone());
            }
            Request::Unsubscribe(topic) => {
                check_name(topic)?;
                self.subscribed.take(topic).ok_or_else(|| Refusal::NotSubscribed(topic.clone()))?;
            }
            Request::Send { topic, time, .. } => self.check_send(topic, *time)?,
            &Request::Retract { time, .. } => match self.promise().ok_or(Refusal::NotRegulating)? {
                promise if time <= promise => return Err(Refusal::RetractTooLate { time, promise }),
                _ => {}
            },
            &Request::EnableRegulation(lookahead) => {
                self.check_idle()?;
                require(self.regulation.is_none(), Refusal::AlreadyRegulating)?;
                self.regulation = Some(Regulation { lookahead, reach: 0, promise: 0 }.at(self.time, 0));
                self.pending = Some(Pending { service: Service::Regulation, time: self.time });
            }
            Request::DisableRegulation => {
                self.check_not_enabling()?;
                self.regulation.take().ok_or(Refusal::NotRegulating)?;
            }
            Request::EnableConstraint => {
                self.check_idle()?;
                require(!self.constrained, Refusal::AlreadyConstrained)?;
                self.pending = Some(Pending { service: Service::Constraint, time: self.time });
            }
            Request::DisableConstraint => {
                self.check_not_enabling()?;
                require(self.constrained, Refusal::NotConstrained)?;
                self.constrained = false;
            }
            &Request::SetLookahead(lookahead) => {
                self.check_idle()?;
                let regulation = self.regulation.ok_or(Refusal::NotRegulating)?;
                self.regulation = Some(Regulation { lookahead, ..regulation }.at(self.time, 0));
            }
            &Request::SetAsynchronousDelivery(on) => self.asynchronous = on,
            &Request::Advance { kind, time } => {
                self.check_idle()?;
                require(time >= self.time, Refusal::PastTime { time, now: self.time })?;
                self.pending = Some(Pending { service: Service::Advance(kind), time });
            }
            Request::Announce(label) | Request::Achieve(label) => check_name(label)?,
            Request::Listen => require(self.takes_unordered(), Refusal::Deaf)?,
            Request::QueryBounds => {}
        }
        Ok(())
    }

    /// Moves the open request to the time that the RTI has chosen for it.
    pub fn redirect(&mut self, time: Time) {
        self.pending.iter_mut().for_each(|pending| pending.time = time);
    }

    /// Ends the open request, and returns it.
    pub fn grant(&mut self, time: Time) -> Option<Pending> {
        let pending = self.pending.take()?;
        self.time = time;
        self.regulation = self.regulation.map(|regulation| regulation.at(time, pending.service.margin()));
        self.constrained |= pending.service == Service::Constraint;
        Some(pending)
    }

    fn check_send(&self, topic: &str, time: Option<Time>) -> Result<(), Refusal> {
        self.check_published(topic)?;
        require(time != Some(FOREVER), Refusal::SendAtForever)?;
        if let (Order::Timestamp, Some(time), Some(promise)) = (self.order_of(topic, time), time, self.promise()) {
            // Until its grant, a new regulator does not know what it has promised.
            self.check_not_enabling()?;
            require(time >= promise, Refusal::SendTooEarly { time, promise })?;
        }
        Ok(())
    }

    fn check_published(&self, topic: &str) -> Result<(), Refusal> {
        check_name(topic)?;
        if self.published.contains_key(topic) { Ok(()) } else { Err(Refusal::NotPublished(topic.into())) }
    }

    fn check_idle(&self) -> Result<(), Refusal> {
        self.pending.map_or(Ok(()), |pending| Err(Refusal::Pending(pending.service)))
    }

    fn check_not_enabling(&self) -> Result<(), Refusal> {
        if matches!(self.pending, Some(Pending { service: Service::Advance(_), .. })) {
            Ok(())
        } else {
            self.check_idle()
        }
    }
}

fn require(legal: bool, refusal: Refusal) -> Result<(), Refusal> {
    if legal { Ok(()) } else { Err(refusal) }
}

fn check_name(name: &str) -> Result<(), Refusal> {
    require((1..=MAX_NAME_LEN).contains(&name.len()), Refusal::NameLength(name.len()))
}

fn check_new_topic(topic: &str, count: usize, known: bool) -> Result<(), Refusal> {
    check_name(topic)?;
    require(known || count < MAX_TOPICS, Refusal::TooManyTopics)
}
