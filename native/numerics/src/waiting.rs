//! Measures how long threads wait for the kernel, as they do for a disk.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// Adds up the waits of any number of threads.
#[derive(Default)]
pub struct Waiting {
    nanoseconds: AtomicU64,
}

impl Waiting {
    /// Adds the time for which this thread does not run during `work`. If it never goes to sleep,
    /// then it only lacked a free core, which does not count. Any use of a disk counts a little.
    pub fn during<T>(&self, work: impl FnOnce() -> T) -> T {
        let (start, (ran_before, before)) = (Instant::now(), usage());
        let result = work();
        let (ran, after) = usage();
        if after.ru_nvcsw > before.ru_nvcsw {
            let waited = start.elapsed().saturating_sub(ran.saturating_sub(ran_before));
            self.nanoseconds.fetch_add(waited.as_nanos() as u64, Relaxed);
        } else if after.ru_inblock > before.ru_inblock {
            self.nanoseconds.fetch_add(1, Relaxed);
        }
        result
    }

    /// Returns the sum.
    pub fn total(self) -> Duration {
        Duration::from_nanos(self.nanoseconds.into_inner())
    }
}

/// Returns how long this thread has run, and what else it has used.
fn usage() -> (Duration, libc::rusage) {
    // SAFETY: both structs hold only integers, and are valid places for the calls to write to.
    let (time, usage) = unsafe {
        let (mut time, mut usage): (libc::timespec, libc::rusage) = std::mem::zeroed();
        libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time);
        libc::getrusage(libc::RUSAGE_THREAD, &mut usage);
        (time, usage)
    };
    (Duration::new(time.tv_sec as u64, time.tv_nsec as u32), usage)
}

#[cfg(all(test, not(miri)))]
mod tests {
    use super::*;

    #[test]
    fn sleeping_counts() {
        let waiting = Waiting::default();
        waiting.during(|| std::thread::sleep(Duration::from_millis(50)));
        assert!(waiting.total() >= Duration::from_millis(25));
    }
}
