use std::collections::BTreeMap;
use std::sync::Arc;

use tagline_protocol::Tag;
use tagline_protocol::native::{self, Dependencies, FromClient, Start, Welcome};

use super::agenda::Rank;
use super::declared::{DeclaredPorts, names};
use super::output::Output;
use crate::{Error, Message, Result};

#[derive(Clone, Debug)]
struct Input {
    port: Arc<str>,
    from: Arc<str>,
    from_port: Arc<str>,
    rank: Rank,
    /// The latest tag with a message or an ABS.
    known: Tag,
}

/// The federate's connections, and where each stands at the current tag.
#[derive(Clone, Debug)]
pub struct Ports {
    inputs: Vec<Input>,
    outputs: Vec<Output>,
    output_places: BTreeMap<String, usize>,
    has_outputs: bool,
    declared: DeclaredPorts,
    /// For each declared input, the payload that was last handed out.
    latest: BTreeMap<String, Option<Vec<u8>>>,
    max_payload: u32,
    cycle_inputs: Vec<u16>,
    /// Each with the number of cycle inputs that must be handled before it is final, least first.
    cycle_outputs: Vec<(usize, String)>,
    /// How many of each the current tag has got through.
    passed_inputs: usize,
    closed_outputs: usize,
    /// What is put off until this many cycle inputs have been handled, in the order of the calls.
    deferred: Vec<(usize, Arc<str>)>,
}

impl Ports {
    pub fn new(welcome: Welcome, start: &Start, dependencies: &Dependencies) -> Result<Self> {
        let input = |(index, native::Input { port, from, from_port })| Input {
            port: Arc::from(port),
            from: Arc::from(from),
            from_port: Arc::from(from_port),
            rank: Rank::Input(index),
            known: Tag::NEVER,
        };
        let mut inputs: Vec<_> = (0..=u16::MAX).zip(welcome.inputs).map(input).collect();
        for (place, &index) in (0..=u16::MAX).zip(&start.cycle_inputs) {
            find(&mut inputs, index)?.rank = Rank::CycleInput(place);
        }
        let needs = |output: &String| {
            let causes = dependencies.get(output);
            let is_cause =
                |&index: &u16| causes.is_none_or(|ports| ports.iter().any(|p| **p == *inputs[usize::from(index)].port));
            (start.cycle_inputs.iter().rposition(is_cause).map_or(0, |last| last + 1), output.clone())
        };
        let mut cycle_outputs: Vec<_> = start.cycle_outputs.iter().map(needs).collect();
        cycle_outputs.sort();
        let mut outputs = vec![Output::new(true); welcome.outputs.len()];
        let output_places: BTreeMap<_, _> = welcome.outputs.into_iter().zip(0..).collect();
        for connection in welcome.connections {
            if let Some(output) = output_places.get(&connection.port).and_then(|&place: &usize| outputs.get_mut(place))
            {
                output.add_connection(connection);
            }
        }
        Ok(Self {
            inputs,
            has_outputs: !outputs.is_empty(),
            outputs,
            output_places,
            declared: DeclaredPorts::default(),
            latest: BTreeMap::new(),
            max_payload: welcome.max_payload,
            cycle_inputs: start.cycle_inputs.clone(),
            cycle_outputs,
            passed_inputs: 0,
            closed_outputs: 0,
            deferred: Vec::new(),
        })
    }

    pub fn declare(&mut self, declared: DeclaredPorts) {
        self.latest = declared.inputs.iter().flatten().map(|port| (port.clone(), None)).collect();
        for port in declared.outputs.iter().flatten() {
            if !self.output_places.contains_key(port) {
                self.output_places.insert(port.clone(), self.outputs.len());
                self.outputs.push(Output::new(false));
            }
        }
        self.declared = declared;
    }

    pub fn input_names(&self) -> Vec<&str> {
        names(self.declared.inputs.as_deref(), self.inputs.iter().map(|input| &*input.port))
    }

    pub fn output_names(&self) -> Vec<&str> {
        names(self.declared.outputs.as_deref(), self.output_places.keys().map(String::as_str))
    }

