//! Sparse sums, as lists of entries. Keys increase along a list, and no limb is zero.

use firesteel_numerics::grid::Grid;

/// One limb of one column's sum: a key that orders by column and then from the highest limb down,
/// and the limb.
pub(super) type Entry = [i64; 2];

const LIMB_BITS: u32 = 16;
const LIMB_MASK: i64 = (1 << LIMB_BITS) - 1;

#[inline(always)]
pub(super) fn column_and_limb(key: i64) -> (usize, usize) {
    ((key >> LIMB_BITS) as usize, (LIMB_MASK - (key & LIMB_MASK)) as usize)
}

/// The sum of each column's terms.
pub(super) fn of_terms(grid: &Grid, mut terms: Vec<(u32, f64)>) -> Vec<Entry> {
    radsort::sort_by_key(&mut terms, |(column, _)| *column);
    let (mut entries, mut sum) = (Vec::new(), vec![0; grid.limbs]);
    for terms in terms.chunk_by(|a, b| a.0 == b.0) {
        terms.iter().for_each(|&(_, term)| grid.add(term, &mut sum));
        for (limb, part) in sum.iter_mut().enumerate().rev().filter(|(_, part)| **part != 0) {
            let key = i64::from(terms[0].0) << LIMB_BITS | (LIMB_MASK - limb as i64);
            entries.push([key, std::mem::take(part)]);
        }
    }
    entries
}

/// The sum of two lists, which is quickest if `more` is the shorter.
pub(super) fn merge(mut known: &[Entry], more: &[Entry]) -> Vec<Entry> {
    let mut merged = Vec::with_capacity(known.len() + more.len());
    for &[key, mut sum] in more {
        let before = known.iter().take_while(|[other, _]| *other < key).count();
        if before > 0 {
            merged.extend_from_slice(&known[..before]);
        }
        known = &known[before..];
        if let [[other, part], rest @ ..] = known
            && *other == key
        {
            (sum, known) = (sum.wrapping_add(*part), rest);
        }
        if sum != 0 {
            merged.push([key, sum]);
        }
    }
    merged.extend_from_slice(known);
    merged
}
