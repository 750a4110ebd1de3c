//! [`NearestCenters::rank`] against sorting all centers.

use std::collections::HashSet;

use fastrand::Rng;
use firesteel_blocks::{Batch, DENSE_ROW, Values};
use firesteel_numerics::simd::Isa;
use firesteel_rounds::Cancel;

use super::cases::{CASES, Case, Given, ROWS, centers_of, space_of};
use crate::batch::{Listing, NearestCenters};
use crate::centers::Centers;
use crate::distance::Distance;
use crate::point::Point;
use crate::search::refiner::Neighbor;
use crate::work::F64_DISTANCES;
use crate::{Limits, Scratch, Selection, Wanted, prepare_search};

/// Every center for each row, nearest first.
fn sorted(given: &Given, distance: Distance, centers: &Centers) -> Vec<Vec<Neighbor>> {
    let partition = given.load(distance);
    let open = partition.blocks()[0].open().unwrap();
    let of_row = |row| {
        let cost = |center| distance.between(Point::of(&open.rows(), row), centers.point(center));
        let each = (0..centers.len())
            .map(|at| Neighbor { center: at as u32, cost: cost(at).min(f64::INFINITY) });
        let mut all = Vec::from_iter(each);
        all.sort_by(|a, b| a.cost.total_cmp(&b.cost));
        all
    };
    (0..given.entries.len()).map(of_row).collect()
}

fn first(sorted: &[Vec<Neighbor>], n: usize) -> Vec<Neighbor> {
    sorted.iter().flat_map(|all| all.iter().take(n).copied()).collect()
}

fn ranked(centers: &Centers, distance: Distance, isa: Isa) -> NearestCenters {
    NearestCenters::new(centers.clone(), distance, isa).unwrap()
}

#[test]
fn the_n_nearest_are_the_first_of_all_centers_in_order() {
    for seed in 20 * CASES..21 * CASES {
        let mut case = Case::new(seed);
        let (given, centers) = (case.rows(), case.journey(seed % 4 == 0).swap_remove(0));
        let expected = sorted(&given, case.distance, &centers);
        let floats = Vec::from_iter(given.values.iter().map(|&x| x as f32));
        let suits_floats = given.entries.iter().all(|&it| it == DENSE_ROW)
            && floats.iter().zip(&given.values).all(|(&a, &b)| f64::from(a) == b);
        let values = if suits_floats { Values::F32(&floats) } else { Values::F64(&given.values) };
        for isa in Isa::supported() {
            let ranked = ranked(&centers, case.distance, isa);
            for n in [1, 2, [3, 16, 17, 32, 33, 1000][seed as usize / 4 % 6]] {
                let found = ranked.rank(Batch { values, ..given.batch() }, n).unwrap();
                assert!(found == first(&expected, n), "seed {seed}, n = {n}, {}", isa.name());
            }
        }
    }
}

#[test]
fn ordinary_rows_cost_few_more_than_n_distances_even_beside_an_outlier() {
    let mut random = Rng::with_seed(1);
    let mut point = |density: f64| -> Vec<f64> {
        let value = |at| if at == 0 || random.f64() < density { random.f64() } else { 0.0 };
        (0..200).map(value).collect()
    };
    let centers = centers_of(&Vec::from_iter((0..700).map(|_| point(0.5))), false);
    for distance in [Distance::Euclidean, Distance::Cosine] {
        let ranked = ranked(&centers, distance, Isa::best());
        for (density, is_sparse) in [(1.0, false), (0.4, true), (0.03, true)] {
            let mut given = Given::default();
            (0..100).for_each(|_| given.push(point(density), is_sparse));
            given.values[0] = 3.4e38;
            F64_DISTANCES.take();
            let found = ranked.rank(given.batch(), 5).unwrap();
            let work = F64_DISTANCES.take();
            assert!(work < 700 + 100 * 8, "{work} distances at density {density}, {distance:?}");
            assert!(found == first(&sorted(&given, distance, &centers), 5));
        }
    }
}

#[test]
fn a_list_holds_every_center_within_its_limit_and_few_others() {
    let (mut listed, mut possible) = (0, 0);
    for seed in 30 * CASES..31 * CASES {
        // Every tenth case is large enough for bytes.
        let mut case = Case::with_shape(seed, (seed % 10 == 0).then_some((97, 390)));
        let (partition, stops) = (case.rows().load(case.distance), case.journey(false));
        let (open, centers) = (partition.blocks()[0].open().unwrap(), &stops[0]);
        let (rows, space) = (&open.rows(), space_of(case.distance, &partition, &stops));
        let cost = |row, at| case.distance.between(Point::of(rows, row), centers.point(at));
        // Each center has its nearest row exactly on its limit.
        let least = |at| (0..ROWS).map(|row| cost(row, at)).fold(f64::INFINITY, f64::min);
        let limits = &Vec::from_iter((0..centers.len()).map(least));
        let (among, offsets) =
            (centers.len() / 5..centers.len() - centers.len() / 7, Vec::from_iter(0..ROWS as u32));
        for isa in Isa::supported() {
            let (cancel, mut visited) = (&Cancel::default(), Vec::new());
            let wanted =
                &Wanted::Within(Limits { of_centers: limits, of_rows: &[], among: among.clone() });
            let search = prepare_search(space, centers, isa, cancel).unwrap();
            search
                .shortlist(
                    Selection::new(rows, 0, &offsets),
                    wanted,
                    &mut Scratch::default(),
                    &mut |list| {
                        let mut within =
                            among.clone().filter(|&at| cost(list.offset, at) <= limits[at]);
                        assert!(
                            within.all(|at| list.centers.contains(&(at as u32))),
                            "seed {seed}, {}",
                            isa.name()
                        );
                        assert!(list.centers.iter().all(|&at| among.contains(&(at as usize))));
                        (listed, possible) = (listed + list.centers.len(), possible + among.len());
                        visited.push(list.offset as u32);
                        Ok(())
                    },
                )
                .unwrap();
            assert_eq!(visited, offsets);
        }
    }
    assert!(2 * listed < possible, "{listed} of {possible}");
}

