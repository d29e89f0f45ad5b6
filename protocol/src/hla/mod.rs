//! The values of the High Level Architecture (HLA), in no particular wire format.

mod handles;
pub mod ieee;
mod time;

pub use handles::{
    AttributeHandle, DimensionHandle, FederateHandle, InteractionClassHandle, ObjectClassHandle, ObjectHandle,
    ParameterHandle, RetractionHandle,
};
pub use time::TimeType;

pub use crate::native::hla::{Advance, Bounds, FOREVER, Order, Time};
