//! These entry points serve every algorithm.

pub mod algorithm;
mod bytes;
mod compute_pool;
pub mod link;
pub mod memory;
mod process;
mod records;
pub mod rounds;
pub mod rows;

const CLASS: &str = "firesteel/jni/Library";
