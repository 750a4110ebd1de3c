//! From the merged sums to each cluster's mean, and to what is known of its rows.

use firesteel_blocks::Row;
use firesteel_clusters::{Shape, Totals};
use firesteel_nearest::{Centers, Distance, Point, SMALLEST_SOUND_NORM, squared_distance};
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_rounds::Error::{self, BadAnswer};
use firesteel_rounds::{Answer, Cancel};
use firesteel_scan::map_in_parallel;

use super::tables::Tables;

/// Means are computed for about this many values at a time, which bounds their memory.
const BATCH_VALUES: usize = 1 << 18;
/// A spread below this share of the cost that it was subtracted from may be a rounding error.
const CANCELLATION: f64 = 1e-9;

/// What a round has found out about a cluster.
#[derive(Clone, Copy, Default)]
pub(super) struct Cluster {
    /// Counts the rows of each half.
    pub sizes: [u64; 2],
    pub weight: f64,
    /// The cost of its rows against their mean.
    pub spread: f64,
    /// Whether all its rows were equal to its center.
    pub is_exact: bool,
    /// Whether it has two halves that have weight.
    pub has_halves: bool,
}

/// A center on its way into the plan.
pub(super) struct Mean {
    indices: Option<Vec<u32>>,
    values: Vec<f64>,
    norm: f64,
}

/// Reads the total of a round.
pub(super) struct Means<'a> {
    shape: &'a Shape,
    tables: &'a Tables,
    header: &'a [i64],
    totals: Totals<'a>,
}

impl<'a> Means<'a> {
    pub fn read(tables: &'a Tables, total: &'a Answer) -> Result<Self, Error> {
        let (shape, len) = (&tables.shape, tables.header_len());
        let (header, sums) = total.sums.split_at_checked(tables.count * len).ok_or(BadAnswer)?;
        if header.iter().step_by(len).any(|&count| count as u64 > shape.input.rows) {
            return Err(BadAnswer);
        }
        let totals = Totals::read(shape, tables.count, sums, &total.records, Vec::new())?;
        Ok(Self { shape, tables, header, totals })
    }

    /// Moves each of the `old` centers `relaxation` times as far as its mean lies.
    pub fn of_all(
        &self,
        old: &Centers,
        relaxation: f64,
        cancel: &Cancel,
    ) -> Result<(Centers, Vec<Cluster>), Error> {
        let (mut centers, mut clusters) = (old.cleared(), memory::with_capacity(old.len())?);
        centers.reserve(if old.is_sparse() { 0 } else { old.value_count() as usize })?;
        let batch = (BATCH_VALUES * old.len()).div_ceil(old.value_count().max(1) as usize);
        for first in (0..old.len()).step_by(batch) {
            cancel.check()?;
            let moved = |at| self.of_cluster(first + at, old.point(first + at), relaxation);
            for (cluster, mean) in map_in_parallel(batch.min(old.len() - first), moved)? {
                centers.push_point(mean.as_ref().map_or(old.point(clusters.len()), Mean::point))?;
                clusters.push(cluster);
            }
        }
        Ok((centers, clusters))
    }

    /// Returns the mean of one half of a cluster, if it has one.
    pub fn of_half(&self, cluster: usize, half: usize) -> Result<Option<Mean>, Error> {
        let mean = self.mean(&[self.tables.of_halves[cluster][half]])?;
        Ok(mean.and_then(|mean| mean.finished(self.shape)))
    }

