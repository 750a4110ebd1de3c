//! Loading, validation, the budget and spilling, through the public interface.

use std::sync::Arc;

use firesteel_blocks::*;
use firesteel_numerics::simd::Isa;

fn dense<'a>(columns: usize, entries: &'a [i32], values: &'a [f64]) -> Batch<'a> {
    Batch { columns, entries, values: Values::F64(values), indices: &[], weights: None }
}

fn builder(budget: &Arc<Budget>, needs_direction: bool) -> PartitionBuilder {
    let store = Store::new(Arc::clone(budget), vec![std::env::temp_dir()], false);
    PartitionBuilder::new(store, 0, needs_direction, Isa::best())
}

fn load(budget: &Arc<Budget>, batches: &[Batch]) -> Arc<Partition> {
    let mut builder = builder(budget, false);
    batches.iter().for_each(|batch| builder.push(*batch).unwrap());
    builder.finish()
}

fn cells(partition: &Partition) -> Vec<f64> {
    let mut cells = Vec::new();
    for block in partition.blocks() {
        let open = block.open().unwrap();
        for index in 0..block.row_count() {
            let row = open.rows().row(index);
            cells.extend(row.to_dense(partition.stats().columns, &mut Vec::new()));
        }
    }
    cells
}

#[test]
fn rows_that_f32_holds_take_half_the_memory() {
    let bytes = |value: f64| {
        let budget = Budget::new(1 << 30);
        let partition = load(&budget, &[dense(10, &[DENSE_ROW; 100], &[value; 1000])]);
        assert_eq!(cells(&partition), [value; 1000]);
        budget.used()
    };
    assert_eq!([0.5, 0.1, 1e300, 1e-300].map(bytes), [4000, 8000, 8000, 8000]);
}

#[test]
fn wide_rows_of_few_distinct_values_take_a_byte_each_and_keep_their_bits() {
    let bytes = |distinct: usize| {
        let value = |at: usize| if at == 1 { -0.0 } else { at as f64 / 255.0 };
        let values: Vec<_> = (0..6400).map(|at| value(at * 11 % distinct)).collect();
        let budget = Budget::new(1 << 30);
        let partition = load(&budget, &[dense(256, &[DENSE_ROW; 25], &values)]);
        assert!(cells(&partition).iter().zip(&values).all(|(a, b)| a.to_bits() == b.to_bits()));
        assert_eq!(Some(partition.stats().values), Magnitudes::of(&values, Isa::best()));
        budget.used()
    };
    assert_eq!([1, 3, 256, 257].map(bytes), [8448, 8448, 8448, 51_200]);
}

