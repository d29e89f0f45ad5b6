use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, UdpSocket};

use socket2::{Domain, Socket, Type};
use tagline_config::Settings;

use super::StartError;
use crate::status::MAX_CONNECTIONS;

/// Standard streams, the runtimes' own descriptors and the listener.
const OTHER_DESCRIPTORS: u64 = 32;

/// How many files and sockets one run may have open.
pub fn descriptors(settings: &Settings) -> u64 {
    let visitors = settings.status.map_or(0, |_| MAX_CONNECTIONS as u64);
    let files = settings.outputs().count() as u64;
    u64::from(settings.federates) + settings.all_transients() as u64 + visitors + files
}

/// Raises the limit on open files as far as it goes, and checks that the federates' `descriptors` fit.
pub fn reserve_descriptors(federates: u64, descriptors: u64) -> Result<(), StartError> {
    let needed = descriptors + OTHER_DESCRIPTORS;
    match rlimit::increase_nofile_limit(u64::MAX)? {
        limit if limit < needed => Err(StartError::OpenFiles { federates, needed, limit }),
        _ => Ok(()),
    }
}

pub fn listen(settings: &Settings) -> Result<TcpListener, StartError> {
    // Without an id anyone could join, so only this host may.
    let default = if settings.id.is_some() { Ipv4Addr::UNSPECIFIED } else { Ipv4Addr::LOCALHOST };
    let address = SocketAddr::new(settings.address.unwrap_or(default.into()), settings.port);
    let bind = || {
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        socket.set_reuse_address(true)?;
        socket.set_nonblocking(true)?;
        socket.bind(&address.into())?;
        // Thousands of federates connect at once. The kernel lowers this to its own maximum.
        socket.listen(u16::MAX.into())?;
        Ok(socket.into())
    };
    bind().map_err(|source| StartError::Listen { address, source })
}

pub fn listen_for_status(address: SocketAddr) -> Result<TcpListener, StartError> {
    let listener = TcpListener::bind(address).and_then(|listener| listener.set_nonblocking(true).map(|()| listener));
    listener.map_err(|source| StartError::Status { address, source })
}

/// Federates answer to whichever port their first reading comes from.
pub fn clock_socket(ip: IpAddr) -> io::Result<UdpSocket> {
    let socket = UdpSocket::bind((ip, 0))?;
    socket.set_nonblocking(true)?;
    Ok(socket)
}
