//! Kubernetes objects: a job for the RTI behind a service, and a job for each federate or bank.

use serde_json::{Value, json};
use tagline_config::{Deployment, LoadError, Settings};
use tagline_protocol::native::environment::{INDEX, SECRET, SECRET_FILE};

use super::{DEPLOYMENT, OUTPUT, Plan, RTI, SECRETS, START_TIMEOUT, Workload, is_local_image, literal, seconds, yaml};

/// The user of the RTI's image. Federates run as it too, since Pod Security may refuse an image's root.
const USER: u32 = 10001;

/// `kubectl apply` copies an object, as JSON, into an annotation of at most 256 KiB.
const MOST_BYTES_PER_CONFIG_MAP: usize = 240 << 10;
/// Where the parts of a larger deployment file are mounted, and where it is put together.
const PARTS: &str = "/etc/tagline/parts";
const JOINED: &str = "/tmp/federation.toml";

pub fn kubernetes(deployment: &Deployment) -> Result<String, LoadError> {
    let plan = Plan::new(deployment)?;
    let file = plan.rti_file()?;
    let parts = split(&file);
    let mut objects = Vec::new();
    for (index, part) in parts.iter().enumerate() {
        let mut config_map = object(&plan, "ConfigMap", RTI, ("data", json!({"federation.toml": part})));
        config_map["metadata"]["name"] = config_map_name(&plan, index).into();
        objects.push(config_map);
    }
    let service = json!({"selector": labels(&plan, RTI), "ports": ports(&plan, "port")});
    objects.push(object(&plan, "Service", RTI, ("spec", service)));
    if plan.has_outputs() {
        let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
        objects.push(object(&plan, "PersistentVolumeClaim", RTI, ("spec", claim)));
    }
    objects.push(rti(&plan, parts.len()));
    objects.extend(plan.workloads.iter().map(|workload| federate(&plan, workload)));

    let mut text = header(&plan);
    text.extend(objects.iter().map(|object| format!("---\n{}", yaml::document(object))));
    Ok(text)
}

fn header(plan: &Plan<'_>) -> String {
    let slug = &plan.slug;
    let tls_files = String::from_iter(plan.tls_files().iter().map(|(name, _)| format!(" --from-file={name}=FILE")));
    format!(
        "# 1. Get the images to the nodes. One with neither registry nor tag is never pulled: load it, as with\n\
         #    `kind load docker-image NAME` or `minikube image load NAME`. Or push the images to a registry, give\n\
         #    their full names as `image` and `rti_image` in the deployment file, and export it again.\n\
         # 2. Create the secret:\n\
         #      openssl rand -hex 24 | tr -d '\\n' | kubectl create secret generic {slug} --from-file=secret=/dev/stdin{tls_files}\n\
         # 3. Apply this file. A job runs once, so before you apply it again:\n\
         #      kubectl delete jobs --cascade=foreground --selector app.kubernetes.io/instance={slug}\n"
    )
}

/// Cuts a file between lines into parts that each fit a ConfigMap.
fn split(file: &str) -> Vec<String> {
    let mut parts = vec![String::new()];
    let mut room = MOST_BYTES_PER_CONFIG_MAP;
    for line in file.split_inclusive('\n') {
        let size = line.chars().map(size_in_json).sum();
        if size > room {
            parts.push(String::new());
            room = MOST_BYTES_PER_CONFIG_MAP;
        }
        room = room.saturating_sub(size);
        *parts.last_mut().expect("there is a first") += line;
    }
    parts
}

/// As Go writes it, which escapes what HTML or JavaScript would misread.
fn size_in_json(character: char) -> usize {
    match character {
        '"' | '\\' | '\n' => 2,
        '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => 6,
        _ => character.len_utf8(),
    }
}

fn config_map_name(plan: &Plan<'_>, part: usize) -> String {
    if part == 0 { plan.rti_host.clone() } else { format!("{}--{part}", plan.rti_host) }
}

