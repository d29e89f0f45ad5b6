//! The shipped client's state machine, driven as its async interface drives it.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use tagline_client::tags::{Core, Step};
use tagline_client::{Event, Message};
use tagline_model::{Fault, Life, MILLISECOND, Progress, Role, Script, ScriptError, Written};
use tagline_protocol::Tag;
use tagline_protocol::lf::{DEFAULT_FEDERATION_ID, ToFederate};
use tagline_protocol::native::{self, Extras, FromClient, Join, ToClient, Welcome, auth};

use super::audit::Audit;
use super::line;
use crate::actor::fingerprint;
use crate::scenario::{Crash, Happening, Scenario};

#[derive(Clone, Debug)]
pub struct Client {
    script: Script,
    welcome: Welcome,
    core: Option<Core>,
    audit: Audit,
    /// The start of a frame.
    input: Vec<u8>,
    /// What the last poll found, unless something has happened since.
    waiting: Option<Progress>,
    polled_ns: i64,
    is_open: bool,
    externals: u32,
    leaving: bool,
    resumes: bool,
    /// The last frame, if that was about the session itself.
    pub resume_frame: Option<ToClient<'static>>,
    /// The inputs that its script has been handed.
    pub handled: Vec<Written>,
    /// What the real client would have returned as an error.
    pub error: Option<String>,
}

impl Client {
    pub fn new(scenario: &Scenario, role: &Arc<Role>, out: &mut Vec<u8>) -> Self {
        out.push(native::MAGIC);
        native::encode(&FromClient::Hello { version: native::VERSION, federation: &scenario.settings.federation }, out);
        let mut own_incidents = scenario.incidents.iter().filter(|incident| incident.federate == role.id);
        Self {
            script: Script::new(role),
            welcome: Welcome::default(),
            core: None,
            audit: Audit::default(),
            input: Vec::new(),
            waiting: Some(Progress::Blocked),
            polled_ns: i64::MIN,
            is_open: scenario.real_time && own_incidents.any(|next| matches!(next.what, Happening::PhysicalAction(_))),
            externals: 0,
            leaving: false,
            resumes: scenario.resumes,
            resume_frame: None,
            handled: Vec::new(),
            error: None,
        }
    }

    pub fn role(&self) -> &Role {
        self.script.role()
    }

    pub fn has_started(&self) -> bool {
        self.core.is_some()
    }

    pub fn is_done(&self) -> bool {
        self.waiting == Some(Progress::Done)
    }

    pub fn current(&self) -> Tag {
        self.core.as_ref().map_or(Tag::NEVER, Core::tag)
    }

    pub fn next_event(&self) -> Tag {
        self.core.as_ref().map_or(Tag::at(0), Core::next_tag)
    }

    /// One that is open to external events holds the others to the present, to the millisecond.
    pub fn promise(&self, now_ns: i64) -> Tag {
        let present = self.is_open.then(|| Tag::at(now_ns - now_ns.rem_euclid(MILLISECOND)));
        self.next_event().min(present.unwrap_or(Tag::FOREVER))
    }

    /// One that is open to external events cannot ask for a tag before its time.
    pub fn awaits_input(&self) -> bool {
        let can_ask = !self.is_open || self.welcome.outputs.is_empty() || self.next_event().time_ns() <= self.polled_ns;
        can_ask && self.core.as_ref().is_some_and(Core::awaits_input)
    }

    pub fn life(&self) -> Life {
        self.script.life()
    }

    pub fn status(&self, now_ns: i64) -> Progress {
        match self.waiting {
            Some(Progress::Sleeping(wake_ns)) if wake_ns <= now_ns => Progress::Stepped,
            waiting => waiting.unwrap_or(Progress::Stepped),
        }
    }

    pub fn add_external(&mut self) {
        self.externals += u32::from(self.is_open);
        self.waiting = None;
    }

    pub fn leave(&mut self) {
        (self.leaving, self.waiting) = (true, None);
    }

