use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Instant;

use serde_json::Value;

use super::{Federate, ID, PATIENCE, Process, Rti, tagline};

/// An RTI's status server.
pub struct Status(pub SocketAddr);

impl Rti {
    /// The RTI must have been given `--status`.
    pub fn status(&mut self) -> Status {
        Status::of(self)
    }

    /// Like [`Rti::started`], with a status server.
    #[track_caller]
    pub fn observed<const N: usize>(plan: &str, flags: &str) -> (Self, Status, [Federate; N]) {
        let (mut rti, federates) = Self::started(plan, &format!("--status 0 {flags}"));
        let status = rti.status();
        (rti, status, federates)
    }
}

impl Status {
    /// The one whose address a program logs.
    pub fn of(program: &mut Process) -> Self {
        Self(program.await_log("status page at http://").trim_end_matches('/').parse().unwrap())
    }

    /// Waits for an answer to `/why.json` that passes the test.
    #[track_caller]
    pub fn await_json(&self, test: impl Fn(&Value) -> bool) -> Value {
        self.await_answer("/why.json", test)
    }

    /// The same for `/status.json`.
    #[track_caller]
    pub fn await_status(&self, test: impl Fn(&Value) -> bool) -> Value {
        self.await_answer("/status.json", test)
    }

    #[track_caller]
    pub fn await_answer(&self, path: &str, test: impl Fn(&Value) -> bool) -> Value {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let answer = self.json(path);
            if test(&answer) {
                return answer;
            }
            assert!(Instant::now() < deadline, "the last answer was {answer}");
        }
    }

    pub fn connect(&self) -> TcpStream {
        let socket = TcpStream::connect(self.0).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket
    }

    /// The whole response, head and body. No response may show the federation id.
    pub fn exchange(&self, request: &str) -> String {
        let (mut socket, mut response) = (self.connect(), String::new());
        // A request that is refused half-way ends in a reset.
        _ = socket.write_all(request.as_bytes());
        _ = socket.read_to_string(&mut response);
        assert!(!response.contains(ID));
        response
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> String {
        let response = self.exchange(&format!("GET {path} HTTP/1.1\r\nHost: {}\r\n\r\n", self.0));
        assert!(response.starts_with("HTTP/1.1 200"), "{response}");
        response.split_once("\r\n\r\n").unwrap().1.into()
    }

    #[track_caller]
    pub fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.get(path)).unwrap()
    }

    /// What `tagline why` prints.
    #[track_caller]
    pub fn why(&self, flags: &str) -> String {
        let exit = Process::spawn(tagline(&format!("why {} {flags}", self.0))).exit();
        exit.assert_calm();
        exit.log
    }

    /// Waits until `tagline why --json` names just these ids and causes, and returns its answer.
    #[track_caller]
    pub fn await_blockers(&self, expected: &[(u64, &str)]) -> Value {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let answer: Value = serde_json::from_str(&self.why("--json")).unwrap();
            let blockers = answer["blockers"].as_array().unwrap().iter();
            let named = blockers.map(|blocker| (blocker["id"].as_u64().unwrap(), blocker["cause"].as_str().unwrap()));
            if named.eq(expected.iter().copied()) {
                return answer;
            }
            assert!(Instant::now() < deadline, "wanted {expected:?}, got {answer}");
        }
    }
}
