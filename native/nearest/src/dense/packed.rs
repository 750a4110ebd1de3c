//! Points as the kernel reads them: one after another, or sixteen to a *panel* with one in each
//! lane.

use firesteel_blocks::Rows;
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::simd::{Isa, LANES, Lanes, Simd, with_simd};

use super::frame::Frame;
use super::kernel::{MicroTile, PADDING};
use super::quantize::{quantize_panel, quantize_point, vectors_to_quantize};
use crate::error::Result;

/// Whether points are kept as floats, or quantized to pairs of integers times a *step* of their
/// own.
///
/// A panel starts with a vector of its points' squared norms. For floats, −2 × each column follows.
/// For quantized points, −2 × their steps follows, and then each pair of columns.
#[derive(Clone, Copy)]
pub(crate) struct Encoding {
    pub columns: usize,
    pub is_quantized: bool,
}

/// Says how points are packed for the kernels.
#[derive(Clone, Copy)]
pub(crate) struct Packer<'a> {
    pub isa: Isa,
    pub encoding: Encoding,
    pub frame: &'a Frame,
}

/// The buffers that packing needs. Call [`PackingBuffers::prepare`] before each use.
#[derive(Default)]
pub(crate) struct PackingBuffers {
    /// Sparse and coded rows are first written out here as plain numbers.
    expanded: Vec<f64>,
    point: Vec<Lanes>,
    panel: Vec<Lanes>,
}

impl PackingBuffers {
    /// Makes room for packing `rows` one at a time, or sixteen if `in_panels`.
    pub(crate) fn prepare(
        &mut self,
        encoding: Encoding,
        rows: &Rows,
        in_panels: bool,
    ) -> Result<()> {
        if rows.dense_values().is_none() {
            self.expanded.clear();
            self.expanded.try_room(encoding.columns * if in_panels { LANES } else { 1 })?;
        }
        match (encoding.is_quantized, in_panels) {
            (false, _) => {}
            (true, false) => {
                self.point.try_resize(vectors_to_quantize(encoding.columns), Lanes::default())?
            }
            (true, true) => self.panel.try_resize(encoding.columns + 1, Lanes::default())?,
        }
        Ok(())
    }
}

impl Encoding {
    /// Returns how many floats, or pairs of integers, a point has.
    #[inline(always)]
    pub(crate) fn words(self) -> usize {
        if self.is_quantized { self.columns.div_ceil(2) } else { self.columns }
    }

    /// Returns how many vectors a point fills.
    #[inline(always)]
    pub(crate) fn vectors(self) -> usize {
        self.words().div_ceil(LANES)
    }

    #[inline(always)]
    pub(crate) fn panel_len(self) -> usize {
        1 + usize::from(self.is_quantized) + self.words()
    }

    /// Writes row `index` in `frame`. Returns its step and its squared norm.
    #[inline(always)]
    pub(crate) fn pack<S: Simd>(
        self,
        simd: S,
        frame: &Frame,
        rows: &Rows,
        index: usize,
        target: &mut [Lanes],
        PackingBuffers { expanded, point, .. }: &mut PackingBuffers,
    ) -> (f32, f32) {
        if !self.is_quantized {
            return (1.0, frame.pack(simd, rows, index, target, expanded));
        }
        let squared_norm = frame.pack(simd, rows, index, point, expanded);
        quantize_point(simd, point, squared_norm, self.columns, target)
    }

    /// Writes sixteen rows in `frame`.
    #[inline(always)]
    pub(crate) fn pack_panel<S: Simd>(
        self,
        simd: S,
        frame: &Frame,
        rows: &Rows,
        indices: &[usize; LANES],
        target: &mut [Lanes],
        PackingBuffers { expanded, panel, .. }: &mut PackingBuffers,
    ) {
        let floats = if self.is_quantized { &mut panel[..] } else { &mut *target };
        frame.pack_panel(simd, rows, indices, floats, expanded);
        if self.is_quantized {
            quantize_panel(simd, panel, target);
        }
    }
}

/// One quantized point, borrowed from wherever it is stored.
#[derive(Clone, Copy)]
pub(crate) struct QuantizedPoint<'a> {
    pub pairs: &'a [Lanes],
    pub step: f32,
    pub squared_norm: f32,
}

