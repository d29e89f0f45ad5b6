//! `tagline wait`: holds a federate's start back until its RTI is there.

use std::io;
use std::net::{TcpStream, ToSocketAddrs};
use std::thread;
use std::time::{Duration, Instant};

use tagline_config::{authority, parse_duration};

use super::Status;

const RETRY_AFTER: Duration = Duration::from_millis(250);
const LONGEST_TRY: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Wait {
    /// The RTI's HOST:PORT, or a port of this host
    address: String,
    /// Give up after this long, with status 1
    #[arg(long, value_name = "DURATION", default_value = "10min", value_parser = parse_duration)]
    timeout: Duration,
}

impl Wait {
    pub fn run(&self) -> Status {
        let address = authority(&self.address);
        let began = Instant::now();
        while let Err(error) = connect(&address) {
            if error.kind() == io::ErrorKind::InvalidInput {
                return Err(format!("{address:?} is not HOST:PORT").into());
            }
            if began.elapsed() >= self.timeout {
                return Err(format!("nothing listens on {address:?} after {:?}: {error}", self.timeout).into());
            }
            thread::sleep(RETRY_AFTER);
        }
        Ok(0)
    }
}

/// The name is looked up each time, since it may not exist yet.
fn connect(address: &str) -> io::Result<()> {
    let mut last_error = io::ErrorKind::NotFound.into();
    for address in address.to_socket_addrs()? {
        match TcpStream::connect_timeout(&address, LONGEST_TRY) {
            Ok(_) => return Ok(()),
            Err(error) => last_error = error,
        }
    }
    Err(last_error)
}
