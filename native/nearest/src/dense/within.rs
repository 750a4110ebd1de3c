//! Lists the centers that may lie within a limit of a row. The centers lie in the lanes, so a few
//! rows are enough to fill the kernel.

use std::array::from_fn;
use std::ops::Range;

use bytemuck::{cast, cast_slice};
use firesteel_blocks::Row;
use firesteel_numerics::ablation::is_enabled;
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::simd::{Fold, LANES, Lanes, Simd, set_bits, with_pairs};
use once_cell::sync::OnceCell;

use super::all_pairs::{AllPairs, MOST_POINTS};
use super::buffers::Buffers;
use super::bytes::{
    ByteCenters, ByteRows, COST_OF_A_SCORE, FARTHEST, columns_to_round, uses_bytes,
};
use super::kernel::{PADDING, QUADS, with_kernel};
use super::packed::{PackedPoints, Packer};
use super::packed_centers::PackedCenters;
use super::prefetcher::Prefetcher;
use super::roundoff::ROUND_UP;
use crate::distance::Distance;
use crate::domain::Domain;
use crate::error::Result;
use crate::search::refiner::Refiner;
use crate::search::selection::Selection;
use crate::search::{Limits, Shortlist, Visit};

/// This many rows share each pass over the centers.
const TILE_ROWS: usize = 48;
/// A tile meets this many panels at a time, so that they stay in the cache.
const CHUNK: usize = 16;
/// This many centers are scored side by side in 16 bits.
const AT_ONCE: usize = 4;

/// The centers as bytes, if those may pay, and as panels once some rows go without bytes.
pub(crate) struct CenterPanels {
    /// Has the centers one after another if there are bytes, and else only their error bounds.
    points: PackedCenters,
    /// The bytes come with the number of columns that they have.
    bytes: Option<(ByteCenters, usize)>,
    panels: OnceCell<PackedCenters>,
}

impl CenterPanels {
    /// The first `limits` decide how many columns the bytes need. That affects only the speed.
    pub(crate) fn new(
        packer: Packer,
        domain: &Domain,
        Refiner { isa, centers, .. }: Refiner,
        limits: &Limits,
    ) -> Result<Self> {
        let (mut points, mut bytes) = (PackedCenters::new(packer, domain, centers), None);
        if uses_bytes(packer.encoding, centers.len()) && is_enabled("i8-within") {
            points = points.with_points(packer, centers)?;
            let most = |limits: &[f64]| limits.iter().copied().fold(0.0, f64::max);
            let limit = packer.frame.scaled_cost(most(limits.of_centers) + most(limits.of_rows));
            let columns = columns_to_round(&points.packed, centers.columns(), limit as f32);
            let all = memory::collect(0..centers.len() as u32)?;
            bytes = Some((ByteCenters::new(isa, &points.packed, &all, columns)?, columns));
        }
        Ok(Self { points, bytes, panels: OnceCell::new() })
    }
}

/// Answers one request for [`Wanted::Within`](crate::Wanted::Within). It needs only lower bounds,
/// which hold for outliers too.
pub(crate) struct Within<'a> {
    pub refiner: Refiner<'a>,
    pub packer: Packer<'a>,
    pub domain: &'a Domain,
    pub centers: &'a CenterPanels,
    pub limits: &'a Limits<'a>,
}

/// One tile of rows against the panels that are asked for. A pair is ruled out if its score exceeds
/// the sum of its two limits, which are in the unit of scores.
struct Tile {
    panels: Range<usize>,
    center_limits: Vec<Lanes>,
    center_roots: Vec<Lanes>,
    row_limits: [f32; TILE_ROWS + MOST_POINTS],
    /// Holds for one row after another the lanes of each panel that are not ruled out.
    near: Vec<u16>,
}

