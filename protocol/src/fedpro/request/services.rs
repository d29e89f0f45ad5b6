//! The calls of a joined federate, but for the support services.
//!
//! A set or a map is a message with one repeated field, so it is read as `(items,)`. Overloads that differ by a last
//! argument share an arm, since an absent field reads as its default.

use bytes::Bytes;

use super::RawCall;
use crate::fedpro::EncodedTime;
use crate::fedpro::values::{RetractionField, TransportField, order};
use crate::hla::ieee::{
    DeclarationCall, Exception, ExceptionKind, ObjectCall, OwnershipCall, SynchronizationCall, TimeCall,
};
use crate::hla::{Advance, Time, TimeType};

/// A map from attribute or parameter handles to values.
type ValuesField<Handle> = (Vec<(Handle, Bytes)>,);

fn checked(encoded: EncodedTime, time_type: TimeType, kind: ExceptionKind) -> Result<Time, Exception> {
    let invalid = || kind.because(format!("the value is negative, not finite, or no {}", time_type.name()));
    encoded.get(time_type).ok_or_else(invalid)
}

impl RawCall {
    pub(super) fn synchronization(&self) -> Result<SynchronizationCall, Exception> {
        if self.service == 22 {
            let (label, successfully) = self.arguments()?;
            return Ok(SynchronizationCall::Achieve { label, successfully });
        }
        let (label, tag, (members,)) = self.arguments()?;
        Ok(SynchronizationCall::Register { label, tag, members })
    }

    pub(super) fn declaration(&self) -> Result<DeclarationCall, Exception> {
        use DeclarationCall as Call;
        Ok(match self.service {
            35 => {
                let (class, (attributes,)) = self.arguments()?;
                Call::PublishAttributes { class, attributes }
            }
            36 => Call::UnpublishAttributes { class: self.argument()?, attributes: None },
            37 => {
                let (class, (attributes,)) = self.arguments()?;
                Call::UnpublishAttributes { class, attributes: Some(attributes) }
            }
            38 => Call::PublishInteraction(self.argument()?),
            39 => Call::UnpublishInteraction(self.argument()?),
            40 => {
                let (class, (interactions,)) = self.arguments()?;
                Call::PublishDirected { class, interactions }
            }
            41 => Call::UnpublishDirected { class: self.argument()?, interactions: None },
            42 => {
                let (class, (interactions,)) = self.arguments()?;
                Call::UnpublishDirected { class, interactions: Some(interactions) }
            }
            43..=46 => {
                let (class, (attributes,), rate): (_, _, Option<String>) = self.arguments()?;
                let rate = rate.filter(|rate| !rate.is_empty());
                Call::SubscribeAttributes { class, attributes, passive: self.service >= 45, rate }
            }
            47 => Call::UnsubscribeAttributes { class: self.argument()?, attributes: None },
            48 => {
                let (class, (attributes,)) = self.arguments()?;
                Call::UnsubscribeAttributes { class, attributes: Some(attributes) }
            }
            49 | 50 => Call::SubscribeInteraction { class: self.argument()?, passive: self.service == 50 },
            51 => Call::UnsubscribeInteraction(self.argument()?),
            52 | 53 => {
                let (class, (interactions,)) = self.arguments()?;
                Call::SubscribeDirected { class, interactions, universally: self.service == 53 }
            }
            54 => Call::UnsubscribeDirected { class: self.argument()?, interactions: None },
            55 => {
                let (class, (interactions,)) = self.arguments()?;
                Call::UnsubscribeDirected { class, interactions: Some(interactions) }
            }
            _ => return Err(self.not_offered()),
        })
    }

    pub(super) fn object(&self, time_type: TimeType) -> Result<ObjectCall, Exception> {
        use ObjectCall as Call;
        let timestamp = |encoded| match self.service {
            63 | 65 | 67 | 69 => checked(encoded, time_type, ExceptionKind::InvalidLogicalTime).map(Some),
            _ => Ok(None),
        };
        Ok(match self.service {
            56 => Call::ReserveName(self.argument()?),
            57 => Call::ReleaseNames(vec![self.argument()?]),
            58 => Call::ReserveNames(self.argument()?),
            59 => Call::ReleaseNames(self.argument()?),
            60 => Call::Register { class: self.argument()?, name: None },
            61 => {
                // The Java client sends a null name as an empty one.
                let (class, name): (_, Option<String>) = self.arguments()?;
                Call::Register { class, name: name.filter(|name| !name.is_empty()) }
            }
            62 | 63 => {
                let (object, (values,), tag, time): (_, ValuesField<_>, _, _) = self.arguments()?;
                Call::Update { object, values: values.into(), tag, time: timestamp(time)? }
            }
            64 | 65 => {
                let (class, (values,), tag, time): (_, ValuesField<_>, _, _) = self.arguments()?;
                Call::Send { class, target: None, values: values.into(), tag, time: timestamp(time)? }
            }
            66 | 67 => {
                let (class, target, (values,), tag, time): (_, _, ValuesField<_>, _, _) = self.arguments()?;
                Call::Send { class, target: Some(target), values: values.into(), tag, time: timestamp(time)? }
            }
            68 | 69 => {
                let (object, tag, time) = self.arguments()?;
                Call::Delete { object, tag, time: timestamp(time)? }
            }
            70 => Call::LocalDelete(self.argument()?),
            71 => {
                let (object, (attributes,), tag) = self.arguments()?;
                Call::RequestObjectUpdate { object, attributes, tag }
            }
            72 => {
                let (class, (attributes,), tag) = self.arguments()?;
                Call::RequestClassUpdate { class, attributes, tag }
            }
            _ => return self.delivery(),
        })
    }

