//! The HLA scheduler's mail, and its turn.
//!
//! Every event ends by bringing LBTS up to date, at the cost of a logarithm for each federate that it moves. What that
//! yields is gathered, and [`Machine::settle`] gives each federate one delivery.

use std::sync::Arc;
use std::time::Duration;

use tagline_config::Settings;
use tagline_protocol::FederateId;
use tagline_protocol::hla::ieee::Call;
use tagline_protocol::hla::{Request, TimeType};
use tracing::warn;

use super::deadlock::{DeadlockDetector, Finding};
use super::exchange::Exchange;
use super::natives::Natives;
use super::routing::Routing;
use super::services::Services;
use super::start_gate::{Sign, Silence};
use super::status;
use super::sync_points::SyncPoints;
use super::topics::Topics;
use crate::messages::{Ending, Execution, Failure, HlaInput, HlaJoin, Mail, ToFederation, ToMembership};
use crate::status::Snapshot;
use crate::{Effects, Machine};

/// Keeps the time of an HLA federation, and delivers its messages.
#[derive(Debug)]
pub struct HlaScheduler {
    exchange: Exchange,
    routing: Routing,
    natives: Natives,
    points: SyncPoints,
    deadlocks: DeadlockDetector,
    /// Whether it has asked for the run to be ended. It then does nothing more.
    has_aborted: bool,
}

impl HlaScheduler {
    /// For native federates that exchange messages on topics.
    pub fn new(settings: Arc<Settings>) -> Self {
        Self::with_routing(&settings, TimeType::Integer, Routing::Topics(Topics::default()))
    }

    /// For an IEEE 1516 execution, which native federates can join too.
    pub fn for_execution(settings: Arc<Settings>, execution: &Execution) -> Self {
        Self::with_routing(&settings, execution.time_type, Routing::Model(Box::new(Services::new(execution))))
    }

    fn with_routing(settings: &Settings, time_type: TimeType, routing: Routing) -> Self {
        Self {
            exchange: Exchange::new(time_type, usize::try_from(settings.limits.backlog).unwrap_or(usize::MAX)),
            routing,
            natives: Natives::default(),
            points: SyncPoints::default(),
            deadlocks: DeadlockDetector::new(time_type, settings.stall_warning),
            has_aborted: false,
        }
    }

    fn join(&mut self, join: &HlaJoin) {
        self.exchange.join(join);
        self.routing.join(join, &mut self.exchange);
        self.points.note_join(join.federate, &mut self.exchange.federates);
    }

    fn leave(&mut self, id: FederateId, resigned: bool, effects: &mut impl Effects) {
        if self.exchange.federates.get(id).is_none() {
            return;
        }
        // What was kept for it counts as undelivered.
        self.routing.start(id, &mut self.exchange);
        self.routing.leave(id, &mut self.exchange);
        let unread = self.natives.remove(id, &self.exchange);
        let report = self.exchange.leave(id, resigned, unread);
        // Its last outputs must reach its session ahead of the membership's answer.
        self.exchange.flush_one(id, effects);
        self.exchange.post_reports(effects);
        effects.send(Mail::Federation(ToFederation::Left { federate: id, report }));
    }

    fn serve_request(&mut self, id: FederateId, request: Request, effects: &impl Effects) {
        if self.exchange.gate.is_starter(id) {
            self.note_sign(id, Sign::of_request(&request), effects);
        }
        if matches!(request, Request::Achieve(_) | Request::Listen) {
            self.deadlocks.note_wait(|| effects.now().uptime);
        }
        self.natives.serve(id, request, &mut self.routing, &mut self.points, &mut self.exchange);
    }

    fn serve_call(&mut self, id: FederateId, call: Call, effects: &impl Effects) {
        if self.exchange.gate.is_starter(id) {
            self.note_sign(id, Sign::of_call(&call), effects);
        }
        let Routing::Model(services) = &mut self.routing else { return };
        let resigns = matches!(call, Call::Resign(_));
        let place = self.exchange.federates.edit(id, |federate| federate.outbox.reserve_reply());
        let reply = services.serve(id, call, &mut self.points, &mut self.exchange);
        if resigns && reply.is_ok() {
            // The membership answers, once the federate's name is free.
            self.exchange.federates.edit(id, |federate| federate.outbox.reply(place, None));
            let session_id = self.exchange.federates[id].session_id;
            self.exchange.dismiss(id, ToFederation::Hla(ToMembership::Ended { session_id, ending: Ending::Resigned }));
        } else {
            self.exchange.federates.edit(id, |federate| federate.outbox.reply(place, Some(reply)));
        }
    }

