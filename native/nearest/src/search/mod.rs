//! The one search: a block of rows goes in, and a proved shortlist of centers for each comes out.
//!
//! A new kind of search implements [`Search`], and gets a case in `prepare.rs`. It may compute in
//! any precision, because every result is decided by the [`Refiner`], in f64. `exhaustive.rs` is
//! the smallest example. To serve the iterations of dense rows too, it must be faster than the
//! pruning strategies, and `choose.rs` must then pick `Unpruned` for it.

pub(crate) mod exhaustive;
pub(crate) mod refiner;
pub(crate) mod scratch;
pub(crate) mod selection;

use std::ops::Range;

use firesteel_blocks::Rows;
use firesteel_numerics::memory;

use self::refiner::{Neighbor, Refiner};
use self::scratch::Scratch;
use self::selection::Selection;
use crate::error::Result;

/// Centers, prepared once for searching. Any number of threads can share them.
pub trait Search: Send + Sync {
    /// Returns the exact code for these centers.
    fn refiner(&self) -> Refiner<'_>;

    /// Shows `visit` one shortlist for each of the `chosen` rows, in any order.
    ///
    /// A list must hold every center that is `wanted`, and every center that the rounding of f64
    /// could make so. It may hold others, but none twice. For [`Wanted::Within`], their
    /// numbers rise. The call stays on its own thread.
    fn shortlist(
        &self,
        chosen: Selection,
        wanted: &Wanted,
        scratch: &mut Scratch,
        visit: &mut Visit,
    ) -> Result<()>;

    /// Writes the label of each of the `chosen` rows at its offset in `labels`.
    ///
    /// A search overrides this if it can prove most labels without making lists.
    fn label(&self, chosen: Selection, labels: &mut [u32], scratch: &mut Scratch) -> Result<()> {
        self.shortlist(chosen, &Wanted::Nearest(1), scratch, &mut |list| {
            labels[list.offset] =
                self.refiner().nearest(chosen.point(list.offset), list.centers)?;
            Ok(())
        })
    }
}

/// The centers that a shortlist must not miss.
pub enum Wanted<'a> {
    /// This many nearest ones, from one up to the number of centers.
    Nearest(usize),
    /// Those whose distance from the row is within the limit of the pair.
    Within(Limits<'a>),
}

/// Gives each pair of a row and a center the sum of their two limits, which may be negative. They
/// are in the unit of [`Distance::between`](crate::Distance::between).
#[derive(Clone)]
pub struct Limits<'a> {
    /// Holds one limit for every center up to the end of `among`.
    pub of_centers: &'a [f64],
    /// Holds one limit at each row's offset. If it is empty, they are all zero.
    pub of_rows: &'a [f64],
    /// No center outside this range is listed, so that callers can divide the work.
    pub among: Range<usize>,
}

impl Limits<'_> {
    pub(crate) fn of_row(&self, offset: usize) -> f64 {
        self.of_rows.get(offset).copied().unwrap_or(0.0)
    }

    pub(crate) fn of_pair(&self, offset: usize, center: usize) -> f64 {
        self.of_row(offset) + self.of_centers[center]
    }
}

/// The centers that a search could not rule out for one row.
pub struct Shortlist<'a> {
    /// The row's offset in its [`Selection`].
    pub offset: usize,
    /// The numbers of the centers.
    pub centers: &'a [u32],
    /// The row's dot product with every center, if the search has summed them exactly as MLlib
    /// does.
    pub dots: Option<&'a [f64]>,
}

/// Receives the shortlists of a search.
pub type Visit<'a> = dyn FnMut(Shortlist) -> Result<()> + 'a;

impl dyn Search + '_ {
    /// Labels all rows of `range`.
    pub fn label_all(
        &self,
        rows: &Rows,
        range: Range<usize>,
        labels: &mut [u32],
        scratch: &mut Scratch,
    ) -> Result<()> {
        let offsets = memory::collect(0..range.len() as u32)?;
        self.label(Selection::new(rows, range.start, &offsets), labels, scratch)
    }

    /// Writes the `n` nearest centers of each of the `chosen` rows, nearest first, at `n` times its
    /// offset in `ranks`.
    pub fn rank(
        &self,
        chosen: Selection,
        n: usize,
        ranks: &mut [Neighbor],
        scratch: &mut Scratch,
    ) -> Result<()> {
        let (refiner, mut measured) = (self.refiner(), Vec::new());
        self.shortlist(chosen, &Wanted::Nearest(n), scratch, &mut |list| {
            refiner.rank(chosen.point(list.offset), list.centers, list.dots, n, &mut measured)?;
            ranks[list.offset * n..][..n].copy_from_slice(&measured);
            Ok(())
        })
    }
}
