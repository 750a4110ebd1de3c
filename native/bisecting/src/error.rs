/// Says why a tree could not be trained. The messages are for users.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error(transparent)]
    Scan(#[from] firesteel_scan::Error),
    #[error("k must be at most {most}, but is {found}")]
    TooManyLeaves { found: usize, most: usize },
    #[error("Values or weights up to {0:e} are too large: the cost could overflow a double")]
    Overflow(f64),
    #[error("All rows of a cluster have the weight 0, so it has no center")]
    NoWeight,
    #[error("Cosine distance is not defined for zero-length vectors, and a cluster's sum is one")]
    CenterWithoutDirection,
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

firesteel_scan::wrap_errors!(Error::Scan);
