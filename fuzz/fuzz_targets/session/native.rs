//! The same frames, from a native federate. Federates and ports are named by the ids.

use std::time::Duration;

use tagline_config::{Connection, Port};
use tagline_protocol::native::{self, FromClient, Role};
use tagline_protocol::{FederateId, Tag};

use super::rti::{FEDERATES, native_join};
use super::{Frame, Input, Time};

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

    pub fn native_bytes(&self, federate: FederateId, frame: &Frame<'_>) -> Vec<u8> {
        let tag = |time: Time, microstep: u8| Tag::new(time.after(0), (i32::from(microstep % 4) - 1) as u32);
        let port = |byte: u8| ["0", "1", "2", "3"][usize::from(byte % 4)];
        let mut bytes = Vec::new();
        let frame = match *frame {
            Frame::Join(_) => {
                let independent =
                    self.neighbours(federate).downstream.into_iter().map(|to| (to.to_string(), Vec::new()));
                let dependencies = independent.filter(|_| self.independent[federate.index()]).collect();
                return native_join(federate, Role::Tags(dependencies));
            }
            Frame::Net(time, microstep) => FromClient::Net(tag(time, microstep)),
            Frame::Ltc(time, microstep) => FromClient::Ltc(tag(time, microstep)),
            Frame::Message(to, time, payload) => FromClient::Send(port(to), tag(time, to / 4), payload),
            Frame::Absent(to, time) => FromClient::Absent(port(to), tag(time, to / 4)),
            Frame::StopRequest(time) => FromClient::StopRequest(tag(time, 1)),
            Frame::StopReply(time) => FromClient::StopReply(tag(time, 1)),
        };
        native::encode(&frame, &mut bytes);
        bytes
    }
}
