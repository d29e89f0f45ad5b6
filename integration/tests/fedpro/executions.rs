//! Creating, joining and destroying executions, and their modules.

use std::fs;

use bytes::Bytes;

use super::federate::*;
use super::{FOM, Server, file};

type Pairs = (Vec<(String, String)>,);

fn pairs<const N: usize>(pairs: [(&str, &str); N]) -> Pairs {
    (pairs.map(|(first, second)| (first.into(), second.into())).into(),)
}

fn url(url: &str) -> (Option<()>, Option<Bytes>, &str) {
    (None, None, url)
}

#[test]
fn an_execution_lasts_from_its_create_to_its_destroy() {
    let mut server = Server::start("");
    let mut a = server.connect();
    a.refused(DESTROY, ("x",), "FederationExecutionDoesNotExist");
    a.refused(JOIN, ("a", "test", "x"), "FederationExecutionDoesNotExist");
    a.refused(CREATE, (" ", file("test.xml", FOM)), "RTIinternalError");
    a.refused(CREATE, ("x", file("test.xml", FOM), "HLAstringTime"), "CouldNotCreateLogicalTimeFactory");
    for _ in 0..3 {
        a.create("x");
        a.refused(CREATE, ("x", file("test.xml", FOM)), "FederationExecutionAlreadyExists");
        a = a.joined("x", "a");
        a.refused(JOIN, ("b", "test", "x"), "FederateAlreadyExecutionMember");
        a.refused(DESTROY, ("x",), "FederatesCurrentlyJoined");

        let mut b = server.connect();
        b.refused(JOIN, ("a", "test", "x"), "FederateNameAlreadyInUse");
        b.done(LIST_EXECUTIONS, ());
        assert_eq!(b.expect::<(Pairs,)>(2).0, pairs([("x", "HLAinteger64Time")]));
        b.done(LIST_MEMBERS, ("x",));
        assert_eq!(b.expect::<(String, Pairs)>(3).1, pairs([("a", "test")]));

        a.resign();
        a = a.joined("x", "a");
        a.resign();
        b.done(DESTROY, ("x",));
        b.done(LIST_MEMBERS, ("x",));
        b.expect::<()>(4);
    }
    a.hang_up();
    assert_eq!(server.stop().status, 0);
}

#[test]
fn executions_keep_their_messages_and_their_time_apart() {
    let server = Server::start("--set limits.executions=2");
    let [mut a, mut stalls] = server.execution("x", ["a", "b"]);
    let [mut c, mut d] = server.execution("y", ["a", "b"]);
    assert!(a.refused(CREATE, ("z", file("test.xml", FOM)), "RTIinternalError").contains("limits.executions (2)"));
    for federate in [&mut a, &mut stalls, &mut c] {
        federate.keep_time();
    }
    a.send(b"in x", None);
    a.done(ADVANCE, (time(5),));
    c.send(b"in y", None);
    c.done(ADVANCE, (time(5),));
    c.expect_grant(5);
    assert_eq!(d.expect_note(RECEIVE), "in y");
}

#[test]
fn a_bad_module_gets_the_exception_that_each_client_knows() {
    let server = Server::start("");
    let broken = FOM.replace("</objects>", "</object>");
    let mut hla4 = server.connect();
    assert!(hla4.refused(CREATE, ("x", file("broken.xml", &broken)), "ErrorReadingFOM").contains("broken.xml"));

    let mut evolved = Federate::open(server.address);
    evolved.done(CONNECT_WITH_CONFIGURATION, (("", "", EVOLVED),));
    evolved.create("x");
    let conflicting = (vec![file("other.xml", &FOM.replace("TimeStamp", "Receive"))],);
    assert!(evolved.refused(JOIN, ("a", "test", "x", &conflicting), "InconsistentFDD").contains("other.xml"));
    hla4.refused(JOIN, ("a", "test", "x", &conflicting), "InconsistentFOM");
    evolved.refused(CREATE, ("y", file("broken.xml", &broken)), "ErrorReadingFOM");
    // Only the C++ client sends so large a file uncompressed.
    evolved.refused(CREATE, ("y", file("broken.xml", &(broken + &" ".repeat(1024)))), "ErrorReadingFDD");

    hla4.done(JOIN, ("a", "test", "x", (vec![file("more.xml", &FOM.replace("Tank", "Pump"))],)));
    hla4.done(126, ("Pump",));
}

#[test]
fn a_module_that_is_only_named_is_read_from_the_folder_and_nowhere_else() {
    let (folder, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    fs::write(folder.path().join("test.xml"), FOM).unwrap();
    fs::write(elsewhere.path().join("private.xml"), FOM).unwrap();
    let server = Server::start(&format!("--fom-dir {}", folder.path().display()));
    let mut a = server.connect();
    a.done(CREATE, ("x", url("jar:file:/opt/federate.jar!/foms/test.xml")));
    let private = format!("file:{}/private.xml", elsewhere.path().display());
    assert!(a.refused(CREATE, ("y", url(&private)), "CouldNotOpenFOM").contains("private.xml"));
}

#[test]
fn an_interrupt_tells_every_federate() {
    let mut server = Server::start("");
    let [joined] = server.execution("x", ["a"]);
    let federates = [joined, server.connect()];
    server.signal(rustix::process::Signal::INT);
    for mut federate in federates {
        federate.expect::<()>(CONNECTION_LOST);
    }
    assert_eq!(server.exit().status, 0);
}
