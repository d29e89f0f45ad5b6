//! A sequence diagram: a lifeline for the RTI and for each federate, and an arrow for each signal.

use std::io::{self, Write};

use html_escape::encode_text;
use tagline_protocol::{FederateId, Kind};

use super::arrows::{Arrow, Arrows};
use super::ending::LastPositions;
use super::{Recording, Selection, TraceError, caption};

/// Arrows across more lifelines than this cannot be followed.
const MAX_FEDERATES: usize = 32;
const LONGEST_LABEL: usize = 22;
const LONGEST_ROUTE: usize = 34;
const TIME_MARGIN: usize = 76;
const LANE_WIDTH: usize = 200;
const LANE_HEAD: usize = 168;
const HEAD_HEIGHT: usize = 56;
const ROW_HEIGHT: usize = 24;
const LINE_HEIGHT: usize = 16;
/// What the second line of a message adds to its row.
const ROUTE_HEIGHT: usize = 12;
const MARGIN: usize = 16;
/// Wide enough for the legend.
const LEAST_WIDTH: usize = 660;
/// The notes are wrapped to that width, so that they can be read without scrolling sideways.
const NOTE_CHARACTERS: usize = 96;
const LEGEND: [(&str, &str); 6] = [
    ("report", "report"),
    ("grant", "grant"),
    ("message", "message"),
    ("absent", "port absent"),
    ("quiet", "suppression"),
    ("other", "other"),
];
const STYLE: &str = include_str!("diagram.css");

struct Diagram<'a> {
    recording: &'a Recording,
    /// The federates from left to right. The RTI's lane is not among them.
    drawn: Vec<FederateId>,
    rti_lane: usize,
    arrows: Vec<Arrow>,
    /// The lines at the top, each with its class: what is cut, and how the run ended.
    notes: Vec<(&'static str, String)>,
}

/// Draws at most `limit` signals.
pub fn write_svg(
    recording: &mut Recording,
    selection: Selection,
    limit: usize,
    out: &mut dyn Write,
) -> Result<(), TraceError> {
    let diagram = Diagram::new(recording, selection, limit)?;
    let top = diagram.preface_height();
    diagram.open_svg(top + HEAD_HEIGHT + diagram.body_height(), out)?;
    writeln!(out, "<style>{STYLE}</style>")?;
    diagram.draw_preface(out)?;
    diagram.draw_body(top + HEAD_HEIGHT, out)?;
    diagram.draw_heads(top, out)?;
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
    let title = diagram.recording.path.file_name().unwrap_or_default().to_string_lossy();
    writeln!(
        out,
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>{}</title>",
        encode_text(&title)
    )?;
    writeln!(out, "<style>{STYLE}</style>")?;
    diagram.open_svg(diagram.preface_height(), out)?;
    diagram.draw_preface(out)?;
    writeln!(out, "</svg>\n<header>")?;
    diagram.open_svg(HEAD_HEIGHT, out)?;
    diagram.draw_heads(0, out)?;
    writeln!(out, "</svg></header>")?;
    diagram.open_svg(diagram.body_height(), out)?;
    diagram.draw_body(0, out)?;
    Ok(writeln!(out, "</svg>\n</html>")?)
}

impl<'a> Diagram<'a> {
    fn new(recording: &'a mut Recording, mut selection: Selection, limit: usize) -> Result<Self, TraceError> {
        let drawn: Vec<FederateId> = selection.federates.iter().copied().take(MAX_FEDERATES).collect();
        let (mut arrows, mut positions) = (Arrows::new(limit), LastPositions::new(recording));
        recording.for_each(|federate, record| {
            positions.follow(federate, record);
            let is_drawn = selection.admits(federate, record) && drawn.contains(&federate);
            arrows.follow(federate, record, is_drawn);
            Ok(())
        })?;
        let mut notes = Vec::new();
        if arrows.kept.len() < arrows.count {
            let (shown, all) = (arrows.kept.len(), arrows.count);
            notes.push(("cut", format!("The first {shown} of {all} arrows; see --from, --to and --limit.")));
        }
        if drawn.len() < selection.federates.len() {
            let (shown, all) = (drawn.len(), selection.federates.len());
            notes.push(("cut", format!("The first {shown} of {all} federates; see --federates.")));
        }
        for (place, sentence) in positions.sentences(recording).iter().enumerate() {
            let class = if place == 0 && recording.cut_after.is_some() { "cut" } else { "" };
            notes.extend(wrap(sentence).into_iter().map(|line| (class, line)));
        }
        Ok(Self { recording, rti_lane: drawn.len().div_ceil(2), drawn, arrows: arrows.kept, notes })
    }

    fn preface_height(&self) -> usize {
        MARGIN + (self.notes.len() + 1) * LINE_HEIGHT
    }

    fn body_height(&self) -> usize {
        self.arrows.iter().map(row_height).sum::<usize>() + MARGIN
    }

