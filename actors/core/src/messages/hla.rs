//! What the scheduler of an HLA federation is told.

use std::sync::Arc;

use tagline_protocol::FederateId;
use tagline_protocol::native::hla::Request;

use super::SessionId;

#[derive(Clone, Debug)]
pub enum HlaInput {
    /// The id is free: its last holder's `Remove` came before.
    Join { federate: FederateId, session_id: SessionId, name: Arc<str> },
    /// Follows the federate's last requests. Answered by `Left`.
    Leave(FederateId),
    /// Follows `Left`, unless the failure policy has ended the run.
    Remove(FederateId),
    /// Every expected federate has joined by now.
    Complete,
    /// All that one read brought from one federate, in order.
    Requests { from: FederateId, session_id: SessionId, requests: Vec<Request> },
    /// The callbacks that asked for a receipt have been written.
    Receipt { federate: FederateId, session_id: SessionId },
}
