//! A payload is a run of words that rise by a fixed stride from its value, so each part can be checked alone.

const WORD: usize = 8;
const STRIDE: u64 = 0x0123_4567_89ab_cdef;

/// As much of `value` as a payload of this length can carry.
pub fn carried(value: u64, length: u32) -> u64 {
    if length as usize >= WORD { value } else { value & !(u64::MAX << (8 * length)) }
}

#[inline]
pub fn write(value: u64, length: u32, out: &mut Vec<u8>) {
    let word = |index: usize| value.wrapping_add(STRIDE.wrapping_mul(index as u64)).to_le_bytes();
    let (words, tail) = (length as usize / WORD, length as usize % WORD);
    out.extend((0..words).flat_map(word));
    out.extend(&word(words)[..tail]);
}

/// Checks a payload as it arrives, without keeping it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reader {
    value: u64,
    offset: usize,
    length: usize,
}

impl Reader {
    pub fn new(length: u32) -> Self {
        Self { value: 0, offset: 0, length: length as usize }
    }

    /// Takes whole words, and the tail once it is all there. Returns the count taken, or `None` if they are wrong.
    #[inline]
    pub fn take(&mut self, bytes: &[u8]) -> Option<usize> {
        let missing = self.length - self.offset;
        let bytes = &bytes[..if bytes.len() >= missing { missing } else { bytes.len() / WORD * WORD }];
        let (words, tail) = bytes.as_chunks::<WORD>();
        let tail_value = tail.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
        if self.offset == 0 {
            self.value = words.first().map_or(tail_value, |&word| u64::from_le_bytes(word));
        }
        let mut next = self.value.wrapping_add(STRIDE.wrapping_mul((self.offset / WORD) as u64));
        let mut wrong_bits = 0;
        for &word in words {
            wrong_bits |= u64::from_le_bytes(word) ^ next;
            next = next.wrapping_add(STRIDE);
        }
        self.offset += bytes.len();
        (wrong_bits == 0 && tail_value == carried(next, tail.len() as u32)).then_some(bytes.len())
    }

    /// The value, once the whole payload has been taken.
    pub fn value(&self) -> Option<u64> {
        (self.offset == self.length).then_some(self.value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_split(bytes: &[u8], split: usize) -> Option<u64> {
        let mut reader = Reader::new(bytes.len() as u32);
        let taken = reader.take(&bytes[..split])?;
        if reader.value().is_none() {
            reader.take(&bytes[taken..])?;
        }
        reader.value()
    }

    #[test]
    fn a_payload_gives_its_value_however_it_is_split_and_never_when_damaged() {
        for length in 0..30 {
            let value = carried(0xfeed_face_cafe_f00d, length);
            let mut bytes = Vec::new();
            write(value, length, &mut bytes);
            for split in 0..=bytes.len() {
                assert_eq!(read_split(&bytes, split), Some(value));
                for position in 0..bytes.len() {
                    let mut damaged = bytes.clone();
                    damaged[position] ^= 1;
                    assert_ne!(read_split(&damaged, split), Some(value));
                }
            }
        }
    }
}
