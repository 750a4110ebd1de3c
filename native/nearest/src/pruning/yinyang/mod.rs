//! One lower bound per row and group of nearby centers (Yinyang k-means, Ding et al. 2015).

pub(crate) mod groups;
mod pass;

use firesteel_blocks::Rows;
use firesteel_numerics::ablation::is_enabled;
use firesteel_numerics::memory;
use firesteel_numerics::simd::{LANES, Simd, with_simd};

use self::groups::Groups;
use self::pass::within;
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

/// In a group with fewer values, the fixed cost of a visit is more than bytes can save.
const FEWEST_VALUES_FOR_BYTES: usize = 1 << 12;

/// Yinyang forms its groups once, from the first centers, and keeps them for the whole fit.
pub(crate) struct Yinyang {
    pub groups: Groups,
    pub is_quantized: bool,
}

struct Prepared<'a> {
    screen: Screen<'a>,
    groups: &'a Groups,
    drift: Drift,
    /// The largest drift in each group, repeated for sixteen rows so that it fills whole vectors.
    group_drift: Vec<f32>,
}

impl Strategy for Yinyang {
    fn bytes_per_row(&self, _: &Centers) -> usize {
        4 + 4 * self.groups.len()
    }

    fn prepare<'a>(&'a self, movement: Movement<'a>) -> Result<Box<dyn Assigner + 'a>> {
        let groups = &self.groups;
        let values = groups.members(0).len() * movement.new.columns();
        let wants_bytes = values >= FEWEST_VALUES_FOR_BYTES && is_enabled("i8-groups");
        let (screen, drift) = rayon::join(
            || movement.screen(self.is_quantized, Some(groups.order()))?.with_bytes(wants_bytes),
            || movement.drift(),
        );
        let (screen, drift) = (screen?, drift?);
        let largest = |group| {
            groups.members(group).iter().map(|&at| drift.of_center[at as usize]).fold(0.0, f32::max)
        };
        let largest = memory::collect((0..groups.len()).map(largest))?;
        let group_drift =
            memory::collect(largest.iter().copied().cycle().take(LANES * groups.len()))?;
        Ok(Box::new(Prepared { screen, groups, drift, group_drift }))
    }
}

impl Assigner for Prepared<'_> {
    fn start(
        &self,
        chosen: Selection,
        labels: &mut [u32],
        scratch: &mut Scratch,
    ) -> Result<SpanBounds> {
        let mut bounds = RowBounds::new(labels.len(), self.groups.len())?;
        self.screen.scan_all_groups(
            chosen,
            self.groups,
            &mut bounds.with(labels),
            scratch.get(),
        )?;
        Ok(SpanBounds::new(bounds))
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
        let count =
            with_simd!(self.screen.isa, |simd| self.loosen(simd, bounds, labels, &mut active));
        let chosen = Selection::new(rows, first, &active[..count]);
        with_moves(labels, |labels| {
            self.screen.scan_near_groups(
                chosen,
                self.groups,
                &mut bounds.with(labels),
                scratch.get(),
            )
        })
    }
}

impl Prepared<'_> {
    /// Applies the drift, and lists the rows whose label it puts in doubt. Returns how many.
    #[inline(always)]
    fn loosen<S: Simd>(
        &self,
        simd: S,
        bounds: &mut RowBounds,
        labels: &[u32],
        active: &mut [u32],
    ) -> usize {
        self.drift.loosen_upper(&mut bounds.upper, labels);
        for lowers in bounds.lower.chunks_mut(self.group_drift.len()) {
            for (lower, drift) in lowers.iter_mut().zip(&self.group_drift) {
                *lower = (*lower - drift) * ROUND_DOWN;
            }
        }
        let (rows, mut count) =
            (bounds.lower.chunks_exact(self.groups.len()).zip(&bounds.upper), 0);
        for (row, (lowers, &upper)) in rows.enumerate() {
            active[count] = row as u32;
            count += usize::from(within(simd, lowers, upper) != 0);
        }
        count
    }
}
