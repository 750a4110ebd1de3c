//! The [`Search`] for dense centers. It hands each row to the screens of `dense/`, in the precision
//! that pays, or else to `outliers/`.

use firesteel_numerics::ablation::is_enabled;
use once_cell::sync::OnceCell;

use crate::dense::frame::Frame;
use crate::dense::packed::{Encoding, Packer};
use crate::dense::quantize::saves_time;
use crate::dense::screen::Screen;
use crate::dense::square::Square;
use crate::dense::within::{CenterPanels, Within};
use crate::domain::Domain;
use crate::error::Result;
use crate::labels::apply_labels;
use crate::outliers::{OutlierSearch, Split};
use crate::search::exhaustive::Exhaustive;
use crate::search::refiner::Refiner;
use crate::search::scratch::Scratch;
use crate::search::selection::Selection;
use crate::search::{Search, Visit, Wanted};
use crate::space::Space;

/// From this many rows on, balls around nearby rows are tight enough to beat the square.
const FEWEST_IN_BALLS: usize = 8192;

/// Screens rows in 8, 16 or 32 bits. Each layout of the centers is made when a row first needs it.
pub(crate) struct DenseSearch<'a> {
    refiner: Refiner<'a>,
    domain: Domain,
    frame: Frame,
    encoding: Encoding,
    /// The largest magnitude that a row can have.
    largest: f64,
    outliers: OutlierSearch<'a>,
    for_nearest: OnceCell<Box<Screen<'a>>>,
    for_labels: OnceCell<Box<Square>>,
    for_within: OnceCell<Box<CenterPanels>>,
}

impl<'a> DenseSearch<'a> {
    pub(crate) fn new(space: Space, refiner: Refiner<'a>) -> Result<Self> {
        Self::in_domain(space, Domain::new(space, refiner.centers)?, refiner)
    }

    pub(crate) fn in_domain(space: Space, domain: Domain, refiner: Refiner<'a>) -> Result<Self> {
        let Refiner { isa, distance, centers, .. } = refiner;
        let frame = Frame::new(&domain, centers)?;
        let is_quantized = saves_time(isa, &frame, distance, centers, centers.len())?;
        Ok(Self {
            refiner,
            outliers: OutlierSearch::new(&domain, refiner),
            domain,
            frame,
            encoding: Encoding { columns: centers.columns(), is_quantized },
            largest: space.largest,
            for_nearest: OnceCell::new(),
            for_labels: OnceCell::new(),
            for_within: OnceCell::new(),
        })
    }

    fn screen(&self) -> Result<&Screen<'a>> {
        let screen = self.for_nearest.get_or_try_init(|| {
            let (frame, is_quantized) = (self.frame.try_clone()?, self.encoding.is_quantized);
            let screen = Screen::new(frame, is_quantized, &self.domain, self.refiner, None)?;
            screen.with_bytes(is_enabled("i8")).map(Box::new)
        });
        Ok(screen?)
    }

    fn suits_the_square(
        &self,
        screen: &Screen,
        Selection { rows, offsets, .. }: Selection,
    ) -> bool {
        let has_balls = offsets.len() >= FEWEST_IN_BALLS
            && screen.values_for_balls(rows, offsets.len()).is_some();
        Square::suits(self.refiner.centers) && !has_balls
    }

    fn split<'r>(&self, chosen: Selection<'r>, n: usize) -> Result<Split<'r>> {
        self.outliers.split(Selection { largest: chosen.largest.min(self.largest), ..chosen }, n)
    }
}

impl Search for DenseSearch<'_> {
    fn refiner(&self) -> Refiner<'_> {
        self.refiner
    }

    fn shortlist(
        &self,
        chosen: Selection,
        wanted: &Wanted,
        scratch: &mut Scratch,
        visit: &mut Visit,
    ) -> Result<()> {
        match *wanted {
            Wanted::Nearest(n) => {
                let Split { inliers, outliers } = &self.split(chosen, n)?;
                let (screen, chosen) = (self.screen()?, Selection { offsets: inliers, ..chosen });
                let left = screen.shortlist_by_bytes(chosen, n, scratch.get(), visit)?;
                screen.shortlist(left, n, scratch.get(), visit)?;
                let outliers = Selection { offsets: outliers, ..chosen };
                Exhaustive(self.refiner).shortlist(outliers, wanted, scratch, visit)
            }
            Wanted::Within(ref limits) => {
                let Self { refiner, ref domain, .. } = *self;
                let packer =
                    Packer { isa: refiner.isa, encoding: self.encoding, frame: &self.frame };
                let centers = self.for_within.get_or_try_init(|| {
                    CenterPanels::new(packer, domain, refiner, limits).map(Box::new)
                })?;
                Within { refiner, packer, domain, centers, limits }.shortlist(
                    chosen,
                    scratch.get(),
                    visit,
                )
            }
        }
    }

    fn label(&self, chosen: Selection, labels: &mut [u32], scratch: &mut Scratch) -> Result<()> {
        let Split { inliers, outliers } = &self.split(chosen, 1)?;
        let (screen, mut chosen) = (self.screen()?, Selection { offsets: inliers, ..chosen });
        let doubtful;
        if self.suits_the_square(screen, chosen) {
            let square = || Square::new(&self.frame, &self.domain, self.refiner).map(Box::new);
            let square = self.for_labels.get_or_try_init(square)?;
            doubtful = square.label(screen.packer(), chosen, labels, scratch.get())?;
            chosen.offsets = &doubtful;
        }
        let left = screen.shortlist_by_bytes(chosen, 1, scratch.get(), &mut |list| {
            labels[list.offset] = self.refiner.nearest(chosen.point(list.offset), list.centers)?;
            Ok(())
        })?;
        if !left.offsets.is_empty() {
            screen.label(left, labels, scratch.get())?;
        }
        apply_labels(self.outliers.label(Selection { offsets: outliers, ..chosen })?, labels);
        Ok(())
    }
}
