//! Scores of quantized rows against quantized centers: against all of them in micro-tiles, or a
//! chosen few.

use bytemuck::cast_slice;

use firesteel_numerics::simd::{Fold, Isa, LANES, Lanes, Simd, with_pairs};

use super::points::QuantizedRows;
use crate::centers::Centers;
use crate::dense::frame::Frame;
use crate::dense::kernel::{MicroTile, PADDING, micro_kernel};
use crate::dense::packed::{Encoding, Packer};
use crate::dense::packed_centers::PackedCenters;
use crate::dense::prefetcher::Prefetcher;
use crate::domain::Domain;
use crate::error::Result;

/// This many rows are scored against all centers together.
pub(crate) const MICRO_TILE_ROWS: usize = 8;

/// The centers as 16-bit integers, laid out both for single scores and for micro-tiles.
pub(crate) struct QuantizedCenters {
    isa: Isa,
    centers: PackedCenters,
}

impl QuantizedCenters {
    pub(crate) fn new(isa: Isa, frame: &Frame, domain: &Domain, centers: &Centers) -> Result<Self> {
        let encoding = Encoding { columns: centers.columns(), is_quantized: true };
        let packer = Packer { isa, encoding, frame };
        let packed = PackedCenters::new(packer, domain, centers).with_points(packer, centers)?;
        Ok(Self { isa, centers: packed.with_panels(packer, centers, None)? })
    }

    pub(crate) fn encoding(&self) -> Encoding {
        self.centers.encoding
    }

    pub(crate) fn step(&self, center: u32) -> f32 {
        self.centers.packed.steps[center as usize]
    }

    pub(crate) fn panel_count(&self) -> usize {
        self.centers.packed.steps.len().div_ceil(LANES)
    }

    /// The score of row `at` against one center.
    #[inline(always)]
    pub(crate) fn score<S: Simd>(
        &self,
        simd: S,
        rows: &QuantizedRows,
        at: usize,
        center: usize,
    ) -> f32 {
        let [terms] = self.centers.packed.score_terms(simd, rows.get(at), [center]);
        Fold::Sum.of(simd, terms)
    }

    /// The scores of row `at` against up to sixteen centers, and [`PADDING`] in the other lanes.
    #[inline(always)]
    pub(crate) fn score_some<S: Simd>(
        &self,
        simd: S,
        rows: &QuantizedRows,
        at: usize,
        chosen: &[u32],
    ) -> Lanes {
        let mut terms = [simd.splat(PADDING / LANES as f32); LANES];
        let (twos, last) = chosen.as_chunks::<2>();
        for (terms, &[a, b]) in terms.as_chunks_mut::<2>().0.iter_mut().zip(twos) {
            *terms = self.centers.packed.score_terms(simd, rows.get(at), [a as usize, b as usize]);
        }
        if let [center] = *last {
            [terms[chosen.len() - 1]] =
                self.centers.packed.score_terms(simd, rows.get(at), [center as usize]);
        }
        Fold::Sum.of_each(simd, &mut terms)
    }

    /// Scores up to [`MICRO_TILE_ROWS`] rows against every panel. Each row's scores lie together.
    pub(crate) fn score_all(&self, rows: &QuantizedRows, chosen: &[u32], scores: &mut [Lanes]) {
        with_pairs!(self.isa, |simd| self.score_all_with(simd, rows, chosen, scores));
    }

    #[inline(always)]
    fn score_all_with<S: Simd>(
        &self,
        simd: S,
        rows: &QuantizedRows,
        chosen: &[u32],
        scores: &mut [Lanes],
    ) {
        let count = self.panel_count();
        if S::MANY_REGISTERS {
            for panel in (0..count - 1).step_by(2) {
                self.score_micro_tile::<S, MICRO_TILE_ROWS, 2>(simd, rows, chosen, panel, scores);
            }
            if count % 2 == 1 {
                self.score_micro_tile::<S, MICRO_TILE_ROWS, 1>(
                    simd,
                    rows,
                    chosen,
                    count - 1,
                    scores,
                );
            }
        } else {
            for panel in 0..count {
                for (chosen, scores) in chosen.chunks(4).zip(scores.chunks_mut(4 * count)) {
                    self.score_micro_tile::<S, 4, 1>(simd, rows, chosen, panel, scores);
                }
            }
        }
    }

    #[inline(always)]
    fn score_micro_tile<S: Simd, const ROWS: usize, const PANELS: usize>(
        &self,
        simd: S,
        rows: &QuantizedRows,
        chosen: &[u32],
        first_panel: usize,
        scores: &mut [Lanes],
    ) {
        let mut points =
            MicroTile { words: [&[]; ROWS], steps: [0.0; ROWS], squared_norms: [0.0; ROWS] };
        for row in 0..ROWS {
            let at = chosen[row.min(chosen.len() - 1)] as usize;
            points.words[row] = &cast_slice(rows.pairs(at))[..self.centers.encoding.words()];
            (points.steps[row], points.squared_norms[row]) =
                (rows.steps[at], rows.squared_norms[at]);
        }
        let (panels, count) =
            (self.centers.panels(first_panel..first_panel + PANELS), self.panel_count());
        let micro_tile =
            micro_kernel::<S, true, ROWS, PANELS>(simd, &points, panels, &mut Prefetcher::idle());
        for row in 0..ROWS {
            for panel in 0..PANELS {
                scores[row * count + first_panel + panel] = simd.store(micro_tile[row][panel]);
            }
        }
    }
}
