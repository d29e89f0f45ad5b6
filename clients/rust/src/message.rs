use std::sync::Arc;

use rmp_serde::decode::Error::Syntax;
use serde::{Deserialize, Serialize};
use tagline_protocol::native::is_exhausted;

use crate::{Error, Result};

/// A payload, with the name of the port or event that brought it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Message {
    pub name: Arc<str>,
    /// The sending federate, for a message that came over a connection.
    pub from: Option<Arc<str>>,
    /// The sender's output, for such a message.
    pub from_port: Option<Arc<str>>,
    pub bytes: Vec<u8>,
}

impl Message {
    /// Reads the payload as MessagePack, which is how values are sent.
    pub fn value<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        decode(&self.name, &self.bytes)
    }

    pub(crate) fn local(name: &str, bytes: Vec<u8>) -> Self {
        Self { name: name.into(), from: None, from_port: None, bytes }
    }
}

/// Fields go by name, so that federates in other languages read structs as maps.
pub(crate) fn encode(value: &(impl Serialize + ?Sized)) -> Result<Vec<u8>> {
    Ok(rmp_serde::to_vec_named(value)?)
}

pub(crate) fn decode<'a, T: Deserialize<'a>>(name: &str, bytes: &'a [u8]) -> Result<T> {
    let mut reader = rmp_serde::Deserializer::from_read_ref(bytes);
    let source = match T::deserialize(&mut reader) {
        Ok(value) if is_exhausted(&mut reader) => return Ok(value),
        Ok(_) => Syntax("it is not one MessagePack value; raw bytes are in `bytes`".into()),
        Err(source) => source,
    };
    Err(Error::Decode { name: name.into(), source })
}
