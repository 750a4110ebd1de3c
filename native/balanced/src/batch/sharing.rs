//! Decides which clusters are split and which centers are dropped, so that the loads become even.

use std::ops::Range;

use firesteel_nearest::{Centers, Distance};
use firesteel_numerics::memory;
use firesteel_numerics::simd::{Isa, with_simd};
use firesteel_rounds::{Cancel, Error};
use serde::{Deserialize, Serialize};

use super::means::Cluster;

/// A center moves to another cluster if that has this many times the load.
const RATIO_TO_MOVE: f64 = 2.3;
/// In a few columns, neighbors lie about this many variances apart. A center that is more remote
/// is worth more than its own load says.
const VARIANCES_TO_NEIGHBOR: f64 = 8.0;
/// While centers are missing, at least one cluster in this many is split in each round.
const SLOWEST_GROWTH: usize = 8;

/// Below this share of the typical variance, most rows of a cluster may be copies, which no split can
/// part. Its load then counts less, but is not lowered below so many times the average weight.
const VARIANCE_OF_COPIES: f64 = 0.05;
const LOAD_OF_COPIES: f64 = 8.0;

/// Says what the *load* of a cluster is, which a batch evens out.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Load {
    /// Its cost. That of a cluster tighter than most is raised a little, for more even sizes.
    Cost,
    /// Its weight.
    Size,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fate {
    Kept,
    /// It is kept, and takes the rows of a dropped center.
    Heir,
    Split,
    Dropped,
}

/// The clusters of a batch after a round.
pub(super) struct Sharing<'a> {
    pub distance: Distance,
    pub load: Load,
    pub typical_variance: f64,
    pub typical_spread: f64,
    pub average_weight: f64,
    pub centers: &'a Centers,
    pub clusters: &'a [Cluster],
    /// Holds the fit of each center, in rising order.
    pub fit_of: &'a [u32],
    pub isa: Isa,
    pub cancel: &'a Cancel,
}

impl Sharing<'_> {
    /// Returns a cluster's load, if its variance is at least `least_variance`.
    pub fn load(&self, number: usize, least_variance: f64) -> f64 {
        let Cluster { weight, spread, .. } = self.clusters[number];
        let variance = (spread / weight).max(least_variance);
        match self.load {
            Load::Cost => {
                weight
                    * libm::pow(variance, 0.75)
                    * libm::pow(variance.max(self.typical_variance), 0.25)
            }
            Load::Size if variance == 0.0 => 0.0,
            Load::Size => {
                let share = variance / (VARIANCE_OF_COPIES * self.typical_variance);
                weight.min((share * weight).max(LOAD_OF_COPIES * self.average_weight))
            }
        }
    }

    /// Sets the fates of a `group` of centers that should number `goal`. Unless it `reseeds`, a full
    /// group stays as it is.
    pub fn decide(
        &self,
        group: Range<usize>,
        goal: usize,
        reseeds: bool,
        loads: &[f64],
        fates: &mut [Fate],
    ) -> Result<(), Error> {
        let order = heaviest_first(group.clone(), loads)?;
        let can_split = |&at: &usize| self.clusters[at].has_halves && loads[at] > 0.0;
        let mut heavy = order.iter().copied().filter(can_split).peekable();

        if group.len() < goal {
            let mut count = group.len();
            for empty in group.clone().filter(|&at| self.clusters[at].weight == 0.0) {
                if count > 1 {
                    (fates[empty], count) = (Fate::Dropped, count - 1);
                }
            }
            // A cluster waits if it is lighter than the average that doubling would lead to.
            let doubled = goal.min(2 * count);
            let least = loads[group].iter().sum::<f64>() / doubled as f64;
            for splits in 0..doubled - count {
                let is_due = |&at: &usize| loads[at] >= least || SLOWEST_GROWTH * splits < count;
                let Some(split) = heavy.next_if(is_due) else { break };
                fates[split] = Fate::Split;
            }
        }
        for &light in order.iter().rev().filter(|_| reseeds) {
            let Some(&split) = heavy.peek().filter(|&&at| loads[at] > RATIO_TO_MOVE * loads[light])
            else {
                break;
            };
            self.cancel.check()?;
            if fates[light] == Fate::Kept && self.gives_way(light, loads[split], fates) {
                (fates[light], fates[split]) = (Fate::Dropped, Fate::Split);
                heavy.next();
            }
        }
        Ok(())
    }

    /// Whether a center is worth less where it is than in a cluster of this `load`. If so, the center
    /// that gets its rows is marked, so that it stays.
    fn gives_way(&self, number: usize, load: f64, fates: &mut [Fate]) -> bool {
        if self.clusters[number].weight == 0.0 {
            return true;
        }
        let Some((cost, heir)) = self.nearest(number, fates) else { return false };
        // Far rows cost nothing while they have a center, but much without one.
        let Cluster { weight, spread, .. } = self.clusters[number];
        let is_remote =
            weight * cost > self.typical_spread.max(2.0 * VARIANCES_TO_NEIGHBOR * spread);
        let is_needed = is_remote && matches!(self.load, Load::Cost);
        let gives_way =
            !is_needed && load > RATIO_TO_MOVE * self.load(number, cost / VARIANCES_TO_NEIGHBOR);
        if gives_way && fates[heir] == Fate::Kept {
            fates[heir] = Fate::Heir;
        }
        gives_way
    }

    /// Returns the cost to the nearest other center of the same fit that stays, and its number.
    fn nearest(&self, number: usize, fates: &[Fate]) -> Option<(f64, usize)> {
        let (point, mut nearest) = (self.centers.point(number), None);
        let fellows = numbers(self.fit_of, self.fit_of[number]).filter(|&other| other != number);
        with_simd!(self.isa, |simd| for other in fellows {
            let cost = self.distance.cost(simd, point, self.centers.point(other));
            if fates[other] != Fate::Dropped && nearest.is_none_or(|(least, _)| cost < least) {
                nearest = Some((cost, other));
            }
        });
        nearest
    }
}

/// Returns the numbers of the centers of one `fit`.
pub(super) fn numbers(fit_of: &[u32], fit: u32) -> Range<usize> {
    fit_of.partition_point(|&it| it < fit)..fit_of.partition_point(|&it| it <= fit)
}

/// Orders a `group` of clusters by their `loads`.
pub(super) fn heaviest_first(group: Range<usize>, loads: &[f64]) -> Result<Vec<usize>, Error> {
    let mut order = memory::collect(group)?;
    order.sort_unstable_by(|&a, &b| loads[b].total_cmp(&loads[a]).then(a.cmp(&b)));
    Ok(order)
}
