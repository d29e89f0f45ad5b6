//! Manifests for container engines. Neither holds the secret or a private key: both refer to them.

mod compose;
mod kubernetes;
mod yaml;

use std::collections::{HashMap, HashSet};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::time::Duration;

pub use compose::compose;
pub use kubernetes::kubernetes;
use sha2::{Digest, Sha256};
use tagline_config::{Deployment, Federate, Kind, LoadError, Settings};

use crate::contact::Contact;

/// Where the files are within a container.
const DEPLOYMENT: &str = "/etc/tagline/federation.toml";
const SECRETS: &str = "/run/secrets/tagline";
/// The working folder of the RTI's image.
const OUTPUT: &str = "/home/rti";

/// The RTI's name among the workloads.
const RTI: &str = "rti";

/// The readiness probe needs a status server. If the file names none, it is on this port, or the next if the RTI is.
const STATUS_PORT: u16 = 15046;

/// Long enough for a large image to be pulled. Without a limit, a federate that never joins would leave the rest waiting.
const START_TIMEOUT: Duration = Duration::from_secs(10 * 60);

/// Leaves room for the endings of a bank's members and pods within a DNS label's 63 characters.
const LONGEST_SLUG: usize = 20;

/// What both engines need to know.
struct Plan<'a> {
    deployment: &'a Deployment,
    /// The federation's name as a DNS label.
    slug: String,
    rti_host: String,
    port: u16,
    status_port: u16,
    /// Whether the file asks for the status beyond loopback.
    shares_status: bool,
    contact: Contact,
    workloads: Vec<Workload<'a>>,
}

/// A federate or a bank that the engine starts.
struct Workload<'a> {
    federate: &'a Federate,
    slug: String,
    image: String,
    /// Empty for the image's own entry point.
    command: &'a [String],
}

impl<'a> Plan<'a> {
    fn new(deployment: &'a Deployment) -> Result<Self, LoadError> {
        let Deployment { settings, federates, .. } = deployment;
        if !settings.hla.modules.is_empty() {
            let problem =
                "an execution cannot be exported; run `tagline hla` in a container, and point the federates at it";
            return Err(deployment.setting_error("hla.modules", problem));
        }
        check_output_names(deployment)?;
        let (usual_image, slug) = (slug(&settings.federation), distinct_slug(&settings.federation));
        let rti_host = format!("{slug}-rti");
        // Under Compose a federate's slug is a host name too.
        let mut taken = HashSet::from([RTI.to_owned(), rti_host.clone()]);
        let mut workloads = Vec::new();
        for (index, federate) in federates.iter().enumerate() {
            let command = federate.image_command.as_ref().unwrap_or(&federate.command);
            if command.is_empty() && federate.image.is_none() {
                continue;
            } else if federate.kind == Kind::LfTypeScript {
                return Err(deployment.error(federate, "kind", "it cannot be told the RTI's host in a container"));
            } else if command.is_empty() && federate.kind == Kind::Lf {
                return Err(deployment.error(federate, "image_command", "is needed, to give an LF federate its id"));
            }
            deployment.check_variables(federate)?;
            // No slug has two hyphens in a row, so these endings make no new clash.
            let own = self::slug(&federate.name);
            let own = if taken.insert(own.clone()) { own } else { format!("{own}--n{index}") };
            let image = federate.image.as_ref().or(deployment.image.as_ref()).unwrap_or(&usual_image).clone();
            workloads.push(Workload { federate, slug: own, image, command });
        }
        let port = if settings.port == 0 { Settings::default().port } else { settings.port };
        let ca = settings.tls.as_ref().map(|_| format!("{SECRETS}/ca.crt"));
        let contact = Contact { rti: format!("{rti_host}:{port}"), ca };
        let status = settings.status.filter(|status| ![0, port].contains(&status.port()));
        let usual_status_port = if port == STATUS_PORT { STATUS_PORT + 1 } else { STATUS_PORT };
        let status_port = status.map_or(usual_status_port, |status| status.port());
        let shares_status = status.is_some_and(|status| !status.ip().is_loopback());
        Ok(Self { deployment, slug, rti_host, port, status_port, shares_status, contact, workloads })
    }

