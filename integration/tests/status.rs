//! The status server.

use std::io::{Read, Write};

use serde_json::json;

use crate::harness::{Process, Rti, START, ms};

#[test]
fn the_status_shows_each_federates_tags_and_the_graph() {
    let (mut rti, status, [mut a, mut b, c, d]) = Rti::observed("a -> b after 1ms; c -> d -> c", "-d");
    assert!(status.0.ip().is_loopback());
    b.enter_first_tag();
    a.send(b.id, ms(1), "private payload");
    a.net(ms(3));
    b.await_tag(ms(1));
    b.complete(ms(1), ms(7));
    b.round_trip();

    assert!(!status.get("/status.json").contains("private"));
    let answer = status.json("/status.json");
    let receiver = &answer["federates"][1];
    for (field, expected) in [
        ("name", json!("b")),
        ("state", json!("running")),
        ("next", json!([7_000_000, 0])),
        ("completed", json!([1_000_000, 0])),
        ("granted", json!([3_999_999, u32::MAX])),
        ("waits", json!({"id": 1, "on": 0, "reason": "grant", "tag": [7_000_000, 0], "delay": [1_000_000, 0]})),
    ] {
        assert_eq!(receiver[field], expected, "{field}");
    }
    let graph = status.json("/graph.json");
    assert_eq!(graph["connections"], json!([[0, 1, [1_000_000, 0]], [3, 2, [0, 0]], [2, 3, [0, 0]]]));
    assert_eq!(graph["zero_delay_cycles"][0].as_array().unwrap().len(), 2);
    assert_eq!(graph["version"], answer["graph_version"]);

    let metrics = status.get("/metrics");
    for line in ["signals_total{signal=\"NET\"} 3\n", "federates{state=\"running\"} 4\n", "stalled 0.0\n"] {
        assert!(metrics.contains(&format!("\ntagline_{line}")), "{metrics}");
    }
    for sample in metrics.lines().filter(|line| !line.starts_with('#')) {
        let name = sample.split(['{', ' ']).next().unwrap();
        assert!(["HELP", "TYPE"].iter().all(|kind| metrics.contains(&format!("# {kind} {name} "))), "{name}");
    }
    assert_eq!(status.get("/healthz"), "ok\n");
    rti.finish([a, b, c, d]).assert_calm();
}

#[test]
fn the_server_only_reads_and_only_for_this_host() {
    let (_rti, status, [_a]) = Rti::observed("a", "");
    let cookie = "c".repeat(100_000);
    for (request, code) in [
        ("GET /status.json HTTP/1.1\r\nHost: rebound.example:80", 403),
        ("GET / HTTP/1.1\r\nHost: localhost.example", 403),
        ("GET /healthz HTTP/1.1\r\nHost: LOCALHOST:1234", 200),
        ("GET /healthz?probe HTTP/1.1\r\nHost: [::1]:1234", 200),
        ("HEAD /metrics HTTP/1.0", 200),
        ("POST /status.json HTTP/1.1\r\nHost: localhost", 405),
        ("GET /../Cargo.toml HTTP/1.1\r\nHost: localhost", 404),
        ("not HTTP at all", 400),
        (&format!("GET / HTTP/1.1\r\nHost: localhost\r\nCookie: {cookie}"), 431),
    ] {
        let response = status.exchange(&format!("{request}\r\n\r\n"));
        assert_eq!(response.split(' ').nth(1), Some(&*code.to_string()), "{request:.60}");
    }
}

#[test]
fn silent_clients_hold_up_neither_grants_nor_other_clients() {
    let (mut rti, status, [mut a, mut b]) = Rti::observed("a -> b", "-d");
    let mut silent = Vec::from_iter((0..100).map(|_| status.connect()));
    silent[99].write_all(b"GET /status.json HTTP/1.1\r\nHo").unwrap();
    b.net(START);
    a.net(ms(1));
    b.await_tag(START);
    assert_eq!(status.get("/healthz"), "ok\n");
    // The oldest has made way already, and so does not need to be waited for.
    silent[0].set_nonblocking(true).unwrap();
    assert_eq!(silent[0].read_to_end(&mut Vec::new()).unwrap(), 0);
    rti.finish([a, b]).assert_calm();
}

#[test]
fn a_status_address_that_cannot_be_used_is_named() {
    let (_rti, status, [_a]) = Rti::observed("a", "");
    let taken = status.0.to_string();
    for (address, code, cause) in [(&*taken, 1, "cannot serve the status on"), ("8o8o", 255, "must be a port")] {
        Process::spawn(Rti::command("a", &format!("--status {address}")))
            .exit()
            .assert_reports(code, &[address, cause]);
    }
}

#[test]
fn an_embedded_rti_tells_where_its_page_is_and_who_is_missing() {
    let status = Some(([127, 0, 0, 1], 0).into());
    let settings = tagline_config::Settings { federates: 2, port: 0, status, ..Default::default() };
    let rti = tagline_rti::Rti::start(settings).unwrap();
    assert!(std::net::TcpStream::connect(rti.status_address().unwrap()).is_ok());
    assert_eq!(tagline_rti::Explanation::of(&rti.handle().status().unwrap()).blockers.len(), 2);
    rti.handle().interrupt();
    rti.wait();
}
