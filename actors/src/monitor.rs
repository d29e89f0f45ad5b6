//! The Monitor actor: gathers the connections' records into blocks for a writer thread.

use std::mem;
use std::sync::Arc;
use std::sync::mpsc::SyncSender;
use std::time::Duration;

use tagline_protocol::lf::trace::BLOCK_RECORDS;
use tagline_protocol::{FederateId, Record};

use crate::{Machine, Post};

/// How much of a quiet run's trace a kill can lose.
const LONGEST_WAIT: Duration = Duration::from_millis(500);

#[derive(Clone, Debug)]
pub enum ToMonitor {
    Records(Vec<Record>),
    /// A federate has joined under a name of its own.
    Name(FederateId, Arc<str>),
    /// The run is over: hand on what is left, and hang up.
    Finish,
}

#[derive(Debug, Default)]
pub struct Block {
    pub records: Vec<Record>,
    pub names: Vec<(FederateId, Arc<str>)>,
}

pub struct Monitor {
    /// Bounded, so a disk that cannot keep up slows the run and loses nothing.
    writer: Option<SyncSender<Block>>,
    block: Block,
    due: Option<Duration>,
}

impl Monitor {
    pub fn new(writer: Option<SyncSender<Block>>) -> Self {
        Self { writer, block: Block::default(), due: None }
    }

    fn flush(&mut self) {
        self.due = None;
        let block = mem::take(&mut self.block);
        if !block.records.is_empty() || !block.names.is_empty() {
            // A writer that has failed has said why.
            self.writer.take_if(|writer| writer.send(block).is_err());
        }
    }
}

impl Machine for Monitor {
    type Input = ToMonitor;

    fn handle(&mut self, input: ToMonitor, post: &mut impl Post) {
        match input {
            // A large batch changes hands without a copy.
            ToMonitor::Records(records) if records.len() >= BLOCK_RECORDS / 4 => {
                self.flush();
                self.block.records = records;
                return self.flush();
            }
            ToMonitor::Records(mut records) => self.block.records.append(&mut records),
            ToMonitor::Name(federate, name) => self.block.names.push((federate, name)),
            ToMonitor::Finish => {
                self.flush();
                self.writer = None;
                return;
            }
        }
        self.due.get_or_insert_with(|| post.now().uptime + LONGEST_WAIT);
        if self.block.records.len() >= BLOCK_RECORDS {
            self.flush();
        }
    }

    fn settle(&mut self, post: &mut impl Post) {
        if self.due.is_some_and(|due| due <= post.now().uptime) {
            self.flush();
        }
    }

    fn deadline(&self) -> Option<Duration> {
        self.due
    }
}
