//! Lower bounds for whole groups from 8-bit scores, which spare most of them the 16-bit kernel.

use firesteel_numerics::ablation::is_enabled;
use firesteel_numerics::memory;
use firesteel_numerics::simd::{Fold, LANES, Simd, with_pairs};

use super::groups::Groups;
use crate::dense::bytes::{BytePanels, ByteRows, STRIP, place_of, uses_bytes};
use crate::dense::screen::Screen;
use crate::error::Result;

/// In a group with fewer centers, the fixed cost of a visit is more than bytes can save.
const FEWEST_MEMBERS: usize = 48;

/// The centers as bytes, in the order of their groups.
pub(super) struct GroupBytes<'a> {
    groups: &'a Groups,
    panels: BytePanels,
    /// Holds for each group the furthest that rounding has moved one of its centers.
    displacements: Vec<f32>,
}

/// What the bytes say of a row and a group.
pub(super) struct Estimate {
    /// A lower bound on the row's distance to any center of the group.
    pub lower: f32,
    /// The least score, and a member that is likely to have it.
    pub score: f32,
    pub center: u32,
}

impl<'a> GroupBytes<'a> {
    /// Rounds the centers to bytes, unless that could not pay.
    pub(super) fn new(screen: &Screen, groups: &'a Groups) -> Result<Option<Self>> {
        let (count, columns) = (screen.centers.len(), screen.centers.columns());
        if groups.members(0).len() < FEWEST_MEMBERS
            || !uses_bytes(screen.scanned.encoding, count)
            || !is_enabled("i8-groups")
        {
            return Ok(None);
        }
        let panels = BytePanels::new(screen.isa, &screen.scanned.packed, groups.order(), columns)?;
        let each = (0..groups.len()).map(|group| panels.largest_displacement(groups.panels(group)));
        let displacements = memory::collect(each)?;

        Ok(Some(Self { groups, panels, displacements }))
    }

    pub(super) fn pay_for(&self, rows: usize) -> bool {
        self.panels.pay_for(rows)
    }

    /// Records that of so many `scores` in bytes, some were `repeated` by the 16-bit kernel, which
    /// takes twice as long.
    pub(super) fn account(&self, scores: usize, repeated: usize) {
        self.panels.account(scores, 2 * repeated);
    }

    /// Shows `visit` each of the `rows` at `positions`, with its estimate for `group`.
    pub(super) fn estimate(
        &self,
        screen: &Screen,
        rows: &ByteRows,
        positions: &[u32],
        group: usize,
        mut visit: impl FnMut(u32, Estimate),
    ) {
        let (members, panels) = (self.groups.members(group), self.groups.panels(group));
        with_pairs!(screen.isa, |simd| for strip in positions.chunks(STRIP) {
            let minima = self.panels.scan(simd, rows, strip, panels.clone(), &mut []);
            for (&position, minima) in strip.iter().zip(&minima) {
                let score = Fold::Min.of(simd, simd.load(minima));
                let (panel, lane) = place_of(simd, score, minima);
                let moved = rows.displacements[position as usize] + self.displacements[group];
                let gap = (score.max(0.0).sqrt() - moved).max(0.0);
                let lower = screen.scanned.errors.lower(gap * gap, 0.0);
                visit(position, Estimate { lower, score, center: members[panel * LANES + lane] });
            }
        });
    }
}