    /// Polls once, and handles the event if there is one.
    pub fn step(&mut self, now_ns: i64, out: &mut Vec<u8>) {
        let core = self.core.as_mut().expect("it is blocked until it starts");
        for _ in 0..std::mem::take(&mut self.externals) {
            core.add_external(
                Message { name: "outside".into(), from: None, from_port: None, bytes: Vec::new() },
                now_ns,
            );
        }
        if self.leaving {
            core.write_resignation();
        }
        let step = core.poll(now_ns);
        if core.must_flush() || !matches!(step, Step::Event(_)) {
            out.append(core.output());
        }
        self.polled_ns = now_ns;
        self.waiting = match step {
            Step::Event(event) => {
                if let Event::Input(message) = &event {
                    let port = message.name.parse().expect("ports are named by their numbers");
                    self.handled.push(Written { to: self.script.role().id, port, tag: core.tag() });
                }
                self.error = self.script.handle(core, event).err().map(|error| error.to_string());
                None
            }
            Step::Wait(wake_ns) => Some(wake_ns.map_or(Progress::Blocked, Progress::Sleeping)),
            Step::Done => {
                let unexplained = self.audit.unexplained().filter(|&tag| !self.leaving && tag <= core.tag());
                self.error = unexplained.map(|tag| format!("received a message for {tag} behind its grant"));
                Some(Progress::Done)
            }
        };
    }

    pub fn can_listen(&self, bytes: &[u8]) -> bool {
        !bytes.is_empty()
    }

    /// Takes `bytes` as far as the end of a frame, and returns how many that was.
    pub fn listen(&mut self, bytes: &[u8], out: &mut Vec<u8>) -> Result<usize, Fault> {
        let (earlier, mut input) = (self.input.len(), std::mem::take(&mut self.input));
        input.extend_from_slice(bytes);
        let Some((frame, size)) = native::decode(&input, usize::MAX).expect("the RTI writes whole frames") else {
            self.input = input;
            return Ok(bytes.len());
        };
        self.resume_frame = match frame {
            ToClient::Ack(count) => Some(ToClient::Ack(count)),
            ToClient::AckRequest => Some(ToClient::AckRequest),
            ToClient::Goodbye => Some(ToClient::Goodbye),
            _ => None,
        };
        if let ToClient::Error(_) = frame {
            return Err(Fault::Unexpected(ToFederate::Failed));
        } else if !self.is_done() && self.resume_frame.is_none() {
            self.audit.check(&frame, &self.welcome)?;
            self.error = self.receive(frame, out).err().map(|error| error.to_string());
        }
        Ok(size - earlier)
    }

    /// What it has handled goes out first, so that its life matches what the others saw of it.
    pub fn crash(&mut self, crash: Crash, out: &mut Vec<u8>) {
        let core = self.core.as_mut().expect("only a running federate crashes");
        match crash {
            Crash::SaysFailed => core.write_failure("it crashed"),
            Crash::Vanishes => {}
            Crash::MidMessage => native::encode_head(&FromClient::Send("0", Tag::at(0), &[]), 8, core.output()),
        }
        out.append(core.output());
    }

    /// The frame that it is about to receive, if that has all come.
    pub fn describe_next(&self, bytes: &[u8]) -> Option<String> {
        let input = [&self.input, bytes].concat();
        Some(format!("{:?}", native::decode::<ToClient<'_>>(&input, usize::MAX).ok()??.0))
    }

    fn receive(&mut self, frame: ToClient<'_>, out: &mut Vec<u8>) -> Result<(), ScriptError> {
        match (&mut self.core, frame) {
            (Some(core), frame) => core.receive(frame)?,
            (None, ToClient::Challenge(theirs)) => {
                let (name, role) = (self.role().id.to_string(), native::Role::Tags(self.script.dependencies()));
                let proof = auth::client_proof(DEFAULT_FEDERATION_ID.as_bytes(), theirs, theirs, &name);
                let session = self.resumes.then_some(line::FIRST_CLAIM);
                let extras = Extras { session, may_start_late: true, route: Some(line::route()), ..Extras::default() };
                native::encode(&FromClient::Join(Box::new(Join { name, nonce: theirs, proof, role, extras })), out);
            }
            (None, ToClient::Welcome(welcome)) => self.welcome = *welcome,
            (None, ToClient::Start(start)) => {
                let core = self.core.insert(Core::new(self.welcome.clone(), &start, &self.script.dependencies())?);
                if self.is_open {
                    core.open_to_external()?;
                }
                self.script.prepare(core)?;
            }
            (None, frame) => return Err(tagline_client::Error::Protocol(format!("{frame:?} before the start")).into()),
        }
        self.waiting = self.waiting.filter(|_| !self.has_started());
        Ok(())
    }
}

impl fmt::Display for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (id, next, held) = (self.role().id, self.next_event(), self.audit.grant());
        write!(f, "native federate {id} is {:?} before {next} and holds {held}", self.status(i64::MIN))
    }
}

impl Hash for Client {
    fn hash<H: Hasher>(&self, state: &mut H) {
        fingerprint(self).hash(state);
    }
}
