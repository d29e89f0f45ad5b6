//! A session's time in one execution: from its request to join until it has resigned, or is refused or lost.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use tagline_core::messages::{Ending, HlaInput, JoinRequest, Mail, ToFederation, ToIeee, ToMembership, ToSession};
use tagline_core::status::SessionStatus;
use tagline_core::{Effects, SessionId};
use tagline_fom::Module;
use tagline_protocol::fedpro::{CallbackStyle, Join, RawCall, Response, encode_callback};
use tagline_protocol::hla::TimeType;
use tagline_protocol::hla::ieee::{Call, Exception, ExceptionKind, ObjectCall, Output, Reply};
use tagline_protocol::{FederateId, Record};

use super::{OpenCall, Session};

#[derive(Debug)]
pub struct Member {
    id: SessionId,
    /// `None` until the join is accepted.
    federate: Option<FederateId>,
    style: CallbackStyle,
    /// The calls that the scheduler has yet to answer, oldest first.
    unanswered: VecDeque<OpenCall>,
    /// This turn's calls.
    batch: Vec<Call>,
    is_paused: bool,
    /// The number of the last callback that was sent, and of the last that the federate has handled.
    last_callback: u64,
    last_handled: u64,
    /// The callback whose handling the scheduler wants to hear of.
    receipt_after: Option<u64>,
}

impl Member {
    pub fn is_paused(&self) -> bool {
        self.is_paused
    }

    /// Whether every call so far has its response, but for one that [runs alone](runs_alone).
    pub fn is_idle(&self) -> bool {
        self.unanswered.is_empty()
    }

    pub fn time_type(&self) -> TimeType {
        self.style.time_type
    }

    fn take_batch(&mut self) -> Option<Mail> {
        let from = self.federate.filter(|_| !self.batch.is_empty())?;
        Some(Mail::HlaScheduler(HlaInput::Calls { from, session_id: self.id, calls: mem::take(&mut self.batch) }))
    }
}

/// Whether later calls wait for the reply to this one. Those after a resign are no member's. The others can each cause
/// a callback for every object, and a pause takes effect only between two batches.
fn runs_alone(call: &Call) -> bool {
    matches!(call, Call::Resign(_) | Call::Declaration(_) | Call::Object(ObjectCall::RequestClassUpdate { .. }))
}

impl Session {
    /// Whether it has entered an execution, and not left it.
    pub fn is_in_execution(&self) -> bool {
        self.member.is_some()
    }

    /// Goes on with the join that was taken as a request. The execution knows the session as `id`.
    pub fn enter(&mut self, id: SessionId, join: Join, modules: Vec<Arc<Module>>) {
        self.member = Some(Member {
            id,
            federate: None,
            style: CallbackStyle::default(),
            unanswered: VecDeque::new(),
            batch: Vec::new(),
            is_paused: false,
            last_callback: 0,
            last_handled: 0,
            receipt_after: None,
        });
        let Join { name, federate_type, .. } = join;
        let request = JoinRequest { session_id: id, peer: self.peer, name, federate_type, modules };
        self.tell_membership(ToMembership::Join(Box::new(request)));
    }

    /// Takes mail from the execution.
    pub fn handle(&mut self, input: ToSession) {
        let Some(member) = &mut self.member else { return };
        match input {
            ToSession::Ieee(ToIeee::Joined(Ok(joined))) => {
                member.federate = Some(joined.federate);
                member.style = CallbackStyle {
                    api: self.api,
                    time_type: joined.time_type,
                    convey_producer: joined.convey_producer,
                    convey_retraction: self.settings.hla.retraction_handles,
                };
                self.respond_to_awaited(&Response::Joined(joined.handle, joined.time_type));
                if !self.is_attached() {
                    self.report_reconnecting();
                }
            }
            ToSession::Ieee(ToIeee::Joined(Err(refusal))) => self.leave(&Response::Exception(refusal)),
            ToSession::Ieee(ToIeee::Resigned) => self.leave(&Response::Reply(Reply::Done)),
            ToSession::Ieee(ToIeee::Outputs { outputs, wants_receipt }) => self.send_outputs(outputs, wants_receipt),
            ToSession::Pause(is_paused) => member.is_paused = is_paused,
            ToSession::Ieee(ToIeee::Evicted(reason)) => {
                self.member = None;
                self.evict(&reason);
            }
            other => unreachable!("an IEEE 1516 federate was sent {other:?}"),
        }
    }

