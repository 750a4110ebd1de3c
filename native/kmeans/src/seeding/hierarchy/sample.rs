//! Random numbers that depend on a row's position alone, and so not on who has the row.

use firesteel_numerics::random::XorShift;
use firesteel_scan::Span;

/// A random share of the rows, which is the same in every pass.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Sample {
    pub seed: i64,
    pub fraction: f64,
}

impl Sample {
    /// Says of one row of `span` after another whether it is in the sample.
    pub(super) fn takes(self, span: &Span) -> impl FnMut() -> bool + use<> {
        let mut random = stream(self.seed, 0, span);
        move || random.unit() < self.fraction
    }
}

/// Returns a generator that gives one uniform number to each row of `span`. Streams with different
/// `number`s are independent.
pub(super) fn stream(seed: i64, number: u32, span: &Span) -> XorShift {
    let place = i64::from(number) << 32 | i64::from(span.place.partition);
    let mut random = XorShift::new(seed.wrapping_mul(0x5851_F42D_4C95_7F2D) ^ place);
    random.skip_units(span.place.first_row + span.range.start as u64);
    random
}