/// Requires the pairs of `sorted` that lie within the sum of their limits, and the first of each row and
/// of each center.
fn check_within(given: &Given, distance: Distance, centers: &Centers, shift: f64, nth: usize) {
    let all = sorted(given, distance, centers);
    let count = centers.len() - centers.len() / 7;
    let of_centers = Vec::from_iter((0..count).map(|at| shift * (at % 3) as f64));
    // Each row has a center on its limit, and the shift makes many of these limits negative.
    let on_limit = all.iter().map(|it| it[nth.min(it.len() - 1)]);
    let row_limits = Vec::from_iter(on_limit.map(|it| it.cost - shift * f64::from(it.center % 3)));
    let expected = Vec::from_iter(all.iter().enumerate().flat_map(|(row, all)| {
        let is_within = |it: &&Neighbor| {
            of_centers.get(it.center as usize).is_some_and(|own| it.cost <= row_limits[row] + own)
        };
        Vec::from_iter(all.iter().filter(is_within).map(|&it| (row as u32, it)))
    }));
    let is_first = |&&(row, it): &&(u32, Neighbor)| {
        !expected.iter().any(|(other, near)| *other == row && near.center < it.center)
            || !expected.iter().any(|(other, near)| *other < row && near.center == it.center)
    };
    let mut firsts = Vec::from_iter(expected.iter().filter(is_first).copied());
    firsts.sort_by_key(|it| (it.0, it.1.center));
    for isa in Isa::supported() {
        let search = ranked(centers, distance, isa);
        let within = |how| search.within(given.batch(), &of_centers, &row_limits, how).unwrap();
        assert!(
            within(Listing::All) == expected && within(Listing::Firsts) == firsts,
            "{}",
            isa.name()
        );
        let listed = HashSet::<_>::from_iter(
            within(Listing::Unsettled).iter().map(|it| (it.0, it.1.center)),
        );
        assert!(expected.iter().all(|it| listed.contains(&(it.0, it.1.center))));
    }
}

#[test]
fn the_pairs_within_their_limits_are_those_of_all_pairs() {
    for seed in 40 * CASES..41 * CASES {
        let mut case = Case::with_shape(seed, (seed % 10 == 0).then_some((97, 390)));
        let (given, centers) = (case.rows(), case.journey(seed % 4 == 1).swap_remove(0));
        let typical = sorted(&given, case.distance, &centers)[0][centers.len() / 2].cost.min(1e300);
        for shift in [0.0, typical / 4.0, typical * 1e6] {
            check_within(&given, case.distance, &centers, shift, seed as usize % 3);
        }
    }
}

#[test]
fn near_copies_are_found_by_the_first_columns_even_if_they_differ_only_there() {
    let mut random = Rng::with_seed(2);
    let mut point = |_| Vec::from_iter((0..201).map(|_| random.f64() - 0.5));
    let (points, mut given) = (Vec::from_iter((0..500).map(&mut point)), Given::default());
    for original in &points[..100] {
        let mut copy = original.clone();
        copy.iter_mut().zip(point(0)).take(16).for_each(|(x, noise)| *x += noise);
        given.push(copy, false);
    }
    for distance in [Distance::Euclidean, Distance::Cosine] {
        check_within(&given, distance, &centers_of(&points, false), 0.0, 0);
    }
}

#[test]
fn ties_and_distances_that_overflow_are_in_the_order_of_the_centers() {
    let centers = centers_of(&[vec![2.0], vec![0.0], vec![2.0]], false);
    let mut given = Given::default();
    [1.0, 0.5, 1e200].into_iter().for_each(|x| given.push(vec![x], false));
    let ranked = ranked(&centers, Distance::Euclidean, Isa::best());
    let order = ranked.rank(given.batch(), 3).unwrap().into_iter().map(|it| it.center);
    assert_eq!(Vec::from_iter(order), [0, 1, 2, 1, 0, 2, 0, 1, 2]);
    assert_eq!(ranked.rank(Given::default().batch(), 3).unwrap(), []);
}
