//! Runs one TLS connection on a socket that never blocks.

use std::io::{self, BufReader, ErrorKind, IoSlice, Read, Write};
use std::mem;
use std::net::{SocketAddr, TcpStream};
use std::os::fd::AsRawFd;
use std::sync::Arc;

use rustls::{ClientConfig, ClientConnection, Connection, ServerConfig, ServerConnection};
use socket2::{Domain, Socket, Type};

/// rustls asks for 4 KiB at a time, which is too little for a system call.
const READ_BYTES: usize = 64 << 10;

pub(super) struct Stream {
    socket: BufReader<TcpStream>,
    tls: Connection,
    has_moved: bool,
}

impl Stream {
    /// Starts connecting. A refusal shows in a later call.
    pub(super) fn dial(place: SocketAddr, config: &Arc<ClientConfig>) -> io::Result<Self> {
        let socket = Socket::new(Domain::for_address(place), Type::STREAM.nonblocking(), None)?;
        match socket.connect(&place.into()) {
            Err(error) if error.raw_os_error() != Some(libc::EINPROGRESS) => return Err(error),
            _ => {}
        }
        let tls = ClientConnection::new(Arc::clone(config), place.ip().into());
        Self::new(socket.into(), tls.map_err(io::Error::other)?.into())
    }

    pub(super) fn accept(socket: TcpStream, config: &Arc<ServerConfig>) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        let tls = ServerConnection::new(Arc::clone(config));
        Self::new(socket, tls.map_err(io::Error::other)?.into())
    }

    fn new(socket: TcpStream, mut tls: Connection) -> io::Result<Self> {
        socket.set_nodelay(true)?;
        // A rank queues one piece and one notice at most.
        tls.set_buffer_limit(None);
        Ok(Self { socket: BufReader::with_capacity(READ_BYTES, socket), tls, has_moved: false })
    }

    /// Advances the handshake. Once that is over, returns the key that the peer has proved to own.
    pub(super) fn shake_hands(&mut self) -> io::Result<Option<&[u8]>> {
        while self.tls.is_handshaking() && self.pull()? {}
        self.flush()?;
        let keys = self.tls.peer_certificates().filter(|_| !self.tls.is_handshaking());
        Ok(keys.and_then(<[_]>::first).map(AsRef::as_ref))
    }

    /// Encrypts all of `parts`, and sends as much as the socket takes.
    pub(super) fn send(&mut self, parts: &[IoSlice]) -> io::Result<()> {
        let queued = self.tls.writer().write_vectored(parts)?;
        assert_eq!(queued, parts.iter().map(|part| part.len()).sum(), "the queue has no limit");
        self.flush()
    }

    /// Sends as much of what is queued as the socket takes.
    pub(super) fn flush(&mut self) -> io::Result<()> {
        while self.tls.wants_write() {
            match self.tls.write_tls(self.socket.get_mut()) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                outcome => self.has_moved |= outcome? > 0,
            }
        }
        Ok(())
    }

    /// Tells whether the handshake is over, and the kernel has all that was sent.
    pub(super) fn is_flushed(&self) -> bool {
        !self.tls.is_handshaking() && !self.tls.wants_write()
    }

    /// Tells whether any byte has come or gone since the last call.
    pub(super) fn has_moved(&mut self) -> bool {
        mem::take(&mut self.has_moved)
    }

    /// Returns what `poll` should wait for.
    pub(super) fn interest(&self, is_reading: bool) -> libc::pollfd {
        let reading = if is_reading { libc::POLLIN } else { 0 };
        let writing = if self.tls.wants_write() { libc::POLLOUT } else { 0 };
        let fd = self.socket.get_ref().as_raw_fd();
        libc::pollfd { fd, events: reading | writing, revents: 0 }
    }

    /// Hands rustls the next bytes from the socket, and tells whether there were any.
    fn pull(&mut self) -> io::Result<bool> {
        match self.tls.read_tls(&mut self.socket) {
            Ok(0) => return Err(closed()),
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(false),
            outcome => self.has_moved |= outcome? > 0,
        }
        self.tls.process_new_packets().map(|_| true).map_err(|error| {
            // The alert tells the peer why.
            let _ = self.flush();
            io::Error::new(ErrorKind::InvalidData, format!("TLS failed: {error}"))
        })
    }
}

/// Reads what has been decrypted. The end of the stream is an error.
impl Read for Stream {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.tls.reader().read(into) {
                Ok(0) => return Err(closed()),
                Err(error) if error.kind() == ErrorKind::WouldBlock && self.pull()? => {}
                outcome => {
                    self.has_moved |= outcome.is_ok();
                    return outcome;
                }
            }
        }
    }
}

fn closed() -> io::Error {
    io::Error::new(ErrorKind::UnexpectedEof, "it closed the connection")
}
