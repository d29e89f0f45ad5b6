use std::time::Duration;

use tagline_config::{Connection, Port};
use tagline_protocol::SignalCounts;
use tagline_protocol::native::{self, FromClient, Join, Role, auth};

use super::*;
use crate::scheduler::Report;
use crate::{Now, Rope};

impl Post for Vec<Mail> {
    fn send(&mut self, mail: Mail) {
        self.push(mail);
    }

    fn now(&self) -> Now {
        Now { wall_ns: 0, uptime: Duration::ZERO }
    }

    fn count(&mut self, _: SignalCounts) {}
}

/// What its session posts when a client that has just started sends `frames`.
fn run_native(settings: &Arc<Settings>, id: u16, frames: &[FromClient<'_>]) -> (Session, Vec<Mail>) {
    let (mut session, mut post) = (Session::new(settings.clone(), Link(id.into()), [0; 16]), Vec::new());
    let proof = auth::client_proof(settings.secret(), [0; 16], [0; 16], "");
    let join = Join { name: String::new(), nonce: [0; 16], proof, role: Role::Tags(Default::default()) };
    let hello = FromClient::Hello { version: native::VERSION, federation: &settings.federation };
    let mut bytes = vec![native::MAGIC];
    [hello, FromClient::Join(Box::new(join))].iter().for_each(|frame| native::encode(frame, &mut bytes));
    session.receive(&mem::take(&mut bytes), false, &mut post);
    let ports = Arc::new(Ports::of_all(settings).unwrap().swap_remove(id.into()));
    session.handle(ToConnection::AdmitNative(FederateId(id), ports), &mut post);
    session.handle(ToConnection::StartNative { start_ns: 0, plan: CyclePlan::default() }, &mut post);
    frames.iter().for_each(|frame| native::encode(frame, &mut bytes));
    session.receive(&bytes, false, &mut post);
    (session, post)
}

#[test]
fn all_receivers_of_a_large_payload_write_from_one_copy() {
    let connections = (1..4).map(|to| Connection::new(Port::new(0, "out"), Port::new(to, "in"))).collect();
    let (settings, payload) =
        (Arc::new(Settings { federates: 4, connections, ..Settings::default() }), vec![7; 1 << 20]);
    let (_, mut post) = run_native(&settings, 0, &[FromClient::Send("out", Tag::at(0), &payload)]);
    let Some(Mail::Scheduler(ToScheduler::Reports(batch))) = post.pop() else { panic!("no batch came") };
    let deliver = |report| {
        let Report::Bulk(message) = report else { panic!("the payload was copied into the batch") };
        let (header, payload) = *message;
        let (mut parcels, (mut receiver, mut post)) =
            (Rope::default(), run_native(&settings, header.destination.0, &[]));
        parcels.frame(&ToFederate::Message(header), 0);
        parcels.append(payload);
        receiver.handle(ToConnection::Deliver(Delivery { parcels, grant: None, wants_receipt: false }), &mut post);
        receiver
    };
    let receivers: Vec<_> = batch.reports.into_iter().map(deliver).collect();
    let place = |receiver: &Session| receiver.output().slices().find(|slice| **slice == payload).unwrap().as_ptr();
    assert_eq!(receivers.iter().map(place).collect::<Vec<_>>(), [place(&receivers[0]); 3]);
}
