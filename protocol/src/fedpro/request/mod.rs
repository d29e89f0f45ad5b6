//! The members of `CallRequest`.

mod connect;
mod federation;
mod not_offered;
mod services;
mod support;

use bytes::Bytes;
pub use connect::Connect;
pub use federation::{Create, FomModule, Join};

use super::protobuf::{DecodeError, Message, decode_member, decode_message};
use crate::hla::TimeType;
use crate::hla::ieee::{Call, Exception, ExceptionKind};

/// A call whose arguments have yet to be read.
#[derive(Clone, Debug)]
pub struct RawCall {
    /// The member's number, which stands for one overload of one service.
    pub service: u32,
    arguments: Bytes,
}

/// A call that needs no join.
#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    /// The first call of a session.
    Connect(Connect),
    /// The last.
    Disconnect,
    /// Makes an execution.
    Create(Create),
    /// Ends the execution of this name.
    Destroy(String),
    /// Asks for a report of all executions.
    ListExecutions,
    /// Asks for a report of the federates in the execution of this name.
    ListMembers(String),
    /// Joins an execution.
    Join(Join),
}

impl From<DecodeError> for Exception {
    fn from(error: DecodeError) -> Self {
        ExceptionKind::RTIinternalError.because(format!("the call cannot be read: {error}"))
    }
}

impl RawCall {
    /// Reads the body of a call's frame.
    pub fn decode(body: &Bytes) -> Result<Self, Exception> {
        let (service, arguments) = decode_member(body)?;
        Ok(Self { service, arguments })
    }

    /// Whether it is one of the overloads of connect.
    pub fn is_connect(&self) -> bool {
        (1..=4).contains(&self.service)
    }

    /// Whether only a joined federate may make it. Then [`Self::call`] reads it, and otherwise [`Self::request`].
    pub fn needs_join(&self) -> bool {
        self.service > 18
    }

    /// Reads a call that needs no join.
    pub fn request(&self) -> Result<Request, Exception> {
        Ok(match self.service {
            1..=4 => Request::Connect(self.connect()?),
            5 => Request::Disconnect,
            6..=11 => Request::Create(self.create()?),
            12 => Request::Destroy(self.argument()?),
            13 => Request::ListExecutions,
            14 => Request::ListMembers(self.argument()?),
            15..=18 => Request::Join(self.join()?),
            _ => return Err(self.not_offered()),
        })
    }

    /// Reads a call of a joined federate.
    pub fn call(&self, time_type: TimeType) -> Result<Call, Exception> {
        Ok(match self.service {
            19 => Call::Resign(super::values::resign_action(self.argument()?)?),
            20..=22 => Call::Synchronization(self.synchronization()?),
            35..=55 => Call::Declaration(self.declaration()?),
            56..=77 | 106..=108 => Call::Object(self.object(time_type)?),
            78..=88 => Call::Ownership(self.ownership()?),
            89..=105 => Call::Time(self.time(time_type)?),
            124..=147 | 151..=178 => Call::Support(self.support()?),
            _ => return Err(self.not_offered()),
        })
    }

    fn arguments<M: Message>(&self) -> Result<M, DecodeError> {
        decode_message(&self.arguments)
    }

    fn argument<T>(&self) -> Result<T, DecodeError>
    where
        (T,): Message,
    {
        self.arguments().map(|(only,)| only)
    }
}
