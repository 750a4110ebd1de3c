//! The JVM hands rows over in direct buffers, a batch at a time.

use std::sync::Mutex;

use bytemuck::Pod;
use firesteel_blocks::{
    BATCH_ROWS, BATCH_VALUE_BYTES, Batch, Partition, PartitionBuilder, Store, Values,
};
use firesteel_numerics::simd::Isa;
use jni::objects::{JByteArray, JByteBuffer, JIntArray, JObjectArray, JString};
use jni::{Env, jni_sig, jni_str};

use super::CLASS;
use super::memory::{BUDGET, paths};
use crate::boundary::entry::entry_points;
use crate::boundary::failure::{Failure, Result};
use crate::boundary::handles::{self, Handle, poisoned};
use crate::boundary::java;

/// The builder is taken out once its partition is finished.
type Builder = Mutex<Option<PartitionBuilder>>;

entry_points!(
    fn addressOf(env: &mut Env, buffer: JByteBuffer) -> Result<i64> {
        Ok(java::direct_memory(env, &buffer)?.as_ptr().expose_provenance() as i64)
    }

    fn newStore(
        env: &mut Env,
        directories: JObjectArray<JString>,
        encrypt: bool,
    ) -> Result<Handle> {
        let directories = paths(env, &directories)?;
        Ok(handles::insert_shared(Store::new(BUDGET.clone(), directories, encrypt)))
    }

    fn spilledBytes(_: &mut Env, store: Handle) -> Result<i64> {
        Ok(handles::get::<Store>(store)?.spilled_bytes() as i64)
    }

    fn newBuilder(_: &mut Env, store: Handle, index: i32, needs_direction: bool) -> Result<Handle> {
        let (store, index) = (handles::get(store)?, index.try_into()?);
        let builder = PartitionBuilder::new(store, index, needs_direction, Isa::best());
        Ok(handles::insert::<Builder>(Mutex::new(Some(builder))))
    }

    fn blockCapacity<'local>(env: &mut Env<'local>) -> Result<JIntArray<'local>> {
        java::new_array(env, &[BATCH_ROWS as i32, BATCH_VALUE_BYTES as i32])
    }

    fn loadRows(
        env: &mut Env,
        handle: Handle,
        columns: i32,
        entries: JByteBuffer,
        values: JByteBuffer,
        values_are_floats: bool,
        indices: JByteBuffer,
        weights: JByteBuffer,
        labels: JByteBuffer,
        next: i32,
    ) -> Result<i32> {
        let batch = batch(env, columns, &entries, &values, values_are_floats, &indices)?;
        let [weights, labels] = [contents(env, &weights)?, contents(env, &labels)?]
            .map(|numbers| Some(numbers).filter(|it| !it.is_empty()));
        let builder = handles::get::<Builder>(handle)?;
        let mut builder = builder.lock().map_err(poisoned)?;
        let builder = builder.as_mut().ok_or_else(|| handles::stale::<Builder>(handle))?;
        Ok(builder.offer(Batch { weights, ..batch }, labels, next.try_into().ok())?.try_into()?)
    }

    fn finishPartition(_: &mut Env, handle: Handle) -> Result<Handle> {
        let builder = handles::get::<Builder>(handle)?.lock().map_err(poisoned)?.take();
        let partition = builder.ok_or_else(|| handles::stale::<Builder>(handle))?.finish();
        log::debug!("loaded {} rows", partition.stats().rows);
        Ok(handles::insert_shared(partition))
    }

    fn partitionStats<'local>(
        env: &mut Env<'local>,
        partition: Handle,
    ) -> Result<JByteArray<'local>> {
        Ok(env.byte_array_from_slice(&handles::get::<Partition>(partition)?.stats().to_bytes())?)
    }
);

/// Borrows the rows that a `RowBatch` has gathered, without their weights.
pub fn batch<'a>(
    env: &mut Env,
    columns: i32,
    entries: &'a JByteBuffer,
    values: &'a JByteBuffer,
    are_floats: bool,
    indices: &'a JByteBuffer,
) -> Result<Batch<'a>> {
    Ok(Batch {
        columns: columns.try_into()?,
        entries: contents(env, entries)?,
        values: match are_floats {
            false => Values::F64(contents(env, values)?),
            true => Values::F32(contents(env, values)?),
        },
        indices: contents(env, indices)?,
        weights: None,
    })
}

/// Borrows a direct buffer's elements, up to its limit.
fn contents<'a, T: Pod>(env: &mut Env, buffer: &'a JByteBuffer) -> Result<&'a [T]> {
    let memory = java::direct_memory(env, buffer)?;
    let limit: usize =
        env.call_method(buffer, jni_str!("limit"), jni_sig!("()I"), &[])?.i()?.try_into()?;
    // SAFETY: the reference that `'a` borrows keeps the buffer, and so its initialised memory,
    // alive. Its only writer is the Java thread that is waiting for this call.
    let bytes = unsafe { memory.as_ref() };
    bytemuck::try_cast_slice(&bytes[..limit])
        .map_err(|_| Failure::new("a buffer of rows is misaligned, or ends within a value"))
}
