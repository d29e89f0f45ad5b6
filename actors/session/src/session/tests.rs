use std::time::Duration;
use tagline_core::topology::Ports;

use tagline_config::{Connection, Port};
use tagline_protocol::SignalCounts;
use tagline_protocol::native::{self, FromClient, Join, Role, auth};

use super::*;
use tagline_core::Now;
use tagline_core::messages::Report;

#[derive(Default)]
struct Posted(Vec<Mail>);

impl Effects for Posted {
    fn send(&mut self, mail: Mail) {
        self.0.push(mail);
    }

    fn now(&self) -> Now {
        Now { wall_ns: 0, uptime: Duration::ZERO }
    }

    fn count(&mut self, _: SignalCounts) {}
}

/// What its session posts when a client that has just started sends `frames`.
fn run_native(settings: &Arc<Settings>, id: u16, frames: &[FromClient<'_>]) -> (Session, Posted) {
    let (mut session, mut effects) = (Session::new(settings.clone(), SessionId(id.into()), [0; 16]), Posted::default());
    let proof = auth::client_proof(settings.secret(), [0; 16], [0; 16], "");
    let join = Join { name: String::new(), nonce: [0; 16], proof, role: Role::Tags(Default::default()) };
    let hello = FromClient::Hello { version: native::VERSION, federation: &settings.federation };
    let mut bytes = vec![native::MAGIC];
    [hello, FromClient::Join(Box::new(join))].iter().for_each(|frame| native::encode(frame, &mut bytes));
    session.receive(&mem::take(&mut bytes), false, &mut effects);
    let ports = Arc::new(Ports::of_all(settings).unwrap().swap_remove(id.into()));
    session.handle(ToSession::Admit(FederateId(id), ports), &mut effects);
    session.handle(ToSession::Start(Box::default()), &mut effects);
    frames.iter().for_each(|frame| native::encode(frame, &mut bytes));
    session.receive(&bytes, false, &mut effects);
    (session, effects)
}

#[test]
fn all_receivers_of_a_large_payload_write_from_one_copy() {
    let connections = (1..4).map(|to| Connection::new(Port::new(0, "out"), Port::new(to, "in"))).collect();
    let (settings, payload) =
        (Arc::new(Settings { federates: 4, connections, ..Settings::default() }), vec![7; 1 << 20]);
    let (_, mut effects) = run_native(&settings, 0, &[FromClient::Send("out", Tag::at(0), &payload)]);
    let Some(Mail::TagScheduler(TagInput::Reports(batch))) = effects.0.pop() else { panic!("no batch came") };
    let deliver = |report| {
        let Report::LargeMessage(message) = report else { panic!("the payload was copied into the batch") };
        let (header, payload) = *message;
        let (mut delivery, (mut receiver, mut effects)) =
            (Delivery::default(), run_native(&settings, header.destination.0, &[]));
        delivery.push_message(header.port, header.tag, &payload);
        receiver.handle(ToSession::Deliver(delivery), &mut effects);
        receiver
    };
    let receivers: Vec<_> = batch.reports.into_iter().map(deliver).collect();
    let place = |receiver: &Session| receiver.output().slices().find(|slice| **slice == payload).unwrap().as_ptr();
    assert_eq!(receivers.iter().map(place).collect::<Vec<_>>(), [place(&receivers[0]); 3]);
}
