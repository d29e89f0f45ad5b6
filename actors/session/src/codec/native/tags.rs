//! The frames of a native client that joined as a tag federate. Its tags count from the start, and the core's do not.

use std::sync::Arc;

use bytes::Bytes;
use tagline_config::Pacing;
use tagline_core::Effects;
use tagline_core::messages::{Batch, Control, Lease, Report, Start, ToSession};
use tagline_core::payload::{COPY_LIMIT, Delivery, Grant, Item};
use tagline_core::topology::Ports;
use tagline_protocol::native::{self, Extras, FromClient, MAX_ENVELOPE, ToClient, quotable};
use tagline_protocol::{Absent, Delay, Kind, MessageHeader, Tag, nanoseconds};

use super::output_ports::OutputPorts;
use super::write;
use crate::codec::Context;
use crate::codec::partial_bytes::PartialBytes;
use crate::observations::Observations;

/// The most that a `message` frame has besides its payload. An `absent` is shorter.
const HEAD_ROOM: usize = 40;

/// A tag federate's ports and the span of its run.
#[derive(Clone, Debug)]
pub struct TagCodec {
    ports: Arc<Ports>,
    outputs: OutputPorts,
    observations: Observations,
    wants_loss: bool,
    has_started: bool,
    start_ns: i64,
    /// Nobody runs a tag beyond this, and a stock receiver would die of a message for one.
    stop: Tag,
    /// Whether the run stops only at the last microstep of an instant.
    stops_when_settled: bool,
    /// It waits while the client's input is unread, since a later one may replace it by then.
    deferred_dnet: Option<Tag>,
}

/// A message for all of a port's connections, or for the one at `place`.
struct Write<'a> {
    port: &'a str,
    place: Option<u32>,
    tag: Tag,
    payload: &'a [u8],
}

impl TagCodec {
    pub fn new(ports: Arc<Ports>, extras: Extras, observations: Observations) -> Self {
        Self {
            outputs: OutputPorts::new(&ports, extras.declares_ports),
            ports,
            observations,
            wants_loss: extras.wants_loss,
            has_started: false,
            start_ns: 0,
            stop: Tag::FOREVER,
            stops_when_settled: false,
            deferred_dnet: None,
        }
    }

    #[inline]
    pub fn send_observations(&mut self, effects: &mut impl Effects) {
        self.observations.flush(effects);
    }

    pub fn has_started(&self) -> bool {
        self.has_started
    }

    /// `buffer` holds the frame, if that has a buffer of its own.
    #[inline]
    pub fn take_frame(
        &mut self,
        frame: FromClient<'_>,
        buffer: Option<&Bytes>,
        batch: &mut Batch,
        context: &mut Context,
        effects: &mut impl Effects,
    ) -> Result<(), String> {
        match frame {
            FromClient::Net(tag) => context.report_net(self.absolute(tag), batch),
            FromClient::Ltc(tag) => context.report_ltc(self.absolute(tag), batch),
            FromClient::Send(port, tag, payload) => {
                self.send(Write { port, place: None, tag, payload }, buffer, batch, context)?;
            }
            FromClient::SendTo(port, place, tag, payload) => {
                self.send(Write { port, place: Some(place), tag, payload }, buffer, batch, context)?;
            }
            FromClient::Lag(lag_ns) => self.observations.note_lag(lag_ns),
            FromClient::Absent(port, tag) => self.declare_absent(port, tag, batch, context)?,
            FromClient::StopRequest(tag) => context.report_stop_request(self.stop_tag(tag)?, batch, effects),
            FromClient::StopReply(tag) => context.report_stop_reply(self.stop_tag(tag)?, effects),
            FromClient::Hla(_) => return Err("it joined as a tag federate, and sent `hla`".into()),
            _ => return Err("it repeated its handshake".into()),
        }
        Ok(())
    }

