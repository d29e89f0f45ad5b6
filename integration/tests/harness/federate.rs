use std::collections::VecDeque;
use std::io::{ErrorKind, Read, Write};
use std::mem;
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::time::Duration;

use tagline_protocol::lf::{Absent, ClockSync, FromFederate, MessageHeader, Neighbours, Rejection, ToFederate};
use tagline_protocol::{FederateId, Tag};

use super::{ID, PATIENCE, START, uninterrupted, wall_clock_ns};

pub trait Stream: Read + Write + Send {}
impl<T: Read + Write + Send> Stream for T {}

#[derive(Debug, PartialEq, Eq)]
pub struct Message {
    pub tag: Tag,
    pub port: u16,
    pub payload: Vec<u8>,
}

/// One federate's end of a connection. It reads only while it awaits something.
pub struct Federate {
    pub id: FederateId,
    pub neighbours: Neighbours,
    pub transient: bool,
    pub socket: TcpStream,
    /// The socket, or a layer above it.
    pub stream: Box<dyn Stream>,
    unread: Vec<u8>,
    pub start_ns: i64,
    /// Its own first tag, which for a transient may be after the start.
    pub first: Tag,
    pub granted: Tag,
    pub provisional: Tag,
    /// Whether an upstream has gone since its last PTAG, which may then be repeated.
    may_be_reminded: bool,
    pub messages: VecDeque<Message>,
    pub dnets: VecDeque<Tag>,
    /// Every frame that has no place above.
    pub signals: VecDeque<ToFederate>,
}

/// Joining.
impl Federate {
    pub fn connect(address: SocketAddr, id: FederateId, neighbours: Neighbours, transient: bool) -> Self {
        let socket = TcpStream::connect_timeout(&address, PATIENCE).unwrap();
        socket.set_nodelay(true).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.set_write_timeout(Some(PATIENCE)).unwrap();
        Self {
            id,
            neighbours,
            transient,
            stream: Box::new(socket.try_clone().unwrap()),
            socket,
            unread: Vec::new(),
            start_ns: 0,
            first: START,
            granted: Tag::NEVER,
            provisional: Tag::NEVER,
            may_be_reminded: false,
            messages: VecDeque::new(),
            dnets: VecDeque::new(),
            signals: VecDeque::new(),
        }
    }

    pub fn hello(&mut self, federation: &str) {
        self.say(FromFederate::Hello {
            federate: self.id,
            federation: federation.as_bytes(),
            transient: self.transient,
        });
    }

    #[track_caller]
    pub fn introduce_with(&mut self, clock_sync: ClockSync) {
        self.hello(ID);
        self.expect(ToFederate::Ack);
        self.say(FromFederate::Neighbours(self.neighbours.clone()));
        self.say(FromFederate::ClockSync(clock_sync));
    }

    #[track_caller]
    pub fn introduce(&mut self) {
        self.introduce_with(ClockSync::Off);
    }

    /// The time is odd, as one from a TypeScript federate never is.
    pub fn propose(&mut self) {
        self.say(FromFederate::ProposeTime(wall_clock_ns() | 1));
    }

    #[track_caller]
    pub fn await_start(&mut self) {
        self.await_signal(|signal| matches!(signal, ToFederate::Start { .. }).then_some(()));
    }

    #[track_caller]
    pub fn start_together<const N: usize>(mut federates: [Self; N]) -> [Self; N] {
        for federate in &mut federates {
            federate.propose();
            // So that a transient is known before the last persistent federate fixes the start.
            federate.round_trip();
        }
        federates.iter_mut().for_each(Self::await_start);
        assert!(federates.iter().all(|federate| federate.start_ns == federates[0].start_ns));
        federates
    }

    #[track_caller]
    pub fn expect_rejection(mut self, reason: Rejection) {
        assert_eq!(self.await_close(), [ToFederate::Reject(reason)]);
    }
}

/// Speaking.
impl Federate {
    pub fn write(&mut self, bytes: &[u8]) {
        self.stream.write_all(bytes).unwrap();
    }

    /// Writes, and returns whether the RTI stopped reading before all was written.
    #[track_caller]
    pub fn is_held_back(&mut self, bytes: &[u8]) -> bool {
        self.socket.set_write_timeout(Some(Duration::from_millis(500))).unwrap();
        self.stream.write_all(bytes).map_err(|error| assert_eq!(error.kind(), ErrorKind::WouldBlock)).is_err()
    }

    /// Sends a frame as it is, with absolute tags.
    pub fn say(&mut self, frame: FromFederate<'_>) {
        let mut bytes = Vec::new();
        frame.encode(&mut bytes);
        self.write(&bytes);
    }

