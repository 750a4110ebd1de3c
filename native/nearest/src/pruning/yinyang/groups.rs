//! Gathers nearby centers into groups of whole panels, each with its own bound per row.

use std::ops::Range;

use firesteel_numerics::memory;
use firesteel_numerics::simd::LANES;

use crate::centers::Centers;
use crate::error::Result;
use crate::pruning::center_order::nearby_order;

/// With at most this many groups, those that a row must visit fit the bits of one word.
const MAX_GROUPS: usize = 64;
/// A visit to a group has a fixed cost. To outweigh it, a group's panels times the columns must
/// reach this.
const WORTHWHILE_COLUMNS: usize = 64;
/// Two or three of the smallest groups would not repay the upkeep of their bounds. So there must be
/// two runs of panels whose number times the columns reaches this.
const HALF_OF_FEWEST_COLUMNS: usize = 2 * WORTHWHILE_COLUMNS;

/// An order of the centers into *slots*, cut into at least two groups.
pub(crate) struct Groups {
    center_in: Vec<u32>,
    group_of: Vec<u8>,
    /// Every group but the last has this many slots.
    size: usize,
}

impl Groups {
    /// Forms at most `most` groups. Returns `None` where one bound per row would be better.
    pub(crate) fn choose(centers: &Centers, most: usize) -> Result<Option<Self>> {
        let panels = centers.len().div_ceil(LANES);
        // The bounds take at most the memory of the rows as f64.
        let most = most.min(MAX_GROUPS).min(2 * centers.columns());
        let pays = most >= 2 && panels >= 2 * HALF_OF_FEWEST_COLUMNS.div_ceil(centers.columns());
        let per_group =
            || WORTHWHILE_COLUMNS.div_ceil(centers.columns()).max(panels.div_ceil(most));
        pays.then(|| Self::new(centers, per_group())).transpose()
    }

    pub(crate) fn new(centers: &Centers, panels_per_group: usize) -> Result<Self> {
        let size = panels_per_group * LANES;
        let center_in = nearby_order(centers, size)?;
        let mut group_of = memory::zeroed(centers.len())?;
        for (slot, &center) in center_in.iter().enumerate() {
            group_of[center as usize] = (slot / size) as u8;
        }
        Ok(Self { center_in, group_of, size })
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.center_in.len().div_ceil(self.size)
    }

    #[inline(always)]
    pub(crate) fn order(&self) -> &[u32] {
        &self.center_in
    }

    #[inline(always)]
    pub(crate) fn group_of(&self, center: u32) -> usize {
        self.group_of[center as usize].into()
    }

    #[inline(always)]
    pub(crate) fn members(&self, group: usize) -> &[u32] {
        &self.center_in[group * self.size..self.center_in.len().min((group + 1) * self.size)]
    }

    #[inline(always)]
    pub(crate) fn panels(&self, group: usize) -> Range<usize> {
        let start = group * self.size / LANES;
        start..start + self.members(group).len().div_ceil(LANES)
    }
}
