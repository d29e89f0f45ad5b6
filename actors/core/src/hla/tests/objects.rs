use tagline_protocol::hla::ieee::ExceptionKind::*;
use tagline_protocol::hla::ieee::{SupportCall, Switch};

use super::*;

#[test]
fn an_object_is_discovered_at_the_nearest_subscribed_class_and_updates_are_cut_down_to_it() {
    let (mut world, [owner, general, special, late]) = World::new();
    world.subscribe(owner, "Vehicle", "Position");
    world.subscribe(general, "Vehicle", "Position");
    world.subscribe(special, "Vehicle", "Position");
    world.subscribe(special, "Vehicle.Car", "Speed Colour");
    let car = world.register_car(owner);
    world.subscribe(late, "Vehicle", "Speed");
    world.subscribe(general, "Vehicle.Car", "Colour");
    world.call(owner, world.update(car, "Position Colour", None));
    world.expect(owner, "");
    world.expect(general, "discover Vehicle; reflect Position");
    world.expect(special, "discover Car; reflect Colour");
    world.expect(late, "discover Vehicle");
    assert_eq!(world.call(general, SupportCall::KnownClass(car)), Reply::ObjectClass(world.class("Vehicle")));
}

#[test]
fn an_illegal_call_names_its_fault() {
    let (mut world, [owner, other]) = World::new();
    let class = world.class("Vehicle");
    world.refuse(owner, ObjectCall::Register { class, name: None }, ObjectClassNotPublished);
    world.refuse(owner, ObjectCall::Register { class: ObjectClassHandle(0), name: None }, ObjectClassNotDefined);
    let attributes = world.attributes("Colour");
    world.refuse(owner, DeclarationCall::PublishAttributes { class, attributes }, AttributeNotDefined);
    world.refuse(owner, world.send("Message", None, None), InteractionClassNotPublished);
    let car = world.register_car(owner);
    world.refuse(other, world.update(car, "Speed", None), ObjectInstanceNotKnown);
    world.subscribe(other, "Vehicle", "Speed");
    world.refuse(other, world.update(car, "Speed", None), AttributeNotOwned);
    world.refuse(other, world.update(car, "Colour", None), AttributeNotDefined);
    world.refuse(other, ObjectCall::Delete { object: car, tag: Bytes::new(), time: None }, DeletePrivilegeNotHeld);
    world.refuse(owner, ObjectCall::LocalDelete(car), FederateOwnsAttributes);
    world.refuse(owner, Call::Resign(ResignAction::NoAction), FederateOwnsAttributes);
    world.refuse(owner, SupportCall::ObjectClassHandle("Boat".into()), NameNotFound);
    let class = world.interaction("HLAmanager");
    world.call(owner, DeclarationCall::PublishInteraction(class));
    world.refuse(owner, world.send("HLAmanager", None, None), RTIinternalError);
}

#[test]
fn a_name_is_reserved_by_one_federate_and_borne_by_one_object() {
    let (mut world, [first, second]) = World::new();
    let register = ObjectCall::Register { class: world.class("Vehicle"), name: Some("bus".into()) };
    world.publish(first, "Vehicle", "Speed");
    world.refuse(first, register.clone(), ObjectInstanceNameNotReserved);
    world.refuse(first, ObjectCall::ReserveName("HLAbus".into()), IllegalName);
    world.call(first, ObjectCall::ReserveName("bus".into()));
    world.call(second, ObjectCall::ReserveNames(vec!["tram".into(), "bus".into()]));
    world.call(first, ObjectCall::ReserveName("tram".into()));
    world.expect(first, "reserved true; reserved true");
    world.expect(second, "reserved false");
    let Reply::Object(object) = world.call(first, register.clone()) else { panic!() };
    world.refuse(first, register.clone(), ObjectInstanceNameInUse);
    world.call(first, ObjectCall::Delete { object, tag: Bytes::new(), time: None });
    let again = world.call(first, register);
    assert_eq!(world.call(first, SupportCall::ObjectHandle("bus".into())), again);
    world.resign(first, ResignAction::DeleteObjects);
    world.call(second, ObjectCall::ReserveName("bus".into()));
    world.expect(second, "reserved true");
}

#[test]
fn an_object_that_was_deleted_locally_is_discovered_again_at_its_next_update() {
    let (mut world, [owner, other]) = World::new();
    world.subscribe(other, "Vehicle", "Speed");
    let car = world.register_car(owner);
    world.call(other, ObjectCall::LocalDelete(car));
    world.expect(other, "discover Vehicle");
    world.call(owner, world.update(car, "Speed", None));
    world.resign(owner, ResignAction::DeleteObjects);
    world.expect(other, "discover Vehicle; reflect Speed; remove");
}

#[test]
fn an_interaction_arrives_once_as_the_nearest_subscribed_class() {
    let (mut world, [sender, general, both]) = World::new();
    let (message, alarm) = (world.interaction("Message"), world.interaction("Message.Alarm"));
    for (federate, class) in [(sender, alarm), (general, message), (both, message), (both, alarm)] {
        world.call(federate, DeclarationCall::SubscribeInteraction { class, passive: false });
    }
    world.call(sender, DeclarationCall::PublishInteraction(alarm));
    assert_eq!(world.call(sender, world.send("Message.Alarm", None, Some(3))), Reply::Sent(None));
    world.expect(sender, "");
    world.expect(general, "receive Message/1 ~3");
    world.expect(both, "receive Alarm/2 ~3");
}

