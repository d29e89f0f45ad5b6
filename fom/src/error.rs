//! Why a module cannot be used.

use std::fmt::Display;

use tagline_protocol::hla::ieee::{Exception, ExceptionKind};

/// The kinds of failure that the HLA APIs have an exception for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The module cannot be found or opened.
    NotFound,
    /// The module is not well-formed XML, its archive is damaged, or it is too large to read.
    BadXml,
    /// The XML is no valid object model.
    Invalid,
    /// The module contradicts another.
    Conflict,
}

/// A module that cannot be used, with the place in it and the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("FOM module {module}{}: {cause}", line.map(|line| format!(", line {line}")).unwrap_or_default())]
pub struct Error {
    /// The kind of failure.
    pub kind: ErrorKind,
    /// The module's name.
    pub module: String,
    /// The line of the module's XML, from 1, if the failure has one.
    pub line: Option<u32>,
    /// What is wrong.
    pub cause: String,
}

impl Error {
    /// The exception for a module that was given as the MIM.
    pub fn into_mim_exception(self) -> Exception {
        let kind = match self.kind {
            ErrorKind::NotFound => ExceptionKind::CouldNotOpenMIM,
            ErrorKind::BadXml => ExceptionKind::ErrorReadingMIM,
            ErrorKind::Invalid | ErrorKind::Conflict => ExceptionKind::InvalidMIM,
        };
        kind.because(self.to_string())
    }
}

impl From<Error> for Exception {
    fn from(error: Error) -> Self {
        let kind = match error.kind {
            ErrorKind::NotFound => ExceptionKind::CouldNotOpenFOM,
            ErrorKind::BadXml => ExceptionKind::ErrorReadingFOM,
            ErrorKind::Invalid => ExceptionKind::InvalidFOM,
            ErrorKind::Conflict => ExceptionKind::InconsistentFOM,
        };
        kind.because(error.to_string())
    }
}

/// A place in a module. Line 0 stands for the whole module.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    pub module: &'a str,
    pub line: u32,
}

impl Place<'_> {
    pub fn error(self, kind: ErrorKind, cause: impl Display) -> Error {
        let line = Some(self.line).filter(|&line| line > 0);
        Error { kind, module: self.module.to_owned(), line, cause: cause.to_string() }
    }

    pub fn invalid(self, cause: impl Display) -> Error {
        self.error(ErrorKind::Invalid, cause)
    }
}
