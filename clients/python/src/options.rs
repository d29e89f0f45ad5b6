use std::path::{Path, PathBuf};

use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::errors::{ConfigError, exception};
use crate::time::Nanoseconds;
use crate::{parameters, payload};

/// Where a federate joins, and as whom. `Rti.options` and `Options.from_env` fill these in.
///
/// `address` is the RTI's `host:port`, and `index` the federate's place in its bank. `ca` turns
/// TLS on: it is a PEM file with the RTI's certificate or its authority's. `connect_timeout`
/// (60 s) is how long to keep trying an RTI that is not listening yet.
#[pyclass(frozen, module = "tagline")]
pub struct Options(pub tagline_client::Options);

impl Options {
    /// What a federate was given, or else what its environment says.
    pub fn or_from_env(py: Python<'_>, given: Option<Py<Self>>) -> PyResult<Py<Self>> {
        given.map_or_else(|| Py::new(py, Self::from_env()?), Ok)
    }
}

#[pymethods]
impl Options {
    #[new]
    #[pyo3(signature = (
        address, name, *, secret=None, federation=None, index=None, parameters=None, ca=None, connect_timeout=None
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keyword arguments")]
    fn new(
        address: &str,
        name: &str,
        secret: Option<String>,
        federation: Option<String>,
        index: Option<u16>,
        parameters: Option<&Bound<'_, PyDict>>,
        ca: Option<PathBuf>,
        connect_timeout: Option<Nanoseconds>,
    ) -> PyResult<Self> {
        let mut options = tagline_client::Options::new(address, name);
        options.secret = secret.unwrap_or(options.secret);
        options.federation = federation.unwrap_or(options.federation);
        options.connect_timeout = connect_timeout.map_or(options.connect_timeout, Into::into);
        options.index = index;
        options.ca = ca;
        if let Some(parameters) = parameters {
            options.parameters = parameters::to_json(name, parameters)?;
        }
        Ok(Self(options))
    }

    /// Reads the `TAGLINE_FEDERATE_*` variables that `tagline run` and `Rti.environment` set.
    #[staticmethod]
    fn from_env() -> PyResult<Self> {
        tagline_client::Options::from_env().map(Self).map_err(exception)
    }

    /// The RTI's `host:port`.
    #[getter]
    fn address(&self) -> &str {
        &self.0.address
    }

    /// The name of the federate, or of its bank.
    #[getter]
    fn name(&self) -> &str {
        &self.0.name
    }

    /// The federate's place in its bank, or None.
    #[getter]
    fn index(&self) -> Option<u16> {
        self.0.index
    }

    /// What the deployment sets for this federate, as a new dict.
    #[getter]
    fn parameters<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let bytes = rmp_serde::to_vec(&self.0.parameters).map_err(|error| exception(error.into()))?;
        payload::decode(py, &bytes).map_err(ConfigError::new_err)
    }

    /// Lets `multiprocessing` hand options to another process.
    fn __getnewargs_ex__<'py>(&self, py: Python<'py>) -> PyResult<((&str, &str), Keywords<'_, 'py>)> {
        let options = &self.0;
        let keywords = Keywords {
            secret: &options.secret,
            federation: &options.federation,
            index: options.index,
            parameters: self.parameters(py)?,
            ca: options.ca.as_deref(),
            connect_timeout: options.connect_timeout.as_nanos(),
        };
        Ok(((&options.address, &options.name), keywords))
    }

    fn __repr__(&self) -> String {
        format!("<Options for {:?} at {}>", self.0.full_name(), self.0.address)
    }
}

#[derive(IntoPyObject)]
struct Keywords<'a, 'py> {
    secret: &'a str,
    federation: &'a str,
    index: Option<u16>,
    parameters: Bound<'py, PyAny>,
    ca: Option<&'a Path>,
    connect_timeout: u128,
}
