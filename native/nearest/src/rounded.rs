//! Labels rows from rounded copies, where a bound on the rounding proves the true row's label.
//!
//! Rounding moves a row by at most its *radius*. A center that is more than two radii further from
//! the copy than the nearest cannot win, so the search lists only the others. For each of those,
//! the copy must lie more than a radius from the plane halfway between that center and the nearest.

use firesteel_blocks::Rows;
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::simd::{Isa, with_simd};
use firesteel_rounds::Cancel;

use crate::centers::Centers;
use crate::dense_search::DenseSearch;
use crate::distance::{Distance, SMALLEST_SOUND_NORM};
use crate::domain::Domain;
use crate::error::{Error, Result};
use crate::point::Point;
use crate::search::refiner::Refiner;
use crate::search::scratch::Scratch;
use crate::search::selection::Selection;
use crate::search::{Search, Wanted};
use crate::space::{Space, suits_the_screen};

/// In the widest rows that are screened, a cost in f64 errs by about 1e-10 of the squares in it.
const NOISE: f64 = 1e-8;
/// No sum of squares loses more than this to underflow.
const UNDERFLOW: f64 = 1e-290;
/// A cosine copy may lie this far from its unit vector, and still stay in the screens' range.
const LONGEST_COSINE_REACH: f64 = 0.25;

/// Searches dense centers for rows that may be rounded.
pub struct RoundedSearch<'a> {
    search: DenseSearch<'a>,
    /// No row with a larger radius is searched.
    reach: f64,
    /// The error of a cost that does not grow with it.
    noise: f64,
}

/// What a [`RoundedSearch`] found for one row.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Verdict {
    /// The true row's label, unless the rounding leaves it open.
    pub label: Option<u32>,
    /// How far the row lies from the nearest boundary of its cluster, in multiples of the reach.
    /// Above one it may be too large.
    pub margin: f32,
    /// How many other centers had to be measured.
    pub rivals: u32,
}

impl<'a> RoundedSearch<'a> {
    /// Whether it can serve these `centers`. MLlib's distance by norms errs too much for it.
    pub fn suits(space: Space, centers: &Centers) -> bool {
        suits_the_screen(centers) && !space.has_sparse_rows
    }

    /// Returns the radius of a row that rounding has moved by `displacement`. For the cosine that
    /// is measured after dividing by the true row's norm.
    pub fn radius(distance: Distance, rows: &Rows, index: usize, displacement: f32) -> f64 {
        match distance {
            Distance::Euclidean => displacement.into(),
            Distance::Cosine => f64::from(displacement) / Point::of(rows, index).norm,
        }
    }

    /// Prepares `centers` for rows within `space` whose radius is at most `reach`.
    pub fn new(
        space: Space,
        centers: &'a Centers,
        reach: f64,
        isa: Isa,
        cancel: &'a Cancel,
    ) -> Result<Self> {
        let is_sound = centers.norms().iter().all(|&norm| norm >= SMALLEST_SOUND_NORM)
            && space.smallest_norm >= SMALLEST_SOUND_NORM;
        let (reach, noise) = match space.distance {
            Distance::Euclidean => (reach, NOISE * reach * reach + UNDERFLOW),
            Distance::Cosine => {
                (reach.min(LONGEST_COSINE_REACH), if is_sound { NOISE } else { f64::INFINITY })
            }
        };
        // The last percent covers the rounding of the true row's distances.
        let domain = Domain::new(space, centers)?.with_slack(2.02 * reach);
        let refiner = Refiner { isa, distance: space.distance, centers, cancel };
        Ok(Self { search: DenseSearch::in_domain(space, domain, refiner)?, reach, noise })
    }

    /// Writes the verdict on each of the `chosen` rows at its offset in `verdicts`. A row whose
    /// entry in `displacements` is zero always gets its label.
    pub fn judge(
        &self,
        chosen: Selection,
        displacements: &[f32],
        verdicts: &mut [Verdict],
        scratch: &mut Scratch,
    ) -> Result<()> {
        let (refiner, mut costs, mut decoded) = (self.search.refiner(), Vec::new(), Vec::new());
        let radius = |offset: usize| {
            Self::radius(
                refiner.distance,
                chosen.rows,
                chosen.first + offset,
                displacements[offset],
            )
        };
        let mut offsets = memory::copied(chosen.offsets)?;
        offsets.retain(|&offset| {
            verdicts[offset as usize] = Verdict { label: None, margin: 0.0, rivals: 0 };
            radius(offset as usize) <= self.reach
        });
        let within_reach = Selection { offsets: &offsets, ..chosen };
        self.search.shortlist(within_reach, &Wanted::Nearest(1), scratch, &mut |list| {
            // A long list takes long, and the caller will see the cancellation too.
            if refiner.cancel.is_cancelled() {
                return Ok(());
            }
            let point = chosen.point(list.offset).decoded(&mut decoded)?;
            let (nearest, margin) = self.nearest_and_margin(point, list.centers, &mut costs)?;
            let label = match margin > radius(list.offset) {
                true => Some(nearest),
                false if displacements[list.offset] == 0.0 => {
                    Some(refiner.nearest(point, list.centers)?)
                }
                false => None,
            };
            let rivals = list.centers.len() as u32 - 1;
            verdicts[list.offset] = Verdict { label, margin: (margin / self.reach) as f32, rivals };
            Ok(())
        })
    }

    /// Returns the nearest of the `listed` centers, and how far `point` can move before MLlib's
    /// expression may prefer another of them.
    fn nearest_and_margin(
        &self,
        point: Point,
        listed: &[u32],
        costs: &mut Vec<f64>,
    ) -> Result<(u32, f64)> {
        if let [only] = *listed {
            return Ok((only, f64::INFINITY));
        }
        let Refiner { isa, distance, centers, .. } = self.search.refiner();
        // Between unit vectors, one minus the cosine is half the squared distance.
        let factor = if distance == Distance::Cosine { 2.0 } else { 1.0 };
        costs.try_resize(listed.len(), 0.0)?;
        with_simd!(isa, |simd| {
            for (cost, &center) in costs.iter_mut().zip(listed) {
                *cost = factor * distance.cost(simd, point, centers.point(center as usize));
            }
            let nearest = costs.iter().zip(listed).min_by(|a, b| a.0.total_cmp(b.0));
            let (&least, &nearest) = nearest.ok_or(Error::OutOfRange)?;
            let mut margin = f64::INFINITY;
            for (&cost, &rival) in costs.iter().zip(listed).filter(|(_, it)| **it != nearest) {
                let (own, rival) = (centers.point(nearest as usize), centers.point(rival as usize));
                let noise = NOISE * cost.abs() + self.noise;
                let apart = (factor * distance.cost(simd, own, rival) + noise).sqrt();
                // `max` also replaces the NaN of costs that prove nothing.
                margin = margin.min(((cost - least - noise) / (2.0 * apart)).max(0.0));
            }
            Ok((nearest, margin))
        })
    }
}