fn labels(plan: &Plan<'_>, component: &str) -> Value {
    json!({"app.kubernetes.io/instance": plan.slug, "app.kubernetes.io/component": component})
}

/// The RTI's ports, each with its number under `field`.
fn ports(plan: &Plan<'_>, field: &str) -> Value {
    let ports = [("rti", plan.port)].into_iter().chain(plan.shares_status.then_some(("status", plan.status_port)));
    ports.map(|(name, port)| json!({"name": name, field: port})).collect()
}

fn object(plan: &Plan<'_>, kind: &str, component: &str, (field, body): (&str, Value)) -> Value {
    // No slug has two hyphens in a row, so no two federations give their objects the same name.
    let name = if component == RTI { plan.rti_host.clone() } else { format!("{}--{component}", plan.slug) };
    json!({
        "apiVersion": if kind == "Job" { "batch/v1" } else { "v1" },
        "kind": kind,
        "metadata": {"name": name, "labels": labels(plan, component)},
        field: body,
    })
}

/// Only a transient can rejoin a run. Its job replaces a failed pod as often as `restarts` says.
fn job(plan: &Plan<'_>, component: &str, count: Option<u16>, restarts: u16, mut pod: Value) -> Value {
    pod["restartPolicy"] = "Never".into();
    pod["automountServiceAccountToken"] = false.into();
    // A service called tagline-* would become a TAGLINE_* variable, which the RTI takes for a setting.
    pod["enableServiceLinks"] = false.into();
    // As process 1, a federate would ignore SIGTERM.
    pod["shareProcessNamespace"] = true.into();
    pod["securityContext"] = json!({
        "runAsNonRoot": true,
        "runAsUser": USER,
        "runAsGroup": USER,
        "fsGroup": USER,
        "seccompProfile": {"type": "RuntimeDefault"},
    });
    let spec = json!({
        "completionMode": count.map(|_| "Indexed"),
        "completions": count,
        "parallelism": count,
        // With the plain limit, one member's failure would end the whole bank, whatever the failure policy.
        if count.is_some() { "backoffLimitPerIndex" } else { "backoffLimit" }: restarts,
        "template": {"metadata": {"labels": labels(plan, component)}, "spec": pod},
    });
    object(plan, "Job", component, ("spec", spec))
}

/// A container that Pod Security's level `restricted` admits. `fields` has the rest of it.
fn container(name: &str, image: &str, Requests { millicores, mebibytes }: Requests, mut fields: Value) -> Value {
    fields["name"] = name.into();
    fields["image"] = image.into();
    // The default for an image with no tag would fetch a public one of the same name.
    fields["imagePullPolicy"] = is_local_image(image).then_some("Never").into();
    fields["resources"] = json!({"requests": {"cpu": format!("{millicores}m"), "memory": format!("{mebibytes}Mi")}});
    fields["securityContext"] = json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
    fields
}

/// What a node must have free for a container. It may use more.
struct Requests {
    millicores: u64,
    mebibytes: u64,
}

impl Requests {
    /// Small, so that a large bank finds room.
    const FEDERATE: Self = Self { millicores: 10, mebibytes: 32 };

    fn of_rti(settings: &Settings) -> Self {
        const BASE_BYTES: u64 = 32 << 20;
        const BYTES_PER_FEDERATE: u64 = 16 << 10;
        let bytes = BASE_BYTES + 2 * settings.limits.backlog + BYTES_PER_FEDERATE * u64::from(settings.federates);
        Self { millicores: 250, mebibytes: bytes.div_ceil(1 << 20) }
    }
}

