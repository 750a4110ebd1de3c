//! Holds the children that one level trains, and moves them after an iteration.

use std::sync::Arc;

use firesteel_blocks::Row;
use firesteel_clusters::{Shape, Totals};
use firesteel_nearest::{Distance, Space, dot};
use firesteel_numerics::memory;
use firesteel_numerics::random::JavaRandom;
use firesteel_rounds::Error::BadAnswer;
use firesteel_rounds::{Answer, Cancel};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::tallies::Tallies;
use crate::tree::{Center, Node};

/// MLlib starts two children on either side of their parent, as far as this share of its length
/// times the noise.
const NUDGE: f64 = 1e-4;

/// Describes a node that is being divided. The first level has one without a parent, to measure the
/// root.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Split {
    pub parent: Option<u32>,
    /// Holds the left and the right child. A child that loses all its rows is gone for good.
    pub children: [Option<Node>; 2],
    /// Until the children first move, their centers are not stored, but drawn anew from this
    /// generator as nudges to the parent's. Nudged centers are dense, and would be most of a plan
    /// for sparse rows.
    noise: Option<JavaRandom>,
    /// Tells whether an iteration has moved neither child, so that no later one will.
    pub is_settled: bool,
}

impl Split {
    pub(crate) fn of_root() -> Self {
        let children = [Some(Node::unmeasured(None, false)), None];
        Self { parent: None, children, noise: None, is_settled: false }
    }

    /// Starts to divide `parent`. That uses up one draw of `random` for each column, as MLlib does.
    pub(crate) fn new(space: &Space, parent: u32, random: &mut JavaRandom) -> Self {
        let (parent, noise) = (Some(parent), Some(random.clone()));
        (0..space.columns).for_each(|_| _ = random.unit());
        let children = [false, true].map(|is_right| Some(Node::unmeasured(parent, is_right)));
        Self { parent, children, noise, is_settled: false }
    }

    /// Returns both children's centers, if there still are two.
    pub(crate) fn siblings(
        &self,
        space: &Space,
        parent: Option<&Arc<Center>>,
    ) -> Result<Option<[Arc<Center>; 2]>> {
        let [Some(left), Some(right)] = &self.children else { return Ok(None) };
        let (Some(mut random), Some(parent)) = (self.noise.clone(), parent) else {
            return Ok(Some([left, right].map(|it| Arc::clone(&it.center))));
        };
        let step = NUDGE * parent.norm;
        let (mut left, mut right) =
            (parent.to_dense(space.columns)?, parent.to_dense(space.columns)?);
        for (left, right) in left.iter_mut().zip(&mut right) {
            let nudge = step * random.unit();
            (*left, *right) = (*left - nudge, *right + nudge);
        }
        let center = |values| Center::new(space.distance, None, values).map(Arc::new);
        Ok(Some([center(left)?, center(right)?]))
    }
}

/// Decides whether a level with so many `children` holds its sums as lists. Lists give sparse
/// centers too, so they pay on fuller input than in k-means. Taking k into account bounds their
/// memory by that of the model.
pub(crate) fn shape(shape: Shape, children: usize) -> Shape {
    let cells = shape.k.min(8 * children) * shape.input.columns;
    shape.preferring_lists(shape.input.entries < cells as u64)
}

/// Moves each child to the mean of its rows, and settles the splits in which none has moved or
/// gone.
pub(crate) fn update(
    splits: &mut [Split],
    shape: &Shape,
    total: &Answer,
    cancel: &Cancel,
) -> Result<()> {
    let (tallies, count) = (Tallies::new(&shape.input), 2 * splits.len());
    let (header, tables) = total.sums.split_at_checked(tallies.len(count)).ok_or(BadAnswer)?;
    let totals = Totals::read(shape, count, tables, &total.records, Vec::new())?;
    let move_child = |slot: &mut Option<Node>, index: usize| -> Result<bool> {
        cancel.check()?;
        let (size, squares) = tallies.read(header, index);
        let Some(node) = slot.as_mut().filter(|_| size > 0) else {
            return Ok(slot.take().is_some());
        };
        let (center, cost) = mean(shape, &totals, index, squares)?;
        let has_moved = center != *node.center;
        (node.size, node.cost) = (size, cost);
        if has_moved {
            node.center = Arc::new(center);
        }
        Ok(has_moved)
    };
    let open = splits.par_iter_mut().with_max_len(1).enumerate().filter(|(_, it)| !it.is_settled);
    open.try_for_each(|(at, split)| {
        let [left, right] = &mut split.children;
        let moves = rayon::join(|| move_child(left, 2 * at), || move_child(right, 2 * at + 1));
        split.is_settled = !(moves.0? | moves.1? | split.noise.take().is_some());
        Ok(())
    })
}

/// Returns a child's center and cost, by MLlib's formulas.
fn mean(shape: &Shape, totals: &Totals, index: usize, squares: f64) -> Result<(Center, f64)> {
    let (weight, (indices, sum)) = (totals.weight(index), totals.sum(index)?);
    let scale = Some(weight.recip()).filter(|scale| scale.is_finite()).ok_or(Error::NoWeight)?;
    let values = memory::collect(sum.iter().map(|x| x * scale))?;
    let center = Center::new(shape.space.distance, indices, values)?;
    let cost = match shape.space.distance {
        Distance::Euclidean => squares - weight * center.norm * center.norm,
        Distance::Cosine => weight - dot(Row::F64(&sum), Row::F64(center.stored_values())),
    };
    Ok((center, cost.max(0.0)))
}
