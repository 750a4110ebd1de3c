//! A block has consecutive rows that never change, and can move from memory to disk.

use std::ops::Range;
use std::sync::Arc;

use firesteel_numerics::memory::{Pages, TryGrow};

use crate::layout::Layout;
use crate::spillable::{Opened, Spillable};
use crate::{Error, Rows};

/// A read takes whole pages of the kernel's cache, so on average it is this much longer than asked.
const PAGE: usize = 4096;
/// A typical disk delivers this many bytes in the time that one more request takes it.
const USUAL_REQUEST_BYTES: usize = 32 << 10;

/// Holds rows that are stored, hashed and spilled together.
pub struct Block {
    pub(crate) layout: Layout,
    pub(crate) contents: Arc<Spillable>,
}

/// Keeps a block's rows in memory while they are read.
pub struct OpenBlock {
    pub(crate) layout: Layout,
    pub(crate) contents: Opened,
}

/// The runs of consecutive rows in which some rows of a block are best read.
pub struct Reads {
    pub(crate) runs: Vec<Range<usize>>,
    /// The disk is expected to deliver this many bytes for them.
    pub bytes: usize,
}

impl Reads {
    /// Counts the requests to the disk.
    pub fn count(&self) -> usize {
        self.runs.len()
    }

    /// Returns where the runs lie in a block whose rows have so many bytes.
    pub(crate) fn parts(&self, row_bytes: usize) -> impl Iterator<Item = Range<usize>> + Clone {
        self.runs.iter().map(move |run| run.start * row_bytes..run.end * row_bytes)
    }
}

impl Block {
    /// Counts its rows.
    pub fn row_count(&self) -> usize {
        self.layout.rows
    }

    /// Tells whether [`Rows::decoded`] needs its buffer.
    pub fn is_coded(&self) -> bool {
        self.layout.is_coded()
    }

    /// Returns the memory that it takes while open.
    pub fn bytes(&self) -> usize {
        Pages::footprint(self.layout.bytes())
    }

    /// Tells whether it is on disk. It then stays there.
    pub fn is_spilled(&self) -> bool {
        self.contents.is_spilled()
    }

    /// Lets the disk fetch a spilled block while the caller works on another.
    pub fn read_ahead(&self) {
        self.contents.read_ahead();
    }

    /// Makes the rows readable. For a spilled block the caller accounts for [`Block::bytes`].
    pub fn open(&self) -> Result<OpenBlock, Error> {
        self.open_reusing(&mut None)
    }

    /// Does what [`Block::open`] does, but reads a spilled block into the `spare` memory.
    pub fn open_reusing(&self, spare: &mut Option<Pages>) -> Result<OpenBlock, Error> {
        Ok(OpenBlock { layout: self.layout, contents: self.contents.open(spare)? })
    }

    /// Does what [`Block::open`] does, for a caller that looks only at the rows with these rising
    /// `indices`. The others may be blank.
    pub fn open_rows(&self, indices: impl Iterator<Item = usize>) -> Result<OpenBlock, Error> {
        let Some(row_bytes) = self.layout.row_bytes().filter(|_| self.is_spilled()) else {
            return self.open();
        };
        let reads = self.reads_for(indices, USUAL_REQUEST_BYTES)?;
        let mut pages = Pages::zeroed(self.layout.bytes())?;
        let parts = reads.parts(row_bytes).chain([self.layout.tail()]);
        self.contents.read_parts(parts, pages.bytes_mut())?;
        Ok(OpenBlock { layout: self.layout, contents: Opened::FromDisk(pages) })
    }

    /// Plans to read the rows with these rising `indices`, from a disk on which a request takes as
    /// long as `request_bytes` do. A gap that costs less than a request is read too.
    pub fn reads_for(
        &self,
        indices: impl Iterator<Item = usize>,
        request_bytes: usize,
    ) -> Result<Reads, Error> {
        let row_bytes = self.layout.bytes().div_ceil(self.layout.rows);
        let mut runs: Vec<Range<usize>> = Vec::new();
        for index in indices {
            match runs.last_mut() {
                Some(run) if index.saturating_sub(run.end) * row_bytes <= PAGE + request_bytes => {
                    run.end = index + 1
                }
                _ => runs.try_push(index..index + 1)?,
            }
        }
        Ok(Reads { bytes: runs.iter().map(|run| run.len() * row_bytes + PAGE).sum(), runs })
    }
}

impl OpenBlock {
    /// Returns the rows of the block.
    pub fn rows(&self) -> Rows<'_> {
        self.layout.read(self.contents.bytes())
    }

    /// Tells whether this is a private copy read from disk.
    pub fn was_spilled(&self) -> bool {
        matches!(self.contents, Opened::FromDisk(_))
    }

    /// Gives up the memory of a copy from disk, for the next one. Fresh pages would cost as much as
    /// reading it.
    pub fn into_spare(self) -> Option<Pages> {
        self.contents.into_spare()
    }
}
