//! The Rust client, as its users call it.

use std::task::Poll;
use std::thread;
use std::time::Duration;

use tagline_client::hla::{Advance, AsyncFederate, Bounds, FOREVER, Federate, MessageId, Order, Refusal, Request};
use tagline_client::{Error, Options, Result};

use super::script::hla_rti;
use crate::harness::{PATIENCE, Rti, on_tokio, options};

fn sender_and_receiver(flags: &str) -> Result<(Rti, Federate, Federate)> {
    let rti = hla_rti("S; R", flags);
    let (mut sender, mut receiver) =
        (Federate::join(options(rti.address, "S"))?, Federate::join(options(rti.address, "R"))?);
    sender.publish("data")?;
    sender.enable_regulation(1)?;
    receiver.subscribe("data")?;
    receiver.enable_constraint()?;
    Ok((rti, sender, receiver))
}

#[test]
fn a_ring_keeps_in_step() {
    const SIZE: usize = 200;
    async fn member(options: Options, index: usize) -> Result<()> {
        let (mut federate, before) = (AsyncFederate::join(options).await?, (index + SIZE - 1) % SIZE);
        federate.publish(&index.to_string()).await?;
        federate.subscribe(&before.to_string()).await?;
        federate.enable_regulation(1).await?;
        federate.enable_constraint().await?;
        federate.synchronize("ready").await?;
        for time in 1..=20 {
            federate.send(&index.to_string(), time, &(index, time)).await?;
            let step = federate.advance_to(time).await?;
            let values = step.messages.iter().map(|message| message.value()).collect::<Result<Vec<(usize, u64)>>>()?;
            assert_eq!((step.time, values), (time, vec![(before, time)]));
        }
        federate.resign().await
    }
    // All but the first take the seats that have no name.
    let mut rti = hla_rti("F0", &format!("-n {SIZE}"));
    on_tokio(async {
        let ring: tokio::task::JoinSet<_> =
            (0..SIZE).map(|i| member(options(rti.address, &format!("F{i}")), i)).collect();
        ring.join_all().await.into_iter().for_each(Result::unwrap);
    });
    rti.exit().assert_calm();
}

#[test]
fn misuse_is_an_error_at_the_call() -> Result<()> {
    let (mut rti, mut sender, mut receiver) = sender_and_receiver("--set limits.payload=100")?;
    sender.advance_to(10)?;
    let past = Refusal::SendTooEarly { time: 10, promise: 11 };
    assert!(matches!(sender.send("data", 10, &1), Err(Error::Illegal(refusal)) if refusal == past));
    assert!(matches!(sender.send("dta", 11, &1), Err(Error::Illegal(Refusal::NotPublished(_)))));
    assert!(matches!(sender.send_bytes("data", 11, vec![0; 101]), Err(Error::TooLarge { length: 101, limit: 100 })));
    assert!(matches!(sender.advance_to(9), Err(Error::Illegal(Refusal::PastTime { .. }))));
    assert!(matches!(receiver.receive(), Err(Error::Illegal(Refusal::Deaf))));

    let sent = sender.send("data", 20, &1)?;
    sender.retract(sent)?;
    sender.retract(sent)?;
    assert!(matches!(sender.bounds(), Err(Error::Refused(reason)) if reason.contains("retracted before")));
    sender.resign()?;
    assert_eq!(receiver.next_messages(FOREVER)?.messages, []);
    receiver.resign()?;
    rti.exit().assert_calm();
    Ok(())
}

#[test]
fn the_lookahead_in_force_shrinks_as_time_advances() -> Result<()> {
    let (_rti, mut sender, _receiver) = sender_and_receiver("")?;
    sender.set_lookahead(10)?;
    sender.set_lookahead(0)?;
    for (time, lookahead, promise) in [(0, 10, 10), (5, 5, 10), (12, 0, 13)] {
        sender.advance_to(time)?;
        assert_eq!((sender.lookahead(), sender.promise()), (Some(lookahead), Some(promise)));
    }
    Ok(())
}

