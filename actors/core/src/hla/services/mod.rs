//! The services of IEEE 1516, for an execution that has an object model.
//!
//! [`Services`] holds the state, and lends each group of services the parts that it needs for one call. Every service
//! checks all its arguments before it changes anything.

mod advisories;
mod declarations;
mod declaring;
mod discovery;
mod lifecycle;
pub mod limits;
mod model;
mod mom;
mod names;
mod objects;
mod ownership;
mod preferences;
mod registry;
mod sending;
mod support;
mod switches;
mod synchronization;
mod table;
mod time;
mod transfers;

use advisories::Advisories;
use bytes::Bytes;
use declarations::InteractionSubscription;
use declaring::Declaring;
use foldhash::HashMap;
use lifecycle::Lifecycle;
use model::Model;
use mom::Mom;
use names::Reservations;
use ownership::Ownership;
use preferences::{Change, Preferences};
use registry::Registry;
use sending::Sending;
use switches::Switches;
use tagline_protocol::FederateId;
use tagline_protocol::hla::ieee::ExceptionKind::RTIinternalError;
use tagline_protocol::hla::ieee::{Call, DeclarationCall, Exception, ObjectCall, Reply, SupportCall, Switch, TimeCall};
use tagline_protocol::hla::{AttributeHandle, ObjectHandle, Parameter, Request, Serial, Time};
use transfers::Transfers;

use super::exchange::{Audience, Exchange};
use super::sync_points::SyncPoints;
use crate::messages::{Execution, HlaJoin};

type Result<T> = std::result::Result<T, Exception>;

/// All that an execution knows beyond time and delivery.
#[derive(Debug)]
pub struct Services {
    registry: Registry,
    reservations: Reservations,
    transfers: Transfers,
    advisories: Advisories,
    mom: Mom,
    switches: HashMap<FederateId, Switches>,
}

impl Services {
    pub fn new(execution: &Execution) -> Self {
        let mut registry = Registry::new(Model(execution.model.clone()));
        Self {
            mom: Mom::new(execution.name.clone(), &mut registry),
            registry,
            reservations: Reservations::default(),
            transfers: Transfers::default(),
            advisories: Advisories::default(),
            switches: HashMap::default(),
        }
    }

    pub fn audience(&self) -> &impl Audience {
        &self.registry
    }

    pub fn join(&mut self, join: &HlaJoin, exchange: &mut Exchange) {
        if let Some(model) = &join.model {
            self.registry.model = Model(model.clone());
        }
        self.switches.insert(join.federate, Switches::default());
        for switch in Advisories::SWITCHES {
            let on = self.registry.model.switch(switch);
            self.advisories.switch(join.federate, switch, on, &self.registry, &mut exchange.federates);
        }
        self.mom.join(join, &mut self.registry, exchange);
    }

    /// Ends a federate's declarations, and carries out its resign action. For a lost one, that is the automatic one.
    pub fn leave(&mut self, id: FederateId, exchange: &mut Exchange) {
        let Some(switches) = self.switches.remove(&id) else { return };
        let object_classes = self.registry.subscriptions.attributes().keys_of(id);
        let interaction_classes = self.registry.subscriptions.interactions.keys_of(id);
        self.advisories.remove_federate(id, &self.registry, &mut exchange.federates);
        self.registry.subscriptions.remove_federate(id);
        self.registry.publications.remove_federate(id);
        let action = switches.resign_action(&self.registry.model);
        self.lifecycle(id, exchange).abandon(action);
        for class in object_classes {
            self.advisories.note_attribute_subscription(class, id, &self.registry, &mut exchange.federates);
        }
        for class in interaction_classes {
            self.advisories.note_interaction_subscription(class, &self.registry, &mut exchange.federates);
        }
        if let Some(object) = self.mom.leave(id, &self.registry, exchange) {
            self.lifecycle(id, exchange).delete_for_rti(object);
        }
    }

