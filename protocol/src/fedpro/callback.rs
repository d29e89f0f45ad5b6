//! The members of `CallbackRequest`.
//!
//! One callback that its client cannot take ruins a Java federate that evokes its callbacks. So an Evolved federate is
//! never sent one that only HLA 4 has.

use super::protobuf::Encode;
use super::{Api, EncodedTime};
use crate::hla::ieee::{Callback, Envelope, Owner, Stamp, SynchronizationFailure};
use crate::hla::{AttributeHandle, FederateHandle, ObjectHandle, RetractionHandle, TimeType};

/// Takes a member's number and the member.
type Emit<'a> = &'a mut dyn FnMut(u32, &dyn Encode);

/// The field for the regions that a message was sent with.
const NO_REGIONS: Option<()> = None;

/// What decides how one federate's callbacks are written.
#[derive(Clone, Copy, Debug, Default)]
pub struct CallbackStyle {
    /// The federate's interface.
    pub api: Api,
    /// The execution's time.
    pub time_type: TimeType,
    /// The object model's `conveyProducingFederate` switch.
    pub convey_producer: bool,
    /// Whether an Evolved federate is given a message's retraction handle.
    pub convey_retraction: bool,
}

impl CallbackStyle {
    /// Naming the producer makes the Evolved Java client call another overload, which few federates implement.
    fn producer(self, producer: FederateHandle) -> FederateHandle {
        if self.api.is_evolved() && !self.convey_producer { FederateHandle(0) } else { producer }
    }

    /// The handle too selects another overload, which federates that were written for Portico lack.
    fn retraction(self, handle: Option<RetractionHandle>) -> Option<RetractionHandle> {
        handle.filter(|_| !self.api.is_evolved() || self.convey_retraction)
    }
}

/// A callback that needs no join.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    /// The RTI ends the session, for this reason.
    ConnectionLost(String),
    /// The executions that exist.
    Executions(Vec<(String, TimeType)>),
    /// The name and the type of each federate of an execution, or `None` if there is no such execution.
    Members(String, Option<Vec<(String, String)>>),
}

/// Gives `emit` the member for a notice.
pub fn encode_notice(notice: &Notice, emit: Emit<'_>) {
    match notice {
        Notice::ConnectionLost(reason) => emit(1, &(reason,)),
        Notice::Executions(executions) => {
            let list: Vec<_> = executions.iter().map(|(name, time_type)| (name, time_type.name())).collect();
            emit(2, &((list,),));
        }
        Notice::Members(execution, Some(members)) => emit(3, &(execution, (members,))),
        Notice::Members(execution, None) => emit(4, &(execution,)),
    }
}

