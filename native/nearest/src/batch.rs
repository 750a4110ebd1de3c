//! The nearest centres of one batch of rows after another, without a fit.

use std::sync::Arc;

use firesteel_blocks::{Batch, BatchRows, Rows};
use firesteel_numerics::memory;
use firesteel_numerics::simd::Isa;
use firesteel_rounds::Cancel;
use once_cell::sync::OnceCell;

use crate::centres::Centres;
use crate::dense::scratch::Scratch;
use crate::distance::{Distance, SMALLEST_SOUND_NORM};
use crate::error::{Error, Result};
use crate::point::Point;
use crate::search::Search;
use crate::space::Space;
use crate::sparse::table::Table;
use crate::tie_breaker::TieBreaker;

/// Below one given value in this many, the sparse search beats the dense one.
const SPARSE_BELOW: usize = 12;
/// In more columns, the error of MLlib's distance by norms leaves the screens too many ties.
const WIDEST_SCREENED_BY_NORMS: usize = 1 << 12;
/// Squares of larger values could overflow, which only a plain loop follows as MLlib does.
pub(crate) const LARGEST_SEARCHED: f64 = 1e140;

/// Why centres or a batch were refused.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum BatchError {
    #[error("There must be at least one center, with at least one column")]
    NoCentres,
    #[error("Center {0} holds NaN or Infinity")]
    CentreNotFinite(usize),
    #[error("Cosine distance is not defined for zero-length vectors. Center {0} has no length")]
    CentreWithoutDirection(usize),
    #[error("The rows have {found} columns, but the centers have {expected}")]
    WrongLength { expected: usize, found: usize },
    /// A malformed batch, or a row that a fit would refuse.
    #[error(transparent)]
    Rows(#[from] firesteel_blocks::Error),
    #[error(transparent)]
    Search(#[from] Error),
}

/// A model's centres, ready to label batches. Any number of threads can share it.
///
/// A call works on its own thread alone. The first batch of each kind (dense, partly sparse, very
/// sparse) lays the centres out for that kind; all other memory is in proportion to the batch.
pub struct NearestCentres {
    pub(crate) centres: Arc<Centres>,
    pub(crate) distance: Distance,
    pub(crate) isa: Isa,
    /// Whether the centres' magnitudes allow a fast search.
    is_searchable: bool,
    searches: [OnceCell<OwnedSearch>; 3],
}

/// The rows that a search is prepared for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Dense,
    PartlySparse,
    VerySparse,
}

self_cell::self_cell!(
    struct OwnedSearch {
        owner: (Arc<Centres>, Cancel),
        #[not_covariant]
        dependent: Search,
    }
);

impl NearestCentres {
    /// Checks the centres, which may be stored dense or sparse.
    pub fn new(centres: Centres, distance: Distance, isa: Isa) -> Result<Self, BatchError> {
        if centres.len() == 0 || centres.columns() == 0 {
            return Err(BatchError::NoCentres);
        }
        let mut largest = 0f64;
        for (centre, &norm) in centres.norms().iter().enumerate() {
            let mut is_finite = true;
            centres.row(centre).for_each(|_, x| {
                (is_finite, largest) = (is_finite && x.is_finite(), largest.max(x.abs()));
            });
            if !is_finite {
                return Err(BatchError::CentreNotFinite(centre));
            }
            if distance == Distance::Cosine && norm == 0.0 {
                return Err(BatchError::CentreWithoutDirection(centre));
            }
        }
        let is_searchable = is_searchable(distance, &centres.rows(), largest);
        Ok(Self {
            centres: Arc::new(centres),
            distance,
            isa,
            is_searchable,
            searches: Default::default(),
        })
    }

    /// The memory of `count` dense centres, with their layout for one kind of batch: a screen and a
    /// search for outliers, or a sparse copy and its index.
    pub fn bytes(count: usize, columns: usize) -> u64 {
        (28 * count as u64 + 64) * (columns as u64 + 8)
    }

    /// Each row's label: the first centre that minimises [`Distance::between`].
    pub fn labels(&self, batch: Batch) -> Result<Vec<u32>, BatchError> {
        Ok(self.search(batch)?.1)
    }

    /// Each row's label, and its [`Distance::between`] to that centre. Weights are not applied.
    pub fn labels_and_distances(&self, batch: Batch) -> Result<(Vec<u32>, Vec<f64>), BatchError> {
        let (rows, labels) = self.search(batch)?;
        let rows = &rows.rows();
        let distance = |(index, &label)| {
            self.distance.between(Point::of(rows, index), self.centres.point(label as usize))
        };
        let distances = memory::collect(labels.iter().enumerate().map(distance));
        Ok((labels, distances.map_err(Error::from)?))
    }

