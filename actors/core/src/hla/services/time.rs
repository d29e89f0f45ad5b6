//! The services of time management, as IEEE 1516 federates call them.

use tagline_protocol::FederateId;
use tagline_protocol::hla::ieee::ExceptionKind::{
    AsynchronousDeliveryAlreadyDisabled, AsynchronousDeliveryAlreadyEnabled, InTimeAdvancingState, InvalidLogicalTime,
    LogicalTimeAlreadyPassed, MessageCanNoLongerBeRetracted, RTIinternalError, RequestForTimeConstrainedPending,
    RequestForTimeRegulationPending, TimeConstrainedAlreadyEnabled, TimeConstrainedIsNotEnabled,
    TimeRegulationAlreadyEnabled, TimeRegulationIsNotEnabled,
};
use tagline_protocol::hla::ieee::{Exception, Reply, TimeCall};
use tagline_protocol::hla::{HlaState, Refusal, Service, TimeType};

use super::Result;
use crate::hla::exchange::Exchange;

/// Serves any time call but a retraction, which may also bring an object back.
pub fn serve(caller: FederateId, call: TimeCall, exchange: &mut Exchange) -> Result<Reply> {
    let Exchange { federates, time, .. } = exchange;
    let state = &federates[caller].state;
    let refused = |refusal| exception(refusal, time.time_type());
    match call {
        TimeCall::QueryGalt => Ok(Reply::Time(time.assure(caller, federates).galt)),
        TimeCall::QueryLits => Ok(Reply::Time(time.assure(caller, federates).lits)),
        TimeCall::QueryTime => Ok(Reply::Time(Some(state.time()))),
        TimeCall::QueryLookahead => match state.lookahead() {
            Some(lookahead) => Ok(Reply::Time(Some(lookahead))),
            None => Err(refused(Refusal::NotRegulating)),
        },
        TimeCall::SetAsynchronousDelivery(true) if state.is_asynchronous() => {
            Err(AsynchronousDeliveryAlreadyEnabled.because("asynchronous delivery is on already"))
        }
        TimeCall::SetAsynchronousDelivery(false) if !state.is_asynchronous() => {
            Err(AsynchronousDeliveryAlreadyDisabled.because("asynchronous delivery is off already"))
        }
        _ => {
            let was_idle = state.pending().is_none();
            federates.edit(caller, |federate| apply(call, &mut federate.state)).map_err(refused)?;
            time.follow(caller, was_idle, federates);
            Ok(Reply::Done)
        }
    }
}

fn apply(call: TimeCall, state: &mut HlaState) -> std::result::Result<(), Refusal> {
    match call {
        TimeCall::EnableRegulation(lookahead) => state.enable_regulation(lookahead)?,
        TimeCall::DisableRegulation => state.disable_regulation()?,
        TimeCall::EnableConstraint => state.enable_constraint()?,
        TimeCall::DisableConstraint => state.disable_constraint()?,
        TimeCall::Advance { kind, time } => state.advance(kind, time)?,
        TimeCall::ModifyLookahead(lookahead) => state.set_lookahead(lookahead)?,
        TimeCall::SetAsynchronousDelivery(on) => state.set_asynchronous_delivery(on),
        _ => {}
    }
    Ok(())
}

/// The standard's exception for a refusal.
pub fn exception(refusal: Refusal, time_type: TimeType) -> Exception {
    let kind = match refusal {
        Refusal::SendTooEarly { .. } | Refusal::SendAtForever => InvalidLogicalTime,
        Refusal::RetractTooLate { .. } => MessageCanNoLongerBeRetracted,
        Refusal::PastTime { .. } => LogicalTimeAlreadyPassed,
        Refusal::Pending(Service::Advance(_)) => InTimeAdvancingState,
        Refusal::Pending(Service::Regulation) => RequestForTimeRegulationPending,
        Refusal::Pending(Service::Constraint) => RequestForTimeConstrainedPending,
        Refusal::AlreadyRegulating => TimeRegulationAlreadyEnabled,
        Refusal::NotRegulating => TimeRegulationIsNotEnabled,
        Refusal::AlreadyConstrained => TimeConstrainedAlreadyEnabled,
        Refusal::NotConstrained => TimeConstrainedIsNotEnabled,
        _ => RTIinternalError,
    };
    kind.because(refusal.describe(time_type))
}
