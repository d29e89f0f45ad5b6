//! One federate's place in time, and which changes to it are legal.

use super::{Advance, FOREVER, Order, Refusal, Time, TimeType};

/// What a grant can answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    /// A request for a time.
    Advance(Advance),
    /// A request to regulate.
    Regulation,
    /// A request to be constrained.
    Constraint,
}

impl Service {
    pub(super) const fn name(self) -> &'static str {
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

/// A request that waits for its grant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pending {
    /// What was asked.
    pub service: Service,
    /// The latest time that can be granted.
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
    fn at(self, time: Time, margin: Time, time_type: TimeType) -> Self {
        let reach = self.reach.max(time_type.add(time, self.lookahead));
        Self { reach, promise: self.promise.max(reach).max(time.saturating_add(margin)), ..self }
    }
}

/// One federate's place in time. A method that refuses changes nothing.
#[derive(Clone, Debug, Default)]
pub struct HlaState {
    time_type: TimeType,
    time: Time,
    regulation: Option<Regulation>,
    constrained: bool,
    asynchronous: bool,
    pending: Option<Pending>,
}

impl HlaState {
    /// A federate at time 0, neither regulating nor constrained.
    pub fn new(time_type: TimeType) -> Self {
        Self { time_type, ..Self::default() }
    }

    /// The time last granted.
    pub const fn time(&self) -> Time {
        self.time
    }

    /// The request that waits for a grant.
    pub const fn pending(&self) -> Option<Pending> {
        self.pending
    }

    /// Whether its request to regulate has been granted.
    pub const fn is_regulating(&self) -> bool {
        self.regulation.is_some() && !matches!(self.pending, Some(Pending { service: Service::Regulation, .. }))
    }

    /// Whether the regulators hold it back.
    pub const fn is_constrained(&self) -> bool {
        self.constrained
    }

    /// Whether asynchronous delivery is on.
    pub const fn is_asynchronous(&self) -> bool {
        self.asynchronous
    }

    /// Whether a message in receive order may be delivered now.
    pub const fn takes_unordered(&self) -> bool {
        !self.constrained || self.asynchronous || self.pending.is_some()
    }

    /// The lookahead in force. After a decrease it shrinks as time advances.
    pub fn lookahead(&self) -> Option<Time> {
        let Regulation { lookahead, reach, .. } = self.regulation?;
        if self.time_type.add(self.time, lookahead) >= reach {
            Some(lookahead)
        } else {
            Some(self.time_type.difference(reach, self.time))
        }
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
        let margin = self.pending.map_or(0, |pending| pending.service.margin());
        Some(self.regulation?.at(time, margin, self.time_type).promise)
    }

    /// The order in which it would send a message whose topic or class asks for `preferred`.
    pub fn order_of(&self, preferred: Order, time: Option<Time>) -> Order {
        if time.is_some() && self.is_regulating() { preferred } else { Order::Receive }
    }

    /// Whether it may send a message whose topic or class asks for `preferred`.
    pub fn check_send(&self, preferred: Order, time: Option<Time>) -> Result<(), Refusal> {
        Refusal::SendAtForever.unless(time != Some(FOREVER))?;
        if let (Order::Timestamp, Some(time), Some(promise)) = (preferred, time, self.promise()) {
            // Until its grant, a new regulator does not know what it has promised.
            Refusal::Pending(Service::Regulation).unless(self.is_regulating())?;
            Refusal::SendTooEarly { time, promise }.unless(time >= promise)?;
        }
        Ok(())
    }

    /// Whether it may withdraw a message that it sent at `time`.
    pub fn check_retraction(&self, time: Time) -> Result<(), Refusal> {
        let promise = self.promise().ok_or(Refusal::NotRegulating)?;
        Refusal::RetractTooLate { time, promise }.unless(time > promise)
    }

    /// Opens a request to regulate.
    pub fn enable_regulation(&mut self, lookahead: Time) -> Result<(), Refusal> {
        self.check_idle()?;
        Refusal::AlreadyRegulating.unless(self.regulation.is_none())?;
        self.regulation = Some(Regulation { lookahead, reach: 0, promise: 0 }.at(self.time, 0, self.time_type));
        self.pending = Some(Pending { service: Service::Regulation, time: self.time });
        Ok(())
    }

    /// Stops regulating.
    pub fn disable_regulation(&mut self) -> Result<(), Refusal> {
        Refusal::NotRegulating.unless(self.is_regulating())?;
        self.regulation = None;
        Ok(())
    }

    /// Opens a request to be constrained.
    pub fn enable_constraint(&mut self) -> Result<(), Refusal> {
        self.check_idle()?;
        Refusal::AlreadyConstrained.unless(!self.constrained)?;
        self.pending = Some(Pending { service: Service::Constraint, time: self.time });
        Ok(())
    }

    /// Stops being constrained.
    pub fn disable_constraint(&mut self) -> Result<(), Refusal> {
        Refusal::NotConstrained.unless(self.constrained)?;
        self.constrained = false;
        Ok(())
    }

    /// Changes the lookahead. A decrease takes back no promise.
    pub fn set_lookahead(&mut self, lookahead: Time) -> Result<(), Refusal> {
        if let Some(Pending { service: service @ Service::Advance(_), .. }) = self.pending {
            return Err(Refusal::Pending(service));
        }
        let regulation = self.regulation.filter(|_| self.is_regulating()).ok_or(Refusal::NotRegulating)?;
        self.regulation = Some(Regulation { lookahead, ..regulation }.at(self.time, 0, self.time_type));
        Ok(())
    }

    /// Sets whether messages in receive order also come between advances.
    pub fn set_asynchronous_delivery(&mut self, on: bool) {
        self.asynchronous = on;
    }

    /// Opens a request for a time.
    pub fn advance(&mut self, kind: Advance, time: Time) -> Result<(), Refusal> {
        self.check_idle()?;
        Refusal::PastTime { time, now: self.time }.unless(time >= self.time)?;
        self.pending = Some(Pending { service: Service::Advance(kind), time });
        Ok(())
    }

    /// Moves the open request to the time that the RTI has chosen for it.
    pub fn redirect(&mut self, time: Time) {
        if let Some(pending) = &mut self.pending {
            pending.time = time;
        }
    }

    /// Ends the open request, and returns it.
    pub fn grant(&mut self, time: Time) -> Option<Pending> {
        let pending = self.pending.take()?;
        self.time = time;
        self.regulation = self.regulation.map(|old| old.at(time, pending.service.margin(), self.time_type));
        self.constrained |= pending.service == Service::Constraint;
        Some(pending)
    }

    fn check_idle(&self) -> Result<(), Refusal> {
        self.pending.map_or(Ok(()), |pending| Err(Refusal::Pending(pending.service)))
    }
}
