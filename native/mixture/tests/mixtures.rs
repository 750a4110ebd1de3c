//! A mixture's bits depend neither on how its rows are spread, nor on the budget or the processor.

use firesteel_blocks::{Batch, Budget, DENSE_ROW, PartitionBuilder, Store, Values};
use firesteel_mixture::{Mixture, Params};
use firesteel_numerics::random::JavaRandom;
use firesteel_numerics::simd::Isa;
use firesteel_rounds::{Cancel, Host, Plan, Total};
use firesteel_scan::{InputStats, LocalRows};

const PARTITION_ROWS: usize = 700;

/// Three partitions of two groups, which are in memory only if the `room` allows.
fn fit((columns, k): (usize, usize), partitions_each: usize, room: u64, isa: Isa) -> Mixture {
    let (mut random, cancel) = (JavaRandom::new(3), &Cancel::default());
    let store = Store::new(Budget::new(room), vec![std::env::temp_dir()], false);
    let partitions = [0, 1, 2].map(|index| {
        let cells = 0..PARTITION_ROWS * columns;
        let values = Vec::from_iter(cells.map(|at| (at / columns % 2) as f64 + random.unit()));
        let weights = [(); PARTITION_ROWS].map(|()| 0.5 + random.unit());
        let (entries, values) = (&[DENSE_ROW; PARTITION_ROWS], Values::F64(&values));
        let mut builder = PartitionBuilder::new(store.clone(), index, false, Isa::best());
        let batch = Batch { columns, entries, values, indices: &[], weights: Some(&weights) };
        builder.push(batch).unwrap();
        builder.finish()
    });
    assert_eq!(store.spilled_bytes() > 0, room == 0);

    let input = InputStats::of(partitions.iter().map(|it| it.stats())).unwrap();
    let samples = Vec::from_iter((0..5 * k as u32).map(|at| (at % 3, u64::from(11 * at))));
    let mut plan =
        Mixture::new(Params { max_iterations: 4, tolerance: 0.0 }, samples, input).unwrap();
    while !plan.is_done() {
        let (sent, mut total) = (Mixture::load(&plan.save().unwrap()).unwrap(), Total::default());
        for own in partitions.chunks(partitions_each).rev() {
            let mut rows = LocalRows::new(Budget::new(1 << 30), own, isa).unwrap();
            total.add(&sent.answer(&mut rows, cancel).unwrap().encode().unwrap()).unwrap();
        }
        plan.advance(total.take().unwrap(), Host::alone(isa, cancel)).unwrap();
    }
    plan
}

#[test]
fn workers_spills_and_instruction_sets_change_no_bit() {
    for shape in [(1, 2), (7, 9), (19, 3)] {
        let expected = fit(shape, 3, 1 << 30, Isa::best());
        assert!(expected.likelihoods().len() == 4 && expected.likelihoods().is_sorted());
        assert_eq!(expected.sizes().iter().sum::<i64>(), 3 * PARTITION_ROWS as i64);
        for isa in Isa::supported() {
            let spread = fit(shape, 1, 0, isa);
            assert!(spread.save().unwrap() == expected.save().unwrap(), "{shape:?} {isa:?}");
        }
    }
}
