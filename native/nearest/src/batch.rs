//! The nearest centers of one batch of rows after another, without a fit.

use std::sync::Arc;

use firesteel_blocks::{Batch, BatchRows, Rows};
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::simd::Isa;
use firesteel_rounds::Cancel;
use once_cell::sync::OnceCell;

use crate::centers::Centers;
use crate::distance::{Distance, SMALLEST_SOUND_NORM};
use crate::error::{Error, Result};
use crate::point::Point;
use crate::prepare::OwnedSearch;
use crate::search::exhaustive::Exhaustive;
use crate::search::refiner::{Neighbor, Refiner};
use crate::search::scratch::Scratch;
use crate::search::selection::Selection;
use crate::search::{Limits, Search, Wanted};
use crate::space::Space;

/// The sparse search is the faster when a batch stores fewer than one in this many of its cells.
const SPARSE_BELOW: usize = 12;
/// In more columns, the error of MLlib's distance by norms leaves the screens too many ties.
const WIDEST_SCREENED_BY_NORMS: usize = 1 << 12;
/// Squares of larger values could overflow, which only a plain loop follows as MLlib does.
const LARGEST_SEARCHED: f64 = 1e140;

/// Why centers or a batch were refused.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum BatchError {
    #[error("There must be at least one center, with at least one column")]
    NoCenters,
    #[error("Center {0} holds NaN or Infinity")]
    CenterNotFinite(usize),
    #[error("Cosine distance is not defined for zero-length vectors. Center {0} has no length")]
    CenterWithoutDirection(usize),
    #[error("The rows have {found} columns, but the centers have {expected}")]
    WrongLength { expected: usize, found: usize },
    /// The batch is malformed, or has a row that a fit would refuse.
    #[error(transparent)]
    Rows(#[from] firesteel_blocks::Error),
    #[error(transparent)]
    Search(#[from] Error),
}

/// A model's centers, ready to label or rank batches. Any number of threads can share it.
///
/// A call works on its own thread alone. The first batch of each kind (dense, partly sparse, very
/// sparse) lays the centers out for that kind; all other memory is in proportion to the batch.
pub struct NearestCenters {
    centers: Arc<Centers>,
    distance: Distance,
    isa: Isa,
    /// Whether the centers' magnitudes allow a fast search.
    is_searchable: bool,
    will_label: bool,
    searches: [OnceCell<OwnedSearch>; 3],
}

/// Says which pairs [`NearestCenters::within`] gives.
#[derive(Clone, Copy, PartialEq)]
pub enum Listing {
    /// It gives all that are within their limits.
    All,
    /// It gives each row the lowest of those centers, each center the lowest of its rows, and few
    /// other pairs.
    Firsts,
    /// It gives all that the screens cannot rule out, without their costs.
    Unsettled,
}

/// Says how sparse the rows are for which a search is prepared.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Dense,
    PartlySparse,
    VerySparse,
}

impl NearestCenters {
    /// Checks the centers, which may be stored dense or sparse.
    pub fn new(centers: Centers, distance: Distance, isa: Isa) -> Result<Self, BatchError> {
        if centers.len() == 0 || centers.columns() == 0 {
            return Err(BatchError::NoCenters);
        }
        let mut largest = 0f64;
        for (center, &norm) in centers.norms().iter().enumerate() {
            let mut is_finite = true;
            centers.row(center).for_each(|_, x| {
                (is_finite, largest) = (is_finite && x.is_finite(), largest.max(x.abs()));
            });
            if !is_finite {
                return Err(BatchError::CenterNotFinite(center));
            }
            if distance == Distance::Cosine && norm == 0.0 {
                return Err(BatchError::CenterWithoutDirection(center));
            }
        }
        let is_searchable = is_searchable(distance, &centers.rows(), largest);
        Ok(Self {
            centers: Arc::new(centers),
            distance,
            isa,
            is_searchable,
            will_label: true,
            searches: Default::default(),
        })
    }

    /// Returns the centers, as they were given.
    pub fn centers(&self) -> &Centers {
        &self.centers
    }

