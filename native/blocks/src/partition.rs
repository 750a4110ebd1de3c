//! The blocks of one input partition, and what the driver needs to know about them.

use std::sync::Arc;

use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::simd::Isa;
use serde::{Deserialize, Serialize};

use crate::layout::{Layout, PerRow};
use crate::spillable::Spillable;
use crate::{Batch, Block, Error, Magnitudes, Problem, Row, Store};

/// Facts about a partition that depend on its rows alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PartitionStats {
    /// Its position in the input.
    pub index: u32,
    /// How many rows it has.
    pub rows: u64,
    /// The number of columns, or zero if there is no row.
    pub columns: usize,
    /// Tells whether a recomputed partition has the same rows in the same order.
    pub hash: u64,
    /// How many values were given: all of a dense row's, and a sparse row's entries.
    pub entries: u64,
    /// Whether any row was given as a sparse vector.
    pub has_sparse_rows: bool,
    /// The range of the values.
    pub values: Magnitudes,
    /// The range of the weights.
    pub weights: Magnitudes,
    /// The range of the norms that are kept; see [`Rows::norm`](crate::Rows::norm).
    pub norms: Magnitudes,
}

impl PartitionStats {
    /// Encodes the statistics for their way to the driver.
    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("plain numbers serialise")
    }

    /// Reads [`PartitionStats::to_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        Ok(postcard::from_bytes(bytes)?)
    }
}

/// The rows of one input partition, in order.
pub struct Partition {
    stats: PartitionStats,
    blocks: Vec<Arc<Block>>,
}

impl Partition {
    /// Returns what the driver needs to know about the partition.
    pub fn stats(&self) -> &PartitionStats {
        &self.stats
    }

    /// Its blocks, in order.
    pub fn blocks(&self) -> &[Arc<Block>] {
        &self.blocks
    }
}

/// Collects the batches of one partition.
pub struct PartitionBuilder {
    store: Arc<Store>,
    needs_direction: bool,
    isa: Isa,
    partition: Partition,
}

impl PartitionBuilder {
    /// Starts partition `index`. With `needs_direction`, norms are kept and zero rows are refused.
    pub fn new(store: Arc<Store>, index: u32, needs_direction: bool, isa: Isa) -> Self {
        let stats = PartitionStats {
            index,
            rows: 0,
            columns: 0,
            hash: 0,
            entries: 0,
            has_sparse_rows: false,
            values: Magnitudes::NONE,
            weights: Magnitudes::NONE,
            norms: Magnitudes::NONE,
        };
        Self { store, needs_direction, isa, partition: Partition { stats, blocks: Vec::new() } }
    }

    /// Validates and stores the next rows. After an error, none of them is stored.
    pub fn push(&mut self, batch: Batch) -> Result<(), Error> {
        self.push_labeled(batch, None)
    }

    /// Does what [`PartitionBuilder::push`] does, and stores a label with each row. The labels are
    /// not checked, since their meaning is the algorithm's.
    pub fn push_labeled(&mut self, batch: Batch, labels: Option<&[f64]>) -> Result<(), Error> {
        if labels.is_some_and(|labels| labels.len() != batch.entries.len()) {
            return Err(Error::MalformedBatch);
        }
        if batch.entries.is_empty() {
            return Ok(());
        }
        let stats = &mut self.partition.stats;
        if stats.rows > 0 && stats.columns != batch.columns {
            let problem = Problem::Ragged { expected: stats.columns, found: batch.columns };
            return Err(Error::BadRow { row: stats.rows, problem });
        }
        let facts = batch.validate(stats.rows, true, self.isa)?;
        let keeps_norms = self.needs_direction || facts.has_sparse_rows;
        let norms =
            if keeps_norms { memory::collect(batch.rows().map(Row::norm))? } else { Vec::new() };
        if let Some(row) = norms.iter().position(|&norm| self.needs_direction && norm == 0.0) {
            let row = stats.rows + row as u64;
            return Err(Error::BadRow { row, problem: Problem::NoDirection });
        }

        let per_row = PerRow { labels: labels.unwrap_or_default(), norms: &norms };
        let layout = Layout::choose(&batch, &facts, per_row);
        let mut hash = stats.hash;
        let contents = Spillable::new(&self.store, layout.bytes(), |bytes| {
            layout.write(&batch, &facts, per_row, bytes);
            hash = layout.hash(bytes, hash);
        })?;
        self.partition.blocks.try_push(Arc::new(Block { layout, contents }))?;

        let overflowed = Magnitudes { largest: f64::INFINITY, ..Magnitudes::NONE };
        *stats = PartitionStats {
            index: stats.index,
            rows: stats.rows + batch.entries.len() as u64,
            columns: batch.columns,
            hash,
            entries: stats.entries + batch.value_count() as u64,
            has_sparse_rows: stats.has_sparse_rows || facts.has_sparse_rows,
            values: stats.values.union(facts.values),
            weights: stats.weights.union(facts.weights),
            norms: stats.norms.union(Magnitudes::of(&norms, self.isa).unwrap_or(overflowed)),
        };
        Ok(())
    }

    /// Ends the loading, and returns the partition.
    pub fn finish(self) -> Arc<Partition> {
        Arc::new(self.partition)
    }
}
