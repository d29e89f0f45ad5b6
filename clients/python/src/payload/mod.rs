//! A payload is bytes. `send` and `value` put MessagePack in them; `send_bytes` and `data` leave them as they are.

mod buffer;
mod decode;
mod encode;

pub use buffer::with_bytes;
use bytes::Bytes;
pub use decode::decode;
pub use encode::encode;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyMemoryView;

use crate::errors::PayloadError;

/// The deepest nesting of a value. Far beyond real data, and shallow enough for any thread's stack.
const MAX_DEPTH: usize = 128;

/// A received payload, which is decoded when its value is first asked for.
pub struct Payload {
    bytes: Bytes,
    value: PyOnceLock<Py<PyAny>>,
}

impl Payload {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { bytes: bytes.into(), value: PyOnceLock::new() }
    }

    /// `name` is the port or topic, for the error.
    pub fn value(&self, py: Python<'_>, name: &str) -> PyResult<&Py<PyAny>> {
        self.value.get_or_try_init(py, || value_of(py, name, &self.bytes))
    }

    pub fn data<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyMemoryView>> {
        buffer::view(py, self.bytes.clone())
    }
}

/// Decodes what came on the port or topic `name`.
pub fn value_of(py: Python<'_>, name: &str, bytes: &[u8]) -> PyResult<Py<PyAny>> {
    decode(py, bytes).map(Bound::unbind).map_err(|problem| {
        PayloadError::new_err(format!("cannot decode the value of {name:?}: {problem}; raw bytes are in .data"))
    })
}