    /// The report for a large frame that has begun to arrive, once its port is known.
    pub fn announce(&self, frame: &PartialBytes) -> Option<Report> {
        let port = native::peek_port(frame.arrived());
        if port.is_none() && frame.arrived().len() <= MAX_ENVELOPE {
            return None;
        }
        let to = self.outputs.first_connection(port)?.to;
        // The frame is a few bytes longer than its payload.
        Some(Report::Incoming { to, length: u32::try_from(frame.length()).unwrap_or(u32::MAX) })
    }

    #[inline]
    pub fn encode(&mut self, mail: ToSession, context: &mut Context, effects: &impl Effects) -> Result<(), String> {
        match mail {
            ToSession::Deliver(delivery) => self.deliver(&delivery, context)?,
            ToSession::Control(control) => self.control(control, context),
            ToSession::Loss(text) if self.wants_loss => write(&ToClient::Loss(&text), context),
            ToSession::Start(start) => self.start(*start, context, effects),
            // The rest is the session's own, or is for HLA federates.
            _ => {}
        }
        Ok(())
    }

    #[inline]
    pub fn write_deferred_dnet(&mut self, context: &mut Context) {
        if self.has_started
            && let Some(threshold) = self.deferred_dnet.take()
        {
            context.note(Kind::Dnet, threshold);
            write(&ToClient::Dnet(self.elapsed(threshold)), context);
        }
    }

    fn absolute(&self, tag: Tag) -> Tag {
        tag.shifted(self.start_ns)
    }

    fn elapsed(&self, tag: Tag) -> Tag {
        tag.shifted(-self.start_ns)
    }

    /// The first tag from `tag` on at which the run can stop.
    fn next_stop(&self, tag: Tag) -> Tag {
        if self.stops_when_settled { tag.end_of_instant() } else { tag }
    }

    /// A stop at the end of time would never come, and nobody could ask for another.
    fn stop_tag(&self, tag: Tag) -> Result<Tag, String> {
        let absolute = self.absolute(self.next_stop(tag));
        if absolute.is_forever() {
            return Err(format!("it named {tag} as the stop tag, which no run can reach"));
        }
        Ok(absolute)
    }

    /// Reports one message for each connection that the write is for.
    fn send(
        &mut self,
        Write { port, place, tag, payload }: Write<'_>,
        buffer: Option<&Bytes>,
        batch: &mut Batch,
        context: &mut Context,
    ) -> Result<(), String> {
        let sent = self.absolute(tag);
        let connections = self.outputs.send(port, place, tag)?;
        if self.stop.is_forever() && connections.iter().any(|connection| sent.after(connection.delay).is_forever()) {
            let why = "would arrive after the year 2262, where logical time ends";
            return Err(format!("its message on {:?} {why}", quotable(port)));
        }
        context.check_payload_len(payload.len())?;
        let receiver = place.and_then(|_| context.settings.names.get(connections[0].to.index()));
        self.observations.note_write(port, receiver.map_or("", String::as_str), tag, payload);
        // All receivers share one copy of a large payload.
        let shared = match buffer {
            _ if payload.len() <= COPY_LIMIT => None,
            Some(buffer) => Some(buffer.slice_ref(payload)),
            None => Some(Bytes::copy_from_slice(payload)),
        };
        for connection in connections {
            let header = MessageHeader {
                port: connection.number,
                destination: connection.to,
                length: payload.len() as u32,
                tag: sent.after(connection.delay),
            };
            // A stock receiver has its own timeout, which allows no further microstep.
            let stop = if connection.has_stock_end { Tag::at(self.stop.time_ns()) } else { self.stop };
            match &shared {
                _ if header.tag > stop => batch.reports.push(Report::BeyondStop),
                Some(shared) => context.report_large_message(header, shared.clone(), batch),
                None => context.report_message(header, payload, batch),
            }
        }
        Ok(())
    }

