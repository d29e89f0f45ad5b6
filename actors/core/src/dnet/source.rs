//! The threshold of one sender: the tag up to which it leaves out its NETs.

use std::mem;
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
/// Divides the cooldown, so that one or two short quiet periods in a row, which chance brings, cost nothing.
const COOLDOWN_DIVISOR: u32 = 4;
/// How long to wait for an answer before each repeat of a lowered threshold.
const REPEAT_AFTER: [Duration; 4] =
    [Duration::from_millis(2), Duration::from_millis(16), Duration::from_millis(128), Duration::from_secs(1)];

/// Where a sender stood when it was last quieted.
#[derive(Clone, Copy, Debug)]
struct QuietPeriod {
    net: Tag,
    nets: u32,
}

/// The next repeat of a lowered threshold.
#[derive(Clone, Copy, Debug)]
struct Repeat {
    due: Duration,
    /// An index into [`REPEAT_AFTER`].
    round: usize,
}

/// What the RTI believes about the threshold of one sender.
#[derive(Clone, Debug)]
pub struct Source {
    pub session_id: SessionId,
    /// Whether it is listed with a downstream whose need stands in the way of a threshold.
    pub is_waiting: bool,
    /// A native federate loses no NET and no DNET in a race, so it needs no horizon and no repeats.
    is_native: bool,
    net: Tag,
    stats: ReportStats,
    /// The usual logical time between its events.
    tick_ns: i64,
    last_dnet: Tag,
    /// Lower than the last DNET after a message of its own, unless that DNET was still on its way.
    likely_threshold: Tag,
    /// The tag that a downstream is waiting for it to pass.
    awaited: Option<Tag>,
    must_lower: bool,
    must_recheck: bool,
    repeat: Option<Repeat>,
    quiet_period: Option<QuietPeriod>,
    cooldown_nets: u32,
    /// Its count of NETs when the cooldown began.
    cooling_since: u32,
}

impl Source {
    pub fn new(session_id: SessionId, is_native: bool) -> Self {
        Self {
            session_id,
            is_waiting: false,
            is_native,
            net: Tag::NEVER,
            stats: ReportStats::default(),
            tick_ns: i64::MAX,
            last_dnet: Tag::NEVER,
            likely_threshold: Tag::NEVER,
            awaited: None,
            must_lower: false,
            must_recheck: false,
            repeat: None,
            quiet_period: None,
            cooldown_nets: 0,
            cooling_since: 0,
        }
    }

    pub fn net(&self) -> Tag {
        self.net
    }

    /// Its threshold is no higher than this.
    pub fn last_dnet(&self) -> Tag {
        self.last_dnet
    }

    pub fn repeat_due(&self) -> Option<Duration> {
        self.repeat.map(|repeat| repeat.due)
    }

    /// Whether it may have skipped a NET.
    pub fn may_be_quiet(&self) -> bool {
        self.last_dnet >= self.net
    }

    pub fn handle_report(&mut self, net: Tag, stats: ReportStats) {
        if stats.nets != self.stats.nets && stats.last_step_ns > 0 {
            // A step that spans skipped NETs is longer than the tick.
            let is_skipping = self.quiet_period.is_some();
            self.tick_ns = if is_skipping { self.tick_ns.min(stats.last_step_ns) } else { stats.last_step_ns };
        }
        // An input can pull its next event back, into the way of needs that it had passed.
        if net < self.net {
            self.must_recheck = true;
        }
        self.net = net;
        self.stats = stats;
        if let Some(output) = stats.output {
            self.likely_threshold = self.likely_threshold.min(output);
        }
        if self.awaited.is_some_and(|awaited| awaited < net) {
            self.stop_awaiting();
        }
        if net > self.likely_threshold {
            self.end_quiet_period();
        }
    }

    pub fn is_chatty(&self) -> bool {
        let writes_seldom = self.stats.output_gap_ns / self.tick_ns >= 2 * WORTHWHILE_TICKS;
        let has_cooled = self.stats.nets.wrapping_sub(self.cooling_since) >= self.cooldown_nets / COOLDOWN_DIVISOR;
        let is_silent_enough = self.stats.silent_nets >= if writes_seldom { 1 } else { CHATTY_NETS };
        self.net > self.likely_threshold && !self.net.is_forever() && has_cooled && is_silent_enough
    }

