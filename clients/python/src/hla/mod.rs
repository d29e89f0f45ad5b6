//! HLA federates. One tick of the RTI's is one nanosecond.

mod federate;
mod step;

use pyo3::prelude::*;
use tagline_client::hla::FOREVER;

/// `tagline.hla` takes the prefixes off.
pub fn add_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let py = module.py();
    module.add("FOREVER", FOREVER)?;
    module.add("HlaFederate", py.get_type::<federate::Federate>())?;
    module.add("HlaMessage", py.get_type::<step::Message>())?;
    module.add_class::<step::Bounds>()?;
    module.add_class::<step::Sent>()?;
    module.add_class::<step::Step>()
}
