//! Connects to the RTI, and proves to each other that both ends know the secret: for a join, and for each resume.

use std::io::{self, ErrorKind};
use std::time::Duration;

use subtle::ConstantTimeEq;
use tagline_protocol::native::auth::{self, Nonce};
use tagline_protocol::native::resume::{Attached, Resume, SessionClaim, Token};
use tagline_protocol::native::{self, Extras, FromClient, Join, Role, Route, ToClient, Welcome};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep, timeout};

use crate::read_buffer::ReadBuffer;
use crate::shared_tls::SharedTls;
use crate::socket::Socket;
use crate::tls::Tls;
use crate::{Error, Options, Result};

/// The time that one attempt gets, however short `connect_timeout` is.
const LEAST_PATIENCE: Duration = Duration::from_secs(1);
/// A peer that closes this many connections without a challenge, over at least [`LEAST_PATIENCE`], is no RTI.
const MAX_SILENT_CUTS: u64 = 20;
/// A stranger could claim any length. A welcome with 65,535 inputs is shorter than this.
const MAX_ANSWER: usize = 64 << 20;

/// All that it takes to open one connection after another for a session.
pub struct Greeter {
    address: String,
    federation: String,
    secret: String,
    tls: Option<Tls>,
    session: SessionClaim,
}

/// A connection whose peer has sent a challenge.
pub struct Greeting {
    pub socket: Box<dyn Socket>,
    /// What has come beyond the frames of the handshake.
    pub input: ReadBuffer,
    route: Route,
    pub server_nonce: Nonce,
    pub client_nonce: Nonce,
}

/// How the RTI answers a join.
pub enum Answer {
    /// The session ends with this connection.
    Welcome(Box<Welcome>),
    /// It can resume, and its first frame is yet to be read.
    Attached(Box<Attached>),
}

/// Why an attempt has failed.
pub enum Setback {
    /// The connection ended, and another may do better.
    Cut(Error),
    /// No other would.
    Final(Error),
}

impl From<io::Error> for Setback {
    fn from(error: io::Error) -> Self {
        Self::Cut(error.into())
    }
}

/// How long to wait before the next attempt, when they have failed for this long.
pub fn pause_after(failing_for: Duration) -> Duration {
    (failing_for / 10).min(Duration::from_millis(500))
}

/// How long a join waits for the answers of an RTI that has taken its connection.
pub async fn within_patience<T>(options: &Options, wait: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(options.connect_timeout.max(LEAST_PATIENCE), wait).await.unwrap_or_else(|_| {
        let source = io::Error::new(ErrorKind::TimedOut, "it took the connection, but did not answer");
        Err(Error::Connect { address: options.address.clone(), source })
    })
}

impl Greeter {
    pub fn new(options: &Options) -> Result<Self> {
        Ok(Self {
            address: options.address.clone(),
            federation: options.federation.clone(),
            secret: options.secret.clone(),
            tls: options.ca.as_ref().map(|ca| Tls::new(&options.address, ca)).transpose()?,
            session: SessionClaim { token: Token(random()?), attempt: 0 },
        })
    }

    /// Asks to join, and asks again if the connection is cut. The RTI knows a repeated join by its token.
    pub async fn join(&mut self, options: &Options, role: Role) -> Result<(Greeting, Answer)> {
        let first = connect_patiently(options).await?;
        let began = Instant::now();
        let (mut next, mut was_challenged) = (Some(first), false);
        loop {
            let attempt = async {
                let tcp = if let Some(first) = next.take() { first } else { self.connect().await? };
                let greeting = self.greet(tcp, false).await?;
                was_challenged = true;
                self.send_join(greeting, options, role.clone()).await
            };
            let error = match within_patience(options, async { Ok(attempt.await) }).await? {
                Ok(joined) => return Ok(joined),
                // It listened a moment ago, so it has ended.
                Err(Setback::Cut(error)) if error.is_refused_connection() => return Err(error),
                Err(Setback::Cut(error)) => error,
                Err(Setback::Final(error)) => return Err(error),
            };
            let is_hopeless = if was_challenged {
                began.elapsed() >= options.connect_timeout
            } else {
                self.session.attempt >= MAX_SILENT_CUTS
            };
            if is_hopeless && began.elapsed() >= LEAST_PATIENCE {
                return Err(error);
            }
            sleep(pause_after(began.elapsed())).await;
        }
    }

    /// Makes one attempt to go on with the session, of which `received` bytes have come.
    pub async fn resume(&mut self, received: u64) -> Result<(Greeting, Box<Attached>), Setback> {
        let tcp = self.connect().await?;
        // The RTI may have attached the session by the time that this attempt is given up.
        tcp.set_resets(true)?;
        let mut greeting = self.greet(tcp, true).await?;
        let Greeting { server_nonce, client_nonce: nonce, route, .. } = greeting;
        let proof = auth::resume_proof(self.secret.as_bytes(), server_nonce, nonce, self.session, received);
        let resume = Resume { session: self.session, received, nonce, proof, route: Some(route) };
        match self.prove(&mut greeting, &FromClient::Resume(Box::new(resume))).await? {
            Answer::Attached(attached) => {
                greeting.socket.set_resets(false)?;
                Ok((greeting, attached))
            }
            Answer::Welcome(_) => Err(Setback::Final(Error::out_of_turn())),
        }
    }

    async fn connect(&mut self) -> Result<TcpStream, Setback> {
        self.session.attempt += 1;
        let connected = TcpStream::connect(&self.address).await;
        connected.map_err(|source| Setback::Cut(Error::Connect { address: self.address.clone(), source }))
    }

