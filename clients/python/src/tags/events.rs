//! One class for each kind of event, so that `match` and `isinstance` tell them apart.

use std::sync::Arc;
use std::time::Duration;

use pyo3::PyClass;
use pyo3::prelude::*;
use pyo3::types::PyMemoryView;
use tagline_client::{self as client, Tag};

use crate::payload::Payload;

pub fn to_python(py: Python<'_>, event: client::Event, tag: Tag) -> PyResult<Bound<'_, PyAny>> {
    fn object<T: PyClass>(py: Python<'_>, parts: PyClassInitializer<T>) -> PyResult<Bound<'_, PyAny>> {
        Bound::new(py, parts).map(Bound::into_any)
    }
    let base = || PyClassInitializer::from(Event(tag));
    let message = |name, bytes| base().add_subclass(Message { name, payload: Payload::new(bytes) });
    match event {
        client::Event::Start => object(py, base().add_subclass(Start)),
        client::Event::Timer(name) => object(py, base().add_subclass(Timer(name))),
        client::Event::Scheduled(own) => object(py, message(own.name, own.bytes).add_subclass(Scheduled)),
        client::Event::External(own) => object(py, message(own.name, own.bytes).add_subclass(External)),
        client::Event::Input(client::Message { name, from, from_port, bytes }) => {
            let input = Input { sender: from.unwrap_or_default(), sender_port: from_port.unwrap_or_default() };
            object(py, message(name, bytes).add_subclass(input))
        }
        client::Event::Deferred(name) => object(py, base().add_subclass(Deferred(name))),
        client::Event::Settled => object(py, base().add_subclass(Settled)),
        client::Event::Shutdown => object(py, base().add_subclass(Shutdown)),
    }
}

/// Something that happens at a tag.
///
/// Within one tag the order is `Start`, `Timer`, `Scheduled`, `External`, `Input`, `Deferred`, `Settled`, `Shutdown`.
#[pyclass(frozen, subclass, module = "tagline")]
pub struct Event(Tag);

#[pymethods]
impl Event {
    /// The logical time since the start, rounded down to a microsecond.
    #[getter]
    fn time(&self) -> Duration {
        Duration::from_nanos(self.0.time_ns().unsigned_abs())
    }

    /// The logical time since the start, exactly.
    #[getter]
    fn time_ns(&self) -> i64 {
        self.0.time_ns()
    }

    /// Orders the tags of one time.
    #[getter]
    fn microstep(&self) -> u32 {
        self.0.microstep()
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        let name = this.getattr_opt("name")?.map(|name| format!(" {name:?}")).unwrap_or_default();
        Ok(format!("<{}{name} at {}>", this.get_type().name()?, this.get().0))
    }
}

/// The first event, at time 0.
#[pyclass(frozen, extends = Event, module = "tagline")]
pub struct Start;

/// No further microstep of this instant can come. A federate asks for it with `iterates=True`.
#[pyclass(frozen, extends = Event, module = "tagline")]
pub struct Settled;

/// The last event: at the stop tag, or when no other can come.
#[pyclass(frozen, extends = Event, module = "tagline")]
pub struct Shutdown;

/// A timer of `Federate.every` rings. Matches `case Timer(name)`.
#[pyclass(frozen, extends = Event, module = "tagline")]
pub struct Timer(Arc<str>);

#[pymethods]
impl Timer {
    #[classattr]
    #[pyo3(name = "__match_args__")]
    const MATCH_ARGS: (&'static str,) = ("name",);

    /// The timer's name.
    #[getter]
    fn name(&self) -> &str {
        &self.0
    }
}

/// The inputs that `Federate.defer` waited for have been handled. Matches `case Deferred(name)`.
#[pyclass(frozen, extends = Event, module = "tagline")]
pub struct Deferred(Arc<str>);

#[pymethods]
impl Deferred {
    #[classattr]
    #[pyo3(name = "__match_args__")]
    const MATCH_ARGS: (&'static str,) = ("name",);

    /// The name that `defer` was given.
    #[getter]
    fn name(&self) -> &str {
        &self.0
    }
}

/// An event with a payload. Each kind matches as `case Input(name, value)` does.
#[pyclass(frozen, subclass, extends = Event, module = "tagline")]
pub struct Message {
    name: Arc<str>,
    payload: Payload,
}

#[pymethods]
impl Message {
    #[classattr]
    #[pyo3(name = "__match_args__")]
    const MATCH_ARGS: (&'static str, &'static str) = ("name", "value");

    /// The input port, or the name that the event was given.
    #[getter]
    fn name(&self) -> &str {
        &self.name
    }

    /// What `send` sent: the payload read as MessagePack. Raises `PayloadError` if it is not that.
    #[getter]
    fn value(&self, py: Python<'_>) -> PyResult<&Py<PyAny>> {
        self.payload.value(py, &self.name)
    }

    /// What `send_bytes` or a stock LF federate sent: a read-only view of the payload, not a copy.
    #[getter]
    fn data<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyMemoryView>> {
        self.payload.data(py)
    }
}

/// What the federate planned with `Federate.schedule`.
#[pyclass(frozen, extends = Message, module = "tagline")]
pub struct Scheduled;

/// From an `ExternalSender`, stamped with the time at which it was sent.
#[pyclass(frozen, extends = Message, module = "tagline")]
pub struct External;

/// A message on an input port.
#[pyclass(frozen, extends = Message, module = "tagline")]
pub struct Input {
    sender: Arc<str>,
    sender_port: Arc<str>,
}

#[pymethods]
impl Input {
    /// The sending federate, as `name` or `bank[index]`.
    #[getter]
    fn sender(&self) -> &str {
        &self.sender
    }

    /// The sender's output.
    #[getter]
    fn sender_port(&self) -> &str {
        &self.sender_port
    }
}