    pub fn net(&mut self, tag: Tag) {
        self.say(FromFederate::Net(self.absolute(tag)));
    }

    pub fn ltc(&mut self, tag: Tag) {
        self.say(FromFederate::Ltc(self.absolute(tag)));
    }

    /// Announces its first tag and, if it has inputs, waits until it may enter it.
    #[track_caller]
    pub fn enter_first_tag(&mut self) {
        self.net(self.first);
        if !self.neighbours.upstream.is_empty() {
            self.await_grant(self.first);
        }
    }

    /// Runs its first tag with no input or output, and asks for `next`.
    #[track_caller]
    pub fn idle_until(&mut self, next: Tag) {
        self.enter_first_tag();
        self.net(next);
    }

    /// Confirms a tag at which it had input, and asks for `next`.
    pub fn complete(&mut self, tag: Tag, next: Tag) {
        self.ltc(tag);
        self.net(next);
    }

    pub fn send_header(&mut self, destination: FederateId, port: u16, tag: Tag, length: usize) {
        let (length, tag) = (length.try_into().unwrap(), self.absolute(tag));
        self.say(FromFederate::Message(MessageHeader { port, destination, length, tag }));
    }

    pub fn send(&mut self, destination: FederateId, tag: Tag, payload: impl AsRef<[u8]>) {
        self.send_header(destination, 0, tag, payload.as_ref().len());
        self.write(payload.as_ref());
    }

    /// The bytes that [`Self::send`] would write.
    pub fn encode_message(&self, destination: FederateId, tag: Tag, payload: &str) -> Vec<u8> {
        let mut bytes = Vec::new();
        let (length, tag) = (payload.len() as u32, self.absolute(tag));
        FromFederate::Message(MessageHeader { port: 0, destination, length, tag }).encode(&mut bytes);
        [&bytes, payload.as_bytes()].concat()
    }

    pub fn send_absent(&mut self, destination: FederateId, tag: Tag) {
        self.say(FromFederate::Absent(Absent { port: 0, destination, tag: self.absolute(tag) }));
    }

    pub fn request_stop(&mut self, tag: Tag) {
        self.say(FromFederate::StopRequest(self.absolute(tag)));
    }

    /// Waits to be asked to stop, and agrees to that tag or to `earliest` if it is later.
    #[track_caller]
    pub fn vote(&mut self, earliest: Tag) {
        let asked =
            self.await_signal(|signal| if let ToFederate::StopRequest(tag) = signal { Some(tag) } else { None });
        self.say(FromFederate::StopReply(asked.max(self.absolute(earliest))));
    }

    #[track_caller]
    pub fn address_of(&mut self, target: FederateId) -> (Option<u16>, Ipv4Addr) {
        self.say(FromFederate::AddressQuery(target));
        self.await_address()
    }

    /// An address query is the one frame that the RTI answers at any time.
    #[track_caller]
    pub fn round_trip(&mut self) {
        self.address_of(self.id);
    }

    /// Like a C federate, it cannot exit before the RTI has closed its side.
    #[track_caller]
    pub fn resign(mut self) {
        self.say(FromFederate::Resign);
        self.await_close();
    }

    /// Ends the connection with a reset, as closing with unread input does.
    pub fn reset(self) {
        socket2::SockRef::from(&self.socket).set_linger(Some(Duration::ZERO)).unwrap();
    }

    pub fn absolute(&self, tag: Tag) -> Tag {
        tag.shifted(self.start_ns)
    }

    pub fn relative(&self, tag: Tag) -> Tag {
        tag.since(self.start_ns)
    }
}

/// Listening.
impl Federate {
    /// The latest tag that it may enter.
    pub fn covered(&self) -> Tag {
        self.granted.max(self.provisional)
    }

    #[track_caller]
    pub fn await_grant(&mut self, tag: Tag) {
        self.await_that(|this| (this.covered() >= tag).then_some(()));
    }

    #[track_caller]
    pub fn await_tag(&mut self, tag: Tag) {
        self.await_that(|this| (this.granted >= tag).then_some(()));
    }

    #[track_caller]
    pub fn await_ptag(&mut self, tag: Tag) {
        self.await_grant(tag);
        assert_eq!(self.provisional, tag, "federate {} was granted {}", self.id, self.granted);
    }

    #[track_caller]
    pub fn await_message(&mut self) -> Message {
        self.await_that(|this| this.messages.pop_front())
    }

    #[track_caller]
    pub fn expect_message(&mut self, tag: Tag, payload: impl AsRef<[u8]>) {
        assert_eq!(self.await_message(), Message { tag, port: 0, payload: payload.as_ref().into() });
    }

