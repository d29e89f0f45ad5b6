//! Both ends prove that they know the secret, which never crosses the wire.

use super::resume::SessionClaim;
use crate::lf::auth::{Mac, mac};

pub type Nonce = [u8; 16];

/// The client proves itself first, so that a stranger gets nothing to guess the secret against.
pub fn client_proof(secret: &[u8], server: Nonce, client: Nonce, name: &str) -> Mac {
    mac(secret, &[b"tagline client", &server[..], &client, name.as_bytes()].concat())
}

pub fn server_proof(secret: &[u8], server: Nonce, client: Nonce) -> Mac {
    mac(secret, &[b"tagline server", &server[..], &client].concat())
}

/// Names and unlocks the shared memory of one session. It never crosses the wire either.
pub fn shared_memory_key(secret: &[u8], server: Nonce, client: Nonce) -> Mac {
    mac(secret, &[b"tagline memory", &server[..], &client].concat())
}

/// A resume needs the secret as a join does, and is good only for the connection that got the server's nonce.
pub fn resume_proof(secret: &[u8], server: Nonce, client: Nonce, session: SessionClaim, received: u64) -> Mac {
    let numbers = [session.attempt.to_le_bytes(), received.to_le_bytes()].concat();
    mac(secret, &[b"tagline resume", &server[..], &client, &session.token.0, &numbers].concat())
}
