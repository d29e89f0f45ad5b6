use std::env::{self, VarError};
use std::path::PathBuf;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tagline_protocol::lf::DEFAULT_FEDERATION_ID;
use tagline_protocol::native::environment::{
    CA, FEDERATION, INDEX, NAME, PARAMETERS, RTI, SECRET, SECRET_FILE, read_secret_file,
};
use tagline_protocol::native::{DEFAULT_FEDERATION_NAME, Dependencies};

use crate::tags::DeclaredPorts;
use crate::{Error, Result};

/// Where to join, and as whom.
#[derive(Clone)]
pub struct Options {
    /// The RTI's `host:port`.
    pub address: String,
    pub name: String,
    pub federation: String,
    /// The RTI's `id`.
    pub secret: String,
    /// Turns TLS on: a PEM file with the RTI's own certificate, or with the authority that signed it.
    pub ca: Option<PathBuf>,
    /// How long to keep trying an RTI that is not listening yet, and to wait for its greeting.
    pub connect_timeout: Duration,
    /// Its place in its bank.
    pub index: Option<u16>,
    /// What the deployment file sets for this federate.
    pub parameters: Map<String, Value>,
    pub(crate) dependencies: Dependencies,
    pub(crate) ports: DeclaredPorts,
    pub(crate) iterates: bool,
}

impl Options {
    /// For an RTI that was given no federation name and no secret.
    pub fn new(address: impl ToString, name: impl Into<String>) -> Self {
        Self {
            address: address.to_string(),
            name: name.into(),
            federation: DEFAULT_FEDERATION_NAME.into(),
            secret: DEFAULT_FEDERATION_ID.into(),
            ca: None,
            connect_timeout: Duration::from_secs(60),
            index: None,
            parameters: Map::new(),
            dependencies: Dependencies::new(),
            ports: DeclaredPorts::default(),
            iterates: false,
        }
    }

    /// Reads the `TAGLINE_FEDERATE_*` variables that `tagline run` sets.
    pub fn from_env() -> Result<Self> {
        let mut options = Self::new(required(RTI)?, required(NAME)?);
        options.federation = optional(FEDERATION, str::parse)?.unwrap_or(options.federation);
        // Container engines hand out secrets as files.
        options.secret = optional(SECRET_FILE, |path| read_secret_file(path.as_ref()))?.unwrap_or(options.secret);
        options.secret = optional(SECRET, str::parse)?.unwrap_or(options.secret);
        options.ca = optional(CA, str::parse)?;
        options.index = optional(INDEX, str::parse)?;
        options.parameters = optional(PARAMETERS, |json| serde_json::from_str(json))?.unwrap_or_default();
        Ok(options)
    }

    /// The name that it joins by: `name`, or `name[index]` in a bank.
    pub fn full_name(&self) -> String {
        self.index.map_or_else(|| self.name.clone(), |index| format!("{}[{index}]", self.name))
    }

    /// Reads one of the [`parameters`](Self::parameters).
    pub fn parameter<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let problem = |problem: String| Error::Parameter { name: name.into(), problem };
        // An `Option` may be missing, and reads null as `None`.
        match self.parameters.get(name) {
            None => T::deserialize(&Value::Null).map_err(|_| problem("is not set".into())),
            Some(value) => T::deserialize(value).map_err(|error| problem(format!("is unusable: {error}"))),
        }
    }

    /// Declares a tag federate's inputs. A connection to any other is refused at the join, and each of
    /// these keeps its [latest](crate::tags::Core::latest) value.
    pub fn inputs(mut self, ports: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.ports.inputs = Some(ports.into_iter().map(Into::into).collect());
        self
    }

    /// Declares a tag federate's outputs. A connection from any other is refused at the join, and each
    /// of these can be written even if it is not connected.
    pub fn outputs(mut self, ports: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.ports.outputs = Some(ports.into_iter().map(Into::into).collect());
        self
    }

    /// Asks for an [`Event::Settled`](crate::Event::Settled) at the end of each instant in which the federate
    /// has had an event. The whole run then stops only once its last instant has settled.
    pub fn iterates(mut self) -> Self {
        self.iterates = true;
        self
    }

    /// Declares the only inputs that can cause a write to `output` at the same tag.
    ///
    /// By default an output depends on every input. A zero-delay cycle needs at least one that does
    /// not, or each member would wait for the one before it.
    pub fn output_depends_on(mut self, output: &str, inputs: &[&str]) -> Self {
        self.dependencies.insert(output.into(), inputs.iter().map(|&input| input.into()).collect());
        self
    }
}

fn optional<T, E: ToString>(variable: &'static str, parse: impl Fn(&str) -> Result<T, E>) -> Result<Option<T>> {
    let unusable = |problem: String| Error::Environment { variable, problem: format!("is unusable: {problem}") };
    match env::var(variable) {
        Ok(text) => parse(&text).map(Some).map_err(|error| unusable(error.to_string())),
        Err(VarError::NotPresent) => Ok(None),
        Err(VarError::NotUnicode(_)) => Err(unusable("it is not UTF-8".into())),
    }
}

fn required(variable: &'static str) -> Result<String> {
    let problem = "is not set; start this federate with `tagline run`, or set it".into();
    optional(variable, str::parse)?.ok_or(Error::Environment { variable, problem })
}
