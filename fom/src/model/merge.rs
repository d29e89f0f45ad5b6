//! Adding modules to a model. A module may repeat or extend what is there, but not contradict it.

use std::sync::Arc;

use tagline_protocol::hla::ieee::Transport;
use tagline_protocol::hla::{DimensionHandle, Order};

use super::{Dimension, Given, GivenDelivery, ObjectModel};
use crate::error::Place;
use crate::module::{ClassDeclaration, Declaration};
use crate::{Error, ErrorKind, Handle, Hierarchy, Module, limits};

/// A declaration, and the module that it is in.
#[derive(Clone, Copy)]
struct Source<'a> {
    module: &'a Module,
    declaration: &'a Declaration,
}

impl<'a> Source<'a> {
    fn all(module: &'a Module, declarations: &'a [Declaration]) -> impl Iterator<Item = Self> {
        declarations.iter().map(move |declaration| Self { module, declaration })
    }

    fn name(self) -> &'a Arc<str> {
        &self.declaration.name
    }

    fn place(self) -> Place<'a> {
        Place { module: &self.module.name, line: self.declaration.line }
    }

    /// Refuses a model that this declaration has taken past the limit.
    fn check_count(self, count: usize, entries: &str) -> Result<(), Error> {
        if count > limits::ENTRIES {
            return Err(self.place().invalid(format!("the model has more than {} {entries}", limits::ENTRIES)));
        }
        Ok(())
    }

    /// Keeps the first value that is given for a property, and refuses any other. `subject` names the property.
    fn agree<T: Copy + PartialEq, S: std::fmt::Display>(
        self,
        known: &mut Option<Given<T>>,
        value: Option<T>,
        show: fn(T) -> S,
        subject: impl Fn() -> String,
    ) -> Result<(), Error> {
        let Some(value) = value else { return Ok(()) };
        let line = self.declaration.line;
        let first = known.get_or_insert_with(|| Given { value, module: self.module.name.clone(), line });
        if first.value == value {
            return Ok(());
        }
        let mut cause = format!("{} is {}, but {} in {}", subject(), show(value), show(first.value), first.module);
        if first.line > 0 {
            cause += &format!(", line {}", first.line);
        }
        Err(self.place().error(ErrorKind::Conflict, cause))
    }

    fn agree_on_delivery(
        self,
        known: &mut GivenDelivery,
        transportation: Option<Transport>,
        subject: impl Fn() -> String,
    ) -> Result<(), Error> {
        self.agree(&mut known.order, self.declaration.order, Order::name, || format!("the order of {}", subject()))?;
        self.agree(&mut known.transportation, transportation, Transport::name, || {
            format!("the transportation of {}", subject())
        })
    }
}

/// Adds a module's classes of one kind with their members, and lists each class with its handle. `new_members` gets
/// the source of each member that is added.
fn add_classes<'a, C: Handle, M: Handle>(
    hierarchy: &mut Hierarchy<C, M>,
    module: &'a Module,
    root: &'a ClassDeclaration,
    new_members: &mut Vec<Source<'a>>,
) -> Result<Vec<(C, &'a ClassDeclaration)>, Error> {
    let known_members = hierarchy.member_count() - new_members.len();
    let mut classes = vec![(C::at(0), root)];
    let mut done = 0;
    while let Some(&(class, declaration)) = classes.get(done) {
        for member in Source::all(module, &declaration.members) {
            if hierarchy.add_member(class, member.name()).index() == known_members + new_members.len() {
                new_members.push(member);
            }
            member.check_count(hierarchy.member_count(), "attributes or parameters")?;
        }
        for subclass in &declaration.subclasses {
            classes.push((hierarchy.add_class(class, &subclass.class.name), subclass));
            let source = Source { module, declaration: &subclass.class };
            source.check_count(hierarchy.class_count(), "classes of one kind")?;
        }
        done += 1;
    }
    Ok(classes)
}

/// With two members of one name, federates that joined at different times could get different handles for it.
fn check_inheritance<C: Handle, M: Handle>(hierarchy: &Hierarchy<C, M>, new_members: &[Source]) -> Result<(), Error> {
    let known_members = hierarchy.member_count() - new_members.len();
    if !new_members.is_empty()
        && let Some((own, inherited)) = hierarchy.find_redeclared()
    {
        let source = new_members[own.max(inherited).index() - known_members];
        let [class, superclass] = [own, inherited].map(|member| {
            hierarchy.member(member).and_then(|member| hierarchy.full_name(member.class)).unwrap_or_default()
        });
        let cause = format!("{class} declares {}, and also inherits it from {superclass}", source.name());
        return Err(source.place().error(ErrorKind::Conflict, cause));
    }
    Ok(())
}

