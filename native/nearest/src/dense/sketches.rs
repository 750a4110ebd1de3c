//! Finds the near pairs among *sketches*, which are short vectors of bytes that a join makes once
//! for each of its rows. The byte kernel reads them as they are, and its scores are exact.

use std::array::from_fn;

use bytemuck::{cast, cast_slice_mut};
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::simd::{Fold, Isa, LANES, Lanes, Simd, set_bits, with_pairs};

use super::all_pairs::{AllPairs, MOST_POINTS};
use super::bytes::{BIAS, LONGEST_HALF, cancel_bias, panel_len};
use super::kernel::{PADDING, QUADS, heading};
use super::packed::PackedPoints;
use super::prefetcher::Prefetcher;
use crate::error::{Error, Result};

/// The columns that the kernel scores must have a norm of at most 181, and no byte beyond ±64, so
/// that its sums fit on every CPU.
pub type Sketch = [i8; 96];

/// Takes the place of all centers of a row that has too many to list.
pub const CROWDED: u32 = u32::MAX;

/// The kernel scores only this many columns. The others decide the few pairs that it leaves.
const SCORED: usize = 64;
const PANEL_LEN: usize = panel_len(SCORED);
/// This many rows meet this many panels at a time, so that both stay in the cache.
const TILE_ROWS: usize = 48;
const TILE_PANELS: usize = 16;
const LARGEST_BYTE: u8 = 64;

/// Has sixteen bits for each row of a tile, and for the padding after its last.
type Open = [u64; (TILE_ROWS + MOST_POINTS) / 4];

/// Returns the rows and centers whose squared distance is at most `limit`, in no order. A row
/// with more than `most` centers gets only [`CROWDED`].
pub fn near_sketches(
    isa: Isa,
    rows: &[Sketch],
    centers: &[Sketch],
    limit: i32,
    most: usize,
) -> Result<Vec<[u32; 2]>> {
    with_pairs!(isa, |simd| search(simd, rows, centers, limit, most))
}

#[inline(always)]
fn search<S: Simd>(
    simd: S,
    rows: &[Sketch],
    centers: &[Sketch],
    limit: i32,
    most: usize,
) -> Result<Vec<[u32; 2]>> {
    let panels = panels_of(simd, centers)?;
    let (mut points, mut pairs) = (PackedPoints::default(), Vec::new());
    // For each panel, every row has the lanes that the scored columns leave open.
    let mut open = memory::zeroed::<Open>(panels.len() / PANEL_LEN)?;
    for (tile, first) in rows.chunks(TILE_ROWS).zip((0..).step_by(TILE_ROWS)) {
        pack(simd, tile, &mut points)?;
        open.fill([0; _]);
        scan(simd, &points, &panels, limit, &mut open);
        let (start, mut counts) = (pairs.len(), [0; TILE_ROWS]);
        for (panel, of_panel) in open.iter().enumerate() {
            for (word, &bits) in of_panel.iter().enumerate() {
                for bit in set_bits(bits) {
                    let (row, center) = (4 * word + bit / LANES, panel * LANES + bit % LANES);
                    if counts[row] <= most
                        && squared_distance(&tile[row], &centers[center]) <= limit
                    {
                        counts[row] += 1;
                        let center = if counts[row] > most { CROWDED } else { center as u32 };
                        pairs.try_push([(first + row) as u32, center])?;
                    }
                }
            }
        }
        let is_replaced = |&mut [row, center]: &mut [u32; 2]| {
            center != CROWDED && counts[row as usize - first] > most
        };
        pairs.extract_if(start.., is_replaced).for_each(drop);
    }
    Ok(pairs)
}

#[inline(always)]
fn scan<S: Simd>(simd: S, points: &PackedPoints, panels: &[Lanes], limit: i32, open: &mut [Open]) {
    let positions: [u32; TILE_ROWS] = from_fn(|at| at as u32);
    let (chosen, limit) = (&positions[..points.steps.len()], simd.splat(limit as f32));
    for (panels, open) in panels.chunks(TILE_PANELS * PANEL_LEN).zip(open.chunks_mut(TILE_PANELS)) {
        AllPairs { points, chosen, panels }.score::<S, QUADS, 2>(
            simd,
            &mut Prefetcher::idle(),
            #[inline(always)]
            |first, panel, scores| {
                let lanes =
                    &mut cast_slice_mut::<_, u16>(&mut open[panel])[first..][..scores.len()];
                for n in 0..scores.len() {
                    lanes[n] = simd.at_most(scores[n], limit);
                }
            },
        );
    }
}

#[inline(always)]
fn pack<S: Simd>(simd: S, rows: &[Sketch], points: &mut PackedPoints) -> Result<()> {
    points.reshape(rows.len(), SCORED / QUADS)?;
    for (at, row) in rows.iter().enumerate() {
        let (bytes, squared_norm) = scored(simd, row)?;
        points.values[at * points.stride] = cast(bytes.map(|byte| byte as u8 ^ BIAS));
        (points.steps[at], points.squared_norms[at]) = (1.0, squared_norm);
    }
    Ok(())
}

#[inline(always)]
fn panels_of<S: Simd>(simd: S, centers: &[Sketch]) -> Result<Vec<Lanes>> {
    let len = centers.len().div_ceil(LANES) * PANEL_LEN;
    let mut panels = memory::zeroed::<Lanes>(len)?;
    for (panel, centers) in panels.chunks_mut(PANEL_LEN).zip(centers.chunks(LANES)) {
        let (heading, words) = panel.split_at_mut(heading(QUADS));
        (heading[0], heading[1]) = (Lanes([PADDING; LANES]), Lanes([-2.0; LANES]));
        for (lane, center) in centers.iter().enumerate() {
            let (bytes, squared_norm) = scored(simd, center)?;
            let quads: Lanes = cast(bytes);
            words.iter_mut().zip(quads.0).for_each(|(word, quad)| word.0[lane] = quad);
            heading[0].0[lane] = squared_norm;
        }
        heading[2] = cancel_bias(simd, words);
    }
    Ok(panels)
}

/// Returns the columns that the kernel scores, and their squared norm.
#[inline(always)]
fn scored<S: Simd>(simd: S, sketch: &Sketch) -> Result<([i8; SCORED], f32)> {
    let bytes: [i8; SCORED] = sketch.as_chunks().0[0];
    let magnitudes = bytes.map(i8::unsigned_abs);
    let vector = simd.load(&cast(magnitudes));
    let squares = simd.quad_totals(simd.dot_quads(vector, vector, simd.splat(0.0)));
    let squared_norm = Fold::Sum.of(simd, simd.int_to_float(squares));
    let is_large = magnitudes.iter().fold(false, |any, &it| any | (it > LARGEST_BYTE));
    if is_large || squared_norm > LONGEST_HALF * LONGEST_HALF {
        return Err(Error::SketchOutOfRange);
    }
    Ok((bytes, squared_norm))
}

#[inline(always)]
fn squared_distance(a: &Sketch, b: &Sketch) -> i32 {
    a.iter().zip(b).map(|(&a, &b)| i32::from(i16::from(a) - i16::from(b)).pow(2)).sum()
}