    /// Serves one call of an IEEE 1516 federate. A resignation that this accepts is carried out by [`Self::leave`].
    pub fn serve(
        &mut self,
        caller: FederateId,
        call: Call,
        points: &mut SyncPoints,
        exchange: &mut Exchange,
    ) -> Result<Reply> {
        match call {
            Call::Resign(action) => {
                self.lifecycle(caller, exchange).check_resignation(action)?;
                self.switches.entry(caller).or_default().set_resign_action(action);
            }
            Call::Synchronization(call) => synchronization::serve(caller, call, points, exchange)?,
            Call::Declaration(call) => self.declaring(caller, exchange).serve(call)?,
            Call::Object(call) => return self.serve_object_call(caller, call, exchange),
            Call::Ownership(call) => {
                let federates = &mut exchange.federates;
                let (reply, object) =
                    Ownership::serve(caller, call, &mut self.registry, &mut self.transfers, federates)?;
                self.advisories.note_object(object, &self.registry, federates);
                return Ok(reply);
            }
            Call::Time(TimeCall::Retract(message)) => self.lifecycle(caller, exchange).retract(message)?,
            Call::Time(call) => return time::serve(caller, call, exchange),
            Call::Support(call) => return self.serve_support_call(caller, call, exchange),
            Call::Invalid(exception) => return Err(exception),
        }
        Ok(Reply::Done)
    }

    /// Serves a native federate's request about a topic, which here is the name of an interaction class.
    pub fn serve_topic(
        &mut self,
        caller: FederateId,
        serial: Serial,
        request: Request,
        exchange: &mut Exchange,
    ) -> Result<()> {
        let model = &self.registry.model;
        match request {
            Request::Publish { topic, order } => {
                let class = model.find_interaction_class(&topic)?;
                self.declaring(caller, exchange).serve(DeclarationCall::PublishInteraction(class))?;
                self.preferences(caller, exchange).change_interaction(class, Change::Order(order))
            }
            Request::Unpublish(topic) => {
                let class = model.find_interaction_class(&topic)?;
                self.declaring(caller, exchange).serve(DeclarationCall::UnpublishInteraction(class))
            }
            Request::Subscribe(topic) => {
                let class = model.find_interaction_class(&topic)?;
                let subscription = InteractionSubscription { is_active: true, topic: Some(topic) };
                self.declaring(caller, exchange).subscribe_interaction(class, subscription);
                Ok(())
            }
            Request::Unsubscribe(topic) => {
                let class = model.find_interaction_class(&topic)?;
                self.declaring(caller, exchange).serve(DeclarationCall::UnsubscribeInteraction(class))
            }
            Request::Send { topic, time, payload } => {
                let sending = Sending { caller, serial: Some(serial), tag: payload.into(), time, exchange };
                self.send_by_name(sending, &topic, Vec::new())
            }
            Request::SendInteraction { topic, time, parameters } => {
                let sending = Sending { caller, serial: Some(serial), tag: Bytes::new(), time, exchange };
                self.send_by_name(sending, &topic, parameters)
            }
            _ => Ok(()),
        }
    }

    /// Tells the MOM's subscribers who has begun or ceased in this turn to regulate, be constrained or be asynchronous.
    pub fn report_time_switches(&mut self, exchange: &mut Exchange) {
        self.mom.report_time_switches(&self.registry, exchange);
    }

    fn send_by_name(&mut self, sending: Sending<'_>, class: &str, parameters: Vec<Parameter>) -> Result<()> {
        let model = &self.registry.model;
        let class = model.find_interaction_class(class)?;
        let value = |Parameter { name, value }| Ok((model.find_parameter(class, &name)?, Bytes::from(value)));
        let values = parameters.into_iter().map(value).collect::<Result<_>>()?;
        let caller = sending.caller;
        sending.interact(class, None, values, &self.registry)?;
        self.mom.activity(caller).interactions_sent += 1;
        Ok(())
    }