    /// Follows a starter's progress. It comes before the request itself, which may rely on the kept messages.
    fn note_sign(&mut self, id: FederateId, sign: Sign, effects: &impl Effects) {
        let Exchange { gate, federates, time, .. } = &mut self.exchange;
        let on_silence = if federates[id].outbox.is_native() { Silence::LetsTimeMove } else { Silence::Waits };
        let starts = match sign {
            Sign::Waits => true,
            // Once it has moved, the kept messages could lie in its past.
            Sign::Regulates(lookahead) => time.regulation_start(lookahead, federates) > 0,
            _ => false,
        };
        gate.note(id, sign, on_silence, effects.now().uptime);
        if starts {
            self.routing.start(id, &mut self.exchange);
        }
    }

    /// Ends each request or call of a federate.
    fn finish_request(&mut self, id: FederateId) {
        self.exchange.note_callbacks(id);
        self.exchange.update();
    }

    fn check_deadlocks(&mut self, uptime: Duration) -> Option<Failure> {
        let Exchange { federates, gate, .. } = &self.exchange;
        match self.deadlocks.check(uptime, federates, &self.points, gate.has_everyone_come())? {
            Finding::Deadlock(waits) => Some(Failure::Deadlock(format!("the federates wait for each other: {waits}"))),
            Finding::Silence(waits) => {
                warn!("no federate that is present can go on, and no other is expected: {waits}");
                None
            }
        }
    }
}

impl Machine for HlaScheduler {
    type Input = HlaInput;

    fn handle(&mut self, input: HlaInput, effects: &mut impl Effects) {
        if self.has_aborted {
            return;
        }
        match input {
            HlaInput::Requests { from, session_id, requests } => {
                for request in requests {
                    if self.exchange.is_served(from, session_id) {
                        self.serve_request(from, request, effects);
                        self.finish_request(from);
                    }
                }
            }
            HlaInput::Calls { from, session_id, calls } => {
                for call in calls {
                    if self.exchange.is_served(from, session_id) {
                        self.serve_call(from, call, effects);
                        self.finish_request(from);
                    }
                }
            }
            HlaInput::Receipt { federate, session_id } => self.exchange.note_receipt(federate, session_id),
            HlaInput::Join(join) => self.join(&join),
            HlaInput::Complete => {
                self.exchange.gate.note_everyone_came();
                self.points.note_everyone_came(&mut self.exchange.federates);
            }
            HlaInput::Leave { federate, resigned } => self.leave(federate, resigned, effects),
            HlaInput::Remove(federate) => {
                self.exchange.remove(federate);
                self.exchange.update();
                self.points.note_removal(federate, &mut self.exchange.federates);
                // An execution outlives its federates, and those that come next are bound by nothing that they did.
                if matches!(self.routing, Routing::Model(_)) && self.exchange.federates.len() == 0 {
                    self.exchange.time.restart();
                }
            }
        }
        self.exchange.update();
        self.exchange.post_reports(effects);
    }

    fn settle(&mut self, effects: &mut impl Effects) {
        if self.has_aborted {
            return;
        }
        let mut deadlock = None;
        if self.deadline().is_some() {
            let uptime = effects.now().uptime;
            for starter in self.exchange.gate.take_silent(uptime) {
                self.routing.start(starter, &mut self.exchange);
            }
            self.exchange.update();
            self.exchange.time.broadcast(uptime, &mut self.exchange.federates);
            deadlock = self.check_deadlocks(uptime);
        }
        if let Routing::Model(services) = &mut self.routing {
            services.report_time_switches(&mut self.exchange);
        }
        match self.exchange.broken_guarantee().map(Failure::Internal).or(deadlock) {
            Some(failure) => {
                self.has_aborted = true;
                effects.send(Mail::Federation(ToFederation::Abort(failure)));
            }
            None => self.exchange.flush(effects),
        }
    }

    fn deadline(&self) -> Option<Duration> {
        let deadlines = [self.exchange.time.deadline(), self.exchange.gate.deadline(), self.deadlocks.deadline()];
        deadlines.into_iter().flatten().min().filter(|_| !self.has_aborted)
    }

    fn describe(&self, snapshot: &mut Snapshot) {
        status::describe(&self.exchange, &self.points, snapshot);
    }
}
