//! An XML document as a stream of nested elements, each with its line.

use std::borrow::Cow;
use std::fmt::Display;

use quick_xml::encoding::{DetectedEncoding, detect_encoding};
use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesRef, BytesStart, Event};
use quick_xml::name::ResolveResult;
use quick_xml::{NsReader, XmlVersion};

use crate::error::Place;
use crate::{Error, ErrorKind, limits};

fn count_lines(text: &[u8]) -> u32 {
    text.iter().filter(|&&byte| byte == b'\n').count() as u32
}

/// The text of a file, in the encoding that its byte order mark or its XML declaration gives.
pub(super) fn decode<'a>(module: &str, content: &'a [u8]) -> Result<Cow<'a, str>, Error> {
    let detected = detect_encoding(content).unwrap_or(DetectedEncoding::Utf8Bom);
    let mut encoding = detected.encoding();
    if matches!(detected, DetectedEncoding::AsciiCompatible)
        && let Ok(Event::Decl(declaration)) = quick_xml::Reader::from_reader(content).read_event()
        && let Some(Ok(label)) = declaration.encoding()
    {
        let unknown = || Place { module, line: 1 }.error(ErrorKind::BadXml, format!("unknown encoding {label:.80}"));
        // The declaration was just read as ASCII, so one that says UTF-16 is wrong. This takes it for UTF-8.
        encoding = declaration.encoder().ok_or_else(unknown)?.output_encoding();
    }
    let (text, encoding, malformed) = encoding.decode(content);
    if malformed {
        let valid = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
        let cause = format!("this is not {}. Give the file's encoding in its XML declaration", encoding.name());
        return Err(Place { module, line: count_lines(valid.as_bytes()) + 1 }.error(ErrorKind::BadXml, cause));
    }
    Ok(text)
}

/// The start of an element.
pub(super) struct Element<'a> {
    start: BytesStart<'a>,
    pub place: Place<'a>,
    /// The number of elements that are open once this one is.
    depth: usize,
}

impl Element<'_> {
    /// The name, without a prefix.
    pub fn name(&self) -> &str {
        self.start.local_name().into_inner()
    }

    /// The value of an attribute, without the white space around it.
    pub fn attribute(&self, name: &str) -> Result<Option<String>, Error> {
        let bad = |error: &dyn Display| self.place.error(ErrorKind::BadXml, error);
        let Some(attribute) = self.start.try_get_attribute(name).map_err(|error| bad(&error))? else { return Ok(None) };
        let value = attribute.normalized_value(XmlVersion::Implicit1_0).map_err(|error| bad(&error))?;
        Ok(Some(value.trim().to_owned()))
    }
}

/// A cursor that moves forward through a document. What the caller does not ask for is checked and skipped.
pub(super) struct Document<'a> {
    module: &'a str,
    text: &'a str,
    reader: NsReader<&'a [u8]>,
    /// The namespace of the root element, or nothing.
    namespace: String,
    depth: usize,
    /// The line of the byte at `counted`.
    line: u32,
    counted: usize,
}

impl<'a> Document<'a> {
    /// Reads up to the root element.
    pub fn open(module: &'a str, text: &'a str) -> Result<(Self, Element<'a>), Error> {
        let mut reader = NsReader::from_str(text);
        reader.config_mut().expand_empty_elements = true;
        let mut document = Self { module, text, reader, namespace: String::new(), depth: 0, line: 1, counted: 0 };
        let Some(root) = document.next_root()? else { return Err(document.bad("it holds no XML element")) };
        document.namespace = document.namespace_of(&root)?.to_owned();
        Ok((document, root))
    }

    /// Checks that nothing follows the root element.
    pub fn close(mut self) -> Result<(), Error> {
        match self.next_root()? {
            Some(_) => Err(self.bad("a second root element follows the first")),
            None => Ok(()),
        }
    }

