//! The end of k-means||: a weighted, always Euclidean k-means on the candidates alone.
//!
//! Every rank runs it and must get the same bits, so its sums keep one order. Ranks share only the
//! searches, whose results are exact.

use firesteel_blocks::Row;
use firesteel_clusters::{Shape, terms};
use firesteel_nearest::{Scratch, Space, WIDEST_SORTED, prepare_search};
use firesteel_numerics::memory::{self, TryGrow};
use firesteel_numerics::random::JavaRandom;
use firesteel_rounds::Error::BadAnswer;
use firesteel_rounds::{Alone, Host};
use rayon::prelude::*;

use super::plus_plus;
use crate::error::Result;
use crate::{Centers, Distance};

const MAX_ITERATIONS: usize = 30;
/// With fewer centers, searching them all is quicker than measuring a point against two.
const FEWEST_TO_FOLLOW: usize = 256;
/// Narrow points are sorted within a span, and in a long one each has close neighbors.
const SORTED_SPAN_POINTS: usize = 1 << 12;
/// The points are cut into at least this many spans, which keeps the threads busy.
const FEWEST_SPANS: usize = 16;
/// A search of fewer multiply-adds is over before an exchange would be.
const LEAST_SHARED_WORK: u64 = 1 << 24;

/// Reduces the candidates `points`, each standing for `weights` rows, to k centers.
pub(super) fn reduce(
    shape: &Shape,
    points: &Centers,
    weights: &[f64],
    host: Host,
) -> Result<Centers> {
    let space = Space { distance: Distance::Euclidean, has_sparse_rows: false, ..shape.space };
    let mut random = JavaRandom::new(0);
    let picks = plus_plus::picks(space, points, weights, shape.k, &mut random, host)?;
    let mut centers = points.select(picks.indices)?;
    let longest = if space.columns <= WIDEST_SORTED { SORTED_SPAN_POINTS } else { 256 };
    let span_rows = (points.len() / FEWEST_SPANS).clamp(256, longest).min(shape.span_rows);
    let labeler = Labeler { space, points, span_rows, host };
    let (mut earlier, mut has_moved) = (Vec::new(), memory::filled(true, shape.k)?);
    for _ in 0..MAX_ITERATIONS {
        let labels = match earlier.is_empty() {
            true => labeler.complete(&centers, &picks.labels)?,
            false => labeler.label(&centers, &earlier, &has_moved)?,
        };
        has_moved.fill(earlier.is_empty());
        for (&new, &old) in labels.iter().zip(&earlier).filter(|(new, old)| new != old) {
            (has_moved[new as usize], has_moved[old as usize]) = (true, true);
        }
        let mut members = memory::filled(Vec::new(), shape.k)?;
        for (point, &label) in labels.iter().enumerate() {
            members[label as usize].try_push(point)?;
        }
        let before = std::mem::replace(&mut centers, points.cleared());
        centers.reserve(before.value_count() as usize)?;
        for (at, (members, has_moved)) in members.into_iter().zip(&mut has_moved).enumerate() {
            let weight: f64 = members.iter().map(|&point| weights[point]).sum();
            if weight == 0.0 {
                *has_moved = true;
                centers.push(points.row(random.below(points.len())))?;
            } else if !*has_moved {
                centers.push_point(before.point(at))?;
            } else {
                push_mean(
                    &mut centers,
                    members.iter().map(|&at| (points.row(at), weights[at])),
                    weight,
                )?;
            }
        }
        if labels == earlier {
            break;
        }
        earlier = labels;
    }
    Ok(centers)
}

struct Labeler<'a> {
    space: Space,
    points: &'a Centers,
    span_rows: usize,
    host: Host<'a>,
}

