//! Allocation that fails with an error, where `vec!`, `collect` and `push` would abort the JVM.
//!
//! Use it for whatever grows with the rows, the columns or k.

mod allocator;
mod discard;
mod error;
mod pages;
mod recycling;

use std::marker::PhantomData;

pub use allocator::{Allocator, release_free_pages};
use bytemuck::Zeroable;
pub use discard::{discard, restore};
pub use error::AllocationError;
pub use pages::Pages;
pub use recycling::Recycling;
use serde::de::{Deserialize, Deserializer, Error, SeqAccess, Visitor};

type Result<T> = std::result::Result<T, AllocationError>;

/// Allocates `len` zeros. Large allocations cost nothing until they are touched.
pub fn zeroed<T: Zeroable>(len: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(len).map_err(|()| AllocationError::of::<T>(len))
}

/// Does what `vec![value; len]` does.
pub fn filled<T: Clone>(value: T, len: usize) -> Result<Vec<T>> {
    let mut values = with_capacity(len)?;
    values.resize(len, value);
    Ok(values)
}

/// Does what `Vec::with_capacity` does.
pub fn with_capacity<T>(len: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    values.try_reserve_exact(len).map_err(|_| AllocationError::of::<T>(len))?;
    Ok(values)
}

/// Does what `to_vec` does.
pub fn copied<T: Copy>(values: &[T]) -> Result<Vec<T>> {
    let mut copy = with_capacity(values.len())?;
    copy.extend_from_slice(values);
    Ok(copy)
}

/// Does what `collect` does.
#[inline]
pub fn collect<T>(items: impl IntoIterator<Item = T>) -> Result<Vec<T>> {
    let mut values = Vec::new();
    values.try_extend(items)?;
    Ok(values)
}

/// The methods that grow a `Vec`, in forms that return an error when memory is refused.
pub trait TryGrow<T> {
    /// Does what `reserve` does.
    fn try_room(&mut self, more: usize) -> Result<()>;
    /// Does what `push` does.
    fn try_push(&mut self, value: T) -> Result<()>;
    /// Does what `extend` does.
    fn try_extend(&mut self, items: impl IntoIterator<Item = T>) -> Result<()>;
    /// Does what `resize` does.
    fn try_resize(&mut self, len: usize, value: T) -> Result<()>
    where
        T: Clone;
}

impl<T> TryGrow<T> for Vec<T> {
    #[inline(always)]
    fn try_room(&mut self, more: usize) -> Result<()> {
        if more <= self.capacity() - self.len() { Ok(()) } else { grow(self, more) }
    }

    #[inline(always)]
    fn try_push(&mut self, value: T) -> Result<()> {
        self.try_room(1).map(|()| self.push(value))
    }

    #[inline]
    fn try_extend(&mut self, items: impl IntoIterator<Item = T>) -> Result<()> {
        let mut items = items.into_iter();
        let (least, most) = items.size_hint();
        self.try_room(least)?;
        if most == Some(least) {
            self.extend(items);
            return Ok(());
        }
        items.try_for_each(|item| self.try_push(item))
    }

    #[inline]
    fn try_resize(&mut self, len: usize, value: T) -> Result<()>
    where
        T: Clone,
    {
        self.try_room(len.saturating_sub(self.len())).map(|()| self.resize(len, value))
    }
}

#[cold]
fn grow<T>(values: &mut Vec<T>, more: usize) -> Result<()> {
    let len = values.len().saturating_add(more);
    values.try_reserve(more).map_err(|_| AllocationError::of::<T>(len))
}

/// Reads a `Vec`, for `#[serde(deserialize_with)]`. It does not trust the length that is announced.
pub fn deserialize<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> std::result::Result<Vec<T>, D::Error> {
    deserializer.deserialize_seq(Elements(PhantomData))
}

struct Elements<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for Elements<T> {
    type Value = Vec<T>;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("a sequence")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> std::result::Result<Vec<T>, A::Error> {
        let mut values = Vec::new();
        while let Some(value) = items.next_element()? {
            values.try_push(value).map_err(Error::custom)?;
        }
        Ok(values)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg_attr(miri, ignore = "Miri stops where the system would refuse")]
    fn a_refused_allocation_names_its_bytes() {
        let len = 1 << 57;
        let refusals = [
            zeroed::<u64>(len).err(),
            filled(1u64, len).err(),
            collect(0..len as u64).err(),
            vec![0u64].try_resize(len, 1).err(),
            Pages::zeroed(8 * len).err(),
        ];
        assert_eq!(refusals, [Some(AllocationError { bytes: 8 * len }); 5]);
    }
}
