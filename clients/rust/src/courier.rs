//! Lets a busy federate put off a write, which costs far more than a quick event does.
//!
//! Its next event may take any time, or even wait for what the write would cause. So it leaves the
//! bytes in a tray, and one thread sends whatever has not been taken back within a millisecond.

use std::io::{ErrorKind, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{mem, thread};

use socket2::SockRef;

const ROUND_PERIOD: Duration = Duration::from_millis(1);
/// Beyond this a write is cheap enough per byte.
const TRAY_SIZE: usize = 32 << 10;

/// The trays of the next round, while the thread runs.
static ROUND: Mutex<Option<Vec<Arc<Mutex<Contents>>>>> = Mutex::new(None);

pub struct Tray(Arc<Mutex<Contents>>);

struct Contents {
    outlet: Box<dyn Write + Send>,
    bytes: Vec<u8>,
    is_on_round: bool,
}

impl Tray {
    /// The outlet must not block.
    pub fn new(outlet: impl Write + Send + 'static) -> Self {
        Self(Arc::new(Mutex::new(Contents { outlet: Box::new(outlet), bytes: Vec::new(), is_on_round: false })))
    }

    /// Takes all of `out`, or returns false.
    pub fn leave(&self, out: &mut Vec<u8>) -> bool {
        let mut contents = lock(&self.0);
        if contents.bytes.len() + out.len() > TRAY_SIZE || !contents.is_on_round && !self.join_round() {
            return false;
        }
        contents.is_on_round = true;
        contents.bytes.append(out);
        true
    }

    /// Puts what is still unsent back in front of `out`.
    pub fn take_back(&self, out: &mut Vec<u8>) {
        let mut contents = lock(&self.0);
        if !contents.bytes.is_empty() {
            out.splice(..0, contents.bytes.drain(..));
        }
    }

    fn join_round(&self) -> bool {
        let mut round = lock(&ROUND);
        if round.is_none() && thread::Builder::new().name("tagline-courier".into()).spawn(make_rounds).is_err() {
            return false;
        }
        round.get_or_insert_default().push(self.0.clone());
        true
    }
}

impl Drop for Tray {
    /// The process may end before the next round.
    fn drop(&mut self) {
        lock(&self.0).send();
    }
}

impl Contents {
    /// Returns whether to try again. The federate meets a lasting error when it next writes.
    fn send(&mut self) -> bool {
        let written = if self.bytes.is_empty() { Ok(0) } else { self.outlet.write(&self.bytes) };
        match written.map(|written| drop(self.bytes.drain(..written))).and_then(|()| self.outlet.flush()) {
            Ok(()) => !self.bytes.is_empty(),
            Err(error) => matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted),
        }
    }
}

pub fn second_handle(socket: &tokio::net::TcpStream) -> Option<TcpStream> {
    SockRef::from(socket).try_clone().ok().map(Into::into)
}

fn make_rounds() {
    let mut trays = Vec::new();
    loop {
        thread::sleep(ROUND_PERIOD);
        let mut round = lock(&ROUND);
        trays.extend(round.as_mut().map(mem::take).unwrap_or_default());
        if trays.is_empty() {
            *round = None;
            return;
        }
        drop(round);
        trays.retain(|tray| {
            let mut contents = lock(tray);
            contents.is_on_round = contents.send();
            contents.is_on_round
        });
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
