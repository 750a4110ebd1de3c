//! Reads the clusters' sums back from the merged answers.

use std::borrow::Cow;

use firesteel_numerics::simd::WIDE;

use super::lists::{Entry, column_and_limb, merge};
use super::sums::table_len;
use crate::error::{Error, Result};
use crate::shape::Shape;

/// The sums of all workers together.
pub(crate) struct Totals<'a> {
    shape: &'a Shape,
    tables: &'a [i64],
    /// Per cluster, each worker's entries.
    lists: Vec<Vec<&'a [Word]>>,
}

type Word = [u8; size_of::<Entry>()];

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

    pub(crate) fn weight(&self, cluster: usize) -> f64 {
        self.shape.weight_grid.value(self.table(cluster).0)
    }

    /// The weighted sum of a cluster's rows, with its columns if the sums are sparse.
    pub(crate) fn sum(&self, cluster: usize) -> Result<(Option<Vec<u32>>, Vec<f64>)> {
        let (grid, columns) = (self.shape.value_grid, self.shape.space.columns);
        let mut sum = vec![0; grid.limbs];
        if !self.shape.sparse_sums {
            let table = self.table(cluster).1.as_chunks::<WIDE>().0;
            let mut values = Vec::with_capacity(columns + WIDE);
            for limbs in table.chunks(grid.limbs) {
                for lane in 0..WIDE {
                    sum.iter_mut().rev().zip(limbs).for_each(|(limb, parts)| *limb = parts[lane]);
                    values.push(grid.value(&sum));
                }
            }
            values.truncate(columns);
            return Ok((None, values));
        }
        let entries = total_of(&self.lists[cluster]);
        let most = entries.len().min(columns);
        let (mut indices, mut values) = (Vec::with_capacity(most), Vec::with_capacity(most));
        for (at, &[key, part]) in entries.iter().enumerate() {
            let (column, limb) = column_and_limb(key);
            *sum.get_mut(limb).ok_or(Error::BadAnswer)? = part;
            let next = entries.get(at + 1).map_or(columns, |[next, _]| column_and_limb(*next).0);
            if column >= columns || next < column {
                return Err(Error::BadAnswer);
            }
            if next > column {
                indices.push(column as u32);
                values.push(grid.value(&sum));
                match &mut sum[..] {
                    [low, high] => (*low, *high) = (0, 0),
                    limbs => limbs.fill(0),
                }
            }
        }
        Ok((Some(indices), values))
    }
}

/// Merging by halves keeps the work of many workers' lists near linear.
fn total_of<'a>(lists: &[&'a [Word]]) -> Cow<'a, [Entry]> {
    match lists {
        [] => Cow::default(),
        [only] => bytemuck::try_cast_slice(only)
            .map_or_else(|_| bytemuck::pod_collect_to_vec(only).into(), Cow::Borrowed),
        _ => {
            let (first, second) = lists.split_at(lists.len() / 2);
            merge(&total_of(first), &total_of(second)).into()
        }
    }
}
