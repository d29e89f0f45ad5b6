//! The variables by which a launcher tells a federate who it is and where its RTI is.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// What all the names begin with.
pub const PREFIX: &str = "TAGLINE_FEDERATE_";
pub const RTI: &str = "TAGLINE_FEDERATE_RTI";
pub const FEDERATION: &str = "TAGLINE_FEDERATE_FEDERATION";
pub const NAME: &str = "TAGLINE_FEDERATE_NAME";
pub const INDEX: &str = "TAGLINE_FEDERATE_INDEX";
pub const SECRET: &str = "TAGLINE_FEDERATE_SECRET";
pub const SECRET_FILE: &str = "TAGLINE_FEDERATE_SECRET_FILE";
pub const CA: &str = "TAGLINE_FEDERATE_CA";
pub const PARAMETERS: &str = "TAGLINE_FEDERATE_PARAMETERS";

const LARGEST_SECRET_FILE_BYTES: u64 = 64 << 10;

/// Editors and `echo` end a file with a line break, and some editors begin it with a BOM.
pub fn read_secret_file(path: &Path) -> io::Result<String> {
    let text = io::read_to_string(File::open(path)?.take(LARGEST_SECRET_FILE_BYTES + 1))?;
    if text.len() as u64 > LARGEST_SECRET_FILE_BYTES {
        return Err(io::Error::other("it is too large to be a secret"));
    }
    Ok(text.trim_start_matches('\u{feff}').trim().into())
}
