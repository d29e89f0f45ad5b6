//! The executions of a server, by name. Every thread of the server shares it, and no message passes through it.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use actix::ArbiterHandle;
use tagline_config::Settings;
use tagline_core::messages::Execution;
use tagline_fom::Module;
use tagline_protocol::fedpro::{Create, Join, Notice};
use tagline_protocol::hla::TimeType;
use tagline_protocol::hla::ieee::{Exception, ExceptionKind};
use tagline_protocol::native::quotable;
use tagline_session::fedpro::DirectoryRequest;
use tokio::sync::{Semaphore, mpsc, oneshot};

use super::execution::{Inbox, ToExecution};
use super::modules::{load_model, read_modules};
use super::sessions::{Control, Sessions};
use crate::stranger_log::StrangerLog;

/// The longest name of an execution, in bytes.
const MAX_NAME_LEN: usize = 255;
/// A client asks to resume as soon as its connection closes, and keeps trying unless it is refused.
const TIME_TO_REFUSE_RESUMES: Duration = Duration::from_millis(200);

/// Starts the run of a new execution on some thread, where [`Inbox::serve`] must follow. An error is for the creator.
pub type Launch = dyn Fn(Execution, Inbox) -> Result<(), String> + Send + Sync;

/// The way to one execution's thread.
pub(super) type ExecutionSender = mpsc::UnboundedSender<ToExecution>;

/// What the directory makes of a request.
pub(super) enum Answer {
    Done(Option<Notice>),
    /// The session is to move to this execution, and ask there.
    MayJoin(ExecutionSender, Join, Vec<Arc<Module>>),
}

struct Entry {
    time_type: TimeType,
    sender: ExecutionSender,
}

/// A server's executions and sessions.
pub struct Directory {
    pub(super) settings: Arc<Settings>,
    pub(super) sessions: Arc<Sessions>,
    /// Where the sessions run that are in no execution.
    pub(super) home: ArbiterHandle,
    /// The start of the sessions' uptime.
    pub(super) epoch: Instant,
    /// For the warnings of all sessions.
    pub(super) log: StrangerLog,
    executions: Mutex<BTreeMap<String, Entry>>,
    /// Bounds the threads, and so the memory, that reading modules takes.
    readers: Arc<Semaphore>,
    launch: Box<Launch>,
}

pub(super) fn does_not_exist(name: &str) -> Exception {
    ExceptionKind::FederationExecutionDoesNotExist.because(format!("there is no execution {:?}", quotable(name)))
}

fn internal(reason: impl Into<String>) -> Exception {
    ExceptionKind::RTIinternalError.because(reason)
}

impl Directory {
    /// A directory with no execution. Sessions that are in none run on `home`.
    pub fn new(settings: Arc<Settings>, home: ArbiterHandle, launch: Box<Launch>) -> Arc<Self> {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        Arc::new(Self {
            sessions: Sessions::new(max_strangers(&settings)),
            settings,
            home,
            epoch: Instant::now(),
            log: StrangerLog::new(),
            executions: Mutex::default(),
            readers: Arc::new(Semaphore::new(cores)),
            launch,
        })
    }

    /// Enters an execution whose run the caller starts. It must come before any federate can create one.
    pub fn declare(self: &Arc<Self>, name: &str, time_type: TimeType) -> Inbox {
        self.insert(&mut self.executions(), name, time_type)
    }

    fn insert(self: &Arc<Self>, executions: &mut BTreeMap<String, Entry>, name: &str, time_type: TimeType) -> Inbox {
        let (sender, receiver) = mpsc::unbounded_channel();
        executions.insert(name.into(), Entry { time_type, sender });
        Inbox::new(name.into(), receiver, self.clone())
    }

    /// Interrupts every execution, and then ends every session. The listeners must go on until this has returned.
    pub async fn shut_down(&self) {
        self.readers.close();
        let had_sessions = !self.sessions.is_empty();
        let senders: Vec<_> = self.executions().values().map(|entry| entry.sender.clone()).collect();
        for sender in &senders {
            _ = sender.send(ToExecution::Interrupt);
        }
        for sender in senders {
            sender.closed().await;
        }
        self.sessions.tell_all(|| Control::Evict("the RTI is shutting down"));
        self.sessions.emptied().await;
        if had_sessions {
            tokio::time::sleep(TIME_TO_REFUSE_RESUMES).await;
        }
    }

    /// Waits until every federate has ended its session, or lost its connection.
    pub async fn drain(&self) {
        self.sessions.tell_all(|| Control::StopWaiting);
        self.sessions.emptied().await;
    }

