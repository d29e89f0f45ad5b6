//! The scheduler of an execution, driven by mail alone.

mod objects;
mod ownership;
mod time;

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tagline_config::Settings;
use tagline_fom::{Module, ObjectModel};
use tagline_protocol::hla::ieee::{
    Attributes, Call, Callback, DeclarationCall, ExceptionKind, ObjectCall, Output, Reply, ResignAction, TimeCall,
};
use tagline_protocol::hla::{
    self, Advance, FederateHandle, InteractionClassHandle, ObjectClassHandle, ObjectHandle, Order, Request, Time,
    TimeType,
};
use tagline_protocol::{FederateId, SignalCounts};

use super::HlaScheduler;
use crate::messages::{Execution, HlaInput, HlaJoin, HlaProtocol, Mail, ToFederation, ToIeee, ToSession, Undelivered};
use crate::{Effects, Machine, Now, SessionId};

#[derive(Default)]
struct Mailbag {
    mail: Vec<Mail>,
    uptime: Duration,
}

impl Effects for Mailbag {
    fn send(&mut self, mail: Mail) {
        self.mail.push(mail);
    }

    fn now(&self) -> Now {
        Now { wall_ns: 0, uptime: self.uptime }
    }

    fn count(&mut self, _signals: SignalCounts) {}
}

/// `Vehicle.Car` and `Message.Alarm`. All goes in timestamp order but `Colour`.
fn module() -> Module {
    Module::new("traffic")
        .with_object_class("Vehicle", Order::Timestamp, &["Position", "Speed"])
        .with_object_class("Vehicle.Car", Order::Receive, &["Colour"])
        .with_interaction_class("Message", Order::Timestamp, &["Text"])
        .with_interaction_class("Message.Alarm", Order::Timestamp, &["Level"])
        .with_directed_interaction("Vehicle", "Message")
}

/// A federate's id is also the number of its session, and one less than its handle.
struct World {
    scheduler: HlaScheduler,
    model: Arc<ObjectModel>,
    effects: Mailbag,
    joined: u16,
    replies: Vec<Result<Reply, ExceptionKind>>,
    callbacks: BTreeMap<u64, Vec<Callback>>,
    native_callbacks: Vec<hla::Callback>,
    undelivered: Undelivered,
    expelled: Vec<FederateId>,
}

impl World {
    fn gathering(module: Module, time_type: TimeType) -> Self {
        let model = Arc::new(ObjectModel::standard().merged(&[module]).unwrap());
        let execution = Execution { name: "town".into(), time_type, model: model.clone() };
        Self {
            scheduler: HlaScheduler::for_execution(Arc::new(Settings::default()), &execution),
            model,
            effects: Mailbag::default(),
            joined: 0,
            replies: Vec::new(),
            callbacks: BTreeMap::new(),
            native_callbacks: Vec::new(),
            undelivered: Undelivered::default(),
            expelled: Vec::new(),
        }
    }

    fn with<const N: usize>(module: Module, time_type: TimeType) -> (Self, [FederateId; N]) {
        let mut world = Self::gathering(module, time_type);
        world.post(HlaInput::Complete);
        let federates = std::array::from_fn(|_| world.join(HlaProtocol::Ieee, false));
        (world, federates)
    }

    fn new<const N: usize>() -> (Self, [FederateId; N]) {
        Self::with(module(), TimeType::Integer)
    }

    fn join(&mut self, protocol: HlaProtocol, awaited: bool) -> FederateId {
        let federate = FederateId(self.joined);
        self.joined += 1;
        self.post(HlaInput::Join(Box::new(HlaJoin {
            federate,
            session_id: SessionId(federate.0.into()),
            handle: handle(federate),
            name: format!("F{federate}").into(),
            protocol,
            awaited,
            federate_type: "test".into(),
            host: Ipv4Addr::LOCALHOST.into(),
            module_names: Vec::new(),
            model: None,
        })));
        federate
    }

    fn post(&mut self, input: HlaInput) {
        self.scheduler.handle(input, &mut self.effects);
        self.settle();
    }

