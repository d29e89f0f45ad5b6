//! Who the RTI's memory is used for. This is the last line, behind back-pressure.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tagline_protocol::FederateId;
use tagline_protocol::native::hla::Message;

use super::HlaScheduler;
use crate::Effects;
use crate::messages::{Mail, ToFederation};

/// How many times `limits.backlog` may wait for its time when no sender can safely be slowed.
const OVERDRAFT: usize = 64;
/// About what an entry of any queue takes beside its text and payload.
pub const ENTRY_WEIGHT: usize = 64;

pub fn weight(message: &Message) -> usize {
    ENTRY_WEIGHT + message.sender.len() + message.topic.len() + message.payload.len()
}

/// The bytes that the RTI keeps for one sender. It outlives the sender if its messages do.
#[derive(Debug, Default)]
pub struct Account {
    own: AtomicUsize,
    everyones: Arc<AtomicUsize>,
}

impl Account {
    /// An empty account in the same federation.
    pub fn sibling(&self) -> Arc<Self> {
        Arc::new(Self { own: AtomicUsize::new(0), everyones: self.everyones.clone() })
    }

    /// Whether the federation is over `limit`, and this sender over its equal share of that.
    fn is_overdrawn(&self, limit: usize, senders: usize) -> bool {
        self.everyones.load(Relaxed) > limit && self.own.load(Relaxed) > limit / senders
    }

    pub fn charge(self: &Arc<Self>, bytes: usize) -> Charge {
        self.own.fetch_add(bytes, Relaxed);
        self.everyones.fetch_add(bytes, Relaxed);
        Charge { account: self.clone(), bytes }
    }
}

/// Refunded when dropped.
#[derive(Debug)]
pub struct Charge {
    account: Arc<Account>,
    bytes: usize,
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.account.own.fetch_sub(self.bytes, Relaxed);
        self.account.everyones.fetch_sub(self.bytes, Relaxed);
    }
}

impl HlaScheduler {
    /// Refusing the one message would leave a hole in what its receivers get, so the sender fails.
    /// It holds time back until the Federation has applied the failure policy.
    pub(super) fn expel_if_overdrawn(&mut self, federate: FederateId, effects: &mut impl Effects) -> bool {
        let limit = self.backlog_limit().saturating_mul(OVERDRAFT);
        if !self.seat(federate).is_some_and(|seat| seat.member.account.is_overdrawn(limit, self.present)) {
            return false;
        }
        let reason = format!(
            "its messages wait for times that their receivers cannot reach yet, and the RTI holds over {limit} bytes \
             of such messages ({OVERDRAFT} times limits.backlog)"
        );
        effects.send(Mail::Federation(ToFederation::Expel { federate, reason }));
        self.change(federate, |member| member.expelled = true);
        true
    }
}
