//! Takes in a federate's reports, and puts its messages on their way.

use bytes::Bytes;
use tagline_protocol::{Absent, Delay, FederateId, MessageHeader, Tag};

use super::outbox::{ITEM_COST, Message};
use super::{BoundsSolver, TagScheduler, promises};
use crate::Effects;
use crate::habits::Suppressible;
use crate::messages::{Batch, Report};
use crate::payload::Item;

/// The way from a batch's sender to one receiver. Most messages go where the last one went, so this is looked up once
/// for all of those, and what they add to the receiver's backlog is charged together.
#[derive(Clone, Copy)]
struct Route {
    to: FederateId,
    /// `None` if the topology has no such connection.
    delay: Option<Delay>,
    may_block: bool,
    added_bytes: usize,
}

impl<B: BoundsSolver> TagScheduler<B> {
    pub(super) fn record(&mut self, batch: Batch, effects: &mut impl Effects) {
        let from = batch.from;
        if self.run[from].session_id() != Some(batch.session_id) {
            return;
        }
        self.run.dirty.mark(from);
        let mut route = None;
        let outcome = self.record_reports(batch, &mut route, effects);
        self.close_route(from, route);
        if let Err(reason) = outcome {
            self.expel(from, reason, effects);
        }
    }

    /// Stops listening to a federate. The Federation answers with a `Leave`.
    #[cold]
    pub(super) fn expel(&mut self, federate: FederateId, reason: String, effects: &mut impl Effects) {
        self.departures.expel(federate, reason, &mut self.run, self.stop.tag(), effects);
        self.back_pressure.forget(federate);
    }

