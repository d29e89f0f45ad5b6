//! One federate's switches.

use tagline_fom::ObjectModel;
use tagline_protocol::hla::ieee::{ResignAction, Switch};

/// What a federate has set. The object model decides the rest.
#[derive(Debug, Default)]
pub struct Switches {
    set: Vec<(Switch, bool)>,
    resign_action: Option<ResignAction>,
}

impl Switches {
    pub fn is_on(&self, switch: Switch, model: &ObjectModel) -> bool {
        match self.set.iter().find(|it| it.0 == switch) {
            Some(&(_, on)) => on,
            None => model.switch(switch),
        }
    }

    pub fn set(&mut self, switch: Switch, on: bool) {
        self.set.retain(|it| it.0 != switch);
        self.set.push((switch, on));
    }

    /// What is done when the federate leaves.
    pub fn resign_action(&self, model: &ObjectModel) -> ResignAction {
        self.resign_action.or(model.automatic_resign_action()).unwrap_or_default()
    }

    pub fn set_resign_action(&mut self, action: ResignAction) {
        self.resign_action = Some(action);
    }
}
