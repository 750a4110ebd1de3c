//! The hierarchical seeding has no oracle, so these check what it promises.

use firesteel_kmeans::{Distance, Init, Params};

use crate::support::*;

fn start(data: &Data, k: usize, distance: Distance, init: Init) -> Vec<Vec<f64>> {
    centers(&fit(data, &Params { max_iterations: 0, ..params(k, distance, init) }).unwrap())
}

fn cost(data: &Data, distance: Distance, centers: &[Vec<f64>]) -> f64 {
    crate::plain_iteration(data, distance, &mut centers.to_vec()).0
}

#[test]
fn it_finds_k_centers_that_cost_about_as_little_as_a_whole_fit() {
    for (data, k, distance) in crate::scenarios() {
        let found = start(&data, k, distance, Init::Hierarchical);
        assert_eq!(found.len(), k);
        let whole = centers(&fit(&data, &params(k, distance, crate::PARALLEL)).unwrap());
        let ratio = cost(&data, distance, &found) / cost(&data, distance, &whole);
        assert!(ratio < 1.4, "{ratio} for k = {k} in {} columns", found[0].len());
    }
}

#[test]
fn outliers_get_centers_of_their_own_and_take_none_from_the_other_rows() {
    let clean = Data::blobs(1, 40_000, 2, 1.0, false);
    let mut spoilt = clean.clone();
    spoilt.rows.extend((1..=10).map(|power| vec![100f64.powi(power), 0.0]));
    let cost_of = |data| {
        cost(data, Distance::Euclidean, &start(data, 400, Distance::Euclidean, Init::Hierarchical))
    };
    assert!(cost_of(&spoilt) < 1.2 * cost_of(&clean));
}

#[test]
fn few_distinct_rows_give_as_few_centers() {
    let values = [0.1, 0.7, 1.3, 5.1, 9.9, 1e6];
    let mut data = Data::column(values.repeat(300));
    data.rows.push(vec![77.7]);
    let mut found = start(&data, 100, Distance::Euclidean, Init::Hierarchical).concat();
    found.sort_by(f64::total_cmp);
    assert_eq!(found.len(), 7);
    assert!(
        found
            .iter()
            .zip([0.1, 0.7, 1.3, 5.1, 9.9, 77.7, 1e6])
            .all(|(a, b)| (a / b - 1.0).abs() < 1e-15)
    );

    let rays = (1..200).map(|length| vec![length as f64 * 0.1, (length % 2 * length) as f64 * 0.3]);
    let rays = Data { rows: rays.collect(), ..Data::default() };
    assert_eq!(start(&rays, 50, Distance::Cosine, Init::Hierarchical).len(), 2);
}

#[test]
fn rows_without_weight_get_no_center() {
    let mut data = Data::column((0..1000).map(f64::from));
    data.weights = Some((0..1000).map(|at| f64::from(at < 20)).collect());
    let found = start(&data, 40, Distance::Euclidean, Init::Hierarchical).concat();
    assert!(found.len() == 20 && found.iter().all(|&center| center < 20.0), "{found:?}");
    data.weights = Some(vec![0.0; 1000]);
    assert_eq!(start(&data, 40, Distance::Euclidean, Init::Hierarchical).len(), 1);
}

#[test]
fn the_seed_changes_the_centers() {
    let data = Data::blobs(1, 500, 4, 1.0, false);
    let with = |seed| Params { seed, ..params(30, Distance::Euclidean, Init::Hierarchical) };
    assert_ne!(centers(&fit(&data, &with(1)).unwrap()), centers(&fit(&data, &with(2)).unwrap()));
}

#[test]
fn noisy_topics_cost_no_more_than_by_default_and_leave_no_center_alone() {
    let mut random = Random(1);
    let mut noise = || Vec::from_iter((0..128).map(|_| random.unit() - 0.5));
    let topics = Vec::from_iter((0..90).map(|_| noise()));
    let row = |at: usize| noise().iter().zip(&topics[at % 90]).map(|(x, t)| x + 0.6 * t).collect();
    let data = Data { rows: (0..9000).map(row).collect(), ..Data::default() };
    let [(cost, sizes), (least, default_sizes)] =
        [Init::Hierarchical, crate::PARALLEL].map(|init| {
            let training = fit(&data, &params(300, Distance::Euclidean, init)).unwrap();
            let model = training.model().unwrap();
            (model.cost, Vec::from_iter(model.sizes.iter().map(|&size| size as f64)))
        });
    assert!(cost < 1.03 * least, "{cost} against {least}");
    assert!(sizes.iter().all(|&size| size > 2.0), "{sizes:?}");
    assert!(imbalance(sizes) <= imbalance(default_sizes));
}

#[test]
fn far_rows_amid_many_others_cost_no_more_than_by_default() {
    let mut data = Data::blobs(1, 30_000, 8, 1.0, false);
    data.rows.iter_mut().step_by(1500).flatten().for_each(|x| *x *= 300.0);
    let [cost, least] = [Init::Hierarchical, crate::PARALLEL].map(|init| {
        fit(&data, &params(60, Distance::Euclidean, init)).unwrap().model().unwrap().cost
    });
    assert!(cost < 1.03 * least, "{cost} against {least}");
}
