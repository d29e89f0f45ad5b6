//! From a native client's `hello` to its `welcome`.

use std::sync::Arc;
use std::time::Duration;

use subtle::ConstantTimeEq;
use tagline_core::Effects;
use tagline_core::messages::{Declaration, SessionEvent};
use tagline_core::topology::Ports;
use tagline_protocol::lf::auth::Mac;
use tagline_protocol::native::auth::{self, Nonce};
use tagline_protocol::native::resume::{Resume, SessionClaim};
use tagline_protocol::native::{self, Extras, FromClient, Join, Role, Route, ToClient, quotable};
use tagline_protocol::{ClockSync, Dependencies};

use super::welcome::welcome;
use super::{max_payload, write};
use crate::ResumeRequest;
use crate::codec::Context;

/// What the handshake waits for.
#[derive(Clone, Debug)]
pub enum Handshake {
    Hello,
    /// The answer to the challenge that was sent at this uptime.
    Join {
        asked: Duration,
    },
    /// The answer to the challenge, from a client that has a session.
    Resume,
    /// The word that no other connection has the session. A client that has yet to hear of its join sends that again.
    Lookup(Box<(ResumeRequest, Option<Admission>)>),
    /// The Federation's word that the name is free.
    Admission(Admission),
}

/// What a client has said that has shown the secret.
#[derive(Clone, Debug)]
pub struct Admission {
    pub name: String,
    pub role: Role,
    pub extras: Extras,
    /// Its challenge to us.
    nonce: Nonce,
    rtt: Duration,
}

impl Handshake {
    /// Takes one frame.
    pub fn step(
        &mut self,
        frame: FromClient<'_>,
        context: &mut Context,
        effects: &mut impl Effects,
    ) -> Result<(), String> {
        match (&*self, frame) {
            (Self::Hello, FromClient::Hello { version, federation }) => {
                check_hello(version, federation, context)?;
                write(&ToClient::Challenge(context.nonce), context);
                *self = Self::Join { asked: effects.now().uptime };
            }
            (Self::Hello, FromClient::Reconnect { version, federation }) => {
                check_hello(version, federation, context)?;
                write(&ToClient::Challenge(context.nonce), context);
                *self = Self::Resume;
            }
            (Self::Resume, FromClient::Resume(resume)) => {
                let Resume { session, received, nonce, proof, route } = *resume;
                check_proof(
                    proof,
                    auth::resume_proof(context.settings.secret(), context.nonce, nonce, session, received),
                )?;
                *self = Self::Lookup(Box::new((request(session, received, nonce, route, context), None)));
            }
            (&Self::Join { asked }, FromClient::Join(join)) => {
                let Join { name, nonce, proof, role, extras } = *join;
                check_proof(proof, auth::client_proof(context.settings.secret(), context.nonce, nonce, &name))?;
                context.check_time_model(role == Role::Hla)?;
                let admission = Admission { name, role, extras, nonce, rtt: effects.now().uptime - asked };
                let may_resume = !context.settings.limits.resume_window.is_zero() && !context.is_local(extras.route);
                match extras.session.filter(|_| may_resume) {
                    Some(session) => {
                        let request = request(session, 0, nonce, extras.route, context);
                        *self = Self::Lookup(Box::new((request, Some(admission))));
                    }
                    None => self.claim_name(admission, context, effects),
                }
            }
            (Self::Hello, _) => return Err("its first frame was not `hello`".into()),
            (Self::Resume, _) => return Err("its second frame was not `resume`".into()),
            _ => return Err("its second frame was not `join`".into()),
        }
        Ok(())
    }

    /// Asks the Federation for the client's name.
    pub fn claim_name(&mut self, admission: Admission, context: &Context, effects: &mut impl Effects) {
        context.notify(SessionEvent::ClaimName(admission.name.clone()), effects);
        *self = Self::Admission(admission);
    }
}

fn check_proof(proof: Mac, expected: Mac) -> Result<(), String> {
    if !bool::from(proof.ct_eq(&expected)) {
        return Err("its proof is wrong, so it has another secret".into());
    }
    Ok(())
}

fn request(
    session: SessionClaim,
    received: u64,
    nonce: Nonce,
    route: Option<Route>,
    context: &Context,
) -> ResumeRequest {
    let proof = auth::server_proof(context.settings.secret(), context.nonce, nonce);
    ResumeRequest { session, received, proof, is_direct: context.is_direct(route) }
}

impl Admission {
    /// Its name is its own. That is all that a native client needs to be ready for the start.
    pub fn welcome(&self, ports: &Ports, context: &mut Context, effects: &mut impl Effects) -> Result<(), String> {
        if let Role::Tags(dependencies) = &self.role {
            if !self.extras.declares_ports {
                check_port_names(dependencies, ports)?;
            }
            let is_transient = context.federate.is_some_and(|id| context.settings.native_transients.contains(&id.0));
            if is_transient && !self.extras.may_start_late {
                return Err("it is transient, and its client library is too old for that; upgrade it".into());
            }
            if self.extras.iterates {
                context.notify(SessionEvent::Iterates, effects);
            }
            let neighbours = Arc::new(ports.neighbours());
            let declaration = Declaration { neighbours, clock: ClockSync::Off, round_trip: self.rtt };
            context.notify(SessionEvent::Declared(declaration), effects);
            context.notify(SessionEvent::ProposeNative(dependencies.clone()), effects);
        }
        let proof = auth::server_proof(context.settings.secret(), context.nonce, self.nonce);
        let mut welcome = welcome(&context.settings, ports, proof, max_payload(context));
        if context.settings.shared_memory && context.settings.tls.is_none() && context.is_local(self.extras.route) {
            let key = auth::shared_memory_key(context.settings.secret(), context.nonce, self.nonce);
            context.shared_memory_key = Some(Box::new(key));
            welcome.shared_memory = true;
        }
        write(&ToClient::Welcome(Box::new(welcome)), context);
        Ok(())
    }
}

fn check_hello(version: u32, federation: &str, context: &Context) -> Result<(), String> {
    if version != native::VERSION {
        return Err(format!("it speaks protocol version {version}, and this RTI speaks {}", native::VERSION));
    }
    if federation != context.settings.federation {
        return Err(format!("this RTI has no federation {:?}", quotable(federation)));
    }
    Ok(())
}

/// A misspelt input would let an output be declared absent too early.
fn check_port_names(dependencies: &Dependencies, ports: &Ports) -> Result<(), String> {
    let is_input = |name: &&String| ports.inputs.iter().any(|(port, _)| port == *name);
    let unknown_output = dependencies.keys().find(|name| !ports.outputs.contains_key(*name));
    match unknown_output.or_else(|| dependencies.values().flatten().find(|name| !is_input(name))) {
        Some(name) => Err(format!("it declared port {:?}, which no connection names", quotable(name))),
        None => Ok(()),
    }
}
