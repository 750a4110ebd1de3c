//! A long string of bytes that spills as rows do, such as a saved plan.

use std::io::{self, Read, Write};
use std::sync::Arc;

use firesteel_numerics::memory::TryGrow;

use crate::spillable::{Opened, Spillable};
use crate::{Error, Store};

const CHUNK: usize = 256 << 10;

/// Bytes that can only be added to.
pub struct Spool {
    store: Arc<Store>,
    chunks: Vec<Arc<Spillable>>,
    /// Holds the last bytes, until they fill a chunk.
    tail: Vec<u8>,
}

struct Reader<'a> {
    spool: &'a Spool,
    offset: usize,
    /// The chunk that was read last, and its index.
    latest: Option<(usize, Opened)>,
}

impl Spool {
    /// Makes an empty spool. If nothing else uses `store`, dropping the spool frees its disk space.
    pub fn new(store: Arc<Store>) -> Self {
        Self { store, chunks: Vec::new(), tail: Vec::new() }
    }

    /// How many bytes it holds.
    pub fn count(&self) -> usize {
        self.chunks.len() * CHUNK + self.tail.len()
    }

    /// Returns a reader of the bytes from `offset` on. Its errors wrap an [`Error`], as those of
    /// writing do.
    pub fn reader(&self, offset: usize) -> impl Read + '_ {
        Reader { spool: self, offset, latest: None }
    }

    #[cold]
    fn seal(&mut self) -> Result<(), Error> {
        let chunk = Spillable::new(&self.store, CHUNK, |bytes| bytes.copy_from_slice(&self.tail))?;
        self.chunks.try_push(chunk)?;
        self.tail.clear();
        Ok(())
    }
}

impl Write for Spool {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let bytes = &bytes[..bytes.len().min(CHUNK - self.tail.len())];
        self.tail.try_room(bytes.len()).map_err(|error| io::Error::other(Error::from(error)))?;
        self.tail.extend_from_slice(bytes);
        if self.tail.len() == CHUNK {
            self.seal().map_err(io::Error::other)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Read for Reader<'_> {
    #[inline]
    fn read(&mut self, target: &mut [u8]) -> io::Result<usize> {
        let (index, Spool { chunks, tail, .. }) = (self.offset / CHUNK, self.spool);
        let bytes = match (chunks.get(index), &mut self.latest) {
            (None, _) if index == chunks.len() => &tail[..],
            (None, _) => &[],
            (Some(_), Some((known, opened))) if *known == index => opened.bytes(),
            (Some(chunk), latest) => {
                let spare = &mut latest.take().and_then(|(_, opened)| opened.into_spare());
                latest.insert((index, chunk.open(spare).map_err(io::Error::other)?)).1.bytes()
            }
        };
        let count = bytes.get(self.offset % CHUNK..).unwrap_or_default().read(target)?;
        self.offset += count;
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Budget;

    #[test]
    fn bytes_read_back_from_any_offset_wherever_they_are() {
        let written = Vec::from_iter((0..4 * CHUNK + 77).map(|at| (at % 251) as u8));
        let budget = Budget::new(3 * CHUNK as u64);
        let store = Store::new(budget.clone(), vec![std::env::temp_dir()], true);
        let mut spool = Spool::new(store.clone());
        written.chunks(100_001).for_each(|part| spool.write_all(part).unwrap());
        assert_eq!((spool.count(), store.spilled_bytes()), (written.len(), 2 * CHUNK as u64));
        for offset in [0, 5, CHUNK, 3 * CHUNK - 1, written.len(), 9 * CHUNK] {
            let mut read = Vec::new();
            spool.reader(offset).read_to_end(&mut read).unwrap();
            assert!(read == written.get(offset..).unwrap_or_default(), "from {offset}");
        }
        drop(spool);
        assert_eq!(budget.used(), 0);
    }
}