    fn settle(&mut self) {
        self.scheduler.settle(&mut self.effects);
        for mail in self.effects.mail.drain(..) {
            match mail {
                Mail::Session(session_id, ToSession::Ieee(ToIeee::Outputs { outputs, .. })) => {
                    for output in outputs {
                        match output {
                            Output::Reply(reply) => self.replies.push(reply.map_err(|exception| exception.kind)),
                            Output::Callback(callback) => {
                                self.callbacks.entry(session_id.0).or_default().push(callback)
                            }
                        }
                    }
                }
                Mail::Session(_, ToSession::Callbacks { callbacks, .. }) => {
                    self.native_callbacks
                        .extend(callbacks.into_iter().filter(|it| !matches!(it, hla::Callback::Lbts(_))));
                }
                Mail::Federation(ToFederation::Left { report, .. }) => self.undelivered += report.undelivered,
                Mail::Federation(ToFederation::Expel { federate, .. }) => self.expelled.push(federate),
                Mail::Federation(ToFederation::Hla(_)) => {}
                mail => panic!("the scheduler sent {mail:?}"),
            }
        }
    }

    /// `None` stands for an accepted resignation.
    fn try_call(&mut self, from: FederateId, call: impl Into<Call>) -> Option<Result<Reply, ExceptionKind>> {
        self.post(HlaInput::Calls { from, session_id: SessionId(from.0.into()), calls: vec![call.into()] });
        assert!(self.replies.len() <= 1);
        self.replies.pop()
    }

    #[track_caller]
    fn call(&mut self, from: FederateId, call: impl Into<Call>) -> Reply {
        self.try_call(from, call).unwrap().unwrap()
    }

    #[track_caller]
    fn refuse(&mut self, from: FederateId, call: impl Into<Call>, kind: ExceptionKind) {
        assert_eq!(self.try_call(from, call), Some(Err(kind)));
    }

    fn request(&mut self, from: FederateId, request: Request) {
        self.post(HlaInput::Requests { from, session_id: SessionId(from.0.into()), requests: vec![request] });
    }

    #[track_caller]
    fn resign(&mut self, federate: FederateId, action: ResignAction) {
        assert_eq!(self.try_call(federate, Call::Resign(action)), None);
        self.leave(federate, true);
    }

    fn leave(&mut self, federate: FederateId, resigned: bool) {
        self.post(HlaInput::Leave { federate, resigned });
        self.post(HlaInput::Remove(federate));
    }

    fn heard(&mut self, federate: FederateId) -> Vec<Callback> {
        self.callbacks.remove(&federate.0.into()).unwrap_or_default()
    }

    /// Checks all callbacks since the last check, in a short notation.
    #[track_caller]
    fn expect(&mut self, federate: FederateId, expected: &str) {
        let heard: Vec<_> = self.heard(federate).iter().map(|callback| self.describe(callback)).collect();
        assert_eq!(heard.join("; "), expected);
    }

    fn describe(&self, callback: &Callback) -> String {
        let names = |attributes: &[hla::AttributeHandle]| {
            let names = attributes.iter().map(|&attribute| &*self.model.objects().member(attribute).unwrap().name);
            Vec::from_iter(names).join(" ").replace("HLAprivilegeToDeleteObject", "Privilege")
        };
        let stamp = |envelope: &hla::ieee::Envelope| match envelope.stamp {
            Some(stamp) if stamp.received == Order::Timestamp => format!(" @{}", stamp.time),
            Some(stamp) => format!(" ~{}", stamp.time),
            None => String::new(),
        };
        match callback {
            Callback::Discover { class, .. } => {
                format!("discover {}", self.model.objects().class(*class).unwrap().name)
            }
            Callback::Reflect { values, envelope, .. } => {
                format!("reflect {}{}", names(&Vec::from_iter(values.iter().map(|value| value.0))), stamp(envelope))
            }
            Callback::Receive { class, values, envelope, .. } => {
                let class = &self.model.interactions().class(*class).unwrap().name;
                format!("receive {class}/{}{}", values.len(), stamp(envelope))
            }
            Callback::Remove { envelope, .. } => format!("remove{}", stamp(envelope)),
            Callback::ProvideUpdate { attributes, .. } => format!("provide {}", names(attributes)),
            Callback::OwnershipOffered { attributes, .. } => format!("offered {}", names(attributes)),
            Callback::ConfirmDivestiture { attributes, .. } => format!("confirm {}", names(attributes)),
            Callback::OwnershipAcquired { attributes, .. } => format!("acquired {}", names(attributes)),
            Callback::OwnershipUnavailable { attributes, .. } => format!("unavailable {}", names(attributes)),
            Callback::ReleaseRequested { attributes, .. } => format!("release {}", names(attributes)),
            Callback::AcquisitionCancelled { attributes, .. } => format!("cancelled {}", names(attributes)),
            Callback::Ownership { attributes, owner, .. } => format!("{} of {owner:?}", names(attributes)),
            Callback::AttributeRelevance { attributes, relevant, .. } => {
                format!("updates {} {relevant}", names(attributes))
            }
            Callback::AttributeScope { attributes, in_scope, .. } => format!("scope {} {in_scope}", names(attributes)),
            Callback::ObjectClassRelevance { relevant, .. } => format!("registration {relevant}"),
            Callback::InteractionRelevance { relevant, .. } => format!("interactions {relevant}"),
            Callback::NameReservation { succeeded, .. } | Callback::NamesReservation { succeeded, .. } => {
                format!("reserved {succeeded}")
            }
            Callback::PointRegistered { label } => format!("registered {label}"),
            Callback::PointRefused { reason, .. } => format!("{reason:?}"),
            Callback::PointAnnounced { label, .. } => format!("announced {label}"),
            Callback::Synchronized { label, failed } => format!("synchronized {label}, {} failed", failed.len()),
            Callback::Retracted(_) => "retracted".into(),
            other => format!("{other:?}"),
        }
    }

