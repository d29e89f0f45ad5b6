//! What the scheduler tells the Dnet and Ndt actors.

use std::mem;

use tagline_protocol::{FederateId, Tag};

use crate::Link;

/// This many NETs that served nobody make a federate worth quieting.
pub const CHATTY_NETS: u32 = 4;

#[derive(Clone, Debug)]
pub enum Activity {
    /// A federate that could be kept quiet has reported or written.
    Sender(Sender),
    /// A stock federate with no downstream keeps announcing tags that it was already granted.
    ChattySink { federate: FederateId, link: Link },
    /// The earliest event that the federate needs a grant for, or `None` if it has yet to say.
    Need { federate: FederateId, need: Option<Tag> },
}

#[derive(Clone, Copy, Debug)]
pub struct Sender {
    pub federate: FederateId,
    pub link: Link,
    pub native: bool,
    /// Its promise.
    pub net: Tag,
    pub habits: Habits,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Habits {
    /// All NETs that it might have skipped.
    pub nets: u32,
    /// Those of them that came since the last message.
    pub silent_nets: u32,
    /// The logical time between the last two NETs.
    pub last_step_ns: i64,
    /// The logical time between the last two tags with a message.
    pub output_gap_ns: i64,
    /// The earliest message since the last report. It lowers the sender's threshold.
    pub output: Option<Tag>,
}

/// A federate's reporting habits. The scheduler keeps one each, and feeds it every NET and message.
#[derive(Clone, Debug, Default)]
pub struct Chatter {
    habits: Habits,
    last_output_ns: Option<i64>,
    told_need: Option<Option<Tag>>,
    has_news: bool,
}

impl Chatter {
    #[inline]
    pub fn note_net(&mut self, previous: Tag, tag: Tag) {
        // The first message is measured from the first NET.
        self.last_output_ns.get_or_insert(tag.time_ns());
        self.habits.nets = self.habits.nets.wrapping_add(1);
        self.habits.silent_nets = self.habits.silent_nets.saturating_add(1);
        self.habits.last_step_ns = tag.time_ns().saturating_sub(previous.time_ns());
        self.has_news = true;
    }

    #[inline]
    pub fn note_output(&mut self, tag: Tag) {
        let time_ns = tag.time_ns();
        if let Some(last_ns) = self.last_output_ns.replace(time_ns).filter(|&last_ns| last_ns < time_ns) {
            self.habits.output_gap_ns = time_ns.saturating_sub(last_ns);
        }
        self.habits.silent_nets = 0;
        self.habits.output = Some(self.habits.output.map_or(tag, |earlier| earlier.min(tag)));
        self.has_news = true;
    }

    /// The habits, if anything was noted since the last call.
    pub fn take_news(&mut self) -> Option<Habits> {
        let habits = self.habits;
        self.habits.output = None;
        mem::take(&mut self.has_news).then_some(habits)
    }

    /// Returns whether `need` differs from the last one.
    pub fn replace_need(&mut self, need: Option<Tag>) -> bool {
        self.told_need.replace(need) != Some(need)
    }
}