    /// Hands the execution this turn's mail. Follows the turn's writes.
    pub fn flush(&mut self, effects: &mut impl Effects) {
        for mail in self.outbox.drain(..) {
            effects.send(mail);
        }
        self.traffic.flush(effects);
        let Some(member) = &mut self.member else { return };
        if let Some(mail) = member.take_batch() {
            effects.send(mail);
        }
        // A federate that evokes its callbacks handles none while its call waits. Two that wait for each other
        // would never go on, so for such a one it is enough that its client has read them.
        let is_blocked = member.is_paused && !self.held.is_empty() && self.link.output.unwritten_len() == 0;
        if let Some(federate) = member.federate
            && member.receipt_after.is_some_and(|callback| is_blocked || callback <= member.last_handled)
        {
            member.receipt_after = None;
            effects.send(Mail::HlaScheduler(HlaInput::Receipt { federate, session_id: member.id }));
        }
    }

    /// Brings the federate's entry in `statuses` up to date. `last_read` is the uptime of the last read of any socket.
    pub fn note_status(&mut self, statuses: &mut Vec<SessionStatus>, last_read: impl Fn() -> Duration) {
        if let Some(federate) = self.member.as_ref().and_then(|member| member.federate) {
            self.traffic.note_status(statuses, federate, self.link.output.unwritten_len(), last_read);
            statuses[federate.index()].is_reconnecting = !self.is_attached();
        }
    }

    /// Passes a call of a joined federate to the scheduler. One that cannot be read goes too, to keep its turn.
    pub(super) fn pass_on(&mut self, open: OpenCall, raw: &RawCall) -> Result<(), Exception> {
        let Some(member) = &mut self.member else {
            return Err(ExceptionKind::FederateNotExecutionMember.because("the federate has not joined an execution"));
        };
        let call = raw.call(member.time_type()).unwrap_or_else(Call::Invalid);
        self.traffic.note(Record::of_call(&call, member.federate));
        if runs_alone(&call) {
            self.awaited = Some(open);
        } else {
            member.unanswered.push_back(open);
        }
        member.batch.push(call);
        Ok(())
    }

    /// A client can fail to answer a callback, so each answer counts for all earlier ones too.
    pub(super) fn note_handled(&mut self, callback: u64) {
        if let Some(member) = &mut self.member {
            member.last_handled = member.last_handled.max(callback);
        }
    }

    pub(super) fn report_reconnecting(&mut self) {
        if let Some(member) = self.member.as_ref().filter(|member| member.federate.is_some()) {
            self.tell_membership(ToMembership::Reconnecting { session_id: member.id, is_cut_off: !self.is_attached() });
        }
    }

    /// Leaves without resigning. The calls that were passed on still count.
    pub(super) fn abandon_execution(&mut self, reason: &str) {
        let Some(mut member) = self.member.take() else { return };
        self.outbox.extend(member.take_batch());
        self.tell_membership(ToMembership::Ended { session_id: member.id, ending: Ending::Error(reason.into()) });
    }

    fn tell_membership(&mut self, mail: ToMembership) {
        self.outbox.push(Mail::Federation(ToFederation::Hla(mail)));
    }

    fn send_outputs(&mut self, outputs: Vec<Output>, wants_receipt: bool) {
        for output in outputs {
            let Some(member) = &mut self.member else { return };
            match output {
                // The awaited call is the newest. If it is a resign, the scheduler replies only to refuse it.
                Output::Reply(reply) => match member.unanswered.pop_front() {
                    Some(call) => self.respond(call, &reply.into()),
                    None => self.respond_to_awaited(&reply.into()),
                },
                Output::Callback(callback) => {
                    self.traffic.note(Record::of_callback(&callback, member.federate));
                    encode_callback(&callback, member.style, &mut |number, fields| {
                        member.last_callback = self.link.send_callback(number, fields);
                    });
                }
            }
        }
        if wants_receipt && let Some(member) = &mut self.member {
            member.receipt_after = Some(member.last_callback);
        }
    }

    fn respond_to_awaited(&mut self, response: &Response) {
        if let Some(call) = self.awaited.take() {
            self.respond(call, response);
        }
    }

    /// Ends a join that was refused, or a resign.
    fn leave(&mut self, response: &Response) {
        self.member = None;
        self.respond_to_awaited(response);
    }
}
