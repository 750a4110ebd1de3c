//! Keeps no bounds, and hands every row to a [`Search`](crate::Search). That suits centers that
//! will not move again, and sparse rows, for which a bound costs as much as it saves.

use std::sync::Mutex;

use firesteel_blocks::{Reservation, Rows};

use super::strategy::{Assigner, Movement, SpanBounds, Strategy};
use crate::arena::Slab;
use crate::centers::Centers;
use crate::error::Result;
use crate::labels::{Move, with_moves};
use crate::prepare::{AnySearch, with_table};
use crate::search::scratch::Scratch;
use crate::search::selection::Selection;
use crate::sparse::table::Table;

/// Every row is searched afresh in every iteration.
pub(crate) struct Unpruned {
    /// Reserves the memory of a 16-bit table, if one is used.
    pub table_room: Option<Reservation>,
    /// Keeps the memory of the last table for the next one.
    pub spare: Mutex<Option<Slab>>,
}

struct Prepared<'a>(AnySearch<'a>);

impl Strategy for Unpruned {
    fn bytes_per_row(&self, _: &Centers) -> usize {
        0
    }

    fn prepare<'a>(&'a self, movement: Movement<'a>) -> Result<Box<dyn Assigner + 'a>> {
        let Movement { domain, refiner, .. } = movement;
        let table = self.table_room.as_ref().map(|_| Table::new(refiner, Some(&self.spare)));
        Ok(Box::new(Prepared(with_table(domain.space, refiner, table.transpose()?.flatten())?)))
    }
}

impl Assigner for Prepared<'_> {
    fn start(
        &self,
        chosen: Selection,
        labels: &mut [u32],
        scratch: &mut Scratch,
    ) -> Result<SpanBounds> {
        self.0.label(chosen, labels, scratch).map(SpanBounds::new)
    }

    fn update(
        &self,
        rows: &Rows,
        first: usize,
        labels: &mut [u32],
        _: &mut SpanBounds,
        scratch: &mut Scratch,
    ) -> Result<(Vec<Move>, usize)> {
        let (range, centers) = (first..first + labels.len(), self.0.refiner().centers.len());
        with_moves(labels, |labels| {
            self.0.label_all(rows, range, labels, scratch)?;
            Ok(labels.len() * centers)
        })
    }
}
