//! One instance of a federate, its socket, and the RTI's end of that socket.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use tagline_core::status::SessionStatus;
use tagline_core::{Effects, Machine, SessionId};
use tagline_model::{Fault, Kind, Outbox, Progress, Role};
use tagline_protocol::lf::{FromFederate, MessageHeader};
use tagline_protocol::{Signal, Tag};
use tagline_session::Session;

use crate::actor::Actor;
use crate::clock::Clock;
use crate::ledger::Ledger;
use crate::mailboxes::Mailboxes;
use crate::native::line::{self, Line};
use crate::player::Player;
use crate::scenario::{Crash, Scenario};

#[derive(Clone, Hash)]
pub struct Peer {
    pub federate: Player,
    pub fate: Fate,
    pub clock: Clock,
    pub ledger: Ledger,
    /// For a transient, the latest tag short of FOREVER that has ever been its next event.
    pub furthest_event: Tag,
    /// Whether its main loop has run during a DNET since its last NET, which may have lost one.
    pub raced: bool,
    /// What the federate has written and the RTI has not read. Beyond the capacity, it is still writing.
    pub up: Vec<u8>,
    pub down: Vec<u8>,
    /// The links of those that had left when a transient got its start time.
    pub too_late_for: Vec<usize>,
    /// How often its session has resumed.
    pub resumes: u32,
    /// Present once its session can resume.
    line: Option<Line>,
    capacity: usize,
    link: SessionId,
    /// `None` once the RTI has closed the socket.
    session: Option<Actor<Session>>,
    /// Whether the last read filled its buffer.
    lagging: bool,
    rti_hung_up: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fate {
    Alive,
    Exited,
    Crashed(Crash),
    /// The RTI turned it away or gave up, with good reason.
    Dismissed,
}

impl Peer {
    pub fn connect(scenario: &Scenario, role: &Arc<Role>, link: SessionId, mailboxes: &Mailboxes) -> Self {
        let mut hello = Outbox::default();
        let clock = scenario.clock_of(link);
        let mut session = Session::new(scenario.settings.clone(), link, Default::default());
        session.set_route(line::route());
        Self {
            federate: Player::new(scenario, role, clock.read(mailboxes.now().wall_ns), &mut hello),
            clock,
            ledger: Ledger::default(),
            furthest_event: Tag::NEVER,
            fate: Fate::Alive,
            raced: false,
            up: hello.bytes,
            down: Vec::new(),
            too_late_for: Vec::new(),
            resumes: 0,
            line: None,
            capacity: scenario.socket_capacity,
            link,
            session: Some(Actor::new(session)),
            lagging: false,
            rti_hung_up: false,
        }
    }

    pub fn is_running(&self) -> bool {
        self.fate == Fate::Alive && self.federate.has_started() && !self.federate.is_done()
    }

    pub fn has_left(&self) -> bool {
        self.fate != Fate::Alive || self.federate.is_done()
    }

    fn is_free(&self) -> bool {
        self.fate == Fate::Alive && self.up.len() <= self.capacity
    }

    pub fn can_step(&self, clock_ns: i64) -> bool {
        self.is_free() && self.federate.status(self.clock.read(clock_ns)) == Progress::Stepped
    }

    /// The true time at which its own clock lets it go on, if it waits for nothing else.
    pub fn alarm_ns(&self, clock_ns: i64) -> Option<i64> {
        match self.federate.status(self.clock.read(clock_ns)) {
            Progress::Sleeping(reading_ns) if self.is_running() => Some(self.clock.reaches(reading_ns)),
            _ => None,
        }
    }

    pub fn step(&mut self, clock_ns: i64) {
        let now_ns = self.clock.read(clock_ns);
        let sent_net = self.with_outbox(|federate, out| {
            federate.step(now_ns, out);
            out.signals[Signal::Net] > 0
        });
        self.raced = self.federate.is_handling_dnet() || (self.raced && !sent_net);
        let next_event = self.federate.next_event();
        if self.federate.role().member.transient && !next_event.is_forever() {
            self.furthest_event = self.furthest_event.max(next_event);
        }
        if self.federate.is_done() && matches!(self.federate.kind(), Kind::Python | Kind::TypeScript) {
            self.close(Fate::Exited);
        }
    }

