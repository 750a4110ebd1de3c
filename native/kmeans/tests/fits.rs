//! Whole fits: against a plain Lloyd's algorithm, and against themselves under other conditions.

mod allocation;
mod balanced;
mod decoding;
mod hierarchical;
mod reuse;
mod silhouettes;
mod sparse_sums;
mod spills;
mod support;

use firesteel_blocks::Budget;
use firesteel_kmeans::{Distance, Error, Init, Isa, Params, Phase, Training};
use firesteel_rounds::{Cancel, Host, Plan};
use support::*;

const PARALLEL: Init = Init::Parallel { steps: 2 };

/// Between them these take every way of skipping centers, both kinds of sums, and coded rows.
fn scenarios() -> Vec<(Data, usize, Distance)> {
    let shapes = [
        (3000, 3, 1.0, 70),
        (900, 130, 1.0, 50),
        (700, 30, 0.3, 5),
        (1500, 200, 0.05, 4),
        (300, 3000, 0.02, 9),
        (300, 260, 1.0, 20),
        (500, 60, 1.0, 6),
        (600, 120, 0.06, 33),
    ];
    let mut scenarios = Vec::new();
    for (seed, (rows, columns, density, k)) in shapes.into_iter().enumerate() {
        for (turn, distance) in [Distance::Euclidean, Distance::Cosine].into_iter().enumerate() {
            scenarios.push((
                Data::blobs(seed as u64, rows, columns, density, (seed + turn) % 2 == 0),
                k,
                distance,
            ));
        }
    }
    for (columns, k) in [(130, 50), (60, 40)] {
        let mut data = Data::blobs(k as u64, 900, columns, 1.0, false);
        // Rows in clumps far apart are not rounded.
        data.rows.iter_mut().enumerate().for_each(|(at, row)| row[0] += 60.0 * (at % 7) as f64);
        scenarios.push((data, k, Distance::Euclidean));
    }
    for (columns, k, distance) in [(256, 30, Distance::Euclidean), (259, 7, Distance::Cosine)] {
        scenarios.push((Data::blobs(k as u64, 500, columns, 1.0, true).in_steps(), k, distance));
    }
    scenarios
}

/// Each scenario with MLlib's seeding, and with the hierarchical one.
fn seeded_scenarios() -> impl Iterator<Item = (Data, Params)> {
    scenarios().into_iter().flat_map(|(data, k, distance)| {
        [PARALLEL, Init::Hierarchical].map(|init| (data.clone(), params(k, distance, init)))
    })
}

fn unit(row: &[f64]) -> Vec<f64> {
    let norm = row.iter().map(|x| x * x).sum::<f64>().sqrt();
    row.iter().map(|x| x / norm).collect()
}

fn plain_distance(distance: Distance, a: &[f64], b: &[f64]) -> f64 {
    match distance {
        Distance::Cosine => 1.0 - unit(a).iter().zip(unit(b)).map(|(x, y)| x * y).sum::<f64>(),
        Distance::Euclidean => a.iter().zip(b).map(|(x, y)| (x - y) * (x - y)).sum(),
    }
}

fn plain_labels(data: &Data, distance: Distance, centers: &[Vec<f64>]) -> Vec<usize> {
    let label = |row: &Vec<f64>| {
        let costs = centers.iter().map(|center| plain_distance(distance, row, center));
        costs.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).unwrap().0
    };
    data.rows.iter().map(label).collect()
}

/// The textbook iteration. Returns the cost and the sizes before the centers move.
fn plain_iteration(data: &Data, distance: Distance, centers: &mut [Vec<f64>]) -> (f64, Vec<u64>) {
    let cosine = distance == Distance::Cosine;
    let prepare = |row: &Vec<f64>| if cosine { unit(row) } else { row.clone() };
    let labels = plain_labels(data, distance, centers);
    let mut clusters = vec![(0.0, vec![0.0; centers[0].len()]); centers.len()];
    let (mut cost, mut sizes) = (0.0, vec![0; centers.len()]);
    for (index, row) in data.rows.iter().map(prepare).enumerate() {
        let weight = data.weights.as_ref().map_or(1.0, |weights| weights[index]);
        let label = labels[index];
        cost += weight * plain_distance(distance, &row, &centers[label]);
        sizes[label] += 1;
        clusters[label].0 += weight;
        clusters[label].1.iter_mut().zip(&row).for_each(|(sum, x)| *sum += weight * x);
    }
    for (center, (weight, sum)) in
        centers.iter_mut().zip(clusters).filter(|(_, cluster)| cluster.0 > 0.0)
    {
        *center = prepare(&sum.iter().map(|x| x / weight).collect());
    }
    (cost, sizes)
}

