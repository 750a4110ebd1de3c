//! The Davies–Bouldin and Calinski–Harabasz indices, as scikit-learn defines them.
//!
//! Beyond facts about each cluster, both need only the distances between the clusters' means.

use firesteel_clusters::Shape;
use firesteel_nearest::{Centers, Distance, InvertedIndex, squared_distance};
use firesteel_numerics::memory;
use firesteel_numerics::simd::{Isa, with_simd};
use firesteel_rounds::{Error, Host};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// A result below this share of the squared norms has lost five digits, and is summed anew.
pub(crate) const CANCELLING: f64 = 1e-5;

/// How good a clustering is. The three scores are NaN unless two clusters have weight.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scores {
    /// The weighted mean of the rows' silhouettes.
    pub silhouette: f64,
    /// The mean, over the clusters, of how much each overlaps its worst neighbor.
    pub davies_bouldin: f64,
    /// The variance between the clusters over that within them, each per degree of freedom.
    pub calinski_harabasz: f64,
    /// The weight of each cluster's rows. Empty where the scores are NaN.
    #[serde(deserialize_with = "memory::deserialize")]
    pub weights: Vec<f64>,
}

impl Scores {
    /// These are the scores of fewer than two clusters.
    pub const UNDEFINED: Self = Self {
        silhouette: f64::NAN,
        davies_bouldin: f64::NAN,
        calinski_harabasz: f64::NAN,
        weights: Vec::new(),
    };
}

/// What the indices need to know of each cluster. One without weight is left out of them.
pub(crate) struct Dispersions<'a> {
    pub means: &'a Centers,
    pub weights: &'a [f64],
    /// The rows' mean squared distance to their mean.
    pub spreads: &'a [f64],
    /// The rows' mean distance to their mean, which is not squared.
    pub radii: &'a [f64],
}

impl Dispersions<'_> {
    pub(crate) fn scores(
        &self,
        shape: &Shape,
        silhouette: f64,
        Host { isa, cancel, .. }: Host,
    ) -> Result<Scores, Error> {
        let Self { means, weights, spreads, radii } = *self;
        let members = memory::collect((0..weights.len()).filter(|&it| weights[it] > 0.0))?;
        let total: f64 = weights.iter().sum();
        let share = |cluster: usize| weights[cluster] / total;
        let index = means.is_sparse().then(|| InvertedIndex::new(shape.space, means, isa, cancel));
        let index = index.transpose()?;

        // Each cluster gets its worst overlap, and its mean squared distance to the other means.
        let mut found = memory::filled((0.0, 0.0), members.len())?;
        found.par_iter_mut().zip(&members).try_for_each(|((worst, apart), &from)| {
            cancel.check()?;
            let squares = squared_distances(means, index.as_ref(), from, isa)?;
            for &to in members.iter().filter(|&&to| to != from && squares[to] > 0.0) {
                *worst = f64::max(*worst, (radii[from] + radii[to]) / squares[to].sqrt());
                *apart += share(to) * squares[to];
            }
            Ok::<(), Error>(())
        })?;

        let (clusters, rows) = (members.len() as f64, shape.input.rows as f64);
        // A variance is half of the mean squared distance between two of its points.
        let halves = members.iter().zip(&found).map(|(&it, (_, apart))| share(it) * apart / 2.0);
        let between: f64 = halves.sum();
        let within: f64 = members.iter().map(|&it| share(it) * spreads[it]).sum();
        let ratio = between / within * (rows - clusters) / (clusters - 1.0);
        Ok(Scores {
            silhouette,
            davies_bouldin: found.iter().map(|(worst, _)| worst).sum::<f64>() / clusters,
            calinski_harabasz: if within == 0.0 { 1.0 } else { ratio },
            weights: memory::copied(weights)?,
        })
    }
}

/// Returns the squared distance from one mean to each. Sparse means come with their `index`.
fn squared_distances(
    means: &Centers,
    index: Option<&InvertedIndex>,
    from: usize,
    isa: Isa,
) -> Result<Vec<f64>, Error> {
    let (mut found, point) = (memory::zeroed::<f64>(means.len())?, means.point(from));
    match index {
        Some(index) => index.for_each_dots(&means.rows(), from..from + 1, |_, dots| {
            for (to, (square, norm)) in found.iter_mut().zip(means.norms()).enumerate() {
                let squares = point.norm * point.norm + norm * norm;
                *square = squares - 2.0 * dots[to];
                if *square < CANCELLING * squares {
                    *square = squared_distance(point.row, means.row(to));
                }
            }
            Ok(())
        })?,
        None => with_simd!(isa, |simd| for (to, square) in found.iter_mut().enumerate() {
            *square = Distance::Euclidean.cost(simd, point, means.point(to));
        }),
    }
    Ok(found)
}
