use std::net::SocketAddr;
use std::task::{self, Poll};
use std::time::Duration;

use actix::{Actor, AsyncContext, Context, Handler};
use tagline_protocol::lf::ToFederate;
use tokio::io::ReadBuf;
use tokio::net::UdpSocket;
use tokio::time::{Interval, MissedTickBehavior, interval};
use tracing::debug;

use crate::addresses::Clocks;
use crate::machine_actor::{ActorMessage, EachTurn, Turns};
use tagline_core::messages::ToClock;
use tagline_session::clock::Rounds;

/// Has an arbiter of its own, so that a busy scheduler does not skew its readings.
pub struct Clock {
    rounds: Rounds,
    /// Federates lock on to the source of their first T1, so there is only one.
    socket: UdpSocket,
    periods: Interval,
    clocks: Clocks,
}

impl Clock {
    pub fn new(socket: std::net::UdpSocket, period: Duration, clocks: Clocks) -> Self {
        let socket = UdpSocket::from_std(socket).expect("an arbiter has a runtime");
        // The runtime's timers tick in milliseconds.
        let mut periods = interval(period.max(Duration::from_millis(1)));
        periods.set_missed_tick_behavior(MissedTickBehavior::Skip);
        Self { rounds: Rounds::default(), socket, periods, clocks }
    }

    fn send_reading(&self, frame: fn(i64) -> ToFederate, to: SocketAddr) {
        let mut datagram = Vec::with_capacity(16);
        frame(self.clocks.now().wall_ns).encode(&mut datagram);
        // A datagram that cannot go at once would carry a stale reading. The next round replaces it.
        if let Err(error) = self.socket.try_send_to(&datagram, to) {
            debug!("no clock reading went to {to}: {error}");
        }
    }

    fn answer_replies(&mut self, task: &mut task::Context<'_>) {
        let mut bytes = [0; 16];
        let mut datagram = ReadBuf::new(&mut bytes);
        while let Poll::Ready(received) = self.socket.poll_recv_from(task, &mut datagram) {
            if let Some(follower) = received.ok().and_then(|sender| self.rounds.answer(datagram.filled(), sender)) {
                self.send_reading(ToFederate::ClockT4, follower);
                self.send_reading(ToFederate::ClockProbe, follower);
            }
            datagram.clear();
        }
    }
}

impl Actor for Clock {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        ctx.spawn(EachTurn);
    }
}

impl Handler<ActorMessage<ToClock>> for Clock {
    type Result = ();

    fn handle(&mut self, ActorMessage(input): ActorMessage<ToClock>, _: &mut Context<Self>) {
        self.rounds.handle(input);
    }
}

impl Turns for Clock {
    fn poll_turn(&mut self, _: &mut Context<Self>, task: &mut task::Context<'_>) {
        self.answer_replies(task);
        while !self.rounds.is_idle() && self.periods.poll_tick(task).is_ready() {
            for follower in self.rounds.begin(self.clocks.now()) {
                self.send_reading(ToFederate::ClockT1, follower);
            }
        }
    }
}