    /// Takes the rows of `batch` as the centers, which need at most [`NearestCenters::bytes_of`].
    pub fn of_batch(batch: Batch, distance: Distance, isa: Isa) -> Result<Self, BatchError> {
        let checked = BatchRows::new(batch, distance == Distance::Cosine, isa)?;
        let (rows, mut centers) =
            (&checked.rows(), Centers::empty(batch.columns, stays_sparse(batch)));
        if !centers.is_sparse() {
            centers.reserve(rows.count() * batch.columns)?;
        }
        for point in (0..rows.count()).map(|index| Point::of(rows, index)) {
            centers.push_point(Point { norm: point.measured_norm(), ..point })?;
        }
        Ok(Self { will_label: false, ..Self::new(centers, distance, isa)? })
    }

    /// Returns the memory of the centers in `batch`, and of their search.
    pub fn bytes_of(batch: Batch) -> u64 {
        let given = |&entries: &i32| u64::try_from(entries).unwrap_or(batch.columns as u64);
        match stays_sparse(batch) {
            true => 96 * batch.entries.iter().map(given).sum::<u64>() + 8 * batch.columns as u64,
            false => Self::bytes(batch.entries.len(), batch.columns),
        }
    }

    /// Returns the memory of `count` dense centers and of their search for one kind of batch. That
    /// is a screen and a search for outliers, or else a sparse copy and its index.
    pub fn bytes(count: usize, columns: usize) -> u64 {
        (28 * count as u64 + 64) * (columns as u64 + 8)
    }

    /// Returns each row's label: the first center that minimises [`Distance::between`].
    pub fn labels(&self, batch: Batch) -> Result<Vec<u32>, BatchError> {
        let mut labels = memory::zeroed(batch.entries.len()).map_err(Error::from)?;
        self.with_search(batch, |search, rows| match self.centers.len() {
            1 => Ok(()),
            _ => search.label(rows, &mut labels, &mut Scratch::default()),
        })?;
        Ok(labels)
    }

    /// Does what [`Search::label`] does, for dense centers and dense rows that need no check.
    pub fn label_dense(
        &self,
        chosen: Selection,
        labels: &mut [u32],
        scratch: &mut Scratch,
    ) -> Result<()> {
        self.with_search_of(Kind::Dense, chosen, |search, rows| search.label(rows, labels, scratch))
    }

    /// Returns the `n` nearest centers of one row after another, or all if there are fewer. The
    /// nearest comes first, so it is the row's label, and of two that tie, the lower comes first.
    pub fn rank(&self, batch: Batch, n: usize) -> Result<Vec<Neighbor>, BatchError> {
        let n = n.min(self.centers.len());
        let mut ranks = memory::filled(Neighbor::default(), n.saturating_mul(batch.entries.len()))
            .map_err(Error::from)?;
        self.with_search(batch, |search, rows| match n {
            0 => Ok(()),
            _ => search.rank(rows, n, &mut ranks, &mut Scratch::default()),
        })?;
        Ok(ranks)
    }

    /// Returns the rows' numbers with the centers that lie within the sum of their two limits, the
    /// nearest first. Centers beyond `of_centers` are left out.
    pub fn within(
        &self,
        batch: Batch,
        of_centers: &[f64],
        of_rows: &[f64],
        listing: Listing,
    ) -> Result<Vec<(u32, Neighbor)>, BatchError> {
        let (among, mut pairs) = (0..of_centers.len().min(self.centers.len()), Vec::new());
        self.with_search(batch, |search, rows| {
            let (limits, found) = (Limits { of_centers, of_rows, among }, &mut Vec::new());
            let mut lowest_rows = memory::filled(usize::MAX, limits.among.end)?;
            // Sparse centers rule nothing out, but give their dot products when all are wanted.
            let wanted = &match search.refiner().centers.is_sparse() {
                true => Wanted::Nearest(self.centers.len()),
                false => Wanted::Within(limits.clone()),
            };
            search.shortlist(rows, wanted, &mut Scratch::default(), &mut |list| {
                let (row, point) = (list.offset, rows.point(list.offset));
                let centers = &list.centers[..list.centers.len().min(limits.among.end)];
                if listing == Listing::Unsettled {
                    let pair = |&center| (row as u32, Neighbor { center, cost: 0.0 });
                    return Ok(pairs.try_extend(centers.iter().map(pair))?);
                }
                let mut has_center = false;
                for some in centers.chunks(if listing == Listing::Firsts { 1 } else { usize::MAX })
                {
                    if has_center && lowest_rows[some[0] as usize] < row {
                        continue;
                    }
                    search.refiner().rank(point, some, list.dots, some.len(), found)?;
                    found.retain(|it| it.cost <= limits.of_pair(row, it.center as usize));
                    pairs.try_extend(found.iter().map(|&it| (row as u32, it)))?;
                    if listing == Listing::Firsts && !found.is_empty() {
                        let lowest = &mut lowest_rows[some[0] as usize];
                        (has_center, *lowest) = (true, row.min(*lowest));
                    }
                }
                Ok(())
            })
        })?;
        Ok(pairs)
    }

