//! Serialises a value, and fails with the target's own error if that cannot grow.

use firesteel_numerics::memory::{AllocationError, TryGrow};
use postcard::ser_flavors::Flavor;
use serde::Serialize;

/// Appends `value` to `bytes`.
pub(crate) fn append(value: &impl Serialize, bytes: &mut Vec<u8>) -> Result<(), AllocationError> {
    encode(value, |part| bytes.try_room(part.len()).map(|()| bytes.extend_from_slice(part)))
}

/// Gives `write` the bytes of `value`, part by part, and returns its first error.
pub(crate) fn encode<E>(
    value: &impl Serialize,
    mut write: impl FnMut(&[u8]) -> Result<(), E>,
) -> Result<(), E> {
    let mut outcome = Ok(());
    let sink = Sink(|part: &[u8]| write(part).map_err(|error| outcome = Err(error)).is_ok());
    let encoded = postcard::serialize_with_flavor(value, sink);
    outcome.map(|()| encoded.expect("plans and records are plain data"))
}

/// The function tells only whether it succeeded, since postcard cannot pass on another's error.
struct Sink<F>(F);

impl<F: FnMut(&[u8]) -> bool> Flavor for Sink<F> {
    type Output = ();

    #[inline(always)]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        if self.0(bytes) { Ok(()) } else { Err(postcard::Error::SerializeBufferFull) }
    }

    #[inline(always)]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.try_extend(&[byte])
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}
