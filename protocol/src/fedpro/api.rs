//! The interfaces that federates are written against, and the exceptions that each knows.

use crate::hla::ieee::ExceptionKind;

/// The interface that a federate uses. An Evolved client turns its calls into those of HLA 4, but turns no exception
/// or callback back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Api {
    /// IEEE 1516.1-2025.
    #[default]
    Hla4,
    /// IEEE 1516.1-2010, from Java. Also from C++, until a call gives that away.
    Evolved,
    /// IEEE 1516.1-2010, from C++.
    EvolvedCpp,
}

impl Api {
    /// Whether it is the interface of 2010.
    pub fn is_evolved(self) -> bool {
        self != Self::Hla4
    }

    /// The name under which the federate's client knows the exception.
    pub fn exception_name(self, kind: ExceptionKind) -> &'static str {
        use ExceptionKind as Kind;
        match (self, kind) {
            (Self::Hla4, _) => kind.name(),
            (Self::Evolved, Kind::InvalidFOM) => "ErrorReadingFOM",
            (Self::EvolvedCpp, Kind::InvalidFOM | Kind::ErrorReadingFOM) => "ErrorReadingFDD",
            (Self::EvolvedCpp, Kind::CouldNotOpenFOM) => "CouldNotOpenFDD",
            // The Java client turns `Unauthorized` into this. The C++ client knows only this.
            (_, Kind::Unauthorized | Kind::InvalidCredentials) => "ConnectionFailed",
            (_, Kind::InconsistentFOM) => "InconsistentFDD",
            (_, Kind::InvalidMIM) => "ErrorReadingMIM",
            (_, Kind::InvalidTransportationTypeHandle) => "InvalidTransportationType",
            _ => kind.name(),
        }
    }
}
