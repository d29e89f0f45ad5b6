//! How handles, times and enumerations are written.
//!
//! A handle or a time is a message with one field of bytes. The RTI chooses a handle's bytes.

use super::protobuf::{Decode, DecodeError, Encode, Reader, Sink, WireType};
use crate::hla::ieee::{Exception, ExceptionKind, ResignAction, Transport};
use crate::hla::{
    AttributeHandle, DimensionHandle, FederateHandle, InteractionClassHandle, ObjectClassHandle, ObjectHandle, Order,
    ParameterHandle, RetractionHandle, Time, TimeType,
};

/// A field of exactly `N` bytes. Any other length reads as `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Fixed<const N: usize>(Option<[u8; N]>);

impl<const N: usize> Decode for Fixed<N> {
    fn merge(&mut self, wire_type: WireType, reader: &mut Reader<'_>) -> Result<(), DecodeError> {
        self.0 = reader.delimited(wire_type)?.try_into().ok();
        Ok(())
    }
}

/// Reads the message around `N` bytes.
fn wrapped<const N: usize>(wire_type: WireType, reader: &mut Reader<'_>) -> Result<Option<[u8; N]>, DecodeError> {
    let mut message = (Fixed(None),);
    message.merge(wire_type, reader)?;
    Ok(message.0.0)
}

/// Writes a type as the field that a function makes of it.
macro_rules! encode_as {
    ($type:ty, $field:expr) => {
        impl Encode for $type {
            fn encoded_len(&self, number: u32) -> usize {
                $field(*self).encoded_len(number)
            }

            fn encode(&self, number: u32, out: &mut dyn Sink) {
                $field(*self).encode(number, out);
            }
        }
    };
}

/// Handle 0 refers to nothing. It is written with no bytes, and any bytes that we never gave out are read as it.
macro_rules! handles {
    ($($type:ty),*) => {$(
        encode_as!($type, |handle: $type| (if handle.0 == 0 { None } else { Some(handle.0.to_be_bytes()) },));

        impl Decode for $type {
            fn merge(&mut self, wire_type: WireType, reader: &mut Reader<'_>) -> Result<(), DecodeError> {
                self.0 = wrapped(wire_type, reader)?.map_or(0, u32::from_be_bytes);
                Ok(())
            }
        }
    )*};
}
handles!(
    AttributeHandle,
    DimensionHandle,
    FederateHandle,
    InteractionClassHandle,
    ObjectClassHandle,
    ObjectHandle,
    ParameterHandle
);

/// A time or an interval. Its bytes do not say of which type it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EncodedTime(Option<[u8; 8]>);

impl EncodedTime {
    /// Encodes `time`.
    pub fn new(time: Time, time_type: TimeType) -> Self {
        Self(Some(time_type.encode(time)))
    }

    /// The time, unless it is negative, not finite or not 8 bytes.
    pub fn get(self, time_type: TimeType) -> Option<Time> {
        time_type.decode(&self.0?)
    }

    /// Whether it is a number below 0.
    pub(super) fn is_negative(self, time_type: TimeType) -> bool {
        self.0.is_some_and(|bytes| match time_type {
            TimeType::Integer => i64::from_be_bytes(bytes) < 0,
            TimeType::Float => f64::from_be_bytes(bytes) < 0.0,
        })
    }
}

encode_as!(EncodedTime, |time: EncodedTime| (time.0,));

impl Decode for EncodedTime {
    fn merge(&mut self, wire_type: WireType, reader: &mut Reader<'_>) -> Result<(), DecodeError> {
        self.0 = wrapped(wire_type, reader)?;
        Ok(())
    }
}

// The Java client compares only bytes 4 to 7, so the low half of the sequence must lie there.
encode_as!(RetractionHandle, |handle: RetractionHandle| {
    ((u128::from(handle.sequence) << 64 | u128::from(handle.time)).to_be_bytes(),)
});

/// A retraction handle as a call gives it.
#[derive(Default)]
pub(super) struct RetractionField(Option<[u8; 16]>);

impl RetractionField {
    pub(super) fn get(self) -> Result<RetractionHandle, Exception> {
        let invalid = || ExceptionKind::InvalidMessageRetractionHandle.because("this RTI gave out no such handle");
        let bits = u128::from_be_bytes(self.0.ok_or_else(invalid)?);
        Ok(RetractionHandle { sequence: (bits >> 64) as u64, time: bits as u64 })
    }
}

impl Decode for RetractionField {
    fn merge(&mut self, wire_type: WireType, reader: &mut Reader<'_>) -> Result<(), DecodeError> {
        self.0 = wrapped(wire_type, reader)?;
        Ok(())
    }
}

/// The Java client never asks for these two handles, and assumes them.
const RELIABLE: [u8; 4] = [0, 0, 0, 1];
const BEST_EFFORT: [u8; 4] = [0, 0, 0, 2];

encode_as!(Transport, |transport| match transport {
    Transport::Reliable => (RELIABLE,),
    Transport::BestEffort => (BEST_EFFORT,),
});

/// A transportation type's handle as a call gives it.
#[derive(Default)]
pub(super) struct TransportField(Option<[u8; 4]>);

impl TransportField {
    pub(super) fn get(self) -> Result<Transport, Exception> {
        match self.0 {
            Some(RELIABLE) => Ok(Transport::Reliable),
            Some(BEST_EFFORT) => Ok(Transport::BestEffort),
            _ => Err(ExceptionKind::InvalidTransportationTypeHandle
                .because("the handle is that of neither HLAreliable nor HLAbestEffort")),
        }
    }
}

impl Decode for TransportField {
    fn merge(&mut self, wire_type: WireType, reader: &mut Reader<'_>) -> Result<(), DecodeError> {
        self.0 = wrapped(wire_type, reader)?;
        Ok(())
    }
}

/// By their numbers.
const ORDERS: [Order; 2] = [Order::Receive, Order::Timestamp];
const RESIGN_ACTIONS: [ResignAction; 6] = [
    ResignAction::Divest,
    ResignAction::DeleteObjects,
    ResignAction::CancelAcquisitions,
    ResignAction::DeleteThenDivest,
    ResignAction::CancelThenDeleteThenDivest,
    ResignAction::NoAction,
];

fn number_among<T: PartialEq>(all: &[T], value: T) -> u32 {
    all.iter().position(|other| *other == value).expect("the list has every variant") as u32
}

encode_as!(Order, |order| number_among(&ORDERS, order));
encode_as!(ResignAction, |action| number_among(&RESIGN_ACTIONS, action));

pub(super) fn order(number: u32) -> Result<Order, Exception> {
    let invalid = || ExceptionKind::InvalidOrderType.because(format!("there is no order type {number}"));
    ORDERS.get(number as usize).copied().ok_or_else(invalid)
}

pub(super) fn resign_action(number: u32) -> Result<ResignAction, Exception> {
    let invalid = || ExceptionKind::InvalidResignAction.because(format!("there is no resign action {number}"));
    RESIGN_ACTIONS.get(number as usize).copied().ok_or_else(invalid)
}
