//! The classes of `tagline.errors`, and which of them each of the client's errors becomes.

use pyo3::{PyErr, import_exception};
use tagline_client::Error;

import_exception!(tagline.errors, ConfigError);
import_exception!(tagline.errors, PayloadError);
import_exception!(tagline.errors, RtiError);
import_exception!(tagline.errors, UsageError);

pub fn exception(error: Error) -> PyErr {
    let text = error.to_string();
    match error {
        Error::Environment { .. }
        | Error::Parameter { .. }
        | Error::UndeclaredPort { .. }
        | Error::UnknownDependency(_) => ConfigError::new_err(text),
        Error::Encode(_) | Error::Decode { .. } | Error::TooLarge { .. } => PayloadError::new_err(text),
        Error::System(_)
        | Error::Connect { .. }
        | Error::Tls(_)
        | Error::Impostor
        | Error::Dismissed(_)
        | Error::Disconnected(_)
        | Error::Protocol(_) => RtiError::new_err(text),
        _ => UsageError::new_err(text),
    }
}
