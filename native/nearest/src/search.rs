//! Labels rows against one set of centres, and keeps nothing.

use std::ops::Range;

use firesteel_blocks::Rows;
use firesteel_numerics::simd::Isa;
use firesteel_rounds::Cancel;

use crate::centres::Centres;
use crate::dense::byte_screen::ByteScreen;
use crate::dense::frame::Frame;
use crate::dense::quantize::saves_time;
use crate::dense::scratch::Scratch;
use crate::dense::screen::Screen;
use crate::domain::Domain;
use crate::error::Result;
use crate::labels::apply_labels;
use crate::outliers::{OutlierSearch, WIDEST_IN_BUCKETS};
use crate::selection::Selection;
use crate::space::{Space, WIDEST_SCREENED, suits_the_screen};
use crate::sparse::SparseSearch;
use crate::sparse::index::LazyIndex;
use crate::sparse::table::Table;
use crate::tie_breaker::TieBreaker;

/// Centres, prepared for searching.
pub struct Search<'a> {
    layout: Layout<'a>,
    largest: f64,
}

enum Layout<'a> {
    Dense(Box<Screen<'a>>, Option<ByteScreen>, Box<OutlierSearch<'a>>),
    Sparse(Box<SparseSearch<'a>>),
}

impl<'a> Search<'a> {
    /// For rows within `space`. Once `cancel` is set, labels may be wrong.
    pub fn new(space: Space, centres: &'a Centres, isa: Isa, cancel: &'a Cancel) -> Result<Self> {
        Self::with_table(space, TieBreaker { isa, distance: space.distance, centres, cancel }, None)
    }

    /// The most memory that one takes, or a [`Step`](crate::Step), for `count` centres with `values`
    /// stored values in all.
    pub fn bytes(space: Space, is_sparse: bool, count: u64, values: u64) -> u64 {
        let columns = space.columns as u64;
        // A column is stored in full once a sixth of the centres use it.
        let index = 8 * columns + (8 * count.next_multiple_of(8) * columns).min(48 * values);
        if is_sparse || space.columns > WIDEST_SCREENED {
            return index;
        }
        let screen = 4 * (2 * count + 16) * (columns + 32) + ByteScreen::bytes(count, columns);
        let for_outliers = match space.columns {
            ..=WIDEST_IN_BUCKETS => 8 * (count + count / 16 + 96) * columns,
            _ => index,
        };
        screen + for_outliers
    }

    /// Only sparse centres can have a `table`.
    pub(crate) fn with_table(
        space: Space,
        tie_breaker: TieBreaker<'a>,
        table: Option<Table<'a>>,
    ) -> Result<Self> {
        let TieBreaker { isa, distance, centres, .. } = tie_breaker;
        let layout = if suits_the_screen(centres) {
            let domain = &Domain::new(space, centres)?;
            let frame = Frame::new(domain, centres)?;
            let is_quantized = saves_time(isa, &frame, (distance, centres), centres.len())?;
            let screen = Screen::in_frame((frame, is_quantized), domain, tie_breaker, None)?;
            let bytes = ByteScreen::before(&screen)?;
            Layout::Dense(
                Box::new(screen),
                bytes,
                Box::new(OutlierSearch::new(domain, tie_breaker)),
            )
        } else {
            Layout::Sparse(Box::new(SparseSearch {
                table,
                index: LazyIndex::new(space, tie_breaker),
            }))
        };
        Ok(Self { layout, largest: space.largest })
    }

    /// Labels the rows of `span`.
    pub fn label(
        &self,
        rows: &Rows,
        span: Range<usize>,
        labels: &mut [u32],
        scratch: &mut Scratch,
    ) -> Result<()> {
        self.label_up_to(self.largest, (rows, span), labels, scratch)
    }

    /// Labels rows in which no magnitude is above `largest`.
    pub(crate) fn label_up_to(
        &self,
        largest: f64,
        (rows, span): (&Rows, Range<usize>),
        labels: &mut [u32],
        scratch: &mut Scratch,
    ) -> Result<()> {
        self.label_wanted(largest, (rows, span), None, labels, scratch)
    }

    /// Whether a row takes so long that it pays to ask if its label is known.
    pub fn is_slow(&self) -> bool {
        matches!(self.layout, Layout::Dense(_, Some(_), _))
    }

    /// [`Search::label`], which takes a row's `known` label instead if it [`is_slow`](Self::is_slow).
    pub fn label_unless(
        &self,
        known: &dyn Fn(usize) -> Option<u32>,
        (rows, span): (&Rows, Range<usize>),
        labels: &mut [u32],
        scratch: &mut Scratch,
    ) -> Result<()> {
        self.label_wanted(self.largest, (rows, span), Some(known), labels, scratch)
    }

    fn label_wanted(
        &self,
        largest: f64,
        (rows, span): (&Rows, Range<usize>),
        known: Option<&dyn Fn(usize) -> Option<u32>>,
        labels: &mut [u32],
        scratch: &mut Scratch,
    ) -> Result<()> {
        let (screen, bytes, outlier_search) = match &self.layout {
            Layout::Dense(screen, bytes, outlier_search) => (screen, bytes, outlier_search),
            Layout::Sparse(search) => return search.label(rows, span.start, labels),
        };
        let [mut inliers, outliers] = outlier_search.split(rows, span.clone(), largest)?;
        if let Some(known) = known.filter(|_| self.is_slow()) {
            inliers.retain(|&offset| {
                let label = known(span.start + offset as usize);
                label.inspect(|&label| labels[offset as usize] = label).is_none()
            });
        }
        let (inliers, outliers) = (&inliers, &outliers);
        let chosen = |offsets| Selection { rows, first: span.start, offsets };
        let left = match bytes {
            Some(bytes) => bytes.label(screen, chosen(inliers), labels, scratch)?,
            None => chosen(inliers),
        };
        screen.label(left, labels, scratch)?;
        apply_labels(outlier_search.label(chosen(outliers))?, labels);
        Ok(())
    }
}
