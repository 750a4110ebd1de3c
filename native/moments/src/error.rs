/// Says why a matrix could not be computed. The messages are for users.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error(transparent)]
    Scan(#[from] firesteel_scan::Error),
    #[error("The input has too few rows: {found}, where at least {needed} are needed")]
    TooFewRows { found: u64, needed: u64 },
    #[error("Rows must have between 1 and {most} columns, but have {found}")]
    ColumnsOutOfRange { found: usize, most: usize },
    #[error("Values up to {0:e} are too large: their products could overflow a double")]
    Overflow(f64),
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

firesteel_scan::wrap_errors!(Error::Scan);
