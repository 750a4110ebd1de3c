//! k-means++ on the candidates: each pick is likelier the further it is from those before.
//!
//! A pick lowers the costs of only a few points, but finding those takes a pass over all. So one
//! pass also serves the points that are likely to be picked next. Costs only fall, which keeps its
//! lists true until their turn comes.

use std::ops::Range;

use firesteel_nearest::{
    AnySearch, Limits, Scratch, Selection, Space, Wanted, prepare_search, suits_the_screen,
};
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::random::JavaRandom;
use firesteel_numerics::simd::with_simd;
use firesteel_rounds::Error::BadAnswer;
use firesteel_rounds::{Alone, Host, Peers};
use rayon::prelude::*;

use super::pick::{self, WeightedCosts};
use crate::Centers;
use crate::error::Result;

/// This many points share a pass, since the kernel takes as long for fewer.
const BLOCK: usize = 6;
/// Each guess rests on those before it, so later ones are mostly wrong.
const LONGEST_FORECAST: usize = 24;
/// Lists are too long to keep until one point in this many has been picked.
const LISTED_FROM: usize = 48;
const MOST_LISTED_PER_POINT: usize = 24;
/// One task compares at least this many values with a pick. Fewer would not repay waking a thread.
const VALUES_PER_TASK: usize = 1 << 17;
/// A pass over fewer values is over before an exchange would be.
const FEWEST_SHARED_VALUES: u64 = 1 << 21;

/// Each point takes this much memory for the kept lists, for one pass's lists on their way between
/// ranks, and for its label.
pub(super) const BYTES_PER_POINT: u64 = 4 * (MOST_LISTED_PER_POINT + 6 * BLOCK + 2) as u64;

/// What k-means++ finds.
pub(super) struct Picks {
    /// Holds the index of each picked point.
    pub indices: Vec<usize>,
    /// Each point's nearest pick, unless another has come within rounding of it.
    pub labels: Vec<Option<u32>>,
}

/// Picks `k` of the weighted `points`, with the random numbers that MLlib would use.
pub(super) fn picks(
    space: Space,
    points: &Centers,
    weights: &[f64],
    k: usize,
    random: &mut JavaRandom,
    Host { isa, peers, cancel }: Host,
) -> Result<Picks> {
    let peers = if points.value_count() < FEWEST_SHARED_VALUES { &Alone } else { peers };
    let search = suits_the_screen(points).then(|| prepare_search(space, points, isa, cancel));
    let mut nearby = Nearby {
        search: search.transpose()?,
        points,
        peers,
        listed: memory::collect(0..points.len() as u32)?,
        kept: 0,
        lists: memory::filled(None, points.len())?,
    };
    let (mut shares, mut lowered) =
        (WeightedCosts::new(weights, isa)?, memory::with_capacity(points.len())?);
    let task_points =
        VALUES_PER_TASK.div_ceil(if points.is_sparse() { 256 } else { space.columns });
    let mut picks = memory::with_capacity(k)?;
    picks.push(pick::in_order(weights.iter().copied(), random.unit()));
    let mut labels = memory::filled(None, points.len())?;
    loop {
        cancel.check()?;
        let latest = picks[picks.len() - 1];
        let mut ahead = random.clone();
        let parts = (picks.len()..k).take(LONGEST_FORECAST).map(|_| ahead.unit());
        let list = nearby.find(latest, picks.len(), &mut shares, parts)?;
        let lower = |&point: &u32| {
            let (point, latest) = (points.point(point as usize), points.point(latest));
            with_simd!(isa, |simd| space.distance.cost(simd, point, latest))
        };
        let list = &nearby.listed[list];
        list.par_iter().with_min_len(task_points).map(lower).collect_into_vec(&mut lowered);
        for (point, &cost) in list.iter().map(|&point| point as usize).zip(&lowered) {
            let (before, error) =
                (shares.costs()[point], space.distance.cost_error(cost, space.columns));
            if cost.is_finite() && (cost - before).abs() <= 4.0 * error {
                labels[point] = None;
            } else if cost < before {
                labels[point] = Some(picks.len() as u32 - 1);
            }
            shares.lower(point, cost);
        }
        if picks.len() == k {
            return Ok(Picks { indices: picks, labels });
        }
        picks.push(shares.pick(random.unit()));
    }
}

