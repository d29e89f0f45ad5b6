//! Reading messages. Unknown fields are skipped, and absent ones keep their default.

use bytes::Bytes;
use prost::encoding::{self, DecodeContext, WireType, check_wire_type, decode_key, decode_varint, skip_field};

use super::for_each_tuple;

/// The most items of one set or map. An item takes more memory than it took bytes.
pub const MAX_REPEATED: usize = 1 << 16;

/// Why bytes are not the message that was expected.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// They break the rules of the encoding.
    #[error(transparent)]
    Encoding(#[from] prost::DecodeError),
    /// A field is longer than the message around it.
    #[error("a field runs past the end of its message")]
    Truncated,
    /// A list is longer than [`MAX_REPEATED`].
    #[error("a set or map has more than {MAX_REPEATED} items")]
    TooManyItems,
    /// A `oneof` has no member.
    #[error("it is empty")]
    Empty,
}

/// The unread part of a message.
pub struct Reader<'a> {
    /// All bytes of the outermost message, of which values become slices.
    whole: &'a Bytes,
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    /// Reads the content of a string, bytes or message field.
    pub fn delimited(&mut self, wire_type: WireType) -> Result<&'a [u8], DecodeError> {
        check_wire_type(WireType::LengthDelimited, wire_type)?;
        let length = usize::try_from(decode_varint(&mut self.rest)?).map_err(|_| DecodeError::Truncated)?;
        self.rest.split_off(..length).ok_or(DecodeError::Truncated)
    }

    fn merge_into(mut self, message: &mut impl Message) -> Result<(), DecodeError> {
        while !self.rest.is_empty() {
            let (number, wire_type) = decode_key(&mut self.rest)?;
            message.merge_field(number, wire_type, &mut self)?;
        }
        Ok(())
    }

    fn skip(&mut self, number: u32, wire_type: WireType) -> Result<(), DecodeError> {
        Ok(skip_field(wire_type, number, &mut self.rest, DecodeContext::default())?)
    }
}

/// A value that can be read from a field of a message.
pub trait Decode: Default {
    /// Takes in one occurrence of the field, whose key has been read.
    fn merge(&mut self, wire_type: WireType, reader: &mut Reader<'_>) -> Result<(), DecodeError>;
}

/// A tuple of fields.
pub trait Message: Default {
    /// Takes in one field, whose key has been read.
    fn merge_field(&mut self, number: u32, wire_type: WireType, reader: &mut Reader<'_>) -> Result<(), DecodeError>;
}

/// Reads a message. Its `Bytes` share the memory of `bytes`.
pub fn decode_message<M: Message>(bytes: &Bytes) -> Result<M, DecodeError> {
    let mut message = M::default();
    Reader { whole: bytes, rest: bytes }.merge_into(&mut message)?;
    Ok(message)
}

/// Reads a message that is one `oneof` of messages: the member's number, and the member.
pub fn decode_member(bytes: &Bytes) -> Result<(u32, Bytes), DecodeError> {
    let mut reader = Reader { whole: bytes, rest: bytes };
    let mut last = None;
    while !reader.rest.is_empty() {
        let (number, wire_type) = decode_key(&mut reader.rest)?;
        last = Some((number, reader.delimited(wire_type)?));
    }
    let (number, member) = last.ok_or(DecodeError::Empty)?;
    Ok((number, bytes.slice_ref(member)))
}

macro_rules! scalars {
    ($($type:ty: $module:ident),*) => {$(
        impl Decode for $type {
            fn merge(&mut self, wire_type: WireType, reader: &mut Reader<'_>) -> Result<(), DecodeError> {
                Ok(encoding::$module::merge(wire_type, self, &mut reader.rest, DecodeContext::default())?)
            }
        }
    )*};
}
scalars!(bool: bool, u32: uint32, f64: double, String: string);

impl Decode for Bytes {
    fn merge(&mut self, wire_type: WireType, reader: &mut Reader<'_>) -> Result<(), DecodeError> {
        *self = reader.whole.slice_ref(reader.delimited(wire_type)?);
        Ok(())
    }
}

/// A repeated field of messages or strings.
impl<T: Decode> Decode for Vec<T> {
    fn merge(&mut self, wire_type: WireType, reader: &mut Reader<'_>) -> Result<(), DecodeError> {
        if self.len() == MAX_REPEATED {
            return Err(DecodeError::TooManyItems);
        }
        let mut item = T::default();
        item.merge(wire_type, reader)?;
        self.push(item);
        Ok(())
    }
}

impl<T: Decode> Decode for Option<T> {
    fn merge(&mut self, wire_type: WireType, reader: &mut Reader<'_>) -> Result<(), DecodeError> {
        self.get_or_insert_default().merge(wire_type, reader)
    }
}

macro_rules! message {
    ($($number:literal $index:tt $type:ident),*) => {
        impl<$($type: Decode),*> Message for ($($type,)*) {
            fn merge_field(
                &mut self,
                number: u32,
                wire_type: WireType,
                reader: &mut Reader<'_>,
            ) -> Result<(), DecodeError> {
                match number {
                    $($number => self.$index.merge(wire_type, reader),)*
                    _ => reader.skip(number, wire_type),
                }
            }
        }

        impl<$($type: Decode),*> Decode for ($($type,)*) {
            fn merge(&mut self, wire_type: WireType, reader: &mut Reader<'_>) -> Result<(), DecodeError> {
                let rest = reader.delimited(wire_type)?;
                Reader { whole: reader.whole, rest }.merge_into(self)
            }
        }
    };
}
for_each_tuple!(message);
