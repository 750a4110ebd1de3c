//! Reads the clusters' sums back from the merged answers.

use std::array::from_fn;

use super::sums::{Entry, LIMB_BITS, LIMB_MASK, compact, table_len};
use crate::error::{Error, Result};
use crate::shape::Shape;
use crate::simd::{WIDE, Wide};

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
            let units: Vec<_> = (0..grid.limbs).rev().map(|limb| grid.value_of(limb, 1)).collect();
            let mut values = Vec::with_capacity(columns + WIDE);
            for limbs in self.table(cluster).1.as_chunks::<WIDE>().0.chunks(grid.limbs) {
                let add = |sums: Wide, (parts, unit): (&[i64; WIDE], &f64)| {
                    from_fn(|at| sums[at] + parts[at] as f64 * unit)
                };
                values.extend(limbs.iter().zip(&units).fold([0.0; WIDE], add));
            }
            values.truncate(columns);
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
