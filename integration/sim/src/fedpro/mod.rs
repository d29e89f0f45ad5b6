//! Seeded executions of IEEE 1516 federates, from their bytes to the scheduler and back.
//!
//! Connections are cut at any byte, and the clients make the Java client's slips. The federates check that messages
//! come once and in timestamp order, and that an attribute never has two owners.

mod player;

use std::collections::VecDeque;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use fastrand::Rng;
use player::Player;
use tagline_config::Settings;
use tagline_core::hla::HlaScheduler;
use tagline_core::hla_membership::HlaMembership;
use tagline_core::messages::{Execution, HlaInput, Mail, ToFederation, ToSession};
use tagline_core::{Effects, Machine, Now, SessionId};
use tagline_fom::{Module, ObjectModel};
use tagline_model::fedpro::Slip;
use tagline_protocol::SignalCounts;
use tagline_protocol::fedpro::{FrameType, Opening, SessionToken};
use tagline_protocol::hla::{Order, TimeType};
use tagline_session::fedpro::{DirectoryRequest, Session};

const PEER: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 1);
/// A run takes some thousands.
const MAX_STEPS: usize = 1_000_000;

#[derive(Default)]
struct Mailboxes {
    membership: VecDeque<ToFederation>,
    scheduler: VecDeque<HlaInput>,
    sessions: Vec<VecDeque<ToSession>>,
}

impl Effects for Mailboxes {
    fn send(&mut self, mail: Mail) {
        match mail {
            Mail::Session(SessionId(id), input) => self.sessions[id as usize].push_back(input),
            Mail::Federation(input) => self.membership.push_back(input),
            Mail::HlaScheduler(input) => self.scheduler.push_back(input),
            other => panic!("the execution posted {other:?}"),
        }
    }

    fn now(&self) -> Now {
        Now { wall_ns: 0, uptime: Duration::ZERO }
    }

    fn count(&mut self, _: SignalCounts) {}
}

/// A federate, its session, and the connection between them.
struct Peer {
    id: SessionId,
    player: Player,
    session: Option<Session>,
    /// What the RTI has read of the connection's first frame. `None` once the session has the connection.
    greeting: Option<Vec<u8>>,
    /// A client that skips the same frame twice cannot be told from one that has lost a heartbeat.
    has_skipped: bool,
}

impl Peer {
    fn cut(&mut self, rng: &mut Rng) {
        // The resume may come before the old connection is seen to end.
        if let Some(session) = self.session.as_mut().filter(|_| rng.bool()) {
            session.detach("cut");
        }
        self.player.client.slip = match rng.u8(..8) {
            0 if !std::mem::replace(&mut self.has_skipped, true) => Some(Slip::Skip),
            1 => Some(Slip::Repeat),
            _ => None,
        };
        self.reconnect();
    }

    fn reconnect(&mut self) {
        self.player.client.open();
        self.greeting = Some(Vec::new());
    }

    fn carry_to_rti(&mut self, settings: &Arc<Settings>, rng: &mut Rng) {
        if self.greeting.is_none() && !self.session.as_ref().is_some_and(Session::wants_input) {
            return;
        }
        let output = &mut self.player.client.output;
        let bytes: Vec<_> = output.drain(..some_of(output.len(), rng)).collect();
        let Some(greeting) = &mut self.greeting else {
            return self.session.as_mut().expect("it has the connection").receive(&bytes);
        };
        greeting.extend(bytes);
        match Opening::decode(greeting).expect("the client's first frame is valid") {
            None => return,
            Some((Opening::NewSession(_), _)) => {
                self.session = Some(Session::new(settings.clone(), SessionToken(rng.u64(1..)), PEER));
            }
            Some((Opening::Resume(request), _)) => {
                self.session.as_mut().expect("it gave the id").resume(request, PEER).expect("the resume succeeds");
            }
        }
        self.greeting = None;
    }

    fn carry_to_federate(&mut self, rng: &mut Rng) {
        let Some(session) = self.session.as_mut().filter(|session| session.is_attached()) else { return };
        let unwritten = Vec::from_iter(session.unwritten().map(|slice| slice.to_vec())).concat();
        let count = some_of(unwritten.len(), rng);
        session.wrote(count);
        // Otherwise they went into a connection that the client has left.
        if self.greeting.is_none() {
            self.player.client.receive(&unwritten[..count]);
        }
    }

