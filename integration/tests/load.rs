//! Large payloads, slow receivers and large federations.

use std::sync::atomic::{AtomicI64, Ordering};
use std::thread;
use std::time::Duration;

use tagline_protocol::Tag;

use crate::harness::{Federate, Rti, START, ms, pattern, settle};

const MIB: usize = 1 << 20;

/// Sends one message from `x` to `y` at `step` milliseconds, and sees it granted.
fn tick(x: &mut Federate, y: &mut Federate, step: i64) {
    x.send(y.id, ms(step), "unrelated");
    x.net(ms(step + 1));
    y.await_tag(ms(step));
    y.expect_message(ms(step), "unrelated");
    y.complete(ms(step), Tag::FOREVER);
}

#[test]
fn payloads_of_any_size_arrive_whole() {
    let (mut rti, [mut sender, mut receiver]) = Rti::started("sender -> receiver", "");
    receiver.net(START);
    for (step, length) in (0..).zip([0, 235, 236, 1024, 1_000_000, 100_000_000]) {
        let payload = pattern(length);
        sender.send(receiver.id, ms(step), &payload);
        let message = receiver.await_message();
        assert!(message.tag == ms(step) && message.payload == payload, "{length} bytes");
    }
    rti.finish([sender, receiver]).assert_calm();
}

#[test]
fn a_stalled_receiver_slows_its_sender_and_nobody_else() {
    const MESSAGES: i64 = 1024;
    let flags = "-d --set limits.dead_host_timeout=1s --set stall_warning=1h";
    let (mut rti, [mut sender, mut receiver, mut x, mut y]) = Rti::started("sender -> receiver; x -> y", flags);
    y.net(START);
    receiver.net(START);
    let (payload, sent, receiver_id) = (pattern(MIB), AtomicI64::new(0), receiver.id);

    thread::scope(|scope| {
        scope.spawn(|| {
            for step in 0..MESSAGES {
                sender.send(receiver_id, ms(step), &payload);
                sender.net(ms(step + 1));
                sent.fetch_add(1, Ordering::Relaxed);
            }
        });
        // The stall outlasts the timeout for a dead host, which a full socket must not be taken for.
        for step in 0..25 {
            thread::sleep(Duration::from_millis(100));
            tick(&mut x, &mut y, step);
        }
        assert!(sent.load(Ordering::Relaxed) < 100);

        for step in 0..MESSAGES {
            receiver.await_tag(ms(step));
            let message = receiver.await_message();
            assert!(message.tag == ms(step) && message.payload == payload);
            receiver.complete(ms(step), Tag::FOREVER);
        }
    });
    if let Some(peak_bytes) = rti.peak_memory_bytes() {
        println!("peak memory: {peak_bytes} bytes");
        assert!(peak_bytes < 64_000_000);
    }
    rti.finish([sender, receiver, x, y]).assert_calm();
}

#[test]
fn small_messages_at_many_tags_stay_within_the_budget_while_their_sender_stands_still() {
    let (rti, [mut sender, mut receiver]) = Rti::started("sender -> receiver", "");
    receiver.net(START);
    sender.net(START);
    let was_slowed = (0..4000).any(|batch| {
        let tags = (0..1000).map(|step| Tag::at(1000 * batch + step));
        let bytes = Vec::from_iter(tags.flat_map(|tag| sender.encode_message(receiver.id, tag, "a small payload")));
        sender.is_held_back(&bytes)
    });
    assert!(was_slowed);
    assert!(rti.peak_memory_bytes().is_none_or(|bytes| bytes < 64_000_000), "{:?}", rti.peak_memory_bytes());
}

#[test]
fn a_payload_that_is_only_announced_takes_no_memory_and_blocks_nobody() {
    let (mut rti, [mut slow, mut x, mut y]) = Rti::started("slow; x -> y", "");
    slow.send_header(y.id, 0, START, 1 << 30);
    slow.write(&pattern(MIB));
    y.net(START);
    (0..10).for_each(|step| tick(&mut x, &mut y, step));

    assert!(rti.peak_memory_bytes().is_none_or(|bytes| bytes < 64_000_000));
    drop(slow);
    rti.finish([x, y]).assert_reports(1, &["federate 0 (slow)"]);
}

#[test]
fn a_cycle_whose_members_all_write_before_they_read_does_not_deadlock() {
    let (mut rti, [mut a, mut b]) = Rti::started("a -> b -> a after 1ms", "--set limits.backlog=64KiB");
    let (payload, a_id, b_id) = (pattern(MIB), a.id, b.id);
    thread::scope(|scope| {
        for (federate, other) in [(&mut a, b_id), (&mut b, a_id)] {
            let payload = &payload;
            scope.spawn(move || {
                federate.enter_first_tag();
                (0..24).for_each(|_| federate.send(other, ms(1), payload));
                federate.net(ms(1));
                federate.await_tag(ms(1));
                assert_eq!(federate.take_message_tags(), [ms(1); 24]);
            });
        }
    });
    rti.finish([a, b]).assert_calm();
}

#[test]
fn a_slow_receivers_backlog_stays_in_the_rti_until_it_confirms() {
    let (mut rti, [mut sender, mut receiver]) = Rti::started("sender -> receiver", "-d");
    receiver.net(START);
    (0..2000).for_each(|step| sender.send(receiver.id, ms(step), "queued"));
    sender.net(Tag::FOREVER);
    settle([&mut sender, &mut receiver]);
    assert!((1..500).contains(&receiver.messages.len()), "{} arrived at once", receiver.messages.len());

    for step in 0..2000 {
        receiver.await_tag(ms(step));
        receiver.expect_message(ms(step), "queued");
        receiver.complete(ms(step), ms(step + 1));
    }
    rti.finish([sender, receiver]).assert_calm();
}

#[test]
fn a_thousand_federates_join_at_once_and_talk_through_a_hub() {
    assert!(rlimit::increase_nofile_limit(4096).unwrap() >= 4096, "this test needs `ulimit -n 4096`");
    let spoke = |index| format!("hub; s{index} -> hub; hub -> s{index} after 1ms");
    let mut rti = Rti::awaiting(&Vec::from_iter((1..1000).map(spoke)).join(";"), "-d");
    let mut federates = Vec::from(rti.start::<1000>());
    let (hub, spokes) = federates.split_first_mut().unwrap();

    hub.net(START);
    spokes.iter_mut().for_each(|spoke| spoke.net(START));
    for step in (0..100).step_by(10) {
        for spoke in &mut *spokes {
            spoke.await_tag(ms(step));
            spoke.send(hub.id, ms(step), spoke.id.0.to_le_bytes());
            spoke.net(ms(step + 10));
        }
        hub.await_tag(ms(step));
        assert_eq!(hub.messages.len(), 999);
        while let Some(message) = hub.messages.pop_front() {
            let sender = tagline_protocol::FederateId(u16::from_le_bytes(message.payload[..].try_into().unwrap()));
            hub.send(sender, ms(step + 1), message.payload);
        }
        hub.complete(ms(step), ms(100));
        for spoke in &mut *spokes {
            spoke.await_tag(ms(step + 1));
            spoke.expect_message(ms(step + 1), spoke.id.0.to_le_bytes());
            spoke.complete(ms(step + 1), ms(step + 10));
        }
    }
    rti.finish(federates).assert_calm();
}
