//! One port for many federations: reads each connection's first frame, and passes it to its own.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tracing::warn;

use crate::acceptor::{self, RoutedConnection};
use crate::connection::Stream;
use tagline_session::route_table::{Refusal, RouteTable, failure_frame};

/// How long a refused stranger gets to read why.
const LINGER: Duration = Duration::from_millis(500);

pub struct Router {
    pub route_table: RouteTable,
    /// In the route_table's order. The limit on open files bounds them.
    pub federations: Vec<UnboundedSender<RoutedConnection>>,
    pub tls: Option<TlsAcceptor>,
    /// How long a connection may take to say where it belongs, and how many may be doing so.
    pub patience: Duration,
    pub most_pending: usize,
}

impl Router {
    pub async fn run(self, listener: TcpListener) {
        let router = Rc::new(self);
        let pending = Rc::new(RefCell::new(BTreeMap::new()));
        for number in 0u64.. {
            let (stream, peer) = acceptor::next(&listener).await;
            let greeting = actix_rt::spawn(router.clone().attend(stream, peer, {
                let pending = pending.clone();
                move || drop(pending.borrow_mut().remove(&number))
            }));
            let mut pending = pending.borrow_mut();
            pending.insert(number, (greeting, peer));
            // The oldest makes way, so that silent connections cannot keep a federate out.
            if pending.len() > router.most_pending
                && let Some((_, (oldest, peer))) = pending.pop_first()
            {
                warn!("dropped the connection from {peer}: it was silent when limits.pending_handshakes was reached");
                oldest.abort();
            }
        }
    }

    async fn attend(self: Rc<Self>, stream: TcpStream, peer: SocketAddr, done: impl FnOnce()) {
        match timeout(self.patience, self.direct(stream, peer)).await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => warn!("dropped the connection from {peer} before it named a federation: {error}"),
            Err(_) => warn!("dropped the connection from {peer}: it named no federation in {:?}", self.patience),
        }
        done();
    }

    async fn direct(&self, stream: TcpStream, peer: SocketAddr) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut stream: Box<dyn Stream> = match &self.tls {
            Some(tls) => Box::new(tls.accept(stream).await?),
            None => Box::new(stream),
        };
        let mut greeting = Vec::new();
        while stream.read_buf(&mut greeting).await? > 0 {
            match self.route_table.route(&greeting) {
                Ok(None) => {}
                Ok(Some(index)) => {
                    return self.federations[index]
                        .send(RoutedConnection { stream, greeting })
                        .map_err(io::Error::other);
                }
                Err(Refusal { frame, reason }) => {
                    warn!("refused the connection from {peer}: {reason}");
                    _ = timeout(LINGER, refuse(stream, &frame)).await;
                    return Ok(());
                }
            }
        }
        Err(io::ErrorKind::UnexpectedEof.into())
    }
}

impl RoutedConnection {
    /// Tells the peer, in its own protocol, that it cannot be served, and closes the connection.
    pub async fn refuse(self, reason: String) {
        _ = timeout(LINGER, refuse(self.stream, &failure_frame(&self.greeting, &reason))).await;
    }
}

/// Closing with unread input would send a reset, which may overtake the frame.
async fn refuse(mut stream: Box<dyn Stream>, frame: &[u8]) -> io::Result<()> {
    stream.write_all(frame).await?;
    stream.shutdown().await?;
    tokio::io::copy(&mut stream, &mut tokio::io::sink()).await.map(drop)
}