#[test]
fn the_pruned_algorithm_follows_the_plain_one() {
    for (data, k, distance) in scenarios() {
        let mut expected = data.rows[..k].to_vec();
        let training = fit(&data, &params(k, distance, Init::Given(expected.clone()))).unwrap();
        assert!(training.history().len() > 1);
        let mut before = vec![usize::MAX; data.rows.len()];
        for iteration in training.history() {
            let after = plain_labels(&data, distance, &expected);
            let moved = before.iter().zip(&after).filter(|(old, new)| old != new).count();
            assert_eq!(iteration.moved_rows, Some(moved as u64));
            before = after;
            let (cost, _) = plain_iteration(&data, distance, &mut expected);
            assert!(
                (iteration.cost / cost - 1.0).abs() < 1e-11,
                "{} is not {cost}",
                iteration.cost
            );
        }
        for (ours, plain) in centers(&training).concat().into_iter().zip(expected.concat()) {
            // The plain sums round, which shows in the far clumps.
            let tolerance = 1e-13_f64.max(1e-14 * plain.abs());
            assert!((ours - plain).abs() < tolerance, "{ours} is not {plain}");
        }
        assert_eq!(
            training.model().unwrap().sizes,
            plain_iteration(&data, distance, &mut expected).1
        );
    }
}

#[test]
fn cutting_spans_into_pieces_for_many_threads_changes_no_bit() {
    for (columns, k) in [(3, 70), (40, 50), (128, 520)] {
        let (data, params) = (
            Data::blobs(1, 20_000.min(600_000 / columns), columns, 1.0, true),
            params(k, Distance::Euclidean, PARALLEL),
        );
        let budget = Budget::new(1 << 30);
        let partitions = load(&data.batches(2, 10_000), &budget, params.distance).unwrap();
        let [one, many] = [1, 64].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let worker = new_worker(&budget, &partitions, Isa::best());
            pool.install(|| complete(plan(&params, &partitions)?, &mut [worker])).unwrap()
        });
        assert_eq!(
            (one.model(), one.history(), one.scores()),
            (many.model(), many.history(), many.scores())
        );
    }
}

#[test]
fn workers_threads_instruction_sets_and_spills_change_no_bit() {
    for (data, params) in seeded_scenarios() {
        let reference = fit(&data, &params).unwrap();
        for (turn, isa) in Isa::supported().into_iter().enumerate() {
            // The rows spill at once, and `hog` leaves room to cache no labels, or for a few.
            let budget = Budget::new(1);
            let partitions = data.load(&budget, params.distance);
            budget.set_limit(1 << 30);
            let hog = budget.try_cache(((1u64 << 30) as f64 * 0.4) as u64 - 6000 * turn as u64);
            assert!(hog.is_some());
            let worker = |share: &[_]| new_worker(&budget, share, isa);
            let mut workers: Vec<_> = partitions.chunks(1 + turn).map(worker).collect();
            let pool = rayon::ThreadPoolBuilder::new().num_threads(3 - turn).build().unwrap();
            let other = pool
                .install(|| complete_on(isa, plan(&params, &partitions)?, &mut workers))
                .unwrap();
            assert_eq!(other.model(), reference.model());
            assert_eq!(other.scores().unwrap(), reference.scores().unwrap());
            for (ours, known) in other.history().iter().zip(reference.history()) {
                assert!(ours.moved_rows.is_none() || ours == known);
            }
            drop((hog, workers));
            assert_eq!(budget.used(), 0);
        }
    }
}

