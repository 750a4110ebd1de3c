//! The 8-bit screen: its bound, and that it leaves out no center that matters.

use fastrand::Rng;
use firesteel_blocks::Rows;
use firesteel_numerics::simd::{Isa, LANES, Simd, with_pairs};
use firesteel_rounds::Cancel;

use super::cases::{Case, Given, centers_of, f64_labels, space_of};
use crate::centers::Centers;
use crate::dense::buffers::Buffers;
use crate::dense::bytes::{ByteCenters, ByteRows};
use crate::dense::frame::Frame;
use crate::dense::kernel::{QUADS, micro_kernel};
use crate::dense::prefetcher::Prefetcher;
use crate::dense::screen::Screen;
use crate::distance::{Distance, squared_distance};
use crate::domain::Domain;
use crate::point::Point;
use crate::prepare::prepare_search;
use crate::search::Shortlist;
use crate::search::refiner::Refiner;
use crate::search::scratch::Scratch;
use crate::search::selection::Selection;
use crate::space::Space;

/// Shows `check` a 16-bit screen on each instruction set.
fn with_screens(
    given: &Given,
    centers: &Centers,
    distance: Distance,
    check: impl Fn(&Screen, &Rows, Space),
) {
    let (partition, cancel) = (given.load(distance), &Cancel::default());
    let open = partition.blocks()[0].open().unwrap();
    let space = space_of(distance, &partition, std::slice::from_ref(centers));
    let domain = &Domain::with_inliers(space, None);
    for isa in Isa::supported() {
        let (frame, ties) =
            (Frame::new(domain, centers).unwrap(), Refiner { isa, distance, centers, cancel });
        let screen = Screen::new(frame, true, domain, ties, None).unwrap();
        check(&screen.with_bytes(true).unwrap(), &open.rows(), space);
    }
}

fn given(rows: &[Vec<f64>]) -> Given {
    let mut given = Given::default();
    rows.iter().for_each(|row| given.push(row.clone(), false));
    given
}

/// Points whose sums come nearest to overflowing: all length in one column, one pair or one half.
#[test]
fn bytes_lie_within_their_displacements_of_the_true_distance() {
    let mut random = Rng::with_seed(1);
    for columns in [96, 97, 255, 2048] {
        let half = usize::div_ceil(columns, 2);
        let shapes: [&dyn Fn(usize) -> bool; 5] = [
            &|at| at == 0,
            &|at| at % half == 0,
            &|at| at % half % 2 == 0,
            &|at| at % half % 2 == 1,
            &|_| true,
        ];
        let mut points = vec![vec![0.0; columns]];
        for (shape, sign) in shapes.iter().flat_map(|it| [(it, 1.0), (it, -1.0)]) {
            for jitter in [0.0, 0.02, 2.0] {
                let mut value = |at| f64::from(shape(at)) * (sign + jitter * (random.f64() - 0.5));
                points.push((0..columns).map(&mut value).collect());
            }
        }
        let centers = &centers_of(&points, false);
        with_screens(&given(&points), centers, Distance::Euclidean, |screen, _, _| {
            let (quantized, mut rows) = (&screen.scanned.packed, ByteRows::default());
            let panels = ByteCenters::new(screen.isa, quantized, &screen.all, columns).unwrap();
            rows.fill(screen.isa, quantized, columns).unwrap();
            for (a, b) in (0..points.len()).flat_map(|a| (0..points.len()).map(move |b| (a, b))) {
                let tile = &rows.packed.some::<1>(&[a as u32]);
                let (panel, idle) =
                    (panels.panels(b / LANES..b / LANES + 1), &mut Prefetcher::idle());
                let scores = with_pairs!(screen.isa, |simd| simd
                    .store(micro_kernel::<_, QUADS, 1, 1>(simd, tile, panel, idle)[0][0]));
                let found = f64::from(scores.0[b % LANES].max(0.0)).sqrt();
                let cost = squared_distance(centers.row(a), centers.row(b));
                let moved = rows.displacements[a] + panels.displacements[b / LANES].0[b % LANES];
                let error = (found - screen.frame.scaled_cost(cost).sqrt()).abs();
                assert!(error <= moved.into(), "{a}, {b} in {columns} on {}", screen.isa.name());
            }
        });
    }
}

#[test]
fn a_shortlist_holds_the_n_nearest() {
    let listed = std::cell::Cell::new(0);
    for seed in 0..24 {
        // The last shape has several chunks of centers.
        let (columns, k) = [(96, 400), (131, 390), (2048, 384), (300, 2000)][seed as usize % 7 / 2];
        let mut case = Case::with_shape(seed, Some((columns, k)));
        let (given, centers) = (case.rows(), &case.journey(false).swap_remove(0));
        let (distance, n) = (case.distance, [1, 3, 16][seed as usize % 3]);
        with_screens(&given, centers, distance, |screen, rows, _| {
            let all = Vec::from_iter(0..rows.count().min(2000 / columns + 7) as u32);
            let chosen = Selection::new(rows, 0, &all);
            let mut check = |Shortlist { offset: row, centers: near, .. }: Shortlist| {
                let to =
                    |at| (distance.between(Point::of(rows, row), centers.point(at)), at as u32);
                let mut sorted = Vec::from_iter((0..k).map(to));
                sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
                for (_, center) in &sorted[..n] {
                    let times = near.iter().filter(|it| *it == center).count();
                    assert_eq!(times, 1, "seed {seed}, row {row}, {}", screen.isa.name());
                }
                listed.set(listed.get() + usize::from(near.len() < k / 4));
                Ok(())
            };
            screen.shortlist_by_bytes(chosen, n, &mut Buffers::default(), &mut check).unwrap();
        });
    }
    assert!(listed.get() > 200, "only {} lists were short", listed.get());
}

#[test]
fn bytes_retire_where_they_cannot_tell_the_centers_apart() {
    let mut random = Rng::with_seed(1);
    for (spread, retires) in [(1.0, false), (0.02, true)] {
        let mut point = |at: usize| -> Vec<f64> {
            (0..128).map(|column| f64::from(column % 3 == at % 3) + spread * random.f64()).collect()
        };
        let centers = &centers_of(&Vec::from_iter((0..600).map(&mut point)), false);
        let given = &given(&Vec::from_iter((0..400).map(&mut point)));
        with_screens(given, centers, Distance::Euclidean, |screen, rows, space| {
            let (all, mut labels) = (Vec::from_iter(0..400), vec![0; 400]);
            let (chosen, scratch) = (Selection::new(rows, 0, &all), &mut Scratch::default());
            let left =
                screen.shortlist_by_bytes(chosen, 1, scratch.get(), &mut |_| Ok(())).unwrap();
            assert_eq!(!left.offsets.is_empty(), retires);
            let search = prepare_search(space, centers, screen.isa, screen.refiner.cancel).unwrap();
            search.label_all(rows, 0..400, &mut labels, scratch).unwrap();
            assert_eq!(labels, f64_labels(Distance::Euclidean, rows, centers));
        });
    }
}
