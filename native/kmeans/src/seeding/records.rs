//! Rows on their way from the workers to the plan.
//!
//! A record is a [`Heading`], the row's values, and their columns unless it has them all. Records
//! are read where they lie, since together they can be twice the size of the centers.

use std::sync::Mutex;

use bytemuck::{Pod, Zeroable, bytes_of, cast_slice, cast_slice_mut};
use firesteel_blocks::Row;
use firesteel_clusters::Shape;
use firesteel_nearest::{Point, for_each_set};
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_rounds::Error::BadAnswer;
use firesteel_rounds::{Answer, Cancel};
use rayon::prelude::*;

use super::sample::Position;
use crate::Centers;
use crate::error::Result;
use crate::pass::Pass;
use crate::shape::require_directions;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Heading {
    row: u64,
    partition: u32,
    values: u32,
    /// There are as many indices as values, or none if the record has every column.
    indices: u32,
    arrived_sparse: u32,
}

pub(super) struct Record<'a> {
    position: Position,
    values: &'a [u8],
    indices: &'a [u8],
    arrived_sparse: bool,
}

impl<'a> Record<'a> {
    /// Takes the first record off `bytes`.
    fn split_off(bytes: &mut &'a [u8]) -> Option<Self> {
        let Heading { row, partition, values, indices, arrived_sparse } =
            bytemuck::pod_read_unaligned(bytes.split_off(..size_of::<Heading>())?);
        Some(Self {
            position: Position { partition, row },
            values: bytes.split_off(..values as usize * size_of::<f64>())?,
            indices: bytes.split_off(..indices as usize * size_of::<u32>())?,
            arrived_sparse: arrived_sparse != 0,
        })
    }

    fn push_to(
        &self,
        candidates: &mut Centers,
        shape: &Shape,
        may_stay_sparse: bool,
    ) -> Result<()> {
        let (values, indices) = (aligned::<f64>(self.values)?, aligned::<u32>(self.indices)?);
        let is_whole = indices.is_empty() && values.len() == shape.space.columns;
        let is_listed = indices.len() == values.len()
            && indices.is_sorted_by(|a, b| a < b)
            && indices.last().is_none_or(|&last| (last as usize) < shape.space.columns);
        if !(is_whole || is_listed) || !values.iter().all(|x| x.abs() <= shape.space.largest) {
            return Err(BadAnswer.into());
        }
        let row = if is_whole { Row::F64(&values) } else { Row::Sparse(&indices, &values) };
        Ok(candidates.push_measured(row, self.arrived_sparse && may_stay_sparse)?)
    }
}

fn aligned<T: Pod>(bytes: &[u8]) -> Result<Vec<T>> {
    let mut numbers = memory::zeroed(bytes.len() / size_of::<T>())?;
    cast_slice_mut(&mut numbers).copy_from_slice(bytes);
    Ok(numbers)
}

/// Appends the record of a row of `columns` columns, in the form that is shorter.
pub(super) fn write(
    Position { partition, row }: Position,
    point: Point,
    columns: usize,
    records: &mut Vec<u8>,
) -> Result<()> {
    let mut count = 0;
    for_each_set(point.row, |_, _| count += 1);
    let (values, indices) = if 3 * count < 2 * columns { (count, count) } else { (columns, 0) };
    records.try_room(size_of::<Heading>() + 8 * values + 4 * indices)?;
    let (values, indices) = (values as u32, indices as u32);
    let arrived_sparse = point.arrived_sparse.into();
    records.extend(bytes_of(&Heading { row, partition, values, indices, arrived_sparse }));
    if values == indices {
        for_each_set(point.row, |_, value| records.extend(value.to_ne_bytes()));
        for_each_set(point.row, |column, _| records.extend((column as u32).to_ne_bytes()));
    } else {
        let dense = &mut memory::with_capacity(columns)?;
        records.extend_from_slice(cast_slice(point.row.to_dense(columns, dense)));
    }
    Ok(())
}

/// Returns the records in the order of `wanted`, which they must match, or else in the input's
/// order.
pub(super) fn read<'a>(total: &'a Answer, wanted: Option<&[Position]>) -> Result<Vec<Record<'a>>> {
    let (mut records, mut bytes) = (Vec::new(), &total.records[..]);
    while !bytes.is_empty() {
        records.try_push(Record::split_off(&mut bytes).ok_or(BadAnswer)?)?;
    }
    records.sort_unstable_by_key(|record| record.position);
    let Some(wanted) = wanted else { return Ok(records) };
    let mut turns = memory::collect(0..wanted.len())?;
    turns.sort_unstable_by_key(|&turn| wanted[turn]);
    if !turns.iter().map(|&turn| wanted[turn]).eq(records.iter().map(|record| record.position)) {
        return Err(BadAnswer.into());
    }
    let mut in_turn = memory::collect(turns.into_iter().zip(records))?;
    in_turn.sort_unstable_by_key(|(turn, _)| *turn);
    Ok(memory::collect(in_turn.into_iter().map(|(_, record)| record))?)
}

/// Adds their rows to `candidates`, as dense vectors unless they `may_stay_sparse`.
pub(super) fn push_all(
    records: Vec<Record>,
    candidates: &mut Centers,
    shape: &Shape,
    may_stay_sparse: bool,
    cancel: &Cancel,
) -> Result<()> {
    for record in records {
        cancel.check()?;
        record.push_to(candidates, shape, may_stay_sparse)?;
    }
    Ok(require_directions(shape, candidates).map_err(|_| BadAnswer)?)
}

/// Answers with a record for each of the rows at `positions` that this worker has.
pub(super) fn fetch(pass: Pass, positions: &[Position]) -> Result<Answer> {
    let mut positions = memory::copied(positions)?;
    positions.sort_unstable();
    // All threads write to one list, since lists of their own would have to be copied once more.
    let records = Mutex::default();
    pass.rows.blocks().par_iter().try_for_each(|local| -> Result<()> {
        let (partition, first_row) = (local.partition, local.first_row);
        let before = |row| positions.partition_point(|&at| at < Position { partition, row });
        let inside = before(first_row)..before(first_row + local.block.row_count() as u64);
        if !inside.is_empty() {
            pass.cancel.check()?;
            let index = |position: &Position| (position.row - first_row) as usize;
            let open = local.block.open_rows(positions[inside.clone()].iter().map(index))?;
            let records = &mut records.lock().expect("no block has panicked");
            for &position in &positions[inside] {
                let point = Point::of(&open.rows(), index(&position));
                write(position, point, pass.shape.space.columns, records)?;
            }
        }
        Ok(())
    })?;
    Ok(Answer { sums: Vec::new(), records: records.into_inner().expect("no block has panicked") })
}
