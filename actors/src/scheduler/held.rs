//! Messages that wait their turn. They mostly come in rising order, so they are stored as they
//! come, in runs, and merged on the way out.

use std::cmp::Ordering;
use std::collections::binary_heap::PeekMut;
use std::collections::{BinaryHeap, VecDeque};
use std::mem;

use tagline_protocol::Tag;

use crate::Rope;
use crate::rope::COPY_LIMIT;

/// What a run and a message cost beyond their bytes.
const RUN_COST: usize = 256;
pub const MESSAGE_COST: usize = size_of::<(Tag, usize)>();
/// A sender has one rising sequence for each delay among its connections.
const OPEN_RUNS: usize = 8;

/// Gives up its messages in tag order, and those of one tag in the order in which they came.
#[derive(Clone, Debug, Default)]
pub struct Held {
    closed: BinaryHeap<Entry>,
    /// The latest runs, oldest first, which may still grow. Their last tags fall.
    open: Vec<Run>,
    runs_closed: u64,
    bytes: usize,
}

/// Either one large message or small ones in one chunk.
#[derive(Clone, Debug, Default)]
struct Run {
    /// Never empty: the tag and size of each message that is left.
    messages: VecDeque<(Tag, usize)>,
    frames: Rope,
    taken: usize,
    /// It counts in full until it is freed.
    cost: usize,
}

/// The greatest is the one to take from next.
#[derive(Clone, Debug)]
struct Entry {
    first: Tag,
    number: u64,
    run: Box<Run>,
}

impl Held {
    pub fn is_empty(&self) -> bool {
        self.bytes == 0
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The earliest tag, or FOREVER.
    #[inline]
    pub fn first(&self) -> Tag {
        let closed = self.closed.peek().map_or(Tag::FOREVER, |entry| entry.first);
        self.open.iter().map(Run::first).fold(closed, Tag::min)
    }

    /// Returns where to put the `size` bytes of the message.
    #[inline]
    pub fn add(&mut self, tag: Tag, size: usize) -> &mut Rope {
        let mut place = self.open.iter().position(|run| run.last() <= tag).unwrap_or(self.open.len());
        if self.open.get(place).map_or(place == OPEN_RUNS, |run| run.frames.len() + size > COPY_LIMIT) {
            self.close_runs();
            place = 0;
        }
        let mut cost = size + MESSAGE_COST;
        if place == self.open.len() {
            self.open.reserve_exact(1);
            self.open.push(Run::default());
            cost += RUN_COST;
        }
        let run = &mut self.open[place];
        run.messages.push_back((tag, size));
        run.cost += cost;
        self.bytes += cost;
        &mut run.frames
    }

    /// Moves the earliest message to `out`, and returns its size.
    #[inline]
    pub fn take_first(&mut self, out: &mut Rope) -> usize {
        if self.open.len() > 1 {
            self.close_runs();
        }
        let open_first = self.open.first().map_or(Tag::FOREVER, Run::first);
        if let Some(mut entry) = self.closed.peek_mut().filter(|entry| entry.first <= open_first) {
            let size = entry.run.take_first(out);
            match entry.run.messages.front() {
                Some(&(next, _)) => entry.first = next,
                None => self.bytes -= PeekMut::pop(entry).run.cost,
            }
            return size;
        }
        let size = self.open.first_mut().map_or(0, |run| run.take_first(out));
        self.bytes -= self.open.pop_if(|run| run.messages.is_empty()).map_or(0, |run| run.cost);
        size
    }

    pub fn discard_after(&mut self, last: Tag) {
        // What is added next must not land behind the bytes of a message that is discarded.
        self.close_runs();
        let mut entries = mem::take(&mut self.closed).into_vec();
        entries.retain_mut(|Entry { run, .. }| {
            run.messages.retain(|&(tag, _)| tag <= last);
            self.bytes -= if run.messages.is_empty() { run.cost } else { 0 };
            !run.messages.is_empty()
        });
        self.closed = entries.into();
    }

    fn close_runs(&mut self) {
        for run in self.open.drain(..) {
            self.runs_closed += 1;
            self.closed.push(Entry { first: run.first(), number: self.runs_closed, run: Box::new(run) });
        }
    }
}

impl Run {
    fn first(&self) -> Tag {
        self.messages[0].0
    }

    fn last(&self) -> Tag {
        self.messages[self.messages.len() - 1].0
    }

    #[inline]
    fn take_first(&mut self, out: &mut Rope) -> usize {
        let (_, size) = self.messages.pop_front().expect("a run is never empty");
        if size > COPY_LIMIT {
            out.append(mem::take(&mut self.frames));
        } else {
            out.extend(&self.frames.tail()[self.taken..][..size]);
            self.taken += size;
        }
        size
    }
}

impl Ord for Entry {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        (other.first, other.number).cmp(&(self.first, self.number))
    }
}

impl PartialOrd for Entry {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number
    }
}

impl Eq for Entry {}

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
        let size = prop_oneof![9 => 1..40usize, 1 => Just(COPY_LIMIT / 2), 1 => COPY_LIMIT - 1..COPY_LIMIT + 2];
        prop_oneof![
            12 => (0..24i64, size).prop_map(|(time_ns, size)| Step::Add(time_ns, size)),
            8 => Just(Step::Take),
            1 => (0..24i64).prop_map(Step::DiscardAfter),
        ]
    }

    #[test]
    fn a_few_delays_cost_no_more_than_one() {
        let mut held = Held::default();
        for time_ns in (0..1000).flat_map(|now_ns| [now_ns + 2_000_000, now_ns + 1_000_000, now_ns]) {
            held.add(Tag::at(time_ns), 29).extend(&[0; 29]);
        }
        assert!(held.bytes() < 3000 * 2 * 29);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn it_gives_what_a_stable_sort_would(steps in prop::collection::vec(step(), 0..120)) {
            let (mut held, mut sorted) = (Held::default(), Vec::new());
            for (number, step) in (0..).zip(steps.into_iter().chain(vec![Step::Take; 120])) {
                match step {
                    Step::Add(time_ns, size) => {
                        held.add(Tag::at(time_ns), size).extend(&vec![number; size]);
                        sorted.push((Tag::at(time_ns), vec![number; size]));
                        sorted.sort_by_key(|&(tag, _)| tag);
                    }
                    Step::Take if sorted.is_empty() => prop_assert!(held.is_empty()),
                    Step::Take => {
                        let (mut out, (_, expected)) = (Rope::default(), sorted.remove(0));
                        prop_assert_eq!(held.take_first(&mut out), expected.len());
                        prop_assert!(out.chunks().collect::<Vec<_>>().concat() == expected);
                    }
                    Step::DiscardAfter(time_ns) => {
                        held.discard_after(Tag::at(time_ns));
                        sorted.retain(|&(tag, _)| tag <= Tag::at(time_ns));
                    }
                }
                prop_assert_eq!(held.first(), sorted.first().map_or(Tag::FOREVER, |&(tag, _)| tag));
                prop_assert!(held.bytes() >= sorted.iter().map(|(_, bytes)| bytes.len()).sum());
            }
        }
    }
}
