//! Runs the rings under loom, which tries every order of the two ends' steps that the memory model allows.
//!
//! loom fails a run in which both ends touch a byte without an order between them, or in which all threads sleep.

use std::io::IoSlice;

use loom::cell::UnsafeCell;
use loom::sync::atomic::{AtomicU64, Ordering, fence};
use loom::sync::{Arc, mpsc};
use tokio::io::ReadBuf;

use crate::channel::{Channel, Memory, Moved, Side, WORDS};

const RING_SIZE: usize = 2;

struct Model {
    words: Vec<AtomicU64>,
    /// A cell holds no value. It is there for loom to check the accesses to the byte beside it.
    bytes: Vec<(UnsafeCell<()>, std::sync::atomic::AtomicU8)>,
}

impl Memory for Model {
    fn ring_size(&self) -> usize {
        RING_SIZE
    }

    fn load(&self, word: usize) -> u64 {
        self.words[word].load(Ordering::Acquire)
    }

    fn store(&self, word: usize, value: u64) {
        self.words[word].store(value, Ordering::Release);
    }

    fn fence(&self) {
        fence(Ordering::SeqCst);
    }

    fn copy_in(&self, offset: usize, from: &[u8]) {
        for ((cell, byte), &value) in self.bytes[offset..].iter().zip(from) {
            cell.with_mut(|_| byte.store(value, Ordering::Relaxed));
        }
    }

    fn copy_out(&self, offset: usize, length: usize, into: &mut ReadBuf<'_>) {
        for (cell, byte) in &self.bytes[offset..offset + length] {
            into.put_slice(&[cell.with(|_| byte.load(Ordering::Relaxed))]);
        }
    }
}

/// As a `SharedStream`, with a queue in place of the socket.
struct End {
    memory: Arc<Model>,
    channel: Channel,
    wake_peer: mpsc::Sender<()>,
    wake_ups: mpsc::Receiver<()>,
}

impl End {
    fn pair() -> (Self, Self) {
        let memory = Arc::new(Model {
            words: (0..WORDS).map(|_| AtomicU64::new(0)).collect(),
            bytes: (0..2 * RING_SIZE).map(|_| (UnsafeCell::new(()), 0.into())).collect(),
        });
        let ((to_server, at_server), (to_client, at_client)) = (mpsc::channel(), mpsc::channel());
        let end = |side, wake_peer, wake_ups| Self {
            memory: memory.clone(),
            channel: Channel::new(side),
            wake_peer,
            wake_ups,
        };
        (end(Side::Server, to_client, at_server), end(Side::Client, to_server, at_client))
    }

    fn until_done(&mut self, mut attempt: impl FnMut(&mut Channel, &Model) -> Option<Moved>) -> usize {
        loop {
            if let Some(Moved { bytes, must_wake }) = attempt(&mut self.channel, &self.memory) {
                if must_wake {
                    self.wake_peer.send(()).unwrap();
                }
                return bytes;
            }
            if self.channel.request_wake(&*self.memory) {
                self.wake_ups.recv().unwrap();
            }
        }
    }

    fn write_all(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let written = self.until_done(|channel, memory| channel.write(memory, &[IoSlice::new(bytes)]).unwrap());
            bytes = &bytes[written..];
        }
    }

    fn close(&mut self) {
        if self.channel.close(&*self.memory) {
            self.wake_peer.send(()).unwrap();
        }
    }

    fn read_to_end(&mut self) -> Vec<u8> {
        let mut space = [0; 8];
        let mut into = ReadBuf::new(&mut space);
        while self.until_done(|channel, memory| channel.read(memory, &mut into).unwrap()) > 0 {}
        into.filled().to_vec()
    }
}

fn check(writes: &'static [&'static [u8]]) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(move || {
        let (mut server, mut client) = End::pair();
        let writer = loom::thread::spawn(move || {
            for bytes in writes {
                client.write_all(bytes);
            }
            client.close();
            client
        });
        assert_eq!(server.read_to_end(), writes.concat());
        drop(writer.join().unwrap());
    });
}

#[test]
fn a_writer_that_fills_the_ring_is_woken_and_overwrites_nothing() {
    check(&[&[1, 2, 3]]);
}

#[test]
fn a_writer_that_goes_back_to_the_start_keeps_the_order() {
    check(&[&[1], &[2, 3]]);
}