#[test]
fn a_directed_interaction_goes_to_owners_and_to_universal_subscribers() {
    let (mut world, [sender, owner, universal, bystander]) = World::new();
    let (class, interactions) = (world.class("Vehicle"), vec![world.interaction("Message")]);
    let car = world.register_car(owner);
    for federate in [sender, owner, universal, bystander] {
        world.subscribe(federate, "Vehicle", "Speed");
        let universally = federate == universal;
        world.call(
            federate,
            DeclarationCall::SubscribeDirected { class, interactions: interactions.clone(), universally },
        );
        world.heard(federate);
    }
    world.refuse(sender, world.send("Message", Some(car), None), InteractionClassNotPublished);
    world.call(sender, DeclarationCall::PublishDirected { class, interactions });
    world.call(sender, world.send("Message", Some(car), None));
    world.expect(owner, "receive Message/1");
    world.expect(universal, "receive Message/1");
    world.expect(bystander, "");
}

#[test]
fn a_request_for_an_update_covers_subclasses_and_spares_the_requester() {
    let (mut world, [owner, requester]) = World::new();
    world.register_car(owner);
    world.register_car(requester);
    let (class, attributes) = (world.class("Vehicle"), world.attributes("Speed"));
    world.call(requester, ObjectCall::RequestClassUpdate { class, attributes, tag: Bytes::new() });
    world.expect(owner, "provide Speed");
    world.expect(requester, "");
}

#[test]
fn advisories_follow_active_subscriptions() {
    let switches =
        [Switch::ObjectClassRelevanceAdvisory, Switch::AttributeRelevanceAdvisory, Switch::AttributeScopeAdvisory];
    let module = switches.into_iter().fold(module(), |module, switch| module.with_switch(switch, true));
    let (mut world, [owner, other]) = World::with(module, TimeType::Integer);
    world.register_car(owner);
    let (class, attributes) = (world.class("Vehicle"), world.attributes("Speed"));
    world.call(other, DeclarationCall::SubscribeAttributes { class, attributes, passive: true, rate: None });
    world.expect(owner, "");
    world.subscribe(other, "Vehicle", "Position");
    world.expect(owner, "registration true; updates Position true");
    world.expect(other, "discover Vehicle; scope Speed true; scope Position true");

    let class = world.interaction("Message");
    world.call(owner, DeclarationCall::PublishInteraction(world.interaction("Message.Alarm")));
    world.call(other, DeclarationCall::SubscribeInteraction { class, passive: false });
    world.expect(owner, "");
    world.call(owner, SupportCall::SetSwitch(Switch::InteractionRelevanceAdvisory, true));
    world.resign(other, ResignAction::NoAction);
    world.expect(owner, "interactions true; registration false; updates Position false; interactions false");
}

#[test]
fn the_rti_keeps_an_object_for_each_federate_and_answers_for_it() {
    const CLASS: &str = "HLAmanager.HLAfederate";
    let (mut world, [watcher, other]) = World::new();
    let values = |callbacks: Vec<Callback>| match callbacks.last() {
        Some(Callback::Reflect { values, .. }) => Vec::from_iter(values.iter().map(|value| value.1.to_vec())),
        other => panic!("{other:?}"),
    };
    world.subscribe(watcher, CLASS, "HLAfederateHandle HLAfederateName HLAtimeRegulating");
    world.expect(watcher, "discover HLAfederate; discover HLAfederate");
    let (class, attributes) = (world.class(CLASS), world.attributes_of(CLASS, "HLAfederateHandle HLAfederateName"));
    world.call(watcher, ObjectCall::RequestClassUpdate { class, attributes, tag: Bytes::new() });
    assert_eq!(values(world.heard(watcher)), [b"\0\0\0\x04\0\0\0\x02", b"\0\0\0\x02\0F\x001"]);
    world.regulate(other, 1);
    assert_eq!(values(world.heard(watcher)), [[0, 0, 0, 1]]);

    world.subscribe(watcher, "HLAmanager.HLAfederation", "HLAfederatesInFederation");
    world.leave(other, false);
    let mut heard = world.heard(watcher);
    assert!(matches!(heard.pop(), Some(Callback::Remove { .. })));
    assert_eq!(values(heard), [[0, 0, 0, 1, 0, 0, 0, 4, 0, 0, 0, 1]]);
}

#[test]
fn a_native_federate_exchanges_interactions_by_name() {
    let (mut world, [ieee]) = World::new();
    let native = world.join(HlaProtocol::Native, false);
    let (message, alarm) = (world.interaction("Message"), world.interaction("Message.Alarm"));
    let parameter = |name: &str| hla::Parameter { name: name.into(), value: b"x".into() };
    let send =
        |name| Request::SendInteraction { topic: "Message".into(), time: None, parameters: vec![parameter(name)] };
    world.call(ieee, DeclarationCall::SubscribeInteraction { class: message, passive: false });
    world.call(ieee, DeclarationCall::PublishInteraction(alarm));
    world.request(native, Request::Subscribe("Message".into()));
    world.request(native, Request::Publish { topic: "Message".into(), order: Order::Timestamp });
    world.request(native, send("Text"));
    world.expect(ieee, "receive Message/1");

    world.call(ieee, world.send("Message.Alarm", None, None));
    let Some(hla::Callback::Message { message, .. }) = world.native_callbacks.pop() else { panic!() };
    assert_eq!((&*message.sender, &*message.topic, &message.parameters), ("F0", "Message", &vec![parameter("Text")]));

    world.request(native, send("Level"));
    let Some(hla::Callback::Refused { reason, .. }) = world.native_callbacks.pop() else { panic!() };
    assert_eq!(reason, "HLAinteractionRoot.Message has no parameter called \"Level\"");
}
