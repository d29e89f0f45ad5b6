//! The values of the High Level Architecture (HLA), in no particular wire format.
//!
//! A native federate makes [`Request`]s and gets [`Callback`]s. An IEEE 1516 federate uses the types of [`ieee`].

mod handles;
pub mod ieee;
mod refusal;
mod state;
mod time;
mod topic_state;
mod topics;

pub use handles::{
    AttributeHandle, DimensionHandle, FederateHandle, InteractionClassHandle, ObjectClassHandle, ObjectHandle,
    ParameterHandle, RetractionHandle,
};
pub use refusal::Refusal;
pub use state::{HlaState, Pending, Service};
pub use time::{Advance, Bounds, FOREVER, Order, Time, TimeType};
pub use topic_state::{MAX_NAME_LEN, MAX_TOPICS, TopicState};
pub use topics::{Callback, Message, Parameter, Request, Serial};
