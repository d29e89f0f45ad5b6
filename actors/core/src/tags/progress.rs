use tagline_protocol::Tag;

use crate::payload::Grant;

/// What one federate has said about logical time, and what it has been granted.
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
    pub completed: Tag,
    pub granted: Tag,
    pub provisional: Tag,
}

impl Progress {
    pub fn starting_at(first: Tag) -> Self {
        let never = Tag::NEVER;
        Self {
            first,
            promise: first,
            asked: first,
            last_net: never,
            completed: never,
            granted: never,
            provisional: never,
        }
    }

    pub fn promise(&self) -> Tag {
        self.promise
    }

    /// The latest tag that the federate may enter.
    #[inline]
    pub fn covered(&self) -> Tag {
        self.granted.max(self.provisional)
    }

    /// TypeScript enters its first tag with no grant, and finishes it once all its ports are known.
    #[inline]
    fn is_before_first(&self) -> bool {
        self.covered().max(self.completed) < self.first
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

    #[inline]
    pub fn next_event(&mut self, tag: Tag, has_inputs: bool) {
        let announced_first = self.last_net != Tag::NEVER && self.asked == self.first;
        self.last_net = tag;
        // Start-up reactions are not in a stock federate's event queue. When it is woken before its
        // first grant it names the head of that queue, although it will still run the first tag.
        let premature = has_inputs && announced_first && self.is_before_first();
        // A skipped NET that a DNET drew out can arrive behind a newer one, and nothing would
        // correct it. A true undercut that needs no grant comes from an action that has no output.
        let overtaken = tag < self.promise && (!has_inputs || tag <= self.granted || tag < self.provisional);
        if !premature && !overtaken && tag > self.completed && tag >= self.first {
            (self.promise, self.asked) = (tag, tag);
        }
    }

    /// `unconfirmed` is the earliest message that was in transit until now.
    #[inline]
    pub fn complete(&mut self, tag: Tag, unconfirmed: Tag) {
        if tag > self.completed {
            self.completed = tag;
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
