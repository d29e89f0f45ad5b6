use std::cmp::Reverse;
use std::io::{self, Write};

use tagline_core::names::count;
use tagline_protocol::{FederateId, Signal, SignalCounts};

use super::ending::LastPositions;
use super::holdups::Holdups;
use super::{Recording, Selection, TraceError, span};

/// How many federates the closing lines name.
const WORST_HOLDERS: usize = 3;

/// How the run ended, and then signals and waits for each federate, in at most `limit` rows.
pub fn write_summary(
    recording: &mut Recording,
    mut selection: Selection,
    limit: usize,
    out: &mut dyn Write,
) -> Result<(), TraceError> {
    let mut counts = vec![SignalCounts::default(); recording.federates()];
    let mut holdups = Holdups::new(recording, &selection);
    let mut positions = LastPositions::new(recording);
    let (mut times, mut payload_bytes) = (None, 0u64);
    recording.for_each(|federate, record| {
        holdups.follow(federate, record);
        positions.follow(federate, record);
        if selection.admits(federate, record)
            && let Some(signal) = record.kind.signal()
        {
            counts[federate.index()][signal] += 1;
            payload_bytes += u64::from(record.bytes);
            times = Some((times.map_or(record.wall_ns, |(first, _)| first), record.wall_ns));
        }
        Ok(())
    })?;

    writeln!(out, "{}\n", positions.sentences(recording).join("\n"))?;
    let mut total = SignalCounts::default();
    counts.iter().for_each(|&counts| total += counts);
    let signals = total.control_total() + total[Signal::Message];
    let duration = span(times.map_or(0, |(first, last): (i64, i64)| last.saturating_sub(first)));
    write!(
        out,
        "{}, {signals} signals in {duration}, {payload_bytes} bytes of payload.",
        count(selection.federates.len(), "federate")
    )?;

    let held_others = |federate: &FederateId| holdups.accounts[federate.index()].held_others_ns;
    let mut holders = selection.federates.clone();
    holders.sort_by_key(|federate| Reverse(held_others(federate)));
    let listed = if holders.len() > limit { &holders[..limit] } else { &selection.federates };
    let row = |id: String, name: String, counts: SignalCounts, times: [String; 2]| -> Vec<_> {
        [id, name].into_iter().chain(Signal::ALL.map(|signal| counts[signal].to_string())).chain(times).collect()
    };
    let titles = ["Id", "Federate"].into_iter().chain(Signal::ALL.map(Signal::name)).chain(["Waited", "Held others"]);
    let mut rows = vec![titles.map(String::from).collect()];
    rows.extend(listed.iter().map(|&federate| {
        let times = [holdups.accounts[federate.index()].waited_ns, held_others(&federate)].map(span);
        row(federate.to_string(), recording.label(federate), counts[federate.index()], times)
    }));
    rows.push(row(String::new(), "All".into(), total, Default::default()));
    writeln!(out, "\n")?;
    write_rows(&rows, out)?;
    writeln!(out)?;
    if holders.len() > limit {
        writeln!(out, "These are the {limit} that held others up longest; --limit shows more.")?;
    }
    let worst = holders.iter().take(WORST_HOLDERS).filter(|federate| held_others(federate) > 0);
    let worst: Vec<_> = worst.map(|&id| format!("{} for {}", recording.label(id), span(held_others(&id)))).collect();
    match worst.is_empty() {
        true => writeln!(out, "No wait that ended was another federate's doing.")?,
        false => writeln!(out, "Held others up longest: {}.", worst.join(", "))?,
    }
    Ok(())
}

fn write_rows(rows: &[Vec<String>], out: &mut dyn Write) -> io::Result<()> {
    const NAME_COLUMN: usize = 1;
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..rows[0].len()).map(width).collect();
    for row in rows {
        let cells = row.iter().zip(&widths).enumerate();
        let cells = cells.map(|(column, (cell, &width))| match column {
            NAME_COLUMN => format!("{cell:<width$}"),
            _ => format!("{cell:>width$}"),
        });
        writeln!(out, "{}", Vec::from_iter(cells).join("  ").trim_end())?;
    }
    Ok(())
}