    /// Makes the message the latest of its input, if that is declared.
    pub fn keep(&mut self, message: &Message) {
        if let Some(latest) = self.latest.get_mut(&*message.name) {
            let bytes = latest.get_or_insert_default();
            bytes.clone_from(&message.bytes);
            bytes.shrink_to(2 * bytes.len());
        }
    }

    pub fn latest(&self, port: &str) -> Result<Option<&[u8]>> {
        match self.latest.get(port) {
            Some(latest) => Ok(latest.as_deref()),
            None => Err(Error::NotKept { port: port.into(), declared: self.latest.keys().cloned().collect() }),
        }
    }

    pub fn has_inputs(&self) -> bool {
        !self.inputs.is_empty()
    }

    pub fn has_outputs(&self) -> bool {
        self.has_outputs
    }

    pub fn receive(&mut self, index: u16, tag: Tag, bytes: Vec<u8>) -> Result<(Rank, Message)> {
        self.note_known(index, tag)?;
        let Input { port, from, from_port, rank, .. } = &self.inputs[usize::from(index)];
        Ok((*rank, Message { name: port.clone(), from: Some(from.clone()), from_port: Some(from_port.clone()), bytes }))
    }

    pub fn note_known(&mut self, index: u16, tag: Tag) -> Result<()> {
        let input = find(&mut self.inputs, index)?;
        input.known = input.known.max(tag);
        Ok(())
    }

    /// The output for a payload of `length` bytes.
    pub fn output(&mut self, port: &str, length: usize) -> Result<&mut Output> {
        if length > self.max_payload as usize {
            return Err(Error::TooLarge { length, limit: self.max_payload });
        }
        match self.output_places.get(port) {
            Some(&place) => Ok(&mut self.outputs[place]),
            None => {
                let known = self.output_names().into_iter().map(Into::into).collect();
                Err(Error::UnknownPort { port: port.into(), known })
            }
        }
    }

    pub fn begin_tag(&mut self) {
        self.passed_inputs = 0;
        self.closed_outputs = 0;
    }

    /// The cycle input whose turn it is, and the latest tag known on it.
    pub fn awaited_input(&self) -> Option<(Rank, Tag)> {
        let input = &self.inputs[usize::from(*self.cycle_inputs.get(self.passed_inputs)?)];
        Some((input.rank, input.known))
    }

    /// Whether a cycle input that has not had its turn may still bring a message at `tag`.
    pub fn may_receive_at(&self, tag: Tag) -> bool {
        self.cycle_inputs[self.passed_inputs..].iter().any(|&index| self.inputs[usize::from(index)].known < tag)
    }

    pub fn pass_input(&mut self) {
        self.passed_inputs += 1;
    }

    pub fn defer(&mut self, name: &str) {
        if !self.deferred.iter().any(|(_, deferred)| **deferred == *name) {
            let output = self.cycle_outputs.iter().find(|(_, output)| output == name);
            self.deferred.push((output.map_or(self.cycle_inputs.len(), |&(needs, _)| needs), name.into()));
        }
    }

    pub fn take_deferred(&mut self) -> Option<Arc<str>> {
        let due = self.deferred.iter().position(|&(needs, _)| needs <= self.passed_inputs)?;
        Some(self.deferred.remove(due).1)
    }

    /// Sends an ABS for each silent cycle output whose causes have all been handled.
    pub fn close_outputs(&mut self, tag: Tag, out: &mut Vec<u8>) {
        while let Some((_, name)) =
            self.cycle_outputs.get(self.closed_outputs).filter(|(n, _)| *n <= self.passed_inputs)
        {
            self.closed_outputs += 1;
            if let Some(&place) = self.output_places.get(name)
                && self.outputs[place].close(tag)
            {
                native::encode(&FromClient::Absent(name, tag), out);
            }
        }
    }
}

fn find(inputs: &mut [Input], index: u16) -> Result<&mut Input> {
    inputs.get_mut(usize::from(index)).ok_or_else(|| Error::Protocol(format!("there is no input {index}")))
}
