//! What is chosen for which shape.

use std::any::Any;

use fastrand::Rng;
use firesteel_blocks::{Budget, Row};
use firesteel_numerics::simd::Isa;

use crate::centers::Centers;
use crate::choose::Workload;
use crate::dense::frame::Frame;
use crate::dense::quantize::keeps_apart;
use crate::distance::Distance;
use crate::domain::Domain;
use crate::pruning::elkan::Elkan;
use crate::pruning::hamerly::Hamerly;
use crate::pruning::step::Pruning;
use crate::pruning::tiles::Tiles;
use crate::pruning::yinyang::Yinyang;
use crate::space::Space;

/// Centers in the unit cube, but for a first column of `largest` times `first(index, value)`.
fn stretched_centers(
    (columns, k, largest): (usize, usize, f64),
    first: impl Fn(usize, f64) -> f64,
) -> (Space, Centers) {
    let (mut random, mut centers) = (Rng::with_seed(1), Centers::empty(columns, false));
    for index in 0..k {
        let mut values: Vec<_> = (0..columns).map(|_| random.f64()).collect();
        values[0] = largest * first(index, values[0]);
        centers.push(Row::F64(&values)).unwrap();
    }
    let distance = Distance::Euclidean;
    (Space { distance, columns, largest, has_sparse_rows: false, smallest_norm: 1.0 }, centers)
}

#[test]
fn rows_are_quantized_unless_one_column_dwarfs_the_others() {
    let is_quantized = |first_scale: f64| {
        let (space, centers) = stretched_centers((32, 500, first_scale), |_, value| value);
        let frame = Frame::new(&Domain::new(space, &centers).unwrap(), &centers).unwrap();
        keeps_apart(Isa::best(), &frame, space.distance, &centers).unwrap()
    };
    assert_eq!([1.0, 1e6].map(is_quantized), [true, false]);
}

#[test]
fn the_strategy_follows_the_shape() {
    let strategy = |shape| {
        let (space, centers) = stretched_centers(shape, |index, _| (index % 4) as f64 / 4.0);
        let (isa, budget) = (Isa::best(), &Budget::new(1 << 30));
        let workload = Workload { isa, rows: 0, budget, more_to_come: true, sample: &|_, _| {} };
        let strategy: Box<dyn Any> = Pruning::choose(space, &centers, &workload).unwrap().strategy;
        match strategy.downcast_ref::<Tiles>() {
            Some(Tiles { is_quantized: true, .. }) => "quantized tiles",
            Some(_) => "tiles",
            None if strategy.is::<Elkan>() => "Elkan",
            None if strategy.is::<Yinyang>() => "Yinyang",
            None if strategy.is::<Hamerly>() => "Hamerly",
            None => "unpruned",
        }
    };
    let expected = [
        ((3, 256, 1.0), "tiles"),
        ((48, 900, 1.0), "quantized tiles"),
        ((48, 200, 1e6), "tiles"),
        ((64, 8, 1.0), "quantized tiles"),
        ((255, 64, 1.0), "quantized tiles"),
        ((64, 40, 1e6), "Hamerly"),
        ((64, 200, 1e6), "Yinyang"),
        ((128, 2000, 1.0), "Yinyang"),
        ((256, 8, 1.0), "Elkan"),
        (((1 << 17) + 1, 2, 1.0), "unpruned"),
    ];
    assert_eq!(expected.map(|(shape, _)| (shape, strategy(shape))), expected);
}
