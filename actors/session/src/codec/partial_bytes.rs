//! A buffer for something large that arrives over several reads.

/// Bytes of a known length, gathered in one allocation that is handed on without a copy.
#[derive(Clone, Debug)]
pub struct PartialBytes {
    arrived: Vec<u8>,
    length: usize,
}

impl PartialBytes {
    /// The system gives the buffer memory only as it fills.
    pub fn new(length: usize) -> Self {
        Self { arrived: Vec::with_capacity(length), length }
    }

    /// Takes what it lacks from the front of `bytes`.
    pub fn fill(&mut self, bytes: &mut &[u8]) {
        let (taken, rest) = bytes.split_at(self.missing().min(bytes.len()));
        self.arrived.extend_from_slice(taken);
        *bytes = rest;
    }

    pub fn length(&self) -> usize {
        self.length
    }

    pub fn missing(&self) -> usize {
        self.length - self.arrived.len()
    }

    pub fn arrived(&self) -> &[u8] {
        &self.arrived
    }

    pub fn into_vec(self) -> Vec<u8> {
        self.arrived
    }
}
