use std::future::poll_fn;
use std::ops::{Deref, DerefMut};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::Duration;

use serde::Serialize;
use tagline_protocol::native::{Role, ToClient};
use tokio::sync::Semaphore;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::time::{Instant, Sleep, sleep_until};

use super::{Core, Event, Step};
use crate::link::Link;
use crate::{Error, Message, Options, Result, message};

/// A federate that never has to wait still looks at its socket this often.
const LISTEN_PERIOD_NS: i64 = 50_000;
/// Events that follow each other as closely as this share their writes.
const QUICK_EVENT_NS: i64 = 20_000;
const EXTERNAL_QUEUE: usize = 1 << 16;

/// A tag federate for tokio. It dereferences to [`Core`], which has the calls that never wait.
///
/// Dropping it before [`Event::Shutdown`], without [`resign`](Self::resign), reports it as failed.
pub struct AsyncFederate {
    core: Core,
    link: Link,
    /// A moment, and its distance from logical time 0.
    reference: (Instant, i64),
    listened_ns: i64,
    /// When the last event was handed out.
    handed_ns: i64,
    timer: Pin<Box<Sleep>>,
    externals: Option<(External, UnboundedReceiver<Message>)>,
    /// An event that waits for the output before it to be written.
    ready: Option<Event>,
}

/// Brings events into a federate from any thread.
#[derive(Clone, Debug)]
pub struct External {
    sender: UnboundedSender<Message>,
    /// An event takes up room until it is handed out, which may be long after it has left the channel.
    room: Arc<Semaphore>,
}

impl External {
    pub fn send(&self, name: &str, value: &(impl Serialize + ?Sized)) -> Result<()> {
        self.send_bytes(name, message::encode(value)?)
    }

    pub fn send_bytes(&self, name: &str, payload: Vec<u8>) -> Result<()> {
        match self.room.try_acquire() {
            Ok(place) => place.forget(),
            Err(_) if self.sender.is_closed() => {}
            Err(_) => return Err(Error::Misuse("65,536 external events are already waiting for the federate")),
        }
        self.sender.send(Message::local(name, payload)).map_err(|_| Error::Misuse("the federate has ended"))
    }
}

impl AsyncFederate {
    /// Joins, and waits until everyone else has.
    pub async fn join(options: Options) -> Result<Self> {
        let (mut link, welcome) = Link::open(&options, Role::Tags(options.dependencies.clone())).await?;
        let as_start = |frame: ToClient<'_>| if let ToClient::Start(start) = frame { Some(start) } else { None };
        let start = link.ask(&mut Vec::new(), as_start).await?;
        let now = Instant::now();
        Ok(Self {
            core: Core::new(welcome, &start, &options.dependencies)?,
            link,
            reference: (now, start.starts_in_ns.saturating_neg()),
            listened_ns: start.starts_in_ns.saturating_neg(),
            handed_ns: i64::MIN,
            timer: Box::pin(sleep_until(now)),
            externals: None,
            ready: None,
        })
    }

    /// Ends the event in hand and waits for the next. `None` follows [`Event::Shutdown`].
    ///
    /// Dropping the future loses no event.
    pub async fn next_event(&mut self) -> Result<Option<Event>> {
        if self.core.runs_freely() && self.now_ns() - self.listened_ns > LISTEN_PERIOD_NS {
            // Lets the runtime notice what has come.
            tokio::task::yield_now().await;
            self.listened_ns = self.now_ns();
            _ = poll_fn(|task| Poll::Ready(self.link.poll_input(self.core.output(), task))).await?;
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
            while !self.core.output().is_empty() {
                while self.link.next_frame()?.is_some() {}
                if self.link.poll_input(self.core.output(), task)?.is_pending() && !self.core.output().is_empty() {
                    return Poll::Pending;
                }
            }
            Poll::Ready(Ok(None))
        })
        .await
    }

    /// Opens the federate to external events. Call it before or at the start.
    ///
    /// The federate then keeps to real time, and holds its downstreams to the present.
    pub fn external(&mut self) -> Result<External> {
        self.core.open_to_external()?;
        let open = || {
            let (sender, receiver) = mpsc::unbounded_channel();
            (External { sender, room: Arc::new(Semaphore::new(EXTERNAL_QUEUE)) }, receiver)
        };
        Ok(self.externals.get_or_insert_with(open).0.clone())
    }

    /// Leaves before the run's end. The others go on without it.
    pub async fn resign(mut self) -> Result<()> {
        self.core.write_resignation();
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

    /// A loop that breaks at the shutdown has done its work. Returns whether that is what happened.
    pub(super) fn resign_on_drop(&mut self) -> bool {
        let resigns = self.core.is_ending() && self.ready.is_none() && !thread::panicking();
        if resigns {
            self.core.write_resignation();
        }
        resigns
    }

    fn now_ns(&self) -> i64 {
        self.reference.1.saturating_add(self.reference.0.elapsed().as_nanos() as i64)
    }

    fn poll_event(&mut self, task: &mut Context<'_>) -> Poll<Result<Option<Event>>> {
        loop {
            while let Some(frame) = self.link.next_frame()? {
                self.core.receive(frame)?;
            }
            let now_ns = self.now_ns();
            let mut wake_ns = None;
            if self.ready.is_none() {
                self.take_externals(now_ns, task);
                match self.core.poll(now_ns) {
                    Step::Event(event) => self.ready = Some(event),
                    Step::Wait(until_ns) => wake_ns = until_ns,
                    Step::Done => return Poll::Ready(Ok(None)),
                }
            }
            if self.ready.is_some() && self.poll_flush(now_ns, task) {
                self.handed_ns = now_ns;
                if let (Some(Event::External(_)), Some((external, _))) = (&self.ready, &self.externals) {
                    external.room.add_permits(1);
                }
                return Poll::Ready(Ok(self.ready.take()));
            }
            self.listened_ns = now_ns;
            let heard = self.link.poll_input(self.core.output(), task)?.is_ready();
            let flushed = self.ready.is_some() && !self.core.must_flush();
            if !heard && !flushed && wake_ns.is_none_or(|wake_ns| self.poll_timer(wake_ns, task).is_pending()) {
                return Poll::Pending;
            }
        }
    }

    /// Whether all that cannot wait is on its way.
    fn poll_flush(&mut self, now_ns: i64, task: &mut Context<'_>) -> bool {
        let is_busy = !self.core.keeps_to_real_time() && now_ns.saturating_sub(self.handed_ns) < QUICK_EVENT_NS;
        !self.core.must_flush()
            || is_busy && self.link.put_off(self.core.output())
            || matches!(self.link.poll_output(self.core.output(), task), Poll::Ready(Ok(())))
    }

    fn take_externals(&mut self, now_ns: i64, task: &mut Context<'_>) {
        while let Some((_, receiver)) = &mut self.externals
            && let Poll::Ready(Some(message)) = receiver.poll_recv(task)
        {
            self.core.add_external(message, now_ns);
        }
    }

    fn poll_timer(&mut self, wake_ns: i64, task: &mut Context<'_>) -> Poll<()> {
        let since_reference = Duration::from_nanos(wake_ns.saturating_sub(self.reference.1).max(0).unsigned_abs());
        self.timer.as_mut().reset(self.reference.0 + since_reference);
        self.timer.as_mut().poll(task)
    }
}

impl Drop for AsyncFederate {
    /// It cannot wait here. If the socket has no room for the rest, the RTI reports it as lost.
    fn drop(&mut self) {
        if self.resign_on_drop() {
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
