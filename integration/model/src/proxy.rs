//! A TCP proxy on loopback that cuts its connections: every few bytes, or when it is told to.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr};
use std::ops::RangeInclusive;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use fastrand::Rng;
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Builder;
use tokio::sync::{oneshot, watch};

/// It stops when it is dropped.
pub struct Proxy {
    address: SocketAddr,
    shared: Arc<Shared>,
    _running: oneshot::Sender<()>,
}

struct Shared {
    /// Each connection has a receiver, and ends at the next change.
    cut: watch::Sender<()>,
    is_down: AtomicBool,
    connections: AtomicUsize,
}

/// The bytes that one direction has read and not yet written.
#[derive(Default)]
struct InTransit(Vec<u8>);

impl Proxy {
    /// A proxy for `target` that cuts nothing by itself.
    pub fn steady(target: SocketAddr) -> io::Result<Self> {
        Self::cutting(target, usize::MAX..=usize::MAX, 0)
    }

    /// Each connection is cut once it has carried a random number of `bytes`, in both directions together.
    /// Each of its two sides then gets a reset or an orderly close, at random.
    pub fn cutting(target: SocketAddr, bytes: RangeInclusive<usize>, seed: u64) -> io::Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
        let address = listener.local_addr()?;
        let shared = Arc::new(Shared { cut: watch::Sender::new(()), is_down: false.into(), connections: 0.into() });
        runtime.spawn(accept(listener, target, bytes, Rng::with_seed(seed), shared.clone()));
        let (running, dropped) = oneshot::channel();
        std::thread::spawn(move || runtime.block_on(dropped));
        Ok(Self { address, shared, _running: running })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// How many connections it has carried.
    pub fn connections(&self) -> usize {
        self.shared.connections.load(SeqCst)
    }

    /// Cuts the present connections. They carry nothing that is written after this call.
    pub fn cut(&self) {
        self.shared.cut.send_replace(());
    }

    /// Cuts the present connections, and each new one until [`come_back`](Self::come_back).
    pub fn go_down(&self) {
        self.shared.is_down.store(true, SeqCst);
        self.cut();
    }

    /// Carries connections again.
    pub fn come_back(&self) {
        self.shared.is_down.store(false, SeqCst);
    }
}

async fn accept(
    listener: TcpListener,
    target: SocketAddr,
    bytes: RangeInclusive<usize>,
    mut rng: Rng,
    shared: Arc<Shared>,
) {
    loop {
        let Ok((client, _)) = listener.accept().await else { continue };
        let cut = shared.cut.subscribe();
        if !shared.is_down.load(SeqCst) {
            shared.connections.fetch_add(1, SeqCst);
            tokio::spawn(carry(client, target, rng.usize(bytes.clone()), [rng.bool(), rng.bool()], cut));
        }
    }
}

async fn carry(
    mut client: TcpStream,
    target: SocketAddr,
    mut budget: usize,
    resets: [bool; 2],
    mut cut: watch::Receiver<()>,
) -> io::Result<()> {
    let mut server = TcpStream::connect(target).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (mut up, mut down) = (InTransit::default(), InTransit::default());
    let (mut is_cut, mut buffer) = (false, vec![0; 64 << 10]);
    let has_been_cut = cut.clone();
    let mut cut = pin!(cut.changed());
    let ended = poll_fn(|task| -> Poll<io::Result<()>> {
        loop {
            is_cut = has_been_cut.has_changed().unwrap_or(true) || cut.as_mut().poll(task).is_ready() || budget == 0;
            if is_cut {
                return Poll::Ready(Ok(()));
            }
            let went_up = up.poll_step(&mut client, &mut server, &mut buffer, &mut budget, task)?;
            let went_down = down.poll_step(&mut server, &mut client, &mut buffer, &mut budget, task)?;
            if went_up.is_pending() && went_down.is_pending() {
                return Poll::Pending;
            }
        }
    })
    .await;
    for (socket, resets) in [&client, &server].into_iter().zip(resets) {
        SockRef::from(socket).set_linger((is_cut && resets).then_some(Duration::ZERO))?;
    }
    ended
}

impl InTransit {
    /// One read or one write. The end of the stream is an error, and so ends both directions, as many proxies do.
    fn poll_step(
        &mut self,
        from: &mut TcpStream,
        to: &mut TcpStream,
        buffer: &mut [u8],
        budget: &mut usize,
        task: &mut Context<'_>,
    ) -> Poll<io::Result<()>> {
        if self.0.is_empty() {
            let mut buffer = ReadBuf::new(buffer);
            ready!(Pin::new(from).poll_read(task, &mut buffer))?;
            self.0.extend_from_slice(buffer.filled());
            return Poll::Ready(if self.0.is_empty() { Err(ErrorKind::UnexpectedEof.into()) } else { Ok(()) });
        }
        let written = ready!(Pin::new(to).poll_write(task, &self.0[..self.0.len().min(*budget)]))?;
        self.0.drain(..written);
        *budget -= written;
        Poll::Ready(Ok(()))
    }
}
