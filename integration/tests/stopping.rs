//! Stop votes, and the ways in which a run ends well.

use tagline_protocol::Tag;
use tagline_protocol::lf::{FromFederate, ToFederate};

use crate::harness::{Federate, Rti, START, ms, settle};

#[test]
fn the_stop_tag_is_the_latest_that_anyone_names() {
    let (mut rti, [mut a, mut b, mut c]) = Rti::started("a; b; c", "");
    a.request_stop(ms(10));
    b.vote(ms(30));
    c.request_stop(ms(20)); // A request that crosses the RTI's stands for a reply.

    assert_eq!([&mut a, &mut b, &mut c].map(Federate::await_stop), [ms(30); 3]);
    rti.finish([a, b, c]).assert_calm();
}

#[test]
fn a_vote_does_not_wait_for_those_who_leave() {
    let stop = ms(2000).successor();
    let (mut rti, [mut b, mut a, c]) = Rti::started("b -> a; c", "");
    c.resign();
    b.idle_until(ms(2000));
    b.request_stop(stop);
    a.expect(ToFederate::StopRequest(a.absolute(stop)));
    a.resign();

    assert_eq!(b.await_stop(), stop);
    rti.finish([b]).assert_calm();
}

#[test]
fn last_words_at_a_negotiated_stop_arrive_before_the_receiver_may_run_it() {
    let (mut rti, [mut sender, mut relay, mut receiver]) = Rti::started("sender -> relay -> receiver", "-d");
    sender.idle_until(ms(10_000));
    relay.idle_until(Tag::FOREVER);
    receiver.idle_until(ms(100));
    receiver.await_tag(ms(100));
    let stop = ms(100).successor();
    receiver.request_stop(stop);
    sender.vote(START);
    relay.vote(START);

    let mut upstream = sender;
    for mut federate in [relay, receiver] {
        assert_eq!(upstream.await_stop(), stop);
        upstream.net(stop);
        settle([&mut upstream, &mut federate]);
        let knows_stop = federate.signals.contains(&ToFederate::StopGranted(federate.absolute(stop)));
        assert!(!knows_stop || federate.covered() < stop, "federate {} would end too soon", federate.id);

        federate.granted = federate.granted.min(stop.predecessor()); // It has not acted on that grant.
        upstream.send(federate.id, stop, "last words");
        upstream.resign();
        federate.expect_message(stop, "last words");
        upstream = federate;
    }
    assert_eq!(upstream.await_stop(), stop);
    rti.finish([upstream]).assert_calm();
}

#[test]
fn python_federates_end_normally_without_resigning() {
    for leave in [drop, Federate::reset] {
        let (mut rti, [mut a, mut b, unconnected]) = Rti::started("a -> b; unconnected", "");
        a.idle_until(ms(10));
        b.idle_until(ms(10));
        a.send(b.id, ms(10), "last");
        a.net(Tag::FOREVER);
        leave(a);
        b.await_tag(ms(10));
        b.expect_message(ms(10), "last");
        b.complete(ms(10), Tag::FOREVER);
        leave(b);
        leave(unconnected);
        rti.exit().assert_calm();
    }
}

#[test]
fn what_a_federate_does_after_resigning_is_no_error_and_stalls_nobody() {
    let (mut rti, [mut lingers, mut resets, mut b]) = Rti::started("lingers; resets; lingers -> b; resets -> b", "");
    lingers.say(FromFederate::Resign);
    lingers.net(Tag::FOREVER);
    resets.say(FromFederate::Resign);
    resets.reset();

    b.idle_until(ms(10));
    b.await_tag(ms(10));
    // The RTI exits although one socket stays open.
    rti.finish([b]).assert_calm();
}

#[test]
fn a_senders_input_is_read_to_its_end_after_a_write_to_it_has_failed() {
    let flags = "-d --set limits.backlog=4KiB";
    let (mut rti, [mut first, mut middle, mut last]) = Rti::started("first -> middle -> last", flags);
    first.idle_until(ms(2000));
    middle.idle_until(ms(1));
    last.idle_until(Tag::FOREVER);
    middle.await_tag(ms(1000));

    // `last` confirms nothing yet, so back-pressure leaves most of this in the socket.
    let tags: Vec<_> = (1..=1000).map(ms).collect();
    let mut bytes = Vec::new();
    for &tag in &tags {
        FromFederate::Net(middle.absolute(tag)).encode(&mut bytes);
        bytes.extend(middle.encode_message(last.id, tag, "unread"));
    }
    FromFederate::Resign.encode(&mut bytes);
    middle.write(&bytes);
    let middle_id = middle.id;
    middle.reset();
    first.send(middle_id, ms(2000), "meets the reset");
    settle([&mut first, &mut last]);
    assert!(last.covered() < ms(1000));

    for &tag in &tags {
        last.await_tag(tag);
        last.expect_message(tag, "unread");
        last.complete(tag, Tag::FOREVER);
    }
    rti.finish([first, last]).assert_calm();
}

#[test]
fn a_message_beyond_the_stop_tag_is_no_work_that_a_python_federate_left_undone() {
    let (mut rti, [mut a, mut b]) = Rti::started("a -> b after 9ms", "");
    a.idle_until(ms(1));
    b.idle_until(Tag::FOREVER);
    a.send(b.id, ms(10), "too late");
    b.expect_message(ms(10), "too late");
    a.request_stop(ms(1).successor());
    b.vote(START);
    assert_eq!([&mut a, &mut b].map(Federate::await_stop), [ms(1).successor(); 2]);

    drop(b);
    rti.finish([a]).assert_calm();
}
