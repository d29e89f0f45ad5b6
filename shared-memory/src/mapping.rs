//! The mapped memory, and all of the crate's `unsafe`.
//!
//! The peer may write any byte at any time. So no reference to the data is ever made: bytes are copied in or out
//! through raw pointers, and only the private copy is looked at. Every bit pattern is a valid byte or word.

use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::ptr;
use std::sync::atomic::{self, AtomicU64, Ordering};

use memmap2::{MmapOptions, MmapRaw};
use tokio::io::unix::AsyncFd;
use tokio::io::{Interest, ReadBuf};

use crate::channel::{Memory, WORDS};
use crate::platform;

/// The words come first, and the two rings follow.
const HEADER: usize = WORDS * size_of::<AtomicU64>();

/// Two rings and their words, in a file whose size cannot change.
pub struct Mapping {
    map: MmapRaw,
    ring_size: usize,
}

impl Mapping {
    /// The size of a file with two rings of `ring_size`.
    pub fn file_size(ring_size: usize) -> usize {
        HEADER + 2 * ring_size
    }

    /// Refuses a file that could shrink, since touching a page beyond its end would kill the process.
    pub fn new(file: impl AsFd) -> io::Result<Self> {
        let size = platform::sealed_size(file.as_fd())?;
        let ring_size = size.saturating_sub(HEADER) / 2;
        if !ring_size.is_power_of_two() {
            return Err(io::Error::other(format!("shared memory cannot have a size of {size} bytes")));
        }
        Ok(Self { map: MmapOptions::new().len(size).map_raw(file.as_fd().as_raw_fd())?, ring_size })
    }

    /// The start of `length` bytes within the rings.
    fn data(&self, offset: usize, length: usize) -> *mut u8 {
        assert!(offset.checked_add(length).is_some_and(|end| end <= 2 * self.ring_size));
        self.map.as_mut_ptr().wrapping_add(HEADER + offset)
    }

    fn word(&self, index: usize) -> &AtomicU64 {
        assert!(index < WORDS);
        // SAFETY: the mapping starts on a page, holds `WORDS` words, and lives as long as `self`. This process reaches
        // them only through atomics.
        unsafe { AtomicU64::from_ptr(self.map.as_mut_ptr().cast::<u64>().add(index)) }
    }
}

impl Memory for Mapping {
    #[inline]
    fn ring_size(&self) -> usize {
        self.ring_size
    }

    #[inline]
    fn load(&self, word: usize) -> u64 {
        self.word(word).load(Ordering::Acquire)
    }

    #[inline]
    fn store(&self, word: usize, value: u64) {
        self.word(word).store(value, Ordering::Release);
    }

    #[inline]
    fn fence(&self) {
        atomic::fence(Ordering::SeqCst);
    }

    #[inline]
    fn copy_in(&self, offset: usize, from: &[u8]) {
        let to = self.data(offset, from.len());
        // SAFETY: `data` has checked the bounds, and `from` is private memory, since no slice of the mapping exists.
        unsafe { ptr::copy_nonoverlapping(from.as_ptr(), to, from.len()) };
    }

    #[inline]
    fn copy_out(&self, offset: usize, length: usize, into: &mut ReadBuf<'_>) {
        let from = self.data(offset, length);
        // SAFETY: both ranges are checked, they cannot overlap, and the copy initialises all that is declared so.
        unsafe {
            let to = &mut into.unfilled_mut()[..length];
            ptr::copy_nonoverlapping(from, to.as_mut_ptr().cast(), length);
            into.assume_init(length);
        }
        into.advance(length);
    }
}

/// Tokio's own streams are also watched for room, which would wake a sleeper each time that its peer takes a wake-up.
pub fn watch_for_input(file: OwnedFd) -> io::Result<AsyncFd<OwnedFd>> {
    // SAFETY: `file` owns its descriptor, and this crate never replaces it.
    Ok(unsafe { AsyncFd::register_with_interest(file, Interest::READABLE) }?)
}
