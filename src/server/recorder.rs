//! Takes the records of a run to its files, on a thread of its own.
//!
//! The run's thread never waits for the disk. When too much is unwritten, the run stops reading from its federates
//! until the disk has caught up, so memory is bounded and no record is lost.

use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;
use std::time::Duration;

use futures_util::future::{Either, select};
use tagline_config::Settings;
use tagline_runtime::ReadGate;
use tagline_session::monitor::{Block, RecordSink};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};
use tracing::{Span, error, warn};

use super::StartError;
use super::trace::Files;

/// How far the disk may fall behind before it slows the run.
const MOST_UNWRITTEN_BYTES: usize = 4 << 20;

/// After an interrupt, a disk that takes no block for this long is given up.
const PATIENCE: Duration = Duration::from_secs(2);

/// The writing of one run's files.
pub struct Recorder {
    backlog: Arc<Backlog>,
    /// As in "the recording to run.tagline".
    files: String,
    stall_warning: Duration,
    /// Comes after the last block: the first error in writing, if there was one.
    finished: oneshot::Receiver<Option<StartError>>,
}

/// What the disk has yet to take.
#[derive(Default)]
pub struct Backlog {
    state: Mutex<State>,
    pub read_gate: ReadGate,
}

#[derive(Clone, Copy, Default)]
struct State {
    unwritten_bytes: usize,
    written_blocks: u64,
    is_interrupted: bool,
}

impl Backlog {
    /// The run no longer waits for a disk that has stalled.
    pub fn interrupt(&self) {
        self.update(|state| state.is_interrupted = true);
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state();
        change(&mut state);
        self.read_gate.set_closed(state.unwritten_bytes > MOST_UNWRITTEN_BYTES && !state.is_interrupted);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Recorder {
    /// Opens the files, which may block. `None` if the settings ask for none.
    pub fn start(settings: &Settings, backlog: Arc<Backlog>) -> Result<Option<(RecordSink, Self)>, StartError> {
        let Some((mut files, recording)) = Files::open(settings)? else { return Ok(None) };
        let (blocks, queued) = mpsc::channel::<Block>();
        let (finish, finished) = oneshot::channel();
        let recorder = Self {
            backlog: backlog.clone(),
            files: files.to_string(),
            stall_warning: settings.stall_warning,
            finished,
        };

        let span = Span::current();
        let shared = backlog.clone();
        thread::Builder::new().name("trace".into()).spawn(move || {
            let _span = span.enter();
            for block in queued {
                files.write(&block);
                shared.update(|state| {
                    state.unwritten_bytes -= block.bytes();
                    state.written_blocks += 1;
                });
            }
            // The run may have given up on the disk.
            _ = finish.send(files.close());
        })?;

        let writer = Box::new(move |block: Block| {
            backlog.update(|state| state.unwritten_bytes += block.bytes());
            blocks.send(block).expect("the thread takes blocks until there are no more");
        });
        Ok(Some((RecordSink { writer, wants_records: settings.trace.is_some(), recording }, recorder)))
    }

    /// Awaits `run`, which feeds the sink and then drops it, and then the last write.
    /// Gives the run's result, and the reason if the files are incomplete.
    pub async fn record<T>(mut self, run: impl Future<Output = T>) -> (T, Option<String>) {
        let warnings = warn_of_stalls(self.backlog.clone(), self.files.clone(), self.stall_warning);
        let recorded = async {
            let result = run.await;
            (result, self.finish().await)
        };
        match select(pin!(recorded), pin!(warnings)).await {
            Either::Left((recorded, _)) => recorded,
            Either::Right((never, _)) => match never {},
        }
    }

    async fn finish(&mut self) -> Option<String> {
        loop {
            let before = *self.backlog.state();
            if let Ok(finished) = timeout(PATIENCE, &mut self.finished).await {
                return finished.expect("the thread answers before it ends").map(|error| error.to_string());
            }
            if before.is_interrupted && self.backlog.state().written_blocks == before.written_blocks {
                let reason = format!("gave up writing {}, which has stalled", self.files);
                error!("{reason}");
                return Some(reason);
            }
        }
    }
}

/// Logs each stall once.
async fn warn_of_stalls(backlog: Arc<Backlog>, files: String, stall_warning: Duration) -> std::convert::Infallible {
    let mut warned_at = None;
    loop {
        let before = *backlog.state();
        sleep(stall_warning).await;
        let written_blocks = backlog.state().written_blocks;
        if before.unwritten_bytes > 0 && written_blocks == before.written_blocks && warned_at != Some(written_blocks) {
            warn!("writing {files} has stalled for {stall_warning:?}; the run waits for it, so that no record is lost");
            warned_at = Some(written_blocks);
        }
    }
}