impl Within<'_> {
    pub(crate) fn shortlist(
        &self,
        chosen: Selection,
        Buffers { batch, rounded, packing, .. }: &mut Buffers,
        visit: &mut Visit,
    ) -> Result<()> {
        let (Packer { isa, frame, .. }, errors) = (self.packer, self.centers.points.errors);
        let (mut tile, centers) = (self.tile(chosen.offsets.len())?, &mut Vec::new());
        for [rows, _] in chosen.chunks(TILE_ROWS) {
            batch.fill(self.packer, rows.rows, rows.indices(), packing)?;
            let floor = errors.beaten_above(&Lanes::default(), &Lanes::default()).0[0];
            for (row, &offset) in rows.offsets.iter().enumerate() {
                let margin = errors.beyond(0.0, errors.error(batch.squared_norms[row]));
                tile.row_limits[row] =
                    self.scaled(self.limits.of_row(offset as usize)) + (floor + margin) * ROUND_UP;
            }
            let is_by_bytes = self.scan_bytes(batch, rounded, &mut tile)?;
            if !is_by_bytes {
                self.scan_panels(batch, &mut tile)?;
            }
            for (row, &offset) in rows.offsets.iter().enumerate() {
                let offset = offset as usize;
                tile.list(row, &self.limits.among, centers)?;
                if is_by_bytes && !centers.is_empty() {
                    let points = &self.centers.points.packed;
                    with_pairs!(isa, |simd| tile.thin_out(simd, batch, row, points, centers));
                }
                if frame.clamps() {
                    centers.retain(|&center| {
                        let limit = self.limits.of_pair(offset, center as usize);
                        !self.is_beyond(rows.point(offset).row, center as usize, limit)
                    });
                }
                visit(Shortlist { offset, centers, dots: None })?;
            }
        }
        Ok(())
    }

    fn tile(&self, rows: usize) -> Result<Tile> {
        let Limits { of_centers, among, .. } = self.limits;
        let panels = among.start / LANES..among.end.div_ceil(LANES);
        let of_panel = |panel: usize| {
            let limit = |lane| of_centers.get(panel * LANES + lane).copied().unwrap_or(0.0);
            Lanes(from_fn(|lane| self.scaled(limit(lane))))
        };
        let center_limits = memory::collect(panels.clone().map(of_panel))?;
        let center_roots = memory::collect(center_limits.iter().map(|it| Lanes(it.0.map(root))))?;
        let near = memory::zeroed((rows.min(TILE_ROWS) + MOST_POINTS) * panels.len())?;
        Ok(Tile { panels, center_limits, center_roots, row_limits: [0.0; _], near })
    }

    /// Turns a limit into the unit of scores. It is raised enough that its sum with a limit of the
    /// other sign is still safe.
    #[inline(always)]
    fn scaled(&self, cost: f64) -> f32 {
        let growth = f64::from(self.centers.points.errors.growth());
        let limit = (self.packer.frame.scaled_cost(cost) * growth).max(f64::from(-PADDING));
        (limit + limit.abs() * 8.0 * f64::from(f32::EPSILON)) as f32
    }

    /// Fills the `tile` from the bytes. Returns false if they do not pay, or leave too much open.
    fn scan_bytes(
        &self,
        rows: &PackedPoints,
        rounded: &mut ByteRows,
        tile: &mut Tile,
    ) -> Result<bool> {
        let count = rows.steps.len();
        let Some((bytes, columns)) = self.centers.bytes.as_ref().filter(|it| it.0.pay_for(count))
        else {
            return Ok(false);
        };
        rounded.fill(self.packer.isa, rows, *columns)?;
        let mut moved = [0.0; TILE_ROWS + MOST_POINTS];
        moved[..count].copy_from_slice(&rounded.displacements);
        let (roots, displacements) = (tile.row_limits.map(root), &bytes.displacements);
        with_pairs!(self.packer.isa, |simd| tile.scan::<_, QUADS>(
            simd,
            &rounded.packed,
            |panels| bytes.panels(panels),
            // This is at least the square of the limit's root plus both displacements.
            #[inline(always)]
            |limit, center_roots, row, panel| {
                let moved = simd.add(simd.load(&displacements[panel]), simd.splat(moved[row]));
                let roots = simd.add(simd.load(center_roots), simd.splat(roots[row]));
                simd.mul_add(moved, simd.mul_add(roots, simd.splat(2.0), moved), limit)
            },
        ));
        let near = &tile.near[..count * tile.panels.len()];
        let open: usize = with_pairs!(self.packer.isa, |_simd| {
            let (fours, rest) = near.as_chunks::<4>();
            let of_rest = rest.iter().map(|lanes| lanes.count_ones());
            fours.iter().map(|&it| cast::<_, u64>(it).count_ones()).chain(of_rest).sum::<u32>()
                as usize
        });
        // The 16-bit kernel takes twice as long as bytes save.
        let (scores, price) = (near.len() * LANES, COST_OF_A_SCORE * open);
        bytes.account(scores, price.min(2 * scores));
        Ok(price <= 2 * scores)
    }

    fn scan_panels(&self, rows: &PackedPoints, tile: &mut Tile) -> Result<()> {
        let (packer, centers) = (self.packer, self.refiner.centers);
        let packed = self.centers.panels.get_or_try_init(|| {
            PackedCenters::new(packer, self.domain, centers).with_panels(packer, centers, None)
        })?;
        with_kernel!(packer.isa, packer.encoding, |simd, WORD| tile.scan::<_, WORD>(
            simd,
            rows,
            |panels| packed.panels(panels),
            #[inline(always)]
            |limit, _, _, _| limit,
        ));
        Ok(())
    }

    /// Whether the first few columns already put `center` beyond its limit. This tells outliers
    /// apart, which the frame has pulled in to the same place. Only Euclidean rows have outliers.
    fn is_beyond(&self, row: Row, center: usize, cost: f64) -> bool {
        let (centers, mut sum) = (self.refiner.centers, 0.0);
        let limit = cost + 4.0 * Distance::Euclidean.cost_error(cost, centers.columns());
        // MLlib measures sparse vectors by norms, with larger errors than this allows for.
        let (Row::F64(row), Row::F64(center), false) =
            (row, centers.row(center), self.domain.space.has_sparse_rows)
        else {
            return false;
        };
        row.iter().zip(center).any(|(x, c)| {
            sum += (x - c) * (x - c);
            sum > limit
        })
    }
}

