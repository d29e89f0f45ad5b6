//! Runs a federate's calls in order, and answers those that need no execution.

use subtle::ConstantTimeEq;
use tagline_protocol::fedpro::{
    Api, Connect, Create, FomModule, Join, Notice, RawCall, Request, Response, encode_notice, encode_response,
};
use tagline_protocol::hla::ieee::{Exception, ExceptionKind, Reply};

use super::{HELD_CALL_OVERHEAD, OpenCall, Session};

/// A call for the directory of executions. [`Session::answer`] ends it, or [`Session::enter`] a join that may go on.
#[derive(Clone, Debug, PartialEq)]
pub enum DirectoryRequest {
    /// Make an execution.
    Create(Create),
    /// End the execution of this name.
    Destroy(String),
    /// Answer with [`Notice::Executions`].
    ListExecutions,
    /// Answer with [`Notice::Members`] for the execution of this name.
    ListMembers(String),
    /// Find the execution, and read the modules.
    Join(Join),
}

impl Session {
    /// Gives each request once. There is no other until it is answered.
    pub fn take_request(&mut self) -> Option<DirectoryRequest> {
        self.request.take()
    }

    /// Whether the request that was taken still matters. It does not once the session has ended.
    pub fn awaits_answer(&self) -> bool {
        self.awaited.is_some()
    }

    /// Ends the request that was taken.
    pub fn answer(&mut self, answer: Result<Option<Notice>, Exception>) {
        let Some(call) = self.awaited.take() else { return };
        match answer {
            Ok(notice) => {
                self.respond(call, &Response::Reply(Reply::Done));
                if let Some(notice) = notice {
                    self.send_notice(&notice);
                }
            }
            Err(exception) => self.respond(call, &Response::Exception(exception)),
        }
    }

    /// Whether a call of the federate waits, and could run.
    pub fn has_work(&self) -> bool {
        self.held.front().is_some_and(|(_, body)| self.may_run(&RawCall::decode(body)))
    }

    pub(super) fn run_calls(&mut self) {
        while let Some((number, body)) = self.held.front() {
            let (number, raw) = (*number, RawCall::decode(body));
            if !self.may_run(&raw) {
                return;
            }
            self.held_bytes -= body.len() + HELD_CALL_OVERHEAD;
            self.held.pop_front();
            let call = OpenCall { number, service: raw.as_ref().map_or(0, |raw| raw.service) };
            match raw.and_then(|raw| self.run(call, &raw)) {
                Ok(None) => {}
                Ok(Some(response)) => self.respond(call, &response),
                Err(exception) => self.respond(call, &Response::Exception(exception)),
            }
        }
    }

    fn may_run(&self, raw: &Result<RawCall, Exception>) -> bool {
        if self.awaited.is_some() || self.is_output_full() {
            return false;
        }
        match (&self.member, raw) {
            (None, _) => true,
            (Some(member), Ok(raw)) if raw.needs_join() => !member.is_paused(),
            (Some(member), _) => member.is_idle(),
        }
    }

    /// `None` if the response comes later.
    fn run(&mut self, call: OpenCall, raw: &RawCall) -> Result<Option<Response>, Exception> {
        // After a refused connect, the Java client still lets other calls through.
        if !self.is_connected && !raw.is_connect() {
            return Err(ExceptionKind::NotConnected.because("the federate has not connected, or its connect failed"));
        }
        if raw.needs_join() {
            return self.pass_on(call, raw).map(|()| None);
        }
        let request = match raw.request()? {
            Request::Connect(connect) => return self.connect(&connect).map(Some),
            Request::Disconnect => return self.disconnect(call).map(|()| None),
            Request::Join(_) if self.member.is_some() => {
                return Err(ExceptionKind::FederateAlreadyExecutionMember.because("the federate must resign first"));
            }
            Request::Join(join) => {
                self.note_modules(&join.modules);
                DirectoryRequest::Join(join)
            }
            Request::Create(create) => {
                self.note_modules(&create.modules);
                DirectoryRequest::Create(create)
            }
            Request::Destroy(execution) => DirectoryRequest::Destroy(execution),
            Request::ListExecutions => DirectoryRequest::ListExecutions,
            Request::ListMembers(_) if self.api.is_evolved() => {
                return Err(ExceptionKind::RTIinternalError.because("HLA Evolved has no report of members"));
            }
            Request::ListMembers(execution) => DirectoryRequest::ListMembers(execution),
        };
        self.request = Some(request);
        self.awaited = Some(call);
        Ok(None)
    }

    fn connect(&mut self, connect: &Connect) -> Result<Response, Exception> {
        if self.is_connected {
            return Err(ExceptionKind::AlreadyConnected.because("the federate is connected"));
        }
        self.api = connect.api;
        if let Err(refusal) = self.check_secret(connect) {
            self.warning = Some(format!("refused the federate at {}: {}", self.peer, refusal.message));
            return Err(refusal);
        }
        self.is_connected = true;
        Ok(Response::Connected { settings_applied: connect.has_secret_setting() })
    }

    fn check_secret(&self, connect: &Connect) -> Result<(), Exception> {
        let Some(secret) = &self.settings.id else { return Ok(()) };
        match connect.secret()? {
            Some(given) if bool::from(given.as_bytes().ct_eq(secret.expose().as_bytes())) => Ok(()),
            Some(_) => Err(ExceptionKind::Unauthorized.because("the secret is wrong")),
            None => Err(ExceptionKind::Unauthorized
                .because("this RTI needs a secret: give it as an HLAplainTextPassword, or as the setting secret=...")),
        }
    }

    fn disconnect(&mut self, call: OpenCall) -> Result<(), Exception> {
        if self.member.is_some() {
            return Err(ExceptionKind::FederateIsExecutionMember.because("the federate must resign first"));
        }
        self.respond(call, &Response::Reply(Reply::Done));
        self.is_connected = false;
        self.sent_at_disconnect = self.link.output.last_number();
        self.since = None;
        Ok(())
    }

    /// The two Evolved clients connect alike, but know the errors in a module by different names.
    fn note_modules(&mut self, modules: &[FomModule]) {
        if self.api == Api::Evolved && modules.iter().any(FomModule::is_from_cpp) {
            self.api = Api::EvolvedCpp;
        }
    }

    pub(super) fn respond(&mut self, call: OpenCall, response: &Response) {
        let time_type = self.member.as_ref().map(|member| member.time_type()).unwrap_or_default();
        encode_response(call.service, response, self.api, time_type, &mut |member, fields| {
            self.link.send_response(call.number, member, fields);
        });
    }

    pub(super) fn send_notice(&mut self, notice: &Notice) {
        encode_notice(notice, &mut |member, fields| {
            self.link.send_callback(member, fields);
        });
    }
}
