//! Handles as positions in a model's tables.

use std::fmt::Debug;

use tagline_protocol::hla::{
    AttributeHandle, DimensionHandle, InteractionClassHandle, ObjectClassHandle, ParameterHandle,
};

/// A number from 1 that names one part of an object model for as long as the model lives.
pub trait Handle: Copy + Debug + Ord {
    /// The position in a table of all parts of this kind. That of handle 0 is outside every table.
    fn index(self) -> usize;

    /// The handle of the part at a position in such a table.
    fn at(index: usize) -> Self;
}

macro_rules! handles {
    ($($name:ident),*) => {$(
        impl Handle for $name {
            fn index(self) -> usize {
                (self.0 as usize).wrapping_sub(1)
            }

            fn at(index: usize) -> Self {
                Self(index as u32 + 1)
            }
        }
    )*};
}

handles!(ObjectClassHandle, AttributeHandle, InteractionClassHandle, ParameterHandle, DimensionHandle);
