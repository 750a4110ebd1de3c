//! What any algorithm needs to be fast, to give the same bits everywhere, and not to abort.
//!
//! It uses no other crate of ours, and knows nothing of rows or algorithms.
//!
//! | Module | Job |
//! |---|---|
//! | [`simd`] | vectors that work alike on every instruction set |
//! | [`exact_sum`] | sums that do not depend on the order of their terms |
//! | [`memory`] | allocation that fails with an error |
//! | [`random`] | Java's and Spark's generators, bit for bit |
//! | [`waiting`] | how long threads wait for a disk |
//! | [`ablation`] | switches for measuring what an optimisation gains |
//!
//! ```
//! use firesteel_numerics::exact_sum::ExactSumFormat;
//! use firesteel_numerics::memory;
//!
//! // For up to three terms with magnitudes from 1 to 1e20. In f64 their sum would be 0.
//! let format = ExactSumFormat::new(1.0, 1e20, false, 3);
//! let mut sum = memory::zeroed(format.limbs)?;
//! for term in [1e20, 1.0, -1e20] {
//!     format.add(term, &mut sum);
//! }
//! assert_eq!(format.value(&sum), 1.0);
//! # Ok::<(), memory::AllocationError>(())
//! ```

pub mod ablation;
pub mod exact_sum;
pub mod memory;
pub mod random;
pub mod simd;
pub mod waiting;
