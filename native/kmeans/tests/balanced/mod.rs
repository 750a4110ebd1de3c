//! Balanced k-means has no oracle, so these check what it promises. Their k needs both levels.

use firesteel_blocks::Budget;
use firesteel_kmeans::{Distance, Init, Isa, Params, Training};
use firesteel_rounds::{Cancel, Host, Plan};

use crate::support::*;

const K: usize = 300;

fn balanced(distance: Distance, rows_per_center: u32) -> Params {
    Params { max_iterations: 4, ..params(K, distance, Init::Balanced { rows_per_center }) }
}

/// Dense rows, rows that are summed as sparse lists, and weighted ones, for each distance.
fn scenarios() -> impl Iterator<Item = (Data, Distance)> {
    let shapes = [(40, 1.0, false), (500, 0.01, false), (6, 1.0, true)];
    shapes.into_iter().flat_map(|(columns, density, weighted)| {
        let data = Data::blobs(1, 4500, columns, density, weighted);
        [Distance::Euclidean, Distance::Cosine].map(|distance| (data.clone(), distance))
    })
}

/// Returns the true cost, and the imbalance of the clusters' weights.
fn measure(data: &Data, distance: Distance, training: &Training) -> (f64, f64) {
    let (centers, mut weights) = (centers(training), vec![0.0; K]);
    let exact = Params { max_iterations: 1, ..params(K, distance, Init::Given(centers.clone())) };
    let cost = fit(data, &exact).unwrap().history()[0].cost;
    for (at, label) in crate::plain_labels(data, distance, &centers).into_iter().enumerate() {
        weights[label] += data.weights.as_ref().map_or(1.0, |weights| weights[at]);
    }
    (cost, imbalance(weights))
}

#[test]
fn clusters_are_even_and_cost_little_more_than_exact_ones() {
    for (data, distance) in scenarios().filter(|(data, _)| !data.as_sparse) {
        let training = fit(&data, &balanced(distance, 256)).unwrap();
        let exact = fit(&data, &params(K, distance, crate::PARALLEL)).unwrap();
        let [(cost, uneven), (least, _)] =
            [&training, &exact].map(|it| measure(&data, distance, it));
        assert!(uneven < 1.25 && cost < 1.1 * least, "{uneven}, and {cost} against {least}");
        let model = training.model().unwrap();
        assert!((cost..1.1 * cost).contains(&(1.0001 * model.cost)), "{} for {cost}", model.cost);
        assert_eq!((model.sizes.iter().sum::<u64>(), model.iterations), (4500, 4));
    }
}

#[test]
fn crowded_rows_get_as_many_centers_as_scattered_ones() {
    let mut data = Data::blobs(1, 9000, 8, 1.0, false);
    data.rows[..4500].iter_mut().flatten().for_each(|x| *x = *x / 100.0 + 10.0);
    let found = centers(&fit(&data, &balanced(Distance::Euclidean, 20)).unwrap());
    let crowded = found.iter().filter(|center| center[0] > 5.0).count();
    assert!(found.len() == K && crowded.abs_diff(K / 2) < K / 10, "{crowded} of {}", found.len());
}

#[test]
fn copies_of_a_row_share_one_center() {
    let mut data = Data::blobs(1, 6000, 8, 1.0, false);
    data.rows.extend(vec![data.rows[0].clone(); 3000]);
    let training = fit(&data, &balanced(Distance::Euclidean, 256)).unwrap();
    let mut sizes = training.model().unwrap().sizes.to_vec();
    sizes.sort_unstable();
    assert!(sizes.pop().unwrap() > 3000 && sizes[0] > 0, "{sizes:?}");
    assert!(imbalance(sizes.iter().map(|&size| size as f64).collect()) < 1.25);
}

#[test]
fn a_sample_grows_until_it_has_enough_rows_with_weight() {
    let mut data = Data::column((0..20_000).map(|at| f64::from(at) + 100.0));
    data.weights = Some((0..20_000).map(|at| f64::from(at % 2000 == 0)).collect());
    let params = Params { k: 8, ..balanced(Distance::Euclidean, 1) };
    let found = centers(&fit(&data, &params).unwrap()).concat();
    assert!(found.len() == 8 && found.iter().all(|&center| center >= 100.0), "{found:?}");
    data.weights = Some(vec![0.0; 20_000]);
    assert!(fit(&data, &params).err().unwrap().to_string().contains("All weights are zero"));
}

