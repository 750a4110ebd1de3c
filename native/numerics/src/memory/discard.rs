//! Gives the kernel back the pages of memory that stays allocated.

use std::ffi::c_void;

/// Takes the whole pages within `zeros` out of the process, and returns how many bytes have gone.
/// They still read as zeros, and come back only when they are written to.
pub fn discard(zeros: &mut [u8]) -> usize {
    let (start, len) = whole_pages(zeros);
    let mut states = vec![1; len / page_bytes()];
    // SAFETY: the pages lie within `zeros`, which is ours alone, and any contents are valid bytes.
    // `states` has a byte for each of them.
    let succeeded = unsafe {
        // This splits a huge page at once. A control group would go on counting all of it.
        libc::madvise(start, len, libc::MADV_FREE);
        // The kernel refills a huge page that is partly there, unless it spans two mappings. Any
        // advice makes the pages a mapping of their own, and this one can be taken back.
        libc::madvise(start, len, libc::MADV_DONTDUMP) == 0
            && libc::madvise(start, len, libc::MADV_DONTNEED) == 0
            && libc::mincore(start, len, states.as_mut_ptr()) == 0
    };
    // Shared memory stays, although the calls succeed.
    if succeeded && states.iter().all(|state| state & 1 == 0) { len } else { 0 }
}

/// Makes what [`discard`] was given ordinary memory again, without touching it.
pub fn restore(zeros: &mut [u8]) {
    let (start, len) = whole_pages(zeros);
    // SAFETY: the pages lie within `zeros`, and this changes none of their contents.
    unsafe { libc::madvise(start, len, libc::MADV_DODUMP) };
}

fn whole_pages(bytes: &mut [u8]) -> (*mut c_void, usize) {
    let skipped = bytes.as_ptr().align_offset(page_bytes()).min(bytes.len());
    let len = (bytes.len() - skipped) / page_bytes() * page_bytes();
    (bytes[skipped..].as_mut_ptr().cast(), len)
}

fn page_bytes() -> usize {
    // SAFETY: it only reads a constant of the system.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

#[cfg(all(test, target_arch = "x86_64", not(miri)))]
mod tests {
    use super::super::Pages;
    use super::*;

    const HUGE_PAGE: usize = 2 << 20;

    #[test]
    fn whole_pages_go_and_no_huge_page_brings_them_back() {
        let mut pages = Pages::zeroed(2 * HUGE_PAGE).unwrap();
        let start = pages.bytes().as_ptr().align_offset(HUGE_PAGE);
        let huge = &mut pages.bytes_mut()[start..][..HUGE_PAGE];
        huge.fill(7);
        let gone = 4096..HUGE_PAGE - 4096;
        assert_eq!(discard(&mut huge[16..HUGE_PAGE - 48]), gone.len());

        // MADV_COLLAPSE does at once what the kernel would do in the background.
        let (start, mut states) = (huge.as_mut_ptr().cast(), [0; HUGE_PAGE / 4096]);
        // SAFETY: the pages are ours and keep their contents, and `states` has a byte for each.
        unsafe {
            libc::madvise(start, HUGE_PAGE, 25);
            libc::mincore(start, HUGE_PAGE, states.as_mut_ptr());
        }
        assert_eq!(states.iter().filter(|&state| state & 1 == 1).count(), 2);
        assert!(huge.iter().enumerate().all(|(at, &byte)| (byte == 0) == gone.contains(&at)));
    }

    #[test]
    fn shared_pages_do_not_count_as_gone() {
        let (len, access) = (1 << 16, libc::PROT_READ | libc::PROT_WRITE);
        let flags = libc::MAP_SHARED | libc::MAP_ANONYMOUS;
        // SAFETY: a new mapping overlaps nothing, and this one is never unmapped.
        let shared = unsafe {
            let start = libc::mmap(std::ptr::null_mut(), len, access, flags, -1, 0);
            assert_ne!(start, libc::MAP_FAILED);
            std::slice::from_raw_parts_mut(start.cast(), len)
        };
        shared.fill(0);
        assert_eq!(discard(shared), 0);
    }
}
