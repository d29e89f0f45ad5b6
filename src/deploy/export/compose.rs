//! A Compose file. Replicas have no index there, so each member of a bank is a service.

use serde_json::{Map, Value, json};
use tagline_config::{Deployment, Kind, LoadError};
use tagline_protocol::native::environment::{INDEX, SECRET_FILE};

use super::{DEPLOYMENT, OUTPUT, Plan, RTI, SECRETS, Workload, is_local_image, literal, yaml};

const HEADER: &str = "\
# Run it with Compose 2.27 or later, and a fresh secret:
#   TAGLINE_ID=$(openssl rand -hex 24) docker compose up --abort-on-container-failure
";

const CROWDED: &str = "\
# So many containers need several networks, and room in Linux's table of neighbours:
#   sudo sysctl net.ipv4.neigh.default.gc_thresh3=65536
";

/// A Linux bridge has about 1,000 ports.
const FEDERATES_PER_NETWORK: usize = 500;

pub fn compose(deployment: &Deployment) -> Result<String, LoadError> {
    let plan = Plan::new(deployment)?;
    let mut services = Map::new();
    let mut networks = Map::new();
    for workload in &plan.workloads {
        for index in workload.federate.indices() {
            let name = index.map_or_else(|| workload.slug.clone(), |index| format!("{}--{index}", workload.slug));
            let mut service = federate(&plan, workload, index);
            // A native federate needs to reach only the RTI. LF federates also connect to each other.
            let network = services.len() / FEDERATES_PER_NETWORK;
            if network > 0 && workload.federate.kind == Kind::Native {
                let network = format!("more-{network}");
                service["networks"] = json!([network]);
                networks.insert(network, json!({}));
            }
            services.insert(name, service);
        }
    }
    services.insert(RTI.into(), rti(&plan, &networks));
    let header = if networks.is_empty() { HEADER.into() } else { format!("{HEADER}{CROWDED}") };
    let mut secrets = json!({"secret": {"environment": "TAGLINE_ID"}});
    for (name, path) in plan.tls_files() {
        secrets[name] = json!({"file": literal(path.to_string_lossy())});
    }
    let file = json!({
        "name": plan.slug,
        "services": services,
        "networks": (!networks.is_empty()).then_some(networks),
        "secrets": secrets,
        "configs": {"federation": {"content": literal(plan.rti_file()?)}},
        "volumes": plan.has_outputs().then(|| json!({"output": {}})),
    });
    Ok(format!("{header}{}", yaml::document(&file)))
}

fn rti(plan: &Plan<'_>, more_networks: &Map<String, Value>) -> Value {
    let networks = ["default"].into_iter().chain(more_networks.keys().map(String::as_str));
    let networks = Value::from_iter(networks.map(|name| (name, json!({"aliases": [plan.rti_host]}))));
    let awaits_outsiders = plan.workloads.len() < plan.deployment.federates.len();
    let tls_files = plan.tls_files().into_iter().map(|(name, _)| name);
    let probe = [&["CMD".into()][..], &plan.probe()].concat();
    let ports = [awaits_outsiders.then_some(plan.port), plan.shares_status.then_some(plan.status_port)];
    let ports = Vec::from_iter(ports.iter().flatten().map(|port| format!("127.0.0.1:{port}:{port}")));
    json!({
        "image": literal(plan.rti_image()),
        "pull_policy": pull_policy(plan.rti_image()),
        "init": true,
        "entrypoint": ["tagline", "run", DEPLOYMENT],
        "configs": [{"source": "federation", "target": DEPLOYMENT}],
        "secrets": mounted(["secret"].into_iter().chain(tls_files)),
        "healthcheck": {"test": probe, "interval": "2s", "retries": 30},
        "networks": networks,
        "ports": (!ports.is_empty()).then_some(ports),
        "volumes": plan.has_outputs().then(|| [format!("output:{OUTPUT}")]),
    })
}

fn federate(plan: &Plan<'_>, workload: &Workload<'_>, index: Option<u16>) -> Value {
    let variables = plan.contact.variables(plan.deployment, workload.federate);
    let mut environment = Value::from_iter(variables.into_iter().map(|(name, value)| (name, literal(value))));
    environment[SECRET_FILE] = format!("{SECRETS}/secret").into();
    environment[INDEX] = index.map(|index| index.to_string()).into();

    let mut command = Vec::from_iter(workload.command.iter().map(literal));
    if let Some(arguments) = plan.contact.lf_arguments(workload.federate.kind) {
        // The secret is a file, and the federate wants an argument. The shell never parses the user's words.
        let script = format!("exec \"$@\" \"$(cat {SECRETS}/secret)\"");
        command.splice(..0, ["sh", "-c", &script, "sh"].map(literal));
        command.extend(arguments.into_iter().map(literal));
    }
    json!({
        "image": literal(&workload.image),
        "pull_policy": pull_policy(&workload.image),
        // As process 1, a federate would ignore SIGTERM.
        "init": true,
        "entrypoint": (!command.is_empty()).then_some(command),
        "restart": workload.federate.restart_limit().map(|limit| format!("on-failure:{limit}")),
        "environment": environment,
        "secrets": mounted(["secret"].into_iter().chain(plan.contact.ca.as_ref().map(|_| "ca.crt"))),
        "depends_on": {"rti": {"condition": "service_healthy"}},
    })
}

fn pull_policy(image: &str) -> Option<&'static str> {
    is_local_image(image).then_some("never")
}

fn mounted<'a>(secrets: impl Iterator<Item = &'a str>) -> Value {
    secrets.map(|name| json!({"source": name, "target": format!("{SECRETS}/{name}")})).collect()
}
