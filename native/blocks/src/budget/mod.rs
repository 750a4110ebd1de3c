//! Accounting for the native memory of one process.

#[cfg(test)]
mod tests;

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, RwLock, Weak};

use firesteel_numerics::memory::TryGrow;

use crate::Error;

/// Rows spill once this share of the budget is in use, which leaves room to work on them.
const ROWS_UP_TO: f64 = 0.7;
/// Caches cannot be evicted, so together they get no more than this share.
const CACHES_SHARE: f64 = 0.4;

/// A limit on native memory, shared by everything that runs in the process.
///
/// Work comes first, then the caches that speed it up. Rows make way for both, by moving to disk.
/// So do the smaller copies of spilled rows, but only after all rows.
/// A budget with [`Credit`] acts as if its limit were higher, and has it raised only as it fills.
pub struct Budget {
    ledger: Mutex<Ledger>,
    /// Holds the rows, and then the copies.
    evictable: Mutex<[Vec<Weak<dyn Evictable>>; 2]>,
    /// Threads that spill blocks share this lock, so whoever takes it alone waits for them all.
    writing: RwLock<()>,
    lender: OnceLock<Box<dyn Fn(u64, u64) + Send + Sync>>,
}

/// The limits that a lender expects to grant.
#[derive(Clone, Copy, Default)]
pub struct Credit {
    /// It grants this one for any purpose.
    pub unused: u64,
    /// It grants this one only for work that is needed, since others have to give something up.
    pub most: u64,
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
    Copies,
}

#[derive(Default)]
struct Ledger {
    limit: u64,
    credit: Credit,
    /// Holds the reserved bytes for each [`Purpose`].
    used: [u64; 4],
    peak: u64,
    /// The most that was reserved since the last [`Budget::shrink`].
    recent_peak: u64,
}

impl Ledger {
    fn total(&self) -> u64 {
        self.used.iter().sum()
    }

    fn pinned(&self) -> u64 {
        self.used[Purpose::Work as usize] + self.used[Purpose::Cache as usize]
    }

    /// Returns how many of the reserved bytes do not make way for `purpose`.
    fn in_the_way(&self, purpose: Purpose) -> u64 {
        match purpose {
            Purpose::Work | Purpose::Cache => self.pinned(),
            Purpose::Copies => self.pinned() + self.used[Purpose::Copies as usize],
            Purpose::Rows => self.total(),
        }
    }

    fn expected_limit(&self) -> u64 {
        self.limit.max(self.credit.unused)
    }

    fn room(&self, purpose: Purpose, is_needed: bool) -> u64 {
        let share = |fraction| (self.expected_limit() as f64 * fraction) as u64;
        let left = |limit: u64| limit.saturating_sub(self.in_the_way(purpose));
        let caches = self.used[Purpose::Cache as usize];
        match purpose {
            Purpose::Work if is_needed => left(self.limit.max(self.credit.most)),
            Purpose::Work | Purpose::Copies => left(self.expected_limit()),
            Purpose::Cache => {
                left(self.expected_limit()).min(share(CACHES_SHARE).saturating_sub(caches))
            }
            Purpose::Rows => left(share(ROWS_UP_TO)),
        }
    }

    fn add(&mut self, bytes: u64, purpose: Purpose) {
        self.used[purpose as usize] += bytes;
        self.recent_peak = self.recent_peak.max(self.total());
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
        Arc::new(Self {
            ledger,
            evictable: Mutex::default(),
            writing: RwLock::default(),
            lender: OnceLock::new(),
        })
    }

    /// Changes the limit. The next reservation spills the rows that exceed it.
    pub fn set_limit(&self, limit: u64) {
        lock(&self.ledger).limit = limit;
    }

    /// Changes the credit.
    pub fn set_credit(&self, credit: Credit) {
        lock(&self.ledger).credit = credit;
    }

    /// Names who honours the credit, unless that is known. `lender` gets the limit that is wanted
    /// and the one that is needed, and calls [`Budget::set_limit`] with what it grants.
    pub fn set_lender(&self, lender: impl Fn(u64, u64) + Send + Sync + 'static) {
        self.lender.get_or_init(|| Box::new(lender));
    }

    /// Lowers the limit to the most that was reserved since the last call, or else to `least`, and
    /// returns it.
    pub fn shrink(&self, least: u64) -> u64 {
        let mut ledger = lock(&self.ledger);
        ledger.limit = ledger.limit.min(ledger.recent_peak.max(least));
        ledger.recent_peak = ledger.total();
        ledger.limit
    }

    /// The limit in bytes, with the credit that serves any purpose.
    pub fn limit(&self) -> u64 {
        lock(&self.ledger).expected_limit()
    }

    /// Returns how many bytes are reserved now.
    pub fn used(&self) -> u64 {
        lock(&self.ledger).total()
    }

    /// Returns how many of the reserved bytes cannot move to disk.
    pub fn pinned(&self) -> u64 {
        lock(&self.ledger).pinned()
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
        self.take(bytes, Purpose::Work, true).map(|taken| self.make_room(taken)).transpose()
    }