    fn serve_object_call(&mut self, caller: FederateId, call: ObjectCall, exchange: &mut Exchange) -> Result<Reply> {
        let sending = |tag, time: Option<Time>, exchange| Sending { caller, serial: None, tag, time, exchange };
        match call {
            ObjectCall::ReserveName(name) => self.lifecycle(caller, exchange).reserve_name(name)?,
            ObjectCall::ReserveNames(names) => self.lifecycle(caller, exchange).reserve_names(names)?,
            ObjectCall::ReleaseNames(names) => self.reservations.release(caller, &names)?,
            ObjectCall::Register { class, name } => {
                let object = self.lifecycle(caller, exchange).register(class, name.as_deref())?;
                self.mom.activity(caller).objects_registered += 1;
                return Ok(Reply::Object(object));
            }
            ObjectCall::Update { object, values, tag, time } => {
                let sent =
                    sending(tag, time, exchange).update(object, values, &mut self.registry, &mut self.advisories)?;
                self.mom.activity(caller).updates_sent += 1;
                return Ok(Reply::Sent(sent));
            }
            ObjectCall::Send { class, target, values, tag, time } => {
                let sent = sending(tag, time, exchange).interact(class, target, values, &self.registry)?;
                self.mom.activity(caller).interactions_sent += 1;
                return Ok(Reply::Sent(sent));
            }
            ObjectCall::Delete { object, tag, time } => {
                let sent = self.lifecycle(caller, exchange).delete(object, tag, time)?;
                self.mom.activity(caller).objects_deleted += 1;
                return Ok(Reply::Sent(sent));
            }
            ObjectCall::LocalDelete(object) => self.lifecycle(caller, exchange).delete_locally(object)?,
            ObjectCall::RequestObjectUpdate { object, attributes, tag } => {
                let Registry { objects, model, .. } = &self.registry;
                let attributes = objects.known_attributes(&exchange.federates[caller], object, attributes, model)?;
                self.request_update(caller, object, &attributes, &tag, exchange);
            }
            ObjectCall::RequestClassUpdate { class, attributes, tag } => {
                let attributes = self.registry.model.attribute_set(class, attributes)?;
                for object in self.registry.objects.below(class, &self.registry.model) {
                    self.request_update(caller, object, &attributes, &tag, exchange);
                }
            }
            ObjectCall::ChangeAttributeTransport { object, attributes, transport } => {
                self.preferences(caller, exchange).change_attributes(
                    object,
                    attributes,
                    Change::Transport(transport),
                )?;
            }
            ObjectCall::ChangeAttributeOrder { object, attributes, order } => {
                self.preferences(caller, exchange).change_attributes(object, attributes, Change::Order(order))?;
            }
            ObjectCall::ChangeDefaultTransport { class, attributes, transport } => {
                self.preferences(caller, exchange).change_defaults(class, attributes, Change::Transport(transport))?;
            }
            ObjectCall::ChangeDefaultOrder { class, attributes, order } => {
                self.preferences(caller, exchange).change_defaults(class, attributes, Change::Order(order))?;
            }
            ObjectCall::ChangeInteractionTransport { class, transport } => {
                self.preferences(caller, exchange).change_interaction(class, Change::Transport(transport))?;
            }
            ObjectCall::ChangeInteractionOrder { class, order } => {
                self.preferences(caller, exchange).change_interaction(class, Change::Order(order))?;
            }
            ObjectCall::QueryAttributeTransport { object, attribute } => {
                self.preferences(caller, exchange).report_attribute(object, attribute)?;
            }
            ObjectCall::QueryInteractionTransport { federate, class } => {
                self.preferences(caller, exchange).report_interaction(federate, class)?;
            }
        }
        Ok(Reply::Done)
    }

    fn serve_support_call(&mut self, caller: FederateId, call: SupportCall, exchange: &mut Exchange) -> Result<Reply> {
        let switches = self.switches.entry(caller).or_default();
        match call {
            SupportCall::SetSwitch(
                Switch::ServiceReporting | Switch::ExceptionReporting | Switch::SendServiceReportsToFile,
                true,
            ) => {
                return Err(
                    RTIinternalError.because("Tagline's MOM has objects only, and reports no calls or exceptions")
                );
            }
            SupportCall::SetSwitch(switch, on) => {
                switches.set(switch, on);
                self.advisories.switch(caller, switch, on, &self.registry, &mut exchange.federates);
            }
            SupportCall::SetAutomaticResignAction(action) => switches.set_resign_action(action),
            _ => {}
        }
        support::look_up(caller, call, switches, &self.registry, exchange)
    }

    fn request_update(
        &self,
        caller: FederateId,
        object: ObjectHandle,
        attributes: &[AttributeHandle],
        tag: &Bytes,
        exchange: &mut Exchange,
    ) {
        if self.registry.objects[object].belongs_to_rti() {
            self.mom.provide(object, attributes, &self.registry, exchange);
        } else {
            discovery::ask_owners(object, attributes, tag, caller, &self.registry, &mut exchange.federates);
        }
    }

    fn declaring<'a>(&'a mut self, caller: FederateId, exchange: &'a mut Exchange) -> Declaring<'a> {
        let Self { registry, transfers, advisories, .. } = self;
        Declaring { caller, registry, transfers, advisories, federates: &mut exchange.federates }
    }

    fn lifecycle<'a>(&'a mut self, caller: FederateId, exchange: &'a mut Exchange) -> Lifecycle<'a> {
        let Self { registry, reservations, transfers, advisories, .. } = self;
        Lifecycle { caller, registry, reservations, transfers, advisories, exchange }
    }

    fn preferences<'a>(&'a mut self, caller: FederateId, exchange: &'a mut Exchange) -> Preferences<'a> {
        Preferences { caller, registry: &mut self.registry, exchange }
    }
}
