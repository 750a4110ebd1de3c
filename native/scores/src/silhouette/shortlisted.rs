//! Measures each row against only its own cluster and the few that may be its nearest other one.
//!
//! A row's mean squared distance to a cluster is ‖x − m‖² + spread. That is a squared Euclidean
//! distance once the mean gets the root of its spread as one more column, and the row a zero. So
//! the nearest other cluster is among the two nearest such points, which the search lists. What it
//! lists is summed as [`DenseMeans`] sums it, so no bit depends on the search.

use std::array::from_fn;
use std::sync::Arc;

use firesteel_blocks::{Row, Rows};
use firesteel_clusters::Shape;
use firesteel_nearest::{Centers, Distance, OwnedSearch, Scratch, Selection, Space, Wanted};
use firesteel_numerics::memory;
use firesteel_rounds::Error;
use firesteel_scan::{Need, Span};

use super::clusters::{Separation, scale};
use super::dense::DenseMeans;

/// Fewer clusters would not repay measuring two of them again.
const FEWEST_CLUSTERS: usize = 48;
/// The error bounds of wider rows rule out little.
const MOST_COLUMNS: usize = 1 << 12;
/// Measuring one row against one mean costs about as much as this many, when done by vectors.
const LONE_COST: usize = 12;
/// This many rows are copied for the search at a time.
const BLOCK_ROWS: usize = 96;

/// A search of the clusters that have weight.
pub(super) struct ClusterSearch {
    search: OwnedSearch,
    /// The cluster that each of the search's centers stands for.
    clusters: Vec<u32>,
}

/// The position of a row in its block, and a cluster to measure it against.
type Pair = (u32, u32);

impl ClusterSearch {
    /// Returns the most memory that one takes. Its copy of the means is not counted, because that
    /// takes the place of the clusters' sums.
    pub(super) fn need(shape: &Shape) -> Need {
        let (count, columns) = (shape.k, shape.space.columns + 1);
        if shape.sparse || !Self::pays(count, shape.space.columns) {
            return Need::default();
        }
        // Each row of a block has a copy, a packed form, a shortlist, and its pairs.
        let per_row = 14 * columns + 2 * count + 20 * count.min(512);
        Need {
            shared: (5 * count * (columns + 32)) as u64,
            per_thread: (BLOCK_ROWS * per_row) as u64,
        }
    }

    fn pays(count: usize, columns: usize) -> bool {
        count >= FEWEST_CLUSTERS && columns <= MOST_COLUMNS
    }

    /// Returns `None` where a search would not pay. No magnitude in a row is above `largest`.
    pub(super) fn new(means: &DenseMeans, largest: f64) -> Result<Option<Self>, Error> {
        let (spreads, columns) = (&means.clusters.spreads, means.clusters.means.columns());
        let has_weight = |&cluster: &u32| (0.0..f64::INFINITY).contains(&spreads[cluster as usize]);
        let clusters = memory::collect((0..spreads.len() as u32).filter(has_weight))?;
        if !Self::pays(spreads.len(), columns) || clusters.len() < 2 {
            return Ok(None);
        }
        let mut largest = if means.distance == Distance::Cosine { 2.0 } else { largest };
        let (mut points, mut point) =
            (Centers::empty(columns + 1, false), memory::zeroed(columns + 1)?);
        points.reserve(clusters.len() * (columns + 1))?;
        for &cluster in &clusters {
            point[..columns].copy_from_slice(means.mean(cluster as usize));
            point[columns] = spreads[cluster as usize].sqrt();
            largest = point.iter().fold(largest, |largest, x| largest.max(x.abs()));
            points.push(Row::F64(&point))?;
        }
        let space = Space {
            distance: Distance::Euclidean,
            columns: columns + 1,
            largest,
            has_sparse_rows: false,
            smallest_norm: f64::INFINITY,
        };
        Ok(Some(Self {
            search: OwnedSearch::prepare(space, Arc::new(points), means.isa)?,
            clusters,
        }))
    }

    /// Gives the same bits as [`DenseMeans::separations`].
    pub(super) fn separations(
        &self,
        means: &DenseMeans,
        span: &Span,
        labels: &[u32],
    ) -> Result<Vec<Separation>, Error> {
        let (columns, most) =
            (span.rows.columns(), BLOCK_ROWS * (2 + self.clusters.len() / LONE_COST));
        let (mut separations, mut pairs) =
            (memory::with_capacity(labels.len())?, memory::with_capacity(most + 1)?);
        let (mut values, scratch) =
            (memory::with_capacity(BLOCK_ROWS * (columns + 1))?, &mut Scratch::default());
        let offsets: [u32; BLOCK_ROWS] = from_fn(|at| at as u32);
        for (first, labels) in span.range.clone().step_by(BLOCK_ROWS).zip(labels.chunks(BLOCK_ROWS))
        {
            let range = first..first + labels.len();
            values.clear();
            for index in range.clone() {
                let (start, scale) = (values.len(), scale(means.distance, &span.rows, index));
                span.rows.row(index).append_to(columns, &mut values);
                if scale != 1.0 {
                    values[start..].iter_mut().for_each(|x| *x *= scale);
                }
                values.push(0.0);
            }
            let rows = &Rows::dense(columns + 1, &values, &[f64::NAN; BLOCK_ROWS][..labels.len()]);
            pairs.clear();
            pairs.extend((0..).zip(labels.iter().copied()));
            let chosen = Selection::new(rows, 0, &offsets[..labels.len()]);
            self.search.get().shortlist(chosen, &Wanted::Nearest(2), scratch, &mut |list| {
                for &center in list.centers {
                    let cluster = self.clusters[center as usize];
                    // A branch here would be mispredicted for every other row.
                    let kept = pairs.len() + usize::from(cluster != labels[list.offset]);
                    pairs.push((list.offset as u32, cluster));
                    pairs.truncate(kept.min(most));
                }
                Ok(())
            })?;
            if pairs.len() < most {
                separations
                    .extend_from_slice(&measure(means, &values, labels, &pairs)[..labels.len()]);
            } else {
                separations.extend(means.separations(&Span { range, ..*span }, labels)?);
            }
        }
        Ok(separations)
    }
}

