//! Attacks on the error bounds, with rows on and beside bisectors and with moving centers.

use std::sync::Mutex;

use fastrand::Rng;
use firesteel_blocks::{Budget, Rows};
use firesteel_numerics::simd::Isa;
use firesteel_rounds::Cancel;

use super::cases::{CASES, Case, Given, ROWS, centers_of, f64_labels, space_of};
use crate::arena::Arena;
use crate::centers::Centers;
use crate::dense::frame::Frame;
use crate::dense::rows_in_lanes::TILE_ROWS;
use crate::distance::Distance;
use crate::domain::Domain;
use crate::error::Error;
use crate::labels::moves_between;
use crate::pruning::elkan::Elkan;
use crate::pruning::hamerly::Hamerly;
use crate::pruning::step::{Labeled, Pruning};
use crate::pruning::strategy::Strategy;
use crate::pruning::tiles::Tiles;
use crate::pruning::unpruned::Unpruned;
use crate::pruning::yinyang::Yinyang;
use crate::pruning::yinyang::groups::Groups;
use crate::search::scratch::Scratch;

use crate::space::Space;

type Make<'a> = &'a dyn Fn(Frame, &Centers) -> Box<dyn Strategy>;

/// Follows the centers through `stops` on one instruction set, and checks every label and move.
/// Returns the distances screened at each stop.
fn follow(
    (space, rows): (Space, &Rows),
    (stops, expected): (&[Centers], &[Vec<u32>]),
    (isa, make): (Isa, Make),
    seed: u64,
) -> Vec<u64> {
    let domain = Domain::new(space, &stops[0]).unwrap();
    let strategy = make(Frame::new(&domain, &stops[0]).unwrap(), &stops[0]);
    let (pruning, mut state, cancel) = (Pruning { domain, strategy }, None, Cancel::default());

    let mut screened = Vec::new();
    for (stop, centers) in stops.iter().enumerate() {
        let step = pruning.step([&stops[stop.saturating_sub(1)], centers], isa, &cancel).unwrap();
        let Labeled { labels, distances, mut moves } =
            step.apply(rows, 0..rows.count(), &mut state, &mut Scratch::default()).unwrap();
        assert_eq!(labels, expected[stop], "seed {seed}, stop {stop}, {}", isa.name());
        moves.iter_mut().for_each(|moves| moves.sort_unstable());
        let before = stop.checked_sub(1).map(|before| &expected[before]);
        assert_eq!(moves, before.map(|before| moves_between(before, labels).unwrap()));
        screened.push(distances);
    }
    screened
}

fn attack(series: u64, sparse: bool, make: Make) {
    for seed in series * CASES..(series + 1) * CASES {
        attack_with(Case::new(seed), seed, sparse, make);
    }
}

fn attack_with(mut case: Case, seed: u64, sparse: bool, make: Make) {
    let (partition, stops) = (case.rows().load(case.distance), case.journey(sparse));
    let (space, open) =
        (space_of(case.distance, &partition, &stops), partition.blocks()[0].open().unwrap());
    let expected: Vec<_> =
        stops.iter().map(|stop| f64_labels(case.distance, &open.rows(), stop)).collect();
    for isa in Isa::supported() {
        follow((space, &open.rows()), (&stops, &expected), (isa, make), seed);
    }
}

/// Rows lie close around 64 centers, which then barely move: the bounds must prove nearly all.
fn require_pruning(make: Make) {
    let mut random = Rng::with_seed(1);
    let centers: Vec<Vec<_>> = (0..64).map(|_| (0..16).map(|_| random.f64()).collect()).collect();
    let mut near = |center: &Vec<f64>, reach: f64| -> Vec<f64> {
        center.iter().map(|x| x + reach * random.f64()).collect()
    };
    let mut given = Given::default();
    (0..64 * TILE_ROWS).for_each(|row| given.push(near(&centers[row % 64], 0.05), false));
    let mut stop =
        |_| centers_of(&centers.iter().map(|it| near(it, 1e-3)).collect::<Vec<_>>(), false);
    let (stops, partition) = ([0, 1, 2].map(&mut stop), given.load(Distance::Euclidean));
    let (space, open) =
        (space_of(Distance::Euclidean, &partition, &stops), partition.blocks()[0].open().unwrap());
    let expected = stops.each_ref().map(|stop| f64_labels(space.distance, &open.rows(), stop));
    let screened = follow((space, &open.rows()), (&stops, &expected), (Isa::best(), make), 0);
    assert_eq!(screened[0], (64 * given.entries.len()) as u64);
    assert!(screened[2] < screened[0] / 100, "the bounds proved too little: {screened:?}");
}

/// Attacks a strategy with cases of its own, as floats and quantized.
fn attack_both(series: u64, make: impl Fn(Frame, bool, &Centers) -> Box<dyn Strategy>) {
    for is_quantized in [false, true] {
        let make = |frame, centers: &Centers| make(frame, is_quantized, centers);
        attack(2 * series + u64::from(is_quantized), false, &make);
        require_pruning(&make);
    }
}

#[test]
fn hamerly_gives_the_f64_label_and_prunes() {
    attack_both(0, |_, is_quantized, _| Box::new(Hamerly { is_quantized }));
}

#[test]
fn yinyang_gives_the_f64_label_and_prunes() {
    attack_both(1, |_, is_quantized, centers| {
        let groups = Groups::new(centers, 1 + centers.len() / 100).unwrap();

        Box::new(Yinyang { groups, is_quantized })
    });
}

#[test]
fn yinyang_gives_the_f64_label_through_bytes_too() {
    let make: Make = &|_, centers| {
        let groups = Groups::new(centers, 3).unwrap();
        Box::new(Yinyang { groups, is_quantized: true })
    };
    (0..20)
        .for_each(|seed| attack_with(Case::with_shape(seed, Some((97, 390))), seed, false, make));
}

#[test]
fn tiles_give_the_f64_label_and_prune() {
    attack_both(3, |frame, is_quantized, centers| {
        let ranks = (0..centers.len() as u32).rev().collect();
        Box::new(Tiles { frame, arena: Arena::new(1 << 16), ranks, is_quantized })
    });
}

#[test]
fn elkan_gives_the_f64_label_and_prunes() {
    let make: Make = &|frame, _| Box::new(Elkan { frame, arena: Arena::new(1 << 16) });
    attack(8, false, make);
    require_pruning(make);
}

fn unpruned(has_table: bool) -> Box<dyn Strategy> {
    let table_room = Budget::new(0).try_cache(0).filter(|_| has_table);
    Box::new(Unpruned { table_room, spare: Mutex::default() })
}

#[test]
fn the_sparse_table_and_index_give_the_f64_label() {
    attack(4, true, &|_, _| unpruned(true));
}

#[test]
fn a_cancelled_sparse_search_gives_no_labels() {
    let mut case = Case::new(1);
    let (partition, stops) = (case.rows().load(case.distance), case.journey(true));
    let (space, open) =
        (space_of(case.distance, &partition, &stops), partition.blocks()[0].open().unwrap());
    let (domain, cancel) = (Domain::new(space, &stops[0]).unwrap(), Cancel::default());
    let pruning = Pruning { domain, strategy: unpruned(false) };
    let centers = &stops[0];
    let step = pruning.step([centers; 2], Isa::best(), &cancel).unwrap();
    cancel.cancel();
    let outcome = step.apply(&open.rows(), 0..ROWS, &mut None, &mut Scratch::default()).map(drop);
    assert!(matches!(outcome, Err(Error::Cancelled)));
}
