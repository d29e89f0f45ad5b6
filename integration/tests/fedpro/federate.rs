//! A blocking federate, which can cut its own connection and then resumes.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;

use bytes::Bytes;
use fastrand::Rng;
use rustls::{ClientConfig, ClientConnection, StreamOwned};
use tagline_model::fedpro::{Client, Member};
use tagline_protocol::fedpro::EncodedTime;
use tagline_protocol::fedpro::protobuf::{Decode, Encode, Message};
use tagline_protocol::hla::{InteractionClassHandle, ParameterHandle, Time, TimeType};

use super::{FOM, file};
use crate::harness::{PATIENCE, uninterrupted};

pub const CONNECT: u32 = 1;
pub const CONNECT_WITH_CREDENTIALS: u32 = 2;
pub const CONNECT_WITH_CONFIGURATION: u32 = 3;
pub const DISCONNECT: u32 = 5;
pub const CREATE: u32 = 7;
pub const DESTROY: u32 = 12;
pub const LIST_EXECUTIONS: u32 = 13;
pub const LIST_MEMBERS: u32 = 14;
pub const JOIN: u32 = 18;
pub const RESIGN: u32 = 19;
pub const SEND: u32 = 64;
pub const SEND_AT: u32 = 65;
pub const ADVANCE: u32 = 93;

pub const CONNECTION_LOST: u32 = 1;
pub const RECEIVE: u32 = 33;
pub const RECEIVE_AT: u32 = 34;
pub const GRANT: u32 = 61;

pub const EVOLVED: &str = "API.version=IEEE 1516-2010";

trait Stream: Read + Write + Send {}
impl<T: Read + Write + Send> Stream for T {}

pub struct Federate {
    pub client: Client,
    address: SocketAddr,
    tls: Option<Arc<ClientConfig>>,
    stream: Box<dyn Stream>,
    /// Picks how many bytes each connection carries, up to this many.
    cuts: Option<(Rng, usize)>,
    bytes_until_cut: usize,
    pub resumes: usize,
    note: (InteractionClassHandle, ParameterHandle),
}

pub fn time(time: Time) -> EncodedTime {
    EncodedTime::new(time, TimeType::Integer)
}

fn dial(address: SocketAddr, tls: Option<&Arc<ClientConfig>>) -> Box<dyn Stream> {
    let socket = TcpStream::connect(address).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket.set_nodelay(true).unwrap();
    match tls {
        Some(tls) => {
            let session = ClientConnection::new(tls.clone(), "localhost".try_into().unwrap()).unwrap();
            Box::new(StreamOwned::new(session, socket))
        }
        None => Box::new(socket),
    }
}

impl Federate {
    /// A session that has not called connect.
    pub fn open(address: SocketAddr) -> Self {
        Self::open_with(address, None)
    }

    pub fn open_with(address: SocketAddr, tls: Option<Arc<ClientConfig>>) -> Self {
        let mut client = Client::default();
        client.open();
        let stream = dial(address, tls.as_ref());
        let note = Default::default();
        Self { client, address, tls, stream, cuts: None, bytes_until_cut: usize::MAX, resumes: 0, note }
    }

    /// From now on, each connection ends after at most `most` bytes, in whichever direction and frame that falls.
    pub fn cut_often(&mut self, seed: u64, most: usize) {
        self.cuts = Some((Rng::with_seed(seed), most));
        self.reconnect();
    }

    /// Opens a new connection. Only then is the old one closed.
    pub fn reconnect(&mut self) {
        self.stream = dial(self.address, self.tls.as_ref());
        self.client.open();
        self.resumes += 1;
        self.bytes_until_cut = self.cuts.as_mut().map_or(usize::MAX, |(rng, most)| rng.usize(1..=*most));
    }

    pub fn hang_up(&mut self) {
        self.stream = Box::new(io::empty());
    }

    pub fn flush(&mut self) {
        let output = std::mem::take(&mut self.client.output);
        let count = output.len().min(self.bytes_until_cut);
        self.bytes_until_cut -= count;
        // A connection that the RTI has closed shows at the next read.
        _ = self.stream.write_all(&output[..count]);
    }

    /// Writes, and reads once. `false` at the end of the connection.
    #[track_caller]
    pub fn exchange(&mut self) -> bool {
        self.flush();
        let mut buffer = vec![0; self.bytes_until_cut.min(64 << 10)];
        if buffer.is_empty() {
            return false;
        }
        match uninterrupted(|| self.stream.read(&mut buffer)) {
            Ok(count) => {
                self.bytes_until_cut -= count;
                self.client.receive(&buffer[..count]);
                count > 0
            }
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => panic!("the RTI sent nothing"),
            Err(_) => false,
        }
    }

