//! Rounds quantized points further, to a byte per column, which halves the time of a dot product.
//!
//! A 32-bit word holds a *quad* of four bytes. Most CPUs add up the products of the first two bytes
//! of all words in one i16, and those of the last two in another. So each of those halves of a
//! point is scaled until its squared length fits an i16. Then the total fits too, even if a sum
//! wraps on the way.

use std::ops::Range;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use bytemuck::{cast, cast_slice, cast_slice_mut};
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::simd::{Isa, LANES, Lanes, SHORTS, Simd, with_pairs, with_simd};

use super::kernel::{PADDING, QUADS, heading};
use super::packed::{Encoding, PackedPoints};
use super::quantize::{QUANTIZED_LENGTH, relative_displacement};
use crate::error::Result;

/// With fewer columns or centers than these, the 16-bit kernel alone is as fast.
const FEWEST_COLUMNS: u64 = 96;
const FEWEST_CENTERS: u64 = 384;
/// Rounding moves a wider point by over 6% of its length.
const MOST_COLUMNS: u64 = 2048;
/// This lies beyond any real distance, but its square is still below [`PADDING`].
pub(crate) const FARTHEST: f32 = 1e18;
/// Half a point may be this long, so that its square fits an i16.
pub(crate) const LONGEST_HALF: f32 = 181.0;
/// The instructions multiply unsigned bytes by signed ones, so a row's are raised by this.
pub(crate) const BIAS: u8 = 128;
/// Factors are fractions with this many bits. Capping them keeps a byte within 0.51 of its value.
const FACTOR_BITS: u32 = 16;
const LARGEST_FACTOR: f32 = 1.0 / 64.0;
/// The f32 roundings in a score move its root by under 7e-4 of the two points' lengths, and a tag
/// by 2e-5.
const ROUNDINGS: f32 = 1e-3;

/// Scoring one center on its own in 16 bits takes as long as bytes save on this many.
pub(crate) const COST_OF_A_SCORE: usize = 10;
/// Bytes are given up once they have lost as much time as they could save on this many rows.
const ROWS_ON_TRIAL: usize = 256;
/// This many rows without bytes earn back what bytes can save on one.
const ROWS_PER_RETRY: usize = 64;

/// Whether bytes can pay for `count` centers.
fn suit_bytes(count: u64, columns: u64) -> bool {
    count >= FEWEST_CENTERS && (FEWEST_COLUMNS..=MOST_COLUMNS).contains(&columns)
}

/// Whether to round `count` points of this `encoding` to bytes.
pub(crate) fn uses_bytes(encoding: Encoding, count: usize) -> bool {
    encoding.is_quantized && suit_bytes(count as u64, encoding.columns as u64)
}

/// Returns how many of their `columns` the `quantized` points need as bytes, for nearly all pairs of
/// them to lie beyond `limit`. Leaving columns out only shortens distances, so lower bounds hold.
pub(crate) fn columns_to_round(quantized: &PackedPoints, columns: usize, limit: f32) -> usize {
    const PAIRS: usize = 64;
    let (count, vectors) = (quantized.steps.len(), columns.div_ceil(SHORTS));
    let mut squares = [0.0; PAIRS];
    // Beyond two thirds of the columns, too little would be saved.
    for vector in 0..vectors * 2 / 3 {
        for (pair, sum) in squares.iter_mut().enumerate() {
            let [a, b] = [pair, pair + PAIRS].map(|at| at * count / (2 * PAIRS)).map(|at| {
                let shorts: [i16; SHORTS] = cast(quantized.vectors(at)[vector]);
                shorts.map(|short| f32::from(short) * quantized.steps[at])
            });
            *sum += a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum::<f32>();
        }
        if squares.iter().filter(|&&sum| sum <= limit).count() <= PAIRS / 16 {
            return (vector + 1) * SHORTS;
        }
    }
    columns
}

/// Returns how many vectors a panel takes.
pub(crate) const fn panel_len(columns: usize) -> usize {
    heading(QUADS) + columns.div_ceil(QUADS)
}

/// What is known of a point beside its bytes.
struct Rounded {
    step: f32,
    squared_norm: f32,
    /// An upper bound on the distance between the bytes and the true point.
    displacement: f32,
}

