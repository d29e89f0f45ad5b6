use std::pin::Pin;
use std::task::{self, Poll};
use std::time::Duration;

use actix::{Actor, ActorFuture, AsyncContext, Context, Handler, Message, MessageResult};
use tokio::time::{Instant, Sleep, sleep_until};

use crate::addresses::Clocked;
use crate::observer::Describe;
use tagline_core::{AT_ONCE, Effects, Machine};

/// actix leaves a mailbox after this many messages.
const ACTIX_MAIL_PER_POLL: usize = 256;

/// A machine's typed input, as actix mail.
pub struct ActorMessage<T>(pub T);

impl<T> Message for ActorMessage<T> {
    type Result = ();
}

/// An actor with work to do once its mailbox is drained.
pub trait Turns: Actor<Context = Context<Self>> {
    /// Runs after every drain, and whenever something that it polled wakes it.
    fn poll_turn(&mut self, ctx: &mut Context<Self>, task: &mut task::Context<'_>);
}

/// Spawned once, it is polled behind each drain of the mailbox at no cost in wakes or allocations.
pub struct EachTurn;

impl<A: Turns> ActorFuture<A> for EachTurn {
    type Output = ();

    fn poll(self: Pin<&mut Self>, actor: &mut A, ctx: &mut Context<A>, task: &mut task::Context<'_>) -> Poll<()> {
        actor.poll_turn(ctx, task);
        Poll::Pending
    }
}

/// The actor for any machine that needs nothing but mail and a timer.
pub struct MachineActor<M, P> {
    machine: M,
    effects: P,
    alarm: Alarm,
    handled_this_poll: usize,
}

impl<M, P> MachineActor<M, P> {
    pub fn new(machine: M, effects: P) -> Self {
        Self { machine, effects, alarm: Alarm::default(), handled_this_poll: 0 }
    }
}

impl<M: Machine + Unpin + 'static, P: Effects + Clocked + Unpin + 'static> Actor for MachineActor<M, P> {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        ctx.spawn(EachTurn);
    }
}

impl<M: Machine + Unpin + 'static, P: Effects + Clocked + Unpin + 'static> Handler<ActorMessage<M::Input>>
    for MachineActor<M, P>
{
    type Result = ();

    fn handle(&mut self, ActorMessage(input): ActorMessage<M::Input>, _: &mut Context<Self>) {
        self.machine.handle(input, &mut self.effects);
        self.handled_this_poll += 1;
    }
}

impl<M: Machine + Unpin + 'static, P: Effects + Clocked + Unpin + 'static> Handler<Describe> for MachineActor<M, P> {
    type Result = MessageResult<Describe>;

    fn handle(&mut self, Describe(mut snapshot): Describe, _: &mut Context<Self>) -> Self::Result {
        self.machine.settle(&mut self.effects);
        self.machine.describe(&mut snapshot);
        MessageResult(snapshot)
    }
}

impl<M: Machine + Unpin + 'static, P: Effects + Clocked + Unpin + 'static> Turns for MachineActor<M, P> {
    fn poll_turn(&mut self, ctx: &mut Context<Self>, task: &mut task::Context<'_>) {
        // Thousands of connections would read again before the rest of the mailbox had its turn, and
        // it would grow without bound. A new future makes actix go back to it without yielding.
        if std::mem::take(&mut self.handled_this_poll) >= ACTIX_MAIL_PER_POLL {
            ctx.spawn(actix::fut::ready(()));
            return;
        }
        self.machine.settle(&mut self.effects);
        self.alarm.wake_at(self.effects.clocks().epoch, self.machine.deadline(), task);
    }
}

/// Wakes an actor at its machine's deadline.
#[derive(Default)]
pub struct Alarm(Option<Pin<Box<Sleep>>>);

impl Alarm {
    /// Call it at the end of each turn. `deadline` counts from `epoch`.
    pub fn wake_at(&mut self, epoch: std::time::Instant, deadline: Option<Duration>, task: &mut task::Context<'_>) {
        if deadline == Some(AT_ONCE) {
            // The runtime's timers tick in milliseconds.
            return task.waker().wake_by_ref();
        }
        let Some(due) = deadline.and_then(|uptime| epoch.checked_add(uptime)).map(Instant::from_std) else {
            return;
        };
        let timer = self.0.get_or_insert_with(|| Box::pin(sleep_until(due)));
        // Bringing a timer forward costs a system call. One that rings early only costs a turn.
        if due < timer.deadline() || timer.is_elapsed() {
            timer.as_mut().reset(due);
        }
        if timer.as_mut().poll(task).is_ready() {
            task.waker().wake_by_ref();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::{self, Sender};

    use tagline_protocol::SignalCounts;

    use super::*;
    use crate::addresses::Clocks;
    use tagline_core::Now;
    use tagline_core::messages::Mail;

    /// Reports how much mail each turn brought.
    struct Counter(usize, Sender<usize>);

    impl Machine for Counter {
        type Input = ();

        fn handle(&mut self, (): (), _: &mut impl Effects) {
            self.0 += 1;
        }

        fn settle(&mut self, _: &mut impl Effects) {
            self.1.send(std::mem::take(&mut self.0)).unwrap();
        }
    }

    impl Effects for Clocks {
        fn send(&mut self, _: Mail) {}

        fn now(&self) -> Now {
            Clocks::now(*self)
        }

        fn count(&mut self, _: SignalCounts) {}
    }

    impl Clocked for Clocks {
        fn clocks(&self) -> Clocks {
            *self
        }
    }

    #[test]
    fn one_turn_drains_the_whole_mailbox() {
        let (turns, counted) = mpsc::channel();
        actix::System::new().block_on(async {
            let counter = MachineActor::new(Counter(0, turns), Clocks::start()).start();
            (0..10_000).for_each(|_| counter.do_send(ActorMessage(())));
            counter.send(ActorMessage(())).await.unwrap();
        });
        assert_eq!(counted.recv(), Ok(10_001));
    }
}