    /// Stops at the first report that breaks a rule, and says which.
    #[inline(always)]
    fn record_reports(
        &mut self,
        batch: Batch,
        route: &mut Option<Route>,
        effects: &mut impl Effects,
    ) -> Result<(), String> {
        let Batch { from, reports, payloads, .. } = batch;
        let is_checked = self.run[from].has_outputs && self.run[from].has(|habits| habits.keeps_promises);
        let payloads = Bytes::from(payloads);
        let mut payload_start = 0;
        for report in &reports {
            if is_checked {
                promises::check(from, self.earliest(from), report, &self.run)?;
            }
            match *report {
                Report::Net(tag) => self.record_net(from, tag)?,
                Report::Ltc(tag) => {
                    let federate = &mut self.run[from];
                    federate.progress.note_ltc(tag, federate.window.earliest());
                    federate.window.confirm_through(tag);
                }
                Report::Message(header) => {
                    let route = self.find_route(from, header.destination, route);
                    self.route(from, route, header, &payloads, payload_start, effects)?;
                    payload_start += header.length;
                }
                Report::LargeMessage(ref message) => {
                    self.back_pressure.end_large_message(from);
                    let route = self.find_route(from, message.0.destination, route);
                    self.route(from, route, message.0, &message.1, 0, effects)?;
                }
                Report::Incoming { to, length } => self.back_pressure.begin_large_message(from, to, length as usize),
                Report::BeyondStop => {
                    self.back_pressure.end_large_message(from);
                    self.departures.undelivered.beyond_stop += 1;
                }
                Report::Absent(absent) => {
                    self.cycles.note_absent(from, absent.tag, &self.run, effects);
                    self.route_absent(from, absent);
                }
                Report::StopRequest(tag) => self.stop.note_request(tag, &mut self.run),
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn record_net(&mut self, from: FederateId, tag: Tag) -> Result<(), String> {
        let tag = if tag.is_forever() { Tag::FOREVER } else { tag };
        let federate = &mut self.run[from];
        if tag > federate.progress.own_message {
            return Err(promises::describe_unconfirmed_loop(from, &self.run));
        }
        let could_skip = !federate.has_inputs
            || tag <= federate.progress.granted
            || federate.has(|habits| habits.suppression == Suppressible::Always);
        if could_skip {
            federate.tracker.note_net(federate.progress.last_net, tag);
        }
        if federate.has_yet_to_begin() {
            federate.release_first_messages();
        }
        let promised = federate.progress.promise();
        federate.progress.note_net(tag, federate.has_inputs);
        // It has run the event that it announced before. A NET for FOREVER may only mean that it is leaving.
        if federate.transient && federate.progress.promise() > promised && !tag.is_forever() {
            federate.latest_used = federate.latest_used.max(promised);
        }
        Ok(())
    }

    /// The route to `to`, which is the `last` one if that leads there.
    #[inline(always)]
    fn find_route<'a>(&mut self, from: FederateId, to: FederateId, last: &'a mut Option<Route>) -> &'a mut Route {
        if last.is_some_and(|route| route.to != to) {
            self.close_route(from, last.take());
        }
        last.get_or_insert_with(|| {
            let delay = self.run.topology.delay(from, to);
            Route { to, delay, may_block: self.run.may_block_on(from, to, delay), added_bytes: 0 }
        })
    }

    #[inline]
    fn close_route(&mut self, from: FederateId, route: Option<Route>) {
        if let Some(Route { to, added_bytes: bytes @ 1.., .. }) = route {
            self.run.dirty.mark(to);
            self.leases.note_output(from);
            self.back_pressure.charge(from, to, bytes, &self.run);
        }
    }

    /// Forwards, holds or drops one message, whose payload begins at `start` in `buffer`.
    #[inline(always)]
    fn route(
        &mut self,
        from: FederateId,
        route: &mut Route,
        header: MessageHeader,
        buffer: &Bytes,
        start: u32,
        effects: &mut impl Effects,
    ) -> Result<(), String> {
        let MessageHeader { destination: to, port, tag, length } = header;
        let message = Message { from, port, tag, buffer, start, len: length };
        let stop = self.stop.tag();
        let run = &mut self.run;
        run[from].tracker.note_output(tag);
        if run[from].transient {
            self.transients.note_output(from, header, run);
        }
        let Route { delay, may_block, .. } = *route;

        let receiver = &mut run[to];
        receiver.latest_used = receiver.latest_used.max(tag);
        let is_absent = receiver.is_away() || receiver.transient && tag < receiver.progress.first;
        // A stock federate dies of a message beyond its stop tag.
        let is_beyond_stop = stop.is_some_and(|stop| tag > stop);
        if is_absent || is_beyond_stop {
            if may_block {
                receiver.ports.note(port, from, Tag::NEVER);
            }
            if is_beyond_stop {
                self.departures.undelivered.beyond_stop += 1;
            } else {
                self.departures.note_dropped(from, to, receiver.transient, effects);
            }
            return Ok(());
        }

        let is_late = tag <= receiver.progress.granted || tag < receiver.progress.provisional;
        if is_late && let Some(delay) = delay {
            promises::check_late_message(from, header, delay, stop, run)?;
        }

        let receiver = &mut run[to];
        // A message on a connection that nobody declared is physical, and its tag means nothing.
        let is_ordered = (delay.is_some() || receiver.is_reserved()) && !tag.is_forever();
        let may_go = if receiver.must_not_be_woken() {
            !receiver.is_reserved() && !receiver.has_yet_to_begin() && tag <= receiver.progress.first
        } else {
            tag <= receiver.progress.highest_grant() || receiver.window.has_room_for(tag)
        };
        let is_held = is_ordered && !may_go;
        if may_block {
            receiver.ports.note_message(port, from, tag, is_held, receiver.window.first_held());
            if from == to && tag == receiver.progress.provisional && tag > receiver.progress.completed {
                receiver.progress.own_message = tag;
            }
        }
        if is_held {
            receiver.window.hold(message);
        } else {
            let will_be_confirmed = is_ordered && tag > receiver.progress.completed && (!is_late || stop == Some(tag));
            if will_be_confirmed {
                receiver.window.note_forwarded(tag, from, 1, message.cost());
            }
            if !is_ordered {
                receiver.outbox.make_urgent();
            }
            receiver.outbox.push_message(message);
        }
        route.added_bytes += message.cost();
        Ok(())
    }

    /// An ABS matters only for the tag of a PTAG. One that is dropped here is made up later if need be.
    fn route_absent(&mut self, from: FederateId, Absent { destination: to, port, tag }: Absent) {
        let may_block = self.run.may_block_on(from, to, self.run.topology.delay(from, to));
        let receiver = &mut self.run[to];
        let progress = &receiver.progress;
        let is_useful =
            !receiver.is_away() && tag > progress.granted && tag >= progress.first.max(progress.provisional);
        let mut is_passed_on = false;
        if is_useful && !receiver.must_not_be_woken() {
            if tag < receiver.window.first_held() {
                receiver.outbox.push(Item::Absent { port, tag });
                is_passed_on = true;
            }
        } else if is_useful && tag == progress.first && receiver.early_absents.len() <= usize::from(u16::MAX) {
            // A newcomer's messages for this tag may be held, but they will go out ahead of this ABS.
            receiver.early_absents.push(port);
            is_passed_on = true;
        }
        if may_block {
            receiver.ports.note(port, from, if is_passed_on { tag } else { Tag::NEVER });
        }
        if is_passed_on {
            self.run.dirty.mark(to);
            self.back_pressure.charge(from, to, ITEM_COST, &self.run);
        }
    }
}
