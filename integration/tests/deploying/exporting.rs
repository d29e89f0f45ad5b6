//! What manifests and drawings do at the edges. `describing` compares an ordinary one of each with a stored copy.

use std::collections::HashSet;
use std::net::TcpListener;

use super::{CONTROL, Project};

const BANK: &str = include_str!("../../../config/examples/bank.toml");

/// A file with so many connections between two federates.
fn wired(connections: usize) -> Project {
    let wire = |port| format!("[[connection]]\nfrom = 'a.<out{port}>'\nto = 'b.in{port}'\n");
    let federates = "federation.name = 'plant'\nfederate = [{ name = 'a' }, { name = 'b' }]\n";
    Project::new(&(federates.to_owned() + &String::from_iter((0..connections).map(wire))))
}

#[test]
fn two_federations_share_no_object_name() {
    let names = |federation: &str, federate: &str| {
        let text = format!("federation.name = '{federation}'\nfederate = [{{ name = '{federate}', image = 'i' }}]");
        let manifest = Project::new(&text).output("export kubernetes plant.toml");
        HashSet::<String>::from_iter(
            manifest.lines().filter_map(|line| line.strip_prefix("  name: ")).map(String::from),
        )
    };
    for federate in ["east-pump", "east-rti"] {
        let names_of_plant = names("plant", federate);
        assert!(names_of_plant.len() == 2 && names_of_plant.is_disjoint(&names("plant-east", "pump")));
    }
}

#[test]
fn the_status_port_makes_way_and_a_given_start_timeout_holds() {
    let text = CONTROL.replace("[federation]", "[federation]\nport = 15046\nstart_timeout = '1 hour'");
    let manifest = Project::new(&text).output("export kubernetes plant.toml");
    for expected in [r#"status = "127.0.0.1:15047""#, r#"start_timeout = "1 hour""#, r#"- "3600s""#] {
        assert!(manifest.contains(expected), "{expected}: {manifest}");
    }
}

#[test]
fn a_short_start_timeout_does_not_cut_the_wait_for_the_rtis_pod() {
    let text = CONTROL.replace("[federation]", "[federation]\nstart_timeout = '30 s'");
    let manifest = Project::new(&text).output("export kubernetes plant.toml");
    assert!(manifest.contains(r#"start_timeout = "30 s""#) && manifest.contains(r#"- "600s""#), "{manifest}");
}

#[test]
fn no_service_takes_the_rtis_host_name() {
    let project = Project::new("federation.name = 'plant'\nfederate = [{ name = 'Plant RTI', image = 'i' }]");
    let manifest = project.output("export compose plant.toml");
    assert!(manifest.contains("\n  plant-rti--n0:\n") && manifest.contains(r#"- "plant-rti""#), "{manifest}");
}

#[test]
fn a_file_whose_rti_could_not_start_is_not_exported() {
    let cycle = "connection = [{ from = 'a.x', to = 'b.x' }, { from = 'b.x', to = 'a.x' }]";
    for (keys, cause) in [
        (cycle, "cannot be on a zero-delay cycle"),
        ("federation.record = 'a/run'\nfederation.results = 'b/run'", "key results: needs another file name"),
    ] {
        let federates = "federate = [{ name = 'a' }, { name = 'b', transient = true }]";
        let project = Project::new(&format!("federation.name = 'plant'\n{federates}\n{keys}"));
        for engine in ["compose", "kubernetes"] {
            project.run(&format!("export {engine} plant.toml")).assert_reports(255, &[cause]);
        }
    }
}

#[test]
fn a_large_file_is_split_into_config_maps_that_kubectl_can_apply() {
    let project = wired(10_000);
    let manifest = project.output("export kubernetes plant.toml");
    let mut parts = Vec::new();
    for object in manifest.split("---\n").filter(|object| object.contains(r#"kind: "ConfigMap""#)) {
        let value = object.split_once("federation.toml: ").unwrap().1.split_once("\nkind: ").unwrap().0;
        let part: String = match value.strip_prefix("|\n") {
            Some(block) => block.lines().map(|line| format!("{}\n", line.trim_start())).collect(),
            None => serde_json::from_str(value).unwrap(),
        };
        let escaped = serde_json::to_string(&part).unwrap().replace(['<', '>'], "\\u003c");
        assert!(escaped.len() < 250 << 10);
        parts.push(part);
    }
    assert!(parts.len() > 1 && manifest.matches("path: \"000").count() == parts.len());
    project.write("rti.toml", &parts.concat());
    assert!(project.output("check rti.toml --no-programs").contains("2 federates, 10000 connections"));
}

#[test]
fn a_large_bank_is_spread_over_networks_that_all_reach_the_rti() {
    let manifest = Project::new(BANK).output("export compose plant.toml");
    assert_eq!(manifest.matches(r#"- "more-1""#).count(), 500);
    assert_eq!(manifest.matches(r#"- "more-2""#).count(), 2);
    assert_eq!(manifest.matches(r#"- "bank-rti""#).count(), 3);
}

#[test]
fn a_graph_that_is_too_large_for_mermaid_says_so() {
    let graph = |connections| wired(connections).run("graph plant.toml --format mermaid");
    graph(500).assert_calm();
    graph(501).assert_reports(0, &["warning", "501 connections", "maxEdges"]);
    graph(2000).assert_reports(0, &["warning", "characters", "maxTextSize"]);
}

#[test]
fn wait_returns_once_something_listens_or_gives_up() {
    let project = Project::new("");
    let socket = socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None).unwrap();
    socket.bind(&std::net::SocketAddr::from(([127, 0, 0, 1], 0)).into()).unwrap();
    let address = socket.local_addr().unwrap().as_socket().unwrap();
    let mut patient = project.start(&format!("wait {address}"));
    project.run(&format!("wait {address} --timeout 300ms")).assert_reports(1, &["nothing listens on"]);
    project.run("wait nowhere").assert_reports(1, &["is not HOST:PORT"]);

    socket.listen(1).unwrap();
    let _listener = TcpListener::from(socket);
    patient.exit().assert_calm();
}
