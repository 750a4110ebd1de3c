//! Runs an iteration that leaves out negligible responsibilities.
//!
//! MLlib adds ε to every density. That part of a responsibility is the same for all components, so
//! it is summed once, as if for a further component: the floor.

use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::simd::{LANES, Simd, WIDE, Wide, with_pairs, with_simd};
use firesteel_rounds::{Answer, Cancel};
use firesteel_scan::{LocalRows, Span, map_in_parallel};

use crate::density::Density;
use crate::density_bounds::DensityBounds;
use crate::error::{Error, Result};
use crate::gaussian::Gaussian;
use crate::header::{self, HEADER};
use crate::listed_moments::{ListedMoments, Shares};
use crate::padded_rows::PaddedRows;
use crate::quantized::{Grid, QuantizedRows};
use crate::truncation::floor_cutoff;
use crate::weighted_moments::SPAN_ROWS;

const LOG_EPSILON: f64 = -52.0 * std::f64::consts::LN_2;

pub(crate) struct Truncated<'a> {
    densities: &'a [Density],
    grid: Grid,
    screens: Vec<DensityBounds>,
    log_cutoffs: Vec<f64>,
    floor_cutoff: f64,
    cancel: &'a Cancel,
}

#[derive(Default)]
struct Scratch {
    rows: PaddedRows,
    quantized: QuantizedRows,
    /// Holds for each component the estimates from which its density at each row is bounded.
    estimates: Vec<[f32; LANES]>,
    /// Holds a list for each component, and one for the floor. The values turn from logarithms of
    /// densities into densities, and then into shares.
    lists: Vec<Shares>,
    vectors: Vec<Wide>,
}

impl<'a> Truncated<'a> {
    /// Returns the memory that a thread takes beside its answer.
    pub(crate) fn scratch_bytes(k: usize, columns: usize) -> u64 {
        let own = (k + 1) * (16 * SPAN_ROWS + 128) + size_of::<Wide>() * SPAN_ROWS.max(columns);
        PaddedRows::bytes(SPAN_ROWS, columns)
            + QuantizedRows::bytes(SPAN_ROWS, columns)
            + own as u64
    }

    pub(crate) fn new(
        gaussians: &[Gaussian],
        densities: &'a [Density],
        cutoffs: &[f64],
        cancel: &'a Cancel,
    ) -> Result<Self> {
        let grid = Grid::of(gaussians, gaussians[0].mean.len())?;
        let screens = map_in_parallel(densities.len(), |at| -> Result<DensityBounds> {
            cancel.check()?;
            Ok(DensityBounds::new(&densities[at], &grid)?)
        })?;
        let log_cutoffs = memory::collect(cutoffs.iter().map(|&it| libm::log(it)))?;
        Ok(Self {
            densities,
            grid,
            screens,
            log_cutoffs,
            floor_cutoff: floor_cutoff(cutoffs),
            cancel,
        })
    }

    /// Gives the same answer as a full round, up to rounding.
    pub(crate) fn sum(&self, rows: &LocalRows, moments: &ListedMoments) -> Result<Answer> {
        let (cache, len) = (&mut rows.cache::<()>(SPAN_ROWS, 0)?, HEADER + moments.len());
        let listed = rows.scan_cached(cache, len, self.cancel, |span, _, answer, scratch| {
            let (header, sums) = answer.sums.split_at_mut(HEADER);
            with_pairs!(rows.isa, |simd| self.screen(simd, span, scratch))?;
            with_simd!(rows.isa, |simd| self.measure(simd, scratch))?;
            with_simd!(rows.isa, |simd| self.share_out(simd, span, &mut scratch.lists, header))?;
            let Scratch { rows: padded, lists, vectors, .. } = scratch;
            for (shares, sums) in lists.iter().zip(sums.chunks_mut(moments.component_len())) {
                self.cancel.check()?;
                with_simd!(rows.isa, |simd| moments.add(simd, padded, shares, vectors, sums))?;
            }
            Ok::<_, Error>(())
        })?;
        let (header, sums) = listed.sums.split_at(HEADER);
        Ok(Answer { sums: moments.rearranged(header, sums)?, records: Vec::new() })
    }

