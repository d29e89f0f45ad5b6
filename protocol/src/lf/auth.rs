//! LF's mutual authentication: HMAC-SHA256 over nonces, keyed with the federation id.

use hmac::{Hmac, KeyInit, Mac as _};
use sha2::Sha256;

use super::wire::code;
use crate::FederateId;

pub type Nonce = [u8; 8];
pub type Mac = [u8; 32];

/// The RTI's answer to a federate's nonce.
pub fn rti_mac(federation: &[u8], federate: FederateId, nonce: Nonce) -> Mac {
    mac(federation, &[&[code::CHALLENGE][..], &federate.0.to_le_bytes(), &nonce].concat())
}

/// A federate's answer to the RTI's nonce. Compare it in constant time.
pub fn federate_mac(federation: &[u8], nonce: Nonce) -> Mac {
    mac(federation, &[&[code::PROOF][..], &nonce].concat())
}

pub(crate) fn mac(key: &[u8], text: &[u8]) -> Mac {
    let hmac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    hmac.chain_update(text).finalize().into_bytes().into()
}
