//! The thread that reads from the RTI, and holds it to its promises.

use tagline_protocol::lf::{FromFederate, MessageHeader, ToFederate};
use tagline_protocol::{FederateId, Signal, Tag};

use super::{Fault, Federate, Outbox, Phase, Vote};
use crate::{Kind, payload};

/// A message whose payload is still arriving.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Incoming {
    port: usize,
    tag: Tag,
    payload: payload::Reader,
}

impl Federate {
    /// Handles the frame, or the part of a payload, at the front of `bytes`.
    ///
    /// Returns the number of bytes used, which is 0 if more are needed.
    #[inline]
    pub fn listen(&mut self, bytes: &[u8], out: &mut Outbox) -> Result<usize, Fault> {
        let used = self.listen_racing(bytes, out)?;
        self.finish_dnet(out);
        Ok(used)
    }

    /// As [`listen`](Self::listen), but stops halfway through a DNET, which a real federate handles
    /// without its lock. Steps taken before [`finish_dnet`](Self::finish_dnet) make NETs stale or lose them.
    #[inline]
    pub fn listen_racing(&mut self, bytes: &[u8], out: &mut Outbox) -> Result<usize, Fault> {
        self.finish_dnet(out);
        let mut used = 0;
        if self.incoming.is_none() {
            let Some((frame, size)) = ToFederate::decode(bytes, self.role.member.transient)? else { return Ok(0) };
            used = size;
            if self.has_started() { self.handle(frame, out) } else { self.handle_joining(frame, out) }?;
        }
        if let Some(incoming) = self.incoming {
            used += self.read_payload(incoming, &bytes[used..])?;
        }
        Ok(used)
    }

    /// Whether [`listen`](Self::listen) would use any of `bytes`, or find fault with them.
    pub fn can_listen(&self, bytes: &[u8]) -> bool {
        match self.incoming {
            _ if bytes.is_empty() => false,
            Some(Incoming { mut payload, .. }) => payload.take(bytes) != Some(0),
            None => ToFederate::decode(bytes, self.role.member.transient) != Ok(None),
        }
    }

    /// Whether the listener's next step begins a frame.
    pub fn is_between_frames(&self) -> bool {
        self.incoming.is_none() && !self.is_handling_dnet()
    }

    pub fn is_handling_dnet(&self) -> bool {
        self.reporter.has_unfinished_dnet()
    }

    #[inline]
    pub fn finish_dnet(&mut self, out: &mut Outbox) {
        if self.is_handling_dnet() {
            self.reporter.finish_dnet(out);
        }
    }

    fn handle_joining(&mut self, frame: ToFederate, out: &mut Outbox) -> Result<(), Fault> {
        match (self.phase, frame) {
            (Phase::AwaitingAck { proposal_ns }, ToFederate::Ack) => {
                if self.kind() != Kind::TypeScript {
                    self.propose(proposal_ns, out);
                }
                self.phase = Phase::AwaitingStart;
            }
            (Phase::AwaitingStart, ToFederate::Start { time_ns, effective }) => {
                self.reporter.start_ns = time_ns;
                self.first = effective.map_or(Tag::at(0), |tag| self.reporter.relative(tag));

                self.agenda.next_tick = self.role.first_tick(self.first);
                self.phase = Phase::Starting;
            }
            (Phase::AwaitingStart, _) => self.handle_transient_news(frame)?,
            _ => return Err(Fault::Unexpected(frame)),
        }
        Ok(())
    }

