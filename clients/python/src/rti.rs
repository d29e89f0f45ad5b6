//! The in-process RTI, under the class `tagline.Rti`.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{Mutex, Once};

use pyo3::prelude::*;
use tagline_config::{Deployment, Federate, Flag, LoadError, Secret, Sources};
use tagline_rti::{Contact, Handle, Rti, Verdict, assign_secret, end_on_panic};

use crate::errors::{ConfigError, UsageError};
use crate::options::Options;
use crate::{log, payload};

const FREE_PORT: u16 = 0;

/// The Rust side of `tagline.Rti`.
#[pyclass(frozen, module = "tagline")]
pub struct Server {
    deployment: Deployment,
    /// Each member's id, the place of its entry among the federates, and its index in its bank.
    by_name: HashMap<String, (usize, usize, Option<u16>)>,
    contact: Contact,
    secret: Secret,
    handle: Handle,
    /// Until `wait` takes it.
    rti: Mutex<Option<Rti>>,
}

fn config_error(error: impl ToString) -> PyErr {
    ConfigError::new_err(error.to_string())
}

impl Server {
    fn start(py: Python<'_>, deployment: Result<Deployment, LoadError>) -> PyResult<Self> {
        let deployment = deployment.map_err(config_error)?;
        Contact::check(&deployment).map_err(config_error)?;
        let mut settings = deployment.settings.clone();
        let secret = assign_secret(&mut settings)?;
        static FIRST_START: Once = Once::new();
        FIRST_START.call_once(|| {
            end_on_panic();
            log::capture();
        });
        let rti = py.detach(|| Rti::start(settings)).map_err(config_error)?;
        let handle = rti.handle();
        let contact = match Contact::local(&deployment, rti.address()) {
            Ok(contact) => contact,
            Err(error) => {
                handle.interrupt();
                return Err(error.into());
            }
        };
        let entries = deployment.federates.iter().enumerate();
        let members = entries.flat_map(|(entry, federate)| federate.indices().map(move |index| (entry, index)));
        let members = members.enumerate().map(|(id, (entry, index))| (id, entry, index));
        let by_name = deployment.settings.names.iter().cloned().zip(members).collect();
        Ok(Self { deployment, by_name, contact, secret, handle, rti: Mutex::new(Some(rti)) })
    }

    /// A member's id, its entry, and its index in its bank.
    fn find(&self, name: &str) -> PyResult<(usize, &Federate, Option<u16>)> {
        let unknown = || format!("no federate is called {name:?}; the members of a bank are called name[0] and so on");
        let &(id, entry, index) = self.by_name.get(name).ok_or_else(|| config_error(unknown()))?;
        Ok((id, &self.deployment.federates[entry], index))
    }
}

#[pymethods]
impl Server {
    /// Takes what a deployment file would hold.
    #[staticmethod]
    fn from_table(py: Python<'_>, deployment: &Bound<'_, PyAny>) -> PyResult<Self> {
        let table = rmp_serde::from_slice(&payload::encode(deployment)?).map_err(config_error)?;
        Self::start(py, Deployment::from_table("Rti()".as_ref(), table, &only(Vec::new()), FREE_PORT))
    }

    #[staticmethod]
    fn from_file(py: Python<'_>, path: PathBuf, settings: BTreeMap<String, String>) -> PyResult<Self> {
        let flags = settings.into_iter().map(|(key, value)| Flag { spelling: format!("argument {key}"), key, value });
        Self::start(py, Deployment::load(&path, &only(flags.collect()), FREE_PORT))
    }

    #[getter]
    fn address(&self) -> &str {
        &self.contact.rti
    }

    /// The names of a bank's members, or else `name` itself.
    fn members(&self, name: &str) -> Vec<String> {
        match self.find(&format!("{name}[0]")) {
            Ok((_, bank, Some(_))) => bank.member_names().collect(),
            _ => vec![name.into()],
        }
    }

    fn options(&self, name: &str) -> PyResult<Options> {
        let (_, federate, index) = self.find(name)?;
        let mut options = tagline_client::Options::new(&self.contact.rti, &federate.name);
        options.federation.clone_from(&self.deployment.settings.federation);
        options.secret = self.secret.expose().into();
        options.index = index;
        options.ca = self.contact.ca.as_ref().map(PathBuf::from);
        options.parameters =
            serde_json::from_str(federate.parameters.as_deref().unwrap_or("{}")).map_err(config_error)?;
        Ok(Options(options))
    }

    fn environment(&self, name: &str) -> PyResult<BTreeMap<String, String>> {
        let (_, federate, index) = self.find(name)?;
        Ok(self.contact.environment(&self.deployment, federate, index, &self.secret))
    }

    fn abandon_start(&self) {
        self.handle.abandon_start();
    }

    /// Says that nobody need wait for a transient to return. Returns whether `name` is one.
    fn retire(&self, name: &str) -> PyResult<bool> {
        let (id, federate, _) = self.find(name)?;
        if federate.transient {
            self.handle.retire_transient(u16::try_from(id)?, None);
        }
        Ok(federate.transient)
    }

    /// Fails the run if its start still waits for `name`. Returns whether it did.
    fn abandon_if_absent(&self, py: Python<'_>, name: &str) -> PyResult<bool> {
        let (id, ..) = self.find(name)?;
        Ok(py.detach(|| self.handle.abandon_if_absent([id])).is_some())
    }

    fn is_running(&self, py: Python<'_>, name: &str) -> PyResult<bool> {
        let (id, ..) = self.find(name)?;
        Ok(py.detach(|| self.handle.is_running(id)))
    }

    fn interrupt(&self) {
        self.handle.interrupt();
    }

    /// Blocks until the run is over, deaf to Ctrl-C. Returns the verdict, and a sentence about it.
    fn wait(&self, py: Python<'_>) -> PyResult<(&'static str, String)> {
        let rti = self.rti.lock().ok().and_then(|mut rti| rti.take());
        let rti = rti.ok_or_else(|| UsageError::new_err("only one thread can wait for a server"))?;
        let outcome = py.detach(|| rti.wait());
        Ok(match (outcome.failure, outcome.verdict) {
            (Some(failure), _) => ("failed", format!("the run failed: {failure}")),
            (None, Verdict::Failed) => ("failed", "the run failed".into()),
            (None, Verdict::Interrupted) => ("interrupted", "the run was interrupted".into()),
            (None, Verdict::Completed) => ("completed", "the run completed".into()),
        })
    }
}

/// The process's `TAGLINE_*` variables were not meant for an RTI inside it.
fn only(flags: Vec<Flag>) -> Sources {
    Sources { file: None, environment: Some(Default::default()), flags }
}