    fn open_svg(&self, height: usize, out: &mut dyn Write) -> io::Result<()> {
        let width = LEAST_WIDTH.max(centre(self.drawn.len()) + LANE_WIDTH / 2);
        let size = format!(r#"width="{width}" height="{height}""#);
        writeln!(out, r#"<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {width} {height}">"#)?;
        writeln!(out, r#"<rect class="paper" {size}/>"#)
    }

    /// The notes, and below them the legend.
    fn draw_preface(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut y = MARGIN + 4;
        for (class, note) in &self.notes {
            writeln!(out, r#"<text class="note {class}" x="{MARGIN}" y="{y}">{}</text>"#, xml(note))?;
            y += LINE_HEIGHT;
        }
        let mut x = MARGIN;
        for (class, meaning) in LEGEND {
            write!(out, r#"<g class="legend arrow {class}"><path d="M{x} {y}h20l-8 -3v6l8 -3"/>"#)?;
            writeln!(out, r#"<text x="{}" y="{}">{meaning}</text></g>"#, x + 25, y + 4)?;
            x += 42 + 7 * meaning.len();
        }
        Ok(())
    }

    fn draw_heads(&self, top: usize, out: &mut dyn Write) -> io::Result<()> {
        writeln!(
            out,
            r#"<g transform="translate(0 {top})"><text class="time" x="{TIME_MARGIN}" y="33">clock, ms</text>"#
        )?;
        let mut labels: Vec<_> = self.drawn.iter().map(|&federate| self.recording.label(federate)).collect();
        labels.insert(self.rti_lane, "RTI".into());
        for (lane, label) in labels.iter().enumerate() {
            let (x, class) = (centre(lane), if lane == self.rti_lane { "head rti" } else { "head" });
            write!(out, r#"<g class="{class}"><title>{}</title>"#, xml(label))?;
            write!(out, r#"<path d="M{x} 44V{HEAD_HEIGHT}" class="lifeline"/>"#)?;
            write!(out, r#"<rect x="{}" y="14" width="{LANE_HEAD}" height="30" rx="7"/>"#, x - LANE_HEAD / 2)?;
            writeln!(out, r#"<text x="{x}" y="34">{}</text></g>"#, xml(&shortened(label, LONGEST_LABEL)))?;
        }
        writeln!(out, "</g>")
    }

    fn draw_body(&self, top: usize, out: &mut dyn Write) -> io::Result<()> {
        let bottom = top + self.body_height() - MARGIN / 2;
        for lane in 0..=self.drawn.len() {
            writeln!(out, r#"<path class="lifeline" d="M{} {top}V{bottom}"/>"#, centre(lane))?;
        }
        let mut row_top = top;
        for arrow in &self.arrows {
            self.draw_arrow(arrow, row_top + ROW_HEIGHT - 4, out)?;
            row_top += row_height(arrow);
        }
        Ok(())
    }

    fn draw_arrow(&self, arrow: &Arrow, y: usize, out: &mut dyn Write) -> io::Result<()> {
        let record = &arrow.record;
        let place = self.drawn.iter().position(|&federate| federate == arrow.federate).expect("only those are kept");
        let (federate_x, rti_x) = (centre(place + usize::from(place >= self.rti_lane)), centre(self.rti_lane));
        let (from, to) = if record.kind.is_received() { (federate_x, rti_x) } else { (rti_x, federate_x) };
        let back = if from < to { -8 } else { 8 };
        let x = if federate_x < rti_x { federate_x + LANE_WIDTH / 2 } else { federate_x - LANE_WIDTH / 2 };
        write!(out, r#"<g class="arrow {}">"#, class(record.kind))?;
        if let Some(route) = arrow.route(self.recording) {
            write!(out, "<title>{}</title>", xml(&route))?;
            write!(
                out,
                r#"<text class="route" x="{x}" y="{}">{}</text>"#,
                y + 12,
                xml(&shortened(&route, LONGEST_ROUTE))
            )?;
        }
        write!(out, r#"<path d="M{from} {y}H{to}l{back} -3v6l{} -3"/>"#, -back)?;
        write!(out, r#"<text x="{x}" y="{}">{}</text></g>"#, y - 5, xml(&caption(record, self.recording.unit())))?;
        writeln!(out, r#"<text class="time" x="{TIME_MARGIN}" y="{}">{:.3}</text>"#, y + 3, record.wall_ns as f64 / 1e6)
    }
}

fn row_height(arrow: &Arrow) -> usize {
    if arrow.record.peer.is_some() { ROW_HEIGHT + ROUTE_HEIGHT } else { ROW_HEIGHT }
}

fn xml(text: &str) -> String {
    // XML forbids these two as well as the control characters that no recording has.
    encode_text(&text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")).into_owned()
}

/// Leaves out the middle, since the names of a bank differ only at their ends.
fn shortened(text: &str, most: usize) -> String {
    let letters = Vec::from_iter(text.chars());
    if letters.len() <= most {
        return text.into();
    }
    let (start, end) = (&letters[..most / 3], &letters[letters.len() - (most - most / 3 - 1)..]);
    start.iter().chain(&['…']).chain(end).collect()
}

fn wrap(sentence: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in sentence.split(' ') {
        match lines.last_mut() {
            Some(line) if line.chars().count() + word.chars().count() < NOTE_CHARACTERS => *line += &format!(" {word}"),
            _ => lines.push(word.into()),
        }
    }
    lines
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
