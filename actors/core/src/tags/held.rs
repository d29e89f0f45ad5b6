//! Messages that wait their turn. They mostly come in rising order, so they are stored as they come, in runs, and
//! merged on the way out.
//!
//! A small payload is copied into its run. By handle, a few bytes would keep a whole read in memory.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::mem;

use bytes::Bytes;
use tagline_protocol::{FederateId, Tag};

use super::outbox::{ITEM_COST, Message, Outbox};
use crate::payload::{BufferId, COPY_LIMIT, Item, Payload};

/// What a run costs beyond its messages.
const RUN_COST: usize = 256;
/// What a message costs beyond its payload.
pub const MESSAGE_COST: usize = size_of::<HeldMessage>();
/// A run of this many messages is worth its cost, so a falling tag begins a new one. A shorter run is sorted instead.
const LEAST_RUN_LEN: usize = 64;

/// Gives up its messages in tag order, and those of one tag in the order in which they came.
#[derive(Clone, Debug, Default)]
pub struct Held {
    /// The closed run with the earliest message. Most messages come from the same run as the last, at no cost in the heap.
    front: Option<RankedRun>,
    /// The other closed runs.
    closed: BinaryHeap<RankedRun>,
    /// The latest messages.
    open: Option<Box<OpenRun>>,
    runs_closed: u64,
    /// Counts the calls of [`Held::begin_release`].
    releases: u64,
    bytes: usize,
}

#[derive(Clone, Copy, Debug)]
struct HeldMessage {
    tag: Tag,
    from: FederateId,
    port: u16,
    start: u32,
    len: u32,
}

#[derive(Clone, Debug)]
struct OpenRun {
    messages: Vec<HeldMessage>,
    payloads: Vec<u8>,
    first: Tag,
}

/// One large message or many small ones, in tag order.
#[derive(Clone, Debug)]
struct Run {
    messages: Vec<HeldMessage>,
    /// How many have been released. Some are always left.
    taken: usize,
    payloads: Bytes,
    /// The release in which `payloads` was last shared with an outbox, and under which name.
    shared: Option<(u64, BufferId)>,
    /// It counts in full until it is freed.
    cost: usize,
}

/// The greatest is the one to take from next.
#[derive(Clone, Debug)]
struct RankedRun {
    first: Tag,
    number: u64,
    run: Box<Run>,
}

impl Held {
    pub fn is_empty(&self) -> bool {
        self.bytes == 0
    }

    /// The memory that it takes.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The earliest tag, or FOREVER.
    #[inline(always)]
    pub fn first(&self) -> Tag {
        let closed = self.front.as_ref().map_or(Tag::FOREVER, |ranked| ranked.first);
        self.open.as_ref().map_or(closed, |open| open.first.min(closed))
    }

    #[inline(always)]
    pub fn add(&mut self, message: Message<'_>) {
        let Message { from, port, tag, len, .. } = message;
        if len as usize > COPY_LIMIT && len as usize == message.buffer.len() {
            return self.add_large(HeldMessage { tag, from, port, start: 0, len }, message.buffer);
        }
        let open = match &mut self.open {
            Some(open) if open.has_room_for(tag, len) => open,
            _ => self.open_run(tag),
        };
        open.messages.push(HeldMessage { tag, from, port, start: open.payloads.len() as u32, len });
        open.payloads.extend_from_slice(message.payload());
        open.first = open.first.min(tag);
        self.bytes += MESSAGE_COST + len as usize;
    }

    #[cold]
    fn add_large(&mut self, message: HeldMessage, payload: &Bytes) {
        self.close_open_run();
        self.bytes += RUN_COST + MESSAGE_COST + payload.len();
        self.push_run(vec![message], payload.clone());
    }

    /// Begins a run. One that follows another directly is likely to be as long, and gets its room at once.
    #[cold]
    fn open_run(&mut self, first: Tag) -> &mut Box<OpenRun> {
        let (messages, bytes) = self.open.as_ref().map_or((0, 0), |last| (last.messages.len(), last.payloads.len()));
        self.close_open_run();
        self.bytes += RUN_COST;
        let run = OpenRun { messages: Vec::with_capacity(messages), payloads: Vec::with_capacity(bytes), first };
        self.open.insert(Box::new(run))
    }

    /// Comes before the calls of [`Held::take_first`] that fill one outbox.
    pub fn begin_release(&mut self) {
        self.releases += 1;
    }

    /// Moves the earliest message to `out`. Returns its sender and its cost there.
    #[inline(always)]
    pub fn take_first(&mut self, out: &mut Outbox) -> Option<(FederateId, usize)> {
        if self.open.as_ref().is_some_and(|open| self.front.as_ref().is_none_or(|front| open.first < front.first)) {
            self.close_open_run();
        }
        let ranked = self.front.as_mut()?;
        let run = &mut ranked.run;
        let HeldMessage { tag, from, port, start, len } = run.messages[run.taken];
        let buffer = match run.shared {
            Some((release, buffer)) if release == self.releases => buffer,
            _ => out.delivery_mut().share(&run.payloads),
        };
        out.push(Item::Message { port, tag, payload: Payload { buffer, start, len } });
        run.shared = Some((self.releases, buffer));
        run.taken += 1;
        match run.messages.get(run.taken) {
            Some(next) => {
                ranked.first = next.tag;
                if let Some(mut other) = self.closed.peek_mut()
                    && *other > *ranked
                {
                    mem::swap(&mut *other, ranked);
                }
            }
            None => {
                self.bytes -= run.cost;
                self.front = self.closed.pop();
            }
        }
        Some((from, ITEM_COST + len as usize))
    }

