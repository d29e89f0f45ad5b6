//! A federate that steps through time, sends notes, and passes one attribute round.

use std::collections::VecDeque;

use bytes::Bytes;
use fastrand::Rng;
use tagline_fom::ObjectModel;
use tagline_model::fedpro::{Client, Member};
use tagline_protocol::fedpro::EncodedTime;
use tagline_protocol::fedpro::protobuf::Encode;
use tagline_protocol::hla::{
    AttributeHandle, InteractionClassHandle, ObjectClassHandle, ObjectHandle, ParameterHandle, Time, TimeType,
};

/// Nothing is sent for later.
const END: Time = 12;

const CONNECT: u32 = 1;
const JOIN: u32 = 17;
const PUBLISH_ATTRIBUTES: u32 = 35;
const PUBLISH_INTERACTION: u32 = 38;
const SUBSCRIBE_ATTRIBUTES: u32 = 43;
const SUBSCRIBE_INTERACTION: u32 = 49;
const REGISTER: u32 = 60;
const UPDATE: u32 = 62;
const SEND_AT: u32 = 65;
const DIVEST: u32 = 78;
const ACQUIRE_IF_AVAILABLE: u32 = 82;
const ENABLE_REGULATION: u32 = 89;
const ENABLE_CONSTRAINT: u32 = 91;
const ADVANCE: u32 = 93;

const DISCOVER: u32 = 30;
const REFLECT: u32 = 31;
const RECEIVE_AT: u32 = 34;
const OWNERSHIP_OFFERED: u32 = 49;
const ACQUIRED: u32 = 51;
const UNAVAILABLE: u32 = 52;
const REGULATION_ENABLED: u32 = 58;
const CONSTRAINT_ENABLED: u32 = 59;
const GRANT: u32 = 61;

/// A note's timestamp and text. No two texts are the same.
type Note = (Time, Bytes);

pub struct Player {
    pub client: Client,
    /// From the callback that gives it the attribute until it calls to give that up.
    pub owns: bool,
    index: usize,
    rng: Rng,
    note: (InteractionClassHandle, ParameterHandle),
    level: AttributeHandle,
    object: Option<ObjectHandle>,
    is_acquiring: bool,
    is_ready: bool,
    now: Time,
    requested: Option<Time>,
    /// Each call's number and service, until its response comes.
    open_calls: VecDeque<(u32, u32)>,
    sent: Vec<Note>,
    received: Vec<Note>,
}

fn encoded(time: Time) -> EncodedTime {
    EncodedTime::new(time, TimeType::Integer)
}

fn decoded(time: EncodedTime) -> Time {
    time.get(TimeType::Integer).expect("the RTI sends valid times")
}

impl Player {
    /// The first player registers the object.
    pub fn new(index: usize, model: &ObjectModel, rng: Rng) -> Self {
        let note = model.interactions().find("Note").expect("the model has it");
        let tank: ObjectClassHandle = model.objects().find("Tank").expect("the model has it");
        let mut player = Self {
            client: Client::default(),
            owns: false,
            index,
            rng,
            note: (note, model.interactions().find_member(note, "Text").expect("the model has it")),
            level: model.objects().find_member(tank, "Level").expect("the model has it"),
            object: None,
            is_acquiring: false,
            is_ready: false,
            now: 0,
            requested: None,
            open_calls: VecDeque::new(),
            sent: Vec::new(),
            received: Vec::new(),
        };
        player.client.open();
        player.call(CONNECT, ());
        player.call(JOIN, (format!("player {index}"), "test", "test"));
        player.call(PUBLISH_INTERACTION, (note,));
        player.call(SUBSCRIBE_INTERACTION, (note,));
        player.call(PUBLISH_ATTRIBUTES, (tank, (player.level,)));
        player.call(SUBSCRIBE_ATTRIBUTES, (tank, (player.level,)));
        if index == 0 {
            player.call(REGISTER, (tank,));
        }
        player.call(ENABLE_REGULATION, (encoded(1),));
        player
    }

