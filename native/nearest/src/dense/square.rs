//! Labels rows of few columns by up to 256 centers, as for the codebooks of a product quantizer.
//!
//! With so few columns, the other kernels spend half of their time on tracking each row's two best
//! centers. This one lays the centers out as a *square*, and keeps only the least score of each of
//! its lines, across and down. If just one of each is near the best, they cross at the winner.

use bytemuck::cast_slice;
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::simd::{LANES, Lanes, Simd, with_simd};

use super::buffers::Buffers;
use super::error_bounds::ErrorBounds;
use super::frame::Frame;
use super::kernel::PADDING;
use super::packed::{Encoding, Packer};
use super::packed_centers::PackedCenters;
use crate::centers::Centers;
use crate::domain::Domain;
use crate::error::Result;
use crate::search::refiner::Refiner;
use crate::search::selection::Selection;

const SIDE: usize = 16;
/// The table interleaves this many centers, whose sums fill the registers of AVX2.
const GROUP: usize = 4;
/// Each line that is near the best adds this to its position.
const MARK: f32 = 1024.0;
/// With fewer centers or more columns, the other kernels are as fast.
const FEWEST_CENTERS: usize = 32;
const WIDEST: usize = 16;

/// Centers, laid out as a square.
pub(crate) struct Square {
    errors: ErrorBounds,
    /// Has for each group of centers their squared norms, and then each of their columns.
    table: Vec<[f32; GROUP]>,
}

impl Square {
    pub(crate) fn suits(centers: &Centers) -> bool {
        (FEWEST_CENTERS..=SIDE * SIDE).contains(&centers.len()) && centers.columns() <= WIDEST
    }

    pub(crate) fn new(frame: &Frame, domain: &Domain, refiner: Refiner) -> Result<Self> {
        let Refiner { isa, centers, .. } = refiner;
        let (columns, len) = (centers.columns(), 1 + centers.columns());
        let packer = Packer { isa, encoding: Encoding { columns, is_quantized: false }, frame };
        let PackedCenters { errors, packed, .. } =
            PackedCenters::new(packer, domain, centers).with_points(packer, centers)?;
        let mut table = memory::zeroed(centers.len().next_multiple_of(SIDE) / GROUP * len)?;
        table.iter_mut().step_by(len).for_each(|norms| *norms = [PADDING; GROUP]);
        for center in 0..centers.len() {
            let group: &mut [[f32; GROUP]] = &mut table[center / GROUP * len..][..len];
            group[0][center % GROUP] = packed.squared_norms[center];
            let values = group[1..].iter_mut().zip(cast_slice(packed.vectors(center)));
            values.for_each(|(column, &x)| column[center % GROUP] = x);
        }
        Ok(Self { errors, table })
    }

    /// Labels the `chosen` rows, but for the near-ties, whose offsets it returns.
    pub(crate) fn label(
        &self,
        Packer { isa, encoding, frame }: Packer,
        chosen: Selection,
        labels: &mut [u32],
        Buffers { panels, packing, .. }: &mut Buffers,
    ) -> Result<Vec<u32>> {
        let (encoding, mut doubtful) = (Encoding { is_quantized: false, ..encoding }, Vec::new());
        panels.try_resize(encoding.panel_len(), Lanes::default())?;
        packing.prepare(encoding, chosen.rows, true)?;
        with_simd!(isa, |simd| {
            for offsets in chosen.offsets.chunks(LANES) {
                let index =
                    |lane: usize| chosen.first + offsets[lane.min(offsets.len() - 1)] as usize;
                let indices = &std::array::from_fn(index);
                encoding.pack_panel(simd, frame, chosen.rows, indices, panels, packing);
                for (&offset, mark) in offsets.iter().zip(self.marks(simd, panels).0) {
                    match (0.0..(SIDE * SIDE) as f32).contains(&mark) {
                        true => labels[offset as usize] = mark as u32,
                        false => doubtful.try_push(offset)?,
                    }
                }
            }
            Result::<()>::Ok(())
        })?;
        Ok(doubtful)
    }

    /// Returns the label of each row of a `panel`, or for a near-tie a number above all labels.
    #[inline(always)]
    fn marks<S: Simd>(&self, simd: S, panel: &[Lanes]) -> Lanes {
        let (far, len) = (simd.splat(PADDING), panel.len());
        let (mut across, mut down, mut best) = ([far; SIDE], [far; SIDE], far);
        for (across, line) in across.iter_mut().zip(self.table.chunks_exact(SIDE / GROUP * len)) {
            let mut least = far;
            for (at, down) in down.as_chunks_mut::<GROUP>().0.iter_mut().enumerate() {
                let scores = partial_scores(simd, &line[at * len..][..len], panel);
                for at in 0..GROUP {
                    down[at] = simd.min(down[at], scores[at]);
                    least = simd.min(least, scores[at]);
                }
            }
            (*across, best) = (least, simd.min(best, least));
        }
        // Rounding is monotonic, so the row's norm can join the scores after their minimum is taken.
        let norms = simd.load(&panel[0]);
        let limit = self.errors.beaten_above(&simd.store(simd.add(best, norms)), &panel[0]);
        let (limit, mut marks) = (simd.load(&limit), [simd.splat(-MARK); 2]);
        for at in 0..SIDE {
            for (way, (least, step)) in [(across[at], SIDE), (down[at], 1)].into_iter().enumerate()
            {
                let mark = simd.splat(MARK + (at * step) as f32);
                marks[way] = simd.add_if_at_most([simd.add(least, norms), limit], marks[way], mark);
            }
        }
        simd.store(simd.add(marks[0], marks[1]))
    }
}

/// Scores a `group` of centers against a `panel`, but leaves out the rows' squared norms.
#[inline(always)]
fn partial_scores<S: Simd>(simd: S, group: &[[f32; GROUP]], panel: &[Lanes]) -> [S::Vector; GROUP] {
    let mut sums = [simd.splat(0.0); GROUP];
    for at in 0..GROUP {
        sums[at] = simd.splat(group[0][at]);
    }
    for (centers, x) in group[1..].iter().zip(&panel[1..]) {
        for at in 0..GROUP {
            sums[at] = simd.mul_add(simd.splat(centers[at]), simd.load(x), sums[at]);
        }
    }
    sums
}