    fn of_cluster(
        &self,
        number: usize,
        old: Point,
        relaxation: f64,
    ) -> Result<(Cluster, Option<Mean>), Error> {
        let (space, halves) = (self.shape.space, self.tables.of_halves[number]);
        let tables = &halves[..1 + usize::from(halves[0] != halves[1])];
        let (mut cluster, mut cost) =
            (Cluster { has_halves: tables.len() == 2, ..Cluster::default() }, 0.0);
        for (size, &table) in cluster.sizes.iter_mut().zip(tables) {
            let header = &self.header[table as usize * self.tables.header_len()..];
            let weight = self.totals.weight(table as usize).max(0.0);
            *size = header[0] as u64;
            cost += self.tables.cost_format.value(&header[1..]);
            cluster.weight += weight;
            cluster.has_halves &= weight > 0.0;
        }
        let (columns, resolution) = (space.columns as f64, self.tables.resolution);
        let rounding = cluster.weight
            * match space.distance {
                Distance::Euclidean => {
                    (4.0 * f64::EPSILON * old.norm).powi(2) + columns * resolution * resolution
                }
                Distance::Cosine => {
                    space.distance.cost_error(0.0, space.columns) + columns.sqrt() * resolution
                }
            };
        cluster.is_exact = cost <= rounding;
        let Some(mut mean) = self.mean(tables)? else { return Ok((cluster, None)) };
        let spread = match space.distance {
            // The further a rounded mean lies from the old center, the more its error counts.
            Distance::Euclidean => {
                let error = 2.0 * rounding.sqrt() * cost.sqrt();
                let spread = cost - cluster.weight * squared_distance(mean.row(), old.row);
                if spread > error { spread } else { 0.0 }
            }
            Distance::Cosine => cluster.weight * (1.0 - mean.row().norm()),
        };
        cluster.spread = if spread > rounding + CANCELLATION * cost { spread } else { 0.0 };
        // A sparse center would keep every column that it ever had.
        if let Row::F64(old) = old.row
            && relaxation != 1.0
            && cluster.spread > 0.0
        {
            let length = if space.distance == Distance::Cosine { mean.row().norm() } else { 1.0 };
            let values = mean.values.iter_mut().zip(old);
            values.for_each(|(x, old)| *x += (relaxation - 1.0) * (*x - length * old));
        }
        Ok((cluster, mean.finished(self.shape)))
    }

    /// Returns the mean of the rows of all these `tables`, unless they have no weight.
    fn mean(&self, tables: &[u32]) -> Result<Option<Mean>, Error> {
        let weight: f64 = tables.iter().map(|&table| self.totals.weight(table as usize)).sum();
        if weight <= 0.0 {
            return Ok(None);
        }
        let (indices, values) = self.totals.sum(tables[0] as usize)?;
        let mut mean = Mean { indices, values, norm: 0.0 };
        for &table in &tables[1..] {
            mean.add(self.totals.sum(table as usize)?)?;
        }
        mean.values.iter_mut().for_each(|x| *x /= weight);
        Ok(Some(mean))
    }
}

impl Mean {
    pub fn point(&self) -> Point<'_> {
        Point { row: self.row(), norm: self.norm, arrived_sparse: false }
    }

    fn row(&self) -> Row<'_> {
        match &self.indices {
            Some(indices) => Row::Sparse(indices, &self.values),
            None => Row::F64(&self.values),
        }
    }

    fn add(&mut self, (indices, values): (Option<Vec<u32>>, Vec<f64>)) -> Result<(), Error> {
        let (Some(own), Some(indices)) = (&mut self.indices, indices) else {
            self.values.iter_mut().zip(values).for_each(|(sum, x)| *sum += x);
            return Ok(());
        };
        let entries = own.drain(..).zip(self.values.drain(..));
        let mut entries = memory::collect(entries.chain(indices.into_iter().zip(values)))?;
        // A column has at most two terms, so their order does not matter.
        entries.sort_unstable_by_key(|&(column, _)| column);
        for terms in entries.chunk_by(|a, b| a.0 == b.0) {
            own.try_push(terms[0].0)?;
            self.values.try_push(terms.iter().map(|(_, x)| x).sum())?;
        }
        Ok(())
    }

    /// Makes it a point that a search accepts. A cosine center may have no direction.
    fn finished(mut self, shape: &Shape) -> Option<Self> {
        if shape.space.distance == Distance::Cosine {
            let length = self.row().norm();
            if !(SMALLEST_SOUND_NORM..f64::MAX).contains(&length) {
                return None;
            }
            self.values.iter_mut().for_each(|x| *x /= length);
        } else {
            let largest = shape.space.largest;
            self.values.iter_mut().for_each(|x| *x = x.min(largest).max(-largest));
        }
        Some(Self { norm: self.row().norm(), ..self })
    }
}
