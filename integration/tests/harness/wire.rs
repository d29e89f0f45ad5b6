//! One end of a native connection, driven frame by frame.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};

use serde::Serialize;
use tagline_protocol::native::{self, Dependencies, FromClient, Join, Role, Start, ToClient, Welcome, auth};

use super::{ID, PATIENCE};

pub struct Wire {
    socket: TcpStream,
    /// The last frame read, with its length.
    frame: Vec<u8>,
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

    /// Goes through the handshake as far as the welcome, or fails with the RTI's reason.
    pub fn try_join(rti: SocketAddr, name: &str, role: Role) -> Result<(Self, Welcome), String> {
        let mut wire = Self::connect(rti);
        wire.say(&FromClient::Hello { version: native::VERSION, federation: native::DEFAULT_FEDERATION_NAME });
        let ToClient::Challenge(theirs) = wire.try_hear()? else { panic!("no challenge came") };
        let nonce = [7; 16];
        let proof = auth::client_proof(ID.as_bytes(), theirs, nonce, name);
        wire.say(&FromClient::Join(Box::new(Join {
            name: name.into(),
            nonce,
            proof,
            role,
            extras: Default::default(),
        })));
        let ToClient::Welcome(welcome) = wire.try_hear()? else { panic!("no welcome came") };
        Ok((wire, *welcome))
    }

    /// Joins as a tag federate.
    #[track_caller]
    pub fn join(rti: SocketAddr, name: &str, dependencies: Dependencies) -> (Self, Welcome) {
        Self::try_join(rti, name, Role::Tags(dependencies)).unwrap()
    }

    pub fn await_start(&mut self) -> Start {
        let ToClient::Start(start) = self.hear() else { panic!("no start came") };
        *start
    }

    pub fn local_address(&self) -> SocketAddr {
        self.socket.local_addr().unwrap()
    }

    pub fn close_output(&self) {
        self.socket.shutdown(Shutdown::Write).unwrap();
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.socket.write_all(bytes).unwrap();
    }

    pub fn say(&mut self, frame: &FromClient<'_>) {
        self.write(&encoded(&[frame]));
    }

    /// The next frame, or the RTI's reason for ending the connection.
    pub fn try_hear(&mut self) -> Result<ToClient<'_>, String> {
        let mut length = [0; 4];
        self.socket.read_exact(&mut length).unwrap();
        self.frame = framed(&vec![0; u32::from_le_bytes(length) as usize]);
        self.socket.read_exact(&mut self.frame[length.len()..]).unwrap();
        match native::decode(&self.frame, usize::MAX).unwrap().unwrap().0 {
            ToClient::Error(reason) => Err(reason.into()),
            frame => Ok(frame),
        }
    }

    #[track_caller]
    pub fn hear(&mut self) -> ToClient<'_> {
        self.try_hear().unwrap()
    }

    /// Waits for the RTI to close, and returns the bytes that came before.
    pub fn await_close(mut self) -> Vec<u8> {
        let mut rest = Vec::new();
        self.socket.read_to_end(&mut rest).unwrap();
        rest
    }

    /// Reads up to an error that names `cause`, which must be the last frame.
    #[track_caller]
    pub fn expect_error(mut self, cause: &str) {
        loop {
            if let Err(reason) = self.try_hear() {
                assert!(reason.contains(cause), "wanted {cause:?}, got {reason:?}");
                return assert_eq!(self.await_close(), b"");
            }
        }
    }
}

pub fn encoded(frames: &[impl Serialize]) -> Vec<u8> {
    let mut bytes = Vec::new();
    frames.iter().for_each(|frame| native::encode(frame, &mut bytes));
    bytes
}

/// Puts its length before a frame's body.
pub fn framed(body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32).to_le_bytes(), body].concat()
}
