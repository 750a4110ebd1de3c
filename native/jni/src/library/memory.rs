//! The memory budget of this process.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock, RwLock};

use firesteel_blocks::{Budget, Credit, Reservation, Spool, Store};
use firesteel_numerics::memory::{self, Allocator};
use firesteel_scan::Refusal;
use jni::objects::{JLongArray, JObject, JObjectArray, JString, ReleaseMode};
use jni::{Env, jni_sig, jni_str};

use super::CLASS;
use crate::boundary::entry::entry_points;
use crate::boundary::failure::Result;
use crate::boundary::handles::{self, Handle, poisoned};
use crate::boundary::java;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

/// All fits in this process share this budget. Each sets its limit when it arrives.
pub static BUDGET: LazyLock<Arc<Budget>> = LazyLock::new(|| Budget::new(0));

/// Where byte strings spill, and whether they are encrypted there.
static SPILLING: RwLock<(Vec<PathBuf>, bool)> = RwLock::new((Vec::new(), false));

/// G1's regions are multiples of this size, and a large array begins one.
const SMALLEST_REGION: usize = 1 << 20;
const LONGEST_ARRAY_HEADER: usize = 24;

/// Reserves memory for work that has no rows. `purpose` names what does not fit in a refusal, and
/// must be a plural.
pub fn reserve(bytes: u64, purpose: &'static str) -> Result<Reservation> {
    let refusal = || Refusal { purpose, enough: BUDGET.pinned() + bytes, limit: BUDGET.limit() };
    Ok(BUDGET.try_work(bytes)?.ok_or_else(refusal)?)
}

/// Makes an empty spool. If it has nowhere to spill, it does not count against the budget.
pub fn new_spool() -> Result<Spool> {
    let (directories, encrypt) = SPILLING.read().map_err(poisoned)?.clone();
    let budget = if directories.is_empty() { Budget::new(u64::MAX) } else { BUDGET.clone() };
    Ok(Spool::new(Store::new(budget, directories, encrypt)))
}

pub fn paths(env: &mut Env, names: &JObjectArray<JString>) -> Result<Vec<PathBuf>> {
    java::each(env, names, |env, name: &JString| Ok(PathBuf::from(name.try_to_string(env)?)))
}

/// Lends `work` the heap's own bytes of an array that begins one of G1's regions. Anything else is
/// a copy, or an array that the collector may move.
fn in_place<T>(
    env: &Env,
    array: &JLongArray,
    may_move: bool,
    work: fn(&mut [u8]) -> T,
) -> Result<Option<T>> {
    // SAFETY: only the calling thread uses the array, and `work` does not call into the JVM.
    let values = unsafe { array.get_elements_critical(env, ReleaseMode::NoCopyBack)? };
    let (start, len) = (values.as_ptr().cast::<u8>(), 8 * values.len());
    if start.addr() % SMALLEST_REGION > LONGEST_ARRAY_HEADER {
        return Ok(None);
    }
    // Threads that wait too often for a critical section get an `OutOfMemoryError`.
    let _critical = may_move.then_some(values);
    // SAFETY: the reference keeps the array alive. The critical section keeps it in place, unless
    // the caller knows that the collector never moves it.
    Ok(Some(work(unsafe { std::slice::from_raw_parts_mut(start, len) })))
}

entry_points!(
    fn setBudget(_: &mut Env, bytes: i64, if_wanted: i64, if_needed: i64) -> Result<()> {
        BUDGET.set_limit(bytes.try_into()?);
        BUDGET.set_credit(Credit { unused: if_wanted.try_into()?, most: if_needed.try_into()? });
        let most = bytes.max(if_needed);
        log::debug!("the native memory budget is {} of at most {} MiB", bytes >> 20, most >> 20);
        Ok(())
    }

    fn setLender(env: &mut Env, lender: JObject) -> Result<()> {
        // A strong reference would keep its class loader for ever.
        let (jvm, lender) = (env.get_java_vm()?, env.new_weak_ref(lender)?);
        BUDGET.set_lender(move |wanted, needed| {
            let arguments = [(wanted as i64).into(), (needed as i64).into()];
            let called = jvm.attach_current_thread_for_scope(|env| {
                let Some(lender) = lender.upgrade_local(env)? else { return Ok(()) };
                env.call_method(&lender, jni_str!("lend"), jni_sig!("(JJ)V"), &arguments).map(drop)
            });
            // The budget goes on with what it has.
            if let Err(error) = called {
                log::warn!("the native memory budget cannot grow: {error}");
            }
        });
        Ok(())
    }

    fn shrinkBudget(_: &mut Env, least: i64) -> Result<i64> {
        Ok(BUDGET.shrink(least.try_into()?) as i64)
    }

    fn discardPages(env: &mut Env, zeros: JLongArray, may_move: bool) -> Result<i64> {
        Ok(in_place(env, &zeros, may_move, memory::discard)?.unwrap_or(0) as i64)
    }

    fn restorePages(env: &mut Env, zeros: JLongArray, may_move: bool) -> Result<()> {
        in_place(env, &zeros, may_move, memory::restore).map(drop)
    }

    fn reserveForPlan(_: &mut Env, bytes: i64) -> Result<Handle> {
        Ok(handles::insert(reserve(bytes.try_into()?, "the copies of the results")?))
    }

    fn spillBytesTo(
        env: &mut Env,
        directories: JObjectArray<JString>,
        encrypt: bool,
    ) -> Result<()> {
        *SPILLING.write().map_err(poisoned)? = (paths(env, &directories)?, encrypt);
        Ok(())
    }

    fn releaseFreePages(_: &mut Env) -> Result<()> {
        memory::release_free_pages();
        Ok(())
    }
);
