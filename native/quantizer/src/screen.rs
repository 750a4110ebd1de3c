//! Finds the nearest of one codebook's centers for sixteen rows at a time, in f32.
//!
//! With so few columns, the screens of `nearest` spend half of their time on tracking each row's
//! two best centers. This one lays the centers out as a square, and keeps only the least score of
//! each of its rows and columns. If just one of each is near the best, they cross at the winner.

use firesteel_blocks::Row;
use firesteel_nearest::squared_distance;
use firesteel_numerics::memory::{self, AllocationError};
use firesteel_numerics::simd::{LANES, Lanes, Simd};

use crate::frame::Frame;

/// A codebook has this many centers, so that a byte can name one.
pub const CODES: usize = SIDE * SIDE;
const SIDE: usize = 16;
/// The table interleaves this many centers, whose sums fill the registers of AVX2.
const GROUP: usize = 4;
/// Each line of the square that is near the best adds this to its position.
const MARK: f32 = 1024.0;
/// Rows with a larger squared norm could overflow.
const LARGEST_NORM: f32 = 1e30;
/// A gap of less than this could be an effect of underflow.
const SMALLEST_GAP: f32 = 1e-30;

/// Holds up to [`CODES`] centers, as their frame shows them.
pub(crate) struct Screen {
    /// Has for each group the squared norms, and then −2 times each column.
    table: Vec<[f32; GROUP]>,
}

impl Screen {
    /// The `centers` lie back to back, not far outside the points that gave the `frame`.
    pub(crate) fn new(centers: &[f64], frame: &Frame) -> Result<Self, AllocationError> {
        let len = 1 + frame.shift.len();
        let mut table = memory::zeroed::<[f32; GROUP]>(CODES / GROUP * len)?;
        table.iter_mut().step_by(len).for_each(|norms| *norms = [f32::MAX; GROUP]);
        for (code, center) in centers.chunks_exact(len - 1).enumerate() {
            let group = &mut table[code / GROUP * len..];
            group[0][code % GROUP] = frame.apply(center).map(|x| x * x).sum::<f64>() as f32;
            for (values, x) in group[1..].iter_mut().zip(frame.apply(center)) {
                values[code % GROUP] = -2.0 * x as f32;
            }
        }
        Ok(Self { table })
    }

    /// Takes a vector for each column of sixteen framed rows. Returns each row's code, or `None` where
    /// rounding could hide a nearer center.
    #[inline(always)]
    pub(crate) fn codes<S: Simd>(&self, simd: S, panel: &[Lanes]) -> [Option<u8>; LANES] {
        let far = simd.splat(f32::MAX);
        let (mut of_rows, mut of_columns, mut best) = ([far; SIDE], [far; SIDE], far);
        let len = 1 + panel.len();
        for (of_row, line) in of_rows.iter_mut().zip(self.table.chunks_exact(SIDE / GROUP * len)) {
            let mut least = far;
            for (at, of_columns) in of_columns.as_chunks_mut::<GROUP>().0.iter_mut().enumerate() {
                let scores = scores(simd, &line[at * len..][..len], panel);
                for at in 0..GROUP {
                    of_columns[at] = simd.min(of_columns[at], scores[at]);
                    least = simd.min(least, scores[at]);
                }
            }
            (*of_row, best) = (least, simd.min(best, least));
        }
        let mut norms = simd.splat(0.0);
        for x in panel {
            norms = simd.mul_add(simd.load(x), simd.load(x), norms);
        }
        // A score is D − |x|² for the squared distance D. With g = (columns + 4) ε / 2, its error is
        // at most g (|c|² + 2 |x| |c|), which is at most g (4 D + 5 |x|²). The limit allows for that
        // in the best score and in its rival, with room for its own rounding.
        let share = simd.splat(8.0 * f32::EPSILON * (panel.len() + 4) as f32);
        let size = simd.mul_add(simd.splat(2.0), norms, best);
        let limit = simd.add(best, simd.mul_add(share, size, simd.splat(SMALLEST_GAP)));
        let mut marks = simd.splat(-2.0 * MARK);
        for at in 0..SIDE {
            let [row, column] = [MARK + (at * SIDE) as f32, MARK + at as f32];
            marks = simd.add_if_at_most([of_rows[at], limit], marks, simd.splat(row));
            marks = simd.add_if_at_most([of_columns[at], limit], marks, simd.splat(column));
        }
        let (marks, norms) = (simd.store(marks).0, simd.store(norms).0);
        std::array::from_fn(|lane| {
            u8::try_from(marks[lane] as i32).ok().filter(|_| norms[lane] <= LARGEST_NORM)
        })
    }
}

#[inline(always)]
fn scores<S: Simd>(simd: S, group: &[[f32; GROUP]], panel: &[Lanes]) -> [S::Vector; GROUP] {
    let mut sums = [simd.splat(0.0); GROUP];
    for at in 0..GROUP {
        sums[at] = simd.splat(group[0][at]);
    }
    for (centers, x) in group[1..].iter().zip(panel) {
        for at in 0..GROUP {
            sums[at] = simd.mul_add(simd.splat(centers[at]), simd.load(x), sums[at]);
        }
    }
    sums
}

/// Defines a row's code: the first of `centers` at the least squared distance, summed in f64.
#[cold]
pub(crate) fn exact_code(centers: &[f64], width: usize, row: Row) -> u8 {
    let mut best = (0, f64::INFINITY);
    for (code, center) in (0..=u8::MAX).zip(centers.chunks_exact(width)) {
        let distance = squared_distance(row, Row::F64(center));
        if distance < best.1 {
            best = (code, distance);
        }
    }
    best.0
}
