//! A tree's bits depend neither on what a worker remembers, nor on how its rows are spread.

use std::sync::Arc;

use firesteel_bisecting::{Bisection, Distance, Growth, Node, Worker};
use firesteel_blocks::{Batch, Budget, DENSE_ROW, Partition, PartitionBuilder, Row, Store, Values};
use firesteel_nearest::Point;
use firesteel_numerics::random::JavaRandom;
use firesteel_numerics::simd::Isa;
use firesteel_rounds::{Cancel, Host, Plan, Total};
use firesteel_scan::{InputStats, LocalRows};

const ROWS: usize = 1500;

struct Input {
    budget: Arc<Budget>,
    distance: Distance,
    partitions: Vec<Arc<Partition>>,
}

impl Input {
    fn new(distance: Distance, values: &[f64]) -> Self {
        Self::stored(distance, values, false)
    }

    fn stored(distance: Distance, values: &[f64], is_sparse: bool) -> Self {
        let (budget, columns) = (Budget::new(1 << 30), values.len() / ROWS);
        let parts = values.chunks(ROWS / 3 * columns).zip(0..).map(|(values, index)| {
            let store = Store::new(budget.clone(), vec![], false);
            let mut builder =
                PartitionBuilder::new(store, index, distance == Distance::Cosine, Isa::best());
            let (mut entries, mut indices, mut values) =
                (vec![DENSE_ROW; ROWS / 3], vec![], values.to_vec());
            if is_sparse {
                let given = |row: &[f64]| {
                    Vec::from_iter((0..columns as i32).filter(|&at| row[at as usize] != 0.0))
                };
                entries = values.chunks(columns).map(|row| given(row).len() as i32).collect();
                indices = values.chunks(columns).flat_map(given).collect();
                values.retain(|&x| x != 0.0);
            }
            let (entries, values, indices) = (&entries, Values::F64(&values), &indices);
            builder.push(Batch { columns, entries, values, indices, weights: None }).unwrap();
            builder.finish()
        });
        Self { partitions: parts.collect(), budget, distance }
    }

    fn workers(&self, partitions_each: usize, isa: Isa) -> Vec<Worker> {
        let rows = |own| LocalRows::new(self.budget.clone(), own, isa).unwrap();
        self.partitions.chunks(partitions_each).map(|own| Worker::from(rows(own))).collect()
    }

    /// Grows three levels and counts their rows. `before_round` may replace the workers.
    fn grow(&self, workers: &mut Vec<Worker>, before_round: impl Fn(&mut Vec<Worker>)) -> Growth {
        let cancel = &Cancel::default();
        let mut finish = |mut plan: Bisection| {
            while !plan.is_done() {
                before_round(workers);
                let (sent, mut total) = (plan.save().unwrap(), Total::default());
                for worker in workers.iter_mut() {
                    let answer = Bisection::load(&sent).unwrap().answer(worker, cancel).unwrap();
                    total.add(&answer.encode().unwrap()).unwrap();
                }
                plan.advance(total.take().unwrap(), Host::alone(Isa::best(), cancel)).unwrap();
            }
            plan
        };
        let input = InputStats::of(self.partitions.iter().map(|it| it.stats())).unwrap();
        let mut tree = Growth::new(64, self.distance, 1, input).unwrap();
        tree.add(&finish(tree.root().unwrap())).unwrap();
        let mut divided = 0;
        for depth in 1..=3 {
            let parents = Vec::from_iter(divided..tree.nodes().len() as u32);
            divided = tree.nodes().len() as u32;
            let level = finish(tree.divide(&parents, 12, depth == 3).unwrap());
            tree.add(&level).unwrap();
        }
        tree
    }

    /// Counts the rows of each leaf by MLlib's expressions alone.
    fn count_by_descent(&self, nodes: &[Node]) -> Vec<i64> {
        let mut counts = vec![0; nodes.len()];
        for block in self.partitions.iter().flat_map(|it| it.blocks()) {
            let open = block.open().unwrap();
            for row in (0..block.row_count()).map(|index| Point::of(&open.rows(), index)) {
                let to = |&at: &usize| self.distance.between(row, nodes[at].center.point());
                let nearer_child = |&parent: &usize| {
                    let own =
                        (0..nodes.len()).filter(|&at| nodes[at].parent == Some(parent as u32));
                    own.min_by(|a, b| to(a).total_cmp(&to(b)))
                };
                counts[std::iter::successors(Some(0), nearer_child).last().unwrap()] += 1;
            }
        }
        counts
    }
}

#[test]
fn bounds_and_screens_change_no_bit() {
    // A grid has ties, an offset makes digits cancel, and squares of tiny values underflow.
    let shapes: [fn(f64) -> f64; 5] =
        [|x| x, |x| (x * 4.0).floor() + 1.0, |x| 1e7 + x, |x| 1e-165 * x, |x| 1e60 * x.powi(9)];
    for (seed, shape) in shapes.into_iter().enumerate() {
        for (distance, columns) in
            [(Distance::Euclidean, 2), (Distance::Euclidean, 43), (Distance::Cosine, 19)]
        {
            if distance == Distance::Cosine && shape(1.0) < 1e-100 {
                continue;
            }
            let mut random = JavaRandom::new(seed as i64);
            let input = Input::new(
                distance,
                &Vec::from_iter((0..ROWS * columns).map(|_| shape(random.unit()))),
            );
            let remembering = input.grow(&mut input.workers(3, Isa::best()), |_| {});
            assert_eq!(remembering.counts(), input.count_by_descent(remembering.nodes()));
            for isa in Isa::supported() {
                let forgetting = input.grow(&mut vec![], |all| *all = input.workers(1, isa));
                assert_eq!(forgetting.nodes(), remembering.nodes(), "{seed} {columns} {isa:?}");
            }
        }
    }
}

#[test]
fn sparse_rows_give_the_tree_of_dense_ones_from_tables_and_then_lists() {
    let (mut random, columns) = (JavaRandom::new(11), 200);
    let cell = |_| if random.unit() < 0.02 { 1.0 + random.unit() } else { 0.0 };
    let values = Vec::from_iter((0..ROWS * columns).map(cell));
    let [dense, sparse] = [false, true].map(|it| Input::stored(Distance::Euclidean, &values, it));
    let clusters = |tree: &Growth| {
        Vec::from_iter(
            tree.nodes().iter().map(|it| (it.size, it.center.to_dense(columns).unwrap())),
        )
    };
    let expected = dense.grow(&mut dense.workers(3, Isa::best()), |_| {});
    let remembering = sparse.grow(&mut sparse.workers(3, Isa::best()), |_| {});
    let forgetting = sparse.grow(&mut vec![], |all| *all = sparse.workers(1, Isa::best()));
    for tree in [remembering, forgetting] {
        assert!(clusters(&tree) == clusters(&expected) && tree.counts() == expected.counts());
        let is_listed = |at: usize| matches!(tree.nodes()[at].center.row(), Row::Sparse(..));
        assert_eq!([2, 3].map(is_listed), [false, true]);
    }
}

#[test]
fn most_rows_are_not_measured_again() {
    let mut random = JavaRandom::new(7);
    let input =
        Input::new(Distance::Euclidean, &Vec::from_iter((0..ROWS * 2).map(|_| random.unit())));
    let mut workers = input.workers(3, Isa::best());
    assert_eq!(input.grow(&mut workers, |_| {}).nodes().len(), 15);
    let (measured, passed) = workers[0].effort();
    assert!(measured < passed / 3, "{measured} of {passed}");
}
