//! Complex numbers in payloads, for which MessagePack has no type of its own.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_bytes::ByteArray;

/// A complex number. As a value it is MessagePack's extension type 1: the two parts as big-endian doubles.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Complex {
    /// The real part.
    pub re: f64,
    /// The imaginary part.
    pub im: f64,
}

/// By this name `rmp_serde` knows an extension type.
#[derive(Serialize, Deserialize)]
#[serde(rename = "_ExtStruct")]
struct Extension((i8, ByteArray<16>));

impl Complex {
    const EXTENSION_TYPE: i8 = 1;

    /// Reads what `rmp_serde` hands to a visitor's `visit_newtype_struct`.
    pub fn from_extension<'de, D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        Self::from_parts(Deserialize::deserialize(reader)?)
    }

    /// Reads an extension of type `kind`, if that is a complex number.
    pub fn from_bytes(kind: i8, bytes: &[u8]) -> Option<Self> {
        if kind != Self::EXTENSION_TYPE {
            return None;
        }
        let bits = u128::from_be_bytes(bytes.try_into().ok()?);
        Some(Self { re: f64::from_bits((bits >> 64) as u64), im: f64::from_bits(bits as u64) })
    }

    fn from_parts<E: Error>((kind, bytes): (i8, ByteArray<16>)) -> Result<Self, E> {
        Self::from_bytes(kind, &*bytes).ok_or_else(|| E::custom(format!("extension type {kind} is no complex number")))
    }
}

impl Serialize for Complex {
    fn serialize<S: Serializer>(&self, writer: S) -> Result<S::Ok, S::Error> {
        let bits = u128::from(self.re.to_bits()) << 64 | u128::from(self.im.to_bits());
        Extension((Self::EXTENSION_TYPE, ByteArray::new(bits.to_be_bytes()))).serialize(writer)
    }
}

impl<'de> Deserialize<'de> for Complex {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        Self::from_parts(Extension::deserialize(reader)?.0)
    }
}
