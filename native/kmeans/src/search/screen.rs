//! The dense search: screen in f32, and decide in f64 among the centres that it cannot rule out.

use std::ops::Range;

use bytemuck::cast_slice;
use firesteel_blocks::{Row, Rows};

use super::frame::Frame;
use super::kernel::{self, MAX_PANELS, NOWHERE, Sixteen};
use super::{Groups, Space};
use crate::distance::Point;
use crate::error::{Result, zeroed};
use crate::simd::{LANES, Lanes, Simd, TAG_MASK, prefetch, with_simd};
use crate::{Centres, Distance, Isa};

/// A batch of packed rows takes about this much of the second-level cache, and so do the panels
/// that it meets at a time.
const CACHE_SHARE_BYTES: usize = 256 << 10;

/// Dense centres, laid out for the kernel.
pub(crate) struct Screen<'a> {
    pub(super) isa: Isa,
    pub(super) frame: Frame,
    pub(super) centres: &'a Centres,
    pub(super) groups: Option<&'a Groups>,
    distance: Distance,
    /// The centres in the frame, one after another.
    pub(super) packed: Vec<Lanes>,
    /// The centres in the frame, in the order of their slots.
    panels: Vec<Lanes>,
}

/// One thread's memory for searching.
#[derive(Default)]
pub(crate) struct Scratch {
    /// The rows of a span that need a look.
    pub(super) active: Vec<u32>,
    pub(super) batch: Batch,
    /// Positions in the batch.
    pub(super) list: Vec<u32>,
    pub(super) found: Vec<Found>,
}

/// Rows in the frame.
#[derive(Default)]
pub(super) struct Batch {
    values: Vec<Lanes>,
    /// Vectors from one row to the next.
    stride: usize,
    pub squared_norms: Vec<f32>,
    expanded: Vec<f64>,
}

/// What the kernel found for sixteen rows.
#[derive(Clone, Copy)]
pub(super) struct Found {
    pub best: [f32; LANES],
    pub second: [f32; LANES],
    pub slot: [u32; LANES],
    pub squared_norms: [f32; LANES],
}

impl Batch {
    #[inline(always)]
    pub(super) fn row(&self, position: usize) -> &[Lanes] {
        &self.values[position * self.stride..][..self.stride]
    }
}

impl<'a> Screen<'a> {
    pub(crate) fn new(
        space: Space,
        centres: &'a Centres,
        groups: Option<&'a Groups>,
        isa: Isa,
    ) -> Result<Self> {
        let frame = Frame::new(space, centres);
        let (vectors, len) = (frame.vectors(), space.columns + 1);
        let mut packed = zeroed::<Lanes>(centres.len() * vectors)?;
        let mut squared_norms = Vec::with_capacity(centres.len());
        with_simd!(isa, |simd| for (index, packed) in packed.chunks_mut(vectors).enumerate() {
            let squares = frame.pack(simd, &centres.rows(), index, packed, &mut Vec::new());
            squared_norms.push(simd.store(squares).0.map(f64::from).iter().sum::<f64>() as f32);
        });
        let panels = zeroed(centres.len().div_ceil(LANES) * len)?;
        let mut screen =
            Self { isa, frame, centres, groups, distance: space.distance, packed, panels };
        for slot in 0..centres.len().next_multiple_of(LANES) {
            let centre = (slot < centres.len()).then(|| screen.centre_in(slot as u32) as usize);
            let (panel, lane) = (&mut screen.panels[slot / LANES * len..][..len], slot % LANES);
            panel[0].0[lane] = centre.map_or(NOWHERE, |centre| squared_norms[centre]);
            let values = centre.map_or(&[][..], |centre| &screen.packed[centre * vectors..]);
            for (lanes, &value) in panel[1..].iter_mut().zip(cast_slice::<_, f32>(values)) {
                lanes.0[lane] = -2.0 * value;
            }
        }
        Ok(screen)
    }

