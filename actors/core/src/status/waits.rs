//! Who waits on whom, from the bounds, the topology and the stage of the run.

use tagline_protocol::{FederateId, Tag};

use super::{FederateState, FederateStatus, Reason, Snapshot, Stage, Wait, cycles};

/// Whether the run itself waits for it, to start or to stop.
pub fn is_awaited_by_rti(snapshot: &Snapshot, status: &FederateStatus) -> bool {
    match snapshot.stage {
        Stage::Gathering => matches!(status.state, FederateState::Missing | FederateState::Joining),
        Stage::Closing => false,
        _ => status.owes_vote || status.state == FederateState::Missing,
    }
}

/// Every wait that there is, or may be.
pub fn all(snapshot: &Snapshot) -> Vec<Wait> {
    let those = |pick: &dyn Fn(&FederateStatus) -> bool| -> Vec<FederateId> {
        snapshot.statuses().filter(|(_, status)| pick(status)).map(|(federate, _)| federate).collect()
    };
    let awaited = || those(&|status| is_awaited_by_rti(snapshot, status));
    match snapshot.stage {
        Stage::Gathering => {
            Wait::each_on_each(&those(&|status| status.state == FederateState::Ready), &awaited(), Reason::Start)
        }
        Stage::Voting(_) => {
            let voted = those(&|status| status.state == FederateState::Running && !status.owes_vote);
            // The answer of a federate that is not being read may be on its way.
            let unread = |wait: &&Wait| wait.reason == Reason::Backlog;
            let mut waits: Vec<_> = snapshot.waits.iter().filter(unread).copied().collect();
            let mut is_overloaded = vec![false; snapshot.federates.len()];
            for wait in &waits {
                // Otherwise its messages pile up because it waits for the result.
                is_overloaded[wait.on.index()] |=
                    snapshot[wait.waiter].owes_vote || snapshot[wait.on].session.unwritten_bytes > 0;
            }
            let voted: Vec<_> = voted.into_iter().filter(|voter| !is_overloaded[voter.index()]).collect();
            waits.extend(Wait::each_on_each(&voted, &awaited(), Reason::Vote));
            waits
        }
        Stage::Running | Stage::Stopping => while_running(snapshot),
        Stage::Closing => Vec::new(),
    }
}

/// The scheduler's own waits, those inside cycles, and one on each upstream that stands between anyone else and a grant.
fn while_running(snapshot: &Snapshot) -> Vec<Wait> {
    let mut waits = snapshot.waits.clone();
    cycles::add_waits(snapshot, &mut waits);
    let mut wants: Vec<_> = snapshot.federates.iter().map(|status| status.wants).collect();
    for &Wait { on, reason, .. } in &waits {
        let owing = &snapshot[on];
        match reason {
            // It has yet to begin, and needs no grant for that.
            Reason::Absent(_) if owing.wants.is_none() && owing.session.traffic.last_net == Tag::NEVER => {}
            // It can send the ABS as soon as it may enter that tag, whatever else it wants.
            Reason::Absent(tag) => wants[on.index()] = (owing.provisional.max(owing.granted) < tag).then_some(tag),
            // Reading needs no grant.
            Reason::Backlog if owing.session.unwritten_bytes > 0 => wants[on.index()] = None,
            _ => {}
        }
    }
    for wait in &waits {
        wants[wait.waiter.index()] = None;
    }
    for (waiter, wanted) in snapshot.topology.federates().zip(wants) {
        let Some(wanted) = wanted else { continue };
        let upstream = snapshot.topology.upstream(waiter).iter();
        waits.extend(upstream.filter_map(|edge| Wait::for_grant(snapshot, waiter, wanted, edge)));
    }
    waits
}