#[test]
fn a_wait_that_timed_out_can_be_resumed() -> Result<()> {
    let (_rti, mut sender, mut receiver) = sender_and_receiver("")?;
    receiver.request(Request::Advance { kind: Advance::NextMessage, time: 10 })?;
    assert!(receiver.wait_within(Duration::from_millis(1)).is_pending());
    sender.send("data", 3, "three")?;
    sender.advance_to(3)?;
    assert!(matches!(receiver.wait_within(PATIENCE), Poll::Ready(Ok(()))));
    let step = receiver.take_step();
    assert_eq!((step.time, step.messages[0].value()?), (3, "three"));
    Ok(())
}

#[test]
fn a_write_sends_what_waits_for_an_advance_and_can_time_out() -> Result<()> {
    let (_rti, mut sender, mut receiver) = sender_and_receiver("--set limits.backlog=256KiB")?;
    receiver.disable_constraint()?;
    sender.send("data", 3, "three")?;
    assert!(matches!(sender.write_within(PATIENCE), Poll::Ready(Ok(()))));
    assert_eq!(receiver.receive()?.messages[0].value::<&str>()?, "three");

    let is_held_up = |_| {
        sender.request(Request::Send { topic: "data".into(), time: None, payload: vec![0; 1 << 20] }).unwrap();
        sender.write_within(Duration::from_millis(100)).map(Result::unwrap).is_pending()
    };
    assert!((0..200).any(is_held_up), "the sender was never slowed");
    receiver.resign()?;
    assert!(matches!(sender.write_within(PATIENCE), Poll::Ready(Ok(()))));
    Ok(())
}

#[test]
fn a_federate_can_listen_without_advancing() -> Result<()> {
    let (_rti, mut sender, mut receiver) = sender_and_receiver("")?;
    receiver.set_asynchronous_delivery(true)?;
    let sent = sender.send("data", 9, &9)?;
    sender.send("data", None, &0)?;
    assert_eq!(
        receiver.receive()?.messages.iter().map(|m| (m.order, m.time)).collect::<Vec<_>>(),
        [(Order::Receive, None)]
    );
    assert_eq!(receiver.bounds()?, Bounds { galt: Some(1), lits: Some(1) });
    assert_eq!(receiver.advance(Advance::Flush, 5)?.messages[0].time, Some(9));
    sender.retract(sent)?;
    assert_eq!(receiver.receive()?.retracted, [MessageId { sender: "S".into(), serial: sent.serial }]);
    Ok(())
}

#[test]
fn a_slow_receiver_slows_its_sender_and_loses_nothing() -> Result<()> {
    const MESSAGES: u64 = 2000;
    let (mut rti, mut sender, mut receiver) = sender_and_receiver("--set limits.backlog=256KiB")?;
    // All of them would be eight times what the RTI may hold.
    fn payload(time: u64) -> Vec<u8> {
        time.to_le_bytes().repeat(8 << 10)
    }
    let send = |sender: &mut Federate, time| {
        sender.request(Request::Send { topic: "data".into(), time: Some(time), payload: payload(time) })?;
        sender.request(Request::Advance { kind: Advance::Time, time })
    };
    let held_up = (1..MESSAGES).find(|&time| {
        send(&mut sender, time).unwrap();
        sender.wait_within(Duration::from_millis(100)).map(Result::unwrap).is_pending()
    });
    let rest = held_up.expect("the sender was never slowed") + 1..=MESSAGES;
    let sending = thread::spawn(move || {
        sender.wait()?;
        rest.into_iter().try_for_each(|time| send(&mut sender, time).and_then(|_| sender.wait()))?;
        sender.resign()
    });
    for time in 1..=MESSAGES {
        let step = receiver.next_messages(FOREVER)?;
        assert_eq!((step.time, step.messages.len()), (time, 1));
        assert!(step.messages[0].bytes == payload(time));
    }
    sending.join().unwrap().and(receiver.resign())?;
    rti.exit().assert_calm();
    Ok(())
}
