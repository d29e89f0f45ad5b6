//! Which NETs a federate sends and which it skips, and the change of clock between the model and the wire.

use tagline_protocol::lf::FromFederate;
use tagline_protocol::{Signal, Tag};

use super::Outbox;
use crate::{Kind, Role};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reporter {
    pub start_ns: i64,
    kind: Kind,
    has_upstream: bool,
    has_downstream: bool,
    last_sent: Tag,
    last_skipped: Tag,
    heard_dnet: bool,
    dnet: Tag,
    /// A DNET that the listener has begun to handle, and the skipped NET that it has decided to send.
    unfinished_dnet: Option<(Tag, Option<Tag>)>,
}

impl Reporter {
    pub fn new(role: &Role) -> Self {
        Self {
            start_ns: 0,
            kind: role.member.kind,
            has_upstream: !role.inputs.is_empty(),
            has_downstream: !role.outputs.is_empty(),
            last_sent: Tag::NEVER,
            last_skipped: Tag::NEVER,
            heard_dnet: false,
            dnet: Tag::NEVER,
            unfinished_dnet: None,
        }
    }

    #[inline]
    pub fn absolute(&self, tag: Tag) -> Tag {
        tag.shifted(self.start_ns)
    }

    #[inline]
    pub fn relative(&self, tag: Tag) -> Tag {
        tag.since(self.start_ns)
    }

    /// Sends or skips the NET for `tag`, and says whether the federate may enter it without waiting.
    #[inline(always)]
    pub fn offer(&mut self, tag: Tag, grant: Tag, out: &mut Outbox) -> bool {
        if !self.has_upstream && !self.has_downstream {
            return true;
        }
        let is_free = grant >= tag || !self.has_upstream;
        let is_sent = match self.kind {
            Kind::TypeScript => !is_free || self.last_sent == Tag::NEVER,
            Kind::Lf09 => grant < tag,
            // Only the first NET past the threshold goes out.
            _ if grant >= tag => !self.heard_dnet || (self.last_sent <= self.dnet && self.dnet < tag),
            _ => self.has_upstream || self.dnet < tag,
        };
        if is_sent {
            self.send_net(tag, out);
        } else if self.kind.obeys_dnet() {
            self.last_skipped = tag;
        }
        is_free
    }

    #[inline]
    pub fn send_net(&mut self, tag: Tag, out: &mut Outbox) {
        out.signals[Signal::Net] += 1;
        FromFederate::Net(self.absolute(tag)).encode(&mut out.bytes);
        (self.last_sent, self.last_skipped) = (tag, Tag::NEVER);
    }

    #[inline]
    pub fn send_ltc(&self, tag: Tag, out: &mut Outbox) {
        out.signals[Signal::Ltc] += 1;
        FromFederate::Ltc(self.absolute(tag)).encode(&mut out.bytes);
    }

    #[inline]
    pub fn note_message(&mut self, arrival: Tag) {
        self.dnet = self.dnet.min(arrival);
    }

    pub fn begin_dnet(&mut self, dnet: Tag) {
        self.heard_dnet = true;
        self.unfinished_dnet = Some((dnet, (dnet < self.last_skipped).then_some(self.last_skipped)));
    }

    pub fn has_unfinished_dnet(&self) -> bool {
        self.unfinished_dnet.is_some()
    }

    /// If the main loop has run since [`begin_dnet`](Self::begin_dnet), this sends a stale NET or forgets a new one.
    pub fn finish_dnet(&mut self, out: &mut Outbox) {
        if let Some((dnet, skipped)) = self.unfinished_dnet.take() {
            if let Some(tag) = skipped {
                let taken_as_sent = self.last_skipped;
                self.send_net(tag, out);
                self.last_sent = taken_as_sent;
            }
            self.dnet = dnet;
        }
    }
}
