//! What is read from a module's XML, and what is refused.

use tagline_fom::ErrorKind::{BadXml, Invalid};
use tagline_fom::{Delivery, ObjectModel, limits};
use tagline_protocol::hla::Order;
use tagline_protocol::hla::ieee::{ResignAction, Switch, Transport};

use crate::{HARBOUR, assert_refused, load, read, with_objects};

#[test]
fn reads_classes_and_their_delivery() {
    let model = load(HARBOUR).unwrap();
    let objects = model.objects();
    let vessel = objects.find("Vessel").unwrap();
    let ferry = objects.find("HLAobjectRoot.Vessel.Fähre").unwrap();
    assert_eq!(objects.find("Fähre"), None);
    assert_eq!(objects.find(""), None);
    assert_eq!(Vec::from_iter(objects.lineage(ferry)), [ferry, vessel, ObjectModel::OBJECT_ROOT]);
    assert_eq!(Vec::from_iter(objects.subtree(vessel)), [vessel, ferry]);

    let position = objects.find_member(vessel, "Position").unwrap();
    let load = objects.find_member(ferry, "Cars&Vans").unwrap();
    assert_eq!(Vec::from_iter(objects.members(ferry)), [load, position, ObjectModel::PRIVILEGE_TO_DELETE]);
    assert!(objects.has_member(ferry, position) && !objects.has_member(vessel, load));
    let delivery = |order, transport| Some(Delivery { order, transport });
    assert_eq!(model.attribute_delivery(position), delivery(Order::Timestamp, Transport::BestEffort));
    assert_eq!(model.attribute_delivery(load), delivery(Order::Receive, Transport::Reliable));

    let hail = model.interactions().find("Hail").unwrap();
    assert!(model.interactions().find_member(hail, "Text").is_some());
    assert_eq!(model.interaction_delivery(hail), delivery(Order::Receive, Transport::Reliable));
}

#[test]
fn reads_the_other_tables() {
    let model = load(HARBOUR).unwrap();
    let basin = model.find_dimension("Basin").unwrap();
    assert_eq!(model.dimension(basin).unwrap().upper_bound(), Some(12));
    assert_eq!(Vec::from_iter(model.object_dimensions(model.objects().find("Vessel.Fähre").unwrap())), [basin]);
    assert_eq!(["Slow", "HLAdefault", "Fast"].map(|name| model.update_rate(name)), [Some(0.5), Some(0.0), None]);
    let switches = [Switch::AutoProvide, Switch::ServiceReporting, Switch::ConveyProducingFederate];
    assert_eq!(switches.map(|switch| model.switch(switch)), [true, false, false]);
    assert_eq!(model.automatic_resign_action(), Some(ResignAction::DeleteObjects));
}

#[test]
fn a_file_reads_alike_however_it_was_saved() {
    let declaring = |encoding| HARBOUR.replace("UTF-8", encoding);
    let utf16 = |text: String, to_bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(to_bytes).collect();
    let files: [Vec<u8>; 8] = [
        format!("\u{feff}{HARBOUR}").into(),
        HARBOUR.replace('\n', "\r\n").into(),
        HARBOUR.replace("TimeStamp", "timestamp").replace("HLAbestEffort", "HLABestEffort").into(),
        declaring("iso-8859-1").chars().map(|character| character as u8).collect(),
        utf16(format!("\u{feff}{}", declaring("UTF-16")), u16::to_le_bytes),
        utf16(format!("\u{feff}{HARBOUR}"), u16::to_be_bytes),
        utf16(declaring("UTF-16"), u16::to_be_bytes),
        declaring("UTF-16").into(),
    ];
    for (index, file) in files.iter().enumerate() {
        assert_eq!(load(file), load(HARBOUR), "file {index}");
    }
}

