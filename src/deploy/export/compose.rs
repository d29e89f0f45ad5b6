//! A Compose file. Replicas have no index there, so each member of a bank is a service.

use serde_json::{Map, Value, json};
use tagline_config::{Deployment, LoadError};
use tagline_protocol::native::environment::{INDEX, SECRET_FILE};

use super::{DEPLOYMENT, OUTPUT, Plan, SECRETS, Workload, literal, yaml};

const HEADER: &str = "\
# Run it with a fresh secret:
#   TAGLINE_ID=$(openssl rand -hex 24) docker compose up --abort-on-container-failure
";

pub fn compose(deployment: &Deployment) -> Result<String, LoadError> {
    let plan = Plan::new(deployment)?;
    let mut services = Map::from_iter([("rti".to_owned(), rti(&plan))]);
    for workload in &plan.workloads {
        for index in workload.federate.indices() {
            let name = index.map_or_else(|| workload.slug.clone(), |index| format!("{}--{index}", workload.slug));
            services.insert(name, federate(&plan, workload, index));
        }
    }
    let mut secrets = json!({"secret": {"environment": "TAGLINE_ID"}});
    for (name, path) in plan.tls_files() {
        secrets[name] = json!({"file": literal(path.to_string_lossy())});
    }
    let file = json!({
        "name": plan.slug,
        "services": services,
        "secrets": secrets,
        "configs": {"federation": {"content": literal(plan.rti_file())}},
        "volumes": plan.outputs().next().map(|_| json!({"output": {}})),
    });
    Ok(format!("{HEADER}{}", yaml::document(&file)))
}

fn rti(plan: &Plan<'_>) -> Value {
    let awaits_outsiders = plan.workloads.len() < plan.deployment.federates.len();
    let tls_files = plan.tls_files().into_iter().map(|(name, _)| name);
    let probe = [&["CMD".into()][..], &plan.probe()].concat();
    let ports = [awaits_outsiders.then_some(plan.port), plan.shares_status.then_some(plan.status_port)];
    let ports = Vec::from_iter(ports.iter().flatten().map(|port| format!("127.0.0.1:{port}:{port}")));
    json!({
        "image": literal(plan.rti_image()),
        "entrypoint": ["tagline", "run", DEPLOYMENT],
        "configs": [{"source": "federation", "target": DEPLOYMENT}],
        "secrets": mounted(["secret"].into_iter().chain(tls_files)),
        "healthcheck": {"test": probe, "interval": "2s", "retries": 30},
        "networks": {"default": {"aliases": [plan.rti_host]}},
        "ports": (!ports.is_empty()).then_some(ports),
        "volumes": plan.outputs().next().map(|_| [format!("output:{OUTPUT}")]),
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
        "entrypoint": (!command.is_empty()).then_some(command),
        "environment": environment,
        "secrets": mounted(["secret"].into_iter().chain(plan.contact.ca.as_ref().map(|_| "ca.crt"))),
        "depends_on": {"rti": {"condition": "service_healthy"}},
    })
}

fn mounted<'a>(secrets: impl Iterator<Item = &'a str>) -> Value {
    secrets.map(|name| json!({"source": name, "target": format!("{SECRETS}/{name}")})).collect()
}
