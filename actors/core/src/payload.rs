//! What a tag scheduler hands to a session: messages, ABS and a grant. Payloads go by handle, and are not copied.

use bytes::Bytes;
pub use tagline_protocol::COPY_LIMIT;
use tagline_protocol::Tag;

/// One turn's traffic for one federate. The grant is written after the items that it covers.
#[derive(Clone, Debug, Default)]
pub struct Delivery {
    /// Messages and ABS, in the order in which the federate must get them.
    pub items: Vec<Item>,
    /// What the items' payloads point into.
    buffers: Vec<Bytes>,
    /// How far the federate may now go.
    pub grant: Option<Grant>,
    /// Asks the session for a receipt, once all this is written.
    pub wants_receipt: bool,
}

/// What one input port has at one tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item {
    /// A value.
    Message {
        /// The receiver's number for the connection.
        port: u16,
        /// The tag of arrival.
        tag: Tag,
        /// Read it with [`Delivery::bytes`].
        payload: Payload,
    },
    /// ABS: the port gets nothing more through `tag`.
    Absent {
        /// The receiver's number for the connection.
        port: u16,
        /// The tag that is known to have no message.
        tag: Tag,
    },
}

/// Permission to advance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Grant {
    /// TAG: all input through this tag has been delivered.
    Final(Tag),
    /// PTAG: only the federate's own zero-delay cycle can still send at this tag.
    Provisional(Tag),
}

/// Some bytes in one of a delivery's buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Payload {
    /// The buffer, as [`Delivery::share`] named it.
    pub buffer: BufferId,
    /// Where in the buffer it begins.
    pub start: u32,
    /// Its size in bytes.
    pub len: u32,
}

/// Names a buffer within one delivery.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BufferId(u32);

impl Delivery {
    /// A grant with no messages.
    pub fn of_grant(grant: Grant) -> Self {
        Self { grant: Some(grant), ..Self::default() }
    }

    /// Adds a message whose payload is all of `bytes`.
    pub fn push_message(&mut self, port: u16, tag: Tag, bytes: &Bytes) {
        let payload = Payload { buffer: self.share(bytes), start: 0, len: bytes.len() as u32 };
        self.items.push(Item::Message { port, tag, payload });
    }

    /// Lets payloads point into `buffer`. It costs nothing if that is the buffer that was shared last.
    #[inline(always)]
    pub fn share(&mut self, buffer: &Bytes) -> BufferId {
        let is_last = self.buffers.last().is_some_and(|last| std::ptr::eq(&**last, &**buffer));
        if !is_last {
            self.buffers.push(buffer.clone());
        }
        BufferId(self.buffers.len() as u32 - 1)
    }

    /// The bytes of one of this delivery's payloads.
    #[inline(always)]
    pub fn bytes(&self, payload: Payload) -> &[u8] {
        &self.buffers[payload.buffer.0 as usize][payload.start as usize..][..payload.len as usize]
    }

    /// The same bytes, to keep beyond the delivery without a copy.
    pub fn shared_bytes(&self, payload: Payload) -> Bytes {
        self.buffers[payload.buffer.0 as usize].slice_ref(self.bytes(payload))
    }
}
