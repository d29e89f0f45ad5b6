use tagline_protocol::hla::ieee::ExceptionKind::*;
use tagline_protocol::hla::ieee::{SupportCall, SynchronizationCall};

use super::*;
use crate::flow::HARD_LIMIT_FACTOR;

/// A regulator with lookahead 1 owns a car, which a constrained federate knows.
fn regulator_and_constrained() -> (World, FederateId, FederateId, ObjectHandle) {
    let (mut world, [r, c]) = World::new();
    world.subscribe(c, "Vehicle.Car", "Speed Colour");
    let car = world.register_car(r);
    world.regulate(r, 1);
    world.constrain(c);
    (world, r, c, car)
}

fn retraction(reply: Reply) -> TimeCall {
    let Reply::Sent(Some(handle)) = reply else { panic!("{reply:?} cannot be retracted") };
    TimeCall::Retract(handle)
}

#[test]
fn an_update_is_split_by_the_order_of_its_attributes() {
    let (mut world, r, c, car) = regulator_and_constrained();
    world.refuse(r, world.update(car, "Speed", Some(0)), InvalidLogicalTime);
    world.call(r, world.update(car, "Speed Colour", Some(5)));
    world.expect(c, "");
    world.advance(c, 9);
    world.expect(c, "reflect Colour ~5");
    world.refuse(c, TimeCall::Advance { kind: Advance::Time, time: 10 }, InTimeAdvancingState);
    world.advance(r, 9);
    world.expect(c, "reflect Speed @5; Grant(9)");
}

#[test]
fn an_object_is_known_until_the_time_of_its_removal_and_later_updates_are_counted() {
    let (mut world, r, c, object) = regulator_and_constrained();
    world.call(r, world.update(object, "Speed", Some(3)));
    world.call(r, world.update(object, "Speed", Some(7)));
    world.call(r, ObjectCall::Delete { object, tag: Bytes::new(), time: Some(5) });
    world.resign(r, ResignAction::NoAction);
    world.advance(c, 4);
    world.call(c, SupportCall::ObjectName(object));
    world.advance(c, 9);
    world.expect(c, "reflect Speed @3; Grant(4); remove @5; Grant(9)");
    world.refuse(c, SupportCall::ObjectName(object), ObjectInstanceNotKnown);
    world.resign(c, ResignAction::NoAction);
    assert_eq!(world.undelivered, Undelivered { object_removed: 1, ..Undelivered::default() });
}

#[test]
fn a_retracted_message_vanishes_or_is_called_back_and_a_retracted_deletion_is_undone() {
    let (mut world, r, c, object) = regulator_and_constrained();
    let queued = retraction(world.call(r, world.update(object, "Speed", Some(3))));
    world.call(r, queued);
    world.refuse(r, queued, MessageCanNoLongerBeRetracted);
    let deletion = retraction(world.call(r, ObjectCall::Delete { object, tag: Bytes::new(), time: Some(5) }));
    world.call(c, TimeCall::Advance { kind: Advance::Flush, time: 9 });
    world.call(r, deletion);
    world.expect(c, "remove @5; FlushGrant { time: 1, optimistic: 5 }; retracted; discover Car");
    world.call(r, world.update(object, "Speed", Some(3)));
}

#[test]
fn float_time_adds_as_the_federate_does_and_closes_exactly_one_instant() {
    let (mut world, [r, c]) = World::with(module(), TimeType::Float);
    world.regulate(r, 0.2_f64.to_bits());
    world.constrain(c);
    world.advance(r, 0.1_f64.to_bits());
    let promise = (0.1_f64 + 0.2).to_bits();
    assert_eq!(world.call(r, TimeCall::QueryLookahead), Reply::Time(Some(0.2_f64.to_bits())));
    assert_eq!(world.call(c, TimeCall::QueryGalt), Reply::Time(Some(promise)));
    world.advance(c, promise - 1);
    assert_eq!(world.heard(c), [Callback::Grant(promise - 1)]);
    world.advance(c, promise);
    world.expect(c, "");
    world.advance(r, f64::MAX.to_bits());
    assert_eq!(world.heard(c), [Callback::Grant(promise)]);
}

#[test]
fn a_regulator_goes_on_regulating_while_it_waits_to_be_constrained() {
    let (mut world, [slow, ahead]) = World::new();
    let car = world.register_car(ahead);
    world.subscribe(slow, "Vehicle.Car", "Speed");
    world.regulate(slow, 1);
    world.regulate(ahead, 1);
    world.advance(ahead, 9);
    world.call(ahead, TimeCall::EnableConstraint);
    world.refuse(ahead, TimeCall::DisableConstraint, TimeConstrainedIsNotEnabled);
    world.call(ahead, TimeCall::ModifyLookahead(3));
    world.refuse(ahead, world.update(car, "Speed", Some(11)), InvalidLogicalTime);
    retraction(world.call(ahead, world.update(car, "Speed", Some(12))));
    world.call(ahead, TimeCall::DisableRegulation);
    world.advance(slow, 8);
    world.expect(ahead, "Grant(9); ConstraintEnabled(9)");
}

