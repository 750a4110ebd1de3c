//! An executor keeps one worker for all the plans on a load: restarts, other k, older checkpoints.

use firesteel_blocks::Budget;
use firesteel_kmeans::{Distance, Init, Isa, Params, Training};
use firesteel_rounds::{Cancel, Host, Plan};

use crate::support::*;

#[test]
fn what_a_worker_remembers_of_one_plan_never_changes_another() {
    let (mut random, cancel) = (Random(5), Cancel::default());
    for (data, k, distance) in crate::scenarios() {
        let budget = Budget::new(1 << 30);
        let partitions = data.load(&budget, Distance::Cosine);
        let workers =
            || [&partitions[..2], &partitions[2..]].map(|it| new_worker(&budget, it, Isa::best()));
        // The first four have one shape, so only their centers tell them apart.
        let plans = [
            params(k, distance, crate::PARALLEL),
            Params { seed: 8, ..params(k, distance, crate::PARALLEL) },
            params(k, distance, Init::Random),
            params(k, distance, Init::Given(data.rows[..k].to_vec())),
            params(k - 1, Distance::Euclidean, Init::Random),
        ]
        .map(|params| plan(&Params { max_iterations: 4, ..params }, &partitions).unwrap());
        let expected = plans.clone().map(|plan| complete(plan, &mut workers()).unwrap());

        let (mut workers, mut plans) = (workers(), plans);
        let mut checkpoints = plans.each_ref().map(|plan| plan.save().unwrap());
        let mut current = 0;
        while !plans.iter().all(Training::is_done) {
            match random.below(12) {
                0 if !plans[current].is_done() => {
                    plans[current] = Training::load(&checkpoints[current]).unwrap();
                }
                1..=5 => current = random.below(plans.len()),
                // One worker's answer is thrown away, as when a round fails elsewhere.
                6 => drop(plans[current].answer(&mut workers[random.below(2)], &cancel).unwrap()),
                _ => {
                    let answers = workers.iter_mut().map(|it| plans[current].answer(it, &cancel));
                    let total = merge(answers.map(Result::unwrap));
                    plans[current].advance(total, Host::alone(Isa::best(), &cancel)).unwrap();
                    if random.below(2) == 0 {
                        checkpoints[current] = plans[current].save().unwrap();
                    }
                }
            }
        }
        for (plan, expected) in plans.iter().zip(&expected) {
            assert_eq!(plan.model(), expected.model());
            assert_eq!(plan.history(), expected.history());
            assert_eq!(plan.silhouette(), expected.silhouette());
        }
    }
}