#[test]
fn a_mistake_is_named_with_its_line() {
    let mistakes = [
        ("</order>", "</ordre>", BadXml, "harbour.xml, line 14: "),
        ("</objectModel>", "", BadXml, "line 41: the file ends inside an element"),
        ("</objectModel>", "</objectModel><more/>", BadXml, "line 40: a second root"),
        ("&amp;", "&and;", BadXml, "line 18: unknown entity &and;"),
        ("UTF-8", "Morse", BadXml, "line 1: unknown encoding Morse"),
        ("x:name", "y:name", BadXml, "line 9: unknown namespace prefix y"),
        ("objectModel", "html", Invalid, "line 2: the root is <html>"),
        ("standards.ieee.org/IEEE1516-2010", "example.org", Invalid, "not an IEEE 1516 <objectModel>"),
        ("TimeStamp", "Sorted", Invalid, "line 14: <order> is \"Sorted\", not one of Receive, TimeStamp"),
        ("HLAbestEffort", "Pigeon", Invalid, "line 10: no module defines the transportation type Pigeon"),
        ("<name>Vessel</name>", "", Invalid, "line 7: <objectClass> has no <name>"),
        (">Vessel<", ">Big.Vessel<", Invalid, "line 7: the name of class Big.Vessel holds a period"),
        ("HLAobjectRoot", "Things", Invalid, "line 5: class Things must lie inside HLAobjectRoot"),
        ("parameter>", "attribute>", Invalid, "line 28: <interactionClass> cannot hold <attribute>"),
        (">12<", ">-1<", Invalid, "line 32: <upperBound> is \"-1\""),
        (">0.5<", ">NaN<", Invalid, "line 39: <rate> is \"NaN\""),
        ("\"true\"", "\"perhaps\"", Invalid, "line 35: <autoProvide> is \"perhaps\""),
    ];
    for (right, wrong, kind, text) in mistakes {
        assert_refused(load(HARBOUR.replace(right, wrong)), kind, text);
    }
    let latin1 = Vec::from_iter(HARBOUR.chars().map(|character| character as u8));
    assert_refused(load(latin1), BadXml, "line 17: this is not UTF-8");
    assert_refused(load(""), BadXml, "no XML element");
    assert_refused(load("(FED (Federation Harbour))"), BadXml, "this is not XML");
}

#[test]
fn entities_of_a_document_type_are_never_expanded() {
    let module = with_objects("<attribute><name>&outside;</name></attribute>");
    let file = format!("<!DOCTYPE objectModel [<!ENTITY outside SYSTEM \"customs.xml\">]>{module}");
    assert_refused(load(file), BadXml, "unknown entity &outside;");
}

#[test]
fn input_past_a_limit_is_refused() {
    let nested = |depth| with_objects(&("<objectClass><name>A</name>".repeat(depth) + &"</objectClass>".repeat(depth)));
    assert!(load(nested(limits::DEPTH - 4)).is_ok());
    assert_refused(load(nested(limits::DEPTH - 3)), BadXml, "nest more than 64 deep");

    let named = |bytes| with_objects(&format!("<attribute><name>{}</name></attribute>", "n".repeat(bytes)));
    assert!(load(named(limits::NAME_BYTES)).is_ok());
    assert_refused(load(named(limits::NAME_BYTES + 1)), Invalid, "<name> is longer than 1024 bytes");

    assert_refused(
        read("large.xml", vec![b' '; limits::MODULE_BYTES + 1]),
        BadXml,
        "large.xml: it is larger than 32 MiB",
    );
}

#[test]
fn damaged_files_give_an_error_or_a_model() {
    let mut random = fastrand::Rng::with_seed(1516);
    let mut refused = 0;
    for _ in 0..500 {
        let mut file = Vec::from(HARBOUR);
        let start = random.usize(..file.len());
        let end = file.len().min(start + random.usize(..40));
        file.splice(start..end, random.choice(*b"<>/&\"\xff "));
        match load(&file) {
            Ok(model) => assert_eq!(model.objects().find("HLAobjectRoot"), Some(ObjectModel::OBJECT_ROOT)),
            Err(error) => {
                assert!(error.line.is_some_and(|line| line <= 41), "{error}");
                refused += 1;
            }
        }
    }
    assert!(refused > 250, "{refused}");
}
