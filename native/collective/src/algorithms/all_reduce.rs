//! Sums a vector over all ranks (Rabenseifner 2004).

use super::point_to_point::{PointToPoint, Purpose, Transfer};
use super::topology::Topology;
use crate::Error;

/// Up to this many values, an extra exchange costs more than halving saves.
pub(super) const WHOLE_EXCHANGE_LIMIT: usize = 4096;

/// Replaces `values` by their wrapping sums over all ranks.
///
/// A small vector is swapped whole across each edge (recursive doubling). A large one is halved on
/// the way out (reduce-scatter), and the halves are joined on the way back (all-gather).
pub(crate) fn all_reduce(
    links: &mut impl PointToPoint,
    topology: Topology,
    purpose: Purpose,
    values: &mut [i64],
) -> Result<(), Error> {
    let (all, label) = (0..values.len(), purpose.label(values.len()));
    let mut swap = |partner, send, receive, merge: fn(&mut [i64], &[i64])| {
        links.exchange(Transfer { partner, label, send, receive }, values, merge)
    };
    let copy = <[i64]>::copy_from_slice;
    if let Some(host) = topology.host() {
        swap(host, all.clone(), 0..0, add_into)?;
        return swap(host, 0..0, all, copy);
    }
    if let Some(guest) = topology.guest() {
        swap(guest, 0..0, all.clone(), add_into)?;
    }
    let (mut edges, mut part, mut halvings) = (topology.edges(), all.clone(), Vec::new());
    while let Some(edge) = edges.next() {
        // Across the last edge, two halves would move as many bytes as the whole, in two exchanges.
        if edges.len() == 0 || part.len() <= WHOLE_EXCHANGE_LIMIT {
            swap(edge.partner, part.clone(), part.clone(), add_into)?;
            continue;
        }
        let middle = part.start + part.len() / 2;
        let (lower, upper) = (part.start..middle, middle..part.end);
        let is_lower = edge.our_side.start < edge.their_side.start;
        let (ours, theirs) = if is_lower { (lower, upper) } else { (upper, lower) };
        swap(edge.partner, theirs.clone(), ours.clone(), add_into)?;
        part = ours.clone();
        halvings.push((edge.partner, ours, theirs));
    }
    for (partner, ours, theirs) in halvings.into_iter().rev() {
        swap(partner, ours, theirs, copy)?;
    }
    topology.guest().map_or(Ok(()), |guest| swap(guest, all, 0..0, copy))
}

/// Uses AVX2 where the CPU has it. Without it, adding takes a fifth of the time over shared memory.
fn add_into(sums: &mut [i64], terms: &[i64]) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn add_with_avx2(sums: &mut [i64], terms: &[i64]) {
            firesteel_rounds::add_into(sums, terms);
        }
        // SAFETY: the CPU has AVX2.
        return unsafe { add_with_avx2(sums, terms) };
    }
    firesteel_rounds::add_into(sums, terms);
}
