//! Zeroed memory straight from the kernel: allocation can fail without aborting, and what is
//! freed leaves the process at once.

use memmap2::MmapMut;

use crate::Error;

const HUGE_PAGE: usize = 2 << 20;

pub(crate) struct Pages {
    map: MmapMut,
    len: usize,
}

impl Pages {
    pub(crate) fn zeroed(len: usize) -> Result<Self, Error> {
        let bytes = Self::footprint(len);
        let map = MmapMut::map_anon(bytes).map_err(|source| Error::Allocation { bytes, source })?;
        // Faulting in small pages would cost more than the rest of loading. It is only a hint.
        #[cfg(all(target_os = "linux", not(miri)))]
        if bytes.is_multiple_of(HUGE_PAGE) {
            let _ = map.advise(memmap2::Advice::HugePage);
        }
        Ok(Self { map, len })
    }

    /// The bytes that `len` really takes: whole huge pages where that wastes little.
    pub(crate) fn footprint(len: usize) -> usize {
        let huge = len.next_multiple_of(HUGE_PAGE);
        if huge - len <= len / 8 { huge.max(1) } else { len }
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.map[..self.len]
    }

    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.map[..self.len]
    }
}
