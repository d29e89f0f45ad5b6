//! How a federate is told who it is and where its RTI is.

use std::collections::BTreeMap;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use tagline_config::{Deployment, Federate, Kind, LoadError, Secret, Settings};
use tagline_protocol::lf::DEFAULT_FEDERATION_ID;
use tagline_protocol::native::environment::{CA, FEDERATION, INDEX, NAME, PARAMETERS, RTI, SECRET};

/// Overrides all other settings of a Federate Protocol client.
pub const FEDPRO_OVERRIDES: &str = "FEDPRO_CLIENT_OVERRIDES";

/// The RTI as federates see it.
pub struct Contact {
    /// A host and a port.
    pub rti: String,
    /// The file of the certificate to trust.
    pub ca: Option<String>,
}

/// Gives a run a fresh secret if its deployment names none. Returns what its federates are to be told.
pub fn assign_secret(settings: &mut Settings) -> io::Result<Secret> {
    // Nothing outside an HLA 4 federate can give it a secret. Such a run then stays on loopback, as its file was checked to.
    if settings.id.is_none() && settings.hla.modules.is_empty() {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).map_err(io::Error::other)?;
        settings.id = Some(Secret::new(format!("{:032x}", u128::from_le_bytes(bytes))));
    }
    Ok(settings.id.clone().unwrap_or_else(|| Secret::new(DEFAULT_FEDERATION_ID)))
}

impl Contact {
    /// For federates on the host of an RTI that listens on `address`.
    pub fn local(deployment: &Deployment, mut address: SocketAddr) -> io::Result<Self> {
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        let rti = match &deployment.host {
            None => SocketAddr::new(address.ip().to_canonical(), address.port()).to_string(),
            Some(host) if host.parse::<Ipv6Addr>().is_ok() => format!("[{host}]:{}", address.port()),
            // Case means nothing in a host's name, but LF's federates take only lower case.
            Some(host) => format!("{}:{}", host.to_ascii_lowercase(), address.port()),
        };
        let ca = deployment.trusted_certificate().map(std::path::absolute).transpose()?;
        Ok(Self { rti, ca: ca.map(|ca| ca.display().to_string()) })
    }

    /// Refuses an `address`, a `host` or a secret that some of the deployment's federates could not be given.
    pub fn check(deployment: &Deployment) -> Result<(), LoadError> {
        let secret = deployment.settings.id.as_ref().map_or("", Secret::expose);
        if deployment.has_hla_federates() && (secret.contains([',', '=', '\r', '\n']) || secret.trim() != secret) {
            let problem = "for federates of kind hla it can hold no comma, equals sign or line end, nor end in a space";
            return Err(deployment.setting_error("federation.secret", problem));
        }
        if deployment.federates.iter().all(|federate| federate.kind != Kind::Lf) {
            return Ok(());
        }
        if deployment.settings.address.is_some_and(|ip| ip.to_canonical().is_ipv6() && !ip.is_unspecified()) {
            let problem = "LF federates connect only over IPv4; write an address such as 127.0.0.1";
            return Err(deployment.setting_error("federation.address", problem));
        }
        if let Some(host) = &deployment.host {
            let has_plain_start = host.starts_with(|c: char| c.is_ascii_alphanumeric());
            if !has_plain_start || !host.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)) {
                let problem =
                    "LF federates take only an IPv4 address, or a name of ASCII letters, digits, dots and hyphens";
                return Err(deployment.setting_error("federation.host", problem));
            }
        }
        Ok(())
    }

    /// Every variable of one process.
    pub fn environment(
        &self,
        deployment: &Deployment,
        federate: &Federate,
        index: Option<u16>,
        secret: &Secret,
    ) -> BTreeMap<String, String> {
        let index = index.map(|index| index.to_string());
        let own = index.as_deref().map(|index| (INDEX, index)).into_iter().chain([(SECRET, secret.expose())]);
        let all = self.variables(deployment, federate).into_iter().chain(own);
        let mut variables: BTreeMap<String, String> = all.map(|(name, value)| (name.into(), value.into())).collect();
        if federate.kind == Kind::Hla {
            let mut overrides = self.fedpro_overrides(deployment.settings.id.as_ref());
            overrides.extend(variables.remove(FEDPRO_OVERRIDES));
            variables.insert(FEDPRO_OVERRIDES.into(), overrides.join(","));
        }
        variables
    }

    /// The settings that point a client of the Federate Protocol at the RTI. Only an Evolved one passes the secret on.
    pub fn fedpro_overrides(&self, secret: Option<&Secret>) -> Vec<String> {
        let (host, port) = self.rti.rsplit_once(':').expect("it has a port");
        let mut settings =
            vec![format!("connect.hostname={}", host.trim_matches(['[', ']'])), format!("connect.port={port}")];
        if self.ca.is_some() {
            settings.push("connect.protocol=tls".into());
        }
        if let Some(secret) = secret {
            settings.push(format!("API.version=IEEE 1516-2010;secret:{}", secret.expose()));
        }
        settings
    }

    /// The variables that all federates share, but for the secret.
    pub fn common_variables<'a>(&'a self, deployment: &'a Deployment) -> BTreeMap<&'a str, &'a str> {
        let mut variables = BTreeMap::from([(RTI, self.rti.as_str()), (FEDERATION, &deployment.settings.federation)]);
        variables.extend(self.ca.as_deref().map(|ca| (CA, ca)));
        variables
    }

    /// All of one federate's variables, but for the secret and its index in a bank.
    pub fn variables<'a>(&'a self, deployment: &'a Deployment, federate: &'a Federate) -> BTreeMap<&'a str, &'a str> {
        let mut variables = self.common_variables(deployment);
        variables.insert(NAME, &federate.name);
        variables.extend(federate.parameters.as_deref().map(|json| (PARAMETERS, json)));
        variables.extend(federate.environment.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        variables
    }

    /// What follows a stock LF federate's command, since it reads no variables. The secret must come next.
    pub fn lf_arguments(&self, kind: Kind) -> Option<Vec<&str>> {
        match kind {
            Kind::Native | Kind::Hla => None,
            Kind::Lf => Some(vec!["--rti", &self.rti, "-i"]),
            Kind::LfTypeScript => Some(vec!["-i"]),
        }
    }
}
