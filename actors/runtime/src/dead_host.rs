//! Tells a host that is gone from a federate that is merely paused, whose kernel still answers.
//!
//! TCP keepalive covers an idle connection. It is suspended while data is unacknowledged, and
//! `TCP_USER_TIMEOUT` would also cut off a paused reader, so that case is looked up in the kernel.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::Context;
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::net::TcpStream;
use tokio::time::{Instant, Sleep, sleep};

const PROBES: u32 = 3;

pub struct DeadPeerTimer {
    timeout: Duration,
    timer: Pin<Box<Sleep>>,
    armed: bool,
}

impl DeadPeerTimer {
    /// `None` for a peer on this host.
    pub fn new(stream: &TcpStream, peer: SocketAddr, timeout: Duration) -> io::Result<Option<Self>> {
        if peer.ip().to_canonical().is_loopback() {
            return Ok(None);
        }
        // The kernel counts in whole seconds, up to about nine hours.
        let interval = (timeout / (PROBES + 1)).clamp(Duration::from_secs(1), Duration::from_secs(32_767));
        let keepalive = TcpKeepalive::new().with_time(interval).with_interval(interval).with_retries(PROBES);
        SockRef::from(stream).set_tcp_keepalive(&keepalive)?;
        Ok(Some(Self { timeout: interval * (PROBES + 1), timer: Box::pin(sleep(Duration::ZERO)), armed: false }))
    }

    pub fn note_write(&mut self) {
        if !std::mem::replace(&mut self.armed, true) {
            self.timer.as_mut().reset(Instant::now() + self.timeout / (PROBES + 1));
        }
    }

    /// Whether the host has left what we wrote unacknowledged for too long.
    pub fn poll_dead(&mut self, stream: &TcpStream, task: &mut Context<'_>) -> bool {
        while self.armed && self.timer.as_mut().poll(task).is_ready() {
            self.armed = false;
            match unanswered_for(stream) {
                Some(silence) if silence >= self.timeout => return true,
                Some(_) => self.note_write(),
                None => {}
            }
        }
        false
    }
}

/// `None` when all is acknowledged, and zero while the peer's kernel answers.
#[cfg(target_os = "linux")]
fn unanswered_for(stream: &TcpStream) -> Option<Duration> {
    use std::os::fd::AsRawFd;

    // SAFETY: `tcp_info` is plain integers, and the kernel writes at most `size` bytes of it.
    let info = unsafe {
        let mut info: libc::tcp_info = std::mem::zeroed();
        let mut size = size_of::<libc::tcp_info>() as libc::socklen_t;
        libc::getsockopt(stream.as_raw_fd(), libc::IPPROTO_TCP, libc::TCP_INFO, (&raw mut info).cast(), &mut size);
        info
    };
    let retrying = u32::from(info.tcpi_retransmits.max(info.tcpi_probes)) >= PROBES;
    let silence = if retrying { Duration::from_millis(info.tcpi_last_ack_recv.into()) } else { Duration::ZERO };
    (retrying || info.tcpi_unacked > 0 || info.tcpi_backoff > 0).then_some(silence)
}

/// Elsewhere the system's own limit on retransmissions applies.
#[cfg(not(target_os = "linux"))]
fn unanswered_for(_: &TcpStream) -> Option<Duration> {
    None
}
