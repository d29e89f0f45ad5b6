//! The services for synchronisation points, as IEEE 1516 federates call them.

use std::collections::BTreeSet;

use tagline_protocol::FederateId;
use tagline_protocol::hla::ieee::ExceptionKind::{
    InvalidFederateHandle, RTIinternalError, SynchronizationPointLabelNotAnnounced,
};
use tagline_protocol::hla::ieee::{Callback, SynchronizationCall, SynchronizationFailure};

use super::Result;
use super::limits::{MAX_TEXT_LEN, check_kept_tag};
use crate::hla::exchange::Exchange;
use crate::hla::sync_points::SyncPoints;

pub fn serve(
    caller: FederateId,
    call: SynchronizationCall,
    points: &mut SyncPoints,
    exchange: &mut Exchange,
) -> Result<()> {
    match call {
        SynchronizationCall::Register { label, tag, members } => {
            check_label(&label)?;
            check_kept_tag(&tag)?;
            if let Some(handle) = members.iter().find(|handle| handle.0 == 0) {
                return Err(InvalidFederateHandle.because(format!("no federate has the handle {handle}")));
            }
            let ids: Option<BTreeSet<_>> = members.iter().map(|&handle| exchange.id_of(handle)).collect();
            let federates = &mut exchange.federates;
            if points.get(&label).is_some() {
                federates
                    .tell(caller, Callback::PointRefused { label, reason: SynchronizationFailure::LabelNotUnique });
            } else if let Some(ids) = ids {
                points.check_room(&label).map_err(|reason| RTIinternalError.because(reason))?;
                federates.tell(caller, Callback::PointRegistered { label: label.clone() });
                points.open(&label, tag, Some(ids).filter(|ids| !ids.is_empty()), federates);
            } else {
                federates
                    .tell(caller, Callback::PointRefused { label, reason: SynchronizationFailure::MemberNotJoined });
            }
        }
        SynchronizationCall::Achieve { label, successfully } => {
            if !points.achieve(&label, caller, successfully, &mut exchange.federates) {
                let reason = format!("no synchronisation point \"{label:.MAX_TEXT_LEN$}\" waits for this federate");
                return Err(SynchronizationPointLabelNotAnnounced.because(reason));
            }
        }
    }
    Ok(())
}

fn check_label(label: &str) -> Result<()> {
    if label.trim().is_empty() || label.len() > MAX_TEXT_LEN {
        return Err(RTIinternalError.because(format!("a label must not be blank, and may have {MAX_TEXT_LEN} bytes")));
    }
    Ok(())
}