    /// Checks `batch`, and shows `work` its rows with the search that suits them, unless it is
    /// empty.
    fn with_search(
        &self,
        batch: Batch,
        work: impl FnOnce(&dyn Search, Selection) -> Result<()>,
    ) -> Result<(), BatchError> {
        let Self { ref centers, distance, isa, .. } = *self;
        if batch.columns != centers.columns() && !batch.entries.is_empty() {
            return Err(BatchError::WrongLength {
                expected: centers.columns(),
                found: batch.columns,
            });
        }
        let checked = BatchRows::new(batch, distance == Distance::Cosine, isa)?;
        let (rows, largest) = (&checked.rows(), checked.magnitudes().largest);
        let offsets = &memory::collect(0..rows.count() as u32).map_err(Error::from)?;
        let chosen = Selection { rows, first: 0, offsets, largest };
        if offsets.is_empty() {
            return Ok(());
        }
        Ok(self.with_search_of(self.kind_of(batch, rows), chosen, work)?)
    }

    fn with_search_of(
        &self,
        kind: Kind,
        chosen: Selection,
        work: impl FnOnce(&dyn Search, Selection) -> Result<()>,
    ) -> Result<()> {
        let Self { ref centers, distance, isa, .. } = *self;
        if !self.is_searchable || !is_searchable(distance, chosen.rows, chosen.largest) {
            let cancel = &Cancel::default();
            return work(&Exhaustive(Refiner { isa, distance, centers, cancel }), chosen);
        }
        work(self.searches[kind as usize].get_or_try_init(|| self.prepare(kind))?.get(), chosen)
    }

    fn kind_of(&self, batch: Batch, rows: &Rows) -> Kind {
        let given = |&entries: &i32| usize::try_from(entries).unwrap_or(batch.columns);
        if !rows.has_sparse_arrivals() && !self.centers.rows().has_sparse_arrivals() {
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

    fn prepare(&self, kind: Kind) -> Result<OwnedSearch> {
        let centers = match kind == Kind::VerySparse {
            sparse if sparse == self.centers.is_sparse() => Arc::clone(&self.centers),
            sparse => Arc::new(self.centers.stored(sparse)?),
        };
        // The rows are unknown, so the screens take their scale from the centers alone.
        let space = Space {
            distance: self.distance,
            columns: centers.columns(),
            largest: LARGEST_SEARCHED,
            has_sparse_rows: kind != Kind::Dense,
            smallest_norm: SMALLEST_SOUND_NORM,
        };
        OwnedSearch::prepare_for(space, centers, self.isa, self.will_label)
    }
}

/// Whether every search of these centers would be [`Kind::VerySparse`].
fn stays_sparse(centers: Batch) -> bool {
    centers.columns > WIDEST_SCREENED_BY_NORMS && centers.entries.iter().any(|&count| count >= 0)
}

/// Whether no square overflows, and no norm that the cosine divides by has underflowed.
fn is_searchable(distance: Distance, rows: &Rows, largest: f64) -> bool {
    let is_sound = |index| rows.norm(index).is_some_and(|norm| norm >= SMALLEST_SOUND_NORM);
    largest <= LARGEST_SEARCHED
        && (distance == Distance::Euclidean || (0..rows.count()).all(is_sound))
}
