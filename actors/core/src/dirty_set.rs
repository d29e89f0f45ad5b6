use tagline_protocol::FederateId;

/// The federates that need another look, each listed once, in the order in which they were marked.
#[derive(Clone, Debug, Default)]
pub struct DirtySet {
    listed: Vec<FederateId>,
    marked: Vec<bool>,
}

impl DirtySet {
    /// An empty set with room for this many federates. It grows when a higher id is marked.
    pub fn new(federates: usize) -> Self {
        Self { listed: Vec::new(), marked: vec![false; federates] }
    }

    /// Adds a federate, unless it is listed.
    #[inline]
    pub fn mark(&mut self, federate: FederateId) {
        if self.marked.get(federate.index()) != Some(&true) {
            self.add(federate);
        }
    }

    fn add(&mut self, federate: FederateId) {
        if self.marked.len() <= federate.index() {
            self.marked.resize(federate.index() + 1, false);
        }
        self.marked[federate.index()] = true;
        self.listed.push(federate);
    }

    /// The `index`th to be marked. More may be marked between calls.
    pub fn get(&self, index: usize) -> Option<FederateId> {
        self.listed.get(index).copied()
    }

    /// All that are marked.
    pub fn listed(&self) -> &[FederateId] {
        &self.listed
    }

    /// Unmarks all, at a cost in proportion to their number.
    pub fn clear(&mut self) {
        for federate in self.listed.drain(..) {
            self.marked[federate.index()] = false;
        }
    }
}
