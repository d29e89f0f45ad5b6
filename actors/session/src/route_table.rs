//! Tells from a connection's first bytes which of several federations it wants.

use std::collections::HashMap;

use tagline_config::Settings;
use tagline_protocol::lf::{FromFederate, Rejection, ToFederate};
use tagline_protocol::native::{self, FromClient, MAGIC, MAX_HELLO, ToClient, quotable};

/// Federations are known by the order in which they were added.
#[derive(Default)]
pub struct RouteTable {
    by_name: HashMap<String, usize>,
    /// An LF federate says nothing about its federation but the id.
    by_lf_id: HashMap<Vec<u8>, usize>,
    /// One that authenticates does not even say that, until it has been answered with the right id.
    lf_with_auth: Option<usize>,
}

/// Why a federation cannot be told from an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Clash {
    /// Native federates name their federation.
    #[error("both have the same name")]
    Name,
    /// LF federates give their federation's secret.
    #[error("both have LF federates, which are told apart only by their secret, so each needs its own")]
    Secret,
    /// LF federates that authenticate give neither.
    #[error("both have LF federates under `auth`, whose first bytes do not say which federation they want")]
    Auth,
}

/// A last frame for the stranger, and a reason for the log.
#[derive(Debug)]
pub struct Refusal {
    /// What to write before closing.
    pub frame: Vec<u8>,
    /// Why it is refused.
    pub reason: String,
}

impl RouteTable {
    /// On a clash, says with which federation.
    pub fn add(&mut self, settings: &Settings, has_lf_federates: bool) -> Result<(), (usize, Clash)> {
        let index = self.by_name.len();
        let alone = |earlier: Option<usize>, clash| earlier.map_or(Ok(()), |earlier| Err((earlier, clash)));
        alone(self.by_name.insert(settings.federation.clone(), index), Clash::Name)?;
        match (has_lf_federates, settings.auth) {
            (false, _) => Ok(()),
            (true, false) => alone(self.by_lf_id.insert(settings.secret().into(), index), Clash::Secret),
            (true, true) => alone(self.lf_with_auth.replace(index), Clash::Auth),
        }
    }

    /// `None` until `bytes` hold a whole first frame. The federation checks that frame again.
    pub fn route(&self, bytes: &[u8]) -> Result<Option<usize>, Refusal> {
        match bytes {
            [MAGIC, frame @ ..] => route_native(frame, |name| match self.by_name.get(name) {
                Some(&index) => Ok(index),
                None => Err(format!("this RTI has no federation {:?}", quotable(name))),
            }),
            _ => self.route_lf(bytes).map_err(|(rejection, reason)| {
                let mut frame = Vec::new();
                ToFederate::Reject(rejection).encode(&mut frame);
                Refusal { frame, reason: reason.into() }
            }),
        }
    }

    fn route_lf(&self, bytes: &[u8]) -> Result<Option<usize>, (Rejection, &'static str)> {
        let (index, refusal) = match FromFederate::decode(bytes, 0) {
            Ok(None) => return Ok(None),
            Ok(Some((FromFederate::Hello { federation, .. }, _))) => (
                self.by_lf_id.get(federation).copied(),
                (
                    Rejection::WRONG_FEDERATION,
                    "its id (-i) is that of no federation with LF federates and without auth",
                ),
            ),
            Ok(Some((FromFederate::Nonce { .. }, _))) => (
                self.lf_with_auth,
                (Rejection::AUTHENTICATION_OFF, "it authenticates, and no federation with LF federates sets auth"),
            ),
            _ => (None, (Rejection::UNEXPECTED_MESSAGE, "its first bytes are those of no federate")),
        };
        index.map(Some).ok_or(refusal)
    }
}

/// Has `find` look up the federation that a native federate's first frame names. `None` until `bytes` hold all of it.
pub fn route_native<T>(bytes: &[u8], find: impl FnOnce(&str) -> Result<T, String>) -> Result<Option<T>, Refusal> {
    let found = match native::decode(bytes, MAX_HELLO) {
        Ok(None) => return Ok(None),
        Ok(Some((FromClient::Hello { federation, .. } | FromClient::Reconnect { federation, .. }, _))) => {
            find(federation)
        }
        Ok(Some(_)) => Err("its first frame was not `hello`".into()),
        Err(error) => Err(error.to_string()),
    };
    found.map(Some).map_err(|reason| Refusal { frame: failure_frame(&[MAGIC], &reason), reason })
}

/// Whether a peer that opened with `greeting` wants to resume a session, and so has no use for a new run.
pub fn is_reconnect(greeting: &[u8]) -> bool {
    let [MAGIC, frame @ ..] = greeting else { return false };
    matches!(native::decode(frame, MAX_HELLO), Ok(Some((FromClient::Reconnect { .. }, _))))
}

/// The last frame for a peer that opened with `greeting`, and whose run cannot start. LF's has no room for the `reason`.
pub fn failure_frame(greeting: &[u8], reason: &str) -> Vec<u8> {
    let mut frame = Vec::new();
    match greeting {
        [MAGIC, ..] => native::encode(&ToClient::Error(reason), &mut frame),
        _ => ToFederate::Failed.encode(&mut frame),
    }
    frame
}
