//! Tells from the time that iterations take whether a worker's disk holds it up.

use std::mem::take;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use firesteel_blocks::Reads;
use firesteel_numerics::waiting::Waiting;

/// Rounded copies are searched without bounds, and a little more slowly than true rows. So a pass
/// must take this many times as long as such a search for them to save time.
const LEAST_GAIN: f64 = 1.3;
/// The threads must also have waited for the disk during this share of it.
const LEAST_WAITING: f64 = 0.25;
/// A pass is slow if it takes this many times as long as one without copies.
const SLOW: f64 = 1.1;
/// Copies are given up after this many slow passes in a row. The pass that writes them often is one.
const MOST_SLOW_PASSES: u32 = 3;

/// The times are in seconds.
#[derive(Default)]
pub(super) struct Pace {
    /// How long a pass without bounds computes, by the most hopeful of the passes so far.
    searching: Option<f64>,
    /// How long the last pass without copies took.
    whole: f64,
    /// How long each thread waited for the disk in that pass.
    waiting: f64,
    slow_passes: u32,
    /// Holds the seconds, the bytes and the requests of all scattered reads.
    scattered: Mutex<[f64; 3]>,
    /// These two describe the scattered reads of the current pass.
    scattered_waiting: Waiting,
    has_scattered: AtomicBool,
}

impl Pace {
    /// Records a pass over whole blocks, in which all threads together have `waited` so long, and
    /// bounds left this `share` of the distances.
    pub(super) fn note_whole(&mut self, time: Duration, waited: Duration, share: f64) {
        self.whole = time.as_secs_f64();
        self.waiting = waited.as_secs_f64() / rayon::current_num_threads() as f64;
        let searching = (self.whole - self.waiting) / share.min(1.0);
        self.searching = Some(self.searching.map_or(searching, |known| known.min(searching)));
    }

    pub(super) fn note_rounded(&mut self, time: Duration) {
        let is_slow = time.as_secs_f64() > SLOW * self.whole;
        self.slow_passes = if is_slow { self.slow_passes + 1 } else { 0 };
        // Rows that were not read for long came without the disk, so they are in the page cache now.
        if take(&mut self.scattered_waiting).total().is_zero() & take(self.has_scattered.get_mut())
        {
            self.waiting = 0.0;
        }
    }

    /// Times the `work` of making some `reads`.
    pub(super) fn scattering<T>(&self, reads: &Reads, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = self.scattered_waiting.during(work);
        let more = [start.elapsed().as_secs_f64(), reads.bytes as f64, reads.count() as f64];
        let mut totals = self.scattered.lock().expect("adding does not panic");
        totals.iter_mut().zip(more).for_each(|(total, more)| *total += more);
        self.has_scattered.fetch_or(reads.count() > 0, Relaxed);
        result
    }

    /// Whether reading less would make the iterations faster.
    pub(super) fn favors_copies(&self) -> bool {
        self.searching.is_some_and(|searching| self.whole > LEAST_GAIN * searching)
            && self.waiting > LEAST_WAITING * self.whole
            && self.slow_passes < MOST_SLOW_PASSES
    }

    /// Returns how many bytes a thread could read in order during the time that one more request
    /// takes. A pass over whole blocks reads `spilled` bytes.
    pub(super) fn request_bytes(&self, spilled: u64) -> usize {
        let [seconds, bytes, requests] = *self.scattered.lock().expect("adding does not panic");
        let rate = spilled as f64 / self.whole / rayon::current_num_threads() as f64;
        // The cast makes zero of a negative number, and of the NaN before any request.
        ((seconds * rate - bytes) / requests) as u32 as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each pass is given as its time and each thread's waiting, in milliseconds. After the first,
    /// bounds leave 30% of the distances.
    fn after(passes: &[[u64; 2]]) -> Pace {
        let (mut pace, threads) = (Pace::default(), rayon::current_num_threads() as u32);
        for (turn, pass) in passes.iter().enumerate() {
            let [time, waited] = pass.map(Duration::from_millis);
            pace.note_whole(time, waited * threads, if turn == 0 { 1.0 } else { 0.3 });
        }
        pace
    }

    #[test]
    fn copies_are_for_fits_that_a_disk_holds_up() {
        assert!(after(&[[300, 200], [300, 250]]).favors_copies());
        // These have no pass, a page cache, a busy machine, and a search that is as slow as the disk.
        for passes in
            [&[][..], &[[100, 0], [40, 0]], &[[100, 0], [300, 9]], &[[300, 9], [300, 200]]]
        {
            assert!(!after(passes).favors_copies(), "{passes:?}");
        }
    }

    #[test]
    fn copies_end_once_true_rows_come_without_the_disk() {
        let mut pace = after(&[[300, 200]]);
        let verdicts = [true, false].map(|is_on_disk| {
            pace.scattered_waiting
                .during(|| is_on_disk.then(|| std::thread::sleep(Duration::from_millis(20))));
            *pace.has_scattered.get_mut() = true;
            pace.note_rounded(Duration::from_millis(100));
            pace.favors_copies()
        });
        assert_eq!(verdicts, [true, false]);
    }

    #[test]
    fn copies_that_keep_costing_time_are_given_up() {
        let mut pace = after(&[[300, 200]]);
        let verdicts = [400, 350, 200, 340, 340, 340].map(|time| {
            pace.note_rounded(Duration::from_millis(time));
            pace.favors_copies()
        });
        assert_eq!(verdicts, [true, true, true, true, true, false]);
    }
}
