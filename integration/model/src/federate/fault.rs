use tagline_protocol::lf::{DecodeError, ToFederate};
use tagline_protocol::{FederateId, Tag};

/// A promise that the RTI broke, or something else that would kill a real federate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum Fault {
    #[error(transparent)]
    Undecodable(#[from] DecodeError),
    #[error("received {0:?}, which is fatal at this point")]
    Unexpected(ToFederate),
    #[error("received a TAG for {tag} after a grant of {held}")]
    TagDoesNotRise { tag: Tag, held: Tag },
    #[error("received a PTAG for {tag} after a grant of {held}")]
    PtagDoesNotRise { tag: Tag, held: Tag },
    #[error("received a message for {tag} from federate {sender} after a grant of {held}")]
    LateMessage { sender: FederateId, tag: Tag, held: Tag },
    #[error("received a message for {tag} from federate {sender} on a port that it took as known through {known}")]
    PortSettled { sender: FederateId, tag: Tag, known: Tag },
    #[error("received a message for {tag} after reaching its stop tag, {stop}")]
    MessageAfterStop { tag: Tag, stop: Tag },
    #[error("received a damaged payload for {tag} from federate {sender}")]
    DamagedPayload { sender: FederateId, tag: Tag },
    #[error("was granted a stop at {tag} after voting for {vote}")]
    StopTooEarly { tag: Tag, vote: Tag },
    #[error("received a message for {tag} behind its grant, but the stop was granted at {stop}")]
    LateMessageBeforeStop { tag: Tag, stop: Tag },
}