    /// The sender of the earliest message.
    pub fn first_sender(&mut self) -> Option<FederateId> {
        self.close_open_run();
        self.front.as_ref().map(|ranked| ranked.run.messages[ranked.run.taken].from)
    }

    /// Returns how many messages that was.
    pub fn discard_after(&mut self, last: Tag) -> u64 {
        self.close_open_run();
        let mut discarded = 0;
        let mut runs = mem::take(&mut self.closed).into_vec();
        runs.extend(self.front.take());
        runs.retain_mut(|RankedRun { run, .. }| {
            let kept = run.messages.partition_point(|message| message.tag <= last).max(run.taken);
            discarded += (run.messages.len() - kept) as u64;
            run.messages.truncate(kept);
            if kept == run.taken {
                self.bytes -= run.cost;
            }
            kept > run.taken
        });
        self.closed = runs.into();
        self.front = self.closed.pop();
        discarded
    }

    #[inline(never)]
    fn close_open_run(&mut self) {
        if let Some(mut open) = self.open.take() {
            open.messages.sort_by_key(|message| message.tag);
            open.messages.shrink_to_fit();
            open.payloads.shrink_to_fit();
            self.push_run(open.messages, open.payloads.into());
        }
    }

    fn push_run(&mut self, messages: Vec<HeldMessage>, payloads: Bytes) {
        self.runs_closed += 1;
        let cost = RUN_COST + messages.len() * MESSAGE_COST + payloads.len();
        let first = messages[0].tag;
        let run = Box::new(Run { messages, taken: 0, payloads, shared: None, cost });
        self.closed.extend(self.front.take());
        self.closed.push(RankedRun { first, number: self.runs_closed, run });
        self.front = self.closed.pop();
    }
}

impl OpenRun {
    #[inline(always)]
    fn has_room_for(&self, tag: Tag, len: u32) -> bool {
        let count = self.messages.len();
        let fits = (count + 1) * MESSAGE_COST + self.payloads.len() + len as usize <= COPY_LIMIT;
        fits && (count < LEAST_RUN_LEN || self.messages[count - 1].tag <= tag)
    }
}

impl Ord for RankedRun {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        (other.first, other.number).cmp(&(self.first, self.number))
    }
}

impl PartialOrd for RankedRun {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for RankedRun {
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number
    }
}

impl Eq for RankedRun {}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[derive(Clone, Debug)]
    enum Step {
        Add(i64, usize),
        Take,
        DiscardAfter(i64),
    }

    fn step() -> impl Strategy<Value = Step> {
        let size = prop_oneof![9 => 0..40usize, 1 => Just(COPY_LIMIT / 2), 1 => COPY_LIMIT - 1..COPY_LIMIT + 2];
        prop_oneof![
            12 => (0..24i64, size).prop_map(|(time_ns, size)| Step::Add(time_ns, size)),
            8 => Just(Step::Take),
            1 => (0..24i64).prop_map(Step::DiscardAfter),
        ]
    }

    fn add(held: &mut Held, time_ns: i64, payload: &[u8]) {
        let buffer = &Bytes::copy_from_slice(payload);
        let len = payload.len() as u32;
        held.add(Message { from: FederateId(0), port: 0, tag: Tag::at(time_ns), buffer, start: 0, len });
    }

    #[test]
    fn falling_tags_cost_little_more_than_rising_ones() {
        let (mut rising, mut falling) = (Held::default(), Held::default());
        for time_ns in 0..6000 {
            add(&mut rising, time_ns, &[]);
            add(&mut falling, -time_ns, &[]);
        }
        assert!(falling.bytes() < rising.bytes() * 5 / 4);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn it_gives_what_a_stable_sort_would(steps in prop::collection::vec(step(), 0..120)) {
            let (mut held, mut sorted) = (Held::default(), Vec::new());
            let (mut out, mut expected) = (Outbox::default(), Vec::new());
            for (number, step) in (0..).zip(steps.into_iter().chain(vec![Step::Take; 120])) {
                match step {
                    Step::Add(time_ns, size) => {
                        add(&mut held, time_ns, &vec![number; size]);
                        sorted.push((Tag::at(time_ns), vec![number; size]));
                        sorted.sort_by_key(|&(tag, _)| tag);
                    }
                    Step::Take if sorted.is_empty() => prop_assert!(held.is_empty()),
                    Step::Take => {
                        held.take_first(&mut out);
                        expected.push(sorted.remove(0));
                    }
                    Step::DiscardAfter(time_ns) => {
                        let before = sorted.len();
                        sorted.retain(|&(tag, _)| tag <= Tag::at(time_ns));
                        prop_assert_eq!(held.discard_after(Tag::at(time_ns)), (before - sorted.len()) as u64);
                    }
                }
                prop_assert_eq!(held.first(), sorted.first().map_or(Tag::FOREVER, |&(tag, _)| tag));
                prop_assert!(held.bytes() >= sorted.iter().map(|(_, bytes)| bytes.len()).sum());
            }
            let delivery = out.take();
            let released = delivery.items.iter().map(|item| match *item {
                Item::Message { tag, payload, .. } => (tag, delivery.bytes(payload).to_vec()),
                Item::Absent { .. } => unreachable!("no ABS is held"),
            });
            prop_assert!(released.eq(expected));
        }
    }
}
