//! Who may take which seat, and where its peers find it.

use crate::messages::{CloseReason, Control, Declaration, Ending, Mail, PeerAddress, ToSession};
use std::net::Ipv4Addr;

use tagline_config::ClockSyncMode;
use tagline_protocol::{ClockSync, FederateId};
use tracing::{debug, warn};

use super::guest::{Guest, State};
use super::stop::Vote;
use super::{Federation, Stage};
use crate::{Effects, SessionId};

impl Federation {
    pub(super) fn open(&mut self, session_id: SessionId, guest: Guest, effects: &mut impl Effects) {
        let limits = self.settings.limits;
        self.guests.insert(session_id, Box::new(guest));
        self.strangers.insert(session_id);
        self.set_deadline(session_id, Some(effects.now().uptime.saturating_add(limits.handshake_timeout)));
        if matches!(self.stage, Stage::Closing(_) | Stage::Over) {
            effects.send(Mail::Session(session_id, ToSession::Close));
        }
        // The oldest makes way, so that silent connections cannot keep a federate out.
        let seated = self.guests.len() - self.strangers.len();
        let room = self.seats.len().saturating_sub(seated) + limits.pending_handshakes as usize;
        if self.strangers.len() > room.max(1)
            && let Some(oldest) = self.strangers.pop_first()
        {
            if !self.guests[&oldest].dismissed {
                let reason = "it had not identified itself when limits.pending_handshakes was reached";
                self.depart(oldest, Ending::Error(reason.into()), false, effects);
            }
            effects.send(Mail::Session(oldest, ToSession::Close));
        }
    }

    pub(super) fn claim(
        &mut self,
        session_id: SessionId,
        federate: FederateId,
        transient: bool,
        admit: ToSession,
        effects: &mut impl Effects,
    ) {
        let gathering = self.stage == Stage::Gathering;
        let has_transients = self.settings.transients > 0 || self.known_transients > 0;
        let stopping = self.vote != Vote::None || matches!(self.stage, Stage::Closing(_) | Stage::Over);
        let seat = &mut self.seats[federate.index()];
        let taken = (CloseReason::IdTaken, "that id is taken");
        let refusal = match seat.state {
            _ if !gathering && !has_transients => Some((CloseReason::FederationComplete, "the federation is complete")),
            _ if stopping => Some((CloseReason::TooLate, "the federation is stopping")),
            State::Vacant | State::Deserted { .. } if gathering => None,
            State::Vacant if transient && seat.transient => None,
            State::Running(_) | State::Leaving { .. } if transient && seat.transient => seat.successor.map(|_| taken),
            State::Vacant | State::Deserted { .. } | State::Gone => {
                Some((CloseReason::TooLate, "only a transient federate can join after the start"))
            }
            _ => Some(taken),
        };
        if let Some((rejection, reason)) = refusal {
            return self.refuse(session_id, &self.name(federate), rejection, reason, effects);
        }
        match seat.state {
            State::Running(_) | State::Leaving { .. } => seat.successor = Some(session_id),
            State::Deserted { .. } => (self.persistent, seat.state) = (self.persistent - 1, State::Joining(session_id)),
            _ => seat.state = State::Joining(session_id),
        }
        self.known_transients = self.known_transients + usize::from(transient) - usize::from(seat.transient);
        seat.transient = transient;
        self.strangers.remove(&session_id);
        self.guests.entry(session_id).and_modify(|guest| guest.federate = Some(federate));
        effects.send(Mail::Session(session_id, admit));
    }

    pub(super) fn refuse(
        &mut self,
        session_id: SessionId,
        who: &str,
        rejection: CloseReason,
        reason: &str,
        effects: &mut impl Effects,
    ) {
        warn!("refused {who} from {}: {reason}", self.guests[&session_id].peer);
        self.dismiss(session_id, Some((rejection, &format!("{who} cannot join: {reason}"))), effects);
    }

    pub(super) fn declare(
        &mut self,
        session_id: SessionId,
        federate: FederateId,
        declared: Declaration,
        effects: &mut impl Effects,
    ) {
        debug!("{} joined from {}", self.name(federate), self.guests[&session_id].peer);
        if declared.clock != ClockSync::Off && self.settings.clock.sync == ClockSyncMode::Off {
            warn!("{} expects clock synchronisation, and will hang under -c off; try -c init", self.name(federate));
        }
        self.set_deadline(session_id, None);
        self.guests.entry(session_id).and_modify(|guest| guest.declaration = Some(declared));
        if self.seats[federate.index()].successor == Some(session_id) {
            self.signal(federate, Control::MakeWay, effects);
        }
    }

    pub(super) fn answer_query(&mut self, session_id: SessionId, target: FederateId, effects: &mut impl Effects) {
        let seat = &self.seats[target.index()];
        // A transient is dialled only once it runs. Its senders are told when that is.
        let reachable = !seat.transient || matches!(seat.state, State::Running(_));
        let listener = seat.state.session_id().filter(|_| reachable).map(|session_id| &self.guests[&session_id]);
        let port = listener.and_then(|listener| listener.port);
        let ip = listener.map_or(Ipv4Addr::UNSPECIFIED, |listener| listener.ip_for(&self.guests[&session_id]));
        self.guests.entry(session_id).and_modify(|guest| guest.unanswered = port.is_none().then_some(target));
        effects.send(Mail::Session(session_id, ToSession::Control(Control::Address(PeerAddress { ip, port }))));
    }

    pub(super) fn propose(&mut self, session_id: SessionId, federate: FederateId, effects: &mut impl Effects) {
        let seat = &mut self.seats[federate.index()];
        if seat.state != State::Joining(session_id) {
            // A successor's proposal counts once its predecessor has left.
            return;
        }
        if self.stage != Stage::Gathering && (!seat.transient || self.vote != Vote::None) {
            return self.turn_away(session_id, "it proposed a start too late", effects);
        }
        seat.state = State::Proposed(session_id);
        seat.neighbours = self.guests[&session_id].declaration.as_ref().map(|declared| declared.neighbours.clone());
        self.persistent += usize::from(!seat.transient);
        if self.stage != Stage::Gathering {
            self.queue_transient(session_id, federate, effects);
        }
    }

    pub(super) fn turn_away(&mut self, session_id: SessionId, reason: &str, effects: &mut impl Effects) {
        self.dismiss(session_id, Some((CloseReason::TooLate, reason)), effects);
        self.depart(session_id, Ending::Error(reason.into()), false, effects);
    }
}
