//! The calls of a joined federate, by the standard's groups of services.

use bytes::Bytes;

use super::{Attributes, Exception, Transport, Values};
use crate::hla::{
    Advance, AttributeHandle, DimensionHandle, FederateHandle, InteractionClassHandle, ObjectClassHandle, ObjectHandle,
    Order, ParameterHandle, RetractionHandle, Time,
};

/// A call of a joined federate. A `tag` is the user's own bytes, which the callbacks pass on.
#[derive(Clone, Debug, PartialEq)]
pub enum Call {
    /// Leaves the execution.
    Resign(ResignAction),
    /// Synchronisation points.
    Synchronization(SynchronizationCall),
    /// Publishing and subscribing.
    Declaration(DeclarationCall),
    /// Objects and interactions.
    Object(ObjectCall),
    /// Who may update an attribute.
    Ownership(OwnershipCall),
    /// Time management.
    Time(TimeCall),
    /// Names, handles and switches.
    Support(SupportCall),
    /// A call that the session has refused. It is answered with this exception in its turn.
    Invalid(Exception),
}

/// What becomes of a resigning federate's objects and acquisitions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum ResignAction {
    /// Its attributes lose their owner.
    Divest,
    /// The objects that it may delete are deleted.
    DeleteObjects,
    /// Its pending acquisitions are cancelled.
    CancelAcquisitions,
    /// `DeleteObjects`, then `Divest`.
    DeleteThenDivest,
    /// All three.
    CancelThenDeleteThenDivest,
    /// Nothing.
    #[default]
    NoAction,
}

impl ResignAction {
    /// Whether it leaves the federate's attributes without an owner.
    pub const fn divests(self) -> bool {
        matches!(self, Self::Divest | Self::DeleteThenDivest | Self::CancelThenDeleteThenDivest)
    }

    /// Whether it deletes the objects that the federate may delete.
    pub const fn deletes_objects(self) -> bool {
        matches!(self, Self::DeleteObjects | Self::DeleteThenDivest | Self::CancelThenDeleteThenDivest)
    }

    /// Whether it cancels the federate's pending acquisitions.
    pub const fn cancels_acquisitions(self) -> bool {
        matches!(self, Self::CancelAcquisitions | Self::CancelThenDeleteThenDivest)
    }
}

/// A call about a synchronisation point.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum SynchronizationCall {
    /// Opens a point for `members`, or for everyone if that is empty.
    Register { label: String, tag: Bytes, members: Vec<FederateHandle> },
    /// Reaches a point.
    Achieve { label: String, successfully: bool },
}

/// A call that says what a federate sends or wants. `None` for a set means all of it.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum DeclarationCall {
    /// Adds to the attributes that it may own.
    PublishAttributes { class: ObjectClassHandle, attributes: Attributes },
    /// Takes that back, and divests what it owns of them.
    UnpublishAttributes { class: ObjectClassHandle, attributes: Option<Attributes> },
    /// Adds to the attributes that it reflects. A passive subscription causes no advisory.
    SubscribeAttributes { class: ObjectClassHandle, attributes: Attributes, passive: bool, rate: Option<String> },
    /// Takes that back.
    UnsubscribeAttributes { class: ObjectClassHandle, attributes: Option<Attributes> },
    /// It may send this class.
    PublishInteraction(InteractionClassHandle),
    /// Takes that back.
    UnpublishInteraction(InteractionClassHandle),
    /// It receives this class and its subclasses.
    SubscribeInteraction { class: InteractionClassHandle, passive: bool },
    /// Takes that back.
    UnsubscribeInteraction(InteractionClassHandle),
    /// It may direct these interactions at objects of `class`.
    PublishDirected { class: ObjectClassHandle, interactions: Vec<InteractionClassHandle> },
    /// Takes that back.
    UnpublishDirected { class: ObjectClassHandle, interactions: Option<Vec<InteractionClassHandle>> },
    /// It receives these for objects of which it owns an attribute or, `universally`, for all that it knows.
    SubscribeDirected { class: ObjectClassHandle, interactions: Vec<InteractionClassHandle>, universally: bool },
    /// Takes that back.
    UnsubscribeDirected { class: ObjectClassHandle, interactions: Option<Vec<InteractionClassHandle>> },
}

