//! The FOM crate, through its public interface.

mod merging;
mod reading;
mod sources;

use tagline_fom::{Error, ErrorKind, Module, ObjectModel, Reader, Source};

/// A module of 2010.
const HARBOUR: &str = include_str!("modules/harbour.xml");
/// A module of 2025 that extends it.
const CUSTOMS: &str = include_str!("modules/customs.xml");

fn read(name: &str, content: impl AsRef<[u8]>) -> Result<Module, Error> {
    Reader::new(None).read(Source::File { name, content: content.as_ref() })
}

/// The standard MIM and one module.
fn load(content: impl AsRef<[u8]>) -> Result<ObjectModel, Error> {
    ObjectModel::standard().merged(&[read("harbour.xml", content)?])
}

/// A module with these elements inside its object root.
fn with_objects(elements: &str) -> String {
    format!(
        "<objectModel><objects><objectClass><name>HLAobjectRoot</name>{elements}</objectClass></objects></objectModel>"
    )
}

#[track_caller]
fn assert_refused<T>(result: Result<T, Error>, kind: ErrorKind, text: &str) {
    let error = result.err().unwrap_or_else(|| panic!("accepted, but expected: {text}"));
    assert!(error.to_string().contains(text), "{error}");
    assert_eq!(error.kind, kind, "{error}");
}
