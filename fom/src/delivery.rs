//! How updates and interactions travel.

use tagline_protocol::hla::Order;
use tagline_protocol::hla::ieee::Transport;

/// How an attribute or an interaction class travels, until a federate asks for something else.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Delivery {
    /// The preferred order.
    pub order: Order,
    /// The transportation type. One that a module defines for itself counts as reliable.
    pub transport: Transport,
}
