//! The dense search: approximate distances rule out most centers, and f64 decides among the rest.

use bytemuck::cast_slice;
use firesteel_blocks::Rows;
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::simd::{Isa, LANES, Lanes, set_bits, with_simd};
use once_cell::sync::OnceCell;

use super::bytes::{ByteCenters, uses_bytes};
use super::frame::Frame;
use super::kernel::{self, PADDING};
use super::packed::{Encoding, Packer};
use super::packed_centers::PackedCenters;
use crate::centers::Centers;
use crate::domain::Domain;
use crate::error::Result;
use crate::point::Point;
use crate::search::refiner::Refiner;

/// Rows of up to this many columns are sorted within a search, so that neighbors share a tile.
pub const WIDEST_SORTED: usize = 4;

/// Dense centers, laid out for the kernels.
pub(crate) struct Screen<'a> {
    pub(crate) isa: Isa,
    pub(crate) frame: Frame,
    pub(crate) centers: &'a Centers,
    /// The order of the centers in the panels, unless it is that of their numbers.
    pub(crate) slots: Option<&'a [u32]>,
    pub(crate) refiner: Refiner<'a>,
    /// Every row is compared with these centers first.
    pub(crate) scanned: PackedCenters,
    /// The same centers in 8 bits, if [`Screen::with_bytes`] found that they may pay.
    bytes: Option<ByteCenters>,
    /// [`Screen::decide`] needs panels of floats, which are made at the first near-tie.
    floats: OnceCell<PackedCenters>,
    domain: Domain,
    /// Lists the number of every center, for the scans that take a list.
    pub(crate) all: Vec<u32>,
}

impl<'a> Screen<'a> {
    pub(crate) fn new(
        frame: Frame,
        is_quantized: bool,
        domain: &Domain,
        refiner: Refiner<'a>,
        slots: Option<&'a [u32]>,
    ) -> Result<Self> {
        let Refiner { isa, centers, .. } = refiner;
        let all = memory::collect(0..centers.len() as u32)?;
        let encoding = Encoding { columns: centers.columns(), is_quantized };
        let packer = Packer { isa, encoding, frame: &frame };
        let mut scanned =
            PackedCenters::new(packer, domain, centers).with_points(packer, centers)?;
        // Only groups of centers and balls around rows are scored with centers in the lanes.
        if slots.is_some() || encoding.columns <= WIDEST_SORTED {
            scanned = scanned.with_panels(packer, centers, slots)?;
        }
        let (floats, domain) = (OnceCell::new(), domain.clone());
        Ok(Self { isa, frame, centers, slots, refiner, scanned, bytes: None, floats, domain, all })
    }

    /// Adds the centers as bytes, if they are `wanted` and may pay.
    pub(crate) fn with_bytes(mut self, wanted: bool) -> Result<Self> {
        let PackedCenters { encoding, packed, .. } = &self.scanned;
        if wanted && uses_bytes(*encoding, self.all.len()) {
            let slots = self.slots.unwrap_or(&self.all);
            self.bytes = Some(ByteCenters::new(self.isa, packed, slots, encoding.columns)?);
        }
        Ok(self)
    }

    /// Returns the centers as bytes, if the next `rows` should go through them.
    pub(crate) fn bytes_for(&self, rows: usize) -> Option<&ByteCenters> {
        self.bytes.as_ref().filter(|bytes| bytes.pay_for(rows))
    }

    pub(crate) fn packer(&self) -> Packer<'_> {
        Packer { isa: self.isa, encoding: self.scanned.encoding, frame: &self.frame }
    }

    fn floats(&self) -> Result<&PackedCenters> {
        if !self.scanned.encoding.is_quantized && self.scanned.has_panels() {
            return Ok(&self.scanned);
        }
        let encoding = Encoding { is_quantized: false, ..self.scanned.encoding };
        let packer = Packer { encoding, ..self.packer() };
        self.floats.get_or_try_init(|| {
            PackedCenters::new(packer, &self.domain, self.centers).with_panels(
                packer,
                self.centers,
                self.slots,
            )
        })
    }

    /// Settles a near-tie in f64, among the centers of `panels` that may lie within `upper` of row
    /// `index`. Returns the label, and its own upper bound.
    #[cold]
    pub(crate) fn decide(
        &self,
        rows: &Rows,
        index: usize,
        panels: &mut dyn Iterator<Item = usize>,
        upper: f32,
    ) -> Result<(u32, f32)> {
        let (floats, point) = (self.floats()?, Point::of(rows, index));
        let errors = floats.errors;
        let slots = self.slots.unwrap_or(&self.all);
        let mut packed = memory::zeroed::<Lanes>(self.frame.vectors())?;
        let is_plain = rows.dense_values().is_some();
        let mut expanded =
            memory::with_capacity(if is_plain { 0 } else { self.centers.columns() })?;
        let mut near = Vec::new();
        with_simd!(self.isa, |simd| {
            let squared_norm = self.frame.pack(simd, rows, index, &mut packed, &mut expanded);
            let row = &cast_slice(&packed)[..self.centers.columns()];
            let error = errors.error(squared_norm);
            let limit = simd.splat(errors.beyond(upper, error).min(PADDING / 2.0));
            for panel in panels {
                let scores =
                    kernel::scores(simd, row, squared_norm, floats.panels(panel..panel + 1));
                for lane in set_bits(simd.at_most(simd.load(&scores), limit)) {
                    near.try_push((
                        slots[panel * LANES + lane],
                        errors.upper(scores.0[lane], error),
                    ))?;
                }
            }
            Result::<()>::Ok(())
        })?;
        self.refiner.nearest(point, &near)
    }

    pub(crate) fn panel_count(&self) -> usize {
        self.centers.len().div_ceil(LANES)
    }
}
