//! Memory for what is kept of the rows. It comes in huge pages, since faulting in small ones and
//! walking their tables would cost as much as a search saves.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex};

use firesteel_numerics::memory::Pages;
use firesteel_numerics::simd::Lanes;
use memmap2::MmapRaw;

use crate::error::Result;

const LARGEST_CHUNK: usize = 32 << 20;

/// Cuts slabs from chunks. A chunk goes back to the kernel with the last of its slabs.
pub(crate) struct Arena {
    chunk_bytes: usize,
    /// Holds the latest chunk, and how many of its bytes have been given out.
    latest: Mutex<Option<(Arc<MmapRaw>, usize)>>,
}

/// A part of a chunk that its holder alone may use. It starts as zeros.
pub(crate) struct Slab {
    chunk: Arc<MmapRaw>,
    start: usize,
    len: usize,
}

impl Arena {
    /// Makes an arena from which about `bytes` will be taken in all.
    pub(crate) fn new(bytes: u64) -> Self {
        let chunk_bytes = (bytes.min(LARGEST_CHUNK as u64) as usize).next_power_of_two();
        Self { chunk_bytes, latest: Mutex::new(None) }
    }

    pub(crate) fn slab(&self, len: usize) -> Result<Slab> {
        let bytes = len * size_of::<Lanes>();
        let mut latest = self.latest.lock().expect("nothing here panics");
        let (chunk, start) = match latest.take() {
            Some((chunk, used)) if bytes <= chunk.len() - used => (chunk, used),
            _ => (Arc::new(Pages::zeroed(bytes.max(self.chunk_bytes))?.into()), 0),
        };
        *latest = Some((Arc::clone(&chunk), start + bytes));
        Ok(Slab { chunk, start, len })
    }
}

impl Slab {
    fn first(&self) -> *mut Lanes {
        self.chunk.as_mut_ptr().wrapping_add(self.start).cast()
    }
}

impl Deref for Slab {
    type Target = [Lanes];

    #[inline(always)]
    fn deref(&self) -> &[Lanes] {
        // SAFETY: the arena gave this part of the chunk to no other slab, and `chunk` keeps it
        // mapped. It lies whole vectors from the start of a page, and any bits are a vector.
        unsafe { std::slice::from_raw_parts(self.first(), self.len) }
    }
}

impl DerefMut for Slab {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [Lanes] {
        // SAFETY: as in `deref`, and the slab is borrowed exclusively.
        unsafe { std::slice::from_raw_parts_mut(self.first(), self.len) }
    }
}
