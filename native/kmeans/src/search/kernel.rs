//! The fused f32 kernel: squared distances and their two smallest, without storing the distances.
//!
//! A *panel* holds sixteen centres, one per lane: their squared norms, then −2 × each column. A
//! tile of rows by panels stays in registers while the columns stream by. Each score then takes its
//! centre's number in its lowest bits, so that a plain minimum carries the label along.

use crate::simd::{LANES, Lanes, Simd, TAG_MASK};

/// The score of a lane without a centre. Real scores are smaller, and a tag leaves it finite.
pub(super) const NOWHERE: f32 = 1e37;
/// The most panels that tags can tell apart.
pub(super) const MAX_PANELS: usize = (TAG_MASK as usize + 1) / LANES;

static TAGS: [Lanes; MAX_PANELS] = {
    let (mut tags, mut slot) = ([Lanes([0.0; LANES]); MAX_PANELS], 0);
    while slot < MAX_PANELS * LANES {
        tags[slot / LANES].0[slot % LANES] = f32::from_bits(slot as u32);
        slot += 1;
    }
    tags
};

/// Up to sixteen packed rows. Those past `count` are any valid rows, and their results are junk.
pub(super) struct Sixteen<'a> {
    /// All packed rows.
    pub values: &'a [f32],
    /// Where each of these starts in `values`.
    pub starts: [usize; LANES],
    pub squared_norms: Lanes,
    pub count: usize,
}

/// Per row, the smallest and second smallest tagged score against `panels`.
#[inline(always)]
pub(super) fn two_nearest<S: Simd>(
    simd: S,
    rows: &Sixteen,
    panels: &[Lanes],
    columns: usize,
) -> [Lanes; 2] {
    let mut least = [[simd.splat(NOWHERE); 2]; LANES];
    let mut first = 0;
    while first < rows.count {
        first += match (rows.count - first, S::WIDE_TILES) {
            (..=4, _) => strip::<S, 4>(simd, rows, first, panels, columns, &mut least),
            (_, true) => strip::<S, 8>(simd, rows, first, panels, columns, &mut least),
            (_, false) => strip::<S, 6>(simd, rows, first, panels, columns, &mut least),
        };
    }
    merge_least::<S, 8>(simd, &mut least);
    merge_least::<S, 4>(simd, &mut least);
    merge_least::<S, 2>(simd, &mut least);
    merge_least::<S, 1>(simd, &mut least);
    [simd.store(least[0][0]), simd.store(least[0][1])]
}

/// `ROWS` rows from `first` on, against all panels. Returns `ROWS`.
#[inline(always)]
fn strip<S: Simd, const ROWS: usize>(
    simd: S,
    rows: &Sixteen,
    first: usize,
    panels: &[Lanes],
    columns: usize,
    least: &mut [[S::Vector; 2]; LANES],
) -> usize {
    let mut values = [&rows.values[..0]; ROWS];
    for (values, &start) in values.iter_mut().zip(&rows.starts[first..first + ROWS]) {
        *values = &rows.values[start..][..columns];
    }
    let tile = Tile { values, squared_norms: &rows.squared_norms.0[first..first + ROWS], columns };
    let least = &mut least[first..first + ROWS];
    let (mut panels, mut tags) = (panels, &TAGS[..]);
    while !panels.is_empty() {
        let len = columns + 1;
        // Two and two are faster than three and one.
        let done = if !S::WIDE_TILES || panels.len() == len {
            tile.fold::<S, 1>(simd, panels, tags, least)
        } else if panels.len() == 2 * len || panels.len() == 4 * len {
            tile.fold::<S, 2>(simd, panels, tags, least)
        } else {
            tile.fold::<S, 3>(simd, panels, tags, least)
        };
        (panels, tags) = (&panels[done * len..], &tags[done..]);
    }
    ROWS
}

struct Tile<'a, const ROWS: usize> {
    /// Each is `columns` long.
    values: [&'a [f32]; ROWS],
    squared_norms: &'a [f32],
    columns: usize,
}

