//! The recording: a stream of MessagePack values. Every later release must read what this one writes.
//!
//! docs/observing.md gives the layout. A change to it, or a new [`Kind`] after a release, needs a new [`VERSION`].

use std::collections::BTreeMap;
use std::io::{self, Read};

use rmp::Marker;
use rmp::decode::{self, NumValueReadError};
use rmp::encode::{self, ByteBuf};

use crate::{FederateId, Kind, Record, RecordedEnd, Tag, TimeUnit};

/// Version 1 has neither the names of ports nor the end of the run, and is otherwise the same.
pub const VERSION: u32 = 2;
const MAGIC: &[u8] = b"\xb1tagline recording";
/// Longer names are cut, so that no header needs much memory.
const LONGEST_NAME: usize = 255;
/// The explanation of a run's end is cut to this many sentences, of this many bytes.
const MOST_SENTENCES: usize = 20;
const LONGEST_SENTENCE: usize = 1500;
/// No value takes more bytes.
const LONGEST_ITEM: usize = 512 + MOST_SENTENCES * (3 + LONGEST_SENTENCE);
/// Its marker and kind, two times, two ids, the microstep, the port and the size.
const LONGEST_RECORD: usize = 2 + 2 * 9 + 2 * 3 + 5 + 3 + 5;
const DRAFT_RECORDS: usize = 16;
const READ_SIZE: u64 = 256 << 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    pub federates: u16,
    /// In the order of the ids. May be shorter than `federates`, and is empty where no name is known.
    pub names: Vec<String>,
    pub origin_ns: i64,
    pub unit: TimeUnit,
}

impl Header {
    /// What the times of tags are stored relative to.
    pub fn tag_origin(&self) -> i64 {
        if self.unit.is_hla() { 0 } else { self.origin_ns }
    }
}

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

/// Turns records into bytes, which the caller takes as it pleases.
pub struct Encoder {
    out: ByteBuf,
    tag_origin: i64,
    last_ns: i64,
}

impl Encoder {
    pub fn new(header: &Header) -> Self {
        let origin_ns = header.origin_ns;
        let mut encoder =
            Self { out: ByteBuf::from_vec(MAGIC.into()), tag_origin: header.tag_origin(), last_ns: origin_ns };
        for number in [VERSION.into(), header.federates.into(), origin_ns] {
            encoder.put(number);
        }
        encoder.put_text(header.unit.name());
        let Ok(_) = encode::write_array_len(&mut encoder.out, header.names.len() as u32);
        header.names.iter().for_each(|name| encoder.put_text(name));
        encoder
    }

    pub fn extend(&mut self, records: &[Record]) {
        // A few at a time go through a buffer of fixed size, which needs no check for room.
        let mut draft = Draft { bytes: [0; _], length: 0 };
        for few in records.chunks(DRAFT_RECORDS) {
            for record in few {
                let step_ns = record.wall_ns.wrapping_sub(std::mem::replace(&mut self.last_ns, record.wall_ns));
                draft.add(record, step_ns, if record.kind == Kind::Connection { 0 } else { self.tag_origin });
            }
            self.bytes().extend_from_slice(&draft.bytes[..std::mem::take(&mut draft.length)]);
        }
    }

    /// For a federate that brings its own name.
    pub fn name(&mut self, federate: FederateId, name: &str) {
        let Ok(_) = encode::write_array_len(&mut self.out, 2);
        self.put(federate.0.into());
        self.put_text(name);
    }

    /// The name of a native federate's input.
    pub fn port(&mut self, receiver: FederateId, port: u16, sender: FederateId, name: &str) {
        let Ok(_) = encode::write_array_len(&mut self.out, 4);
        for number in [receiver.0, port, sender.0] {
            self.put(number.into());
        }
        self.put_text(name);
    }

    /// How the run ended.
    pub fn run_end(&mut self, end: &RecordedEnd) {
        let Ok(_) = encode::write_array_len(&mut self.out, 1);
        let Ok(_) = encode::write_array_len(&mut self.out, 4);
        self.put_text(&end.verdict);
        self.put(end.reached.time_ns());
        self.put(end.reached.microstep().into());
        let sentences = &end.explanation[..end.explanation.len().min(MOST_SENTENCES)];
        let Ok(_) = encode::write_array_len(&mut self.out, sentences.len() as u32);
        for sentence in sentences {
            self.put_cut_text(sentence, LONGEST_SENTENCE);
        }
    }

    /// Marks the recording as whole.
    pub fn end(&mut self) {
        let Ok(()) = encode::write_nil(&mut self.out);
    }

    /// What has been encoded. Clear it once it is written.
    #[inline]
    pub fn bytes(&mut self) -> &mut Vec<u8> {
        self.out.as_mut_vec()
    }

    fn put_text(&mut self, text: &str) {
        self.put_cut_text(text, LONGEST_NAME);
    }

    fn put_cut_text(&mut self, text: &str, most_bytes: usize) {
        let text = text[..text.floor_char_boundary(most_bytes)].replace(char::is_control, " ");
        let Ok(()) = encode::write_str(&mut self.out, &text);
    }

    fn put(&mut self, number: i64) {
        let Ok(_) = encode::write_sint(&mut self.out, number);
    }
}

struct Draft {
    bytes: [u8; DRAFT_RECORDS * LONGEST_RECORD],
    length: usize,
}

