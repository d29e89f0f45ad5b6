//! The object model, with the exceptions for what it lacks.

use std::ops::Deref;
use std::sync::Arc;

use bytes::Bytes;
use tagline_fom::{Delivery, ObjectModel};
use tagline_protocol::hla::ieee::ExceptionKind::{
    AttributeNotDefined, InteractionClassNotDefined, InteractionParameterNotDefined, NameNotFound,
    ObjectClassNotDefined,
};
use tagline_protocol::hla::ieee::{Attributes, Transport};
use tagline_protocol::hla::{AttributeHandle, InteractionClassHandle, ObjectClassHandle, Order, ParameterHandle};

use super::Result;

/// An execution's object model. A join may replace it with one that has more classes.
#[derive(Debug)]
pub struct Model(pub Arc<ObjectModel>);

impl Deref for Model {
    type Target = ObjectModel;

    fn deref(&self) -> &ObjectModel {
        &self.0
    }
}

/// For a handle that the model lacks, which every caller has ruled out.
const PLAIN: Delivery = Delivery { order: Order::Receive, transport: Transport::Reliable };

impl Model {
    pub fn delivery_of_attribute(&self, attribute: AttributeHandle) -> Delivery {
        self.attribute_delivery(attribute).unwrap_or(PLAIN)
    }

    pub fn delivery_of_interaction(&self, class: InteractionClassHandle) -> Delivery {
        self.interaction_delivery(class).unwrap_or(PLAIN)
    }

    pub fn find_interaction_class(&self, name: &str) -> Result<InteractionClassHandle> {
        let found = self.interactions().find(name);
        found.ok_or_else(|| NameNotFound.because(format!("no interaction class is called \"{name:.200}\"")))
    }

    pub fn find_parameter(&self, class: InteractionClassHandle, name: &str) -> Result<ParameterHandle> {
        self.interactions().find_member(class, name).ok_or_else(|| {
            NameNotFound
                .because(format!("{} has no parameter called \"{name:.200}\"", self.interaction_class_name(class)))
        })
    }

    /// Whether it is an interaction of the management object model.
    pub fn is_management(&self, class: InteractionClassHandle) -> bool {
        let is_manager = |class: &tagline_fom::Class<_, _>| {
            class.parent == Some(ObjectModel::INTERACTION_ROOT) && &*class.name == "HLAmanager"
        };
        self.interactions().lineage(class).filter_map(|class| self.interactions().class(class)).any(is_manager)
    }

    pub fn object_class_name(&self, class: ObjectClassHandle) -> String {
        self.objects().full_name(class).unwrap_or_else(|| class.to_string())
    }

    pub fn interaction_class_name(&self, class: InteractionClassHandle) -> String {
        self.interactions().full_name(class).unwrap_or_else(|| class.to_string())
    }

    pub fn attribute_name(&self, attribute: AttributeHandle) -> String {
        self.objects().member(attribute).map_or_else(|| attribute.to_string(), |member| member.name.to_string())
    }

    pub fn check_object_class(&self, class: ObjectClassHandle) -> Result<()> {
        match self.objects().class(class) {
            Some(_) => Ok(()),
            None => Err(ObjectClassNotDefined.because(format!("no object class has the handle {class}"))),
        }
    }

    pub fn check_attribute(&self, class: ObjectClassHandle, attribute: AttributeHandle) -> Result<()> {
        if self.objects().has_member(class, attribute) {
            return Ok(());
        }
        let (class, attribute) = (self.object_class_name(class), self.attribute_name(attribute));
        Err(AttributeNotDefined.because(format!("{class} has no attribute {attribute}")))
    }

    /// The attributes in order and each once, if the class exists and has them all.
    pub fn attribute_set(&self, class: ObjectClassHandle, mut attributes: Attributes) -> Result<Attributes> {
        self.check_object_class(class)?;
        attributes.sort_unstable();
        attributes.dedup();
        for &attribute in &attributes {
            self.check_attribute(class, attribute)?;
        }
        Ok(attributes)
    }

    pub fn check_interaction_class(&self, class: InteractionClassHandle) -> Result<()> {
        match self.interactions().class(class) {
            Some(_) => Ok(()),
            None => Err(InteractionClassNotDefined.because(format!("no interaction class has the handle {class}"))),
        }
    }

    pub fn check_parameters(&self, class: InteractionClassHandle, values: &[(ParameterHandle, Bytes)]) -> Result<()> {
        let Some((parameter, _)) = values.iter().find(|value| !self.interactions().has_member(class, value.0)) else {
            return Ok(());
        };
        let class = self.interaction_class_name(class);
        Err(InteractionParameterNotDefined.because(format!("{class} has no parameter with the handle {parameter}")))
    }

    /// Whether the model lets each of `interactions` be directed at objects of `class`.
    pub fn check_directed(&self, class: ObjectClassHandle, interactions: &[InteractionClassHandle]) -> Result<()> {
        self.check_object_class(class)?;
        for &interaction in interactions {
            self.check_interaction_class(interaction)?;
            if !self.interactions().lineage(interaction).any(|interaction| self.can_direct(interaction, class)) {
                let (class, interaction) = (self.object_class_name(class), self.interaction_class_name(interaction));
                return Err(
                    InteractionClassNotDefined.because(format!("{interaction} is no directed interaction of {class}"))
                );
            }
        }
        Ok(())
    }
}
