//! Turns a native client's frames into the same typed reports as an LF federate's.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use subtle::ConstantTimeEq;
use tagline_protocol::hla::Request;
use tagline_protocol::lf::{Absent, ClockSync, FromFederate, MessageHeader};
use tagline_protocol::native::auth::{self, Nonce};
use tagline_protocol::native::{self, Dependencies, FromClient, Join, MAX_ENVELOPE, Role, ToClient, Welcome, quotable};
use tagline_protocol::{Delay, FederateId, Tag};

use super::native_outlets::OutputPorts;
use super::{Phase, ProtocolError, Session};
use tagline_core::Effects;
use tagline_core::messages::{Batch, Declaration, Ending, Report, SessionEvent};
use tagline_core::payload::COPY_LIMIT;
use tagline_core::topology::{PortConnection, Ports};

/// The part of a session that only a native client has.
#[derive(Clone, Debug)]
pub struct Native {
    step: Step,
    pub ports: Arc<Ports>,
    outlets: OutputPorts,
    /// Its tags count from here.
    pub start_ns: i64,
    /// Nobody runs a tag beyond this, and a stock receiver would die of a message for one.
    pub stop: Tag,
    /// What this read has brought from an HLA federate.
    pub requests: Vec<Request>,
}

#[derive(Clone, Debug)]
enum Step {
    Hello,
    Join { asked: Duration },
    Admission { nonce: Nonce, role: Role, round_trip: Duration },
    Welcomed,
    WelcomedHla,
}

impl Native {
    pub fn new() -> Self {
        Self {
            step: Step::Hello,
            ports: Arc::default(),
            outlets: OutputPorts::default(),
            start_ns: 0,
            stop: Tag::FOREVER,
            requests: Vec::new(),
        }
    }

    /// A stop at the end of time would never come, and nobody could ask for another.
    fn stop_tag(&self, tag: Tag) -> Result<Tag, ProtocolError> {
        let absolute = Some(tag.shifted(self.start_ns)).filter(|tag| !tag.is_forever());
        absolute
            .ok_or_else(|| ProtocolError::unexpected(format!("it named {tag} as the stop tag, which no run can reach")))
    }
}

impl Session {
    pub(super) fn parse_native(
        &mut self,
        client: &mut Native,
        bytes: &mut &[u8],
        batch: &mut Batch,
        effects: &mut impl Effects,
    ) -> Result<Option<Ending>, ProtocolError> {
        let running = matches!(self.phase, Phase::Running);
        let limit = MAX_ENVELOPE.saturating_add(if running { self.max_payload() as usize } else { 0 });
        while let Some((frame, size)) =
            native::decode(bytes, limit).map_err(|e| ProtocolError::unexpected(e.to_string()))?
        {
            let leaves = matches!(frame, FromClient::Resign | FromClient::Fail(_));
            if matches!(client.step, Step::Admission { .. }) || matches!(self.phase, Phase::Proposed) && !leaves {
                self.blocked = true;
                break;
            }
            *bytes = &bytes[size..];
            let absolute = |tag: Tag| tag.shifted(client.start_ns);
            match (&client.step, frame) {
                (Step::Hello, FromClient::Hello { version, federation }) => {
                    self.greet(version, federation)?;
                    client.step = Step::Join { asked: effects.now().uptime };
                }
                (&Step::Join { asked }, FromClient::Join(join)) => {
                    client.step = self.authenticate(*join, asked, effects)?
                }
                (Step::Welcomed, FromClient::Net(tag)) => {
                    self.report(FromFederate::Net(absolute(tag)), batch, effects)?
                }
                (Step::Welcomed, FromClient::Ltc(tag)) => {
                    self.report(FromFederate::Ltc(absolute(tag)), batch, effects)?
                }
                (Step::Welcomed, FromClient::Send(port, tag, payload)) => {
                    let (wires, tag) = (client.outlets.settle(port, tag)?, absolute(tag));
                    let beyond_stop = wires.iter().filter(|wire| tag.after(wire.delay) > client.stop);
                    batch.reports.extend(beyond_stop.map(|_| Report::BeyondStop));
                    let wires = wires.iter().filter(|wire| tag.after(wire.delay) <= client.stop);
                    if wires.clone().any(|wire| tag.after(wire.delay).is_forever()) {
                        let why = "would arrive after the year 2262, where logical time ends";
                        return Err(ProtocolError::unexpected(format!("its message on {:?} {why}", quotable(port))));
                    }
                    self.fan_out(wires, tag, payload, batch)?;
                }
                (Step::Welcomed, FromClient::Absent(port, tag)) => {
                    for wire in client.outlets.settle(port, tag)?.iter().filter(|wire| wire.delay == Delay::NONE) {
                        let absent = Absent { port: wire.number, destination: wire.to, tag: absolute(tag) };
                        self.report(FromFederate::Absent(absent), batch, effects)?;
                    }
                }
                (Step::Welcomed, FromClient::StopRequest(tag)) => {
                    self.report(FromFederate::StopRequest(client.stop_tag(tag)?), batch, effects)?;
                }
                (Step::Welcomed, FromClient::StopReply(tag)) => {
                    self.report(FromFederate::StopReply(client.stop_tag(tag)?), batch, effects)?;
                }
                (Step::Welcomed | Step::WelcomedHla, FromClient::Resign) => {
                    self.traffic.received(&FromFederate::Resign, self.federate);
                    return Ok(Some(Ending::Resigned));
                }
                (Step::Welcomed | Step::WelcomedHla, FromClient::Fail(reason)) => {
                    self.traffic.received(&FromFederate::Failed, self.federate);
                    return Ok(Some(Ending::Error(format!("it failed: {}", quotable(reason)))));
                }
                (Step::WelcomedHla, frame) => client.requests.push(self.take_request(frame)?),
                (Step::Welcomed, FromClient::Hla(_)) => {
                    return Err(ProtocolError::unexpected("it joined as a tag federate, and sent `hla`"));
                }
                (Step::Hello, _) => return Err(ProtocolError::unexpected("its first frame was not `hello`")),
                (Step::Welcomed, _) => return Err(ProtocolError::unexpected("it repeated its handshake")),
                _ => return Err(ProtocolError::unexpected("its second frame was not `join`")),
            }
        }
        Ok(None)
    }

