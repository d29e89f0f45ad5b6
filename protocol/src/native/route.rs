//! Tells a direct connection from one through a proxy.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

/// The two ends of a TCP connection, as one of them sees it. If both see the same, no proxy is between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Route {
    /// The federate's end.
    #[serde(with = "as_text")]
    client: SocketAddr,
    /// The RTI's end.
    #[serde(with = "as_text")]
    rti: SocketAddr,
}

impl Route {
    /// A socket that serves both versions of IP has another name for an IPv4 address, which this undoes.
    pub fn new(client: SocketAddr, rti: SocketAddr) -> Self {
        let canonical = |address: SocketAddr| SocketAddr::new(address.ip().to_canonical(), address.port());
        Self { client: canonical(client), rti: canonical(rti) }
    }

    /// Whether both ends are on one host.
    pub fn is_on_one_host(&self) -> bool {
        self.client.ip() == self.rti.ip() || self.client.ip().is_loopback()
    }
}

/// As in `127.0.0.1:15045`, which a client in any language can write.
mod as_text {
    use std::net::SocketAddr;

    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(address: &SocketAddr, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(address)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(deserializer: D) -> Result<SocketAddr, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
    }
}