/// Lists, for each pick, the points whose costs it may lower.
struct Nearby<'a> {
    /// Without a search, every list holds all points.
    search: Option<AnySearch<'a>>,
    points: &'a Centers,
    peers: &'a dyn Peers,
    /// Holds the lists one after another. Those beyond `kept` serve one pick only.
    listed: Vec<u32>,
    kept: usize,
    lists: Vec<Option<Range<usize>>>,
}

impl Nearby<'_> {
    /// Returns where the list of `point` is in `listed`, after `picked` picks. The coming picks
    /// will be drawn from `shares` with the random `parts`.
    fn find(
        &mut self,
        point: usize,
        picked: usize,
        shares: &mut WeightedCosts,
        parts: impl Iterator<Item = f64>,
    ) -> Result<Range<usize>> {
        let count = self.lists.len();
        let Some(search) = &self.search else { return Ok(0..count) };
        if self.lists[point].is_none() {
            let room = MOST_LISTED_PER_POINT * count;
            let is_kept = picked * LISTED_FROM >= count && self.kept < room;
            self.listed.truncate(self.kept);
            if !is_kept {
                let list =
                    self.list_together(search, &[point as u32], shares.costs())?.swap_remove(0);
                self.listed.try_extend(list)?;
                return Ok(self.kept..self.listed.len());
            }
            let mut block = memory::with_capacity(BLOCK)?;
            block.push(point as u32);
            shares.forecast(point, parts, &mut |next| {
                if self.lists[next].is_none() && !block.contains(&(next as u32)) {
                    block.push(next as u32);
                }
                block.len() < BLOCK
            });
            for (&member, list) in
                block.iter().zip(self.list_together(search, &block, shares.costs())?)
            {
                self.listed.try_extend(list)?;
                self.lists[member as usize] = Some(self.kept..self.listed.len());
                self.kept = self.listed.len();
            }
        }
        Ok(self.lists[point].clone().expect("its block has been listed"))
    }

    /// Lists for each of `chosen` the points that may be nearer to it than their `costs`. Each rank
    /// searches a part of the points, and divides that among its threads.
    fn list_together(
        &self,
        search: &AnySearch,
        chosen: &[u32],
        costs: &[f64],
    ) -> Result<Vec<Vec<u32>>> {
        let (Self { points, peers, .. }, count) = (self, costs.len());
        let [rank, ranks] = peers.place();
        let own = count * rank / ranks..count * (rank + 1) / ranks;
        let per_task = VALUES_PER_TASK
            .div_ceil(points.columns())
            .max(own.len().div_ceil(2 * rayon::current_num_threads()));
        let none = || Ok(memory::filled(Vec::new(), chosen.len())?);
        let task = |first: usize| -> Result<Vec<Vec<u32>>> {
            let (mut lists, rows) = (none()?, &points.rows());
            let among = first..own.end.min(first + per_task);
            let wanted = &Wanted::Within(Limits { of_centers: costs, of_rows: &[], among });
            search.shortlist(
                Selection::new(rows, 0, chosen),
                wanted,
                &mut Scratch::default(),
                &mut |list| {
                    let at = chosen.iter().position(|&point| point as usize == list.offset);
                    Ok(lists[at.expect("only chosen rows are listed")]
                        .try_extend(list.centers.iter().copied())?)
                },
            )?;
            Ok(lists)
        };
        let joined = own.clone().into_par_iter().step_by(per_task).map(task).try_reduce_with(
            |mut lists, later| {
                lists.iter_mut().zip(later).try_for_each(|(list, more)| list.try_extend(more))?;
                Ok(lists)
            },
        );
        let mut lists = joined.unwrap_or_else(none)?;
        if ranks > 1 {
            let each = (0..)
                .zip(&mut lists)
                .flat_map(|(at, list)| list.drain(..).flat_map(move |point| [at, point]));
            for &[at, point] in peers.gather_numbers(&memory::collect(each)?)?.as_chunks().0 {
                let list = lists.get_mut(at as usize).filter(|_| (point as usize) < count);
                list.ok_or(BadAnswer)?.try_push(point)?;
            }
        }
        Ok(lists)
    }
}