    /// Exchanges bytes, and resumes as often as it takes, until `take` gives something.
    #[track_caller]
    pub fn wait<T>(&mut self, mut take: impl FnMut(&mut Client) -> Option<T>) -> T {
        loop {
            if let Some(taken) = take(&mut self.client) {
                return taken;
            }
            assert_eq!(self.client.refusal, None, "the RTI has refused the session");
            if !self.exchange() {
                self.reconnect();
            }
        }
    }

    /// Waits for the response to the call with this number. An exception is its name and its text.
    #[track_caller]
    pub fn response(&mut self, call: u32, service: u32) -> Result<Member, (String, String)> {
        let (answered, member) = self.wait(|client| client.responses.pop_front());
        assert_eq!(answered, call);
        if member.number == 1 {
            return Err(member.fields());
        }
        assert_eq!(member.number, service + 1);
        Ok(member)
    }

    #[track_caller]
    pub fn call(&mut self, service: u32, arguments: impl Encode) -> Result<Member, (String, String)> {
        let call = self.client.call(service, arguments);
        self.response(call, service)
    }

    #[track_caller]
    pub fn done(&mut self, service: u32, arguments: impl Encode) {
        self.call(service, arguments).unwrap();
    }

    #[track_caller]
    pub fn get<T: Decode>(&mut self, service: u32, arguments: impl Encode) -> T {
        self.call(service, arguments).unwrap().fields::<(T,)>().0
    }

    /// Gives the text of the exception.
    #[track_caller]
    pub fn refused(&mut self, service: u32, arguments: impl Encode, exception: &str) -> String {
        let (name, text) = self.call(service, arguments).unwrap_err();
        assert_eq!(name, exception, "{text}");
        text
    }

    #[track_caller]
    pub fn evoke(&mut self) -> Member {
        let callback = self.wait(Client::evoke);
        self.flush();
        callback
    }

    /// The fields of the next callback, which must be this member.
    #[track_caller]
    pub fn expect<M: Message>(&mut self, member: u32) -> M {
        let callback = self.evoke();
        assert_eq!(callback.number, member, "{callback:?}");
        callback.fields()
    }

    #[track_caller]
    pub fn create(&mut self, execution: &str) {
        self.done(CREATE, (execution, file("test.xml", FOM), "HLAinteger64Time"));
    }

    /// Joins, and publishes and subscribes to notes.
    #[track_caller]
    pub fn joined(mut self, execution: &str, name: &str) -> Self {
        self.done(JOIN, (name, "test", execution));
        let class = self.get(135, ("Note",));
        self.note = (class, self.get(137, (class, "Text")));
        self.done(38, (class,));
        self.done(49, (class,));
        self
    }

    /// Regulates with a lookahead of 1, and is constrained.
    #[track_caller]
    pub fn keep_time(&mut self) {
        self.done(89, (time(1),));
        self.expect::<()>(58);
        self.done(91, ());
        self.expect::<()>(59);
    }

    /// Sends a note without waiting, and gives the call's number.
    pub fn post(&mut self, text: &[u8], at: Option<Time>) -> u32 {
        let (class, parameter) = self.note;
        let values = (vec![(parameter, Bytes::copy_from_slice(text))],);
        self.client.call(if at.is_some() { SEND_AT } else { SEND }, (class, values, "", at.map(time)))
    }

    #[track_caller]
    pub fn send(&mut self, text: &[u8], at: Option<Time>) {
        let call = self.post(text, at);
        self.response(call, if at.is_some() { SEND_AT } else { SEND }).unwrap();
    }

    /// The text of the next callback, which must be this kind of note.
    #[track_caller]
    pub fn expect_note(&mut self, member: u32) -> Bytes {
        let (class, (mut values,)): (InteractionClassHandle, (Vec<(ParameterHandle, Bytes)>,)) = self.expect(member);
        let (parameter, text) = values.pop().unwrap();
        assert_eq!((class, parameter), self.note);
        text
    }

    #[track_caller]
    pub fn expect_grant(&mut self, granted: Time) {
        assert_eq!(self.expect::<(EncodedTime,)>(GRANT), (time(granted),));
    }

    #[track_caller]
    pub fn resign(&mut self) {
        self.done(RESIGN, (4_u32,));
    }
}
