//! Each input partition becomes a list of blocks, with statistics for the driver.

use std::sync::Arc;

use firesteel_numerics::memory::TryGrow;
use firesteel_numerics::simd::Isa;
use serde::{Deserialize, Serialize};

use crate::batch::take;
use crate::layout::Layout;
use crate::spillable::Spillable;
use crate::{Batch, Block, Error, Magnitudes, Problem, Store};

/// Holds the facts about a partition that depend on its rows alone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PartitionStats {
    /// This is its position in the input.
    pub index: u32,
    /// Counts its rows.
    pub rows: u64,
    /// Counts its columns, and is zero if there is no row.
    pub columns: usize,
    /// Tells whether a recomputed partition has the same rows in the same order.
    pub hash: u64,
    /// Counts the values that were given: all of a dense row's, and a sparse row's entries.
    pub entries: u64,
    /// Tells whether any row was given as a sparse vector.
    pub has_sparse_rows: bool,
    /// Gives the range of the values.
    pub values: Magnitudes,
    /// Gives the range of the weights.
    pub weights: Magnitudes,
    /// Gives the range of the norms that are kept; see [`Rows::norm`](crate::Rows::norm).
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

/// Holds the rows of one input partition, in order.
pub struct Partition {
    stats: PartitionStats,
    blocks: Vec<Arc<Block>>,
}

impl Partition {
    /// Returns what the driver needs to know about the partition.
    pub fn stats(&self) -> &PartitionStats {
        &self.stats
    }

    /// Returns its blocks, in order.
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
        let stats = PartitionStats { index, ..PartitionStats::default() };
        Self { store, needs_direction, isa, partition: Partition { stats, blocks: Vec::new() } }
    }

    /// Validates and stores the next rows, and ends a block after them.
    pub fn push(&mut self, batch: Batch) -> Result<(), Error> {
        self.offer(batch, None, None).map(drop)
    }

    /// Stores the whole blocks that `batch` starts with, and returns how many rows are left. The
    /// caller offers those again, with the rows after them, so nothing is copied here to wait.
    /// `next` counts the values of the row that follows the batch. If none does, no row is left.
    /// The labels are not checked, since their meaning is the algorithm's.
    pub fn offer(
        &mut self,
        mut batch: Batch,
        mut labels: Option<&[f64]>,
        next: Option<usize>,
    ) -> Result<usize, Error> {
        if labels.is_some_and(|labels| labels.len() != batch.entries.len()) {
            return Err(Error::MalformedBatch);
        }
        while let Some(block) = batch.take_block(next)? {
            let labels = labels.as_mut().map(|all| take(all, block.entries.len())).transpose()?;
            self.store_block(block, labels.unwrap_or_default())?;
        }
        Ok(batch.entries.len())
    }

    fn store_block(&mut self, batch: Batch, labels: &[f64]) -> Result<(), Error> {
        let stats = &mut self.partition.stats;
        if stats.rows > 0 && stats.columns != batch.columns {
            let problem = Problem::Ragged { expected: stats.columns, found: batch.columns };
            return Err(Error::BadRow { row: stats.rows, problem });
        }
        let facts = batch.validate(stats.rows, self.needs_direction, true, self.isa)?;
        let layout = Layout::choose(&batch, &facts, labels);
        let contents = Spillable::new(&self.store, layout.bytes(), |bytes| {
            layout.write(&batch, &facts, labels, bytes);
            stats.hash = layout.hash(bytes, stats.hash);
        })?;
        self.partition.blocks.try_push(Arc::new(Block { layout, contents }))?;

        let overflowed = Magnitudes { largest: f64::INFINITY, ..Magnitudes::NONE };
        stats.rows += batch.entries.len() as u64;
        stats.columns = batch.columns;
        stats.entries += batch.value_count() as u64;
        stats.has_sparse_rows |= facts.has_sparse_rows;
        stats.values = stats.values.union(facts.values);
        stats.weights = stats.weights.union(facts.weights);
        stats.norms =
            stats.norms.union(Magnitudes::of(&facts.norms, self.isa).unwrap_or(overflowed));
        Ok(())
    }

    /// Ends the loading, and returns the partition.
    pub fn finish(self) -> Arc<Partition> {
        Arc::new(self.partition)
    }
}
