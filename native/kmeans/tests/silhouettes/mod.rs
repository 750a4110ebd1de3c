//! The silhouette and the other scores, against their definitions.

use super::*;

fn by_pairs(data: &Data, distance: Distance, labels: &[usize], k: usize) -> f64 {
    let weight = |index: usize| data.weights.as_ref().map_or(1.0, |weights| weights[index]);
    let (mut sum, mut total) = (0.0, 0.0);
    for (index, row) in data.rows.iter().enumerate() {
        let mut clusters = vec![(0.0, 0.0); k];
        for (other, values) in data.rows.iter().enumerate().filter(|(other, _)| *other != index) {
            clusters[labels[other]].0 += weight(other) * plain_distance(distance, row, values);
            clusters[labels[other]].1 += weight(other);
        }
        let mut means: Vec<_> = clusters.iter().map(|(sum, weight)| sum / weight).collect();
        let own = means.remove(labels[index]);
        let other = means.into_iter().fold(f64::INFINITY, f64::min);
        if !own.is_nan() {
            sum += weight(index) * (other - own) / own.max(other);
        }
        total += weight(index);
    }
    sum / total
}

/// The Davies–Bouldin and Calinski–Harabasz indices. Under the cosine, rows have unit length.
fn plain_indices(data: &Data, distance: Distance, labels: &[usize]) -> [f64; 2] {
    let apart = |a: &[f64], b: &[f64]| plain_distance(Distance::Euclidean, a, b);
    let origin = vec![0.0; data.rows[0].len()];
    let scaled = |row: &Vec<f64>| {
        let length = if distance == Distance::Cosine { apart(row, &origin).sqrt() } else { 1.0 };
        row.iter().map(|x| x / length).collect()
    };
    let rows: Vec<Vec<f64>> = data.rows.iter().map(scaled).collect();
    let weight = |index: usize| data.weights.as_ref().map_or(1.0, |weights| weights[index]);
    let sum = |members: &[usize], of: &dyn Fn(&[f64]) -> f64| -> f64 {
        members.iter().map(|&index| weight(index) * of(&rows[index])).sum()
    };
    let mean = |members: &[usize]| -> Vec<f64> {
        (0..origin.len()).map(|at| sum(members, &|row| row[at]) / sum(members, &|_| 1.0)).collect()
    };
    let all: Vec<_> = (0..rows.len()).collect();
    let (overall, mut between, mut within, mut clusters) = (mean(&all), 0.0, 0.0, Vec::new());
    for label in 0..=*labels.iter().max().unwrap() {
        let members: Vec<_> = all.iter().copied().filter(|&index| labels[index] == label).collect();
        let (total, center) = (sum(&members, &|_| 1.0), mean(&members));
        if total > 0.0 {
            between += total * apart(&center, &overall);
            within += sum(&members, &|row| apart(row, &center));
            clusters.push((sum(&members, &|row| apart(row, &center).sqrt()) / total, center));
        }
    }
    let worst = clusters.iter().map(|(radius, center)| {
        let others = clusters.iter().filter(|(_, other)| other != center);
        others.map(|(its, other)| (radius + its) / apart(center, other).sqrt()).fold(0.0, f64::max)
    });
    let (n, k) = (rows.len() as f64, clusters.len() as f64);
    [worst.sum::<f64>() / k, between / (k - 1.0) / (within / (n - k))]
}

fn assert_follows_its_definition(data: &Data, params: &Params, tolerance: f64) {
    let training = fit(data, params).unwrap();
    let labels = plain_labels(data, params.distance, &centers(&training));
    let (ours, plain) =
        (training.silhouette().unwrap(), by_pairs(data, params.distance, &labels, params.k));
    assert!((ours - plain).abs() < tolerance, "{ours} is not {plain}");
    let scores = training.scores().unwrap();
    let indices = [scores.davies_bouldin, scores.calinski_harabasz];
    for (ours, plain) in indices.into_iter().zip(plain_indices(data, params.distance, &labels)) {
        assert!((ours / plain - 1.0).abs() < 100.0 * tolerance, "the index {ours} is not {plain}");
    }
}

#[test]
fn dense_and_sparse_rows_follow_the_definition() {
    let shapes = [(201, 3, 1.0, 23), (90, 300, 1.0, 6), (90, 300, 0.1, 5), (60, 900, 0.02, 9)];
    for (seed, (rows, columns, density, k)) in shapes.into_iter().enumerate() {
        for weighted in [false, true] {
            let data = Data::blobs(seed as u64, rows, columns, density, weighted);
            for distance in [Distance::Euclidean, Distance::Cosine] {
                assert_follows_its_definition(&data, &params(k, distance, PARALLEL), 1e-12);
            }
        }
    }
}

#[test]
fn an_offset_that_dwarfs_the_clusters_cancels_nothing() {
    for (columns, density) in [(4, 1.0), (200, 0.02)] {
        let mut data = Data::blobs(5, 80, columns, density, true);
        data.rows.iter_mut().for_each(|row| row[0] += 1e7);
        assert_follows_its_definition(&data, &params(4, Distance::Euclidean, PARALLEL), 1e-9);
    }
}

#[test]
fn a_lone_row_scores_zero_and_a_cluster_without_weight_is_no_neighbor() {
    let start = Init::Given([1.0, 5.0, 10.0, 500.0].map(|x| vec![x]).to_vec());
    let params = Params { max_iterations: 0, ..params(4, Distance::Euclidean, start) };
    let weights = Some(vec![1.0, 1.0, 0.0, 2.0]);
    let data = Data { weights, ..Data::column([0.0, 2.0, 5.0, 10.0]) };
    let expected = ((1.0 - 4.0 / 100.0) + (1.0 - 4.0 / 64.0)) / 4.0;
    let scores = fit(&data, &params).unwrap().scores().unwrap().clone();
    assert!((scores.silhouette - expected).abs() < 1e-15);
    assert_eq!((scores.davies_bouldin, scores.calinski_harabasz), (1.0 / 9.0, 81.0));
    assert_eq!(scores.weights, [2.0, 0.0, 2.0, 0.0]);
}

#[test]
fn one_cluster_has_none_and_too_many_are_refused() {
    let (data, params) = (Data::column([3.0; 9]), |k| params(k, Distance::Euclidean, PARALLEL));
    assert!(fit(&data, &params(2)).unwrap().silhouette().unwrap().is_nan());
    assert!(matches!(fit(&data, &params((1 << 16) + 1)), Err(Error::TooManyToScore(_))));
}
