//! What the scheduler tells the Dnet actor.

use std::mem;

use tagline_protocol::{FederateId, Tag};

use crate::Link;

/// This many NETs that served nobody make a federate worth quieting.
pub const CHATTY_NETS: u32 = 4;

/// A federate's reporting habits. The scheduler keeps one each, and feeds it every NET and message.
#[derive(Clone, Debug, Default)]
pub struct Chatter {
    pub(super) habits: Habits,
    last_output_ns: Option<i64>,
    told_need: Option<Option<Tag>>,
    has_news: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Habits {
    /// All NETs that asked for no grant.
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

impl Chatter {
    #[inline]
    pub fn note_net(&mut self, previous: Tag, tag: Tag, needs_grant: bool) {
        if !needs_grant {
            self.habits.nets = self.habits.nets.wrapping_add(1);
            self.habits.silent_nets = self.habits.silent_nets.saturating_add(1);
            self.habits.last_step_ns = tag.time_ns().saturating_sub(previous.time_ns());
            self.has_news = true;
        }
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
}

#[derive(Clone, Debug)]
pub enum Activity {
    /// The earliest event that the federate needs a grant for, or `None` if it has yet to say.
    Need { federate: FederateId, need: Option<Tag> },
    /// A federate with no upstream has reported or written. `net` is its promise.
    Source { federate: FederateId, link: Link, net: Tag, habits: Habits },
    /// A federate with no downstream keeps announcing tags that it was already granted.
    ChattySink { federate: FederateId, link: Link },
}

impl Activity {
    /// What is new about a federate. `listener` is its link, if it understands DNET.
    pub fn of(
        federate: FederateId,
        listener: Option<Link>,
        (has_inputs, has_outputs): (bool, bool),
        net: Tag,
        need: Option<Tag>,
        chatter: &mut Chatter,
    ) -> impl Iterator<Item = Self> + use<> {
        let need = (chatter.told_need.replace(need) != Some(need)).then_some(Self::Need { federate, need });
        let habits = chatter.habits;
        chatter.habits.output = None;
        let news =
            listener.filter(|_| mem::take(&mut chatter.has_news)).and_then(|link| match (has_inputs, has_outputs) {
                (false, true) => Some(Self::Source { federate, link, net, habits }),
                (true, false) if habits.silent_nets >= 2 * CHATTY_NETS => {
                    chatter.habits.silent_nets = 0;
                    Some(Self::ChattySink { federate, link })
                }
                _ => None,
            });
        news.into_iter().chain(need)
    }
}
