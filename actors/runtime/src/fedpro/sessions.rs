//! Finds a session by the id that a resume gives, on whichever thread it is.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use tagline_protocol::fedpro::{ResumeRequest, SessionToken};
use tokio::sync::{Notify, mpsc};

use crate::transport::Socket;

/// What a session is told from outside any execution.
pub enum Control {
    /// Go on over this connection.
    Resume(Socket, ResumeRequest),
    /// End, for this reason.
    Evict(&'static str),
    /// End when there is no connection.
    StopWaiting,
}

/// All sessions of a server.
pub struct Sessions {
    table: Mutex<Table>,
    /// The most sessions that have yet to connect. The oldest makes way, so silent ones cannot keep a federate out.
    max_unconnected: usize,
    emptied: Notify,
}

#[derive(Default)]
struct Table {
    /// The limit on open files bounds each queue.
    controls: HashMap<SessionToken, mpsc::UnboundedSender<Control>>,
    /// By age.
    unconnected: BTreeMap<u64, SessionToken>,
    opened: u64,
}

/// A session's entry, which goes when this does.
pub struct Registration {
    pub token: SessionToken,
    pub controls: mpsc::UnboundedReceiver<Control>,
    /// Its key among the unconnected.
    age: Option<u64>,
    sessions: Arc<Sessions>,
}

impl Sessions {
    pub fn new(max_unconnected: usize) -> Arc<Self> {
        Arc::new(Self { table: Mutex::default(), max_unconnected, emptied: Notify::new() })
    }

    /// Enters a new session, under an id that cannot be guessed.
    pub fn open(self: &Arc<Self>) -> io::Result<Registration> {
        let mut table = self.table();
        let mut token = SessionToken(0);
        while token.0 == 0 || table.controls.contains_key(&token) {
            token = SessionToken(getrandom::u64().map_err(io::Error::other)?);
        }
        if table.unconnected.len() >= self.max_unconnected
            && let Some((_, oldest)) = table.unconnected.pop_first()
        {
            _ = table.controls[&oldest].send(Control::Evict("it had not connected when its place was needed"));
        }
        let (sender, controls) = mpsc::unbounded_channel();
        table.opened += 1;
        let age = table.opened;
        table.controls.insert(token, sender);
        table.unconnected.insert(age, token);
        Ok(Registration { token, controls, age: Some(age), sessions: self.clone() })
    }

    /// Passes a connection to its session, or gives it back if there is none.
    pub fn resume(&self, socket: Socket, request: ResumeRequest) -> Option<Socket> {
        let Some(controls) = self.table().controls.get(&request.session).cloned() else { return Some(socket) };
        match controls.send(Control::Resume(socket, request)) {
            Err(mpsc::error::SendError(Control::Resume(socket, _))) => Some(socket),
            _ => None,
        }
    }

    pub fn tell_all(&self, control: impl Fn() -> Control) {
        for controls in self.table().controls.values() {
            _ = controls.send(control());
        }
    }

    pub fn is_empty(&self) -> bool {
        self.table().controls.is_empty()
    }

    /// Waits until there is no session.
    pub async fn emptied(&self) {
        while !self.is_empty() {
            self.emptied.notified().await;
        }
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.table.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Registration {
    /// The session has shown the secret, and makes way for nobody from now on.
    pub fn note_connected(&mut self) {
        if let Some(age) = self.age.take() {
            self.sessions.table().unconnected.remove(&age);
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.note_connected();
        let mut table = self.sessions.table();
        table.controls.remove(&self.token);
        if table.controls.is_empty() {
            self.sessions.emptied.notify_one();
        }
    }
}
