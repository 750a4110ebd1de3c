//! When sparse sums travel as changes, and that the model never shows it.

use std::sync::Arc;

use firesteel_blocks::{Budget, Partition, Reservation};
use firesteel_kmeans::{Distance, Init, Isa, Training, Worker};
use firesteel_rounds::{Cancel, Host, Plan};

use crate::support::*;

/// A fit on two workers, after its second iteration.
struct Fit {
    partitions: Vec<Arc<Partition>>,
    workers: Vec<Worker>,
    training: Training,
    expected: Training,
    whole_bytes: usize,
}

impl Fit {
    fn new() -> Self {
        let data = Data::blobs(5, 3000, 4000, 0.002, true);
        let params = params(40, Distance::Cosine, Init::Given(data.rows[..40].to_vec()));
        let budget = Budget::new(1 << 30);
        let partitions = data.load(&budget, params.distance);
        let worker = |share: &[_]| new_worker(&budget, share, Isa::best());
        let workers = partitions.chunks(3).map(worker).collect();
        let (training, expected) = (plan(&params, &partitions), fit(&data, &params));
        let (training, expected) = (training.unwrap(), expected.unwrap());
        let mut fit = Self { partitions, workers, training, expected, whole_bytes: 0 };
        fit.whole_bytes = fit.answer_by(&fit.training.clone());
        fit.round();
        fit
    }

    /// Advances on the answers to `asked`, and returns the bytes of their lists.
    fn answer_by(&mut self, asked: &Training) -> usize {
        let cancel = Cancel::default();
        let total = merge(self.workers.iter_mut().map(|it| asked.answer(it, &cancel).unwrap()));
        let bytes = total.records.len();
        self.training.advance(total, Host::alone(Isa::best(), &cancel)).unwrap();
        bytes
    }

    /// Runs a round, and returns the number of iterations so far and whether only changes
    /// travelled.
    fn round(&mut self) -> (usize, bool) {
        let bytes = self.answer_by(&self.training.clone());
        (self.training.history().len(), bytes < self.whole_bytes / 2)
    }

    /// Replaces a worker by one with `room` bytes for caches, until the result is dropped.
    fn limit_a_worker(&mut self, room: u64) -> Reservation {
        let budget = Budget::new(1 << 30);
        self.workers[1] = new_worker(&budget, &self.partitions[3..], Isa::best());
        budget.try_cache(budget.room_for_caches() - room).unwrap()
    }

    fn ends_as_expected(mut self) {
        let done = complete(self.training, &mut self.workers).unwrap();
        assert_eq!(done.model(), self.expected.model());
    }
}

#[test]
fn a_worker_that_loses_its_labels_makes_one_round_repeat() {
    let mut fit = Fit::new();
    assert_eq!(fit.round(), (3, true));
    let _no_room = fit.limit_a_worker(0);
    assert_eq!(fit.round().0, 3);
    assert_eq!([fit.round(), fit.round()], [(4, false), (5, false)]);
    fit.ends_as_expected();
}

#[test]
fn the_total_is_kept_only_while_the_budget_has_room() {
    let mut fit = Fit::new();
    let room_for_labels_alone = fit.limit_a_worker(10_000);
    assert_eq!([fit.round(), fit.round()], [(3, true), (4, false)]);
    drop(room_for_labels_alone);
    assert_eq!([fit.round(), fit.round()], [(5, false), (6, true)]);
    fit.ends_as_expected();
}

#[test]
fn a_saved_plan_asks_for_whole_sums_which_replace_the_total() {
    let mut fit = Fit::new();
    let saved = fit.training.save().unwrap();
    assert!(fit.answer_by(&Training::load(&saved).unwrap()) > fit.whole_bytes / 2);
    assert_eq!(fit.round(), (4, true));
    fit.ends_as_expected();
}