    /// Takes the messages that have arrived so far, and returns their tags.
    pub fn take_message_tags(&mut self) -> Vec<Tag> {
        self.messages.drain(..).map(|message| message.tag).collect()
    }

    #[track_caller]
    pub fn expect_absent(&mut self, tag: Tag) {
        self.expect(ToFederate::Absent(Absent { port: 0, destination: self.id, tag: self.absolute(tag) }));
    }

    #[track_caller]
    pub fn await_stop(&mut self) -> Tag {
        let stop = self.await_signal(|signal| if let ToFederate::StopGranted(tag) = signal { Some(tag) } else { None });
        self.relative(stop)
    }

    #[track_caller]
    pub fn await_address(&mut self) -> (Option<u16>, Ipv4Addr) {
        self.await_signal(|signal| if let ToFederate::Address { port, ip } = signal { Some((port, ip)) } else { None })
    }

    #[track_caller]
    pub fn expect(&mut self, expected: ToFederate) {
        self.await_signal(|signal| (signal == expected).then_some(()));
    }

    /// Takes the first signal that `pick` makes something of.
    #[track_caller]
    pub fn await_signal<T>(&mut self, pick: impl Fn(ToFederate) -> Option<T>) -> T {
        self.await_that(|this| {
            let place = this.signals.iter().position(|&signal| pick(signal).is_some())?;
            pick(this.signals.remove(place)?)
        })
    }

    /// Reads to the end, and returns the signals that nobody took.
    #[track_caller]
    pub fn await_close(&mut self) -> Vec<ToFederate> {
        while self.read_frame() {}
        assert!(self.unread.is_empty(), "federate {} got part of a frame", self.id);
        self.signals.drain(..).collect()
    }

    #[track_caller]
    fn await_that<T>(&mut self, mut found: impl FnMut(&mut Self) -> Option<T>) -> T {
        loop {
            if let Some(found) = found(self) {
                return found;
            }
            assert!(self.read_frame(), "the RTI closed federate {}'s connection after {:?}", self.id, self.signals);
        }
    }

    /// Returns false at the end of the stream.
    #[track_caller]
    fn read_frame(&mut self) -> bool {
        loop {
            if let Some((frame, size)) = ToFederate::decode(&self.unread, self.transient).unwrap() {
                self.unread.drain(..size);
                self.hear(frame);
                return true;
            }
            let mut chunk = [0; 1024];
            match uninterrupted(|| self.stream.read(&mut chunk)) {
                Ok(0) => return false,
                Ok(length) => self.unread.extend(&chunk[..length]),
                Err(error) if error.kind() == ErrorKind::ConnectionReset => return false,
                Err(error) => panic!(
                    "federate {} waited in vain ({error}) with TAG {}, PTAG {} and {:?}",
                    self.id, self.granted, self.provisional, self.signals
                ),
            }
        }
    }

    #[track_caller]
    fn hear(&mut self, frame: ToFederate) {
        let (id, granted, provisional) = (self.id, self.granted, self.provisional);
        let check =
            |kept: bool| assert!(kept, "federate {id} got {frame:?} after TAG {granted} and PTAG {provisional}");
        match frame {
            ToFederate::Tag(tag) => {
                self.granted = self.relative(tag);
                check(self.granted > granted && self.granted >= provisional);
            }
            ToFederate::Ptag(tag) => {
                self.provisional = self.relative(tag);
                let Neighbours { upstream, downstream } = &self.neighbours;
                let may_be_on_cycle = !upstream.is_empty() && !downstream.is_empty();
                let is_reminder = mem::take(&mut self.may_be_reminded) && self.provisional == provisional;
                check(self.provisional > granted && (self.provisional > provisional || is_reminder) && may_be_on_cycle);
            }
            ToFederate::UpstreamDisconnected(_) => {
                self.may_be_reminded = true;
                self.signals.push_back(frame);
            }
            ToFederate::Start { time_ns, effective } => {
                self.start_ns = time_ns;
                self.first = effective.map_or(START, |tag| self.relative(tag));
                self.signals.push_back(frame);
            }
            ToFederate::Dnet(tag) => self.dnets.push_back(self.relative(tag)),
            ToFederate::Message(MessageHeader { port, destination, length, tag }) => {
                let tag = self.relative(tag);
                check(destination == id && tag > granted && tag >= provisional);
                let mut payload = vec![0; length as usize];
                let buffered = self.unread.len().min(payload.len());
                self.unread.as_slice().chain(&mut self.stream).read_exact(&mut payload).expect("half a message");
                self.unread.drain(..buffered);
                self.messages.push_back(Message { tag, port, payload });
            }
            _ => self.signals.push_back(frame),
        }
    }
}
