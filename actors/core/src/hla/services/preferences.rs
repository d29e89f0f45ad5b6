//! The services that change or report the order and the transport in which a federate sends.

use tagline_fom::Delivery;
use tagline_protocol::FederateId;
use tagline_protocol::hla::ieee::{Attributes, Callback, Transport};
use tagline_protocol::hla::{
    AttributeHandle, FederateHandle, InteractionClassHandle, ObjectClassHandle, ObjectHandle, Order,
};

use super::objects::Owned;
use super::registry::Registry;
use super::{Result, sending};
use crate::hla::exchange::Exchange;

/// One half of a [`Delivery`].
#[derive(Clone, Copy)]
pub enum Change {
    Order(Order),
    Transport(Transport),
}

impl Change {
    fn applied_to(self, delivery: Delivery) -> Delivery {
        match self {
            Self::Order(order) => Delivery { order, ..delivery },
            Self::Transport(transport) => Delivery { transport, ..delivery },
        }
    }
}

/// One such call. A change of transport is confirmed by a callback.
pub struct Preferences<'a> {
    pub caller: FederateId,
    pub registry: &'a mut Registry,
    pub exchange: &'a mut Exchange,
}

impl Preferences<'_> {
    pub fn change_attributes(self, handle: ObjectHandle, attributes: Attributes, change: Change) -> Result<()> {
        let Registry { model, objects, .. } = self.registry;
        let attributes = objects.known_attributes(&self.exchange.federates[self.caller], handle, attributes, model)?;
        let object = &mut objects[handle];
        let deliveries = attributes.iter().map(|&attribute| object.check_owned(self.caller, attribute, model));
        for (&attribute, delivery) in attributes.iter().zip(deliveries.collect::<Result<Vec<_>>>()?) {
            object.assign(Owned { attribute, owner: self.caller, delivery: change.applied_to(delivery) });
        }
        if let Change::Transport(transport) = change {
            let callback = Callback::AttributeTransportChanged { object: handle, attributes, transport };
            self.exchange.federates.tell(self.caller, callback);
        }
        Ok(())
    }

    pub fn change_defaults(self, class: ObjectClassHandle, attributes: Attributes, change: Change) -> Result<()> {
        let Registry { model, publications, .. } = self.registry;
        for attribute in model.attribute_set(class, attributes)? {
            let delivery = publications.delivery(self.caller, class, attribute, model);
            publications.set_delivery(self.caller, class, attribute, change.applied_to(delivery));
        }
        Ok(())
    }

    pub fn change_interaction(self, class: InteractionClassHandle, change: Change) -> Result<()> {
        let Registry { model, publications, .. } = self.registry;
        model.check_interaction_class(class)?;
        let published = publications.interactions.get_mut(class, self.caller);
        let delivery = published.ok_or_else(|| sending::not_published(class, model))?;
        *delivery = change.applied_to(*delivery);
        if let Change::Transport(transport) = change {
            self.exchange.federates.tell(self.caller, Callback::InteractionTransportChanged { class, transport });
        }
        Ok(())
    }

    pub fn report_attribute(self, handle: ObjectHandle, attribute: AttributeHandle) -> Result<()> {
        let Registry { model, objects, .. } = self.registry;
        let (object, class) = objects.known(&self.exchange.federates[self.caller], handle)?;
        model.check_attribute(class, attribute)?;
        let transport = object.delivery(attribute).unwrap_or(model.delivery_of_attribute(attribute)).transport;
        self.exchange
            .federates
            .tell(self.caller, Callback::AttributeTransport { object: handle, attribute, transport });
        Ok(())
    }

    pub fn report_interaction(self, federate: FederateHandle, class: InteractionClassHandle) -> Result<()> {
        let Registry { model, publications, .. } = self.registry;
        model.check_interaction_class(class)?;
        let published = self.exchange.id_of(federate).and_then(|id| publications.interactions.get(class, id)).copied();
        let transport = published.unwrap_or(model.delivery_of_interaction(class)).transport;
        self.exchange.federates.tell(self.caller, Callback::InteractionTransport { federate, class, transport });
        Ok(())
    }
}
