use std::time::Duration;

use pyo3::exceptions::PyBaseException;
use pyo3::prelude::*;
use pyo3::types::PyMapping;
use tagline_client::Result;
use tagline_client::hla::{self, Advance, AsyncFederate, FOREVER, Order, Time};

use super::step::{Bounds, Sent, Step};
use crate::options::Options;
use crate::payload::{encode, with_bytes};
use crate::session::{Client, Session};
use crate::time::{Nanoseconds, Ticks};
use crate::waiter::within;

impl Client for AsyncFederate {
    type Clock = Time;

    fn clock(&self) -> Time {
        self.time()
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

/// Waits for one of the client's async calls. A closure cannot yet promise that its future is `Send`.
macro_rules! wait {
    ($federate:ident, $py:ident, $($call:tt)+) => {
        $federate.session.with(|client, waiter| waiter.wait($py, within(None, client.$($call)+)))
    };
}

/// A federate under HLA's time management, for an RTI with `scheduler = "lbts"`.
///
///     with hla.Federate() as federate:
///         federate.subscribe("level")
///         federate.enable_constraint()
///         federate.synchronize("ready")
///         for message in federate.advance_to(timedelta(seconds=1)):
///             print(message.time, message.value)
///
/// It joins at time 0, neither regulating nor constrained, and waits for no other federate. Without
/// `options` it reads the environment that `tagline run` sets. It resigns at the end of the `with`
/// block, or fails if an exception ends the block.
#[pyclass(frozen, module = "tagline.hla")]
pub struct Federate {
    session: Session<AsyncFederate>,
    /// The options that it joined with, which hold its name, index and parameters.
    #[pyo3(get)]
    options: Py<Options>,
}

impl Federate {
    fn advance(&self, py: Python<'_>, kind: Advance, time: Time) -> PyResult<Step> {
        Step::new(py, wait!(self, py, advance(kind, time))?)
    }

    fn send_payload(&self, py: Python<'_>, topic: &str, payload: Vec<u8>, at: Option<Ticks>) -> PyResult<Sent> {
        wait!(self, py, send_bytes(topic, at.map(|time| time.0), payload)).map(Sent)
    }
}

#[pymethods]
impl Federate {
    #[new]
    #[pyo3(signature = (options=None))]
    fn new(py: Python<'_>, options: Option<Py<Options>>) -> PyResult<Self> {
        let options = Options::or_from_env(py, options)?;
        Ok(Self { session: Session::join(py, AsyncFederate::join(options.get().0.clone()))?, options })
    }

    /// The time last granted, rounded down to a microsecond.
    #[getter]
    fn time(&self) -> PyResult<Duration> {
        self.time_ns().map(Duration::from_nanos)
    }

    /// The time last granted, exactly.
    #[getter]
    fn time_ns(&self) -> PyResult<Time> {
        self.session.clock()
    }

    /// The lookahead in force, or None unless it regulates. After a decrease it shrinks as time advances.
    #[getter]
    fn lookahead_ns(&self) -> PyResult<Option<Time>> {
        self.session.call(|client| Ok(client.lookahead()))
    }

    /// The least timestamp that it may send, or None unless it regulates.
    #[getter]
    fn promise_ns(&self) -> PyResult<Option<Time>> {
        self.session.call(|client| Ok(client.promise()))
    }

    /// The federation's lower bound on timestamps, as last heard. `FOREVER` while nobody regulates.
    #[getter]
    fn lbts_ns(&self) -> PyResult<Time> {
        self.session.call(|client| Ok(client.lbts()))
    }

    /// Whether the regulators hold it back.
    #[getter]
    fn constrained(&self) -> PyResult<bool> {
        self.session.call(|client| Ok(client.is_constrained()))
    }

    /// The synchronisation points that are open, as last heard.
    #[getter]
    fn announced(&self) -> PyResult<Vec<String>> {
        self.session.call(|client| Ok(client.announced().map(Into::into).collect()))
    }

    /// Declares a topic that it will send on. Unless `ordered`, its messages never wait for their timestamps.
    #[pyo3(signature = (topic, *, ordered=true))]
    fn publish(&self, py: Python<'_>, topic: &str, ordered: bool) -> PyResult<()> {
        wait!(self, py, publish_in(topic, if ordered { Order::Timestamp } else { Order::Receive }))
    }

    /// Says that it will send no more on the topic.
    fn unpublish(&self, py: Python<'_>, topic: &str) -> PyResult<()> {
        wait!(self, py, unpublish(topic))
    }

    /// Asks for what other federates send on the topic from now on.
    fn subscribe(&self, py: Python<'_>, topic: &str) -> PyResult<()> {
        wait!(self, py, subscribe(topic))
    }

    /// Ends a subscription. Messages that are already queued still arrive.
    fn unsubscribe(&self, py: Python<'_>, topic: &str) -> PyResult<()> {
        wait!(self, py, unsubscribe(topic))
    }

    /// Sends a plain value as MessagePack, with the timestamp `at`, or in receive order if that is None.
    ///
    /// A message in timestamp order leaves with the next other request, such as an advance, or on `write`.
    #[pyo3(signature = (topic, value, *, at))]
    fn send(&self, py: Python<'_>, topic: &str, value: &Bound<'_, PyAny>, at: Option<Ticks>) -> PyResult<Sent> {
        self.send_payload(py, topic, encode(value)?, at)
    }

    /// As `send`, for the bytes of any buffer with nothing added. Receivers find them in `message.data`.
    #[pyo3(signature = (topic, data, *, at))]
    fn send_bytes(&self, py: Python<'_>, topic: &str, data: &Bound<'_, PyAny>, at: Option<Ticks>) -> PyResult<Sent> {
        self.send_payload(py, topic, with_bytes(data, <[u8]>::to_vec)?, at)
    }

    /// As `send`, for named values that are each already encoded. Receivers find them in `message.parameters`.
    ///
    /// In an IEEE 1516 execution, `topic` is an interaction class, and the names are those of its parameters.
    #[pyo3(signature = (topic, parameters, *, at))]
    fn send_interaction(
        &self,
        py: Python<'_>,
        topic: &str,
        parameters: &Bound<'_, PyMapping>,
        at: Option<Ticks>,
    ) -> PyResult<Sent> {
        let mut values = Vec::new();
        for item in parameters.items()? {
            let (name, value): (String, Bound<'_, PyAny>) = item.extract()?;
            values.push((name, with_bytes(&value, <[u8]>::to_vec)?));
        }
        wait!(self, py, send_interaction(topic, at.map(|time| time.0), values)).map(Sent)
    }

    /// Hands the RTI the messages that are waiting for the next request.
    fn write(&self, py: Python<'_>) -> PyResult<()> {
        wait!(self, py, write())
    }

    /// Withdraws a message whose timestamp is still above `promise_ns`.
    fn retract(&self, py: Python<'_>, sent: &Sent) -> PyResult<()> {
        wait!(self, py, retract(sent.0))
    }

    /// Promises to send nothing earlier than its time plus `lookahead`, and holds others to that.
    ///
    /// If the federation has moved on, so does this federate; the step says to what time.
    fn enable_regulation(&self, py: Python<'_>, lookahead: Ticks) -> PyResult<Step> {
        Step::new(py, wait!(self, py, enable_regulation(lookahead.0))?)
    }

    /// Holds nobody back any more. Its later messages go in receive order.
    fn disable_regulation(&self, py: Python<'_>) -> PyResult<()> {
        wait!(self, py, disable_regulation())
    }

    /// From now on it gets messages in timestamp order. Waits until no regulator can send into its past.
    fn enable_constraint(&self, py: Python<'_>) -> PyResult<()> {
        wait!(self, py, enable_constraint())
    }

    /// Nobody holds it back any more. Its queued messages come at once, in receive order.
    fn disable_constraint(&self, py: Python<'_>) -> PyResult<()> {
        wait!(self, py, disable_constraint())
    }

    /// An increase counts at once. A decrease takes back no promise.
    fn set_lookahead(&self, py: Python<'_>, lookahead: Ticks) -> PyResult<()> {
        wait!(self, py, set_lookahead(lookahead.0))
    }

    /// Whether messages in receive order reach a constrained federate between its advances too.
    fn set_asynchronous_delivery(&self, py: Python<'_>, on: bool) -> PyResult<()> {
        wait!(self, py, set_asynchronous_delivery(on))
    }

    /// Advances to `time`, with every message up to and including it (TAR).
    ///
    /// With `available`, more messages may still be sent and received at that time (TARA).
    #[pyo3(signature = (time, *, available=false))]
    fn advance_to(&self, py: Python<'_>, time: Ticks, available: bool) -> PyResult<Step> {
        self.advance(py, if available { Advance::TimeAvailable } else { Advance::Time }, time.0)
    }

    /// Advances to the next messages, or to `limit` if none comes by then (NER).
    ///
    /// With `available`, more messages may still be sent and received at that time (NERA).
    #[pyo3(signature = (limit=None, *, available=false))]
    fn next_messages(&self, py: Python<'_>, limit: Option<Ticks>, available: bool) -> PyResult<Step> {
        let kind = if available { Advance::NextMessageAvailable } else { Advance::NextMessage };
        self.advance(py, kind, limit.map_or(FOREVER, |limit| limit.0))
    }

    /// Takes every queued message at once, and advances as far towards `limit` as is safe.
    fn flush_queue(&self, py: Python<'_>, limit: Ticks) -> PyResult<Step> {
        self.advance(py, Advance::Flush, limit.0)
    }

    /// Waits, without advancing, for a message in receive order or a retraction.
    ///
    /// Raises `TimeoutError` after `timeout` of real time.
    #[pyo3(signature = (timeout=None))]
    fn receive(&self, py: Python<'_>, timeout: Option<Nanoseconds>) -> PyResult<Step> {
        Step::new(py, self.session.with(|client, waiter| waiter.wait(py, within(timeout, client.receive())))?)
    }

    /// Goes on with a call that Ctrl-C interrupted, and returns all that has arrived.
    fn resume(&self, py: Python<'_>) -> PyResult<Step> {
        wait!(self, py, wait())?;
        Step::new(py, self.session.call(|client| Ok(client.take_step()))?)
    }

    /// Asks the RTI for GALT and LITS.
    fn bounds(&self, py: Python<'_>) -> PyResult<Bounds> {
        let hla::Bounds { galt, lits } = wait!(self, py, bounds())?;
        Ok(Bounds { galt_ns: galt, lits_ns: lits })
    }

    /// Opens a synchronisation point, which everyone then finds in `announced`.
    fn announce(&self, py: Python<'_>, label: &str) -> PyResult<()> {
        wait!(self, py, announce(label))
    }

    /// Waits until all expected federates have joined, and all who are present have called this too.
    fn synchronize(&self, py: Python<'_>, label: &str) -> PyResult<()> {
        wait!(self, py, synchronize(label))
    }

    /// Leaves now. What it has sent is still delivered.
    fn resign(&self, py: Python<'_>) -> PyResult<()> {
        self.session.leave(py, None)
    }

    /// Leaves as failed, with a reason for the RTI's log.
    fn fail(&self, py: Python<'_>, reason: &str) -> PyResult<()> {
        self.session.leave(py, Some(reason))
    }

    fn __enter__(this: Py<Self>) -> Py<Self> {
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
        format!("<hla.Federate {:?}>", self.options.get().0.full_name())
    }
}
