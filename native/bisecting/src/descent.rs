//! Takes a row from the root to its node, at each step to the nearer child.

use std::sync::Arc;

use firesteel_nearest::Space;
use firesteel_numerics::memory;
use firesteel_numerics::simd::WideSimd;
use once_cell::sync::OnceCell;

use crate::error::Result;
use crate::plane::{Plane, ScaledRow};
use crate::tree::Node;

pub(crate) struct Descent<'a> {
    space: Space,
    nodes: &'a [Node],
    children: Vec<[Option<u32>; 2]>,
    /// Each plane is made when a row first needs it. Rows that remember their node need only those
    /// of the last level.
    planes: Vec<OnceCell<Plane>>,
}

impl<'a> Descent<'a> {
    pub(crate) fn new(space: Space, nodes: &'a [Node]) -> Result<Self> {
        let mut children = memory::filled([None; 2], nodes.len())?;
        for (node, index) in nodes.iter().zip(0..) {
            if let Some(parent) = node.parent {
                children[parent as usize][usize::from(node.is_right)] = Some(index);
            }
        }
        let planes = memory::collect(nodes.iter().map(|_| OnceCell::new()))?;
        Ok(Self { space, nodes, children, planes })
    }

    /// Returns the leaf at which a row of this `length` arrives from `node`.
    #[inline(always)]
    pub(crate) fn leaf<S: WideSimd>(
        &self,
        simd: S,
        mut node: u32,
        row: ScaledRow,
        length: f64,
    ) -> Result<u32> {
        loop {
            node = match self.children.get(node as usize).copied().unwrap_or_default() {
                [None, None] => return Ok(node),
                [Some(only), None] | [None, Some(only)] => only,
                [Some(left), Some(right)] => {
                    let plane = self.planes[node as usize].get_or_try_init(|| {
                        let center = |at: u32| Arc::clone(&self.nodes[at as usize].center);
                        Plane::new(&self.space, [left, right].map(center))
                    })?;
                    [left, right][usize::from(plane.side(simd, row, length).0)]
                }
            }
        }
    }
}
