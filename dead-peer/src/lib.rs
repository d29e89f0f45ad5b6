//! Tells a host that is gone from a peer that is merely paused, whose kernel still answers.
//!
//! TCP keepalive covers an idle connection. It is suspended while data is unacknowledged, and
//! `TCP_USER_TIMEOUT` would also cut off a paused reader, so that case is looked up in the kernel.
//! A peer that has stopped reading is sent window probes, which must come as often as keepalives.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::Context;
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::net::TcpStream;
use tokio::time::{Instant, Sleep, sleep};

const PROBES: u32 = 3;

/// Watches one connection for the end of its peer's host.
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
        limit_probe_interval(stream, interval);
        Ok(Some(Self { timeout: interval * (PROBES + 1), timer: Box::pin(sleep(Duration::ZERO)), armed: false }))
    }

    /// How long the host may fail to answer, as the kernel can count it.
    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    /// Call it with each write, whose acknowledgement is then awaited.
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

/// Linux doubles the time between window probes, and between retransmissions, up to two minutes by default.
#[cfg(target_os = "linux")]
fn limit_probe_interval(stream: &TcpStream, interval: Duration) {
    use std::os::fd::AsRawFd;

    /// From `linux/tcp.h`. It takes 1,000 to 120,000.
    const TCP_RTO_MAX_MS: libc::c_int = 44;
    let milliseconds = interval.as_millis().min(120_000) as libc::c_int;
    let size = size_of_val(&milliseconds) as libc::socklen_t;
    // SAFETY: the kernel reads `size` bytes of a live integer.
    // Kernels before 6.15 refuse the option and keep their default, which only finds a dead host later.
    unsafe {
        libc::setsockopt(stream.as_raw_fd(), libc::IPPROTO_TCP, TCP_RTO_MAX_MS, (&raw const milliseconds).cast(), size)
    };
}

#[cfg(not(target_os = "linux"))]
fn limit_probe_interval(_: &TcpStream, _: Duration) {}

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
