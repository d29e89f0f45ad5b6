//! The limit on the records of a TLS 1.2 connection.

use std::io;

use tokio_rustls::rustls;
use tracing::warn;

/// Names the limit, if a write has failed because of it. The error by itself says only "cannot encrypt message".
pub fn warn_if_reached(error: &io::Error) {
    if is_reached(error) {
        warn!(
            "closing a TLS 1.2 connection at the limit of 2^24 records under AES-GCM; \
             let the federate use TLS 1.3 or ChaCha20, which have no limit"
        );
    }
}

fn is_reached(error: &io::Error) -> bool {
    matches!(error.get_ref().and_then(|cause| cause.downcast_ref()), Some(rustls::Error::EncryptError))
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::sync::Arc;

    use rustls::crypto::{CipherSuiteCommon, aws_lc_rs};
    use rustls::{ClientConfig, ClientConnection, Connection, RootCertStore, ServerConfig, ServerConnection};
    use rustls::{SupportedCipherSuite, Tls12CipherSuite};

    use super::*;

    fn pass(from: &mut Connection, to: &mut Connection) {
        let mut bytes = Vec::new();
        from.write_tls(&mut bytes).unwrap();
        if !bytes.is_empty() {
            to.read_tls(&mut &bytes[..]).unwrap();
            to.process_new_packets().unwrap();
        }
    }

    #[test]
    fn the_error_at_the_limit_is_told_from_others() {
        let SupportedCipherSuite::Tls12(usual) = aws_lc_rs::cipher_suite::TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256
        else {
            panic!("it is a suite of TLS 1.2");
        };
        assert_eq!(usual.common.confidentiality_limit, 1 << 24);
        let common = CipherSuiteCommon { confidentiality_limit: 10, ..usual.common };
        let mut provider = aws_lc_rs::default_provider();
        provider.cipher_suites = vec![(&*Box::leak(Box::new(Tls12CipherSuite { common, ..*usual }))).into()];

        let credentials = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
        let mut roots = RootCertStore::empty();
        roots.add(credentials.cert.der().clone()).unwrap();
        let server =
            ServerConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions().unwrap();
        let key = credentials.signing_key.serialize_der().try_into().unwrap();
        let server = server.with_no_client_auth().with_single_cert(vec![credentials.cert.into()], key).unwrap();
        let client = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into());
        let client =
            client.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots).with_no_client_auth();
        let mut server = Connection::from(ServerConnection::new(Arc::new(server)).unwrap());
        let mut client = ClientConnection::new(Arc::new(client), "localhost".try_into().unwrap()).unwrap().into();
        while server.is_handshaking() {
            pass(&mut client, &mut server);
            pass(&mut server, &mut client);
        }

        let error = (0..20).find_map(|_| server.writer().write(b"x").err()).unwrap();
        assert!(is_reached(&error) && !is_reached(&io::ErrorKind::InvalidData.into()));
    }
}
