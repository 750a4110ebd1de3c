//! The seeding's shortcuts against the plain loops that they must equal bit for bit.

use std::sync::{Arc, Barrier, Mutex};

use firesteel_blocks::{
    BATCH_ROWS, Batch, Budget, DENSE_ROW, Partition, PartitionBuilder, Row, Store, Values,
};
use firesteel_clusters::Shape;
use firesteel_nearest::squared_distance;
use firesteel_numerics::random::JavaRandom;
use firesteel_numerics::simd::with_simd;
use firesteel_rounds::{Alone, Cancel, Error, Host, Peers};
use firesteel_scan::{InputStats, LocalRows};

use super::duplicates::Duplicates;
use super::{NearestCandidates, local, pick};
use crate::pass::Pass;
use crate::{Centers, Distance::Euclidean, Isa};

fn partition_of(values: &[f64], columns: usize) -> Arc<Partition> {
    let mut builder = PartitionBuilder::new(
        Store::new(Budget::new(1 << 30), vec![], false),
        0,
        false,
        Isa::best(),
    );
    let entries = &vec![DENSE_ROW; BATCH_ROWS][..values.len() / columns];
    let values = Values::F64(values);
    builder.push(Batch { columns, entries, values, indices: &[], weights: None }).unwrap();
    builder.finish()
}

fn shape_of(values: &[f64], columns: usize, k: usize) -> Shape {
    let input = InputStats::of([partition_of(values, columns).stats()]).unwrap();
    Shape::new(k, Euclidean, input, 0.0).unwrap()
}

#[test]
fn a_row_that_is_a_candidate_goes_to_the_first_at_no_distance() {
    let (columns, count, mut random) = (96, 600, JavaRandom::new(5));
    for (gap, is_looked_up) in [(-0.0, true), (1e-200, false)] {
        let mut values = Vec::from_iter((0..count * columns).map(|_| random.unit().powi(4)));
        // Row 1 has other bits than row 0, and no distance from it.
        values.copy_within(..columns, columns);
        (values[0], values[columns]) = (0.0, gap);
        let mut candidates = Centers::empty(columns, false);
        values.chunks(columns).take(450).for_each(|row| candidates.push(Row::F64(row)).unwrap());
        let shape = &shape_of(&values, columns, 450);
        let duplicates = Duplicates::among(shape, &candidates).unwrap();
        let found = duplicates.map(|it| [1, 7].map(|at| it.of(candidates.row(at))));
        assert_eq!(found, is_looked_up.then_some([Some(0), Some(7)]));

        let partitions = [partition_of(&values, columns)];
        let rows = &LocalRows::new(Budget::new(1 << 30), &partitions, Isa::best()).unwrap();
        let pass = Pass { shape, rows, cancel: &Cancel::default() };
        let labels =
            NearestCandidates::default().scan(pass, &candidates, count, |span, known, all| {
                span.range
                    .clone()
                    .zip(&known.labels)
                    .for_each(|(at, &it)| all.sums[at] = it.into());
                Ok(Vec::new())
            });
        let plain = values.chunks(columns).map(|row| {
            let to = |at| squared_distance(Row::F64(row), candidates.row(at));
            (0..450).min_by(|&a, &b| to(a).total_cmp(&to(b))).unwrap() as i64
        });
        assert_eq!(labels.unwrap().sums, Vec::from_iter(plain));
    }
}

fn plain(points: &Centers, weights: &[f64], k: usize) -> Centers {
    let (mut random, all) = (JavaRandom::new(0), 0..points.len());
    let mut picks = vec![pick::in_order(weights.iter().copied(), random.unit())];
    let mut costs = vec![f64::INFINITY; points.len()];
    while picks.len() < k {
        let latest = points.point(picks[picks.len() - 1]);
        with_simd!(Isa::best(), |simd| for at in all.clone() {
            costs[at] = costs[at].min(Euclidean.cost(simd, points.point(at), latest));
        });
        picks.push(pick::in_order(costs.iter().zip(weights).map(|(c, w)| c * w), random.unit()));
    }
    let (mut centers, mut earlier) = (points.select(picks).unwrap(), Vec::new());
    for _ in 0..30 {
        let labels = Vec::from_iter(all.clone().map(|at| {
            let to = |center| (Euclidean.between(points.point(at), centers.point(center)), center);
            (0..k).map(to).reduce(|best, next| if next < best { next } else { best }).unwrap().1
        }));
        centers = points.cleared();
        for center in 0..k {
            let (mut sums, mut total) = (vec![0.0; points.columns()], 0.0);
            for at in all.clone().filter(|&at| labels[at] == center) {
                points.row(at).for_each(|column, x| sums[column] += weights[at] * x);
                total += weights[at];
            }
            sums.iter_mut().for_each(|sum| *sum *= 1.0 / total);
            let is_empty = total == 0.0;
            let row = if is_empty { points.row(random.below(all.len())) } else { Row::F64(&sums) };
            centers.push(row).unwrap();
        }
        if std::mem::replace(&mut earlier, labels) == earlier {
            break;
        }
    }
    centers
}

