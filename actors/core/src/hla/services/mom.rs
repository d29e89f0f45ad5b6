//! The management object model (MOM): an object for the federation and one for each federate, which the RTI owns.
//!
//! Values are in the standard's encodings, where every number is big-endian and every list follows its length.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use tagline_protocol::FederateId;
use tagline_protocol::hla::ieee::{Switch, Transport};
use tagline_protocol::hla::{AttributeHandle, FederateHandle, HlaState, ObjectHandle, Order, Time};

use super::discovery;
use super::registry::Registry;
use crate::hla::exchange::Exchange;
use crate::hla::message::{Content, QueuedMessage, Update};
use crate::messages::HlaJoin;

const RTI_VERSION: &str = concat!("Tagline ", env!("CARGO_PKG_VERSION"));
/// The value of `HLAfederateState` outside a save or restore.
const ACTIVE_FEDERATE: u64 = 1;

/// The attributes of a federate that are updated whenever they change. The others are updated on request.
const TIME_SWITCHES: [&str; 3] = ["HLAtimeConstrained", "HLAtimeRegulating", "HLAasynchronousDelivery"];

/// What a federate has done, as far as only the MOM counts it.
#[derive(Debug, Default)]
pub struct Activity {
    pub updates_sent: u64,
    pub interactions_sent: u64,
    pub objects_registered: u64,
    pub objects_deleted: u64,
}

#[derive(Debug)]
struct FederateRecord {
    /// `None` if the model has no such class.
    object: Option<ObjectHandle>,
    federate_type: Arc<str>,
    host: String,
    modules: Vec<String>,
    activity: Activity,
    /// As last reported.
    time_switches: [bool; 3],
}

/// The RTI's own objects.
#[derive(Debug)]
pub struct Mom {
    federation_name: Arc<str>,
    federation: Option<ObjectHandle>,
    federates: BTreeMap<FederateId, FederateRecord>,
    subjects: BTreeMap<ObjectHandle, FederateId>,
}

impl Mom {
    pub fn new(federation_name: Arc<str>, registry: &mut Registry) -> Self {
        let federation = register("HLAmanager.HLAfederation", "HLAfederation", registry);
        Self { federation_name, federation, federates: BTreeMap::new(), subjects: BTreeMap::new() }
    }

    pub fn activity(&mut self, id: FederateId) -> &mut Activity {
        &mut self.federates.get_mut(&id).expect("every joined federate has a record").activity
    }

    pub fn join(&mut self, join: &HlaJoin, registry: &mut Registry, exchange: &mut Exchange) {
        let object = register("HLAmanager.HLAfederate", &format!("HLAfederate{}", join.handle), registry);
        let record = FederateRecord {
            object,
            federate_type: join.federate_type.clone(),
            host: join.host.to_string(),
            modules: join.module_names.clone(),
            activity: Activity::default(),
            time_switches: [false; 3],
        };
        self.federates.insert(join.federate, record);
        if let Some(object) = object {
            self.subjects.insert(object, join.federate);
            discovery::announce(object, registry, &mut exchange.federates);
        }
        self.report(self.federation, "HLAfederatesInFederation", registry, exchange);
        if !join.module_names.is_empty() {
            self.report(self.federation, "HLAFOMmoduleDesignatorList", registry, exchange);
        }
    }

    /// Returns the federate's object, for the caller to delete.
    pub fn leave(&mut self, id: FederateId, registry: &Registry, exchange: &mut Exchange) -> Option<ObjectHandle> {
        let object = self.federates.remove(&id)?.object;
        self.report(self.federation, "HLAfederatesInFederation", registry, exchange);
        self.subjects.remove(&object?);
        object
    }

    /// Updates those of [`TIME_SWITCHES`] that have changed in this turn.
    pub fn report_time_switches(&mut self, registry: &Registry, exchange: &mut Exchange) {
        let mut changes = Vec::new();
        for &id in exchange.federates.changed() {
            let Some(record) = self.federates.get_mut(&id) else { continue };
            let now = time_switches(&exchange.federates[id].state);
            let changed = (0..TIME_SWITCHES.len()).filter(|&index| now[index] != record.time_switches[index]);
            changes.extend(changed.map(|index| (record.object, TIME_SWITCHES[index])));
            record.time_switches = now;
        }
        for (object, attribute) in changes {
            self.report(object, attribute, registry, exchange);
        }
    }

    /// Updates those of an object's attributes that have a value, for all who subscribe.
    pub fn provide(
        &self,
        object: ObjectHandle,
        attributes: &[AttributeHandle],
        registry: &Registry,
        exchange: &mut Exchange,
    ) {
        let value = |&attribute: &AttributeHandle| {
            let name = &registry.model.objects().member(attribute)?.name;
            let value = match self.subjects.get(&object) {
                Some(&id) => self.federate_value(id, name, registry, exchange),
                None if self.federation == Some(object) => self.federation_value(name, registry, exchange),
                None => None,
            };
            Some((attribute, Bytes::from(value?)))
        };
        let values: Arc<[_]> = attributes.iter().filter_map(value).collect();
        if !values.is_empty() {
            let update = Update { object, values, tag: Bytes::new(), transport: Transport::Reliable };
            let header = exchange.header(None, None, None, Order::Receive);
            exchange.send_from_rti(&QueuedMessage::new(header, Content::Update(update)), registry);
        }
    }

