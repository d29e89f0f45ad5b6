//! A message while the RTI holds it, and whose memory it uses.

use std::cmp::Ordering;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use tagline_protocol::hla::ieee::{Envelope, Stamp, Transport, Values};
use tagline_protocol::hla::{
    self, AttributeHandle, FederateHandle, InteractionClassHandle, ObjectHandle, Order, ParameterHandle,
    RetractionHandle, Serial, Time,
};

/// The bytes that a held message takes beside its names and values: its allocations, an entry in a half-full tree, and
/// its sender's record for retracting it.
const HELD_MESSAGE_BYTES: usize = 640;
/// The bytes that one more entry in a queue or an output takes, beside its names and values.
pub const ENTRY_BYTES: usize = 96;

/// Who sends, and the bytes that the RTI keeps for it. It outlives the federate if its messages do.
#[derive(Debug)]
pub struct Sender {
    pub name: Arc<str>,
    pub handle: FederateHandle,
    own_bytes: AtomicUsize,
    federation_bytes: Arc<AtomicUsize>,
}

impl Sender {
    /// The RTI itself, as the first sender of a federation.
    pub fn rti() -> Arc<Self> {
        let (own_bytes, federation_bytes) = Default::default();
        Arc::new(Self { name: "".into(), handle: FederateHandle(0), own_bytes, federation_bytes })
    }

    /// Another sender of the same federation.
    pub fn sibling(&self, name: Arc<str>, handle: FederateHandle) -> Arc<Self> {
        Arc::new(Self { name, handle, own_bytes: AtomicUsize::new(0), federation_bytes: self.federation_bytes.clone() })
    }

    /// Whether the federation is over `limit`, and this sender over its equal share of that.
    pub fn is_over(&self, limit: usize, senders: usize) -> bool {
        self.federation_bytes.load(Relaxed) > limit && self.own_bytes.load(Relaxed) > limit / senders
    }

    pub fn charge(&self, bytes: usize) {
        self.own_bytes.fetch_add(bytes, Relaxed);
        self.federation_bytes.fetch_add(bytes, Relaxed);
    }

    pub fn refund(&self, bytes: usize) {
        self.own_bytes.fetch_sub(bytes, Relaxed);
        self.federation_bytes.fetch_sub(bytes, Relaxed);
    }
}

/// What all copies of a message have in common.
#[derive(Clone, Debug)]
pub struct Header {
    pub sender: Arc<Sender>,
    /// Counts the whole federation's messages.
    pub sequence: u64,
    /// The number by which its sender retracts it: a native request's serial, or else `sequence`.
    pub serial: Serial,
    pub time: Option<Time>,
    /// The order in which it was sent.
    pub order: Order,
}

impl Header {
    /// Its place in timestamp order, if it was sent in that.
    pub fn order_key(&self) -> Option<OrderKey> {
        let retraction = self.retraction()?;
        Some(OrderKey { time: retraction.time, sender: self.sender.clone(), sequence: self.sequence })
    }

    pub fn retraction(&self) -> Option<RetractionHandle> {
        let time = self.time.filter(|_| self.order == Order::Timestamp)?;
        Some(RetractionHandle { sequence: self.sequence, time })
    }

    /// For an IEEE 1516 federate that gets the message in the order `received`.
    pub fn envelope(&self, tag: &Bytes, transport: Transport, received: Order) -> Envelope {
        let stamp = self.time.map(|time| Stamp { time, sent: self.order, received, retraction: self.retraction() });
        Envelope { tag: tag.clone(), producer: self.sender.handle, transport, stamp }
    }
}

/// A message's place in timestamp order. Names break ties, since ids depend on who joined first.
#[derive(Clone, Debug)]
pub struct OrderKey {
    pub time: Time,
    pub sender: Arc<Sender>,
    pub sequence: u64,
}

impl Ord for OrderKey {
    fn cmp(&self, other: &Self) -> Ordering {
        let by_name = || self.sender.name.cmp(&other.sender.name);
        self.time.cmp(&other.time).then_with(by_name).then(self.sequence.cmp(&other.sequence))
    }
}

impl PartialOrd for OrderKey {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for OrderKey {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for OrderKey {}

/// What a message says. A native federate gets only the first kind, and an IEEE 1516 federate only the others.
#[derive(Debug)]
pub enum Content {
    Topic(Arc<hla::Message>),
    Update(Update),
    Interaction(Interaction),
    Removal { object: ObjectHandle, tag: Bytes },
}

#[derive(Clone, Debug)]
pub struct Update {
    pub object: ObjectHandle,
    pub values: Values<AttributeHandle>,
    pub tag: Bytes,
    pub transport: Transport,
}

#[derive(Clone, Debug)]
pub struct Interaction {
    pub class: InteractionClassHandle,
    pub target: Option<ObjectHandle>,
    pub values: Values<ParameterHandle>,
    pub tag: Bytes,
    pub transport: Transport,
}

impl Content {
    /// The object that a receiver must know to get this.
    pub fn object(&self) -> Option<ObjectHandle> {
        match self {
            Self::Topic(_) => None,
            Self::Update(Update { object, .. }) | Self::Removal { object, .. } => Some(*object),
            Self::Interaction(interaction) => interaction.target,
        }
    }

    fn size(&self) -> usize {
        fn size_of_values<H>(values: &[(H, Bytes)]) -> usize {
            values.iter().map(|entry| size_of_val(entry) + entry.1.len()).sum()
        }
        match self {
            Self::Topic(message) => message.size(),
            Self::Update(update) => size_of_values(&update.values) + update.tag.len(),
            Self::Interaction(interaction) => size_of_values(&interaction.values) + interaction.tag.len(),
            Self::Removal { tag, .. } => tag.len(),
        }
    }
}

/// A message that the RTI holds. All receivers that get the same content share one, and its sender is charged for it
/// until the last of them has let go.
#[derive(Debug)]
pub struct QueuedMessage {
    pub header: Header,
    pub content: Content,
    size: usize,
    charged: AtomicUsize,
}

impl QueuedMessage {
    pub fn new(header: Header, content: Content) -> Arc<Self> {
        let size = content.size();
        header.sender.charge(HELD_MESSAGE_BYTES + size);
        Arc::new(Self { header, content, size, charged: AtomicUsize::new(HELD_MESSAGE_BYTES + size) })
    }

    /// The same message, as a receiver sees it that gets other content.
    pub fn with_content(&self, content: Content) -> Arc<Self> {
        Self::new(self.header.clone(), content)
    }

    /// Charges the sender for the queues that the message has been put in.
    pub fn charge_entries(&self, count: usize) {
        self.header.sender.charge(count * ENTRY_BYTES);
        self.charged.fetch_add(count * ENTRY_BYTES, Relaxed);
    }

    /// What it adds to a backlog while it waits in a queue.
    pub fn held_bytes(&self) -> usize {
        HELD_MESSAGE_BYTES + self.size
    }

    /// What it adds to a backlog once it has been delivered, and waits to be written.
    pub fn unwritten_bytes(&self) -> usize {
        ENTRY_BYTES + self.size
    }
}

impl Drop for QueuedMessage {
    fn drop(&mut self) {
        self.header.sender.refund(*self.charged.get_mut());
    }
}
