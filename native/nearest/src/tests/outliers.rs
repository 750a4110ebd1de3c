//! Outliers must not make a search slow. The measure is how many f64 distances it takes.

use fastrand::Rng;
use firesteel_blocks::{Budget, Rows};
use firesteel_numerics::simd::Isa;
use firesteel_rounds::Cancel;

use super::cases::{Given, centers_of, f64_labels, space_of};
use crate::choose::Workload;
use crate::distance::Distance;
use crate::prepare::prepare_search;
use crate::pruning::step::Pruning;
use crate::search::scratch::Scratch;
use crate::work::F64_DISTANCES;

const FILL: f64 = 3.4e38;
const COUNT: usize = 800;

/// Uniform rows times `scale`. One in `every` has `fill` in its first column.
#[derive(Clone, Copy, Debug)]
struct Input {
    columns: usize,
    k: usize,
    /// The share of values that are given. Below one, rows are sparse vectors.
    density: f64,
    scale: f64,
    fill: f64,
    every: usize,
}

const NARROW: Input =
    Input { columns: 2, k: 1000, density: 1.0, scale: 1.0, fill: FILL, every: COUNT };

impl Input {
    fn points(self, count: usize, seed: u64) -> Vec<Vec<f64>> {
        let mut random = Rng::with_seed(seed);
        let point = |index: usize| {
            let value =
                |_| if random.f64() < self.density { self.scale * random.f64() } else { 0.0 };
            let mut point: Vec<_> = (0..self.columns).map(value).collect();
            point[0] = if index.is_multiple_of(self.every) { self.fill } else { point[0] };
            point
        };
        (0..count).map(point).collect()
    }

    /// The f64 distances per row of a search as seeding makes it, and of each of two iterations.
    fn work(self) -> [f64; 3] {
        let mut given = Given::default();
        self.points(COUNT, 1).into_iter().for_each(|row| given.push(row, self.density < 1.0));
        let stops = [2, 3].map(|seed| centers_of(&self.points(self.k, seed), self.density < 0.1));
        let partition = given.load(Distance::Euclidean);
        let (space, open) = (
            space_of(Distance::Euclidean, &partition, &stops),
            partition.blocks()[0].open().unwrap(),
        );
        let (rows, isa, cancel) = (&open.rows(), Isa::best(), &Cancel::default());
        let expected = stops.each_ref().map(|stop| f64_labels(space.distance, rows, stop));
        let per_row = || F64_DISTANCES.take() as f64 / COUNT as f64;

        let (mut labels, scratch) = (vec![0; COUNT], &mut Scratch::default());
        prepare_search(space, &stops[0], isa, cancel)
            .unwrap()
            .label_all(rows, 0..COUNT, &mut labels, scratch)
            .unwrap();
        assert_eq!(labels, expected[0], "{self:?}");
        let seeding = per_row();

        let sample =
            &|most, visit: &mut dyn FnMut(&Rows, usize)| (0..most).for_each(|at| visit(rows, at));
        let workload = Workload {
            isa,
            rows: COUNT as u64,
            budget: &Budget::new(1 << 30),
            more_to_come: true,
            sample,
        };
        let (pruning, mut state) = (Pruning::choose(space, &stops[0], &workload).unwrap(), None);

        let [first, second] = [0, 1].map(|stop| {
            let step = pruning.step([&stops[0], &stops[stop]], isa, cancel).unwrap();
            assert_eq!(
                step.apply(rows, 0..COUNT, &mut state, scratch).unwrap().labels,
                expected[stop],
                "{self:?}"
            );
            per_row()
        });
        [seeding, first, second]
    }

    fn require_at_most(self, per_row: f64) {
        let work = self.work();
        assert!(work.iter().all(|&work| work <= per_row), "{work:?} per row for {self:?}");
    }
}

#[test]
fn one_outlier_leaves_the_other_rows_to_the_screens() {
    // Tiles with balls, Hamerly, quantized tiles, Yinyang, Elkan, and three kinds of sparse rows.
    let dense = [(2, 1000), (2, 4200), (32, 100), (8, 2000), (300, 100)].map(|(d, k)| (d, k, 1.0));
    for (columns, k, density) in
        dense.into_iter().chain([(32, 100, 0.6), (400, 100, 0.05), (400, 30, 0.05)])
    {
        for (scale, fill) in [(1.0, FILL), (1.0, -1e25), (1.0, 1e130), (1e-40, 1.0)] {
            // MLlib's test of a sparse row's precision does not bound its error at such a scale.
            if density == 0.6 && scale < 1.0 {
                continue;
            }
            // The index confirms each label in f64.
            Input { columns, k, density, scale, fill, every: 5000 }.require_at_most(1.5);
        }
    }
}

#[test]
fn many_outliers_take_a_few_buckets_each() {
    for every in [10, 3, 2] {
        for fill in [FILL, 1e20, -1e10] {
            Input { every, fill, ..NARROW }.require_at_most(100.0);
        }
    }
}

#[test]
fn centers_that_all_tie_take_two_buckets_at_most() {
    // The first step of k-means|| draws nothing but outliers.
    let centers = [centers_of(&Input { every: 1, ..NARROW }.points(1000, 1), false)];
    let mut given = Given::default();
    NARROW.points(COUNT, 2).into_iter().skip(1).for_each(|row| given.push(row, false));
    let (partition, cancel) = (given.load(Distance::Euclidean), Cancel::default());
    let (space, open) = (
        space_of(Distance::Euclidean, &partition, &centers),
        partition.blocks()[0].open().unwrap(),
    );
    let (search, mut labels) =
        (prepare_search(space, &centers[0], Isa::best(), &cancel).unwrap(), [1; COUNT - 1]);
    search.label_all(&open.rows(), 0..COUNT - 1, &mut labels, &mut Scratch::default()).unwrap();
    assert_eq!(labels, [0; COUNT - 1]);
    assert!(F64_DISTANCES.take() <= 96 * COUNT);
}

#[test]
fn a_large_value_among_sparse_rows_does_not_blunt_the_screen() {
    // It is too small to be an outlier, but an error bound from the largest norm would span the
    // gaps.
    Input { columns: 1000, k: 40, density: 0.3, scale: 1.0, fill: 3e7, every: 5000 }
        .require_at_most(5.0);
}

#[test]
fn the_table_settles_most_sparse_rows() {
    let [index_alone, first, second] =
        Input { columns: 400, k: 100, density: 0.05, every: 5000, ..NARROW }.work();
    assert!(index_alone >= 1.0 && first.max(second) < 0.1, "{index_alone}, {first}, {second}");
}
