use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use actix::Actor;
use socket2::SockRef;
use tagline_config::Settings;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tracing::{debug, warn};

use crate::addresses::SharedAddresses;
use crate::connection::{Connection, Stream, Transport};
use crate::dead_host::DeadPeerTimer;
use tagline_core::messages::{Mail, ToFederation};
use tagline_core::{Effects, SessionId};
use tagline_session::Session;

/// Time for some descriptors to come free.
const RETRY_AFTER: Duration = Duration::from_millis(200);

/// A connection that a router has accepted, and what it has read from it.
pub struct RoutedConnection {
    pub(super) stream: Box<dyn Stream>,
    pub(super) greeting: Vec<u8>,
}

/// Gives each of a run's sockets a Connection actor.
pub struct Acceptor {
    settings: Arc<Settings>,
    effects: SharedAddresses,
    next_link: SessionId,
}

pub(super) async fn next(listener: &TcpListener) -> (TcpStream, SocketAddr) {
    loop {
        match listener.accept().await {
            Ok(accepted) => return accepted,
            Err(error) => warn!("cannot accept a connection: {error}"),
        }
        tokio::time::sleep(RETRY_AFTER).await;
    }
}

impl Acceptor {
    pub(super) fn new(settings: Arc<Settings>, effects: SharedAddresses) -> Self {
        Self { settings, effects, next_link: SessionId(0) }
    }

    /// Takes every connection to a port that this run has to itself.
    pub async fn accept(mut self, listener: TcpListener, tls: Option<TlsAcceptor>) {
        loop {
            let (stream, _) = next(&listener).await;
            note_loss(self.open(&stream).map(|(session, watch)| {
                self.seat(session, Transport::new(stream, tls.as_ref()), watch);
            }));
        }
    }

    /// Whether the run is only waiting for its sockets to close, so that a newcomer belongs to the next.
    pub fn is_closing(&self) -> bool {
        self.effects.closing.get()
    }

    pub fn admit(&mut self, RoutedConnection { mut stream, greeting }: RoutedConnection) {
        note_loss(adopt(stream.tcp_mut()).and_then(|()| self.open(stream.tcp())).map(|(mut session, watch)| {
            session.receive(&greeting, true, &mut self.effects);
            self.seat(session, Transport::Open(stream), watch);
        }));
    }

    fn open(&mut self, stream: &TcpStream) -> io::Result<(Session, Option<DeadPeerTimer>)> {
        stream.set_nodelay(true)?;
        let (peer, local) = (stream.peer_addr()?, stream.local_addr()?.ip());
        let watch = DeadPeerTimer::new(stream, peer, self.settings.limits.dead_host_timeout)?;
        let mut nonce = [0; 16];
        getrandom::fill(&mut nonce).map_err(io::Error::other)?;
        let session_id = self.next_link;
        self.next_link.0 += 1;
        self.effects.send(Mail::Federation(ToFederation::Opened { session_id, peer, local }));
        Ok((Session::new(self.settings.clone(), session_id, nonce), watch))
    }

    fn seat(&self, session: Session, transport: Transport, watch: Option<DeadPeerTimer>) {
        let session_id = session.session_id();
        let connection = Connection::new(session, transport, watch, self.effects.clone()).start();
        self.effects.connections.borrow_mut().insert(session_id, connection);
    }
}

/// Moves a socket to this thread's runtime, so that its traffic wakes no other thread.
fn adopt(stream: &mut TcpStream) -> io::Result<()> {
    *stream = TcpStream::from_std(SockRef::from(&*stream).try_clone()?.into())?;
    Ok(())
}

fn note_loss(accepted: io::Result<()>) {
    if let Err(error) = accepted {
        debug!("a connection ended as it was accepted: {error}");
    }
}
