//! Zeroed memory straight from the kernel: allocation can fail without aborting, and what is
//! freed leaves the process at once.

use memmap2::{MmapMut, MmapRaw};

use super::error::AllocationError;

const HUGE_PAGE: usize = 2 << 20;

/// Bytes that start at a page boundary.
pub struct Pages {
    map: MmapMut,
    len: usize,
}

impl Pages {
    /// `len` zeros, in huge pages where the system has them.
    pub fn zeroed(len: usize) -> Result<Self, AllocationError> {
        let bytes = Self::footprint(len);
        let map = MmapMut::map_anon(bytes).map_err(|_| AllocationError { bytes })?;
        // Faulting in small pages would cost more than filling them. It is only a hint.
        #[cfg(all(target_os = "linux", not(miri)))]
        if bytes.is_multiple_of(HUGE_PAGE) {
            let _ = map.advise(memmap2::Advice::HugePage);
        }
        Ok(Self { map, len })
    }

    /// Returns `len` bytes of any value, in the `spare` memory if that is large enough.
    pub fn reusing(spare: Option<Self>, len: usize) -> Result<Self, AllocationError> {
        match spare.filter(|spare| len <= spare.map.len()) {
            Some(spare) => Ok(Self { len, ..spare }),
            None => Self::zeroed(len),
        }
    }

    /// The bytes that `len` really takes: whole huge pages where that wastes little.
    pub fn footprint(len: usize) -> usize {
        let huge = len.next_multiple_of(HUGE_PAGE);
        if huge - len <= len / 8 { huge.max(1) } else { len }
    }

    /// Its contents.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.map[..self.len]
    }

    /// Its contents, for writing.
    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.map[..self.len]
    }
}

impl From<Pages> for MmapRaw {
    fn from(pages: Pages) -> Self {
        pages.map.into()
    }
}
