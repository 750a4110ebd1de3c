use crate::{MAX_CELLS, MAX_K, MAX_SCORED_K};

/// Why a fit failed. The messages are for users.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error(transparent)]
    Scan(#[from] firesteel_scan::Error),
    #[error("The input has no rows, and k-means needs at least one")]
    NoRows,
    #[error("The rows have no columns, and k-means needs at least one")]
    NoColumns,
    #[error("All weights are zero, and balanced k-means needs a row that has weight")]
    NoWeight,
    #[error("k must be between 1 and the limit of {MAX_K}, but is {0}")]
    KOutOfRange(usize),
    #[error("A silhouette is limited to k = {MAX_SCORED_K}, but k is {0}")]
    TooManyToScore(usize),
    #[error(
        "k x columns is {k} x {columns}, above the limit of {MAX_CELLS}: lower k or reduce the \
         features"
    )]
    TooManyCells { k: usize, columns: usize },
    #[error(
        "Values up to {value:e} with weights up to {weight:e} are too large: their squared \
         distances could overflow a double. Rescale them"
    )]
    Overflow { value: f64, weight: f64 },
    #[error("There must be k = {k} initial centers, but there are {found}")]
    InitialCount { k: usize, found: usize },
    #[error("Initial center {center} has length {found}, but the rows have length {expected}")]
    InitialLength { center: usize, expected: usize, found: usize },
    #[error("Initial center {0} holds NaN or Infinity")]
    InitialNotFinite(usize),
    #[error("Cosine distance is not defined for zero-length vectors. Center {0} has no length")]
    CenterWithoutDirection(usize),
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

firesteel_scan::wrap_errors!(Error::Scan);

impl From<firesteel_nearest::Error> for Error {
    fn from(error: firesteel_nearest::Error) -> Self {
        firesteel_rounds::Error::from(error).into()
    }
}
