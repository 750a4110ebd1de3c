//! Defines what the process that advances a plan lends to it.

use firesteel_numerics::simd::Isa;

use crate::cancel::Cancel;
use crate::peers::{Alone, Peers};

/// Holds what a plan may use while it advances. None of them may change the plan that results.
#[derive(Clone, Copy)]
pub struct Host<'a> {
    /// The kernels use this instruction set.
    pub isa: Isa,
    /// These ranks advance their copies at the same time, and can share heavy work.
    pub peers: &'a dyn Peers,
    /// Stops the work early.
    pub cancel: &'a Cancel,
}

impl<'a> Host<'a> {
    /// Makes a host without peers, such as the driver.
    pub fn alone(isa: Isa, cancel: &'a Cancel) -> Self {
        Self { isa, peers: &Alone, cancel }
    }
}
