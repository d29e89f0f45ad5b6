use std::collections::BTreeMap;
use std::io::{self, Read};

use rmp::Marker;
use rmp::decode::{self, NumValueReadError};

use super::repeats::Repeats;
use super::{Header, LONGEST_NAME, LONGEST_SENTENCE, MAGIC, MOST_SENTENCES, VERSION};
use crate::{FederateId, Kind, Record, RecordedEnd, Tag, TimeUnit};

/// No value takes more bytes.
const LONGEST_ITEM: usize = 512 + MOST_SENTENCES * (3 + LONGEST_SENTENCE);
const READ_SIZE: u64 = 256 << 10;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("it is empty")]
    Empty,
    #[error("it is not a Tagline recording; those come from --record, while -t and --trace write LF's format")]
    Foreign,
    #[error("it has format version {0}, and this release reads up to {VERSION}; use a newer Tagline")]
    Newer(u32),
    #[error("it is cut short inside its header")]
    CutHeader,
    #[error("it is damaged at byte {0}")]
    Damaged(u64),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Reads a recording of any length in constant memory.
pub struct Reader<R> {
    source: Source<R>,
    header: Header,
    last_ns: i64,
    repeats: Repeats,
    is_whole: bool,
    /// By receiver and number.
    port_names: BTreeMap<(FederateId, u16), String>,
    run_end: Option<RecordedEnd>,
}

impl<R: Read> Reader<R> {
    pub fn new(input: R) -> Result<Self, ReadError> {
        let mut source = Source { input, buffer: Vec::new(), taken: 0, offset: 0 };
        let magic = source.item(|bytes| Ok(bytes.split_off(..MAGIC.len().min(bytes.len())).map(<[u8]>::to_vec)))?;
        match magic.flatten().unwrap_or_default() {
            magic if magic.is_empty() => return Err(ReadError::Empty),
            magic if !MAGIC.starts_with(&magic) => return Err(ReadError::Foreign),
            _ => {}
        }
        match source.header_item(number)? {
            1..=VERSION => {}
            0 => return Err(ReadError::Foreign),
            version => return Err(ReadError::Newer(version)),
        }
        let (federates, origin_ns) = (source.header_item(number)?, source.header_item(number)?);
        let unit = source.header_item(|bytes| {
            let word = name(bytes)?;
            valid(
                [TimeUnit::Nanoseconds, TimeUnit::Ticks, TimeUnit::Float].into_iter().find(|unit| unit.name() == word),
            )
        })?;
        let count = source.header_item(|bytes| valid(Some(array_length(bytes)?).filter(|&n| n <= u16::MAX.into())))?;
        let names = (0..count).map(|_| source.header_item(name)).collect::<Result<_, _>>()?;
        Ok(Self {
            source,
            header: Header { federates, names, origin_ns, unit },
            last_ns: origin_ns,
            repeats: Repeats::new(),
            is_whole: false,
            port_names: BTreeMap::new(),
            run_end: None,
        })
    }

    /// It gains the federates and names that the records so far have brought.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// After the last record: whether the run's end was reached, and not a cut.
    pub fn is_whole(&self) -> bool {
        self.is_whole
    }

    /// By receiver and number, the names of the inputs that the records so far have brought.
    pub fn port_names(&self) -> &BTreeMap<(FederateId, u16), String> {
        &self.port_names
    }

    /// After the last record: how the run ended, if the recording says.
    pub fn run_end(&self) -> Option<&RecordedEnd> {
        self.run_end.as_ref()
    }

    /// `None` after the last whole record.
    #[inline]
    pub fn next_record(&mut self) -> Result<Option<Record>, ReadError> {
        while !self.is_whole {
            match self.source.item(|bytes| item(bytes, self.header.tag_origin(), self.last_ns, &mut self.repeats))? {
                Some(Item::Record(record)) => {
                    self.last_ns = record.wall_ns;
                    return Ok(Some(record));
                }
                Some(Item::Name(federate, name)) => {
                    let Header { federates, names, .. } = &mut self.header;
                    *federates = federate.0.saturating_add(1).max(*federates);
                    names.resize(names.len().max(federate.index() + 1), String::new());
                    names[federate.index()] = name;
                }
                Some(Item::Port(receiver, port, name)) => drop(self.port_names.insert((receiver, port), name)),
                Some(Item::RunEnd(end)) => self.run_end = Some(*end),
                Some(Item::End) => self.is_whole = true,
                None => break,
            }
        }
        Ok(None)
    }
}

struct Source<R> {
    input: R,
    buffer: Vec<u8>,
    taken: usize,
    /// Where in the file the buffer begins.
    offset: u64,
}

enum Item {
    Record(Record),
    Name(FederateId, String),
    Port(FederateId, u16, String),
    RunEnd(Box<RecordedEnd>),
    End,
}

enum Halt {
    Cut,
    Invalid,
}

