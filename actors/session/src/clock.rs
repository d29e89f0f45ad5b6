//! The Clock actor's logic: runtime clock synchronisation over UDP.
//!
//! A round is T1 out, T3 back, then T4 and a probe out. Each federate has its own round, so one that
//! is slow or gone delays no other.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;
use tagline_core::messages::ToClock;

use tagline_protocol::FederateId;
use tagline_protocol::lf::FromFederate;

/// A new T1 would spoil a round that is merely slow, so an unanswered one gets this long.
const PATIENCE: Duration = Duration::from_millis(250);

#[derive(Debug)]
struct Follower {
    address: SocketAddr,
    start_ns: i64,
    /// When its unanswered T1 was sent.
    asked: Option<Duration>,
}

/// The federates whose clocks are kept in step, and where each is in its round.
#[derive(Debug, Default)]
pub struct Rounds {
    followers: BTreeMap<FederateId, Follower>,
}

impl Rounds {
    /// Takes one piece of mail.
    pub fn handle(&mut self, input: ToClock) {
        match input {
            ToClock::Follow { federate, address, start_ns } => {
                self.followers.insert(federate, Follower { address, start_ns, asked: None })
            }
            ToClock::Forget(federate) => self.followers.remove(&federate),
        };
    }

    /// Whether there is nobody to keep in step.
    pub fn is_idle(&self) -> bool {
        self.followers.is_empty()
    }

    /// The addresses to send a T1 to in this period.
    pub fn begin(&mut self, now: tagline_core::Now) -> Vec<SocketAddr> {
        let due = |follower: &&mut Follower| {
            follower.start_ns <= now.wall_ns && follower.asked.is_none_or(|asked| asked + PATIENCE <= now.uptime)
        };
        let begin = |follower: &mut Follower| {
            follower.asked = Some(now.uptime);
            follower.address
        };
        self.followers.values_mut().filter(due).map(begin).collect()
    }

    /// Where to send T4 and the probe, if `datagram` is a T3 that we are waiting for.
    ///
    /// UDP is not authenticated, so the answer goes to the address that the federate gave over TCP.
    pub fn answer(&mut self, datagram: &[u8], sender: SocketAddr) -> Option<SocketAddr> {
        let Ok(Some((FromFederate::ClockT3(federate), _))) = FromFederate::decode(datagram, 0) else { return None };
        let follower = self.followers.get_mut(&federate).filter(|follower| follower.address.ip() == sender.ip())?;
        follower.asked.take().map(|_| follower.address)
    }
}
