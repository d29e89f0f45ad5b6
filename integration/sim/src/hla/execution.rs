//! An IEEE 1516 execution's membership and scheduler, under random calls, legal or not.

use std::collections::{BTreeMap, VecDeque};
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use fastrand::Rng;
use tagline_config::Settings;
use tagline_core::hla::HlaScheduler;
use tagline_core::hla_membership::HlaMembership;
use tagline_core::messages::{
    Ending, Execution, HlaInput, JoinRequest, Mail, ToFederation, ToIeee, ToMembership, ToSession, Verdict,
};
use tagline_core::{Effects, Machine, Now, SessionId};
use tagline_fom::{Module, ObjectModel};
use tagline_protocol::hla::ieee::{
    Call, DeclarationCall, ObjectCall, Output, OwnershipCall, ResignAction, SupportCall, Switch, TimeCall,
};
use tagline_protocol::hla::{ObjectHandle, Order, Time, TimeType};
use tagline_protocol::{FederateId, SignalCounts};

use super::player::ADVANCES;
use super::witness::Witness;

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

struct World {
    execution: Execution,
    membership: HlaMembership,
    scheduler: HlaScheduler,
    mail: Mailbag,
    joined: BTreeMap<SessionId, FederateId>,
    sessions: u64,
    witness: Witness,
    verdict: Option<Verdict>,
}

impl World {
    fn new(rng: &mut Rng) -> Self {
        let module = Module::new("town")
            .with_object_class("Vehicle", Order::Timestamp, &["Position", "Speed"])
            .with_object_class("Vehicle.Car", Order::Receive, &["Colour"])
            .with_interaction_class("Message", Order::Timestamp, &[])
            .with_switch(Switch::AutoProvide, rng.bool())
            .with_switch(Switch::AttributeRelevanceAdvisory, rng.bool())
            .with_switch(Switch::ObjectClassRelevanceAdvisory, rng.bool());
        let model = Arc::new(ObjectModel::standard().merged(&[module]).unwrap());
        let time_type = if rng.bool() { TimeType::Float } else { TimeType::Integer };
        let execution = Execution { name: "town".into(), time_type, model };
        let settings = Arc::new(Settings { federates: 0, ..Settings::default() });
        Self {
            membership: HlaMembership::for_execution(settings.clone(), &execution),
            scheduler: HlaScheduler::for_execution(settings, &execution),
            execution,
            mail: Mailbag::default(),
            joined: BTreeMap::new(),
            sessions: 0,
            witness: Witness::default(),
            verdict: None,
        }
    }

    /// Passes mail on until there is none. The witness sees the outputs for `first` ahead of the others'.
    fn run(&mut self, mail: Mail, first: SessionId) {
        let mut outputs: Vec<(SessionId, Output)> = Vec::new();
        self.mail.send(mail);
        while let Some(mail) = self.mail.0.pop_front() {
            match mail {
                Mail::Federation(ToFederation::Abort(failure)) => panic!("{failure}"),
                Mail::Federation(input) => self.membership.handle(input, &mut self.mail),
                Mail::HlaScheduler(input) => self.scheduler.handle(input, &mut self.mail),
                Mail::Session(session, ToSession::Ieee(ToIeee::Outputs { outputs: more, .. })) => {
                    outputs.extend(more.into_iter().map(|output| (session, output)));
                }
                Mail::Session(session, ToSession::Ieee(ToIeee::Joined(joined))) => {
                    self.joined.insert(session, joined.unwrap().federate);
                    self.witness.join(session);
                }
                Mail::Session(session, ToSession::Ieee(ToIeee::Resigned)) => self.forget(session),
                Mail::Session(_, ToSession::Ieee(ToIeee::Destroyed(Ok(())))) | Mail::Closing => {}
                Mail::End(conclusion) => self.verdict = Some(conclusion.verdict),
                mail => panic!("a valid execution caused {mail:?}"),
            }
            self.scheduler.settle(&mut self.mail);
            self.membership.settle(&mut self.mail);
        }
        outputs.sort_by_key(|(session, _)| *session != first);
        for (session, output) in outputs.into_iter().filter(|(session, _)| self.joined.contains_key(session)) {
            self.witness.output(session, output);
        }
        self.witness.end_turn();
    }

    fn tell_membership(&mut self, mail: ToMembership) {
        self.run(Mail::Federation(ToFederation::Hla(mail)), SessionId(0));
    }

    fn join(&mut self, rng: &mut Rng) {
        self.sessions += 1;
        let session_id = SessionId(self.sessions);
        let peer = (Ipv4Addr::LOCALHOST, 1).into();
        let request = JoinRequest { session_id, peer, name: None, federate_type: String::new(), modules: Vec::new() };
        self.tell_membership(ToMembership::Join(Box::new(request)));
        let model = self.execution.model.clone();
        let class = model.objects().find(if rng.bool() { "Vehicle" } else { "Vehicle.Car" }).unwrap();
        let attributes = Vec::from_iter(model.objects().members(class));
        let message = model.interactions().find("Message").unwrap();
        let opening: [Call; 6] = [
            DeclarationCall::PublishAttributes { class, attributes: attributes.clone() }.into(),
            DeclarationCall::SubscribeAttributes { class, attributes, passive: false, rate: None }.into(),
            DeclarationCall::PublishInteraction(message).into(),
            DeclarationCall::SubscribeInteraction { class: message, passive: false }.into(),
            TimeCall::EnableRegulation(self.time(rng.u64(..3))).into(),
            TimeCall::EnableConstraint.into(),
        ];
        for call in opening.into_iter().filter(|_| rng.u8(..8) > 0) {
            self.call(session_id, call);
        }
    }

