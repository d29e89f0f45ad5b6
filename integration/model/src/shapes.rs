//! Regular programs of any size.

use fastrand::Rng;
use tagline_protocol::Delay;

use crate::{MILLISECOND, Member, Program, Timer, Triggers};

/// Payloads are 16 bytes and timers tick every millisecond, unless stated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// One message circles a ring, `after 1 ms`.
    Token,
    /// A ring with no delay. All tick, and write half the time.
    Zdc,
    /// The same ring, `after 1 ms`.
    Lockstep,
    /// A chain with payloads of 1 MiB.
    Bulk,
    /// All to all, `after 1 ms`. All tick, and write to each other a tenth of the time.
    Mesh,
    /// A source and relays, with no delay.
    Chain,
    /// Twice as many random edges as federates, with delays and timers of 1 to 4 ms.
    Web,
    /// A hub writes to all, and each answers `after 1 ms`.
    Star,
    /// Sources that write half the time, and one sink.
    Fanin,
    /// Sources that write on one tick in a hundred, and one sink.
    Sparse,
}

impl Shape {
    pub const ALL: [Self; 10] = [
        Self::Token,
        Self::Zdc,
        Self::Lockstep,
        Self::Bulk,
        Self::Mesh,
        Self::Chain,
        Self::Web,
        Self::Star,
        Self::Fanin,
        Self::Sparse,
    ];

    /// A program of `count` stock C federates, at least two, that runs for `duration_ms`.
    pub fn program(self, count: usize, duration_ms: i64) -> Program {
        let ticking = Member::with_timer(Timer::every(MILLISECOND));
        let (first, others) = match self {
            Self::Token => (Member::with_timer(Timer::once(0)), Member::default()),
            Self::Bulk | Self::Chain | Self::Star => (ticking, Member::default()),
            Self::Fanin | Self::Sparse => (Member::default(), ticking),
            Self::Zdc | Self::Lockstep | Self::Mesh | Self::Web => (ticking, ticking),
        };
        let timeout_ns = Some(duration_ms * MILLISECOND);
        let mut program = Program { members: vec![others; count], timeout_ns, ..Program::default() };
        program.members[0] = first;

        let step = Delay::from_after_ns(MILLISECOND);
        let (relay, half) = ((Triggers::TIMER | Triggers::INPUT).always(), Triggers::TIMER.one_in(2));
        let mut rng = Rng::with_seed(1);
        for index in 0..count {
            let next = (index + 1) % count;
            match self {
                Self::Token => program.connect(index, next, step, relay),
                Self::Zdc => program.connect(index, next, Delay::NONE, half),
                Self::Lockstep => program.connect(index, next, step, half),
                Self::Mesh => {
                    for other in (0..count).filter(|&other| other != index) {
                        program.connect(index, other, step, Triggers::TIMER.one_in(10));
                    }
                }
                Self::Web => {
                    program.members[index].timer = Some(Timer::every(rng.i64(1..=4) * MILLISECOND));
                    for _ in 0..2 {
                        let from = rng.usize(..count);
                        let to = (from + rng.usize(1..count)) % count;
                        program.connect(from, to, Delay::from_after_ns(rng.i64(1..=4) * MILLISECOND), half);
                    }
                }
                _ if index == 0 => {}
                Self::Bulk | Self::Chain => program.connect(index - 1, index, Delay::NONE, relay),
                Self::Star => {
                    program.connect(0, index, Delay::NONE, Triggers::TIMER.always());
                    program.connect(index, 0, step, relay);
                }
                Self::Fanin => program.connect(index, 0, Delay::NONE, half),
                Self::Sparse => program.connect(index, 0, Delay::NONE, Triggers::TIMER.one_in(100)),
            }
        }
        if self == Self::Bulk {
            program.connections.iter_mut().for_each(|connection| connection.payload_length = 1 << 20);
        }
        program
    }
}
