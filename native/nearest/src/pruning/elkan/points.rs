//! Points quantized to 16-bit integers, and how far that can move a distance.

use std::ops::Range;

use firesteel_blocks::Rows;
use firesteel_numerics::memory;
use firesteel_numerics::simd::{Lanes, SHORTS, with_simd};

use crate::arena::{Arena, Slab};
use crate::centers::Centers;
use crate::dense::error_bounds::{ErrorBounds, ROUNDINGS_OF_PAIRS};

use crate::dense::packed::{Packer, PackingBuffers, QuantizedPoint};
use crate::dense::quantize::{QUANTIZED_LENGTH, SHORTEST, relative_displacement};
use crate::domain::Domain;
use crate::error::Result;

/// Points in the frame, each as integers times a step of its own.
pub(crate) struct QuantizedRows {
    /// Each lane holds two columns.
    pairs: Slab,
    /// Each point fills this many vectors.
    pub width: usize,
    pub steps: Vec<f32>,
    /// These are the norms after quantizing, and not the true ones.
    pub squared_norms: Vec<f32>,
}

impl QuantizedRows {
    pub(crate) fn bytes_each(columns: usize) -> usize {
        2 * columns.next_multiple_of(SHORTS) + 8
    }

    pub(crate) fn new(
        Packer { isa, encoding, frame }: Packer,
        arena: &Arena,
        rows: &Rows,
        span: Range<usize>,
    ) -> Result<Self> {
        let (count, width) = (span.len(), encoding.vectors());
        let mut pairs = arena.slab(count * width)?;
        let (mut steps, mut squared_norms) =
            (memory::with_capacity(count)?, memory::with_capacity(count)?);
        let packing = &mut PackingBuffers::default();
        packing.prepare(encoding, rows, false)?;
        with_simd!(isa, |simd| for (index, pairs) in span.zip(pairs.chunks_mut(width)) {
            let (step, squared_norm) = encoding.pack(simd, frame, rows, index, pairs, packing);
            steps.push(step);
            squared_norms.push(squared_norm);
        });
        Ok(Self { pairs, width, steps, squared_norms })
    }

    #[inline(always)]
    pub(crate) fn get(&self, point: usize) -> QuantizedPoint<'_> {
        QuantizedPoint {
            pairs: self.pairs(point),
            step: self.steps[point],
            squared_norm: self.squared_norms[point],
        }
    }

    #[inline(always)]
    pub(crate) fn pairs(&self, point: usize) -> &[Lanes] {
        &self.pairs[point * self.width..][..self.width]
    }
}

/// Turns the score of two quantized points into bounds on the distance of the true ones.
#[derive(Clone, Copy)]
pub(crate) struct QuantizationErrors {
    errors: ErrorBounds,
    /// The share of its length by which quantizing can move a point.
    share: f32,
    /// Whether the error of MLlib's own distance is absolute, which [`RowErrors::relative_bounds`]
    /// needs.
    has_relative_bounds: bool,
}

/// The [`QuantizationErrors`] of one row, with everything filled in that depends on the row alone.
#[derive(Clone, Copy)]
pub(crate) struct RowErrors {
    errors: ErrorBounds,
    error: f32,
    /// Bounds how far quantizing has moved the row and a center of the same length, together.
    displacement: f32,
    /// A center is longer than the row by at most their distance, so it can move by this share of
    /// that distance more.
    share: f32,
    /// The length of the row, or infinity if there are no relative bounds.
    length: f32,
}

impl QuantizationErrors {
    pub(crate) fn new(domain: &Domain, centers: &Centers) -> Self {
        Self {
            errors: ErrorBounds::new(domain, centers, ROUNDINGS_OF_PAIRS),
            share: relative_displacement(domain.space.columns),
            has_relative_bounds: !domain.space.has_sparse_rows,
        }
    }

    #[inline(always)]
    pub(crate) fn of_row(&self, points: &QuantizedRows, at: usize) -> RowErrors {
        let Self { errors, share, has_relative_bounds } = *self;
        let length =
            if has_relative_bounds { QUANTIZED_LENGTH * points.steps[at] } else { f32::INFINITY };
        let displacement = 2.0 * share * QUANTIZED_LENGTH * points.steps[at] + SHORTEST;
        RowErrors {
            errors,
            error: errors.error(points.squared_norms[at]),
            displacement,
            share,
            length,
        }
    }
}

impl RowErrors {
    #[inline(always)]
    pub(crate) fn upper(&self, score: f32) -> f32 {
        (self.errors.upper(score, self.error) + self.displacement) * (1.0 + self.share)
    }

    /// Bounds the squared distance to a center with this `step`, apart from a term that is the same
    /// for all centers. Where centers lie near the origin, that term is most of the error.
    pub(crate) fn relative_bounds(&self, score: f32, step: f32) -> [f32; 2] {
        let [lower, upper] = [ErrorBounds::lower, ErrorBounds::upper]
            .map(|bound| bound(&self.errors, score, self.error));
        let moved = self.share * QUANTIZED_LENGTH * step;
        let error = moved * (2.0 * (self.length + upper) + moved);
        [lower * lower - error, upper * upper + error]
    }

    /// Returns a lower bound on the true distance, which may be negative.
    #[inline(always)]
    pub(crate) fn lower(&self, score: f32) -> f32 {
        self.errors.lower(score, self.error) * (1.0 - self.share) - self.displacement
    }
}
