//! Estimates who held up whom, in one pass and with a fixed amount of memory for each federate and connection.
//!
//! A wait lasts from a federate's last report to the grant that it needed, less any time in which the
//! clock had not reached that tag. Under a PTAG it goes on until each message or ABS for that tag.
//! It is put down to the upstream whose signal ended it. The part during which that upstream was
//! itself waiting passes on to whoever held that one.

use std::collections::{BTreeSet, VecDeque};
use std::ops::RangeInclusive;

use tagline_core::status::CLOCK_SLACK_NS;
use tagline_protocol::{FederateId, Kind, Record, Tag};

use super::{Recording, Selection};

/// How many of the reports before a grant are searched for the one that allowed it.
const RECENT_REPORTERS: usize = 64;

pub struct Holdups {
    pub accounts: Vec<Account>,
    /// Waits for other tags do not count.
    window: RangeInclusive<Tag>,
    /// As (to, from).
    connections: BTreeSet<(FederateId, FederateId)>,
    /// Who has reported, and when, the latest last.
    reporters: VecDeque<(FederateId, i64)>,
}

#[derive(Clone)]
pub struct Account {
    pub waited_ns: i64,
    /// Summed over all whom it held.
    pub held_others_ns: i64,
    waiting_since: Option<i64>,
    /// The tag of its PTAG, and since when it has had no input or output for it.
    inside: Option<(Tag, i64)>,
    wanted: Tag,
    last_net: Tag,
    covered: Tag,
    outruns_clock: bool,
    /// When its last wait ended, and who had the greater part in it.
    last_holdup: Option<(i64, FederateId)>,
}

/// A wait that has ended.
pub struct Holdup {
    pub waiter: FederateId,
    pub since_ns: i64,
    pub wanted: Tag,
    pub holder: FederateId,
}

impl Holdups {
    pub fn new(recording: &Recording, selection: &Selection) -> Self {
        let (federates, window) = (recording.federates(), selection.window.clone());
        let account = Account {
            waited_ns: 0,
            held_others_ns: 0,
            waiting_since: None,
            inside: None,
            wanted: Tag::FOREVER,
            last_net: Tag::NEVER,
            covered: Tag::NEVER,
            outruns_clock: recording.unit().is_hla(),
            last_holdup: None,
        };
        Self { accounts: vec![account; federates], window, connections: BTreeSet::new(), reporters: VecDeque::new() }
    }

    /// Must see every record, in order. Returns the wait that this one ends.
    #[inline]
    pub fn follow(
        &mut self,
        federate: FederateId,
        &Record { kind, tag, peer, wall_ns, .. }: &Record,
    ) -> Option<Holdup> {
        let account = &mut self.accounts[federate.index()];
        match kind {
            Kind::Net | Kind::Advance => {
                let passed = std::mem::replace(&mut account.last_net, tag);
                account.outruns_clock |= passed < tag && passed.time_ns() > wall_ns.saturating_add(CLOCK_SLACK_NS);
                (account.wanted, account.waiting_since) = (tag, (tag > account.covered).then_some(wall_ns));
            }
            Kind::Ltc => {
                account.outruns_clock |= tag.time_ns() > wall_ns.saturating_add(CLOCK_SLACK_NS);
                account.waiting_since = account.waiting_since.map(|_| wall_ns);
            }
            Kind::MessageOut if tag > account.covered => account.wanted = account.wanted.min(tag),
            Kind::Tag | Kind::Ptag | Kind::Grant => {
                account.covered = account.covered.max(tag);
                account.inside = (kind == Kind::Ptag).then_some((tag, wall_ns));
                let (asked_ns, wanted) = (account.waiting_since.take_if(|_| tag >= account.wanted)?, account.wanted);
                let since_ns = self.due_since(federate, wanted, asked_ns, wall_ns)?;
                let releaser = self.releaser(federate, since_ns, wall_ns)?;
                return Some(self.charge(federate, wanted, releaser, since_ns, wall_ns));
            }
            Kind::MessageIn | Kind::AbsentIn => {
                account.inside = account.inside.map(|(inside, _)| (inside, wall_ns));
                let receiver = peer?;
                let (_, idle_ns) =
                    self.accounts[receiver.index()].inside.as_mut().filter(|(inside, _)| *inside == tag)?;
                let idle_ns = std::mem::replace(idle_ns, wall_ns);
                let since_ns = self.due_since(receiver, tag, idle_ns, wall_ns)?;
                return Some(self.charge(receiver, tag, federate, since_ns, wall_ns));
            }
            Kind::Connection => self.connections.extend(peer.map(|from| (federate, from))),
            _ => {}
        }
        if matches!(kind, Kind::Net | Kind::Ltc | Kind::Advance | Kind::Resign | Kind::FailedIn) {
            if self.reporters.back().is_some_and(|&(last, _)| last == federate) {
                self.reporters.pop_back();
            } else if self.reporters.len() == RECENT_REPORTERS {
                self.reporters.pop_front();
            }
            self.reporters.push_back((federate, wall_ns));
        }
        None
    }

    /// When a wait for `wanted` began to count, if it did before it ended.
    fn due_since(&self, waiter: FederateId, wanted: Tag, asked_ns: i64, granted_ns: i64) -> Option<i64> {
        let outruns_clock = self.accounts[waiter.index()].outruns_clock;
        let since_ns = if outruns_clock { asked_ns } else { asked_ns.max(wanted.time_ns()) };
        (since_ns < granted_ns && !wanted.is_forever() && self.window.contains(&wanted)).then_some(since_ns)
    }

    fn charge(
        &mut self,
        waiter: FederateId,
        wanted: Tag,
        releaser: FederateId,
        since_ns: i64,
        granted_ns: i64,
    ) -> Holdup {
        let earlier = self.accounts[releaser.index()].last_holdup.filter(|&(_, holder)| holder != waiter);
        let (free_ns, earlier_holder) = earlier.unwrap_or((since_ns, releaser));
        let free_ns = free_ns.clamp(since_ns, granted_ns);
        let shares =
            [(free_ns.saturating_sub(since_ns), earlier_holder), (granted_ns.saturating_sub(free_ns), releaser)];
        for (share_ns, holder) in shares {
            let held = &mut self.accounts[holder.index()].held_others_ns;
            *held = held.saturating_add(share_ns);
        }
        let (_, holder) = shares[0].max(shares[1]);
        let account = &mut self.accounts[waiter.index()];
        account.waited_ns = account.waited_ns.saturating_add(granted_ns.saturating_sub(since_ns));
        account.last_holdup = Some((granted_ns, holder));
        Holdup { waiter, since_ns, wanted, holder }
    }

    /// The last to report, unless a direct upstream did so about as late.
    fn releaser(&self, waiter: FederateId, since_ns: i64, granted_ns: i64) -> Option<FederateId> {
        let others = self.reporters.iter().rev().filter(|&&(reporter, _)| reporter != waiter);
        let &(last, last_ns) = others.clone().next().filter(|&&(_, reported_ns)| reported_ns >= since_ns)?;
        // Reports that are read in one turn of the RTI are closer to each other than a grant is to them.
        let turn_ns = granted_ns.saturating_sub(last_ns).saturating_mul(4);
        let same_turn = others.take_while(|&&(_, at_ns)| at_ns >= since_ns.max(last_ns.saturating_sub(turn_ns)));
        let mut candidates = same_turn.map(|&(reporter, _)| reporter);
        Some(candidates.find(|&reporter| self.connections.contains(&(waiter, reporter))).unwrap_or(last))
    }
}
