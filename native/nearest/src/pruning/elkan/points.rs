//! Points quantized to 16-bit integers, and how far that can move a distance.

use std::ops::Range;

use firesteel_blocks::Rows;
use firesteel_numerics::memory;

use crate::arena::{Arena, Slab};
use crate::centers::Centers;
use crate::dense::error_bounds::{ErrorBounds, ROUNDINGS_OF_PAIRS};
use crate::dense::packed::{PackedPoints, Packer, PackingBuffers};
use crate::dense::quantize::{QUANTIZED_LENGTH, SHORTEST, relative_displacement};
use crate::domain::Domain;
use crate::error::Result;

/// The rows of a span, which are quantized once for the whole fit.
pub(crate) type QuantizedRows = PackedPoints<Slab>;

impl QuantizedRows {
    pub(crate) fn new(
        packer: Packer,
        arena: &Arena,
        rows: &Rows,
        span: Range<usize>,
    ) -> Result<Self> {
        let (count, stride) = (span.len(), packer.encoding.vectors());
        let mut points = Self {
            values: arena.slab(count * stride)?,
            stride,
            words: packer.encoding.words(),
            steps: memory::zeroed(count)?,
            squared_norms: memory::zeroed(count)?,
        };
        points.pack(packer, rows, span, &mut PackingBuffers::default()).map(|()| points)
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
