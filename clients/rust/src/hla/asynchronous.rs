use std::future::poll_fn;
use std::ops::{Deref, DerefMut};
use std::task::{Context, Poll};

use serde::Serialize;
use tagline_protocol::native::{self, FromClient, Role, ToClient, quotable};

use super::{Advance, Bounds, Core, Order, Parameter, Request, Sent, Serial, Step, Time};
use crate::link::Link;
use crate::{Error, Options, Result, message};

/// An HLA federate for tokio. It dereferences to [`Core`], which has the calls that never wait.
///
/// A call whose future is dropped may have made its request; [`wait`](Self::wait) goes on from there.
/// Dropping the federate without [`resign`](Self::resign) reports it as failed.
pub struct AsyncFederate {
    core: Core,
    link: Link,
    out: Vec<u8>,
}

impl AsyncFederate {
    /// Joins at time 0, neither regulating nor constrained. It does not wait for other federates.
    pub async fn join(options: Options) -> Result<Self> {
        let (link, welcome) = Link::open(&options, Role::Hla).await?;
        Ok(Self { core: Core::new(welcome.max_payload), link, out: Vec::new() })
    }

    /// Declares a topic that it will send on, in timestamp order where that is possible.
    pub async fn publish(&mut self, topic: &str) -> Result<()> {
        self.publish_in(topic, Order::Timestamp).await
    }

    /// Under [`Order::Receive`] the topic's messages never wait for their timestamps.
    pub async fn publish_in(&mut self, topic: &str, order: Order) -> Result<()> {
        self.tell(Request::Publish { topic: topic.into(), order }).await
    }

    pub async fn unpublish(&mut self, topic: &str) -> Result<()> {
        self.tell(Request::Unpublish(topic.into())).await
    }

    /// Asks for what other federates send on the topic from now on.
    pub async fn subscribe(&mut self, topic: &str) -> Result<()> {
        self.tell(Request::Subscribe(topic.into())).await
    }

    /// Messages that are already queued still arrive.
    pub async fn unsubscribe(&mut self, topic: &str) -> Result<()> {
        self.tell(Request::Unsubscribe(topic.into())).await
    }

    /// Sends a value as MessagePack, with a timestamp or with `None`.
    ///
    /// A message in timestamp order shares the write of the next other request, such as an advance.
    /// [`write`](Self::write) sends it sooner.
    pub async fn send(
        &mut self,
        topic: &str,
        time: impl Into<Option<Time>>,
        value: &(impl Serialize + ?Sized),
    ) -> Result<Sent> {
        self.send_bytes(topic, time, message::encode(value)?).await
    }

    pub async fn send_bytes(&mut self, topic: &str, time: impl Into<Option<Time>>, payload: Vec<u8>) -> Result<Sent> {
        let time = time.into();
        let serial = self.submit(Request::Send { topic: topic.into(), time, payload }).await?;
        Ok(Sent { serial, time })
    }

    /// Sends named values, each already encoded. In an IEEE 1516 execution, `class` is an interaction class that it
    /// publishes, and the names are those of its parameters.
    pub async fn send_interaction(
        &mut self,
        class: &str,
        time: impl Into<Option<Time>>,
        parameters: impl IntoIterator<Item = (impl Into<String>, impl Into<Vec<u8>>)>,
    ) -> Result<Sent> {
        let time = time.into();
        let parameters =
            parameters.into_iter().map(|(name, value)| Parameter { name: name.into(), value: value.into() });
        let request = Request::SendInteraction { topic: class.into(), time, parameters: parameters.collect() };
        Ok(Sent { serial: self.submit(request).await?, time })
    }

    /// Withdraws a message whose timestamp is still above this federate's [promise](Core::promise).
    pub async fn retract(&mut self, Sent { serial, time }: Sent) -> Result<()> {
        let time = time.ok_or(Error::Misuse("a message without a timestamp cannot be retracted"))?;
        self.tell(Request::Retract { serial, time }).await
    }

    /// Promises to send nothing earlier than its time plus `lookahead`, and holds others to that.
    ///
    /// If the federation has moved on, so does this federate; the step says to what time.
    pub async fn enable_regulation(&mut self, lookahead: Time) -> Result<Step> {
        self.ask(Request::EnableRegulation(lookahead)).await?;
        Ok(self.core.take_step())
    }

    pub async fn disable_regulation(&mut self) -> Result<()> {
        self.tell(Request::DisableRegulation).await
    }

    /// From now on it gets messages in timestamp order. Waits until no regulator can send into its past.
    pub async fn enable_constraint(&mut self) -> Result<()> {
        self.ask(Request::EnableConstraint).await
    }

    /// Its queued messages come at once, in receive order.
    pub async fn disable_constraint(&mut self) -> Result<()> {
        self.tell(Request::DisableConstraint).await
    }

    /// An increase counts at once. A decrease takes back no promise.
    pub async fn set_lookahead(&mut self, lookahead: Time) -> Result<()> {
        self.tell(Request::SetLookahead(lookahead)).await
    }

