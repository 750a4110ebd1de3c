//! Points as the kernel reads them: one after another, or sixteen to a *panel* with one in each
//! lane.

use std::ops::DerefMut;

use firesteel_blocks::Rows;
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::simd::{Isa, LANES, Lanes, Simd, with_simd};

use super::frame::Frame;
use super::kernel::{FLOATS, MicroTile, PADDING, PAIRS, heading};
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
        heading(if self.is_quantized { PAIRS } else { FLOATS }) + self.words()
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

/// Points in the frame, one after another.
#[derive(Default)]
pub(crate) struct PackedPoints<Values = Vec<Lanes>> {
    pub values: Values,
    /// One point starts this many vectors after the one before.
    pub stride: usize,
    /// How many words a point has.
    pub words: usize,
    pub steps: Vec<f32>,
    /// The squared norms are those after quantizing, and are padded to whole vectors.
    pub squared_norms: Vec<f32>,
}

impl PackedPoints {
    /// Makes room for `count` points of so many `words`, in place of those that it has.
    pub(crate) fn reshape(&mut self, count: usize, words: usize) -> Result<()> {
        // An odd stride spreads the points of a micro-tile over the cache's sets.
        (self.stride, self.words) = (words.div_ceil(LANES) | 1, words);
        if self.values.len() < count * self.stride {
            self.values = memory::zeroed(count * self.stride)?;
        }
        self.steps.try_resize(count, 0.0)?;
        Ok(self.squared_norms.try_resize(count.next_multiple_of(LANES), 0.0)?)
    }

    /// Replaces its points with the rows at `indices`.
    pub(crate) fn fill(
        &mut self,
        packer: Packer,
        rows: &Rows,
        indices: impl ExactSizeIterator<Item = usize>,
        packing: &mut PackingBuffers,
    ) -> Result<()> {
        self.reshape(indices.len(), packer.encoding.words())?;
        self.pack(packer, rows, indices, packing)
    }
}

impl<Values: DerefMut<Target = [Lanes]>> PackedPoints<Values> {
    /// Overwrites its first points with the rows at `indices`.
    pub(crate) fn pack(
        &mut self,
        Packer { isa, encoding, frame }: Packer,
        rows: &Rows,
        indices: impl Iterator<Item = usize>,
        packing: &mut PackingBuffers,
    ) -> Result<()> {
        packing.prepare(encoding, rows, false)?;
        let PackingBuffers { expanded, point, .. } = packing;
        let each = indices.zip(self.values.chunks_exact_mut(self.stride)).enumerate();
        with_simd!(isa, |simd| for (at, (index, target)) in each {
            (self.steps[at], self.squared_norms[at]) = if encoding.is_quantized {
                let squared_norm = frame.pack(simd, rows, index, point, expanded);
                quantize_point(simd, point, squared_norm, encoding.columns, target)
            } else {
                (1.0, frame.pack(simd, rows, index, target, expanded))
            };
        });
        Ok(())
    }

    /// Scores its quantized point `at` against each of the `chosen` ones of `others`. Each result
    /// is a vector whose lanes add up to the score.
    #[inline(always)]
    pub(crate) fn score_terms<S: Simd, const N: usize>(
        &self,
        simd: S,
        at: usize,
        others: &PackedPoints,
        chosen: [usize; N],
    ) -> [S::Vector; N] {
        let (row, step, squared_norm) = (self.vectors(at), self.steps[at], self.squared_norms[at]);
        let (mut points, mut sums) = ([row; N], [simd.splat(0.0); N]);
        for n in 0..N {
            points[n] = &others.values[chosen[n] * others.stride..][..row.len()];
        }
        for vector in 0..row.len() {
            for n in 0..N {
                let (x, c) = (simd.load(&row[vector]), simd.load(&points[n][vector]));
                sums[n] = simd.dot_pairs(x, c, sums[n]);
            }
        }
        for n in 0..N {
            let factor = simd.splat(-2.0 * step * others.steps[chosen[n]]);
            let norms = simd.splat((squared_norm + others.squared_norms[chosen[n]]) / LANES as f32);
            sums[n] = simd.mul_add(simd.int_to_float(sums[n]), factor, norms);
        }
        sums
    }

    #[inline(always)]
    pub(crate) fn vectors(&self, point: usize) -> &[Lanes] {
        &self.values[point * self.stride..][..self.words.div_ceil(LANES)]
    }

    /// Makes a micro-tile of the first `POINTS` of `chosen`, and fills it up with padding.
    #[inline(always)]
    pub(crate) fn some<const POINTS: usize>(&self, chosen: &[u32]) -> MicroTile<'_, POINTS> {
        let mut points = MicroTile {
            words: [self.words_of(0); POINTS],
            steps: [0.0; POINTS],
            squared_norms: [PADDING; POINTS],
        };
        for at in 0..POINTS {
            if let Some(&point) = chosen.get(at) {
                points.words[at] = self.words_of(point as usize);
                points.steps[at] = self.steps[point as usize];
                points.squared_norms[at] = self.squared_norms[point as usize];
            }
        }
        points
    }

    #[inline(always)]
    fn words_of(&self, point: usize) -> &[f32] {
        &bytemuck::cast_slice(&self.values)[point * self.stride * LANES..][..self.words]
    }
}