    /// Whether it has subscribed, and keeps time.
    pub fn is_ready(&self) -> bool {
        self.is_ready
    }

    pub fn is_done(&self) -> bool {
        self.now == END && self.open_calls.is_empty()
    }

    /// Takes its responses and some callbacks, and starts its next step if it can.
    pub fn act(&mut self, all_are_ready: bool) {
        while let Some((call, response)) = self.client.responses.pop_front() {
            let (number, service) = self.open_calls.pop_front().expect("a call is open");
            assert_eq!((call, response.number), (number, service + 1), "{response:?}");
            if service == REGISTER {
                self.object = Some(response.fields::<(_,)>().0);
                self.owns = true;
            }
        }
        for _ in 0..self.rng.usize(..6) {
            if let Some(callback) = self.client.evoke() {
                self.take(&callback);
            }
        }
        if all_are_ready && self.requested.is_none() && self.now < END {
            self.step();
        }
    }

    fn step(&mut self) {
        for _ in 0..self.rng.usize(..4) {
            let time = self.rng.u64(self.now + 1..=END.min(self.now + 4));
            let padding = " ".repeat(if self.rng.u8(..8) == 0 { 20_000 } else { 0 });
            let text = Bytes::from(format!("{} {}{padding}", self.index, self.sent.len()));
            self.call(SEND_AT, (self.note.0, ((self.note.1, &text),), "", encoded(time)));
            self.sent.push((time, text));
        }
        if let Some(object) = self.object {
            self.pass_attribute(object);
        }
        let next = END.min(self.now + self.rng.u64(1..=2));
        self.requested = Some(next);
        self.call(ADVANCE, (encoded(next),));
    }

    fn pass_attribute(&mut self, object: ObjectHandle) {
        if self.owns {
            // The RTI refuses this unless it agrees on the owner.
            self.call(UPDATE, (object, ((self.level, "full"),)));
            if self.rng.bool() {
                self.owns = false;
                self.call(DIVEST, (object, (self.level,)));
            }
        } else if !self.is_acquiring {
            self.is_acquiring = true;
            self.call(ACQUIRE_IF_AVAILABLE, (object, (self.level,)));
        }
    }

    fn take(&mut self, callback: &Member) {
        match callback.number {
            REGULATION_ENABLED => self.call(ENABLE_CONSTRAINT, ()),
            CONSTRAINT_ENABLED => self.is_ready = true,
            DISCOVER => assert_eq!(self.object.replace(callback.fields::<(_,)>().0), None, "a second discovery"),
            ACQUIRED | UNAVAILABLE => {
                assert!(self.is_acquiring, "an answer to no acquisition");
                self.is_acquiring = false;
                self.owns = callback.number == ACQUIRED;
            }
            RECEIVE_AT => {
                let (_, ((_, text),), _, _, _, _, time): ((), (((), Bytes),), Bytes, (), (), (), _) = callback.fields();
                let time = decoded(time);
                assert!(time > self.now && Some(time) <= self.requested, "a note for {time} came at {}", self.now);
                assert!(self.received.last().is_none_or(|&(last, _)| last <= time), "a note came out of order");
                self.received.push((time, text));
            }
            GRANT => {
                self.now = decoded(callback.fields::<(_,)>().0);
                assert_eq!(self.requested.take(), Some(self.now));
            }
            REFLECT | OWNERSHIP_OFFERED => {}
            other => panic!("callback {other} came"),
        }
    }

    fn call(&mut self, service: u32, arguments: impl Encode) {
        self.open_calls.push_back((self.client.call(service, arguments), service));
    }
}

/// Each has received each note of the others, once.
pub fn check_deliveries(players: &[&Player]) {
    for player in players {
        let others = players.iter().filter(|other| other.index != player.index);
        let mut expected: Vec<_> = others.flat_map(|other| &other.sent).collect();
        let mut received: Vec<_> = player.received.iter().collect();
        expected.sort();
        received.sort();
        assert!(received == expected, "player {} got {} of {} notes", player.index, received.len(), expected.len());
    }
}