/// Fills `bytes` from the first `columns` of one of the quantized `points`. In a center, the
/// magnitudes of each two bytes add up to at most 128, so that their products with two bytes of a
/// row add up to an i16.
#[inline(always)]
fn round<S: Simd, const IS_CENTER: bool>(
    simd: S,
    points: &PackedPoints,
    at: usize,
    columns: usize,
    bytes: &mut [[i8; SHORTS]],
) -> Rounded {
    let vectors = &points.vectors(at)[..columns.div_ceil(SHORTS)];
    let (step, zero) = (points.steps[at], simd.splat(0.0));
    let shorts: &[i16] = cast_slice(vectors);
    // The shorts are about 32,000 long, so no sum here overflows.
    let mut squares = zero;
    for vector in vectors {
        squares = simd.dot_pairs(simd.load(vector), simd.load(vector), squares);
    }
    let [first, second] = halves(simd, squares);
    let mut largest = shorts.iter().fold(0, |largest, short| short.unsigned_abs().max(largest));
    if IS_CENTER {
        for [low, high] in shorts.as_chunks::<2>().0 {
            largest = largest.max(low.unsigned_abs() + high.unsigned_abs());
        }
    }
    let length = LONGEST_HALF - 0.51 * (2.0 * columns.div_ceil(QUADS) as f32).sqrt();
    let factor = (length / (first.max(second) as f32).sqrt()).min(126.9 / f32::from(largest));
    let factor = (factor.min(LARGEST_FACTOR) * (1 << FACTOR_BITS) as f32) as i16;
    let half_step = ((1 << (FACTOR_BITS - 1)) as f32 / f32::from(factor) + 0.5) as i16;
    let (mut products, mut rounded_squares) = (zero, zero);
    for (bytes, &vector) in bytes.iter_mut().zip(vectors) {
        let mut shorts: [i16; SHORTS] = cast(vector);
        for (byte, short) in bytes.iter_mut().zip(&mut shorts) {
            *short = ((i32::from(*short + half_step) * i32::from(factor)) >> FACTOR_BITS) as i16;
            *byte = *short as i8;
        }
        let rounded = simd.load(&cast(shorts));
        products = simd.dot_pairs(rounded, simd.load(&vector), products);
        rounded_squares = simd.dot_pairs(rounded, rounded, rounded_squares);
    }
    let total = |[first, second]: [i32; 2]| first + second;
    let (products, rounded_squares) =
        (total(halves(simd, products)), total(halves(simd, rounded_squares)));
    let unit = f64::from(1 << FACTOR_BITS) / f64::from(factor);
    let moved = f64::from(first + second) - 2.0 * unit * f64::from(products)
        + unit * unit * f64::from(rounded_squares);
    let allowance = (relative_displacement(2 * points.words) + ROUNDINGS) * QUANTIZED_LENGTH;
    let displacement = ((moved.max(0.0) as f32).sqrt() + allowance) * step;
    let step = step * unit as f32;
    Rounded { step, squared_norm: rounded_squares as f32 * step * step, displacement }
}

/// Adds up the even and the odd lanes of some integer `sums`, which belong to the two halves.
#[inline(always)]
fn halves<S: Simd>(simd: S, sums: S::Vector) -> [i32; 2] {
    let lanes: [[i32; 2]; LANES / 2] = cast(simd.store(sums));
    lanes.iter().fold([0; 2], |sums, lanes| [sums[0] + lanes[0], sums[1] + lanes[1]])
}

/// Returns the sums that cancel the rows' [`BIAS`] in their products with the `words` of a panel.
#[inline(always)]
pub(crate) fn cancel_bias<S: Simd>(simd: S, words: &[Lanes]) -> Lanes {
    let (bias, mut sums) = (simd.load(&cast([BIAS; 4 * LANES])), simd.splat(0.0));
    for &word in words {
        let mut negated = word;
        bytemuck::bytes_of_mut(&mut negated).iter_mut().for_each(|it| *it = it.wrapping_neg());
        sums = simd.dot_quads(bias, simd.load(&negated), sums);
    }
    simd.store(sums)
}

/// Rows as bytes, one after another.
#[derive(Default)]
pub(crate) struct ByteRows {
    pub packed: PackedPoints,
    /// Holds for each row an upper bound on its distance from its bytes.
    pub displacements: Vec<f32>,
}

