//! Scripted federates and the RTI that they talk to.
//!
//! Tags are counted from the federation's start. Every federate checks each promise that it is given.

mod federate;
mod plan;
mod process;
mod rti;
mod status;

use std::fs;
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

pub use federate::{Federate, Message};
pub use plan::Plan;
pub use process::{Exit, Process, tagline};
pub use rti::Rti;
use rustls::pki_types::CertificateDer;
use tagline_protocol::Tag;

/// The federation id of every test. No log may show it.
pub const ID: &str = "5ec2e7-f00d-5ec2e7";

/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(20);

pub const START: Tag = Tag::at(0);

pub const fn ms(milliseconds: i64) -> Tag {
    Tag::at(milliseconds * 1_000_000)
}

pub fn wall_clock_ns() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos().try_into().unwrap()
}

/// Writes `NAME.crt` and `NAME.key`.
pub fn write_credentials(folder: &Path, name: &str) -> CertificateDer<'static> {
    let credentials = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    fs::write(folder.join(name).with_extension("crt"), credentials.cert.pem()).unwrap();
    fs::write(folder.join(name).with_extension("key"), credentials.signing_key.serialize_pem()).unwrap();
    credentials.cert.into()
}

/// A read with a timeout is not restarted after a signal, such as that of another test's child ending.
pub fn uninterrupted<T>(mut read: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match read() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            outcome => return outcome,
        }
    }
}

/// Returns when the RTI has acted on all that these federates sent, and they have read its answers.
/// What has not arrived by then was not sent, so no test needs to sleep to show that.
pub fn settle<const N: usize>(mut federates: [&mut Federate; N]) {
    for _ in 0..2 {
        federates.iter_mut().for_each(|federate| federate.round_trip());
    }
}
