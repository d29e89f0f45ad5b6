//! One port for many federations: reads each connection's first frame, and passes it to its own.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use tagline_session::route_table::{Refusal, RouteTable, failure_frame, is_reconnect};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tracing::debug;

use crate::acceptor;
use crate::stranger_log::StrangerLog;
use crate::transport::Socket;

/// The most that is read before the routes are asked again. Any usual first frame fits.
const GREETING_READ: usize = 1 << 10;

/// A connection that a router has accepted, and what it has read from it.
pub struct RoutedConnection {
    pub(crate) socket: Socket,
    pub(crate) greeting: Vec<u8>,
}

impl RoutedConnection {
    /// Whether it is for a session that has begun. It then belongs to the present run, even if that is closing.
    pub fn is_reconnect(&self) -> bool {
        is_reconnect(&self.greeting)
    }

    /// Tells the peer, in its own protocol, that it cannot be served, and closes the connection.
    pub async fn refuse(self, reason: String) {
        self.socket.refuse(failure_frame(&self.greeting, &reason)).await;
    }
}

/// Says where a router's connections go.
pub trait Routes: 'static {
    /// A place where a connection can go.
    type Target;

    /// `None` until `first_bytes` tell. It must decide within a bounded number of bytes, since the router keeps them.
    fn route(&self, first_bytes: &[u8]) -> Result<Option<Self::Target>, Refusal>;

    /// Hands a connection to its target.
    fn deliver(&self, target: Self::Target, connection: RoutedConnection);
}

/// The routes to a fixed list of federations.
pub struct FederationRoutes {
    /// Tells the federations apart.
    pub table: RouteTable,
    /// In the table's order. The limit on open files bounds each queue.
    pub inboxes: Vec<UnboundedSender<RoutedConnection>>,
}

impl Routes for FederationRoutes {
    type Target = usize;

    fn route(&self, first_bytes: &[u8]) -> Result<Option<usize>, Refusal> {
        self.table.route(first_bytes)
    }

    fn deliver(&self, index: usize, connection: RoutedConnection) {
        // A federation stops listening only when the server shuts down.
        _ = self.inboxes[index].send(connection);
    }
}

/// Accepts connections, and holds each until its first bytes say where it belongs.
pub struct Router<R> {
    /// Where they go.
    pub routes: R,
    /// Set if they speak TLS.
    pub tls: Option<TlsAcceptor>,
    /// How long a connection may take to say where it belongs.
    pub patience: Duration,
    /// How many may be doing so.
    pub most_pending: usize,
    /// How long a peer's host may fail to answer.
    pub dead_host_timeout: Duration,
}

impl<R: Routes> Router<R> {
    /// Serves `listener` until the future is dropped.
    pub async fn run(self, listener: TcpListener) {
        let router = Rc::new(self);
        let pending = Rc::new(RefCell::new(BTreeMap::new()));
        let log = StrangerLog::new();
        for number in 0u64.. {
            let (stream, peer) = acceptor::next(&listener).await;
            let task = actix_rt::spawn({
                let (router, pending, log) = (router.clone(), pending.clone(), log.clone());
                async move {
                    router.route_in_time(stream, peer, &log).await;
                    pending.borrow_mut().remove(&number);
                }
            });
            let mut pending = pending.borrow_mut();
            pending.insert(number, (task, peer));
            // The oldest makes way, so that silent connections cannot keep a federate out.
            if pending.len() > router.most_pending
                && let Some((_, (oldest, peer))) = pending.pop_first()
            {
                let reason = "it was silent when limits.pending_handshakes was reached";
                log.warn(format_args!("dropped the connection from {peer}: {reason}"));
                oldest.abort();
            }
        }
    }

    async fn route_in_time(&self, stream: TcpStream, peer: SocketAddr, log: &StrangerLog) {
        match timeout(self.patience, self.route(stream, peer, log)).await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => {
                log.warn(format_args!("dropped the connection from {peer} before it named a federation: {error}"))
            }
            Err(_) => log.warn(format_args!(
                "dropped the connection from {peer}: it named no federation in {:?}",
                self.patience
            )),
        }
    }

    async fn route(&self, stream: TcpStream, peer: SocketAddr, log: &StrangerLog) -> io::Result<()> {
        let mut socket = Socket::accept(stream, self.tls.as_ref(), self.dead_host_timeout)?;
        let mut greeting = Vec::new();
        loop {
            match socket.read_more(&mut greeting, GREETING_READ).await {
                // A health check does this.
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof && greeting.is_empty() => {
                    debug!("{peer} connected and closed without a word");
                    return Ok(());
                }
                result => result?,
            };
            match self.routes.route(&greeting) {
                Ok(None) => {}
                Ok(Some(target)) => {
                    self.routes.deliver(target, RoutedConnection { socket, greeting });
                    return Ok(());
                }
                Err(Refusal { frame, reason }) => {
                    log.warn(format_args!("refused the connection from {peer}: {reason}"));
                    socket.refuse(frame).await;
                    return Ok(());
                }
            }
        }
    }
}
