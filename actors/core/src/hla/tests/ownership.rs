use tagline_protocol::hla::ieee::ExceptionKind::*;
use tagline_protocol::hla::ieee::OwnershipCall::*;

use super::*;

const NO_TAG: Bytes = Bytes::new();

/// The first owns a car, which the others know and could own.
fn rivals() -> (World, [FederateId; 3], ObjectHandle, impl Fn() -> Attributes) {
    let (mut world, federates) = World::new();
    let car = world.register_car(federates[0]);
    for federate in federates {
        world.publish(federate, "Vehicle.Car", "Position Speed");
        world.subscribe(federate, "Vehicle.Car", "Speed");
        world.heard(federate);
    }
    let speed = world.attributes("Speed");
    (world, federates, car, move || speed.clone())
}

#[test]
fn an_unowned_attribute_is_offered_and_goes_to_the_first_who_asks() {
    let (mut world, [a, b, c], object, speed) = rivals();
    world.call(b, AcquireIfAvailable { object, attributes: speed(), tag: NO_TAG });
    world.call(a, Divest { object, attributes: world.attributes("Speed Colour"), tag: NO_TAG });
    world.call(b, AcquireIfAvailable { object, attributes: speed(), tag: NO_TAG });
    world.call(c, Query { object, attributes: world.attributes("Speed Colour") });
    world.expect(a, "");
    world.expect(b, "unavailable Speed; offered Speed; acquired Speed");
    world.expect(c, "offered Speed; Colour of Nobody; Speed of Federate(FederateHandle(2))");
    world.refuse(a, world.update(object, "Speed", None), AttributeNotOwned);
    world.call(b, world.update(object, "Speed", None));
    world.expect(a, "reflect Speed");
}

#[test]
fn a_negotiated_divestiture_leaves_the_owner_in_place_until_it_confirms() {
    let (mut world, [a, b, _], object, speed) = rivals();
    let confirm = || ConfirmDivestiture { object, attributes: speed(), tag: NO_TAG };
    world.refuse(a, confirm(), AttributeDivestitureWasNotRequested);
    world.call(a, Offer { object, attributes: speed(), tag: NO_TAG });
    world.refuse(a, Offer { object, attributes: speed(), tag: NO_TAG }, AttributeAlreadyBeingDivested);
    world.refuse(a, confirm(), NoAcquisitionPending);
    world.call(b, Acquire { object, attributes: speed(), tag: NO_TAG });
    world.expect(a, "confirm Speed");
    assert_eq!(world.call(a, IsOwned { object, attribute: speed()[0] }), Reply::Bool(true));
    world.call(a, confirm());
    world.expect(b, "offered Speed; acquired Speed");
}

#[test]
fn an_owner_that_is_asked_can_refuse_or_release_and_the_next_in_line_asks_the_new_owner() {
    let (mut world, [a, b, c], object, speed) = rivals();
    let acquire = || Acquire { object, attributes: speed(), tag: NO_TAG };
    world.call(b, acquire());
    world.call(a, DenyRelease { object, attributes: speed(), tag: NO_TAG });
    world.expect(b, "unavailable Speed");
    world.call(b, acquire());
    world.call(c, acquire());
    world.refuse(c, Call::Resign(ResignAction::Divest), OwnershipAcquisitionPending);
    world.refuse(
        c,
        DeclarationCall::UnpublishAttributes { class: world.class("Vehicle.Car"), attributes: None },
        OwnershipAcquisitionPending,
    );
    let released =
        world.call(a, DivestIfWanted { object, attributes: world.attributes("Position Speed"), tag: NO_TAG });
    assert_eq!(released, Reply::Attributes(speed()));
    world.expect(b, "acquired Speed; release Speed");
    world.call(c, CancelAcquisition { object, attributes: speed() });
    world.expect(c, "cancelled Speed");
    world.refuse(c, Acquire { object, attributes: world.attributes("Colour"), tag: NO_TAG }, AttributeNotPublished);
}

#[test]
fn unpublishing_divests_and_so_does_being_lost() {
    let (mut world, [a, b, c], object, speed) = rivals();
    world.call(b, Acquire { object, attributes: speed(), tag: NO_TAG });
    world
        .call(a, DeclarationCall::UnpublishAttributes { class: world.class("Vehicle.Car"), attributes: Some(speed()) });
    world.expect(b, "acquired Speed");
    world.leave(a, false);
    world.expect(c, "offered Privilege Position");
}

#[test]
fn an_acquirer_hears_at_once_that_a_deletion_has_ended_its_acquisition() {
    let (mut world, [a, b, c], object, speed) = rivals();
    world.regulate(a, 1);
    world.constrain(b);
    for acquirer in [b, c] {
        world.call(acquirer, Acquire { object, attributes: speed(), tag: NO_TAG });
    }
    world.call(a, ObjectCall::Delete { object, tag: NO_TAG, time: Some(5) });
    world.expect(b, "unavailable Speed");
    world.expect(c, "remove ~5");
}

/// The second owns the car's speed and offers it. The first then deletes the car at time 5.
fn deleted_while_on_offer(is_second_constrained: bool) -> (World, [FederateId; 3], ObjectHandle, Attributes, Reply) {
    let (mut world, [a, b, c], object, speed) = rivals();
    world.regulate(a, 1);
    if is_second_constrained {
        world.constrain(b);
    }
    world.call(a, Divest { object, attributes: speed(), tag: NO_TAG });
    world.call(b, Acquire { object, attributes: speed(), tag: NO_TAG });
    world.call(b, Offer { object, attributes: speed(), tag: NO_TAG });
    let deletion = world.call(a, ObjectCall::Delete { object, tag: NO_TAG, time: Some(5) });
    (world, [a, b, c], object, speed(), deletion)
}

#[test]
fn an_owner_that_has_yet_to_hear_of_a_deletion_can_cancel_its_offer() {
    let (mut world, [_, b, _], object, attributes, _) = deleted_while_on_offer(true);
    assert_eq!(world.call(b, CancelOffer { object, attributes }), Reply::Done);
}

#[test]
fn an_offer_ends_with_the_ownership_that_a_retracted_deletion_took() {
    let (mut world, [a, _, c], object, attributes, deletion) = deleted_while_on_offer(false);
    let Reply::Sent(Some(deletion)) = deletion else { panic!("{deletion:?} cannot be retracted") };
    world.call(a, TimeCall::Retract(deletion));
    world.call(c, Acquire { object, attributes: attributes.clone(), tag: NO_TAG });
    world.refuse(c, CancelOffer { object, attributes }, AttributeDivestitureWasNotRequested);
}
