//! Says to a native client what the RTI would say to an LF federate.

use tagline_config::Pacing;
use tagline_core::payload::Item;
use tagline_protocol::lf::ToFederate;
use tagline_protocol::native::{self, Start, ToClient};
use tagline_protocol::{Kind, Record, Tag, nanoseconds};

use super::{Phase, ProtocolError, Session};
use tagline_core::Effects;
use tagline_core::messages::Lease;
use tagline_core::topology::CyclePlan;

/// Covers the head of any frame that comes in numbers.
const HEAD_ROOM: usize = 64;

impl Session {
    pub(super) fn write_native(&mut self, frame: &ToClient<'_>) {
        native::encode(frame, self.output.rope().tail_with_room(HEAD_ROOM));
    }

    fn elapsed(&self, tag: Tag) -> Tag {
        tag.shifted(-self.native.as_ref().map_or(0, |client| client.start_ns))
    }

    /// Frames about LF's handshake, peer links and transients mean nothing to a native client.
    pub(super) fn translate(&mut self, frame: ToFederate) {
        let frame = match frame {
            ToFederate::Tag(tag) => ToClient::Tag(self.elapsed(tag)),
            ToFederate::Ptag(tag) => ToClient::Ptag(self.elapsed(tag)),
            ToFederate::Dnet(tag) => ToClient::Dnet(self.elapsed(tag)),
            ToFederate::StopRequest(tag) => ToClient::StopRequest(self.elapsed(tag)),
            ToFederate::StopGranted(tag) => ToClient::StopGranted(self.elapsed(tag)),
            _ => return,
        };
        self.write_native(&frame);
    }

    /// Writes all of an item but its payload.
    pub(super) fn write_native_item(&mut self, item: Item) -> Result<(), ProtocolError> {
        let Some(client) = &self.native else { return Ok(()) };
        let (Item::Message { port, tag, .. } | Item::Absent { port, tag }) = item;
        let (input, tag) = (client.ports.input_index.get(&port), tag.shifted(-client.start_ns));
        let out = self.output.rope().tail_with_room(HEAD_ROOM);
        match (item, input) {
            (Item::Message { payload, .. }, Some(&input)) => {
                native::encode_head(&ToClient::Message(input, tag, &[]), payload.len, out);
            }
            (Item::Message { .. }, None) => {
                let reason = format!("it was sent a message for lf_port {port}, which no connection has");
                return Err(ProtocolError::unexpected(reason));
            }
            (Item::Absent { .. }, Some(&input)) => native::encode(&ToClient::Absent(input, tag), out),
            (Item::Absent { .. }, None) => {}
        }
        Ok(())
    }

    pub(super) fn start_native(&mut self, start_ns: i64, plan: CyclePlan, effects: &impl Effects) {
        let Some(client) = &mut self.native else { return };
        let stop = self.settings.stop_after.map(|after| Tag::at(nanoseconds(after)));
        (client.start_ns, client.stop) = (start_ns, stop.map_or(Tag::FOREVER, |stop| stop.shifted(start_ns)));
        self.traffic.sent(&ToFederate::Start { time_ns: start_ns, effective: None }, self.federate);
        self.write_native(&ToClient::Start(Box::new(Start {
            starts_in_ns: start_ns.saturating_sub(effects.now().wall_ns),
            real_time: self.settings.pacing == Pacing::RealTime,
            stop,
            cycle_inputs: plan.inputs,
            cycle_outputs: plan.outputs,
        })));
        self.phase = Phase::Running;
    }

    pub(super) fn write_ndt(&mut self, tag: Tag) {
        self.traffic.note(Record::new(Kind::Ndt, self.federate, tag));
        self.write_native(&ToClient::Ndt(self.elapsed(tag)));
    }

    pub(super) fn write_lease(&mut self, Lease { tag, since, cycle_delay: round_trip }: Lease) {
        self.traffic.note(Record::new(Kind::Lease, self.federate, tag));
        self.write_native(&ToClient::Lease { tag: self.elapsed(tag), since: self.elapsed(since), round_trip });
    }
}
