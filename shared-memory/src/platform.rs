//! What only Linux has: memory with no name, and sockets with no file.

pub use system::*;

#[cfg(target_os = "linux")]
mod system {
    use std::io;
    use std::os::fd::{BorrowedFd, OwnedFd};
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::net::SocketAddr;

    use rustix::fs::{self, MemfdFlags, Mode, SealFlags};
    use rustix::net::{RecvFlags, SendFlags};

    /// A write to a peer that is gone must not raise SIGPIPE.
    pub const SEND_FLAGS: SendFlags = SendFlags::NOSIGNAL;
    /// A program that this process starts must not inherit the memory.
    pub const RECEIVE_FLAGS: RecvFlags = RecvFlags::CMSG_CLOEXEC;

    /// Zeroed memory whose size is fixed for good. It has no path, and ends with its last holder.
    pub fn sealed_file(size: usize) -> io::Result<OwnedFd> {
        let file = fs::memfd_create("tagline", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
        fs::fchmod(&file, Mode::empty())?;
        fs::ftruncate(&file, size as u64)?;
        fs::fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
        Ok(file)
    }

    /// The size of a file that cannot shrink.
    pub fn sealed_size(file: BorrowedFd<'_>) -> io::Result<usize> {
        if !fs::fcntl_get_seals(file)?.contains(SealFlags::SHRINK) {
            return Err(io::Error::other("the shared memory is not sealed against shrinking"));
        }
        usize::try_from(fs::fstat(file)?.st_size).map_err(io::Error::other)
    }

    /// An address that only this network namespace can reach, and that ends with its socket.
    pub fn socket_address(name: &str) -> io::Result<SocketAddr> {
        SocketAddr::from_abstract_name(name)
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::io::{self, ErrorKind};
    use std::os::fd::{BorrowedFd, OwnedFd};
    use std::os::unix::net::SocketAddr;

    use rustix::net::{RecvFlags, SendFlags};

    pub const SEND_FLAGS: SendFlags = SendFlags::empty();
    pub const RECEIVE_FLAGS: RecvFlags = RecvFlags::empty();

    pub fn sealed_file(_: usize) -> io::Result<OwnedFd> {
        Err(ErrorKind::Unsupported.into())
    }

    pub fn sealed_size(_: BorrowedFd<'_>) -> io::Result<usize> {
        Err(ErrorKind::Unsupported.into())
    }

    pub fn socket_address(_: &str) -> io::Result<SocketAddr> {
        Err(ErrorKind::Unsupported.into())
    }
}