    fn forget(&mut self, session: SessionId) {
        self.joined.remove(&session);
        self.witness.leave(session);
    }

    fn call(&mut self, session_id: SessionId, call: Call) {
        self.witness.call(session_id, call.clone());
        let calls = HlaInput::Calls { from: self.joined[&session_id], session_id, calls: vec![call] };
        self.run(Mail::HlaScheduler(calls), session_id);
    }

    /// Float times are tenths, which no sum gives exactly.
    fn time(&self, steps: u64) -> Time {
        match self.execution.time_type {
            TimeType::Integer => steps,
            TimeType::Float => (steps as f64 / 10.0).to_bits(),
        }
    }

    fn random_call(&self, session: SessionId, rng: &mut Rng) -> Call {
        let model = &self.execution.model;
        let class = model.objects().find(if rng.bool() { "Vehicle" } else { "Vehicle.Car" }).unwrap();
        let mut attributes = Vec::from_iter(model.objects().members(class));
        rng.shuffle(&mut attributes);
        attributes.truncate(rng.usize(1..3));
        let known = self.witness.known(session);
        let object = rng.choice(known).unwrap_or(ObjectHandle(0));
        let soon = self.execution.time_type.add(self.witness.time(session), self.time(rng.u64(..6)));
        let time = (rng.u8(..4) > 0).then_some(soon);
        let tag = Bytes::new();
        match rng.u8(..60) {
            0 => DeclarationCall::PublishAttributes { class, attributes }.into(),
            1 => DeclarationCall::UnpublishAttributes { class, attributes: Some(attributes) }.into(),
            2 => DeclarationCall::SubscribeAttributes { class, attributes, passive: rng.bool(), rate: None }.into(),
            3 => DeclarationCall::UnsubscribeAttributes { class, attributes: None }.into(),
            4..7 => ObjectCall::Register { class, name: None }.into(),
            7 | 8 => ObjectCall::Delete { object, tag, time }.into(),
            9 => ObjectCall::LocalDelete(object).into(),
            10 => ObjectCall::RequestObjectUpdate { object, attributes, tag }.into(),
            11..19 => {
                let values = attributes.into_iter().map(|attribute| (attribute, Bytes::new())).collect();
                ObjectCall::Update { object, values, tag, time }.into()
            }
            19..24 => {
                let class = model.interactions().find("Message").unwrap();
                ObjectCall::Send { class, target: None, values: Arc::default(), tag, time }.into()
            }
            24 | 25 => OwnershipCall::Divest { object, attributes, tag }.into(),
            26 | 27 => OwnershipCall::Offer { object, attributes, tag }.into(),
            28..31 => OwnershipCall::ConfirmDivestiture { object, attributes, tag }.into(),
            31 | 32 => OwnershipCall::DivestIfWanted { object, attributes, tag }.into(),
            33 => OwnershipCall::CancelOffer { object, attributes }.into(),
            34..39 => OwnershipCall::Acquire { object, attributes, tag }.into(),
            39 | 40 => OwnershipCall::AcquireIfAvailable { object, attributes, tag }.into(),
            41 => OwnershipCall::DenyRelease { object, attributes, tag }.into(),
            42 => OwnershipCall::CancelAcquisition { object, attributes }.into(),
            43 => OwnershipCall::Query { object, attributes }.into(),
            44 | 45 => OwnershipCall::IsOwned { object, attribute: attributes[0] }.into(),
            46 => SupportCall::SetSwitch(Switch::AttributeScopeAdvisory, rng.bool()).into(),
            47 | 48 => self.witness.last_sent(session).map_or(TimeCall::QueryGalt, TimeCall::Retract).into(),
            49 => TimeCall::ModifyLookahead(self.time(rng.u64(..4))).into(),
            _ => TimeCall::Advance { kind: ADVANCES[rng.usize(..ADVANCES.len())], time: soon }.into(),
        }
    }
}

/// Plays one execution to its end. Returns what its witness saw.
pub fn simulate(seed: u64) -> Witness {
    let rng = &mut Rng::with_seed(seed);
    let mut world = World::new(rng);
    let mut has_lost_any = false;
    for _ in 0..rng.usize(..400) {
        let session = rng.choice(world.joined.keys().copied());
        match (session, rng.u8(..100)) {
            (None, _) => world.join(rng),
            (_, 0..10) if world.joined.len() < 4 => world.join(rng),
            (Some(session_id), 10) if rng.bool() => {
                has_lost_any = true;
                world.forget(session_id);
                world.tell_membership(ToMembership::Ended { session_id, ending: Ending::Disconnected });
            }
            (Some(session), 11) => {
                let actions = [ResignAction::Divest, ResignAction::DeleteObjects, ResignAction::NoAction];
                world.call(session, Call::Resign(actions[rng.usize(..actions.len())]));
            }
            (Some(session), _) => world.call(session, world.random_call(session, rng)),
        }
    }
    while let Some(session) = rng.choice(world.joined.keys().copied()) {
        assert!(world.witness.is_anybody_free(), "every federate waits for a grant");
        world.call(session, Call::Resign(ResignAction::CancelThenDeleteThenDivest));
    }
    world.tell_membership(ToMembership::Destroy(SessionId(0)));
    assert_eq!(world.verdict, Some(if has_lost_any { Verdict::Failed } else { Verdict::Completed }));
    world.witness
}