/// Points in the frame, one after another.
#[derive(Default)]
pub(crate) struct PackedPoints {
    pub values: Vec<Lanes>,
    /// One point starts this many vectors after the one before.
    pub stride: usize,
    pub steps: Vec<f32>,
    /// The squared norms are padded to whole vectors.
    pub squared_norms: Vec<f32>,
}

impl PackedPoints {
    /// Replaces its points with the rows at `indices`.
    pub(crate) fn fill(
        &mut self,
        Packer { isa, encoding, frame }: Packer,
        rows: &Rows,
        indices: impl ExactSizeIterator<Item = usize>,
        packing: &mut PackingBuffers,
    ) -> Result<()> {
        // An odd stride spreads the points of a micro-tile over the cache's sets.
        self.stride = encoding.vectors() | 1;
        if self.values.len() < indices.len() * self.stride {
            self.values = memory::zeroed(indices.len() * self.stride)?;
        }
        self.steps.try_resize(indices.len(), 0.0)?;
        self.squared_norms.try_resize(indices.len().next_multiple_of(LANES), 0.0)?;
        packing.prepare(encoding, rows, false)?;
        let targets = self
            .values
            .chunks_exact_mut(self.stride)
            .zip(&mut self.steps)
            .zip(&mut self.squared_norms);
        with_simd!(
            isa,
            |simd| for (index, ((target, step), squared_norm)) in indices.zip(targets) {
                (*step, *squared_norm) = encoding.pack(simd, frame, rows, index, target, packing);
            }
        );
        Ok(())
    }

    /// Scores the quantized `row` against each of the `chosen` points. Each result is a vector
    /// whose lanes add up to the score.
    #[inline(always)]
    pub(crate) fn score_terms<S: Simd, const N: usize>(
        &self,
        simd: S,
        QuantizedPoint { pairs: row, step, squared_norm }: QuantizedPoint,
        chosen: [usize; N],
    ) -> [S::Vector; N] {
        let (mut points, mut sums) = ([row; N], [simd.splat(0.0); N]);
        for n in 0..N {
            points[n] = self.vectors_of(chosen[n], row.len());
        }
        for vector in 0..row.len() {
            for n in 0..N {
                let (x, c) = (simd.load(&row[vector]), simd.load(&points[n][vector]));
                sums[n] = simd.dot_pairs(x, c, sums[n]);
            }
        }
        for n in 0..N {
            let factor = simd.splat(-2.0 * step * self.steps[chosen[n]]);
            let norms = simd.splat((squared_norm + self.squared_norms[chosen[n]]) / LANES as f32);
            sums[n] = simd.mul_add(simd.int_to_float(sums[n]), factor, norms);
        }
        sums
    }

    #[inline(always)]
    pub(crate) fn quantized(&self, point: usize, encoding: Encoding) -> QuantizedPoint<'_> {
        let pairs = self.vectors_of(point, encoding.vectors());
        QuantizedPoint { pairs, step: self.steps[point], squared_norm: self.squared_norms[point] }
    }

    #[inline(always)]
    pub(crate) fn vectors_of(&self, point: usize, vectors: usize) -> &[Lanes] {
        &self.values[point * self.stride..][..vectors]
    }

    /// Makes a micro-tile of the first `POINTS` of `chosen`, and fills it up with padding.
    #[inline(always)]
    pub(crate) fn some<const POINTS: usize>(
        &self,
        chosen: &[u32],
        words: usize,
    ) -> MicroTile<'_, POINTS> {
        let mut points = MicroTile {
            words: [self.words_of(0, words); POINTS],
            steps: [0.0; POINTS],
            squared_norms: [PADDING; POINTS],
        };
        for at in 0..POINTS {
            if let Some(&point) = chosen.get(at) {
                points.words[at] = self.words_of(point as usize, words);
                points.steps[at] = self.steps[point as usize];
                points.squared_norms[at] = self.squared_norms[point as usize];
            }
        }
        points
    }

    #[inline(always)]
    pub(crate) fn words_of(&self, point: usize, words: usize) -> &[f32] {
        &bytemuck::cast_slice(&self.values)[point * self.stride * LANES..][..words]
    }
}
