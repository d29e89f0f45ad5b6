//! From a stock federate's first byte to the end of the initial clock synchronisation.

use std::sync::Arc;
use std::time::Duration;

use subtle::ConstantTimeEq;
use tagline_config::{ClockSyncMode, Settings};
use tagline_core::Effects;
use tagline_core::messages::{Declaration, SessionEvent};
use tagline_protocol::lf::auth::{self, Nonce};
use tagline_protocol::lf::{FromFederate, Rejection, ToFederate};
use tagline_protocol::{ClockSync, FederateId, Neighbours};

use super::{ProtocolError, check_id, write};
use crate::codec::Context;

/// What the handshake waits for. Times are uptimes.
#[derive(Clone, Debug)]
pub enum Handshake {
    /// Under `auth`, the federate's challenge.
    Nonce,
    /// Its answer to ours.
    Proof { federate: FederateId },
    /// Its id and the federation's.
    Hello { authenticated: Option<FederateId> },
    /// The Federation's word that the id is free.
    Admission(FederateId),
    /// Its connections.
    Neighbours { acked: Duration },
    /// Whether it synchronises its clock.
    ClockMode { neighbours: Arc<Neighbours>, rtt: Duration },
    /// Its answer to a clock reading, with `left` rounds to go after this one.
    ClockRound { declaration: Declaration, left: u32, asked: Duration },
}

impl Handshake {
    pub fn new(settings: &Settings) -> Self {
        if settings.auth { Self::Nonce } else { Self::Hello { authenticated: None } }
    }

    pub fn awaits_admission(&self) -> bool {
        matches!(self, Self::Admission(_))
    }

    pub fn awaits_neighbours(&self) -> bool {
        matches!(self, Self::Neighbours { .. })
    }

    /// Completes a sentence about a federate that went no further.
    pub fn describe(&self) -> &'static str {
        match self {
            Self::Nonce | Self::Hello { .. } | Self::Admission(_) => "before it identified itself",
            Self::Proof { .. } => "during authentication",
            Self::Neighbours { .. } | Self::ClockMode { .. } => "before it declared its neighbours",
            Self::ClockRound { .. } => {
                "during clock synchronisation (exchanges-per-interval must equal the number compiled into it)"
            }
        }
    }

    /// The id that the federate claimed is its own.
    pub fn admit(&mut self, context: &mut Context, effects: &impl Effects) {
        if let Self::Admission(federate) = *self {
            *self = Self::Neighbours { acked: effects.now().uptime };
            context.federate = Some(federate);
            write(ToFederate::Ack, context);
        }
    }

    /// Takes one frame. The last gives all that the federate has declared.
    pub fn step(
        &mut self,
        frame: FromFederate<'_>,
        context: &mut Context,
        effects: &mut impl Effects,
    ) -> Result<Option<Declaration>, ProtocolError> {
        let settings = context.settings.clone();
        let nonce: Nonce = std::array::from_fn(|index| context.nonce[index]);
        let bad_mac = |reason| Err(ProtocolError::new(Rejection::BAD_MAC, reason));
        *self = match (self.clone(), frame) {
            (Self::Nonce, FromFederate::Nonce { federate, nonce: theirs }) => {
                write(
                    ToFederate::Challenge { nonce, mac: auth::rti_mac(settings.secret(), federate, theirs) },
                    context,
                );
                Self::Proof { federate }
            }
            (Self::Nonce, FromFederate::Hello { .. }) => {
                return bad_mac("it did not authenticate, and this RTI runs with -a");
            }
            (Self::Proof { federate }, FromFederate::Proof(mac)) => {
                if !bool::from(mac.ct_eq(&auth::federate_mac(settings.secret(), nonce))) {
                    return bad_mac("its MAC is wrong, so it has another federation id");
                }
                Self::Hello { authenticated: Some(federate) }
            }
            (Self::Proof { .. }, FromFederate::Reject(_)) => {
                return bad_mac("it rejected our MAC, so it has another federation id");
            }
            (Self::Hello { authenticated: None }, FromFederate::Nonce { .. }) => {
                let reason = "it authenticates, and this RTI runs without -a";
                return Err(ProtocolError::new(Rejection::AUTHENTICATION_OFF, reason));
            }
            (Self::Hello { authenticated }, FromFederate::Hello { federate, federation, transient }) => {
                check_claim(federate, federation, authenticated, context)?;
                context.notify(SessionEvent::Claim { federate, transient }, effects);
                Self::Admission(federate)
            }
            (Self::Neighbours { acked }, FromFederate::Neighbours(neighbours)) => {
                let upstream = neighbours.upstream.iter().map(|(federate, _)| federate);
                for &neighbour in upstream.chain(&neighbours.downstream) {
                    check_id(neighbour, "it is connected to", &settings)?;
                }
                Self::ClockMode { neighbours: Arc::new(neighbours), rtt: effects.now().uptime - acked }
            }
            (Self::ClockMode { neighbours, rtt }, FromFederate::ClockSync(clock)) => {
                let syncs = clock != ClockSync::Off && settings.clock.sync != ClockSyncMode::Off;
                let rounds = if syncs { settings.clock.exchanges } else { 0 };
                let declaration = Declaration { neighbours, clock, round_trip: rtt };
                return Ok(self.begin_round(declaration, rounds, context, effects));
            }
            (Self::ClockRound { mut declaration, left, asked }, FromFederate::ClockT3(_)) => {
                let now = effects.now();
                write(ToFederate::ClockT4(now.wall_ns), context);
                declaration.round_trip = declaration.round_trip.min(now.uptime - asked);
                return Ok(self.begin_round(declaration, left, context, effects));
            }
            (_, frame) => return Err(format!("it sent {} {}", frame.name(), self.describe()).into()),
        };
        Ok(None)
    }

    /// Begins the first of `rounds`, or gives the declaration back if there are none.
    fn begin_round(
        &mut self,
        declaration: Declaration,
        rounds: u32,
        context: &mut Context,
        effects: &impl Effects,
    ) -> Option<Declaration> {
        if rounds == 0 {
            return Some(declaration);
        }
        let now = effects.now();
        write(ToFederate::ClockT1(now.wall_ns), context);
        *self = Self::ClockRound { declaration, left: rounds - 1, asked: now.uptime };
        None
    }
}

fn check_claim(
    federate: FederateId,
    federation: &[u8],
    authenticated: Option<FederateId>,
    context: &Context,
) -> Result<(), ProtocolError> {
    if !bool::from(federation.ct_eq(context.settings.secret())) {
        return Err(ProtocolError::new(Rejection::WRONG_FEDERATION, "it gave another federation id (-i)"));
    }
    if let Some(other) = authenticated.filter(|&other| other != federate) {
        let reason = format!("it authenticated as federate {other} and then claimed id {federate}");
        return Err(ProtocolError::new(Rejection::BAD_MAC, reason));
    }
    context.check_time_model(false)?;
    check_id(federate, "it claimed to be", &context.settings)
}
