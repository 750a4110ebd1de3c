//! Sparse sums, as lists of entries. A list is *compact* if its keys increase and no part is zero.

/// One limb of one column's sum: a key that orders by column and then from the highest limb down,
/// and the limb.
pub(super) type Entry = [i64; 2];

const LIMB_BITS: u32 = 16;
const LIMB_MASK: i64 = (1 << LIMB_BITS) - 1;

#[inline(always)]
pub(super) fn key(column: usize, limb: usize) -> i64 {
    (column as i64) << LIMB_BITS | (LIMB_MASK - limb as i64)
}

#[inline(always)]
pub(super) fn column_and_limb(key: i64) -> (usize, usize) {
    ((key >> LIMB_BITS) as usize, (LIMB_MASK - (key & LIMB_MASK)) as usize)
}

/// The sum of a `compact` list and `more`, whose keys are in order but may repeat.
pub(super) fn merge(mut compact: &[Entry], more: &[Entry]) -> Vec<Entry> {
    let mut merged = Vec::with_capacity(compact.len() + more.len().min(compact.len()));
    for same in more.chunk_by(|[a, _], [b, _]| a == b) {
        let key = same[0][0];
        let before = compact.iter().take_while(|[other, _]| *other < key).count();
        if before > 0 {
            merged.extend_from_slice(&compact[..before]);
        }
        let (known, rest) = match &compact[before..] {
            [[other, part], rest @ ..] if *other == key => (*part, rest),
            rest => (0, rest),
        };
        compact = rest;
        let sum = same.iter().fold(known, |sum, [_, part]| sum.wrapping_add(*part));
        if sum != 0 {
            merged.push([key, sum]);
        }
    }
    merged.extend_from_slice(compact);
    merged
}
