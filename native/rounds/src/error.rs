use firesteel_numerics::memory::AllocationError;

/// Says the ways in which a round of any algorithm can fail.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("the fit was cancelled")]
    Cancelled,
    #[error(transparent)]
    Allocation(#[from] AllocationError),
    #[error("the answers to a round do not fit its plan")]
    BadAnswer,
    #[error("a saved plan contradicts itself")]
    BadPlan,
    /// The decoder does not pass on why a value refused to be read.
    #[error("cannot read {0}: it is damaged, or there is no native memory left for it")]
    Unreadable(&'static str),
}