    /// Reserves memory for work that can also go on without it, such as that of further threads.
    pub fn try_further_work(self: &Arc<Self>, bytes: u64) -> Option<Reservation> {
        self.make_room(self.take(bytes, Purpose::Work, false)?).ok()
    }

    /// The most that [`Budget::try_further_work`] would give now.
    pub fn room_for_work(&self) -> u64 {
        lock(&self.ledger).room(Purpose::Work, false)
    }

    /// Reserves memory that only saves time, if there is room.
    pub fn try_cache(self: &Arc<Self>, bytes: u64) -> Option<Reservation> {
        self.make_room(self.take(bytes, Purpose::Cache, false)?).ok()
    }

    /// The most that [`Budget::try_cache`] would give now.
    pub fn room_for_caches(&self) -> u64 {
        lock(&self.ledger).room(Purpose::Cache, false)
    }

    /// The most that copies of spilled rows could take now.
    pub fn room_for_copies(&self) -> u64 {
        lock(&self.ledger).room(Purpose::Copies, false)
    }

    pub(crate) fn try_copy(self: &Arc<Self>, bytes: u64) -> Option<Reservation> {
        self.make_room(self.take(bytes, Purpose::Copies, false)?).ok()
    }

    /// Counts memory that is needed for a moment, even beyond the limit.
    pub fn overdraw(self: &Arc<Self>, bytes: u64) -> Result<Reservation, Error> {
        lock(&self.ledger).add(bytes, Purpose::Work);
        let taken = Reservation { budget: Arc::clone(self), bytes, purpose: Purpose::Work };
        self.borrow(false);
        self.make_room(taken)
    }

    pub(crate) fn try_rows(self: &Arc<Self>, bytes: u64) -> Option<Reservation> {
        self.take(bytes, Purpose::Rows, false).inspect(|_| self.note_peak())
    }

    pub(crate) fn mark_evictable(
        &self,
        block: Weak<dyn Evictable>,
        is_copy: bool,
    ) -> Result<(), Error> {
        let evictable = &mut lock(&self.evictable)[usize::from(is_copy)];
        if evictable.len() == evictable.capacity() {
            evictable.retain(|block| block.strong_count() > 0);
        }
        Ok(evictable.try_push(block)?)
    }

    fn take(
        self: &Arc<Self>,
        bytes: u64,
        purpose: Purpose,
        is_needed: bool,
    ) -> Option<Reservation> {
        let mut ledger = lock(&self.ledger);
        if bytes > ledger.room(purpose, is_needed) {
            return None;
        }
        let is_on_credit = bytes > ledger.limit.saturating_sub(ledger.in_the_way(purpose));
        ledger.add(bytes, purpose);
        // What other threads reserve from here on is for them to borrow.
        let enough = ledger.in_the_way(purpose);
        drop(ledger);
        let taken = Reservation { budget: Arc::clone(self), bytes, purpose };
        self.borrow(is_on_credit && is_needed);
        let limit = lock(&self.ledger).limit;
        let fits = !is_on_credit || enough <= limit;
        fits.then_some(taken)
    }

    /// Asks for a limit that holds all that is reserved. The part that cannot spill `is_needed`, or
    /// only wanted like the rest.
    fn borrow(&self, is_needed: bool) {
        let ledger = lock(&self.ledger);
        let (wanted, needed) = (ledger.total(), if is_needed { ledger.pinned() } else { 0 });
        let is_worth_asking = is_needed || wanted.min(ledger.credit.unused) > ledger.limit;
        drop(ledger);
        if let Some(lend) = self.lender.get().filter(|_| is_worth_asking) {
            lend(wanted, needed);
        }
    }

    /// Spills anyone's rows until what has been `taken` is within the limit.
    fn make_room(&self, taken: Reservation) -> Result<Reservation, Error> {
        let is_over = || {
            let ledger = lock(&self.ledger);
            ledger.total() > ledger.limit
        };
        let next_victim = || {
            let [rows, copies] = &mut *lock(&self.evictable);
            let is_copy = rows.is_empty();
            Some((if is_copy { copies } else { rows }.pop_if(|_| is_over())?, is_copy))
        };
        while is_over() {
            let writing = self.writing.read();
            while let Some((victim, is_copy)) = next_victim() {
                if let Some(block) = victim.upgrade() {
                    block.evict().inspect_err(|_| drop(self.mark_evictable(victim, is_copy)))?;
                }
            }
            drop(writing);
            // Other threads may still be writing the last blocks, and put them back if they fail.
            let _alone = is_over().then(|| self.writing.write());
            if lock(&self.evictable).iter().all(Vec::is_empty) {
                break;
            }
        }
        self.note_peak();
        Ok(taken)
    }

    /// Bytes that another thread is still making room for are not in use yet.
    fn note_peak(&self) {
        let mut ledger = lock(&self.ledger);
        ledger.peak = ledger.peak.max(ledger.total().min(ledger.limit.max(ledger.pinned())));
    }
}

impl Reservation {
    /// How many bytes this holds.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Gives back all but `most` bytes.
    pub fn shrink_to(&mut self, most: u64) {
        let freed = self.bytes.saturating_sub(most);
        lock(&self.budget.ledger).used[self.purpose as usize] -= freed;
        self.bytes -= freed;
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