#[test]
fn a_federate_does_not_regulate_while_it_waits_to() {
    let (mut world, r, c, _) = regulator_and_constrained();
    world.regulate(c, 5);
    world.call(r, TimeCall::DisableRegulation);
    world.constrain(r);
    // The slowest regulator is assured of more than LBTS, and the newcomer must wait for that.
    let other = world.join(HlaProtocol::Ieee, false);
    world.regulate(other, 50);
    assert_eq!(world.call(c, TimeCall::QueryGalt), Reply::Time(Some(50)));
    let car = world.register_car(r);
    world.call(r, TimeCall::EnableRegulation(1));
    world.expect(r, "");
    assert_eq!(world.call(r, world.update(car, "Speed", Some(2))), Reply::Sent(None));
    world.refuse(r, TimeCall::DisableRegulation, TimeRegulationIsNotEnabled);
    world.refuse(r, TimeCall::ModifyLookahead(2), TimeRegulationIsNotEnabled);
    world.call(r, TimeCall::DisableConstraint);
    world.expect(r, "RegulationEnabled(49)");
}

#[test]
fn deletions_that_wait_count_against_their_sender() {
    let (mut world, r, c, _) = regulator_and_constrained();
    // The receiver waits for the sender, which so cannot be paused.
    world.advance(c, 9);
    let hard_limit = Settings::default().limits.backlog as usize * HARD_LIMIT_FACTOR;
    let tag = Bytes::from(vec![0; hard_limit / 100]);
    for count in 0..=100 {
        assert!(world.expelled.is_empty(), "after {count} deletions");
        let object = world.register_car(r);
        world.call(r, ObjectCall::Delete { object, tag: tag.clone(), time: Some(5) });
    }
    assert_eq!(world.expelled, [r]);
}

#[test]
fn time_starts_again_only_once_everyone_has_left() {
    let (mut world, [first, second]) = World::new();
    world.regulate(first, 1);
    world.advance(first, 9);
    world.resign(first, ResignAction::NoAction);
    world.call(second, TimeCall::EnableRegulation(1));
    world.expect(second, "RegulationEnabled(9)");
    world.resign(second, ResignAction::NoAction);
    let third = world.join(HlaProtocol::Ieee, false);
    world.call(third, TimeCall::EnableRegulation(1));
    world.expect(third, "RegulationEnabled(0)");
}

#[test]
fn a_point_waits_for_its_set_or_for_everyone_with_late_joiners() {
    let (mut world, [a, b, c]) = World::new();
    let register = |label: &str, members: &[FederateId]| SynchronizationCall::Register {
        label: label.into(),
        tag: Bytes::new(),
        members: members.iter().copied().map(handle).collect(),
    };
    let achieve = |label: &str, successfully| SynchronizationCall::Achieve { label: label.into(), successfully };
    world.call(a, register("pair", &[b, c]));
    world.call(a, register("pair", &[]));
    world.call(a, register("absent", &[FederateId(9)]));
    world.expect(a, "registered pair; LabelNotUnique; MemberNotJoined");
    world.refuse(a, achieve("pair", true), SynchronizationPointLabelNotAnnounced);
    world.refuse(a, achieve(" ", true), SynchronizationPointLabelNotAnnounced);
    world.call(a, register("all", &[]));
    let late = world.join(HlaProtocol::Ieee, false);
    world.call(b, achieve("pair", false));
    world.resign(c, ResignAction::NoAction);
    for federate in [a, b] {
        world.call(federate, achieve("all", true));
    }
    world.expect(b, "announced pair; announced all; synchronized pair, 1 failed");
    world.call(late, achieve("all", true));
    world.expect(late, "announced all; synchronized all, 0 failed");
}

#[test]
fn a_listed_federate_that_only_listens_gets_what_was_sent_before_it_came() {
    let mut world = World::gathering(module(), TimeType::Integer);
    let sender = world.join(HlaProtocol::Ieee, true);
    let car = world.register_car(sender);
    world.call(sender, world.update(car, "Speed", None));
    world.advance(sender, 1);
    let viewer = world.join(HlaProtocol::Ieee, true);
    world.post(HlaInput::Complete);
    world.subscribe(viewer, "Vehicle", "Speed");
    world.expect(sender, "");
    world.effects.uptime += Duration::from_secs(1);
    world.settle();
    world.expect(viewer, "discover Vehicle; reflect Speed");
    world.expect(sender, "Grant(1)");
}
