//! The frames of a native client that joined as an HLA federate.

use std::mem;

use tagline_config::SchedulerKind;
use tagline_protocol::Record;
use tagline_protocol::native::hla::{Callback, Request};
use tagline_protocol::native::{FromClient, ToClient};

use super::{Fault, Session};
use crate::lbts::ToLbts;
use crate::scheduler::ToScheduler;
use crate::{Mail, Post};

impl Session {
    /// A federation keeps time by tags or by HLA's rules, never by both.
    pub(super) fn check_time_model(&self, wants_hla: bool) -> Result<(), Fault> {
        match (wants_hla, self.settings.scheduler == SchedulerKind::Lbts) {
            (true, false) => {
                Err(Fault::unexpected("it is an HLA federate, and this RTI runs without scheduler = lbts"))
            }
            (false, true) => {
                Err(Fault::unexpected("it is a tag federate, and scheduler = lbts serves only HLA federates"))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn take_request(&mut self, frame: FromClient<'_>) -> Result<Request, Fault> {
        let FromClient::Hla(request) = frame else {
            return Err(Fault::unexpected(
                "it joined as an HLA federate, and may send only `hla`, `resign` and `fail`",
            ));
        };
        if let Request::Send { payload, .. } = &request {
            self.check_length(payload.len() as u32)?;
        }
        self.journal.note(Record::requested(&request, self.federate));
        Ok(request)
    }

    pub(super) fn pass_requests(&self, requests: &mut Vec<Request>, post: &mut impl Post) {
        if let Some(from) = self.federate.filter(|_| !requests.is_empty()) {
            let requests = mem::take(requests);
            post.send(Mail::Scheduler(ToScheduler::Hla(ToLbts::Requests { from, link: self.link, requests })));
        }
    }

    pub(super) fn call_back(&mut self, callbacks: Vec<Callback>) {
        for callback in callbacks {
            self.journal.note(Record::called_back(&callback, self.federate));
            self.write_native(&ToClient::Hla(callback));
        }
    }
}
