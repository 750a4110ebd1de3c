//! Finds each row's probabilities, in order to sum its moments or to count it.

use std::array::from_fn;

use firesteel_numerics::memory::TryGrow;
use firesteel_numerics::simd::{WIDE, Wide, WideSimd, with_simd};
use firesteel_rounds::{Answer, Cancel};
use firesteel_scan::{LocalRows, Span};

use crate::columns::Columns;
use crate::density::Density;
use crate::error::{Error, Result};
use crate::header::{self, HEADER};
use crate::truncation::{LEAST_COLUMNS, floor_cutoff};
use crate::weighted_moments::{SPAN_ROWS, WeightedMoments};

pub(crate) struct Expectation<'a> {
    pub densities: &'a [Density],
    pub rows: &'a LocalRows,
    pub cancel: &'a Cancel,
}

#[derive(Default)]
struct Scratch {
    columns: Columns,
    /// Holds each component's densities, as one vector for each group of rows.
    densities: Vec<Wide>,
    /// Holds for each group of rows the sum of the densities of all components.
    totals: Vec<Wide>,
    shares: Vec<Wide>,
}

impl Expectation<'_> {
    /// Returns the memory that a thread takes beside its answer.
    pub(crate) fn scratch_bytes(k: usize, columns: usize) -> u64 {
        (8 * SPAN_ROWS * (columns + 2 + 2 * k.next_multiple_of(WIDE))) as u64
    }

    /// Answers with the header and the `moments`. Nothing is left out: the `cutoffs` only tell
    /// which responsibilities to count.
    pub(crate) fn sum(&self, moments: &WeightedMoments, cutoffs: &[f64]) -> Result<Answer> {
        self.scan(HEADER + moments.len(), |span, sums, scratch| {
            let Scratch { columns, densities, totals, shares } = scratch;
            let (header, sums) = sums.split_at_mut(HEADER);
            let mut weights = [0.0; SPAN_ROWS];
            for (weight, index) in weights.iter_mut().zip(span.range.clone()) {
                *weight = span.rows.weight(index);
            }
            let kept = if span.rows.columns() < LEAST_COLUMNS {
                0
            } else {
                with_simd!(self.rows.isa, |simd| count_kept(simd, densities, totals, cutoffs))
            };
            header::add(header, span, totals.as_flattened(), kept);

            let groups = totals.len();
            shares.clear();
            shares.try_resize(self.densities.len().next_multiple_of(WIDE) * groups, [0.0; WIDE])?;
            with_simd!(self.rows.isa, |simd| {
                for (group, (total, weights)) in
                    totals.iter().zip(weights.as_chunks().0).enumerate()
                {
                    let scales = simd.wide_mul(*weights, from_fn(|lane| total[lane].recip()));
                    for index in 0..self.densities.len() {
                        let own = simd.wide_mul(densities[index * groups + group], scales);
                        let rows = &mut shares[(index / WIDE * groups + group) * WIDE..][..WIDE];
                        rows.iter_mut().zip(own).for_each(|(row, x)| row[index % WIDE] = x);
                    }
                }
                moments.add(simd, columns, shares, sums, self.cancel);
            });
            Ok(())
        })
    }

    /// Counts for each component the rows for which it is the most probable. Of two that tie, the
    /// first wins.
    pub(crate) fn count(&self) -> Result<Answer> {
        self.scan(self.densities.len(), |span, counts, Scratch { densities, totals, .. }| {
            let (densities, totals) = (densities.as_flattened(), totals.as_flattened());
            for (position, total) in totals[..span.range.len()].iter().enumerate() {
                let own = densities[position..].iter().step_by(totals.len());
                let shares = own.map(|density| density * total.recip()).enumerate();
                let best = shares.reduce(|best, next| if next.1 > best.1 { next } else { best });
                counts[best.map_or(0, |(index, _)| index)] += 1;
            }
            Ok(())
        })
    }

    /// Visits each span once its densities are known.
    fn scan(
        &self,
        sums: usize,
        visit: impl Fn(&Span, &mut [i64], &mut Scratch) -> Result<()> + Sync,
    ) -> Result<Answer> {
        let cache = &mut self.rows.cache::<()>(SPAN_ROWS, 0)?;
        self.rows.scan_cached(cache, sums, self.cancel, |span, _, answer, scratch| {
            with_simd!(self.rows.isa, |simd| self.measure(simd, span, scratch))?;
            visit(span, &mut answer.sums, scratch)
        })
    }

    #[inline(always)]
    fn measure<S: WideSimd>(&self, simd: S, span: &Span, scratch: &mut Scratch) -> Result<()> {
        let Scratch { columns, densities, totals, .. } = scratch;
        let groups = span.range.len().div_ceil(WIDE);
        columns.fill(span)?;
        densities.try_resize(self.densities.len() * groups, [0.0; WIDE])?;
        totals.clear();
        totals.try_resize(groups, [0.0; WIDE])?;
        let padding = span.range.len() - (groups - 1) * WIDE..;
        for (density, found) in self.densities.iter().zip(densities.chunks_mut(groups)) {
            self.cancel.check()?;
            for (found, group) in found.iter_mut().zip(columns.groups()) {
                *found = density.log_of(simd, group);
            }
            // In a loop of their own, the exponentials' long chains overlap.
            for found in &mut *found {
                *found = density.floored(simd, *found);
            }
            // The density at a row of zeros may be infinite where that of no real row is.
            found[groups - 1][padding.clone()].fill(1.0);
            totals.iter_mut().zip(&*found).for_each(|(sum, &x)| *sum = simd.wide_add(*sum, x));
        }
        let are_finite = totals.as_flattened().iter().all(|total| total.is_finite());
        if are_finite { Ok(()) } else { Err(Error::InfiniteDensity) }
    }
}

/// Estimates how many responsibilities a truncated round would keep.
#[inline(always)]
fn count_kept<S: WideSimd>(simd: S, densities: &[Wide], totals: &[Wide], cutoffs: &[f64]) -> usize {
    let (floor, mut kept) = (floor_cutoff(cutoffs), 0);
    for (own, &cutoff) in densities.chunks(totals.len()).zip(cutoffs) {
        for (&density, &total) in own.iter().zip(totals) {
            let above_floor = simd.wide_sub(density, [f64::EPSILON; WIDE]);
            kept +=
                simd.wide_at_most(simd.wide_mul(total, [cutoff; WIDE]), above_floor).count_ones();
        }
    }
    kept as usize
        + totals.as_flattened().iter().filter(|&total| floor * total <= f64::EPSILON).count()
}
