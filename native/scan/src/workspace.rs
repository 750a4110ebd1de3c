//! The memory that a worker's rounds cannot do without, and the threads that it has room for.

use std::ops::Add;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use firesteel_blocks::{Budget, Reservation};
use firesteel_numerics::memory::{self, Recycling};
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::{Error, Refusal};

/// Another executor's largest block may take this much more to read than this one's.
const BLOCKS_DIFFER_BY: u64 = 16 << 20;
/// Up to this much of the memory that a round frees is kept for the next, if that is a small share
/// of the budget.
const MOST_RECYCLED: u64 = 64 << 20;

/// The most bytes that answering a round and advancing the plan take, with the plan itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Need {
    /// These bytes are needed once, however many threads there are.
    pub shared: u64,
    /// Each thread needs this many bytes more.
    pub per_thread: u64,
}

impl Add for Need {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { shared: self.shared + other.shared, per_thread: self.per_thread + other.per_thread }
    }
}

/// A worker's reservation. It lasts from round to round, so that nothing else takes its room.
pub struct Workspace {
    budget: Arc<Budget>,
    held: Mutex<Option<Held>>,
}

struct Held {
    /// Holds the need that was asked for, and how many threads the caller's pool had.
    asked: (Need, usize),
    /// The rounds run on this pool if the budget has room only for fewer threads.
    smaller_pool: Option<Arc<ThreadPool>>,
    _reservations: Vec<Reservation>,
    _recycling: Option<(Recycling, Reservation)>,
}

impl Workspace {
    pub(crate) fn new(budget: Arc<Budget>) -> Self {
        Self { budget, held: Mutex::new(None) }
    }

    /// Holds `need` from now on, for as many of the current pool's threads as there is room for.
    /// `purpose` names what does not fit in a refusal, and must be a plural.
    pub fn reserve(&self, need: Need, purpose: &'static str) -> Result<(), Error> {
        let (mut held, asked) = (self.lock(), (need, rayon::current_num_threads()));
        if held.as_ref().is_some_and(|held| held.asked == asked) {
            return Ok(());
        }
        *held = None;
        let least = need.shared + need.per_thread;
        let Some(first) = self.budget.try_work(least)? else {
            let enough = self.budget.pinned() + least + BLOCKS_DIFFER_BY;
            return Err(Refusal { purpose, enough, limit: self.budget.limit() }.into());
        };
        // Further threads leave half of the room for caches, which save more time.
        let more =
            (self.budget.room_for_work() / 2 / need.per_thread.max(1)).min(asked.1 as u64 - 1);
        let further = (0..more).map_while(|_| self.budget.try_further_work(need.per_thread));
        let _reservations: Vec<_> = [first].into_iter().chain(further).collect();
        let threads = _reservations.len() as u64;
        // What loading or an earlier phase has freed may not suit what is allocated next.
        if self.budget.peak() > self.budget.limit() / 2 {
            memory::release_free_pages();
        }
        let smaller_pool = (threads < asked.1 as u64).then(|| pool_of(threads as usize));
        let (smaller_pool, _recycling) = (smaller_pool.transpose()?, self.recycling(need));
        *held = Some(Held { asked, smaller_pool, _reservations, _recycling });
        Ok(())
    }

    /// Runs `work` on the current pool, or on a smaller one if the reservation is for fewer
    /// threads.
    pub fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let smaller_pool = self.lock().as_ref().and_then(|held| held.smaller_pool.clone());
        match smaller_pool {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }

    fn recycling(&self, need: Need) -> Option<(Recycling, Reservation)> {
        let bytes = need.shared.min(MOST_RECYCLED);
        let is_small = bytes <= self.budget.limit() / 16;
        let room = is_small.then(|| self.budget.try_cache(bytes)).flatten()?;
        Some((Recycling::allow(bytes as usize), room))
    }

    fn lock(&self) -> MutexGuard<'_, Option<Held>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn pool_of(threads: usize) -> Result<Arc<ThreadPool>, Error> {
    let builder = ThreadPoolBuilder::new().num_threads(threads);
    Ok(Arc::new(builder.thread_name(|index| format!("firesteel-{index}")).build()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    const NEED: Need = Need { shared: 1000, per_thread: 100 };

    fn threads_within(budget: &Arc<Budget>) -> Result<(usize, u64), Error> {
        let workspace = Workspace::new(Arc::clone(budget));
        pool_of(4)?.install(|| {
            workspace.reserve(NEED, "the tests")?;
            Ok((workspace.run(rayon::current_num_threads), budget.used()))
        })
    }

    #[test]
    fn a_small_budget_gets_fewer_threads() {
        let found = [1100, 1300, 1699, 9000].map(|it| threads_within(&Budget::new(it)).unwrap());
        assert_eq!(found, [(1, 1100), (2, 1200), (3, 1300), (4, 1400)]);
    }

    #[test]
    fn credit_that_is_not_honoured_only_costs_threads() {
        let budget = Budget::new(1200);
        budget.set_credit(firesteel_blocks::Credit { unused: 9000, most: 9000 });
        assert_eq!(threads_within(&budget).unwrap(), (2, 1200));
    }

    #[test]
    fn a_refusal_names_a_budget_that_is_enough_beside_other_work() {
        let budget = Budget::new(100 << 20);
        let _other = budget.try_work((100 << 20) - 1099).unwrap();
        let Err(Error::OverBudget(Refusal { enough, .. })) = threads_within(&budget) else {
            panic!()
        };
        budget.set_limit(enough);
        assert!(threads_within(&budget).is_ok());
    }
}
