//! The Federate Protocol of HLA 4, over which IEEE 1516 federates call their RTI.
//!
//! A [`Frame`] is a header and a body. The body of a call, a response or a callback is one member of a Protocol
//! Buffers `oneof`. The member's number says which service it is, and its fields are the service's arguments.
//!
//! The numbers of members and fields: Reprinted with permission from IEEE 1516.1(TM)-2025.

mod api;
mod callback;
mod frame;
pub mod protobuf;
mod request;
mod response;
#[cfg(test)]
mod tests;
mod values;

pub use api::Api;
pub use callback::{CallbackStyle, Notice, encode_callback, encode_notice};
pub use frame::{
    Frame, FrameError, FrameType, HEADER_LEN, Header, Opening, ResumeRequest, ResumeStatus, SequenceNumber,
    SessionStatus, SessionToken, VERSION,
};
pub use request::{Connect, Create, FomModule, Join, RawCall, Request};
pub use response::{Response, encode_response};
pub use values::EncodedTime;

pub use crate::{HLA_PORT as DEFAULT_PORT, HLA_TLS_PORT as DEFAULT_TLS_PORT};
