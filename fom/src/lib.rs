//! The object model of an HLA federation, and the FOM modules that it is merged from.
//!
//! ```
//! use tagline_fom::{Module, ObjectModel};
//! use tagline_protocol::hla::Order;
//!
//! let chat = Module::new("chat").with_interaction_class("Message", Order::Timestamp, &["Text"]);
//! let model = ObjectModel::standard().merged(&[chat])?;
//!
//! let message = model.interactions().find("Message").unwrap();
//! assert_eq!(model.interactions().full_name(message).unwrap(), "HLAinteractionRoot.Message");
//! assert!(model.interactions().find_member(message, "Text").is_some());
//! assert_eq!(model.interaction_delivery(message).unwrap().order, Order::Timestamp);
//! # Ok::<(), tagline_fom::Error>(())
//! ```

mod delivery;
mod error;
mod handle;
mod hierarchy;
pub mod limits;
mod mim;
mod model;
mod module;
#[cfg(feature = "read")]
mod read;
mod switches;

pub use delivery::Delivery;
pub use error::{Error, ErrorKind};
pub use handle::Handle;
pub use hierarchy::{Class, Hierarchy, Member};
pub use model::{Dimension, Interactions, ObjectModel, Objects};
pub use module::Module;
#[cfg(feature = "read")]
pub use read::{Reader, Source};
