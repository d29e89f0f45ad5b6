//! How a tag federate behaves, where federates differ. The rules ask for a habit, never for a language or version.

/// Node reads 64 KiB at a time, and a TypeScript federate misreads a grant that is cut in two.
const TYPESCRIPT_UNCONFIRMED_BYTES: usize = 24 << 10;
/// Enough to keep a receiver of large messages busy, and little beside what its next tag needs.
const USUAL_UNCONFIRMED_BYTES: usize = 8 << 20;

/// One federate's habits. They are fixed when it starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Habits {
    /// It reports nothing for a tag that it was already granted, so it is granted one event at a time.
    pub needs_exact_grants: bool,
    /// It never goes back on a NET or an LTC, and is expelled if it does.
    pub keeps_promises: bool,
    /// It understands a lease.
    pub takes_leases: bool,
    /// It keeps to the clock or runs flat out as the setting `pacing` says. Once it has been sent a TAG it waits for
    /// grants even with no inputs, so its lead over its receivers can be limited.
    pub follows_pacing: bool,
    /// It ends once it has no events and is granted FOREVER.
    pub ends_when_granted_forever: bool,
    /// Its LTC for the stop tag comes after all that its shutdown writes.
    pub confirms_shutdown: bool,
    /// The settings name all its connections, so their port numbers are known before they carry anything.
    pub has_known_ports: bool,
    /// It stops waiting on an upstream's ports when it is told that the upstream has left.
    pub hears_of_departures: bool,
    /// It may send a physical connection through the RTI. Such a message has the sender's own tag, with no delay added.
    pub may_send_physical: bool,
    /// It runs a tag without a grant once it knows all its ports, so a message is of use to it at once.
    pub runs_without_grant: bool,
    /// Its first NET says that it has begun. Woken before that, it runs its first tag as if the time were 0.
    pub begins_with_net: bool,
    /// Later tags are held in the RTI while it has this many bytes of messages to confirm.
    pub max_unconfirmed_bytes: usize,
    /// Whether it can be told to leave out NETs.
    pub suppression: Suppressible,
}

/// When a federate can safely be told to leave out NETs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Suppressible {
    /// It ignores a DNET, or dies of one.
    Never,
    /// By DNET, if it has only inputs or only outputs. With both it could lose a NET for good.
    AsSourceOrSink,
    /// By DNET or NDT.
    Always,
}

impl Habits {
    /// Those of Tagline's own clients.
    pub const NATIVE: Self = Self {
        needs_exact_grants: false,
        keeps_promises: true,
        takes_leases: true,
        follows_pacing: true,
        ends_when_granted_forever: true,
        confirms_shutdown: true,
        has_known_ports: true,
        hears_of_departures: false,
        may_send_physical: false,
        runs_without_grant: false,
        begins_with_net: false,
        max_unconfirmed_bytes: USUAL_UNCONFIRMED_BYTES,
        suppression: Suppressible::Always,
    };

    /// Those of a Lingua Franca federate. Python federates run on the C runtime.
    ///
    /// Nothing on the wire proves that a federate is TypeScript, so its habits must also be safe for a C federate.
    pub const fn stock(may_be_typescript: bool, is_lf09: bool) -> Self {
        let is_recent_c = !may_be_typescript && !is_lf09;
        Self {
            needs_exact_grants: is_lf09,
            keeps_promises: false,
            takes_leases: false,
            follows_pacing: false,
            ends_when_granted_forever: false,
            confirms_shutdown: false,
            has_known_ports: false,
            hears_of_departures: is_recent_c,
            may_send_physical: may_be_typescript,
            runs_without_grant: may_be_typescript,
            begins_with_net: may_be_typescript,
            max_unconfirmed_bytes: if may_be_typescript {
                TYPESCRIPT_UNCONFIRMED_BYTES
            } else {
                USUAL_UNCONFIRMED_BYTES
            },
            suppression: if is_recent_c { Suppressible::AsSourceOrSink } else { Suppressible::Never },
        }
    }
}
