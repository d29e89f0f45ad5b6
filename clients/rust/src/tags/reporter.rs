use std::collections::BTreeSet;

use tagline_protocol::Tag;

/// Decides which NETs are worth sending, under DNET, NDT or neither.
#[derive(Clone, Debug)]
pub struct Reporter {
    /// Whether others depend on its progress, and whether they do so at every tag.
    has_outputs: bool,
    on_cycle: bool,
    last_sent: Tag,
    /// After an LTC the RTI believes no earlier NET, and after output someone needs a new one.
    owed: bool,
    /// DNET: nobody needs a NET up to this.
    threshold: Tag,
    /// NDT: the tags that someone is waiting for it to pass.
    awaited: BTreeSet<Tag>,
}

impl Reporter {
    pub fn new(has_outputs: bool, on_cycle: bool) -> Self {
        Self {
            has_outputs,
            on_cycle,
            last_sent: Tag::NEVER,
            owed: false,
            threshold: Tag::NEVER,
            awaited: BTreeSet::new(),
        }
    }

    pub fn is_on_cycle(&self) -> bool {
        self.on_cycle
    }

    pub fn last_sent(&self) -> Tag {
        self.last_sent
    }

    pub fn set_threshold(&mut self, threshold: Tag) {
        self.threshold = threshold;
    }

    /// NEVER switches NDT off.
    pub fn add_awaited(&mut self, tag: Tag) {
        if tag == Tag::NEVER {
            self.awaited.clear();
        } else {
            self.awaited.insert(tag);
        }
    }

    pub fn note_output(&mut self, tag: Tag) {
        self.threshold = self.threshold.min(tag);
        self.owed = true;
    }

    pub fn note_ltc(&mut self) {
        self.last_sent = Tag::NEVER;
        self.owed = true;
    }

    /// The latest NET that nobody needs.
    pub fn quiet_through(&self) -> Tag {
        match (self.has_outputs, self.on_cycle || self.owed) {
            (false, _) => Tag::FOREVER,
            (true, true) => Tag::NEVER,
            (true, false) => self.awaited.first().copied().unwrap_or(self.threshold),
        }
    }

    /// Whether to send NET(`next`) now. `asks` says that it needs a grant which the RTI does not know of.
    pub fn is_due(&mut self, next: Tag, completed: Tag, asks: bool) -> bool {
        let due = asks && next != self.last_sent || next > self.last_sent.max(self.quiet_through());
        if due {
            self.last_sent = next;
            self.owed = false;
        }
        // Only a completed tag retires an entry, since an input can still pull the next event back.
        while self.awaited.first().is_some_and(|&tag| tag <= completed) {
            self.awaited.pop_first();
        }
        due
    }
}
