//! Builds the collectives from exchanges between two ranks.

mod all_gather;
mod all_reduce;
mod point_to_point;
#[cfg(test)]
mod tests;
mod topology;

pub(crate) use all_gather::all_gather;
pub(crate) use all_reduce::all_reduce;
pub(crate) use point_to_point::{PointToPoint, Purpose, Transfer};
pub(crate) use topology::Topology;
