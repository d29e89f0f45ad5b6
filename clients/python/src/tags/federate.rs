use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use pyo3::exceptions::PyBaseException;
use pyo3::prelude::*;
use tagline_client::{AsyncFederate, External, Result, Tag};

use super::events;
use crate::errors::exception;
use crate::options::Options;
use crate::payload::{self, encode, with_bytes};
use crate::session::{Client, Session};
use crate::time::Nanoseconds;
use crate::waiter::within;

impl Client for AsyncFederate {
    type Clock = Tag;

    fn clock(&self) -> Tag {
        self.tag()
    }

    fn uses_shared_memory(&self) -> bool {
        Self::uses_shared_memory(self)
    }

    async fn leave(self, failure: Option<&str>) -> Result<()> {
        match failure {
            Some(reason) => self.fail(reason).await,
            None => self.resign().await,
        }
    }
}

/// A federate that takes its events in tag order and writes to named ports.
///
///     with tagline.Federate() as federate:
///         for event in federate:
///             match event:
///                 case tagline.Input("reading", value):
///                     federate.send("doubled", 2 * value)
///
/// Making one joins the federation, and waits until everyone else has. Without `options` it reads
/// the environment that `tagline run` sets. It resigns at the end of the `with` block, or fails if
/// an exception ends the block.
///
/// `inputs` and `outputs` declare its ports. A connection that names any other raises `ConfigError`.
/// A declared input keeps its `latest` value, and a declared output need not be connected.
///
/// `depends_on` lists, for an output, the only inputs that can cause a write to it at the same
/// tag. A zero-delay cycle needs one output that does not depend on the cycle's input.
///
/// With `iterates`, each instant in which it has had an event ends with `Settled`, and the whole run
/// stops only once its last instant has settled.
#[pyclass(frozen, module = "tagline")]
pub struct Federate {
    session: Session<AsyncFederate>,
    /// The options that it joined with, which hold its name, index and parameters.
    #[pyo3(get)]
    options: Py<Options>,
    /// Whether `__exit__` will say how the federate ended, and not its last event.
    in_block: AtomicBool,
}

impl Federate {
    fn write(&self, port: &str, to: Option<&str>, payload: &[u8]) -> PyResult<()> {
        self.session.call(|client| match to {
            Some(to) => client.send_bytes_to(port, to, payload),
            None => client.send_bytes(port, payload),
        })
    }
}

#[pymethods]
impl Federate {
    #[new]
    #[pyo3(signature = (options=None, *, inputs=None, outputs=None, depends_on=None, iterates=false))]
    fn new(
        py: Python<'_>,
        options: Option<Py<Options>>,
        inputs: Option<Vec<String>>,
        outputs: Option<Vec<String>>,
        depends_on: Option<BTreeMap<String, Vec<String>>>,
        iterates: bool,
    ) -> PyResult<Self> {
        let options = Options::or_from_env(py, options)?;
        let mut declared = options.get().0.clone();
        if let Some(inputs) = inputs {
            declared = declared.inputs(inputs);
        }
        if let Some(outputs) = outputs {
            declared = declared.outputs(outputs);
        }
        if iterates {
            declared = declared.iterates();
        }
        for (output, inputs) in depends_on.iter().flatten() {
            declared = declared.output_depends_on(output, &Vec::from_iter(inputs.iter().map(String::as_str)));
        }
        Ok(Self { session: Session::join(py, AsyncFederate::join(declared))?, options, in_block: false.into() })
    }

    /// The logical time of the event in hand, rounded down to a microsecond.
    #[getter]
    fn time(&self) -> PyResult<Duration> {
        Ok(Duration::from_nanos(self.time_ns()?.unsigned_abs()))
    }

    /// The logical time of the event in hand, exactly.
    #[getter]
    fn time_ns(&self) -> PyResult<i64> {
        Ok(self.session.clock()?.time_ns())
    }

    /// The microstep of the event in hand.
    #[getter]
    fn microstep(&self) -> PyResult<u32> {
        Ok(self.session.clock()?.microstep())
    }