/// A call about objects or interactions.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum ObjectCall {
    /// Asks for an object name. A callback answers.
    ReserveName(String),
    /// Asks for all of these names, or none.
    ReserveNames(Vec<String>),
    /// Gives up one or more reserved names.
    ReleaseNames(Vec<String>),
    /// Makes an object. Returns `Object`.
    Register { class: ObjectClassHandle, name: Option<String> },
    /// Sends new attribute values. Returns `Sent`.
    Update { object: ObjectHandle, values: Values<AttributeHandle>, tag: Bytes, time: Option<Time> },
    /// Sends an interaction, which is a directed one if it has a `target`. Returns `Sent`.
    Send {
        class: InteractionClassHandle,
        target: Option<ObjectHandle>,
        values: Values<ParameterHandle>,
        tag: Bytes,
        time: Option<Time>,
    },
    /// Deletes an object for everyone. Returns `Sent`.
    Delete { object: ObjectHandle, tag: Bytes, time: Option<Time> },
    /// Forgets an object, which it may then discover again.
    LocalDelete(ObjectHandle),
    /// Asks the owners of an object's attributes to update them.
    RequestObjectUpdate { object: ObjectHandle, attributes: Attributes, tag: Bytes },
    /// The same for every object of a class and its subclasses.
    RequestClassUpdate { class: ObjectClassHandle, attributes: Attributes, tag: Bytes },
    /// Sets the transport of attributes that it owns.
    ChangeAttributeTransport { object: ObjectHandle, attributes: Attributes, transport: Transport },
    /// Sets the transport of attributes that it comes to own later.
    ChangeDefaultTransport { class: ObjectClassHandle, attributes: Attributes, transport: Transport },
    /// A callback answers.
    QueryAttributeTransport { object: ObjectHandle, attribute: AttributeHandle },
    /// Sets the transport of a class that it publishes.
    ChangeInteractionTransport { class: InteractionClassHandle, transport: Transport },
    /// A callback answers.
    QueryInteractionTransport { federate: FederateHandle, class: InteractionClassHandle },
    /// Sets the order of attributes that it owns.
    ChangeAttributeOrder { object: ObjectHandle, attributes: Attributes, order: Order },
    /// Sets the order of attributes that it comes to own later.
    ChangeDefaultOrder { class: ObjectClassHandle, attributes: Attributes, order: Order },
    /// Sets the order of a class that it publishes.
    ChangeInteractionOrder { class: InteractionClassHandle, order: Order },
}

/// A call about the ownership of an object's attributes.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum OwnershipCall {
    /// Gives them up at once.
    Divest { object: ObjectHandle, attributes: Attributes, tag: Bytes },
    /// Negotiated divestiture: looks for a taker, and keeps them until it confirms.
    Offer { object: ObjectHandle, attributes: Attributes, tag: Bytes },
    /// Completes a negotiated divestiture.
    ConfirmDivestiture { object: ObjectHandle, attributes: Attributes, tag: Bytes },
    /// Gives up those that somebody is acquiring. Returns them as `Attributes`.
    DivestIfWanted { object: ObjectHandle, attributes: Attributes, tag: Bytes },
    /// Cancels a negotiated divestiture.
    CancelOffer { object: ObjectHandle, attributes: Attributes },
    /// Takes those without an owner, and asks the owners of the rest.
    Acquire { object: ObjectHandle, attributes: Attributes, tag: Bytes },
    /// Takes those that are unowned or on offer, and asks nobody.
    AcquireIfAvailable { object: ObjectHandle, attributes: Attributes, tag: Bytes },
    /// Refuses those who are acquiring them.
    DenyRelease { object: ObjectHandle, attributes: Attributes, tag: Bytes },
    /// Cancels an acquisition.
    CancelAcquisition { object: ObjectHandle, attributes: Attributes },
    /// Callbacks name the owners.
    Query { object: ObjectHandle, attributes: Attributes },
    /// Whether the caller owns it. Returns `Bool`.
    IsOwned { object: ObjectHandle, attribute: AttributeHandle },
}

/// A call of time management.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum TimeCall {
    /// Starts to regulate, with this lookahead.
    EnableRegulation(Time),
    /// Stops regulating.
    DisableRegulation,
    /// Becomes constrained.
    EnableConstraint,
    /// Stops being constrained.
    DisableConstraint,
    /// Asks for a time.
    Advance { kind: Advance, time: Time },
    /// Whether messages in receive order also come between advances.
    SetAsynchronousDelivery(bool),
    /// Changes the lookahead.
    ModifyLookahead(Time),
    /// Withdraws a message.
    Retract(RetractionHandle),
    /// Returns `Time`.
    QueryGalt,
    /// Returns `Time`.
    QueryLits,
    /// Returns `Time`.
    QueryTime,
    /// Returns `Time`.
    QueryLookahead,
}

