//! Tag federates.

mod events;
mod federate;

use pyo3::prelude::*;

pub fn add_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<federate::Federate>()?;
    module.add_class::<federate::ExternalSender>()?;
    module.add_class::<events::Event>()?;
    module.add_class::<events::Start>()?;
    module.add_class::<events::Timer>()?;
    module.add_class::<events::Message>()?;
    module.add_class::<events::Scheduled>()?;
    module.add_class::<events::External>()?;
    module.add_class::<events::Input>()?;
    module.add_class::<events::Deferred>()?;
    module.add_class::<events::Settled>()?;
    module.add_class::<events::Shutdown>()
}
