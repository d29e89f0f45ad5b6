use tagline_config::{Connection, Port};
use tagline_core::Now;
use tagline_core::messages::{Control, Report, SINK_THRESHOLD, ToFederation};
use tagline_core::payload::{Delivery, Grant};
use tagline_core::topology::Ports;
use tagline_protocol::hla::Request;
use tagline_protocol::lf::{FromFederate, ToFederate};
use tagline_protocol::native::resume::{SessionClaim, Token};
use tagline_protocol::native::{self, Extras, FromClient, Join, Role, auth};
use tagline_protocol::{ClockSync, FederateId, MessageHeader, Neighbours, SignalCounts, Tag};

use super::*;

const MIB: usize = 1 << 20;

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

/// A session, and all that it has posted.
struct Peer {
    session: Session,
    posted: Posted,
}

impl Peer {
    fn new(settings: &Arc<Settings>) -> Self {
        Self { session: Session::new(settings.clone(), SessionId(0), [0; 16]), posted: Posted::default() }
    }

    /// A native client that runs.
    fn native(settings: &Arc<Settings>, id: u16, role: Role) -> Self {
        Self::native_with(settings, id, role, Extras::default())
    }

    fn native_with(settings: &Arc<Settings>, id: u16, role: Role, extras: Extras) -> Self {
        let mut peer = Self::new(settings);
        let proof = auth::client_proof(settings.secret(), [0; 16], [0; 16], "");
        peer.read(&[native::MAGIC]);
        peer.read(&native_bytes(&FromClient::Hello { version: native::VERSION, federation: &settings.federation }));
        peer.read(&native_bytes(&FromClient::Join(Box::new(Join {
            extras,
            name: String::new(),
            nonce: [0; 16],
            proof,
            role,
        }))));
        peer.session.continue_join(&mut peer.posted);
        let ports = Arc::new(Ports::of_all(settings).unwrap().into_iter().nth(id.into()).unwrap_or_default());
        peer.handle(ToSession::Admit(FederateId(id), ports));
        peer.start()
    }

    /// Federate 0 of two stock ones, which runs.
    fn stock() -> Self {
        let settings = Arc::new(Settings { federates: 2, ..Settings::default() });
        let mut peer = Self::new(&settings);
        let federate = FederateId(0);
        peer.read(&lf_bytes(&FromFederate::Hello { federate, federation: settings.secret(), transient: false }));
        peer.handle(ToSession::Admit(federate, Arc::default()));
        peer.read(&lf_bytes(&FromFederate::Neighbours(Neighbours::default())));
        peer.read(&lf_bytes(&FromFederate::ClockSync(ClockSync::Off)));
        peer.read(&lf_bytes(&FromFederate::ProposeTime(1)));
        peer.start()
    }

    fn start(mut self) -> Self {
        self.handle(ToSession::Start(Box::default()));
        self.take_output();
        self.posted.0.clear();
        self
    }

    fn handle(&mut self, mail: ToSession) {
        self.session.handle(mail, &mut self.posted);
        self.session.settle(&mut self.posted);
    }

    fn control(&mut self, control: Control) {
        self.handle(ToSession::Control(control));
    }

    /// Gives it `bytes` in reads of the usual size. The last of them empties the transport.
    fn read(&mut self, bytes: &[u8]) {
        self.read_lagging(bytes);
        self.session.receive(&[], false, &mut self.posted);
        self.session.settle(&mut self.posted);
    }

    fn read_lagging(&mut self, bytes: &[u8]) {
        for read in bytes.chunks(USUAL_READ) {
            self.session.receive(read, true, &mut self.posted);
            self.session.settle(&mut self.posted);
        }
    }

    fn take_output(&mut self) -> Vec<u8> {
        let bytes: Vec<u8> = self.session.output().slices().flat_map(|slice| slice.to_vec()).collect();
        self.session.wrote(bytes.len(), &mut self.posted);
        bytes
    }

    fn take_lf_frames(&mut self) -> Vec<ToFederate> {
        let output = self.take_output();
        let mut rest = &output[..];
        let mut frames = Vec::new();
        while let Some((frame, size)) = ToFederate::decode(rest, false).unwrap() {
            frames.push(frame);
            rest = &rest[size..];
        }
        frames
    }

