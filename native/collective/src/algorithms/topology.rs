//! Decides which ranks exchange data with each other.
//!
//! The collectives run on a hypercube, whose corners number a power of two. Surplus ranks are guests:
//! each hands its data to the next rank, its host, and gets the result from it. So a rank has at most
//! log2(size) + 1 partners, and every corner stands for consecutive ranks.

use std::ops::Range;

/// Describes one rank's place among all.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Topology {
    pub(crate) rank: usize,
    pub(crate) size: usize,
}

/// Describes one dimension of the hypercube, as one corner sees it.
pub(super) struct Edge {
    pub(super) partner: usize,
    /// These are the ranks whose data this corner has merged before it crosses the edge.
    pub(super) our_side: Range<usize>,
    /// These are the ranks whose data the partner has merged.
    pub(super) their_side: Range<usize>,
}

impl Topology {
    /// Returns the rank that stands in for this one, if it is a guest.
    pub(super) fn host(self) -> Option<usize> {
        (self.rank < 2 * self.guests() && self.rank.is_multiple_of(2)).then(|| self.rank + 1)
    }

    /// Returns the rank that this one stands in for, if it is a host.
    pub(super) fn guest(self) -> Option<usize> {
        (self.rank < 2 * self.guests() && self.rank % 2 == 1).then(|| self.rank - 1)
    }

    /// Returns the edges from the lowest dimension up. A guest has none.
    pub(super) fn edges(self) -> impl ExactSizeIterator<Item = Edge> {
        let dimensions = if self.host().is_some() { 0 } else { self.size.ilog2() };
        let corner = self.rank - self.guests().min(self.rank.div_ceil(2));
        (0..dimensions).map(move |dimension| {
            let width = 1 << dimension;
            let side = |corner: usize| {
                let first = corner & !(width - 1);
                self.first_rank(first)..self.first_rank(first + width)
            };
            let other = corner ^ width;
            let partner = self.first_rank(other + 1) - 1;
            Edge { partner, our_side: side(corner), their_side: side(other) }
        })
    }

    /// Returns every rank that this one exchanges with.
    pub(crate) fn partners(self) -> impl Iterator<Item = usize> {
        self.host().into_iter().chain(self.guest()).chain(self.edges().map(|edge| edge.partner))
    }

    fn guests(self) -> usize {
        self.size - (1 << self.size.ilog2())
    }

    fn first_rank(self, corner: usize) -> usize {
        corner + corner.min(self.guests())
    }
}
