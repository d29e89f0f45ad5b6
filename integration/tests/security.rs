//! HMAC authentication and TLS.

use std::fs;
use std::sync::Arc;

use rustls::pki_types::CertificateDer;
use rustls::{CipherSuite, ClientConfig, ClientConnection, RootCertStore, StreamOwned, SupportedProtocolVersion};
use tagline_protocol::FederateId;
use tagline_protocol::lf::auth::{Nonce, federate_mac, rti_mac};
use tagline_protocol::lf::{FromFederate, Rejection, ToFederate};

use crate::harness::{Federate, ID, Process, Rti, START, ms, pattern, write_credentials};

/// Checks the RTI's proof, and returns its nonce.
fn challenge(federate: &mut Federate) -> Nonce {
    let ours = *b"8 random";
    federate.say(FromFederate::Nonce { federate: federate.id, nonce: ours });
    let (nonce, mac) = federate.await_signal(|signal| match signal {
        ToFederate::Challenge { nonce, mac } => Some((nonce, mac)),
        _ => None,
    });
    assert_eq!(mac, rti_mac(ID.as_bytes(), federate.id, ours));
    nonce
}

fn authenticate(federate: &mut Federate, key: &str) -> Nonce {
    let nonce = challenge(federate);
    federate.say(FromFederate::Proof(federate_mac(key.as_bytes(), nonce)));
    nonce
}

/// Takes two connected federates through a run, with a payload larger than any buffer on its way.
fn run_pair(mut federates: [Federate; 2]) -> [Federate; 2] {
    federates.iter_mut().for_each(Federate::introduce);
    let [mut a, mut b] = Federate::start_together(federates);
    let payload = pattern(3_000_000);
    a.send(b.id, START, &payload);
    a.net(ms(10));
    b.enter_first_tag();
    assert!(b.await_message().payload == payload);
    [a, b]
}

#[test]
fn only_those_who_prove_the_id_get_in() {
    let mut rti = Rti::awaiting("a -> b", "-a");

    let mut wrong_key = rti.connect("a");
    let first_nonce = authenticate(&mut wrong_key, "another key");
    wrong_key.expect_rejection(Rejection::BAD_MAC);

    let mut replayer = rti.connect("a");
    challenge(&mut replayer);
    replayer.say(FromFederate::Proof(federate_mac(ID.as_bytes(), first_nonce)));
    replayer.expect_rejection(Rejection::BAD_MAC);

    let mut doubter = rti.connect("a");
    challenge(&mut doubter);
    doubter.say(FromFederate::Reject(Rejection::BAD_MAC));
    doubter.await_close();

    let mut unproven = rti.connect("a");
    unproven.hello(ID);
    assert!(matches!(unproven.await_close()[..], [ToFederate::Reject(_)]));

    let mut changeling = rti.connect("a");
    authenticate(&mut changeling, ID);
    changeling.id = FederateId(1);
    changeling.hello(ID);
    assert!(matches!(changeling.await_close()[..], [ToFederate::Reject(_)]));
    drop((doubter, unproven, changeling));

    let mut federates = [rti.connect("a"), rti.connect("b")];
    federates.iter_mut().for_each(|federate| _ = authenticate(federate, ID));
    rti.finish(run_pair(federates)).assert_reports(0, &["MAC"]);
}

fn session(trusted: &CertificateDer<'_>, version: &'static SupportedProtocolVersion) -> ClientConnection {
    let mut roots = RootCertStore::empty();
    roots.add(trusted.clone()).unwrap();
    let builder = ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let config = builder.with_protocol_versions(&[version]).unwrap().with_root_certificates(roots);
    let mut config = config.with_no_client_auth();
    config.enable_sni = false; // As with LF's federates.
    ClientConnection::new(Arc::new(config), "localhost".try_into().unwrap()).unwrap()
}

fn encrypt(
    mut federate: Federate,
    trusted: &CertificateDer<'_>,
    version: &'static SupportedProtocolVersion,
) -> Federate {
    let session = session(trusted, version);
    // This stream reports an error unless the RTI sends close_notify before it closes.
    federate.stream = Box::new(StreamOwned::new(session, federate.socket.try_clone().unwrap()));
    federate
}

#[test]
fn both_tls_versions_complete_a_run_after_handshakes_that_failed_or_stalled() {
    let folder = tempfile::tempdir().unwrap();
    let certificate = write_credentials(folder.path(), "rti");
    let mut command = Rti::command("a -> b", "-tls rti.crt rti.key");
    command.current_dir(&folder);
    let mut rti = Rti::spawn("a -> b", command);

    let _stalled = rti.connect("a");
    let mut plain = rti.connect("a");
    plain.hello(ID);
    _ = std::io::copy(&mut plain.stream, &mut std::io::sink());

    let a = encrypt(rti.connect("a"), &certificate, &rustls::version::TLS12);
    let b = encrypt(rti.connect("b"), &certificate, &rustls::version::TLS13);
    rti.finish(run_pair([a, b])).assert_reports(0, &["TLS"]);
}

#[test]
fn unusable_tls_files_are_named_before_listening() {
    let folder = tempfile::tempdir().unwrap();
    write_credentials(folder.path(), "rti");
    write_credentials(folder.path(), "other");
    fs::write(folder.path().join("notes.txt"), "no PEM here").unwrap();
    fs::write(folder.path().join("old.crt"), include_str!("fixtures/version-1.crt")).unwrap();
    for (files, culprit) in [
        ("old.crt rti.key", "old.crt as the TLS certificate: it is older than X.509 version 3; sign it again"),
        ("missing.crt rti.key", "missing.crt"),
        ("notes.txt rti.key", "notes.txt"),
        ("rti.crt notes.txt", "notes.txt"),
        ("rti.crt other.key", "other.key"),
    ] {
        let mut command = Rti::command("a", &format!("-tls {files}"));
        command.current_dir(&folder);
        let exit = Process::spawn(command).exit();
        exit.assert_reports(1, &[culprit]);
        assert_eq!(exit.log.lines().count(), 1);
    }
}

#[test]
fn a_tls_1_2_client_that_prefers_aes_gets_the_cipher_with_no_record_limit() {
    let folder = tempfile::tempdir().unwrap();
    let certificate = write_credentials(folder.path(), "rti");
    let mut command = Rti::command("a", "-tls rti.crt rti.key");
    command.current_dir(&folder);
    let rti = Rti::spawn("a", command);
    for (version, expected) in [
        (&rustls::version::TLS12, CipherSuite::TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256),
        (&rustls::version::TLS13, CipherSuite::TLS13_AES_256_GCM_SHA384),
    ] {
        let mut session = session(&certificate, version);
        session.complete_io(&mut rti.connect("a").socket).unwrap();
        assert_eq!(session.negotiated_cipher_suite().unwrap().suite(), expected);
    }
}
