//! Most rounds see only a few *windows* of the sample, and the next round sees the next ones. That
//! makes them cheap, and their noise leads out of poor minima.

use std::iter::repeat_n;
use std::ops::Range;

use firesteel_balanced::Step;

/// The sample is cut into this many windows at random.
pub(crate) const WINDOWS: usize = 8;
/// The means of fewer rows would be too noisy.
const FEWEST_ROWS: usize = 8192;
/// Doubling takes eight rounds, but not every cluster is worth splitting.
const GROWING_ROUNDS: usize = 10;
/// Each stage has a number of rounds, and of windows in each.
const STAGES: [(usize, usize); 4] = [(GROWING_ROUNDS + 10, 1), (6, 2), (2, 4), (2, WINDOWS)];
const RELAXATION: f64 = 1.5;

/// What one round of the batch does.
pub(crate) struct Round {
    /// Only a fit that still lacks centers sees all rows when this says so.
    pub step: Step,
    /// The numbers wrap around. After the last stage there are none.
    pub windows: Range<usize>,
}

impl Round {
    /// Returns the round with this `number`, for a sample of so many `rows`.
    pub(crate) fn new(number: usize, rows: usize) -> Self {
        let fewest = (WINDOWS * FEWEST_ROWS).div_ceil(rows).min(WINDOWS);
        let counts = STAGES.iter().flat_map(|&(rounds, count)| repeat_n(count.max(fewest), rounds));
        let (first, mut later) = (counts.clone().take(number).sum(), counts.skip(number));
        let windows = first..first + later.next().unwrap_or(0);
        let has_grown = number >= GROWING_ROUNDS;
        let step = Step {
            relaxation: if has_grown && later.next().is_some() { RELAXATION } else { 1.0 },
            // Evening out the loads of a few windows would raise the error.
            reseeds: false,
            may_lack_centers: false,
            may_repeat: false,
            sees_all_rows: has_grown,
        };
        Self { step, windows }
    }
}
