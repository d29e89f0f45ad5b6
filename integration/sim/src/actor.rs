//! One of the RTI's machines, in place of the actix actor that runs it.

use std::fmt::{self, Debug, Write};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::OnceLock;

use tagline_core::Machine;

use crate::mailboxes::Mailboxes;

/// A machine, and whether it is owed a call of `settle`.
#[derive(Clone)]
pub struct Actor<M> {
    machine: M,
    unsettled: bool,
    /// Of the machine's `Debug` text, which is costly and seldom changes.
    fingerprint: OnceLock<u64>,
}

impl<M: Machine> Actor<M> {
    pub fn new(machine: M) -> Self {
        Self { machine, unsettled: false, fingerprint: OnceLock::new() }
    }

    pub fn machine(&self) -> &M {
        &self.machine
    }

    pub fn machine_mut(&mut self) -> &mut M {
        self.fingerprint.take();
        &mut self.machine
    }

    pub fn handle(&mut self, input: M::Input, mailboxes: &mut Mailboxes) {
        self.unsettled = true;
        self.machine_mut().handle(input, mailboxes);
    }

    pub fn wants_to_settle(&self, mailboxes: &Mailboxes) -> bool {
        self.unsettled || self.machine.deadline().is_some_and(|due| due <= mailboxes.uptime)
    }

    pub fn settle(&mut self, mailboxes: &mut Mailboxes) {
        self.unsettled = false;
        self.machine_mut().settle(mailboxes);
    }
}

impl<M: Debug> Hash for Actor<M> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.unsettled, self.fingerprint.get_or_init(|| fingerprint(&self.machine))).hash(state);
    }
}

/// Hashes a value by its `Debug` text, so that the machines need derive nothing for the model checker's sake.
pub fn fingerprint(value: &impl Debug) -> u64 {
    let mut text = String::with_capacity(1 << 13);
    write!(text, "{value:?}").unwrap_or_else(|fmt::Error| unreachable!("a string takes any text"));
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    hasher.finish()
}
