//! Kubernetes objects: a job for the RTI behind a service, and a job for each federate or bank.

use serde_json::{Value, json};
use tagline_config::{Deployment, LoadError};
use tagline_protocol::native::environment::{INDEX, SECRET, SECRET_FILE};

use super::{DEPLOYMENT, OUTPUT, Plan, SECRETS, Workload, literal, yaml};

/// The user of the RTI's image.
const RTI_USER: u32 = 10001;

pub fn kubernetes(deployment: &Deployment) -> Result<String, LoadError> {
    let plan = Plan::new(deployment)?;
    let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let mut objects = vec![
        object(&plan, "ConfigMap", "rti", ("data", json!({"federation.toml": plan.rti_file()}))),
        object(
            &plan,
            "Service",
            "rti",
            ("spec", json!({"selector": labels(&plan, "rti"), "ports": ports(&plan, "port")})),
        ),
    ];
    objects.extend(plan.outputs().next().map(|_| object(&plan, "PersistentVolumeClaim", "rti", ("spec", claim))));
    objects.push(rti(&plan));
    objects.extend(plan.workloads.iter().map(|workload| federate(&plan, workload)));

    let mut text = format!(
        "# Create the secret, then apply this file:\n\
         #   openssl rand -hex 24 | tr -d '\\n' | kubectl create secret generic {} --from-file=secret=/dev/stdin",
        plan.slug
    );
    text.extend(plan.tls_files().iter().map(|(name, _)| format!(" --from-file={name}=FILE")));
    text.push('\n');
    text.extend(objects.iter().map(|object| format!("---\n{}", yaml::document(object))));
    Ok(text)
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
    json!({
        "apiVersion": if kind == "Job" { "batch/v1" } else { "v1" },
        "kind": kind,
        "metadata": {"name": format!("{}-{component}", plan.slug), "labels": labels(plan, component)},
        field: body,
    })
}

/// A federate cannot rejoin a run, so nothing is restarted.
fn job(plan: &Plan<'_>, component: &str, count: Option<u16>, mut pod: Value) -> Value {
    pod["restartPolicy"] = "Never".into();
    pod["automountServiceAccountToken"] = false.into();
    // A service called tagline-* would become a TAGLINE_* variable, which the RTI takes for a setting.
    pod["enableServiceLinks"] = false.into();
    let spec = json!({
        "completionMode": count.map(|_| "Indexed"),
        "completions": count,
        "parallelism": count,
        // With the plain limit, one member's failure would end the whole bank, whatever the failure policy.
        if count.is_some() { "backoffLimitPerIndex" } else { "backoffLimit" }: 0,
        "template": {"metadata": {"labels": labels(plan, component)}, "spec": pod},
    });
    object(plan, "Job", component, ("spec", spec))
}

fn rti(plan: &Plan<'_>) -> Value {
    let mut mounts = vec![
        json!({"name": "federation", "mountPath": DEPLOYMENT, "subPath": "federation.toml", "readOnly": true}),
        json!({"name": "secrets", "mountPath": SECRETS, "readOnly": true}),
    ];
    let mut volumes = vec![
        json!({"name": "federation", "configMap": {"name": plan.rti_host}}),
        json!({"name": "secrets", "secret": {"secretName": plan.slug}}),
    ];
    if plan.outputs().next().is_some() {
        mounts.push(json!({"name": "output", "mountPath": OUTPUT}));
        volumes.push(json!({"name": "output", "persistentVolumeClaim": {"claimName": plan.rti_host}}));
    }
    let container = json!({
        "name": "rti",
        "image": plan.rti_image(),
        "command": ["tagline", "run", DEPLOYMENT],
        "ports": ports(plan, "containerPort"),
        "readinessProbe": {"exec": {"command": plan.probe()}, "periodSeconds": 2, "timeoutSeconds": 5},
        "volumeMounts": mounts,
    });
    let pod = json!({"containers": [container], "volumes": volumes, "securityContext": {"fsGroup": RTI_USER}});
    job(plan, "rti", None, pod)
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
    let container = json!({
        "name": "federate",
        "image": image,
        "command": (!command.is_empty()).then_some(command),
        "env": environment,
        "volumeMounts": [{"name": "secrets", "mountPath": SECRETS, "readOnly": true}],
    });
    let files = ["secret"].into_iter().chain(plan.contact.ca.as_ref().map(|_| "ca.crt"));
    let items = Value::from_iter(files.map(|name| json!({"key": name, "path": name})));
    let volume = json!({"name": "secrets", "secret": {"secretName": plan.slug, "items": items}});
    job(plan, slug, federate.count, json!({"containers": [container], "volumes": [volume]}))
}
