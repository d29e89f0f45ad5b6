//! Keeping a federate quiet when nobody needs its NETs.

use tagline_protocol::Tag;

use crate::harness::{Federate, Rti, ms, settle};

/// A federate with no upstream, which skips NETs as a stock one does.
struct Source {
    federate: Federate,
    threshold: Tag,
    skipped: Option<Tag>,
    nets: usize,
    dnets: usize,
}

impl Source {
    fn new(federate: Federate) -> Self {
        Self { federate, threshold: Tag::NEVER, skipped: None, nets: 0, dnets: 0 }
    }

    /// Moves on to `tag`, slowly enough to hear the RTI's answer.
    fn tick(&mut self, tag: Tag) {
        self.skipped = Some(tag);
        self.report();
        self.listen();
    }

    fn listen(&mut self) {
        settle([&mut self.federate]);
        while let Some(threshold) = self.federate.dnets.pop_front() {
            (self.threshold, self.dnets) = (threshold, self.dnets + 1);
            self.report();
        }
    }

    fn report(&mut self) {
        if let Some(tag) = self.skipped.take_if(|&mut tag| tag > self.threshold) {
            self.federate.net(tag);
            self.nets += 1;
        }
    }
}

/// Returns how many NETs the sender sent and how many DNETs it got.
fn run_sparse_sender(flags: &str) -> (usize, usize) {
    let (mut rti, [sender, mut receiver]) = Rti::started("sender -> receiver", flags);
    let mut sender = Source::new(sender);
    (0..=1).for_each(|step| sender.tick(ms(10 * step)));
    receiver.idle_until(ms(2000));

    (2..=50).for_each(|step| sender.tick(ms(10 * step)));
    sender.federate.send(receiver.id, ms(500), "rare");
    sender.threshold = sender.threshold.min(ms(500));
    sender.tick(ms(510));
    receiver.await_tag(ms(500));
    receiver.expect_message(ms(500), "rare");
    receiver.complete(ms(500), ms(2000));

    (52..=201).for_each(|step| sender.tick(ms(10 * step)));
    receiver.await_tag(ms(2000));
    let counts = (sender.nets, sender.dnets + receiver.dnets.len());
    rti.finish([sender.federate, receiver]).assert_calm();
    counts
}

#[test]
fn a_sparse_sender_is_kept_quiet_and_its_message_is_not_held_up() {
    let (nets, dnets) = run_sparse_sender("");
    assert!(nets < 20 && dnets < 10, "{nets} NETs and {dnets} DNETs");
}

#[test]
fn no_dnet_is_sent_when_it_is_disabled_or_would_kill_the_federates() {
    assert_eq!(run_sparse_sender("--disable_dnet"), (202, 0));
    assert_eq!(run_sparse_sender("--lf-version 0.9"), (202, 0));
}

#[test]
fn a_quieted_source_is_drawn_out_for_a_cycle_among_its_downstreams() {
    let (mut rti, [source, mut sink, mut a, mut b]) = Rti::started("source -> sink; source -> a -> b -> a", "");
    let mut source = Source::new(source);
    (0..=1).for_each(|step| source.tick(ms(step)));
    [&mut sink, &mut a, &mut b].into_iter().for_each(|federate| federate.idle_until(ms(900)));
    (2..=50).for_each(|step| source.tick(ms(step)));
    assert!(source.skipped.is_some());

    b.net(ms(40)); // A physical action undercuts its NET.
    b.round_trip();
    source.listen();
    a.await_ptag(ms(40));
    b.await_ptag(ms(40));
    rti.finish([source.federate, sink, a, b]).assert_calm();
}
