//! Defines the memory that messages pass through.

use std::ptr::NonNull;

/// Lends memory to UCX. It is dropped only after the worker, and with it every request, is gone.
///
/// # Safety
/// Until the value is dropped, `region` is the same initialised, writable memory, which never moves
/// and which nothing else reads or writes.
pub unsafe trait Memory {
    /// Returns all of the memory.
    fn region(&mut self) -> NonNull<[u8]>;
}

// SAFETY: the elements stay in place when the vector moves, and UCX's owner never resizes it.
unsafe impl Memory for Vec<u8> {
    fn region(&mut self) -> NonNull<[u8]> {
        NonNull::from(&mut self[..])
    }
}
