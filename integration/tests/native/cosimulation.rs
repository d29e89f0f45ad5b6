//! What coupled models need: declared ports, complex numbers, iteration and an exact stop.

use tagline_client::{Complex, Event, Federate};
use tagline_rti::Verdict;

use super::{assert_fails, join_with, listen, next, options, start};

#[test]
fn a_connection_to_an_undeclared_port_is_refused_with_the_nearest_name() {
    let rti = start("volts -> b", Some(0));
    let declared = options(rti.address(), "b").inputs(["amps", "Volts"]);
    assert_fails(Federate::join(declared), r#"input "volts" of b, which declares no such port; did you mean "Volts"?"#);
    rti.handle().interrupt();
}

#[test]
fn a_declared_input_keeps_its_latest_value() {
    let rti = start("a -> b", Some(10));
    let a = options(rti.address(), "a").outputs(["b", "spare"]);
    let [mut a, mut b] = join_with([a, options(rti.address(), "b").inputs(["a", "idle"])]);
    assert_eq!([a.outputs(), b.inputs()], [["b", "spare"], ["a", "idle"]]);
    let phasors = [Complex { re: 1.5, im: -0.1 }, Complex { re: f64::MAX, im: 0.0 }];
    next(&mut a).unwrap();
    a.send("b", &phasors).unwrap();
    a.send("spare", &1).unwrap();
    listen(a);

    assert_eq!(next(&mut b).unwrap(), Some(Event::Start));
    assert_eq!(b.latest::<[Complex; 2]>("a").unwrap(), None);
    while next(&mut b).unwrap().is_some() {
        assert_eq!(b.latest("a").unwrap(), Some(phasors));
    }
    assert_eq!(b.latest_bytes("idle").unwrap(), None);
    assert_fails(b.latest::<f64>("typo"), "only a declared input keeps its latest value");
    assert_eq!(rti.wait().verdict, Verdict::Completed);
}