    fn take_turn(&mut self, mailboxes: &mut Mailboxes) {
        let Some(session) = &mut self.session else { return };
        for input in mailboxes.sessions[self.id.0 as usize].drain(..) {
            session.handle(input);
        }
        session.settle(Duration::ZERO);
        if let Some(DirectoryRequest::Join(join)) = session.take_request() {
            session.enter(self.id, join, Vec::new());
        }
        session.flush(mailboxes);
        if !session.is_attached() && self.greeting.is_none() {
            self.reconnect();
        }
    }
}

/// All, or any part.
fn some_of(length: usize, rng: &mut Rng) -> usize {
    if rng.bool() { length } else { rng.usize(..=length) }
}

fn take_turn<M: Machine>(machine: &mut M, inputs: VecDeque<M::Input>, mailboxes: &mut Mailboxes) {
    for input in inputs {
        machine.handle(input, mailboxes);
    }
    machine.settle(mailboxes);
}

/// Plays one execution to its end, and gives the number of cuts. It panics at the first broken promise.
pub fn run(seed: u64) -> usize {
    let mut rng = Rng::with_seed(seed);
    let mut settings = Settings::for_executions();
    if rng.bool() {
        settings.limits.backlog = 64 << 10;
    }
    let settings = Arc::new(settings);
    let module = Module::new("test").with_interaction_class("Note", Order::Timestamp, &["Text"]);
    let module = module.with_object_class("Tank", Order::Receive, &["Level"]);
    let model = Arc::new(ObjectModel::standard().merged(&[module]).expect("the module is valid"));
    let execution = Execution { name: "test".into(), time_type: TimeType::Integer, model };
    let mut membership = HlaMembership::for_execution(settings.clone(), &execution);
    let mut scheduler = HlaScheduler::for_execution(settings.clone(), &execution);

    let count = rng.usize(2..=4);
    let mut mailboxes = Mailboxes { sessions: vec![VecDeque::new(); count], ..Mailboxes::default() };
    let new_peer = |index| Peer {
        id: SessionId(index as u64),
        player: Player::new(index, &execution.model, rng.fork()),
        session: None,
        greeting: Some(Vec::new()),
        has_skipped: false,
    };
    let mut peers: Vec<_> = (0..count).map(new_peer).collect();
    let steps_per_cut = rng.usize(20..200);
    let mut cuts = 0;
    for _ in 0..MAX_STEPS {
        let all_are_ready = peers.iter().all(|peer| peer.player.is_ready());
        let peer = &mut peers[rng.usize(..count)];
        if rng.usize(..steps_per_cut) == 0 {
            cuts += 1;
            peer.cut(&mut rng);
        }
        match rng.u8(..7) {
            0 => peer.carry_to_rti(&settings, &mut rng),
            1 => peer.carry_to_federate(&mut rng),
            2 => peer.take_turn(&mut mailboxes),
            3 => peer.player.act(all_are_ready),
            4 => take_turn(&mut membership, std::mem::take(&mut mailboxes.membership), &mut mailboxes),
            5 => take_turn(&mut scheduler, std::mem::take(&mut mailboxes.scheduler), &mut mailboxes),
            _ if rng.u8(..30) == 0 => _ = peer.player.client.send(FrameType::Heartbeat, BytesMut::new()),
            _ => {}
        }
        assert!(peers.iter().filter(|peer| peer.player.owns).count() <= 1, "seed {seed}: two own the attribute");
        if peers.iter().all(|peer| peer.player.is_done()) {
            player::check_deliveries(&Vec::from_iter(peers.iter().map(|peer| &peer.player)));
            return cuts;
        }
    }
    panic!("seed {seed}: the execution hangs");
}

#[cfg(test)]
mod tests {
    #[test]
    fn executions_come_through_cuts_whole() {
        let cuts: usize = (0..100).map(super::run).sum();
        assert!(cuts > 500, "only {cuts} cuts");
    }
}
