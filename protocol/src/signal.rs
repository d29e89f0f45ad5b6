use std::ops::{AddAssign, Index, IndexMut};

/// The kinds of traffic that a running federation is measured by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Signal {
    Net,
    Ltc,
    Tag,
    Ptag,
    Dnet,
    Ndt,
    Lease,
    Lbts,
    Absent,
    Message,
}

impl Signal {
    pub const ALL: [Self; 10] = [
        Self::Net,
        Self::Ltc,
        Self::Tag,
        Self::Ptag,
        Self::Dnet,
        Self::Ndt,
        Self::Lease,
        Self::Lbts,
        Self::Absent,
        Self::Message,
    ];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Net => "NET",
            Self::Ltc => "LTC",
            Self::Tag => "TAG",
            Self::Ptag => "PTAG",
            Self::Dnet => "DNET",
            Self::Ndt => "NDT",
            Self::Lease => "LEASE",
            Self::Lbts => "LBTS",
            Self::Absent => "ABS",
            Self::Message => "MSG",
        }
    }
}

/// A tally of signals. A relayed message or ABS counts once, where it is sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct SignalCounts([u64; Signal::ALL.len()]);

impl SignalCounts {
    /// Everything but the federates' own messages.
    pub fn control_total(&self) -> u64 {
        self.0.iter().sum::<u64>() - self[Signal::Message]
    }
}

impl Index<Signal> for SignalCounts {
    type Output = u64;

    fn index(&self, signal: Signal) -> &u64 {
        &self.0[signal as usize]
    }
}

impl IndexMut<Signal> for SignalCounts {
    fn index_mut(&mut self, signal: Signal) -> &mut u64 {
        &mut self.0[signal as usize]
    }
}

impl AddAssign for SignalCounts {
    fn add_assign(&mut self, other: Self) {
        for signal in Signal::ALL {
            self[signal] += other[signal];
        }
    }
}

impl std::fmt::Display for SignalCounts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let seen = Signal::ALL.into_iter().filter(|&signal| self[signal] > 0);
        let parts: Vec<_> = seen.map(|signal| format!("{} {}", self[signal], signal.name())).collect();
        f.write_str(&if parts.is_empty() { "none".into() } else { parts.join(", ") })
    }
}
