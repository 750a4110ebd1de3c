//! Reads and makes the JVM's values.

use std::ptr::NonNull;

use bytemuck::Zeroable;
use firesteel_numerics::memory;
use jni::Env;
use jni::objects::TypeArray;
use jni::objects::{JByteArray, JByteBuffer, JObject, JObjectArray, JPrimitiveArray, JString};
use jni::refs::Reference;

use super::failure::{Failure, Result};

pub fn text_or_none(env: &Env, string: &JString) -> Result<Option<String>> {
    Ok(if string.is_null() { None } else { Some(string.try_to_string(env)?) })
}

/// Converts each element of an array of objects.
pub fn each<'local, E: Reference, T>(
    env: &mut Env<'local>,
    array: &JObjectArray<E>,
    mut convert: impl FnMut(&Env, &E::Kind<'local>) -> Result<T>,
) -> Result<Vec<T>> {
    let length = array.len(env)?;
    let mut converted = memory::with_capacity(length)?;
    for index in 0..length {
        let element = array.get_element(env, index)?;
        converted.push(convert(env, &element)?);
        env.delete_local_ref::<JObject>(element.into());
    }
    Ok(converted)
}

/// Returns a copy of an array of numbers.
pub fn numbers<T: TypeArray + Zeroable>(env: &Env, array: &JPrimitiveArray<T>) -> Result<Vec<T>> {
    let mut values = memory::zeroed(array.len(env)?)?;
    array.get_region(env, 0, &mut values)?;
    Ok(values)
}

/// Returns a copy of an array of bytes, which Java takes to be signed.
pub fn bytes(env: &Env, array: &JByteArray) -> Result<Vec<u8>> {
    numbers(env, array).map(bytemuck::cast_vec)
}

pub fn new_array<'local, T: TypeArray>(
    env: &mut Env<'local>,
    values: &[T],
) -> Result<JPrimitiveArray<'local, T>> {
    let array = JPrimitiveArray::<T>::new(env, values.len())?;
    array.set_region(env, 0, values)?;
    Ok(array)
}

/// Returns all of a direct buffer's memory. It stays in place for as long as the buffer is
/// referenced.
pub fn direct_memory(env: &Env, buffer: &JByteBuffer) -> Result<NonNull<[u8]>> {
    let start = env.get_direct_buffer_address(buffer).ok().and_then(NonNull::new);
    let start = start.ok_or_else(|| {
        Failure::new("a direct ByteBuffer is required: the collector may move a heap buffer")
    })?;
    Ok(NonNull::slice_from_raw_parts(start, env.get_direct_buffer_capacity(buffer)?))
}
