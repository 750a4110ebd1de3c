//! Saves a long `Vec` of numbers as runs of bytes, for `#[serde(with = "bulk")]`.
//!
//! The bytes are in the machine's order, as are those of an all-reduce.

use std::fmt::{self, Formatter};
use std::marker::PhantomData;

use bytemuck::Pod;
use firesteel_numerics::memory::TryGrow;
use serde::de::{DeserializeSeed, Error, SeqAccess, Visitor};
use serde::{Deserializer, Serialize, Serializer};

/// No run has more bytes than this, so a reader needs a buffer of this size.
pub(crate) const RUN_BYTES: usize = 8 << 10;

/// Writes `values`.
pub fn serialize<S: Serializer, T: Pod>(values: &[T], serializer: S) -> Result<S::Ok, S::Error> {
    let runs = values.chunks(RUN_BYTES / size_of::<T>());
    serializer.collect_seq(runs.map(|run| Run(bytemuck::cast_slice(run))))
}

/// Reads them back. It trusts no length that is announced, and fails where memory runs out.
pub fn deserialize<'de, D: Deserializer<'de>, T: Pod>(deserializer: D) -> Result<Vec<T>, D::Error> {
    deserializer.deserialize_seq(Runs(PhantomData))
}

/// Saves numbers as [`serialize`] does, for a `Serialize` that is not derived.
pub struct Bulk<'a, T>(pub &'a [T]);

impl<T: Pod> Serialize for Bulk<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serialize(self.0, serializer)
    }
}

struct Run<'a>(&'a [u8]);

impl Serialize for Run<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0)
    }
}

struct Runs<T>(PhantomData<T>);

impl<'de, T: Pod> Visitor<'de> for Runs<T> {
    type Value = Vec<T>;

    fn expecting(&self, formatter: &mut Formatter) -> fmt::Result {
        formatter.write_str("runs of numbers")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut runs: A) -> Result<Vec<T>, A::Error> {
        let mut values = Vec::new();
        while runs.next_element_seed(Append(&mut values))?.is_some() {}
        Ok(values)
    }
}

struct Append<'a, T>(&'a mut Vec<T>);

impl<'de, T: Pod> DeserializeSeed<'de> for Append<'_, T> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        // Borrowed bytes would use up the reader's buffer.
        deserializer.deserialize_byte_buf(self)
    }
}

impl<T: Pod> Visitor<'_> for Append<'_, T> {
    type Value = ();

    fn expecting(&self, formatter: &mut Formatter) -> fmt::Result {
        formatter.write_str("the bytes of whole numbers")
    }

    fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<(), E> {
        if !bytes.len().is_multiple_of(size_of::<T>()) {
            return Err(E::invalid_length(bytes.len(), &self));
        }
        let numbers = bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned);
        self.0.try_extend(numbers).map_err(E::custom)
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::*;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Numbers(#[serde(with = "super")] Vec<u32>);

    fn read(bytes: &[u8]) -> Option<Numbers> {
        postcard::from_io((bytes, &mut [0; RUN_BYTES])).ok().map(|(numbers, _)| numbers)
    }

    #[test]
    fn any_length_reads_back_but_not_a_cut_run_or_a_part_of_a_number() {
        for len in [0, 1, RUN_BYTES / 4, RUN_BYTES + 1] {
            let numbers = Numbers((0..len as u32).map(|at| at.wrapping_mul(0x9E37_79B9)).collect());
            let bytes = postcard::to_stdvec(&numbers).unwrap();
            assert_eq!(read(&bytes), Some(numbers));
            assert_eq!(read(&bytes[..bytes.len() - 1]), None);
        }
        assert_eq!(read(&[1, 3, 7, 7, 7]), None);
    }
}
