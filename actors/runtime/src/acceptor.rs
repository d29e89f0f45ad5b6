//! Turns accepted sockets into the sessions of one run.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use actix::Actor;
use tagline_config::Settings;
use tagline_core::Effects;
use tagline_core::messages::{Mail, ToFederation};
use tagline_session::Session;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tracing::{debug, warn};

use crate::addresses::SharedAddresses;
use crate::connection::Connection;
use crate::router::RoutedConnection;
use crate::transport::Socket;

/// Time for some descriptors to come free.
const RETRY_AFTER: Duration = Duration::from_millis(200);

/// Gives each of a run's sockets a session and a Connection actor.
pub struct Acceptor {
    settings: Arc<Settings>,
    effects: SharedAddresses,
}

pub(crate) async fn next(listener: &TcpListener) -> (TcpStream, SocketAddr) {
    loop {
        match listener.accept().await {
            Ok(accepted) => return accepted,
            Err(error) => warn!("cannot accept a connection: {error}"),
        }
        tokio::time::sleep(RETRY_AFTER).await;
    }
}

impl Acceptor {
    pub(crate) fn new(settings: Arc<Settings>, effects: SharedAddresses) -> Self {
        Self { settings, effects }
    }

    /// Takes every connection to a port that this run has to itself.
    pub async fn accept(self, listener: TcpListener, tls: Option<TlsAcceptor>) {
        loop {
            let (stream, _) = next(&listener).await;
            let socket = Socket::accept(stream, tls.as_ref(), self.settings.limits.dead_host_timeout);
            log_early_end(socket.and_then(|socket| self.open_session(socket, &[])));
        }
    }

    /// Whether the run is only waiting for its sockets to close, so that a newcomer belongs to the next.
    pub fn is_closing(&self) -> bool {
        self.effects.closing.get()
    }

    /// Takes a connection that a router has accepted, on whichever thread.
    pub fn admit(&mut self, connection: RoutedConnection) {
        log_early_end(self.adopt(connection));
    }

    /// The way to the run's actors.
    pub(crate) fn addresses(&self) -> SharedAddresses {
        self.effects.clone()
    }

    fn adopt(&self, RoutedConnection { mut socket, greeting }: RoutedConnection) -> io::Result<()> {
        socket.adopt()?;
        socket.watch_peer(self.settings.limits.dead_host_timeout)?;
        self.open_session(socket, &greeting)
    }

    /// `greeting` is what has been read from the socket so far.
    fn open_session(&self, socket: Socket, greeting: &[u8]) -> io::Result<()> {
        let mut nonce = [0; 16];
        getrandom::fill(&mut nonce).map_err(io::Error::other)?;
        let mut effects = self.addresses();
        let session_id = effects.new_session_id();
        effects.send(Mail::Federation(ToFederation::Opened {
            session_id,
            peer: socket.peer(),
            local: socket.local().ip(),
        }));
        let mut session = Session::new(self.settings.clone(), session_id, nonce);
        session.set_route(socket.route());
        session.receive(greeting, true, &mut effects);
        let connection = Connection::new(session, socket, effects).start();
        self.effects.add_session(session_id, connection.recipient());
        Ok(())
    }
}

fn log_early_end(opened: io::Result<()>) {
    if let Err(error) = opened {
        debug!("a connection ended as it was accepted: {error}");
    }
}
