//! The read-only HTTP server. A connection carries one request, and all that it can use is limited.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::future::select;
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::header::{self, HeaderValue};
use hyper::http::uri::Authority;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tracing::debug;

use super::snapshot_cache::{SnapshotCache, View};
use super::{json, metrics};

/// The oldest makes way for a new one, so silent clients cannot keep anyone out.
pub const MAX_CONNECTIONS: usize = 64;
/// Browsers send every cookie that any program on this host has set.
const MAX_HEADER_BYTES: usize = 32 << 10;
const HEADER_TIME: Duration = Duration::from_secs(5);
const CONNECTION_TIME: Duration = Duration::from_secs(30);
/// Bounds the requests per second, and so the processor time that clients can take.
const ACCEPT_PAUSE: Duration = Duration::from_millis(2);
/// How long the actors may take to answer.
const ANSWER_TIME: Duration = Duration::from_secs(8);
/// How long a request for the end of the run waits for it.
const END_WAIT: Duration = Duration::from_secs(20);
/// How long a slow client can delay the end of a run.
const LAST_ANSWER_TIME: Duration = Duration::from_secs(1);
/// How long a snapshot vouches for the actors' health, and for the graph.
const RECENT: Duration = Duration::from_secs(3);

pub const HTML: &str = "text/html; charset=utf-8";
pub const TEXT: &str = "text/plain; charset=utf-8";
pub const JSON: &str = "application/json";
const SCRIPT: &str = "text/javascript; charset=utf-8";
const POLICY: &str = "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
const FILES: [(&str, &str, &str); 8] = [
    ("/", HTML, include_str!("page/index.html")),
    ("/page.css", "text/css; charset=utf-8", include_str!("page/page.css")),
    ("/page.js", SCRIPT, include_str!("page/page.js")),
    ("/format.js", SCRIPT, include_str!("page/format.js")),
    ("/client.js", SCRIPT, include_str!("page/client.js")),
    ("/table.js", SCRIPT, include_str!("page/table.js")),
    ("/graph.js", SCRIPT, include_str!("page/graph.js")),
    ("/layout.js", SCRIPT, include_str!("page/layout.js")),
];

pub type Response = hyper::Response<Full<Bytes>>;

/// The pages that a server has.
pub trait Site: Send + Sync + 'static {
    /// `host` is what the client called the server.
    fn get(&self, host: &str, path: &str) -> impl Future<Output = Response> + Send;
}

/// Serves until `stop` ends, and then gives the answers that are under way a moment to be written.
pub async fn serve(listener: TcpListener, site: Arc<impl Site>, stop: impl Future) {
    // Each request holds a sender, so the channel closes when all are answered.
    let (answering, mut answered) = mpsc::channel(1);
    select(pin!(accept(listener, site, answering)), pin!(stop)).await;
    _ = timeout(LAST_ANSWER_TIME, answered.recv()).await;
}

async fn accept(listener: TcpListener, site: Arc<impl Site>, answering: mpsc::Sender<()>) {
    let mut open: VecDeque<JoinHandle<()>> = VecDeque::new();
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                open.retain(|connection| !connection.is_finished());
                if open.len() == MAX_CONNECTIONS {
                    open.pop_front().inspect(JoinHandle::abort);
                }
                open.push_back(tokio::spawn(converse(stream, site.clone(), answering.downgrade())));
            }
            Err(error) => debug!("cannot accept a status connection: {error}"),
        }
        sleep(ACCEPT_PAUSE).await;
    }
}

async fn converse(stream: TcpStream, site: Arc<impl Site>, answering: mpsc::WeakSender<()>) {
    let is_loopback = stream.local_addr().is_ok_and(|address| address.ip().to_canonical().is_loopback());
    // A client that has asked nothing, as browsers keep some, does not delay the end.
    let has_asked = OnceLock::new();
    let service = service_fn(|request| async {
        has_asked.get_or_init(|| answering.upgrade());
        Ok::<_, Infallible>(answer(request, is_loopback, &*site).await)
    });
    let mut server = http1::Builder::new();
    server.keep_alive(false).half_close(true).max_buf_size(MAX_HEADER_BYTES);
    server.timer(TokioTimer::new()).header_read_timeout(HEADER_TIME);
    // A client's mistakes are its own affair, and logging them would let it fill the log.
    _ = timeout(CONNECTION_TIME, server.serve_connection(TokioIo::new(stream), service)).await;
}

