//! Says to a native client what the RTI would say to an LF federate.

use tagline_config::Pacing;
use tagline_protocol::lf::ToFederate;
use tagline_protocol::native::{self, Start, ToClient};
use tagline_protocol::{Kind, Record, Tag, nanoseconds};

use super::{Fault, Phase, Session};
use crate::graph::CyclePlan;
use crate::rope::Piece;
use crate::scheduler::Lease;
use crate::{Post, Rope};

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

    pub(super) fn translate_parcels(&mut self, parcels: Rope) -> Result<(), Fault> {
        let Some(client) = &self.native else { return Ok(()) };
        let out = self.output.rope();
        let elapsed = |tag: Tag| tag.shifted(-client.start_ns);
        parcels.try_for_each_piece(|piece| {
            match piece {
                Piece::Frame(ToFederate::Message(header)) => {
                    let Some(&input) = client.ports.input_index.get(&header.port) else {
                        let number = header.port;
                        return Err(Fault::unexpected(format!(
                            "it was sent a message for lf_port {number}, which no connection has"
                        )));
                    };
                    let head = ToClient::Message(input, elapsed(header.tag), &[]);
                    native::encode_head(&head, header.length, out.tail_with_room(HEAD_ROOM));
                }
                Piece::Frame(ToFederate::Absent(absent)) => {
                    if let Some(&input) = client.ports.input_index.get(&absent.port) {
                        native::encode(&ToClient::Absent(input, elapsed(absent.tag)), out.tail_with_room(HEAD_ROOM));
                    }
                }
                Piece::Frame(_) => {}
                Piece::Payload(bytes) => out.extend(bytes),
                Piece::Shared(bytes) => out.share(bytes),
            }
            Ok(())
        })
    }

    pub(super) fn start_native(&mut self, start_ns: i64, plan: CyclePlan, post: &impl Post) {
        let Some(client) = &mut self.native else { return };
        let stop = self.settings.stop_after.map(|after| Tag::at(nanoseconds(after)));
        (client.start_ns, client.stop) = (start_ns, stop.map_or(Tag::FOREVER, |stop| stop.shifted(start_ns)));
        self.journal.sent(&ToFederate::Start { time_ns: start_ns, effective: None }, self.federate);
        self.write_native(&ToClient::Start(Box::new(Start {
            starts_in_ns: start_ns.saturating_sub(post.now().wall_ns),
            real_time: self.settings.pacing == Pacing::RealTime,
            stop,
            cycle_inputs: plan.inputs,
            cycle_outputs: plan.outputs,
        })));
        self.phase = Phase::Running;
    }

    pub(super) fn write_ndt(&mut self, tag: Tag) {
        self.journal.note(Record::new(Kind::Ndt, self.federate, tag));
        self.write_native(&ToClient::Ndt(self.elapsed(tag)));
    }

    pub(super) fn write_lease(&mut self, Lease { tag, since, round_trip }: Lease) {
        self.journal.note(Record::new(Kind::Lease, self.federate, tag));
        self.write_native(&ToClient::Lease { tag: self.elapsed(tag), since: self.elapsed(since), round_trip });
    }
}