/// A look-up, or a switch.
#[derive(Clone, Debug, PartialEq)]
pub enum SupportCall {
    /// Returns `Federate`.
    FederateHandle(String),
    /// Returns `Name`.
    FederateName(FederateHandle),
    /// Returns `ObjectClass`.
    ObjectClassHandle(String),
    /// Returns `Name`.
    ObjectClassName(ObjectClassHandle),
    /// The class as which the caller knows the object. Returns `ObjectClass`.
    KnownClass(ObjectHandle),
    /// Returns `Object`.
    ObjectHandle(String),
    /// Returns `Name`.
    ObjectName(ObjectHandle),
    /// Returns `Attribute`.
    AttributeHandle(ObjectClassHandle, String),
    /// Returns `Name`.
    AttributeName(ObjectClassHandle, AttributeHandle),
    /// Returns `InteractionClass`.
    InteractionClassHandle(String),
    /// Returns `Name`.
    InteractionClassName(InteractionClassHandle),
    /// Returns `Parameter`.
    ParameterHandle(InteractionClassHandle, String),
    /// Returns `Name`.
    ParameterName(InteractionClassHandle, ParameterHandle),
    /// Returns `Order`.
    OrderType(String),
    /// Returns `Name`.
    OrderName(Order),
    /// Returns `Transport`.
    TransportType(String),
    /// Returns `Name`.
    TransportName(Transport),
    /// Returns `Rate`.
    UpdateRate(String),
    /// Returns `Rate`.
    AttributeUpdateRate(ObjectHandle, AttributeHandle),
    /// Returns `Dimensions`.
    ObjectClassDimensions(ObjectClassHandle),
    /// Returns `Dimensions`.
    InteractionClassDimensions(InteractionClassHandle),
    /// Returns `Dimension`.
    DimensionHandle(String),
    /// Returns `Name`.
    DimensionName(DimensionHandle),
    /// Returns `Number`.
    DimensionUpperBound(DimensionHandle),
    /// Returns `Number`.
    NormalizeServiceGroup(u32),
    /// Returns `Number`.
    NormalizeFederate(FederateHandle),
    /// Returns `Number`.
    NormalizeObjectClass(ObjectClassHandle),
    /// Returns `Number`.
    NormalizeInteractionClass(InteractionClassHandle),
    /// Returns `Number`.
    NormalizeObject(ObjectHandle),
    /// Returns `Bool`.
    Switch(Switch),
    /// Sets one of the caller's switches.
    SetSwitch(Switch, bool),
    /// What is done if the caller is lost. Returns `ResignAction`.
    AutomaticResignAction,
    /// Sets that.
    SetAutomaticResignAction(ResignAction),
}

/// A setting that is on or off. The object model gives its first value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Switch {
    /// Tells a publisher whether an object class has subscribers.
    ObjectClassRelevanceAdvisory,
    /// Tells an owner whether its attributes have subscribers.
    AttributeRelevanceAdvisory,
    /// Tells a subscriber when attributes come into and go out of its scope.
    AttributeScopeAdvisory,
    /// Tells a publisher whether an interaction class has subscribers.
    InteractionRelevanceAdvisory,
    /// Passes regions on with messages.
    ConveyRegionDesignatorSets,
    /// Names the sender to HLA Evolved federates.
    ConveyProducingFederate,
    /// Reports calls through the management object model.
    ServiceReporting,
    /// Reports exceptions through the management object model.
    ExceptionReporting,
    /// Writes the reports of calls to a file.
    SendServiceReportsToFile,
    /// Asks the owners for an update whenever an object is discovered.
    AutoProvide,
    /// Judges subscriptions when a message is delivered, and not when it is sent.
    DelaySubscriptionEvaluation,
    /// Bases advisories on the class as which an object is known.
    AdvisoriesUseKnownClass,
    /// Lets regions match loosely.
    AllowRelaxedDdm,
    /// Grants a constrained federate a time although nobody regulates.
    NonRegulatedGrant,
}

macro_rules! groups {
    ($($variant:ident($group:ty),)*) => {$(
        impl From<$group> for Call {
            fn from(call: $group) -> Self {
                Self::$variant(call)
            }
        }
    )*};
}

groups! {
    Synchronization(SynchronizationCall),
    Declaration(DeclarationCall),
    Object(ObjectCall),
    Ownership(OwnershipCall),
    Time(TimeCall),
    Support(SupportCall),
}
