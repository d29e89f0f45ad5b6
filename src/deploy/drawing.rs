//! Draws a deployment. A bank is one node, and the connections of zero-delay cycles are red.
//!
//! Nodes are identified by number, so the user's text appears only in labels.

use tagline_config::{Deployment, End, Federate, Kind, Pattern, Wire};

use super::analysis::DeploymentAnalysis;

pub fn dot(deployment: &Deployment) -> String {
    let label = |lines: &[String]| {
        // Graphviz reads entities and backslash sequences even in a quoted label.
        let escape = |line: &String| line.replace('&', "&amp;").replace('\\', "\\\\").replace('"', "\\\"");
        format!("label=\"{}\"", Vec::from_iter(lines.iter().map(escape)).join("\\n"))
    };
    let title = label(std::slice::from_ref(&deployment.settings.federation));
    let mut text = format!("digraph {{\n  graph [{title}, labelloc=t, rankdir=LR];\n  node [shape=box];\n");
    for (index, federate) in deployment.federates.iter().enumerate() {
        let shape = if federate.count.is_some() { ", shape=box3d" } else { "" };
        text += &format!("  f{index} [{}{shape}];\n", label(&node_label(federate)));
    }
    let analysis = DeploymentAnalysis::new(deployment);
    for wire in &deployment.wires {
        let colour = if analysis.is_on_zero_delay_cycle(wire) { ", color=red" } else { "" };
        let (from, to) = (wire.from.federate, wire.to.federate);
        text += &format!("  f{from} -> f{to} [{}{colour}];\n", label(&edge_label(deployment, wire)));
    }
    text + "}\n"
}

pub fn mermaid(deployment: &Deployment) -> String {
    let label = |lines: Vec<String>| Vec::from_iter(lines.iter().map(|line| mermaid_text(line))).join("<br>");
    let mut text = "flowchart LR\n".to_owned();
    for (index, federate) in deployment.federates.iter().enumerate() {
        let (open, close) = if federate.count.is_some() { ("[[", "]]") } else { ("[", "]") };
        text += &format!("  f{index}{open}\"{}\"{close}\n", label(node_label(federate)));
    }
    let analysis = DeploymentAnalysis::new(deployment);
    for (index, wire) in deployment.wires.iter().enumerate() {
        let (from, to) = (wire.from.federate, wire.to.federate);
        text += &format!("  f{from} -->|\"{}\"| f{to}\n", label(edge_label(deployment, wire)));
        if analysis.is_on_zero_delay_cycle(wire) {
            text += &format!("  linkStyle {index} stroke:red\n");
        }
    }
    text
}

/// The ways in which `text` passes Mermaid's default limits, which a diagram cannot raise itself.
pub fn excess_for_mermaid(deployment: &Deployment, text: &str) -> Vec<String> {
    let sizes = [
        (deployment.wires.len(), "connections", "maxEdges", 500),
        (text.encode_utf16().count(), "characters", "maxTextSize", 50_000),
    ];
    let excess = sizes.into_iter().filter(|(size, _, _, limit)| size > limit);
    excess.map(|(size, unit, setting, limit)| format!("{size} {unit} where its {setting} is {limit}")).collect()
}

/// Mermaid reads HTML, Markdown and its own directives in a label, so all punctuation becomes an entity.
fn mermaid_text(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || " →×".contains(c);
    text.chars().map(|c| if is_plain(c) { c.into() } else { format!("#{};", u32::from(c)) }).collect()
}

fn node_label(federate: &Federate) -> Vec<String> {
    let size = federate.count.map(|count| format!("× {count}"));
    let kind = match federate.kind {
        Kind::Native => None,
        Kind::Lf | Kind::LfTypeScript => Some("LF".to_owned()),
        Kind::Hla => Some("HLA".to_owned()),
    };
    [Some(federate.name.clone()), size, kind].into_iter().flatten().collect()
}

fn edge_label(deployment: &Deployment, wire: &Wire) -> Vec<String> {
    let port =
        |End { member, port, .. }: &End| member.map_or_else(|| port.clone(), |index| format!("[{index}].{port}"));
    let is_many = |end: &End| end.ids(&deployment.federates).len() > 1;
    let pattern = match (is_many(&wire.from), is_many(&wire.to), wire.pattern) {
        (false, false, _) => None,
        (true, false, _) => Some("fan in"),
        (.., Pattern::Broadcast) => Some("broadcast"),
        (.., Pattern::OneToOne) => Some("one to one"),
    };
    let ports = format!("{} → {}", port(&wire.from), port(&wire.to));
    let delay = wire.after.map(|after| if after.is_zero() { "after 0".into() } else { format!("after {after:?}") });
    [Some(ports), delay, pattern.map(String::from)].into_iter().flatten().collect()
}