    /// Lists the rows that may not be negligible for each component.
    #[inline(always)]
    fn screen<S: Simd>(&self, simd: S, span: &Span, scratch: &mut Scratch) -> Result<()> {
        let Scratch { rows, quantized, estimates, lists, .. } = scratch;
        rows.fill(span)?;
        quantized.fill(simd, rows, &self.grid)?;
        let (count, k) = (rows.count(), self.screens.len());
        let (groups, lengths, errors) =
            (count.div_ceil(LANES), &quantized.lengths[..count], &quantized.errors[..count]);
        estimates.try_resize(k * groups, [0.0; LANES])?;
        lists.try_resize(k + 1, Shares::default())?;
        let leaders = &mut [LOG_EPSILON; SPAN_ROWS][..count];
        for (screen, estimates) in self.screens.iter().zip(estimates.chunks_mut(groups)) {
            self.cancel.check()?;
            screen.estimate(simd, quantized, estimates);
            let estimates = &estimates.as_flattened()[..count];
            for at in 0..count {
                let (lower, _) = screen.bounds(estimates[at], lengths[at], errors[at]);
                leaders[at] = if lower > leaders[at] { lower } else { leaders[at] };
            }
        }
        let are_negligible = &mut [false; SPAN_ROWS][..count];
        for (index, estimates) in estimates.chunks(groups).enumerate() {
            let (screen, cutoff) = (&self.screens[index], self.log_cutoffs[index]);
            let estimates = &estimates.as_flattened()[..count];
            for at in 0..count {
                let (_, upper) = screen.bounds(estimates[at], lengths[at], errors[at]);
                are_negligible[at] = upper < leaders[at] + cutoff;
            }
            let (positions, mut len) = (&mut lists[index].positions, 0);
            positions.try_resize(count, 0)?;
            for (is_negligible, at) in are_negligible.iter().zip(0..) {
                positions[len] = at;
                len += usize::from(!is_negligible);
            }
            positions.truncate(len);
        }
        Ok(())
    }

    /// Finds the logarithms of the listed densities, and keeps those that are not negligible beside
    /// their row's largest. So what the screen let through changes no result.
    #[inline(always)]
    fn measure<S: Simd>(&self, simd: S, scratch: &mut Scratch) -> Result<()> {
        let Scratch { rows, lists, vectors: group, .. } = scratch;
        let (columns, mut leaders) = (self.grid.origin.len(), [LOG_EPSILON; SPAN_ROWS]);
        group.try_resize(columns, [0.0; WIDE])?;
        for (density, Shares { positions, values }) in self.densities.iter().zip(&mut *lists) {
            self.cancel.check()?;
            values.clear();
            values.try_room(positions.len())?;
            for positions in positions.chunks(WIDE) {
                for (lane, &at) in positions.iter().enumerate() {
                    for (vector, &x) in group.iter_mut().zip(rows.part(at, 0, columns)) {
                        vector[lane % WIDE] = x;
                    }
                }
                for (&at, log) in positions.iter().zip(density.log_of(simd, group)) {
                    leaders[at as usize] = leaders[at as usize].max(log + density.log_weight);
                    values.push(log);
                }
            }
        }
        for ((density, cutoff), list) in self.densities.iter().zip(&self.log_cutoffs).zip(lists) {
            let mut len = 0;
            for next in 0..list.positions.len() {
                let (at, log) = (list.positions[next], list.values[next]);
                (list.positions[len], list.values[len]) = (at, log);
                let is_negligible = log + density.log_weight < leaders[at as usize] + cutoff;
                len += usize::from(!is_negligible);
            }
            list.positions.truncate(len);
            list.values.truncate(len);
        }
        Ok(())
    }

    /// Divides each row's weight among the components and the floor, and fills in the `header`.
    #[inline(always)]
    fn share_out<S: Simd>(
        &self,
        simd: S,
        span: &Span,
        lists: &mut [Shares],
        header: &mut [i64],
    ) -> Result<()> {
        let (floor, own) = lists.split_last_mut().expect("the floor has a list");
        let mut totals = [own.len() as f64 * f64::EPSILON; SPAN_ROWS];
        for (density, Shares { positions, values }) in self.densities.iter().zip(&mut *own) {
            for (positions, values) in positions.chunks(WIDE).zip(values.chunks_mut(WIDE)) {
                let found = density.floored(simd, simd.widen_f64(values));
                for ((&at, value), found) in positions.iter().zip(values).zip(found) {
                    // What rounding takes from a density beside ε is lost to MLlib too.
                    *value = found - f64::EPSILON;
                    totals[at as usize] += *value;
                }
            }
        }
        let totals = &totals[..span.range.len()];
        if !totals.iter().all(|total| total.is_finite()) {
            return Err(Error::InfiniteDensity);
        }
        floor.positions.clear();
        floor.values.clear();
        let mut scales = [0.0; SPAN_ROWS];
        for (at, (total, index)) in totals.iter().zip(span.range.clone()).enumerate() {
            scales[at] = span.rows.weight(index) * total.recip();
            if f64::EPSILON >= self.floor_cutoff * total {
                floor.positions.try_push(at as u32)?;
                floor.values.try_push(f64::EPSILON)?;
            }
        }
        let mut kept = 0;
        for Shares { positions, values } in lists {
            kept += positions.len();
            values.iter_mut().zip(positions).for_each(|(value, at)| *value *= scales[*at as usize]);
        }
        header::add(header, span, totals, kept);
        Ok(())
    }
}
