//! What a pruning strategy provides.

use std::any::Any;

use firesteel_blocks::Rows;

use super::drift::Drift;
use crate::centres::Centres;
use crate::dense::frame::Frame;
use crate::dense::scratch::Scratch;
use crate::dense::screen::Screen;
use crate::domain::Domain;
use crate::error::Result;
use crate::labels::Move;
use crate::selection::Selection;
use crate::tie_breaker::TieBreaker;

/// A strategy, with what it keeps for a whole fit.
pub(crate) trait Strategy: Any + Send + Sync {
    /// The memory that the bounds of one row take.
    fn bytes_per_row(&self, centres: &Centres) -> usize;

    /// Prepares the new centres for all spans.
    fn prepare<'a>(&'a self, movement: Movement<'a>) -> Result<Box<dyn Assigner + 'a>>;
}

/// From one set of centres to the next.
#[derive(Clone, Copy)]
pub(crate) struct Movement<'a> {
    pub domain: &'a Domain,
    pub old: &'a Centres,
    pub new: &'a Centres,
    /// Among the new centres.
    pub tie_breaker: TieBreaker<'a>,
}

/// Labels spans of rows by the new centres.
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
        span: (&Rows, usize),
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

    /// A screen whose origin lies amid the new centres.
    pub(crate) fn screen(
        &self,
        is_quantized: bool,
        slots: Option<&'a [u32]>,
    ) -> Result<Screen<'a>> {
        let frame = Frame::new(self.domain, self.new)?;
        Screen::in_frame((frame, is_quantized), self.domain, self.tie_breaker, slots)
    }
}
