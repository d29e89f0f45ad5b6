//! Who may take which seat, and where its peers find it.

use std::net::Ipv4Addr;

use tagline_config::ClockSyncMode;
use tagline_protocol::FederateId;
use tagline_protocol::lf::{ClockSync, Rejection, ToFederate};
use tracing::{debug, warn};

use super::guest::{Guest, State};
use super::stop::Vote;
use super::{Declaration, Ending, Federation, Stage};
use crate::connection::ToConnection;
use crate::{Link, Mail, Post};

impl Federation {
    pub(super) fn open(&mut self, link: Link, guest: Guest, post: &mut impl Post) {
        let limits = self.settings.limits;
        self.guests.insert(link, Box::new(guest));
        self.strangers.insert(link);
        self.set_deadline(link, Some(post.now().uptime.saturating_add(limits.handshake_timeout)));
        if matches!(self.stage, Stage::Closing(_) | Stage::Over) {
            post.send(Mail::Connection(link, ToConnection::Close));
        }
        // The oldest makes way, so that silent connections cannot keep a federate out.
        let seated = self.guests.len() - self.strangers.len();
        let room = self.seats.len().saturating_sub(seated) + limits.pending_handshakes as usize;
        if self.strangers.len() > room.max(1)
            && let Some(oldest) = self.strangers.pop_first()
        {
            if !self.guests[&oldest].dismissed {
                let reason = "it had not identified itself when limits.pending_handshakes was reached";
                self.depart(oldest, Ending::Broke(reason.into()), false, post);
            }
            post.send(Mail::Connection(oldest, ToConnection::Close));
        }
    }

    pub(super) fn claim(
        &mut self,
        link: Link,
        federate: FederateId,
        transient: bool,
        admit: ToConnection,
        post: &mut impl Post,
    ) {
        let gathering = self.stage == Stage::Gathering;
        let has_transients = self.settings.transients > 0 || self.known_transients > 0;
        let stopping = self.vote != Vote::None || matches!(self.stage, Stage::Closing(_) | Stage::Over);
        let seat = &mut self.seats[federate.index()];
        let taken = (Rejection::ID_TAKEN, "that id is taken");
        let refusal = match seat.state {
            _ if !gathering && !has_transients => Some((Rejection::WRONG_FEDERATION, "the federation is complete")),
            _ if stopping => Some((Rejection::TOO_LATE, "the federation is stopping")),
            State::Vacant | State::Deserted { .. } if gathering => None,
            State::Vacant if transient && seat.transient => None,
            State::Running(_) | State::Leaving { .. } if transient && seat.transient => seat.successor.map(|_| taken),
            State::Vacant | State::Deserted { .. } | State::Gone => {
                Some((Rejection::TOO_LATE, "only a transient federate can join after the start"))
            }
            _ => Some(taken),
        };
        if let Some((rejection, reason)) = refusal {
            return self.refuse(link, &self.name(federate), rejection, reason, post);
        }
        match seat.state {
            State::Running(_) | State::Leaving { .. } => seat.successor = Some(link),
            State::Deserted { .. } => (self.persistent, seat.state) = (self.persistent - 1, State::Joining(link)),
            _ => seat.state = State::Joining(link),
        }
        self.known_transients = self.known_transients + usize::from(transient) - usize::from(seat.transient);
        seat.transient = transient;
        self.strangers.remove(&link);
        self.guests.entry(link).and_modify(|guest| guest.federate = Some(federate));
        post.send(Mail::Connection(link, admit));
    }

    pub(super) fn refuse(&mut self, link: Link, who: &str, rejection: Rejection, reason: &str, post: &mut impl Post) {
        warn!("refused {who} from {}: {reason}", self.guests[&link].peer);
        self.dismiss(link, Some((ToFederate::Reject(rejection), &format!("{who} cannot join: {reason}"))), post);
    }

    pub(super) fn declare(&mut self, link: Link, federate: FederateId, declared: Declaration, post: &mut impl Post) {
        debug!("{} joined from {}", self.name(federate), self.guests[&link].peer);
        if declared.clock != ClockSync::Off && self.settings.clock.sync == ClockSyncMode::Off {
            warn!("{} expects clock synchronisation, and will hang under -c off; try -c init", self.name(federate));
        }
        self.set_deadline(link, None);
        self.guests.entry(link).and_modify(|guest| guest.declaration = Some(declared));
        if self.seats[federate.index()].successor == Some(link) {
            self.signal(federate, ToFederate::Stop, post);
        }
    }

    pub(super) fn answer_query(&mut self, link: Link, target: FederateId, post: &mut impl Post) {
        let seat = &self.seats[target.index()];
        // A transient is dialled only once it runs. Its senders are told when that is.
        let reachable = !seat.transient || matches!(seat.state, State::Running(_));
        let listener = seat.state.link().filter(|_| reachable).map(|link| &self.guests[&link]);
        let port = listener.and_then(|listener| listener.port);
        let ip = listener.map_or(Ipv4Addr::UNSPECIFIED, |listener| listener.ip_for(&self.guests[&link]));
        self.guests.entry(link).and_modify(|guest| guest.unanswered = port.is_none().then_some(target));
        post.send(Mail::Connection(link, ToConnection::Signal(ToFederate::Address { port, ip })));
    }

    pub(super) fn propose(&mut self, link: Link, federate: FederateId, post: &mut impl Post) {
        let seat = &mut self.seats[federate.index()];
        if seat.state != State::Joining(link) {
            // A successor's proposal counts once its predecessor has left.
            return;
        }
        if self.stage != Stage::Gathering && (!seat.transient || self.vote != Vote::None) {
            return self.turn_away(link, "it proposed a start too late", post);
        }
        seat.state = State::Proposed(link);
        seat.neighbours = self.guests[&link].declaration.as_ref().map(|declared| declared.neighbours.clone());
        self.persistent += usize::from(!seat.transient);
        if self.stage != Stage::Gathering {
            self.queue_transient(link, federate, post);
        }
    }

    pub(super) fn turn_away(&mut self, link: Link, reason: &str, post: &mut impl Post) {
        self.dismiss(link, Some((ToFederate::Reject(Rejection::TOO_LATE), reason)), post);
        self.depart(link, Ending::Broke(reason.into()), false, post);
    }
}
