//! Writes a running stock federate's mail.

use std::convert::Infallible;

use tagline_core::messages::{Control, PeerAddress, SINK_THRESHOLD};
use tagline_core::payload::{Delivery, Grant, Item};
use tagline_protocol::lf::ToFederate;
use tagline_protocol::{Absent, MessageHeader, Tag};

use super::write;
use crate::codec::Context;

/// The size of a TAGGED_MESSAGE without its payload. An ABS is shorter.
const HEADER_LEN: usize = 21;
/// More than the kernels at both ends can hold of a connection. A federate that sends this much has not exited.
const MAX_INPUT_BEFORE_STOP_REQUEST: usize = 16 << 20;

/// Holds back the two signals that a federate with no inputs can be sent, while its own input to us is unread.
///
/// A source that is far ahead of us may have exited. A write would make its kernel reset the connection, and drop
/// the messages that it has yet to send.
#[derive(Clone, Debug, Default)]
pub struct Encoder {
    deferred_dnet: Option<Tag>,
    deferred_stop_request: Option<DeferredStopRequest>,
    last_dnet: Option<Tag>,
    is_stop_granted: bool,
}

#[derive(Clone, Copy, Debug)]
struct DeferredStopRequest {
    tag: Tag,
    /// How much has been read since the request came.
    input_len: usize,
}

impl Encoder {
    pub fn has_sent_dnet(&self) -> bool {
        self.last_dnet.is_some()
    }

    #[inline]
    pub fn note_input(&mut self, length: usize) {
        if let Some(request) = &mut self.deferred_stop_request {
            request.input_len += length;
        }
    }

    #[inline]
    pub fn deliver(&mut self, delivery: &Delivery, context: &mut Context) {
        self.write_stop_request(context);
        let destination = context.federate.unwrap_or_default();
        let Context { output, traffic, .. } = context;
        let Ok(()) = output.push_items::<Infallible>(
            delivery,
            HEADER_LEN,
            #[inline(always)]
            |item, out| {
                traffic.note_item(item, destination);
                match item {
                    Item::Message { port, tag, payload } => {
                        ToFederate::Message(MessageHeader { port, destination, length: payload.len, tag }).encode(out);
                    }
                    Item::Absent { port, tag } => ToFederate::Absent(Absent { port, destination, tag }).encode(out),
                }
                Ok(())
            },
        );
        let Some(grant) = delivery.grant else { return };
        traffic.note_grant(grant, destination);
        match grant {
            Grant::Final(tag) => ToFederate::Tag(tag).encode(output.tail()),
            Grant::Provisional(tag) => ToFederate::Ptag(tag).encode(output.tail()),
        }
    }

    pub fn control(&mut self, control: Control, context: &mut Context) {
        let frame = match control {
            Control::Dnet(threshold) => return self.defer_dnet(threshold),
            Control::StopRequest(tag) => return self.defer_stop_request(tag, context),
            Control::StopGranted(tag) => return self.grant_stop(tag, context),
            // Only native federates are sent these.
            Control::Ndt(_) | Control::Lease(_) => return,
            Control::MakeWay => ToFederate::Stop,
            Control::Address(PeerAddress { ip, port }) => ToFederate::Address { port, ip },
            Control::UpstreamJoined(federate) => ToFederate::UpstreamConnected(federate),
            Control::UpstreamLeft(federate) => ToFederate::UpstreamDisconnected(federate),
            Control::DownstreamJoined(federate, start, PeerAddress { ip, port }) => {
                ToFederate::DownstreamConnected { federate, start, port, ip }
            }
            Control::DownstreamLeft(federate) => ToFederate::DownstreamDisconnected(federate),
        };
        self.write_stop_request(context);
        write(frame, context);
    }

    /// Writes the deferred signals that need wait no longer.
    #[inline]
    pub fn write_deferred(&mut self, has_unread_input: bool, context: &mut Context) {
        let is_overdue = |request: DeferredStopRequest| request.input_len >= MAX_INPUT_BEFORE_STOP_REQUEST;
        if !has_unread_input || self.deferred_stop_request.is_some_and(is_overdue) {
            self.write_stop_request(context);
        }
        if !has_unread_input && let Some(threshold) = self.deferred_dnet.take() {
            self.write_dnet(threshold, context);
        }
    }

    fn defer_dnet(&mut self, threshold: Tag) {
        if !self.is_stop_granted {
            self.deferred_dnet = Some(threshold);
        }
    }

    fn defer_stop_request(&mut self, tag: Tag, context: &mut Context) {
        self.write_stop_request(context);
        self.deferred_stop_request = Some(DeferredStopRequest { tag, input_len: 0 });
    }

    /// Only its NETs tell the scheduler that a stock federate has run its shutdown, so no DNET may silence them.
    ///
    /// A sink keeps its threshold. Of the tags that it has been granted, it names only the first to pass that, so
    /// under a lower one it would not send its last NET.
    fn grant_stop(&mut self, tag: Tag, context: &mut Context) {
        self.write_stop_request(context);
        self.is_stop_granted = true;
        self.deferred_dnet = None;
        if self.last_dnet.is_some_and(|threshold| threshold != Tag::NEVER && threshold != SINK_THRESHOLD) {
            self.write_dnet(Tag::NEVER, context);
        }
        write(ToFederate::StopGranted(tag), context);
    }

    /// Comes before every other write, so that no frame overtakes the request.
    #[inline]
    fn write_stop_request(&mut self, context: &mut Context) {
        if let Some(request) = self.deferred_stop_request.take() {
            write(ToFederate::StopRequest(request.tag), context);
        }
    }

    fn write_dnet(&mut self, threshold: Tag, context: &mut Context) {
        self.last_dnet = Some(threshold);
        write(ToFederate::Dnet(threshold), context);
    }
}
