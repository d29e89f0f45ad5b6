//! A sequence diagram: a lifeline for the RTI and for each federate, and an arrow for each signal.

use std::io::{self, Write};

use html_escape::encode_text;
use tagline_protocol::{FederateId, Kind, Record, TimeUnit};

use super::{Recording, Selection, TraceError, caption};

/// Arrows across more lifelines than this cannot be followed.
const MAX_FEDERATES: usize = 32;
const LONGEST_LABEL: usize = 22;
const TIME_MARGIN: usize = 76;
const LANE_WIDTH: usize = 200;
const LANE_HEAD: usize = 168;
const HEAD_HEIGHT: usize = 56;
const ROW_HEIGHT: usize = 24;
const FOOT_HEIGHT: usize = 48;
const STYLE: &str = include_str!("diagram.css");

struct Diagram {
    /// The labels from left to right, and which of them is the RTI's.
    lanes: Vec<String>,
    rti_lane: usize,
    rows: Vec<(usize, Record)>,
    notes: Vec<String>,
    unit: TimeUnit,
}

/// Draws at most `limit` signals.
pub fn write_svg(
    recording: &mut Recording,
    selection: Selection,
    limit: usize,
    out: &mut dyn Write,
) -> Result<(), TraceError> {
    let diagram = Diagram::new(recording, selection, limit)?;
    diagram.open_svg(HEAD_HEIGHT + diagram.body_height(), out)?;
    writeln!(out, "<style>{STYLE}</style>")?;
    diagram.draw_body(HEAD_HEIGHT, out)?;
    diagram.draw_heads(out)?;
    Ok(writeln!(out, "</svg>")?)
}

/// The same, with the names kept in view as it scrolls.
pub fn write_html(
    recording: &mut Recording,
    selection: Selection,
    limit: usize,
    out: &mut dyn Write,
) -> Result<(), TraceError> {
    let diagram = Diagram::new(recording, selection, limit)?;
    let title = recording.path.file_name().unwrap_or_default().to_string_lossy();
    writeln!(
        out,
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>{}</title>",
        encode_text(&title)
    )?;
    writeln!(out, "<style>{STYLE}</style>\n<header>")?;
    diagram.open_svg(HEAD_HEIGHT, out)?;
    diagram.draw_heads(out)?;
    writeln!(out, "</svg></header>")?;
    diagram.open_svg(diagram.body_height(), out)?;
    diagram.draw_body(0, out)?;
    Ok(writeln!(out, "</svg>\n</html>")?)
}

impl Diagram {
    fn new(recording: &mut Recording, mut selection: Selection, limit: usize) -> Result<Self, TraceError> {
        let drawn: Vec<FederateId> = selection.federates.iter().copied().take(MAX_FEDERATES).collect();
        let rti_lane = drawn.len().div_ceil(2);
        let (mut rows, mut signals) = (Vec::new(), 0);
        selection.for_each(recording, |federate, record| {
            if let Some(place) = drawn.iter().position(|&other| other == federate) {
                signals += 1;
                rows.extend((rows.len() < limit).then_some((place + usize::from(place >= rti_lane), *record)));
            }
            Ok(())
        })?;
        let mut notes = vec![match rows.len() {
            shown if shown < signals => format!("The first {shown} of {signals} arrows; see --from, --to and --limit"),
            _ => format!("{signals} arrows"),
        }];
        if drawn.len() < selection.federates.len() {
            notes.push(format!(
                "The first {} of {} federates; see --federates",
                drawn.len(),
                selection.federates.len()
            ));
        }
        let mut lanes: Vec<_> = drawn.iter().map(|&federate| recording.label(federate)).collect();
        lanes.insert(rti_lane, "RTI".into());
        Ok(Self { lanes, rti_lane, rows, notes, unit: recording.unit() })
    }

    fn body_height(&self) -> usize {
        self.rows.len() * ROW_HEIGHT + FOOT_HEIGHT
    }

    fn open_svg(&self, height: usize, out: &mut dyn Write) -> io::Result<()> {
        let width = centre(self.lanes.len() - 1) + LANE_WIDTH / 2;
        let size = format!(r#"width="{width}" height="{height}""#);
        writeln!(out, r#"<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {width} {height}">"#)?;
        writeln!(out, r#"<rect class="paper" {size}/>"#)
    }

    fn draw_heads(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, r#"<text class="time" x="{TIME_MARGIN}" y="33">clock, ms</text>"#)?;
        for (lane, label) in self.lanes.iter().enumerate() {
            let (x, class) = (centre(lane), if lane == self.rti_lane { "head rti" } else { "head" });
            // XML forbids these two as well as the control characters that no name has.
            let label = label.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
            let cut = label.char_indices().nth(LONGEST_LABEL).map(|(end, _)| format!("{}…", &label[..end]));
            write!(out, r#"<g class="{class}"><title>{}</title>"#, encode_text(&label))?;
            write!(out, r#"<path d="M{x} 44V{HEAD_HEIGHT}" class="lifeline"/>"#)?;
            write!(out, r#"<rect x="{}" y="14" width="{LANE_HEAD}" height="30" rx="7"/>"#, x - LANE_HEAD / 2)?;
            writeln!(out, r#"<text x="{x}" y="34">{}</text></g>"#, encode_text(&cut.unwrap_or(label)))?;
        }
        Ok(())
    }

    fn draw_body(&self, top: usize, out: &mut dyn Write) -> io::Result<()> {
        let bottom = top + self.rows.len() * ROW_HEIGHT + ROW_HEIGHT / 2;
        for lane in 0..self.lanes.len() {
            writeln!(out, r#"<path class="lifeline" d="M{} {top}V{bottom}"/>"#, centre(lane))?;
        }
        for (row, (lane, record)) in self.rows.iter().enumerate() {
            let y = top + (row + 1) * ROW_HEIGHT - 4;
            let (federate_x, rti_x) = (centre(*lane), centre(self.rti_lane));
            let (from, to) = if record.kind.is_received() { (federate_x, rti_x) } else { (rti_x, federate_x) };
            let back = if from < to { -8 } else { 8 };
            let label_x = if federate_x < rti_x { federate_x + LANE_WIDTH / 2 } else { federate_x - LANE_WIDTH / 2 };
            write!(out, r#"<g class="arrow {}">"#, class(record.kind))?;
            write!(out, r#"<path d="M{from} {y}H{to}l{back} -3v6l{} -3"/>"#, -back)?;
            write!(
                out,
                r#"<text x="{label_x}" y="{}">{}</text></g>"#,
                y - 5,
                encode_text(&caption(record, self.unit))
            )?;
            writeln!(
                out,
                r#"<text class="time" x="{TIME_MARGIN}" y="{}">{:.3}</text>"#,
                y + 3,
                record.wall_ns as f64 / 1e6
            )?;
        }
        writeln!(out, r#"<text class="note" x="16" y="{}">{}.</text>"#, bottom + 22, self.notes.join(". "))
    }
}

fn centre(lane: usize) -> usize {
    TIME_MARGIN + lane * LANE_WIDTH + LANE_WIDTH / 2
}

fn class(kind: Kind) -> &'static str {
    match kind {
        Kind::Net | Kind::Ltc | Kind::Advance => "report",
        Kind::Tag | Kind::Ptag | Kind::Grant => "grant",
        Kind::MessageIn | Kind::MessageOut => "message",
        Kind::AbsentIn | Kind::AbsentOut => "absent",
        _ if kind.signal().is_some() => "quiet",
        _ => "other",
    }
}
