//! The frames of a native client that joined as an HLA federate.

use std::mem;
use std::sync::Arc;

use bytes::Bytes;
use tagline_config::SchedulerKind;
use tagline_protocol::Record;
use tagline_protocol::hla::{Callback, Message, Order, Request};
use tagline_protocol::native::{self, FromClient, ToClient};

use super::{ProtocolError, Session};
use tagline_core::Effects;
use tagline_core::messages::{HlaInput, Mail};
use tagline_core::payload::COPY_LIMIT;

struct Payload(Arc<Message>);

impl AsRef<[u8]> for Payload {
    fn as_ref(&self) -> &[u8] {
        &self.0.payload
    }
}

impl Session {
    /// A federation keeps time by tags or by HLA's rules, never by both.
    pub(super) fn check_time_model(&self, wants_hla: bool) -> Result<(), ProtocolError> {
        match (wants_hla, self.settings.scheduler == SchedulerKind::Lbts) {
            (true, false) => {
                Err(ProtocolError::unexpected("it is an HLA federate, and this RTI runs without scheduler = lbts"))
            }
            (false, true) => {
                Err(ProtocolError::unexpected("it is a tag federate, and scheduler = lbts serves only HLA federates"))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn take_request(&mut self, frame: FromClient<'_>) -> Result<Request, ProtocolError> {
        let FromClient::Hla(request) = frame else {
            return Err(ProtocolError::unexpected(
                "it joined as an HLA federate, and may send only `hla`, `resign` and `fail`",
            ));
        };
        self.check_length(request.payload_len() as u32)?;
        self.traffic.note(Record::requested(&request, self.federate));
        Ok(request)
    }

    pub(super) fn pass_requests(&self, requests: &mut Vec<Request>, effects: &mut impl Effects) {
        if let Some(from) = self.federate.filter(|_| !requests.is_empty()) {
            let requests = mem::take(requests);
            effects.send(Mail::HlaScheduler(HlaInput::Requests { from, session_id: self.session_id, requests }));
        }
    }

    pub(super) fn call_back(&mut self, callbacks: Vec<Callback>) {
        for callback in callbacks {
            self.traffic.note(Record::called_back(&callback, self.federate));
            match callback {
                Callback::Message { order, message } if message.payload.len() > COPY_LIMIT => {
                    self.share_message(order, message)
                }
                callback => self.write_native(&ToClient::Hla(callback)),
            }
        }
    }

    /// All subscribers are written one copy of a large payload.
    fn share_message(&mut self, order: Order, message: Arc<Message>) {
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
        let rope = self.output.rope();
        native::encode_head(&head, payload.len() as u32, rope.tail_with_room(0));
        rope.share(Bytes::from_owner(Payload(message)));
    }
}
