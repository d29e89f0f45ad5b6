use std::io;
use std::ops::RangeInclusive;

use tagline_protocol::{FederateId, Kind, Record, Tag};

use super::{Recording, TraceError};

/// The federates and the window of tags to export.
pub struct Selection {
    /// In the order in which they were asked for.
    pub(super) federates: Vec<FederateId>,
    pub(super) window: RangeInclusive<Tag>,
    /// By id, for the chosen ones: whether its last event was inside the window.
    is_inside: Vec<Option<bool>>,
}

impl Selection {
    /// `chosen` holds names or ids, or nothing for all federates.
    pub fn new(recording: &Recording, chosen: &[String], window: RangeInclusive<Tag>) -> Result<Self, String> {
        let all = FederateId::all(recording.federates());
        let find = |word: &str| {
            let by_name = recording.header.names.iter().position(|name| name == word);
            let index = by_name.or(word.parse().ok()).filter(|&index| index < recording.federates());
            index.map(|index| FederateId(index as u16)).ok_or_else(|| {
                format!("the recording has no federate {word:?}; give names or ids, with commas between them")
            })
        };
        let mut federates: Vec<_> = if chosen.is_empty() {
            all.collect()
        } else {
            chosen.iter().map(|word| find(word.trim())).collect::<Result<_, _>>()?
        };
        let mut is_inside = vec![None; recording.federates()];
        federates.retain(|federate| is_inside[federate.index()].replace(*window.start() == Tag::NEVER).is_none());
        Ok(Self { federates, window, is_inside })
    }

    pub(super) fn has(&self, federate: FederateId) -> bool {
        self.is_inside[federate.index()].is_some()
    }

    /// Must see every record, in order.
    ///
    /// A grant or a threshold may name a tag far beyond the event that it answers, so it also goes with that event.
    pub(super) fn admits(&mut self, federate: FederateId, record: &Record) -> bool {
        let Some(is_inside) = &mut self.is_inside[federate.index()] else { return false };
        let names_window = record.tag.is_finite() && record.kind.has_logical_tag() && self.window.contains(&record.tag);
        match record.kind {
            Kind::Connection => return false,
            Kind::Net
            | Kind::Ltc
            | Kind::MessageIn
            | Kind::MessageOut
            | Kind::AbsentIn
            | Kind::AbsentOut
            | Kind::Ptag
            | Kind::Advance
                if record.tag.is_finite() =>
            {
                *is_inside = names_window;
            }
            _ => {}
        }
        *is_inside || names_window
    }

    pub(super) fn for_each(
        &mut self,
        recording: &mut Recording,
        mut visit: impl FnMut(FederateId, &Record) -> io::Result<()>,
    ) -> Result<(), TraceError> {
        recording
            .for_each(|federate, record| if self.admits(federate, record) { visit(federate, record) } else { Ok(()) })
    }
}
