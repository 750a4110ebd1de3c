//! Accounting for the native memory of one process.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock, Weak};

use firesteel_numerics::memory::TryGrow;

use crate::Error;

/// Rows spill once this share of the budget is in use, which leaves room to work on them.
const ROWS_UP_TO: f64 = 0.7;
/// Caches cannot be evicted, so together they get no more than this share.
const CACHES_SHARE: f64 = 0.4;

/// A limit on native memory, shared by everything that runs in the process.
///
/// Work comes first, then the caches that speed it up. Rows make way for both, by moving to disk.
pub struct Budget {
    ledger: Mutex<Ledger>,
    evictable: Mutex<Vec<Weak<dyn Evictable>>>,
    /// Threads that spill blocks share this lock, so whoever takes it alone waits for them all.
    writing: RwLock<()>,
}

/// Memory that can move to disk.
pub(crate) trait Evictable: Send + Sync {
    /// Writes the memory to disk. Its reservation ends when the last reader is done.
    fn evict(&self) -> Result<(), Error>;
}

#[derive(Clone, Copy)]
enum Purpose {
    Work,
    Cache,
    Rows,
}

#[derive(Default)]
struct Ledger {
    limit: u64,
    /// Holds the reserved bytes for each [`Purpose`].
    used: [u64; 3],
    peak: u64,
}

impl Ledger {
    fn total(&self) -> u64 {
        self.used.iter().sum()
    }

    fn room(&self, purpose: Purpose) -> u64 {
        let share = |fraction| (self.limit as f64 * fraction) as u64;
        let [work, caches, _] = self.used;
        let without_rows = self.limit.saturating_sub(work + caches);
        match purpose {
            Purpose::Work => without_rows,
            Purpose::Cache => without_rows.min(share(CACHES_SHARE).saturating_sub(caches)),
            Purpose::Rows => share(ROWS_UP_TO).saturating_sub(self.total()),
        }
    }
}

/// Bytes counted against a [`Budget`] until this is dropped.
pub struct Reservation {
    budget: Arc<Budget>,
    bytes: u64,
    purpose: Purpose,
}

impl Budget {
    /// A budget of `limit` bytes.
    pub fn new(limit: u64) -> Arc<Self> {
        let ledger = Mutex::new(Ledger { limit, ..Ledger::default() });
        Arc::new(Self { ledger, evictable: Mutex::default(), writing: RwLock::default() })
    }

    /// Changes the limit. The next reservation spills the rows that exceed it.
    pub fn set_limit(&self, limit: u64) {
        lock(&self.ledger).limit = limit;
    }

    /// The limit in bytes.
    pub fn limit(&self) -> u64 {
        lock(&self.ledger).limit
    }

    /// Returns how many bytes are reserved now.
    pub fn used(&self) -> u64 {
        lock(&self.ledger).total()
    }

    /// Returns how many of the reserved bytes cannot move to disk.
    pub fn pinned(&self) -> u64 {
        let [work, caches, _] = lock(&self.ledger).used;
        work + caches
    }

    /// Makes [`Budget::peak`] count from now.
    pub fn restart_peak(&self) {
        let mut ledger = lock(&self.ledger);
        ledger.peak = ledger.total();
    }

    /// The most bytes that were reserved at once.
    pub fn peak(&self) -> u64 {
        lock(&self.ledger).peak
    }

    /// Reserves memory for work. `None` if it would not fit even without any rows.
    pub fn try_work(self: &Arc<Self>, bytes: u64) -> Result<Option<Reservation>, Error> {
        self.take(bytes, Purpose::Work).map(|taken| self.make_room(taken)).transpose()
    }

    /// The most that [`Budget::try_work`] would give now.
    pub fn room_for_work(&self) -> u64 {
        lock(&self.ledger).room(Purpose::Work)
    }

    /// Reserves memory that only saves time, if there is room.
    pub fn try_cache(self: &Arc<Self>, bytes: u64) -> Option<Reservation> {
        self.make_room(self.take(bytes, Purpose::Cache)?).ok()
    }

    /// The most that [`Budget::try_cache`] would give now.
    pub fn room_for_caches(&self) -> u64 {
        lock(&self.ledger).room(Purpose::Cache)
    }

