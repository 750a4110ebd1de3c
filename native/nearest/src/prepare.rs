//! Chooses the kind of [`Search`] that suits some centers. No other file knows them all.

use std::sync::Arc;

use firesteel_numerics::simd::Isa;
use firesteel_rounds::Cancel;

use crate::centers::Centers;
use crate::dense::bytes::ByteCenters;
use crate::dense_search::DenseSearch;
use crate::error::Result;
use crate::outliers::WIDEST_IN_BUCKETS;
use crate::search::Search;
use crate::search::refiner::Refiner;
use crate::space::{Space, WIDEST_SCREENED, suits_the_screen};
use crate::sparse::SparseSearch;
use crate::sparse::table::Table;

/// A search of any kind.
pub type AnySearch<'a> = Box<dyn Search + 'a>;

/// Prepares `centers` for rows within `space`. Once `cancel` is set, the results may be wrong.
pub fn prepare_search<'a>(
    space: Space,
    centers: &'a Centers,
    isa: Isa,
    cancel: &'a Cancel,
) -> Result<AnySearch<'a>> {
    with_table(space, Refiner { isa, distance: space.distance, centers, cancel }, None)
}

/// Like [`prepare_search`], for a caller that has filled the `table` of some sparse centers.
pub(crate) fn with_table<'a>(
    space: Space,
    refiner: Refiner<'a>,
    table: Option<Table<'a>>,
) -> Result<AnySearch<'a>> {
    Ok(match suits_the_screen(refiner.centers) {
        true => Box::new(DenseSearch::new(space, refiner)?),
        false => Box::new(SparseSearch::new(space, refiner, table)),
    })
}

/// Returns the most memory that a search or a [`Step`](crate::Step) takes to label rows by `count`
/// centers, which store so many `values` in all.
pub fn labeling_bytes(space: Space, is_sparse: bool, count: u64, values: u64) -> u64 {
    let columns = space.columns as u64;
    // A column is stored in full once a sixth of the centers use it.
    let index = 8 * columns + (8 * count.next_multiple_of(8) * columns).min(48 * values);
    if is_sparse || space.columns > WIDEST_SCREENED {
        return index;
    }
    let screen = 4 * (2 * count + 16) * (columns + 32) + ByteCenters::bytes(count, columns);
    let for_outliers = match space.columns {
        ..=WIDEST_IN_BUCKETS => 8 * (count + count / 16 + 96) * columns,
        _ => index,
    };
    screen + for_outliers
}

self_cell::self_cell!(
    /// A search that owns its centers, for callers that keep it. It cannot be cancelled.
    pub struct OwnedSearch {
        owner: (Arc<Centers>, Cancel),
        #[covariant]
        dependent: AnySearch,
    }
);

impl OwnedSearch {
    /// Prepares `centers` for many rows within `space`.
    pub fn prepare(space: Space, centers: Arc<Centers>, isa: Isa) -> Result<Self> {
        Self::prepare_for(space, centers, isa, true)
    }

    /// Leaves out the table of sparse centers, which is large, unless the caller `will_label`.
    pub(crate) fn prepare_for(
        space: Space,
        centers: Arc<Centers>,
        isa: Isa,
        will_label: bool,
    ) -> Result<Self> {
        Self::try_new((centers, Cancel::default()), |(centers, cancel)| {
            let refiner = Refiner { isa, distance: space.distance, centers, cancel };
            let table = (will_label && Table::suits(centers)).then(|| Table::new(refiner, None));
            with_table(space, refiner, table.transpose()?.flatten())
        })
    }

    /// Returns the search.
    pub fn get(&self) -> &dyn Search {
        &**self.borrow_dependent()
    }
}