#[allow(clippy::needless_range_loop, reason = "constant indices keep the tile in registers")]
impl<const ROWS: usize> Tile<'_, ROWS> {
    /// Folds the scores against the first `PANELS` panels into `least`. Returns `PANELS`.
    #[inline(always)]
    fn fold<S: Simd, const PANELS: usize>(
        &self,
        simd: S,
        panels: &[Lanes],
        tags: &[Lanes],
        least: &mut [[S::Vector; 2]],
    ) -> usize {
        let len = self.columns + 1;
        let (panels, tags) = (&panels[..PANELS * len], &tags[..PANELS]);
        let mut scores = [[simd.splat(0.0); PANELS]; ROWS];
        for row in 0..ROWS {
            for panel in 0..PANELS {
                let squared_norm = simd.splat(self.squared_norms[row]);
                scores[row][panel] = simd.add(simd.load(&panels[panel * len]), squared_norm);
            }
        }
        for column in 0..self.columns {
            let mut centres = [simd.splat(0.0); PANELS];
            for panel in 0..PANELS {
                // SAFETY: `panels` was cut to `PANELS` runs of `columns + 1` above.
                centres[panel] =
                    simd.load(unsafe { panels.get_unchecked(panel * len + 1 + column) });
            }
            for row in 0..ROWS {
                // SAFETY: `strip`, which alone makes tiles, cuts each row to `columns`.
                let x = simd.splat(unsafe { *self.values[row].get_unchecked(column) });
                for panel in 0..PANELS {
                    scores[row][panel] = simd.mul_add(x, centres[panel], scores[row][panel]);
                }
            }
        }
        for row in 0..ROWS {
            let [mut best, mut second] = least[row];
            for panel in 0..PANELS {
                let score = simd.tag(scores[row][panel], simd.load(&tags[panel]));
                second = simd.min(second, simd.max(best, score));
                best = simd.min(best, score);
            }
            least[row] = [best, second];
        }
        PANELS
    }
}

/// Halves both the vectors and the lanes per row, which in the end leaves row `i` in lane `i`.
#[inline(always)]
fn merge_least<S: Simd, const RUN: usize>(simd: S, least: &mut [[S::Vector; 2]; LANES]) {
    for row in 0..RUN {
        let [a, b] = simd.interleave::<RUN>(least[row][0], least[row + RUN][0]);
        let [c, d] = simd.interleave::<RUN>(least[row][1], least[row + RUN][1]);
        least[row] = [simd.min(a, b), simd.min(simd.max(a, b), simd.min(c, d))];
    }
}

/// Lane `i` is the sum of the lanes of `vectors[i]`.
#[inline(always)]
pub(super) fn sum_each<S: Simd>(simd: S, vectors: &mut [S::Vector; LANES]) -> Lanes {
    merge_sums::<S, 8>(simd, vectors);
    merge_sums::<S, 4>(simd, vectors);
    merge_sums::<S, 2>(simd, vectors);
    merge_sums::<S, 1>(simd, vectors);
    simd.store(vectors[0])
}

#[inline(always)]
fn merge_sums<S: Simd, const RUN: usize>(simd: S, vectors: &mut [S::Vector; LANES]) {
    for row in 0..RUN {
        let [a, b] = simd.interleave::<RUN>(vectors[row], vectors[row + RUN]);
        vectors[row] = simd.add(a, b);
    }
}

/// The untagged scores of one row against one panel.
#[inline(always)]
pub(super) fn scores<S: Simd>(simd: S, row: &[f32], squared_norm: f32, panel: &[Lanes]) -> Lanes {
    // Four chains hide the latency of the multiply-add.
    let mut chains = [simd.splat(0.0); 4];
    let ((x, x_rest), (c, c_rest)) = (row.as_chunks::<4>(), panel[1..].as_chunks::<4>());
    for (x, c) in x.iter().zip(c) {
        for chain in 0..4 {
            chains[chain] = simd.mul_add(simd.splat(x[chain]), simd.load(&c[chain]), chains[chain]);
        }
    }
    let mut sum = simd.add(simd.load(&panel[0]), simd.splat(squared_norm));
    for (&x, c) in x_rest.iter().zip(c_rest) {
        sum = simd.mul_add(simd.splat(x), simd.load(c), sum);
    }
    let chains = simd.add(simd.add(chains[0], chains[1]), simd.add(chains[2], chains[3]));
    simd.store(simd.add(sum, chains))
}

/// Lanes that add up to the squared distance between two packed points.
#[inline(always)]
pub(super) fn squared_gaps<S: Simd>(simd: S, a: &[Lanes], b: &[Lanes]) -> S::Vector {
    let mut squares = simd.splat(0.0);
    for (a, b) in a.iter().zip(b) {
        let gap = simd.sub(simd.load(a), simd.load(b));
        squares = simd.mul_add(gap, gap, squares);
    }
    squares
}
