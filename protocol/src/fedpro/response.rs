//! The members of `CallResponse`.

use super::protobuf::Encode;
use super::{Api, EncodedTime};
use crate::hla::ieee::{Exception, Reply};
use crate::hla::{FederateHandle, TimeType};

/// The member for every refused call.
const EXCEPTION: u32 = 1;
/// The calls whose time can be undefined.
const QUERY_GALT: u32 = 100;
const QUERY_LITS: u32 = 102;
/// The updates, interactions and deletions that have a timestamp.
const TIMESTAMPED: [u32; 4] = [63, 65, 67, 69];

/// What answers a call.
#[derive(Clone, Debug, PartialEq)]
pub enum Response {
    /// A connect has succeeded.
    Connected {
        /// Whether its settings held anything that this RTI reads.
        settings_applied: bool,
    },
    /// A join has succeeded. The client reads all times as the type named here.
    Joined(FederateHandle, TimeType),
    /// Any other call has succeeded.
    Reply(Reply),
    /// The call was refused.
    Exception(Exception),
}

impl From<Result<Reply, Exception>> for Response {
    fn from(result: Result<Reply, Exception>) -> Self {
        result.map_or_else(Self::Exception, Self::Reply)
    }
}

/// Gives `emit` the member's number and the member that answer a call of `service`.
pub fn encode_response(
    service: u32,
    response: &Response,
    api: Api,
    time_type: TimeType,
    emit: &mut dyn FnMut(u32, &dyn Encode),
) {
    let mut answer = |member: &dyn Encode| emit(service + 1, member);
    match response {
        Response::Connected { settings_applied } => {
            let settings_result: u32 = if *settings_applied { 2 } else { 0 };
            answer(&((false, false, settings_result),));
        }
        Response::Joined(federate, time_type) => answer(&((federate, time_type.name()),)),
        Response::Reply(reply) => encode_reply(service, reply, time_type, &mut answer),
        Response::Exception(Exception { kind, message }) => emit(EXCEPTION, &(api.exception_name(*kind), message)),
    }
}

fn encode_reply(service: u32, reply: &Reply, time_type: TimeType, answer: &mut dyn FnMut(&dyn Encode)) {
    match reply {
        Reply::Sent(handle) if TIMESTAMPED.contains(&service) => answer(&((handle.is_some(), handle),)),
        Reply::Done | Reply::Sent(_) => answer(&()),
        Reply::Time(time) => {
            // An undefined time is sent as the initial one, so that no client has to decode an absent time.
            let encoded = EncodedTime::new(time.unwrap_or(0), time_type);
            match service {
                QUERY_GALT | QUERY_LITS => answer(&((time.is_some(), encoded),)),
                _ => answer(&(encoded,)),
            }
        }
        Reply::Federate(handle) => answer(&(handle,)),
        Reply::ObjectClass(handle) => answer(&(handle,)),
        Reply::Object(handle) => answer(&(handle,)),
        Reply::Attribute(handle) => answer(&(handle,)),
        Reply::Attributes(handles) => answer(&((handles,),)),
        Reply::InteractionClass(handle) => answer(&(handle,)),
        Reply::Parameter(handle) => answer(&(handle,)),
        Reply::Dimension(handle) => answer(&(handle,)),
        Reply::Dimensions(handles) => answer(&((handles,),)),
        Reply::Order(order) => answer(&(order,)),
        Reply::Transport(transport) => answer(&(transport,)),
        Reply::ResignAction(action) => answer(&(action,)),
        Reply::Name(name) => answer(&(name,)),
        Reply::Bool(value) => answer(&(value,)),
        Reply::Number(value) => answer(&(value,)),
        Reply::Rate(value) => answer(&(value,)),
    }
}