/// The deployment file comes in so many `parts`.
fn rti(plan: &Plan<'_>, parts: usize) -> Value {
    let (command, mount, volume) = if parts == 1 {
        (
            json!(["tagline", "run", DEPLOYMENT]),
            json!({"name": "federation", "mountPath": DEPLOYMENT, "subPath": "federation.toml", "readOnly": true}),
            json!({"name": "federation", "configMap": {"name": plan.rti_host}}),
        )
    } else {
        let source = |part| {
            let item = json!({"key": "federation.toml", "path": format!("{part:04}")});
            json!({"configMap": {"name": config_map_name(plan, part), "items": [item]}})
        };
        (
            json!(["sh", "-c", format!("cat {PARTS}/* >{JOINED} && exec tagline run {JOINED}")]),
            json!({"name": "federation", "mountPath": PARTS, "readOnly": true}),
            json!({"name": "federation", "projected": {"sources": Value::from_iter((0..parts).map(source))}}),
        )
    };
    let mut mounts = vec![mount, json!({"name": "secrets", "mountPath": SECRETS, "readOnly": true})];
    let mut volumes = vec![volume, json!({"name": "secrets", "secret": {"secretName": plan.slug}})];
    if plan.has_outputs() {
        mounts.push(json!({"name": "output", "mountPath": OUTPUT}));
        volumes.push(json!({"name": "output", "persistentVolumeClaim": {"claimName": plan.rti_host}}));
    }
    let fields = json!({
        "command": command,
        "ports": ports(plan, "containerPort"),
        "readinessProbe": {"exec": {"command": plan.probe()}, "periodSeconds": 2, "timeoutSeconds": 5},
        "volumeMounts": mounts,
    });
    let container = container(RTI, plan.rti_image(), Requests::of_rti(&plan.deployment.settings), fields);
    job(plan, RTI, None, 0, json!({"containers": [container], "volumes": volumes}))
}

fn federate(plan: &Plan<'_>, Workload { federate, slug, image, command }: &Workload<'_>) -> Value {
    let variables = plan.contact.variables(plan.deployment, federate).into_iter();
    let mut environment = Vec::from_iter(variables.map(|(name, value)| json!({"name": name, "value": literal(value)})));
    let index = json!({"fieldRef": {"fieldPath": "metadata.annotations['batch.kubernetes.io/job-completion-index']"}});
    environment.extend(federate.count.map(|_| json!({"name": INDEX, "valueFrom": index})));

    let mut command = Vec::from_iter(command.iter().map(literal));
    if let Some(arguments) = plan.contact.lf_arguments(federate.kind) {
        command.extend(arguments.into_iter().map(literal).chain([format!("$({SECRET})")]));
        environment.push(json!({"name": SECRET, "valueFrom": {"secretKeyRef": {"name": plan.slug, "key": "secret"}}}));
    } else {
        // From a file, as the RTI does, so that both drop a final line break.
        environment.push(json!({"name": SECRET_FILE, "value": format!("{SECRETS}/secret")}));
    }
    let fields = json!({
        "command": (!command.is_empty()).then_some(command),
        "env": environment,
        "volumeMounts": [{"name": "secrets", "mountPath": SECRETS, "readOnly": true}],
    });
    let files = ["secret"].into_iter().chain(plan.contact.ca.as_ref().map(|_| "ca.crt"));
    let items = Value::from_iter(files.map(|name| json!({"key": name, "path": name})));
    let volume = json!({"name": "secrets", "secret": {"secretName": plan.slug, "items": items}});
    // Pods start in any order, and a federate gives up on its RTI after a minute. A short `start_timeout` counts from
    // the RTI's start, and so leaves no time for its pod to be placed.
    let timeout = plan.deployment.settings.start_timeout.unwrap_or_default().max(START_TIMEOUT);
    let wait = json!({"command": ["tagline", "wait", plan.contact.rti, "--timeout", seconds(timeout)]});
    let pod = json!({
        "initContainers": [container("wait-for-rti", plan.rti_image(), Requests::FEDERATE, wait)],
        "containers": [container("federate", image, Requests::FEDERATE, fields)],
        "volumes": [volume],
    });
    job(plan, slug, federate.count, federate.restart_limit().unwrap_or(0), pod)
}
