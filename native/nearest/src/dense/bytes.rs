//! Rounds quantized points further, to a byte per column, which halves the time of a dot product.
//!
//! A 32-bit word holds a *quad* of four bytes. Most CPUs add up the products of the first two bytes
//! of all words in one i16, and those of the last two in another. So each of those halves of a
//! point is scaled until its squared length fits an i16. Then the total fits too, even if a sum
//! wraps on the way.

use std::ops::Range;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use bytemuck::{cast_slice, cast_slice_mut};

use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::simd::{Isa, LANES, Lanes, Simd, TAG_MASK, with_pairs, with_simd};

use super::kernel::{MAX_TAGGED, MicroTile, PADDING, Word, add_products, scores_of_dots};
use super::packed::{Encoding, PackedPoints};
use super::prefetcher::Prefetcher;
use super::quantize::{QUANTIZED_LENGTH, relative_displacement};
use crate::error::Result;

/// With fewer columns or centers than these, the 16-bit kernel alone is as fast.
const FEWEST_COLUMNS: u64 = 96;
const FEWEST_CENTERS: u64 = 384;
/// Rounding moves a wider point by over 6% of its length.
const MOST_COLUMNS: u64 = 2048;
/// This many rows are compared with a panel at once.
pub(crate) const STRIP: usize = 6;
/// This lies beyond any real distance, but its square is still below [`PADDING`].
pub(crate) const FARTHEST: f32 = 1e18;
/// Half a point may be this long, so that its square fits an i16.
const LONGEST_HALF: f32 = 181.0;
/// The instructions multiply unsigned bytes by signed ones, so a row's are raised by this.
const BIAS: u8 = 128;
/// Factors are fractions with this many bits.
const FACTOR_BITS: u32 = 15;
/// The f32 roundings in a score move its root by under 7e-4 of the two points' lengths, and a tag
/// by 2e-5.
const ROUNDINGS: f32 = 1e-3;
/// A panel starts with three vectors: the squared norms, −2 × the steps, and the sums that cancel
/// [`BIAS`].
const HEADING: usize = 3;

/// Bytes are given up once they have lost as much time as they could save on this many rows.
const ROWS_ON_TRIAL: usize = 256;
/// This many rows without bytes earn back what bytes can save on one.
const ROWS_PER_RETRY: usize = 64;

/// Whether bytes can pay for `count` centers.
pub(crate) fn suit_bytes(count: u64, columns: u64) -> bool {
    count >= FEWEST_CENTERS && (FEWEST_COLUMNS..=MOST_COLUMNS).contains(&columns)
}

/// Whether to round `count` points of this `encoding` to bytes.
pub(crate) fn uses_bytes(encoding: Encoding, count: usize) -> bool {
    encoding.is_quantized && suit_bytes(count as u64, encoding.columns as u64)
}

/// Returns the panel and the lane that gave the `least` of a row's `minima` from
/// [`BytePanels::scan`].
#[inline(always)]
pub(crate) fn place_of<S: Simd>(simd: S, least: f32, minima: &Lanes) -> (usize, usize) {
    let lane = simd.at_most(simd.load(minima), simd.splat(least)).trailing_zeros() as usize;
    ((minima.0[lane].to_bits() & TAG_MASK) as usize, lane)
}

/// Returns how many vectors a panel takes.
pub(crate) fn panel_len(columns: usize) -> usize {
    HEADING + columns.div_ceil(4)
}

/// What is known of a point beside its bytes.
struct Rounded {
    step: f32,
    squared_norm: f32,
    /// An upper bound on the distance between the bytes and the true point.
    displacement: f32,
}

