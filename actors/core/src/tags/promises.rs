//! Holds federates to their NETs and LTCs. Each check returns the reason for which the sender is expelled.

use tagline_protocol::{Delay, FederateId, MessageHeader, Tag};

use super::run::Run;
use crate::messages::Report;
use crate::names::name;

/// For a federate that keeps its promises: nothing in `report` may come before its `earliest` tag.
///
/// A broken promise need not be late for its own receiver. But those further downstream have been granted on the
/// strength of it, and the receiver would be blamed for what it wrote next.
#[inline]
pub fn check<B>(from: FederateId, earliest: Tag, report: &Report, run: &Run<B>) -> Result<(), String> {
    let header = match report {
        &Report::Net(tag) if tag < earliest => return Err(describe("it announced an event", tag, earliest, run)),
        Report::Message(header) => header,
        Report::LargeMessage(message) => &message.0,
        _ => return Ok(()),
    };
    match run.topology.delay(from, header.destination).map(|delay| earliest.after(delay)) {
        Some(promised) if header.tag < promised => {
            Err(describe("it sent a message that arrives", header.tag, promised, run))
        }
        _ => Ok(()),
    }
}

/// For a message that its receiver's grant covers already. Three kinds are allowed.
#[cold]
pub fn check_late_message<B>(
    from: FederateId,
    MessageHeader { destination, tag, .. }: MessageHeader,
    delay: Delay,
    stop: Option<Tag>,
    run: &Run<B>,
) -> Result<(), String> {
    let sender = &run[from];
    let progress = &sender.progress;
    // The receiver is not told the stop tag until it has such messages.
    let is_from_shutdown = stop == Some(tag);
    // TypeScript runs its last tag a second time, after the LTC. With a timeout, we cannot know which tag is last.
    let repeats_last_tag = tag == progress.completed.after(delay) && progress.last_net <= progress.completed;
    // A physical connection beside a logical one differs only in that no delay is added. A C federate can have this
    // habit by chance, so the sender must also have kept its promise, or have shown by its LTCs that it is TypeScript.
    let is_physical = sender.has(|habits| habits.may_send_physical)
        && delay != Delay::NONE
        && (tag >= sender.earliest() || progress.confirms_every_tag);
    if is_from_shutdown || repeats_last_tag || is_physical {
        return Ok(());
    }
    Err(format!(
        "it sent a message at {} to {}, which its own reports had let advance to {}",
        run.elapsed(tag),
        name(&run.settings, destination),
        run.elapsed(run[destination].progress.highest_grant()),
    ))
}

/// For a federate that asks for a later tag without having handled its own message.
#[cold]
pub fn describe_unconfirmed_loop<B>(federate: FederateId, run: &Run<B>) -> String {
    format!(
        "it has a connection to itself with no delay, and left {} without handling the message that it sent there; \
         give that connection a delay",
        run.elapsed(run[federate].progress.own_message)
    )
}

#[cold]
fn describe<B>(deed: &str, tag: Tag, promised: Tag, run: &Run<B>) -> String {
    format!("{deed} at {}, after it had promised none before {}", run.elapsed(tag), run.elapsed(promised))
}
