use std::io;
use std::net::SocketAddr;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use actix::Actor;
use socket2::SockRef;
use tagline_config::Settings;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tracing::{debug, warn};

use super::connection::{Connection, Stream, Transport};
use super::dead_host::Watch;
use super::post_office::PostOffice;
use crate::connection::Session;
use crate::federation::ToFederation;
use crate::{Link, Mail, Post};

/// Time for some descriptors to come free.
const RETRY_AFTER: Duration = Duration::from_millis(200);

/// A connection that a router has accepted, and what it has read from it.
pub struct Arrival {
    pub(super) stream: Box<dyn Stream>,
    pub(super) greeting: Vec<u8>,
}

/// Gives each of a run's sockets a Connection actor.
pub struct Usher {
    settings: Arc<Settings>,
    post: Rc<PostOffice>,
    next_link: Link,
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

impl Usher {
    pub(super) fn new(settings: Arc<Settings>, post: Rc<PostOffice>) -> Self {
        Self { settings, post, next_link: Link(0) }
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
        self.post.closing.get()
    }

    pub fn admit(&mut self, Arrival { mut stream, greeting }: Arrival) {
        note_loss(adopt(stream.tcp_mut()).and_then(|()| self.open(stream.tcp())).map(|(mut session, watch)| {
            session.receive(&greeting, true, &mut self.post);
            self.seat(session, Transport::Open(stream), watch);
        }));
    }

    fn open(&mut self, stream: &TcpStream) -> io::Result<(Session, Option<Watch>)> {
        stream.set_nodelay(true)?;
        let (peer, local) = (stream.peer_addr()?, stream.local_addr()?.ip());
        let watch = Watch::new(stream, peer, self.settings.limits.dead_host_timeout)?;
        let mut nonce = [0; 16];
        getrandom::fill(&mut nonce).map_err(io::Error::other)?;
        let link = self.next_link;
        self.next_link.0 += 1;
        self.post.send(Mail::Federation(ToFederation::Opened { link, peer, local }));
        Ok((Session::new(self.settings.clone(), link, nonce), watch))
    }

    fn seat(&self, session: Session, transport: Transport, watch: Option<Watch>) {
        let link = session.link();
        let connection = Connection::new(session, transport, watch, self.post.clone()).start();
        self.post.connections.borrow_mut().insert(link, connection);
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
