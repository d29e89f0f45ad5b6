//! Holds the RTI to its grants, whether or not the client would have noticed a breach.

use tagline_model::Fault;
use tagline_protocol::native::{ToClient, Welcome};
use tagline_protocol::{FederateId, Tag};

#[derive(Clone, Debug)]
pub struct Audit {
    granted: Tag,
    provisional: Tag,
    cycle_inputs: Vec<u16>,
    /// A stop is a new event for everyone, so a message for the stop tag alone may come behind a grant.
    last_words: Option<Tag>,
    knows_stop: bool,
}

impl Default for Audit {
    fn default() -> Self {
        let never = Tag::NEVER;
        Self { granted: never, provisional: never, cycle_inputs: Vec::new(), last_words: None, knows_stop: false }
    }
}

impl Audit {
    pub fn grant(&self) -> Tag {
        self.granted.max(self.provisional)
    }

    pub fn check(&mut self, frame: &ToClient<'_>, welcome: &Welcome) -> Result<(), Fault> {
        let held = self.grant();
        match *frame {
            ToClient::Start(ref start) => self.cycle_inputs.clone_from(&start.cycle_inputs),
            ToClient::Tag(tag) if tag <= self.granted || tag < held => return Err(Fault::TagDoesNotRise { tag, held }),
            ToClient::Tag(tag) => self.granted = tag,
            ToClient::Ptag(tag) if tag <= held => return Err(Fault::PtagDoesNotRise { tag, held }),
            ToClient::Ptag(tag) => self.provisional = tag,
            ToClient::Message(input, tag, _) if tag <= held => {
                let is_awaited = tag == held && tag > self.granted && self.cycle_inputs.contains(&input);
                if !is_awaited && (self.knows_stop || *self.last_words.get_or_insert(tag) != tag) {
                    let sender = FederateId(welcome.inputs[usize::from(input)].from.parse().expect("names are ids"));
                    return Err(Fault::LateMessage { sender, tag, held });
                }
            }
            ToClient::StopGranted(stop) => {
                self.knows_stop = true;
                if let Some(tag) = self.last_words.take().filter(|&tag| tag != stop) {
                    return Err(Fault::LateMessageBeforeStop { tag, stop });
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// A message that came behind a grant, and that no stop has explained.
    pub fn unexplained(&self) -> Option<Tag> {
        self.last_words
    }
}
