//! Zero-delay cycles: provisional grants and absent signals.

use tagline_protocol::Tag;

use crate::harness::{Message, Rti, START, ms, settle};

#[test]
fn ping_and_pong_meet_at_every_microstep() {
    let (mut rti, [mut ping, mut pong]) = Rti::started("ping -> pong -> ping", "");
    pong.net(START);
    for round in 0..10 {
        let tag = Tag::new(0, round);
        ping.net(tag);
        ping.await_ptag(tag);
        ping.send(pong.id, tag, [round as u8]);

        pong.await_ptag(tag);
        pong.expect_message(tag, [round as u8]);
        pong.send(ping.id, tag, [round as u8]);
        pong.complete(tag, Tag::FOREVER);

        ping.expect_message(tag, [round as u8]);
        ping.ltc(tag);
    }
    rti.finish([ping, pong]).assert_calm();
}

#[test]
fn a_delayed_edge_beside_a_cycle_draws_a_ptag_from_an_idle_member() {
    const DELAYED_PORT: u16 = 1;
    let stop = ms(1000);
    let (mut rti, [mut a, mut b]) = Rti::started("a -> b -> a", "");
    a.enter_first_tag();
    b.enter_first_tag();
    b.send(a.id, START, "first");
    a.expect_message(START, "first");
    a.send_absent(b.id, START);
    b.expect_absent(START);

    let mut previous = START;
    for tag in (1..=10).map(|step| ms(100 * step)) {
        b.send_header(a.id, DELAYED_PORT, tag, 0);
        b.complete(previous, stop);
        a.complete(previous, stop);

        b.await_ptag(tag);
        b.send_absent(a.id, tag);
        a.await_ptag(tag);
        a.expect_absent(tag);
        assert_eq!(a.await_message(), Message { tag, port: DELAYED_PORT, payload: Vec::new() });
        a.send(b.id, tag, "passed on");
        b.expect_message(tag, "passed on");
        previous = tag;
    }
    rti.finish([a, b]).assert_calm();
}

#[test]
fn a_cycle_member_gets_no_ptag_while_an_outside_upstream_may_still_write() {
    for revises_its_net in [false, true] {
        let (mut rti, [mut p, mut g, mut u]) = Rti::started("p -> g -> p; u -> g", "-d");
        u.net(START);
        g.net(START);
        p.enter_first_tag();
        p.send_absent(g.id, START);
        if revises_its_net {
            g.net(Tag::FOREVER); // Up to LF 0.12 it does so when woken, although it still needs the start tag.
        }
        settle([&mut u, &mut p, &mut g]);
        assert_eq!(g.covered(), Tag::NEVER);

        u.net(ms(10));
        g.await_ptag(START);
        g.expect_absent(START);
        g.send_absent(p.id, START);
        g.net(ms(500));
        p.expect_absent(START);
        p.net(ms(1));
        p.await_ptag(ms(1));
        p.send(g.id, ms(1), "reading");
        g.await_ptag(ms(1));
        g.expect_message(ms(1), "reading");
        rti.finish([p, g, u]).assert_calm();
    }
}

#[test]
fn a_federate_may_be_connected_to_itself() {
    let (mut rti, [mut u]) = Rti::started("u -> u", "");
    u.net(START);
    u.await_ptag(START);
    u.send(u.id, START, "echo");
    u.expect_message(START, "echo");
    u.complete(START, ms(1));
    u.await_grant(ms(1));
    rti.finish([u]).assert_calm();
}

#[test]
fn an_idle_member_gets_its_ptag_once_the_outside_upstream_moves() {
    for scheduler in ["incremental", "matrix"] {
        let (mut rti, [mut u, mut a, mut b]) = Rti::started("u -> a -> b -> a", &format!("-d --scheduler {scheduler}"));
        u.idle_until(ms(10));
        a.idle_until(ms(100));
        b.idle_until(ms(10));
        b.await_ptag(ms(10));
        settle([&mut u, &mut b, &mut a]);
        assert!(a.covered() < ms(10));

        u.net(ms(20));
        a.await_ptag(ms(10));
        a.send_absent(b.id, ms(10));
        b.expect_absent(ms(10));
        rti.finish([u, a, b]).assert_calm();
    }
}

#[test]
fn no_ptag_is_sent_for_a_tag_at_which_nobody_has_an_event() {
    let (mut rti, [mut a, mut b]) = Rti::started("a -> b -> a", "");
    a.enter_first_tag();
    b.enter_first_tag();
    a.ltc(START);
    b.ltc(START);
    settle([&mut a, &mut b]);
    assert_eq!((a.provisional, b.provisional), (START, START));
    rti.finish([a, b]).assert_calm();
}

#[test]
fn a_member_that_waits_on_a_departed_peer_is_released_by_a_tag_equal_to_its_ptag() {
    let (mut rti, [mut a, mut b]) = Rti::started("a -> b -> a", "");
    a.enter_first_tag();
    b.enter_first_tag();
    assert_eq!(a.granted, Tag::NEVER);

    b.resign();
    a.await_tag(START);
    rti.finish([a]).assert_calm();
}