    pub(crate) fn check<'b>(&self, batch: Batch<'b>) -> Result<BatchRows<'b>, BatchError> {
        let expected = self.centres.columns();
        if batch.columns != expected && !batch.entries.is_empty() {
            return Err(BatchError::WrongLength { expected, found: batch.columns });
        }
        Ok(BatchRows::new(batch, self.distance == Distance::Cosine, self.isa)?)
    }

    /// Whether the magnitudes of both the centres and `rows` allow a fast search.
    pub(crate) fn can_search(&self, rows: &BatchRows) -> bool {
        self.is_searchable && is_searchable(self.distance, &rows.rows(), rows.magnitudes().largest)
    }

    fn search<'b>(&self, batch: Batch<'b>) -> Result<(BatchRows<'b>, Vec<u32>), BatchError> {
        let checked = self.check(batch)?;
        let (rows, largest) = (&checked.rows(), checked.magnitudes().largest);
        let mut labels = memory::zeroed(rows.count()).map_err(Error::from)?;
        if !labels.is_empty() && self.can_search(&checked) {
            let kind = self.kind_of(batch, rows);
            let search = self.searches[kind as usize].get_or_try_init(|| self.prepare(kind))?;
            let (span, scratch) = ((rows, 0..rows.count()), &mut Scratch::default());
            search.with_dependent(|_, search| {
                search.label_up_to(largest, span, &mut labels, scratch)
            })?;
        } else {
            (0..)
                .zip(&mut labels)
                .for_each(|(index, label)| *label = self.try_every_centre(Point::of(rows, index)));
        }
        Ok((checked, labels))
    }

    pub(crate) fn kind_of(&self, batch: Batch, rows: &Rows) -> Kind {
        let given = |&entries: &i32| usize::try_from(entries).unwrap_or(batch.columns);
        if !rows.has_sparse_arrivals() && !self.centres.rows().has_sparse_arrivals() {
            Kind::Dense
        } else if batch.columns > WIDEST_SCREENED_BY_NORMS
            || batch.entries.iter().map(given).sum::<usize>() * SPARSE_BELOW
                < rows.count() * batch.columns
        {
            Kind::VerySparse
        } else {
            Kind::PartlySparse
        }
    }

    /// The centres, stored as the search for rows of this kind needs them.
    pub(crate) fn stored_for(&self, kind: Kind) -> Result<Arc<Centres>> {
        Ok(match kind == Kind::VerySparse {
            sparse if sparse == self.centres.is_sparse() => Arc::clone(&self.centres),
            sparse => Arc::new(self.centres.stored(sparse)?),
        })
    }

    fn prepare(&self, kind: Kind) -> Result<OwnedSearch> {
        let Self { distance, isa, .. } = *self;
        let centres = self.stored_for(kind)?;
        // The rows are unknown, so the screens take their scale from the centres alone.
        let space = Space {
            distance,
            columns: centres.columns(),
            largest: LARGEST_SEARCHED,
            has_sparse_rows: kind != Kind::Dense,
            smallest_norm: SMALLEST_SOUND_NORM,
        };
        OwnedSearch::try_new((centres, Cancel::default()), |(centres, cancel)| {
            let tie_breaker = TieBreaker { isa, distance, centres, cancel };
            let table = Table::suits(centres).then(|| Table::new(tie_breaker, None));
            Search::with_table(space, tie_breaker, table.transpose()?.flatten())
        })
    }

    fn try_every_centre(&self, point: Point) -> u32 {
        let mut nearest = (f64::INFINITY, 0);
        for centre in 0..self.centres.len() {
            let distance = self.distance.between(point, self.centres.point(centre));
            if distance < nearest.0 {
                nearest = (distance, centre as u32);
            }
        }
        nearest.1
    }
}

/// Whether no square overflows, and no norm that the cosine divides by has underflowed.
fn is_searchable(distance: Distance, rows: &Rows, largest: f64) -> bool {
    let is_sound = |index| rows.norm(index).is_some_and(|norm| norm >= SMALLEST_SOUND_NORM);
    largest <= LARGEST_SEARCHED
        && (distance == Distance::Euclidean || (0..rows.count()).all(is_sound))
}
