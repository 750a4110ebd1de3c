//! The terms of a sum of sparse rows.

use firesteel_blocks::Row;
use firesteel_numerics::memory::{self, AllocationError, TryGrow};

/// A column, and what a row adds to it.
pub type Term = (u32, f64);

/// Up to this many terms, the standard sort is the faster, and allocates nothing.
const FEW: usize = 64;

/// Appends the entries of `factor` times `row`, which has `columns` columns.
#[inline(always)]
pub fn append(
    terms: &mut Vec<Term>,
    row: Row,
    columns: usize,
    factor: f64,
) -> Result<(), AllocationError> {
    terms.try_room(if let Row::Sparse(indices, _) = row { indices.len() } else { columns })?;
    row.for_each(|column, x| terms.push((column as u32, factor * x)));
    Ok(())
}

/// A stable radix sort. The sorts of libraries abort when they cannot allocate their buffer.
pub fn sort_by_column(terms: &mut Vec<Term>) -> Result<(), AllocationError> {
    if terms.len() <= FEW {
        terms.sort_by_key(|term| term.0);
        return Ok(());
    }
    let mut sorted = memory::zeroed(terms.len())?;
    let used_bits = terms.iter().fold(0, |bits, term| bits | term.0);
    for shift in (0..u32::BITS).step_by(8).take_while(|shift| used_bits >> shift != 0) {
        let digit = |term: &Term| usize::from((term.0 >> shift) as u8);
        let (mut next, mut start) = ([0; 256], 0);
        terms.iter().for_each(|term| next[digit(term)] += 1);
        next.iter_mut().for_each(|count| start += std::mem::replace(count, start));
        for term in terms.iter() {
            sorted[next[digit(term)]] = *term;
            next[digit(term)] += 1;
        }
        std::mem::swap(terms, &mut sorted);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terms_of_one_column_keep_their_order() {
        for columns in [1, 200, 70_000, u32::MAX] {
            let term = |at: u32| ((at % 300).wrapping_mul(2_654_435_761) % columns, f64::from(at));
            let mut terms = Vec::from_iter((0..1000).map(term));
            let mut expected = terms.clone();
            expected.sort_by_key(|term| term.0);
            sort_by_column(&mut terms).unwrap();
            assert_eq!(terms, expected);
        }
    }
}
