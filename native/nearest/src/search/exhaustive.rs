//! The search that rules nothing out.

use firesteel_numerics::memory;

use super::refiner::Refiner;
use super::scratch::Scratch;
use super::selection::Selection;
use super::{Search, Shortlist, Visit, Wanted};
use crate::error::Result;

/// Lists every center, for the rows about which no other search can prove anything.
pub(crate) struct Exhaustive<'a>(pub Refiner<'a>);

impl Search for Exhaustive<'_> {
    fn refiner(&self) -> Refiner<'_> {
        self.0
    }

    fn shortlist(
        &self,
        chosen: Selection,
        wanted: &Wanted,
        _: &mut Scratch,
        visit: &mut Visit,
    ) -> Result<()> {
        let among = match wanted {
            _ if chosen.offsets.is_empty() => return Ok(()),
            Wanted::Nearest(_) => 0..self.0.centers.len(),
            Wanted::Within(limits) => limits.among.clone(),
        };
        let centers = &memory::collect(among.map(|center| center as u32))?;
        let list = |&offset: &u32| Shortlist { offset: offset as usize, centers, dots: None };
        chosen.offsets.iter().map(list).try_for_each(visit)
    }
}
