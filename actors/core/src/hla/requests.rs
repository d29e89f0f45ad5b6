//! What each request does.

use tagline_protocol::FederateId;
use tagline_protocol::native::hla::{Advance, Bounds, Callback, FOREVER, Request, Serial, Time};

use super::HlaScheduler;
use super::member::Member;
use crate::Effects;

impl HlaScheduler {
    pub(super) fn serve(&mut self, federate: FederateId, request: Request, effects: &mut impl Effects) {
        // The index must not see a request before its time is fixed, so this does not refile.
        let Some(member) = self.seat_mut(federate).map(|seat| &mut seat.member).filter(|member| !member.expelled)
        else {
            return;
        };
        let serial = member.next_serial;
        member.next_serial += 1;
        member.listening = matches!(request, Request::Listen);
        let accepted = member.standing.accept(&request).map_err(|refusal| refusal.to_string());
        if let Err(reason) = accepted.and_then(|()| self.carry_out(federate, serial, request, effects)) {
            self.tell(federate, Callback::Refused { serial, reason });
        }
        // One that asks without reading the answers is its own slow receiver.
        self.press(federate, federate);
        self.recompute();
    }

    fn carry_out(
        &mut self,
        federate: FederateId,
        serial: Serial,
        request: Request,
        effects: &mut impl Effects,
    ) -> Result<(), String> {
        match request {
            Request::Send { topic, time, payload } => self.send(federate, serial, topic, time, payload, effects),
            Request::Advance { kind: Advance::Flush, time } => self.begin_flush(federate, time),
            Request::Retract { serial, time } => self.retract(federate, serial, time)?,
            Request::Subscribe(topic) => self.topics.subscribe(topic, federate),
            Request::Unsubscribe(topic) => self.topics.unsubscribe(&topic, federate),
            Request::EnableRegulation(lookahead) => self.begin_regulation(federate, lookahead),
            Request::DisableRegulation => self.change(federate, Member::forget_unretractable),
            Request::EnableConstraint => self.change(federate, |member| member.floor = 0),
            Request::QueryBounds => self.report_bounds(federate),
            Request::Announce(label) => self.announce(&label)?,
            Request::Achieve(label) => self.achieve(federate, &label)?,
            Request::Advance { .. }
            | Request::DisableConstraint
            | Request::SetLookahead(_)
            | Request::SetAsynchronousDelivery(_) => self.change(federate, Member::release_unordered),
            Request::Publish { .. } | Request::Unpublish(_) | Request::Listen => {}
        }
        Ok(())
    }

    /// A constrained federate that this moves forward gets the messages on the way, as in a TARA.
    fn begin_regulation(&mut self, federate: FederateId, lookahead: Time) {
        let least_promise = self.index.highest_floor().max(self.last_finite_lbts);
        let earliest = if least_promise == FOREVER { FOREVER } else { least_promise.saturating_sub(lookahead) };
        self.change(federate, |member| {
            member.standing.redirect(member.standing.time().max(earliest));
            member.release_unordered();
        });
    }

    fn begin_flush(&mut self, federate: FederateId, time: Time) {
        let galt = self.index.galt(federate);
        self.change(federate, |member| {
            let lits = bounds(member, galt).lits.filter(|_| member.standing.is_constrained());
            member.standing.redirect(lits.map_or(time, |lits| lits.min(time)));
            member.release_unordered();
        });
    }

    fn report_bounds(&mut self, federate: FederateId) {
        let galt = self.index.galt(federate);
        self.change(federate, |member| {
            let bounds = bounds(member, galt);
            if let Some(galt) = bounds.galt.filter(|_| member.standing.is_constrained()) {
                member.floor = galt;
            }
            member.tell(Callback::Bounds(bounds));
        });
    }
}

/// What a constrained federate has been assured of still holds, so its GALT never falls.
fn bounds(member: &Member, galt: Option<Time>) -> Bounds {
    let galt = galt.map(|galt| if member.standing.is_constrained() { galt.max(member.floor) } else { galt });
    Bounds { galt, lits: galt.into_iter().chain(member.head()).min() }
}
