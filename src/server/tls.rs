//! The RTI's side of TLS.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{CertificateError, ServerConfig, SupportedCipherSuite};
use tagline_config::Tls;

use super::StartError;

const OLD_VERSION: &str = "it is older than X.509 version 3; sign it again with an extension, as in \
    `openssl x509 -req -extfile <(echo subjectAltName=DNS:HOST) ...`";

/// LF's federates offer no certificate, so none is asked for.
pub fn server_config(Tls { certificate, key }: &Tls) -> Result<Arc<ServerConfig>, StartError> {
    let chain = CertificateDer::pem_file_iter(certificate)
        .and_then(Iterator::collect::<Result<Vec<_>, _>>)
        .and_then(|chain| if chain.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(chain) })
        .map_err(|error| unusable("certificate", certificate, error))?;
    let secret = PrivateKeyDer::from_pem_file(key).map_err(|error| unusable("key", key, error))?;
    let mut provider = rustls::crypto::aws_lc_rs::default_provider();
    // TLS 1.2 cannot renew a key. It must close after 2^24 records under AES-GCM, but never under ChaCha20.
    provider.cipher_suites.sort_by_key(wears_out);
    let builder = ServerConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions();
    let builder = builder.expect("the provider has suites for both versions").with_no_client_auth();
    let mut config = builder.with_single_cert(chain, secret).map_err(|error| match &error {
        rustls::Error::InconsistentKeys(_) => unusable("key", key, "it does not match the certificate"),
        rustls::Error::InvalidCertificate(CertificateError::Other(other))
            if matches!(other.0.downcast_ref(), Some(webpki::Error::UnsupportedCertVersion)) =>
        {
            unusable("certificate", certificate, OLD_VERSION)
        }
        rustls::Error::InvalidCertificate(_) => unusable("certificate", certificate, error),
        _ => unusable("key", key, error),
    })?;
    config.ignore_client_order = true;
    Ok(Arc::new(config))
}

/// Whether a connection under `suite` ends after some number of records.
fn wears_out(suite: &SupportedCipherSuite) -> bool {
    matches!(suite, SupportedCipherSuite::Tls12(suite) if suite.common.confidentiality_limit < u64::MAX)
}

fn unusable(part: &'static str, path: &Path, reason: impl Display) -> StartError {
    StartError::Tls { part, path: path.into(), reason: reason.to_string() }
}
