//! What a native client is told of its connections when it joins.

use tagline_config::{Pacing, SchedulerKind, Settings};
use tagline_core::topology::{PortConnection, Ports};
use tagline_protocol::lf::auth::Mac;
use tagline_protocol::native::{Input, Outgoing, Welcome};
use tagline_protocol::{FederateId, nanoseconds};

/// The welcome of the federate that has these `ports`.
pub fn welcome(settings: &Settings, ports: &Ports, proof: Mac, max_payload: u32) -> Welcome {
    let configured = |connection: &PortConnection| &settings.connections[connection.index as usize];
    let input = |(port, connection): &(String, PortConnection)| Input {
        port: port.clone(),
        from: name(settings, connection.from),
        from_port: configured(connection).from.name.clone(),
    };
    let outgoing = |connection: &PortConnection| Outgoing {
        port: configured(connection).from.name.clone(),
        to: name(settings, connection.to),
        to_port: configured(connection).to.name.clone(),
        delay: connection.delay,
    };
    Welcome {
        proof,
        inputs: ports.inputs.iter().map(input).collect(),
        outputs: ports.outputs.keys().cloned().collect(),
        max_payload,
        connections: ports.outputs.values().flatten().map(outgoing).collect(),
        dead_host_timeout_ns: Some(nanoseconds(settings.limits.dead_host_timeout).unsigned_abs()),
        wants_results: settings.results.is_some(),
        wants_lag: settings.pacing == Pacing::RealTime && settings.scheduler != SchedulerKind::Lbts,
        shared_memory: false,
    }
}

/// The federate's name, or its id if it has none.
fn name(settings: &Settings, federate: FederateId) -> String {
    settings.names.get(federate.index()).cloned().unwrap_or_else(|| federate.to_string())
}
