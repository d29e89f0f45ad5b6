//! Why a frame or a federate is refused.

/// The reason in a REJECT frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rejection(pub u8);

impl Rejection {
    pub const WRONG_FEDERATION: Self = Self(1);
    pub const ID_TAKEN: Self = Self(2);
    pub const ID_OUT_OF_RANGE: Self = Self(3);
    pub const UNEXPECTED_MESSAGE: Self = Self(4);
    pub const WRONG_SERVER: Self = Self(5);
    pub const BAD_MAC: Self = Self(6);
    pub const AUTHENTICATION_OFF: Self = Self(7);
    pub const TOO_LATE: Self = Self(8);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum DecodeError {
    #[error("unknown message code {0}")]
    UnknownCode(u8),
    #[error("message code {0} is meant for another federate, not for an RTI")]
    PeerToPeer(u8),
    #[error("{count} neighbours declared, but the limit is {limit} in each direction")]
    NeighbourCount { count: i32, limit: usize },
}
