//! The services that send updates and interactions.

use std::mem;

use bytes::Bytes;
use tagline_protocol::FederateId;
use tagline_protocol::hla::ieee::ExceptionKind::{InteractionClassNotPublished, RTIinternalError};
use tagline_protocol::hla::ieee::{Exception, Transport, Values};
use tagline_protocol::hla::{
    AttributeHandle, InteractionClassHandle, ObjectHandle, Order, ParameterHandle, RetractionHandle, Serial, Time,
};

use super::advisories::Advisories;
use super::model::Model;
use super::registry::Registry;
use super::{Result, discovery, time};
use crate::hla::exchange::Exchange;
use crate::hla::message::{Content, Interaction, QueuedMessage, Update};

/// One call that sends something.
pub struct Sending<'a> {
    pub caller: FederateId,
    /// The serial of a native federate's request.
    pub serial: Option<Serial>,
    pub tag: Bytes,
    pub time: Option<Time>,
    pub exchange: &'a mut Exchange,
}

impl Sending<'_> {
    /// Attributes that prefer different orders go as two messages. Only the one in timestamp order can be retracted.
    pub fn update(
        mut self,
        handle: ObjectHandle,
        values: Values<AttributeHandle>,
        registry: &mut Registry,
        advisories: &mut Advisories,
    ) -> Result<Option<RetractionHandle>> {
        let (object, class) = registry.objects.known(&self.exchange.federates[self.caller], handle)?;
        for (attribute, _) in values.iter() {
            registry.model.check_attribute(class, *attribute)?;
        }
        let mut ordered_count = 0;
        let mut transport = Transport::BestEffort;
        for (attribute, _) in values.iter() {
            let delivery = object.check_owned(self.caller, *attribute, &registry.model)?;
            ordered_count += usize::from(delivery.order == Order::Timestamp);
            transport = transport.min(delivery.transport);
        }
        let preferred = if ordered_count > 0 || values.is_empty() { Order::Timestamp } else { Order::Receive };
        let order = order(self.caller, preferred, self.time, self.exchange)?;
        if values.is_empty() {
            return Ok(None);
        }
        if !object.forgotten_by.is_empty() {
            for id in mem::take(&mut registry.objects[handle].forgotten_by) {
                discovery::discover(handle, id, registry, &mut self.exchange.federates);
            }
            advisories.note_object(handle, registry, &mut self.exchange.federates);
        }
        let tag = mem::take(&mut self.tag);
        let content = |values| Content::Update(Update { object: handle, values, tag: tag.clone(), transport });
        if order == Order::Receive || ordered_count == values.len() {
            return Ok(self.send(content(values), order, registry));
        }
        let prefers = |order| {
            let has_order = |value: &&(AttributeHandle, Bytes)| {
                registry.objects[handle].delivery(value.0).is_some_and(|delivery| delivery.order == order)
            };
            values.iter().filter(has_order).cloned().collect()
        };
        self.send(content(prefers(Order::Receive)), Order::Receive, registry);
        Ok(self.send(content(prefers(Order::Timestamp)), Order::Timestamp, registry))
    }

    pub fn interact(
        mut self,
        class: InteractionClassHandle,
        target: Option<ObjectHandle>,
        values: Values<ParameterHandle>,
        registry: &Registry,
    ) -> Result<Option<RetractionHandle>> {
        let Registry { model, publications, objects, .. } = registry;
        model.check_interaction_class(class)?;
        let published = match target {
            None => publications.interactions.get(class, self.caller).copied(),
            Some(target) => {
                let (_, known_class) = objects.known(&self.exchange.federates[self.caller], target)?;
                let mut classes = model.objects().lineage(known_class);
                let is_published = classes.any(|of| publications.directed.get((of, class), self.caller).is_some());
                model.interaction_delivery(class).filter(|_| is_published)
            }
        };
        let delivery = published.ok_or_else(|| not_published(class, model))?;
        model.check_parameters(class, &values)?;
        if model.is_management(class) {
            let class = model.interaction_class_name(class);
            return Err(
                RTIinternalError.because(format!("Tagline's MOM has objects only, and does not act on {class}"))
            );
        }
        let order = order(self.caller, delivery.order, self.time, self.exchange)?;
        let interaction =
            Interaction { class, target, values, tag: mem::take(&mut self.tag), transport: delivery.transport };
        Ok(self.send(Content::Interaction(interaction), order, registry))
    }

    fn send(&mut self, content: Content, order: Order, registry: &Registry) -> Option<RetractionHandle> {
        let header = self.exchange.header(Some(self.caller), self.serial, self.time, order);
        let message = QueuedMessage::new(header, content);
        self.exchange.send(self.caller, &message, registry);
        message.header.retraction()
    }
}

/// The order in which a federate sends a message that prefers `preferred`, if it may send it at `time`.
pub fn order(caller: FederateId, preferred: Order, time: Option<Time>, exchange: &Exchange) -> Result<Order> {
    let state = &exchange.federates[caller].state;
    let order = state.order_of(preferred, time);
    state.check_send(order, time).map_err(|refusal| time::exception(refusal, exchange.time.time_type()))?;
    Ok(order)
}

pub fn not_published(class: InteractionClassHandle, model: &Model) -> Exception {
    InteractionClassNotPublished
        .because(format!("this federate does not publish {}", model.interaction_class_name(class)))
}
