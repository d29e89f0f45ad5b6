//! The merged object model of one federation execution.

mod merge;

use std::borrow::Borrow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tagline_protocol::hla::ieee::{ResignAction, Switch, Transport};
use tagline_protocol::hla::{
    AttributeHandle, DimensionHandle, InteractionClassHandle, ObjectClassHandle, Order, ParameterHandle,
};

use crate::module::{INTERACTION_ROOT, OBJECT_ROOT};
use crate::switches::Switches;
use crate::{Delivery, Error, Handle, Hierarchy, Module, mim};

/// The object classes and their attributes.
pub type Objects = Hierarchy<ObjectClassHandle, AttributeHandle>;
/// The interaction classes and their parameters.
pub type Interactions = Hierarchy<InteractionClassHandle, ParameterHandle>;

/// A value, and where it was first given.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Given<T> {
    value: T,
    module: Arc<str>,
    line: u32,
}

/// What modules have said about the delivery of an attribute or an interaction class.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct GivenDelivery {
    order: Option<Given<Order>>,
    transportation: Option<Given<Transport>>,
}

impl GivenDelivery {
    fn or(&self, order: Order) -> Delivery {
        Delivery {
            order: self.order.as_ref().map_or(order, |given| given.value),
            transport: self.transportation.as_ref().map(|given| given.value).unwrap_or_default(),
        }
    }
}

/// A dimension of the space that regions lie in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dimension {
    /// Its name.
    pub name: Arc<str>,
    upper_bound: Option<Given<u64>>,
}

impl Dimension {
    /// The upper bound, if a module gives one.
    pub fn upper_bound(&self) -> Option<u64> {
        self.upper_bound.as_ref().map(|given| given.value)
    }
}

/// The second handle of each pair that starts with `first`.
fn related<A: Handle, B: Handle>(pairs: &BTreeSet<(A, B)>, first: A) -> impl Iterator<Item = B> {
    pairs.range((first, B::at(0))..).take_while(move |pair| pair.0 == first).map(|pair| pair.1)
}

/// A MIM and the FOM modules merged into it. It only grows, and its handles never change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectModel {
    objects: Objects,
    interactions: Interactions,
    attribute_deliveries: Vec<GivenDelivery>,
    interaction_deliveries: Vec<GivenDelivery>,
    directed: BTreeSet<(ObjectClassHandle, InteractionClassHandle)>,
    object_dimensions: BTreeSet<(ObjectClassHandle, DimensionHandle)>,
    interaction_dimensions: BTreeSet<(InteractionClassHandle, DimensionHandle)>,
    dimensions: Vec<Dimension>,
    dimension_names: BTreeMap<Arc<str>, DimensionHandle>,
    transportations: BTreeSet<Arc<str>>,
    /// The bits of each rate.
    update_rates: BTreeMap<Arc<str>, Option<Given<u64>>>,
    switches: Switches,
    mim_name: Arc<str>,
    module_names: Vec<Arc<str>>,
}

impl ObjectModel {
    /// The name of the built-in MIM.
    pub const STANDARD_MIM: &str = "HLAstandardMIM";
    /// `HLAobjectRoot`, in every model.
    pub const OBJECT_ROOT: ObjectClassHandle = ObjectClassHandle(1);
    /// `HLAinteractionRoot`, in every model.
    pub const INTERACTION_ROOT: InteractionClassHandle = InteractionClassHandle(1);
    /// `HLAprivilegeToDeleteObject`, in every model.
    pub const PRIVILEGE_TO_DELETE: AttributeHandle = AttributeHandle(1);

    /// A model of the built-in MIM alone.
    pub fn standard() -> Self {
        Self::with_mim(&mim::standard()).expect("the built-in MIM is valid")
    }

    /// A model of the caller's own MIM. The two roots and the privilege to delete are there even if it lacks them.
    pub fn with_mim(mim: &Module) -> Result<Self, Error> {
        let mut model = Self {
            objects: Objects::new(OBJECT_ROOT),
            interactions: Interactions::new(INTERACTION_ROOT),
            attribute_deliveries: Vec::new(),
            interaction_deliveries: Vec::new(),
            directed: BTreeSet::new(),
            object_dimensions: BTreeSet::new(),
            interaction_dimensions: BTreeSet::new(),
            dimensions: Vec::new(),
            dimension_names: BTreeMap::new(),
            transportations: BTreeSet::new(),
            update_rates: BTreeMap::new(),
            switches: Switches::default(),
            mim_name: mim.name.clone(),
            module_names: Vec::new(),
        };
        model.objects.add_member(Self::OBJECT_ROOT, &"HLAprivilegeToDeleteObject".into());
        model.add(&[mim])?;
        model.module_names.clear();
        Ok(model)
    }