impl Labeler<'_> {
    /// Finds the labels that are not `known`.
    fn complete(&self, centers: &Centers, known: &[Option<u32>]) -> Result<Vec<u32>> {
        let unknown = memory::collect((0..known.len()).filter(|&point| known[point].is_none()))?;
        let mut found = self.nearest(centers, &unknown)?.into_iter();
        Ok(memory::collect(known.iter().filter_map(|label| label.or_else(|| found.next())))?)
    }

    /// A point whose center has stayed can only go to one that has moved since the `earlier`
    /// labels.
    fn label(&self, centers: &Centers, earlier: &[u32], has_moved: &[bool]) -> Result<Vec<u32>> {
        let all = 0..self.points.len();
        let moved = memory::collect((0..centers.len()).filter(|&center| has_moved[center]))?;
        if 3 * moved.len() > centers.len() || centers.len() < FEWEST_TO_FOLLOW {
            return self.nearest(centers, &memory::collect(all)?);
        }
        let mut labels = memory::copied(earlier)?;
        if moved.is_empty() {
            return Ok(labels);
        }
        let is_adrift = |point: &usize| has_moved[earlier[*point] as usize];
        let adrift = memory::collect(all.clone().filter(is_adrift))?;
        for (&point, label) in adrift.iter().zip(self.nearest(centers, &adrift)?) {
            labels[point] = label;
        }
        let others = memory::collect(all.filter(|point| !is_adrift(point)))?;
        let mut rivals = self.nearest(&centers.select(moved.iter().copied())?, &others)?;
        let each = rivals.par_iter_mut().zip(&others).with_min_len(self.span_rows);
        each.for_each(|(label, &point)| {
            let [own, rival] = [labels[point] as usize, moved[*label as usize]].map(|center| {
                (
                    self.space.distance.between(self.points.point(point), centers.point(center)),
                    center,
                )
            });
            *label = if rival < own { rival.1 } else { own.1 } as u32;
        });
        others.iter().zip(rivals).for_each(|(&point, label)| labels[point] = label);
        Ok(labels)
    }

    /// Labels the `chosen` points, whose indices increase. Each rank takes a share of a large
    /// search.
    fn nearest(&self, centers: &Centers, chosen: &[usize]) -> Result<Vec<u32>> {
        let work = chosen.len() as u64 * centers.value_count();
        let peers = if work < LEAST_SHARED_WORK { &Alone } else { self.host.peers };
        let [rank, ranks] = peers.place();
        let own = &chosen[chosen.len() * rank / ranks..chosen.len() * (rank + 1) / ranks];
        let labels = peers.gather_numbers(&self.search(centers, own)?)?;
        let are_labels = labels.iter().all(|&label| (label as usize) < centers.len());
        if are_labels && labels.len() == chosen.len() { Ok(labels) } else { Err(BadAnswer.into()) }
    }

    fn search(&self, centers: &Centers, chosen: &[usize]) -> Result<Vec<u32>> {
        if chosen.is_empty() {
            return Ok(Vec::new());
        }
        let search = prepare_search(self.space, centers, self.host.isa, self.host.cancel)?;
        let mut labels = memory::zeroed(chosen.len())?;
        let spans = labels.par_chunks_mut(self.span_rows).zip(chosen.par_chunks(self.span_rows));
        spans.try_for_each_init(Scratch::default, |scratch, (labels, chosen)| -> Result<()> {
            let (first, count) = (chosen[0], chosen.len());
            if chosen[count - 1] - first < count {
                search.label_all(&self.points.rows(), first..first + count, labels, scratch)?;
            } else {
                let gathered = self.points.select(chosen.iter().copied())?;
                search.label_all(&gathered.rows(), 0..count, labels, scratch)?;
            }
            Ok(self.host.cancel.check()?)
        })?;
        Ok(labels)
    }
}

fn push_mean<'a>(
    centers: &mut Centers,
    members: impl Iterator<Item = (Row<'a>, f64)>,
    total: f64,
) -> Result<()> {
    let reciprocal = 1.0 / total;
    if !centers.is_sparse() {
        let mut sums = memory::zeroed::<f64>(centers.columns())?;
        for (row, weight) in members {
            row.for_each(|column, x| sums[column] += weight * x);
        }
        sums.iter_mut().for_each(|sum| *sum *= reciprocal);
        return Ok(centers.push(Row::F64(&sums))?);
    }
    let mut terms = Vec::new();
    for (row, weight) in members {
        terms::append(&mut terms, row, centers.columns(), weight)?;
    }
    terms::sort_by_column(&mut terms)?;
    let (mut indices, mut values) = (Vec::new(), Vec::new());
    for terms in terms.chunk_by(|a, b| a.0 == b.0) {
        indices.try_push(terms[0].0)?;
        values.try_push(terms.iter().fold(0.0, |sum, (_, x)| sum + x) * reciprocal)?;
    }
    centers.push(Row::Sparse(&indices, &values))?;
    Ok(())
}
