use firesteel_numerics::memory::{self, AllocationError};
use rayon::prelude::*;

/// Applies `map` to each index below `count`, each as a task of its own. Rayon's `collect` would
/// abort where memory is refused.
pub fn map_in_parallel<T: Send, E: Send + From<AllocationError>>(
    count: usize,
    map: impl Fn(usize) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    let mut results = memory::collect((0..count).map(|_| None))?;
    let tasks = results.par_iter_mut().with_max_len(1).enumerate();
    tasks.try_for_each(|(at, result)| map(at).map(|mapped| *result = Some(mapped)))?;
    Ok(memory::collect(results.into_iter().flatten())?)
}
