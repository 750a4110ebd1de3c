//! The memory budget of this process.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock, RwLock};

use firesteel_blocks::{Budget, Reservation, Spool, Store};
use firesteel_numerics::memory::{self, Allocator};
use firesteel_scan::Refusal;
use jni::Env;
use jni::objects::{JObjectArray, JString};

use super::CLASS;
use crate::boundary::entry::entry_points;
use crate::boundary::failure::Result;
use crate::boundary::handles::poisoned;
use crate::boundary::java;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

/// All fits in this process share this budget. Each sets its limit when it arrives.
pub static BUDGET: LazyLock<Arc<Budget>> = LazyLock::new(|| Budget::new(0));

/// Where byte strings spill, and whether they are encrypted there.
static SPILLING: RwLock<(Vec<PathBuf>, bool)> = RwLock::new((Vec::new(), false));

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

entry_points!(
    fn setBudget(_: &mut Env, bytes: i64) -> Result<()> {
        BUDGET.set_limit(bytes.try_into()?);
        log::info!("the native memory budget is {} MiB", bytes >> 20);
        Ok(())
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
