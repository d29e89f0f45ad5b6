//! The codes and the field encodings that both directions share.

use std::net::Ipv4Addr;

use super::{Absent, DecodeError, Decoded, MessageHeader};
use crate::{FederateId, Tag};

pub mod code {
    pub const REJECT: u8 = 0;
    pub const HELLO: u8 = 1;
    pub const TIMESTAMP: u8 = 2;
    pub const RESIGN: u8 = 4;
    pub const MESSAGE: u8 = 5;
    pub const NET: u8 = 6;
    pub const TAG: u8 = 7;
    pub const PTAG: u8 = 8;
    pub const LTC: u8 = 9;
    pub const STOP_REQUEST: u8 = 10;
    pub const STOP_REPLY: u8 = 11;
    pub const STOP_GRANTED: u8 = 12;
    pub const ADDRESS_QUERY: u8 = 13;
    pub const ADDRESS_REPLY: u8 = 14;
    pub const ADVERTISEMENT: u8 = 15;
    pub const PEER_HELLO: u8 = 16;
    pub const PEER_TAGGED_MESSAGE: u8 = 18;
    pub const CLOCK_T1: u8 = 19;
    pub const CLOCK_T3: u8 = 20;
    pub const CLOCK_T4: u8 = 21;
    pub const CLOCK_PROBE: u8 = 22;
    pub const ABSENT: u8 = 23;
    pub const NEIGHBOURS: u8 = 24;
    pub const FAILED: u8 = 25;
    pub const DNET: u8 = 26;
    pub const UPSTREAM_CONNECTED: u8 = 27;
    pub const UPSTREAM_DISCONNECTED: u8 = 28;
    pub const STOP: u8 = 29;
    pub const DOWNSTREAM_CONNECTED: u8 = 30;
    pub const DOWNSTREAM_DISCONNECTED: u8 = 31;
    pub const START_TAG: u8 = 32;
    pub const NONCE: u8 = 100;
    pub const CHALLENGE: u8 = 101;
    pub const PROOF: u8 = 102;
    pub const TRANSIENT_HELLO: u8 = 103;
    pub const UDP_PORT: u8 = 254;
    pub const ACK: u8 = 255;
}

/// Why a frame could not be read yet, or at all.
pub enum Halt {
    Incomplete,
    Invalid(DecodeError),
}

pub struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    #[inline(always)]
    pub fn frame<F>(bytes: &'a [u8], read: impl FnOnce(&mut Self) -> Result<F, Halt>) -> Decoded<F> {
        let mut reader = Self(bytes);
        match read(&mut reader) {
            Ok(frame) => Ok(Some((frame, bytes.len() - reader.0.len()))),
            Err(Halt::Incomplete) => Ok(None),
            Err(Halt::Invalid(error)) => Err(error),
        }
    }

    #[inline(always)]
    pub fn get<T: Field>(&mut self) -> Result<T, Halt> {
        T::read(self)
    }

    pub fn slice(&mut self, length: usize) -> Result<&'a [u8], Halt> {
        self.0.split_off(..length).ok_or(Halt::Incomplete)
    }

    pub fn require(&self, length: usize) -> Result<(), Halt> {
        if self.0.len() < length { Err(Halt::Incomplete) } else { Ok(()) }
    }
}

pub trait Field: Sized {
    fn read(reader: &mut Reader<'_>) -> Result<Self, Halt>;
    fn write(self, out: &mut Draft);
}

/// Gathers a few fields, so that a buffer is checked for room once and not for each.
pub struct Draft {
    bytes: [u8; 64],
    length: usize,
}

impl Draft {
    pub const EMPTY: Self = Self { bytes: [0; _], length: 0 };

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.length]
    }
}

macro_rules! fill {
    ($draft:expr, $($field:expr),+) => {{ $($crate::lf::wire::Field::write($field, $draft);)+ }};
}
pub(super) use fill;

/// Appends fields in order, up to 64 bytes of them.
macro_rules! put {
    ($out:expr, $($field:expr),+) => {{
        let mut draft = $crate::lf::wire::Draft::EMPTY;
        $crate::lf::wire::fill!(&mut draft, $($field),+);
        $out.extend_from_slice(draft.bytes());
    }};
}
pub(super) use put;

impl<const N: usize> Field for [u8; N] {
    #[inline(always)]
    fn read(reader: &mut Reader<'_>) -> Result<Self, Halt> {
        let (field, rest) = reader.0.split_first_chunk().ok_or(Halt::Incomplete)?;
        reader.0 = rest;
        Ok(*field)
    }

    #[inline(always)]
    fn write(self, out: &mut Draft) {
        out.bytes[out.length..][..N].copy_from_slice(&self);
        out.length += N;
    }
}

/// Defines a field by its conversions from and to a simpler one.
macro_rules! field {
    ($type:ty, $from:expr, $to:expr) => {
        impl Field for $type {
            #[inline(always)]
            fn read(reader: &mut Reader<'_>) -> Result<Self, Halt> {
                reader.get().map($from)
            }

            #[inline(always)]
            fn write(self, out: &mut Draft) {
                $to(self).write(out);
            }
        }
    };
}

field!(u8, u8::from_le_bytes, u8::to_le_bytes);
field!(u16, u16::from_le_bytes, u16::to_le_bytes);
field!(u32, u32::from_le_bytes, u32::to_le_bytes);
field!(i32, i32::from_le_bytes, i32::to_le_bytes);
field!(i64, i64::from_le_bytes, i64::to_le_bytes);
field!(FederateId, FederateId, |id: FederateId| id.0);
field!(Ipv4Addr, |octets: [u8; 4]| octets.into(), |ip: Ipv4Addr| ip.octets());
// A TCP port travels as an i32, with -1 for "not known".
field!(Option<u16>, |port: i32| port.try_into().ok(), |port: Option<u16>| port.map_or(-1, i32::from));

impl Field for Tag {
    #[inline(always)]
    fn read(reader: &mut Reader<'_>) -> Result<Self, Halt> {
        Ok(Self::new(reader.get()?, reader.get()?))
    }

    #[inline(always)]
    fn write(self, out: &mut Draft) {
        fill!(out, self.time_ns(), self.microstep());
    }
}

impl Field for MessageHeader {
    #[inline(always)]
    fn read(reader: &mut Reader<'_>) -> Result<Self, Halt> {
        Ok(Self { port: reader.get()?, destination: reader.get()?, length: reader.get()?, tag: reader.get()? })
    }

    #[inline(always)]
    fn write(self, out: &mut Draft) {
        fill!(out, self.port, self.destination, self.length, self.tag);
    }
}

impl Field for Absent {
    #[inline(always)]
    fn read(reader: &mut Reader<'_>) -> Result<Self, Halt> {
        Ok(Self { port: reader.get()?, destination: reader.get()?, tag: reader.get()? })
    }

    #[inline(always)]
    fn write(self, out: &mut Draft) {
        fill!(out, self.port, self.destination, self.tag);
    }
}
