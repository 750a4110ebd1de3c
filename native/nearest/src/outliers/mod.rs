//! Labels the rows that lie outside the screens' domain, in f64 throughout.

mod kd_buckets;

use std::borrow::Cow;

use firesteel_numerics::memory;
use once_cell::sync::OnceCell;

use self::kd_buckets::KdBuckets;
use crate::domain::Domain;
use crate::error::Result;
use crate::labels::NewLabel;
use crate::search::refiner::Refiner;
use crate::search::selection::Selection;
use crate::sparse::index::LazyIndex;

/// The boxes of wider rows rule out nothing, and would take as much memory as 100 centers.
pub(crate) const WIDEST_IN_BUCKETS: usize = 1 << 12;

/// The offsets of the rows that the screens take, and of those that they cannot.
pub(crate) struct Split<'a> {
    pub inliers: Cow<'a, [u32]>,
    pub outliers: Vec<u32>,
}

/// Searches the centers for the outliers. Nothing is built until a row needs it.
pub(crate) struct OutlierSearch<'a> {
    domain: Domain,
    refiner: Refiner<'a>,

    buckets: OnceCell<KdBuckets>,
    index: LazyIndex<'a>,
}

impl<'a> OutlierSearch<'a> {
    pub(crate) fn new(domain: &Domain, refiner: Refiner<'a>) -> Self {
        let index = LazyIndex::new(domain.space, refiner);
        Self { domain: domain.clone(), refiner, buckets: OnceCell::new(), index }
    }

    /// Whether fewer than `n` centers lie among the inliers. A remote center may then be one of any
    /// row's `n` nearest, so the screens can take no row.
    pub(crate) fn takes_all_rows(&self, n: usize) -> bool {
        let centers = self.refiner.centers;
        self.domain.inliers.as_ref().is_some_and(|inliers| {
            (0..centers.len()).filter(|&at| inliers.contains(centers.row(at))).nth(n - 1).is_none()
        })
    }

    /// Divides the `chosen` rows into those whose `n` nearest centers the screens can find, and the
    /// others.
    pub(crate) fn split<'r>(&self, chosen: Selection<'r>, n: usize) -> Result<Split<'r>> {
        let (all, none) = (Cow::Borrowed(chosen.offsets), Vec::new());
        match self.domain.inliers.as_ref() {
            _ if self.takes_all_rows(n) => {
                Ok(Split { inliers: none.into(), outliers: memory::copied(&all)? })
            }
            Some(cube) if !cube.contains_all_up_to(chosen.largest) => {
                let mut inliers = memory::copied(&all)?;
                let is_outlier =
                    |offset: &mut u32| !cube.contains(chosen.point(*offset as usize).row);
                let outliers = memory::collect(inliers.extract_if(.., is_outlier))?;
                Ok(Split { inliers: inliers.into(), outliers })
            }
            _ => Ok(Split { inliers: all, outliers: none }),
        }
    }

    /// Returns the label of each of the `chosen` rows.
    pub(crate) fn label(&self, chosen: Selection) -> Result<Vec<NewLabel>> {
        let mut labels = memory::collect(chosen.offsets.iter().map(|&offset| (offset, 0)))?;
        let wanted = chosen.indices().zip(labels.iter_mut().map(|(_, label)| label));
        let Refiner { isa, centers, cancel, .. } = self.refiner;
        if self.domain.space.has_sparse_rows || centers.columns() > WIDEST_IN_BUCKETS {
            self.index.label(chosen.rows, wanted)?;
        } else if !chosen.offsets.is_empty() {
            let buckets = self.buckets.get_or_try_init(|| KdBuckets::new(centers))?;
            buckets.label(isa, chosen.rows, wanted, cancel)?;
        }
        Ok(labels)
    }
}
