//! Defines the shape of a distributed algorithm, independent of how its messages travel.
//!
//! An algorithm is a [`Plan`] that moves through rounds. In each round every worker gives an
//! [`Answer`], the answers are merged, and the plan advances on the total. Over UCX each rank
//! advances its own copy of the plan; in the driver exchange only the driver does.
//!
//! It may use `numerics`, and knows nothing of rows. `firesteel-scan` shows a whole algorithm.
//!
//! ```
//! use firesteel_rounds::{Answer, Total};
//!
//! let mut total = Total::default();
//! total.add(&Answer { sums: vec![1, 2], records: b"a".to_vec() }.encode()?)?;
//! total.add(&Answer { sums: vec![10, 20], records: b"b".to_vec() }.encode()?)?;
//! assert_eq!(total.take()?, Answer { sums: vec![11, 22], records: b"ab".to_vec() });
//! # Ok::<(), firesteel_rounds::Error>(())
//! ```

#![forbid(unsafe_code)]

mod answer;
pub mod bulk;
mod cancel;
mod encoding;
mod error;
mod host;
mod peers;
mod plan;

pub use answer::{Answer, Total, add_into};
pub use cancel::Cancel;
pub use error::Error;
pub use host::Host;
pub use peers::{Alone, Peers};
pub use plan::Plan;
