//! The little that a connection remembers of its traffic.

use std::mem;
use std::time::Duration;

use tagline_protocol::{FederateId, Kind, Record, Tag};

/// How far ahead of our clock a federate must run before skew cannot be the reason.
pub const CLOCK_SLACK_NS: i64 = 100_000_000;

/// What a federate has lately said and been told.
#[derive(Clone, Copy, Debug)]
pub struct LastTraffic {
    /// Its last signal.
    pub said: Option<(Kind, Tag)>,
    /// Whether it has spoken since [`SessionStatus::follow`].
    spoke: bool,
    /// Whether it has been enabled since then.
    enabled: bool,
    /// Whether it has been granted anything since it last spoke.
    answered: bool,
    /// The latest tag that its reports show it to have run.
    passed: Tag,
    /// Its last TAG or PTAG.
    granted: Tag,
    /// The stop tag that it was told, or FOREVER.
    stop: Tag,
    /// The receiver and the tag of its last message.
    pub last_output: Option<(FederateId, Tag)>,
    /// It was told that it need not report tags up to this one. Its own output lowers a DNET only if it had read that
    /// DNET by then, so this errs towards patience.
    pub quiet_until: Tag,
    pub(super) last_net: Tag,
    /// The latest tag in the queue of a federate that goes by NDTs.
    latest_ndt: Option<Tag>,
}

/// One federate's connection, as of its last turn.
#[derive(Clone, Copy, Debug, Default)]
pub struct SessionStatus {
    /// What it has lately said and been told.
    pub traffic: LastTraffic,
    /// The uptime at which it last said anything.
    pub heard: Duration,
    /// The uptime at which it was first granted anything after that.
    pub enabled: Duration,
    /// Bytes that its socket would not take, or that it has been asked in vain to acknowledge.
    pub unwritten_bytes: usize,
    /// Other bytes that are written, and kept for a resume until the federate acknowledges them.
    pub kept_bytes: usize,
    /// Whether it has lost its transport, and may yet resume on another.
    pub is_reconnecting: bool,
}

impl Default for LastTraffic {
    fn default() -> Self {
        let never = Tag::NEVER;
        Self {
            said: None,
            spoke: false,
            enabled: false,
            answered: false,
            passed: never,
            granted: never,
            stop: Tag::FOREVER,
            last_output: None,
            quiet_until: never,
            last_net: never,
            latest_ndt: None,
        }
    }
}

impl LastTraffic {
    /// Takes in one signal, in either direction.
    #[inline(always)]
    pub fn note(&mut self, &Record { kind, tag, peer, .. }: &Record) {
        match kind {
            Kind::Net => self.note_net(tag),
            Kind::Ltc => self.passed = self.passed.max(tag),
            Kind::MessageIn => self.note_output(peer, tag),
            Kind::Tag | Kind::Ptag => self.note_grant(tag),
            Kind::Grant => self.note_time_advance(tag),
            Kind::StopGranted => self.stop = tag,
            Kind::Resign => self.note_resignation(),
            Kind::Dnet => self.quiet_until = tag,
            Kind::Ndt => self.note_ndt(tag),
            // These say nothing about logical time, and would hide what did.
            Kind::AddressQuery | Kind::Advertise => return,
            _ => {}
        }
        if kind.is_received() {
            self.said = Some((kind, tag));
            self.spoke = true;
            self.answered = false;
        }
    }

    /// The latest tag that it is known to have run, or NEVER.
    pub fn reached(&self) -> Tag {
        // A stop skips the event that it had announced.
        self.passed.min(self.stop)
    }

    #[inline(always)]
    fn note_net(&mut self, tag: Tag) {
        if tag > self.last_net {
            self.passed = self.passed.max(self.last_net);
        }
        self.last_net = tag;
        self.retire_ndts();
    }

    /// The tags between the earliest NDT and the latest are not kept, so this errs towards patience.
    #[inline(always)]
    fn retire_ndts(&mut self) {
        if let Some(latest) = self.latest_ndt.filter(|_| self.last_net > self.quiet_until) {
            self.quiet_until = if self.last_net > latest { Tag::NEVER } else { latest };
        }
    }

    /// An HLA message has no one receiver.
    #[inline(always)]
    fn note_output(&mut self, receiver: Option<FederateId>, tag: Tag) {
        let Some(receiver) = receiver else { return };
        self.last_output = Some((receiver, tag));
    }

    /// Further grants to a federate that does not answer do not make its silence any younger.
    #[inline]
    fn note_grant(&mut self, tag: Tag) {
        self.granted = tag;
        self.enabled |= !mem::replace(&mut self.answered, true);
    }

    /// An HLA federate is at the time that it was granted.
    #[inline]
    fn note_time_advance(&mut self, time: Tag) {
        self.note_grant(time);
        if time.is_finite() {
            self.passed = time;
        }
    }

    /// No report follows a federate's last tag. It has run the one that it announced, if it was free to.
    fn note_resignation(&mut self) {
        let last = self.last_net.min(self.stop);
        if last.is_finite() && (self.granted == Tag::NEVER || self.granted >= last) {
            self.passed = self.passed.max(last);
        }
    }

    /// An NDT for NEVER ends the federate's silence.
    fn note_ndt(&mut self, tag: Tag) {
        let has_queue = self.latest_ndt.is_some() && self.quiet_until != Tag::NEVER;
        self.quiet_until = if has_queue { self.quiet_until.min(tag) } else { tag };
        self.latest_ndt = self.latest_ndt.max(Some(tag)).filter(|_| tag != Tag::NEVER);
        // It may have crossed the NET that answers it.
        self.retire_ndts();
    }
}

impl SessionStatus {
    /// Takes in a turn's traffic. `uptime` need only be as recent as the last read of any socket.
    #[inline]
    pub fn follow(&mut self, traffic: &mut LastTraffic, unwritten_bytes: usize, uptime: impl Fn() -> Duration) {
        if mem::take(&mut traffic.spoke) {
            self.heard = uptime();
        }
        if mem::take(&mut traffic.enabled) {
            self.enabled = uptime();
        }
        self.traffic = *traffic;
        self.unwritten_bytes = unwritten_bytes;
    }
}
