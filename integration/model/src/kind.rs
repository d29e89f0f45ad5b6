/// The runtime that a federate was built on. Each has its own habits on the wire.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Kind {
    /// The C runtime of LF 0.10 to 0.12.
    #[default]
    C,
    /// As [`Kind::C`], but exits without RESIGN.
    Python,
    /// Sends an LTC after every tag and a NET only when blocked, ignores DNET, and runs the stop tag twice.
    TypeScript,
    /// Dies on DNET, and sends no NET for a tag that it has been granted.
    Lf09,
    /// Proposes a tag, revises a NET only downward, and knows of transient federates.
    Lf013,
    /// As [`Kind::C`], but sends every NET.
    IgnoresDnet,
    /// Tagline's own client, which a [`Script`](crate::Script) runs on.
    Native,
}

impl Kind {
    pub fn obeys_dnet(self) -> bool {
        matches!(self, Self::C | Self::Python | Self::Lf013)
    }

    /// Whether it sends a NET for a tag that it may already enter.
    pub fn reports_granted_tags(self) -> bool {
        !matches!(self, Self::TypeScript | Self::Lf09)
    }

    /// TypeScript's clock passes through a double, which an RTI can tell from the low bits.
    pub(crate) fn clock_reading(self, now_ns: i64) -> i64 {
        if self == Self::TypeScript { now_ns & !0xff } else { now_ns }
    }
}
