//! One lower bound per row and center (Elkan 2003), for wide rows.
//!
//! Such bounds leave a few scattered distances, whose cost lies in loading the points. So rows and
//! centers are kept as 16-bit integers, and so are the bounds.

mod pass;
mod points;

use bytemuck::cast_slice_mut;
use firesteel_blocks::Rows;
use firesteel_numerics::exact_sum::{exponent, power_of_two};
use firesteel_numerics::memory;
use firesteel_numerics::simd::{SHORTS, Shorts, with_simd};

use self::pass::{ElkanBounds, ElkanCenters, ElkanPass};
use self::points::{QuantizationErrors, QuantizedRows};
use super::strategy::{Assigner, Movement, SpanBounds, Strategy};
use crate::arena::Arena;
use crate::centers::Centers;
use crate::dense::frame::Frame;
use crate::dense::label::UNTRACKED;
use crate::dense::packed::{Encoding, Packer};
use crate::dense::packed_centers::PackedCenters;
use crate::dense::quantize::QUANTIZED_LENGTH;
use crate::error::Result;
use crate::labels::{Move, with_moves};
use crate::search::scratch::Scratch;
use crate::search::selection::Selection;

/// The 16-bit bounds can express distances of up to about this many times a row's length.
const REACH: f32 = 6.0;

/// Elkan's strategy quantizes the rows only once, so it keeps one frame for the whole fit.
pub(crate) struct Elkan {
    pub frame: Frame,
    pub arena: Arena,
}

struct Prepared<'a> {
    elkan: &'a Elkan,
    centers: ElkanCenters<'a>,
}

impl Elkan {
    pub(crate) fn row_bytes(centers: &Centers) -> usize {
        // Beside its values and lower bounds, a row has a step, a norm and an upper bound.
        2 * (centers.columns().next_multiple_of(SHORTS) + centers.len().next_multiple_of(SHORTS))
            + 12
    }
}

impl Strategy for Elkan {
    fn bytes_per_row(&self, centers: &Centers) -> usize {
        Self::row_bytes(centers)
    }

    fn prepare<'a>(&'a self, movement: Movement<'a>) -> Result<Box<dyn Assigner + 'a>> {
        let Movement { domain, new, refiner, .. } = movement;
        let encoding = Encoding { columns: new.columns(), is_quantized: true };
        let packer = Packer { isa: refiner.isa, encoding, frame: &self.frame };
        let points = PackedCenters::new(packer, domain, new).with_points(packer, new)?;
        let centers = ElkanCenters {
            refiner,
            centers: points.with_panels(packer, new, None)?,
            errors: QuantizationErrors::new(domain, new),
            drift: movement.drift()?,
        };
        Ok(Box::new(Prepared { elkan: self, centers }))
    }
}

impl Assigner for Prepared<'_> {
    fn start(&self, chosen: Selection, labels: &mut [u32], _: &mut Scratch) -> Result<SpanBounds> {
        let (Elkan { frame, arena }, Selection { rows, first, offsets, .. }) = (self.elkan, chosen);
        let (isa, encoding) = (self.centers.refiner.isa, self.centers.centers.encoding);
        let span = first..first + labels.len();
        let points = QuantizedRows::new(Packer { isa, encoding, frame }, arena, rows, span)?;
        let steps: f32 = offsets.iter().map(|&offset| points.steps[offset as usize]).sum();
        let reach = REACH * QUANTIZED_LENGTH * steps / offsets.len() as f32;
        let mut lower = arena.slab(labels.len() * self.centers.bound_vectors())?;
        cast_slice_mut(&mut lower).fill(u16::MAX);
        let units = power_of_two(15 - exponent(reach.into())) as f32;
        let mut bounds =
            ElkanBounds { points, upper: memory::filled(UNTRACKED, labels.len())?, lower, units };
        let mut pass = ElkanPass::new(&self.centers, rows, first, &mut bounds, labels)?;
        with_simd!(isa, |simd| pass.scan_all(simd, offsets))?;
        Ok(SpanBounds::new(bounds))
    }

    fn update(
        &self,
        rows: &Rows,
        first: usize,
        labels: &mut [u32],
        bounds: &mut SpanBounds,
        _: &mut Scratch,
    ) -> Result<(Vec<Move>, usize)> {
        let (centers, bounds) = (&self.centers, bounds.get::<ElkanBounds>());
        let mut losses = memory::zeroed::<Shorts>(centers.bound_vectors())?;
        for (loss, drift) in cast_slice_mut(&mut losses).iter_mut().zip(&centers.drift.of_center) {
            *loss = ((drift * bounds.units) as u16).saturating_add(1);
        }
        with_moves(labels, |labels| {
            let (isa, mut pass) =
                (centers.refiner.isa, ElkanPass::new(centers, rows, first, bounds, labels)?);
            let for_full_scan = with_simd!(isa, |simd| pass.scan_candidates(simd, &losses))?;
            with_simd!(isa, |simd| pass.scan_all(simd, &for_full_scan))?;
            Ok(pass.distances)
        })
    }
}