    fn take_reports(&mut self) -> Vec<Report> {
        let reports = self.posted.0.drain(..).flat_map(|mail| match mail {
            Mail::TagScheduler(TagInput::Reports(batch)) => batch.reports,
            _ => Vec::new(),
        });
        reports.collect()
    }

    fn refusal(&self) -> Option<&str> {
        self.posted.0.iter().find_map(|mail| match mail {
            Mail::Federation(ToFederation::Session(_, SessionEvent::Ended { ending: Ending::Error(reason), .. })) => {
                Some(reason.as_str())
            }
            _ => None,
        })
    }

    /// Where the large frame that is arriving is being stored.
    fn partial_frame(&self) -> std::ops::Range<*const u8> {
        let Codec::Native(codec) = &self.session.codec else { panic!("it is no native client") };
        codec.partial_frame().as_ptr_range()
    }
}

fn native_bytes(frame: &FromClient<'_>) -> Vec<u8> {
    let mut bytes = Vec::new();
    native::encode(frame, &mut bytes);
    bytes
}

fn lf_bytes(frame: &FromFederate<'_>) -> Vec<u8> {
    let mut bytes = Vec::new();
    frame.encode(&mut bytes);
    bytes
}

fn lf_message(length: usize) -> Vec<u8> {
    let header = MessageHeader { port: 0, destination: FederateId(1), length: length as u32, tag: Tag::at(1) };
    [lf_bytes(&FromFederate::Message(header)), vec![7; length]].concat()
}

fn patterned(length: usize) -> Vec<u8> {
    (0..length).map(|index| (index % 251) as u8).collect()
}

/// Port `out` of federate 0 feeds 2 and 3, and its port `aside` feeds 1.
fn fan_out() -> Arc<Settings> {
    let connect = |(port, to)| Connection::new(Port::new(0, port), Port::new(to, "in"));
    let connections = [("aside", 1), ("out", 2), ("out", 3)].map(connect).into();
    Arc::new(Settings { federates: 4, connections, ..Settings::default() })
}

#[test]
fn all_receivers_of_a_large_native_payload_write_from_the_buffer_that_it_arrived_in() {
    let (settings, payload) = (fan_out(), patterned(MIB));
    let mut sender = Peer::native(&settings, 0, Role::Tags(Default::default()));
    let frame = native_bytes(&FromClient::Send("out", Tag::at(0), &payload));
    let (most, last) = frame.split_at(frame.len() - 1);
    sender.read(most);
    let buffer = sender.partial_frame();
    sender.take_reports();
    sender.read(last);

    let reports = sender.take_reports();
    assert_eq!(reports.len(), 2);
    for report in reports {
        let Report::LargeMessage(message) = report else { panic!("the payload was copied into the batch") };
        let (header, shared) = *message;
        let mut receiver = Peer::native(&settings, header.destination.0, Role::Tags(Default::default()));
        let mut delivery = Delivery::default();
        delivery.push_message(header.port, header.tag, &shared);
        receiver.handle(ToSession::Deliver(delivery));
        let written = receiver.session.output().slices().find(|slice| **slice == payload).unwrap();
        assert!(buffer.contains(&written.as_ptr()));
    }
}

#[test]
fn a_large_hla_payload_stays_in_the_buffer_that_it_arrived_in() {
    let settings = Arc::new(Settings { scheduler: SchedulerKind::Lbts, federates: 1, ..Settings::default() });
    let mut sender = Peer::native(&settings, 0, Role::Hla);
    let request = Request::Send { topic: "frames".into(), time: Some(3), payload: patterned(MIB) };
    let frame = native_bytes(&FromClient::Hla(request.clone()));
    let (most, last) = frame.split_at(frame.len() - 1);
    sender.read(most);
    let buffer = sender.partial_frame();
    sender.read(last);

    let Some(Mail::HlaScheduler(HlaInput::Requests { requests, .. })) = sender.posted.0.pop() else { panic!() };
    assert!(requests == [request]);
    assert!(matches!(&requests[0], Request::Send { payload, .. } if buffer.contains(&payload.as_ptr())));
}