    /// Calls `visit` with each centre whose Euclidean cost from centre `from` may be below its entry
    /// in `costs`. Those start at centre `first`, a multiple of sixteen.
    pub(crate) fn for_each_maybe_nearer(
        &self,
        from: usize,
        first: usize,
        costs: &mut [f64],
        mut visit: impl FnMut(usize, &mut f64),
    ) {
        let (margins, columns) = (self.frame.margins, self.centres.columns());
        let row = &cast_slice(&self.packed[from * self.frame.vectors()..])[..columns];
        let squared_norm = self.panel(from / LANES)[0].0[from % LANES];
        let error = margins.error(squared_norm);
        with_simd!(self.isa, |simd| for (panel, costs) in
            (first / LANES..).zip(costs.chunks_mut(LANES))
        {
            let scores = kernel::scores(simd, row, squared_norm, self.panel(panel));
            let mut maybe = [false; LANES];
            for ((maybe, &cost), score) in maybe.iter_mut().zip(&*costs).zip(scores.0) {
                *maybe = margins.lower(score, error)
                    <= margins.upper_of_cost(self.frame.scaled_cost(cost));
            }
            for (lane, cost) in costs.iter_mut().enumerate().filter(|(lane, _)| maybe[*lane]) {
                visit(panel * LANES + lane, cost);
            }
        });
    }

    pub(super) fn panel_count(&self) -> usize {
        self.centres.len().div_ceil(LANES)
    }

    pub(super) fn batch_rows(&self) -> usize {
        let rows = CACHE_SHARE_BYTES / size_of::<Lanes>() / self.frame.vectors();
        let most = if self.groups.is_some() { 512 } else { 128 };
        rows.next_multiple_of(LANES).clamp(2 * LANES, most)
    }

    #[inline(always)]
    pub(super) fn centre_in(&self, slot: u32) -> u32 {
        self.groups.map_or(slot, |groups| groups.centre_in(slot))
    }

    /// Packs the rows `first + offsets[i]` into `batch`.
    #[inline(always)]
    pub(super) fn pack<S: Simd>(
        &self,
        simd: S,
        rows: &Rows,
        first: usize,
        offsets: &[u32],
        batch: &mut Batch,
    ) {
        // An odd stride spreads the rows of a tile over the cache's sets.
        batch.stride = self.frame.vectors() | 1;
        if batch.values.len() < offsets.len() * batch.stride {
            batch.values.resize(offsets.len() * batch.stride, Lanes::default());
        }
        batch.squared_norms.clear();
        let mut targets = batch.values.chunks_exact_mut(batch.stride);
        for offsets in offsets.chunks(LANES) {
            let mut squares = [simd.splat(0.0); LANES];
            for ((squares, &offset), target) in squares.iter_mut().zip(offsets).zip(&mut targets) {
                *squares = self.frame.pack(
                    simd,
                    rows,
                    first + offset as usize,
                    target,
                    &mut batch.expanded,
                );
            }
            batch.squared_norms.extend_from_slice(&kernel::sum_each(simd, &mut squares).0);
        }
    }

