//! From a native client's `hello` to its `welcome`.

use std::sync::Arc;
use std::time::Duration;

use subtle::ConstantTimeEq;
use tagline_core::Effects;
use tagline_core::messages::{Declaration, SessionEvent};
use tagline_core::topology::Ports;
use tagline_protocol::native::auth::{self, Nonce};
use tagline_protocol::native::{self, Extras, FromClient, Join, Role, ToClient, quotable};
use tagline_protocol::{ClockSync, Dependencies};

use super::welcome::welcome;
use super::{max_payload, write};
use crate::codec::Context;

/// What the handshake waits for.
#[derive(Clone, Debug)]
pub enum Handshake {
    Hello,
    /// The answer to the challenge that was sent at this uptime.
    Join {
        asked: Duration,
    },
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
            (&Self::Join { asked }, FromClient::Join(join)) => {
                let Join { name, nonce, proof, role, extras } = *join;
                let expected = auth::client_proof(context.settings.secret(), context.nonce, nonce, &name);
                if !bool::from(proof.ct_eq(&expected)) {
                    return Err("its proof is wrong, so it has another secret".into());
                }
                context.check_time_model(role == Role::Hla)?;
                context.notify(SessionEvent::ClaimName(name.clone()), effects);
                *self = Self::Admission(Admission { name, role, extras, nonce, rtt: effects.now().uptime - asked });
            }
            (Self::Hello, _) => return Err("its first frame was not `hello`".into()),
            _ => return Err("its second frame was not `join`".into()),
        }
        Ok(())
    }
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