    fn report(&self, object: Option<ObjectHandle>, attribute: &str, registry: &Registry, exchange: &mut Exchange) {
        let Some(object) = object else { return };
        let class = registry.objects[object].class;
        if let Some(attribute) = registry.model.objects().find_member(class, attribute)
            && registry.subscriptions.above(class, &registry.model).any(|it| it.2.contains_key(&attribute))
        {
            self.provide(object, &[attribute], registry, exchange);
        }
    }

    fn federation_value(&self, attribute: &str, registry: &Registry, exchange: &Exchange) -> Option<Vec<u8>> {
        Some(match attribute {
            "HLAfederationName" => text(&self.federation_name),
            "HLAfederatesInFederation" => {
                list(self.federates.keys().map(|&id| handle(exchange.federates[id].sender.handle)))
            }
            "HLARTIversion" => text(RTI_VERSION),
            "HLAMIMdesignator" => text(registry.model.mim_name()),
            "HLAFOMmoduleDesignatorList" => list(registry.model.module_names().map(text)),
            "HLAtimeImplementationName" => text(exchange.time.time_type().name()),
            "HLAautoProvide" => number(registry.model.switch(Switch::AutoProvide).into()),
            "HLAlastSaveName" | "HLAnextSaveName" | "HLAlastSaveTime" | "HLAnextSaveTime" => number(0),
            _ => return None,
        })
    }

    fn federate_value(
        &self,
        id: FederateId,
        attribute: &str,
        registry: &Registry,
        exchange: &Exchange,
    ) -> Option<Vec<u8>> {
        let record = self.federates.get(&id)?;
        let federate = &exchange.federates[id];
        let state = &federate.state;
        let bounds = || federate.bounds(exchange.time.galt(id, &exchange.federates));
        let time = |time: Option<Time>| match time {
            Some(time) => opaque(&exchange.time.time_type().encode(time)),
            None => number(0),
        };
        if let Some(index) = TIME_SWITCHES.iter().position(|&name| name == attribute) {
            return Some(number(time_switches(state)[index].into()));
        }
        Some(match attribute {
            "HLAfederateHandle" => handle(federate.sender.handle),
            "HLAfederateName" => text(&federate.sender.name),
            "HLAfederateType" => text(&record.federate_type),
            "HLAfederateHost" => text(&record.host),
            "HLARTIversion" => text(RTI_VERSION),
            "HLAFOMmoduleDesignatorList" => list(record.modules.iter().map(|name| text(name))),
            "HLAfederateState" => number(ACTIVE_FEDERATE),
            "HLAtimeManagerState" => number(federate.is_advancing().into()),
            "HLAlogicalTime" => time(Some(state.time())),
            "HLAlookahead" => time(state.lookahead()),
            "HLAGALT" => time(bounds().galt),
            "HLALITS" => time(bounds().lits),
            "HLAROlength" => number(federate.inbox().unordered_len() as u64),
            "HLATSOlength" => number(federate.inbox().ordered_len() as u64),
            "HLAreflectionsReceived" => number(federate.deliveries().reflections),
            "HLAinteractionsReceived" => number(federate.deliveries().interactions),
            "HLAobjectInstancesRemoved" => number(federate.deliveries().removals),
            "HLAobjectInstancesDiscovered" => number(federate.deliveries().discoveries),
            "HLAupdatesSent" => number(record.activity.updates_sent),
            "HLAinteractionsSent" => number(record.activity.interactions_sent),
            "HLAobjectInstancesRegistered" => number(record.activity.objects_registered),
            "HLAobjectInstancesDeleted" => number(record.activity.objects_deleted),
            "HLAobjectInstancesThatCanBeDeleted" => {
                number(federate.known.handles().filter(|&it| registry.objects[it].may_be_deleted_by(id)).count() as u64)
            }
            _ => return None,
        })
    }
}

fn time_switches(state: &HlaState) -> [bool; 3] {
    [state.is_constrained(), state.is_regulating(), state.is_asynchronous()]
}

fn register(class: &str, name: &str, registry: &mut Registry) -> Option<ObjectHandle> {
    let class = registry.model.objects().find(class)?;
    registry.objects.add(class, Some(name), FederateHandle(0)).ok()
}

/// A count, a boolean or an enumerator, as `HLAinteger32BE`.
fn number(value: u64) -> Vec<u8> {
    i32::try_from(value).unwrap_or(i32::MAX).to_be_bytes().into()
}

fn opaque(bytes: &[u8]) -> Vec<u8> {
    [&number(bytes.len() as u64), bytes].concat()
}

fn handle(handle: FederateHandle) -> Vec<u8> {
    opaque(&handle.0.to_be_bytes())
}

/// An `HLAunicodeString`.
fn text(text: &str) -> Vec<u8> {
    let mut bytes = number(text.encode_utf16().count() as u64);
    bytes.extend(text.encode_utf16().flat_map(u16::to_be_bytes));
    bytes
}

/// A variable array whose items each begin with a count, and so on a multiple of four bytes.
fn list(items: impl Iterator<Item = Vec<u8>>) -> Vec<u8> {
    let items = Vec::from_iter(items);
    let mut bytes = number(items.len() as u64);
    for item in items {
        bytes.resize(bytes.len().next_multiple_of(4), 0);
        bytes.extend(item);
    }
    bytes
}
