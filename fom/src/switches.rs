//! The settings that a FOM gives to its federation.

use std::collections::BTreeMap;

use tagline_protocol::hla::ieee::{ResignAction, Switch};

/// The switches that modules have set. The first module to set one decides it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Switches {
    pub values: BTreeMap<Switch, bool>,
    pub automatic_resign_action: Option<ResignAction>,
}

impl Switches {
    pub fn merge(&mut self, later: &Self) {
        for (&switch, &on) in &later.values {
            self.values.entry(switch).or_insert(on);
        }
        self.automatic_resign_action = self.automatic_resign_action.or(later.automatic_resign_action);
    }
}
