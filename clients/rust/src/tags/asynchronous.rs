use std::future::poll_fn;
use std::ops::{Deref, DerefMut};
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use tagline_protocol::native::{self, FromClient, Role, ToClient};
use tagline_shared_memory::Alarm;

use super::clock::Clock;
use super::lag::LagReporter;
use super::{Core, Event, External, Step};
use crate::link::Link;
use crate::{Error, Options, Result};

/// A federate that never has to wait still looks at its socket this often.
const LISTEN_PERIOD_NS: i64 = 50_000;
/// Events that follow each other as closely as this share their writes.
const QUICK_EVENT_NS: i64 = 20_000;
const DROPPED_AT_SHUTDOWN: &str = "it was dropped during its shutdown, as by an error or a `break`; \
    to end well, it must take events until there are none, or resign";

/// A tag federate for tokio. It dereferences to [`Core`], which has the calls that never wait.
///
/// Dropping it reports it as failed, unless [`next_event`](Self::next_event) has returned `None`.
pub struct AsyncFederate {
    core: Core,
    link: Link,
    clock: Clock,
    lag: LagReporter,
    listened_ns: i64,
    /// When the last event was handed out.
    handed_ns: i64,
    alarm: Alarm,
    /// An event that waits for the output before it to be written.
    ready: Option<Event>,
}

impl AsyncFederate {
    /// Joins, and waits until everyone else has.
    pub async fn join(options: Options) -> Result<Self> {
        let (mut link, welcome) = Link::open(&options, Role::Tags(options.dependencies.clone())).await?;
        if let Err(error) = options.ports.check(&options.full_name(), &welcome, &options.dependencies) {
            let mut last_words = Vec::new();
            native::encode(&FromClient::Fail(&error.to_string()), &mut last_words);
            // The refusal is the cause of whatever else goes wrong here.
            _ = link.finish(&mut last_words).await;
            return Err(error);
        }
        let as_start = |frame: ToClient<'_>| if let ToClient::Start(start) = frame { Some(start) } else { None };
        let start = link.ask(&mut Vec::new(), as_start).await?;
        let clock = Clock::new(start.starts_in_ns);
        let lag = LagReporter::new(welcome.wants_lag);
        let mut core = Core::new(welcome, &start, &options.dependencies)?;
        core.declare(options.ports);
        if options.iterates {
            core.iterate();
        }
        Ok(Self {
            core,
            link,
            clock,
            lag,
            listened_ns: clock.now_ns(),
            handed_ns: i64::MIN,
            alarm: Alarm::of_this_runtime(),
            ready: None,
        })
    }

    /// Ends the event in hand and waits for the next. `None` follows [`Event::Shutdown`].
    ///
    /// Dropping the future loses no event.
    pub async fn next_event(&mut self) -> Result<Option<Event>> {
        if self.core.runs_freely() && self.clock.now_ns() - self.listened_ns > LISTEN_PERIOD_NS {
            // Lets the runtime notice what has come.
            tokio::task::yield_now().await;
            self.listened_ns = self.clock.now_ns();
            poll_fn(|task| Poll::Ready(self.link.look_for_input(self.core.output(), task))).await?;
        }
        let event = poll_fn(|task| self.poll_event(task)).await?;
        if event.is_none() {
            self.finish().await?;
        }
        Ok(event)
    }

    /// As [`next_event`](Self::next_event), but it does not resign after the shutdown, so it can still
    /// [`fail`](Self::fail). Its receivers go on to their ends meanwhile.
    pub async fn next_event_or_stay(&mut self) -> Result<Option<Event>> {
        if !self.core.is_ending() || self.ready.is_some() {
            return self.next_event().await;
        }
        self.core.write_completion();
        poll_fn(|task| {
            while self.has_unwritten() {
                while self.link.next_frame()?.is_some() {}
                if self.link.poll_input(self.core.output(), task)?.is_pending() && self.has_unwritten() {
                    return Poll::Pending;
                }
            }
            Poll::Ready(Ok(None))
        })
        .await
    }

    /// Opens the federate to external events. Call it before or at the start.
    ///
    /// Until a stop is asked for, the federate then keeps to real time and holds its downstreams to the present.
    pub fn external(&mut self) -> Result<External> {
        self.core.external_sender(self.clock)
    }

    /// Whether it reaches the RTI through shared memory, as it does by itself on the RTI's host.
    pub fn uses_shared_memory(&self) -> bool {
        self.link.uses_shared_memory()
    }

