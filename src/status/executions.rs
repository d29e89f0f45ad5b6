//! The status of a server with many executions. Each has the pages of a run, under `/executions/NUMBER/`.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::Write;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use hyper::StatusCode;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;
use serde_json::{Value, json};

use super::http::{HTML, JSON, Response, Site, TEXT, respond};
use super::snapshot_cache::SnapshotCache;
use super::{json, metrics};

const PREFIX: &str = "/executions/";
/// How many executions keep their pages after they have ended.
const KEPT_ENDED: usize = 16;

#[derive(Clone)]
struct Entry {
    name: Arc<str>,
    snapshots: Arc<SnapshotCache>,
}

impl Entry {
    fn verdict(&self) -> Option<&'static str> {
        Some(self.snapshots.last()?.snapshot.end.as_ref()?.verdict.name())
    }
}

/// The executions that exist or have lately ended, by the numbers of their pages.
#[derive(Default)]
pub struct ExecutionPages {
    entries: Mutex<BTreeMap<u64, Entry>>,
    /// The numbers of those that have ended, the latest last.
    ended: Mutex<VecDeque<u64>>,
    last_number: AtomicU64,
}

/// Held for as long as an execution exists.
pub struct Listed(Arc<ExecutionPages>, u64);

impl Drop for Listed {
    fn drop(&mut self) {
        if self.0.entries().get(&self.1).is_some_and(|entry| entry.verdict().is_none()) {
            self.0.entries().remove(&self.1);
            return;
        }
        let mut ended = self.0.ended.lock().unwrap_or_else(PoisonError::into_inner);
        ended.push_back(self.1);
        if ended.len() > KEPT_ENDED
            && let Some(oldest) = ended.pop_front()
        {
            self.0.entries().remove(&oldest);
        }
    }
}

impl ExecutionPages {
    pub fn add(self: Arc<Self>, name: Arc<str>, snapshots: Arc<SnapshotCache>) -> Listed {
        let number = self.last_number.fetch_add(1, Ordering::Relaxed) + 1;
        self.entries().insert(number, Entry { name, snapshots });
        Listed(self, number)
    }

    fn entries(&self) -> MutexGuard<'_, BTreeMap<u64, Entry>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn index(&self) -> String {
        let mut items = String::new();
        for (number, entry) in self.entries().iter() {
            let (name, state) = (html_escape::encode_text(&entry.name), entry.verdict().unwrap_or("exists"));
            _ = writeln!(items, "<li><a href=\".{PREFIX}{number}/\">{name}</a> <span>{state}</span></li>");
        }
        let list = if items.is_empty() { "<p>There is none.</p>".into() } else { format!("<ul>\n{items}</ul>") };
        include_str!("page/executions.html").replace("{list}", &list)
    }

    /// The explanations of all, one after another. Under `executions`, each has the answer of its own page.
    async fn why(&self) -> Value {
        let (mut lines, mut executions) = (Vec::new(), Vec::new());
        let entries = self.entries().clone();
        for Entry { name, snapshots } in entries.into_values() {
            let Some(view) = snapshots.view(Duration::ZERO).await else { continue };
            let mut answer: Value = serde_json::from_slice(&json::why(&view)).expect("it is our own JSON");
            lines.push(format!("execution {name:?}:"));
            let own = answer["explanation"].as_array().into_iter().flatten().filter_map(Value::as_str);
            lines.extend(own.map(|line| format!("  {line}")));
            answer["name"] = json!(*name);
            executions.push(answer);
        }
        if lines.is_empty() {
            lines.push("there is no execution".into());
        }
        json!({ "explanation": lines, "executions": executions })
    }

    /// For Prometheus's HTTP service discovery, which then scrapes each execution under its name.
    fn targets(&self, host: &str) -> Value {
        let target = |(number, entry): (&u64, &Entry)| {
            let labels = json!({ "__metrics_path__": format!("{PREFIX}{number}/metrics"), "execution": *entry.name });
            json!({ "targets": [host], "labels": labels })
        };
        self.entries().iter().filter(|(_, entry)| entry.verdict().is_none()).map(target).collect()
    }

    fn metrics(&self) -> String {
        let mut registry = Registry::with_prefix("tagline");
        let existing = self.entries().values().filter(|entry| entry.verdict().is_none()).count();
        registry.register("executions", "Executions that exist", ConstGauge::new(existing as i64));
        let mut text = String::new();
        prometheus_client::encoding::prometheus_text::encode(&mut text, &registry).expect("a string takes any text");
        text
    }

    /// The execution that a path is under, and the rest of the path.
    fn find<'a>(&self, path: &'a str) -> Option<(Arc<SnapshotCache>, &'a str)> {
        let rest = path.strip_prefix(PREFIX)?;
        let (number, rest) = rest.split_at(rest.find('/')?);
        Some((self.entries().get(&number.parse().ok()?)?.snapshots.clone(), rest))
    }
}

impl Site for ExecutionPages {
    async fn get(&self, host: &str, path: &str) -> Response {
        if let Some((snapshots, rest)) = self.find(path) {
            return snapshots.get(host, rest).await;
        }
        match path {
            "/" => respond(StatusCode::OK, HTML, self.index()),
            "/page.css" => super::http::file(path).expect("a run's page has it"),
            "/why.json" => respond(StatusCode::OK, JSON, self.why().await.to_string()),
            "/targets.json" => respond(StatusCode::OK, JSON, self.targets(host).to_string()),
            "/metrics" => respond(StatusCode::OK, metrics::CONTENT_TYPE, self.metrics()),
            "/healthz" => respond(StatusCode::OK, TEXT, "ok\n"),
            _ => respond(StatusCode::NOT_FOUND, TEXT, "no such page or execution; / lists those that exist\n"),
        }
    }
}
