//! One lower bound per row, on the distance to any center but its own (Hamerly 2010).

use firesteel_blocks::Rows;
use firesteel_numerics::ablation::is_enabled;
use firesteel_numerics::memory;
use firesteel_numerics::simd::with_simd;

use super::drift::Drift;
use super::strategy::{Assigner, Movement, SpanBounds, Strategy};
use crate::centers::Centers;

use crate::dense::label::RowBounds;
use crate::dense::roundoff::ROUND_DOWN;
use crate::dense::screen::Screen;
use crate::error::Result;
use crate::labels::{Move, with_moves};
use crate::search::scratch::Scratch;
use crate::search::selection::Selection;

/// Hamerly's strategy needs the least memory, so it takes the fits that no other strategy can.
pub(crate) struct Hamerly {
    pub is_quantized: bool,
}

struct Prepared<'a> {
    screen: Screen<'a>,
    drift: Drift,
    largest_drift: f32,
}

impl Strategy for Hamerly {
    fn bytes_per_row(&self, _: &Centers) -> usize {
        8
    }

    fn prepare<'a>(&'a self, movement: Movement<'a>) -> Result<Box<dyn Assigner + 'a>> {
        let (screen, drift) = (movement.screen(self.is_quantized, None)?, movement.drift()?);
        let largest_drift = drift.of_center.iter().copied().fold(0.0, f32::max);
        let largest_drift = if is_enabled("hamerly") { largest_drift } else { f32::MAX.sqrt() };
        Ok(Box::new(Prepared { screen, drift, largest_drift }))
    }
}

impl Assigner for Prepared<'_> {
    fn start(
        &self,
        chosen: Selection,
        labels: &mut [u32],
        scratch: &mut Scratch,
    ) -> Result<SpanBounds> {
        self.screen.label(chosen, labels, scratch.get()).map(SpanBounds::new)
    }

    fn update(
        &self,
        rows: &Rows,
        first: usize,
        labels: &mut [u32],
        bounds: &mut SpanBounds,
        scratch: &mut Scratch,
    ) -> Result<(Vec<Move>, usize)> {
        let bounds = bounds.get::<RowBounds>();
        let mut active = memory::zeroed(labels.len())?;
        let count = with_simd!(self.screen.isa, |_simd| self.loosen(bounds, labels, &mut active));
        let chosen = Selection::new(rows, first, &active[..count]);
        with_moves(labels, |labels| {
            self.screen.scan(chosen, &mut bounds.with(labels), scratch.get())
        })
    }
}

impl Prepared<'_> {
    /// Applies the drift, and lists the rows whose label it puts in doubt. Returns how many.
    #[inline(always)]
    fn loosen(&self, bounds: &mut RowBounds, labels: &[u32], active: &mut [u32]) -> usize {
        let (largest, mut count) = (self.largest_drift, 0);
        self.drift.loosen_upper(&mut bounds.upper, labels);
        bounds.lower.iter_mut().for_each(|lower| *lower = (*lower - largest) * ROUND_DOWN);
        for (row, (lower, upper)) in bounds.lower.iter().zip(&bounds.upper).enumerate() {
            active[count] = row as u32;
            count += usize::from(lower <= upper);
        }
        count
    }
}
