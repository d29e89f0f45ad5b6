//! MessagePack to plain Python values. Nothing in a payload can name a class or run code.

use std::fmt;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyComplex, PyDict, PyList};
use rmp_serde::decode::Error::DepthLimitExceeded;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use tagline_protocol::native::{Complex, is_exhausted};

use super::MAX_DEPTH;

/// The error says what is wrong with the bytes.
pub fn decode<'py>(py: Python<'py>, bytes: &[u8]) -> Result<Bound<'py, PyAny>, String> {
    let mut reader = rmp_serde::Deserializer::from_read_ref(bytes);
    // It refuses the level that reaches the limit, and the encoder lets an empty list lie one level deeper.
    reader.set_max_depth(MAX_DEPTH + 2);
    let value = Builder { py, is_key: false }.deserialize(&mut reader).map_err(|error| match error {
        DepthLimitExceeded => format!("it is nested over {MAX_DEPTH} deep"),
        error => format!("it is not a plain MessagePack value ({error})"),
    })?;
    if is_exhausted(&mut reader) { Ok(value) } else { Err("it is not one MessagePack value".into()) }
}

#[derive(Clone, Copy)]
struct Builder<'py> {
    py: Python<'py>,
    /// In a key, arrays become tuples, since a list cannot be one.
    is_key: bool,
}

impl<'de, 'py> DeserializeSeed<'de> for Builder<'py> {
    type Value = Bound<'py, PyAny>;

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<Self::Value, D::Error> {
        reader.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($visit:ident($kind:ty)),*) => {$(
        fn $visit<E: Error>(self, scalar: $kind) -> Result<Self::Value, E> {
            scalar.into_bound_py_any(self.py).map_err(E::custom)
        }
    )*};
}

impl<'de, 'py> Visitor<'de> for Builder<'py> {
    type Value = Bound<'py, PyAny>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a plain value")
    }

    scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str), visit_bytes(&[u8]));

    fn visit_unit<E: Error>(self) -> Result<Self::Value, E> {
        Ok(self.py.None().into_bound(self.py))
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, extension: D) -> Result<Self::Value, D::Error> {
        let Complex { re, im } = Complex::from_extension(extension)?;
        Ok(PyComplex::from_doubles(self.py, re, im).into_any())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        // It grows as items come, since the stated length may be anything.
        let list = PyList::empty(self.py);
        while let Some(item) = items.next_element_seed(self)? {
            list.append(item).map_err(Error::custom)?;
        }
        Ok(if self.is_key { list.to_tuple().into_any() } else { list.into_any() })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let dict = PyDict::new(self.py);
        while let Some((key, item)) = entries.next_entry_seed(Self { is_key: true, ..self }, self)? {
            dict.set_item(key, item).map_err(Error::custom)?;
        }
        Ok(dict.into_any())
    }
}
