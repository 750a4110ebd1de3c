//! Sums each column's deviations, and their squares.

use firesteel_blocks::Row;
use firesteel_numerics::exact_sum::{ExactSumFormat, power_of_two};
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::simd::with_simd;
use firesteel_rounds::{Answer, Cancel};
use firesteel_scan::{ExactTotals, InputStats, LocalRows, Span};

use crate::error::Result;
use crate::shifts::Shifts;

/// Within a span, sums are doubles in row order. Across spans they are exact.
const SPAN_ROWS: usize = 2048;

pub(crate) struct ColumnSums {
    pub sums: Vec<f64>,
    pub squares: Vec<f64>,
}

#[derive(Default)]
struct Scratch {
    row: Vec<f64>,
    /// Holds a span's sums, and then its squares. They are zero between spans.
    terms: Vec<f64>,
}

impl ColumnSums {
    pub(crate) fn answer(
        input: &InputStats,
        rows: &LocalRows,
        shifts: &Shifts,
        cancel: &Cancel,
    ) -> Result<Answer> {
        let totals = totals(input);
        let cache = &mut rows.cache::<()>(SPAN_ROWS, 0)?;
        rows.scan_cached(cache, totals.sums(), cancel, |span, _, answer, scratch: &mut Scratch| {
            scratch.row.try_resize(input.columns, 0.0)?;
            scratch.terms.try_resize(2 * input.columns, 0.0)?;
            with_simd!(rows.isa, |_simd| add_span(span, shifts, scratch));
            for (index, term) in scratch.terms.iter_mut().enumerate().filter(|(_, x)| **x != 0.0) {
                totals.add(answer, index, std::mem::take(term));
            }
            Ok(())
        })
    }

    pub(crate) fn read(input: &InputStats, total: &Answer) -> Result<Self> {
        let mut values = totals(input).read(total)?.into_iter();
        let sums = memory::collect(values.by_ref().take(input.columns))?;
        Ok(Self { sums, squares: memory::collect(values)? })
    }

    /// Returns the memory that one thread needs.
    pub(crate) fn working_bytes(input: &InputStats) -> u64 {
        8 * (totals(input).sums() + 3 * input.columns) as u64
    }
}

#[inline(always)]
fn add_span(span: &Span, shifts: &Shifts, scratch: &mut Scratch) {
    let (sums, squares) = scratch.terms.split_at_mut(shifts.values.len());
    for index in span.range.clone() {
        match span.rows.row(index) {
            Row::Sparse(columns, values) => {
                shifts.for_each_deviation(columns, values, |column, deviation| {
                    sums[column] += deviation;
                    squares[column] += deviation * deviation;
                });
            }
            dense => {
                let values = dense.to_dense(sums.len(), &mut scratch.row).iter().zip(shifts.values);
                for ((sum, squares), (x, shift)) in sums.iter_mut().zip(&mut *squares).zip(values) {
                    let deviation = x - shift;
                    *sum += deviation;
                    *squares += deviation * deviation;
                }
            }
        }
    }
}

fn totals(input: &InputStats) -> ExactTotals {
    // A shift lies between a quarter of the smallest value and the largest, which bounds
    // deviations.
    let (least, most) = (input.values.smallest * power_of_two(-55), 2.0 * input.values.largest);
    let (smallest, largest) = (least.min(least * least), SPAN_ROWS as f64 * most.max(most * most));
    ExactTotals::new(2 * input.columns, ExactSumFormat::new(smallest, largest, false, input.rows))
}
