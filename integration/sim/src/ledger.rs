//! What one instance of a federate has put on the wire, for the accounting.

use tagline_model::{Role, Written};
use tagline_protocol::Tag;
use tagline_protocol::lf::FromFederate;
use tagline_protocol::native::FromClient;

use crate::wire;

#[derive(Clone, Debug, Default, Hash)]
pub struct Ledger {
    /// Its whole messages, in order.
    pub written: Vec<Written>,
    pub latest_ltc: Option<Tag>,
}

impl Ledger {
    pub fn note_stock_frames(&mut self, bytes: &[u8]) {
        for (frame, _) in wire::stock_frames(bytes) {
            match frame {
                FromFederate::Message(header) => {
                    self.written.push(Written { to: header.destination, port: header.port, tag: header.tag });
                }
                FromFederate::Ltc(tag) => self.latest_ltc = self.latest_ltc.max(Some(tag)),
                _ => {}
            }
        }
    }

    pub fn note_native_frames(&mut self, role: &Role, bytes: &[u8]) {
        for frame in wire::native_frames(bytes) {
            match frame {
                FromClient::Send(output, tag, _) => {
                    self.written.push(role.written(output.parse().expect("ports are named by their numbers"), tag));
                }
                FromClient::Ltc(tag) => self.latest_ltc = self.latest_ltc.max(Some(tag)),
                _ => {}
            }
        }
    }
}