#[test]
fn a_large_payload_is_announced_once_as_it_begins_to_arrive() {
    let native = || Peer::native(&fan_out(), 0, Role::Tags(Default::default()));
    let native_message = |length| native_bytes(&FromClient::Send("out", Tag::at(0), &vec![7; length]));
    let cases = [
        (Peer::stock(), lf_message(MIB), Some(1)),
        (Peer::stock(), lf_message(100_000), None),
        (native(), native_message(MIB), Some(2)),
        (native(), native_message(100_000), None),
    ];
    for (mut peer, bytes, receiver) in cases {
        // The first read ends before the receiver is known.
        peer.read(&bytes[..7]);
        peer.read(&bytes[7..100]);
        match (&peer.take_reports()[..], receiver) {
            ([Report::Incoming { to, length }], Some(receiver)) => {
                assert_eq!(to.0, receiver);
                assert!((MIB..MIB + 64).contains(&(*length as usize)));
            }
            ([], None) => {}
            (reports, _) => panic!("{reports:?}"),
        }
        peer.read(&bytes[100..]);
        let reports = peer.take_reports();
        assert!(!reports.is_empty() && reports.iter().all(|report| matches!(report, Report::LargeMessage(_))));
    }
}

#[test]
fn small_and_large_payloads_are_written_in_order_before_their_grant() {
    let (mut peer, mut delivery) = (Peer::stock(), Delivery::of_grant(Grant::Final(Tag::at(9))));
    let mut expected = Vec::new();
    for (port, length) in [3, MIB, 0, 20_000, 20_000, 5].into_iter().enumerate() {
        let header =
            MessageHeader { port: port as u16, destination: FederateId(0), length: length as u32, tag: Tag::at(9) };
        delivery.push_message(header.port, header.tag, &patterned(length).into());
        ToFederate::Message(header).encode(&mut expected);
        expected.extend(patterned(length));
    }
    ToFederate::Tag(Tag::at(9)).encode(&mut expected);
    peer.handle(ToSession::Deliver(delivery));
    assert!(peer.take_output() == expected);
}

#[test]
fn a_stranger_is_refused_at_the_start_of_a_long_frame() {
    let neighbours = Neighbours { downstream: vec![FederateId(0); 60_000], ..Neighbours::default() };
    let hello = FromClient::Hello { version: native::VERSION, federation: &"x".repeat(60_000) };
    let cases = [
        (lf_bytes(&FromFederate::Neighbours(neighbours)), "NEIGHBOR_STRUCTURE before it identified itself"),
        ([&[native::MAGIC], &native_bytes(&hello)[..]].concat(), "over the limit"),
    ];
    for (opening, reason) in cases {
        let mut stranger = Peer::new(&Arc::default());
        stranger.read(&opening[..9]);
        assert!(stranger.refusal().is_some_and(|refusal| refusal.contains(reason)), "{:?}", stranger.refusal());
        assert!(crate::route_table::RouteTable::default().route(&opening[..9]).is_err());
    }
}

/// Asks a session to end, as the membership does each second after a process has failed. Returns whether it did.
fn ends_when_asked(peer: &mut Peer) -> bool {
    peer.posted.0.clear();
    peer.handle(ToSession::EndIfCaughtUp);
    let is_end = |mail: &Mail| matches!(mail, Mail::Federation(ToFederation::Session(_, SessionEvent::Ended { .. })));
    peer.posted.0.iter().any(is_end)
}

#[test]
fn a_failed_process_is_read_to_its_end_however_long_it_is_paused() {
    let mut peer = Peer::stock();
    peer.handle(ToSession::Pause(true));
    assert!((0..10).all(|_| !ends_when_asked(&mut peer)));
    peer.handle(ToSession::Pause(false));
    assert!(!ends_when_asked(&mut peer));
    peer.read(&lf_message(MIB));
    assert!(!ends_when_asked(&mut peer));
    assert!(ends_when_asked(&mut peer));
}

#[test]
fn a_child_that_writes_on_does_not_keep_a_failed_process_in_the_run() {
    let mut peer = Peer::stock();
    let mebibytes_read = (1..100).find(|_| {
        peer.read_lagging(&lf_message(MIB));
        ends_when_asked(&mut peer)
    });
    assert_eq!(mebibytes_read, Some(65));
}

