//! Bytes that never change, and can move from memory to disk.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use firesteel_numerics::memory::Pages;

use crate::budget::{Evictable, lock};
use crate::store::Extent;
use crate::{Error, Reservation, Store};

pub(crate) struct Spillable {
    store: Arc<Store>,
    location: Mutex<Location>,
}

#[derive(Clone)]
enum Location {
    Memory(Arc<Resident>),
    Disk(Extent),
}

pub(crate) struct Resident {
    pages: Pages,
    _reservation: Reservation,
}

/// Keeps the bytes in memory while they are read.
pub(crate) enum Opened {
    Shared(Arc<Resident>),
    FromDisk(Pages),
}

impl Spillable {
    /// Allocates `len` zeros for `fill` to write to. They stay in memory if the store's budget has
    /// room, and otherwise go to disk.
    pub(crate) fn new(
        store: &Arc<Store>,
        len: usize,
        fill: impl FnOnce(&mut [u8]),
    ) -> Result<Arc<Self>, Error> {
        let (budget, bytes) = (store.budget(), Pages::footprint(len) as u64);
        let lasting = budget.try_rows(bytes);
        let _passing = lasting.is_none().then(|| budget.overdraw(bytes)).transpose()?;
        Self::filled(store, len, lasting, false, fill)
    }

    /// Like [`Spillable::new`], for a copy that is worth more than rows. It displaces them if it
    /// `may_stay`. If it goes to disk, the caller accounts for the memory in which it is filled.
    pub(crate) fn copy(
        store: &Arc<Store>,
        len: usize,
        may_stay: bool,
        fill: impl FnOnce(&mut [u8]),
    ) -> Result<Arc<Self>, Error> {
        let room =
            may_stay.then(|| store.budget().try_copy(Pages::footprint(len) as u64)).flatten();
        if room.is_none() {
            store.require_spare_space()?;
        }
        Self::filled(store, len, room, true, fill)
    }

    fn filled(
        store: &Arc<Store>,
        len: usize,
        room: Option<Reservation>,
        is_copy: bool,
        fill: impl FnOnce(&mut [u8]),
    ) -> Result<Arc<Self>, Error> {
        let mut pages = Pages::zeroed(len)?;
        fill(pages.bytes_mut());
        let location = match room {
            Some(_reservation) => Location::Memory(Arc::new(Resident { pages, _reservation })),
            None => Location::Disk(store.write(pages.bytes())?),
        };
        let this = Arc::new(Self { store: Arc::clone(store), location: Mutex::new(location) });
        if !this.is_spilled() {
            store.budget().mark_evictable(Arc::<Self>::downgrade(&this), is_copy)?;
        }
        Ok(this)
    }

    pub(crate) fn store(&self) -> &Store {
        &self.store
    }

    pub(crate) fn read_ahead(&self) {
        let location = lock(&self.location).clone();
        if let Location::Disk(extent) = location {
            self.store.read_ahead(extent, 0..extent.len);
        }
    }

    pub(crate) fn is_spilled(&self) -> bool {
        matches!(*lock(&self.location), Location::Disk(_))
    }

    /// Copies some `parts` of the bytes to the same places in `target`.
    pub(crate) fn read_parts(
        &self,
        mut parts: impl Iterator<Item = Range<usize>> + Clone,
        target: &mut [u8],
    ) -> Result<(), Error> {
        let location = lock(&self.location).clone();
        match location {
            Location::Memory(resident) => {
                parts.for_each(|part| {
                    target[part.clone()].copy_from_slice(&resident.pages.bytes()[part])
                });
                Ok(())
            }
            Location::Disk(extent) => {
                // A disk is fastest when it has many requests at once.
                parts.clone().for_each(|part| self.store.read_ahead(extent, part));
                parts.try_for_each(|part| {
                    self.store.read_into(extent, part.start, &mut target[part])
                })
            }
        }
    }

    /// Bytes that are on disk are read into `spare`, if that is large enough.
    pub(crate) fn open(&self, spare: &mut Option<Pages>) -> Result<Opened, Error> {
        let location = lock(&self.location).clone();
        Ok(match location {
            Location::Memory(resident) => Opened::Shared(resident),
            Location::Disk(extent) => Opened::FromDisk(self.store.read(extent, spare.take())?),
        })
    }
}

impl Evictable for Spillable {
    fn evict(&self) -> Result<(), Error> {
        // Readers go on from memory while the bytes are written.
        let location = lock(&self.location).clone();
        if let Location::Memory(resident) = location {
            let extent = self.store.write(resident.pages.bytes())?;
            *lock(&self.location) = Location::Disk(extent);
        }
        Ok(())
    }
}

impl Opened {
    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        match self {
            Self::Shared(resident) => resident.pages.bytes(),
            Self::FromDisk(pages) => pages.bytes(),
        }
    }

    /// The memory of a copy from disk, which may serve the next one.
    pub(crate) fn into_spare(self) -> Option<Pages> {
        if let Self::FromDisk(pages) = self { Some(pages) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Budget;

    #[test]
    fn copies_displace_rows_and_spill_after_them_if_the_disk_has_space_to_spare() {
        let store = Store::new(Budget::new(1000), vec![std::env::temp_dir()], false);
        let rows = [(); 2].map(|()| Spillable::new(&store, 300, |_| ()).unwrap());
        let copy = Spillable::copy(&store.sibling(0.0), 500, true, |_| ()).unwrap();
        let spilled = || [&rows[0], &rows[1], &copy].map(|it| it.is_spilled());
        assert_eq!(spilled(), [false, true, false]);
        for (work, expected) in [(500, [true, true, false]), (1000, [true; 3])] {
            assert!(store.budget().try_work(work).unwrap().is_some() && spilled() == expected);
        }
        let written =
            [0.0, 1.0].map(|spare| Spillable::copy(&store.sibling(spare), 9, false, |_| ()));
        assert!(matches!(written, [Ok(_), Err(Error::Spill { .. })]));
    }
}
