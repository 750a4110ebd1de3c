//! Lloyd's iterations, as rounds.
//!
//! On a worker, `assignment` labels the rows and adds them up by cluster. Where `pace` finds that
//! the disk holds it up, `rounding` does that from smaller copies of the rows. In the plan,
//! `iteration` reads the merged totals, and `update` makes the new centers of them.

mod assignment;
mod finish;
mod header;
mod iteration;
mod pace;
mod rounding;
mod update;

pub(crate) use assignment::Assignment;
pub(crate) use finish::Finish;
pub use iteration::Iteration;
pub(crate) use iteration::Lloyd;