    /// Whether messages in receive order reach a constrained federate between its advances too.
    pub async fn set_asynchronous_delivery(&mut self, on: bool) -> Result<()> {
        self.tell(Request::SetAsynchronousDelivery(on)).await
    }

    /// Advances to `time`, with every message up to and including it.
    pub async fn advance_to(&mut self, time: Time) -> Result<Step> {
        self.advance(Advance::Time, time).await
    }

    /// Advances to the next messages, or to `limit` if none comes by then.
    pub async fn next_messages(&mut self, limit: Time) -> Result<Step> {
        self.advance(Advance::NextMessage, limit).await
    }

    /// Advances in any of the five ways.
    pub async fn advance(&mut self, kind: Advance, time: Time) -> Result<Step> {
        self.ask(Request::Advance { kind, time }).await?;
        Ok(self.core.take_step())
    }

    /// Waits, without advancing, for a message in receive order or a retraction.
    pub async fn receive(&mut self) -> Result<Step> {
        if !self.core.has_arrivals() {
            self.ask(Request::Listen).await?;
        }
        Ok(self.core.take_step())
    }

    /// Asks the RTI for GALT and LITS.
    pub async fn bounds(&mut self) -> Result<Bounds> {
        self.ask(Request::QueryBounds).await?;
        Ok(self.core.last_bounds())
    }

    /// Opens a synchronisation point, which everyone then finds in [`Core::announced`].
    pub async fn announce(&mut self, label: &str) -> Result<()> {
        self.tell(Request::Announce(label.into())).await
    }

    /// Waits until all expected federates have joined, and all who are present have called this too.
    pub async fn synchronize(&mut self, label: &str) -> Result<()> {
        self.ask(Request::Achieve(label.into())).await
    }

    /// Writes all requests, and waits for all their answers. Dropping the future loses nothing.
    pub async fn wait(&mut self) -> Result<()> {
        poll_fn(|task| self.poll_until(|core| !core.is_waiting(), task)).await
    }

    /// Writes all requests. Dropping the future loses nothing.
    pub async fn write(&mut self) -> Result<()> {
        if self.link.should_read() && !self.core.is_full() {
            // Lets the runtime notice what has come. A failure of the read is met again by the next wait.
            tokio::task::yield_now().await;
            _ = poll_fn(|task| Poll::Ready(self.link.poll_input(&mut self.out, task))).await;
        }
        poll_fn(|task| self.poll_until(|_| true, task)).await
    }

    /// Whether it reaches the RTI through shared memory, as it does by itself on the RTI's host.
    pub fn uses_shared_memory(&self) -> bool {
        self.link.uses_shared_memory()
    }

    /// Leaves. What it has sent is still delivered.
    pub async fn resign(self) -> Result<()> {
        self.leave(FromClient::Resign).await
    }

    /// Leaves as failed, with a reason for the RTI's log.
    pub async fn fail(self, reason: &str) -> Result<()> {
        self.leave(FromClient::Fail(&quotable(reason))).await
    }

    async fn submit(&mut self, request: Request) -> Result<Serial> {
        let serial = self.core.request(request)?;
        if self.core.must_write() {
            self.write().await?;
        }
        Ok(serial)
    }

    async fn tell(&mut self, request: Request) -> Result<()> {
        self.submit(request).await.map(drop)
    }

    async fn ask(&mut self, request: Request) -> Result<()> {
        self.core.request(request)?;
        self.wait().await
    }

    async fn leave(mut self, last: FromClient<'_>) -> Result<()> {
        self.core.prepare_to_leave();
        self.encode_requests();
        native::encode(&last, &mut self.out);
        self.link.finish(&mut self.out).await
    }

    fn encode_requests(&mut self) {
        self.core.drain_requests().for_each(|request| native::encode(&FromClient::Hla(request), &mut self.out));
    }

    /// Goes on reading while it cannot write, until it is full.
    fn poll_until(&mut self, done: fn(&Core) -> bool, task: &mut Context<'_>) -> Poll<Result<()>> {
        self.encode_requests();
        loop {
            while let Some(frame) = self.link.next_frame()? {
                let ToClient::Hla(callback) = frame else {
                    return Poll::Ready(Err(Error::Protocol("it sent an HLA federate another kind of frame".into())));
                };
                self.core.handle(callback);
            }
            self.core.check_refusals()?;
            match self.link.poll_output(&mut self.out, task) {
                Poll::Ready(Ok(())) if done(&self.core) => return Poll::Ready(Ok(())),
                Poll::Pending if self.core.is_full() && !self.link.poll_host_gone(task) => return Poll::Pending,
                // After a failed write, reading finds the RTI's reason.
                _ => {}
            }
            let was_behind = self.link.is_behind();
            // Waiting for input also writes, and may have finished the job.
            if self.link.poll_input(&mut self.out, task)?.is_pending() && self.link.is_behind() == was_behind {
                return Poll::Pending;
            }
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
