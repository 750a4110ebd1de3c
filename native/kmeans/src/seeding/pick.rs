//! One weighted draw of k-means++, as MLlib's two passes in row order would make it.

use firesteel_numerics::memory;
use firesteel_numerics::simd::{Isa, WIDE, with_simd};

use crate::error::Result;

/// This many shares are summed together, so that a draw has to look into only one such chunk.
const CHUNK: usize = 256;

/// Each point's cost times its weight. The costs start infinite.
pub(super) struct WeightedCosts<'a> {
    costs: Vec<f64>,
    weights: &'a [f64],
    /// Holds the sum of each chunk's shares, or NaN if one of its costs has changed since.
    sums: Vec<f64>,
    isa: Isa,
}

impl<'a> WeightedCosts<'a> {
    pub(super) fn new(weights: &'a [f64], isa: Isa) -> Result<Self> {
        let costs = memory::filled(f64::INFINITY, weights.len())?;
        let sums = memory::filled(f64::NAN, weights.len().div_ceil(CHUNK))?;
        Ok(Self { costs, weights, sums, isa })
    }

    pub(super) fn costs(&self) -> &[f64] {
        &self.costs
    }

    /// Takes `cost` as the cost of `point` if it is lower than the one so far.
    pub(super) fn lower(&mut self, point: usize, cost: f64) {
        if cost < self.costs[point] {
            (self.costs[point], self.sums[point / CHUNK]) = (cost, f64::NAN);
        }
    }

    /// Returns the first index at which the running sum reaches `part` of the total.
    pub(super) fn pick(&mut self, part: f64) -> usize {
        self.unless_close(part).unwrap_or_else(|| {
            in_order(self.costs.iter().zip(self.weights).map(|(cost, weight)| cost * weight), part)
        })
    }

    /// Guesses the picks after `latest`, as if each lowered only its own cost, for as long as
    /// `more` wants them. The `parts` are those that the picks will be drawn with.
    pub(super) fn forecast(
        &mut self,
        latest: usize,
        mut parts: impl Iterator<Item = f64>,
        more: &mut dyn FnMut(usize) -> bool,
    ) {
        let cost = self.costs[latest];
        self.lower(latest, 0.0);
        if let Some(next) = parts.next().and_then(|part| self.unless_close(part))
            && more(next)
        {
            self.forecast(next, parts, more);
        }
        (self.costs[latest], self.sums[latest / CHUNK]) = (cost, f64::NAN);
    }

    /// Makes the same draw from the chunks' sums. Returns `None` if the target is so near a running
    /// sum that the order of the additions could matter.
    fn unless_close(&mut self, part: f64) -> Option<usize> {
        let Self { costs, weights, sums, isa } = self;
        let chunks = sums.iter_mut().zip(costs.chunks(CHUNK).zip(weights.chunks(CHUNK)));
        let mut total = 0.0;
        with_simd!(isa, |_simd| for (sum, (costs, weights)) in chunks {
            if sum.is_nan() {
                *sum = dot(costs, weights);
            }
            total += *sum;
        });
        let (mut running, mut index) = (0.0, 0);
        for sum in sums {
            if running + *sum >= part * total {
                break;
            }
            (running, index) = (running + *sum, index + CHUNK);
        }
        // No share is negative, so in any order each sum and the target err by under a quarter of
        // this.
        let error = 4.0 * (costs.len() + 2) as f64 * f64::EPSILON * total + f64::MIN_POSITIVE;
        for index in index..costs.len() {
            let before = running;
            running += costs[index] * weights[index];
            if running >= part * total {
                return (before + error < part * total && part * total < running - error)
                    .then_some(index);
            }
        }
        None
    }
}

/// Draws as MLlib does. Each addition waits for the one before, which would make this the slowest
/// step of a large seeding.
pub(super) fn in_order(shares: impl Iterator<Item = f64> + Clone, part: f64) -> usize {
    let target = part * shares.clone().sum::<f64>();
    let mut running = 0.0;
    let short = |share: &f64| {
        running += share;
        running < target
    };
    shares.take_while(short).count()
}

#[inline(always)]
fn dot(costs: &[f64], weights: &[f64]) -> f64 {
    let ((costs, last_costs), (weights, last_weights)) =
        (costs.as_chunks::<WIDE>(), weights.as_chunks::<WIDE>());
    let mut sums = [0.0; WIDE];
    for (costs, weights) in costs.iter().zip(weights) {
        for lane in 0..WIDE {
            sums[lane] += costs[lane] * weights[lane];
        }
    }
    let rest = last_costs.iter().zip(last_weights).map(|(cost, weight)| cost * weight);
    sums.into_iter().chain(rest).sum()
}

#[cfg(test)]
mod tests {
    use firesteel_numerics::random::JavaRandom;

    use super::*;

    #[test]
    fn it_draws_what_the_sums_in_order_draw_even_at_their_boundaries() {
        let (mut random, mut quick) = (JavaRandom::new(1), 0);
        let cases = [(1, 1.0), (7, 0.0), (256, 1e-320), (700, 1.0), (3001, 1e300)];
        let on_each = |isa| cases.map(|case| (isa, case));
        for (isa, (count, scale)) in Isa::supported().into_iter().flat_map(on_each) {
            let mut draw = |zeros: f64| f64::from(random.unit() > zeros) * random.unit().powi(8);
            let costs = Vec::from_iter((0..count).map(|_| scale * draw(0.3)));
            let weights = Vec::from_iter((0..count).map(|_| (50.0 * draw(0.0)).ceil()));
            let shares = costs.iter().zip(&weights).map(|(cost, weight)| cost * weight);
            let (total, mut running) = (shares.clone().sum::<f64>(), 0.0);
            let mut kept = WeightedCosts::new(&weights, isa).unwrap();
            for factor in [3.0, 1.0] {
                kept.pick(0.5);
                (0..count).for_each(|at| kept.lower(at, factor * costs[at]));
            }
            for share in shares.clone() {
                running += share;
                for part in [0.0, (running / total).min(1.0 - f64::EPSILON), random.unit()] {
                    assert_eq!(kept.pick(part), in_order(shares.clone(), part));
                    quick += usize::from(kept.unless_close(part).is_some());
                }
            }
        }
        assert!(quick > 3600 * Isa::supported().len(), "{quick}");
    }
}
