//! Compares dense points with one another approximately, so that f64 measures few of the pairs.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytemuck::cast_slice_mut;
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::simd::{Isa, LANES, Lanes, Simd, set_bits};
use rayon::prelude::*;

use super::bytes::{BytePanels, ByteRows, FARTHEST, STRIP, uses_bytes};
use super::frame::Frame;
use super::kernel::{MicroTile, micro_kernel, with_kernel};
use super::packed::{Encoding, PackedPoints, Workspace};
use super::packed_centres::PackedCentres;
use super::prefetcher::Prefetcher;
use super::quantize::saves_time;
use super::roundoff::SLACK;
use crate::centres::Centres;
use crate::distance::Distance;
use crate::domain::Domain;
use crate::error::Result;
use crate::space::Space;

/// Once bytes have left too much open, so many passes go without them.
const PASSES_TO_REST: u32 = 15;
/// Vectors that one task reads; fewer would not repay waking a thread.
const VECTORS_PER_TASK: usize = 1 << 12;
/// Covers adding the two parts of a limit.
const ROUNDED_UP: f32 = 1.0 + SLACK as f32;

/// Dense points, each with a Euclidean cost that starts infinite.
pub struct PairScreen<'a> {
    isa: Isa,
    frame: Frame,
    points: &'a Centres,
    panels: PackedCentres,
    /// A score above a point's limit, plus the other point's error, proves a pair beyond its cost.
    limits: Vec<Lanes>,
    bytes: Option<PairBytes>,
}

/// The same points in 8 bits, which spare most panels the 16-bit kernel.
struct PairBytes {
    panels: BytePanels,
    /// Bytes that lie further from a point's, by more than their displacement, are beyond its cost.
    reaches: Vec<Lanes>,
    passes_to_rest: u32,
}

/// Some points, in the forms that a pass compares.
struct Chosen<'a> {
    packed: PackedPoints,
    bytes: Option<(&'a PairBytes, ByteRows)>,
    /// Micro-tiles that were scored in more than 8 bits.
    scored: AtomicUsize,
}

impl<'a> PairScreen<'a> {
    /// Lays out `points`.
    pub fn new(space: Space, points: &'a Centres, isa: Isa) -> Result<Self> {
        let domain = &Domain::new(space, points)?;
        let frame = Frame::new(domain, points)?;
        let is_quantized = saves_time(isa, &frame, (Distance::Euclidean, points), points.len())?;
        let encoding = Encoding { columns: points.columns(), is_quantized };
        let all = memory::collect(0..points.len() as u32)?;
        let bytes = uses_bytes(encoding, all.len())
            .then(|| PairBytes::new(isa, (encoding, &frame), points, &all))
            .transpose()?;
        let panels = PackedCentres::only_panels(isa, (encoding, &frame), domain, points, &all)?;
        let padding = Lanes([f32::NEG_INFINITY; LANES]);
        let mut limits = memory::filled(padding, points.len().div_ceil(LANES))?;
        cast_slice_mut(&mut limits)[..points.len()].fill(f32::INFINITY);
        Ok(Self { isa, frame, points, panels, limits, bytes })
    }

    /// Gives `point` a new cost.
    pub fn set_cost(&mut self, point: usize, cost: f64) {
        let errors = self.panels.errors;
        let upper = errors.upper_of_cost(self.frame.scaled_cost(cost));
        let (panel, lane, limit) = (point / LANES, point % LANES, errors.beyond(upper, 0.0));
        self.limits[panel].0[lane] = limit * ROUNDED_UP;
        if let Some(PairBytes { panels, reaches, .. }) = &mut self.bytes {
            reaches[panel].0[lane] =
                (limit.sqrt() + panels.displacements[panel].0[lane]).min(FARTHEST);
        }
    }

    /// For each of `chosen`, all points that may be nearer to it than their cost. It looks only at
    /// one `part` of so many `parts` of the points, and runs on the current rayon pool.
    pub fn maybe_nearer(
        &mut self,
        chosen: &[usize],
        [part, parts]: [usize; 2],
    ) -> Result<Vec<Vec<u32>>> {
        let (encoding, count) = (self.panels.encoding, chosen.len());
        let (mut packed, mut rounded) = (PackedPoints::default(), ByteRows::default());
        let rows = (&self.points.rows(), chosen.iter().copied());
        packed.fill(self.isa, (encoding, &self.frame), rows, &mut Workspace::default())?;
        let bytes = self.bytes.as_ref().filter(|bytes| bytes.passes_to_rest == 0);
        if bytes.is_some() {
            rounded.fill(self.isa, &packed, encoding.columns)?;
        }
        let chosen = Chosen { packed, bytes: bytes.map(|it| (it, rounded)), scored: 0.into() };
        let [first, end] = [part, part + 1].map(|part| self.limits.len() * part / parts);
        let each = VECTORS_PER_TASK.div_ceil(encoding.panel_len());
        let none = || Ok(memory::filled(Vec::new(), count)?);
        let task = |(task, limits): (usize, &[Lanes])| -> Result<_> {
            let (mut found, panels) = (none()?, (first + task * each, limits));
            with_kernel!(self.isa, encoding, |simd, PAIRS| self
                .scan::<_, PAIRS>(simd, &chosen, panels, &mut found))?;
            Ok(found)
        };
        let tasks = self.limits[first..end].par_chunks(each).enumerate().map(task);
        let joined = tasks.try_reduce_with(|mut found, later| {
            found.iter_mut().zip(later).try_for_each(|(list, more)| list.try_extend(more))?;
            Ok(found)
        });
        let have_paid = 2 * chosen.scored.into_inner() < (end - first) * count.div_ceil(STRIP);
        if let Some(PairBytes { passes_to_rest, .. }) = &mut self.bytes {
            let rest = if have_paid { 0 } else { PASSES_TO_REST };
            *passes_to_rest = passes_to_rest.checked_sub(1).unwrap_or(rest);
        }
        joined.unwrap_or_else(none)
    }