impl<R: Read> Source<R> {
    /// `None` if the input ends inside the item.
    #[inline]
    fn item<T>(&mut self, parse: impl FnOnce(&mut &[u8]) -> Result<T, Halt>) -> Result<Option<T>, ReadError> {
        if self.buffer.len() - self.taken < LONGEST_ITEM {
            self.buffer.drain(..self.taken);
            self.offset += std::mem::take(&mut self.taken) as u64;
            self.input.by_ref().take(READ_SIZE).read_to_end(&mut self.buffer)?;
        }
        let mut rest = &self.buffer[self.taken..];
        match parse(&mut rest) {
            Ok(item) => {
                self.taken = self.buffer.len() - rest.len();
                Ok(Some(item))
            }
            Err(Halt::Cut) => Ok(None),
            Err(Halt::Invalid) => Err(ReadError::Damaged(self.offset + self.taken as u64)),
        }
    }

    fn header_item<T>(&mut self, parse: impl FnOnce(&mut &[u8]) -> Result<T, Halt>) -> Result<T, ReadError> {
        self.item(parse)?.ok_or(ReadError::CutHeader)
    }
}

#[inline]
fn item(bytes: &mut &[u8], origin_ns: i64, last_ns: i64, repeats: &mut Repeats) -> Result<Item, Halt> {
    if let Some(Marker::FixPos(code)) = bytes.first().copied().map(Marker::from_u8) {
        bytes.split_off_first();
        return valid(repeats.repeat(code, last_ns)).map(Item::Record);
    }
    if take_nil(bytes) {
        return Ok(Item::End);
    }
    let length = array_length(bytes)?;
    if !matches!(length, 3 | 5 | 8) {
        return rare_item(bytes, length);
    }
    let kind = valid(Kind::from_code(number(bytes)?))?;
    let wall_ns = last_ns.wrapping_add(number(bytes)?);
    let mut record = Record { wall_ns, ..Record::new(kind, optional(bytes)?.map(FederateId), Tag::NEVER) };
    if length > 3 {
        let origin_ns = if kind == Kind::Connection { 0 } else { origin_ns };
        let (time_ns, microstep) = (optional::<i64>(bytes)?, number(bytes)?);
        record.tag = time_ns.map_or(Tag::FOREVER, |time_ns| Tag::new(time_ns.wrapping_add(origin_ns), microstep));
    }
    if length > 5 {
        (record.peer, record.port, record.bytes) = (optional(bytes)?.map(FederateId), number(bytes)?, number(bytes)?);
    }
    repeats.note(&record);
    Ok(Item::Record(record))
}

/// An array of `length` elements that is no record.
#[cold]
fn rare_item(bytes: &mut &[u8], length: u32) -> Result<Item, Halt> {
    match length {
        1 if array_length(bytes)? == 4 => {
            let (verdict, reached) = (name(bytes)?, Tag::new(number(bytes)?, number(bytes)?));
            let count = valid(Some(array_length(bytes)?).filter(|&count| count as usize <= MOST_SENTENCES))?;
            let explanation = (0..count).map(|_| text(bytes, LONGEST_SENTENCE)).collect::<Result<_, _>>()?;
            Ok(Item::RunEnd(Box::new(RecordedEnd { verdict, reached, explanation })))
        }
        2 => Ok(Item::Name(FederateId(number(bytes)?), name(bytes)?)),
        4 => {
            let (receiver, port, _sender) = (FederateId(number(bytes)?), number(bytes)?, number::<u16>(bytes)?);
            Ok(Item::Port(receiver, port, name(bytes)?))
        }
        _ => Err(Halt::Invalid),
    }
}

fn name(bytes: &mut &[u8]) -> Result<String, Halt> {
    text(bytes, LONGEST_NAME)
}

fn text(bytes: &mut &[u8], most_bytes: usize) -> Result<String, Halt> {
    let length = decode::read_str_len(bytes).map_err(halt)? as usize;
    let text = bytes.split_off(..valid(Some(length).filter(|&length| length <= most_bytes))?).ok_or(Halt::Cut)?;
    // The encoder writes no such text, and it would not stay text on a terminal.
    valid(str::from_utf8(text).ok().filter(|name| !name.contains(char::is_control))).map(Into::into)
}

#[inline]
fn array_length(bytes: &mut &[u8]) -> Result<u32, Halt> {
    decode::read_array_len(bytes).map_err(halt)
}

#[inline]
fn take_nil(bytes: &mut &[u8]) -> bool {
    bytes.first() == Some(&Marker::Null.to_u8()) && bytes.split_off_first().is_some()
}

#[inline]
fn optional<T: TryFrom<i64>>(bytes: &mut &[u8]) -> Result<Option<T>, Halt> {
    if take_nil(bytes) { Ok(None) } else { number(bytes).map(Some) }
}

#[inline]
fn number<T: TryFrom<i64>>(bytes: &mut &[u8]) -> Result<T, Halt> {
    valid(decode::read_int::<i64, _>(bytes).map_err(halt)?.try_into().ok())
}

fn valid<T>(value: Option<T>) -> Result<T, Halt> {
    value.ok_or(Halt::Invalid)
}

#[cold]
fn halt(error: impl Into<NumValueReadError>) -> Halt {
    match error.into() {
        NumValueReadError::InvalidMarkerRead(_) | NumValueReadError::InvalidDataRead(_) => Halt::Cut,
        NumValueReadError::TypeMismatch(_) | NumValueReadError::OutOfRange => Halt::Invalid,
    }
}
