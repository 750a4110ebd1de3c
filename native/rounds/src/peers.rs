use firesteel_numerics::memory;

use crate::error::Error;

/// Connects the ranks that advance copies of one plan together. All must make the same calls in the
/// same order, so nothing that differs among them, such as the CPU or the budget, may decide on
/// one.
pub trait Peers: Sync {
    /// Returns this rank's number, and how many there are.
    fn place(&self) -> [usize; 2];

    /// Sends `own` to all ranks, and returns the bytes of every rank in rank order.
    fn all_gather(&self, own: Vec<u8>) -> Result<Vec<u8>, Error>;

    /// Does what [`Peers::all_gather`] does, for numbers.
    fn gather_numbers(&self, own: &[u32]) -> Result<Vec<u32>, Error> {
        let all = self.all_gather(memory::copied(bytemuck::cast_slice(own))?)?;
        Ok(memory::collect(all.as_chunks().0.iter().copied().map(u32::from_ne_bytes))?)
    }
}

/// Stands for the peers of a process that has none, such as the driver or the only rank.
pub struct Alone;

impl Peers for Alone {
    fn place(&self) -> [usize; 2] {
        [0, 1]
    }

    fn all_gather(&self, own: Vec<u8>) -> Result<Vec<u8>, Error> {
        Ok(own)
    }
}
