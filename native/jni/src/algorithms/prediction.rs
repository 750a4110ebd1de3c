//! Labels, ranks, encodes or joins one batch after another, without a plan or loaded rows.

use firesteel_blocks::{Error::BadRow, Reservation, Row};
use firesteel_nearest::{
    BatchError, Centers, Distance, Listing, NearestCenters, Sketch, near_sketches,
};
use firesteel_numerics::memory;
use firesteel_numerics::simd::Isa;
use firesteel_quantizer::{CODES, Encoder};
use jni::Env;
use jni::objects::{JByteArray, JByteBuffer, JDoubleArray, JIntArray, JObjectArray, JString};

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

impl Model {
    fn new(
        env: &mut Env,
        arrays: &JObjectArray<JDoubleArray>,
        cosine: bool,
        isa: Isa,
    ) -> Result<Self> {
        let bytes = NearestCenters::bytes(arrays.len(env)?, columns_of(env, arrays)?);
        let _room = reserve(bytes, "the centers")?;
        let centers = NearestCenters::new(read_centers(env, arrays)?, distance_of(cosine), isa)?;
        Ok(Self { centers, _room })
    }
}

/// Holds a product quantizer, with the room of its cells and of its codebooks.
struct Quantizer {
    encoder: Encoder,
    _rooms: [Reservation; 2],
}

entry_points!(
    fn newSearch(
        env: &mut Env,
        arrays: JObjectArray<JDoubleArray>,
        cosine: bool,
        isa: JString,
    ) -> Result<Handle> {
        let isa = instruction_set(java::text_or_none(env, &isa)?)?;
        Ok(handles::insert(Model::new(env, &arrays, cosine, isa)?))
    }

    fn newEncoder(
        env: &mut Env,
        cells: JObjectArray<JDoubleArray>,
        cosine: bool,
        codebooks: JObjectArray<JDoubleArray>,
        isa: JString,
    ) -> Result<Handle> {
        let isa = instruction_set(java::text_or_none(env, &isa)?)?;
        let Model { centers, _room } = Model::new(env, &cells, cosine, isa)?;
        let columns = centers.centers().columns();
        let codebooks = java::each(env, &codebooks, |env, array| java::numbers::<f64>(env, array))?;
        let count = codebooks.len();
        let fits = |centers: &Vec<f64>| centers.len() * count == CODES * columns;
        if !columns.is_multiple_of(count) || !codebooks.iter().all(fits) {
            return Err(Failure::new("the codebooks do not fit the coarse model's centers"));
        }
        let _rooms = [_room, reserve(Encoder::bytes(count, columns), "the codebooks")?];
        Ok(handles::insert(Quantizer { encoder: Encoder::new(centers, &codebooks, isa)?, _rooms }))
    }

    fn encode<'local>(
        env: &mut Env<'local>,
        quantizer: Handle,
        columns: i32,
        entries: JByteBuffer,
        values: JByteBuffer,
        values_are_floats: bool,
        indices: JByteBuffer,
    ) -> Result<JByteArray<'local>> {
        let rows = batch(env, columns, &entries, &values, values_are_floats, &indices)?;
        match unless_refused(handles::get::<Quantizer>(quantizer)?.encoder.encode(rows))? {
            Some(records) => java::new_array(env, bytemuck::cast_slice(&records)),
            None => Ok(JByteArray::null()),
        }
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

    fn newSearchOfBatch(
        env: &mut Env,
        cosine: bool,
        isa: JString,
        columns: i32,
        entries: JByteBuffer,
        values: JByteBuffer,
        values_are_floats: bool,
        indices: JByteBuffer,
    ) -> Result<Handle> {
        let rows = batch(env, columns, &entries, &values, values_are_floats, &indices)?;
        let _room = reserve(NearestCenters::bytes_of(rows), "the rows that a join compares")?;
        let isa = instruction_set(java::text_or_none(env, &isa)?)?;
        let centers = NearestCenters::of_batch(rows, distance_of(cosine), isa)?;
        Ok(handles::insert(Model { centers, _room }))
    }

    fn within<'local>(
        env: &mut Env<'local>,
        search: Handle,
        center_limits: JDoubleArray,
        row_limits: JDoubleArray,
        listing: i32,
        columns: i32,
        entries: JByteBuffer,
        values: JByteBuffer,
        values_are_floats: bool,
        indices: JByteBuffer,
    ) -> Result<JDoubleArray<'local>> {
        let rows = batch(env, columns, &entries, &values, values_are_floats, &indices)?;
        let of_centers = java::numbers::<f64>(env, &center_limits)?;
        let of_rows = java::numbers::<f64>(env, &row_limits)?;
        let model = handles::get::<Model>(search)?;
        let listing = match listing {
            0 => Listing::All,
            1 => Listing::Firsts,
            _ => Listing::Unsettled,
        };
        let found = model.centers.within(rows, &of_centers, &of_rows, listing)?;
        let triples = found.iter().map(|&(row, it)| [row.into(), it.center.into(), it.cost]);
        java::new_array(env, memory::collect(triples)?.as_flattened())
    }

    fn nearSketches<'local>(
        env: &mut Env<'local>,
        isa: JString,
        rows: JByteArray,
        row_count: i32,
        centers: JByteArray,
        limit: i32,
        most: i32,
    ) -> Result<JIntArray<'local>> {
        let isa = instruction_set(java::text_or_none(env, &isa)?)?;
        let mut sketches = memory::zeroed::<Sketch>(row_count.try_into()?)?;
        rows.get_region(env, 0, sketches.as_flattened_mut())?;
        let centers = java::numbers::<i8>(env, &centers)?;
        let pairs = near_sketches(isa, &sketches, centers.as_chunks().0, limit, most.try_into()?)?;
        java::new_array(env, bytemuck::cast_slice(&pairs))
    }
);

pub(super) fn distance_of(cosine: bool) -> Distance {
    if cosine { Distance::Cosine } else { Distance::Euclidean }
}

/// Copies dense centers out of the JVM.
pub(super) fn read_centers(env: &mut Env, arrays: &JObjectArray<JDoubleArray>) -> Result<Centers> {
    let mut centers = Centers::empty(columns_of(env, arrays)?, false);
    java::each(env, arrays, |env, array| {
        let values = java::numbers::<f64>(env, array)?;
        if values.len() != centers.columns() {
            return Err(Failure::new("the model's centers differ in length"));
        }
        Ok(centers.push(Row::F64(&values))?)
    })?;
    Ok(centers)
}

fn columns_of(env: &mut Env, arrays: &JObjectArray<JDoubleArray>) -> Result<usize> {
    Ok(if arrays.len(env)? == 0 { 0 } else { arrays.get_element(env, 0)?.len(env)? })
}

/// Returns `None` for a batch with a bad row, which the JVM then goes through row by row.
fn unless_refused<T>(outcome: std::result::Result<T, BatchError>) -> Result<Option<T>> {
    match outcome {
        Err(BatchError::WrongLength { .. } | BatchError::Rows(BadRow { .. })) => Ok(None),
        outcome => Ok(Some(outcome?)),
    }
}
