//! How the memory gets from the server to its client, and to nobody else.
//!
//! The client connects and sends the token. The server answers with one byte, which carries the memory. The client
//! maps that, and confirms with one byte. Either side can give up before then, and the other then fails too.

use std::future::poll_fn;
use std::io::{self, ErrorKind, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net;
use std::pin::pin;
use std::task::Poll;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, SendAncillaryBuffer, SendAncillaryMessage, recvmsg, send, sendmsg,
};
use subtle::ConstantTimeEq;
use tokio::io::{AsyncReadExt, Interest};
use tokio::net::{UnixListener, UnixStream};

use crate::SharedStream;
use crate::channel::Side;
use crate::mapping::Mapping;
use crate::platform::{self, RECEIVE_FLAGS, SEND_FLAGS};

/// Unpredictable bytes that only the two ends know. The first half names the socket, which anybody on the host can
/// list once the server listens. The second half is the token.
pub type Key = [u8; 32];

type Token = [u8; 16];

pub(crate) fn split(key: &Key) -> io::Result<(net::SocketAddr, Token)> {
    let &[name, token] = key.as_chunks().0 else { unreachable!("a key has two halves") };
    Ok((platform::socket_address(&format!("tagline-{:032x}", u128::from_be_bytes(name)))?, token))
}

/// A socket that waits for one client.
pub struct Offer {
    listener: UnixListener,
    token: Token,
}

impl Offer {
    /// Starts to listen.
    pub fn new(key: &Key) -> io::Result<Self> {
        let (address, token) = split(key)?;
        let listener = net::UnixListener::bind_addr(&address)?;
        listener.set_nonblocking(true)?;
        Ok(Self { listener: UnixListener::from_std(listener)?, token })
    }

    /// Gives the first to connect two rings of `ring_size`, a power of two, if it has the token.
    pub async fn accept(self, ring_size: usize) -> io::Result<SharedStream> {
        let (mut socket, _) = self.listener.accept().await?;
        let token = self.read_token(&mut socket).await?;
        if !bool::from(token.ct_eq(&self.token)) {
            return Err(io::Error::new(ErrorKind::PermissionDenied, "the one who connected had another token"));
        }
        drop(self.listener);
        let file = platform::sealed_file(Mapping::file_size(ring_size))?;
        let memory = Mapping::new(&file)?;
        send_file(&socket, file)?;
        socket.read_u8().await?;
        SharedStream::new(memory, Side::Server, socket)
    }

    /// The listener stays open meanwhile, or a stranger who came first could take its name, and be sent the token.
    /// A second caller ends the offer, so that a silent stranger cannot make the client wait.
    async fn read_token(&self, socket: &mut UnixStream) -> io::Result<Token> {
        let mut token = Token::default();
        {
            let mut reading = pin!(socket.read_exact(&mut token));
            poll_fn(|task| match reading.as_mut().poll(task) {
                Poll::Pending => self.listener.poll_accept(task).map(|_| Err(io::Error::other("two have connected"))),
                read => read,
            })
            .await?;
        }
        Ok(token)
    }
}

/// Takes the memory of an [`Offer`]. Once this has succeeded, the server's `accept` will too, unless it is dropped.
pub async fn attach(key: &Key) -> io::Result<SharedStream> {
    let (socket, file) = fetch_file(key).await?;
    let memory = Mapping::new(file)?;
    let stream = SharedStream::new(memory, Side::Client, socket)?;
    stream.send_byte()?;
    Ok(stream)
}

pub(crate) async fn fetch_file(key: &Key) -> io::Result<(UnixStream, OwnedFd)> {
    let (address, token) = split(key)?;
    // The listener is closed at the second connection, so this cannot wait long for a place in its queue.
    let socket = net::UnixStream::connect_addr(&address)?;
    send(&socket, &token, SEND_FLAGS)?;
    socket.set_nonblocking(true)?;
    let socket = UnixStream::from_std(socket)?;
    let file = socket.async_io(Interest::READABLE, || receive_file(&socket)).await?;
    Ok((socket, file))
}

/// A new socket has room for this.
fn send_file(socket: &UnixStream, file: OwnedFd) -> io::Result<()> {
    let files = [file.as_fd()];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&files));
    sendmsg(socket, &[IoSlice::new(&[0])], &mut control, SEND_FLAGS)?;
    Ok(())
}

fn receive_file(socket: &UnixStream) -> io::Result<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut control, RECEIVE_FLAGS)?;
    let file = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut files) => files.next(),
        _ => None,
    });
    file.ok_or_else(|| io::Error::new(ErrorKind::UnexpectedEof, "the server sent no memory"))
}