    /// Whether a quick look proves two points further apart than `cost`. It is for outliers, which
    /// the screen cannot tell from each other.
    pub fn rules_out(&self, pair: [usize; 2], cost: f64) -> bool {
        let (cells, columns) = (self.points.values(), self.points.columns());
        let [a, b] = pair.map(|point| &cells[point * columns..][..columns]);
        let (limit, mut sum) = (cost + 4.0 * Distance::Euclidean.cost_error(cost, columns), 0.0);
        self.frame.clamps()
            && a.iter().zip(b).any(|(a, b)| {
                sum += (a - b) * (a - b);
                sum > limit
            })
    }

    #[inline(always)]
    #[allow(
        clippy::needless_range_loop,
        reason = "constant indices keep the micro-tile in registers"
    )]
    fn scan<S: Simd, const PAIRS: bool>(
        &self,
        simd: S,
        chosen: &Chosen,
        (first_panel, limits): (usize, &[Lanes]),
        found: &mut [Vec<u32>],
    ) -> Result<()> {
        let (errors, prefetcher) = (self.panels.errors, &mut Prefetcher::idle());
        let mut scored = 0;
        for (strip, found) in found.chunks_mut(STRIP).enumerate() {
            let positions: [u32; STRIP] = std::array::from_fn(|at| (strip * STRIP + at) as u32);
            let tile = &chosen
                .packed
                .some::<STRIP>(&positions[..found.len()], self.panels.encoding.words());
            let margins =
                tile.squared_norms.map(|norm| errors.beyond(0.0, errors.error(norm)) * ROUNDED_UP);
            let bytes = chosen.bytes.as_ref().map(|(bytes, rows)| {
                let moved =
                    positions.map(|at| rows.displacements.get(at as usize).copied().unwrap_or(0.0));
                (
                    bytes,
                    rows.packed.some::<STRIP>(&positions[..found.len()], bytes.panels.words),
                    moved,
                )
            });
            for (panel, limits) in (first_panel..).zip(limits) {
                if let Some((bytes, tile, moved)) = &bytes
                    && bytes.rule_out(simd, (tile, moved), panel)
                {
                    continue;
                }
                scored += 1;
                let points = self.panels.panels(panel..panel + 1);
                let scores = micro_kernel::<S, PAIRS, STRIP, 1>(simd, tile, points, prefetcher);
                let mut near = [0; STRIP];
                for row in 0..STRIP {
                    let limit = simd.add(simd.load(limits), simd.splat(margins[row]));
                    near[row] = simd.at_most(scores[row][0], limit);
                }
                if near.iter().fold(0, |any, lanes| any | lanes) != 0 {
                    for (list, lanes) in found.iter_mut().zip(near) {
                        list.try_extend(set_bits(lanes).map(|lane| (panel * LANES + lane) as u32))?;
                    }
                }
            }
        }
        chosen.scored.fetch_add(scored, Relaxed);
        Ok(())
    }
}

impl PairBytes {
    fn new(isa: Isa, form: (Encoding, &Frame), points: &Centres, all: &[u32]) -> Result<Self> {
        let mut quantized = PackedPoints::default();
        quantized.fill(isa, form, (&points.rows(), 0..all.len()), &mut Workspace::default())?;
        let panels = BytePanels::new(isa, (&quantized, all), points.columns())?;
        let reaches = memory::filled(Lanes([FARTHEST; LANES]), panels.displacements.len())?;
        Ok(Self { panels, reaches, passes_to_rest: 0 })
    }

    /// Whether all points of `panel` are beyond their costs from a `tile` that rounding has `moved`.
    #[inline(always)]
    fn rule_out<S: Simd>(
        &self,
        simd: S,
        (tile, moved): (&MicroTile<STRIP>, &[f32; STRIP]),
        panel: usize,
    ) -> bool {
        let (scores, mut near) = (self.panels.scores::<S, STRIP, 1>(simd, tile, panel), 0);
        for ([score], &moved) in scores.into_iter().zip(moved) {
            let reach = simd.add(simd.load(&self.reaches[panel]), simd.splat(moved));
            near |= simd.at_most(score, simd.mul_add(reach, reach, simd.splat(0.0)));
        }
        near == 0
    }
}
