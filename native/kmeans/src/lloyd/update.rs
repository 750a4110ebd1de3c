//! From the clusters' sums to their new centers, with MLlib's operations.

use firesteel_blocks::Row;
use firesteel_clusters::{Shape, Totals};
use firesteel_nearest::{Point, SMALLEST_SOUND_NORM, dot, squared_distance};
use firesteel_numerics::memory;
use firesteel_rounds::Cancel;
use rayon::prelude::*;

use crate::error::{Error, Result};
use crate::{Centers, Distance};

/// Clusters are updated in batches of about this many values, which bounds the memory beside the
/// new centers.
const BATCH_CELLS: usize = 1 << 17;
const SPARSE_BATCH_CELLS: usize = 1 << 23;

pub(crate) struct Moved {
    pub centers: Centers,
    pub converged: bool,
    /// The cost against the old centers, less a part that is the same for any centers.
    pub varying_cost: f64,
}

/// One cluster's new center.
struct NewCenter {
    indices: Option<Vec<u32>>,
    values: Vec<f64>,
    norm: f64,
    converged: bool,
    varying_cost: f64,
}

pub(crate) fn move_centers(
    shape: &Shape,
    old: &Centers,
    origin: Point,
    totals: &Totals,
    tolerance: f64,
    cancel: &Cancel,
) -> Result<Moved> {
    let mut moved = Moved { centers: old.cleared(), converged: true, varying_cost: 0.0 };
    // Sparse centers may outgrow the old ones a little, and their room would then double.
    moved.centers.reserve(if shape.sparse { 0 } else { old.value_count() as usize })?;
    let cells = if shape.sparse { SPARSE_BATCH_CELLS } else { BATCH_CELLS };
    let batch = cells.div_ceil(shape.space.columns).max(16);
    for first in (0..old.len()).step_by(batch) {
        cancel.check()?;
        let clusters = first..old.len().min(first + batch);
        let mut centers = memory::collect(clusters.clone().map(|_| None))?;
        let tasks = centers.par_iter_mut().zip(clusters.clone());
        let per_task = 1 + (1 << 12) / shape.space.columns;
        tasks.with_min_len(per_task).try_for_each(|(center, cluster)| -> Result<()> {
            *center = NewCenter::of(
                cluster,
                shape.space.distance,
                old.point(cluster),
                origin,
                totals,
                tolerance,
            )?;
            Ok(())
        })?;
        moved.centers.reserve(centers.iter().flatten().map(|center| center.values.len()).sum())?;
        for (cluster, center) in clusters.zip(centers) {
            let Some(center) = center else {
                moved.centers.push_point(old.point(cluster))?;
                continue;
            };
            moved.centers.push_point(center.point())?;
            moved.converged &= center.converged;
            moved.varying_cost += center.varying_cost;
        }
    }
    Ok(moved)
}

impl NewCenter {
    /// Returns `None` for a cluster without weight, whose center stays where it is.
    fn of(
        cluster: usize,
        distance: Distance,
        old: Point,
        origin: Point,
        totals: &Totals,
        tolerance: f64,
    ) -> Result<Option<Self>> {
        let weight = totals.weight(cluster);
        if weight <= 0.0 {
            return Ok(None);
        }
        let (indices, values) = totals.sum(cluster)?;
        let mut center = Self { indices, values, norm: 0.0, converged: false, varying_cost: 0.0 };
        center.divide_by(weight);
        center.norm = center.row().norm();
        match distance {
            Distance::Euclidean => {
                let shift = distance.between(center.point(), old);
                center.varying_cost = weight * (shift - squared_distance(center.row(), origin.row));
                center.converged = shift <= tolerance * tolerance;
            }
            Distance::Cosine if center.norm == 0.0 => {
                return Err(Error::CenterWithoutDirection(cluster));
            }
            Distance::Cosine => {
                center.divide_by(center.norm);
                if center.norm < SMALLEST_SOUND_NORM {
                    // MLlib stops here, but every search relies on a true length of one.
                    center.divide_by(center.row().norm());
                }
                let cosine = dot(center.row(), old.row) / old.norm;
                center.varying_cost = -weight * center.norm * cosine;
                center.converged = 1.0 - cosine <= tolerance;
                center.norm = 1.0;
            }
        }
        Ok(Some(center))
    }

    /// Multiplies by the reciprocal as MLlib does, unless that overflows.
    fn divide_by(&mut self, divisor: f64) {
        match 1.0 / divisor {
            f64::INFINITY => self.values.iter_mut().for_each(|value| *value /= divisor),
            reciprocal => self.values.iter_mut().for_each(|value| *value *= reciprocal),
        }
    }

    fn point(&self) -> Point<'_> {
        Point { row: self.row(), norm: self.norm, arrived_sparse: false }
    }

    fn row(&self) -> Row<'_> {
        match &self.indices {
            Some(indices) => Row::Sparse(indices, &self.values),
            None => Row::F64(&self.values),
        }
    }
}
