//! Numbers the clusters of rows whose labels may be any doubles.

use std::sync::Mutex;

use firesteel_numerics::memory::{self, TryGrow};
use firesteel_rounds::{Answer, Cancel};
use firesteel_scan::{Error, LocalRows, Span};
use serde::{Deserialize, Serialize};

use crate::silhouette::MAX_CLUSTERS;

const SPAN_ROWS: usize = 1 << 15;
const SEEN_SLOTS: usize = 1 << 10;

/// Holds the distinct labels in rising order, but at most one more than the limit allows. A
/// cluster's number is the position of its id.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ClusterIds(#[serde(deserialize_with = "memory::deserialize")] Vec<f64>);

impl ClusterIds {
    /// Answers with a record for each id among `rows`.
    pub(crate) fn answer(rows: &LocalRows, cancel: &Cancel) -> Result<Answer, Error> {
        let known = Mutex::new(Vec::new());
        let mut answer = rows.scan(SPAN_ROWS, 0, cancel, |span, _| -> Result<(), Error> {
            // Most ids are small whole numbers, so this table drops most repeats before the sort.
            let mut seen = [None; SEEN_SLOTS];
            let is_new = |id: &f64| {
                seen[*id as u32 as usize % SEEN_SLOTS].replace(id.to_bits()) != Some(id.to_bits())
            };
            let mut ids = memory::collect(labels_of(span)?.iter().copied().filter(is_new))?;
            keep_distinct(&mut ids);
            let mut known = known.lock().expect("no other span has panicked");
            ids.retain(|id| known.binary_search_by(|other: &f64| other.total_cmp(id)).is_err());
            known.try_extend(ids)?;
            keep_distinct(&mut known);
            Ok(())
        })?;
        let known = known.into_inner().expect("no span has panicked");
        known.iter().try_for_each(|id| answer.push_record(id))?;
        Ok(answer)
    }

    /// Merges the ids that all workers have found.
    pub(crate) fn read(total: &Answer) -> Result<Self, Error> {
        let mut ids = total.read_records()?;
        keep_distinct(&mut ids);
        Ok(Self(ids))
    }

    pub(crate) fn count(&self) -> usize {
        self.0.len()
    }

    /// Whether each id equals itself and no other, which NaN does not, nor 0 beside −0.
    pub(crate) fn are_distinct_numbers(&self) -> bool {
        self.0.is_sorted_by(|a, b| a < b) && !self.0.iter().any(|id| id.is_nan())
    }

    /// The number of each row's cluster.
    pub(crate) fn numbers(&self, span: &Span) -> Result<Vec<u32>, Error> {
        let mut numbers = memory::with_capacity(span.range.len())?;
        for id in labels_of(span)? {
            // Most ids count from zero, and are their own positions.
            let guess = *id as u32 as usize;
            let position = match self.0.get(guess) {
                Some(found) if found == id => Ok(guess),
                _ => self.0.binary_search_by(|other| other.total_cmp(id)),
            };
            numbers.push(position.map_err(|_| Error::OtherRows)? as u32);
        }
        Ok(numbers)
    }
}

fn labels_of<'a>(span: &Span<'a>) -> Result<&'a [f64], Error> {
    span.rows.labels().get(span.range.clone()).ok_or(Error::OtherRows)
}

/// Sorts `ids` and removes repeats. Of too many, the lowest are kept, so what remains does not
/// depend on the order in which they came.
fn keep_distinct(ids: &mut Vec<f64>) {
    ids.sort_unstable_by(f64::total_cmp);
    ids.dedup_by_key(|id| id.to_bits());
    ids.truncate(MAX_CLUSTERS + 1);
}