    fn report(
        &mut self,
        frame: FromFederate<'_>,
        batch: &mut Batch,
        effects: &mut impl Effects,
    ) -> Result<(), ProtocolError> {
        self.traffic.received(&frame, self.federate);
        self.take_signal(frame, batch, effects)
    }

    fn greet(&mut self, version: u32, federation: &str) -> Result<(), ProtocolError> {
        if version != native::VERSION {
            let ours = native::VERSION;
            return Err(ProtocolError::unexpected(format!(
                "it speaks protocol version {version}, and this RTI speaks {ours}"
            )));
        }
        if federation != self.settings.federation {
            return Err(ProtocolError::unexpected(format!("this RTI has no federation {:?}", quotable(federation))));
        }
        self.write_native(&ToClient::Challenge(self.nonce));
        Ok(())
    }

    fn authenticate(&mut self, join: Join, asked: Duration, effects: &mut impl Effects) -> Result<Step, ProtocolError> {
        let Join { name, nonce, proof, role } = join;
        if !bool::from(proof.ct_eq(&auth::client_proof(self.settings.secret(), self.nonce, nonce, &name))) {
            return Err(ProtocolError::unexpected("its proof is wrong, so it has another secret"));
        }
        self.check_time_model(role == Role::Hla)?;
        self.tell(SessionEvent::ClaimName(name), effects);
        Ok(Step::Admission { nonce, role, round_trip: effects.now().uptime - asked })
    }

    /// Its name is its own. That is all that a native client needs to be ready for the start.
    pub(super) fn welcome(
        &mut self,
        federate: FederateId,
        ports: Arc<Ports>,
        effects: &mut impl Effects,
    ) -> Result<(), ProtocolError> {
        let Some(client) = &mut self.native else { return Ok(()) };
        let Step::Admission { nonce, role, round_trip } = std::mem::replace(&mut client.step, Step::Welcomed) else {
            return Ok(());
        };
        client.outlets = OutputPorts::new(&ports);
        (client.ports, self.federate) = (ports.clone(), Some(federate));
        match &role {
            Role::Tags(dependencies) => check_names(dependencies, &ports)?,
            Role::Hla => client.step = Step::WelcomedHla,
        }
        let name = |id: FederateId| self.settings.names.get(id.index()).cloned().unwrap_or_else(|| id.to_string());
        let inputs =
            ports.inputs.iter().map(|(port, wire)| native::Input { port: port.clone(), from: name(wire.from) });
        self.write_native(&ToClient::Welcome(Box::new(Welcome {
            proof: auth::server_proof(self.settings.secret(), self.nonce, nonce),
            inputs: inputs.collect(),
            outputs: ports.outputs.keys().cloned().collect(),
            max_payload: self.max_payload(),
        })));
        let Role::Tags(dependencies) = role else {
            self.phase = Phase::Running;
            return Ok(());
        };
        let declaration = Declaration { neighbours: Arc::new(ports.neighbours()), clock: ClockSync::Off, round_trip };
        self.tell(SessionEvent::Declared(declaration), effects);
        self.tell(SessionEvent::ProposeNative(dependencies), effects);
        self.phase = Phase::Proposed;
        Ok(())
    }

    fn max_payload(&self) -> u32 {
        self.settings.limits.payload.min(u64::from(u32::MAX) - MAX_ENVELOPE as u64) as u32
    }

    fn fan_out<'a>(
        &mut self,
        wires: impl Iterator<Item = &'a PortConnection>,
        tag: Tag,
        payload: &[u8],
        batch: &mut Batch,
    ) -> Result<(), ProtocolError> {
        let length = self.check_length(payload.len() as u32)?;
        // All receivers share one copy of a large payload.
        let shared = (payload.len() > COPY_LIMIT).then(|| Bytes::copy_from_slice(payload));
        for wire in wires {
            let header = MessageHeader { port: wire.number, destination: wire.to, length, tag: tag.after(wire.delay) };
            self.traffic.received(&FromFederate::Message(header), self.federate);
            if let Some(shared) = &shared {
                batch.reports.push(Report::LargeMessage(Box::new((header, shared.clone()))));
            } else {
                batch.payloads.extend_from_slice(payload);
                batch.reports.push(Report::Message(header));
            }
        }
        Ok(())
    }
}

/// A misspelt input would let an output be declared absent too early.
fn check_names(dependencies: &Dependencies, ports: &Ports) -> Result<(), ProtocolError> {
    let is_input = |name: &&String| ports.inputs.iter().any(|(port, _)| port == *name);
    let unknown_output = dependencies.keys().find(|name| !ports.outputs.contains_key(*name));
    match unknown_output.or_else(|| dependencies.values().flatten().find(|name| !is_input(name))) {
        Some(name) => {
            Err(ProtocolError::unexpected(format!("it declared port {:?}, which no connection names", quotable(name))))
        }
        None => Ok(()),
    }
}
