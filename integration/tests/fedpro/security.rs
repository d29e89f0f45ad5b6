//! The secret and TLS.

use std::sync::Arc;
use std::thread;

use bytes::Bytes;
use rustls::{ClientConfig, RootCertStore};

use super::Server;
use super::federate::*;
use super::sessions::step_through_cuts;
use crate::harness::{ID, Process, tagline, write_credentials};

fn password(text: &str) -> (&'static str, Bytes) {
    let units = text.encode_utf16().flat_map(u16::to_be_bytes);
    ("HLAplainTextPassword", (text.len() as u32).to_be_bytes().into_iter().chain(units).collect())
}

#[test]
fn the_secret_is_taken_in_each_of_its_forms_and_nothing_works_without_it() {
    let mut server = Server::start(&format!("--id {ID}"));
    let open = || Federate::open(server.address);
    open().done(CONNECT_WITH_CREDENTIALS, (password(ID),));
    open().done(CONNECT_WITH_CONFIGURATION, (("", "", format!("secret={ID}")),));
    open().done(CONNECT_WITH_CONFIGURATION, (("", "", format!("{EVOLVED};secret:{ID}")),));

    let mut stranger = open();
    stranger.refused(CONNECT, (), "Unauthorized");
    stranger.refused(CONNECT_WITH_CREDENTIALS, (password(&ID[1..]),), "Unauthorized");
    stranger.refused(CONNECT_WITH_CONFIGURATION, (("", "", format!("{EVOLVED};secret:{ID}0")),), "ConnectionFailed");
    stranger.refused(LIST_EXECUTIONS, (), "NotConnected");
    stranger.refused(JOIN, ("a", "test", "x"), "NotConnected");
    stranger.hang_up();
    server.stop().assert_reports(0, &["the secret is wrong"]);
}

#[test]
fn strangers_cannot_fill_the_log() {
    let mut server = Server::start(&format!("--id {ID}"));
    for _ in 0..40 {
        let mut stranger = Federate::open(server.address);
        stranger.refused(CONNECT, (), "Unauthorized");
    }
    server.stop().assert_reports(0, &["needs a secret", "like this one"]);
}

#[test]
fn other_hosts_are_served_only_with_a_secret() {
    Process::spawn(tagline("hla --port 0 --address 0.0.0.0")).exit().assert_reports(255, &["secret", "loopback"]);
}

#[test]
fn a_session_over_tls_joins_and_resumes_beside_a_plain_one() {
    let folder = tempfile::tempdir().unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(write_credentials(folder.path(), "rti")).unwrap();
    let builder = ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().unwrap();
    let tls = Arc::new(builder.with_root_certificates(roots).with_no_client_auth());
    let mut server = Server::start(&format!("--tls {0}/rti.crt {0}/rti.key", folder.path().display()));
    let tls_address = server.await_log("TLS on ").parse().unwrap();

    let [mut plain] = server.execution("x", ["plain"]);
    let mut secure = Federate::open_with(tls_address, Some(tls));
    secure.done(CONNECT, ());
    let mut secure = secure.joined("x", "secure");
    plain.keep_time();
    secure.keep_time();
    let other = thread::spawn(|| step_through_cuts(plain, 3));
    assert!(step_through_cuts(secure, 4) > 100);
    other.join().unwrap();
}
