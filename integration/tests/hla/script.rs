//! An HLA federate that checks nothing itself, so that every judgement is the RTI's.

use std::mem;

use tagline_protocol::hla::{Advance, Callback, Order, Request, Serial, Time};
use tagline_protocol::native::{FromClient, Role, ToClient};

use crate::harness::{Rti, Wire};

pub const TOPIC: &str = "topic";
/// Nobody subscribes to this, so unsubscribing is refused and changes nothing.
const PROBE: &str = "probe";

/// An RTI that expects the federates in `names`, such as "A; B".
pub fn hla_rti(names: &str, flags: &str) -> Rti {
    Rti::awaiting(names, &format!("--scheduler lbts {flags}"))
}

/// Each call returns once the RTI has acted on it.
pub struct Scripted {
    wire: Wire,
    next_serial: Serial,
    heard: Vec<String>,
    lbts: Option<Time>,
}

impl Scripted {
    /// It publishes and subscribes to [`TOPIC`], and then starts by asking for its bounds.
    pub fn join(rti: &Rti, name: &str) -> Self {
        let mut this = Self::arrive(rti, name);
        this.ask(Request::QueryBounds);
        this.heard.retain(|line| !line.starts_with("GALT"));
        this
    }

    /// As [`Self::join`], but it has yet to start.
    pub fn arrive(rti: &Rti, name: &str) -> Self {
        let (wire, _) = Wire::try_join(rti.address, name, Role::Hla).unwrap();
        let mut this = Self { wire, next_serial: 0, heard: Vec::new(), lbts: None };
        this.ask(Request::Publish { topic: TOPIC.into(), order: Order::Timestamp });
        this.ask(Request::Subscribe(TOPIC.into()));
        this
    }

    #[track_caller]
    pub fn regulating(mut self, lookahead: Time) -> Self {
        self.ask(Request::EnableRegulation(lookahead)).expect("grant 0");
        self
    }

    #[track_caller]
    pub fn constrained(mut self) -> Self {
        self.ask(Request::EnableConstraint).expect("grant 0");
        self
    }

    pub fn ask(&mut self, request: Request) -> &mut Self {
        self.write(&FromClient::Hla(request));
        self.next_serial += 1;
        self.round_trip();
        self
    }

    /// Says that it waits for a message, and then says nothing more.
    pub fn listen(&mut self) {
        self.write(&FromClient::Hla(Request::Listen));
        self.next_serial += 1;
    }

    pub fn advance(&mut self, kind: Advance, time: Time) -> &mut Self {
        self.ask(Request::Advance { kind, time })
    }

    pub fn tar(&mut self, time: Time) -> &mut Self {
        self.advance(Advance::Time, time)
    }

    pub fn ner(&mut self, time: Time) -> &mut Self {
        self.advance(Advance::NextMessage, time)
    }

    /// Returns the request that would retract the message.
    pub fn send(&mut self, time: Time) -> Request {
        self.send_text(Some(time), "")
    }

    pub fn send_text(&mut self, time: Option<Time>, text: &str) -> Request {
        let retraction = Request::Retract { serial: self.next_serial, time: time.unwrap_or(0) };
        self.ask(Request::Send { topic: TOPIC.into(), time, payload: text.into() });
        retraction
    }

    /// Checks all that has come since the last check, but for LBTS. "@5" is a message in timestamp
    /// order, and "~5" one in receive order.
    #[track_caller]
    pub fn expect(&mut self, callbacks: &str) -> &mut Self {
        assert_eq!(self.take_heard(), callbacks);
        self
    }

    #[track_caller]
    pub fn expect_refusal(&mut self, cause: &str) -> &mut Self {
        let heard = self.take_heard();
        assert!(heard.starts_with("refused") && heard.contains(cause), "{heard:?} is no refusal for {cause:?}");
        self
    }

    #[track_caller]
    pub fn expect_lbts(&mut self, lbts: Time) -> &mut Self {
        self.round_trip();
        assert_eq!(self.lbts, Some(lbts));
        self
    }

    /// Waits to be told, without saying anything.
    pub fn await_lbts(&mut self, lbts: Time) {
        while self.lbts != Some(lbts) {
            self.hear(None).unwrap();
        }
    }

    /// Reads on until the RTI gives its reason for ending the connection. Also returns what came before.
    pub fn await_dismissal(&mut self) -> (String, String) {
        loop {
            if let Err(reason) = self.hear(None) {
                return (reason, self.heard.join(", "));
            }
        }
    }

    pub fn resign(mut self) {
        self.write(&FromClient::Resign);
        self.wire.await_close();
    }

    pub fn write(&mut self, frame: &FromClient<'_>) {
        self.wire.say(frame);
    }

    fn take_heard(&mut self) -> String {
        self.round_trip();
        mem::take(&mut self.heard).join(", ")
    }

    fn round_trip(&mut self) {
        self.write(&FromClient::Hla(Request::Unsubscribe(PROBE.into())));
        while !self.hear(Some(self.next_serial)).unwrap() {}
        self.next_serial += 1;
    }

    /// Returns whether the callback answered the probe.
    fn hear(&mut self, probe: Option<Serial>) -> Result<bool, String> {
        let ToClient::Hla(callback) = self.wire.try_hear()? else { panic!("a frame came out of turn") };
        let line = match callback {
            Callback::Refused { serial, .. } if Some(serial) == probe => return Ok(true),
            Callback::Lbts(lbts) => {
                assert_ne!(self.lbts.replace(lbts), Some(lbts), "LBTS was sent unchanged");
                return Ok(false);
            }
            Callback::Message { order, message } => {
                let mark = if order == Order::Timestamp { '@' } else { '~' };
                let time = message.time.map(|time| time.to_string()).unwrap_or_default();
                format!("{mark}{time}{}", String::from_utf8_lossy(&message.payload))
            }
            Callback::Retracted { sender, serial } => format!("retracted {sender} {serial}"),
            Callback::Grant(time) => format!("grant {time}"),
            Callback::Bounds(bounds) => format!("GALT {:?}, LITS {:?}", bounds.galt, bounds.lits),
            Callback::Announced(label) => format!("announced {label}"),
            Callback::Synchronized(label) => format!("synchronized {label}"),
            Callback::Refused { reason, .. } => format!("refused: {reason}"),
        };
        self.heard.push(line);
        Ok(false)
    }
}