    pub fn can_listen(&self) -> bool {
        self.is_free() && (self.federate.is_handling_dnet() || self.federate.can_listen(&self.down) || self.rti_hung_up)
    }

    /// Takes one step of the listener. Returns `false` if the RTI has hung up on a federate that is not done.
    pub fn listen(&mut self, racing: bool) -> Result<bool, Fault> {
        if self.federate.is_handling_dnet() {
            self.with_outbox(Player::finish_dnet);
            return Ok(true);
        }
        let down = std::mem::take(&mut self.down);
        let used = self.with_outbox(|federate, out| federate.listen(&down, racing, out))?;
        self.down = down;
        self.down.drain(..used);
        if let (Some(line), Player::Native(client)) = (&mut self.line, &mut self.federate) {
            line.note_taken(used, client.resume_frame.take(), &mut self.up);
        }
        if used == 0 && self.federate.is_done() {
            self.close(Fate::Exited);
        }
        Ok(used > 0 || self.federate.is_done())
    }

    pub fn crash(&mut self, crash: Crash) {
        let before = self.up.len();
        if let Player::Native(client) = &mut self.federate {
            client.crash(crash, &mut self.up);
            self.note_output(before);
            return self.close(Fate::Crashed(crash));
        }
        match crash {
            Crash::SaysFailed => FromFederate::Failed.encode(&mut self.up),
            Crash::Vanishes => {}
            Crash::MidMessage => {
                let role = self.federate.role();
                let destination = role.neighbours().downstream.first().copied().unwrap_or(role.id);
                let header = MessageHeader { port: 0, destination, length: 8, tag: Tag::at(0) };
                FromFederate::Message(header).encode(&mut self.up);
                self.up.extend([0; 4]);
            }
        }
        self.close(Fate::Crashed(crash));
    }

    pub fn close(&mut self, fate: Fate) {
        self.fate = fate;
        self.down.clear();
    }

    fn with_outbox<T>(&mut self, act: impl FnOnce(&mut Player, &mut Outbox) -> T) -> T {
        let before = self.up.len();
        let mut out = Outbox { bytes: std::mem::take(&mut self.up), ..Outbox::default() };
        let result = act(&mut self.federate, &mut out);
        self.up = out.bytes;
        self.note_output(before);
        result
    }

    /// Enters in the ledger what has been written since `up` had the length `before`, and keeps it for a resume.
    fn note_output(&mut self, before: usize) {
        match &self.federate {
            Player::Stock(_) => self.ledger.note_stock_frames(&self.up[before..]),
            Player::Native(client) => self.ledger.note_native_frames(client.role(), &self.up[before..]),
        }
        if let Some(line) = &mut self.line {
            line.send(self.up.split_off(before), &mut self.up);
        }
    }

    /// A federate that has crashed is not cut, so that its life matches what the others saw of it.
    pub fn can_be_cut(&self) -> bool {
        self.fate == Fate::Alive && self.session.is_some() && self.line.as_ref().is_some_and(|line| !line.is_cut())
    }

    /// Resets the connection. Only the first `up` and `down` of the bytes on their way arrive.
    pub fn cut(&mut self, up: usize, down: usize) {
        self.up.truncate(up.min(self.capacity));
        self.line.as_mut().expect("only a session that can resume is cut").cut(&mut self.down, down);
    }

    pub fn can_resume(&self) -> bool {
        self.session.is_some() && self.line.as_ref().is_some_and(Line::wants_to_resume)
    }

    /// Gives the session a new connection, whether or not the RTI has noticed the cut.
    pub fn resume(&mut self, scenario: &Scenario, mailboxes: &mut Mailboxes) {
        let (Some(line), Some(session)) = (&mut self.line, &mut self.session) else { return };
        let request = line.reconnect(&scenario.settings, self.link, mailboxes);
        let resumed = session.machine_mut().resume(request, mailboxes);
        resumed.unwrap_or_else(|frame| panic!("a resume was refused: {}", frame.escape_ascii()));
        self.up.clear();
        self.resumes += 1;
    }

    /// The uptime at which its session wants a turn.
    pub fn deadline(&self) -> Option<Duration> {
        self.session.as_ref()?.machine().deadline()
    }

    /// The error with which the RTI's reading ends, once it has read all of `up`.
    fn end_of_input(&self) -> Option<ErrorKind> {
        match &self.line {
            Some(line) if !line.is_attached() => line.owes_reset().then_some(ErrorKind::ConnectionReset),
            _ => (self.fate != Fate::Alive).then_some(ErrorKind::UnexpectedEof),
        }
    }

