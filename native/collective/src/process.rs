//! Looks at the process of a partner on the same host, for what shared memory cannot tell.

use std::fs;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Process {
    /// The process runs, is on another host, or is gone, which UCX finds by itself.
    #[default]
    Running,
    /// A signal or a debugger has stopped the process.
    Stopped,
    /// The process has ended but was not reaped, as in a container without an init process. UCX
    /// takes it for alive.
    Zombie,
}

impl Process {
    pub(crate) fn of(pid: u32) -> Self {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
        match status.split_once("\nState:\t").and_then(|(_, state)| state.chars().next()) {
            Some('T' | 't') => Self::Stopped,
            Some('Z') if status.contains("\nThreads:\t1\n") => Self::Zombie,
            _ => Self::Running,
        }
    }
}
