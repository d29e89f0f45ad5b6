//! How a federation decides who gets a message: by topic, or by its object model.

use std::sync::Arc;

use tagline_protocol::FederateId;
use tagline_protocol::hla::{Message, Order, Parameter, Request, Serial, Time};

use super::exchange::Exchange;
use super::message::{Content, QueuedMessage};
use super::services::Services;
use super::topics::Topics;
use crate::messages::HlaJoin;

/// The part of the scheduler that differs between a plain federation and an IEEE 1516 execution.
#[derive(Debug)]
pub enum Routing {
    Topics(Topics),
    Model(Box<Services>),
}

impl Routing {
    pub fn join(&mut self, join: &HlaJoin, exchange: &mut Exchange) {
        match self {
            Self::Topics(topics) => topics.unsubscribe_all(join.federate),
            Self::Model(services) => services.join(join, exchange),
        }
    }

    pub fn leave(&mut self, id: FederateId, exchange: &mut Exchange) {
        if let Self::Model(services) = self {
            services.leave(id, exchange);
        }
    }

    /// See [`Exchange::start`].
    pub fn start(&self, id: FederateId, exchange: &mut Exchange) {
        match self {
            Self::Topics(topics) => exchange.start(id, topics),
            Self::Model(services) => exchange.start(id, services.audience()),
        }
    }

    /// Serves a native federate's legal request about a topic. A message goes in `order`.
    pub fn serve(
        &mut self,
        id: FederateId,
        serial: Serial,
        request: Request,
        order: Order,
        exchange: &mut Exchange,
    ) -> Result<(), String> {
        let topics = match self {
            Self::Topics(topics) => topics,
            Self::Model(services) => {
                return services.serve_topic(id, serial, request, exchange).map_err(|exception| exception.message);
            }
        };
        let mut send = |topic, time: Option<Time>, parameters: Vec<Parameter>, payload| {
            let header = exchange.header(Some(id), Some(serial), time, order);
            let message = Message { sender: header.sender.name.to_string(), serial, topic, time, parameters, payload };
            exchange.send(id, &QueuedMessage::new(header, Content::Topic(Arc::new(message))), topics);
        };
        match request {
            Request::Send { topic, time, payload } => send(topic, time, Vec::new(), payload),
            Request::SendInteraction { topic, time, parameters } => send(topic, time, parameters, Vec::new()),
            Request::Subscribe(topic) => topics.subscribe(topic, id),
            Request::Unsubscribe(topic) => topics.unsubscribe(&topic, id),
            _ => {}
        }
        Ok(())
    }
}
