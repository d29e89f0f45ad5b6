//! The stated limits of an execution.

use bytes::Bytes;
use tagline_protocol::hla::ieee::ExceptionKind::RTIinternalError;

use super::Result;

/// The most objects that an execution has at once, and the most reserved names.
pub const MAX_OBJECTS: usize = 1 << 20;
/// The longest name of an object or label of a synchronisation point, in bytes.
pub const MAX_TEXT_LEN: usize = 1024;
/// The longest user-supplied tag of a synchronisation point or an ownership call, in bytes. The RTI keeps those.
pub const MAX_KEPT_TAG_LEN: usize = 64 << 10;

pub(super) fn check_kept_tag(tag: &Bytes) -> Result<()> {
    if tag.len() > MAX_KEPT_TAG_LEN {
        let length = tag.len();
        return Err(
            RTIinternalError.because(format!("this call's tag may have {MAX_KEPT_TAG_LEN} bytes, not {length}"))
        );
    }
    Ok(())
}
