//! A screen for sparse rows: every column of the centers, as 16-bit integers.
//!
//! The exact index spends its time waiting for memory, and this table takes a quarter of the bytes
//! for the common columns. What it leaves open is decided in f64: by the refiner if a few centers
//! tie, and otherwise by the index.

use std::sync::Mutex;

use bytemuck::{cast_slice_mut, fill_zeroes};
use firesteel_blocks::{Row, Rows};
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::simd::{Fold, LANES, Lanes, SHORTS, Simd, prefetch, set_bits, with_pairs};
use rayon::prelude::*;

use crate::arena::{Arena, Slab};
use crate::centers::Centers;
use crate::dense::kernel::PADDING;
use crate::dense::quantize::{QUANTIZED_LENGTH, quantize_value, relative_displacement};
use crate::distance::{Distance, SMALLEST_SOUND_NORM};
use crate::error::Result;
use crate::point::Point;
use crate::search::refiner::Refiner;

/// The dot products of this many centers are summed in registers at a time.
const STRIP: usize = 2 * SHORTS;
/// This many columns are filled together, while they are in the cache.
const CHUNK_COLUMNS: usize = if cfg!(test) { 8 } else { 1 << 10 };
/// If more centers than this tie, the index compares them sooner.
const MOST_TIED: u32 = 4;
/// A row that is longer than this many median centers is left to the index.
const LONGEST_ROW: f32 = 1e6;
/// Longer centers are cut to this length. That is still far from any row that the table takes.
const LONGEST_CENTER: f64 = 1e12;
/// The label of a row that the table cannot settle.
pub(crate) const OPEN: u32 = u32::MAX;

/// Stores the centers' directions by column, as 16-bit integers.
pub(crate) struct Table<'a> {
    refiner: Refiner<'a>,
    /// Holds two vectors for each column and strip. Each lane has two centers, sixteen apart.
    cells: Option<Slab>,
    /// When the table is dropped, its cells go here, so that the next one can reuse their memory.
    spare: Option<&'a Mutex<Option<Slab>>>,
    /// Holds each center's norm over the median norm, up to [`LONGEST_CENTER`]. For the cosine that
    /// is one.
    lengths: Vec<[Lanes; 4]>,
    /// Holds the squares of `lengths`, and [`PADDING`] beyond the last center.
    squares: Vec<[Lanes; 4]>,
    median_norm: f64,
    /// The largest of `lengths`.
    longest: f32,
    /// Times the squared norms, this bounds the rounding error of MLlib's own distance.
    noise: f32,
}

impl<'a> Table<'a> {
    /// With fewer centers, the index alone is as fast.
    pub(crate) fn suits(centers: &Centers) -> bool {
        centers.is_sparse() && centers.len() >= 32
    }

    pub(crate) fn bytes(centers: &Centers) -> u64 {
        2 * (centers.columns() * centers.len().next_multiple_of(STRIP)) as u64
    }

    /// Returns `None` where the index alone is as fast, or where norms underflow. With a `spare`,
    /// as in a fit, the table is filled in parallel. Without one, no other thread is used.
    pub(crate) fn new(
        refiner: Refiner<'a>,
        spare: Option<&'a Mutex<Option<Slab>>>,
    ) -> Result<Option<Self>> {
        let Refiner { distance, centers, .. } = refiner;
        let is_sound = centers.norms().iter().all(|&norm| norm >= SMALLEST_SOUND_NORM);
        if !is_sound || centers.value_count() < centers.columns() as u64 {
            return Ok(None);
        }
        let strips = centers.len().div_ceil(STRIP);
        let mut cells = match spare.and_then(|spare| spare.lock().ok()?.take()) {
            Some(cells) => cells,
            None => Arena::new(Self::bytes(centers)).slab(2 * centers.columns() * strips)?,
        };
        let fill = |(chunk, cells)| fill(cells, chunk * CHUNK_COLUMNS, centers);
        match spare {
            Some(_) => cells.par_chunks_mut(2 * strips * CHUNK_COLUMNS).enumerate().for_each(fill),
            None => cells.chunks_mut(2 * strips * CHUNK_COLUMNS).enumerate().for_each(fill),
        }
        let mut lengths = memory::zeroed::<[Lanes; 4]>(strips)?;
        let mut squares = memory::filled([Lanes([PADDING; LANES]); 4], strips)?;
        let mut norms = memory::copied(centers.norms())?;
        let median_norm = *norms.select_nth_unstable_by((centers.len() - 1) / 2, f64::total_cmp).1;
        let mut longest = 1f32;
        for (center, &norm) in centers.norms().iter().enumerate() {
            let length = match distance {
                Distance::Euclidean => (norm / median_norm).min(LONGEST_CENTER),
                Distance::Cosine => 1.0,
            };
            longest = longest.max(length as f32);
            cast_slice_mut(&mut lengths)[center] = length as f32;
            cast_slice_mut(&mut squares)[center] = (length * length) as f32;
        }
        let noise = (16.0 * (centers.columns() + 8) as f64 * f64::EPSILON) as f32;
        Ok(Some(Self {
            refiner,
            cells: Some(cells),
            spare,
            lengths,
            squares,
            median_norm,
            longest,
            noise,
        }))
    }