#[test]
fn rare_distinct_rows_get_all_centers_in_both_levels() {
    let rare = Data::blobs(1, 400, 4, 1.0, false);
    let mut data = Data { rows: vec![vec![0.0; 4]; 400_000], ..rare.clone() };
    data.rows.iter_mut().step_by(1000).zip(rare.rows).for_each(|(row, rare)| *row = rare);
    let params = Params { k: 350, ..balanced(Distance::Euclidean, 256) };
    assert_eq!(centers(&fit(&data, &params).unwrap()).len(), 350);
}

#[test]
fn a_few_heavy_rows_are_shared_out_evenly() {
    let mut data = Data::blobs(1, 100_000, 4, 1.0, false);
    data.rows.iter_mut().step_by(250).flatten().for_each(|x| *x = *x / 10.0 + 3.0);
    data.weights = Some((0..100_000).map(|at| if at % 250 == 0 { 1e4 } else { 1.0 }).collect());
    let params = Params { k: 30, ..balanced(Distance::Euclidean, 256) };
    let (found, mut weights) = (centers(&fit(&data, &params).unwrap()), vec![0.0; 30]);
    for (at, label) in crate::plain_labels(&data, params.distance, &found).into_iter().enumerate() {
        weights[label] += data.weights.as_ref().unwrap()[at];
    }
    let uneven = imbalance(weights);
    assert!(uneven < 1.3, "{uneven}");
}

#[test]
fn each_of_at_most_k_distinct_rows_gets_a_center() {
    for distinct in [1, 2, 200, K - 1, K] {
        let data = Data::column((0..3 * distinct).map(|at| (at % distinct) as f64 + 1e6));
        let mut found = centers(&fit(&data, &balanced(Distance::Euclidean, 256)).unwrap()).concat();
        found.sort_by(f64::total_cmp);
        assert!(found == data.rows[..distinct].concat(), "{} centers for {distinct}", found.len());
    }
}

#[test]
fn rounded_means_do_not_make_copies_look_different() {
    for distinct in [99, 499] {
        let mut data = Data::blobs(1, distinct, 16, 1.0, false);
        data.rows = data.rows.iter().cycle().take(20_000).cloned().collect();
        let params = Params { k: distinct + 1, ..balanced(Distance::Euclidean, 256) };
        let training = fit(&data, &params).unwrap();
        let model = training.model().unwrap();
        assert_eq!((model.centers.len(), model.cost), (distinct, 0.0));
    }
}

#[test]
fn workers_spills_and_cancelled_or_resumed_rounds_change_no_bit() {
    let (cancel, cancelled) = (Cancel::default(), Cancel::default());
    cancelled.cancel();
    let isas = Isa::supported().into_iter().rev().cycle();
    for ((data, distance), isa) in scenarios().zip(isas) {
        let params = balanced(distance, 10);
        let expected = fit(&data, &params).unwrap();
        assert_eq!(expected.model().unwrap().centers.len(), K);

        let budget = Budget::new(1);
        let partitions = data.load(&budget, distance);
        budget.set_limit(1 << 30);
        let mut training = plan(&params, &partitions).unwrap();
        let mut kept = new_worker(&budget, &partitions[..2], isa);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
        pool.install(|| {
            while !training.is_done() {
                training = Training::load(&training.save().unwrap()).unwrap();
                let error = training.answer(&mut kept, &cancelled).unwrap_err();
                assert_eq!(error.to_string(), "the fit was cancelled");
                let workers = [&mut new_worker(&budget, &partitions[2..], isa), &mut kept];
                let answers = workers.map(|worker| training.answer(worker, &cancel).unwrap());
                training.advance(merge(answers.into_iter()), Host::alone(isa, &cancel)).unwrap();
            }
        });
        assert_eq!((training.model(), training.history()), (expected.model(), expected.history()));
        drop(kept);
        assert_eq!(budget.used(), 0);
    }
}
