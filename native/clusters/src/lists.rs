//! Sparse sums, as lists.

use firesteel_numerics::exact_sum::ExactSumFormat;
use firesteel_numerics::memory::{self, AllocationError, TryGrow};

use crate::terms::{self, Term};

/// The entries of one cluster's sum, by increasing column. Each is the column and then its limbs,
/// which are not all zero.
pub type List = Vec<i64>;

pub(crate) fn entry_len(format: &ExactSumFormat) -> usize {
    1 + format.limbs
}

/// Adds up the terms of each column.
pub(crate) fn of_terms(
    format: &ExactSumFormat,
    terms: Vec<Term>,
    columns: usize,
) -> Result<List, AllocationError> {
    let words = columns.div_ceil(64);
    if terms.len() < words / 4 {
        by_sorting(format, terms)
    } else {
        by_ranking(format, &terms, words)
    }
}

/// Marks the columns that occur in so many `words` of bits. The count of the marks before a column
/// then gives the position of its entry.
fn by_ranking(
    format: &ExactSumFormat,
    terms: &[Term],
    words: usize,
) -> Result<List, AllocationError> {
    let (len, mut marks) = (entry_len(format), memory::zeroed::<(u64, usize)>(words)?);
    terms.iter().for_each(|&(column, _)| marks[column as usize / 64].0 |= 1 << (column % 64));
    let mut entries = 0;
    for (bits, before) in &mut marks {
        *before = entries;
        entries += bits.count_ones() as usize;
    }
    let mut list: List = memory::zeroed(entries * len)?;
    for &(column, term) in terms {
        let (bits, before) = marks[column as usize / 64];
        let rank = before + (bits & !(u64::MAX << (column % 64))).count_ones() as usize;
        let entry = &mut list[rank * len..][..len];
        entry[0] = column.into();
        format.add(term, &mut entry[1..]);
    }
    let mut kept = 0;
    for start in (0..list.len()).step_by(len) {
        if !has_cancelled(&list[start..][..len]) {
            if kept < start {
                list.copy_within(start..start + len, kept);
            }
            kept += len;
        }
    }
    list.truncate(kept);
    Ok(list)
}

fn by_sorting(format: &ExactSumFormat, mut terms: Vec<Term>) -> Result<List, AllocationError> {
    terms::sort_by_column(&mut terms)?;
    let mut list = List::new();
    for terms in terms.chunk_by(|a, b| a.0 == b.0) {
        let start = list.len();
        list.try_resize(start + entry_len(format), 0)?;
        list[start] = terms[0].0.into();
        terms.iter().for_each(|&(_, term)| format.add(term, &mut list[start + 1..]));
        drop_if_zero(&mut list, start);
    }
    Ok(list)
}

/// Adds two lists. That is quickest if `more` is the shorter.
pub(crate) fn merge(
    format: &ExactSumFormat,
    known: &[i64],
    more: &[i64],
) -> Result<List, AllocationError> {
    let (len, mut merged) = (entry_len(format), memory::with_capacity(known.len() + more.len())?);
    let (mut copied, mut next) = (0, 0);
    for entry in more.chunks_exact(len) {
        while known.get(next).is_some_and(|&column| column < entry[0]) {
            next += len;
        }
        let is_known = known.get(next) == Some(&entry[0]);
        next += if is_known { len } else { 0 };
        merged.extend_from_slice(&known[copied..next]);
        copied = next;
        if is_known {
            let start = merged.len() - len;
            let limbs = merged[start..].iter_mut().zip(entry).skip(1);
            limbs.for_each(|(sum, part)| *sum = sum.wrapping_add(*part));
            drop_if_zero(&mut merged, start);
        } else {
            merged.extend_from_slice(entry);
        }
    }
    merged.extend_from_slice(&known[copied..]);
    Ok(merged)
}

/// Drops the last entry, which begins at `start`, if its terms have cancelled.
#[inline(always)]
fn drop_if_zero(list: &mut List, start: usize) {
    if has_cancelled(&list[start..]) {
        list.truncate(start);
    }
}

#[inline(always)]
fn has_cancelled(entry: &[i64]) -> bool {
    entry[1..].iter().fold(0, |bits, limb| bits | limb) == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranking_gives_the_list_that_sorting_does() {
        let format = ExactSumFormat::new(1e-3, 1e3, false, 2000);
        for columns in [1, 64, 65, 5000] {
            let term = |at: u32| (at.wrapping_mul(2_654_435_761) % columns, f64::from(at) / 7.0);
            let leaving = (0..1000).step_by(3).map(term).map(|(column, x)| (column, -x));
            let terms = Vec::from_iter((0..1000).map(term).chain(leaving));
            let ranked = by_ranking(&format, &terms, (columns as usize).div_ceil(64));
            assert_eq!(ranked, by_sorting(&format, terms));
        }
    }
}