    /// The logical time of its `Start` event: 0, or later for a transient that joins a running federation.
    #[getter]
    fn first_time(&self) -> PyResult<Duration> {
        Ok(Duration::from_nanos(self.first_time_ns()?.unsigned_abs()))
    }

    /// The same, exactly.
    #[getter]
    fn first_time_ns(&self) -> PyResult<i64> {
        self.session.call(|client| Ok(client.first_tag().time_ns()))
    }

    /// Whether the run stops at this tag, as opposed to going on or running out of events.
    #[getter]
    fn at_stop_tag(&self) -> PyResult<bool> {
        self.session.call(|client| Ok(client.is_stop_tag()))
    }

    /// The first federate that the run has lost and why, as far as this one has heard. The run then fails.
    ///
    /// Under `on_failure = "stop"` this is why the run stops. Ask at `Shutdown`, before trusting a result.
    #[getter]
    fn loss(&self) -> PyResult<Option<String>> {
        self.session.call(|client| Ok(client.loss().map(String::from)))
    }

    /// Its declared inputs, or else its connected ones.
    #[getter]
    fn inputs(&self) -> PyResult<Vec<String>> {
        self.session.call(|client| Ok(client.inputs().into_iter().map(String::from).collect()))
    }

    /// Its declared outputs, or else its connected ones.
    #[getter]
    fn outputs(&self) -> PyResult<Vec<String>> {
        self.session.call(|client| Ok(client.outputs().into_iter().map(String::from).collect()))
    }

    /// The value of the last `Input` on a declared input, or `default` before the first.
    ///
    /// A `Timer` comes before the inputs of its tag, so it sees only earlier ones. `defer` waits for them.
    #[pyo3(signature = (port, default=None))]
    fn latest(&self, py: Python<'_>, port: &str, default: Option<Py<PyAny>>) -> PyResult<Option<Py<PyAny>>> {
        self.session.with(|client, _| match client.latest_bytes(port).map_err(exception)? {
            Some(bytes) => payload::value_of(py, port, bytes).map(Some),
            None => Ok(default),
        })
    }

