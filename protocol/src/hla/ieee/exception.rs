//! Why a call was refused.

/// A refused call. It has changed nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}: {message}", kind.name())]
pub struct Exception {
    /// The exception that the federate's library throws.
    pub kind: ExceptionKind,
    /// The cause, for people.
    pub message: String,
}

macro_rules! exception_kinds {
    ($($name:ident)*) => {
        /// The exceptions of the HLA 4 API that Tagline raises, under the standard's names.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum ExceptionKind {
            $(#[doc = concat!("The standard's `", stringify!($name), "`.")] $name,)*
        }

        impl ExceptionKind {
            /// The bare name of the exception's class.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$name => stringify!($name),)*
                }
            }
        }
    };
}

exception_kinds! {
    AlreadyConnected
    AsynchronousDeliveryAlreadyDisabled
    AsynchronousDeliveryAlreadyEnabled
    AttributeAcquisitionWasNotRequested
    AttributeAlreadyBeingAcquired
    AttributeAlreadyBeingDivested
    AttributeAlreadyOwned
    AttributeDivestitureWasNotRequested
    AttributeNotDefined
    AttributeNotOwned
    AttributeNotPublished
    ConnectionFailed
    CouldNotCreateLogicalTimeFactory
    CouldNotOpenFOM
    CouldNotOpenMIM
    DeletePrivilegeNotHeld
    DesignatorIsHLAstandardMIM
    ErrorReadingFOM
    ErrorReadingMIM
    FederateAlreadyExecutionMember
    FederateHandleNotKnown
    FederateIsExecutionMember
    FederateNameAlreadyInUse
    FederateNotExecutionMember
    FederateOwnsAttributes
    FederatesCurrentlyJoined
    FederationExecutionAlreadyExists
    FederationExecutionDoesNotExist
    IllegalName
    InTimeAdvancingState
    InconsistentFOM
    InteractionClassNotDefined
    InteractionClassNotPublished
    InteractionParameterNotDefined
    InvalidAttributeHandle
    InvalidCredentials
    InvalidDimensionHandle
    InvalidFOM
    InvalidFederateHandle
    InvalidInteractionClassHandle
    InvalidLogicalTime
    InvalidLookahead
    InvalidMIM
    InvalidMessageRetractionHandle
    InvalidObjectClassHandle
    InvalidObjectInstanceHandle
    InvalidOrderName
    InvalidOrderType
    InvalidParameterHandle
    InvalidResignAction
    InvalidServiceGroup
    InvalidTransportationName
    InvalidTransportationTypeHandle
    InvalidUpdateRateDesignator
    LogicalTimeAlreadyPassed
    MessageCanNoLongerBeRetracted
    NameNotFound
    NameSetWasEmpty
    NoAcquisitionPending
    NotConnected
    ObjectClassNotDefined
    ObjectClassNotPublished
    ObjectInstanceNameInUse
    ObjectInstanceNameNotReserved
    ObjectInstanceNotKnown
    OwnershipAcquisitionPending
    RTIinternalError
    RequestForTimeConstrainedPending
    RequestForTimeRegulationPending
    SynchronizationPointLabelNotAnnounced
    TimeConstrainedAlreadyEnabled
    TimeConstrainedIsNotEnabled
    TimeRegulationAlreadyEnabled
    TimeRegulationIsNotEnabled
    Unauthorized
}

impl ExceptionKind {
    /// An exception of this kind.
    pub fn because(self, message: impl Into<String>) -> Exception {
        Exception { kind: self, message: message.into() }
    }
}
