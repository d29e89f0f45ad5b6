use std::ops::{Deref, DerefMut};
use std::task::Poll;
use std::time::Duration;

use serde::Serialize;

use super::{Advance, AsyncFederate, Bounds, Core, Order, Sent, Step, Time};
use crate::{Blocker, Options, Result};

/// An HLA federate that blocks its thread. It dereferences to [`Core`], which has the calls that never wait.
///
/// Dropping it without [`resign`](Self::resign) reports it as failed.
pub struct Federate {
    inner: AsyncFederate,
    blocker: Blocker,
}

macro_rules! twins {
    ($($name:ident($($argument:ident: $kind:ty),*) -> $output:ty;)*) => {$(
        #[doc = concat!("See [`AsyncFederate::", stringify!($name), "`].")]
        pub fn $name(&mut self, $($argument: $kind),*) -> Result<$output> {
            self.blocker.block_on(self.inner.$name($($argument),*))
        }
    )*};
}

impl Federate {
    /// See [`AsyncFederate::join`].
    pub fn join(options: Options) -> Result<Self> {
        let mut blocker = Blocker::new()?;
        let inner = blocker.block_on(AsyncFederate::join(options))?;
        blocker.set_shared_memory(inner.uses_shared_memory());
        Ok(Self { inner, blocker })
    }

    twins! {
        publish(topic: &str) -> ();
        publish_in(topic: &str, order: Order) -> ();
        unpublish(topic: &str) -> ();
        subscribe(topic: &str) -> ();
        unsubscribe(topic: &str) -> ();
        send(topic: &str, time: impl Into<Option<Time>>, value: &(impl Serialize + ?Sized)) -> Sent;
        send_bytes(topic: &str, time: impl Into<Option<Time>>, payload: Vec<u8>) -> Sent;
        send_interaction(
            class: &str,
            time: impl Into<Option<Time>>,
            parameters: impl IntoIterator<Item = (impl Into<String>, impl Into<Vec<u8>>)>
        ) -> Sent;
        retract(sent: Sent) -> ();
        enable_regulation(lookahead: Time) -> Step;
        disable_regulation() -> ();
        enable_constraint() -> ();
        disable_constraint() -> ();
        set_lookahead(lookahead: Time) -> ();
        set_asynchronous_delivery(on: bool) -> ();
        advance_to(time: Time) -> Step;
        next_messages(limit: Time) -> Step;
        advance(kind: Advance, time: Time) -> Step;
        receive() -> Step;
        bounds() -> Bounds;
        announce(label: &str) -> ();
        synchronize(label: &str) -> ();
        wait() -> ();
        write() -> ();
    }

    /// As [`wait`](Self::wait), but `Pending` once `limit` has passed. Call it again to go on.
    ///
    /// With [`Core::request`], which never blocks, this makes any call interruptible:
    ///
    /// ```
    /// # use std::{task::Poll, time::Duration};
    /// # use tagline_client::hla::{Advance, Federate, Request};
    /// # use tagline_config::{SchedulerKind, Settings};
    /// # fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let settings = Settings { scheduler: SchedulerKind::Lbts, federates: 1, port: 0, ..Settings::default() };
    /// # let rti = tagline_rti::Rti::start(settings)?;
    /// # let mut federate = Federate::join(tagline_client::Options::new(rti.address(), "alone"))?;
    /// federate.request(Request::Advance { kind: Advance::Time, time: 10 })?;
    /// while federate.wait_within(Duration::from_millis(100))?.is_pending() {
    ///     // Look for Ctrl-C here.
    /// }
    /// assert_eq!(federate.take_step().time, 10);
    /// # Ok(federate.resign()?)
    /// # }
    /// ```
    pub fn wait_within(&mut self, limit: Duration) -> Poll<Result<()>> {
        self.blocker.block_within(limit, self.inner.wait())
    }

    /// As [`write`](Self::write), which blocks while a slow receiver holds this federate up.
    pub fn write_within(&mut self, limit: Duration) -> Poll<Result<()>> {
        self.blocker.block_within(limit, self.inner.write())
    }

    /// See [`AsyncFederate::uses_shared_memory`].
    pub fn uses_shared_memory(&self) -> bool {
        self.inner.uses_shared_memory()
    }

    /// See [`AsyncFederate::resign`].
    pub fn resign(self) -> Result<()> {
        self.blocker.block_on(self.inner.resign())
    }

    /// See [`AsyncFederate::fail`].
    pub fn fail(self, reason: &str) -> Result<()> {
        self.blocker.block_on(self.inner.fail(reason))
    }
}

impl Deref for Federate {
    type Target = Core;

    fn deref(&self) -> &Core {
        &self.inner
    }
}

impl DerefMut for Federate {
    fn deref_mut(&mut self) -> &mut Core {
        &mut self.inner
    }
}
