//! The part of a session that its codec works on.

use std::sync::Arc;

use tagline_config::{SchedulerKind, Settings};
use tagline_core::messages::{Batch, Mail, Report, SessionEvent, TagInput, ToFederation};
use tagline_core::{Effects, SessionId};
use tagline_protocol::lf::auth::Mac;
use tagline_protocol::native::Route;
use tagline_protocol::native::auth::Nonce;
use tagline_protocol::{Absent, FederateId, Kind, MessageHeader, Record, Tag};

use crate::output::Output;
use crate::traffic_log::TrafficLog;

/// Who the session is, and where its output and its records go.
#[derive(Clone, Debug)]
pub struct Context {
    pub settings: Arc<Settings>,
    pub session_id: SessionId,
    /// Set when the Federation has admitted it.
    pub federate: Option<FederateId>,
    /// The challenge for its proof of the secret.
    pub nonce: Nonce,
    /// How the RTI sees its first connection.
    pub route: Option<Box<Route>>,
    /// The key of shared memory that the peer is being told of, until the transport's owner takes it.
    pub shared_memory_key: Option<Box<Mac>>,
    pub output: Output,
    pub traffic: TrafficLog,
}

impl Context {
    pub fn new(settings: Arc<Settings>, session_id: SessionId, nonce: Nonce) -> Self {
        let traffic = TrafficLog::new(settings.trace.is_some() || settings.record.is_some());
        Self {
            settings,
            session_id,
            federate: None,
            nonce,
            route: None,
            shared_memory_key: None,
            output: Output::default(),
            traffic,
        }
    }

    /// Whether a client that sees its connection as `claimed` has no proxy before it.
    pub fn is_direct(&self, claimed: Option<Route>) -> bool {
        claimed.is_some() && claimed.as_ref() == self.route.as_deref()
    }

    /// Whether it is also on this host. Its connection then ends only with its process.
    pub fn is_local(&self, claimed: Option<Route>) -> bool {
        self.is_direct(claimed) && claimed.is_some_and(|route| route.is_on_one_host())
    }

    /// Tells the Federation.
    pub fn notify(&self, event: SessionEvent, effects: &mut impl Effects) {
        effects.send(Mail::Federation(ToFederation::Session(self.session_id, event)));
    }

    /// Takes note of a signal that has at most a tag.
    #[inline(always)]
    pub fn note(&mut self, kind: Kind, tag: Tag) {
        self.traffic.note(Record::new(kind, self.federate, tag));
    }

    /// An empty batch, which allocates nothing.
    #[inline]
    pub fn new_batch(&self) -> Batch {
        let from = self.federate.unwrap_or_default();
        Batch { from, session_id: self.session_id, reports: Vec::new(), payloads: Vec::new() }
    }

    #[inline]
    pub fn send_batch(&self, batch: Batch, effects: &mut impl Effects) {
        if !batch.reports.is_empty() {
            effects.send(Mail::TagScheduler(TagInput::Reports(batch)));
        }
    }

    #[inline(always)]
    pub fn report_net(&mut self, tag: Tag, batch: &mut Batch) {
        self.note(Kind::Net, tag);
        batch.reports.push(Report::Net(tag));
    }

    #[inline(always)]
    pub fn report_ltc(&mut self, tag: Tag, batch: &mut Batch) {
        self.note(Kind::Ltc, tag);
        batch.reports.push(Report::Ltc(tag));
    }

    /// Reports a message whose payload is copied into the batch.
    #[inline(always)]
    pub fn report_message(&mut self, header: MessageHeader, payload: &[u8], batch: &mut Batch) {
        self.traffic.note(Record::message(Kind::MessageIn, self.federate, header));
        batch.payloads.extend_from_slice(payload);
        batch.reports.push(Report::Message(header));
    }

    pub fn report_large_message(&mut self, header: MessageHeader, payload: bytes::Bytes, batch: &mut Batch) {
        self.traffic.note(Record::message(Kind::MessageIn, self.federate, header));
        batch.reports.push(Report::LargeMessage(Box::new((header, payload))));
    }

    #[inline]
    pub fn report_absent(&mut self, absent: Absent, batch: &mut Batch) {
        self.traffic.note(Record::absent(Kind::AbsentIn, self.federate, absent));
        batch.reports.push(Report::Absent(absent));
    }

    pub fn report_stop_request(&mut self, tag: Tag, batch: &mut Batch, effects: &mut impl Effects) {
        self.note(Kind::StopRequestIn, tag);
        batch.reports.push(Report::StopRequest(tag));
        self.notify(SessionEvent::StopRequest(tag), effects);
    }

    pub fn report_stop_reply(&mut self, tag: Tag, effects: &mut impl Effects) {
        self.note(Kind::StopReply, tag);
        self.notify(SessionEvent::StopReply(tag), effects);
    }

    #[inline]
    pub fn check_payload_len(&self, length: usize) -> Result<(), String> {
        let limit = self.settings.limits.payload;
        if length as u64 > limit {
            return Err(format!("it sent a payload of {length} bytes, and limits.payload is {limit}"));
        }
        Ok(())
    }

    /// A federation keeps time by tags or by HLA's rules, never by both.
    pub fn check_time_model(&self, wants_hla: bool) -> Result<(), String> {
        match (wants_hla, self.settings.scheduler == SchedulerKind::Lbts) {
            (true, false) => Err("it is an HLA federate, and this RTI runs without scheduler = lbts".into()),
            (false, true) => Err("it is a tag federate, and scheduler = lbts serves only HLA federates".into()),
            _ => Ok(()),
        }
    }
}
