//! Makes the memory that is freed leave the process, where a container would still count it.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::c_void;
use std::ptr::null_mut;

use super::recycling::{self, Mapping};

/// Anything larger gets a mapping of its own. In a JVM, glibc does that only from 32 MiB on, and
/// keeps what is freed below that in an arena for each thread.
const LARGEST_FROM_MALLOC: usize = 1 << 20;
const SMALLEST_PAGE: usize = 4096;

/// A global allocator whose large allocations grow without a copy, cost nothing until they are
/// touched, and return to the kernel at once, unless [`Recycling`](super::Recycling) keeps them.
pub struct Allocator;

fn is_mapped(size: usize, layout: Layout) -> bool {
    size > LARGEST_FROM_MALLOC && layout.align() <= SMALLEST_PAGE
}

/// Maps `size` bytes, or reuses a freed mapping. Also returns how many of its first bytes may be
/// other than zero.
fn map(size: usize) -> (*mut u8, usize) {
    if let Some(freed) = recycling::take(size) {
        // SAFETY: it is a whole mapping, which is now ours alone.
        let resized = unsafe { resize(freed, size) };
        if !resized.is_null() {
            return (resized, freed.len.next_multiple_of(SMALLEST_PAGE).min(size));
        }
        // SAFETY: a mapping that cannot be resized stays as it was.
        unsafe { recycling::give(freed) };
    }
    let (access, flags) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: a new anonymous mapping overlaps nothing.
    (in_huge_pages(unsafe { libc::mmap(null_mut(), size, access, flags, -1, 0) }, size), 0)
}

/// # Safety
/// It must be a whole mapping, whose old address the caller gives up unless the result is null.
unsafe fn resize(Mapping { start, len }: Mapping, size: usize) -> *mut u8 {
    if len == size {
        return start.cast();
    }
    // SAFETY: the caller vouches for the mapping.
    in_huge_pages(unsafe { libc::mremap(start, len, size, libc::MREMAP_MAYMOVE) }, size)
}

fn in_huge_pages(mapping: *mut c_void, size: usize) -> *mut u8 {
    if mapping == libc::MAP_FAILED {
        return null_mut();
    }
    // SAFETY: the range is one mapping of ours, and this hint changes none of its contents.
    unsafe { libc::madvise(mapping, size, libc::MADV_HUGEPAGE) };
    mapping.cast()
}

// SAFETY: a block's layout alone says whether it is a mapping or the system's, so each goes back to
// where it came from. A mapping starts at a page, which is aligned enough.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match is_mapped(layout.size(), layout) {
            true => map(layout.size()).0,
            // SAFETY: the caller's promises are those that `System` needs.
            false => unsafe { System.alloc(layout) },
        }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        match is_mapped(layout.size(), layout) {
            true => {
                let (memory, used) = map(layout.size());
                // SAFETY: it has that many bytes, which is none if it is null.
                unsafe { memory.write_bytes(0, used) };
                memory
            }
            // SAFETY: as in `alloc`.
            false => unsafe { System.alloc_zeroed(layout) },
        }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        if is_mapped(layout.size(), layout) {
            // SAFETY: it is a whole mapping, which the caller no longer uses.
            unsafe { recycling::give(Mapping { start: memory.cast(), len: layout.size() }) };
        } else {
            // SAFETY: `System` allocated it with this layout.
            unsafe { System.dealloc(memory, layout) }
        }
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        match (is_mapped(layout.size(), layout), is_mapped(size, layout)) {
            // SAFETY: as in `dealloc`.
            (false, false) => unsafe { System.realloc(memory, layout, size) },
            // SAFETY: it is a whole mapping, and the caller gives up its old address.
            (true, true) => unsafe {
                resize(Mapping { start: memory.cast(), len: layout.size() }, size)
            },
            // SAFETY: the caller promises that `size` makes a valid layout. The new block is
            // another than the old, and both have the bytes that are copied.
            _ => unsafe {
                let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                if !moved.is_null() {
                    moved.copy_from_nonoverlapping(memory, size.min(layout.size()));
                    self.dealloc(memory, layout);
                }
                moved
            },
        }
    }
}

/// Returns to the kernel the free pages that `malloc` keeps, including those of the JVM.
pub fn release_free_pages() {
    #[cfg(all(target_env = "gnu", not(miri)))]
    // SAFETY: any thread may call it at any time, and it touches no block that is in use.
    unsafe {
        libc::malloc_trim(0);
    }
}

#[cfg(all(test, not(miri)))]
mod tests {
    use super::*;

    #[test]
    fn a_block_keeps_its_contents_as_it_grows_and_shrinks_across_the_threshold() {
        let layout = |size| Layout::from_size_align(size, 64).unwrap();
        let edge = LARGEST_FROM_MALLOC;
        let mut size = 3 * edge;
        // SAFETY: each call gets the block's latest address and layout, and no slice outlives that.
        unsafe {
            let mut block = Allocator.alloc_zeroed(layout(size));
            assert!(std::slice::from_raw_parts(block, size).iter().all(|&byte| byte == 0));
            for (mark, next) in (1..).zip([9 * edge + 5, edge + 1, edge, 100, 2 * edge]) {
                block.write_bytes(mark, size);
                block = Allocator.realloc(block, layout(size), next);
                let kept = std::slice::from_raw_parts(block, size.min(next));
                assert!(block.addr().is_multiple_of(64) && kept.iter().all(|&byte| byte == mark));
                size = next;
            }
            assert!(Allocator.realloc(block, layout(size), 1 << 60).is_null());
            Allocator.dealloc(block, layout(size));
        }
    }
}
