//! Write federates for the Tagline RTI.
//!
//! A federate takes its events one at a time, in tag order, and writes to named ports. Under
//! `tagline run`, [`Options::from_env`] tells it where to connect. A test can start an RTI of its own:
//!
//! ```
//! use std::time::Duration;
//! use tagline_client::{Event, Federate, Options};
//! use tagline_config::{Connection, Pacing, Port, Settings};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let rti = tagline_rti::Rti::start(Settings {
//!     federates: 2,
//!     names: vec!["sensor".into(), "logger".into()],
//!     connections: vec![Connection::new(Port::new(0, "reading"), Port::new(1, "input"))],
//!     stop_after: Some(Duration::from_millis(20)),
//!     pacing: Pacing::FlatOut,
//!     port: 0,
//!     ..Settings::default()
//! })?;
//! let address = rti.address();
//!
//! let sensor = std::thread::spawn(move || {
//!     let mut sensor = Federate::join(Options::new(address, "sensor"))?;
//!     sensor.every(Duration::from_millis(10), "sample")?;
//!     while let Some(event) = sensor.next_event()? {
//!         if let Event::Timer(_) = event {
//!             let reading = sensor.time().as_millis().to_string();
//!             sensor.send("reading", &reading)?;
//!         }
//!     }
//!     Ok::<_, tagline_client::Error>(())
//! });
//!
//! let mut logger = Federate::join(Options::new(address, "logger"))?;
//! let mut readings = Vec::new();
//! while let Some(event) = logger.next_event()? {
//!     if let Event::Input(message) = event {
//!         readings.push(message.value::<String>()?);
//!     }
//! }
//! assert_eq!(readings, ["0", "10", "20"]);
//! sensor.join().unwrap()?;
//! assert_eq!(rti.wait().exit_code(), 0);
//! # Ok(())
//! # }
//! ```

mod blocker;
mod error;
mod flusher;
mod greeting;
pub mod hla;
mod link;
mod message;
mod options;
mod read_buffer;
mod resumable;
mod shared_memory;
mod shared_tls;
mod socket;
pub mod tags;
mod tls;

#[doc(hidden)]
pub use blocker::Blocker;
pub use error::Error;
pub use message::Message;
pub use options::Options;
pub use tagline_protocol::Tag;
pub use tagline_protocol::native::Complex;
pub use tags::{AsyncFederate, Event, External, Federate};

pub type Result<T, E = Error> = std::result::Result<T, E>;
