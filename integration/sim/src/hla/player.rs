//! A federate that asks for things at random, through the shipped client.

use std::collections::VecDeque;

use fastrand::Rng;
use tagline_client::hla::{Advance, Callback, Core, Request, Serial, Time};
use tagline_protocol::FederateId;

pub const TOPICS: [&str; 2] = ["a", "b"];
pub const ADVANCES: [Advance; 5] =
    [Advance::Time, Advance::TimeAvailable, Advance::NextMessage, Advance::NextMessageAvailable, Advance::Flush];

pub struct Player {
    pub name: String,
    pub id: FederateId,
    pub core: Core,
    /// What it asks before and after its random requests, each once it waits for nothing.
    opening: VecDeque<Request>,
    moves_left: u32,
    ending: VecDeque<Request>,
    retractable: Vec<(Serial, Time)>,
    /// On the wire, each way. `None` stands for a receipt that is due.
    pub outbound: VecDeque<Request>,
    pub inbound: VecDeque<Option<Callback>>,
    pub serials_read: Serial,
    pub paused: bool,
}

impl Player {
    pub fn new(name: String, id: FederateId, opening: VecDeque<Request>, moves: u32) -> Self {
        Self {
            name,
            id,
            core: Core::new(u32::MAX),
            opening,
            moves_left: moves,
            ending: [Request::DisableRegulation, Request::Achieve("end".into()), Request::DisableConstraint].into(),
            retractable: Vec::new(),
            outbound: VecDeque::new(),
            inbound: VecDeque::new(),
            serials_read: 0,
            paused: false,
        }
    }

    /// Makes a request, unless it has to wait. The client turns the illegal ones down.
    pub fn play(&mut self, started: bool, rng: &mut Rng) -> bool {
        let waiting = self.core.is_waiting();
        if self.opening.is_empty() && self.moves_left > 0 && (!waiting || started && rng.u8(..8) == 0) {
            self.moves_left -= 1;
            let request = self.random_request(rng);
            let timestamp = if let Request::Send { time, .. } = request { time } else { None };
            let regulates = self.core.promise().is_some();
            if request == Request::DisableRegulation {
                self.retractable.clear();
            }
            self.retractable.extend(self.core.request(request).ok().zip(timestamp.filter(|_| regulates)));
        } else if !waiting && let Some(request) = self.opening.pop_front().or_else(|| self.ending.pop_front()) {
            drop(self.core.request(request));
        } else {
            return false;
        }
        self.outbound.extend(self.core.drain_requests());
        true
    }

    fn random_request(&mut self, rng: &mut Rng) -> Request {
        let topic = String::from(TOPICS[rng.usize(..TOPICS.len())]);
        // Times are close together, so that bounds are often met exactly.
        let soon = |from: Time, rng: &mut Rng| from + if rng.bool() { 0 } else { rng.u64(..8) };
        match rng.u8(..40) {
            0 => Request::DisableRegulation,
            1 => Request::DisableConstraint,
            2 | 3 => Request::EnableRegulation(rng.u64(..4)),
            4 | 5 => Request::EnableConstraint,
            6 => Request::SetLookahead(rng.u64(..6)),
            7 => Request::SetAsynchronousDelivery(rng.bool()),
            8 => Request::Unsubscribe(topic),
            9 => Request::Subscribe(topic),
            10 | 11 => Request::QueryBounds,
            12..15 => {
                self.retractable.pop().map_or(Request::QueryBounds, |(serial, time)| Request::Retract { serial, time })
            }
            15..28 => {
                let time = soon(self.core.promise().unwrap_or(0), rng);
                Request::Send { topic, time: (rng.u8(..8) > 0).then_some(time), payload: vec![0; rng.usize(..400)] }
            }
            _ => Request::Advance { kind: ADVANCES[rng.usize(..ADVANCES.len())], time: soon(self.core.time(), rng) },
        }
    }

    pub fn has_finished(&self) -> bool {
        self.ending.is_empty() && !self.core.is_waiting() && self.outbound.is_empty()
    }
}
