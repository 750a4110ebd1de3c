//! The centers as the kernels read them.

use std::ops::Range;

use firesteel_numerics::memory;
use firesteel_numerics::simd::{LANES, Lanes, with_simd};

use super::error_bounds::ErrorBounds;
use super::kernel::PADDING;
use super::packed::{Encoding, PackedPoints, Packer, PackingBuffers};
use crate::centers::Centers;
use crate::domain::Domain;
use crate::error::Result;

/// The centers in one encoding. Each of the two layouts stays empty unless it is asked for.
pub(crate) struct PackedCenters {
    pub encoding: Encoding,
    pub errors: ErrorBounds,
    /// The centers lie one after another here, for the kernels that have rows in their lanes.
    pub packed: PackedPoints,
    panels: Vec<Lanes>,
}

impl PackedCenters {
    pub(crate) fn new(Packer { encoding, .. }: Packer, domain: &Domain, centers: &Centers) -> Self {
        let errors =
            if encoding.is_quantized { ErrorBounds::of_quantized } else { ErrorBounds::of_floats };
        Self {
            encoding,
            errors: errors(domain, centers),
            packed: PackedPoints::default(),
            panels: Vec::new(),
        }
    }

    /// Lays the centers out one after another.
    pub(crate) fn with_points(mut self, packer: Packer, centers: &Centers) -> Result<Self> {
        let (rows, packing) = (&centers.rows(), &mut PackingBuffers::default());
        self.packed.fill(packer, rows, 0..centers.len(), packing)?;
        Ok(self)
    }

    /// Lays the centers out as panels, in the order of `slots` or else in their own.
    pub(crate) fn with_panels(
        mut self,
        Packer { isa, encoding, frame }: Packer,
        centers: &Centers,
        slots: Option<&[u32]>,
    ) -> Result<Self> {
        let (rows, count, packing) =
            (&centers.rows(), centers.len(), &mut PackingBuffers::default());
        self.panels = memory::zeroed(count.div_ceil(LANES) * encoding.panel_len())?;
        packing.prepare(encoding, rows, true)?;
        let each_panel = self.panels.chunks_mut(encoding.panel_len()).zip((0..).step_by(LANES));
        with_simd!(isa, |simd| for (panel, first) in each_panel {
            let places: [usize; LANES] = std::array::from_fn(|lane| (first + lane).min(count - 1));
            let indices = places.map(|place| slots.map_or(place, |slots| slots[place] as usize));
            encoding.pack_panel(simd, frame, rows, &indices, panel, packing);
            panel[0].0[LANES.min(count - first)..].fill(PADDING);
        });
        Ok(self)
    }

    pub(crate) fn has_panels(&self) -> bool {
        !self.panels.is_empty()
    }

    #[inline(always)]
    pub(crate) fn panels(&self, range: Range<usize>) -> &[Lanes] {
        let len = self.encoding.panel_len();
        &self.panels[range.start * len..range.end * len]
    }
}
