//! The connect call, which tells the federate's interface and carries its secret.

use std::fmt;

use bytes::Bytes;

use super::RawCall;
use crate::fedpro::Api;
use crate::hla::ieee::{Exception, ExceptionKind};

/// `RtiConfiguration`: its name, the RTI's address, and additional settings.
type Configuration = (String, String, String);
/// `Credentials`: their type, and their data.
type Credentials = (String, Bytes);

/// The setting that only Evolved clients send.
const API_VERSION: &str = "API.version=";
const SECRET: &str = "secret=";
/// Within the value of [`API_VERSION`], which is all that the environment can pass to the RTI.
const SECRET_IN_VERSION: &str = ";secret:";
const PASSWORD: &str = "HLAplainTextPassword";

/// What a connect call says.
#[derive(Clone, PartialEq, Eq)]
pub struct Connect {
    /// The federate's interface.
    pub api: Api,
    /// The secret that its settings hold.
    setting: Option<String>,
    credentials: Option<Credentials>,
}

impl fmt::Debug for Connect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connect").field("api", &self.api).finish_non_exhaustive()
    }
}

impl Connect {
    /// Whether the secret came as a setting.
    pub fn has_secret_setting(&self) -> bool {
        self.setting.is_some()
    }

    /// The secret from the settings, or else from the credentials.
    pub fn secret(&self) -> Result<Option<String>, Exception> {
        match (&self.setting, &self.credentials) {
            (Some(secret), _) => Ok(Some(secret.clone())),
            (None, Some((kind, data))) if kind == PASSWORD => match password(data) {
                Some(secret) => Ok(Some(secret)),
                None => Err(ExceptionKind::InvalidCredentials.because("the password is no HLAunicodeString")),
            },
            (None, _) => Ok(None),
        }
    }
}

/// Reads a count of UTF-16 units, and then the units.
fn password(data: &[u8]) -> Option<String> {
    let (count, text) = data.split_first_chunk()?;
    let units = text.as_chunks().0.get(..u32::from_be_bytes(*count) as usize)?;
    char::decode_utf16(units.iter().copied().map(u16::from_be_bytes)).collect::<Result<_, _>>().ok()
}

impl RawCall {
    pub(super) fn connect(&self) -> Result<Connect, Exception> {
        let ((_, _, settings), credentials): (Configuration, Option<Credentials>) = match self.service {
            2 => (Configuration::default(), self.argument()?),
            _ => self.arguments()?,
        };
        let setting = |prefix| settings.lines().find_map(|line| line.trim_start().strip_prefix(prefix));
        let version = setting(API_VERSION);
        let in_version = || Some(version?.split_once(SECRET_IN_VERSION)?.1);
        let api = if version.is_some() { Api::Evolved } else { Api::Hla4 };
        Ok(Connect { api, setting: setting(SECRET).or_else(in_version).map(String::from), credentials })
    }
}
