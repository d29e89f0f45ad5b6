//! What a joined IEEE 1516 federate and its execution say to each other.
//!
//! Each [`Call`] gets one [`Output::Reply`], in the order of the calls, and ahead of the callbacks that it causes.

mod call;
mod callback;
mod exception;

use std::sync::Arc;

use bytes::Bytes;
pub use call::{
    Call, DeclarationCall, ObjectCall, OwnershipCall, ResignAction, SupportCall, Switch, SynchronizationCall, TimeCall,
};
pub use callback::{Callback, Envelope, Owner, Stamp, SynchronizationFailure};
pub use exception::{Exception, ExceptionKind};

use super::{
    AttributeHandle, DimensionHandle, FederateHandle, InteractionClassHandle, ObjectClassHandle, ObjectHandle, Order,
    ParameterHandle, RetractionHandle, Time,
};

/// A set of attributes. A call may list them in any order, and more than once.
pub type Attributes = Vec<AttributeHandle>;
/// Attribute or parameter values. Every receiver that gets all of them shares one list.
pub type Values<Handle> = Arc<[(Handle, Bytes)]>;

/// How an object model asks for a message to be carried. Tagline carries both kinds reliably.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Transport {
    /// `HLAreliable`.
    #[default]
    Reliable,
    /// `HLAbestEffort`.
    BestEffort,
}

impl Transport {
    /// The standard's name for it.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Reliable => "HLAreliable",
            Self::BestEffort => "HLAbestEffort",
        }
    }
}

/// One item of the stream from an execution to a federate.
#[derive(Clone, Debug, PartialEq)]
pub enum Output {
    /// Answers the oldest call that has no answer yet.
    Reply(Result<Reply, Exception>),
    /// A callback.
    Callback(Callback),
}

/// What a call returns. Each call's documentation names its reply, unless that is `Done`.
#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    /// The call returns nothing.
    Done,
    /// A message was sent. It has a handle only if it went in timestamp order.
    Sent(Option<RetractionHandle>),
    /// A time or an interval. Only GALT and LITS can be undefined.
    Time(Option<Time>),
    /// A federate.
    Federate(FederateHandle),
    /// An object class.
    ObjectClass(ObjectClassHandle),
    /// An object instance.
    Object(ObjectHandle),
    /// An attribute.
    Attribute(AttributeHandle),
    /// A set of attributes.
    Attributes(Attributes),
    /// An interaction class.
    InteractionClass(InteractionClassHandle),
    /// A parameter.
    Parameter(ParameterHandle),
    /// A dimension.
    Dimension(DimensionHandle),
    /// A set of dimensions.
    Dimensions(Vec<DimensionHandle>),
    /// An order type.
    Order(Order),
    /// A transportation type.
    Transport(Transport),
    /// A resign action.
    ResignAction(ResignAction),
    /// A name.
    Name(String),
    /// Yes or no.
    Bool(bool),
    /// A normalised handle, or a dimension's upper bound.
    Number(u32),
    /// An update rate in hertz, or 0 for no limit.
    Rate(f64),
}