    /// Succeeds within the RTI's container once it listens.
    fn probe(&self) -> [String; 3] {
        ["tagline".into(), "why".into(), format!("127.0.0.1:{}", self.status_port)]
    }

    fn rti_image(&self) -> &str {
        self.deployment.rti_image.as_deref().unwrap_or("tagline")
    }

    /// Whether the RTI writes any file, and so needs a volume.
    fn has_outputs(&self) -> bool {
        self.deployment.settings.outputs().next().is_some()
    }

    /// The TLS files, each with its name under [`SECRETS`].
    fn tls_files(&self) -> Vec<(&'static str, &Path)> {
        match (&self.deployment.settings.tls, self.deployment.trusted_certificate()) {
            (Some(tls), Some(ca)) => vec![("ca.crt", ca), ("tls.crt", &tls.certificate), ("tls.key", &tls.key)],
            _ => Vec::new(),
        }
    }

    /// The deployment file that the RTI's container runs.
    fn rti_file(&self) -> Result<String, LoadError> {
        let status_ip = if self.shares_status { Ipv4Addr::UNSPECIFIED } else { Ipv4Addr::LOCALHOST };
        let mut replaced = vec![
            ("address", "0.0.0.0".to_owned()),
            ("port", self.port.to_string()),
            ("host", self.rti_host.clone()),
            ("status", SocketAddr::from((status_ip, self.status_port)).to_string()),
            ("secret_file", format!("{SECRETS}/secret")),
        ];
        if self.deployment.settings.start_timeout.is_none() && !self.workloads.is_empty() {
            replaced.push(("start_timeout", seconds(START_TIMEOUT)));
        }
        if self.deployment.settings.tls.is_some() {
            replaced.push(("tls.certificate", format!("{SECRETS}/tls.crt")));
            replaced.push(("tls.key", format!("{SECRETS}/tls.key")));
        }
        replaced.extend(self.deployment.settings.outputs().map(|(key, path)| (key, on_volume(path))));
        self.deployment.for_remote_rti(&replaced)
    }
}

/// Where an output file goes within the RTI's container.
fn on_volume(path: &Path) -> String {
    Path::new(OUTPUT).join(path.file_name().unwrap_or_default()).display().to_string()
}

fn check_output_names(deployment: &Deployment) -> Result<(), LoadError> {
    let mut keys = HashMap::new();
    for (key, path) in deployment.settings.outputs() {
        if let Some(other) = keys.insert(on_volume(path), key) {
            let problem = format!("needs another file name than `{other}`, since both go to one folder of a volume");
            return Err(deployment.setting_error(key, problem));
        }
    }
    Ok(())
}

/// A DNS label that resembles `name`.
pub fn slug(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut slug = Vec::from_iter(words).join("-").to_lowercase();
    if !slug.starts_with(|c: char| c.is_ascii_lowercase()) {
        slug.insert(0, 'f');
    }
    slug.truncate(LONGEST_SLUG);
    slug.trim_end_matches('-').into()
}

/// Two federations with one slug would replace each other's objects, so what it drops is made up for by a hash.
fn distinct_slug(name: &str) -> String {
    let (slug, hash) = (slug(name), Sha256::digest(name));
    if slug == name { slug } else { format!("{slug}-{:02x}{:02x}{:02x}", hash[0], hash[1], hash[2]) }
}

/// An image with neither registry nor tag is one that the user has built, and no registry holds it.
fn is_local_image(image: &str) -> bool {
    !image.contains(['/', ':', '@'])
}

/// Rounded up.
fn seconds(duration: Duration) -> String {
    format!("{}s", duration.as_millis().div_ceil(1000))
}

/// Both engines expand variables after a `$`, and both read `$$` as the sign itself.
fn literal(text: impl AsRef<str>) -> String {
    text.as_ref().replace('$', "$$")
}
