//! Keeps byte strings that the JVM moves in chunks, since they can be longer than a Java array.

use std::io::{self, Read, Write};
use std::sync::RwLock;

use firesteel_blocks::Spool;
use firesteel_numerics::memory;
use jni::Env;
use jni::objects::JByteArray;

use super::CLASS;
use super::memory::new_spool;
use crate::boundary::entry::entry_points;
use crate::boundary::failure::{Failure, Result};
use crate::boundary::handles::{self, Handle, poisoned};
use crate::boundary::java;

/// Makes a byte string with what `write` writes, and returns its handle.
pub fn written_by(write: impl FnOnce(&mut Spool) -> io::Result<()>) -> Result<Handle> {
    let mut spool = new_spool()?;
    write(&mut spool)?;
    Ok(handles::insert(RwLock::new(spool)))
}

pub fn read<T>(handle: Handle, read: impl FnOnce(&Spool) -> Result<T>) -> Result<T> {
    read(&*handles::get::<RwLock<Spool>>(handle)?.read().map_err(poisoned)?)
}

entry_points!(
    fn newBytes(_: &mut Env) -> Result<Handle> {
        written_by(|_| Ok(()))
    }

    fn appendBytes(env: &mut Env, bytes: Handle, chunk: JByteArray) -> Result<()> {
        let chunk = java::bytes(env, &chunk)?;
        Ok(handles::get::<RwLock<Spool>>(bytes)?.write().map_err(poisoned)?.write_all(&chunk)?)
    }

    fn countBytes(_: &mut Env, bytes: Handle) -> Result<i64> {
        read(bytes, |bytes| Ok(bytes.count() as i64))
    }

    fn readBytes<'local>(
        env: &mut Env<'local>,
        bytes: Handle,
        offset: i64,
        at_most: i32,
    ) -> Result<JByteArray<'local>> {
        read(bytes, |bytes| {
            let start = usize::try_from(offset)?;
            let rest = bytes.count().checked_sub(start);
            let rest =
                rest.ok_or_else(|| Failure::new(format!("offset {offset} is past the end")))?;
            let mut chunk = memory::zeroed(rest.min(at_most.try_into()?))?;
            bytes.reader(start).read_exact(&mut chunk)?;
            Ok(env.byte_array_from_slice(&chunk)?)
        })
    }
);