impl ByteRows {
    /// Replaces its rows with the `quantized` ones.
    pub(crate) fn fill(
        &mut self,
        isa: Isa,
        quantized: &PackedPoints,
        columns: usize,
    ) -> Result<()> {
        let (Self { packed, displacements }, count) = (self, quantized.steps.len());
        packed.reshape(count, columns.div_ceil(QUADS))?;
        displacements.try_resize(count, 0.0)?;
        let rows = packed.values.chunks_mut(packed.stride).take(count);
        with_simd!(isa, |simd| for (at, row) in rows.enumerate() {
            let found = round::<_, false>(simd, quantized, at, columns, cast_slice_mut(row));
            cast_slice_mut::<_, u8>(row).iter_mut().for_each(|byte| *byte ^= BIAS);
            (packed.steps[at], packed.squared_norms[at]) = (found.step, found.squared_norm);
            displacements[at] = found.displacement;
        });
        Ok(())
    }
}

/// Centers as bytes, sixteen to a panel.
pub(crate) struct ByteCenters {
    pub panel_len: usize,
    panels: Vec<Lanes>,
    /// Holds for each center an upper bound on its distance from its bytes.
    pub displacements: Vec<Lanes>,
    /// The time that the bytes have saved so far, in units of what they save on one score.
    credit: AtomicI64,
}

impl ByteCenters {
    /// Rounds the `quantized` centers to bytes, and lays them out in the order of `slots`.
    pub(crate) fn new(
        isa: Isa,
        quantized: &PackedPoints,
        slots: &[u32],
        columns: usize,
    ) -> Result<Self> {
        let len = panel_len(columns);
        let count = slots.len().div_ceil(LANES);
        let mut panels = memory::zeroed::<Lanes>(count * len)?;
        let mut displacements = memory::zeroed::<Lanes>(count)?;
        let mut quads = memory::zeroed::<f32>(columns.div_ceil(2 * LANES) * LANES / 2)?;
        with_pairs!(isa, |simd| for (number, panel) in panels.chunks_mut(len).enumerate() {
            let (heading, words) = panel.split_at_mut(heading(QUADS));
            heading[0] = Lanes([PADDING; LANES]);
            for (lane, &at) in slots.iter().skip(number * LANES).take(LANES).enumerate() {
                let found = round::<_, true>(
                    simd,
                    quantized,
                    at as usize,
                    columns,
                    cast_slice_mut(&mut quads),
                );
                words.iter_mut().zip(&quads).for_each(|(word, &quad)| word.0[lane] = quad);
                (heading[0].0[lane], heading[1].0[lane]) = (found.squared_norm, -2.0 * found.step);
                displacements[number].0[lane] = found.displacement;
            }
            heading[2] = cancel_bias(simd, words);
        });
        let credit = AtomicI64::new((ROWS_ON_TRIAL * slots.len()) as i64);
        Ok(Self { panel_len: len, panels, displacements, credit })
    }

    /// Returns the memory that `count` centers take as bytes, if they can pay.
    pub(crate) fn bytes(count: u64, columns: u64) -> u64 {
        let per_center = 4 * (panel_len(columns as usize) as u64 + 1);
        if suit_bytes(count, columns) { (count + LANES as u64) * per_center } else { 0 }
    }

    /// Whether the next `rows` should go through the bytes, which they should while the bytes have
    /// saved more time than they have cost. Where centers lie too close together for 8 bits, that
    /// soon ends. Rows that go without repay a little of the loss, so that bytes get another trial.
    pub(crate) fn pay_for(&self, rows: usize) -> bool {
        let has_credit = self.credit.load(Relaxed) > 0;
        if !has_credit {
            self.account(rows * self.displacements.len() * LANES / ROWS_PER_RETRY, 0);
        }
        has_credit
    }

    /// Records that so many `scores` were computed in bytes, and that what they left open took as
    /// long as bytes save on `price` scores.
    pub(crate) fn account(&self, scores: usize, price: usize) {
        self.credit.fetch_add(scores as i64 - price as i64, Relaxed);
    }

    pub(crate) fn largest_displacement(&self, panels: Range<usize>) -> f32 {
        self.displacements[panels].iter().flat_map(|lanes| lanes.0).fold(0.0, f32::max)
    }

    #[inline(always)]
    pub(crate) fn panels(&self, range: Range<usize>) -> &[Lanes] {
        &self.panels[range.start * self.panel_len..range.end * self.panel_len]
    }
}
