//! The same steps, taken by a native federate. Federates and ports are named by the ids.

use std::time::Duration;

use tagline_config::{Connection, Port};
use tagline_protocol::lf::DEFAULT_FEDERATION_ID;
use tagline_protocol::native::{self, DEFAULT_FEDERATION_NAME, FromClient, Join, Role, auth};
use tagline_protocol::{FederateId, Tag};

use super::{FEDERATES, Input, Step, Time};

impl Input<'_> {
    pub fn native_connections(&self) -> Vec<Connection> {
        let pairs = (0..FEDERATES).flat_map(|from| (0..FEDERATES).map(move |to| (from, to)));
        let connection = |(from, to): (usize, usize)| {
            Some(Connection {
                after: self.after_ns[from][to]?.after(0).try_into().ok().map(Duration::from_nanos),
                ..Connection::new(Port::new(from as u16, to.to_string()), Port::new(to as u16, from.to_string()))
            })
        };
        pairs.filter(|&(from, to)| self.native[from] || self.native[to]).filter_map(connection).collect()
    }

    pub fn native_bytes(&self, federate: FederateId, step: &Step<'_>) -> Vec<u8> {
        let tag = |time: Time, microstep: u8| Tag::new(time.after(0), (i32::from(microstep % 4) - 1) as u32);
        let port = |byte: u8| ["0", "1", "2", "3"][usize::from(byte % 4)];
        let mut bytes = Vec::new();
        let frame = match *step {
            Step::Join(_) => {
                bytes.push(native::MAGIC);
                native::encode(
                    &FromClient::Hello { version: native::VERSION, federation: DEFAULT_FEDERATION_NAME },
                    &mut bytes,
                );
                let name = federate.to_string();
                let proof = auth::client_proof(DEFAULT_FEDERATION_ID.as_bytes(), [0; 16], [0; 16], &name);
                let independent =
                    self.neighbours(federate).downstream.into_iter().map(|to| (to.to_string(), Vec::new()));
                let role = Role::Tags(independent.filter(|_| self.stop_on_failure).collect());
                FromClient::Join(Box::new(Join { name, nonce: [0; 16], proof, role }))
            }
            Step::Net(time, microstep) => FromClient::Net(tag(time, microstep)),
            Step::Ltc(time, microstep) => FromClient::Ltc(tag(time, microstep)),
            Step::Message(to, time, payload) => FromClient::Send(port(to), tag(time, to / 4), payload),
            Step::Absent(to, time) => FromClient::Absent(port(to), tag(time, to / 4)),
            Step::StopRequest(time) => FromClient::StopRequest(tag(time, 1)),
            Step::StopReply(time) => FromClient::StopReply(tag(time, 1)),
            Step::Bytes(raw) => return raw.into(),
            Step::Connect | Step::Read | Step::Close | Step::WaitMs(_) => return bytes,
        };
        native::encode(&frame, &mut bytes);
        bytes
    }
}
