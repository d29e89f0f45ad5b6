use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use actix::Actor;
use tagline_config::Settings;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tracing::{debug, warn};

use super::connection::Connection;
use super::dead_host::Watch;
use super::post_office::PostOffice;
use crate::connection::Session;
use crate::federation::ToFederation;
use crate::{Link, Mail, Post};

/// Time for some descriptors to come free.
const RETRY_AFTER: Duration = Duration::from_millis(200);

/// Gives each new socket a Connection actor.
pub async fn accept(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    settings: Arc<Settings>,
    mut post: Rc<PostOffice>,
) {
    for link in (0..).map(Link) {
        match listener.accept().await {
            Ok((stream, _)) => {
                if let Err(error) = connect(stream, link, tls.as_ref(), &settings, &mut post) {
                    debug!("a connection ended as it was accepted: {error}");
                }
            }
            Err(error) => {
                warn!("cannot accept a connection: {error}");
                tokio::time::sleep(RETRY_AFTER).await;
            }
        }
    }
}

fn connect(
    stream: TcpStream,
    link: Link,
    tls: Option<&TlsAcceptor>,
    settings: &Arc<Settings>,
    post: &mut Rc<PostOffice>,
) -> std::io::Result<()> {
    stream.set_nodelay(true)?;
    let (peer, local) = (stream.peer_addr()?, stream.local_addr()?.ip());
    let watch = Watch::new(&stream, peer, settings.limits.dead_host_timeout)?;
    let mut nonce = [0; 16];
    getrandom::fill(&mut nonce).map_err(|error| std::io::Error::other(error.to_string()))?;
    post.send(Mail::Federation(ToFederation::Opened { link, peer, local }));
    let session = Session::new(settings.clone(), link, nonce);
    let connection = Connection::new(session, stream, tls, watch, post.clone()).start();
    post.connections.borrow_mut().insert(link, connection);
    Ok(())
}