    fn declare_absent(&mut self, port: &str, tag: Tag, batch: &mut Batch, context: &mut Context) -> Result<(), String> {
        let absolute = self.absolute(tag);
        for connection in self.outputs.absent(port, tag)? {
            if connection.delay == Delay::NONE {
                context.report_absent(
                    Absent { port: connection.number, destination: connection.to, tag: absolute },
                    batch,
                );
            }
        }
        Ok(())
    }

    fn start(&mut self, start: Start, context: &mut Context, effects: &impl Effects) {
        let Start { start_ns, first, plan, stops_when_settled } = start;
        self.stops_when_settled = stops_when_settled;
        let stop = context.settings.stop_after.map(|after| self.next_stop(Tag::at(nanoseconds(after))));
        self.has_started = true;
        self.start_ns = start_ns;
        self.stop = stop.map_or(Tag::FOREVER, |stop| self.absolute(stop));
        let start = native::Start {
            starts_in_ns: start_ns.saturating_sub(effects.now().wall_ns),
            real_time: context.settings.pacing == Pacing::RealTime,
            stop,
            cycle_inputs: plan.inputs,
            cycle_outputs: plan.outputs,
            first: first.map(|first| self.elapsed(first)),
        };
        context.note(Kind::Start, Tag::at(start_ns));
        write(&ToClient::Start(Box::new(start)), context);
    }

    fn deliver(&self, delivery: &Delivery, context: &mut Context) -> Result<(), String> {
        let federate = context.federate.unwrap_or_default();
        let Context { output, traffic, .. } = context;
        output.push_items(delivery, HEAD_ROOM, |item, out| {
            traffic.note_item(item, federate);
            self.write_head(item, out)
        })?;
        let Some(grant) = delivery.grant else { return Ok(()) };
        traffic.note_grant(grant, federate);
        match grant {
            Grant::Final(tag) => write(&ToClient::Tag(self.elapsed(tag)), context),
            Grant::Provisional(tag) => write(&ToClient::Ptag(self.elapsed(tag)), context),
        }
        Ok(())
    }

    /// Writes all of an item but its payload.
    #[inline]
    fn write_head(&self, item: Item, out: &mut Vec<u8>) -> Result<(), String> {
        let (Item::Message { port, tag, .. } | Item::Absent { port, tag }) = item;
        match (item, self.ports.input_index.get(&port)) {
            (Item::Message { payload, .. }, Some(&input)) => {
                native::encode_head(&ToClient::Message(input, self.elapsed(tag), &[]), payload.len, out);
            }
            (Item::Message { .. }, None) => {
                return Err(format!("it was sent a message for lf_port {port}, which no connection has"));
            }
            (Item::Absent { .. }, Some(&input)) => native::encode(&ToClient::Absent(input, self.elapsed(tag)), out),
            (Item::Absent { .. }, None) => {}
        }
        Ok(())
    }

    fn control(&mut self, control: Control, context: &mut Context) {
        let (kind, tag, frame) = match control {
            Control::Dnet(threshold) => {
                self.deferred_dnet = Some(threshold);
                return;
            }
            Control::Ndt(tag) => (Kind::Ndt, tag, ToClient::Ndt(self.elapsed(tag))),
            Control::Lease(Lease { tag, since, cycle_delay }) => {
                let frame =
                    ToClient::Lease { tag: self.elapsed(tag), since: self.elapsed(since), round_trip: cycle_delay };
                (Kind::Lease, tag, frame)
            }
            Control::StopRequest(tag) => (Kind::StopRequestOut, tag, ToClient::StopRequest(self.elapsed(tag))),
            Control::StopGranted(tag) => (Kind::StopGranted, tag, ToClient::StopGranted(self.elapsed(tag))),
            // A native client dials no peer, and hears of no transient.
            Control::MakeWay
            | Control::Address(_)
            | Control::UpstreamJoined(_)
            | Control::UpstreamLeft(_)
            | Control::DownstreamJoined(..)
            | Control::DownstreamLeft(_) => return,
        };
        context.note(kind, tag);
        write(&frame, context);
    }
}
