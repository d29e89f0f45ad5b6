//! The open sessions of one run and their deadlines, for the memberships of both time models.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use tagline_config::Limits;
use tagline_protocol::FederateId;
use tracing::{debug, info};

use crate::messages::{CloseReason, Ending, Mail, ResumeEvent, ToSession};
use crate::{Effects, LogLimiter, SessionId};

/// How long a session whose part is over may take to close its own end.
const LINGER: Duration = Duration::from_millis(500);
/// How often a session whose federate's process has failed is asked to end, if it has read all that was sent. A child
/// of that process may keep the socket open, so the end of the stream may never come.
const LAST_READ_PERIOD: Duration = Duration::from_secs(1);

/// The two ends of a session's connection.
#[derive(Clone, Copy, Debug)]
pub struct Endpoints {
    pub peer: SocketAddr,
    /// The address at which the peer reached the RTI.
    pub local: IpAddr,
}

/// A session of a federate that the table has ended, since its time ran out.
pub struct Expired {
    pub session_id: SessionId,
    pub federate: FederateId,
    pub ending: Ending,
}

#[derive(Clone, Debug)]
struct SessionInfo {
    endpoints: Endpoints,
    federate: Option<FederateId>,
    /// When its handshake or its time to close runs out, or it is next asked to end.
    deadline: Option<Duration>,
    /// How its federate's process failed, if it has.
    process_failure: Option<Box<str>>,
    is_dismissed: bool,
}

/// Every session that has been opened and not yet closed.
#[derive(Clone, Debug)]
pub struct SessionTable {
    limits: Limits,
    /// Boxed, since keys that only rise leave the map's nodes half empty.
    sessions: BTreeMap<SessionId, Box<SessionInfo>>,
    /// Sessions that belong to no federate, oldest first.
    unidentified: BTreeSet<SessionId>,
    /// Sessions that may come back over a new connection.
    resumable: BTreeSet<SessionId>,
    deadlines: BTreeSet<(Duration, SessionId)>,
    /// For those who never showed that they know the federation id.
    stranger_log: LogLimiter,
    /// For those who did. Strangers cannot crowd these lines out.
    refusal_log: LogLimiter,
}

