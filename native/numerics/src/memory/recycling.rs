//! Keeps a few freed mappings for the next round, which would otherwise fault all their pages in
//! again.

use std::ffi::c_void;
use std::sync::{Mutex, MutexGuard, PoisonError};

const SLOTS: usize = 16;

/// Whole anonymous mappings that nothing else refers to, oldest first.
static FREED: Mutex<Freed> = Mutex::new(Freed::new());

/// While this lives, so many more bytes of large blocks may stay in the process once freed.
pub struct Recycling {
    bytes: usize,
}

impl Recycling {
    /// Allows `bytes` more to be kept. The caller must have reserved that much of the budget.
    pub fn allow(bytes: usize) -> Self {
        freed().allowed += bytes;
        Self { bytes }
    }
}

impl Drop for Recycling {
    fn drop(&mut self) {
        let mut freed = freed();
        freed.allowed -= self.bytes;
        freed.make_room(0);
    }
}

#[derive(Clone, Copy)]
pub(super) struct Mapping {
    pub start: *mut c_void,
    pub len: usize,
}

// SAFETY: whoever holds a `Mapping` owns its pages, which belong to no thread.
unsafe impl Send for Mapping {}

/// A freed mapping of about `len` bytes, with its old contents.
pub(super) fn take(len: usize) -> Option<Mapping> {
    freed().take(len)
}

/// Keeps `mapping` if that is allowed, and otherwise unmaps it.
///
/// # Safety
/// It must be a whole anonymous mapping, which the caller no longer uses.
pub(super) unsafe fn give(mapping: Mapping) {
    if !freed().keep(mapping) {
        // SAFETY: the caller has given it up.
        unsafe { libc::munmap(mapping.start, mapping.len) };
    }
}

fn freed() -> MutexGuard<'static, Freed> {
    FREED.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Freed {
    allowed: usize,
    count: usize,
    mappings: [Mapping; SLOTS],
}

impl Freed {
    const fn new() -> Self {
        Self {
            allowed: 0,
            count: 0,
            mappings: [Mapping { start: std::ptr::null_mut(), len: 0 }; SLOTS],
        }
    }

    fn bytes(&self) -> usize {
        self.mappings[..self.count].iter().map(|mapping| mapping.len).sum()
    }

    fn take(&mut self, len: usize) -> Option<Mapping> {
        let gap = |at: &usize| self.mappings[*at].len.abs_diff(len);
        let nearest = (0..self.count).min_by_key(gap).filter(|at| gap(at) <= len / 4)?;
        Some(self.remove(nearest))
    }

    fn keep(&mut self, mapping: Mapping) -> bool {
        let fits = mapping.len <= self.allowed;
        if fits {
            self.make_room(mapping.len);
            self.mappings[self.count] = mapping;
            self.count += 1;
        }
        fits
    }

    fn make_room(&mut self, len: usize) {
        while self.count == SLOTS || self.bytes() + len > self.allowed {
            let oldest = self.remove(0);
            // SAFETY: `give` was promised a whole mapping, and only this list has known it since.
            unsafe { libc::munmap(oldest.start, oldest.len) };
        }
    }

    fn remove(&mut self, at: usize) -> Mapping {
        self.mappings[at..self.count].rotate_left(1);
        self.count -= 1;
        self.mappings[self.count]
    }
}

#[cfg(all(test, not(miri)))]
mod tests {
    use std::alloc::{GlobalAlloc, Layout};

    use super::super::Allocator;
    use super::*;

    #[test]
    fn freed_blocks_stay_only_within_the_allowance_and_come_back_as_zeros() {
        let layout = |mebibytes: usize| Layout::from_size_align(mebibytes << 20, 8).unwrap();
        // SAFETY: each block is written within its layout, and freed once with it.
        let soil = |size| unsafe {
            let block = Allocator.alloc_zeroed(layout(size));
            assert!(std::slice::from_raw_parts(block, size << 20).iter().all(|&byte| byte == 0));
            block.write_bytes(7, size << 20);
            Allocator.dealloc(block, layout(size));
        };
        let allowance = Recycling::allow(64 << 20);
        for size in [40, 40, 36, 44, 20, 70, 30] {
            soil(size);
            assert!((1..=64 << 20).contains(&freed().bytes()));
        }
        drop(allowance);
        soil(40);
        assert_eq!(freed().bytes(), 0);
    }
}
