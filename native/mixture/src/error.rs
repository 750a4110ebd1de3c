/// Says why a mixture could not be trained. The messages are for users.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error(transparent)]
    Scan(#[from] firesteel_scan::Error),
    #[error("k must be between 1 and {most}, but is {found}")]
    KOutOfRange { found: usize, most: usize },
    #[error("Values or weights up to {0:e} are too large: their products could overflow a double")]
    Overflow(f64),
    #[error("Component {0} of the mixture has no weight")]
    NoWeight(usize),
    #[error("A component of the mixture has become so narrow that its density overflows a double")]
    InfiniteDensity,
    #[error("The eigenvalues of a covariance did not converge")]
    NoEigenvalues,
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

firesteel_scan::wrap_errors!(Error::Scan);