    /// The calls about transport and order.
    fn delivery(&self) -> Result<ObjectCall, Exception> {
        use ObjectCall as Call;
        Ok(match self.service {
            73 => {
                let (object, (attributes,), transport) = self.arguments()?;
                Call::ChangeAttributeTransport { object, attributes, transport: TransportField::get(transport)? }
            }
            74 => {
                let (class, (attributes,), transport) = self.arguments()?;
                Call::ChangeDefaultTransport { class, attributes, transport: TransportField::get(transport)? }
            }
            75 => {
                let (object, attribute) = self.arguments()?;
                Call::QueryAttributeTransport { object, attribute }
            }
            76 => {
                let (class, transport) = self.arguments()?;
                Call::ChangeInteractionTransport { class, transport: TransportField::get(transport)? }
            }
            77 => {
                let (federate, class) = self.arguments()?;
                Call::QueryInteractionTransport { federate, class }
            }
            106 => {
                let (object, (attributes,), number) = self.arguments()?;
                Call::ChangeAttributeOrder { object, attributes, order: order(number)? }
            }
            107 => {
                let (class, (attributes,), number) = self.arguments()?;
                Call::ChangeDefaultOrder { class, attributes, order: order(number)? }
            }
            108 => {
                let (class, number) = self.arguments()?;
                Call::ChangeInteractionOrder { class, order: order(number)? }
            }
            _ => return Err(self.not_offered()),
        })
    }

    pub(super) fn ownership(&self) -> Result<OwnershipCall, Exception> {
        use OwnershipCall as Call;
        if self.service == 88 {
            let (object, attribute) = self.arguments()?;
            return Ok(Call::IsOwned { object, attribute });
        }
        let (object, (attributes,), tag) = self.arguments()?;
        Ok(match self.service {
            78 => Call::Divest { object, attributes, tag },
            79 => Call::Offer { object, attributes, tag },
            80 => Call::ConfirmDivestiture { object, attributes, tag },
            81 => Call::Acquire { object, attributes, tag },
            82 => Call::AcquireIfAvailable { object, attributes, tag },
            83 => Call::DenyRelease { object, attributes, tag },
            84 => Call::DivestIfWanted { object, attributes, tag },
            85 => Call::CancelOffer { object, attributes },
            86 => Call::CancelAcquisition { object, attributes },
            87 => Call::Query { object, attributes },
            _ => return Err(self.not_offered()),
        })
    }

    pub(super) fn time(&self, time_type: TimeType) -> Result<TimeCall, Exception> {
        use TimeCall as Call;
        let lookahead = || checked(self.argument()?, time_type, ExceptionKind::InvalidLookahead);
        let advance = |kind| -> Result<_, Exception> {
            let time: EncodedTime = self.argument()?;
            if time.is_negative(time_type) {
                return Err(
                    ExceptionKind::LogicalTimeAlreadyPassed.because("the time is negative, and time starts at 0")
                );
            }
            Ok(Call::Advance { kind, time: checked(time, time_type, ExceptionKind::InvalidLogicalTime)? })
        };
        Ok(match self.service {
            89 => Call::EnableRegulation(lookahead()?),
            90 => Call::DisableRegulation,
            91 => Call::EnableConstraint,
            92 => Call::DisableConstraint,
            93 => advance(Advance::Time)?,
            94 => advance(Advance::TimeAvailable)?,
            95 => advance(Advance::NextMessage)?,
            96 => advance(Advance::NextMessageAvailable)?,
            97 => advance(Advance::Flush)?,
            98 => Call::SetAsynchronousDelivery(true),
            99 => Call::SetAsynchronousDelivery(false),
            100 => Call::QueryGalt,
            101 => Call::QueryTime,
            102 => Call::QueryLits,
            103 => Call::ModifyLookahead(lookahead()?),
            104 => Call::QueryLookahead,
            105 => Call::Retract(RetractionField::get(self.argument()?)?),
            _ => return Err(self.not_offered()),
        })
    }
}