impl Tile {
    /// Marks the pairs whose score is within their limit, once that has been `widened`.
    #[inline(always)]
    fn scan<'p, S: Simd, const WORD: usize>(
        &mut self,
        simd: S,
        points: &PackedPoints,
        panels: impl Fn(Range<usize>) -> &'p [Lanes],
        widened: impl Fn(S::Vector, &Lanes, usize, usize) -> S::Vector,
    ) {
        let positions: [u32; TILE_ROWS] = from_fn(|at| at as u32);
        let (chosen, Range { start, end }) =
            (&positions[..points.steps.len()], self.panels.clone());
        for first in (start..end).step_by(CHUNK) {
            AllPairs { points, chosen, panels: panels(first..end.min(first + CHUNK)) }
                .score::<S, WORD, 2>(
                    simd,
                    &mut Prefetcher::idle(),
                    #[inline(always)]
                    |first_row, panel, scores| {
                        let (panel, at) = (first + panel, first + panel - start);
                        let (limits, roots) =
                            (simd.load(&self.center_limits[at]), &self.center_roots[at]);
                        for n in 0..scores.len() {
                            let row = first_row + n;
                            let limit = simd.add(limits, simd.splat(self.row_limits[row]));
                            self.near[row * (end - start) + at] =
                                simd.at_most(scores[n], widened(limit, roots, row, panel));
                        }
                    },
                );
        }
    }

    /// Replaces `centers` with those `among` the range that are marked for `row`.
    fn list(&self, row: usize, among: &Range<usize>, centers: &mut Vec<u32>) -> Result<()> {
        centers.clear();
        let near = &self.near[row * self.panels.len()..][..self.panels.len()];
        // Most rows have no center at all, which this sees on vectors.
        if near.iter().fold(0, |any, lanes| any | lanes) == 0 {
            return Ok(());
        }
        for (&lanes, panel) in near.iter().zip(self.panels.clone()).filter(|&(&it, _)| it != 0) {
            let marked = set_bits(lanes).map(|lane| panel * LANES + lane);
            centers.try_extend(marked.filter(|it| among.contains(it)).map(|it| it as u32))?;
        }
        Ok(())
    }

    /// Scores the listed `centers` one by one in 16 bits, and drops those that this rules out.
    #[inline(always)]
    fn thin_out<S: Simd>(
        &self,
        simd: S,
        rows: &PackedPoints,
        row: usize,
        points: &PackedPoints,
        centers: &mut Vec<u32>,
    ) {
        let (limits, mut kept) = (cast_slice::<_, f32>(&self.center_limits), 0);
        for first in (0..centers.len()).step_by(AT_ONCE) {
            let count = AT_ONCE.min(centers.len() - first);
            let chosen: [_; AT_ONCE] = from_fn(|at| centers[first + at.min(count - 1)] as usize);
            let terms = rows.score_terms(simd, row, points, chosen);
            for at in 0..count {
                let limit = limits[chosen[at] - self.panels.start * LANES] + self.row_limits[row];
                centers[kept] = chosen[at] as u32;
                kept += usize::from(Fold::Sum.of(simd, terms[at]) <= limit);
            }
        }
        centers.truncate(kept);
    }
}

fn root(limit: f32) -> f32 {
    limit.max(0.0).sqrt().min(FARTHEST)
}
