//! k-means++ on the candidates: each pick is likelier the further it is from those before.
//!
//! A pick lowers the costs of only a few points, but finding those takes a pass over all. So one pass
//! also serves the points that are likely to be picked next. Costs only fall, which keeps its lists
//! true until their turn comes.

use std::ops::Range;

use firesteel_nearest::{PairScreen, Space, suits_the_screen};
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::random::JavaRandom;
use firesteel_numerics::simd::with_simd;
use firesteel_rounds::Error::BadAnswer;
use firesteel_rounds::{Alone, Host, Peers};
use rayon::prelude::*;

use super::pick::{self, Shares};
use crate::error::Result;
use crate::{Centres, Isa};

/// The points that share a pass. The kernel takes as long for fewer.
const BLOCK: usize = 6;
/// Each guess rests on those before it, so later ones are mostly wrong.
const LONGEST_FORECAST: usize = 24;
/// Lists are too long to keep until one point in this many has been picked.
const LISTED_FROM: usize = 48;
const MOST_LISTED_PER_POINT: usize = 24;
/// Values that one task compares with a pick; fewer would not repay waking a thread.
const VALUES_PER_TASK: usize = 1 << 17;
/// A pass over fewer values is over before an exchange would be.
const FEWEST_SHARED_VALUES: u64 = 1 << 21;

/// For the lists that are kept, those of one pass on their way between ranks, and a label.
pub(super) const BYTES_PER_POINT: u64 = 4 * (MOST_LISTED_PER_POINT + 6 * BLOCK + 2) as u64;

/// What k-means++ finds.
pub(super) struct Picks {
    /// Of the picked points.
    pub indices: Vec<usize>,
    /// Each point's nearest pick, unless another has come within rounding of it.
    pub labels: Vec<Option<u32>>,
}

/// Makes `k` picks.
pub(super) fn picks(
    space: Space,
    points: &Centres,
    weights: &[f64],
    k: usize,
    random: &mut JavaRandom,
    Host { isa, peers, cancel }: Host,
) -> Result<Picks> {
    let peers = if points.value_count() < FEWEST_SHARED_VALUES { &Alone } else { peers };
    let mut nearby = Nearby::new(space, points, isa)?;
    let (mut shares, mut lowered) =
        (Shares::new(weights, isa)?, memory::with_capacity(points.len())?);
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
        let forecast = |more: &mut dyn FnMut(usize) -> bool| shares.forecast(latest, parts, more);
        let list = nearby.find(latest, picks.len(), forecast, peers)?;
        let Nearby { screen, listed, .. } = &mut nearby;
        let lower = |&point: &u32| {
            let (point, cost) = (point as usize, shares.cost(point as usize));
            if screen.as_ref().is_some_and(|screen| screen.rules_out([latest, point], cost)) {
                return f64::INFINITY;
            }
            let (point, latest) = (points.point(point), points.point(latest));
            with_simd!(isa, |simd| space.distance.cost(simd, point, latest))
        };
        let list = &listed[list];
        list.par_iter().with_min_len(task_points).map(lower).collect_into_vec(&mut lowered);
        for (point, &cost) in list.iter().map(|&point| point as usize).zip(&lowered) {
            let (before, error) =
                (shares.cost(point), space.distance.cost_error(cost, space.columns));
            if cost.is_finite() && (cost - before).abs() <= 4.0 * error {
                labels[point] = None;
            } else if cost < before {
                labels[point] = Some(picks.len() as u32 - 1);
            }
            if shares.lower(point, cost) {
                screen.iter_mut().for_each(|screen| screen.set_cost(point, cost));
            }
        }
        if picks.len() == k {
            return Ok(Picks { indices: picks, labels });
        }
        picks.push(shares.pick(random.unit()));
    }
}

/// For each point, the points whose costs it may lower.
struct Nearby<'a> {
    /// Without one, that is all of them.
    screen: Option<PairScreen<'a>>,
    /// The lists, one after another. Those beyond `kept` serve one pick only.
    listed: Vec<u32>,
    kept: usize,
    lists: Vec<Option<Range<usize>>>,
}

impl<'a> Nearby<'a> {
    fn new(space: Space, points: &'a Centres, isa: Isa) -> Result<Self> {
        let screen = suits_the_screen(points).then(|| PairScreen::new(space, points, isa));
        let listed = memory::collect(0..points.len() as u32)?;
        let lists = memory::filled(None, points.len())?;
        Ok(Self { screen: screen.transpose()?, listed, kept: 0, lists })
    }

    /// Where the list of `point` is in `listed`, after `picked` picks. `forecast` shows likely
    /// later picks to a function, until that has enough.
    fn find(
        &mut self,
        point: usize,
        picked: usize,
        forecast: impl FnOnce(&mut dyn FnMut(usize) -> bool),
        peers: &dyn Peers,
    ) -> Result<Range<usize>> {
        let count = self.lists.len();
        let Some(screen) = &mut self.screen else { return Ok(0..count) };
        if self.lists[point].is_none() {
            let room = MOST_LISTED_PER_POINT * count;
            let is_kept = picked * LISTED_FROM >= count && self.kept < room;
            self.listed.truncate(self.kept);
            if !is_kept {
                self.listed
                    .try_extend(list_together(screen, &[point], count, peers)?.swap_remove(0))?;
                return Ok(self.kept..self.listed.len());
            }
            let mut block = memory::with_capacity(BLOCK)?;
            block.push(point);
            forecast(&mut |next| {
                if self.lists[next].is_none() && !block.contains(&next) {
                    block.push(next);
                }
                block.len() < BLOCK
            });
            for (&member, list) in block.iter().zip(list_together(screen, &block, count, peers)?) {
                self.listed.try_extend(list)?;
                self.lists[member] = Some(self.kept..self.listed.len());
                self.kept = self.listed.len();
            }
        }
        Ok(self.lists[point].clone().expect("its block has been listed"))
    }
}

/// The lists of the `chosen` among `count` points, of which each rank screens a part.
fn list_together(
    screen: &mut PairScreen,
    chosen: &[usize],
    count: usize,
    peers: &dyn Peers,
) -> Result<Vec<Vec<u32>>> {
    let mut lists = screen.maybe_nearer(chosen, peers.place())?;
    if peers.place()[1] > 1 {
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
