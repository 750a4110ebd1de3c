//! Sums the moments of one component at a time, over only the rows that are listed for it.

use firesteel_numerics::exact_sum::ExactSumFormat;
use firesteel_numerics::memory::{self, AllocationError, TryGrow};
use firesteel_numerics::simd::{WIDE, Wide, WideSimd};

use crate::density::HEIGHT;
use crate::gaussian::triangle;
use crate::padded_rows::PaddedRows;
use crate::weighted_moments::WeightedMoments;

/// Holds some rows of a span, and a value for each.
#[derive(Clone, Default)]
pub(crate) struct Shares {
    pub positions: Vec<u32>,
    pub values: Vec<f64>,
}

/// Says how integers hold the sums. They are ordered by component, with the floor last. Within a
/// component come groups of eight columns of the triangle, within those the rows from the group's
/// first column down, and within those the limbs.
pub(crate) struct ListedMoments<'a> {
    whole: &'a WeightedMoments,
    component_len: usize,
}

impl<'a> ListedMoments<'a> {
    pub(crate) fn new(whole: &'a WeightedMoments) -> Self {
        let rows: usize = panels(whole.columns).map(|(_, height)| height).sum();
        Self { whole, component_len: rows * whole.format.limbs * WIDE }
    }

    pub(crate) fn component_len(&self) -> usize {
        self.component_len
    }

    pub(crate) fn len(&self) -> usize {
        (self.whole.k + 1) * self.component_len
    }

    /// Adds to the `sums` of one component.
    #[inline(always)]
    pub(crate) fn add<S: WideSimd>(
        &self,
        simd: S,
        rows: &PaddedRows,
        Shares { positions, values }: &Shares,
        scaled: &mut Vec<Wide>,
        sums: &mut [i64],
    ) -> Result<(), AllocationError> {
        let WeightedMoments { columns, format, ref rounders, .. } = *self.whole;
        let mut sums = sums.as_chunks_mut::<WIDE>().0.chunks_exact_mut(format.limbs);
        scaled.try_resize(positions.len(), [0.0; WIDE])?;
        for (first, height) in panels(columns).filter(|_| !positions.is_empty()) {
            for ((scaled, &at), &share) in scaled.iter_mut().zip(positions).zip(values) {
                *scaled = simd.wide_mul(simd.widen_f64(rows.part(at, first, WIDE)), [share; WIDE]);
            }
            for top in (first..first + height).step_by(HEIGHT) {
                let mut tile = [[0.0; WIDE]; HEIGHT];
                for (&scaled, &at) in scaled.iter().zip(positions) {
                    for (sums, &x) in tile.iter_mut().zip(rows.part(at, top, HEIGHT)) {
                        *sums = simd.wide_mul_add([x; WIDE], scaled, *sums);
                    }
                }
                for (terms, limbs) in tile.into_iter().zip(&mut sums) {
                    ExactSumFormat::add_wide(simd, rounders, terms, limbs);
                }
            }
        }
        Ok(())
    }

    /// Returns `header` followed by `sums` in the order of [`WeightedMoments`], with the floor's
    /// sums added to each component's.
    pub(crate) fn rearranged(
        &self,
        header: &[i64],
        sums: &[i64],
    ) -> Result<Vec<i64>, AllocationError> {
        let WeightedMoments { k, columns, format, .. } = *self.whole;
        let mut all = memory::zeroed(header.len() + self.whole.len())?;
        let (head, target) = all.split_at_mut(header.len());
        head.copy_from_slice(header);
        let (target, floor) = (target.as_chunks_mut::<WIDE>().0, &sums[k * self.component_len..]);
        let rows = panels(columns)
            .flat_map(|(first, height)| (first..first + height).map(move |row| (first, row)));
        for (at, (first, row)) in rows.enumerate().filter(|(_, (_, row))| *row <= columns) {
            for index in 0..k {
                for column in first..(first + WIDE).min(row + 1) {
                    let limbs = &mut target[self.whole.start(index, triangle(row) + column)..];
                    for (limb, lanes) in limbs[..format.limbs].iter_mut().enumerate() {
                        let from = (at * format.limbs + limb) * WIDE + column - first;
                        lanes[index % WIDE] =
                            sums[index * self.component_len + from].wrapping_add(floor[from]);
                    }
                }
            }
        }
        Ok(all)
    }
}

/// Returns the first column of each group of eight, and the group's number of rows, rounded up to
/// whole tiles.
#[inline(always)]
fn panels(columns: usize) -> impl Iterator<Item = (usize, usize)> {
    let height = move |first: usize| (columns + 1 - first).next_multiple_of(HEIGHT);
    (0..=columns).step_by(WIDE).map(move |first| (first, height(first)))
}