/// Sums each pair's distance in column order, four pairs at a time to hide the additions' latency.
/// Each of the `rows` has one column more than the means.
fn measure(
    means: &DenseMeans,
    rows: &[f64],
    labels: &[u32],
    pairs: &[Pair],
) -> [Separation; BLOCK_ROWS] {
    let columns = means.clusters.means.columns();
    let mut separations = [Separation { own: 0.0, other: f64::INFINITY }; BLOCK_ROWS];
    for pairs in pairs.chunks(4) {
        let pairs: [Pair; 4] = from_fn(|at| pairs[at.min(pairs.len() - 1)]);
        let mut sums = pairs.map(|(_, cluster)| means.clusters.spreads[cluster as usize]);
        let xs = pairs.map(|(row, _)| &rows[row as usize * (columns + 1)..][..columns]);
        let ys = pairs.map(|(_, cluster)| &means.mean(cluster as usize)[..columns]);
        for column in 0..columns {
            for ((sum, x), y) in sums.iter_mut().zip(xs).zip(ys) {
                *sum += (x[column] - y[column]) * (x[column] - y[column]);
            }
        }
        for ((row, cluster), sum) in pairs.into_iter().zip(sums) {
            let Separation { own, other } = &mut separations[row as usize];
            if cluster == labels[row as usize] { *own = sum } else { *other = other.min(sum) }
        }
    }
    separations
}

#[cfg(test)]
mod tests {
    use firesteel_blocks::{Batch, Budget, DENSE_ROW, PartitionBuilder, Store, Values};

    use firesteel_numerics::simd::Isa;
    use firesteel_scan::LocalBlock;

    use super::*;
    use crate::silhouette::clusters::Clusters;

    /// Means come in threes that f32 or i16 cannot tell apart. Some have no weight, and some rows
    /// lie far out.
    #[test]
    fn it_changes_no_bit() {
        let mut state = 1u64;
        let mut unit = || {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 11) as f64 / (1u64 << 53) as f64
        };
        let cases =
            [(1, 1.0, 0.0), (7, 1e-60, 0.0), (300, 1e60, 0.0), (41, 1.0, 1e9), (100, 1.0, 0.0)];
        for ((columns, size, offset), count) in cases.into_iter().zip([50, 61, 100, 73, 1100]) {
            let (mut means, mut mean) = (Centers::empty(columns, false), vec![0.0; columns]);
            for cluster in 0..count {
                let (is_new, gap) = (cluster % 3 == 0, [1e-7, 1e-4][cluster / 3 % 2]);
                let next = |x: f64, by: f64| if is_new { offset + by } else { x + gap * by };
                mean.iter_mut().for_each(|x| *x = next(*x, size * unit()));
                means.push(Row::F64(&mean)).unwrap();
            }
            let spread = |at| if at % 11 == 5 { f64::INFINITY } else { 0.01 * size * size };
            let spreads = (0..count).map(spread).collect();
            let clusters = Clusters { means, weights: vec![1.0; count], spreads };
            let reach = |at: usize| [1e3, 1e45].get(at / columns % 70).unwrap_or(&1.0) * size;
            let values = Vec::from_iter((0..205 * columns).map(|at| offset + reach(at) * unit()));
            let labels = [(); 205].map(|()| (unit() * count as f64) as u32);
            let largest = values.iter().copied().fold(0.0, f64::max);
            let (entries, values) = (&[DENSE_ROW; 205], Values::F64(&values));
            let store = Store::new(Budget::new(1 << 30), vec![], false);
            let mut builder = PartitionBuilder::new(store, 0, true, Isa::best());
            builder.push(Batch { columns, entries, values, indices: &[], weights: None }).unwrap();
            let block = builder.finish().blocks()[0].clone();
            let open = block.open().unwrap();
            let place = &LocalBlock { block, partition: 0, first_row: 0 };
            let span = &Span { rows: open.rows(), range: 0..205, place };
            let bits = |found: Result<Vec<Separation>, Error>| {
                Vec::from_iter(found.unwrap().iter().map(|it| [it.own, it.other].map(f64::to_bits)))
            };
            for distance in [Distance::Euclidean, Distance::Cosine] {
                for isa in Isa::supported() {
                    let means = &DenseMeans::new(distance, &clusters, isa);
                    let screened = ClusterSearch::new(means, largest)
                        .unwrap()
                        .unwrap()
                        .separations(means, span, &labels);
                    assert_eq!(bits(screened), bits(means.separations(span, &labels)), "{columns}");
                }
            }
        }
    }
}
