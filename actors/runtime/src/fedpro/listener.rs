//! A connection's first frame opens a session, resumes one, or is that of a native federate.

use std::sync::Arc;

use tagline_config::Limits;
use tagline_protocol::fedpro::{Opening, ResumeStatus, SessionStatus, SessionToken, VERSION};
use tagline_protocol::native::{MAGIC, quotable};
use tagline_session::route_table::{Refusal, route_native};
use tokio::net::TcpListener;
use tokio::sync::mpsc::error::SendError;
use tokio_rustls::TlsAcceptor;
use tracing::error;

use super::connection::{Connection, Endpoint};
use super::directory::{Directory, ExecutionSender, max_strangers};
use super::execution::ToExecution;
use crate::RoutedConnection;
use crate::router::{Router, Routes};

/// Serves the connections to one port. It must run on the directory's home thread.
pub async fn listen(directory: Arc<Directory>, listener: TcpListener, tls: Option<TlsAcceptor>) {
    let Limits { handshake_timeout: patience, dead_host_timeout, .. } = directory.settings.limits;
    let most_pending = max_strangers(&directory.settings);
    Router { routes: DirectoryRoutes(directory), tls, patience, most_pending, dead_host_timeout }.run(listener).await;
}

struct DirectoryRoutes(Arc<Directory>);

enum Target {
    Session(Opening),
    Native(ExecutionSender),
}

impl Routes for DirectoryRoutes {
    type Target = Target;

    fn route(&self, bytes: &[u8]) -> Result<Option<Target>, Refusal> {
        if let [MAGIC, frame @ ..] = bytes {
            return route_native(frame, |name| match self.0.find(name) {
                Some(execution) => Ok(Target::Native(execution)),
                None => Err(format!("this RTI has no execution {:?}", quotable(name))),
            });
        }
        match Opening::decode(bytes) {
            Ok(Some((Opening::NewSession(version), _))) if version != VERSION => Err(Refusal {
                frame: SessionStatus::BadVersion.frame(SessionToken(0)),
                reason: format!("it speaks version {version} of the Federate Protocol, and not {VERSION}"),
            }),
            Ok(Some((Opening::NewSession(_), _))) if self.0.is_shutting_down() => Err(Refusal {
                frame: SessionStatus::OutOfResources.frame(SessionToken(0)),
                reason: "the RTI is shutting down".into(),
            }),
            // Until it has the answer, a federate knows neither its session's id nor where to go on.
            Ok(Some((_, length))) if bytes.len() > length => {
                Err(Refusal { frame: Vec::new(), reason: "it did not wait for the answer to its first frame".into() })
            }
            Ok(opening) => Ok(opening.map(|(opening, _)| Target::Session(opening))),
            Err(_) => Err(Refusal {
                frame: Vec::new(),
                reason: "its first bytes are not of the Federate Protocol; is it using TLS on the plain port?".into(),
            }),
        }
    }

    fn deliver(&self, target: Target, connection: RoutedConnection) {
        let Self(directory) = self;
        match target {
            Target::Native(execution) => {
                if let Err(SendError(arrival)) = execution.send(ToExecution::Native(connection)) {
                    arrival.turn_away(directory);
                }
            }
            Target::Session(Opening::NewSession(_)) => match directory.sessions.open() {
                Ok(entry) => Connection::start_at_home(Endpoint::new(connection.socket, entry, directory.clone())),
                Err(error) => error!("cannot make the id of a session: {error}"),
            },
            Target::Session(Opening::Resume(request)) => {
                if let Some(socket) = directory.sessions.resume(connection.socket, request) {
                    actix_rt::spawn(socket.refuse(ResumeStatus::UnknownSession.frame(request.session, None)));
                }
            }
        }
    }
}
