//! The open sessions of one run, and their deadlines.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::time::Duration;

use tagline_config::Limits;
use tagline_protocol::FederateId;
use tracing::warn;

use crate::messages::{CloseReason, Mail, ToSession};
use crate::{Effects, SessionId};

/// How long a session whose part is over may take to close its own end.
const LINGER: Duration = Duration::from_millis(500);

#[derive(Clone, Debug)]
struct SessionInfo {
    peer: SocketAddr,
    federate: Option<FederateId>,
    /// When its handshake, or its time to close, runs out.
    deadline: Option<Duration>,
    is_dismissed: bool,
}

/// Every session that has been opened and not yet closed.
#[derive(Clone, Debug, Default)]
pub struct SessionTable {
    sessions: BTreeMap<SessionId, SessionInfo>,
    /// Sessions that belong to no federate, oldest first.
    unidentified: BTreeSet<SessionId>,
    deadlines: BTreeSet<(Duration, SessionId)>,
}

impl SessionTable {
    pub fn is_empty(&self) -> bool {
        self.sessions.is_empty()
    }

    /// Where a session comes from, unless it has been dismissed.
    pub fn peer(&self, id: SessionId) -> Option<SocketAddr> {
        self.sessions.get(&id).filter(|session| !session.is_dismissed).map(|session| session.peer)
    }

    pub fn federate(&self, id: SessionId) -> Option<FederateId> {
        self.sessions.get(&id)?.federate
    }

    pub fn deadline(&self) -> Option<Duration> {
        self.deadlines.first().map(|&(due, _)| due)
    }

    /// Adds a session. There is room for `absent` federates' handshakes, and as many more as the limits allow.
    pub fn open(
        &mut self,
        id: SessionId,
        peer: SocketAddr,
        absent: usize,
        limits: &Limits,
        effects: &mut impl Effects,
    ) {
        self.sessions.insert(id, SessionInfo { peer, federate: None, deadline: None, is_dismissed: false });
        self.unidentified.insert(id);
        self.set_deadline(id, Some(effects.now().uptime.saturating_add(limits.handshake_timeout)));
        // The oldest makes way, so that silent connections cannot keep a federate out.
        if self.unidentified.len() > (absent + limits.pending_handshakes as usize).max(1)
            && let Some(oldest) = self.unidentified.pop_first()
        {
            self.drop_now(oldest, "it had not identified itself when limits.pending_handshakes was reached", effects);
        }
    }

    /// The session has finished its handshake, as this federate.
    pub fn identify(&mut self, id: SessionId, federate: FederateId) {
        self.unidentified.remove(&id);
        self.set_deadline(id, None);
        if let Some(session) = self.sessions.get_mut(&id) {
            session.federate = Some(federate);
        }
    }

    /// Stops listening to a session, and gives it a moment to close. It may be told why.
    pub fn dismiss(&mut self, id: SessionId, last_word: Option<(CloseReason, &str)>, effects: &mut impl Effects) {
        let Some(session) = self.sessions.get_mut(&id).filter(|session| !session.is_dismissed) else { return };
        session.is_dismissed = true;
        self.set_deadline(id, Some(effects.now().uptime + LINGER));
        if let Some((reason, text)) = last_word {
            effects.send(Mail::Session(id, ToSession::CloseWith(reason, text.into())));
        }
    }

    pub fn dismiss_all(&mut self, text: &str, effects: &mut impl Effects) {
        for id in Vec::from_iter(self.sessions.keys().copied()) {
            self.dismiss(id, Some((CloseReason::Failed, text)), effects);
        }
    }

    pub fn remove(&mut self, id: SessionId) {
        self.set_deadline(id, None);
        self.unidentified.remove(&id);
        self.sessions.remove(&id);
    }

    /// Closes the sessions whose time has run out.
    pub fn expire(&mut self, limits: &Limits, effects: &mut impl Effects) {
        let uptime = effects.now().uptime;
        while let Some(&(_, id)) = self.deadlines.first().filter(|&&(due, _)| due <= uptime) {
            self.drop_now(id, &format!("it did not finish its handshake in {:?}", limits.handshake_timeout), effects);
        }
    }

    /// Closes a session. `reason` is logged unless it had been dismissed already.
    fn drop_now(&mut self, id: SessionId, reason: &str, effects: &mut impl Effects) {
        if let Some(peer) = self.peer(id) {
            warn!("dropped the connection from {peer}: {reason}");
        }
        self.dismiss(id, None, effects);
        self.set_deadline(id, None);
        effects.send(Mail::Session(id, ToSession::Close));
    }

    fn set_deadline(&mut self, id: SessionId, deadline: Option<Duration>) {
        let Some(session) = self.sessions.get_mut(&id) else { return };
        if let Some(old) = session.deadline {
            self.deadlines.remove(&(old, id));
        }
        session.deadline = deadline;
        if let Some(deadline) = deadline {
            self.deadlines.insert((deadline, id));
        }
    }
}
