//! A block has consecutive rows that never change, and can move from memory to disk.

use std::sync::Arc;

use firesteel_numerics::memory::Pages;

use crate::layout::Layout;
use crate::spillable::{Opened, Spillable};
use crate::{Error, Rows};

/// Holds rows that are stored, hashed and spilled together.
pub struct Block {
    pub(crate) layout: Layout,
    pub(crate) contents: Arc<Spillable>,
}

/// Keeps a block's rows in memory while they are read.
pub struct OpenBlock {
    layout: Layout,
    contents: Opened,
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
