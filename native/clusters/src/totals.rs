//! Reads the clusters' sums back from the merged answers.

use firesteel_numerics::exact_sum::ExactSumFormat;
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::simd::WIDE;
use firesteel_rounds::Error::{self, BadAnswer};
use ndarray::ArrayView2;
use rayon::prelude::*;

use crate::lists::{List, entry_len, merge};
use crate::shape::Shape;
use crate::sums::table_len;

/// The sums of all workers together.
pub struct Totals<'a> {
    shape: &'a Shape,
    /// A row for each cluster, of length [`table_len`].
    tables: ArrayView2<'a, i64>,
    /// If the sums are sparse, each cluster has a list here.
    pub lists: Vec<List>,
}

type Result<T> = std::result::Result<T, Error>;
type LimbBytes = [u8; size_of::<i64>()];

impl<'a> Totals<'a> {
    /// Reads the merged answer. The lists in `records` are added to the earlier `lists`, of which
    /// there may be none.
    pub fn read(
        shape: &'a Shape,
        clusters: usize,
        sums: &'a [i64],
        records: &[u8],
        mut lists: Vec<List>,
    ) -> Result<Self> {
        let (format, (mut words, rest)) = (&shape.value_format, records.as_chunks());
        let tables = ArrayView2::from_shape((clusters, table_len(shape)), sums).ok();
        let tables = tables.filter(|tables| tables.len() == sums.len()).ok_or(BadAnswer)?;
        lists.try_resize(if shape.sparse_sums { clusters } else { 0 }, List::new())?;
        let mut parts = memory::filled(Vec::new(), lists.len())?;
        while let Some(&[cluster, len]) = words.split_off(..2) {
            let [cluster, len] = [cluster, len].map(|word| i64::from_ne_bytes(word) as usize);
            let part = words.split_off(..len).filter(|_| len.is_multiple_of(entry_len(format)));
            parts.get_mut(cluster).ok_or(BadAnswer)?.try_push(part.ok_or(BadAnswer)?)?;
        }
        if !words.is_empty() || !rest.is_empty() {
            return Err(BadAnswer);
        }
        let changed = lists.par_iter_mut().zip(parts).filter(|(_, parts)| !parts.is_empty());
        changed.try_for_each(|(list, parts)| -> Result<()> {
            let more = total_of(format, &parts)?;
            *list = if list.is_empty() { more } else { merge(format, list, &more)? };
            Ok(())
        })?;
        Ok(Self { shape, tables, lists })
    }

    /// The limbs of a cluster's weight, and those of its dense sums.
    fn table(&self, cluster: usize) -> (&[i64], &[i64]) {
        let table =
            self.tables.row(cluster).to_slice().expect("the rows of a slice are contiguous");
        table.split_at(self.shape.weight_format.limbs)
    }

    /// The total weight of a cluster's rows.
    pub fn weight(&self, cluster: usize) -> f64 {
        self.shape.weight_format.value(self.table(cluster).0)
    }

    /// The weighted sum of a cluster's rows, with its columns if the sums are sparse.
    pub fn sum(&self, cluster: usize) -> Result<(Option<Vec<u32>>, Vec<f64>)> {
        let (format, columns) = (self.shape.value_format, self.shape.space.columns);
        if !self.shape.sparse_sums {
            let mut sum = memory::zeroed(format.limbs)?;
            let table = self.table(cluster).1.as_chunks::<WIDE>().0;
            let mut values = memory::with_capacity(columns + WIDE)?;
            for limbs in table.chunks(format.limbs) {
                for lane in 0..WIDE {
                    sum.iter_mut().rev().zip(limbs).for_each(|(limb, parts)| *limb = parts[lane]);
                    values.push(format.value(&sum));
                }
            }
            values.truncate(columns);
            return Ok((None, values));
        }
        let entries = self.lists[cluster].chunks_exact(entry_len(&format));
        let indices = memory::collect(entries.clone().map(|entry| entry[0] as u32))?;
        let is_within = indices.last().is_none_or(|&last| (last as usize) < columns);
        if !is_within || !indices.is_sorted_by(|a, b| a < b) {
            return Err(BadAnswer);
        }
        Ok((Some(indices), memory::collect(entries.map(|entry| format.value(&entry[1..])))?))
    }
}

/// Merging by halves keeps the work of many workers' lists near linear.
fn total_of(format: &ExactSumFormat, parts: &[&[LimbBytes]]) -> Result<List> {
    match parts.split_at(parts.len() / 2) {
        ([], only) => Ok(memory::collect(only[0].iter().map(|word| i64::from_ne_bytes(*word)))?),
        (first, second) => {
            Ok(merge(format, &total_of(format, first)?, &total_of(format, second)?)?)
        }
    }
}
