//! Keeps the objects that the JVM refers to by number. A number is never cast, and never reused.

use std::any::{Any, type_name};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::failure::{Failure, Result};

pub type Handle = i64;

type Table = BTreeMap<Handle, Arc<dyn Any + Send + Sync>>;

fn table() -> MutexGuard<'static, Table> {
    static TABLE: Mutex<Table> = Mutex::new(BTreeMap::new());
    TABLE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Returns a handle that was never used. It is never 0, which means "none".
pub fn fresh() -> Handle {
    static NEXT: AtomicI64 = AtomicI64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

pub fn insert<T: Any + Send + Sync>(object: T) -> Handle {
    insert_shared(Arc::new(object))
}

pub fn insert_shared<T: Any + Send + Sync>(object: Arc<T>) -> Handle {
    let handle = fresh();
    table().insert(handle, object);
    handle
}

/// The object stays alive for as long as the caller uses it, even if its handle is removed.
pub fn get<T: Any + Send + Sync>(handle: Handle) -> Result<Arc<T>> {
    let object = table().get(&handle).cloned();
    object.and_then(|object| object.downcast().ok()).ok_or_else(|| stale::<T>(handle))
}

/// Runs `work` on the object behind a handle to a `Mutex<T>`.
pub fn locked<T: Any + Send, R>(
    handle: Handle,
    work: impl FnOnce(&mut T) -> Result<R>,
) -> Result<R> {
    work(&mut *get::<Mutex<T>>(handle)?.lock().map_err(poisoned)?)
}

pub fn stale<T>(handle: Handle) -> Failure {
    Failure::new(format!("handle {handle} is closed, or is not a {}", type_name::<T>()))
}

pub fn remove(handle: Handle) {
    // Freeing gigabytes takes time, so it happens after the table is unlocked.
    let object = table().remove(&handle);
    drop(object);
}

pub fn count() -> usize {
    table().len()
}

/// Turns a poisoned lock into a failure.
pub fn poisoned<T>(_: PoisonError<T>) -> Failure {
    Failure::new("an earlier panic left this native object unusable")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_handle_gives_only_its_own_kind_and_only_until_removed() {
        let handle = insert(String::from("rows"));
        assert!(get::<u64>(handle).is_err());
        let in_use = get::<String>(handle).unwrap();
        remove(handle);
        remove(handle);
        assert_eq!(get::<String>(handle), Err(stale::<String>(handle)));
        assert_eq!(*in_use, "rows");
        assert_ne!(insert(0_u8), handle);
    }
}
