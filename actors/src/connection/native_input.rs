//! Turns a native client's frames into the same typed reports as an LF federate's.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use subtle::ConstantTimeEq;
use tagline_protocol::lf::{Absent, ClockSync, FromFederate, MessageHeader};
use tagline_protocol::native::auth::{self, Nonce};
use tagline_protocol::native::hla::Request;
use tagline_protocol::native::{self, Dependencies, FromClient, Join, MAX_ENVELOPE, Role, ToClient, Welcome, quotable};
use tagline_protocol::{Delay, FederateId, Tag};

use super::native_outlets::Outlets;
use super::{Fault, Phase, Session};
use crate::federation::{Declaration, Ending, FromGuest};
use crate::graph::{Ports, Wire};
use crate::rope::COPY_LIMIT;
use crate::scheduler::{Batch, Report};
use crate::{Post, Rope};

/// The part of a session that only a native client has.
#[derive(Clone, Debug)]
pub struct Native {
    step: Step,
    pub ports: Arc<Ports>,
    outlets: Outlets,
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
            outlets: Outlets::default(),
            start_ns: 0,
            stop: Tag::FOREVER,
            requests: Vec::new(),
        }
    }

    /// A stop at the end of time would never come, and nobody could ask for another.
    fn stop_tag(&self, tag: Tag) -> Result<Tag, Fault> {
        let absolute = Some(tag.shifted(self.start_ns)).filter(|tag| !tag.is_forever());
        absolute.ok_or_else(|| Fault::unexpected(format!("it named {tag} as the stop tag, which no run can reach")))
    }
}

