//! Times and durations as Python gives them.

use std::time::Duration;

use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDelta, PyInt, PyString};
use tagline_config::parse_duration;

/// Text with a unit, a `timedelta`, or integer nanoseconds. An integer that looks like seconds draws a warning.
#[derive(Clone, Copy)]
pub struct Nanoseconds(pub u64);

/// An HLA time: as [`Nanoseconds`], but small integers are usual, since a tick need have no unit.
#[derive(Clone, Copy)]
pub struct Ticks(pub u64);

impl FromPyObject<'_, '_> for Nanoseconds {
    type Error = PyErr;

    fn extract(time: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let Ticks(nanoseconds) = time.extract()?;
        if looks_like_seconds(nanoseconds) && !time.is_instance_of::<PyDelta>() && !time.is_instance_of::<PyString>() {
            time.py().import("tagline._units")?.call_method0("warn_of_bare_integer")?;
        }
        Ok(Self(nanoseconds))
    }
}

impl FromPyObject<'_, '_> for Ticks {
    type Error = PyErr;

    fn extract(time: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let out_of_range = || PyValueError::new_err(format!("a time must be from 0 to 584 years, not {:?}", *time));
        if !time.is_instance_of::<PyInt>() {
            let from_span = |span: Duration| span.as_nanos().try_into().map(Self).map_err(|_| out_of_range());
            if let Ok(text) = time.cast::<PyString>() {
                let span = parse_duration(text.to_str()?).map_err(|error| PyValueError::new_err(error.to_string()))?;
                return from_span(span);
            }
            if time.is_instance_of::<PyDelta>() {
                let whole_microseconds = time.extract::<Duration>().map_err(|_| out_of_range())?;
                return from_span(whole_microseconds + finer_part(time)?);
            }
        }
        match time.extract() {
            Ok(nanoseconds) if !time.is_instance_of::<PyBool>() => Ok(Self(nanoseconds)),
            Err(error) if error.is_instance_of::<PyOverflowError>(time.py()) => Err(out_of_range()),
            _ => Err(PyTypeError::new_err(format!(
                "a time must be text, a timedelta or integer nanoseconds, not {}: logical time is exact and needs its \
                 unit, as in \"0.5 s\"",
                time.get_type().name()?
            ))),
        }
    }
}

/// What a `pandas.Timedelta` holds beyond whole microseconds.
fn finer_part(delta: Borrowed<'_, '_, PyAny>) -> PyResult<Duration> {
    if !delta.is_exact_instance_of::<PyDelta>()
        && let Some(nanoseconds) = delta.getattr_opt("nanoseconds")?
    {
        return nanoseconds.extract().map(Duration::from_nanos);
    }
    Ok(Duration::ZERO)
}

/// As nanoseconds it is under a millisecond, or it is the seconds of some whole days and no round number.
fn looks_like_seconds(count: u64) -> bool {
    const MILLISECOND_NS: u64 = 1_000_000;
    const SECOND_NS: u64 = 1_000_000_000;
    const DAY_SECONDS: u64 = 86_400;
    let is_whole_days = count < SECOND_NS && count.is_multiple_of(DAY_SECONDS);
    !count.is_multiple_of(MILLISECOND_NS) && (count < MILLISECOND_NS || is_whole_days)
}

impl From<Nanoseconds> for Duration {
    fn from(Nanoseconds(nanoseconds): Nanoseconds) -> Self {
        Self::from_nanos(nanoseconds)
    }
}

/// Text, a timedelta or integer nanoseconds, as integer nanoseconds.
#[pyfunction]
pub fn nanoseconds(time: Nanoseconds) -> u64 {
    time.0
}
