/// Says why no codebooks could be trained. The messages are for users.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error(transparent)]
    Scan(#[from] firesteel_scan::Error),
    #[error(transparent)]
    Cells(#[from] firesteel_nearest::BatchError),
    #[error("Values up to {0:e} are too large for codebooks, which hold floats")]
    Overflow(f64),
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

firesteel_scan::wrap_errors!(Error::Scan);
