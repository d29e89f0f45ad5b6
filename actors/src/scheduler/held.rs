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
const MESSAGE_COST: usize = size_of::<(Tag, usize)>();

/// Gives up its messages in tag order, and those of one tag in the order in which they came.
#[derive(Clone, Debug, Default)]
pub struct Held {
    closed: BinaryHeap<Entry>,
    /// The latest run, which may still grow.
    open: Option<Box<Run>>,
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
        self.open.as_ref().map_or(closed, |run| run.first().min(closed))
    }

    /// Returns where to put the `size` bytes of the message.
    #[inline]
    pub fn add(&mut self, tag: Tag, size: usize) -> &mut Rope {
        let takes_it = |run: &Run| run.frames.len() + size <= COPY_LIMIT && run.last() <= tag;
        if !self.open.as_deref().is_none_or(takes_it) {
            self.close_run();
        }
        let cost = size + MESSAGE_COST + if self.open.is_none() { RUN_COST } else { 0 };
        let run = self.open.get_or_insert_default();
        run.messages.push_back((tag, size));
        run.cost += cost;
        self.bytes += cost;
        &mut run.frames
    }

    /// Moves the earliest message to `out`, and returns its size.
    #[inline]
    pub fn take_first(&mut self, out: &mut Rope) -> usize {
        let open_first = self.open.as_ref().map_or(Tag::FOREVER, |run| run.first());
        if let Some(mut entry) = self.closed.peek_mut().filter(|entry| entry.first <= open_first) {
            let size = entry.run.take_first(out);
            match entry.run.messages.front() {
                Some(&(next, _)) => entry.first = next,
                None => self.bytes -= PeekMut::pop(entry).run.cost,
            }
            return size;
        }
        let size = self.open.as_mut().map_or(0, |run| run.take_first(out));
        self.bytes -= self.open.take_if(|run| run.messages.is_empty()).map_or(0, |run| run.cost);
        size
    }

    pub fn discard_after(&mut self, last: Tag) {
        // What is added next must not land behind the bytes of a message that is discarded.
        self.close_run();
        let mut entries = mem::take(&mut self.closed).into_vec();
        entries.retain_mut(|Entry { run, .. }| {
            run.messages.retain(|&(tag, _)| tag <= last);
            self.bytes -= if run.messages.is_empty() { run.cost } else { 0 };
            !run.messages.is_empty()
        });
        self.closed = entries.into();
    }

    fn close_run(&mut self) {
        if let Some(run) = self.open.take() {
            self.runs_closed += 1;
            self.closed.push(Entry { first: run.first(), number: self.runs_closed, run });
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
            12 => (0..8i64, size).prop_map(|(time_ns, size)| Step::Add(time_ns, size)),
            8 => Just(Step::Take),
            1 => (0..8i64).prop_map(Step::DiscardAfter),
        ]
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
