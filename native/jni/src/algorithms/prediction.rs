//! Labels or ranks one batch after another by a model's centers, without a plan or loaded rows.

use firesteel_blocks::{Error::BadRow, Reservation, Row};
use firesteel_nearest::{BatchError, Centers, Distance, NearestCenters};
use firesteel_numerics::memory;
use jni::Env;
use jni::objects::{JByteBuffer, JDoubleArray, JIntArray, JObjectArray, JString};

use crate::boundary::entry::entry_points;
use crate::boundary::failure::{Failure, Result};
use crate::boundary::handles::{self, Handle};
use crate::boundary::java;
use crate::library::memory::reserve;
use crate::library::rounds::instruction_set;
use crate::library::rows::batch;

const CLASS: &str = "firesteel/sql/batch/PredictionLibrary";

/// Holds the centers that both prediction and ranking search, with their room in the budget.
struct Model {
    centers: NearestCenters,
    _room: Reservation,
}

entry_points!(
    fn newSearch(
        env: &mut Env,
        arrays: JObjectArray<JDoubleArray>,
        cosine: bool,
        isa: JString,
    ) -> Result<Handle> {
        let count = arrays.len(env)?;
        let columns = if count == 0 { 0 } else { arrays.get_element(env, 0)?.len(env)? };
        let _room = reserve(NearestCenters::bytes(count, columns), "the centers")?;
        let mut centers = Centers::empty(columns, false);
        java::each(env, &arrays, |env, array| {
            let values = java::numbers::<f64>(env, array)?;
            if values.len() != columns {
                return Err(Failure::new("the model's centers differ in length"));
            }
            Ok(centers.push(Row::F64(&values))?)
        })?;
        let distance = if cosine { Distance::Cosine } else { Distance::Euclidean };
        let isa = instruction_set(java::text_or_none(env, &isa)?)?;
        Ok(handles::insert(Model { centers: NearestCenters::new(centers, distance, isa)?, _room }))
    }

    fn labels<'local>(
        env: &mut Env<'local>,
        search: Handle,
        columns: i32,
        entries: JByteBuffer,
        values: JByteBuffer,
        values_are_floats: bool,
        indices: JByteBuffer,
    ) -> Result<JIntArray<'local>> {
        let rows = batch(env, columns, &entries, &values, values_are_floats, &indices)?;
        match unless_refused(handles::get::<Model>(search)?.centers.labels(rows))? {
            Some(labels) => java::new_array(env, bytemuck::cast_slice(&labels)),
            None => Ok(JIntArray::null()),
        }
    }

    fn rank<'local>(
        env: &mut Env<'local>,
        search: Handle,
        n: i32,
        columns: i32,
        entries: JByteBuffer,
        values: JByteBuffer,
        values_are_floats: bool,
        indices: JByteBuffer,
    ) -> Result<JDoubleArray<'local>> {
        let rows = batch(env, columns, &entries, &values, values_are_floats, &indices)?;
        let found = handles::get::<Model>(search)?.centers.rank(rows, n.try_into()?);
        let Some(found) = unless_refused(found)? else { return Ok(JDoubleArray::null()) };
        let pairs = memory::collect(found.iter().map(|it| [it.center.into(), it.cost]))?;
        java::new_array(env, pairs.as_flattened())
    }
);

/// Returns `None` for a batch with a bad row, which the JVM then goes through row by row.
fn unless_refused<T>(outcome: std::result::Result<T, BatchError>) -> Result<Option<T>> {
    match outcome {
        Err(BatchError::WrongLength { .. } | BatchError::Rows(BadRow { .. })) => Ok(None),
        outcome => Ok(Some(outcome?)),
    }
}