    /// The namespace of the root element. It is empty if there is none.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The next child of `parent`, until its end. Children in another namespace than the root's are left out.
    pub fn next_child(&mut self, parent: &Element) -> Result<Option<Element<'a>>, Error> {
        while self.depth >= parent.depth {
            if let Event::Start(start) = self.next_event()?
                && self.depth == parent.depth + 1
            {
                let child = self.element(start);
                if self.namespace_of(&child)? == self.namespace {
                    return Ok(Some(child));
                }
            }
        }
        Ok(None)
    }

    /// The text of the element that has just started, without the white space around it.
    pub fn text(&mut self, element: &Element) -> Result<String, Error> {
        let mut text = String::new();
        while self.depth >= element.depth {
            match self.next_event()? {
                Event::Text(part) => text += &part,
                Event::CData(part) => text += &part,
                Event::GeneralRef(reference) => self.resolve(&reference, &mut text)?,
                Event::Start(_) => {
                    return Err(self.place().invalid(format!("<{}> must hold only text", element.name())));
                }
                _ => {}
            }
        }
        if text.trim().len() > limits::NAME_BYTES {
            let cause = format!("<{}> is longer than {} bytes", element.name(), limits::NAME_BYTES);
            return Err(element.place.invalid(cause));
        }
        Ok(text.trim().to_owned())
    }

    fn resolve(&self, reference: &BytesRef, text: &mut String) -> Result<(), Error> {
        match reference.resolve_char_ref().map_err(|error| self.bad(error))? {
            Some(character) => text.push(character),
            None => {
                let unknown = || self.bad(format!("unknown entity &{:.80};", &**reference));
                *text += resolve_predefined_entity(reference).ok_or_else(unknown)?;
            }
        }
        Ok(())
    }

    fn next_root(&mut self) -> Result<Option<Element<'a>>, Error> {
        loop {
            match self.next_event()? {
                Event::Start(start) => return Ok(Some(self.element(start))),
                Event::Eof => return Ok(None),
                Event::Text(text) if !text.trim().is_empty() => {
                    return Err(self.bad("this is not XML: there is text outside the root element"));
                }
                _ => {}
            }
        }
    }

    fn next_event(&mut self) -> Result<Event<'a>, Error> {
        self.move_to(self.reader.buffer_position());
        let event = match self.reader.read_event() {
            Ok(event) => event,
            Err(error) => {
                self.move_to(self.reader.error_position());
                return Err(self.bad(format!("{:.300}", error.to_string())));
            }
        };
        match event {
            Event::Start(_) if self.depth == limits::DEPTH => {
                return Err(self.bad(format!("elements nest more than {} deep", limits::DEPTH)));
            }
            Event::Start(_) => self.depth += 1,
            Event::End(_) => self.depth -= 1,
            Event::Eof if self.depth > 0 => return Err(self.bad("the file ends inside an element")),
            _ => {}
        }
        Ok(event)
    }

    fn move_to(&mut self, position: u64) {
        if let Some(passed) = self.text.as_bytes().get(self.counted..position as usize) {
            self.line += count_lines(passed);
            self.counted += passed.len();
        }
    }

    fn namespace_of(&self, element: &Element) -> Result<&str, Error> {
        match self.reader.resolver().resolve_element(element.start.name()).0 {
            ResolveResult::Bound(namespace) => Ok(namespace.0),
            ResolveResult::Unbound => Ok(""),
            ResolveResult::Unknown(prefix) => Err(self.bad(format!("unknown namespace prefix {prefix:.80}"))),
        }
    }

    fn element(&self, start: BytesStart<'a>) -> Element<'a> {
        Element { start, place: self.place(), depth: self.depth }
    }

    fn place(&self) -> Place<'a> {
        Place { module: self.module, line: self.line }
    }

    fn bad(&self, cause: impl Display) -> Error {
        self.place().error(ErrorKind::BadXml, cause)
    }
}
