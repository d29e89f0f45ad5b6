//! The support services that look up names and handles.

use tagline_protocol::FederateId;
use tagline_protocol::hla::ieee::ExceptionKind::{
    self, FederateHandleNotKnown, InvalidAttributeHandle, InvalidDimensionHandle, InvalidFederateHandle,
    InvalidInteractionClassHandle, InvalidObjectClassHandle, InvalidObjectInstanceHandle, InvalidOrderName,
    InvalidParameterHandle, InvalidServiceGroup, InvalidTransportationName, InvalidUpdateRateDesignator, NameNotFound,
    ObjectInstanceNotKnown,
};
use tagline_protocol::hla::ieee::{Reply, SupportCall};
use tagline_protocol::hla::{FederateHandle, InteractionClassHandle, ObjectClassHandle, Order};

use super::Result;
use super::model::Model;
use super::registry::Registry;
use super::switches::Switches;
use crate::hla::exchange::Exchange;

/// The standard has seven groups of services, numbered from 0.
const SERVICE_GROUPS: u32 = 7;

/// Answers a support call. The caller has already carried out one that sets a switch.
pub fn look_up(
    caller: FederateId,
    call: SupportCall,
    switches: &Switches,
    registry: &Registry,
    exchange: &Exchange,
) -> Result<Reply> {
    let Registry { model, objects, .. } = registry;
    let federate = &exchange.federates[caller];
    Ok(match call {
        SupportCall::FederateHandle(name) => {
            Reply::Federate(named(exchange.handle_of(&name), NameNotFound, "joined federate", &name)?)
        }
        SupportCall::FederateName(handle) => {
            Reply::Name(exchange.federates[joined(handle, exchange)?].sender.name.to_string())
        }
        SupportCall::ObjectClassHandle(name) => {
            Reply::ObjectClass(named(model.objects().find(&name), NameNotFound, "object class", &name)?)
        }
        SupportCall::ObjectClassName(class) => Reply::Name(object_class_name(class, model)?),
        SupportCall::KnownClass(object) => Reply::ObjectClass(objects.known(federate, object)?.1),
        SupportCall::ObjectHandle(name) => {
            let object = objects.find(&name).filter(|object| federate.known.contains(*object));
            Reply::Object(named(object, ObjectInstanceNotKnown, "known object", &name)?)
        }
        SupportCall::ObjectName(object) => Reply::Name(objects.known(federate, object)?.0.name.to_string()),
        SupportCall::AttributeHandle(class, name) => {
            let what = format!("attribute of {}", object_class_name(class, model)?);
            Reply::Attribute(named(model.objects().find_member(class, &name), NameNotFound, &what, &name)?)
        }
        SupportCall::AttributeName(class, attribute) => {
            object_class_name(class, model)?;
            numbered(model.objects().member(attribute), InvalidAttributeHandle, "attribute", attribute.0)?;
            model.check_attribute(class, attribute)?;
            Reply::Name(model.attribute_name(attribute))
        }
        SupportCall::InteractionClassHandle(name) => Reply::InteractionClass(model.find_interaction_class(&name)?),
        SupportCall::InteractionClassName(class) => Reply::Name(interaction_class_name(class, model)?),
        SupportCall::ParameterHandle(class, name) => {
            interaction_class_name(class, model)?;
            Reply::Parameter(model.find_parameter(class, &name)?)
        }
        SupportCall::ParameterName(class, parameter) => {
            interaction_class_name(class, model)?;
            let member =
                numbered(model.interactions().member(parameter), InvalidParameterHandle, "parameter", parameter.0)?;
            model.check_parameters(class, &[(parameter, Default::default())])?;
            Reply::Name(member.name.to_string())
        }
        SupportCall::OrderType(name) => Reply::Order(named(Order::from_name(&name), InvalidOrderName, "order", &name)?),
        SupportCall::OrderName(order) => Reply::Name(order.name().into()),
        SupportCall::TransportType(name) => Reply::Transport(named(
            model.find_transport(&name),
            InvalidTransportationName,
            "transportation type",
            &name,
        )?),
        SupportCall::TransportName(transport) => Reply::Name(transport.name().into()),
        SupportCall::UpdateRate(name) => Reply::Rate(update_rate(&name, model)?),
        SupportCall::AttributeUpdateRate(object, attribute) => {
            model.check_attribute(objects.known(federate, object)?.1, attribute)?;
            // No update is left out, whichever rate was subscribed to.
            Reply::Rate(0.0)
        }
        SupportCall::DimensionHandle(name) => {
            Reply::Dimension(named(model.find_dimension(&name), NameNotFound, "dimension", &name)?)
        }
        SupportCall::DimensionName(handle) => Reply::Name(
            numbered(model.dimension(handle), InvalidDimensionHandle, "dimension", handle.0)?.name.to_string(),
        ),
        SupportCall::DimensionUpperBound(handle) => {
            let dimension = numbered(model.dimension(handle), InvalidDimensionHandle, "dimension", handle.0)?;
            Reply::Number(dimension.upper_bound().and_then(|bound| bound.try_into().ok()).unwrap_or(u32::MAX))
        }
        SupportCall::NormalizeServiceGroup(group) if group < SERVICE_GROUPS => Reply::Number(group),
        SupportCall::NormalizeServiceGroup(group) => {
            return Err(InvalidServiceGroup.because(format!("there is no service group {group}")));
        }
        SupportCall::NormalizeFederate(handle) => {
            numbered(exchange.id_of(handle), InvalidFederateHandle, "joined federate", handle.0)?;
            Reply::Number(handle.0)
        }
        SupportCall::NormalizeObjectClass(class) => object_class_name(class, model).map(|_| Reply::Number(class.0))?,
        SupportCall::NormalizeInteractionClass(class) => {
            interaction_class_name(class, model).map(|_| Reply::Number(class.0))?
        }
        SupportCall::NormalizeObject(object) => {
            numbered(objects.get(object), InvalidObjectInstanceHandle, "object", object.0)?;
            Reply::Number(object.0)
        }
        SupportCall::ObjectClassDimensions(class) => {
            object_class_name(class, model)?;
            Reply::Dimensions(model.object_dimensions(class).into_iter().collect())
        }
        SupportCall::InteractionClassDimensions(class) => {
            interaction_class_name(class, model)?;
            Reply::Dimensions(model.interaction_dimensions(class).into_iter().collect())
        }
        SupportCall::Switch(switch) => Reply::Bool(switches.is_on(switch, model)),
        SupportCall::AutomaticResignAction => Reply::ResignAction(switches.resign_action(model)),
        SupportCall::SetSwitch(..) | SupportCall::SetAutomaticResignAction(_) => Reply::Done,
    })
}

