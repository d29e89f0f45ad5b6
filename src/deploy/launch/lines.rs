//! Gathers one process's output into whole lines, and puts its name before each.

use std::io::{self, BufWriter, Seek, Write};
use std::mem;

use tempfile::SpooledTempFile;
use tracing::warn;

/// The rest of a longer line waits for its end in a temporary file.
const MOST_IN_MEMORY: usize = 256 << 10;
/// A longer line is cut, so that output with no line breaks cannot fill the disk.
const LONGEST_LINE: usize = 1 << 30;

pub struct Lines {
    prefix: String,
    /// The start of a line whose end has not come.
    unfinished: SpooledTempFile,
    unfinished_length: usize,
    longest: usize,
}

impl Lines {
    pub fn new(prefix: String) -> Self {
        Self { prefix, unfinished: SpooledTempFile::new(MOST_IN_MEMORY), unfinished_length: 0, longest: LONGEST_LINE }
    }

    /// Writes the lines that `bytes` complete to `out`, and keeps the rest.
    pub fn push(&mut self, bytes: &[u8], out: impl Write) -> io::Result<()> {
        let mut out = BufWriter::new(out);
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            if piece.ends_with(b"\n") {
                self.write_line(piece, &mut out)?;
            } else if self.unfinished_length + piece.len() > self.longest {
                warn!("{}a line was cut at the limit of {} MiB", self.prefix, self.longest >> 20);
                self.write_line(&[piece, b"\n"].concat(), &mut out)?;
            } else {
                self.unfinished.write_all(piece).map_err(|error| {
                    io::Error::other(format!("a long line cannot wait in the temporary folder: {error}"))
                })?;
                self.unfinished_length += piece.len();
            }
        }
        out.flush()
    }

    /// Writes a last line that has no line break.
    pub fn finish(&mut self, out: impl Write) -> io::Result<()> {
        if self.unfinished_length == 0 { Ok(()) } else { self.push(b"\n", out) }
    }

    fn write_line(&mut self, end: &[u8], out: &mut impl Write) -> io::Result<()> {
        let has_start = mem::take(&mut self.unfinished_length) > 0;
        let mut start = mem::replace(&mut self.unfinished, SpooledTempFile::new(MOST_IN_MEMORY));
        out.write_all(self.prefix.as_bytes())?;
        if has_start {
            start.rewind()?;
            io::copy(&mut start, out)?;
        }
        out.write_all(end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_come_whole_however_they_are_read() {
        let mut random = fastrand::Rng::with_seed(7);
        let lengths = [0, 1, 80, MOST_IN_MEMORY, 3, 3 * MOST_IN_MEMORY + 1, 5];
        let texts = lengths.map(|length| String::from_iter((0..length).map(|_| random.alphanumeric())));
        let (mut lines, mut out) = (Lines::new("a | ".into()), Vec::new());
        let printed = texts.join("\n");
        let mut rest = printed.as_bytes();
        while !rest.is_empty() {
            let (read, unread) = rest.split_at(random.usize(1..=rest.len().min(5000)));
            lines.push(read, &mut out).unwrap();
            assert!(out.is_empty() || out.ends_with(b"\n"));
            rest = unread;
        }
        lines.finish(&mut out).unwrap();
        assert!(out == texts.map(|text| format!("a | {text}\n")).concat().as_bytes());
    }

    #[test]
    fn a_line_past_the_limit_is_cut_and_loses_nothing() {
        let (mut lines, mut out) = (Lines { longest: 4, ..Lines::new("a | ".into()) }, Vec::new());
        for read in ["123", "456", "7\n"] {
            lines.push(read.as_bytes(), &mut out).unwrap();
        }
        assert_eq!(out, b"a | 123456\na | 7\n");
    }
}
