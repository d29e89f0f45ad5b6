//! Writing messages.

use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use prost::encoding::{self, WireType, encode_key, encode_varint, encoded_len_varint, key_len};

use super::for_each_tuple;

/// Where encoded bytes go.
pub trait Sink {
    /// The buffer for the next few bytes.
    fn buffer(&mut self) -> &mut BytesMut;

    /// Appends a value that may be large enough to keep by reference.
    fn share(&mut self, bytes: &Bytes) {
        self.buffer().extend_from_slice(bytes);
    }
}

impl Sink for BytesMut {
    fn buffer(&mut self) -> &mut BytesMut {
        self
    }
}

/// A value that can be a field of a message.
pub trait Encode {
    /// How many bytes [`Self::encode`] writes.
    fn encoded_len(&self, number: u32) -> usize;

    /// Writes the value as the field of that number.
    fn encode(&self, number: u32, out: &mut dyn Sink);
}

fn delimited_len(number: u32, length: usize) -> usize {
    key_len(number) + encoded_len_varint(length as u64) + length
}

fn begin_delimited(number: u32, length: usize, out: &mut BytesMut) {
    encode_key(number, WireType::LengthDelimited, out);
    encode_varint(length as u64, out);
}

macro_rules! scalars {
    ($($type:ty: $module:ident),*) => {$(
        impl Encode for $type {
            fn encoded_len(&self, number: u32) -> usize {
                encoding::$module::encoded_len(number, self)
            }

            fn encode(&self, number: u32, out: &mut dyn Sink) {
                encoding::$module::encode(number, self, out.buffer());
            }
        }
    )*};
}
scalars!(bool: bool, u32: uint32, f64: double);

/// Bytes that are always copied.
macro_rules! copied {
    ($($type:ty),*) => {$(
        impl Encode for $type {
            fn encoded_len(&self, number: u32) -> usize {
                delimited_len(number, self.len())
            }

            fn encode(&self, number: u32, out: &mut dyn Sink) {
                let buffer = out.buffer();
                begin_delimited(number, self.len(), buffer);
                buffer.extend_from_slice(self.as_ref());
            }
        }
    )*};
}
copied!(str, String, [u8; 4], [u8; 8], [u8; 16]);

impl Encode for Bytes {
    fn encoded_len(&self, number: u32) -> usize {
        delimited_len(number, self.len())
    }

    fn encode(&self, number: u32, out: &mut dyn Sink) {
        begin_delimited(number, self.len(), out.buffer());
        out.share(self);
    }
}

/// A repeated field.
impl<T: Encode> Encode for [T] {
    fn encoded_len(&self, number: u32) -> usize {
        self.iter().map(|item| item.encoded_len(number)).sum()
    }

    fn encode(&self, number: u32, out: &mut dyn Sink) {
        for item in self {
            item.encode(number, out);
        }
    }
}

impl<T: Encode> Encode for Option<T> {
    fn encoded_len(&self, number: u32) -> usize {
        self.as_slice().encoded_len(number)
    }

    fn encode(&self, number: u32, out: &mut dyn Sink) {
        self.as_slice().encode(number, out);
    }
}

macro_rules! pointers {
    ($([$($bounds:tt)*] $type:ty),*) => {$(
        impl<T: $($bounds)*> Encode for $type {
            fn encoded_len(&self, number: u32) -> usize {
                (**self).encoded_len(number)
            }

            fn encode(&self, number: u32, out: &mut dyn Sink) {
                (**self).encode(number, out);
            }
        }
    )*};
}
pointers!([Encode + ?Sized] &T, [Encode + ?Sized] Arc<T>, [Encode] Vec<T>);

macro_rules! message {
    ($($number:literal $index:tt $type:ident),*) => {
        impl<$($type: Encode),*> Encode for ($($type,)*) {
            fn encoded_len(&self, number: u32) -> usize {
                delimited_len(number, 0 $(+ self.$index.encoded_len($number))*)
            }

            fn encode(&self, number: u32, out: &mut dyn Sink) {
                begin_delimited(number, 0 $(+ self.$index.encoded_len($number))*, out.buffer());
                $(self.$index.encode($number, out);)*
            }
        }
    };
}
for_each_tuple!(message);
