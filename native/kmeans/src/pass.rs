use firesteel_clusters::Shape;
use firesteel_nearest::Scratch;
use firesteel_rounds::Cancel;
use firesteel_scan::LocalRows;

/// What every pass over a worker's rows needs.
#[derive(Clone, Copy)]
pub(crate) struct Pass<'a> {
    pub shape: &'a Shape,
    pub rows: &'a LocalRows,
    pub cancel: &'a Cancel,
}

/// The memory that one thread reuses from span to span.
#[derive(Default)]
pub(crate) struct PassScratch {
    pub search: Scratch,
    /// Coded rows are written out here as plain numbers.
    pub decoded: Vec<f64>,
}
