//! `tagline why`: asks a running RTI's status server for its explanation.

use std::error::Error;
use std::time::Duration;

use http_body_util::{BodyExt, Empty, Limited};
use hyper::body::Bytes;
use hyper::{Request, header};
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use tokio::net::TcpStream;

use super::{Status, print};

const PATIENCE: Duration = Duration::from_secs(15);
/// Above the answer for the largest federation.
const MAX_ANSWER_BYTES: usize = 128 << 20;

#[derive(clap::Args)]
pub struct Why {
    /// What the RTI was given as --status, or the address of its page: 8080, host:8080, http://host:8080/
    address: String,
    /// Print JSON, with the federates at the root of the wait as "blockers"
    #[arg(long)]
    json: bool,
}

#[derive(Deserialize)]
struct Answer {
    explanation: Vec<String>,
}

impl Why {
    pub fn run(&self) -> Status {
        let authority = tagline_config::authority(&self.address);
        let problem = |reason: &dyn Error| {
            format!("no status from {authority:?}: {reason}; is that the address that an RTI was given as --status?")
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let answer = runtime.block_on(async { tokio::time::timeout(PATIENCE, fetch(&authority)).await });
        let body = answer.map_err(|late| problem(&late))?.map_err(|error| problem(&*error))?;
        let Answer { explanation } = serde_json::from_slice(&body).map_err(|error| problem(&error))?;
        let lines = if self.json { vec![String::from_utf8(body.into())?] } else { explanation };
        // Whatever answered must not get to steer the terminal.
        print(&String::from_iter(lines.iter().map(|line| line.replace(char::is_control, " ") + "\n")))
    }
}

async fn fetch(authority: &str) -> Result<Bytes, Box<dyn Error + Send + Sync>> {
    let stream = TcpStream::connect(authority).await?;
    let request = Request::get("/why.json").header(header::HOST, stream.peer_addr()?.to_string());
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    let response = sender.send_request(request.body(Empty::<Bytes>::new())?).await?;
    if !response.status().is_success() {
        return Err(format!("it answered {}", response.status()).into());
    }
    Ok(Limited::new(response.into_body(), MAX_ANSWER_BYTES).collect().await?.to_bytes())
}