#[test]
fn a_stop_request_waits_until_a_stock_federates_input_is_read() {
    let mut peer = Peer::stock();
    peer.handle(ToSession::Pause(true));
    peer.control(Control::StopRequest(Tag::at(5)));
    peer.read_lagging(&lf_message(MIB));
    peer.handle(ToSession::Pause(false));
    assert_eq!(peer.take_lf_frames(), []);
    peer.read(&[]);
    assert_eq!(peer.take_lf_frames(), [ToFederate::StopRequest(Tag::at(5))]);
}

#[test]
fn a_stock_federate_that_never_pauses_gets_the_stop_request_after_16_mib() {
    let mut peer = Peer::stock();
    peer.read_lagging(&lf_message(MIB));
    peer.control(Control::StopRequest(Tag::at(5)));
    peer.read_lagging(&lf_message(15 * MIB));
    assert_eq!(peer.take_lf_frames(), []);
    peer.read_lagging(&lf_message(MIB));
    assert_eq!(peer.take_lf_frames(), [ToFederate::StopRequest(Tag::at(5))]);
}

#[test]
fn no_frame_overtakes_a_stop_request_that_waits() {
    let stop = Tag::at(5);
    let cases = [
        (ToSession::Control(Control::StopGranted(stop)), ToFederate::StopGranted(stop)),
        (ToSession::Deliver(Delivery::of_grant(Grant::Final(stop))), ToFederate::Tag(stop)),
    ];
    for (mail, frame) in cases {
        let mut peer = Peer::stock();
        peer.handle(ToSession::Pause(true));
        peer.control(Control::StopRequest(stop));
        peer.handle(mail);
        assert_eq!(peer.take_lf_frames(), [ToFederate::StopRequest(stop), frame]);
    }
}

#[test]
fn the_stop_withdraws_a_stock_sources_dnet_for_good() {
    let stop = Tag::at(5);
    let mut quietened = Peer::stock();
    quietened.control(Control::Dnet(Tag::FOREVER));
    assert_eq!(quietened.take_lf_frames(), [ToFederate::Dnet(Tag::FOREVER)]);
    let mut sink = Peer::stock();
    sink.control(Control::Dnet(SINK_THRESHOLD));
    assert_eq!(sink.take_lf_frames(), [ToFederate::Dnet(SINK_THRESHOLD)]);
    let cases = [
        (sink, vec![ToFederate::StopGranted(stop)]),
        (quietened, vec![ToFederate::Dnet(Tag::NEVER), ToFederate::StopGranted(stop)]),
        // LF 0.9 dies of any DNET.
        (Peer::stock(), vec![ToFederate::StopGranted(stop)]),
    ];
    for (mut peer, frames) in cases {
        peer.handle(ToSession::Pause(true));
        peer.control(Control::Dnet(Tag::at(7)));
        peer.control(Control::StopGranted(stop));
        peer.handle(ToSession::Pause(false));
        peer.control(Control::Dnet(Tag::at(8)));
        assert_eq!(peer.take_lf_frames(), frames);
    }
}

#[test]
fn what_is_kept_for_a_resume_stays_in_the_backlog_until_it_is_acknowledged() {
    let settings = Arc::new(Settings { federates: 1, ..Settings::default() });
    let extras = Extras { session: Some(SessionClaim { token: Token([0xab; 16]), attempt: 1 }), ..Extras::default() };
    let mut peer = Peer::native_with(&settings, 0, Role::Tags(Default::default()), extras);
    let mut delivery = Delivery::of_grant(Grant::Final(Tag::at(1)));
    delivery.wants_receipt = true;
    peer.handle(ToSession::Deliver(delivery));
    assert!(peer.take_output().ends_with(b"ack_request"));
    let kept_bytes = |peer: &mut Peer| {
        let mut statuses = Vec::new();
        peer.session.note_status(&mut statuses, Duration::default);
        statuses[0].kept_bytes + statuses[0].unwritten_bytes
    };
    let has_receipt =
        |peer: &Peer| peer.posted.0.iter().any(|mail| matches!(mail, Mail::TagScheduler(TagInput::Receipt { .. })));
    let written = kept_bytes(&mut peer);
    assert!(written > 0 && !has_receipt(&peer));
    peer.read(&native_bytes(&FromClient::Ack(written as u64)));
    assert!(kept_bytes(&mut peer) == 0 && has_receipt(&peer));
}