impl SessionTable {
    pub fn new(limits: Limits) -> Self {
        Self {
            limits,
            sessions: BTreeMap::new(),
            unidentified: BTreeSet::new(),
            resumable: BTreeSet::new(),
            deadlines: BTreeSet::new(),
            stranger_log: LogLimiter::default(),
            refusal_log: LogLimiter::default(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.sessions.is_empty()
    }

    /// Where a session comes from, unless it has been dismissed.
    pub fn endpoints(&self, id: SessionId) -> Option<Endpoints> {
        self.sessions.get(&id).filter(|session| !session.is_dismissed).map(|session| session.endpoints)
    }

    pub fn federate(&self, id: SessionId) -> Option<FederateId> {
        self.sessions.get(&id)?.federate
    }

    /// Adds a session. There is room for the handshakes of all `expected` federates and of all resumes, and as
    /// many more as the limits allow.
    pub fn open(&mut self, id: SessionId, endpoints: Endpoints, expected: usize, effects: &mut impl Effects) {
        let identified = self.sessions.len() - self.unidentified.len();
        let room = expected.saturating_sub(identified) + self.resumable.len() + self.limits.pending_handshakes as usize;
        let session =
            SessionInfo { endpoints, federate: None, deadline: None, process_failure: None, is_dismissed: false };
        self.sessions.insert(id, Box::new(session));
        self.unidentified.insert(id);
        self.set_deadline(id, Some(effects.now().uptime.saturating_add(self.limits.handshake_timeout)));
        // The oldest makes way, so that silent connections cannot keep a federate out.
        if self.unidentified.len() > room.max(1)
            && let Some(oldest) = self.unidentified.pop_first()
        {
            let reason = "it had not identified itself when limits.pending_handshakes was reached";
            self.end(oldest, Ending::Error(reason.into()), effects);
            self.close_now(oldest, effects);
        }
    }

    /// Ends a session that was opened after the run had ended. Another may still need its connection for a resume.
    pub fn turn_away(&mut self, id: SessionId, effects: &mut impl Effects) {
        if self.resumable.is_empty() {
            self.close_now(id, effects);
        } else {
            self.dismiss(id, None, effects);
        }
    }

    /// Takes note of what has happened to a session that can resume. `name` is that of its federate.
    pub fn note_resume(&mut self, id: SessionId, event: ResumeEvent, name: Option<String>) {
        if event == ResumeEvent::Enabled {
            self.resumable.insert(id);
        } else if let Some(name) = name {
            log_reconnecting(&name, event == ResumeEvent::CutOff);
        }
    }

    /// The session is this federate's from now on.
    pub fn identify(&mut self, id: SessionId, federate: FederateId) {
        self.unidentified.remove(&id);
        if let Some(session) = self.sessions.get_mut(&id) {
            session.federate = Some(federate);
        }
    }

    /// Lifts the deadline of a session's handshake.
    pub fn finish_handshake(&mut self, id: SessionId) {
        if self.sessions.get(&id).is_some_and(|session| session.process_failure.is_none()) {
            self.set_deadline(id, None);
        }
    }

    /// The process behind a session has failed. What it had sent is still read. However the session
    /// then ends, [`Self::end`] gives this reason.
    pub fn note_process_failure(&mut self, id: SessionId, reason: &str, effects: &mut impl Effects) {
        if let Some(session) = self.sessions.get_mut(&id).filter(|session| session.process_failure.is_none()) {
            session.process_failure = Some(reason.into());
            self.ask_to_end(id, effects);
        }
    }

    /// The process behind a session has ended without failing, so no resume will come.
    pub fn note_process_exit(&self, id: SessionId, effects: &mut impl Effects) {
        if self.resumable.contains(&id) {
            effects.send(Mail::Session(id, ToSession::StopWaiting));
        }
    }

    /// Dismisses a session that will report nothing more. Returns its federate, if it has one and was still listened
    /// to, and how that federate ended.
    pub fn end(&mut self, id: SessionId, ending: Ending, effects: &mut impl Effects) -> Option<(FederateId, Ending)> {
        let peer = self.endpoints(id)?.peer;
        self.dismiss(id, None, effects);
        let session = self.sessions.get_mut(&id)?;
        let Some(federate) = session.federate else {
            if ending == Ending::Disconnected {
                // A health check does this.
                debug!("{peer} connected and closed without a word");
            } else {
                let line = format_args!("dropped the connection from {peer}: {}", ending.reason());
                self.stranger_log.warn(effects.now().uptime, line);
            }
            return None;
        };
        let process_failure = session.process_failure.take();
        Some((federate, process_failure.map_or(ending, |reason| Ending::Error(reason.into()))))
    }

    /// Logs that `who` may not join, tells it so, and dismisses it.
    pub fn refuse(&mut self, id: SessionId, who: &str, cause: CloseReason, reason: &str, effects: &mut impl Effects) {
        if let Some(Endpoints { peer, .. }) = self.endpoints(id) {
            self.warn(format_args!("refused {who} from {peer}: {reason}"), effects);
            self.dismiss(id, Some((cause, &format!("{who} cannot join: {reason}"))), effects);
        }
    }

    /// Logs a warning about a failed join, which a federate that retries may cause any number of times.
    pub fn warn(&mut self, line: fmt::Arguments<'_>, effects: &impl Effects) {
        self.refusal_log.warn(effects.now().uptime, line);
    }

    /// Stops listening to a session, and gives it a moment to close. It may be told why.
    pub fn dismiss(&mut self, id: SessionId, last_word: Option<(CloseReason, &str)>, effects: &mut impl Effects) {
        let Some(session) = self.sessions.get_mut(&id).filter(|session| !session.is_dismissed) else { return };
        session.is_dismissed = true;
        // A federate that has ended by itself waits to hear so, perhaps over a new connection. Its session gives up
        // sooner than this if it makes no progress.
        let is_awaited = last_word.is_none() && self.resumable.contains(&id);
        let linger = if is_awaited { self.limits.handshake_timeout } else { LINGER };
        self.set_deadline(id, Some(effects.now().uptime.saturating_add(linger)));
        if let Some((cause, text)) = last_word {
            effects.send(Mail::Session(id, ToSession::CloseWith(cause, text.into())));
        }
    }

    /// Tells whoever is still connected why the run ends.
    pub fn dismiss_all(&mut self, text: &str, effects: &mut impl Effects) {
        self.stranger_log.flush();
        self.refusal_log.flush();
        for id in Vec::from_iter(self.sessions.keys().copied()) {
            // A connection that has yet to say what it is for may bring a resume, which an error would end for good.
            let may_resume =
                !self.resumable.is_empty() && self.unidentified.contains(&id) && !self.resumable.contains(&id);
            self.dismiss(id, (!may_resume).then_some((CloseReason::Failed, text)), effects);
        }
    }

    /// Has a session drop its transport. It stays in the table until it says that it has closed.
    pub fn close_now(&mut self, id: SessionId, effects: &mut impl Effects) {
        self.dismiss(id, None, effects);
        self.set_deadline(id, None);
        effects.send(Mail::Session(id, ToSession::Close));
    }

    pub fn remove(&mut self, id: SessionId) {
        self.set_deadline(id, None);
        self.unidentified.remove(&id);
        self.resumable.remove(&id);
        self.sessions.remove(&id);
    }

    pub fn deadline(&self) -> Option<Duration> {
        let session = self.deadlines.first().map(|&(due, _)| due);
        [session, self.stranger_log.deadline(), self.refusal_log.deadline()].into_iter().flatten().min()
    }

    /// Closes the sessions whose time has run out, and returns those that a federate still counted on.
    pub fn expire(&mut self, effects: &mut impl Effects) -> Vec<Expired> {
        let uptime = effects.now().uptime;
        self.stranger_log.settle(uptime);
        self.refusal_log.settle(uptime);
        let mut expired = Vec::new();
        while let Some(&(_, session_id)) = self.deadlines.first().filter(|&&(due, _)| due <= uptime) {
            let session = &self.sessions[&session_id];
            if session.process_failure.is_some() && !session.is_dismissed {
                self.ask_to_end(session_id, effects);
                continue;
            }
            let reason = format!("it did not finish its handshake in {:?}", self.limits.handshake_timeout);
            if let Some((federate, ending)) = self.end(session_id, Ending::Error(reason), effects) {
                expired.push(Expired { session_id, federate, ending });
            }
            self.close_now(session_id, effects);
        }
        expired
    }

    fn ask_to_end(&mut self, id: SessionId, effects: &mut impl Effects) {
        effects.send(Mail::Session(id, ToSession::EndIfCaughtUp));
        self.set_deadline(id, Some(effects.now().uptime + LAST_READ_PERIOD));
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

/// Logs that a federate has lost its connection, or has resumed.
pub fn log_reconnecting(name: &str, is_cut_off: bool) {
    if is_cut_off {
        info!("{name} has lost its connection, and may yet resume");
    } else {
        info!("{name} has resumed");
    }
}
