//! What each request of a native federate does.

use bytes::Bytes;
use foldhash::HashMap;
use tagline_protocol::FederateId;
use tagline_protocol::hla::{Callback, Order, Refusal, Request, Serial, TopicState};

use super::exchange::Exchange;
use super::routing::Routing;
use super::sync_points::SyncPoints;

#[derive(Debug, Default)]
struct Native {
    topics: TopicState,
    /// How many messages its program has taken, if it has said.
    taken: Option<u64>,
}

/// What the scheduler knows only of native federates.
#[derive(Debug, Default)]
pub struct Natives(HashMap<FederateId, Native>);

impl Natives {
    /// Carries out a request, or tells the federate why not.
    pub fn serve(
        &mut self,
        id: FederateId,
        request: Request,
        routing: &mut Routing,
        points: &mut SyncPoints,
        exchange: &mut Exchange,
    ) {
        let serial = exchange.federates[id].requests;
        let native = self.0.entry(id).or_default();
        if let Err(reason) = native.serve(id, serial, request, routing, points, exchange) {
            exchange.federates.edit(id, |federate| federate.outbox.tell_native(Callback::Refused { serial, reason }));
        }
    }

    /// Forgets a federate. Returns how many of the messages delivered to it its program never took, as far as is known.
    pub fn remove(&mut self, id: FederateId, exchange: &Exchange) -> u64 {
        let taken = self.0.remove(&id).and_then(|native| native.taken);
        taken.map_or(0, |taken| exchange.federates[id].deliveries().interactions.saturating_sub(taken))
    }
}

impl Native {
    fn serve(
        &mut self,
        id: FederateId,
        serial: Serial,
        request: Request,
        routing: &mut Routing,
        points: &mut SyncPoints,
        exchange: &mut Exchange,
    ) -> Result<(), String> {
        let Exchange { federates, time, .. } = exchange;
        let was_idle = federates[id].state.pending().is_none();
        let accepted = federates.edit(id, |federate| {
            federate.requests += 1;
            federate.listening = matches!(request, Request::Listen);
            self.topics.accept(&request, &mut federate.state)
        });
        accepted.map_err(|refusal| refusal.to_string())?;
        match request {
            Request::Publish { .. }
            | Request::Unpublish(_)
            | Request::Subscribe(_)
            | Request::Unsubscribe(_)
            | Request::Send { .. }
            | Request::SendInteraction { .. } => {
                let order_of = |(topic, time)| self.topics.order_of(topic, time, &federates[id].state);
                let order = request.message().map_or(Order::Receive, order_of);
                routing.serve(id, serial, request, order, exchange)?;
            }
            Request::Retract { serial, time } => {
                exchange.retract(id, time, serial).ok_or_else(|| {
                    format!("request {serial} sent no message at {time} in timestamp order, or it was retracted before")
                })?;
            }
            Request::EnableRegulation(_)
            | Request::DisableRegulation
            | Request::EnableConstraint
            | Request::DisableConstraint
            | Request::SetLookahead(_)
            | Request::SetAsynchronousDelivery(_)
            | Request::Advance { .. } => time.follow(id, was_idle, federates),
            Request::QueryBounds => {
                let bounds = time.assure(id, federates);
                federates.edit(id, |federate| federate.outbox.tell_native(Callback::Bounds(bounds)));
            }
            Request::Announce(label) => open_point(&label, points, exchange)?,
            Request::Achieve(label) => {
                open_point(&label, points, exchange)?;
                if points.get(&label).is_some_and(|point| !point.includes(id)) {
                    return Err(format!("the synchronisation point {label:?} is for other federates"));
                }
                if !points.achieve(&label, id, true, &mut exchange.federates) {
                    return Err(Refusal::AlreadyAchieved(label).to_string());
                }
            }
            Request::Taken(count) => self.taken = Some(count),
            Request::Listen => {}
        }
        Ok(())
    }
}

/// Opens a point for everyone, unless one of that label is open.
fn open_point(label: &str, points: &mut SyncPoints, exchange: &mut Exchange) -> Result<(), String> {
    if points.get(label).is_none() {
        points.check_room(label)?;
        points.open(label, Bytes::new(), None, &mut exchange.federates);
    }
    Ok(())
}
