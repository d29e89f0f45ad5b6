//! The JSON trace event format, which Perfetto opens: a track for each federate, with its signals and waits.

use std::io::{self, Write};

use serde_json::{Value, json};
use tagline_protocol::FederateId;

use super::holdups::Holdups;
use super::{Recording, Selection, TraceError, caption};

pub fn write_perfetto(
    recording: &mut Recording,
    mut selection: Selection,
    out: &mut dyn Write,
) -> Result<(), TraceError> {
    let process = json!({"ph": "M", "name": "process_name", "pid": 1, "args": {"name": "Federation"}});
    write!(out, "{{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{process}")?;
    let labels: Vec<_> = FederateId::all(recording.federates()).map(|id| recording.label(id)).collect();
    let mut add = |federate: FederateId, mut event: Value| -> io::Result<()> {
        // Perfetto takes thread 0 for the idle task.
        (event["pid"], event["tid"]) = (1.into(), (federate.index() + 1).into());
        write!(out, ",\n{event}")
    };
    for &federate in &selection.federates {
        add(federate, json!({"ph": "M", "name": "thread_name", "args": {"name": labels[federate.index()]}}))?;
    }
    // It drops events at negative times, and the handshakes come before the start.
    let lead_ns = recording.start_ns.saturating_sub(recording.header.origin_ns);
    let microseconds = |wall_ns: i64| wall_ns.saturating_add(lead_ns) as f64 / 1e3;
    let mut holdups = Holdups::new(recording, &selection);
    let unit = recording.unit();
    recording.for_each(|federate, record| {
        let now = microseconds(record.wall_ns);
        if let Some(holdup) = holdups.follow(federate, record).filter(|holdup| selection.has(holdup.waiter)) {
            let (name, since) = (format!("waits for {}", labels[holdup.holder.index()]), microseconds(holdup.since_ns));
            let args = json!({"tag": unit.show(holdup.wanted)});
            add(
                holdup.waiter,
                json!({"ph": "X", "cat": "wait", "name": name, "ts": since, "dur": now - since, "args": args}),
            )?;
        }
        if !selection.admits(federate, record) {
            return Ok(());
        }
        let mut args = json!({"signal": caption(record, unit)});
        if let Some(destination) = record.peer {
            args["destination"] = labels[destination.index()].as_str().into();
            (args["port"], args["bytes"]) = (record.port.into(), record.bytes.into());
        }
        let category = if record.kind.is_received() { "to_rti" } else { "from_rti" };
        add(
            federate,
            json!({"ph": "i", "s": "t", "cat": category, "name": record.kind.name(), "ts": now, "args": args}),
        )
    })?;
    Ok(writeln!(out, "\n]}}")?)
}
