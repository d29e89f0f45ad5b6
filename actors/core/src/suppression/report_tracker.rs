//! How often a federate reports, and how often it writes.

use std::mem;

use tagline_protocol::Tag;

use crate::messages::ReportStats;

/// This many NETs that served nobody make a federate worth quieting.
pub const CHATTY_NETS: u32 = 4;

/// Keeps one federate's [`ReportStats`]. The scheduler feeds it every NET and message.
#[derive(Clone, Debug, Default)]
pub struct ReportTracker {
    stats: ReportStats,
    last_output_ns: Option<i64>,
    told_need: Option<Option<Tag>>,
    has_changed: bool,
}

impl ReportTracker {
    /// Counts a NET for `tag` that follows one for `previous`.
    #[inline]
    pub fn note_net(&mut self, previous: Tag, tag: Tag) {
        // The first message is measured from the first NET.
        self.last_output_ns.get_or_insert(tag.time_ns());
        self.stats.nets = self.stats.nets.wrapping_add(1);
        self.stats.silent_nets = self.stats.silent_nets.saturating_add(1);
        self.stats.last_step_ns = tag.time_ns().saturating_sub(previous.time_ns());
        self.has_changed = true;
    }

    /// Counts a message.
    #[inline]
    pub fn note_output(&mut self, tag: Tag) {
        let time_ns = tag.time_ns();
        if let Some(last_ns) = self.last_output_ns.filter(|&last_ns| last_ns < time_ns) {
            self.stats.output_gap_ns = time_ns.saturating_sub(last_ns);
        }
        self.last_output_ns = Some(time_ns);
        self.stats.silent_nets = 0;
        self.stats.output = Some(self.stats.output.map_or(tag, |earlier| earlier.min(tag)));
        self.has_changed = true;
    }

    /// The stats, if anything was noted since the last call.
    pub fn take_changed_stats(&mut self) -> Option<ReportStats> {
        let stats = self.stats;
        self.stats.output = None;
        if mem::take(&mut self.has_changed) { Some(stats) } else { None }
    }

    /// Notes the federate's next need. Returns whether it differs from the last one.
    pub fn replace_need(&mut self, need: Option<Tag>) -> bool {
        self.told_need.replace(need) != Some(need)
    }
}
