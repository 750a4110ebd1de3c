//! What a pruning strategy provides.

use std::any::Any;

use firesteel_blocks::Rows;

use super::drift::Drift;
use crate::centers::Centers;
use crate::dense::frame::Frame;
use crate::dense::screen::Screen;
use crate::domain::Domain;
use crate::error::Result;
use crate::labels::Move;
use crate::search::refiner::Refiner;
use crate::search::scratch::Scratch;
use crate::search::selection::Selection;

/// A strategy, with what it keeps for a whole fit.
pub(crate) trait Strategy: Any + Send + Sync {
    /// The memory that the bounds of one row take.
    fn bytes_per_row(&self, centers: &Centers) -> usize;

    /// Prepares the new centers for all spans.
    fn prepare<'a>(&'a self, movement: Movement<'a>) -> Result<Box<dyn Assigner + 'a>>;
}

/// The move from one set of centers to the next.
#[derive(Clone, Copy)]
pub(crate) struct Movement<'a> {
    pub domain: &'a Domain,
    pub old: &'a Centers,
    pub new: &'a Centers,
    /// This refiner chooses among the new centers.
    pub refiner: Refiner<'a>,
}

/// Labels spans of rows by the new centers.
pub(crate) trait Assigner: Sync {
    /// Labels the `chosen` rows of a span, which are at least one, and returns their bounds.
    fn start(
        &self,
        chosen: Selection,
        labels: &mut [u32],
        scratch: &mut Scratch,
    ) -> Result<SpanBounds>;

    /// Brings the labels and `bounds` of those rows up to date. The span begins at row `first`.
    /// Returns the rows that moved, and how many distances were screened.
    fn update(
        &self,
        rows: &Rows,
        first: usize,
        labels: &mut [u32],
        bounds: &mut SpanBounds,
        scratch: &mut Scratch,
    ) -> Result<(Vec<Move>, usize)>;
}

/// Whatever a strategy keeps for a span.
pub(crate) struct SpanBounds(Box<dyn Any + Send + Sync>);

impl SpanBounds {
    pub(crate) fn new(bounds: impl Any + Send + Sync) -> Self {
        Self(Box::new(bounds))
    }

    pub(crate) fn get<T: Any>(&mut self) -> &mut T {
        self.0.downcast_mut().expect("a span stays with the strategy that started it")
    }
}

impl<'a> Movement<'a> {
    pub(crate) fn drift(&self) -> Result<Drift> {
        Drift::between(self.domain, self.old, self.new)
    }

    /// Makes a screen of the new centers, whose origin lies amid them.
    pub(crate) fn screen(
        &self,
        is_quantized: bool,
        slots: Option<&'a [u32]>,
    ) -> Result<Screen<'a>> {
        let frame = Frame::new(self.domain, self.new)?;
        Screen::new(frame, is_quantized, self.domain, self.refiner, slots)
    }
}
