//! Finds each row's node, and moves rows between the siblings of a level.
//!
//! A row is measured again only once its plane has drifted as far as the row was from it. That is
//! Hamerly's idea for two centers, with a bound on the plane in place of one on each center.

use std::sync::Arc;

use firesteel_clusters::{Adder, Change};
use firesteel_nearest::{Distance, Space, prefetch_row};
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::simd::{Isa, WideSimd};
use firesteel_scan::Span;

use crate::descent::Descent;
use crate::error::Result;
use crate::level::Split;
use crate::plane::{ErrorBound, Plane, ScaledRow};
use crate::tallies::Tallies;
use crate::tree::{Center, is_same};

/// Stands for the child of a row whose node is not being divided.
pub(crate) const NONE: u32 = u32::MAX;

/// Holds what is known of the rows of a span.
pub(crate) struct RowCache {
    pub nodes: Vec<u32>,
    squares: Vec<f64>,
    bounds: Vec<Bound>,
}

#[derive(Clone, Copy)]
struct Bound {
    /// This is twice the position of the row's split, plus one if the row is on the right.
    child: u32,
    /// Bounds the row's distance from the center of the node that is being divided.
    radius: f32,
    /// The row stays on its side while [`PlaneDrift::at`] its radius is less than this.
    expiry: f32,
}

impl RowCache {
    pub(crate) const BYTES_PER_ROW: usize = 12 + size_of::<Bound>();
}

/// Adds up how far a split's plane has moved since the rows were last all measured.
#[derive(Clone, Copy, Default)]
pub(crate) struct PlaneDrift {
    turn: f64,
    shift: f64,
    error: ErrorBound,
    pivot_norm: f64,
    is_still: bool,
}

impl PlaneDrift {
    #[inline(always)]
    fn at(&self, radius: f64) -> f64 {
        self.turn * radius + self.shift
    }
}

/// Decides between the children of one split in one round.
pub(crate) struct Divider {
    /// Without a plane, all rows go to the only child.
    plane: Option<Arc<Plane>>,
    only_child_is_right: bool,
    pivot: Option<Arc<Center>>,
    drift: PlaneDrift,
}

impl Divider {
    /// Makes the divider of `split`. `before` is the one from the round whose bounds the rows still
    /// have.
    pub(crate) fn new(
        space: &Space,
        split: &Split,
        pivot: Option<&Arc<Center>>,
        before: Option<&Self>,
    ) -> Result<Self> {
        let only_child_is_right = split.children[0].is_none();
        let mut drift = before.map_or_else(PlaneDrift::default, |it| it.drift);
        let earlier = before.and_then(|it| it.plane.as_ref());
        let plane = match (split.siblings(space, pivot)?, earlier) {
            (None, _) => None,
            (Some([ref left, ref right]), Some(same))
                if is_same(left, &same.siblings[0]) && is_same(right, &same.siblings[1]) =>
            {
                Some(Arc::clone(same))
            }
            (Some(both), _) => Some(Arc::new(Plane::new(space, both)?)),
        };
        drift.is_still = match (&plane, earlier) {
            (Some(now), Some(then)) => Arc::ptr_eq(now, then),
            (None, None) => before.is_some_and(|it| it.only_child_is_right == only_child_is_right),
            _ => false,
        };
        let (turn, shift) = match (&plane, earlier, pivot) {
            _ if drift.is_still || before.is_none() => (0.0, 0.0),
            (Some(now), Some(then), Some(pivot)) => now.drift(then, pivot),
            // NaN fails every comparison, so all rows are measured again.
            _ => (0.0, f64::NAN),
        };
        (drift.turn, drift.shift) = (drift.turn + turn, drift.shift + shift);
        drift.error = plane.as_ref().map_or_else(ErrorBound::default, |plane| plane.error);
        drift.pivot_norm = pivot.map_or(0.0, |pivot| pivot.norm);
        Ok(Self { plane, only_child_is_right, pivot: pivot.cloned(), drift })
    }

    /// Updates the side and the expiry of `bound`.
    #[inline(always)]
    fn measure<S: WideSimd>(&self, simd: S, row: ScaledRow, bound: &mut Bound) {
        let radius = f64::from(bound.radius);
        let (is_right, clearance) = match &self.plane {
            Some(plane) => plane.side(simd, row, radius + self.drift.pivot_norm),
            None => (self.only_child_is_right, 0.0),
        };
        bound.child = bound.child & !1 | u32::from(is_right);
        bound.expiry = ((clearance + self.drift.at(radius)) as f32).next_down().next_down();
    }
}

#[derive(Default)]
pub(crate) struct Scratch {
    decoded: Vec<f64>,
    due: Vec<u32>,
    changes: Vec<Change>,
}

