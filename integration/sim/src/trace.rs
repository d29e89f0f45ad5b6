//! A readable account of a run.

use tagline_core::Effects;
use tagline_core::messages::{TagInput, ToFederation, ToSession};
use tagline_model::MILLISECOND;
use tagline_protocol::lf::{FromFederate, ToFederate};

use crate::native;
use crate::scenario::Scenario;
use crate::verdict::{Failure, Outcome};
use crate::world::{Move, Name, World};

pub fn print_scenario(scenario: &Scenario) {
    let Scenario { program, plan, settings, real_time, socket_capacity, races, turn_size, incidents } = scenario;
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
    incidents.iter().for_each(|incident| println!("{incident:?}"));
}

/// Makes a move, and prints what it consumed and what it produced.
pub fn make(world: &mut World, scenario: &Scenario, next: Move) -> Result<Option<Outcome>, Failure> {
    let time_ms = world.office.now().wall_ns as f64 / MILLISECOND as f64;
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
            Some(_) => native::describe_frames(sent).for_each(|frame| say(format!("federate {id} sends {frame}"))),
            None => frames(sent).for_each(|(frame, _)| say(format!("federate {id} sends {frame:?}"))),
        }
        if was.fate != is.fate {
            say(format!("federate {id}: {:?}", is.fate));
        }
        let posted = world.office.connections[link].mail.iter().skip(before.office.connections[link].mail.len());
        posted.for_each(|letter| say(format!("    to the connection of {id}: {}", describe_letter(letter))));
    }
    result
}

fn describe_input(world: &World, scenario: &Scenario, next: Move) -> Option<String> {
    Some(match next {
        Move::Handle(Name::Scheduler) => match world.office.scheduler.front()? {
            TagInput::Reports(batch) => format!("  Scheduler reads from {}: {:?}", batch.from, batch.reports),
            TagInput::Begin { .. } => "  Scheduler begins".into(),
            TagInput::TopologyChanged { admitted, .. } => format!("  Scheduler rewires, admitting {admitted:?}"),
            letter => format!("  Scheduler reads {letter:?}"),
        },
        Move::Handle(Name::Federation) => match world.office.federation.front()? {
            ToFederation::Graph(_) => "  Federation reads an answer from the Graph".into(),
            letter => format!("  Federation reads {letter:?}"),
        },
        Move::Settle(name @ (Name::Scheduler | Name::Dnet | Name::Ndt)) => format!("  {name:?} settles"),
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

fn describe_letter(letter: &ToSession) -> String {
    let ToSession::Deliver(delivery) = letter else { return format!("{letter:?}") };
    let mut parts: Vec<_> = delivery.items.iter().map(|item| format!("{item:?}")).collect();
    parts.extend(delivery.grant.map(|grant| format!("{grant:?}")));
    parts.join(", ")
}

/// The whole frames that a federate has written, each with its size, payload included.
pub fn frames(mut bytes: &[u8]) -> impl Iterator<Item = (FromFederate<'_>, usize)> {
    std::iter::from_fn(move || {
        let (frame, header_size) = FromFederate::decode(bytes, usize::MAX).ok()??;
        let size = header_size + if let FromFederate::Message(header) = frame { header.length as usize } else { 0 };
        bytes = bytes.get(size..)?;
        Some((frame, size))
    })
}
