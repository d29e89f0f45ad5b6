//! Protocol Buffers messages as tuples, on prost's encoding.
//!
//! Every message of the Federate Protocol numbers its fields 1, 2, 3 and so on. So a tuple declares one:
//! `(String, Vec<u32>)` is a message with a string as field 1 and a repeated integer as field 2. An `Option` is a field
//! that may be absent, and a tuple within a tuple is a nested message.
//!
//! Unlike derived messages, these can be written from borrowed values, and pass large ones on without a copy.

mod decode;
mod encode;

pub use decode::{Decode, DecodeError, MAX_REPEATED, Message, Reader, decode_member, decode_message};
pub use encode::{Encode, Sink};
pub use prost::encoding::WireType;

/// Calls a macro with the field numbers, positions and type names of each size of tuple.
macro_rules! for_each_tuple {
    ($implement:ident) => {
        $implement!();
        $implement!(1 0 A);
        $implement!(1 0 A, 2 1 B);
        $implement!(1 0 A, 2 1 B, 3 2 C);
        $implement!(1 0 A, 2 1 B, 3 2 C, 4 3 D);
        $implement!(1 0 A, 2 1 B, 3 2 C, 4 3 D, 5 4 E);
        $implement!(1 0 A, 2 1 B, 3 2 C, 4 3 D, 5 4 E, 6 5 F);
        $implement!(1 0 A, 2 1 B, 3 2 C, 4 3 D, 5 4 E, 6 5 F, 7 6 G);
        $implement!(1 0 A, 2 1 B, 3 2 C, 4 3 D, 5 4 E, 6 5 F, 7 6 G, 8 7 H, 9 8 I, 10 9 J);
    };
}
use for_each_tuple;