#[test]
fn the_local_step_equals_the_plain_loops() {
    type Draw = fn(f64, usize) -> f64;
    let cases: [(usize, usize, usize, bool, Draw); 8] = [
        (2, 2001, 400, false, |unit, _| unit),
        // This lattice has ties everywhere.
        (3, 1500, 300, false, |unit, _| (14.0 * unit).floor()),
        (40, 1300, 300, false, |unit, at| unit + (at / 40 % 7) as f64),
        (16, 1200, 280, false, |unit, at| if at % 53 == 0 { 1e30 * unit } else { unit }),
        (13, 1100, 270, false, |unit, _| 1e9 + unit),
        (30, 1100, 260, true, |unit, _| if unit < 0.2 { (20.0 * unit).ceil() } else { 0.0 }),
        // This case is large enough for the 8-bit screen.
        (96, 900, 400, false, |unit, _| unit.powi(4)),
        (5, 9, 3, false, |unit, _| unit),
    ];
    let mut random = JavaRandom::new(7);
    for (columns, count, k, is_sparse, draw) in cases {
        let values = Vec::from_iter((0..count * columns).map(|at| draw(random.unit(), at)));
        let mut points = Centers::empty(columns, is_sparse);
        values.chunks(columns).for_each(|row| points.push(Row::F64(row)).unwrap());
        points.keep_distinct().unwrap();
        let weights = Vec::from_iter((0..points.len()).map(|_| random.below(9) as f64));
        let shape = shape_of(&values, columns, k);
        let expected = plain(&points, &weights, k);
        for isa in Isa::supported() {
            let found =
                local::reduce(&shape, &points, &weights, Host::alone(isa, &Cancel::default()));
            assert!(found.unwrap() == expected, "{columns} columns on {}", isa.name());
        }
    }
}

/// Lets a thread stand in for a rank.
struct Rank<'a> {
    rank: usize,
    barrier: &'a Barrier,
    /// What each has sent last, and how often.
    sent: &'a Mutex<Vec<(Vec<u8>, usize)>>,
}

impl Peers for Rank<'_> {
    fn place(&self) -> [usize; 2] {
        [self.rank, self.sent.lock().unwrap().len()]
    }

    fn all_gather(&self, own: Vec<u8>) -> Result<Vec<u8>, Error> {
        let mut sent = self.sent.lock().unwrap();
        sent[self.rank] = (own, sent[self.rank].1 + 1);
        drop(sent);
        self.barrier.wait();
        let all = self.sent.lock().unwrap().iter().flat_map(|it| it.0.clone()).collect();
        self.barrier.wait();
        Ok(all)
    }
}

#[test]
fn ranks_that_share_the_local_step_end_as_one_alone() {
    let (columns, count, k, mut random) = (512, 4100, 200, JavaRandom::new(3));
    let values = Vec::from_iter((0..count * columns).map(|_| random.unit().powi(9)));
    let mut points = Centers::empty(columns, false);
    values.chunks(columns).for_each(|row| points.push(Row::F64(row)).unwrap());
    let (shape, weights) = (shape_of(&values[..100 * columns], columns, k), vec![1.0; count]);
    let reduce = |peers: &dyn Peers| {
        // The ranks of one fit may have different processors.
        let isa = Isa::supported().into_iter().cycle().nth(peers.place()[0]).unwrap();
        local::reduce(&shape, &points, &weights, Host { isa, peers, cancel: &Cancel::default() })
            .unwrap()
    };
    let (barrier, sent) = (&Barrier::new(3), &Mutex::new(vec![(vec![], 0); 3]));
    let shared = std::thread::scope(|scope| {
        let ranks =
            [0, 1, 2].map(|rank| scope.spawn(move || reduce(&Rank { rank, barrier, sent })));
        ranks.map(|rank| rank.join().unwrap())
    });
    let alone = reduce(&Alone);
    assert!(shared.iter().all(|centers| *centers == alone));
    assert!(sent.lock().unwrap()[0].1 > k / 2);
}
