//! A readable account of a run.

use tagline_core::Effects;
use tagline_core::messages::{TagInput, ToFederation, ToSession};
use tagline_model::MILLISECOND;
use tagline_protocol::lf::ToFederate;

use crate::scenario::Scenario;
use crate::scheduler::Scheduler;
use crate::verdict::Failure;
use crate::wire;
use crate::world::{Move, Name, World};

pub fn print_scenario(scenario: &Scenario) {
    let Scenario { program, plan, settings, real_time, socket_capacity, races, turn_size, incidents, .. } = scenario;
    for role in &plan.roles {
        println!("federate {}: {:?}", role.id, role.member);
    }
    for link in &program.connections {
        let after = link.delay.to_after().map(|after| format!(" after {after:?}")).unwrap_or_default();
        println!("{} -> {}{after}: {:?}, {} bytes", link.from, link.to, link.rule, link.payload_length);
    }
    println!("timeout {:?} ns, real time {real_time}, DNET races {races}, turn size {turn_size:?}", program.timeout_ns);
    println!("sockets of {socket_capacity} bytes, backlog of {} bytes", settings.limits.backlog);
    println!("{:?}, {:?}, {:?} on failure", settings.scheduler, settings.suppression, settings.on_failure);
    println!("cycle horizon {:?}, clocks {:?}", scenario.cycle_horizon, scenario.clocks);
    incidents.iter().for_each(|incident| println!("{incident:?}"));
}

/// Makes a move, and prints what it consumed and what it produced.
pub fn make<S: Scheduler>(world: &mut World<S>, scenario: &Scenario, next: Move) -> Result<(), Failure> {
    let time_ms = world.mailboxes.now().wall_ns as f64 / MILLISECOND as f64;
    let say = |line: String| println!("{time_ms:9.3} ms  {line}");
    describe_input(world, scenario, next).into_iter().for_each(say);
    let before = world.clone();
    let result = world.make(scenario, next);
    for (link, (was, is)) in before.peers.iter().zip(&world.peers).enumerate() {
        let id = is.federate.role().id;
        if was.federate.current() != is.federate.current() {
            say(format!("federate {id} enters {}", is.federate.current()));
        }
        let sent = is.up.get(was.up.len()..).unwrap_or_default();
        match is.federate.native() {
            Some(_) => wire::native_frames(sent).for_each(|frame| say(format!("federate {id} sends {frame:?}"))),
            None => wire::stock_frames(sent).for_each(|(frame, _)| say(format!("federate {id} sends {frame:?}"))),
        }
        if was.fate != is.fate {
            say(format!("federate {id}: {:?}", is.fate));
        }
        let posted = world.mailboxes.connections[link].mail.iter().skip(before.mailboxes.connections[link].mail.len());
        posted.for_each(|input| say(format!("    to the connection of {id}: {}", describe_mail(input))));
    }
    result
}

fn describe_input<S>(world: &World<S>, scenario: &Scenario, next: Move) -> Option<String> {
    Some(match next {
        Move::Handle(Name::Scheduler) => match world.mailboxes.scheduler.front()? {
            TagInput::Reports(batch) => format!("  Scheduler reads from {}: {:?}", batch.from, batch.reports),
            TagInput::Begin { .. } => "  Scheduler begins".into(),
            TagInput::TopologyChanged { admitted, .. } => format!("  Scheduler rewires, admitting {admitted:?}"),
            input => format!("  Scheduler reads {input:?}"),
        },
        Move::Handle(Name::Federation) => match world.mailboxes.federation.front()? {
            ToFederation::Graph(_) => "  Federation reads an answer from the Graph".into(),
            input => format!("  Federation reads {input:?}"),
        },
        Move::Settle(name @ (Name::Scheduler | Name::Dnet | Name::Ndt)) => format!("  {name:?} settles"),
        Move::Resume(link) => format!("federate {} resumes", world.peers[link].federate.role().id),
        Move::Incident => format!("{:?}", world.next_incident(scenario)?),
        Move::Listen(link) => {
            let (federate, bytes) = (&world.peers[link].federate, &world.peers[link].down);
            let role = federate.role();
            if let Some(client) = federate.native() {
                return Some(format!("federate {} receives {}", role.id, client.describe_next(bytes)?));
            }
            let (frame, _) =
                ToFederate::decode(bytes, role.member.transient).ok()?.filter(|_| federate.is_between_frames())?;
            format!("federate {} receives {frame:?}", role.id)
        }
        _ => return None,
    })
}

fn describe_mail(input: &ToSession) -> String {
    let ToSession::Deliver(delivery) = input else { return format!("{input:?}") };
    let mut parts: Vec<_> = delivery.items.iter().map(|item| format!("{item:?}")).collect();
    parts.extend(delivery.grant.map(|grant| format!("{grant:?}")));
    parts.join(", ")
}
