//! A TCP connection to the RTI, with or without TLS, as a session that can resume needs it.

use std::io::{self, Write};
use std::time::Duration;

use socket2::SockRef;
use tokio::net::TcpStream;
use tokio::runtime::Handle;

use crate::link::Stream;

/// A stream that threads with no runtime can watch and write to, and that can move between runtimes.
pub trait Socket: Stream {
    /// Another descriptor for the connection.
    fn duplicate(&self) -> io::Result<std::net::TcpStream>;

    /// Writes through that descriptor, and never blocks.
    fn direct_writer<'a>(&self, duplicate: &'a std::net::TcpStream) -> Box<dyn Write + 'a>;

    /// From now on `runtime` tells when the connection is ready.
    fn move_to(&mut self, runtime: &Handle) -> io::Result<()>;

    /// Whether closing it sends a reset. The RTI takes an orderly close of a direct connection for the federate's end.
    fn set_resets(&self, resets: bool) -> io::Result<()>;
}

impl Socket for TcpStream {
    fn duplicate(&self) -> io::Result<std::net::TcpStream> {
        SockRef::from(self).try_clone().map(Into::into)
    }

    fn direct_writer<'a>(&self, duplicate: &'a std::net::TcpStream) -> Box<dyn Write + 'a> {
        Box::new(duplicate)
    }

    fn move_to(&mut self, runtime: &Handle) -> io::Result<()> {
        let _context = runtime.enter();
        *self = Self::from_std(self.duplicate()?)?;
        Ok(())
    }

    fn set_resets(&self, resets: bool) -> io::Result<()> {
        SockRef::from(self).set_linger(resets.then_some(Duration::ZERO))
    }
}