/// Gives `emit` the members for a callback. That is one, but for some callbacks to an Evolved federate.
pub fn encode_callback(callback: &Callback, style: CallbackStyle, emit: Emit<'_>) {
    let either = |first: &bool, yes, no| if *first { yes } else { no };
    let time = |time: &_| EncodedTime::new(*time, style.time_type);
    match callback {
        Callback::PointRegistered { label } => emit(6, &(label,)),
        Callback::PointRefused { label, reason } => {
            let reason: u32 = match reason {
                SynchronizationFailure::LabelNotUnique => 0,
                SynchronizationFailure::MemberNotJoined => 1,
            };
            emit(7, &(label, reason));
        }
        Callback::PointAnnounced { label, tag } => emit(8, &(label, tag)),
        Callback::Synchronized { label, failed } => emit(9, &(label, (failed,))),
        Callback::ObjectClassRelevance { class, relevant } => emit(either(relevant, 22, 23), &(class,)),
        Callback::InteractionRelevance { class, relevant } => emit(either(relevant, 24, 25), &(class,)),
        Callback::NameReservation { name, succeeded } => emit(either(succeeded, 26, 27), &(name,)),
        Callback::NamesReservation { names, succeeded } => emit(either(succeeded, 28, 29), &(names,)),
        Callback::Discover { object, class, name, producer } => {
            emit(30, &(object, class, name, style.producer(*producer)));
        }
        Callback::Reflect { object, values, envelope } => encode_values(31, object, values, envelope, style, emit),
        Callback::Receive { class, target: None, values, envelope } => {
            encode_values(33, class, values, envelope, style, emit);
        }
        // An Evolved federate has no call with which to subscribe to these.
        Callback::Receive { target: Some(_), .. } if style.api.is_evolved() => {}
        Callback::Receive { class, target: Some(target), values, envelope } => {
            let Envelope { tag, producer, transport, stamp } = envelope;
            match stamp {
                None => emit(35, &(class, target, (values,), tag, transport, producer)),
                Some(Stamp { time: at, sent, received, retraction }) => {
                    emit(
                        36,
                        &(class, target, (values,), tag, transport, producer, time(at), sent, received, retraction),
                    );
                }
            }
        }
        Callback::Remove { object, envelope: Envelope { tag, producer, stamp, .. } } => {
            let producer = style.producer(*producer);
            match stamp {
                None => emit(37, &(object, tag, producer)),
                Some(Stamp { time: at, sent, received, retraction }) => {
                    emit(38, &(object, tag, producer, time(at), sent, received, style.retraction(*retraction)));
                }
            }
        }
        Callback::AttributeScope { object, attributes, in_scope } => {
            emit(either(in_scope, 39, 40), &(object, (attributes,)));
        }
        Callback::ProvideUpdate { object, attributes, tag } => emit(41, &(object, (attributes,), tag)),
        Callback::AttributeRelevance { object, attributes, relevant } => {
            emit(either(relevant, 42, 44), &(object, (attributes,)));
        }
        Callback::AttributeTransportChanged { object, attributes, transport } => {
            emit(45, &(object, (attributes,), transport));
        }
        Callback::AttributeTransport { object, attribute, transport } => emit(46, &(object, attribute, transport)),
        Callback::InteractionTransportChanged { class, transport } => emit(47, &(class, transport)),
        Callback::InteractionTransport { federate, class, transport } => emit(48, &(federate, class, transport)),
        Callback::OwnershipOffered { object, attributes, tag } => emit(49, &(object, (attributes,), tag)),
        Callback::ConfirmDivestiture { object, attributes, tag } => emit(50, &(object, (attributes,), tag)),
        Callback::OwnershipAcquired { object, attributes, tag } => emit(51, &(object, (attributes,), tag)),
        Callback::OwnershipUnavailable { object, attributes, tag } => emit(52, &(object, (attributes,), tag)),
        Callback::ReleaseRequested { object, attributes, tag } => emit(53, &(object, (attributes,), tag)),
        Callback::AcquisitionCancelled { object, attributes } => emit(54, &(object, (attributes,))),
        // An Evolved client reads only one attribute of a report.
        Callback::Ownership { object, attributes, owner } if style.api.is_evolved() => {
            for attribute in attributes.chunks(1) {
                encode_ownership(*object, attribute, *owner, emit);
            }
        }
        Callback::Ownership { object, attributes, owner } => encode_ownership(*object, attributes, *owner, emit),
        Callback::RegulationEnabled(at) => emit(58, &(time(at),)),
        Callback::ConstraintEnabled(at) => emit(59, &(time(at),)),
        Callback::FlushGrant { time: at, optimistic } if !style.api.is_evolved() => {
            emit(60, &(time(at), time(optimistic)));
        }
        Callback::Grant(at) | Callback::FlushGrant { time: at, .. } => emit(61, &(time(at),)),
        Callback::Retracted(handle) => emit(62, &(handle,)),
    }
}

/// An update or an interaction. The member with a timestamp follows the one without.
fn encode_values(
    member: u32,
    subject: &dyn Encode,
    values: &dyn Encode,
    envelope: &Envelope,
    style: CallbackStyle,
    emit: Emit<'_>,
) {
    let Envelope { tag, producer, transport, stamp } = envelope;
    let producer = style.producer(*producer);
    match stamp {
        None => emit(member, &(subject, (values,), tag, transport, producer)),
        Some(Stamp { time, sent, received, retraction }) => {
            let time = EncodedTime::new(*time, style.time_type);
            let retraction = style.retraction(*retraction);
            let fields = (subject, (values,), tag, transport, producer, NO_REGIONS, time, sent, received, retraction);
            emit(member + 1, &fields);
        }
    }
}

fn encode_ownership(object: ObjectHandle, attributes: &[AttributeHandle], owner: Owner, emit: Emit<'_>) {
    match owner {
        Owner::Federate(federate) => emit(55, &(object, (attributes,), federate)),
        Owner::Nobody => emit(56, &(object, (attributes,))),
        Owner::Rti => emit(57, &(object, (attributes,))),
    }
}