async fn answer(request: Request<Incoming>, is_loopback: bool, site: &impl Site) -> Response {
    if is_loopback && !request.headers().get_all(header::HOST).iter().all(names_this_host) {
        return respond(StatusCode::FORBIDDEN, TEXT, "on loopback, ask for localhost or for an IP address\n");
    }
    if ![Method::GET, Method::HEAD].contains(request.method()) {
        let mut response = respond(StatusCode::METHOD_NOT_ALLOWED, TEXT, "this server is read-only\n");
        response.headers_mut().insert(header::ALLOW, HeaderValue::from_static("GET, HEAD"));
        return response;
    }
    let host = request.headers().get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    site.get(host, request.uri().path()).await
}

/// One of the files of a run's page.
pub fn file(path: &str) -> Option<Response> {
    let &(_, media_type, body) = FILES.iter().find(|&&(name, ..)| name == path)?;
    Some(respond(StatusCode::OK, media_type, body))
}

impl Site for SnapshotCache {
    async fn get(&self, _: &str, path: &str) -> Response {
        match file(path) {
            Some(response) => response,
            None if path == "/end.json" => await_end(self).await,
            None => describe_run(self, path).await,
        }
    }
}

fn status(view: &View) -> Bytes {
    view.status.get_or_init(|| json::status(view)).clone()
}

/// The port closes with the run, so a page that is to learn the verdict must have asked beforehand.
async fn await_end(snapshots: &SnapshotCache) -> Response {
    match timeout(END_WAIT, snapshots.await_last()).await {
        Ok(Some(view)) => respond(StatusCode::OK, JSON, status(&view)),
        _ => respond(StatusCode::NO_CONTENT, JSON, ""),
    }
}

async fn describe_run(snapshots: &SnapshotCache, path: &str) -> Response {
    let (age, media_type, render): (_, _, fn(&View) -> Bytes) = match path {
        "/status.json" => (Duration::ZERO, JSON, status),
        "/why.json" => (Duration::ZERO, JSON, |view| view.why.get_or_init(|| json::why(view)).clone()),
        "/graph.json" => (RECENT, JSON, |view| view.graph.get_or_init(|| json::graph(view)).clone()),
        "/metrics" => (Duration::ZERO, metrics::CONTENT_TYPE, metrics::render),
        "/healthz" => (RECENT, TEXT, |_| "ok\n".into()),
        _ => return respond(StatusCode::NOT_FOUND, TEXT, "try /, /status.json, /metrics or /healthz\n"),
    };
    match timeout(ANSWER_TIME, snapshots.view(age)).await {
        Ok(Some(view)) => respond(StatusCode::OK, media_type, render(&view)),
        _ => respond(StatusCode::SERVICE_UNAVAILABLE, TEXT, "the RTI does not answer\n"),
    }
}

/// A web site can point a name of its own at loopback, and its scripts could then read the answers.
fn names_this_host(host: &HeaderValue) -> bool {
    Authority::try_from(host.as_bytes()).is_ok_and(|authority| {
        let host = authority.host();
        host.eq_ignore_ascii_case("localhost") || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
    })
}

pub fn respond(status: StatusCode, media_type: &'static str, body: impl Into<Bytes>) -> Response {
    let response = hyper::Response::builder()
        .status(status)
        .header(header::CONTENT_TYPE, media_type)
        .header(header::CACHE_CONTROL, "no-store")
        .header(header::X_CONTENT_TYPE_OPTIONS, "nosniff")
        .header(header::CONTENT_SECURITY_POLICY, POLICY);
    response.body(Full::new(body.into())).expect("the headers are constants")
}
