//! Each cluster's exact sum of rows and of weights: kept by a worker, and read back by the plan.

use std::sync::Mutex;

use firesteel_blocks::{Row, Rows};
use firesteel_rounds::Answer;
use rayon::prelude::*;

use crate::error::{Error, Result, zeroed};
use crate::holding::add_into;
use crate::shape::Shape;

/// One limb of one column's sum: a key that orders by column and then from the highest limb down,
/// and the limb.
type Entry = [i64; 2];
const LIMB_BITS: u32 = 16;
const LIMB_MASK: i64 = (1 << LIMB_BITS) - 1;

/// A worker's sums. Threads work on separate copies as far as memory allows.
pub(crate) struct Sums {
    shape: Shape,
    copies: Vec<Vec<Mutex<Cluster>>>,
}

/// Aligned so that no two threads share a cache line.
#[repr(align(64))]
struct Cluster {
    /// The weight's limbs; then, unless the sums are sparse, the columns limb by limb.
    table: Vec<i64>,
    /// Sparse sums. Keys repeat beyond `compacted`.
    entries: Vec<Entry>,
    compacted: usize,
}

fn table_len(shape: &Shape) -> usize {
    let columns = if shape.sparse_sums { 0 } else { shape.space.columns };
    shape.weight_grid.limbs + shape.value_grid.limbs * columns
}

impl Sums {
    /// About the memory of one copy, on a worker that holds `entries` values.
    pub(crate) fn bytes(shape: &Shape, entries: u64) -> u64 {
        let listed = if shape.sparse_sums { entries * shape.value_grid.limbs as u64 } else { 0 };
        (shape.k * (8 * table_len(shape) + size_of::<Mutex<Cluster>>())) as u64
            + listed * size_of::<Entry>() as u64
    }

    pub(super) fn new(shape: &Shape, clusters: usize, copies: usize) -> Result<Self> {
        let cluster = |_| {
            Ok(Mutex::new(Cluster {
                table: zeroed(table_len(shape))?,
                entries: Vec::new(),
                compacted: 0,
            }))
        };
        let copies =
            (0..copies).map(|_| (0..clusters).map(cluster).collect()).collect::<Result<_>>()?;
        Ok(Self { shape: *shape, copies })
    }

    /// Adds row `index` to a cluster with a `sign` of 1, or takes it out with -1.
    #[inline(always)]
    pub(super) fn add(
        &self,
        thread: usize,
        cluster: u32,
        (rows, index): (&Rows, usize),
        sign: f64,
        terms: &mut Vec<f64>,
    ) {
        let Shape { value_grid, weight_grid, space, sparse_sums, .. } = &self.shape;
        let factor = sign * space.distance.factor(rows, index);
        let copy = if thread < self.copies.len() { thread } else { thread % self.copies.len() };
        let cluster =
            &mut *self.copies[copy][cluster as usize].lock().expect("no other span has panicked");
        let (weight, columns) = cluster.table.split_at_mut(weight_grid.limbs);
        weight_grid.add(sign * rows.weight(index), weight);
        terms.clear();
        match rows.row(index) {
            row if *sparse_sums => {
                row.for_each(|column, x| {
                    value_grid.split(factor * x, |limb, part| {
                        let key = (column as i64) << LIMB_BITS | (LIMB_MASK - limb as i64);
                        cluster.entries.extend((part != 0).then_some([key, part]));
                    });
                });
                if cluster.entries.len() > 2 * cluster.compacted + (1 << 16) {
                    cluster.compact();
                }
                return;
            }
            Row::F64(values) => terms.extend(values.iter().map(|x| factor * x)),
            Row::F32(values) => terms.extend(values.iter().map(|&x| factor * f64::from(x))),
            row @ Row::Sparse(..) => {
                return row.for_each(|column, x| {
                    value_grid.split(factor * x, |limb, part| {
                        let sum = &mut columns[limb * space.columns + column];
                        *sum = sum.wrapping_add(part);
                    });
                });
            }
        }
        value_grid.add_each(terms, columns);
    }