    /// As the Connection actor does at the end of a turn.
    pub fn note_status(&mut self, statuses: &mut Vec<SessionStatus>, uptime: Duration) {
        if let Some(session) = &mut self.session {
            session.machine_mut().note_status(statuses, || uptime);
        }
    }

    /// Whether the connection has something to read.
    pub fn has_input(&self) -> bool {
        let wants_input = self.session.as_ref().is_some_and(|session| session.machine().wants_input());
        wants_input && (!self.up.is_empty() || self.end_of_input().is_some() || self.lagging)
    }

    /// Whether bytes, or the end of the stream, lie in a socket that is not being read.
    pub fn has_unread_input(&self) -> bool {
        !self.up.is_empty() || self.session.is_some() && self.end_of_input().is_some()
    }

    /// Whether the connection has mail, or something that it can write.
    pub fn has_output(&self, mailboxes: &Mailboxes) -> bool {
        self.session.as_ref().is_some_and(|session| {
            let has_room =
                self.down.len() < self.capacity || self.line.as_ref().is_some_and(|line| !line.is_attached());
            let can_write = !session.machine().output().is_empty() && !session.machine().is_reconnecting() && has_room;
            let is_due = self.deadline().is_some_and(|deadline| deadline <= mailboxes.uptime);
            can_write || is_due || !mailboxes.connections[self.link.0 as usize].mail.is_empty()
        })
    }

    /// A turn of the Connection actor, in which at most `mail` of its mail and `bytes` of input have arrived.
    pub fn serve(&mut self, mail: usize, bytes: usize, mailboxes: &mut Mailboxes) {
        let end_of_input = self.end_of_input();
        let Some(actor) = &mut self.session else { return };
        for _ in 0..mail {
            let Some(input) = mailboxes.connections[self.link.0 as usize].mail.pop_front() else { break };
            actor.handle(input, mailboxes);
        }
        if actor.machine().wants_input() {
            let session = actor.machine_mut();
            let count = self.up.len().min(bytes).min(session.read_limit());
            self.lagging = count == session.read_limit();
            session.receive(&self.up[..count], self.lagging, mailboxes);
            self.up.drain(..count);
            if let Some(kind) = end_of_input.filter(|_| self.up.is_empty() && count < bytes && !self.lagging) {
                session.end_input(kind, mailboxes);
                self.line.iter_mut().filter(|line| line.is_cut()).for_each(Line::note_reset);
            }
            if session.continue_join(mailboxes) {
                self.line = Some(Line::new());
            }
        }
        actor.settle(mailboxes);
        self.write_output(mailboxes);
        let Some(session) = self.session.as_mut().map(Actor::machine_mut) else { return };
        self.rti_hung_up |= session.wants_half_close();
        if session.is_finished() {
            session.close(mailboxes);
            (self.session, self.rti_hung_up) = (None, true);
        }
        if self.session.is_none() {
            self.up.clear();
        }
    }

    /// The resume of a federate that has crashed while it was cut off still finishes.
    fn write_output(&mut self, mailboxes: &mut Mailboxes) {
        let Some(session) = self.session.as_mut().map(Actor::machine_mut) else { return };
        let is_greeting = self.line.as_ref().is_some_and(|line| !line.is_attached());
        if session.output().is_empty() || session.is_reconnecting() {
            return;
        }
        if self.line.as_ref().is_some_and(Line::is_cut) {
            session.fail_output(ErrorKind::ConnectionReset, mailboxes);
        } else if self.fate == Fate::Alive || is_greeting {
            let room = self.capacity.saturating_sub(self.down.len()).max(usize::from(is_greeting));
            let mut written = Vec::new();
            for slice in session.output().slices() {
                written.extend_from_slice(&slice[..slice.len().min(room - written.len())]);
            }
            session.wrote(written.len(), mailboxes);
            match &mut self.line {
                Some(line) => line.deliver(&written, &mut self.down, &mut self.up),
                None => self.down.append(&mut written),
            }
            if self.fate != Fate::Alive {
                self.down.clear();
            }
        } else {
            session.fail_output(ErrorKind::BrokenPipe, mailboxes);
        }
    }
}