impl Session {
    pub(super) fn parse_native(
        &mut self,
        client: &mut Native,
        bytes: &mut &[u8],
        batch: &mut Batch,
        post: &mut impl Post,
    ) -> Result<Option<Ending>, Fault> {
        let running = matches!(self.phase, Phase::Running);
        let limit = MAX_ENVELOPE.saturating_add(if running { self.max_payload() as usize } else { 0 });
        while let Some((frame, size)) = native::decode(bytes, limit).map_err(|e| Fault::unexpected(e.to_string()))? {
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
                    client.step = Step::Join { asked: post.now().uptime };
                }
                (&Step::Join { asked }, FromClient::Join(join)) => {
                    client.step = self.authenticate(*join, asked, post)?
                }
                (Step::Welcomed, FromClient::Net(tag)) => self.report(FromFederate::Net(absolute(tag)), batch, post)?,
                (Step::Welcomed, FromClient::Ltc(tag)) => self.report(FromFederate::Ltc(absolute(tag)), batch, post)?,
                (Step::Welcomed, FromClient::Send(port, tag, payload)) => {
                    let (wires, tag) = (client.outlets.settle(port, tag)?, absolute(tag));
                    let wires = wires.iter().filter(|wire| tag.after(wire.delay) <= client.stop);
                    if wires.clone().any(|wire| tag.after(wire.delay).is_forever()) {
                        let why = "would arrive after the year 2262, where logical time ends";
                        return Err(Fault::unexpected(format!("its message on {:?} {why}", quotable(port))));
                    }
                    self.fan_out(wires, tag, payload, batch)?;
                }
                (Step::Welcomed, FromClient::Absent(port, tag)) => {
                    for wire in client.outlets.settle(port, tag)?.iter().filter(|wire| wire.delay == Delay::NONE) {
                        let absent = Absent { port: wire.number, destination: wire.to, tag: absolute(tag) };
                        self.report(FromFederate::Absent(absent), batch, post)?;
                    }
                }
                (Step::Welcomed, FromClient::StopRequest(tag)) => {
                    self.report(FromFederate::StopRequest(client.stop_tag(tag)?), batch, post)?;
                }
                (Step::Welcomed, FromClient::StopReply(tag)) => {
                    self.report(FromFederate::StopReply(client.stop_tag(tag)?), batch, post)?;
                }
                (Step::Welcomed | Step::WelcomedHla, FromClient::Resign) => {
                    self.journal.received(&FromFederate::Resign, self.federate);
                    return Ok(Some(Ending::Resigned));
                }
                (Step::Welcomed | Step::WelcomedHla, FromClient::Fail(reason)) => {
                    self.journal.received(&FromFederate::Failed, self.federate);
                    return Ok(Some(Ending::Broke(format!("it failed: {}", quotable(reason)))));
                }
                (Step::WelcomedHla, frame) => client.requests.push(self.take_request(frame)?),
                (Step::Welcomed, FromClient::Hla(_)) => {
                    return Err(Fault::unexpected("it joined as a tag federate, and sent `hla`"));
                }
                (Step::Hello, _) => return Err(Fault::unexpected("its first frame was not `hello`")),
                (Step::Welcomed, _) => return Err(Fault::unexpected("it repeated its handshake")),
                _ => return Err(Fault::unexpected("its second frame was not `join`")),
            }
        }
        Ok(None)
    }

    fn report(&mut self, frame: FromFederate<'_>, batch: &mut Batch, post: &mut impl Post) -> Result<(), Fault> {
        self.journal.received(&frame, self.federate);
        self.take_signal(frame, batch, post)
    }

    fn greet(&mut self, version: u32, federation: &str) -> Result<(), Fault> {
        if version != native::VERSION {
            let ours = native::VERSION;
            return Err(Fault::unexpected(format!("it speaks protocol version {version}, and this RTI speaks {ours}")));
        }
        if federation != self.settings.federation {
            return Err(Fault::unexpected(format!("this RTI has no federation {:?}", quotable(federation))));
        }
        self.write_native(&ToClient::Challenge(self.nonce));
        Ok(())
    }

    fn authenticate(&mut self, join: Join, asked: Duration, post: &mut impl Post) -> Result<Step, Fault> {
        let Join { name, nonce, proof, role } = join;
        if !bool::from(proof.ct_eq(&auth::client_proof(self.settings.secret(), self.nonce, nonce, &name))) {
            return Err(Fault::unexpected("its proof is wrong, so it has another secret"));
        }
        self.check_time_model(role == Role::Hla)?;
        self.tell(FromGuest::ClaimName(name), post);
        Ok(Step::Admission { nonce, role, round_trip: post.now().uptime - asked })
    }

    /// Its name is its own. That is all that a native client needs to be ready for the start.
    pub(super) fn welcome(
        &mut self,
        federate: FederateId,
        ports: Arc<Ports>,
        post: &mut impl Post,
    ) -> Result<(), Fault> {
        let Some(client) = &mut self.native else { return Ok(()) };
        let Step::Admission { nonce, role, round_trip } = std::mem::replace(&mut client.step, Step::Welcomed) else {
            return Ok(());
        };
        client.outlets = Outlets::new(&ports);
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
        self.tell(FromGuest::Declared(declaration), post);
        self.tell(FromGuest::ProposeNative(dependencies), post);
        self.phase = Phase::Proposed;
        Ok(())
    }

    fn max_payload(&self) -> u32 {
        self.settings.limits.payload.min(u64::from(u32::MAX) - MAX_ENVELOPE as u64) as u32
    }

    fn fan_out<'a>(
        &mut self,
        wires: impl Iterator<Item = &'a Wire>,
        tag: Tag,
        payload: &[u8],
        batch: &mut Batch,
    ) -> Result<(), Fault> {
        let length = self.check_length(payload.len() as u32)?;
        // All receivers share one copy of a large payload.
        let shared = (payload.len() > COPY_LIMIT).then(|| Bytes::copy_from_slice(payload));
        for wire in wires {
            let header = MessageHeader { port: wire.number, destination: wire.to, length, tag: tag.after(wire.delay) };
            self.journal.received(&FromFederate::Message(header), self.federate);
            if let Some(shared) = &shared {
                let mut chunk = Rope::default();
                chunk.share(shared.clone());
                batch.reports.push(Report::Bulk(Box::new((header, chunk))));
            } else {
                batch.payloads.extend_from_slice(payload);
                batch.reports.push(Report::Message(header));
            }
        }
        Ok(())
    }
}

/// A misspelt input would let an output be declared absent too early.
fn check_names(dependencies: &Dependencies, ports: &Ports) -> Result<(), Fault> {
    let is_input = |name: &&String| ports.inputs.iter().any(|(port, _)| port == *name);
    let unknown_output = dependencies.keys().find(|name| !ports.outputs.contains_key(*name));
    match unknown_output.or_else(|| dependencies.values().flatten().find(|name| !is_input(name))) {
        Some(name) => {
            Err(Fault::unexpected(format!("it declared port {:?}, which no connection names", quotable(name))))
        }
        None => Ok(()),
    }
}
