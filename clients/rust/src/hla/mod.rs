//! Federates under HLA's time management, for an RTI with `scheduler = "lbts"`.
//!
//! One state machine, [`Core`], runs under [`AsyncFederate`] and [`Federate`]. Here two federates
//! step together, and each gets at step `t` what the other sent one tick before:
//!
//! ```
//! use tagline_client::hla::Federate;
//! use tagline_client::{Options, Result};
//! use tagline_config::{SchedulerKind, Settings};
//!
//! fn simulate(options: Options) -> Result<Vec<f64>> {
//!     let mut federate = Federate::join(options)?;
//!     federate.publish("level")?;
//!     federate.subscribe("level")?;
//!     federate.enable_regulation(1)?;
//!     federate.enable_constraint()?;
//!     federate.synchronize("ready")?;
//!
//!     let mut levels = Vec::new();
//!     for time in 1..=3 {
//!         federate.send("level", time, &(time as f64 / 2.0))?;
//!         for message in federate.advance_to(time)?.messages {
//!             levels.push(message.value()?);
//!         }
//!     }
//!     federate.resign()?;
//!     Ok(levels)
//! }
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let settings = Settings { scheduler: SchedulerKind::Lbts, federates: 2, port: 0, ..Settings::default() };
//! let rti = tagline_rti::Rti::start(settings)?;
//! let options = Options::new(rti.address(), "left");
//! let left = std::thread::spawn(|| simulate(options));
//!
//! assert_eq!(simulate(Options::new(rti.address(), "right"))?, [0.5, 1.0, 1.5]);
//! assert_eq!(left.join().unwrap()?, [0.5, 1.0, 1.5]);
//! assert_eq!(rti.wait().exit_code(), 0);
//! # Ok(())
//! # }
//! ```

mod asynchronous;
mod blocking;
mod core;
mod step;

pub use asynchronous::AsyncFederate;
pub use blocking::Federate;
pub use step::{Message, MessageId, Sent, Step};
pub use tagline_protocol::hla::{Advance, Bounds, Callback, FOREVER, Order, Parameter, Refusal, Request, Serial, Time};

pub use self::core::Core;
