//! The callbacks of a joined federate.

use std::sync::Arc;

use bytes::Bytes;

use super::{Attributes, Transport, Values};
use crate::hla::{
    AttributeHandle, FederateHandle, InteractionClassHandle, ObjectClassHandle, ObjectHandle, Order, ParameterHandle,
    RetractionHandle, Time,
};

/// What an execution tells a federate unasked, or in answer to an earlier call.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Callback {
    /// The caller's synchronisation point is open.
    PointRegistered { label: String },
    /// The caller's synchronisation point was not opened.
    PointRefused { label: String, reason: SynchronizationFailure },
    /// A point waits for this federate.
    PointAnnounced { label: String, tag: Bytes },
    /// Everyone has reached the point, those in `failed` without success.
    Synchronized { label: String, failed: Vec<FederateHandle> },
    /// Start, or stop, registering objects of a class.
    ObjectClassRelevance { class: ObjectClassHandle, relevant: bool },
    /// Turn interactions of a class on, or off.
    InteractionRelevance { class: InteractionClassHandle, relevant: bool },
    /// Turn updates of these attributes on, or off.
    AttributeRelevance { object: ObjectHandle, attributes: Attributes, relevant: bool },
    /// These attributes have come into scope, or gone out of it.
    AttributeScope { object: ObjectHandle, attributes: Attributes, in_scope: bool },
    /// Answers `ReserveName`.
    NameReservation { name: String, succeeded: bool },
    /// Answers `ReserveNames`.
    NamesReservation { names: Vec<String>, succeeded: bool },
    /// The federate now knows an object, as one of `class`. The RTI's own objects have producer 0.
    Discover { object: ObjectHandle, class: ObjectClassHandle, name: Arc<str>, producer: FederateHandle },
    /// New attribute values.
    Reflect { object: ObjectHandle, values: Values<AttributeHandle>, envelope: Envelope },
    /// An interaction, which is a directed one if it has a `target`.
    Receive {
        class: InteractionClassHandle,
        target: Option<ObjectHandle>,
        values: Values<ParameterHandle>,
        envelope: Envelope,
    },
    /// An object was deleted.
    Remove { object: ObjectHandle, envelope: Envelope },
    /// Somebody wants these attributes updated.
    ProvideUpdate { object: ObjectHandle, attributes: Attributes, tag: Bytes },
    /// Answers `ChangeAttributeTransport`.
    AttributeTransportChanged { object: ObjectHandle, attributes: Attributes, transport: Transport },
    /// Answers `QueryAttributeTransport`.
    AttributeTransport { object: ObjectHandle, attribute: AttributeHandle, transport: Transport },
    /// Answers `ChangeInteractionTransport`.
    InteractionTransportChanged { class: InteractionClassHandle, transport: Transport },
    /// Answers `QueryInteractionTransport`.
    InteractionTransport { federate: FederateHandle, class: InteractionClassHandle, transport: Transport },
    /// Request attribute ownership assumption: these are there for the taking.
    OwnershipOffered { object: ObjectHandle, attributes: Attributes, tag: Bytes },
    /// Request divestiture confirmation: the attributes on offer have a taker.
    ConfirmDivestiture { object: ObjectHandle, attributes: Attributes, tag: Bytes },
    /// The federate now owns these.
    OwnershipAcquired { object: ObjectHandle, attributes: Attributes, tag: Bytes },
    /// The federate does not get these.
    OwnershipUnavailable { object: ObjectHandle, attributes: Attributes, tag: Bytes },
    /// Another federate wants these.
    ReleaseRequested { object: ObjectHandle, attributes: Attributes, tag: Bytes },
    /// Answers `CancelAcquisition`.
    AcquisitionCancelled { object: ObjectHandle, attributes: Attributes },
    /// Answers `Query`, once for each owner.
    Ownership { object: ObjectHandle, attributes: Attributes, owner: Owner },
    /// The federate regulates, from this time.
    RegulationEnabled(Time),
    /// The federate is constrained, from this time.
    ConstraintEnabled(Time),
    /// Ends an advance other than a flush.
    Grant(Time),
    /// Ends a flush. `optimistic` is the time that it would have got if nobody could send anything more.
    FlushGrant { time: Time, optimistic: Time },
    /// A message that the federate already has was withdrawn.
    Retracted(RetractionHandle),
}

impl Callback {
    /// The user's own bytes that it carries, if it has a place for them.
    pub fn tag(&self) -> Option<&Bytes> {
        match self {
            Self::Reflect { envelope, .. } | Self::Receive { envelope, .. } | Self::Remove { envelope, .. } => {
                Some(&envelope.tag)
            }
            Self::PointAnnounced { tag, .. }
            | Self::ProvideUpdate { tag, .. }
            | Self::OwnershipOffered { tag, .. }
            | Self::ConfirmDivestiture { tag, .. }
            | Self::OwnershipAcquired { tag, .. }
            | Self::OwnershipUnavailable { tag, .. }
            | Self::ReleaseRequested { tag, .. } => Some(tag),
            _ => None,
        }
    }
}

/// What comes with every update, interaction and removal.
#[derive(Clone, Debug, PartialEq)]
pub struct Envelope {
    /// The sender's own bytes.
    pub tag: Bytes,
    /// The sender, or 0 for the RTI.
    pub producer: FederateHandle,
    /// The transport that the sender asked for.
    pub transport: Transport,
    /// Present if the sender gave a timestamp, in whichever order the message travelled.
    pub stamp: Option<Stamp>,
}

/// A message's timestamp, and the orders in which it travelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    /// The timestamp.
    pub time: Time,
    /// The order in which it was sent.
    pub sent: Order,
    /// The order in which this federate gets it.
    pub received: Order,
    /// Present if it was sent in timestamp order.
    pub retraction: Option<RetractionHandle>,
}

/// Who owns an attribute.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner {
    /// It is unowned.
    Nobody,
    /// It belongs to an object of the management object model.
    Rti,
    /// This federate owns it.
    Federate(FederateHandle),
}

/// Why a synchronisation point was not opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SynchronizationFailure {
    /// A point of that label is open.
    LabelNotUnique,
    /// A federate of its set is not joined.
    MemberNotJoined,
}
