use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tagline_config::Tls;

use super::StartError;

/// LF's federates offer no certificate, so none is asked for.
pub fn server_config(Tls { certificate, key }: &Tls) -> Result<Arc<ServerConfig>, StartError> {
    let chain = CertificateDer::pem_file_iter(certificate)
        .and_then(Iterator::collect::<Result<Vec<_>, _>>)
        .and_then(|chain| if chain.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(chain) })
        .map_err(|error| unusable("certificate", certificate, error))?;
    let secret = PrivateKeyDer::from_pem_file(key).map_err(|error| unusable("key", key, error))?;
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but is far quicker to build than aws-lc")]
    let config = ServerConfig::builder().with_no_client_auth().with_single_cert(chain, secret);
    config.map(Arc::new).map_err(|error| match error {
        rustls::Error::InconsistentKeys(_) => unusable("key", key, "it does not match the certificate"),
        rustls::Error::InvalidCertificate(_) => unusable("certificate", certificate, error),
        _ => unusable("key", key, error),
    })
}

fn unusable(part: &'static str, path: &Path, reason: impl Display) -> StartError {
    StartError::Tls { part, path: path.into(), reason: reason.to_string() }
}