    /// Appends the tables to `answer`'s sums, and sparse sums to its records.
    pub(super) fn write(&mut self, answer: &mut Answer) -> Result<()> {
        let (start, len) = (answer.sums.len(), table_len(&self.shape));
        let mut sums = zeroed(start + self.copies[0].len() * len)?;
        sums[..start].copy_from_slice(&answer.sums);
        for copy in &mut self.copies {
            let mut clusters: Vec<_> = copy
                .iter_mut()
                .map(|cluster| cluster.get_mut().expect("no span has panicked"))
                .collect();
            let tables = sums[start..].par_chunks_mut(len).zip(&mut clusters);
            tables
                .with_min_len(if self.shape.sparse_sums { 1 } else { 1 + (1 << 15) / len })
                .for_each(|(table, cluster)| {
                    add_into(table, &cluster.table);
                    cluster.compact();
                });
            answer.records.reserve(
                clusters.iter().map(|cluster| size_of_val(&cluster.entries[..])).sum::<usize>()
                    + 16 * clusters.len(),
            );
            for (index, cluster) in
                clusters.iter().enumerate().filter(|(_, cluster)| !cluster.entries.is_empty())
            {
                let heading: Entry = [index as i64, cluster.entries.len() as i64];
                answer.records.extend_from_slice(bytemuck::bytes_of(&heading));
                answer.records.extend_from_slice(bytemuck::cast_slice(&cluster.entries));
            }
        }
        answer.sums = sums;
        Ok(())
    }
}

impl Cluster {
    fn compact(&mut self) {
        if self.entries.len() > self.compacted {
            compact(&mut self.entries);
            self.compacted = self.entries.len();
        }
    }
}

/// Leaves one entry per key, in order, and no zero.
fn compact(entries: &mut Vec<Entry>) {
    // The stable sort merges runs that are already in order.
    entries.sort_by_key(|[key, _]| *key);
    entries.dedup_by(|[key, part], [kept_key, sum]| {
        *sum = sum.wrapping_add(if key == kept_key { *part } else { 0 });
        key == kept_key
    });
    entries.retain(|[_, sum]| *sum != 0);
}

/// The sums of all workers together.
pub(super) struct Totals<'a> {
    shape: &'a Shape,
    tables: &'a [i64],
    /// Per cluster, each worker's entries.
    lists: Vec<Vec<&'a [[u8; size_of::<Entry>()]]>>,
}

impl<'a> Totals<'a> {
    pub(super) fn read(
        shape: &'a Shape,
        clusters: usize,
        tables: &'a [i64],
        records: &'a [u8],
    ) -> Result<Self> {
        let (mut words, rest) = records.as_chunks();
        if tables.len() != clusters * table_len(shape) || !rest.is_empty() {
            return Err(Error::BadAnswer);
        }
        let mut lists = vec![Vec::new(); clusters];
        while let Some(&heading) = words.split_off_first() {
            let [cluster, count]: Entry = bytemuck::cast(heading);
            let list = words.split_off(..count as usize).ok_or(Error::BadAnswer)?;
            lists.get_mut(cluster as usize).ok_or(Error::BadAnswer)?.push(list);
        }
        Ok(Self { shape, tables, lists })
    }

    fn table(&self, cluster: usize) -> (&[i64], &[i64]) {
        let len = table_len(self.shape);
        self.tables[cluster * len..][..len].split_at(self.shape.weight_grid.limbs)
    }

    pub(super) fn weight(&self, cluster: usize) -> f64 {
        self.shape.weight_grid.value(self.table(cluster).0)
    }

    /// The weighted sum of a cluster's rows, with its columns if the sums are sparse.
    pub(super) fn sum(&self, cluster: usize) -> Result<(Option<Vec<u32>>, Vec<f64>)> {
        let (grid, columns) = (self.shape.value_grid, self.shape.space.columns);
        if !self.shape.sparse_sums {
            let mut values = vec![0.0; columns];
            for (limb, parts) in self.table(cluster).1.chunks(columns).enumerate().rev() {
                values
                    .iter_mut()
                    .zip(parts)
                    .for_each(|(value, &part)| *value += grid.value_of(limb, part));
            }
            return Ok((None, values));
        }
        let mut entries: Vec<Entry> = Vec::new();
        for list in &self.lists[cluster] {
            entries.extend(list.iter().map(|&word| bytemuck::cast::<_, Entry>(word)));
        }
        compact(&mut entries);
        let (mut indices, mut values) =
            (Vec::with_capacity(entries.len()), Vec::with_capacity(entries.len()));
        for [key, part] in entries {
            let (column, limb) =
                ((key >> LIMB_BITS) as usize, (LIMB_MASK - (key & LIMB_MASK)) as usize);
            if column >= columns || limb >= grid.limbs {
                return Err(Error::BadAnswer);
            }
            if indices.last() != Some(&(column as u32)) {
                indices.push(column as u32);
                values.push(0.0);
            }
            values[indices.len() - 1] += grid.value_of(limb, part);
        }
        Ok((Some(indices), values))
    }
}
