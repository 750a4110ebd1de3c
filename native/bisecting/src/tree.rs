//! Defines the nodes of the tree and their centers.

use std::sync::Arc;

use firesteel_blocks::Row;
use firesteel_nearest::{Distance, Point};
use firesteel_numerics::memory;
use firesteel_rounds::bulk;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// MLlib's centers are dense. A mean of sparse sums stays sparse here, and measures the same.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Center {
    is_sparse: bool,
    #[serde(with = "bulk")]
    indices: Vec<u32>,
    #[serde(with = "bulk")]
    values: Vec<f64>,
    /// The norm is exactly one for the cosine distance.
    pub norm: f64,
}

/// Describes a cluster, with what the last iteration of its level found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Node {
    /// Holds the position of its parent among the nodes. The root has none.
    pub parent: Option<u32>,
    /// Tells whether it is its parent's right child.
    pub is_right: bool,
    /// Counts its rows, whatever their weights.
    pub size: u64,
    /// Holds the weighted sum of its rows' distances from its center.
    pub cost: f64,
    /// Plans and workers share the center, so that it is not copied.
    pub center: Arc<Center>,
}

impl Node {
    /// Makes a child that has yet to see its rows.
    pub(crate) fn unmeasured(parent: Option<u32>, is_right: bool) -> Self {
        let origin = Center { is_sparse: true, indices: Vec::new(), values: Vec::new(), norm: 0.0 };
        Self { parent, is_right, size: 0, cost: 0.0, center: Arc::new(origin) }
    }
}

impl Center {
    /// Under the cosine, `values` are scaled to unit length.
    pub(crate) fn new(
        distance: Distance,
        indices: Option<Vec<u32>>,
        mut values: Vec<f64>,
    ) -> Result<Self> {
        let norm = Row::F64(&values).norm();
        let (is_sparse, indices) = (indices.is_some(), indices.unwrap_or_default());
        match distance {
            Distance::Euclidean => Ok(Self { is_sparse, indices, values, norm }),
            Distance::Cosine if norm < firesteel_nearest::SMALLEST_SOUND_NORM => {
                Err(Error::CenterWithoutDirection)
            }
            Distance::Cosine => {
                values.iter_mut().for_each(|x| *x *= norm.recip());
                Ok(Self { is_sparse, indices, values, norm: 1.0 })
            }
        }
    }

    /// Returns the center's values, dense or sparse as they are stored.
    #[inline(always)]
    pub fn row(&self) -> Row<'_> {
        if self.is_sparse {
            Row::Sparse(&self.indices, &self.values)
        } else {
            Row::F64(&self.values)
        }
    }

    /// Returns the values of [`Center::row`], without their columns.
    pub(crate) fn stored_values(&self) -> &[f64] {
        &self.values
    }

    /// Returns the center with all its `columns`, including the zeros.
    pub fn to_dense(&self, columns: usize) -> Result<Vec<f64>> {
        let mut values = memory::with_capacity(columns)?;
        self.row().append_to(columns, &mut values);
        Ok(values)
    }

    /// Returns the center in the form that MLlib's distances take.
    pub fn point(&self) -> Point<'_> {
        Point { row: self.row(), norm: self.norm, arrived_sparse: false }
    }

    pub(crate) fn has_columns(&self, columns: usize) -> bool {
        self.values.len() == if self.is_sparse { self.indices.len() } else { columns }
            && self.indices.is_sorted_by(|a, b| a < b)
            && self.indices.last().is_none_or(|&last| (last as usize) < columns)
    }
}

/// Compares two centers, which is quick if they share their memory.
pub(crate) fn is_same(a: &Arc<Center>, b: &Arc<Center>) -> bool {
    Arc::ptr_eq(a, b) || a == b
}

/// Tells whether `later` has grown from `earlier`, so that a row passes through the same nodes at
/// first.
pub(crate) fn extends(later: &[Node], earlier: &[Node]) -> bool {
    let Some((old, new)) = later.split_at_checked(earlier.len()) else { return false };
    let last_parent = earlier.iter().filter_map(|node| node.parent).max();
    let are_same = |(a, b): (&Node, &Node)| {
        (a.parent, a.is_right) == (b.parent, b.is_right) && is_same(&a.center, &b.center)
    };
    old.iter().zip(earlier).all(are_same)
        && (earlier.is_empty() || new.iter().all(|node| node.parent > last_parent))
}