    /// Whether a threshold saves enough, if nobody needs a NET up to `unneeded`.
    pub fn is_worth_raising(&self, unneeded: Tag) -> bool {
        self.threshold_for(unneeded).time_ns().saturating_sub(self.net.time_ns()) / self.tick_ns >= WORTHWHILE_TICKS
    }

    /// The threshold to send, if that is worth it.
    pub fn raise(&mut self, unneeded: Tag) -> Option<Tag> {
        if !self.is_worth_raising(unneeded) {
            return None;
        }
        let threshold = self.threshold_for(unneeded);
        self.note_dnet(threshold);
        self.stop_awaiting();
        self.quiet_period = Some(QuietPeriod { net: self.net, nets: self.stats.nets });
        Some(threshold)
    }

    pub fn request_recheck(&mut self) {
        self.must_recheck = true;
    }

    /// Whether to look at all its downstreams again, since it may be quiet in the way of a need that nobody noticed.
    pub fn take_recheck(&mut self) -> bool {
        let was_requested = mem::take(&mut self.must_recheck);
        // A DNET may have crossed its last message, and be in force after all.
        let may_have_crossed = self.likely_threshold < self.net && self.awaited.is_none();
        (was_requested || may_have_crossed) && self.net < self.last_dnet
    }

    /// Makes it report every tag again.
    pub fn withdraw(&mut self) {
        self.await_beyond(self.net);
    }

    /// Notes that a downstream can use any NET beyond `tag`. Returns whether that calls for action.
    pub fn await_beyond(&mut self, tag: Tag) -> bool {
        let is_withheld = self.net <= tag && tag < self.last_dnet && self.awaited.is_none_or(|awaited| tag < awaited);
        if is_withheld {
            self.awaited = Some(tag);
            self.must_lower = true;
        }
        is_withheld
    }

    /// The lower threshold to send now, if one is due. The clock is read only if a downstream waits.
    pub fn lower(&mut self, now: impl FnOnce() -> Now) -> Option<Tag> {
        let awaited = self.awaited?;
        let now = now();
        if self.must_lower {
            self.must_lower = false;
            self.schedule_repeat(0, awaited, now);
            // A stock federate's own message has most likely lowered it already. If not, the repeat does.
            if !self.is_native && awaited >= self.likely_threshold {
                return None;
            }
        } else {
            let repeat = self.repeat.filter(|repeat| repeat.due <= now.uptime)?;
            self.schedule_repeat(repeat.round + 1, awaited, now);
        }
        self.note_dnet(awaited);
        Some(awaited)
    }

    fn schedule_repeat(&mut self, round: usize, awaited: Tag, now: Now) {
        // A federate that keeps to real time has no answer before the tag's time has come.
        let early_ns = awaited.time_ns().saturating_sub(now.wall_ns).clamp(0, HORIZON_NS);
        let answerable = now.uptime + Duration::from_nanos(early_ns.unsigned_abs());
        self.repeat = match REPEAT_AFTER.get(round) {
            Some(&wait) if !self.is_native => Some(Repeat { due: answerable + wait, round }),
            _ => None,
        };
    }

    fn note_dnet(&mut self, threshold: Tag) {
        self.last_dnet = threshold;
        self.likely_threshold = threshold;
    }

    fn stop_awaiting(&mut self) {
        self.awaited = None;
        self.must_lower = false;
        self.repeat = None;
    }

    /// Backs off from a federate whose quiet periods are too short to pay, or that ignores DNET.
    fn end_quiet_period(&mut self) {
        let Some(period) = self.quiet_period.take() else { return };
        let ticks = self.net.time_ns().saturating_sub(period.net.time_ns()) / self.tick_ns;
        let saved = ticks - i64::from(self.stats.nets.wrapping_sub(period.nets));
        self.cooldown_nets =
            if saved < WORTHWHILE_TICKS / 2 { (2 * self.cooldown_nets + 1).min(LONGEST_COOLDOWN_NETS) } else { 0 };
        self.cooling_since = self.stats.nets;
    }

    fn threshold_for(&self, unneeded: Tag) -> Tag {
        let horizon_ns = if self.is_native { i64::MAX } else { self.net.time_ns().saturating_add(HORIZON_NS) };
        unneeded.min(Tag::at(horizon_ns.min(i64::MAX - 1)))
    }
}
