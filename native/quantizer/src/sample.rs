//! Draws the rows that train the codebooks, and reads slices of their residuals.

use std::ops::Range;

use bytemuck::{Pod, Zeroable, bytes_of, cast_slice};
use firesteel_blocks::{Batch, DENSE_ROW, Row, Values};
use firesteel_nearest::{Centers, NearestCenters};
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_rounds::{Answer, Cancel};
use firesteel_scan::Span;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::error::Result;

/// The cells of about this many values are found at a time.
pub(crate) const BATCH_VALUES: usize = 1 << 17;

/// A row of the sample.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Pick {
    pub partition: u32,
    pub cell: u32,
    pub row: u64,
    /// This random number depends on the row's position alone, and so not on who has the row.
    pub key: u64,
    /// Rows that are equal as far as training sees them have equal digests.
    pub digest: u64,
}

/// Adds a [`Pick`] to the `answer` for each row of `span` whose key is at most `limit`.
pub(crate) fn draw(
    span: &Span,
    seed: i64,
    limit: u64,
    cells: &NearestCenters,
    answer: &mut Answer,
    cancel: &Cancel,
) -> Result<()> {
    let (partition, columns) = (span.place.partition, span.rows.columns());
    let picks = span.range.clone().map(|index| {
        let row = span.place.first_row + index as u64;
        let key = xxh3_64_with_seed(bytes_of(&[partition.into(), row]), seed as u64);
        Pick { partition, cell: 0, row, key, digest: 0 }
    });
    let mut picks = memory::collect(picks.filter(|pick| pick.key <= limit))?;
    let row_of = |pick: &Pick| span.rows.row((pick.row - span.place.first_row) as usize);
    let (mut values, mut residual) = (Vec::new(), memory::zeroed(columns)?);
    for picks in picks.chunks_mut(BATCH_VALUES.div_ceil(columns)) {
        cancel.check()?;
        values.clear();
        values.try_room(picks.len() * columns)?;
        picks.iter().for_each(|pick| row_of(pick).append_to(columns, &mut values));
        let entries = &memory::filled(DENSE_ROW, picks.len())?;
        let values = Values::F64(&values);
        let labels =
            cells.labels(Batch { columns, entries, values, indices: &[], weights: None })?;
        for (pick, cell) in picks.iter_mut().zip(labels) {
            subtract(row_of(pick), cells.centers().row(cell as usize), 0, &mut residual);
            (pick.cell, pick.digest) = (cell, xxh3_64(cast_slice(&residual)) ^ u64::from(cell));
        }
    }
    Ok(answer.records.try_extend(cast_slice(&picks).iter().copied())?)
}

/// Adds a record to the `answer` for each of `picks` that lies in `span`: its key, and the
/// `columns` of its residual as floats. The picks are sorted by position.
pub(crate) fn read(
    span: &Span,
    picks: &[Pick],
    cells: &Centers,
    columns: Range<usize>,
    answer: &mut Answer,
) -> Result<()> {
    let [first, end] = [span.range.start, span.range.end].map(|index| {
        let position = (span.place.partition, span.place.first_row + index as u64);
        picks.partition_point(|pick| (pick.partition, pick.row) < position)
    });
    let mut residual = memory::zeroed(columns.len())?;
    answer.records.try_room((end - first) * record_bytes(columns.len()))?;
    for pick in &picks[first..end] {
        let row = span.rows.row((pick.row - span.place.first_row) as usize);
        subtract(row, cells.row(pick.cell as usize), columns.start, &mut residual);
        answer.records.extend_from_slice(bytes_of(&pick.key));
        answer.records.extend_from_slice(cast_slice(&residual));
    }
    Ok(())
}

/// Returns the length of a record of [`read`].
pub(crate) fn record_bytes(columns: usize) -> usize {
    8 + 4 * columns
}

/// Writes the columns from `first` on of `row` less the dense `center`.
fn subtract(row: Row, center: Row, first: usize, residual: &mut [f32]) {
    let Row::F64(center) = center else { unreachable!("the plan has checked its cells") };
    // Adding zero turns −0 into 0, so that equal numbers have equal bits.
    let less = |x: f64, center: &f64| (x - center) as f32 + 0.0;
    let each = residual.iter_mut().zip(&center[first..]);
    match row {
        Row::F32(row) => each.zip(&row[first..]).for_each(|((to, c), &x)| *to = less(x.into(), c)),
        Row::F64(row) => each.zip(&row[first..]).for_each(|((to, c), &x)| *to = less(x, c)),
        _ => {
            each.for_each(|(to, c)| *to = less(0.0, c));
            row.for_each(|column, x| {
                if let Some(to) = residual.get_mut(column.wrapping_sub(first)) {
                    *to = less(x, &center[column]);
                }
            });
        }
    }
}
