//! Lists the centers that may lie within their own limit of a row. The centers lie in the lanes, so
//! a few rows are enough to fill the kernel.

use std::ops::Range;

use firesteel_blocks::Row;
use firesteel_numerics::ablation::is_enabled;
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::simd::{LANES, Lanes, Simd, set_bits};

use super::buffers::Buffers;
use super::bytes::{ByteCenters, ByteRows, FARTHEST, uses_bytes};
use super::kernel::{QUADS, micro_kernel, with_kernel};
use super::packed::{PackedPoints, Packer};
use super::packed_centers::PackedCenters;
use super::prefetcher::Prefetcher;
use super::roundoff::ROUND_UP;
use crate::centers::Centers;
use crate::distance::Distance;
use crate::domain::Domain;
use crate::error::Result;
use crate::search::refiner::Refiner;
use crate::search::selection::Selection;
use crate::search::{Shortlist, Visit};

/// This many rows are compared with a panel at once.
const STRIP: usize = 6;

/// The centers as panels, and perhaps as bytes too, which spare most panels the 16-bit kernel.
pub(crate) struct CenterPanels {
    packed: PackedCenters,
    bytes: Option<ByteCenters>,
}

impl CenterPanels {
    pub(crate) fn new(packer: Packer, domain: &Domain, centers: &Centers) -> Result<Self> {
        let empty = || PackedCenters::new(packer, domain, centers);
        let mut bytes = None;
        if uses_bytes(packer.encoding, centers.len()) && is_enabled("i8-within") {
            let (points, all) =
                (empty().with_points(packer, centers)?, memory::collect(0..centers.len() as u32)?);
            bytes = Some(ByteCenters::new(packer.isa, &points.packed, &all, centers.columns())?);
        }
        Ok(Self { packed: empty().with_panels(packer, centers, None)?, bytes })
    }
}

/// Answers one request for [`Wanted::Within`](crate::Wanted::Within). It needs only lower bounds,
/// which hold for outliers too.
pub(crate) struct Within<'a> {
    pub refiner: Refiner<'a>,
    pub packer: Packer<'a>,
    pub panels: &'a CenterPanels,
    pub has_sparse_rows: bool,
    pub limits: &'a [f64],
    pub among: &'a Range<usize>,
}

impl Within<'_> {
    pub(crate) fn shortlist(
        &self,
        chosen: Selection,
        Buffers { batch, rounded, packing, .. }: &mut Buffers,
        visit: &mut Visit,
    ) -> Result<()> {
        let (Packer { isa, encoding, frame }, mut lists) =
            (self.packer, [const { Vec::new() }; STRIP]);
        for [strip, _] in chosen.chunks(STRIP) {
            batch.fill(self.packer, strip.rows, strip.indices(), packing)?;
            let bytes = self.panels.bytes.as_ref().filter(|bytes| bytes.pay_for(STRIP));
            if bytes.is_some() {
                rounded.fill(isa, batch, encoding.columns)?;
            }
            let lists = &mut lists[..strip.offsets.len()];
            with_kernel!(isa, encoding, |simd, WORD| self
                .scan::<_, WORD>(simd, batch, rounded, bytes, lists))?;
            for (offset, centers) in strip.offsets.iter().map(|&it| it as usize).zip(lists) {
                if frame.clamps() {
                    centers.retain(|&center| {
                        !self.is_beyond(strip.point(offset).row, center as usize)
                    });
                }
                visit(Shortlist { offset, centers, dots: None })?;
                centers.clear();
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn scan<S: Simd, const WORD: usize>(
        &self,
        simd: S,
        rows: &PackedPoints,
        rounded: &ByteRows,
        bytes: Option<&ByteCenters>,
        lists: &mut [Vec<u32>],
    ) -> Result<()> {
        let (errors, positions) = (self.panels.packed.errors, [0, 1, 2, 3, 4, 5]);
        let tile = &rows.some::<STRIP>(&positions[..lists.len()]);
        let margins =
            tile.squared_norms.map(|norm| errors.beyond(0.0, errors.error(norm)) * ROUND_UP);
        let bytes =
            bytes.map(|bytes| (bytes, rounded.packed.some::<STRIP>(&positions[..lists.len()])));
        let (panels, mut repeated) = (self.among.start / LANES..self.among.end.div_ceil(LANES), 0);
        let idle = &mut Prefetcher::idle();
        for panel in panels.clone() {
            let limits = self.packer.frame.scaled_costs(simd, &self.limits[panel * LANES..]);
            let limits = errors.beaten_above(&limits, &Lanes::default());
            if let Some((bytes, tile)) = &bytes {
                let (mut reaches, mut near) = (bytes.displacements[panel], 0);
                for lane in 0..LANES {
                    reaches.0[lane] = (reaches.0[lane] + limits.0[lane].sqrt()).min(FARTHEST);
                }
                let centers = bytes.panels(panel..panel + 1);
                let scores = micro_kernel::<S, QUADS, STRIP, 1>(simd, tile, centers, idle);
                for ([score], &moved) in scores.into_iter().zip(&rounded.displacements) {
                    let reach = simd.add(simd.load(&reaches), simd.splat(moved));
                    near |= simd.at_most(score, simd.mul_add(reach, reach, simd.splat(0.0)));
                }
                if near == 0 {
                    continue;
                }
                repeated += 1;
            }
            let (centers, limits) =
                (self.panels.packed.panels(panel..panel + 1), simd.load(&limits));
            let scores = micro_kernel::<S, WORD, STRIP, 1>(simd, tile, centers, idle);
            let mut near = [0; STRIP];
            for row in 0..STRIP {
                near[row] =
                    simd.at_most(scores[row][0], simd.add(limits, simd.splat(margins[row])));
            }
            if near.iter().fold(0, |any, lanes| any | lanes) != 0 {
                for (list, lanes) in lists.iter_mut().zip(near) {
                    let centers = set_bits(lanes).map(|lane| panel * LANES + lane);
                    list.try_extend(
                        centers.filter(|it| self.among.contains(it)).map(|it| it as u32),
                    )?;
                }
            }
        }
        if let Some((bytes, _)) = bytes {
            // The 16-bit kernel takes twice as long as bytes save.
            bytes.account(panels.len() * LANES * STRIP, 2 * repeated * LANES * STRIP);
        }
        Ok(())
    }

    /// Whether the first few columns already put `center` beyond its limit. This tells outliers
    /// apart, which the frame has pulled in to the same place. Only Euclidean rows have outliers.
    fn is_beyond(&self, row: Row, center: usize) -> bool {
        let (centers, cost, mut sum) = (self.refiner.centers, self.limits[center], 0.0);
        let limit = cost + 4.0 * Distance::Euclidean.cost_error(cost, centers.columns());
        // MLlib measures sparse vectors by norms, with larger errors than this allows for.
        let (Row::F64(row), Row::F64(center), false) =
            (row, centers.row(center), self.has_sparse_rows)
        else {
            return false;
        };
        row.iter().zip(center).any(|(x, c)| {
            sum += (x - c) * (x - c);
            sum > limit
        })
    }
}
