//! The actix side: it moves mail and bytes for the machines, and decides nothing.
//!
//! All actors but the Graph and the Clock share one arbiter. Connections that wake together then
//! queue ahead of the scheduler that they wake, which gets their reports as one batch.

#![warn(missing_docs)]

mod acceptor;
mod addresses;
mod busy_poll;
mod clock;
mod connection;
pub mod fedpro;
mod machine_actor;
mod observer;
mod read_budget;
mod read_gate;
mod router;
mod scheduler_factory;
mod stranger_log;
pub mod transport;

use std::rc::Rc;
use std::sync::Arc;

pub use acceptor::Acceptor;
use actix::{Actor, ActorContext, ActorFutureExt, Addr, ArbiterHandle, AsyncContext, Context, WrapFuture};
use addresses::{Addresses, Clocks, GraphEffects, SharedAddresses};
use machine_actor::{ActorMessage, MachineActor};
pub use observer::Observer;
pub use read_gate::ReadGate;
pub use router::{FederationRoutes, RoutedConnection, Router, Routes};
pub use scheduler_factory::{SchedulerFactory, SchedulerInput};
use tagline_config::Settings;
use tagline_protocol::{FederateId, SignalCounts};
use tokio::sync::{oneshot, watch};

use tagline_core::dnet::Dnet;
use tagline_core::graph::Graph;
use tagline_core::membership::Membership;
use tagline_core::messages::{Conclusion, Failure, ToFederation, ToMonitor, Verdict};
use tagline_core::ndt::Ndt;
use tagline_core::status::Snapshot;
use tagline_session::monitor::{Monitor, RecordSink};

/// A run's scheduler, and what it needs from the operating system, opened by the caller.
pub struct Resources {
    /// Makes the scheduler.
    pub scheduler: SchedulerFactory,
    /// Where the Graph runs.
    pub graph: ArbiterHandle,
    /// For runtime clock synchronisation: a non-blocking socket, and where the Clock runs.
    pub clock: Option<(std::net::UdpSocket, ArbiterHandle)>,
    /// Where the records go, if the run is recorded or traced.
    pub trace: Option<RecordSink>,
    /// Complete once the run has ended.
    pub remarks: Arc<std::sync::Mutex<tagline_session::remarks::Remarks>>,
    /// Closed while the disk is behind with the trace.
    pub read_gate: ReadGate,
}

/// Ends a run early, from any thread.
#[derive(Clone)]
pub struct Interrupter(Addr<MachineActor<Membership, SharedAddresses>>);

impl Interrupter {
    /// Tells the federates, and ends the run.
    pub fn interrupt(&self) {
        self.0.do_send(ActorMessage(ToFederation::Interrupt));
    }

    /// Says that a federate's process has ended without failing.
    pub fn report_exited_process(&self, federate: FederateId) {
        self.0.do_send(ActorMessage(ToFederation::ProcessExited(federate)));
    }

    /// Says that a federate's process has crashed or failed.
    pub fn report_failed_process(&self, federate: FederateId, reason: String) {
        self.0.do_send(ActorMessage(ToFederation::ProcessFailed { federate, reason }));
    }

    /// Says that a native transient will not be started again, and why that fails the run if it does.
    pub fn retire(&self, federate: FederateId, failure: Option<String>) {
        self.0.do_send(ActorMessage(ToFederation::Retire { federate, failure }));
    }

    /// Says that a federate which may not have joined yet never will.
    pub fn abandon_start(&self) {
        self.0.do_send(ActorMessage(ToFederation::AbandonStart));
    }
}

/// Starts one federation's actors on the current arbiter. The future ends when the run has, with its last snapshot.
pub fn start(
    settings: Arc<Settings>,
    membership: Membership,
    resources: Resources,
) -> (Interrupter, Observer, Acceptor, impl Future<Output = (Conclusion, SignalCounts, Option<Snapshot>)>) {
    let clocks = Clocks::start();
    let (federation, dnet, ndt, monitor) = (Context::new(), Context::new(), Context::new(), Context::new());
    let graph_effects =
        GraphEffects { federation: federation.address(), dnet: dnet.address(), ndt: ndt.address(), clocks };
    let (running, _) = watch::channel(());
    let graph = start_on_arbiter(&resources.graph, &running, || MachineActor::new(Graph, graph_effects));
    let clock = resources.clock.map(|(socket, arbiter)| {
        let period = settings.clock.period;
        start_on_arbiter(&arbiter, &running, move || clock::Clock::new(socket, period, clocks))
    });
    let (verdict, ended) = oneshot::channel();
    let addresses = (federation.address(), graph, dnet.address(), ndt.address(), clock, monitor.address());
    let effects = SharedAddresses(Rc::new(Addresses::new(clocks, addresses, verdict)));
    resources.scheduler.start(settings.clone(), &effects);
    let (observer, last_look) = Observer::start(settings.clone(), effects.clone());
    dnet.run(MachineActor::new(Dnet::default(), effects.clone()));
    ndt.run(MachineActor::new(Ndt::default(), effects.clone()));
    let monitor = monitor.run(MachineActor::new(Monitor::new(resources.trace, resources.remarks), effects.clone()));
    let federation = federation.run(MachineActor::new(membership, effects.clone()));
    let acceptor = Acceptor::new(settings, effects.clone());
    actix_rt::spawn(read_budget::keep(effects.clone(), resources.read_gate));
    let run = async move {
        let conclusion = ended.await.unwrap_or_else(|_| Conclusion {
            verdict: Verdict::Failed,
            failure: Some(Failure::Internal("the run's actors stopped".into())),
            undelivered: Default::default(),
            transients: Box::default(),
        });
        drop(running);
        let last = last_look.finish(&conclusion).await;
        let end = last.as_ref().and_then(Snapshot::recorded_end).map(Box::new);
        _ = monitor.send(ActorMessage(ToMonitor::Finish(end))).await;
        (conclusion, effects.signals(), last)
    };
    (Interrupter(federation), observer, acceptor, run)
}

/// Starts an actor on another arbiter, which may outlive the run. It stops when `running` is dropped.
fn start_on_arbiter<A: Actor<Context = Context<A>>>(
    arbiter: &ArbiterHandle,
    running: &watch::Sender<()>,
    make: impl FnOnce() -> A + Send + 'static,
) -> Addr<A> {
    let mut running = running.subscribe();
    A::start_in_arbiter(arbiter, move |ctx| {
        let actor = make();
        ctx.spawn(
            async move { running.changed().await }.into_actor(&actor).map(|_, _, ctx: &mut Context<A>| ctx.stop()),
        );
        actor
    })
}
