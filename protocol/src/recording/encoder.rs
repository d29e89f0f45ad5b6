use rmp::Marker;
use rmp::encode::{self, ByteBuf};

use super::repeats::Repeats;
use super::{Header, LONGEST_NAME, LONGEST_SENTENCE, MAGIC, MOST_SENTENCES, VERSION};
use crate::{FederateId, Kind, Record, RecordedEnd, Tag};

/// Its marker and kind, two times, two ids, the microstep, the port and the size.
const LONGEST_RECORD: usize = 2 + 2 * 9 + 2 * 3 + 5 + 3 + 5;
const DRAFT_RECORDS: usize = 16;

/// Turns records into bytes, which the caller takes as it pleases.
pub struct Encoder {
    out: ByteBuf,
    tag_origin: i64,
    last_ns: i64,
    repeats: Repeats,
}

impl Encoder {
    pub fn new(header: &Header) -> Self {
        let origin_ns = header.origin_ns;
        let mut encoder = Self {
            out: ByteBuf::from_vec(MAGIC.into()),
            tag_origin: header.tag_origin(),
            last_ns: origin_ns,
            repeats: Repeats::new(),
        };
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
                if step_ns == 0 && self.repeats.try_repeat(record) {
                    draft.add_repeat(record.kind);
                } else {
                    self.repeats.note(record);
                    draft.add(record, step_ns, if record.kind == Kind::Connection { 0 } else { self.tag_origin });
                }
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
    fn add_repeat(&mut self, kind: Kind) {
        self.bytes[self.length] = Marker::FixPos(Repeats::code(kind)).to_u8();
        self.length += 1;
    }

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