    pub(super) fn is_shutting_down(&self) -> bool {
        self.readers.is_closed()
    }

    pub(super) fn find(&self, name: &str) -> Option<ExecutionSender> {
        Some(self.executions().get(name)?.sender.clone())
    }

    pub(super) fn remove(&self, name: &str) {
        self.executions().remove(name);
    }

    pub(super) async fn serve(self: Arc<Self>, request: DirectoryRequest) -> Result<Answer, Exception> {
        let notice = match request {
            DirectoryRequest::Create(create) => {
                // Every federate tries to create, and all but the first need not wait for their modules to be read.
                self.check_room(&self.executions(), &create.execution)?;
                self.off_thread(move |directory| directory.create(create)).await?;
                None
            }
            DirectoryRequest::Destroy(name) => {
                self.ask(&name, ToExecution::Destroy).await.ok_or_else(|| does_not_exist(&name))??;
                None
            }
            DirectoryRequest::ListExecutions => {
                let list = self.executions().iter().map(|(name, entry)| (name.clone(), entry.time_type)).collect();
                Some(Notice::Executions(list))
            }
            DirectoryRequest::ListMembers(name) => {
                let members = self.ask(&name, ToExecution::ListMembers).await;
                Some(Notice::Members(name, members))
            }
            DirectoryRequest::Join(join) => return self.prepare_join(join).await,
        };
        Ok(Answer::Done(notice))
    }

    async fn prepare_join(self: Arc<Self>, mut join: Join) -> Result<Answer, Exception> {
        let sender = self.find(&join.execution).ok_or_else(|| does_not_exist(&join.execution))?;
        let sent = std::mem::take(&mut join.modules);
        let modules = if sent.is_empty() {
            Vec::new()
        } else {
            self.off_thread(move |directory| read_modules(&sent, directory.settings.hla.fom_dir.as_deref())).await?
        };
        Ok(Answer::MayJoin(sender, join, modules))
    }

    fn create(self: &Arc<Self>, Create { execution: name, modules, mim, time_type }: Create) -> Result<(), Exception> {
        let model = load_model(&modules, mim.as_ref(), self.settings.hla.fom_dir.as_deref())?;
        let inbox = {
            let mut executions = self.executions();
            self.check_room(&executions, &name)?;
            self.insert(&mut executions, &name, time_type)
        };
        (self.launch)(Execution { name: name.into(), time_type, model: Arc::new(model) }, inbox).map_err(internal)
    }

    fn check_room(&self, executions: &BTreeMap<String, Entry>, name: &str) -> Result<(), Exception> {
        let limit = self.settings.limits.executions;
        if name.trim().is_empty() || name.len() > MAX_NAME_LEN || name.contains(char::is_control) {
            let rule = format!("must have 1 to {MAX_NAME_LEN} bytes, and no control character");
            Err(internal(format!("an execution's name {rule}, and must not be blank")))
        } else if executions.contains_key(name) {
            Err(ExceptionKind::FederationExecutionAlreadyExists.because(format!("the execution {name:?} exists")))
        } else if executions.len() >= limit as usize {
            Err(internal(format!("limits.executions ({limit}) has been reached")))
        } else if self.is_shutting_down() {
            Err(internal("the RTI is shutting down"))
        } else {
            Ok(())
        }
    }

    /// `None` if there is no such execution, or it ends before it answers.
    async fn ask<T>(&self, name: &str, question: fn(oneshot::Sender<T>) -> ToExecution) -> Option<T> {
        let (asker, answer) = oneshot::channel();
        self.find(name)?.send(question(asker)).ok()?;
        answer.await.ok()
    }

    async fn off_thread<T: Send + 'static>(
        self: Arc<Self>,
        work: impl FnOnce(&Arc<Self>) -> Result<T, Exception> + Send + 'static,
    ) -> Result<T, Exception> {
        let permit = self.readers.clone().acquire_owned().await.map_err(|_| internal("the RTI is shutting down"))?;
        let done = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            work(&self)
        });
        done.await.map_err(|error| internal(error.to_string()))?
    }

    fn executions(&self) -> MutexGuard<'_, BTreeMap<String, Entry>> {
        self.executions.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// How many connections, and how many sessions, may be waiting to show the secret. A whole execution can come at once.
pub(super) fn max_strangers(settings: &Settings) -> usize {
    let limits = &settings.limits;
    usize::from(settings.federates) + usize::from(limits.extra_federates) + limits.pending_handshakes as usize
}
