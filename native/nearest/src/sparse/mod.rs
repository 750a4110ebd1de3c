//! The [`Search`] for sparse centers: a 16-bit table labels most rows, and an exact index the rest.

pub(crate) mod index;
pub(crate) mod table;

use firesteel_numerics::memory;

use self::index::LazyIndex;
use self::table::{OPEN, Table};
use crate::error::Result;
use crate::labels::apply_labels;
use crate::search::exhaustive::Exhaustive;
use crate::search::refiner::Refiner;
use crate::search::scratch::Scratch;
use crate::search::selection::Selection;
use crate::search::{Search, Shortlist, Visit, Wanted};
use crate::space::Space;

/// Dense centers that are too wide for a screen come here too.
pub(crate) struct SparseSearch<'a> {
    refiner: Refiner<'a>,
    table: Option<Table<'a>>,
    index: LazyIndex<'a>,
}

impl<'a> SparseSearch<'a> {
    pub(crate) fn new(space: Space, refiner: Refiner<'a>, table: Option<Table<'a>>) -> Self {
        Self { refiner, table, index: LazyIndex::new(space, refiner) }
    }
}

impl Search for SparseSearch<'_> {
    fn refiner(&self) -> Refiner<'_> {
        self.refiner
    }

    /// The index rules out no center, but its exact dot products leave the refiner little to do.
    fn shortlist(
        &self,
        chosen: Selection,
        wanted: &Wanted,
        scratch: &mut Scratch,
        visit: &mut Visit,
    ) -> Result<()> {
        if !self.refiner.centers.is_sparse() || matches!(wanted, Wanted::Within(_)) {
            return Exhaustive(self.refiner).shortlist(chosen, wanted, scratch, visit);
        }
        let centers = &memory::collect(0..self.refiner.centers.len() as u32)?;
        self.index.get()?.for_each_dots(chosen.rows, chosen.indices(), |index, dots| {
            visit(Shortlist { offset: index - chosen.first, centers, dots: Some(dots) })
        })
    }

    fn label(&self, chosen: Selection, labels: &mut [u32], _: &mut Scratch) -> Result<()> {
        let mut found = memory::collect(chosen.offsets.iter().map(|&offset| (offset, OPEN)))?;
        if let Some(table) = &self.table {
            table.label(chosen.rows, chosen.indices().zip(found.iter_mut().map(|it| &mut it.1)))?;
        }
        let each = chosen.indices().zip(found.iter_mut().map(|it| &mut it.1));
        self.index.label(chosen.rows, each.filter(|(_, label)| **label == OPEN))?;
        apply_labels(found, labels);
        Ok(())
    }
}