    /// Ends the event in hand and waits for the next, as iterating does. None follows `Shutdown`.
    ///
    /// Raises `TimeoutError` after `timeout` of real time. Neither that nor Ctrl-C loses an event.
    #[pyo3(signature = (timeout=None))]
    fn next_event<'py>(&self, py: Python<'py>, timeout: Option<Nanoseconds>) -> PyResult<Option<Bound<'py, PyAny>>> {
        if self.session.has_left()? {
            return Ok(None);
        }
        let (event, tag) = self.session.with(|client, waiter| {
            Ok((waiter.wait(py, within(timeout, client.next_event_or_stay()))?, client.tag()))
        })?;
        if event.is_none() && !self.in_block.load(Relaxed) {
            self.resign(py)?;
        }
        event.map(|event| events::to_python(py, event, tag)).transpose()
    }

    /// Writes a plain value, as MessagePack, to an output port. A port takes one write per tag.
    ///
    /// With `to`, only the connection that leads to that federate takes it, as in `to=event.sender`. If
    /// several do, name the input too, as `federate.input`. Each connection takes one write per tag.
    #[pyo3(signature = (port, value, *, to=None))]
    fn send(&self, port: &str, value: &Bound<'_, PyAny>, to: Option<&str>) -> PyResult<()> {
        self.write(port, to, &encode(value)?)
    }

    /// Writes the bytes of any buffer, such as a NumPy array, with nothing added.
    ///
    /// Stock LF federates expect this. Python receivers find the bytes in `event.data`.
    #[pyo3(signature = (port, data, *, to=None))]
    fn send_bytes(&self, port: &str, data: &Bound<'_, PyAny>, to: Option<&str>) -> PyResult<()> {
        with_bytes(data, |bytes| self.write(port, to, bytes))?
    }

    /// Starts a timer that brings a `Timer` event once per `period`, the first after `offset`.
    ///
    /// With no `offset` it first rings at `first_time`, or one period on if the federate has started.
    #[pyo3(signature = (period, name="timer", *, offset=None))]
    fn every(&self, period: Nanoseconds, name: &str, offset: Option<Nanoseconds>) -> PyResult<()> {
        self.session.call(|client| match offset {
            Some(offset) => client.timer(offset.into(), period.into(), name),
            None => client.every(period.into(), name),
        })
    }

    /// Plans a `Scheduled` event for this federate. A delay of 0 means the next microstep.
    #[pyo3(signature = (delay, name, value=None))]
    fn schedule(
        &self,
        py: Python<'_>,
        delay: Nanoseconds,
        name: &str,
        value: Option<Bound<'_, PyAny>>,
    ) -> PyResult<()> {
        let payload = encode_or_nil(py, value)?;
        self.session.call(|client| client.schedule_bytes(delay.into(), name, payload))
    }

    /// Plans a `Scheduled` event at a logical time since the start.
    #[pyo3(signature = (time, name, value=None, *, microstep=0))]
    fn schedule_at(
        &self,
        py: Python<'_>,
        time: Nanoseconds,
        name: &str,
        value: Option<Bound<'_, PyAny>>,
        microstep: u32,
    ) -> PyResult<()> {
        let (tag, payload) = (Tag::new(time.0.try_into().unwrap_or(i64::MAX), microstep), encode_or_nil(py, value)?);
        self.session.call(|client| client.schedule_at(tag, name, payload))
    }

    /// Asks for one `Deferred` event behind this tag's inputs, so that one write can answer them all.
    ///
    /// If `name` is an output into a zero-delay cycle, it waits only for the inputs which that depends on.
    fn defer(&self, name: &str) -> PyResult<()> {
        self.session.call(|client| client.defer(name))
    }

    /// Opens the federate to events from other threads. Call it before or at `Start`.
    ///
    /// Until a stop is asked for, the federate then keeps to real time and holds its downstreams to the present.
    fn external(&self) -> PyResult<ExternalSender> {
        self.session.call(AsyncFederate::external).map(ExternalSender)
    }

    /// Asks the whole federation to stop at the earliest tag that everyone can.
    fn request_stop(&self) -> PyResult<()> {
        self.session.call(|client| client.request_stop())
    }

    /// Leaves now. What it has sent is still delivered, and the others go on without it.
    fn resign(&self, py: Python<'_>) -> PyResult<()> {
        self.session.leave(py, None)
    }

    /// Leaves as failed, with a reason for the RTI's log.
    fn fail(&self, py: Python<'_>, reason: &str) -> PyResult<()> {
        self.session.leave(py, Some(reason))
    }

    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.next_event(py, None)
    }

    fn __enter__(this: Py<Self>) -> Py<Self> {
        this.get().in_block.store(true, Relaxed);
        this
    }

    #[pyo3(signature = (_kind, raised, _traceback, /))]
    fn __exit__(
        &self,
        py: Python<'_>,
        _kind: &Bound<'_, PyAny>,
        raised: Option<&Bound<'_, PyBaseException>>,
        _traceback: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        self.session.exit(py, raised)
    }

    fn __repr__(&self) -> String {
        format!("<Federate {:?}>", self.options.get().0.full_name())
    }
}

/// Brings `External` events into a federate from any thread or signal handler.
#[pyclass(frozen, module = "tagline")]
pub struct ExternalSender(External);

#[pymethods]
impl ExternalSender {
    /// Sends a plain value. Raises `UsageError` once the run is stopping, since the event could come too late.
    #[pyo3(signature = (name, value=None))]
    fn send(&self, py: Python<'_>, name: &str, value: Option<Bound<'_, PyAny>>) -> PyResult<()> {
        self.0.send_bytes(name, encode_or_nil(py, value)?).map_err(exception)
    }

    /// Sends the bytes of any buffer, for `event.data`.
    fn send_bytes(&self, name: &str, data: &Bound<'_, PyAny>) -> PyResult<()> {
        self.0.send_bytes(name, with_bytes(data, <[u8]>::to_vec)?).map_err(exception)
    }
}

fn encode_or_nil(py: Python<'_>, value: Option<Bound<'_, PyAny>>) -> PyResult<Vec<u8>> {
    encode(&value.unwrap_or_else(|| py.None().into_bound(py)))
}
