//! Limits what the connections read between two turns of the scheduler.
//!
//! Tasks run in the order in which they were woken. Thousands of busy connections would all read
//! first, and their reports would fill the scheduler's mailbox and have left the cache by then.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::task::{Context, Poll, Waker, ready};

use crate::ReadGate;
use crate::addresses::SharedAddresses;
use crate::transport::Socket;

const BYTES_PER_TURN: usize = 256 << 10;
/// What a batch costs beyond its bytes.
const BYTES_PER_READ: usize = 256;

/// A connection's place in line.
pub struct Ticket(u64);

#[derive(Default)]
pub struct ReadBudget {
    /// Since the line was last called. Light traffic too gets there in the end, and waits one turn.
    taken: Cell<usize>,
    /// Each with the most that it will read.
    line: RefCell<VecDeque<(Waker, usize)>>,
    called: Cell<u64>,
    keeper: Cell<Option<Waker>>,
}

impl ReadBudget {
    /// Whether a connection may read `limit` bytes now. If not, `ticket` keeps its place, and it is woken in its turn.
    #[inline]
    pub fn admits(
        &self,
        ticket: &mut Option<Ticket>,
        socket: &mut Socket,
        limit: usize,
        task: &mut Context<'_>,
    ) -> bool {
        if ticket.is_none() && !self.is_open() && socket.is_readable(task) {
            *ticket = Some(self.queue(limit, task));
        }
        if ticket.as_ref().is_some_and(|ticket| self.has_called(ticket)) {
            *ticket = None;
        }
        ticket.is_none()
    }

    fn is_open(&self) -> bool {
        self.taken.get() < BYTES_PER_TURN
    }

    pub fn note_read(&self, bytes: usize) {
        self.taken.set(self.taken.get() + bytes + BYTES_PER_READ);
    }

    fn queue(&self, most_bytes: usize, task: &Context<'_>) -> Ticket {
        let mut line = self.line.borrow_mut();
        line.push_back((task.waker().clone(), most_bytes));
        self.keeper.take().into_iter().for_each(Waker::wake);
        Ticket(self.called.get() + line.len() as u64)
    }

    fn has_called(&self, ticket: &Ticket) -> bool {
        ticket.0 <= self.called.get()
    }

    fn begin_turn(&self) {
        let (mut line, mut promised) = (self.line.borrow_mut(), 0);
        while promised < BYTES_PER_TURN
            && let Some((connection, most_bytes)) = line.pop_front()
        {
            promised += most_bytes + BYTES_PER_READ;
            self.called.set(self.called.get() + 1);
            connection.wake();
        }
        self.taken.set(0);
    }
}

/// Calls the connections in line. It runs behind the scheduler, which those before them have woken.
pub async fn keep(effects: SharedAddresses, gate: ReadGate) {
    let read_budget = &effects.read_budget;
    poll_fn(|task| {
        ready!(gate.poll_open(task));
        read_budget.begin_turn();
        if read_budget.line.borrow().is_empty() {
            read_budget.keeper.set(Some(task.waker().clone()));
        } else {
            task.waker().wake_by_ref();
        }
        Poll::Pending
    })
    .await
}