    #[inline]
    fn handle(&mut self, frame: ToFederate, out: &mut Outbox) -> Result<(), Fault> {
        match frame {
            ToFederate::Tag(tag) => {
                out.signals[Signal::Tag] += 1;
                self.handle_tag(self.reporter.relative(tag))?;
            }
            ToFederate::Ptag(tag) if self.role.federation_has_zero_delay_cycle && self.can_echo(tag) => {
                out.signals[Signal::Ptag] += 1;
                self.handle_ptag(self.reporter.relative(tag))?;
            }
            ToFederate::Dnet(tag) if self.kind() != Kind::Lf09 => {
                out.signals[Signal::Dnet] += 1;
                if self.kind().obeys_dnet() && !self.is_done() {
                    self.reporter.begin_dnet(self.reporter.relative(tag));
                }
            }
            ToFederate::Message(header) if self.expects(header) => {
                let (port, tag) = (header.port.into(), self.reporter.relative(header.tag));
                self.incoming = Some(Incoming { port, tag, payload: payload::Reader::new(header.length) });
            }
            ToFederate::Absent(absent) if self.has_port(absent.destination, absent.port) => {
                self.settle_port(absent.port.into(), self.reporter.relative(absent.tag));
            }
            ToFederate::StopRequest(tag) if self.can_echo(tag) => {
                if self.vote == Vote::NotHeld && !self.is_done() {
                    let vote = self.cast_vote(self.reporter.relative(tag));
                    FromFederate::StopReply(vote).encode(&mut out.bytes);
                }
            }
            ToFederate::StopGranted(_) if self.is_done() => {}
            ToFederate::StopGranted(tag) if self.vote != Vote::Decided => {
                self.handle_stop_granted(self.reporter.relative(tag), out)?;
            }
            ToFederate::Stop if self.role.member.transient => self.leave(),
            _ => self.handle_transient_news(frame)?,
        }
        Ok(())
    }

    /// TypeScript writes microsteps as signed.
    fn can_echo(&self, tag: Tag) -> bool {
        self.kind() != Kind::TypeScript || i32::try_from(tag.microstep()).is_ok()
    }

    fn has_port(&self, destination: FederateId, port: u16) -> bool {
        destination == self.role.id && usize::from(port) < self.role.inputs.len()
    }

    fn expects(&self, header: MessageHeader) -> bool {
        self.has_port(header.destination, header.port)
            && self.role.inputs[usize::from(header.port)].connection.payload_length == header.length
    }

    fn handle_tag(&mut self, tag: Tag) -> Result<(), Fault> {
        if tag <= self.granted || tag < self.provisional {
            return Err(Fault::TagDoesNotRise { tag, held: self.grant() });
        }
        self.granted = tag;
        self.woken = true;
        Ok(())
    }

    fn handle_ptag(&mut self, tag: Tag) -> Result<(), Fault> {
        let is_reminder = std::mem::take(&mut self.may_be_reminded) && tag == self.provisional && tag > self.granted;
        if tag <= self.grant() && !is_reminder {
            return Err(Fault::PtagDoesNotRise { tag, held: self.grant() });
        }
        self.provisional = tag;
        self.settle_vacant_ports(tag);
        if tag > self.current.max(self.first) && !tag.is_forever() {
            self.agenda.add_empty_tag(tag);
        }
        self.woken = true;
        Ok(())
    }

    #[inline]
    fn read_payload(&mut self, Incoming { port, tag, mut payload }: Incoming, bytes: &[u8]) -> Result<usize, Fault> {
        let sender = self.role.inputs[port].connection.from;
        let used = payload.take(bytes).ok_or(Fault::DamagedPayload { sender, tag })?;
        self.incoming = payload.value().is_none().then_some(Incoming { port, tag, payload });
        if let Some(value) = payload.value() {
            self.check_message(port, tag)?;
            self.settle_port(port, tag);
            self.agenda.add_input(port, tag, value);
            self.woken = true;
        }
        Ok(used)
    }

