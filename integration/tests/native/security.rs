//! The secret, and TLS.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::{fs, thread};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use tagline_client::{Event, Federate, Options};
use tagline_config::{Settings, Tls};
use tagline_protocol::native::{ToClient, Welcome, auth};
use tagline_rti::{Rti, Verdict};

use super::{assert_fails, join, join_with, listen, options, play, settings, start};
use crate::harness::{ID, Wire, encoded, pattern};

fn save(folder: &Path, name: &str, pem: String) -> PathBuf {
    fs::write(folder.join(name), pem).unwrap();
    folder.join(name)
}

fn start_secured(folder: &Path, certificate: String, key: &KeyPair, stop_after_ms: u64) -> Rti {
    let tls =
        Tls { certificate: save(folder, "rti.crt", certificate), key: save(folder, "rti.key", key.serialize_pem()) };
    Rti::start(Settings { tls: Some(tls), ..settings("a -> b", Some(stop_after_ms)) }).unwrap()
}

fn trusting(rti: &Rti, name: &str, ca: &Path) -> Options {
    let mut options = options(rti.address(), name);
    options.ca = Some(ca.into());
    options
}

/// Sends a payload that is larger than any TLS record.
fn complete_run(rti: Rti, [a, b]: [Federate; 2]) {
    let payload = || pattern(1_000_000);
    let a = play(a, move |a, event| if *event == Event::Start { a.send_bytes("b", &payload()) } else { Ok(()) });
    let b = play(b, move |_, event| {
        assert!(!matches!(event, Event::Input(message) if message.bytes != payload()));
        Ok(())
    });
    assert_eq!([a.join().unwrap().len(), b.join().unwrap().len()], [2, 3]);
    assert_eq!(rti.wait().verdict, Verdict::Completed);
}

#[test]
fn a_pinned_certificate_needs_no_name_and_no_other_will_do() {
    let folder = tempfile::tempdir().unwrap();
    let [own, other] = [(); 2].map(|()| rcgen::generate_simple_self_signed(["elsewhere".into()]).unwrap());
    let rti = start_secured(folder.path(), own.cert.pem(), &own.signing_key, 0);
    let wrong = save(folder.path(), "other.crt", other.cert.pem());
    assert_fails(Federate::join(trusting(&rti, "a", &wrong)), "invalid peer certificate");
    assert_fails(Federate::join(trusting(&rti, "a", &folder.path().join("missing.crt"))), "missing.crt");
    assert_fails(Federate::join(options(rti.address(), "a")), "does it need TLS?");
    let federates = join_with(["a", "b"].map(|name| trusting(&rti, name, &folder.path().join("rti.crt"))));
    complete_run(rti, federates);
}

#[test]
fn a_busy_federates_output_is_not_left_behind_under_tls() {
    let (folder, own) = (tempfile::tempdir().unwrap(), rcgen::generate_simple_self_signed([]).unwrap());
    let rti = start_secured(folder.path(), own.cert.pem(), &own.signing_key, 10_000);
    let options = ["a", "b"].map(|name| trusting(&rti, name, &folder.path().join("rti.crt")));
    super::client::wait_for_own_output(join_with(options));
}

#[test]
fn an_authority_vouches_only_for_the_name_in_the_certificate() {
    let folder = tempfile::tempdir().unwrap();
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let ca = save(folder.path(), "ca.crt", authority.pem());
    let [misnamed, rti] = ["elsewhere", "127.0.0.1"].map(|name| {
        let key = KeyPair::generate().unwrap();
        let certificate = CertificateParams::new([name.into()]).unwrap().signed_by(&key, &authority).unwrap();
        start_secured(folder.path(), certificate.pem(), &key, 0)
    });
    assert_fails(Federate::join(trusting(&misnamed, "a", &ca)), "not valid for name");
    misnamed.handle().interrupt();
    let federates = join_with(["a", "b"].map(|name| trusting(&rti, name, &ca)));
    complete_run(rti, federates);
}

#[test]
fn a_client_with_another_secret_is_turned_away() {
    let rti = start("a -> b", Some(0));
    assert_fails(Federate::join(Options::new(rti.address(), "a")), "it has another secret");
    let federates = join(&rti, ["a", "b"]);
    complete_run(rti, federates);
}

#[test]
fn a_server_with_another_secret_is_not_believed() {
    let impostor = TcpListener::bind("127.0.0.1:0").unwrap();
    let options = options(impostor.local_addr().unwrap(), "a");
    let joining = thread::spawn(|| Federate::join(options));
    let mut wire = Wire::new(impostor.accept().unwrap().0);
    let proof = auth::server_proof(b"a guess", [1; 16], [0; 16]);
    let welcome = ToClient::Welcome(Box::new(Welcome { proof, ..Welcome::default() }));
    wire.write(&encoded(&[ToClient::Challenge([1; 16]), welcome]));
    assert_fails(joining.join().unwrap(), "the RTI does not know the federation's secret");
}

/// Copies until the end of the stream, and returns what passed.
fn tap(mut from: &TcpStream, mut to: &TcpStream) -> Vec<u8> {
    let (mut seen, mut buffer) = (Vec::new(), [0; 4096]);
    while let Ok(count @ 1..) = from.read(&mut buffer) {
        seen.extend_from_slice(&buffer[..count]);
        to.write_all(&buffer[..count]).unwrap();
    }
    _ = to.shutdown(Shutdown::Write);
    seen
}

#[test]
fn the_secret_never_crosses_the_wire_and_a_recording_does_not_get_in() {
    let (rti, proxy) = (start("a", Some(0)), TcpListener::bind("127.0.0.1:0").unwrap());
    let through_proxy = options(proxy.local_addr().unwrap(), "a");
    let federate = thread::spawn(|| listen(Federate::join(through_proxy).unwrap()));
    let (client, server) = (proxy.accept().unwrap().0, TcpStream::connect(rti.address()).unwrap());
    let (said, heard) = thread::scope(|scope| {
        let heard = scope.spawn(|| tap(&server, &client));
        (tap(&client, &server), heard.join().unwrap())
    });
    assert_eq!(federate.join().unwrap(), ["0.0 start", "0.0 shutdown"]);
    let traffic = String::from_utf8_lossy(&[&said[..], &heard].concat()).into_owned();
    assert!(traffic.contains("welcome") && traffic.contains("resign") && !traffic.contains(ID));

    let next_run = start("a", Some(0));
    let mut replayer = Wire::new(TcpStream::connect(next_run.address()).unwrap());
    replayer.write(&said);
    replayer.expect_error("its proof is wrong");
    next_run.handle().interrupt();
}
