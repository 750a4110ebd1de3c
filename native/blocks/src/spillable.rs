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
        let this = Self::filled(store, len, lasting, fill)?;
        if !this.is_spilled() {
            budget.mark_evictable(Arc::<Self>::downgrade(&this))?;
        }
        Ok(this)
    }

    /// Like [`Spillable::new`], for bytes that are worth more than rows. If they `may_stay` and
    /// there is room for caches, they never spill. Otherwise the caller accounts for filling them.
    pub(crate) fn cached(
        store: &Arc<Store>,
        len: usize,
        may_stay: bool,
        fill: impl FnOnce(&mut [u8]),
    ) -> Result<Arc<Self>, Error> {
        let room = may_stay.then(|| store.budget().try_cache(Pages::footprint(len) as u64));
        Self::filled(store, len, room.flatten(), fill)
    }

    fn filled(
        store: &Arc<Store>,
        len: usize,
        room: Option<Reservation>,
        fill: impl FnOnce(&mut [u8]),
    ) -> Result<Arc<Self>, Error> {
        let mut pages = Pages::zeroed(len)?;
        fill(pages.bytes_mut());
        let location = match room {
            Some(_reservation) => Location::Memory(Arc::new(Resident { pages, _reservation })),
            None => Location::Disk(store.write(pages.bytes())?),
        };
        Ok(Arc::new(Self { store: Arc::clone(store), location: Mutex::new(location) }))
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