    fn class(&self, name: &str) -> ObjectClassHandle {
        self.model.objects().find(name).unwrap()
    }

    fn interaction(&self, name: &str) -> InteractionClassHandle {
        self.model.interactions().find(name).unwrap()
    }

    /// Attributes of `Vehicle.Car`, by their names with spaces between.
    fn attributes(&self, names: &str) -> Attributes {
        self.attributes_of("Vehicle.Car", names)
    }

    fn attributes_of(&self, class: &str, names: &str) -> Attributes {
        names
            .split_whitespace()
            .map(|name| self.model.objects().find_member(self.class(class), name).unwrap())
            .collect()
    }

    fn publish(&mut self, federate: FederateId, class: &str, attributes: &str) {
        let (class, attributes) = (self.class(class), self.attributes(attributes));
        self.call(federate, DeclarationCall::PublishAttributes { class, attributes });
    }

    fn subscribe(&mut self, federate: FederateId, class: &str, attributes: &str) {
        let (class, attributes) = (self.class(class), self.attributes_of(class, attributes));
        self.call(federate, DeclarationCall::SubscribeAttributes { class, attributes, passive: false, rate: None });
    }

    /// Publishes all of `Vehicle.Car`, and registers one.
    fn register_car(&mut self, federate: FederateId) -> ObjectHandle {
        self.publish(federate, "Vehicle.Car", "Position Speed Colour");
        match self.call(federate, ObjectCall::Register { class: self.class("Vehicle.Car"), name: None }) {
            Reply::Object(object) => object,
            reply => panic!("{reply:?}"),
        }
    }

    fn update(&self, object: ObjectHandle, attributes: &str, time: Option<Time>) -> ObjectCall {
        let values = self.attributes(attributes).into_iter().map(|attribute| (attribute, Bytes::from("x"))).collect();
        ObjectCall::Update { object, values, tag: Bytes::new(), time }
    }

    /// An interaction with all its parameters.
    fn send(&self, class: &str, target: Option<ObjectHandle>, time: Option<Time>) -> ObjectCall {
        let class = self.interaction(class);
        let values = self.model.interactions().members(class).map(|parameter| (parameter, Bytes::from("x"))).collect();
        ObjectCall::Send { class, target, values, tag: Bytes::new(), time }
    }

    fn regulate(&mut self, federate: FederateId, lookahead: Time) {
        self.call(federate, TimeCall::EnableRegulation(lookahead));
        assert!(matches!(self.heard(federate).last(), Some(Callback::RegulationEnabled(_))));
    }

    fn constrain(&mut self, federate: FederateId) {
        self.call(federate, TimeCall::EnableConstraint);
        assert!(matches!(self.heard(federate).last(), Some(Callback::ConstraintEnabled(_))));
    }

    fn advance(&mut self, federate: FederateId, time: Time) {
        self.call(federate, TimeCall::Advance { kind: Advance::Time, time });
    }
}

fn handle(federate: FederateId) -> FederateHandle {
    FederateHandle(u32::from(federate.0) + 1)
}
