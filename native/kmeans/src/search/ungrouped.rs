//! Tracking with one lower bound per row.

use super::bounds::ROUND_DOWN;
use super::by_row::RUN_ROWS;
use super::kernel::{Ahead, Found};
use super::neighbours::Neighbours;
use super::screen::Chosen;
use super::{Bounds, Scratch, Screen};
use crate::simd::{LANES, with_simd};

impl Screen<'_> {
    /// Each row meets every centre. Returns how many distances that took.
    pub(super) fn meet_everyone(
        &self,
        chosen: Chosen,
        bounds: &mut Bounds,
        scratch: &mut Scratch,
    ) -> usize {
        let prefetches = self.prefetches_per_run();
        for [run, next] in chosen.runs(RUN_ROWS) {
            self.pack_panels(run, scratch);
            let ahead = &mut Ahead::over(next, self.centres.columns(), prefetches);
            self.scan_panels(run.offsets.len(), &self.everyone, scratch, ahead);
            self.settle(run, (&self.everyone, f32::INFINITY), &scratch.found, bounds);
        }
        chosen.offsets.len() * self.everyone.len()
    }

    /// Rows of one cluster that are near their centre meet only its neighbours.
    pub(super) fn meet_neighbours(
        &self,
        chosen: Chosen,
        neighbours: &Neighbours,
        bounds: &mut Bounds,
        scratch: &mut Scratch,
    ) -> usize {
        // Sorting by cluster breaks up the stream of rows, which pays only if it spares most.
        let sample = chosen
            .offsets
            .iter()
            .step_by(chosen.offsets.len() / 32 + 1)
            .map(|&offset| offset as usize);
        let is_near =
            |&at: &usize| 2.0 * bounds.upper[at] < neighbours.extremes(bounds.labels[at])[1];
        if 3 * sample.clone().filter(is_near).count() <= 2 * sample.count() {
            return self.meet_everyone(chosen, bounds, scratch);
        }

        // A counting sort by label. Rows beyond the neighbours' reach, and then rows that are sure
        // of their centre after all, go last.
        let far = self.everyone.len();
        let mut ends = vec![0u32; far + 2];
        let classify = |&offset: &u32| {
            let (label, upper) = (bounds.labels[offset as usize], bounds.upper[offset as usize]);
            let [nearest, furthest] = neighbours.extremes(label);
            let pick = std::hint::select_unpredictable;
            let class = pick(
                2.0 * upper < nearest,
                far as u32 + 1,
                pick(2.0 * upper < furthest, label, far as u32),
            );
            ends[class as usize] += 1;
            class
        };
        let classes: Vec<_> = chosen.offsets.iter().map(classify).collect();
        let mut total = 0;
        ends.iter_mut().for_each(|end| total += std::mem::replace(end, total));
        let mut sorted = vec![0; classes.len()];
        for (&class, &offset) in classes.iter().zip(chosen.offsets) {
            sorted[ends[class as usize] as usize] = offset;
            ends[class as usize] += 1;
        }

        let mut others = sorted[ends[far - 1] as usize..ends[far] as usize].to_vec();
        let (mut start, mut distances) = (0, 0);
        for (label, &end) in (0..).zip(&ends[..far]) {
            for offsets in
                sorted[std::mem::replace(&mut start, end as usize)..end as usize].chunks(RUN_ROWS)
            {
                // Floats that are not negative order as their bits do.
                let radius =
                    offsets.iter().map(|&offset| bounds.upper[offset as usize].to_bits()).max();
                let near = neighbours.within(label, 2.0 * f32::from_bits(radius.unwrap_or(0)));
                if offsets.len() * far < LANES * near.0.len() {
                    others.extend(offsets);
                    continue;
                }
                let run = Chosen { offsets, ..chosen };
                self.pack_panels(run, scratch);
                self.scan_panels(offsets.len(), near.0, scratch, &mut Ahead::idle());
                self.settle(run, near, &scratch.found, bounds);
                distances += offsets.len() * near.0.len();
            }
        }
        distances + self.meet_everyone(Chosen { offsets: &others, ..chosen }, bounds, scratch)
    }

    /// Sets the labels and bounds of rows that met `centres`. No other centre is within `gap` of a
    /// row's earlier one.
    fn settle(
        &self,
        run: Chosen,
        (centres, gap): (&[u32], f32),
        found: &[Found],
        bounds: &mut Bounds,
    ) {
        let margins = self.frame.margins;
        with_simd!(
            self.isa,
            |_simd| for (offsets, found) in run.offsets.chunks(LANES).zip(found) {
                let uppers = margins.uppers(&found.best, &found.squared_norms);
                let lowers = margins.lowers(&found.second, &found.squared_norms);
                for (lane, &offset) in offsets.iter().enumerate() {
                    let (at, upper) = (offset as usize, uppers[lane]);
                    let unmet = (gap - bounds.upper[at]) * ROUND_DOWN;
                    let lower = if unmet < lowers[lane] { unmet } else { lowers[lane] };
                    (bounds.labels[at], bounds.upper[at], bounds.lower[at]) = if upper < lower {
                        (centres[found.position[lane] as usize], upper, lower)
                    } else {
                        let (label, upper) = self.decide(
                            (run.rows, run.first + at),
                            &mut (0..self.panel_count()),
                            upper,
                        );
                        (label, upper, 0.0)
                    };
                }
            }
        );
    }
}
