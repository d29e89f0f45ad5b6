//! The `lbts` scheduler and the HLA client's core, under random programs and random delays. Each seed also plays an
//! IEEE 1516 execution.

mod checker;
mod execution;
mod player;
mod witness;

use std::net::Ipv4Addr;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use checker::Checker;
use fastrand::Rng;
use player::{Player, TOPICS};
use tagline_client::hla::{Callback, Order, Request};
use tagline_config::{Limits, Settings};
use tagline_core::hla::HlaScheduler;
use tagline_core::messages::{HlaInput, HlaJoin, HlaProtocol, ToFederation, ToSession};
use tagline_core::{Machine, SessionId};
use tagline_protocol::FederateId;
use tagline_protocol::hla::FederateHandle;

use crate::SEED;
use crate::mailboxes::{Mailbox, Mailboxes};

/// A federation whose links are queues.
struct World {
    lbts: HlaScheduler,
    effects: Mailboxes,
    checker: Checker,
    /// By link. Ids are used again.
    players: Vec<Option<Player>>,
    pauses: u64,
    deliveries: u64,
    started: bool,
}

impl World {
    fn new(backlog: u64) -> Self {
        let settings = Settings { limits: Limits { backlog, ..Limits::default() }, ..Settings::default() };
        let (lbts, effects, checker) =
            (HlaScheduler::new(Arc::new(settings)), Mailboxes::default(), Checker::default());
        Self { lbts, effects, checker, players: Vec::new(), pauses: 0, deliveries: 0, started: false }
    }

    fn tell(&mut self, news: HlaInput) {
        self.lbts.handle(news, &mut self.effects);
    }

    fn join(&mut self, opening: impl IntoIterator<Item = Request>, moves: u32, awaited: bool) {
        let is_free = |id: &FederateId| self.players.iter().flatten().all(|player| player.id != *id);
        let id = FederateId::all(self.players.len() + 1).find(is_free).unwrap();
        let (link, name) = (SessionId(self.players.len() as u64), format!("F{}", self.players.len()));
        self.effects.connections.push(Mailbox::default());
        self.checker.join(&name, awaited);
        self.tell(HlaInput::Join(Box::new(HlaJoin {
            federate: id,
            session_id: link,
            handle: FederateHandle(self.players.len() as u32 + 1),
            name: name.as_str().into(),
            protocol: HlaProtocol::Native,
            awaited,
            federate_type: "".into(),
            host: Ipv4Addr::LOCALHOST.into(),
            module_names: Vec::new(),
            model: None,
        })));
        self.players.push(Some(Player::new(name, id, opening.into_iter().collect(), moves)));
    }

    /// An expected federate ends its opening with `first_wait`.
    fn join_at_random(&mut self, first_wait: Option<Request>, rng: &mut Rng) {
        let publish = TOPICS.map(|topic| Request::Publish { topic: topic.into(), order: Order::Timestamp });
        let usually = TOPICS.map(|topic| Request::Subscribe(topic.into())).into_iter();
        let usually = usually.chain([Request::EnableRegulation(rng.u64(..4)), Request::EnableConstraint]);
        let opening: Vec<_> = publish.into_iter().chain(usually.filter(|_| rng.u8(..4) > 0)).collect();
        let awaited = first_wait.is_some();
        self.join(opening.into_iter().chain(first_wait), rng.u32(..80), awaited);
    }

    fn leave(&mut self, link: usize) {
        if let Some(player) = self.players[link].take() {
            self.checker.leave(&player.name);
            self.tell(HlaInput::Leave { federate: player.id, resigned: true });
            assert!(matches!(self.effects.federation.pop_back(), Some(ToFederation::Left { .. })));
            self.effects.connections[link].mail.clear();
            self.tell(HlaInput::Remove(player.id));
        }
    }

    /// The RTI reads up to `most` requests.
    fn read(&mut self, link: usize, most: usize) -> bool {
        let Some(player) = self.players[link].as_mut().filter(|player| !player.paused) else { return false };
        let requests: Vec<_> = player.outbound.drain(..most.min(player.outbound.len())).collect();
        for request in &requests {
            self.checker.request(&player.name, player.serials_read, request);
            player.serials_read += 1;
        }
        let (from, finished, any) = (player.id, player.has_finished(), !requests.is_empty());
        self.tell(HlaInput::Requests { from, session_id: SessionId(link as u64), requests });
        if finished {
            self.leave(link);
        }
        any || finished
    }

    /// The client reads one callback.
    fn hear(&mut self, link: usize) -> bool {
        let Some(player) = &mut self.players[link] else { return false };
        match player.inbound.pop_front() {
            None => return false,
            Some(Some(callback)) => player.core.handle(callback),
            Some(None) => {
                self.lbts.handle(
                    HlaInput::Receipt { federate: player.id, session_id: SessionId(link as u64) },
                    &mut self.effects,
                );
            }
        }
        true
    }

