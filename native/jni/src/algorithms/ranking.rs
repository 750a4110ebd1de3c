//! Finds the n nearest centers of one batch after another, for `nearest_centers`.

use firesteel_numerics::memory;
use jni::Env;
use jni::objects::{JByteBuffer, JDoubleArray, JObjectArray, JString};

use super::prediction::{Model, unless_refused};
use crate::boundary::entry::entry_points;
use crate::boundary::failure::Result;
use crate::boundary::handles::{self, Handle};
use crate::boundary::java;
use crate::library::rows::batch;

const CLASS: &str = "firesteel/sql/nearest/RankingLibrary";

entry_points!(
    fn newRanking(
        env: &mut Env,
        arrays: JObjectArray<JDoubleArray>,
        cosine: bool,
        isa: JString,
    ) -> Result<Handle> {
        Ok(handles::insert(Model::new(env, &arrays, cosine, &isa)?))
    }

    fn rank<'local>(
        env: &mut Env<'local>,
        ranking: Handle,
        n: i32,
        columns: i32,
        entries: JByteBuffer,
        values: JByteBuffer,
        values_are_floats: bool,
        indices: JByteBuffer,
    ) -> Result<JDoubleArray<'local>> {
        let rows = batch(env, columns, &entries, &values, values_are_floats, &indices)?;
        let found = handles::get::<Model>(ranking)?.centers.rank(rows, n.try_into()?);
        let Some(found) = unless_refused(found)? else { return Ok(JDoubleArray::null()) };
        let pairs = memory::collect(found.iter().map(|it| [it.center.into(), it.cost]))?;
        java::new_array(env, pairs.as_flattened())
    }
);
