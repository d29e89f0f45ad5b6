//! How modules combine.

use tagline_fom::ErrorKind::{Conflict, Invalid};
use tagline_fom::{Module, ObjectModel, limits};
use tagline_protocol::hla::ieee::{Exception, ExceptionKind, Switch};
use tagline_protocol::hla::{AttributeHandle, ObjectClassHandle, Order};

use crate::{CUSTOMS, HARBOUR, assert_refused, load, read};

#[test]
fn the_standard_mim_has_the_management_classes() {
    let model = ObjectModel::standard();
    let federate = model.objects().find("HLAmanager.HLAfederate").unwrap();
    assert!(model.objects().find_member(federate, "HLAfederateName").is_some());
    assert_eq!(model.objects().class_count(), 4);
    let lost = model.interactions().find("HLAmanager.HLAfederate.HLAreport.HLAreportFederateLost").unwrap();
    assert!(model.interactions().find_member(lost, "HLAfederate").is_some());
    assert_eq!(model.attribute_delivery(ObjectModel::PRIVILEGE_TO_DELETE).unwrap().order, Order::Timestamp);
    assert_eq!(model.module_names().count(), 0);
}

#[test]
fn another_mim_takes_its_place() {
    let model = ObjectModel::with_mim(&read("own.xml", HARBOUR).unwrap()).unwrap();
    assert_eq!(model.mim_name(), "own.xml");
    assert_eq!(model.objects().find("HLAmanager"), None);
    let vessel = model.objects().find("Vessel").unwrap();
    let privilege = model.objects().find_member(vessel, "HLAprivilegeToDeleteObject");
    assert_eq!(privilege, Some(ObjectModel::PRIVILEGE_TO_DELETE));
}

#[test]
fn unknown_handles_give_nothing() {
    let model = ObjectModel::standard();
    for number in [0, 1_000, u32::MAX] {
        let class = ObjectClassHandle(number);
        assert_eq!(model.objects().full_name(class), None);
        assert_eq!(model.objects().find_member(class, "HLAprivilegeToDeleteObject"), None);
        assert_eq!(model.objects().subtree(class).count(), 0);
        assert!(!model.objects().is_a(class, class));
        assert_eq!(model.attribute_delivery(AttributeHandle(number)), None);
    }
}

#[test]
fn a_later_module_extends_classes_and_changes_no_handle() {
    let before = load(HARBOUR).unwrap();
    let after = before.merged(&[read("customs.xml", CUSTOMS).unwrap()]).unwrap();
    let ferry = before.objects().find("Vessel.Fähre").unwrap();
    assert_eq!(after.objects().find("Vessel.Fähre"), Some(ferry));
    for attribute in before.objects().members(ferry) {
        assert_eq!(after.objects().member(attribute), before.objects().member(attribute));
    }
    assert!(["Owner", "Flag"].iter().all(|name| after.objects().find_member(ferry, name).is_some()));
    let hail = after.interactions().find("Hail").unwrap();
    assert!(after.can_direct(hail, ferry) && !after.can_direct(hail, ObjectModel::OBJECT_ROOT));
    assert_eq!(after.interaction_dimensions(after.interactions().find("Hail.Stop").unwrap()).len(), 1);
    assert!(!after.switch(Switch::ServiceReporting), "the first module to set a switch decides it");
    assert_eq!(Vec::from_iter(after.module_names()), ["harbour.xml", "customs.xml"]);
}

#[test]
fn the_order_of_a_list_and_repeats_change_nothing() {
    let mut modules = vec![
        read("harbour.xml", HARBOUR).unwrap(),
        read("customs.xml", CUSTOMS).unwrap(),
        Module::new("same name").with_object_class("Vessel.Tug", Order::Receive, &["Pull"]),
        Module::new("same name").with_object_class("Crane", Order::Timestamp, &["Height"]),
    ];
    let expected = ObjectModel::standard().merged(&modules).unwrap();
    let mut random = fastrand::Rng::with_seed(1516);
    for _ in 0..20 {
        random.shuffle(&mut modules);
        assert_eq!(ObjectModel::standard().merged(&modules).unwrap(), expected);
        assert_eq!(expected.merged(&modules[1..]).unwrap(), expected);
    }
}

#[test]
fn a_conflict_names_both_places() {
    let model = load(HARBOUR).unwrap();
    let conflicts = [
        (
            "TimeStamp",
            "Receive",
            "line 10: the order of attribute Position of HLAobjectRoot.Vessel is Receive, but TimeStamp in harbour.xml, line 10",
        ),
        (
            "HLAreliable",
            "HLAbestEffort",
            "line 26: the transportation of interaction class HLAinteractionRoot.Hail is HLAbestEffort",
        ),
        (">12<", ">13<", "line 32: the upper bound of dimension Basin is 13, but 12"),
        (">0.5<", ">2<", "line 39: update rate Slow is 2, but 0.5"),
    ];
    for (first, second, text) in conflicts {
        let result = model.merged(&[read("other.xml", HARBOUR.replace(first, second)).unwrap()]);
        assert_eq!(Exception::from(result.clone().unwrap_err()).kind, ExceptionKind::InconsistentFOM);
        assert_refused(result, Conflict, &format!("FOM module other.xml, {text}"));
    }
}

#[test]
fn a_class_cannot_declare_what_it_inherits() {
    let [upper, lower] =
        ["A", "A.B.C"].map(|class| Module::new(class).with_object_class(class, Order::Receive, &["x"]));
    for (first, second) in [(&upper, &lower), (&lower, &upper)] {
        let result = ObjectModel::standard().merged(&[first]).unwrap().merged(&[second]);
        let cause = "HLAobjectRoot.A.B.C declares x, and also inherits it from HLAobjectRoot.A";
        assert_refused(result, Conflict, &format!("FOM module {}: {cause}", second.name()));
    }
    assert_refused(ObjectModel::standard().merged(&[upper, lower]), Conflict, "FOM module A.B.C: ");
}

#[test]
fn a_directed_interaction_must_be_defined() {
    let module = Module::new("post").with_directed_interaction("Vessel", "Letter");
    assert_refused(
        ObjectModel::standard().merged(&[module]),
        Invalid,
        "no module defines the directed interaction Letter",
    );
}

#[test]
fn a_model_stops_growing_at_its_limits() {
    let model = ObjectModel::standard();
    let names = Vec::from_iter((model.objects().member_count()..limits::ENTRIES).map(|number| number.to_string()));
    let names = Vec::from_iter(names.iter().map(String::as_str));
    let full = model.merged(&[Module::new("many").with_object_class("A", Order::Receive, &names)]).unwrap();
    let one_more = Module::new("one more").with_object_class("A", Order::Receive, &["last"]);
    assert_refused(full.merged(&[one_more]), Invalid, "one more: the model has more than 100000 attributes");

    let modules = Vec::from_iter((0..=limits::MODULES).map(|number| Module::new(&number.to_string())));
    assert!(model.merged(&modules[1..]).is_ok());
    assert_refused(model.merged(&modules), Invalid, "more than 1000 modules");
}