/// Fills `bytes` from one of the quantized `points`. In a center, the magnitudes of each two bytes
/// add up to at most 128, so that their products with two bytes of a row add up to an i16.
#[inline(always)]
fn round<const IS_CENTER: bool>(
    points: &PackedPoints,
    at: usize,
    columns: usize,
    bytes: &mut [i8],
) -> Rounded {
    let shorts: &[i16] = cast_slice(points.vectors_of(at, columns.div_ceil(2 * LANES)));
    let step = points.steps[at];
    // The shorts are about 32,000 long, so no sum here overflows.
    let (mut squares, mut of_second, mut largest) = (0, 0, 0);
    for &short in shorts {
        squares += i32::from(short) * i32::from(short);
        largest = largest.max(short.unsigned_abs());
    }
    for &quad in cast_slice::<_, u64>(shorts) {
        let [low, high] = [i32::from((quad >> 32) as i16), i32::from((quad >> 48) as i16)];
        of_second += low * low + high * high;
    }
    if IS_CENTER {
        for [low, high] in shorts.as_chunks::<2>().0 {
            largest = largest.max(low.unsigned_abs() + high.unsigned_abs());
        }
    }
    // Rounding lengthens each byte by up to a half.
    let length = LONGEST_HALF - 0.5 * (2.0 * columns.div_ceil(4) as f32).sqrt();
    let longer_half = (of_second.max(squares - of_second) as f32).sqrt();
    let factor = (length / longer_half).min(126.9 / f32::from(largest));
    let factor = (factor * (1 << FACTOR_BITS) as f32) as i16;
    let (mut products, mut rounded_squares) = (0, 0);
    for (byte, &short) in bytes.iter_mut().zip(shorts) {
        let half = 1 << (FACTOR_BITS - 1);
        let rounded = ((i32::from(short) * i32::from(factor) + half) >> FACTOR_BITS) as i16;
        products += i32::from(rounded) * i32::from(short);
        rounded_squares += i32::from(rounded) * i32::from(rounded);
        *byte = rounded as i8;
    }
    let unit = f64::from(1 << FACTOR_BITS) / f64::from(factor);
    let moved = f64::from(squares) - 2.0 * unit * f64::from(products)
        + unit * unit * f64::from(rounded_squares);
    let allowance = (relative_displacement(columns) + ROUNDINGS) * QUANTIZED_LENGTH;
    let displacement = ((moved.max(0.0) as f32).sqrt() + allowance) * step;
    let step = step * unit as f32;
    Rounded { step, squared_norm: rounded_squares as f32 * step * step, displacement }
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
        packed.stride = columns.div_ceil(4 * LANES) | 1;
        packed.values.try_resize(count * packed.stride, Lanes::default())?;
        for numbers in [&mut packed.steps, &mut packed.squared_norms, displacements] {
            numbers.try_resize(count, 0.0)?;
        }
        with_simd!(
            isa,
            |_simd| for (at, row) in packed.values.chunks_mut(packed.stride).enumerate() {
                let found = round::<false>(quantized, at, columns, cast_slice_mut(row));
                cast_slice_mut::<_, u8>(row).iter_mut().for_each(|byte| *byte ^= BIAS);
                (packed.steps[at], packed.squared_norms[at]) = (found.step, found.squared_norm);
                displacements[at] = found.displacement;
            }
        );
        Ok(())
    }
}

/// Centers as bytes, sixteen to a panel.
pub(crate) struct BytePanels {
    pub words: usize,
    panels: Vec<Lanes>,
    /// Holds for each center an upper bound on its distance from its bytes.
    pub displacements: Vec<Lanes>,
    /// The time that the bytes have saved so far, in units of what they save on one score.
    credit: AtomicI64,
}

