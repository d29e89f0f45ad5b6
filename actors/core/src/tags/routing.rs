//! Takes in a federate's reports, and puts its messages on their way.

use tagline_protocol::{Absent, Delay, FederateId, MessageHeader, Tag};

use super::member::Presence;
use super::outbox::Message;
use super::{BoundsSolver, TagScheduler};
use crate::Effects;
use crate::messages::{Batch, Report};
use crate::names::name;
use crate::topology::PortConnection;
use bytes::Bytes;

/// The size of a message's frame without its payload.
const HEADER_LEN: usize = 21;

/// A message that broke its sender's promise.
struct Late(MessageHeader);

impl<F: BoundsSolver> TagScheduler<F> {
    pub(super) fn learn_ports(&mut self, wires: &[PortConnection]) {
        for &PortConnection { from, to, delay, number } in wires {
            if self.may_block_on(from, to, Some(delay)) {
                self.members[to.index()].ports.note(number, from, Tag::NEVER);
            }
        }
    }

    pub(super) fn record(&mut self, Batch { from, session_id, reports, payloads }: Batch, effects: &mut impl Effects) {
        if self.members[from.index()].traits().is_none_or(|traits| traits.session_id != session_id) {
            return;
        }
        self.touched.mark(from);
        let (payloads, mut start) = (Bytes::from(payloads), 0);
        for report in reports {
            if let Some(reason) = self.broken_promise(from, &report) {
                return self.expel_for(from, reason, effects);
            }
            let member = &mut self.members[from.index()];
            let routed = match report {
                Report::Net(tag) => {
                    let tag = if tag.is_forever() { Tag::FOREVER } else { tag };
                    if !member.has_inputs || tag <= member.progress.granted || member.has(|h| h.keeps_promises) {
                        member.tracker.note_net(member.progress.last_net, tag);
                    }
                    member.progress.next_event(tag, member.has_inputs);
                    member.latest_since_net = Tag::NEVER;
                    continue;
                }
                Report::Ltc(tag) => {
                    member.progress.complete(tag, member.inbox.earliest());
                    member.inbox.confirm_through(tag);
                    continue;
                }
                Report::Absent(absent) => {
                    self.route_absent(from, absent);
                    continue;
                }
                Report::StopRequest(tag) => {
                    self.note_stop_request(tag);
                    continue;
                }
                Report::Message(header) => {
                    start += header.length;
                    self.route(from, header, &payloads, start - header.length)
                }
                Report::LargeMessage(message) => self.route(from, message.0, &message.1, 0),
                Report::Incoming { .. } | Report::BeyondStop => continue,
            };
            if let Err(Late(header)) = routed {
                return self.expel(from, header, effects);
            }
        }
    }

