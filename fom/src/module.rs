//! What one FOM module declares, by name and without handles.

use std::sync::Arc;

use tagline_protocol::hla::Order;
use tagline_protocol::hla::ieee::{ResignAction, Switch};

use crate::switches::Switches;

pub(crate) const OBJECT_ROOT: &str = "HLAobjectRoot";
pub(crate) const INTERACTION_ROOT: &str = "HLAinteractionRoot";

/// One named thing in a module. Each kind of thing uses the fields that apply to it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Declaration {
    pub name: Arc<str>,
    pub line: u32,
    pub order: Option<Order>,
    pub transportation: Option<Arc<str>>,
    /// A dimension's upper bound, or the bits of an update rate.
    pub value: Option<u64>,
}

impl Declaration {
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}

/// A class, and the classes below it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ClassDeclaration {
    pub class: Declaration,
    pub members: Vec<Declaration>,
    pub directed_interactions: Vec<Declaration>,
    /// The class's own dimensions, and those of its attributes.
    pub dimensions: Vec<Arc<str>>,
    pub subclasses: Vec<ClassDeclaration>,
}

impl ClassDeclaration {
    fn named(name: &str) -> Self {
        Self { class: Declaration::named(name), ..Self::default() }
    }

    /// The class with a dotted name below this root. It is added if it is new, and so are its superclasses.
    pub fn descend(&mut self, name: &str) -> &mut Self {
        let mut parts = name.split('.').peekable();
        parts.next_if_eq(&&*self.class.name);
        parts.fold(self, |class, part| {
            let known = class.subclasses.iter().position(|subclass| &*subclass.class.name == part);
            let index = known.unwrap_or(class.subclasses.len());
            if known.is_none() {
                class.subclasses.push(Self::named(part));
            }
            &mut class.subclasses[index]
        })
    }
}

/// A FOM module or a MIM, read from XML or built in code.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Module {
    pub(crate) name: Arc<str>,
    pub(crate) objects: ClassDeclaration,
    pub(crate) interactions: ClassDeclaration,
    pub(crate) dimensions: Vec<Declaration>,
    pub(crate) transportations: Vec<Declaration>,
    pub(crate) update_rates: Vec<Declaration>,
    pub(crate) switches: Switches,
}

impl Module {
    /// A module that declares nothing.
    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            objects: ClassDeclaration::named(OBJECT_ROOT),
            interactions: ClassDeclaration::named(INTERACTION_ROOT),
            dimensions: Vec::new(),
            transportations: Vec::new(),
            update_rates: Vec::new(),
            switches: Switches::default(),
        }
    }

    /// The name by which errors and the MOM refer to the module.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Declares an object class by its dotted name, with attributes that are sent reliably in the given order.
    #[must_use]
    pub fn with_object_class(mut self, name: &str, order: Order, attributes: &[&str]) -> Self {
        let attributes = attributes.iter().map(|name| Declaration { order: Some(order), ..Declaration::named(name) });
        self.objects.descend(name).members.extend(attributes);
        self
    }

    /// Declares an interaction class by its dotted name, which is sent reliably in the given order.
    #[must_use]
    pub fn with_interaction_class(mut self, name: &str, order: Order, parameters: &[&str]) -> Self {
        let declaration = self.interactions.descend(name);
        declaration.class.order = Some(order);
        declaration.members.extend(parameters.iter().map(|name| Declaration::named(name)));
        self
    }

    /// Declares that an interaction class can be directed at the objects of a class.
    #[must_use]
    pub fn with_directed_interaction(mut self, object_class: &str, interaction_class: &str) -> Self {
        self.objects.descend(object_class).directed_interactions.push(Declaration::named(interaction_class));
        self
    }

    /// Sets a switch.
    #[must_use]
    pub fn with_switch(mut self, switch: Switch, on: bool) -> Self {
        self.switches.values.insert(switch, on);
        self
    }

    /// Sets the action for a federate that is lost.
    #[must_use]
    pub fn with_automatic_resign_action(mut self, action: ResignAction) -> Self {
        self.switches.automatic_resign_action = Some(action);
        self
    }
}
