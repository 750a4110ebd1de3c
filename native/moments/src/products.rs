//! Sums the products of the deviations of all pairs of columns.

use std::sync::Mutex;

use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::simd::{Isa, with_simd};
use firesteel_rounds::{Answer, Cancel, add_into};
use firesteel_scan::{LocalRows, Need, Span};

use crate::error::Result;
use crate::rank_update::Panels;
use crate::shifts::Shifts;
use crate::triangle::{add_rounded, cell_count, row_offset};

/// With so many rows, the two panels of a tile fit the first cache.
const SPAN_ROWS: usize = 256;
/// About this many products of the dense kernel take as long as one of a sparse row.
const SPARSE_COST: usize = 16;

/// Returns the memory of the round for rows of so many `columns`. It counts two triangles: the
/// sums, and the finished matrix.
pub(crate) fn need(rows: &LocalRows, columns: usize) -> Need {
    let panels = Panels::bytes(columns, rows.longest_block().min(SPAN_ROWS));
    Need { shared: 2 * triangle_bytes(columns), per_thread: rows.reading_bytes() + panels }
}

fn triangle_bytes(columns: usize) -> u64 {
    8 * cell_count(columns) as u64
}

/// Shifts and scales each row's values, and sums their products.
pub(crate) struct Products<'a> {
    shifts: &'a Shifts<'a>,
    /// Holds one over each column's unit.
    scales: Vec<f64>,
}

#[derive(Default)]
struct Scratch {
    decoded: Vec<f64>,
    scaled: Vec<f64>,
    panels: Panels,
    given: Vec<u32>,
    entries: Vec<(usize, f64)>,
}

impl<'a> Products<'a> {
    pub(crate) fn new(shifts: &'a Shifts, units: &[f64]) -> Result<Self> {
        Ok(Self { shifts, scales: memory::collect(units.iter().map(|unit| unit.recip()))? })
    }

    pub(crate) fn answer(&self, rows: &LocalRows, cancel: &Cancel) -> Result<Answer> {
        let count = cell_count(self.scales.len());
        // Threads take turns at a triangle if the budget has no room for one each. The room of the
        // finished one serves a second thread.
        let (threads, bytes) = (rayon::current_num_threads(), triangle_bytes(self.scales.len()));
        let further = (2..threads).map_while(|_| rows.budget.try_further_work(bytes));
        let further = memory::collect(further)?;
        // A triangle stays empty until a thread needs it.
        let triangles =
            memory::collect((0..threads.min(2) + further.len()).map(|_| Mutex::new(Vec::new())))?;
        let cache = &mut rows.cache::<()>(SPAN_ROWS, 0)?;
        rows.scan_cached(cache, 0, cancel, |span, _, _, scratch: &mut Scratch| {
            let own = &triangles[rayon::current_thread_index().unwrap_or(0) % triangles.len()];
            let mut cells = own.lock().expect("no other thread has panicked");
            if cells.is_empty() {
                *cells = memory::zeroed(count)?;
            }
            if self.is_sparse(span) {
                self.add_sparse(span, &mut cells, scratch)
            } else {
                self.add_dense(rows.isa, span, &mut cells, scratch, cancel)
            }
        })?;
        let triangles = triangles.into_iter().map(|own| own.into_inner().expect("none panicked"));
        let total = triangles.filter(|cells| !cells.is_empty()).reduce(|mut total, part| {
            add_into(&mut total, &part);
            total
        });
        Ok(Answer { sums: total.map_or_else(|| memory::zeroed(count), Ok)?, records: Vec::new() })
    }

    /// Tells whether going entry by entry is faster. It changes the rounding, so only the rows may
    /// decide.
    fn is_sparse(&self, span: &Span) -> bool {
        let mut allowed = span.range.len() * cell_count(self.scales.len()) / SPARSE_COST;
        span.range.clone().all(|index| {
            let mut entries = self.shifts.shifted.len();
            span.rows.row(index).for_each(|_, x| entries += usize::from(x != 0.0));
            allowed = allowed.saturating_sub(cell_count(entries));
            allowed > 0
        })
    }

    fn add_sparse(&self, span: &Span, cells: &mut [i64], scratch: &mut Scratch) -> Result<()> {
        let (columns, Scratch { entries, decoded: values, given, .. }) =
            (self.scales.len(), scratch);
        given.clear();
        values.clear();
        given.try_room(columns)?;
        values.try_room(columns)?;
        for index in span.range.clone() {
            given.clear();
            values.clear();
            span.rows.row(index).for_each(|column, x| {
                if x != 0.0 {
                    given.push(column as u32);
                    values.push(x);
                }
            });
            entries.clear();
            entries.try_room(given.len() + self.shifts.shifted.len())?;
            self.shifts.for_each_deviation(given, values, |column, deviation| {
                entries.push((column, deviation * self.scales[column]));
            });
            for (position, &(row, x)) in entries.iter().enumerate() {
                let cells = &mut cells[row_offset(columns, row)..];
                for &(column, y) in &entries[position..] {
                    add_rounded(&mut cells[column], x * y);
                }
            }
        }
        Ok(())
    }

    fn add_dense(
        &self,
        isa: Isa,
        span: &Span,
        cells: &mut [i64],
        scratch: &mut Scratch,
        cancel: &Cancel,
    ) -> Result<()> {
        let (columns, Scratch { decoded, scaled, panels, .. }) = (self.scales.len(), scratch);
        decoded.try_resize(columns, 0.0)?;
        scaled.try_resize(Panels::padded(columns), 0.0)?;
        panels.reshape(columns, span.range.len())?;
        with_simd!(isa, |simd| {
            for (position, index) in span.range.clone().enumerate() {
                let values = span.rows.row(index).to_dense(columns, decoded);
                let recipe = self.shifts.values.iter().zip(&self.scales);
                for ((scaled, x), (shift, scale)) in scaled.iter_mut().zip(values).zip(recipe) {
                    *scaled = (x - shift) * scale;
                }
                panels.set_row(position, scaled);
            }
            panels.add_products(simd, cells, cancel);
        });
        Ok(())
    }
}
