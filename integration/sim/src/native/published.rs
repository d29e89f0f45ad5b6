//! The workloads of Jun, Lee, Lohstroh and Kim (PADS 2025), in real time on a simulated clock and network.

use std::collections::VecDeque;

use tagline_config::Suppression;
use tagline_model::{Action, MILLISECOND, Member, Program, Timer, Triggers};
use tagline_protocol::{Delay, SignalCounts};

use super::{MODES, recast};
use crate::scenario::Scenario;
use crate::scheduler::BuiltIn;
use crate::verdict::{self, Failure};
use crate::world::{Move, World};

const SECOND: i64 = 1000 * MILLISECOND;
/// A round trip takes a little longer than a tick, so that no answer is in time for the next one.
const ONE_WAY_NS: i64 = 5_100_000;

type Workload = (&'static str, fn() -> Program);
const WORKLOADS: [Workload; 3] =
    [("SporadicSender", sporadic_sender), ("DistanceSensing", distance_sensing), ("CycleWithDelay", cycle_with_delay)];

/// Has an event every 10 ms. Only those of its timer write.
fn sampler(writes_every_ns: i64) -> Member {
    let tick =
        Action { rule: (Triggers::TIMER | Triggers::ACTION).always(), delay: Delay::from_after_ns(10 * MILLISECOND) };
    Member { action: Some(tick), ..Member::with_timer(Timer::every(writes_every_ns)) }
}

fn program(members: &[Member], connections: &[(usize, usize, Delay, Triggers)]) -> Program {
    let mut program = Program { members: members.into(), timeout_ns: Some(500 * SECOND), ..Program::default() };
    connections.iter().for_each(|&(from, to, delay, on)| program.connect(from, to, delay, on.always()));
    (0..members.len()).for_each(|member| program.make_native(member));
    program
}

fn sporadic_sender() -> Program {
    program(&[sampler(5 * SECOND), Member::default()], &[(0, 1, Delay::NONE, Triggers::TIMER)])
}

fn distance_sensing() -> Program {
    let members = [Member::with_timer(Timer::every(60 * SECOND)), sampler(SECOND), Member::default()];
    program(&members, &[(0, 1, Delay::NONE, Triggers::TIMER), (1, 2, Delay::NONE, Triggers::TIMER)])
}

fn cycle_with_delay() -> Program {
    let there = (0, 1, Delay::from_after_ns(100 * MILLISECOND), Triggers::TIMER);
    program(&[sampler(5 * SECOND), Member::default()], &[there, (1, 0, Delay::NONE, Triggers::INPUT)])
}

/// Bytes on their way, in order of arrival.
struct Packet {
    due_ns: i64,
    link: usize,
    upward: bool,
    bytes: Vec<u8>,
}

fn socket(world: &mut World<BuiltIn>, link: usize, upward: bool) -> &mut Vec<u8> {
    if upward { &mut world.peers[link].up } else { &mut world.peers[link].down }
}

/// Work takes no time here. Only the network does, once the federation has started.
fn count_signals(program: Program, mode: Suppression) -> Result<SignalCounts, Failure> {
    let scenario = recast(Scenario::new(program.clone(), true), program, mode);
    let (mut world, mut network) = (World::new(&scenario, BuiltIn::new(&scenario)), VecDeque::new());
    while world.mailboxes.conclusion.is_none() {
        let mut first = None;
        world.offer_moves(&scenario, |_, next| _ = first.get_or_insert(next));
        let writer = match first {
            Some(Move::Step(link) | Move::Listen(link)) => Some((link, true)),
            Some(Move::Serve { link, .. }) => Some((link, false)),
            Some(_) => None,
            None => {
                let arrival = network.front().map(|packet: &Packet| packet.due_ns);
                let due_ns = arrival.into_iter().chain(world.next_alarm_ns(&scenario)).min();
                world.pass_time(due_ns.ok_or_else(|| Failure::Hang(world.describe_waiting()))? - world.clock_ns);
                if arrival == due_ns
                    && let Some(Packet { link, upward, bytes, .. }) = network.pop_front()
                {
                    socket(&mut world, link, upward).extend(bytes);
                }
                continue;
            }
        };
        let writer = writer.filter(|_| world.has_started()).map(|(l, up)| (l, up, socket(&mut world, l, up).len()));
        world.make(&scenario, first.expect("a move was offered"))?;
        if let Some((link, upward, before)) = writer {
            let (due_ns, socket) = (world.clock_ns + ONE_WAY_NS, socket(&mut world, link, upward));
            if socket.len() > before {
                network.push_back(Packet { due_ns, link, upward, bytes: socket.split_off(before) });
            }
        }
    }
    verdict::judge_end(&world, &scenario)?;
    Ok(world.mailboxes.tally.0)
}

/// Prints how many signals each workload needs in each mode of suppression.
pub fn print_table() -> Result<(), Failure> {
    println!("| Workload | Suppression | Control signals | All signals |\n|---|---|---|---|");
    for (name, program) in WORKLOADS {
        for mode in MODES {
            let signals = count_signals(program(), mode)?;
            println!("| {name} | {} | {} | {signals} |", format!("{mode:?}").to_lowercase(), signals.control_total());
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_published_workloads_stay_within_their_budgets_of_signals() {
        // A fifth above the figures in docs/suppression.md, for DNET and for NDT.
        for ((name, program), budgets) in WORKLOADS.into_iter().zip([[730, 490], [3660, 2460], [2540, 1230]]) {
            for (mode, budget) in [Suppression::Dnet, Suppression::Ndt].into_iter().zip(budgets) {
                let total = count_signals(program(), mode).unwrap().control_total();
                assert!(total <= budget, "{name} needs {total} signals under {mode:?}");
            }
        }
    }
}