impl Draft {
    #[inline(always)]
    fn add(&mut self, &Record { kind, federate, tag, peer, port, bytes, .. }: &Record, step_ns: i64, origin_ns: i64) {
        let id = |federate: Option<FederateId>| federate.map(|federate| federate.0.into());
        let elements = match peer {
            _ if bytes > 0 => 8,
            Some(_) => 8,
            None if tag == Tag::NEVER => 3,
            None => 5,
        };
        let out = &mut self.bytes[self.length..][..LONGEST_RECORD];
        (out[0], out[1]) = (Marker::FixArray(elements).to_u8(), kind as u8);
        let mut end = put(out, 2, Some(step_ns));
        end = put(out, end, id(federate));
        if elements > 3 {
            end = put(out, end, (!tag.is_forever()).then(|| tag.time_ns().wrapping_sub(origin_ns)));
            end = put(out, end, Some(if tag.is_forever() { 0 } else { tag.microstep().into() }));
        }
        if elements > 5 {
            end = put(out, end, id(peer));
            end = put(out, end, Some(port.into()));
            end = put(out, end, Some(bytes.into()));
        }
        self.length += end;
    }
}

/// Writes an element at `start`, and returns its end.
#[inline(always)]
fn put(out: &mut [u8], start: usize, element: Option<i64>) -> usize {
    // The library's search for the shortest of all forms would double the cost of a record.
    let mut write = |marker: Marker, body: &[u8]| {
        out[start] = marker.to_u8();
        out[start + 1..][..body.len()].copy_from_slice(body);
        start + 1 + body.len()
    };
    match element {
        None => write(Marker::Null, &[]),
        Some(number @ 0..0x80) => write(Marker::FixPos(number as u8), &[]),
        Some(number @ 0x80..0x1_0000) => write(Marker::U16, &(number as u16).to_be_bytes()),
        Some(number @ 0x1_0000..0x1_0000_0000) => write(Marker::U32, &(number as u32).to_be_bytes()),
        Some(number) => write(Marker::I64, &number.to_be_bytes()),
    }
}

/// Reads a recording of any length in constant memory.
pub struct Reader<R> {
    source: Source<R>,
    header: Header,
    last_ns: i64,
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
            match self.source.item(|bytes| item(bytes, self.header.tag_origin(), self.last_ns))? {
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
fn item(bytes: &mut &[u8], origin_ns: i64, last_ns: i64) -> Result<Item, Halt> {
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn any_record() -> impl Strategy<Value = Record> {
        let kind = (0..=96u8).prop_map(|code| Kind::from_code(code).unwrap_or(Kind::Net));
        let finite = (i64::MIN + 1..i64::MAX, any::<u32>()).prop_map(|(time, step)| Tag::new(time, step));
        let tag = prop_oneof![Just(Tag::NEVER), Just(Tag::FOREVER), finite];
        (kind, tag, any::<(Option<u16>, Option<(u16, u16, u32)>, i64)>()).prop_map(
            |(kind, tag, (id, route, wall_ns))| {
                let (peer, port, bytes) =
                    route.map_or((None, 0, 0), |(peer, port, bytes)| (Some(FederateId(peer)), port, bytes));
                Record { kind, federate: id.map(FederateId), tag, peer, port, bytes, wall_ns }
            },
        )
    }

    fn read(bytes: &[u8]) -> Result<(Header, Vec<Record>, bool), ReadError> {
        let mut reader = Reader::new(bytes)?;
        let records = std::iter::from_fn(|| reader.next_record().transpose()).collect::<Result<_, _>>()?;
        Ok((reader.header().clone(), records, reader.is_whole()))
    }

    #[test]
    fn the_longest_end_of_a_run_is_read_back_and_a_cut_one_is_left_out() {
        let header = Header { federates: 2, names: Vec::new(), origin_ns: 7, unit: TimeUnit::Nanoseconds };
        let mut encoder = Encoder::new(&header);
        encoder.port(FederateId(1), 3, FederateId(0), "torque");
        let explanation = vec![format!("a\n{}", "ü".repeat(LONGEST_SENTENCE)); MOST_SENTENCES + 1];
        encoder.run_end(&RecordedEnd { verdict: "failed".into(), reached: Tag::new(5, 1), explanation });
        encoder.end();
        let read_to_end = |bytes: &[u8]| {
            let mut reader = Reader::new(bytes).unwrap();
            assert_eq!(reader.next_record().unwrap(), None);
            assert_eq!(reader.port_names()[&(FederateId(1), 3)], "torque");
            reader.run_end().cloned()
        };
        let explanation = vec![format!("a {}", "ü".repeat(LONGEST_SENTENCE / 2 - 1)); MOST_SENTENCES];
        let expected = RecordedEnd { verdict: "failed".into(), reached: Tag::new(5, 1), explanation };
        assert_eq!(read_to_end(encoder.bytes()), Some(expected));
        assert_eq!(read_to_end(&encoder.bytes()[..1000]), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_recording_cut_anywhere_gives_its_whole_records(
            records in prop::collection::vec(any_record(), 0..12),
            origin_ns: i64,
            damage: (prop::sample::Index, u8),
        ) {
            let header = Header { federates: 3, names: vec!["a".into(), "ü".into()], origin_ns, unit: TimeUnit::Nanoseconds };
            let mut encoder = Encoder::new(&header);
            let header_length = encoder.bytes().len();
            let ends: Vec<_> = records.iter().map(|record| (encoder.extend(&[*record]), encoder.bytes().len()).1).collect();
            encoder.end();
            let bytes = encoder.bytes();
            for cut in 1..header_length {
                prop_assert!(matches!(read(&bytes[..cut]), Err(ReadError::CutHeader)));
            }
            for cut in header_length..=bytes.len() {
                let whole = records[..ends.partition_point(|&end| end <= cut)].to_vec();
                prop_assert_eq!(read(&bytes[..cut]).unwrap(), (header.clone(), whole, cut == bytes.len()));
            }
            // Damage may go unnoticed, but must not panic.
            *damage.0.get_mut(bytes) = damage.1;
            drop(read(bytes));
        }
    }
}
