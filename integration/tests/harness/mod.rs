//! Scripted federates and the RTI that they talk to.
//!
//! Tags are counted from the federation's start. Every federate checks each promise that it is given.

mod federate;
mod launched;
mod layout;
mod process;
mod rti;
mod status;
mod wire;

use std::fs;
use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

pub use federate::{Federate, Message};
pub use launched::{CONTROL, Launched, SENSORS};
pub use layout::Layout;
pub use process::{Exit, Process, tagline};
pub use rti::Rti;
use rustls::pki_types::CertificateDer;
pub use status::Status;
use tagline_client::Options;
pub use tagline_model::driver::unix_time_ns as wall_clock_ns;
use tagline_protocol::Tag;
pub use wire::{Wire, encoded, framed};

/// The federation id of every test. No log may show it.
pub const ID: &str = "5ec2e7-f00d-5ec2e7";

/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(20);

pub const START: Tag = Tag::at(0);

pub const fn ms(milliseconds: i64) -> Tag {
    Tag::at(milliseconds * 1_000_000)
}

/// A payload in which a shifted or repeated piece shows.
pub fn pattern(length: usize) -> Vec<u8> {
    let mut bytes = Vec::from_iter(0..251).repeat(length / 251 + 1);
    bytes.truncate(length);
    bytes
}

/// For a native federate that knows the secret.
pub fn options(rti: SocketAddr, name: &str) -> Options {
    let mut options = Options::new(rti, name);
    options.secret = ID.into();
    options
}

/// Shrinks a pipe where the system can, so that a test fills it sooner.
pub fn shrink(pipe: &impl std::os::fd::AsFd) {
    #[cfg(target_os = "linux")]
    rustix::pipe::fcntl_setpipe_size(pipe, 4096).unwrap();
}

pub fn on_tokio<T>(work: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async { tokio::time::timeout(PATIENCE, work).await.unwrap() })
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

/// Has `source`, whose last NET was for 1 ms, tick on until it is told that it need not.
#[track_caller]
pub fn earn_dnet(source: &mut Federate) {
    let is_quieted = |step| {
        source.net(ms(step));
        settle([&mut *source]);
        !source.dnets.is_empty()
    };
    assert!((2..100).any(is_quieted), "no DNET came");
}

/// Returns when the RTI has acted on all that these federates sent, and they have read its answers.
/// What has not arrived by then was not sent, so no test needs to sleep to show that.
pub fn settle<const N: usize>(mut federates: [&mut Federate; N]) {
    for _ in 0..2 {
        federates.iter_mut().for_each(|federate| federate.round_trip());
    }
}

/// The RTI's defaults. With `TEST_OVER_TCP` set, they keep native federates off shared memory.
pub fn default_settings() -> tagline_config::Settings {
    tagline_config::Settings { shared_memory: std::env::var_os("TEST_OVER_TCP").is_none(), ..Default::default() }
}
