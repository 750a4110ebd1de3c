//! Accepts connections, and holds them until they have proved whose they are.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::net::TcpListener;
use std::os::fd::AsRawFd;
use std::sync::Arc;

use rustls::ServerConfig;

use super::stream::Stream;

/// Bounds the descriptors and memory that strangers can take. The oldest makes way for the next.
const MOST_HANDSHAKES: usize = 32;

pub(super) struct Listener {
    listener: TcpListener,
    config: Arc<ServerConfig>,
    handshakes: VecDeque<Stream>,
}

impl Listener {
    /// `listener` must not block.
    pub(super) fn new(listener: TcpListener, config: Arc<ServerConfig>) -> Self {
        Self { listener, config, handshakes: VecDeque::new() }
    }

    /// Advances the handshakes, and takes one more connection. Returns those that have proved a key,
    /// and fails only if this process cannot accept any.
    pub(super) fn progress(&mut self) -> io::Result<Vec<(Vec<u8>, Stream)>> {
        self.accept()?;
        let mut proved = Vec::new();
        for mut stream in std::mem::take(&mut self.handshakes) {
            match stream.shake_hands() {
                Ok(None) => self.handshakes.push_back(stream),
                Ok(Some(key)) => proved.push((key.to_vec(), stream)),
                Err(error) => log::debug!("dropped a stranger's connection: {error}"),
            }
        }
        Ok(proved)
    }

    pub(super) fn interests(&self) -> impl Iterator<Item = libc::pollfd> {
        let fd = self.listener.as_raw_fd();
        let handshakes = self.handshakes.iter().map(|stream| stream.interest(true));
        handshakes.chain([libc::pollfd { fd, events: libc::POLLIN, revents: 0 }])
    }

    fn accept(&mut self) -> io::Result<()> {
        match self.listener.accept().and_then(|(socket, _)| Stream::accept(socket, &self.config)) {
            Ok(stream) => {
                if self.handshakes.len() == MOST_HANDSHAKES {
                    self.handshakes.pop_front();
                }
                self.handshakes.push_back(stream);
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) if matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE)) => {
                self.handshakes.pop_front().ok_or(error)?;
            }
            // Linux reports a connection's own errors here too.
            Err(error) => log::debug!("cannot accept a connection: {error}"),
        }
        Ok(())
    }
}
