//! Watching a partner on the same host.

use std::fs;

/// Whether the process has ended but its parent has not reaped it, as in a container without an
/// init process. Over shared memory, UCX takes such a partner for alive.
pub(crate) fn is_zombie(pid: u32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/status"))
        .is_ok_and(|status| status.contains("\nState:\tZ") && status.contains("\nThreads:\t1\n"))
}
