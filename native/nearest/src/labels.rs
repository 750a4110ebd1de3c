//! Which rows of a span change their label.

use firesteel_numerics::memory;

use crate::error::Result;

/// A row's offset, and the label that it had.
pub type Move = (u32, u32);

/// A row's offset, and its label now.
pub(crate) type NewLabel = (u32, u32);

/// Sets labels, and returns those that changed. In a loop of its own, the cache misses overlap.
pub(crate) fn apply_labels(mut new_labels: Vec<NewLabel>, labels: &mut [u32]) -> Vec<Move> {
    new_labels.retain_mut(|(offset, label)| {
        std::mem::swap(label, &mut labels[*offset as usize]);
        *label != labels[*offset as usize]
    });
    new_labels
}

pub(crate) fn moves_between(before: &[u32], after: &[u32]) -> Result<Vec<Move>> {
    let changed = (0..).zip(before.iter().zip(after)).filter(|(_, (old, new))| old != new);
    Ok(memory::collect(changed.map(|(offset, (&old, _))| (offset, old)))?)
}

/// Runs `relabel`, and returns the moves that it made in `labels` together with its own result.
pub(crate) fn with_moves<T>(
    labels: &mut [u32],
    relabel: impl FnOnce(&mut [u32]) -> Result<T>,
) -> Result<(Vec<Move>, T)> {
    let before = memory::copied(labels)?;
    let result = relabel(labels)?;
    Ok((moves_between(&before, labels)?, result))
}
