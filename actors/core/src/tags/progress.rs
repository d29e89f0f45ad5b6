//! What one federate has said about logical time, and what it has been granted.

use tagline_protocol::Tag;

use crate::payload::Grant;

#[derive(Clone, Debug)]
pub struct Progress {
    /// The tag at which the federate starts.
    pub first: Tag,
    /// No output comes before this, unless a message that is still unconfirmed causes it.
    promise: Tag,
    /// The last NET that counted. After an LTC it is no promise, but it is still an event.
    asked: Tag,
    /// The last NET, whether it counted or not.
    pub last_net: Tag,
    /// The last NET before one for FOREVER.
    pub last_finite_net: Tag,
    /// Its last LTC.
    pub completed: Tag,
    /// Its last TAG.
    pub granted: Tag,
    /// Its last PTAG.
    pub provisional: Tag,
    /// The tag of a message to itself that it has not confirmed, or FOREVER.
    pub own_message: Tag,
    /// Whether it has sent an LTC for a tag with no message. TypeScript does so, and recent C federates never.
    pub confirms_every_tag: bool,
}

impl Progress {
    pub fn starting_at(first: Tag) -> Self {
        Self {
            first,
            promise: first,
            asked: first,
            last_net: Tag::NEVER,
            last_finite_net: Tag::NEVER,
            completed: Tag::NEVER,
            granted: Tag::NEVER,
            provisional: Tag::NEVER,
            own_message: Tag::FOREVER,
            confirms_every_tag: false,
        }
    }

    #[inline]
    pub fn promise(&self) -> Tag {
        self.promise
    }

    /// The latest tag that the federate may enter.
    #[inline]
    pub fn highest_grant(&self) -> Tag {
        self.granted.max(self.provisional)
    }

    /// Whether it may still be inside the tag of its last PTAG, waiting on a port.
    #[inline]
    pub fn has_open_ptag(&self) -> bool {
        self.provisional > self.granted.max(self.completed)
    }

    /// An LTC counts too, since TypeScript enters its first tag with no grant.
    #[inline]
    fn is_before_first(&self) -> bool {
        self.highest_grant().max(self.completed) < self.first
    }

    /// Whether a stock federate may be waiting to enter its first tag.
    #[inline]
    pub fn awaits_first_grant(&self) -> bool {
        self.is_before_first() && self.last_net <= self.first
    }

    /// The event of its own that the federate is known to need a TAG for.
    #[inline]
    pub fn request(&self) -> Option<Tag> {
        (self.asked > self.granted.max(self.completed)).then_some(self.asked)
    }

    /// Takes a NET, and believes it unless it is one of the two kinds that stock federates send in error.
    #[inline(always)]
    pub fn note_net(&mut self, tag: Tag, has_inputs: bool) {
        // Start-up reactions are not in a stock federate's event queue. Woken before its first grant, it names the
        // head of that queue, although it will still run the first tag.
        let announced_first = self.last_net != Tag::NEVER && self.asked == self.first;
        let is_premature = has_inputs && announced_first && self.is_before_first();
        // A NET that it had skipped, and that a DNET drew out, can arrive behind a newer one. No later NET would
        // correct it. A NET that truly falls and needs no grant comes from a physical action that has no output.
        let is_outdated = tag < self.promise && (!has_inputs || tag <= self.granted || tag < self.provisional);
        if !is_premature && !is_outdated && tag > self.completed && tag >= self.first {
            self.promise = tag;
            self.asked = tag;
        }
        if tag.is_forever() && !self.last_net.is_forever() {
            self.last_finite_net = self.last_net;
        }
        self.last_net = tag;
    }

    /// Takes an LTC. `unconfirmed` is the earliest message that was in transit until now.
    #[inline(always)]
    pub fn note_ltc(&mut self, tag: Tag, unconfirmed: Tag) {
        if tag > self.completed {
            self.completed = tag;
            self.confirms_every_tag |= unconfirmed > tag;
            self.own_message = Tag::FOREVER;
            // The input just consumed may have scheduled anything, so an older NET no longer holds.
            self.promise = self.promise.min(unconfirmed).max(tag.successor());
        }
    }

    pub fn record(&mut self, grant: Grant) {
        match grant {
            Grant::Final(tag) => self.granted = tag,
            Grant::Provisional(tag) => self.provisional = tag,
        }
    }
}
