//! From the first byte to the end of the initial clock synchronisation.

use std::sync::Arc;
use std::time::Duration;

use subtle::ConstantTimeEq;
use tagline_config::ClockSyncMode;
use tagline_protocol::FederateId;
use tagline_protocol::lf::auth::{self, Nonce};
use tagline_protocol::lf::{ClockSync, FromFederate, Neighbours, Rejection, ToFederate};

use super::{Phase, ProtocolError, Session, Trailer};
use tagline_core::Effects;
use tagline_core::messages::{Declaration, SessionEvent};

#[derive(Clone, Debug)]
pub enum Step {
    /// Under `auth`.
    Nonce,
    Proof {
        federate: FederateId,
    },
    Hello {
        authenticated: Option<FederateId>,
    },
    /// The Federation is deciding whether the id is free.
    Admission(FederateId),
    Neighbours {
        acked: Duration,
    },
    ClockMode {
        neighbours: Arc<Neighbours>,
        round_trip: Duration,
    },
    ClockRound {
        declaration: Declaration,
        left: u32,
        asked: Duration,
    },
}

impl Step {
    /// What the federate still owed, for when it goes no further.
    pub fn unfinished(&self) -> &'static str {
        match self {
            Self::Nonce | Self::Hello { .. } | Self::Admission(_) => "before it identified itself",
            Self::Proof { .. } => "during authentication",
            Self::Neighbours { .. } | Self::ClockMode { .. } => "before it declared its neighbours",
            Self::ClockRound { .. } => {
                "during clock synchronisation (exchanges-per-interval must equal the number compiled into it)"
            }
        }
    }
}

impl Session {
    pub(super) fn shake(
        &mut self,
        step: Step,
        frame: FromFederate<'_>,
        effects: &mut impl Effects,
    ) -> Result<(), ProtocolError> {
        let settings = self.settings.clone();
        let secret = settings.secret();
        let nonce: Nonce = std::array::from_fn(|index| self.nonce[index]);
        let next = match (step, frame) {
            (Step::Nonce, FromFederate::Nonce { federate, nonce: theirs }) => {
                self.write(ToFederate::Challenge { nonce, mac: auth::rti_mac(secret, federate, theirs) });
                Step::Proof { federate }
            }
            (Step::Nonce, FromFederate::Hello { .. }) => {
                return Err(ProtocolError::new(
                    Rejection::BAD_MAC,
                    "it did not authenticate, and this RTI runs with -a",
                ));
            }
            (Step::Proof { federate }, FromFederate::Proof(mac)) => {
                if !bool::from(mac.ct_eq(&auth::federate_mac(secret, nonce))) {
                    return Err(ProtocolError::new(
                        Rejection::BAD_MAC,
                        "its MAC is wrong, so it has another federation id",
                    ));
                }
                Step::Hello { authenticated: Some(federate) }
            }
            (Step::Proof { .. }, FromFederate::Reject(_)) => {
                return Err(ProtocolError::new(
                    Rejection::BAD_MAC,
                    "it rejected our MAC, so it has another federation id",
                ));
            }
            (Step::Hello { authenticated: None }, FromFederate::Nonce { .. }) => {
                return Err(ProtocolError::new(
                    Rejection::AUTHENTICATION_OFF,
                    "it authenticates, and this RTI runs without -a",
                ));
            }
            (Step::Hello { authenticated }, FromFederate::Hello { federate, federation, transient }) => {
                if !bool::from(federation.ct_eq(secret)) {
                    return Err(ProtocolError::new(Rejection::WRONG_FEDERATION, "it gave another federation id (-i)"));
                }
                if let Some(other) = authenticated.filter(|&other| other != federate) {
                    let reason = format!("it authenticated as federate {other} and then claimed id {federate}");
                    return Err(ProtocolError::new(Rejection::BAD_MAC, reason));
                }
                self.check_time_model(false)?;
                self.check_id(federate, "it claimed to be")?;
                self.tell(SessionEvent::Claim { federate, transient }, effects);
                Step::Admission(federate)
            }
            (Step::Neighbours { acked }, FromFederate::Neighbours(neighbours)) => {
                let upstream = neighbours.upstream.iter().map(|(federate, _)| federate);
                upstream.chain(&neighbours.downstream).try_for_each(|&id| self.check_id(id, "it is connected to"))?;
                Step::ClockMode { neighbours: Arc::new(neighbours), round_trip: effects.now().uptime - acked }
            }
            (Step::ClockMode { neighbours, round_trip }, FromFederate::ClockSync(clock)) => {
                let syncs = clock != ClockSync::Off && settings.clock.sync != ClockSyncMode::Off;
                let rounds = if syncs { settings.clock.exchanges } else { 0 };
                self.next_round(Declaration { neighbours, clock, round_trip }, rounds, effects);
                return Ok(());
            }
            (Step::ClockRound { mut declaration, left, asked }, FromFederate::ClockT3(_)) => {
                let now = effects.now();
                self.write(ToFederate::ClockT4(now.wall_ns));
                self.trailer = Trailer::UpperHalf(2);
                declaration.round_trip = declaration.round_trip.min(now.uptime - asked);
                self.next_round(declaration, left - 1, effects);
                return Ok(());
            }
            (step, frame) => {
                return Err(ProtocolError::unexpected(format!("it sent {} {}", frame.name(), step.unfinished())));
            }
        };
        self.phase = Phase::Handshake(Box::new(next));
        Ok(())
    }

    fn next_round(&mut self, declaration: Declaration, left: u32, effects: &mut impl Effects) {
        if left == 0 {
            self.tell(SessionEvent::Declared(declaration), effects);
            self.phase = Phase::Joined;
        } else {
            let now = effects.now();
            self.write(ToFederate::ClockT1(now.wall_ns));
            self.phase = Phase::Handshake(Box::new(Step::ClockRound { declaration, left, asked: now.uptime }));
        }
    }

    #[inline]
    pub(super) fn check_id(&self, id: FederateId, what: &str) -> Result<(), ProtocolError> {
        let count = self.settings.federates;
        if id.0 < count {
            return Ok(());
        }
        let reason = format!("{what} federate {id}, but this RTI expects {count} federates (-n), numbered from 0");
        Err(ProtocolError::new(Rejection::ID_OUT_OF_RANGE, reason))
    }
}