    /// Screens the rows of `batch` at `list` against `panels`, sixteen to an entry of `found`.
    #[inline(always)]
    pub(super) fn scan<S: Simd>(
        &self,
        simd: S,
        batch: &Batch,
        list: &[u32],
        panels: Range<usize>,
        found: &mut Vec<Found>,
        upcoming: &mut Upcoming,
    ) {
        let columns = self.centres.columns();
        let fitting = CACHE_SHARE_BYTES / size_of::<Lanes>() / (columns + 1);
        let stretch = (fitting.max(3) / 3 * 3).min(MAX_PANELS);
        found.clear();
        for start in panels.clone().step_by(stretch) {
            let end = panels.end.min(start + stretch);
            let stretch = &self.panels[start * (columns + 1)..end * (columns + 1)];
            for (chunk, positions) in list.chunks(LANES).enumerate() {
                upcoming.prefetch(positions.len() * (end - start));
                let mut rows = Sixteen {
                    values: cast_slice(&batch.values),
                    starts: [0; LANES],
                    squared_norms: Lanes::default(),
                    count: positions.len(),
                };
                for (lane, &position) in positions.iter().enumerate() {
                    rows.starts[lane] = position as usize * batch.stride * LANES;
                    rows.squared_norms.0[lane] = batch.squared_norms[position as usize];
                }
                let [Lanes(best), Lanes(second)] =
                    kernel::two_nearest(simd, &rows, stretch, columns);
                let mut slot = [(start * LANES) as u32; LANES];
                for (slot, best) in slot.iter_mut().zip(best) {
                    *slot += best.to_bits() & TAG_MASK;
                }
                let new = Found { best, second, slot, squared_norms: rows.squared_norms.0 };
                match found.get_mut(chunk) {
                    Some(earlier) => earlier.merge(&new),
                    None => found.push(new),
                }
            }
        }
    }

    /// Settles a near-tie in f64, among the centres of `panels` that may lie within `upper`.
    /// Returns the label, and its own upper bound.
    #[cold]
    pub(super) fn decide(
        &self,
        point: Point,
        (batch, position): (&Batch, usize),
        panels: &mut dyn Iterator<Item = usize>,
        upper: f32,
    ) -> (u32, f32) {
        let row = &cast_slice(batch.row(position))[..self.centres.columns()];
        let (margins, squared_norm) = (self.frame.margins, batch.squared_norms[position]);
        let error = margins.error(squared_norm);
        let mut nearest = (f64::INFINITY, 0, f32::INFINITY);
        with_simd!(self.isa, |simd| for panel in panels {
            let Lanes(scores) = kernel::scores(simd, row, squared_norm, self.panel(panel));
            let mut near = 0u32;
            for (lane, &score) in scores.iter().enumerate() {
                near |= u32::from(margins.lower(score, error) <= upper) << lane;
            }
            let slots = (panel * LANES..self.centres.len()).zip(scores);
            for (slot, score) in slots.take(LANES - (near as u16).leading_zeros() as usize) {
                if near >> (slot % LANES) & 1 == 1 {
                    let centre = self.centre_in(slot as u32);
                    let distance =
                        self.distance.decisive(point, self.centres.point(centre as usize));
                    if (distance, centre) < (nearest.0, nearest.1) {
                        nearest = (distance, centre, margins.upper(score, error));
                    }
                }
            }
        });
        (nearest.1, nearest.2)
    }

    #[inline(always)]
    fn panel(&self, index: usize) -> &[Lanes] {
        let len = self.centres.columns() + 1;
        &self.panels[index * len..][..len]
    }
}

impl Found {
    #[inline(always)]
    fn merge(&mut self, other: &Self) {
        for lane in 0..LANES {
            let (ours, theirs) = (self.best[lane], other.best[lane]);
            self.second[lane] = self.second[lane].min(other.second[lane]).min(ours.max(theirs));
            self.slot[lane] = if theirs < ours { other.slot[lane] } else { self.slot[lane] };
            self.best[lane] = ours.min(theirs);
        }
    }
}

/// The rows of the next batch, fetched from memory bit by bit while the kernel is busy.
pub(super) struct Upcoming<'a> {
    pub rows: &'a Rows<'a>,
    pub first: usize,
    pub offsets: &'a [u32],
    /// How much work, in rows times panels, to leave between two rows.
    pub pace: usize,
    pub credit: usize,
}

impl Upcoming<'_> {
    #[inline(always)]
    fn prefetch(&mut self, work: usize) {
        self.credit += work;
        while self.credit >= self.pace {
            let Some(&offset) = self.offsets.split_off_first() else { return };
            self.credit -= self.pace;
            match self.rows.row(self.first + offset as usize) {
                Row::F32(values) => prefetch(values),
                Row::F64(values) | Row::Sparse(_, values) => prefetch(values),
            }
        }
    }
}
