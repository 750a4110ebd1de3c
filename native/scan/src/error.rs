use firesteel_numerics::memory::AllocationError;

/// The ways in which any algorithm over rows can fail. The messages are for users.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error(transparent)]
    Round(#[from] firesteel_rounds::Error),
    /// The cause is this error's `source`, so that the JNI layer finds it however an algorithm
    /// wraps it.
    #[error("{0}")]
    Blocks(#[from] firesteel_blocks::Error),
    #[error(
        "All rows must have the same length, but those of partition {partition} have {found} \
         columns and earlier ones {expected}"
    )]
    Ragged { partition: u32, expected: usize, found: usize },
    #[error("The input has no rows, or its rows have no columns")]
    Empty,
    #[error("With k = {k}, rows may have at most {most} columns, but have {found}")]
    TooWide { found: usize, most: usize, k: usize },
    #[error("the statistics of partition {0} are impossible")]
    BadStats(u32),
    #[error("the plan was made for other rows than this executor holds")]
    OtherRows,
    /// The refusal is this error's `source`, for the same reason.
    #[error("{0}")]
    OverBudget(#[from] Refusal),
    #[error("cannot start a thread: {0}")]
    Threads(#[from] rayon::ThreadPoolBuildError),
}

/// Memory that cannot spill does not fit the budget.
#[derive(Debug, thiserror::Error)]
#[error(
    "{purpose} need {} MiB of native memory, but have a budget of {} MiB",
    .enough.div_ceil(1 << 20), .limit >> 20
)]
pub struct Refusal {
    /// What the memory was for.
    pub purpose: &'static str,
    /// A budget with which the work would go ahead, on any executor.
    pub enough: u64,
    /// The budget that the process has now.
    pub limit: u64,
}

impl From<AllocationError> for Error {
    fn from(error: AllocationError) -> Self {
        Self::Round(error.into())
    }
}

/// Lets `?` turn the errors of the crates below into the variant of an algorithm's error that holds
/// an [`Error`].
#[macro_export]
macro_rules! wrap_errors {
    ($error:ident :: $variant:ident) => {
        $crate::wrap_errors!($error::$variant, firesteel_rounds::Error);
        $crate::wrap_errors!($error::$variant, firesteel_blocks::Error);
        $crate::wrap_errors!($error::$variant, firesteel_numerics::memory::AllocationError);
    };
    ($error:ident :: $variant:ident, $cause:ty) => {
        impl From<$cause> for $error {
            fn from(cause: $cause) -> Self {
                Self::$variant(cause.into())
            }
        }
    };
}