    /// Gets as far as the challenge.
    async fn greet(&self, tcp: TcpStream, is_resume: bool) -> Result<Greeting, Setback> {
        tcp.set_nodelay(true)?;
        let route = Route::new(tcp.local_addr()?, tcp.peer_addr()?);
        let socket: Box<dyn Socket> = match &self.tls {
            Some(tls) => Box::new(SharedTls::new(tls.secure(tcp).await.map_err(tls_setback)?)),
            None => Box::new(tcp),
        };
        let client_nonce = random().map_err(Setback::Final)?;
        let mut greeting =
            Greeting { socket, input: ReadBuffer::new(), route, server_nonce: Nonce::default(), client_nonce };
        let (version, federation) = (native::VERSION, self.federation.as_str());
        let hello = if is_resume {
            FromClient::Reconnect { version, federation }
        } else {
            FromClient::Hello { version, federation }
        };
        let as_challenge =
            |frame: ToClient<'_>| if let ToClient::Challenge(nonce) = frame { Some(nonce) } else { None };
        let no_greeting = || {
            Error::Protocol(format!("{} gave no greeting; is it a Tagline RTI, and does it need TLS?", self.address))
        };
        greeting.server_nonce = match greeting.ask(vec![native::MAGIC], &hello, as_challenge).await {
            Ok(nonce) => nonce,
            Err(Setback::Cut(_)) if !is_resume => return Err(Setback::Cut(no_greeting())),
            Err(Setback::Final(Error::Protocol(_))) => return Err(Setback::Final(no_greeting())),
            Err(setback) => return Err(setback),
        };
        Ok(greeting)
    }

    async fn send_join(
        &self,
        mut greeting: Greeting,
        options: &Options,
        role: Role,
    ) -> Result<(Greeting, Answer), Setback> {
        let (name, nonce) = (options.full_name(), greeting.client_nonce);
        let proof = auth::client_proof(self.secret.as_bytes(), greeting.server_nonce, nonce, &name);
        let extras = Extras {
            iterates: options.iterates,
            declares_ports: options.ports.is_any(),
            wants_loss: true,
            may_start_late: true,
            route: Some(greeting.route),
            session: Some(self.session),
        };
        let join = Join { name, nonce, proof, role, extras };
        let answer = self.prove(&mut greeting, &FromClient::Join(Box::new(join))).await?;
        Ok((greeting, answer))
    }

    /// Sends the frame with the client's proof, and checks the RTI's.
    async fn prove(&self, greeting: &mut Greeting, frame: &FromClient<'_>) -> Result<Answer, Setback> {
        let as_answer = |frame: ToClient<'_>| match frame {
            ToClient::Welcome(welcome) => Some((welcome.proof, Answer::Welcome(welcome))),
            ToClient::Attached(attached) => Some((attached.proof, Answer::Attached(attached))),
            _ => None,
        };
        greeting.input.set_frame_limit(MAX_ANSWER);
        let (proof, answer) = greeting.ask(Vec::new(), frame, as_answer).await?;
        let expected = auth::server_proof(self.secret.as_bytes(), greeting.server_nonce, greeting.client_nonce);
        if !bool::from(proof.ct_eq(&expected)) {
            return Err(Setback::Final(Error::Impostor));
        }
        Ok(answer)
    }
}

impl Greeting {
    /// Writes `out` and `frame`, and waits for a next frame that `expected` accepts.
    async fn ask<T>(
        &mut self,
        mut out: Vec<u8>,
        frame: &FromClient<'_>,
        expected: impl Fn(ToClient<'_>) -> Option<T>,
    ) -> Result<T, Setback> {
        native::encode(frame, &mut out);
        // After a failed write the RTI's reason may still be unread, and the read will fail too.
        _ = self.socket.write_all(&out).await;
        _ = self.socket.flush().await;
        loop {
            match self.input.next_frame().map_err(|error| Setback::Final(error.into()))? {
                Some(ToClient::Error(reason)) => return Err(Setback::Final(Error::dismissed(reason))),
                Some(frame) => return expected(frame).ok_or_else(|| Setback::Final(Error::out_of_turn())),
                None => {}
            }
            if self.socket.read_buf(&mut self.input.for_read()).await? == 0 {
                return Err(closed_by_rti().into());
            }
        }
    }
}

/// The end of a stream that had more to bring.
pub fn closed_by_rti() -> io::Error {
    io::Error::new(ErrorKind::UnexpectedEof, "the RTI closed it")
}

fn tls_setback(error: io::Error) -> Setback {
    let described = Error::Tls(error.to_string());
    if error.kind() == ErrorKind::InvalidData { Setback::Final(described) } else { Setback::Cut(described) }
}

fn random() -> Result<[u8; 16]> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| Error::System(io::Error::other(error)))?;
    Ok(bytes)
}

/// On a cluster a federate may start before its RTI does, or before that has a name.
async fn connect_patiently(options: &Options) -> Result<TcpStream> {
    let began = Instant::now();
    let mut pause = Duration::from_millis(10);
    loop {
        let left = options.connect_timeout.saturating_sub(began.elapsed());
        let attempt = timeout(left.max(LEAST_PATIENCE), TcpStream::connect(&options.address));
        match attempt.await.unwrap_or_else(|timeout| Err(timeout.into())) {
            Ok(stream) => return Ok(stream),
            Err(source) if source.kind() == ErrorKind::InvalidInput || left <= pause => {
                return Err(Error::Connect { address: options.address.clone(), source });
            }
            Err(_) => sleep(pause).await,
        }
        pause = (2 * pause).min(Duration::from_millis(500));
    }
}
