use std::time::Duration;

use tagline_protocol::Tag;

use crate::messages::ReportStats;
use crate::suppression::CHATTY_NETS;
use crate::{Now, SessionId};

/// A threshold must promise to save this many NETs: itself, its undoing, and a margin.
const WORTHWHILE_TICKS: i64 = 4;
/// A threshold lies at most this far beyond the last NET. A stock federate can lose a skipped NET in a
/// race with itself, and then nothing but its next event beyond the threshold makes it speak.
const HORIZON_NS: i64 = 1_000_000_000;
const LONGEST_COOLDOWN_NETS: u32 = 4096;
/// Divides the cooldown, so that a short spell or two in a row, which chance brings, cost nothing.
const FORGIVEN: u32 = 4;
/// How long to wait for an answer before each repeat of a lowered threshold.
const REPEAT_AFTER: [Duration; 4] =
    [Duration::from_millis(2), Duration::from_millis(16), Duration::from_millis(128), Duration::from_secs(1)];

/// What we believe about the threshold of one sender.
#[derive(Clone, Debug)]
pub struct Source {
    pub session_id: SessionId,
    /// A native federate loses no NET and no DNET in a race, so it needs no horizon and no repeats.
    pub native: bool,
    /// Whether it is listed with a downstream whose need stands in the way of a threshold.
    pub in_line: bool,
    pub net: Tag,
    stats: ReportStats,
    /// The usual logical time between its events.
    tick_ns: i64,
    /// The last DNET sent. Its threshold is no higher.
    pub ceiling: Tag,
    /// Lower than the ceiling after a message, unless that DNET was still on its way.
    likely: Tag,
    /// The tag that a downstream is waiting for it to pass.
    awaited: Option<Tag>,
    must_lower: bool,
    doubted: bool,
    pub repeat: Option<(Duration, usize)>,
    /// Its NET and its count of NETs when it was last quieted.
    spell: Option<(Tag, u32)>,
    cooldown_nets: u32,
    cooling_since: u32,
}

impl Source {
    pub fn new(session_id: SessionId, native: bool) -> Self {
        Self {
            session_id,
            native,
            in_line: false,
            doubted: false,
            net: Tag::NEVER,
            stats: ReportStats::default(),
            tick_ns: i64::MAX,
            ceiling: Tag::NEVER,
            likely: Tag::NEVER,
            awaited: None,
            must_lower: false,
            repeat: None,
            spell: None,
            cooldown_nets: 0,
            cooling_since: 0,
        }
    }

    /// Whether it may have skipped a NET.
    pub fn may_be_quiet(&self) -> bool {
        self.ceiling >= self.net
    }

    pub fn hear(&mut self, net: Tag, stats: ReportStats) {
        if stats.nets != self.stats.nets && stats.last_step_ns > 0 {
            // A step that spans skipped NETs says nothing about the tick.
            let skipping = self.spell.is_some();
            self.tick_ns = if skipping { self.tick_ns.min(stats.last_step_ns) } else { stats.last_step_ns };
        }
        // An input can pull its next event back, into the way of needs that it had passed.
        self.doubted |= net < self.net;
        (self.net, self.stats) = (net, stats);
        self.likely = stats.output.map_or(self.likely, |output| self.likely.min(output));
        if self.awaited.take_if(|&mut awaited| awaited < net).is_some() {
            (self.must_lower, self.repeat) = (false, None);
        }
        if net > self.likely {
            self.judge_spell();
        }
    }

    /// Backs off from a federate whose quiet spells are too short to pay, or that ignores DNET.
    fn judge_spell(&mut self) {
        let Some((since, nets_then)) = self.spell.take() else { return };
        let ticks = self.net.time_ns().saturating_sub(since.time_ns()) / self.tick_ns;
        let saved = ticks - i64::from(self.stats.nets.wrapping_sub(nets_then));
        self.cooldown_nets =
            if saved < WORTHWHILE_TICKS / 2 { (2 * self.cooldown_nets + 1).min(LONGEST_COOLDOWN_NETS) } else { 0 };
        self.cooling_since = self.stats.nets;
    }

    pub fn is_chatty(&self) -> bool {
        let writes_seldom = self.stats.output_gap_ns / self.tick_ns >= 2 * WORTHWHILE_TICKS;
        let cooled = self.stats.nets.wrapping_sub(self.cooling_since) >= self.cooldown_nets / FORGIVEN;
        let silent_enough = self.stats.silent_nets >= if writes_seldom { 1 } else { CHATTY_NETS };
        self.net > self.likely && !self.net.is_forever() && cooled && silent_enough
    }

    fn threshold_for(&self, unneeded: Tag) -> Tag {
        let horizon_ns = if self.native { i64::MAX } else { self.net.time_ns().saturating_add(HORIZON_NS) };
        unneeded.min(Tag::at(horizon_ns.min(i64::MAX - 1)))
    }

    /// Whether a threshold saves enough, if nobody needs a NET up to `unneeded`.
    pub fn is_worth_raising(&self, unneeded: Tag) -> bool {
        self.threshold_for(unneeded).time_ns().saturating_sub(self.net.time_ns()) / self.tick_ns >= WORTHWHILE_TICKS
    }

    /// The threshold to send, if that is worth it.
    pub fn raise(&mut self, unneeded: Tag) -> Option<Tag> {
        let threshold = self.is_worth_raising(unneeded).then(|| self.threshold_for(unneeded))?;
        (self.ceiling, self.likely) = (threshold, threshold);
        (self.awaited, self.must_lower, self.repeat) = (None, false, None);
        self.spell = Some((self.net, self.stats.nets));
        Some(threshold)
    }

    pub fn doubt(&mut self) {
        self.doubted = true;
    }

    /// Whether to look at all its downstreams again, since it may be quiet without our watching.
    pub fn take_doubt(&mut self) -> bool {
        // A threshold may have crossed its last message, and be in force after all.
        let crossed = self.likely < self.net && self.awaited.is_none();
        (std::mem::take(&mut self.doubted) || crossed) && self.net < self.ceiling
    }

    /// Makes it report every tag again.
    pub fn withdraw(&mut self) {
        self.await_beyond(self.net);
    }

    /// Notes that a downstream can use any NET beyond `tag`. Returns whether that calls for action.
    pub fn await_beyond(&mut self, tag: Tag) -> bool {
        let withheld = self.net <= tag && tag < self.ceiling && self.awaited.is_none_or(|awaited| tag < awaited);
        if withheld {
            (self.awaited, self.must_lower) = (Some(tag), true);
        }
        withheld
    }

    /// The lower threshold to send now, if one is due.
    pub fn lower(&mut self, now: impl FnOnce() -> Now) -> Option<Tag> {
        let (awaited, now) = (self.awaited?, now());
        let (send, round) = if std::mem::take(&mut self.must_lower) {
            // Its own message has most likely lowered it already.
            (self.native || awaited < self.likely, 0)
        } else {
            (true, self.repeat.filter(|&(due, _)| due <= now.uptime)?.1 + 1)
        };
        // A federate that keeps to real time has no answer before the tag's time has come.
        let early_ns = awaited.time_ns().saturating_sub(now.wall_ns).clamp(0, HORIZON_NS);
        let answerable = now.uptime + Duration::from_nanos(early_ns.unsigned_abs());
        self.repeat = REPEAT_AFTER.get(round).filter(|_| !self.native).map(|&wait| (answerable + wait, round));
        if send {
            (self.ceiling, self.likely) = (awaited, awaited);
        }
        send.then_some(awaited)
    }
}