impl BytePanels {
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
            let (heading, words) = panel.split_at_mut(HEADING);
            heading[0] = Lanes([PADDING; LANES]);
            for (lane, &at) in slots.iter().skip(number * LANES).take(LANES).enumerate() {
                let found =
                    round::<true>(quantized, at as usize, columns, cast_slice_mut(&mut quads));
                words.iter_mut().zip(&quads).for_each(|(word, &quad)| word.0[lane] = quad);
                (heading[0].0[lane], heading[1].0[lane]) = (found.squared_norm, -2.0 * found.step);
                displacements[number].0[lane] = found.displacement;
            }
            let (bias, mut sums) = (simd.load(&bytemuck::cast([BIAS; 4 * LANES])), simd.splat(0.0));
            for &word in &*words {
                let mut negated = word;
                bytemuck::bytes_of_mut(&mut negated)
                    .iter_mut()
                    .for_each(|it| *it = it.wrapping_neg());
                sums = simd.dot_quads(bias, simd.load(&negated), sums);
            }
            heading[2] = simd.store(sums);
        });
        let credit = AtomicI64::new((ROWS_ON_TRIAL * slots.len()) as i64);
        Ok(Self { words: len - HEADING, panels, displacements, credit })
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

    /// Scores up to [`STRIP`] of the `rows` against `panels`, and returns each row's least score in
    /// each lane. The tag of that score says which of the panels gave it, modulo the number of
    /// tags. Unless `kept` is empty, it gets all scores, one row after another.
    #[inline(always)]
    pub(crate) fn scan<S: Simd>(
        &self,
        simd: S,
        rows: &ByteRows,
        positions: &[u32],
        panels: Range<usize>,
        kept: &mut [Lanes],
    ) -> [Lanes; STRIP] {
        let tile = &rows.packed.some::<STRIP>(positions, self.words);
        let mut minima = [Lanes([PADDING; LANES]); STRIP];
        let in_twos = if S::MANY_REGISTERS { panels.len() / 2 * 2 } else { 0 };
        simd.enable(
            #[inline(always)]
            || {
                for at in (0..in_twos).step_by(2) {
                    self.fold::<S, 2>(simd, tile, &panels, at, &mut minima, kept);
                }
                for at in in_twos..panels.len() {
                    self.fold::<S, 1>(simd, tile, &panels, at, &mut minima, kept);
                }
            },
        );
        minima
    }

    #[inline(always)]
    fn fold<S: Simd, const PANELS: usize>(
        &self,
        simd: S,
        tile: &MicroTile<STRIP>,
        panels: &Range<usize>,
        at: usize,
        minima: &mut [Lanes; STRIP],
        kept: &mut [Lanes],
    ) {
        let found = self.scores::<S, STRIP, PANELS>(simd, tile, panels.start + at);
        for panel in 0..PANELS {
            let tag = simd.splat(f32::from_bits(((at + panel) % MAX_TAGGED) as u32));
            for row in 0..STRIP {
                if let Some(kept) = kept.get_mut(row * panels.len() + at + panel) {
                    *kept = simd.store(found[row][panel]);
                }
                let tagged = simd.tag(found[row][panel], tag);
                minima[row] = simd.store(simd.min(simd.load(&minima[row]), tagged));
            }
        }
    }

    /// Computes the squared distances between the bytes of `rows` and those of `PANELS` panels from
    /// `first` on. `simd` must come from `with_pairs`.
    #[inline(always)]
    pub(crate) fn scores<S: Simd, const ROWS: usize, const PANELS: usize>(
        &self,
        simd: S,
        rows: &MicroTile<ROWS>,
        first: usize,
    ) -> [[S::Vector; PANELS]; ROWS] {
        let len = HEADING + self.words;
        let panels = &self.panels[first * len..][..PANELS * len];
        let mut start = [simd.splat(0.0); PANELS];
        for panel in 0..PANELS {
            start[panel] = simd.load(&panels[panel * len + 2]);
        }
        let mut sums = [start; ROWS];
        add_products(simd, Word::Quad, rows, panels, HEADING, &mut Prefetcher::idle(), &mut sums);
        for row in 0..ROWS {
            for panel in 0..PANELS {
                sums[row][panel] = simd.quad_totals(sums[row][panel]);
            }
        }
        scores_of_dots(simd, rows, panels, len, &mut sums);
        sums
    }
}
