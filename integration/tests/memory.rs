//! The RTI keeps to twice `limits.backlog` plus the largest message.

use std::thread;

use tagline_protocol::{FederateId, Tag};

use crate::harness::{Federate, Rti, START, ms, pattern, settle};

const MIB: usize = 1 << 20;
const SOURCES: usize = 8;

/// An RTI with a backlog of 1 MiB, whose federate 0 is a sink for all the others.
fn fan_in() -> (Rti, Federate, Vec<Federate>) {
    let plan = (0..SOURCES).fold(String::from("sink"), |plan, source| format!("{plan}; source{source} -> sink"));
    let (rti, [mut sink, sources @ ..]) = Rti::started::<{ SOURCES + 1 }>(&plan, "--set limits.backlog=1MiB");
    sink.net(START);
    (rti, sink, sources.into())
}

/// Writes one batch after another until the RTI stops reading. Returns whether it did.
fn is_slowed(source: &mut Federate, batches: i64, batch: impl Fn(&Federate, i64) -> Vec<u8>) -> bool {
    (0..batches).any(|number| {
        let bytes = batch(source, number);
        source.is_held_back(&bytes)
    })
}

#[track_caller]
fn assert_grew_at_most(rti: &Rti, before: Option<u64>, bytes: usize) {
    if let Some((before, after)) = before.zip(rti.peak_memory_bytes()) {
        assert!(after - before <= bytes as u64, "it grew by {} bytes", after - before);
    }
}

#[test]
fn messages_with_falling_tags_stay_within_the_bound() {
    let (rti, sink, mut sources) = fan_in();
    let before = rti.peak_memory_bytes();
    thread::scope(|scope| {
        for source in &mut sources {
            source.net(ms(1));
            scope.spawn(|| {
                let falling = |source: &Federate, batch: i64| {
                    let tags = (0..1000).map(|step| ms(1_000_000_000 - 1000 * batch - step));
                    tags.flat_map(|tag| source.encode_message(FederateId(0), tag, "")).collect()
                };
                assert!(is_slowed(source, 10_000, falling));
            });
        }
    });
    // The margin is for the read buffer and for code that is paged in.
    assert_grew_at_most(&rti, before, 2 * MIB + 2 * MIB);
    drop(sink);
}

#[test]
fn large_messages_for_one_tag_take_turns() {
    let (mut rti, mut sink, sources) = fan_in();
    let before = rti.peak_memory_bytes();
    let payload = pattern(16 * MIB);
    thread::scope(|scope| {
        for mut source in sources {
            let payload = &payload;
            scope.spawn(move || {
                source.send(FederateId(0), START, payload);
                source.resign();
            });
        }
        for _ in 0..SOURCES {
            assert!(sink.await_message().payload == payload);
        }
    });
    // An allocator may keep one message's memory while it hands out the next one's.
    assert_grew_at_most(&rti, before, 3 * payload.len());
    sink.await_tag(START);
    sink.ltc(START);
    rti.finish([sink]).assert_calm();
}

#[test]
fn a_sender_that_stops_inside_a_large_message_does_not_keep_out_another() {
    let (mut rti, [mut stopped, mut source, mut sink]) = Rti::started("stopped; source -> sink", "");
    let payload = pattern(16 * MIB);
    stopped.send_header(sink.id, 0, START, 4 * payload.len());
    stopped.write(&payload);
    sink.net(START);
    source.send(sink.id, START, &payload);
    assert!(sink.await_message().payload == payload);
    drop(stopped);
    rti.finish([source, sink]).assert_reports(1, &["federate 0 (stopped)"]);
}

#[test]
fn a_source_that_runs_flat_out_into_a_long_delay_is_slowed() {
    let hour_ms = 3_600_000;
    let (rti, [mut source, mut sink]) = Rti::started("source -> sink after 1h", "--set limits.backlog=1MiB");
    source.net(ms(5000));
    sink.idle_until(ms(hour_ms + 1));
    sink.await_tag(ms(hour_ms + 1));
    settle([&mut source, &mut sink]);
    let before = rti.peak_memory_bytes();
    let mut reader = sink.socket.try_clone().unwrap();
    thread::spawn(move || std::io::copy(&mut reader, &mut std::io::sink()));
    let ticks = |source: &Federate, batch: i64| {
        let mut bytes = Vec::new();
        for step in 5000 + 1000 * batch..6000 + 1000 * batch {
            tagline_protocol::lf::FromFederate::Net(source.absolute(ms(step))).encode(&mut bytes);
            bytes.extend(source.encode_message(FederateId(1), ms(hour_ms + step), ""));
        }
        bytes
    };
    assert!(is_slowed(&mut source, 3000, ticks));
    assert_grew_at_most(&rti, before, 2 * MIB + 2 * MIB);
}

#[test]
fn a_receiver_that_waits_for_another_sender_is_sent_few_large_messages() {
    let (mut rti, [mut camera, mut fusion, mut planner]) =
        Rti::started("camera -> fusion; planner -> fusion", "--set limits.backlog=1GiB");
    fusion.net(START);
    planner.net(START);
    let frame = pattern(4 * MIB);
    for step in 0..8 {
        camera.send(fusion.id, ms(step), &frame);
    }
    camera.net(Tag::FOREVER);
    settle([&mut camera, &mut fusion]);
    assert_eq!(fusion.take_message_tags(), [ms(0), ms(1)]);

    planner.net(Tag::FOREVER);
    for step in 2..8 {
        fusion.ltc(ms(step - 1));
        assert_eq!(fusion.await_message().tag, ms(step));
    }
    fusion.ltc(ms(7));
    rti.finish([camera, planner, fusion]).assert_calm();
}