    /// Counts memory that is needed for a moment, even beyond the limit.
    pub fn overdraw(self: &Arc<Self>, bytes: u64) -> Result<Reservation, Error> {
        lock(&self.ledger).used[Purpose::Work as usize] += bytes;
        self.make_room(Reservation { budget: Arc::clone(self), bytes, purpose: Purpose::Work })
    }

    pub(crate) fn try_rows(self: &Arc<Self>, bytes: u64) -> Option<Reservation> {
        self.take(bytes, Purpose::Rows).inspect(|_| self.note_peak())
    }

    pub(crate) fn mark_evictable(&self, block: Weak<dyn Evictable>) -> Result<(), Error> {
        let mut evictable = lock(&self.evictable);
        if evictable.len() == evictable.capacity() {
            evictable.retain(|block| block.strong_count() > 0);
        }
        Ok(evictable.try_push(block)?)
    }

    fn take(self: &Arc<Self>, bytes: u64, purpose: Purpose) -> Option<Reservation> {
        let mut ledger = lock(&self.ledger);
        (bytes <= ledger.room(purpose)).then(|| {
            ledger.used[purpose as usize] += bytes;
            Reservation { budget: Arc::clone(self), bytes, purpose }
        })
    }

    /// Spills anyone's rows until what has been `taken` is within the limit.
    fn make_room(&self, taken: Reservation) -> Result<Reservation, Error> {
        let is_over = || self.used() > self.limit();
        let next_victim = || lock(&self.evictable).pop_if(|_| is_over());
        while is_over() {
            let writing = self.writing.read();
            while let Some(victim) = next_victim() {
                if let Some(block) = victim.upgrade() {
                    block.evict().inspect_err(|_| drop(self.mark_evictable(victim)))?;
                }
            }
            drop(writing);
            // Other threads may still be writing the last blocks, and put them back if they fail.
            let _alone = is_over().then(|| self.writing.write());
            if lock(&self.evictable).is_empty() {
                break;
            }
        }
        self.note_peak();
        Ok(taken)
    }

    /// Bytes that another thread is still making room for are not in use yet.
    fn note_peak(&self) {
        let mut ledger = lock(&self.ledger);
        let [work, caches, _] = ledger.used;
        ledger.peak = ledger.peak.max(ledger.total().min(ledger.limit.max(work + caches)));
    }
}

impl Reservation {
    /// How many bytes this holds.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        lock(&self.budget.ledger).used[self.purpose as usize] -= self.bytes;
    }
}

/// No lock in this crate guards a half-made change, so one fit's panic need not fail the others.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod spilling_tests {
    use std::sync::mpsc::{Receiver, Sender, channel};

    use super::*;

    /// Says when it is being written, and frees its memory only when it is told to.
    struct SlowBlock {
        memory: Mutex<Option<Reservation>>,
        started: Sender<()>,
        finish: Mutex<Receiver<()>>,
    }

    impl Evictable for SlowBlock {
        fn evict(&self) -> Result<(), Error> {
            self.started.send(()).unwrap();
            lock(&self.finish).recv().unwrap();
            *lock(&self.memory) = None;
            Ok(())
        }
    }

    #[test]
    fn two_threads_spill_at_once() {
        let (budget, (started, starts)) = (Budget::new(100), channel());
        let blocks = [(); 2].map(|()| {
            let (memory, (go, finish)) = (Mutex::new(budget.try_rows(30)), channel());
            let block =
                Arc::new(SlowBlock { memory, started: started.clone(), finish: finish.into() });
            budget.mark_evictable(Arc::<SlowBlock>::downgrade(&block)).unwrap();
            (block, go)
        });
        std::thread::scope(|scope| {
            let workers = [(); 2].map(|()| scope.spawn(|| budget.try_work(45).unwrap().unwrap()));
            let patience = std::time::Duration::from_secs(20);
            let have_started = [(); 2].map(|()| starts.recv_timeout(patience).is_ok());
            blocks.iter().for_each(|(_, go)| go.send(()).unwrap());
            let _reserved = workers.map(|worker| worker.join().unwrap());
            assert_eq!((have_started, budget.used()), ([true; 2], 90));
        });
    }
}