    #[inline]
    fn check_message(&mut self, port: usize, tag: Tag) -> Result<(), Fault> {
        let input = &self.role.inputs[port];
        let sender = input.connection.from;
        let closed = self.granted.max(if input.awaited { self.provisional.predecessor() } else { self.provisional });
        if tag <= closed || tag < self.first {
            match &mut self.vote {
                // A stop is a new event for everyone, so no earlier grant could have allowed for it.
                Vote::Cast { barrier, last_words } if tag >= *barrier && last_words.is_none_or(|seen| seen == tag) => {
                    *last_words = Some(tag);
                }
                _ => return Err(Fault::LateMessage { sender, tag, held: self.grant() }),
            }
        }
        let port = &self.agenda.ports[port];
        let known = if tag <= self.current { port.known } else { port.last_queued() };
        if tag <= known {
            return Err(Fault::PortSettled { sender, tag, known });
        }
        // Python and TypeScript are gone as soon as they finish, but a C federate reads on until EOF.
        let is_reading = !self.is_done() || !matches!(self.kind(), Kind::Python | Kind::TypeScript);
        if self.current == self.stop && tag > self.stop && is_reading {
            return Err(Fault::MessageAfterStop { tag, stop: self.stop });
        }
        Ok(())
    }

    /// A real federate reads old news as news of its current tag, and news that it already has as news
    /// of the next microstep. So an ABS that an RTI forwards behind a grant can cost it a message.
    #[inline]
    fn settle_port(&mut self, port: usize, tag: Tag) {
        let tag = tag.max(self.current);
        let known = &mut self.agenda.ports[port].known;
        let before = self.granted.max(*known);
        if tag >= before {
            *known = if tag == before { tag.successor() } else { tag };
            self.woken = true;
        }
    }

    /// News that a sender has gone takes effect only here: at a PTAG, and on entering a tag.
    #[inline]
    pub(super) fn settle_vacant_ports(&mut self, tag: Tag) {
        if self.kind() == Kind::Lf013 {
            self.agenda.ports.iter_mut().filter(|port| port.vacant).for_each(|port| port.known = tag.max(port.known));
        }
    }

    /// Raises the barrier, and returns the vote as it goes on the wire.
    pub(super) fn cast_vote(&mut self, proposed: Tag) -> Tag {
        let barrier = proposed.max(self.current.max(self.first).successor());
        self.vote = Vote::Cast { barrier, last_words: None };
        self.reporter.absolute(barrier)
    }

    fn handle_stop_granted(&mut self, stop: Tag, out: &mut Outbox) -> Result<(), Fault> {
        let (vote, last_words) = match self.vote {
            Vote::Cast { barrier, last_words } => (barrier, last_words),
            _ => (self.current.successor(), None),
        };
        if stop < vote {
            return Err(Fault::StopTooEarly { tag: stop, vote });
        }
        if let Some(tag) = last_words.filter(|&tag| tag != stop) {
            return Err(Fault::LateMessageBeforeStop { tag, stop });
        }
        // TypeScript's barrier lets it run the tag that it voted for, which it then runs again to shut down.
        if self.kind() == Kind::TypeScript
            && self.phase == Phase::AtBarrier
            && self.next_event() == stop
            && vote == stop
        {
            self.reporter.send_ltc(stop, out);
        }
        self.stop = self.stop.min(stop);
        self.vote = Vote::Decided;
        self.woken = true;
        Ok(())
    }

    fn handle_transient_news(&mut self, frame: ToFederate) -> Result<(), Fault> {
        let (source, vacant) = match frame {
            _ if self.kind() != Kind::Lf013 => return Err(Fault::Unexpected(frame)),
            ToFederate::UpstreamConnected(source) => (source, false),
            ToFederate::UpstreamDisconnected(source) => (source, true),
            ToFederate::DownstreamConnected { .. } | ToFederate::DownstreamDisconnected(_) => return Ok(()),
            _ => return Err(Fault::Unexpected(frame)),
        };
        self.may_be_reminded |= vacant;
        for (input, port) in self.role.inputs.iter().zip(&mut self.agenda.ports) {
            if input.connection.from == source {
                port.vacant = vacant;
            }
        }
        Ok(())
    }
}