pub fn update_rate(name: &str, model: &Model) -> Result<f64> {
    named(model.update_rate(name), InvalidUpdateRateDesignator, "update rate", name)
}

/// The id of the joined federate with this handle.
fn joined(handle: FederateHandle, exchange: &Exchange) -> Result<FederateId> {
    let kind = if exchange.has_issued(handle) { FederateHandleNotKnown } else { InvalidFederateHandle };
    numbered(exchange.id_of(handle), kind, "joined federate", handle.0)
}

fn object_class_name(class: ObjectClassHandle, model: &Model) -> Result<String> {
    numbered(model.objects().full_name(class), InvalidObjectClassHandle, "object class", class.0)
}

fn interaction_class_name(class: InteractionClassHandle, model: &Model) -> Result<String> {
    numbered(model.interactions().full_name(class), InvalidInteractionClassHandle, "interaction class", class.0)
}

fn named<T>(found: Option<T>, kind: ExceptionKind, what: &str, name: &str) -> Result<T> {
    found.ok_or_else(|| kind.because(format!("no {what} is called \"{name:.200}\"")))
}

fn numbered<T>(found: Option<T>, kind: ExceptionKind, what: &str, handle: u32) -> Result<T> {
    found.ok_or_else(|| kind.because(format!("no {what} has the handle {handle}")))
}