    /// Leaves before the run's end. The others go on without it.
    pub async fn resign(mut self) -> Result<()> {
        self.write_resignation();
        self.finish().await
    }

    /// Leaves as failed, with a reason for the RTI's log.
    pub async fn fail(mut self, reason: &str) -> Result<()> {
        self.core.write_failure(reason);
        self.finish().await
    }

    pub(super) async fn finish(&mut self) -> Result<()> {
        self.link.finish(self.core.output()).await
    }

    pub(super) fn write_resignation(&mut self) {
        if let Some(event) = self.ready.take() {
            self.core.take_back(event);
        }
        self.core.write_resignation();
    }

    /// A drop at the shutdown may look like a proper end, so the RTI is told why it is none. Returns whether it was.
    pub(super) fn explain_drop(&mut self) -> bool {
        let is_ending = self.core.is_ending();
        if is_ending {
            self.core.write_failure(DROPPED_AT_SHUTDOWN);
        }
        is_ending
    }

    fn receive_frames(&mut self) -> Result<()> {
        loop {
            if let Some((input, tag, payload)) = self.link.take_large_message() {
                self.core.receive_message(input, tag, payload)?;
            } else if let Some(frame) = self.link.next_frame()? {
                self.core.receive(frame)?;
            } else {
                return Ok(());
            }
        }
    }

    fn poll_event(&mut self, task: &mut Context<'_>) -> Poll<Result<Option<Event>>> {
        loop {
            self.receive_frames()?;
            let now_ns = self.clock.now_ns();
            let mut wake_ns = None;
            if self.ready.is_none() {
                self.core.poll_externals(task.waker());
                match self.core.poll(now_ns) {
                    Step::Event(event) => {
                        // A shutdown for want of events has the tag of the last one, however long ago that was.
                        if event != Event::Shutdown {
                            self.lag.note(now_ns.saturating_sub(self.core.tag().time_ns()), self.core.output());
                        }
                        self.ready = Some(event);
                    }
                    Step::Wait(until_ns) => wake_ns = until_ns,
                    Step::Done => return Poll::Ready(Ok(None)),
                }
            }
            if self.ready.is_some() && self.poll_flush(now_ns, task) {
                self.handed_ns = now_ns;
                return Poll::Ready(Ok(self.ready.take()));
            }
            self.listened_ns = now_ns;
            let heard = self.link.poll_input(self.core.output(), task)?.is_ready();
            let flushed = self.ready.is_some() && !self.must_flush();
            if !heard && !flushed && self.poll_clock(wake_ns, task)?.is_pending() {
                return Poll::Pending;
            }
        }
    }

    /// Whether all that cannot wait is on its way.
    fn poll_flush(&mut self, now_ns: i64, task: &mut Context<'_>) -> bool {
        let is_busy = !self.core.keeps_to_real_time() && now_ns.saturating_sub(self.handed_ns) < QUICK_EVENT_NS;
        !self.must_flush()
            || is_busy && self.link.defer_write(self.core.output())
            || matches!(self.link.poll_output(self.core.output(), task), Poll::Ready(Ok(())))
    }

    fn must_flush(&self) -> bool {
        self.core.must_flush() || self.link.is_behind()
    }

    fn has_unwritten(&mut self) -> bool {
        !self.core.output().is_empty() || self.link.is_behind()
    }

    fn poll_clock(&mut self, wake_ns: Option<i64>, task: &mut Context<'_>) -> Poll<Result<()>> {
        let Some(wake_ns) = wake_ns else { return Poll::Pending };
        self.alarm.poll_until(self.clock.instant_of(wake_ns), task).map_err(Error::System)
    }
}

impl Drop for AsyncFederate {
    /// It cannot wait here. If the socket has no room for the rest, the RTI reports it as lost.
    fn drop(&mut self) {
        if self.explain_drop() {
            let write = poll_fn(|task| self.link.poll_output(self.core.output(), task));
            _ = pin!(tokio::task::unconstrained(write)).poll(&mut Context::from_waker(Waker::noop()));
        }
    }
}

impl Deref for AsyncFederate {
    type Target = Core;

    fn deref(&self) -> &Core {
        &self.core
    }
}

impl DerefMut for AsyncFederate {
    fn deref_mut(&mut self) -> &mut Core {
        &mut self.core
    }
}