    /// This model with modules added. Their order in the list does not matter, and handles stay as they are.
    pub fn merged(&self, modules: &[impl Borrow<Module>]) -> Result<Self, Error> {
        let mut sorted: Vec<&Module> = modules.iter().map(Borrow::borrow).collect();
        sorted.sort_unstable();
        let mut merged = self.clone();
        merged.add(&sorted)?;
        Ok(merged)
    }

    /// The object classes and their attributes.
    pub fn objects(&self) -> &Objects {
        &self.objects
    }

    /// The interaction classes and their parameters.
    pub fn interactions(&self) -> &Interactions {
        &self.interactions
    }

    /// How an attribute travels. Unless a module says otherwise it is reliable and in receive order, but the privilege
    /// to delete is in timestamp order.
    pub fn attribute_delivery(&self, attribute: AttributeHandle) -> Option<Delivery> {
        let order = if attribute == Self::PRIVILEGE_TO_DELETE { Order::Timestamp } else { Order::Receive };
        Some(self.attribute_deliveries.get(attribute.index())?.or(order))
    }

    /// How an interaction class travels. Unless a module says otherwise it is reliable and in receive order, but the
    /// root is in timestamp order.
    pub fn interaction_delivery(&self, class: InteractionClassHandle) -> Option<Delivery> {
        let order = if class == Self::INTERACTION_ROOT { Order::Timestamp } else { Order::Receive };
        Some(self.interaction_deliveries.get(class.index())?.or(order))
    }

    /// Whether an interaction class can be directed at the objects of a class.
    pub fn can_direct(&self, interaction: InteractionClassHandle, class: ObjectClassHandle) -> bool {
        self.objects.lineage(class).any(|class| self.directed.contains(&(class, interaction)))
    }

    /// The dimensions of an object class and its attributes, with those that it inherits.
    pub fn object_dimensions(&self, class: ObjectClassHandle) -> BTreeSet<DimensionHandle> {
        self.objects.lineage(class).flat_map(|class| related(&self.object_dimensions, class)).collect()
    }

    /// The dimensions of an interaction class, with those that it inherits.
    pub fn interaction_dimensions(&self, class: InteractionClassHandle) -> BTreeSet<DimensionHandle> {
        self.interactions.lineage(class).flat_map(|class| related(&self.interaction_dimensions, class)).collect()
    }

    /// The dimension with a handle.
    pub fn dimension(&self, dimension: DimensionHandle) -> Option<&Dimension> {
        self.dimensions.get(dimension.index())
    }

    /// The dimension of that name.
    pub fn find_dimension(&self, name: &str) -> Option<DimensionHandle> {
        self.dimension_names.get(name).copied()
    }

    /// The transportation type of that name: a standard one, or one that a module defines.
    pub fn find_transport(&self, name: &str) -> Option<Transport> {
        let mut standard = [Transport::Reliable, Transport::BestEffort].into_iter();
        let found = standard.find(|transport| transport.name().eq_ignore_ascii_case(name));
        found.or_else(|| self.transportations.get(name).map(|_| Transport::Reliable))
    }

    /// The update rate of that name, in hertz. `HLAdefault` and the empty name give 0, which means no limit.
    pub fn update_rate(&self, name: &str) -> Option<f64> {
        match self.update_rates.get(name) {
            Some(Some(rate)) => Some(f64::from_bits(rate.value)),
            Some(None) => Some(0.0),
            None if matches!(name, "" | "HLAdefault" | "HLAdefaultUpdateRate") => Some(0.0),
            None => None,
        }
    }

    /// Whether a switch is on. The first module to set one decides it, and one that no module sets is off.
    pub fn switch(&self, switch: Switch) -> bool {
        self.switches.values.get(&switch) == Some(&true)
    }

    /// The action for a federate that is lost, if a module gives one.
    pub fn automatic_resign_action(&self) -> Option<ResignAction> {
        self.switches.automatic_resign_action
    }

    /// The name of the MIM.
    pub fn mim_name(&self) -> &str {
        &self.mim_name
    }

    /// The names of the FOM modules, each once, in the order in which they were merged.
    pub fn module_names(&self) -> impl Iterator<Item = &str> {
        self.module_names.iter().map(|name| &**name)
    }
}
