//! The numbers by which IEEE 1516 federates refer to things.

use std::fmt;

use super::Time;

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        ///
        /// Handles count from 1, and an execution never gives one out twice. 0 refers to nothing.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

handles! {
    /// A joined federate. One that resigns and joins again gets a new handle.
    FederateHandle;
    /// An object class.
    ObjectClassHandle;
    /// An attribute. Subclasses inherit it under the same handle.
    AttributeHandle;
    /// An interaction class.
    InteractionClassHandle;
    /// A parameter. Subclasses inherit it under the same handle.
    ParameterHandle;
    /// An object instance.
    ObjectHandle;
    /// A dimension of the object model.
    DimensionHandle;
}

/// A message that was sent in timestamp order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RetractionHandle {
    /// Counts the execution's messages, from 1.
    pub sequence: u64,
    /// The message's timestamp.
    pub time: Time,
}
