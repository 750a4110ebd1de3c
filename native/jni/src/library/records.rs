//! Copies values out of records of one shape, which a new JVM is slow at until it has compiled its
//! own loop.

use bytemuck::cast_slice_mut;
use firesteel_numerics::memory;
use jni::Env;
use jni::objects::{JByteArray, JByteBuffer};

use super::CLASS;
use crate::boundary::entry::entry_points;
use crate::boundary::failure::{Failure, Result};
use crate::boundary::java;

/// The array is read in pieces that stay in the cache, since pinning it would hold up the
/// collector.
const PIECE_BYTES: usize = 16 << 10;

entry_points!(
    fn copyAlike(
        env: &mut Env,
        records: JByteArray,
        start: i32,
        stride: i32,
        heading: i32,
        length: i32,
        most: i32,
        target: JByteBuffer,
        target_offset: i32,
    ) -> Result<i32> {
        let [stride, heading, length, most, offset] =
            [stride, heading, length, most, target_offset].map(|number| number as u32 as usize);
        let mut memory = java::direct_memory(env, &target)?;
        // SAFETY: `target` keeps the buffer, and so its initialised memory, alive. Its only other
        // user is the Java thread that is waiting for this call.
        let target = unsafe { memory.as_mut() }.get_mut(offset..offset + most * length);
        let target = target.filter(|_| length > 0 && heading + length <= stride);
        let target = target.ok_or_else(|| Failure::new("the records do not fit their target"))?;

        let per_piece = PIECE_BYTES.div_ceil(stride);
        let (mut first, mut piece) =
            (memory::zeroed::<u8>(heading)?, memory::zeroed::<u8>(per_piece * stride)?);
        records.get_region(env, start, cast_slice_mut(&mut first))?;
        let mut copied = 0;
        for target in target.chunks_mut(per_piece * length) {
            let piece = &mut piece[..target.len() / length * stride];
            let next = i64::from(start) + ((copied + 1) * stride) as i64;
            records.get_region(env, next.try_into()?, cast_slice_mut(piece))?;
            for (record, target) in piece.chunks_exact(stride).zip(target.chunks_exact_mut(length))
            {
                if record[..heading] != first {
                    return Ok(copied as i32);
                }
                target.copy_from_slice(&record[heading..][..length]);
                copied += 1;
            }
        }
        Ok(copied as i32)
    }
);
