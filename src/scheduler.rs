//! All that a scheduler of your own needs. See `docs/adding-a-scheduler.md`.
//!
//! A scheduler is a [`Machine`] whose input is [`TagInput`] or [`HlaInput`]. To change only how the bounds of tag
//! federates are found, give [`TagScheduler`] a [`BoundsSolver`].

pub use bytes::Bytes;
pub use tagline_core::habits::{Habits, Suppressible};
pub use tagline_core::hla::HlaScheduler;
pub use tagline_core::messages::*;
pub use tagline_core::payload::{BufferId, Delivery, Grant, Item, Payload};
pub use tagline_core::tags::{BoundsSolver, Incremental, Matrix, TagScheduler};
pub use tagline_core::topology::{Edge, PortConnection, Topology};
pub use tagline_core::{AT_ONCE, DirtySet, Effects, Machine, Now};
pub use tagline_protocol::{Absent, MessageHeader, hla};
pub use tagline_runtime::{SchedulerFactory, SchedulerInput};
