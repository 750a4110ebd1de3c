use firesteel_numerics::memory::AllocationError;
use firesteel_rounds::Cancel;

/// Why a search failed.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("the search was cancelled")]
    Cancelled,
    #[error("a row lies outside the range that the search was prepared for")]
    OutOfRange,
    #[error(transparent)]
    Allocation(#[from] AllocationError),
    /// The kernel's sums could overflow.
    #[error("A sketch is too large for the 8-bit kernel")]
    SketchOutOfRange,
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

pub(crate) fn check(cancel: &Cancel) -> Result<()> {
    if cancel.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
}

impl From<Error> for firesteel_rounds::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Cancelled => Self::Cancelled,
            Error::OutOfRange | Error::SketchOutOfRange => Self::BadPlan,
            Error::Allocation(error) => error.into(),
        }
    }
}