/// Holds what one round needs to know of the tree and of the level.
pub(crate) struct Assignment<'a> {
    pub distance: Distance,
    pub descent: Descent<'a>,
    /// Holds for each node the position of its split, or [`NONE`].
    pub split_of: Vec<u32>,
    pub dividers: &'a [Divider],
    pub tallies: Tallies,
}

impl Assignment<'_> {
    /// Finds the node and the child of every row, and lists each as added to its child. Returns how
    /// many rows it has measured.
    #[inline(always)]
    pub(crate) fn start<S: WideSimd>(
        &self,
        simd: S,
        span: &Span,
        cache: &mut Option<RowCache>,
        scratch: &mut Scratch,
    ) -> Result<usize> {
        let (count, is_new) = (span.range.len(), cache.is_none());
        let unknown = Bound { child: NONE, radius: 0.0, expiry: 0.0 };
        let RowCache { nodes, squares, bounds } = match cache {
            Some(cache) => cache,
            None => cache.insert(RowCache {
                nodes: memory::zeroed(count)?,
                squares: memory::zeroed(count)?,
                bounds: memory::filled(unknown, count)?,
            }),
        };
        scratch.prepare(span)?;
        for (at, index) in span.range.clone().enumerate() {
            let row = ScaledRow::of(self.distance, &span.rows, index, &mut scratch.decoded);
            if is_new {
                squares[at] = row.squares();
            }
            nodes[at] = self.descent.leaf(simd, nodes[at], row, row.length(squares[at]))?;
            let (split, bound) = (self.split_of[nodes[at] as usize], &mut bounds[at]);
            *bound = unknown;
            if let Some(divider) = self.dividers.get(split as usize) {
                let radius = match &divider.pivot {
                    Some(pivot) => row.radius(simd, pivot),
                    None => 0.0,
                };
                (bound.child, bound.radius) = (2 * split, (radius as f32).next_up());
                divider.measure(simd, row, bound);
                scratch.changes.push((index, bound.child, 1.0));
            }
        }
        Ok(scratch.changes.len())
    }

    /// Lists the moves of the rows that have changed sides. Returns how many rows it has measured.
    #[inline(always)]
    pub(crate) fn revise<S: WideSimd>(
        &self,
        simd: S,
        span: &Span,
        RowCache { bounds, .. }: &mut RowCache,
        scratch: &mut Scratch,
    ) -> Result<usize> {
        scratch.prepare(span)?;
        let mut count = 0;
        for (bound, at) in bounds.iter().zip(0..) {
            if let Some(Divider { drift, .. }) = self.dividers.get((bound.child / 2) as usize) {
                let radius = f64::from(bound.radius);
                let needed = drift.at(radius) + drift.error.at(radius + drift.pivot_norm);
                scratch.due[count] = at;
                count += usize::from(!(drift.is_still | (f64::from(bound.expiry) > needed)));
            }
        }
        let due = &scratch.due[..count];
        for (position, &at) in due.iter().enumerate() {
            if let Some(&later) = due.get(position + 8) {
                prefetch_row(&span.rows, span.range.start + later as usize);
            }
            let (index, bound) = (span.range.start + at as usize, &mut bounds[at as usize]);
            let before = bound.child;
            let row = ScaledRow::of(self.distance, &span.rows, index, &mut scratch.decoded);
            self.dividers[(before / 2) as usize].measure(simd, row, bound);
            if bound.child != before {
                scratch.changes.extend([(index, before, -1.0), (index, bound.child, 1.0)]);
            }
        }
        Ok(count)
    }

    /// Applies the changes that were listed last to the tallies in `header`, and to the sums.
    pub(crate) fn apply(
        &self,
        isa: Isa,
        span: &Span,
        cache: &RowCache,
        Scratch { changes, .. }: &mut Scratch,
        header: &mut [i64],
        adder: &Adder,
    ) -> Result<()> {
        for &(index, child, sign) in &*changes {
            let squares = cache.squares[index - span.range.start] * span.rows.weight(index);
            self.tallies.add(header, child as usize, sign, squares);
        }
        adder.group(changes);
        Ok(adder.add(isa, &span.rows, changes)?)
    }
}

impl Scratch {
    pub(crate) fn bytes(span_rows: usize, columns: usize) -> u64 {
        let per_row = 4 + 2 * size_of::<Change>() + RowCache::BYTES_PER_ROW;
        (span_rows * per_row + 16 * columns) as u64
    }

    fn prepare(&mut self, span: &Span) -> Result<()> {
        self.decoded.clear();
        self.decoded.try_room(if span.place.block.is_coded() { span.rows.columns() } else { 0 })?;
        self.due.try_resize(span.range.len(), 0)?;
        self.changes.clear();
        Ok(self.changes.try_room(2 * span.range.len())?)
    }
}
