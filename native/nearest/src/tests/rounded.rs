//! A label from a rounded copy must be the true row's, wherever the rounding has moved it.

use fastrand::Rng;
use firesteel_blocks::{RoundedRows, Row, Rows};
use firesteel_numerics::simd::Isa;
use firesteel_rounds::Cancel;

use super::cases::{CASES, Case, ROWS, f64_labels, space_of};
use crate::distance::{Distance, squared_distance};
use crate::point::Point;
use crate::rounded::{RoundedSearch, Verdict};
use crate::search::scratch::Scratch;
use crate::search::selection::Selection;
use crate::space::Space;

#[test]
fn a_copy_that_is_pushed_straight_at_the_runner_up_never_gets_its_label() {
    let (cancel, all) = (&Cancel::default(), Vec::from_iter(0..ROWS as u32));
    let (mut crossed, mut proved) = (0, 0);
    for seed in 0..CASES {
        // These shapes go through the bytes.
        let mut case = Case::with_shape(seed, (seed % 10 == 1 && !cfg!(miri)).then_some((96, 400)));
        let (distance, mut random) = (case.distance, Rng::with_seed(seed));
        let (partition, stops) = (case.rows().load(distance), case.journey(false));
        let (open, centers) = (partition.blocks()[0].open().unwrap(), &stops[0]);
        let (columns, mut values) = (centers.columns(), Vec::new());
        (0..ROWS).for_each(|at| open.rows().row(at).append_to(columns, &mut values));
        let norms = Vec::from_iter(values.chunks(columns).map(|row| Row::F64(row).norm()));
        let rows = Rows::dense(columns, &values, &norms);
        let expected = f64_labels(distance, &rows, centers);

        let (mut pushed, mut displacements) = (values.clone(), vec![0.0; ROWS]);
        for (at, row) in pushed.chunks_mut(columns).enumerate().filter(|(at, _)| at % 8 != 0) {
            let to =
                |center: &usize| distance.between(Point::of(&rows, at), centers.point(*center));
            let others = (0..centers.len()).filter(|&center| center != expected[at] as usize);
            let Some(rival) = others.min_by(|a, b| to(a).total_cmp(&to(b))) else { continue };
            let [own, rival] = [expected[at] as usize, rival].map(|center| {
                let scale = if distance == Distance::Cosine {
                    norms[at] / centers.norms()[center]
                } else {
                    1.0
                };
                Vec::from_iter(centers.to_dense(center).unwrap().iter().map(|x| x * scale))
            });
            let share = 10f64.powf(-1.0 - 6.0 * random.f64().powi(2));
            row.iter_mut().zip(own.iter().zip(rival)).for_each(|(x, (a, b))| *x += share * (b - a));
            displacements[at] =
                (squared_distance(Row::F64(row), rows.row(at)).sqrt() as f32).next_up();
        }
        let copies = Rows::dense(columns, &pushed, &norms);
        let naive = f64_labels(distance, &copies, centers);
        let space = space_of(distance, &partition, &stops[..1]);
        let largest = pushed.iter().fold(space.largest, |largest, x| largest.max(x.abs()));
        let smallest_norm = norms.iter().copied().fold(f64::INFINITY, f64::min);
        let space = Space { largest, smallest_norm, has_sparse_rows: false, ..space };
        let radius = |at: usize| RoundedSearch::radius(distance, &copies, at, displacements[at]);
        let reach = (0..4).map(radius).filter(|it| it.is_finite()).fold(0.0, f64::max);
        for isa in Isa::supported() {
            let search = RoundedSearch::new(space, centers, reach, isa, cancel).unwrap();
            let (chosen, mut verdicts) =
                (Selection::new(&copies, 0, &all), [Verdict::default(); ROWS]);
            search.judge(chosen, &displacements, &mut verdicts, &mut Scratch::default()).unwrap();
            for (at, Verdict { label, .. }) in verdicts.into_iter().enumerate() {
                let may_be_open = label.is_none() && displacements[at] > 0.0;
                assert!(may_be_open || label == Some(expected[at]), "seed {seed}, row {at}");
                crossed += u64::from(naive[at] != expected[at] && radius(at) <= reach);
                proved += u64::from(label.is_some() && displacements[at] > 0.0);
            }
        }
    }
    assert!(
        cfg!(miri) || crossed.min(proved) > 5 * CASES,
        "{crossed} crossed and {proved} were proved"
    );
}

#[test]
fn a_copy_stays_within_its_displacement_and_within_the_values() {
    let mut rounded = 0;
    for (seed, isa) in (0..CASES).zip(Isa::supported().into_iter().cycle()) {
        let mut case = Case::new(seed);
        let partition = case.rows().load(case.distance);
        let block = &partition.blocks()[0];
        if block.rounded_bytes().is_none() {
            continue;
        }
        let exact = RoundedRows::exact(block, &mut None).unwrap();
        let copy = exact.round(&block.store().sibling(0.0), true, isa).unwrap();
        let open = RoundedRows::read(block, &copy, isa, &mut None).unwrap();
        for (at, &displacement) in open.displacements().iter().enumerate() {
            let [row, copy] = [&exact, &open].map(|it| it.rows().row(at));
            assert!(squared_distance(row, copy).sqrt() < displacement.into(), "seed {seed}");
            copy.for_each(|_, x| assert!(x.abs() <= partition.stats().values.largest));
            assert_eq!(open.rows().norm(at), exact.rows().norm(at));
        }
        rounded += 1;
    }
    assert!(rounded >= CASES / 2 - 1);
}
