//! `tagline._native`: the Rust client and the RTI, as Python objects.
//!
//! Doc comments on classes and methods are Python's docstrings. `python/tagline/_native.pyi` has their types.

mod errors;
mod hla;
mod log;
mod options;
mod parameters;
mod payload;
mod rti;
mod session;
mod tags;
mod time;
mod waiter;

use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<options::Options>()?;
    module.add_class::<rti::Server>()?;
    module.add_function(wrap_pyfunction!(log::await_log, module)?)?;
    module.add_function(wrap_pyfunction!(log::take_log, module)?)?;
    module.add_function(wrap_pyfunction!(parameters::check_parameters, module)?)?;
    module.add_function(wrap_pyfunction!(time::nanoseconds, module)?)?;
    tags::add_to(module)?;
    hla::add_to(module)?;
    // The package chooses what is public.
    module.delattr("__all__")
}
