//! Times and durations as Python gives them.

use std::time::Duration;

use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDelta, PyInt};

/// A `timedelta`, or integer nanoseconds.
#[derive(Clone, Copy)]
pub struct Nanoseconds(pub u64);

impl FromPyObject<'_, '_> for Nanoseconds {
    type Error = PyErr;

    fn extract(time: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let out_of_range = || PyValueError::new_err(format!("a time must be from 0 to 584 years, not {:?}", *time));
        if !time.is_instance_of::<PyInt>() && time.is_instance_of::<PyDelta>() {
            let mut span = time.extract::<Duration>().map_err(|_| out_of_range())?;
            // A pandas.Timedelta keeps what is finer than a microsecond here.
            if !time.is_exact_instance_of::<PyDelta>()
                && let Some(finer) = time.getattr_opt("nanoseconds")?
            {
                span += Duration::from_nanos(finer.extract()?);
            }
            return span.as_nanos().try_into().map(Self).map_err(|_| out_of_range());
        }
        match time.extract() {
            Ok(nanoseconds) if !time.is_instance_of::<PyBool>() => Ok(Self(nanoseconds)),
            Err(error) if error.is_instance_of::<PyOverflowError>(time.py()) => Err(out_of_range()),
            _ => Err(PyTypeError::new_err(format!(
                "a time must be a timedelta or integer nanoseconds, not {}: logical time is exact and needs its unit, \
                 as in timedelta(seconds=0.5) or 500_000_000",
                time.get_type().name()?
            ))),
        }
    }
}

impl From<Nanoseconds> for Duration {
    fn from(Nanoseconds(nanoseconds): Nanoseconds) -> Self {
        Self::from_nanos(nanoseconds)
    }
}

/// A timedelta or integer nanoseconds, as integer nanoseconds.
#[pyfunction]
pub fn nanoseconds(time: Nanoseconds) -> u64 {
    time.0
}
