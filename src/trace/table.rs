//! A recording as CSV.

use std::io::{self, Write};

use tagline_protocol::{FederateId, Kind, Tag};

use super::{Recording, Selection, TraceError};
use crate::spreadsheet::inert;

const TITLES: [&str; 10] =
    ["time_ns", "federate", "name", "direction", "signal", "tag_time", "microstep", "destination", "port", "bytes"];

/// One row for each signal.
pub fn write_csv(recording: &mut Recording, mut selection: Selection, out: &mut dyn Write) -> Result<(), TraceError> {
    let names: Vec<_> =
        FederateId::all(recording.federates()).map(|id| inert(&recording.label(id)).into_owned()).collect();
    let mut table = csv::WriterBuilder::new().has_headers(false).from_writer(out);
    table.write_record(TITLES).map_err(io_error)?;
    let unit = recording.unit();
    selection.for_each(recording, |federate, record| {
        let direction = if record.kind.is_received() { "to_rti" } else { "from_rti" };
        let (time, microstep) = match record.tag {
            Tag::NEVER => (String::new(), None),
            tag if tag.is_forever() => ("forever".into(), None),
            tag => (unit.number(tag.time_ns()), Some(tag.microstep())),
        };
        let (destination, port) = record.peer.map(|peer| (peer.0, record.port)).unzip();
        let bytes = matches!(record.kind, Kind::MessageIn | Kind::MessageOut).then_some(record.bytes);
        let who = (record.wall_ns, federate.0, &names[federate.index()]);
        table
            .serialize((who, direction, record.kind.name(), time, microstep, destination, port, bytes))
            .map_err(io_error)
    })?;
    Ok(table.flush()?)
}

/// The library's own conversion loses the kind, by which a reader that has gone is told from a failure.
fn io_error(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    }
}