    fn settle(&mut self) -> bool {
        self.lbts.settle(&mut self.effects);
        assert!(self.effects.federation.is_empty(), "a valid federation caused {:?}", self.effects.federation);
        let mut any = false;
        let mailboxes = self.effects.connections.iter_mut().enumerate();
        for (link, mail) in mailboxes.flat_map(|(link, mailbox)| mailbox.mail.drain(..).map(move |mail| (link, mail))) {
            any = true;
            let player = self.players[link].as_mut().expect("mail for one that has left");
            match mail {
                ToSession::Pause(paused) => (player.paused, self.pauses) = (paused, self.pauses + u64::from(paused)),
                ToSession::Callbacks { callbacks, wants_receipt } => {
                    self.deliveries += 1;
                    self.started |= callbacks.iter().any(|callback| matches!(callback, Callback::Synchronized(_)));
                    callbacks.iter().for_each(|callback| self.checker.callback(&player.name, callback));
                    player.inbound.extend(callbacks.into_iter().map(Some).chain(wants_receipt.then_some(None)));
                }
                mail => panic!("an HLA federate was sent {mail:?}"),
            }
        }
        self.checker.end_turn();
        any
    }

    /// Lets one player or its link do one thing, and says whether anything happened.
    fn act(&mut self, link: usize, action: u8, rng: &mut Rng) -> bool {
        match action {
            0 => self.players[link].as_mut().is_some_and(|player| player.play(self.started, rng)),
            1 => self.read(link, rng.usize(1..5)),
            _ => self.hear(link),
        }
    }

    /// Lets everything happen that can, once.
    fn sweep(&mut self, rng: &mut Rng) -> bool {
        let acted = (0..self.players.len() * 3).filter(|&turn| self.act(turn / 3, (turn % 3) as u8, rng)).count();
        self.settle() || acted > 0
    }
}

/// The checker fails by panic, and tests do not have the hook that `main` installs.
#[cfg(test)]
struct NamesSeedOnPanic(u64);

#[cfg(test)]
impl Drop for NamesSeedOnPanic {
    fn drop(&mut self) {
        if std::thread::panicking() {
            println!("seed {}: panic", self.0);
        }
    }
}

fn simulate(seed: u64) -> World {
    let rng = &mut Rng::with_seed(seed);
    // The smaller backlog pauses senders often, and its hard limit still holds all that seven players send.
    let mut world = World::new(if rng.bool() { 4 << 10 } else { 1 << 20 });
    let (mut expected, mut latecomers) = (rng.u8(1..6), rng.u8(..3));
    let has_barrier = rng.bool();
    let first_wait = if has_barrier { Request::Achieve("start".into()) } else { Request::QueryBounds };
    while expected > 0 || world.players.iter().any(Option::is_some) {
        let link = rng.usize(..world.players.len().max(1));
        world.effects.uptime += Duration::from_micros(rng.u64(..50));
        match rng.u16(..3000) {
            chance if expected > 0 && (chance < 200 || world.players.is_empty()) => {
                world.join_at_random(Some(first_wait.clone()), rng);
                expected -= 1;
                if expected == 0 {
                    world.tell(HlaInput::Complete);
                    world.started |= !has_barrier;
                }
            }
            0..10 if world.started && latecomers > 0 => {
                world.join_at_random(None, rng);
                latecomers -= 1;
            }
            200 => world.leave(link),
            201..260 => assert!(world.sweep(rng) || expected > 0, "the federation hangs: {:#?}", world.lbts),
            260..700 => drop(world.settle()),
            _ => drop(world.act(link, rng.u8(..4), rng)),
        }
    }
    world
}

/// How much the seeds put to the test.
#[derive(Debug, Default)]
pub struct Tally {
    ordered_deliveries: u64,
    retractions: u64,
    pauses: u64,
    ordered_in_executions: u64,
    ownership_transfers: u64,
}

/// Panics at the first seed that fails.
pub fn run(seeds: Range<u64>) -> Tally {
    let mut tally = Tally::default();
    for seed in seeds {
        #[cfg(test)]
        let _guard = NamesSeedOnPanic(seed);
        SEED.store(seed, std::sync::atomic::Ordering::Relaxed);
        let world = simulate(seed);
        tally.ordered_deliveries += world.checker.ordered_deliveries;
        tally.retractions += world.checker.retractions;
        tally.pauses += world.pauses;
        let witness = execution::simulate(seed);
        tally.ordered_in_executions += witness.ordered_deliveries;
        tally.ownership_transfers += witness.transfers;
    }
    tally
}

#[test]
fn random_federations_keep_timestamp_order_get_no_early_grant_and_finish() {
    let tally = run(0..600);
    assert!(tally.ordered_in_executions > 600 && tally.ownership_transfers > 60, "too tame: {tally:?}");
    assert!(tally.ordered_deliveries > 600 && tally.retractions > 0 && tally.pauses > 0, "too tame: {tally:?}");
}

/// LBTS changes with every request here, since each federate wants another time.
#[test]
fn a_step_costs_a_few_deliveries_per_federate_however_often_lbts_changes() {
    use tagline_client::hla::{Advance, Time};

    const SIZE: usize = 300;
    const STEPS: usize = 5;
    let mut world = World::new(1 << 24);
    let rng = &mut Rng::with_seed(0);
    for index in 0..SIZE {
        let advance = |step| Request::Advance { kind: Advance::Time, time: (step * SIZE + index) as Time };
        world.join(
            [Request::EnableRegulation(1), Request::EnableConstraint].into_iter().chain((1..=STEPS).map(advance)),
            0,
            true,
        );
    }
    world.tell(HlaInput::Complete);
    while world.sweep(rng) {
        world.effects.uptime += Duration::from_micros(100);
    }
    assert!(world.players.iter().all(Option::is_none), "the federation hangs");
    assert!(world.deliveries < (4 * SIZE * STEPS) as u64, "{} deliveries", world.deliveries);
}
