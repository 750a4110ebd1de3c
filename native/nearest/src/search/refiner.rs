//! Settles a shortlist in f64, with MLlib's own expression. Every search ends here.

use std::array::from_fn;

use firesteel_blocks::Row;
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::simd::{Isa, LANES, with_simd};
use firesteel_rounds::Cancel;

use crate::centers::Centers;
use crate::distance::{Distance, SMALLEST_SOUND_NORM};
use crate::error::{Error, Result};
use crate::point::Point;
use crate::work::count_f64_distances;

/// A sum in column order waits for each addition, so this many are made side by side.
const AT_ONCE: usize = 4;
/// Beyond this, the order of a sum could decide whether it overflows.
const LARGEST_SOUND_COST: f64 = 1e300;

/// Chooses exactly among a few of the centers.
#[derive(Clone, Copy)]
pub struct Refiner<'a> {
    pub(crate) isa: Isa,
    pub(crate) distance: Distance,
    pub(crate) centers: &'a Centers,
    pub(crate) cancel: &'a Cancel,
}

/// One of a row's nearest centers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Neighbor {
    /// The number of the center.
    pub center: u32,
    /// [`Distance::between`] the row and the center, or infinity where that is NaN.
    pub cost: f64,
}

/// The number of a center, which may come with a score that the caller wants back.
pub(crate) trait Candidate: Copy {
    fn center(self) -> u32;
}

impl Candidate for u32 {
    fn center(self) -> u32 {
        self
    }
}

impl Candidate for (u32, f32) {
    fn center(self) -> u32 {
        self.0
    }
}

impl Refiner<'_> {
    /// Returns the candidate that is nearest to `point`, and of two that tie, the lower.
    #[cold]
    pub(crate) fn nearest<T: Candidate>(&self, point: Point, candidates: &[T]) -> Result<T> {
        if let [only] = *candidates {
            return Ok(only);
        }
        let decoded = &mut Vec::new();
        let point = point.decoded(decoded)?;
        count_f64_distances(candidates.len());
        let closest = self.thin_out(point, candidates)?;
        let candidates = closest.as_deref().unwrap_or(candidates);
        if let [only] = *candidates {
            return Ok(only);
        }
        let mut nearest = (f64::INFINITY, *candidates.first().ok_or(Error::OutOfRange)?);
        // A span of many ties can take long, so a cancellation is seen here too.
        for &candidate in candidates.iter().take_while(|_| !self.cancel.is_cancelled()) {
            let distance =
                self.distance.between(point, self.centers.point(candidate.center() as usize));
            if (distance, candidate.center()) < (nearest.0, nearest.1.center()) {
                nearest = (distance, candidate);
            }
        }
        Ok(nearest.1)
    }

    /// Keeps the candidates that tie within rounding when summed by vectors, which is several times
    /// faster than MLlib's order. Returns `None` where that would not pay or could not be trusted.
    fn thin_out<T: Candidate>(&self, point: Point, candidates: &[T]) -> Result<Option<Vec<T>>> {
        if self.centers.columns() <= 2 * LANES {
            return Ok(None);
        }
        let mut costs = memory::with_capacity(candidates.len())?;
        with_simd!(self.isa, |simd| for candidate in candidates {
            let center = self.centers.point(candidate.center() as usize);
            let cost = self.distance.cost(simd, point, center);
            let is_sound = match self.distance {
                Distance::Euclidean => cost < LARGEST_SOUND_COST,
                Distance::Cosine => {
                    point.norm.min(center.norm) >= SMALLEST_SOUND_NORM
                        && point.norm * center.norm < LARGEST_SOUND_COST
                }
            };
            if !is_sound || self.cancel.is_cancelled() {
                break;
            }
            costs.push(cost);
        });
        let least = costs.iter().copied().fold(f64::INFINITY, f64::min);
        let limit = least + 4.0 * self.distance.cost_error(least.abs(), self.centers.columns());
        let near = candidates.iter().zip(&costs).filter(|&(_, &cost)| cost <= limit);
        let near = near.map(|(&candidate, _)| candidate);
        Ok((costs.len() == candidates.len()).then(|| memory::collect(near)).transpose()?)
    }

    /// Leaves in `found` the `n` candidates that are nearest to `point`, in order. If the point's
    /// `dots` with all centers are known, they are not summed again.
    pub(crate) fn rank(
        &self,
        point: Point,
        candidates: &[u32],
        dots: Option<&[f64]>,
        n: usize,
        found: &mut Vec<Neighbor>,
    ) -> Result<()> {
        // `min` turns NaN into infinity.
        let neighbor = |center: u32, cost: f64| Neighbor { center, cost: cost.min(f64::INFINITY) };
        found.clear();
        if let Some(dots) = dots {
            let centers = &self.centers.rows();
            let cost = |at: usize| {
                self.distance.between_with_dot(point, Point::of(centers, at), || dots[at])
            };
            found.try_extend(candidates.iter().map(|&at| neighbor(at, cost(at as usize))))?;
        } else {
            count_f64_distances(candidates.len());
            for some in candidates.chunks(AT_ONCE) {
                let costs = self.costs(point, from_fn(|at| some[at.min(some.len() - 1)] as usize));
                found.try_extend(some.iter().zip(costs).map(|(&at, cost)| neighbor(at, cost)))?;
            }
        }
        let order =
            |a: &Neighbor, b: &Neighbor| a.cost.total_cmp(&b.cost).then(a.center.cmp(&b.center));
        if found.len() > n {
            found.select_nth_unstable_by(n - 1, order);
            found.truncate(n);
        }
        found.sort_unstable_by(order);
        Ok(())
    }

    fn costs(&self, point: Point, chosen: [usize; AT_ONCE]) -> [f64; AT_ONCE] {
        let centers = chosen.map(|center| self.centers.point(center));
        let is_dense = !self.centers.is_sparse()
            && !point.arrived_sparse
            && !centers.iter().any(|center| center.arrived_sparse);
        match point.row {
            Row::F64(x) if is_dense => self.dense_costs(x, point, chosen),
            Row::F32(x) if is_dense => self.dense_costs(x, point, chosen),
            _ => centers.map(|center| self.distance.between(point, center)),
        }
    }

    /// Performs the operations of [`Distance::between`], in its order, for several centers at once.
    fn dense_costs<T: Copy + Into<f64>>(
        &self,
        x: &[T],
        point: Point,
        chosen: [usize; AT_ONCE],
    ) -> [f64; AT_ONCE] {
        let centers = chosen.map(|center| &self.centers.values()[center * x.len()..][..x.len()]);
        match self.distance {
            Distance::Euclidean => sums(x, centers, |x, c| (x - c) * (x - c)),
            Distance::Cosine => {
                let dots = sums(x, centers, |x, c| x * c);
                from_fn(|at| {
                    Distance::Cosine
                        .between_with_dot(point, self.centers.point(chosen[at]), || dots[at])
                })
            }
        }
    }
}

#[inline(always)]
fn sums<T: Copy + Into<f64>>(
    x: &[T],
    [a, b, c, d]: [&[f64]; AT_ONCE],
    term: impl Fn(f64, f64) -> f64,
) -> [f64; AT_ONCE] {
    let columns = x.iter().zip(a).zip(b).zip(c).zip(d);
    columns.fold([0.0; AT_ONCE], |sums, ((((&x, &a), &b), &c), &d)| {
        from_fn(|at| sums[at] + term(x.into(), [a, b, c, d][at]))
    })
}
