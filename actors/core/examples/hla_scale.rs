//! Measures what joins and updates cost in a large IEEE 1516 execution, with no socket in the way.
//!
//! `cargo run --release -p tagline-core --example hla_scale`

use std::collections::VecDeque;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use tagline_config::Settings;
use tagline_core::hla::HlaScheduler;
use tagline_core::hla_membership::HlaMembership;
use tagline_core::messages::{Execution, HlaInput, JoinRequest, Mail, ToFederation, ToIeee, ToMembership, ToSession};
use tagline_core::{Effects, Machine, Now, SessionId};
use tagline_fom::{Module, ObjectModel};
use tagline_protocol::hla::ieee::{Call, DeclarationCall, ObjectCall, Output, Reply};
use tagline_protocol::hla::{AttributeHandle, ObjectClassHandle, ObjectHandle, Order, TimeType};
use tagline_protocol::{FederateId, SignalCounts};

const SUBSCRIBERS: u16 = 8;
const UPDATES: u32 = 300_000;

#[derive(Default)]
struct Mailbag(VecDeque<Mail>);

impl Effects for Mailbag {
    fn send(&mut self, mail: Mail) {
        self.0.push_back(mail);
    }

    fn now(&self) -> Now {
        Now { wall_ns: 0, uptime: Duration::ZERO }
    }

    fn count(&mut self, _signals: SignalCounts) {}
}

/// A federate's id is also the number of its session.
struct Rti {
    membership: HlaMembership,
    scheduler: HlaScheduler,
    mail: Mailbag,
    class: ObjectClassHandle,
    attribute: AttributeHandle,
}

impl Rti {
    fn with_federates(count: u16) -> Self {
        let module = Module::new("scale").with_object_class("Vehicle", Order::Receive, &["Position"]);
        let model = Arc::new(ObjectModel::standard().merged(&[module]).unwrap());
        let class = model.objects().find("Vehicle").unwrap();
        let attribute = model.objects().find_member(class, "Position").unwrap();
        let execution = Execution { name: "scale".into(), time_type: TimeType::Integer, model };
        let settings = Arc::new(Settings { federates: 0, ..Settings::default() });
        let membership = HlaMembership::for_execution(settings.clone(), &execution);
        let scheduler = HlaScheduler::for_execution(settings, &execution);
        let mut rti = Self { membership, scheduler, mail: Mailbag::default(), class, attribute };
        for id in 0..count {
            let request = JoinRequest {
                session_id: SessionId(id.into()),
                peer: (Ipv4Addr::LOCALHOST, 1).into(),
                name: None,
                federate_type: String::new(),
                modules: Vec::new(),
            };
            rti.post(Mail::Federation(ToFederation::Hla(ToMembership::Join(Box::new(request)))));
            let attributes = vec![attribute];
            rti.call(id, DeclarationCall::PublishAttributes { class, attributes: attributes.clone() });
            rti.call(id, DeclarationCall::SubscribeAttributes { class, attributes, passive: false, rate: None });
        }
        rti
    }

    /// Passes mail on until there is none. Returns the last reply.
    fn post(&mut self, mail: Mail) -> Option<Reply> {
        let mut last_reply = None;
        self.mail.send(mail);
        while let Some(mail) = self.mail.0.pop_front() {
            match mail {
                Mail::Federation(input) => self.membership.handle(input, &mut self.mail),
                Mail::HlaScheduler(input) => {
                    self.scheduler.handle(input, &mut self.mail);
                    self.scheduler.settle(&mut self.mail);
                }
                Mail::Session(session_id, ToSession::Ieee(ToIeee::Outputs { outputs, wants_receipt })) => {
                    if let Some(Output::Reply(reply)) = outputs.into_iter().next() {
                        last_reply = Some(reply.unwrap());
                    }
                    if wants_receipt {
                        let federate = FederateId(session_id.0 as u16);
                        self.mail.send(Mail::HlaScheduler(HlaInput::Receipt { federate, session_id }));
                    }
                }
                _ => {}
            }
        }
        last_reply
    }

    fn call(&mut self, id: u16, call: impl Into<Call>) -> Reply {
        let calls =
            HlaInput::Calls { from: FederateId(id), session_id: SessionId(id.into()), calls: vec![call.into()] };
        self.post(Mail::HlaScheduler(calls)).unwrap()
    }

    fn register(&mut self) -> ObjectHandle {
        match self.call(0, ObjectCall::Register { class: self.class, name: None }) {
            Reply::Object(object) => object,
            reply => panic!("registering returned {reply:?}"),
        }
    }
}

/// The least of five means, for updates of objects picked at random.
fn update_cost(objects: usize) -> Duration {
    let mut rti = Rti::with_federates(SUBSCRIBERS + 1);
    let objects = Vec::from_iter((0..objects).map(|_| rti.register()));
    let round = |_| {
        let began = Instant::now();
        for _ in 0..UPDATES {
            let object = objects[fastrand::usize(..objects.len())];
            let values = Arc::from([(rti.attribute, Bytes::from_static(&[0; 16]))]);
            rti.call(0, ObjectCall::Update { object, values, tag: Bytes::new(), time: None });
        }
        began.elapsed() / UPDATES
    };
    (0..5).map(round).min().unwrap()
}

fn main() {
    let began = Instant::now();
    Rti::with_federates(1000);
    println!("1000 federates join, publish and subscribe in {:?}", began.elapsed());
    for objects in [1_000, 100_000] {
        println!("an update to {SUBSCRIBERS} subscribers among {objects} objects takes {:?}", update_cost(objects));
    }
}