    #[inline(always)]
    fn route(&mut self, from: FederateId, header: MessageHeader, buffer: &Bytes, start: u32) -> Result<(), Late> {
        let MessageHeader { destination: to, tag, .. } = header;
        self.members[from.index()].tracker.note_output(tag);
        let delay = self.topology.delay(from, to);
        let may_block = self.may_block_on(from, to, delay);
        let receiver = &mut self.members[to.index()];
        receiver.latest_addressed = receiver.latest_addressed.max(tag);
        let before_its_time = receiver.transient && tag < receiver.progress.first;
        // A stock federate dies of a message that comes after its stop tag.
        let dropped =
            receiver.presence == Presence::Away || before_its_time || self.stop.is_some_and(|stop| tag > stop);
        if dropped {
            if may_block {
                receiver.ports.note(header.port, from, Tag::NEVER);
            }
            return Ok(());
        }
        let behind = tag <= receiver.progress.granted || tag < receiver.progress.provisional;
        let ordered = (delay.is_some() || receiver.presence == Presence::Reserved) && !tag.is_forever();
        if behind && delay.is_some_and(|delay| !self.excuses_lateness(from, tag, delay)) {
            return Err(Late(header));
        }
        let receiver = &mut self.members[to.index()];
        let size = HEADER_LEN + header.length as usize;
        let goes_now = if receiver.must_not_be_woken() {
            receiver.presence != Presence::Reserved && tag <= receiver.progress.first
        } else {
            tag <= receiver.progress.covered() || receiver.inbox.has_room_for(tag)
        };
        let is_held = ordered && !goes_now;
        if may_block {
            receiver.ports.note_released_before(receiver.inbox.first_held());
            receiver.ports.note(header.port, from, if is_held { Tag::NEVER } else { tag });
            if is_held {
                receiver.ports.note_held(header.port, tag);
            }
        }
        let message = Message { from, port: header.port, tag, buffer, start, len: header.length };
        if is_held {
            receiver.inbox.hold(message);
        } else {
            if ordered && !behind && tag > receiver.progress.completed {
                receiver.inbox.note_forwarded(tag, size);
                receiver.latest_since_net = receiver.latest_since_net.max(tag);
            }
            if !ordered {
                receiver.parcels.make_urgent();
            }
            receiver.parcels.push_message(message);
        }
        self.touched.mark(to);
        self.members[from.index()].tenancy.note_output();
        self.charge(from, to, message.cost());
        Ok(())
    }

    #[cold]
    fn excuses_lateness(&self, from: FederateId, tag: Tag, delay: Delay) -> bool {
        let sender = &self.members[from.index()];
        // TypeScript runs its last tag a second time, after the LTC. A timeout does not tell us which.
        let completed = sender.progress.completed;
        let repeats_last_tag = tag == completed.after(delay) && sender.progress.last_net <= completed;
        // A physical connection beside a logical one looks the same on the wire.
        self.stop == Some(tag) || repeats_last_tag || sender.has(|h| h.runs_without_grant)
    }

    fn route_absent(&mut self, from: FederateId, absent: Absent) {
        let Absent { destination: to, port, tag } = absent;
        let may_block = self.may_block_on(from, to, self.topology.delay(from, to));
        let receiver = &mut self.members[to.index()];
        // An ABS matters only for the tag of a PTAG. One that is dropped here is made up if need be.
        let useful =
            tag > receiver.progress.granted && tag >= receiver.progress.first.max(receiver.progress.provisional);
        let mut passed = false;
        if receiver.presence != Presence::Away && useful {
            if !receiver.must_not_be_woken() {
                passed = tag < receiver.inbox.first_held();
                if passed {
                    receiver.pass_absent(absent);
                }
            } else if tag == receiver.progress.first && receiver.early_absents.len() <= usize::from(u16::MAX) {
                // A newcomer's messages for this tag may be held, but will go out ahead of it.
                receiver.early_absents.push(absent);
                passed = true;
            }
        }
        if may_block {
            receiver.ports.note(port, from, if passed { tag } else { Tag::NEVER });
        }
        if passed {
            self.touched.mark(to);
            self.charge(from, to, HEADER_LEN);
        }
    }

    /// Whether `to` may wait under a PTAG for word from `from`.
    #[inline]
    fn may_block_on(&self, from: FederateId, to: FederateId, delay: Option<Delay>) -> bool {
        // A transient may yet close a cycle, and one that is away has no incoming edges.
        let undelayed = delay.map_or(self.members[to.index()].transient, |delay| delay == Delay::NONE);
        undelayed
            && (self.transients.are_possible() || self.ever_on_cycle[from.index()] && self.ever_on_cycle[to.index()])
    }

    #[cold]
    fn expel(&mut self, federate: FederateId, header: MessageHeader, effects: &mut impl Effects) {
        let granted = self.members[header.destination.index()].progress.covered();
        let reason = format!(
            "it sent a message at {} to {}, which its own reports had let advance to {}",
            header.tag.since(self.start.time_ns()),
            name(&self.settings, header.destination),
            granted.since(self.start.time_ns()),
        );
        self.expel_for(federate, reason, effects);
    }
}