#[test]
fn any_saved_round_resumes_on_new_or_used_workers() {
    for (data, params) in seeded_scenarios() {
        let (budget, cancel) = (Budget::new(1 << 30), Cancel::default());
        let partitions = data.load(&budget, params.distance);
        let worker = |share: &[_]| new_worker(&budget, share, Isa::best());
        let mut training = plan(&Params { max_iterations: 3, ..params }, &partitions).unwrap();
        let (mut whole, mut used, mut saved) =
            (worker(&partitions), worker(&partitions[..2]), Vec::new());
        while !training.is_done() {
            saved.push(training.save().unwrap());
            training
                .advance(
                    training.answer(&mut whole, &cancel).unwrap(),
                    Host::alone(Isa::best(), &cancel),
                )
                .unwrap();
        }
        for bytes in saved {
            let resumed = Training::load(&bytes).unwrap();
            resumed.answer(&mut used, &cancel).unwrap();
            let mut workers = [used, worker(&partitions[2..])];
            let other = complete(resumed.clone(), &mut workers).unwrap();
            assert_eq!(other.model(), training.model());
            assert_eq!(other.history(), training.history());
            assert_eq!(other.scores().unwrap(), training.scores().unwrap());
            [used, _] = workers;
            resumed.answer(&mut used, &cancel).unwrap();
        }
    }
}

#[test]
fn seeding_settles_near_ties_between_steps_as_a_fresh_search_does() {
    // Tenths tie often, and each order of summing rounds them differently.
    let mut random = Random(3);
    let row = |_| (0..12).map(|_| random.below(3) as f64 / 10.0 + 0.1).collect();
    let data = Data { rows: (0..3000).map(row).collect(), ..Data::default() };
    let params = params(10, Distance::Euclidean, Init::Parallel { steps: 3 });
    let (budget, cancel) = (Budget::new(1 << 32), Cancel::default());
    let partitions = data.load(&budget, params.distance);
    let worker = || new_worker(&budget, &partitions, Isa::best());
    let (mut training, mut carrying) = (plan(&params, &partitions).unwrap(), worker());
    while training.phase() == Phase::Seeding {
        let [carried, fresh] =
            [&mut carrying, &mut worker()].map(|worker| training.answer(worker, &cancel).unwrap());
        assert_eq!(carried.sums, fresh.sums);
        training.advance(carried, Host::alone(Isa::best(), &cancel)).unwrap();
    }
}

#[test]
fn a_cancelled_round_says_so_and_spoils_nothing() {
    let (data, params) =
        (Data::blobs(1, 500, 4, 1.0, false), params(6, Distance::Euclidean, PARALLEL));
    let (budget, cancelled) = (Budget::new(1 << 30), Cancel::default());
    cancelled.cancel();
    let partitions = data.load(&budget, params.distance);
    let mut training = plan(&params, &partitions).unwrap();
    let mut worker = new_worker(&budget, &partitions, Isa::best());
    while !training.is_done() {
        let error = training.answer(&mut worker, &cancelled).unwrap_err();
        assert_eq!(error.to_string(), "the fit was cancelled");
        training
            .advance(
                training.answer(&mut worker, &Cancel::default()).unwrap(),
                Host::alone(Isa::best(), &Cancel::default()),
            )
            .unwrap();
    }
    assert_eq!(training.model(), fit(&data, &params).unwrap().model());
}

#[test]
fn a_center_is_as_accurate_as_its_own_rows_allow() {
    let data = Data::column([1e-30, 3e-30, 2e30, 3e30]);
    // The small rows share a cluster with a huge one first.
    let start = Init::Given(vec![vec![-1e29], vec![2.2e30]]);
    let moved_on = Data::column([1e-30, 3e-30, 1e30, 1.1e30, 1.1e30]);
    assert_eq!(
        centers(&fit(&moved_on, &params(2, Distance::Euclidean, start)).unwrap())[0],
        [(1e-30 + 3e-30) * 0.5]
    );
    let start = Init::Given(vec![vec![0.0], vec![4e-30], vec![1.5e30]]);
    assert_eq!(
        centers(&fit(&data, &params(3, Distance::Euclidean, start)).unwrap()),
        [[1e-30], [3e-30], [(2e30 + 3e30) * 0.5]]
    );
}