    /// Labels the rows at these indices, or leaves them [`OPEN`].
    pub(crate) fn label<'l>(
        &self,
        rows: &Rows,
        wanted: impl Iterator<Item = (usize, &'l mut u32)>,
    ) -> Result<()> {
        let (mut entries, mut scores) = (Vec::new(), memory::copied(&self.squares)?);
        let cells = self.cells.as_deref().unwrap_or_default().as_chunks().0;
        with_pairs!(self.refiner.isa, |simd| {
            for (index, label) in wanted {
                if let Some(Row::Sparse(columns, _)) =
                    (index + 2 < rows.count()).then(|| rows.row(index + 2))
                {
                    columns.iter().for_each(|&column| self.look_ahead(cells, column as usize));
                }
                *label =
                    self.nearest(simd, cells, Point::of(rows, index), &mut entries, &mut scores)?;
            }
            Result::<()>::Ok(())
        })
    }

    #[inline(always)]
    fn look_ahead(&self, cells: &[[Lanes; 2]], column: usize) {
        let start = cells.as_ptr().wrapping_add(column * self.lengths.len()).cast::<Lanes>();
        (0..2 * self.lengths.len().min(2))
            .for_each(|line| prefetch(start.wrapping_add(line).cast()));
    }

    #[inline(always)]
    fn nearest<S: Simd>(
        &self,
        simd: S,
        cells: &[[Lanes; 2]],
        point: Point,
        entries: &mut Vec<(usize, [f32; 2])>,
        scores: &mut [[Lanes; 4]],
    ) -> Result<u32> {
        let (norm, strips, zero) = (point.measured_norm(), self.lengths.len(), simd.splat(0.0));
        let length = if self.refiner.distance == Distance::Cosine {
            1.0
        } else {
            (norm / self.median_norm) as f32
        };
        if norm < SMALLEST_SOUND_NORM || length > LONGEST_ROW {
            return Ok(OPEN);
        }
        let Row::Sparse(columns, values) = point.row else { return Ok(OPEN) };
        let factor = f64::from(QUANTIZED_LENGTH) / norm;
        entries.clear();
        let entry = |(&column, &x): (&u32, &f64)| {
            let bits = quantize_value(x, factor) as u32;
            (column as usize * strips, [f32::from_bits(bits & 0xFFFF), f32::from_bits(bits << 16)])
        };
        entries.try_extend(columns.iter().zip(values).map(entry))?;

        let (slope, mut best) = (
            simd.splat(-2.0 * length / (QUANTIZED_LENGTH * QUANTIZED_LENGTH)),
            simd.splat(PADDING),
        );
        for (strip, scores) in scores.iter_mut().enumerate() {
            let mut dots = [zero; 4];
            for &(start, halves) in entries.iter() {
                let cells = &cells[start + strip];
                for part in 0..4 {
                    let (x, c) = (simd.splat(halves[part % 2]), simd.load(&cells[part / 2]));
                    dots[part] = simd.dot_pairs(x, c, dots[part]);
                }
            }
            for part in 0..4 {
                let slopes = simd.mul_add(simd.load(&self.lengths[strip][part]), slope, zero);
                let squares = simd.load(&self.squares[strip][part]);
                let score = simd.mul_add(simd.int_to_float(dots[part]), slopes, squares);
                best = simd.min(best, score);
                scores[part] = simd.store(score);
            }
        }

        // Quantizing moves each of two unit vectors by at most `share` within the row's columns.
        let share = relative_displacement(entries.len());
        // The median center is within `length` + 1 of the row, so none beyond `reach` comes close.
        let reach = self.longest.min(3.0 * length + 2.0);
        let rounding = 2.0 * length * reach * share * (2.0 + share);
        let error = rounding + (self.noise + 8.0 * f32::EPSILON) * (reach + length).powi(2);
        let limit = simd.splat(Fold::Min.of(simd, best) + 2.01 * error);
        let (mut near, mut label) = (0, 0);
        for (vector, scores) in (0..).zip(scores.as_flattened()) {
            let lanes = simd.at_most(simd.load(scores), limit);
            near += lanes.count_ones();
            label |= u32::from(lanes != 0) * (vector * LANES as u32 + lanes.trailing_zeros());
        }
        if !(2..=MOST_TIED).contains(&near) {
            return Ok(if near == 1 { label } else { OPEN });
        }
        let mut tied = Vec::new();
        for (vector, scores) in scores.as_flattened().iter().enumerate() {
            let lanes = set_bits(simd.at_most(simd.load(scores), limit));
            tied.extend(lanes.map(|lane| (vector * LANES + lane) as u32));
        }
        self.refiner.nearest(point, &tied)
    }
}

impl Drop for Table<'_> {
    fn drop(&mut self) {
        if let Some(Ok(mut spare)) = self.spare.map(Mutex::lock) {
            *spare = self.cells.take();
        }
    }
}

/// Writes the cells of the columns from `first` on.
fn fill(cells: &mut [Lanes], first: usize, centers: &Centers) {
    fill_zeroes(cells);
    let (halves, width) = (cast_slice_mut::<_, i16>(cells), centers.len().next_multiple_of(STRIP));
    for (center, &norm) in centers.norms().iter().enumerate() {
        let Row::Sparse(columns, values) = centers.row(center) else {
            unreachable!("only sparse centers get a table")
        };
        let place = center / SHORTS * SHORTS + center % LANES * 2 + center / LANES % 2;
        let [start, end] = [first, first + CHUNK_COLUMNS]
            .map(|limit| columns.partition_point(|&column| (column as usize) < limit));
        let factor = f64::from(QUANTIZED_LENGTH) / norm;
        for (&column, x) in columns[start..end].iter().zip(&values[start..end]) {
            halves[(column as usize - first) * width + place] = quantize_value(*x, factor);
        }
    }
}