impl ObjectModel {
    /// Adds modules. Each step covers all of them, since one may use what a later one defines.
    pub(super) fn add(&mut self, modules: &[&Module]) -> Result<(), Error> {
        for module in modules {
            self.add_name(module)?;
            self.add_tables(module)?;
        }
        let (mut new_parameters, mut new_attributes) = (Vec::new(), Vec::new());
        for module in modules {
            self.add_interactions(module, &mut new_parameters)?;
        }
        for module in modules {
            self.add_objects(module, &mut new_attributes)?;
        }
        check_inheritance(&self.interactions, &new_parameters)?;
        check_inheritance(&self.objects, &new_attributes)
    }

    fn add_name(&mut self, module: &Module) -> Result<(), Error> {
        if self.module_names.contains(&module.name) {
            return Ok(());
        }
        if self.module_names.len() == limits::MODULES {
            let place = Place { module: &module.name, line: 0 };
            return Err(place.invalid(format!("the model has more than {} modules", limits::MODULES)));
        }
        self.module_names.push(module.name.clone());
        Ok(())
    }

    fn add_tables(&mut self, module: &Module) -> Result<(), Error> {
        self.switches.merge(&module.switches);
        for source in Source::all(module, &module.transportations) {
            self.transportations.insert(source.name().clone());
            source.check_count(self.transportations.len(), "transportation types")?;
        }
        for source in Source::all(module, &module.update_rates) {
            let known = self.update_rates.entry(source.name().clone()).or_default();
            source
                .agree(known, source.declaration.value, f64::from_bits, || format!("update rate {}", source.name()))?;
            source.check_count(self.update_rates.len(), "update rates")?;
        }
        for source in Source::all(module, &module.dimensions) {
            let next = DimensionHandle::at(self.dimensions.len());
            let handle = *self.dimension_names.entry(source.name().clone()).or_insert(next);
            if handle == next {
                self.dimensions.push(Dimension { name: source.name().clone(), upper_bound: None });
            }
            let known = &mut self.dimensions[handle.index()].upper_bound;
            source.agree(known, source.declaration.value, u64::from, || {
                format!("the upper bound of dimension {}", source.name())
            })?;
            source.check_count(self.dimensions.len(), "dimensions")?;
        }
        Ok(())
    }

    fn add_interactions<'a>(&mut self, module: &'a Module, new_members: &mut Vec<Source<'a>>) -> Result<(), Error> {
        let classes = add_classes(&mut self.interactions, module, &module.interactions, new_members)?;
        self.interaction_deliveries.resize_with(self.interactions.class_count(), GivenDelivery::default);
        for (class, declaration) in classes {
            let source = Source { module, declaration: &declaration.class };
            let transportation = self.transportation_of(source)?;
            source.agree_on_delivery(&mut self.interaction_deliveries[class.index()], transportation, || {
                format!("interaction class {}", self.interactions.full_name(class).unwrap_or_default())
            })?;
            let dimensions = declaration.dimensions.iter().filter_map(|name| self.dimension_names.get(name));
            self.interaction_dimensions.extend(dimensions.map(|&dimension| (class, dimension)));
            source.check_count(self.interaction_dimensions.len(), "uses of dimensions")?;
        }
        Ok(())
    }

    fn add_objects<'a>(&mut self, module: &'a Module, new_members: &mut Vec<Source<'a>>) -> Result<(), Error> {
        let classes = add_classes(&mut self.objects, module, &module.objects, new_members)?;
        self.attribute_deliveries.resize_with(self.objects.member_count(), GivenDelivery::default);
        for (class, declaration) in classes {
            let dimensions = declaration.dimensions.iter().filter_map(|name| self.dimension_names.get(name));
            self.object_dimensions.extend(dimensions.map(|&dimension| (class, dimension)));
            let source = Source { module, declaration: &declaration.class };
            source.check_count(self.object_dimensions.len(), "uses of dimensions")?;
            for source in Source::all(module, &declaration.members) {
                let attribute = self.objects.add_member(class, source.name());
                let transportation = self.transportation_of(source)?;
                source.agree_on_delivery(&mut self.attribute_deliveries[attribute.index()], transportation, || {
                    format!("attribute {} of {}", source.name(), self.objects.full_name(class).unwrap_or_default())
                })?;
            }
            for source in Source::all(module, &declaration.directed_interactions) {
                let Some(interaction) = self.interactions.find(source.name()) else {
                    let cause = format!("no module defines the directed interaction {}", source.name());
                    return Err(source.place().invalid(cause));
                };
                self.directed.insert((class, interaction));
                source.check_count(self.directed.len(), "directed interactions")?;
            }
        }
        Ok(())
    }

    fn transportation_of(&self, source: Source) -> Result<Option<Transport>, Error> {
        let Some(name) = &source.declaration.transportation else { return Ok(None) };
        match self.find_transport(name) {
            Some(transportation) => Ok(Some(transportation)),
            None => Err(source.place().invalid(format!("no module defines the transportation type {name}"))),
        }
    }
}
