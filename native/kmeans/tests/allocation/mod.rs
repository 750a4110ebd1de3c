//! Refuses the large allocations of whole fits, one place in the code after another.
//!
//! One that cannot fail aborts this program. `RUST_BACKTRACE=1` shows where it is.

pub mod allocator;

use firesteel_blocks::Budget;
use firesteel_kmeans::{Distance, Error, Init, Isa, Params, Training, Worker};
use firesteel_rounds::{Cancel, Host, Plan, Total};
use firesteel_scan::LocalRows;

use crate::support::*;
use allocator::{Sites, refusing_one};

/// A fit as the driver exchange runs it, on two workers, from loading the rows on.
fn exchange(batches: &[Vec<OwnedBatch>], params: Params, spills: bool) -> Result<Training, Error> {
    let (budget, cancel) = (Budget::new(if spills { 1 } else { 1 << 32 }), Cancel::default());
    let partitions = load(batches, &budget, params.distance)?;
    budget.set_limit(1 << 32);
    let stats = [0, 1].map(|at| partitions[at].stats().clone());
    let mut training = Training::new(params, &stats)?.with_silhouette()?;
    let worker = |at| LocalRows::new(budget.clone(), &partitions[at..=at], Isa::best());
    let mut workers = [Worker::new(worker(0)?), Worker::new(worker(1)?)];
    while !training.is_done() {
        let (sent, mut total) = (Training::load(&training.save()?)?, Total::default());
        // Only a plan that has not been saved asks for the changes to sparse sums.
        let asked = if training.history().len() == 1 { &training } else { &sent };
        for worker in &mut workers {
            total.add(&asked.answer(worker, &cancel)?.encode()?)?;
        }
        training.advance(total.take()?, Host::alone(Isa::best(), &cancel))?;
    }
    Ok(Training::load(&training.save()?)?)
}

#[test]
fn every_large_allocation_may_fail() {
    let mut scenarios = crate::scenarios();
    for (turn, (rows, columns, density, k)) in [
        (4400, 2, 1.0, 300),
        (900, 24, 1.0, 600),
        (800, 260, 1.0, 270),
        (2200, 40, 0.02, 300),
        (900, 700, 0.004, 300),
        (2200, 300, 0.02, 2),
        (40, 1100, 1.0, 3),
    ]
    .into_iter()
    .enumerate()
    {
        let distance = [Distance::Euclidean, Distance::Cosine][turn % 2];
        scenarios.push((Data::blobs(1, rows, columns, density, turn % 3 == 0), k, distance));
    }
    scenarios.push((Data::blobs(2, 4, (1 << 17) + 1, 1.0, false), 2, Distance::Euclidean));

    let mut refused = Sites::new();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    for (turn, (data, k, distance)) in scenarios.into_iter().enumerate() {
        let batches = data.batches(2, usize::MAX);
        let inits = [Init::Random, Init::Given(data.rows[..k].to_vec()), Init::Hierarchical];
        for init in [crate::PARALLEL, inits[turn % 3].clone()] {
            let params = Params { max_iterations: 3, ..params(k, distance, init) };
            let fit = |params| exchange(&batches, params, turn % 5 == 0);
            pool.install(|| {
                let expected = fit(params.clone()).unwrap();
                loop {
                    let params = params.clone();
                    let (outcome, has_refused) = refusing_one(&mut refused, || fit(params));
                    match outcome {
                        // A cache that only saves time may do without its memory.
                        Ok(training) => assert_eq!(training.model(), expected.model()),
                        Err(error) => {
                            assert!(has_refused && error.to_string().contains("native memory"))
                        }
                    }
                    if !has_refused {
                        break;
                    }
                }
            });
        }
    }
    assert!(refused.len() > 200, "only {} sites were reached", refused.len());
}
