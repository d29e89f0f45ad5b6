//! The frames of a native client that joined as an HLA federate.

use std::mem;
use std::sync::Arc;

use bytes::Bytes;
use tagline_core::Effects;
use tagline_core::messages::{HlaInput, Mail};
use tagline_core::payload::COPY_LIMIT;
use tagline_protocol::Record;
use tagline_protocol::hla::{Callback, Message, Order, Request};
use tagline_protocol::native::{self, FromClient, ToClient};

use super::write;
use crate::codec::Context;
use crate::observations::Observations;

/// Gathers the requests of one read.
#[derive(Clone, Debug)]
pub struct HlaCodec {
    requests: Vec<Request>,
    observations: Observations,
}

impl HlaCodec {
    pub fn new(observations: Observations) -> Self {
        Self { requests: Vec::new(), observations }
    }

    pub fn take_frame(&mut self, frame: FromClient<'_>, context: &mut Context) -> Result<(), String> {
        let FromClient::Hla(request) = frame else {
            return Err("it joined as an HLA federate, and may send only `hla`, `resign` and `fail`".into());
        };
        context.check_payload_len(request.payload_len())?;
        context.traffic.note(Record::requested(&request, context.federate));
        self.observations.note_request(&request);
        self.requests.push(request);
        Ok(())
    }

    pub fn send_requests(&mut self, context: &Context, effects: &mut impl Effects) {
        self.observations.flush(effects);
        if !self.requests.is_empty()
            && let Some(from) = context.federate
        {
            let requests = mem::take(&mut self.requests);
            effects.send(Mail::HlaScheduler(HlaInput::Requests { from, session_id: context.session_id, requests }));
        }
    }
}

pub fn write_callbacks(callbacks: Vec<Callback>, context: &mut Context) {
    for callback in callbacks {
        context.traffic.note(Record::called_back(&callback, context.federate));
        match callback {
            Callback::Message { order, message } if message.payload.len() > COPY_LIMIT => {
                write_large_message(order, message, context);
            }
            callback => write(&ToClient::Hla(callback), context),
        }
    }
}

/// All subscribers are written one copy of a large payload.
fn write_large_message(order: Order, message: Arc<Message>, context: &mut Context) {
    let Message { sender, serial, topic, time, parameters, payload } = &*message;
    let head = Message {
        sender: sender.clone(),
        serial: *serial,
        topic: topic.clone(),
        time: *time,
        parameters: parameters.clone(),
        payload: Vec::new(),
    };
    let head = ToClient::Hla(Callback::Message { order, message: Arc::new(head) });
    native::encode_head(&head, payload.len() as u32, context.output.tail());
    context.output.share(Bytes::from_owner(SharedPayload(message)));
}

struct SharedPayload(Arc<Message>);

impl AsRef<[u8]> for SharedPayload {
    fn as_ref(&self) -> &[u8] {
        &self.0.payload
    }
}
