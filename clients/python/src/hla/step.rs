//! What an HLA federate's calls return.

use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyIterator, PyList, PyMemoryView};
use tagline_client::hla::{self, MessageId, Order, Parameter, Serial, Time};

use crate::payload::Payload;

/// A federate's time, and all that has arrived since its last step. Iterating gives the messages.
#[pyclass(frozen, module = "tagline.hla")]
pub struct Step {
    /// The granted time, exactly.
    #[pyo3(get)]
    time_ns: Time,
    /// In the order of delivery.
    #[pyo3(get)]
    messages: Py<PyList>,
    /// The `id` of each message, of this step or an earlier one, that its sender has withdrawn.
    #[pyo3(get)]
    retracted: Vec<(String, Serial)>,
}

impl Step {
    pub fn new(py: Python<'_>, hla::Step { time, messages, retracted }: hla::Step) -> PyResult<Self> {
        let messages = PyList::new(py, messages.into_iter().map(Message::from))?.unbind();
        Ok(Self {
            time_ns: time,
            messages,
            retracted: retracted.into_iter().map(|id| (id.sender, id.serial)).collect(),
        })
    }
}

#[pymethods]
impl Step {
    /// The granted time, rounded down to a microsecond.
    #[getter]
    fn time(&self) -> Duration {
        Duration::from_nanos(self.time_ns)
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyIterator>> {
        self.messages.bind(py).try_iter()
    }

    fn __repr__(&self, py: Python<'_>) -> String {
        format!("<Step to {:?} with {} messages>", self.time(), self.messages.bind(py).len())
    }
}

/// A message on a topic. Matches `case Message(topic, value)`.
#[pyclass(frozen, module = "tagline.hla")]
pub struct Message {
    id: MessageId,
    /// The topic that it was sent on.
    #[pyo3(get)]
    topic: String,
    /// Its timestamp exactly, or None.
    #[pyo3(get)]
    time_ns: Option<Time>,
    /// Whether it came in timestamp order. Otherwise its timestamp may lie in the past.
    #[pyo3(get)]
    ordered: bool,
    payload: Payload,
    parameters: Vec<Parameter>,
}

impl From<hla::Message> for Message {
    fn from(hla::Message { id, topic, time, order, bytes, parameters }: hla::Message) -> Self {
        Self { id, topic, time_ns: time, ordered: order == Order::Timestamp, payload: Payload::new(bytes), parameters }
    }
}

#[pymethods]
impl Message {
    #[classattr]
    #[pyo3(name = "__match_args__")]
    const MATCH_ARGS: (&'static str, &'static str) = ("topic", "value");

    /// The sending federate.
    #[getter]
    fn sender(&self) -> &str {
        &self.id.sender
    }

    /// What `Step.retracted` calls it.
    #[getter]
    fn id(&self) -> (&str, Serial) {
        (&self.id.sender, self.id.serial)
    }

    /// Its timestamp rounded down to a microsecond, or None.
    #[getter]
    fn time(&self) -> Option<Duration> {
        self.time_ns.map(Duration::from_nanos)
    }

    /// What `send` sent: the payload read as MessagePack. Raises `PayloadError` if it is not that.
    #[getter]
    fn value(&self, py: Python<'_>) -> PyResult<&Py<PyAny>> {
        self.payload.value(py, &self.topic)
    }

    /// What `send_bytes` sent: a read-only view of the payload, not a copy.
    #[getter]
    fn data<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyMemoryView>> {
        self.payload.data(py)
    }

    /// What `send_interaction` or an IEEE 1516 federate sent: the encoded value of each parameter, by name.
    #[getter]
    fn parameters<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let values = PyDict::new(py);
        for Parameter { name, value } in &self.parameters {
            values.set_item(name, PyBytes::new(py, value))?;
        }
        Ok(values)
    }

    fn __repr__(&self) -> String {
        let time = self.time().map(|time| format!(" at {time:?}")).unwrap_or_default();
        format!("<Message {:?} from {:?}{time}>", self.topic, self.id.sender)
    }
}

/// The sender's handle on a message, for `Federate.retract`.
#[pyclass(frozen, module = "tagline.hla")]
pub struct Sent(pub hla::Sent);

/// How early a message can still come.
#[pyclass(frozen, get_all, module = "tagline.hla")]
pub struct Bounds {
    /// The least timestamp that the others can still send, or None if none of them regulates.
    pub galt_ns: Option<Time>,
    /// The least timestamp that can still be received: GALT, or that of a message queued below it.
    pub lits_ns: Option<Time>,
}
