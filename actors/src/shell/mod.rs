//! The actix side: it moves mail and bytes for the machines, and decides nothing.
//!
//! All actors but the Graph and the Clock share one arbiter. Connections that wake together then
//! queue ahead of the scheduler that they wake, which gets their reports as one batch.

mod appointment;
mod clock;
mod connection;
mod dead_host;
mod generic;
mod intake;
mod listener;
mod observer;
mod post_office;
mod router;
mod spin;

use std::rc::Rc;
use std::sync::Arc;

use actix::{Actor, ActorContext, ActorFutureExt, Addr, ArbiterHandle, AsyncContext, Context, WrapFuture};
pub use appointment::Appointment;
use generic::{Letter, Shell};
pub use listener::{Arrival, Usher};
pub use observer::Observer;
use post_office::{Clocks, PostOffice, Remote};
pub use router::Router;
use tagline_config::Settings;
use tagline_protocol::SignalCounts;
use tokio::sync::{oneshot, watch};

use crate::dnet::Dnet;
use crate::federation::{Directory, Federation, ToFederation, Verdict};
use crate::graph::Graph;
use crate::monitor::{Monitor, Tap, ToMonitor};
use crate::ndt::Ndt;

/// A run's scheduler, and what it needs from the operating system, opened by the caller.
pub struct Resources {
    pub scheduler: Appointment,
    /// Where the Graph runs.
    pub graph: ArbiterHandle,
    /// For runtime clock synchronisation: a non-blocking socket, and where the Clock runs.
    pub clock: Option<(std::net::UdpSocket, ArbiterHandle)>,
    pub trace: Option<Tap>,
}

/// Ends a run early, from any thread.
#[derive(Clone)]
pub struct Interrupter(Addr<Shell<Federation, Rc<PostOffice>>>);

impl Interrupter {
    pub fn interrupt(&self) {
        self.0.do_send(Letter(ToFederation::Interrupt));
    }

    pub fn abandon_start(&self) {
        self.0.do_send(Letter(ToFederation::AbandonStart));
    }
}

/// Starts one federation's actors on the current arbiter. The future ends when the run has.
pub fn start(
    settings: Arc<Settings>,
    directory: Directory,
    resources: Resources,
) -> (Interrupter, Observer, Usher, impl Future<Output = (Verdict, SignalCounts)>) {
    let clocks = Clocks::start();
    let (federation, dnet, ndt, monitor) = (Context::new(), Context::new(), Context::new(), Context::new());
    let remote = Remote { federation: federation.address(), clocks };
    let (running, _) = watch::channel(());
    let graph = lodge(&resources.graph, &running, || Shell::new(Graph, remote));
    let clock = resources.clock.map(|(socket, arbiter)| {
        let period = settings.clock.period;
        lodge(&arbiter, &running, move || clock::Clock::new(socket, period, clocks))
    });
    let (verdict, ended) = oneshot::channel();
    let addresses = (federation.address(), graph, dnet.address(), ndt.address(), clock, monitor.address());
    let post = Rc::new(PostOffice::new(clocks, addresses, verdict));
    resources.scheduler.start(settings.clone(), post.clone());
    let observer = Observer::start(settings.clone(), post.clone());
    dnet.run(Shell::new(Dnet::default(), post.clone()));
    ndt.run(Shell::new(Ndt::default(), post.clone()));
    let monitor = monitor.run(Shell::new(Monitor::new(resources.trace), post.clone()));
    let federation = federation.run(Shell::new(Federation::new(settings.clone(), directory), post.clone()));
    let usher = Usher::new(settings, post.clone());
    actix_rt::spawn(spin::keep_awake(post.clone()));
    actix_rt::spawn(intake::keep(post.clone()));
    let run = async move {
        let verdict = ended.await.unwrap_or(Verdict::Failed);
        drop(running);
        let saved = monitor.send(Letter(ToMonitor::Finish)).await;
        (saved.map_or(Verdict::Failed, |()| verdict), post.signals())
    };
    (Interrupter(federation), observer, usher, run)
}

/// Starts an actor on another arbiter, which may outlive the run. It stops when `running` is dropped.
fn lodge<A: Actor<Context = Context<A>>>(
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
