//! The values that federates sent, as CSV.

use std::fmt::Write as _;
use std::io::{self, Write};

use rmpv::ValueRef;
use serde_json::Value as Json;
use tagline_protocol::native::{self, Complex};
use tagline_session::observations::{Row, chosen_port};

use crate::spreadsheet::{inert, stays_text};

/// The file's first line.
pub const TITLES: &[u8] = b"time,microstep,sender,port,value,to\n";
/// The decoder counts two levels for each list, and clients nest up to 128 deep.
const MAX_DEPTH: usize = 300;
const SECOND_NS: u64 = 1_000_000_000;

/// Turns the sessions' rows into lines.
pub struct ResultsTable {
    /// The entries of `results_ports` that have had no row yet.
    unmatched: Vec<String>,
}

impl ResultsTable {
    pub fn new(chosen_ports: &[String]) -> Self {
        Self { unmatched: chosen_ports.into() }
    }

    pub fn unmatched(&self) -> &[String] {
        &self.unmatched
    }

    pub fn write(&mut self, mut rows: &[u8], out: impl Write) -> io::Result<()> {
        let mut table = csv::WriterBuilder::new().buffer_capacity(64 << 10).from_writer(out);
        let mut cells = <[String; 3]>::default();
        while let Some((row, size)) = native::decode(rows, usize::MAX).map_err(io::Error::other)? {
            rows = &rows[size..];
            let Row(time_ns, microstep, sender, port, to, payload) = row;
            self.unmatched.retain(|entry| chosen_port(entry, sender) != port);
            cells.iter_mut().for_each(String::clear);
            let [time, step, value] = &mut cells;
            if let Some(time_ns) = time_ns {
                write_seconds(time_ns, time);
            }
            _ = write!(step, "{microstep}");
            write_payload(payload, value);
            table.write_record([time, step, &*inert(sender), &*inert(port), value, &*inert(to)])?;
        }
        table.flush()
    }
}

/// Exactly, and with no trailing zeros.
fn write_seconds(time_ns: u64, cell: &mut String) {
    _ = write!(cell, "{}", time_ns / SECOND_NS);
    if !time_ns.is_multiple_of(SECOND_NS) {
        _ = write!(cell, ".{:09}", time_ns % SECOND_NS);
        cell.truncate(cell.trim_end_matches('0').len());
    }
}

/// A single value as Python would print it, a list or a map as JSON, and raw bytes in hexadecimal.
fn write_payload(payload: &[u8], cell: &mut String) {
    let mut rest = payload;
    let value = rmpv::decode::read_value_ref_with_max_depth(&mut rest, MAX_DEPTH);
    _ = match value.ok().filter(|_| rest.is_empty()) {
        None => cell.write_str(&hexadecimal(payload)),
        Some(ValueRef::Nil) => Ok(()),
        Some(ValueRef::Boolean(switch)) => cell.write_str(if switch { "True" } else { "False" }),
        Some(ValueRef::F32(number)) => write!(cell, "{number:?}"),
        Some(ValueRef::F64(number)) => write!(cell, "{number:?}"),
        Some(ValueRef::String(text)) if text.is_str() => {
            let text = text.as_str().unwrap_or_default();
            let mark = if stays_text(text) { "" } else { "'" };
            write!(cell, "{mark}{text}")
        }
        Some(value) => match json(&value) {
            Json::String(text) => cell.write_str(&text),
            other => write!(cell, "{other}"),
        },
    };
}

/// What JSON lacks becomes text.
fn json(value: &ValueRef<'_>) -> Json {
    let number = |number: f64| if number.is_finite() { number.into() } else { Json::from(number.to_string()) };
    match value {
        ValueRef::Nil => Json::Null,
        ValueRef::Boolean(switch) => (*switch).into(),
        ValueRef::Integer(integer) => integer.as_i64().map_or_else(|| integer.as_u64().into(), Json::from),
        ValueRef::F32(float) => number((*float).into()),
        ValueRef::F64(float) => number(*float),
        ValueRef::String(text) => text.as_str().map_or_else(|| hexadecimal(text.as_bytes()).into(), Json::from),
        ValueRef::Binary(bytes) => hexadecimal(bytes).into(),
        ValueRef::Array(items) => items.iter().map(json).collect(),
        ValueRef::Map(entries) => {
            let key = |key| match json(key) {
                Json::String(text) => text,
                other => other.to_string(),
            };
            entries.iter().map(|(name, item)| (key(name), json(item))).collect()
        }
        ValueRef::Ext(kind, bytes) => match Complex::from_bytes(*kind, bytes) {
            Some(Complex { re, im }) => format!("({re:?}{im:+?}j)").into(),
            None => hexadecimal(bytes).into(),
        },
    }
}

fn hexadecimal(bytes: &[u8]) -> String {
    let mut text = String::from("0x");
    for byte in bytes {
        _ = write!(text, "{byte:02x}");
    }
    text
}
