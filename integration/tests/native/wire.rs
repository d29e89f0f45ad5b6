//! One end of a native connection, driven frame by frame.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use tagline_protocol::native::{self, Dependencies, FromClient, Join, Role, Start, ToClient, Welcome, auth};

use crate::harness::{ID, PATIENCE};

pub struct Wire {
    pub socket: TcpStream,
    /// The last frame read, with its length.
    pub frame: Vec<u8>,
}

impl Wire {
    pub fn new(socket: TcpStream) -> Self {
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.set_nodelay(true).unwrap();
        Self { socket, frame: Vec::new() }
    }

    pub fn connect(rti: SocketAddr) -> Self {
        let mut wire = Self::new(TcpStream::connect(rti).unwrap());
        wire.write(&[native::MAGIC]);
        wire
    }

    /// Goes through the handshake as far as the welcome.
    pub fn join(rti: SocketAddr, name: &str, dependencies: Dependencies) -> (Self, Welcome) {
        let mut wire = Self::connect(rti);
        wire.say(&FromClient::Hello { version: native::VERSION, federation: "default" });
        let ToClient::Challenge(theirs) = wire.hear() else { panic!("no challenge came") };
        let (nonce, role) = ([7; 16], Role::Tags(dependencies));
        let proof = auth::client_proof(ID.as_bytes(), theirs, nonce, name);
        wire.say(&FromClient::Join(Box::new(Join { name: name.into(), nonce, proof, role })));
        let ToClient::Welcome(welcome) = wire.hear() else { panic!("no welcome came") };
        (wire, *welcome)
    }

    pub fn await_start(&mut self) -> Start {
        let ToClient::Start(start) = self.hear() else { panic!("no start came") };
        *start
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.socket.write_all(bytes).unwrap();
    }

    pub fn say(&mut self, frame: &FromClient<'_>) {
        let mut bytes = Vec::new();
        native::encode(frame, &mut bytes);
        self.write(&bytes);
    }

    pub fn read_frame(&mut self) -> &[u8] {
        let mut length = [0; 4];
        self.socket.read_exact(&mut length).unwrap();
        self.frame = [&length[..], &vec![0; u32::from_le_bytes(length) as usize]].concat();
        self.socket.read_exact(&mut self.frame[4..]).unwrap();
        &self.frame
    }

    pub fn hear(&mut self) -> ToClient<'_> {
        native::decode(self.read_frame(), usize::MAX).unwrap().unwrap().0
    }

    /// Reads up to an error that names `cause`, which must be the last frame.
    #[track_caller]
    pub fn expect_error(mut self, cause: &str) {
        loop {
            if let ToClient::Error(reason) = self.hear() {
                assert!(reason.contains(cause), "wanted {cause:?}, got {reason:?}");
                return assert_eq!(self.socket.read(&mut [0]).unwrap(), 0);
            }
        }
    }
}

/// Puts its length before a frame's body.
pub fn framed(body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32).to_le_bytes(), body].concat()
}
