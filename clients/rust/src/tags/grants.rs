use tagline_protocol::{Delay, Tag};

/// How far the RTI lets the federate go.
#[derive(Clone, Debug)]
pub struct Grants {
    granted: Tag,
    /// A federate with no inputs needs no grants, unless the RTI sends it one to limit its lead.
    needs_grants: bool,
    provisional: Tag,
    /// The tag that a lease reaches, and how soon the federate's own output can come back.
    lease: Option<(Tag, Delay)>,
    last_output: Tag,
}

impl Grants {
    pub fn new(has_inputs: bool) -> Self {
        Self {
            granted: Tag::NEVER,
            needs_grants: has_inputs,
            provisional: Tag::NEVER,
            lease: None,
            last_output: Tag::NEVER,
        }
    }

    pub fn provisional(&self) -> Tag {
        self.provisional
    }

    pub fn may_enter(&self, tag: Tag) -> bool {
        !self.needs_grants
            || tag <= self.granted.max(self.provisional)
            || self.lease.is_some_and(|(reach, _)| tag <= reach)
    }

    /// Whether even the federate's own zero-delay cycle can send nothing more at `tag`.
    pub fn is_final(&self, tag: Tag) -> bool {
        tag <= self.granted || tag < self.provisional
    }

    pub fn grant(&mut self, tag: Tag) {
        self.granted = self.granted.max(tag);
        self.needs_grants = true;
    }

    pub fn grant_provisionally(&mut self, tag: Tag) {
        self.provisional = self.provisional.max(tag);
    }

    pub fn lease(&mut self, tag: Tag, since: Tag, round_trip: Delay) {
        // The RTI may not have seen output from `since` on, so such a lease is no better than its TAG.
        self.lease = (self.last_output < since).then_some((tag, round_trip));
    }

    pub fn end_lease(&mut self) {
        self.lease = None;
    }

    pub fn note_output(&mut self, tag: Tag) {
        self.last_output = tag;
        if let Some((reach, round_trip)) = &mut self.lease {
            *reach = tag.after(*round_trip).predecessor().min(*reach);
        }
    }
}