#[test]
fn magnitudes_see_one_odd_number_wherever_it_lies() {
    let tiniest = f64::from_bits(1);
    assert_eq!(Magnitudes::of::<f64>(&[], Isa::best()), Some(Magnitudes::NONE));
    assert_eq!(Magnitudes::of(&[0.0, -0.0], Isa::best()), Some(Magnitudes::NONE));
    for (isa, len) in
        Isa::supported().into_iter().flat_map(|it| [3, 17, 256, 601].map(|len| (it, len)))
    {
        for at in 0..len {
            let with = |odd: f64| {
                let mut numbers = vec![-2.0; len];
                numbers[(at + 1) % len] = 0.0;
                numbers[at] = odd;
                Magnitudes::of(&numbers, isa)
                    .map(|found| (found.smallest, found.largest, found.fit_f32))
            };
            assert_eq!(with(-0.5), Some((0.5, 2.0, true)));
            assert_eq!(with(0.1), Some((0.1, 2.0, false)));
            assert_eq!(with(-tiniest), Some((tiniest, 2.0, false)));
            assert_eq!(with(f64::MIN), Some((2.0, f64::MAX, false)));
            let refused = [f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
            assert_eq!(refused.map(with), [None; 4]);
            for odd in [-0.5, -0.0, 1e-45, f32::MIN, f32::NAN, f32::NEG_INFINITY] {
                for others in [0.0, -2.0] {
                    let mut floats = vec![others; len];
                    floats[at] = odd;
                    assert_eq!(Magnitudes::of_floats(&floats, isa), Magnitudes::of(&floats, isa));
                }
            }
        }
    }
}

#[test]
fn a_nan_among_few_distinct_values_is_named() {
    let mut values = [1.0; 6400];
    values[256 * 7 + 5] = f64::NAN;
    let pushed = builder(&Budget::new(1 << 20), false).push(dense(256, &[DENSE_ROW; 25], &values));
    let Err(error @ Error::BadRow { row: 7, .. }) = pushed else { panic!("{pushed:?}") };
    assert!(error.to_string().contains("NaN at index 5"), "{error}");
}

#[test]
fn kept_norms_have_the_bits_of_a_sum_in_column_order() {
    let doubles: Vec<_> = (1..=9 * 37).map(|at| f64::from(at).tan()).collect();
    let floats: Vec<_> = doubles.iter().map(|&x| x as f32).collect();
    for rows in 1..=9 {
        for values in [Values::F64(&doubles[..rows * 37]), Values::F32(&floats[..rows * 37])] {
            let batch = Batch { values, ..dense(37, &[DENSE_ROW; 9][..rows], &[]) };
            let checked = BatchRows::new(batch, true, Isa::best()).unwrap();
            let rows = checked.rows();
            assert!((0..rows.count()).all(|at| rows.norm(at) == Some(rows.row(at).norm())));
        }
    }
}

#[test]
fn sparse_rows_stay_sparse() {
    let budget = Budget::new(1 << 30);
    let batch = Batch { indices: &[5, 200_000, 7], ..dense(1 << 18, &[2, 0, 1], &[3.0, 4.0, 0.1]) };
    let partition = load(&budget, &[batch]);
    assert!(budget.used() < 200);
    let open = partition.blocks()[0].open().unwrap();
    assert!(matches!(open.rows().row(0), Row::Sparse([5, 200_000], [3.0, 4.0])));
    assert_eq!(open.rows().norm(0), Some(5.0));
}

#[test]
fn mixed_rows_keep_their_values_weights_and_kind() {
    let batch = Batch {
        indices: &[1],
        weights: Some(&[2.0, 0.0]),
        ..dense(3, &[1, DENSE_ROW], &[0.1, 1.0, 2.0, 3.0])
    };
    let partition = load(&Budget::new(1 << 20), &[batch]);
    assert_eq!(cells(&partition), [0.0, 0.1, 0.0, 1.0, 2.0, 3.0]);
    let open = partition.blocks()[0].open().unwrap();
    let facts = [0, 1].map(|row| (open.rows().arrived_sparse(row), open.rows().weight(row)));
    assert_eq!(facts, [(true, 2.0), (false, 0.0)]);
}

#[test]
fn bad_rows_are_named_with_their_position() {
    let two = |values| dense(2, &[DENSE_ROW; 2], values);
    let weighted = |weights| Batch { weights: Some(weights), ..two(&[1.0; 4]) };
    let sparse = |indices| Batch { indices, ..dense(2, &[DENSE_ROW, 2], &[1.0; 4]) };
    let cases = [
        (two(&[1.0, 1.0, 1.0, f64::NAN]), 3, "NaN or Infinity, but got NaN at index 1"),
        (two(&[f64::NEG_INFINITY, 1.0, 1.0, 1.0]), 2, "Vector values MUST NOT be NaN or Infinity"),
        (two(&[1.0, 1.0, 0.0, 0.0]), 3, "Cosine distance is not defined for zero-length vectors."),
        (weighted(&[1.0, f64::NAN]), 3, "Weights MUST NOT be Null or NaN"),
        (weighted(&[-1.0, 1.0]), 2, "Weights MUST NOT be Negative or Infinity"),
        (weighted(&[1.0, f64::INFINITY]), 3, "Weights MUST NOT be Negative or Infinity"),
        (sparse(&[1, 1]), 3, "indices"),
        (sparse(&[0, 2]), 3, "indices"),
        (sparse(&[-1, 0]), 3, "indices"),
        (dense(1, &[DENSE_ROW], &[1.0]), 2, "same length"),
    ];
    for (batch, position, message) in cases {
        let mut builder = builder(&Budget::new(1 << 20), true);
        builder.push(two(&[1.0; 4])).unwrap();
        let error = builder.push(batch).unwrap_err();
        assert!(matches!(error, Error::BadRow { row, .. } if row == position), "{error:?}");
        assert!(error.to_string().contains(message), "{error}");
    }
}

#[test]
fn lengths_that_disagree_are_refused() {
    let batches = [dense(2, &[DENSE_ROW], &[1.0]), dense(2, &[1], &[1.0])];
    for batch in batches {
        let pushed = builder(&Budget::new(1 << 20), false).push(batch);
        assert!(matches!(pushed, Err(Error::MalformedBatch)));
    }
}

/// Offers rows with these `entries`, a `piece` more each time. Returns each block's number of rows.
fn load_in_pieces(columns: usize, entries: &[i32], piece: usize) -> (Vec<usize>, PartitionStats) {
    let length = |&count: &i32| usize::try_from(count).unwrap_or(columns);
    let (mut values, mut indices, mut starts) = (Vec::new(), Vec::new(), vec![(0, 0)]);
    for count in entries {
        values.extend((values.len()..).take(length(count)).map(|at| at as f64 + 0.1));
        indices.extend(0..*count);
        starts.push((values.len(), indices.len()));
    }
    let numbers: Vec<_> = (0..entries.len()).map(|row| row as f64).collect();
    let mut builder = builder(&Budget::new(1 << 30), false);
    let (mut start, mut end) = (0, 0);
    while end < entries.len() {
        end = entries.len().min(end + piece);
        let batch = Batch {
            indices: &indices[starts[start].1..starts[end].1],
            weights: Some(&numbers[start..end]),
            ..dense(columns, &entries[start..end], &values[starts[start].0..starts[end].0])
        };
        start = end - builder.offer(batch, batch.weights, entries.get(end).map(length)).unwrap();
    }
    let partition = builder.finish();
    (partition.blocks().iter().map(|block| block.row_count()).collect(), partition.stats().clone())
}

#[test]
fn blocks_end_at_the_same_rows_whatever_pieces_are_offered() {
    let full = 1 << 19;
    let cases: [(usize, &[i32], &[usize]); 4] = [
        (1, &vec![DENSE_ROW; (1 << 18) + 5], &[1 << 18, 5]),
        (1000, &[DENSE_ROW; 1100], &[524, 524, 52]),
        (1 << 18, &[DENSE_ROW, 7, DENSE_ROW, DENSE_ROW, 0, 1], &[2, 3, 1]),
        (1 << 19 | 1, &[0, DENSE_ROW, 0, full, full + 1, DENSE_ROW], &[1, 1, 2, 1, 1]),
    ];
    for (columns, entries, blocks) in cases {
        let whole = load_in_pieces(columns, entries, entries.len());
        assert_eq!(whole.0, blocks);
        for piece in [1, 2, 3, 524, 1000] {
            assert_eq!(load_in_pieces(columns, entries, piece), whole, "pieces of {piece}");
        }
    }
}

#[test]
fn the_hash_sees_order_and_the_summary_travels() {
    let stats =
        |values| load(&Budget::new(1 << 20), &[dense(1, &[DENSE_ROW; 2], values)]).stats().clone();
    let first = stats(&[1.0, -8.0]);
    assert_eq!(first, stats(&[1.0, -8.0]));
    assert_ne!(first.hash, stats(&[-8.0, 1.0]).hash);
    assert_eq!(first.values, Magnitudes { smallest: 1.0, largest: 8.0, fit_f32: true });
    assert_eq!(PartitionStats::from_bytes(&first.to_bytes()).unwrap(), first);
}

#[test]
fn rows_spill_beyond_the_budget_and_yield_to_work_and_caches() {
    let values: Vec<f64> = (0..50_000).map(|i| f64::from(i) + 0.1).collect();
    let batches: Vec<_> = values.chunks(1000).map(|c| dense(10, &[DENSE_ROW; 100], c)).collect();
    let budget = Budget::new(80_000);
    let partition = load(&budget, &batches);
    assert_eq!((budget.used(), cells(&partition)), (56_000, values.clone()));

    let required = budget.try_work(70_000).unwrap();
    assert!(budget.try_work(10_001).unwrap().is_none() && budget.try_cache(10_001).is_none());
    assert_eq!((budget.used(), cells(&partition)), (78_000, values.clone()));

    let cache = budget.try_cache(3000).unwrap();
    assert_eq!((budget.used(), cells(&partition)), (73_000, values));
    drop((required, cache, partition));
    assert_eq!((budget.used(), budget.peak()), (0, 78_000));
}

#[test]
fn a_failed_spill_names_the_directory() {
    let store = Store::new(Budget::new(0), vec!["/no/such/place".into()], false);
    let pushed =
        PartitionBuilder::new(store, 0, false, Isa::best()).push(dense(1, &[DENSE_ROW], &[1.0]));
    assert!(pushed.unwrap_err().to_string().contains("/no/such/place"));
}

#[test]
fn a_garbled_batch_is_refused_or_loads_whole() {
    let mut state = 1u64;
    let mut below = |limit: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize % limit
    };
    let odd = [i32::MIN, -2, DENSE_ROW, 0, 1, 2, 3, 4, i32::MAX];
    let (budget, mut loaded) = (Budget::new(1 << 30), 0);
    for _ in 0..5000 {
        let (mut entries, mut indices) = (vec![2, DENSE_ROW, 0, 1], vec![0, 2, 1]);
        let (mut columns, mut values, mut weights) = (3, vec![1.0; 6], vec![1.0; 4]);
        for _ in 0..=below(2) {
            match below(5) {
                0 => entries[below(4)] = odd[below(odd.len())],
                1 => indices[below(3)] = odd[below(odd.len())],
                2 => columns = [0, 2, 4, MAX_COLUMNS + 1, usize::MAX][below(5)],
                3 => values.resize(below(10), 1.0),
                _ => weights.resize(below(6), 1.0),
            }
        }
        let mut builder = builder(&budget, false);
        let batch = dense(columns, &entries, &values);
        if builder.push(Batch { indices: &indices, weights: Some(&weights), ..batch }).is_ok() {
            assert_eq!(cells(&builder.finish()).iter().sum::<f64>(), values.len() as f64);
            loaded += 1;
        }
    }
    assert!((100..2500).contains(&loaded), "{loaded}");
    assert_eq!(budget.used(), 0);
}
