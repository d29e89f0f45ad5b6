//! The little that a connection remembers of its traffic.

use std::mem;
use std::time::Duration;

use tagline_protocol::lf::{FromFederate, ToFederate};
use tagline_protocol::{FederateId, Kind, Record, Tag};

/// How far ahead of our clock a federate must run before skew cannot be the reason.
pub const CLOCK_SLACK_NS: i64 = 100_000_000;

#[derive(Clone, Copy, Debug)]
pub struct LastTraffic {
    pub said: Option<(Kind, Tag)>,
    /// Whether it has spoken since [`SessionStatus::follow`].
    spoke: bool,
    /// Whether it has been enabled since then.
    enabled: bool,
    /// Whether it has been granted anything since it last spoke.
    answered: bool,
    /// The latest tag that its reports show it to have run.
    pub passed: Tag,
    pub last_output: Option<(FederateId, Tag)>,
    /// It was told that it need not report tags up to this one.
    pub quiet_until: Tag,
    last_net: Tag,
    /// The latest tag in the queue of a federate that goes by NDTs.
    latest_ndt: Option<Tag>,
}

/// One federate's connection, as of its last turn.
#[derive(Clone, Copy, Debug, Default)]
pub struct SessionStatus {
    pub talk: LastTraffic,
    /// The uptime at which it last said anything.
    pub heard: Duration,
    /// The uptime at which it was first granted anything after that.
    pub enabled: Duration,
    /// Bytes that its socket would not take.
    pub unwritten_bytes: usize,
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
            last_output: None,
            quiet_until: never,
            last_net: never,
            latest_ndt: None,
        }
    }
}

impl LastTraffic {
    #[inline(always)]
    pub fn hear(&mut self, frame: &FromFederate<'_>) {
        let said = match *frame {
            FromFederate::Net(tag) => {
                if tag > self.last_net {
                    self.passed = self.passed.max(self.last_net);
                }
                self.last_net = tag;
                // The tags between the earliest NDT and the latest are not kept, so this errs towards patience.
                if let Some(latest) = self.latest_ndt.filter(|_| tag > self.quiet_until) {
                    self.quiet_until = if tag > latest { Tag::NEVER } else { latest };
                }
                (Kind::Net, tag)
            }
            FromFederate::Ltc(tag) => {
                self.passed = self.passed.max(tag);
                (Kind::Ltc, tag)
            }
            FromFederate::Message(header) => {
                self.last_output = Some((header.destination, header.tag));
                // Its own output lowers a DNET, and leaves NDTs as they are.
                if self.latest_ndt.is_none() {
                    self.quiet_until = self.quiet_until.min(header.tag);
                }
                (Kind::MessageIn, header.tag)
            }
            // These say nothing about logical time, and would hide what did.
            FromFederate::AddressQuery(_) | FromFederate::Advertise { .. } => return,
            _ => match Record::received(frame, None) {
                Some(record) => (record.kind, record.tag),
                None => return,
            },
        };
        self.note_said(said);
    }

    #[inline]
    pub fn note_sent(&mut self, frame: &ToFederate) {
        match *frame {
            ToFederate::Tag(_) | ToFederate::Ptag(_) => self.note_grant(),
            ToFederate::Dnet(tag) => self.quiet_until = tag,
            _ => {}
        }
    }

    /// For a signal that has no LF frame.
    pub fn note(&mut self, &Record { kind, tag, .. }: &Record) {
        match kind {
            Kind::Ndt => self.note_ndt(tag),
            Kind::Grant => self.note_grant(),
            _ if kind.is_received() => self.note_said((kind, tag)),
            _ => {}
        }
    }

    #[inline]
    fn note_said(&mut self, said: (Kind, Tag)) {
        (self.said, self.spoke, self.answered) = (Some(said), true, false);
    }

    /// Further grants to a federate that does not answer do not make its silence any younger.
    #[inline]
    fn note_grant(&mut self) {
        self.enabled |= !mem::replace(&mut self.answered, true);
    }

    /// An NDT for NEVER ends the federate's silence.
    fn note_ndt(&mut self, tag: Tag) {
        let has_queue = self.latest_ndt.is_some() && self.quiet_until != Tag::NEVER;
        self.quiet_until = if has_queue { self.quiet_until.min(tag) } else { tag };
        self.latest_ndt = self.latest_ndt.max(Some(tag)).filter(|_| tag != Tag::NEVER);
    }
}

impl SessionStatus {
    /// Takes in a turn's traffic. `uptime` need only be as recent as the last read of any socket.
    #[inline]
    pub fn follow(&mut self, talk: &mut LastTraffic, unwritten_bytes: usize, uptime: impl Fn() -> Duration) {
        if mem::take(&mut talk.spoke) {
            self.heard = uptime();
        }
        if mem::take(&mut talk.enabled) {
            self.enabled = uptime();
        }
        (self.talk, self.unwritten_bytes) = (*talk, unwritten_bytes);
    }
}