#[test]
fn a_cosine_center_has_length_one_though_its_rows_all_but_cancel() {
    let rows = [[1.0, 0.0, 2.7e-162], [-1.0, 0.0, 2.7e-162], [0.0, 1.0, 0.9], [0.0, 1.0, -1.0]];
    let data = Data { rows: rows.map(Vec::from).into(), ..Data::default() };
    let start = Init::Given(vec![vec![0.0, 0.0, 1.0], vec![0.0, 1.0, 0.0]]);
    let once = Params { max_iterations: 1, ..params(2, Distance::Cosine, start) };
    assert!((centers(&fit(&data, &once).unwrap())[0][2] - 1.0).abs() < 1e-15);
}

#[test]
fn small_cases_have_their_known_results() {
    let euclidean = |k, init| params(k, Distance::Euclidean, init);
    let three_values =
        fit(&Data::column([1.0, 5.0, 9.0].repeat(100)), &euclidean(5, PARALLEL)).unwrap();
    let model = three_values.model().unwrap();
    assert_eq!(
        (model.centers.len(), model.cost, model.sizes),
        (3, 0.0, &[100, 100, 100, 0, 0][..])
    );

    let identical = fit(&Data::column([3.0; 1000]), &euclidean(4, Init::Random)).unwrap();
    assert_eq!((centers(&identical), identical.history().len()), (vec![vec![3.0]], 1));

    let far = fit(&Data::column([0.0, 1.0, 10.0, 11.0].map(|x| x + 1e12)), &euclidean(2, PARALLEL));
    assert_eq!(far.unwrap().model().unwrap().cost, 1.0);

    let start = Init::Given(vec![vec![0.0], vec![12.0], vec![500.0]]);
    let idle = fit(&Data::column([0.0, 2.0, 10.0, 12.0]), &euclidean(3, start)).unwrap();
    assert_eq!(centers(&idle), [[1.0], [11.0], [500.0]]);
}

#[test]
fn impossible_fits_are_refused_by_name() {
    let refusal =
        |data: &Data, k, init| fit(data, &params(k, Distance::Euclidean, init)).err().unwrap();
    let (line, wide) = (Data::column([1.0, 2.0]), Data::blobs(1, 5, 300, 1.0, false));
    let ragged = Data { rows: vec![vec![1.0], vec![1.0, 2.0]], ..Data::default() };
    let given =
        |centers: &[&[f64]]| Init::Given(centers.iter().map(|center| center.to_vec()).collect());
    assert!(matches!(refusal(&Data::default(), 2, PARALLEL), Error::NoRows));
    assert!(refusal(&ragged, 2, PARALLEL).to_string().ends_with("2 columns and earlier ones 1"));
    assert!(matches!(refusal(&line, (1 << 20) + 1, PARALLEL), Error::KOutOfRange(_)));
    assert!(matches!(refusal(&wide, 1 << 20, PARALLEL), Error::TooManyCells { .. }));
    assert!(matches!(refusal(&Data::column([1e200]), 2, PARALLEL), Error::Overflow { .. }));
    assert!(matches!(refusal(&line, 2, given(&[&[1.0]])), Error::InitialCount { .. }));
    assert!(matches!(
        refusal(&line, 2, given(&[&[1.0], &[]])),
        Error::InitialLength { center: 1, .. }
    ));
    assert!(matches!(refusal(&line, 2, given(&[&[1.0], &[f64::NAN]])), Error::InitialNotFinite(1)));
}

#[test]
fn rows_too_wide_for_the_screen_follow_the_plain_algorithm() {
    let data = Data::blobs(2, 6, (1 << 17) + 1, 1.0, false);
    let mut expected = data.rows[..2].to_vec();
    let training =
        fit(&data, &params(2, Distance::Euclidean, Init::Given(expected.clone()))).unwrap();
    let plain = training
        .history()
        .iter()
        .map(|_| plain_iteration(&data, Distance::Euclidean, &mut expected));
    let ((cost, sizes), model) = (plain.last().unwrap(), training.model().unwrap());
    assert!((model.cost / cost - 1.0).abs() < 1e-11);
    assert_eq!(model.sizes, sizes);
}
