//! Seeded rows and centers that are hard on the error bounds.

use std::sync::Arc;

use fastrand::Rng;
use firesteel_blocks::{
    Batch, Budget, DENSE_ROW, Partition, PartitionBuilder, Row, Rows, Store, Values,
};
use firesteel_numerics::simd::Isa;

use crate::centers::Centers;
use crate::distance::{Distance, squared_distance};
use crate::point::Point;
use crate::space::Space;

pub(crate) const CASES: u64 = if cfg!(miri) { 2 } else { 150 };
pub(crate) const ROWS: usize = if cfg!(miri) { 19 } else { 83 };

pub(crate) struct Case {
    random: Rng,
    pub distance: Distance,
    /// Each column has its own scale.
    scales: Vec<f64>,
    offset: f64,
    density: f64,
    on_lattice: bool,
    /// The share of points that have a huge value in a column.
    filled: f64,
    centers: Vec<Vec<f64>>,
}

impl Case {
    pub(crate) fn new(seed: u64) -> Self {
        Self::with_shape(seed, None)
    }

    /// Draws a case with these numbers of columns and centers, or else with random ones.
    pub(crate) fn with_shape(seed: u64, shape: Option<(usize, usize)>) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut one_of = |choices: &[f64]| {
            choices[random.usize(..if cfg!(miri) { 4.min(choices.len()) } else { choices.len() })]
        };
        let columns = one_of(&[1.0, 3.0, 17.0, 2.0, 8.0, 15.0, 16.0, 33.0, 100.0, 700.0]) as usize;
        let k = one_of(&[1.0, 17.0, 33.0, 50.0, 2.0, 16.0, 64.0, 100.0, 300.0]) as usize;
        let (columns, k) = shape.unwrap_or((columns, k.min(24_000 / columns)));
        let scale = one_of(&[1.0, 1.0, 1.0, 1e-30, 1e30, 1e-160, 1e100]);
        let unevenness = one_of(&[0.0, 0.0, 3.0, 30.0]);
        let offset = scale * one_of(&[0.0, 0.0, 1.0, 1e3, 1e6, 1e12]);
        let (density, on_lattice) = (one_of(&[1.0, 1.0, 0.6, 0.1]), one_of(&[0.0, 0.0, 1.0]) > 0.0);
        let distance =
            if one_of(&[0.0, 0.0, 1.0]) > 0.0 { Distance::Cosine } else { Distance::Euclidean };
        let filled = one_of(&[0.0, 0.0, 0.0, 0.05, 0.6]);
        let scales = (0..columns).map(|_| scale * 10f64.powf(unevenness * random.f64())).collect();
        let mut case = Self {
            random,
            distance,
            scales,
            offset,
            density,
            on_lattice,
            filled,
            centers: Vec::new(),
        };
        for _ in 0..k {
            let center = match case.random.usize(..12) {
                0 if !case.centers.is_empty() => case.near_tie(),
                1 => case.anywhere().iter().map(|x| x * 1e9).collect(),
                _ => case.anywhere(),
            };
            case.centers.push(center);
        }
        case
    }

    fn anywhere(&mut self) -> Vec<f64> {
        let value = |scale: &f64| {
            let x = 4.0 * self.random.f64() - 2.0;
            let x = self.offset + scale * if self.on_lattice { x.round() } else { x };
            if self.random.f64() < self.density { x } else { 0.0 }
        };
        let mut row: Vec<_> = self.scales.iter().map(value).collect();
        if self.random.f64() < self.filled {
            row[self.random.usize(..self.scales.len().min(2))] = (self.scales[0] * 1e38).min(1e125);
        }
        self.with_direction(row)
    }

    /// Draws a point between two centers, off their bisector by anything from nothing to 1e-3.
    fn near_tie(&mut self) -> Vec<f64> {
        let [a, b] = [(); 2].map(|()| &self.centers[self.random.usize(..self.centers.len())]);
        let ratio = match self.distance {
            Distance::Cosine => Row::F64(a).norm() / Row::F64(b).norm(),
            Distance::Euclidean => 1.0,
        };
        let lean = (self.random.f64() - 0.5) * 10f64.powf(-3.0 - 15.0 * self.random.f64());
        let row =
            a.iter().zip(b).map(|(a, b)| (0.5 + lean) * a + (0.5 - lean) * b * ratio).collect();
        self.with_direction(row)
    }

    /// A near-tie far outside the centers, where rounding the row matters most.
    fn distant_tie(&mut self) -> Vec<f64> {
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        let away = self.anywhere().into_iter().map(|x| self.offset + 30.0 * (x - self.offset));
        let row: Vec<_> = away.collect();
        let distance = |center: &&Vec<f64>| squared_distance(Row::F64(&row), Row::F64(center));
        let mut nearest: Vec<_> = self.centers.iter().collect();
        nearest.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
        let [a, b, ..] = nearest[..] else { return self.near_tie() };
        let axis: Vec<_> = b.iter().zip(a).map(|(b, a)| b - a).collect();
        let shift = (distance(&b) - distance(&a)) / (2.0 * dot(&axis, &axis));
        match shift.abs() < 1e3 {
            true => self.with_direction(row.iter().zip(axis).map(|(x, y)| x + shift * y).collect()),
            false => self.near_tie(),
        }
    }

    fn with_direction(&self, mut row: Vec<f64>) -> Vec<f64> {
        if self.distance == Distance::Cosine && Row::F64(&row).norm() == 0.0 {
            row[0] = self.scales[0];
        }
        row
    }

    pub(crate) fn rows(&mut self) -> Given {
        let mut given = Given::default();
        let to_f32 = self.random.usize(..3) == 0
            && (1e-35..1e5).contains(&self.scales[0])
            && self.offset < 1e9;
        for _ in 0..ROWS {
            let mut row = match self.random.usize(..5) {
                0 => self.anywhere(),
                1 => self.distant_tie(),
                _ => self.near_tie(),
            };
            if to_f32 {
                row.iter_mut().for_each(|x| *x = f64::from(x.clamp(-1e38, 1e38) as f32));
                row = self.with_direction(row);
            }
            given.push(row, self.density < 1.0 && self.random.usize(..5) > 0);
        }
        given
    }

    /// The centers after each of some moves, from a few that jump to many that barely stir.
    pub(crate) fn journey(&mut self, sparse: bool) -> Vec<Centers> {
        let mut stops = Vec::new();
        let mut centers = self.centers.clone();
        for reach in [1e-16, 1e-9, 1e-6, 1e-3, 1.0, 1e-4, 1e-2, 1e-3, 1e-5, 1e-2, 0.0] {
            stops.push(centers_of(&centers, sparse));
            for center in &mut centers {
                let step = if self.random.usize(..4) == 0 { reach } else { 0.0 };
                let moved =
                    center.iter().zip(self.anywhere()).map(|(x, to)| x + step * (to - x)).collect();
                *center = self.with_direction(moved);
            }
        }
        stops
    }
}

pub(crate) fn f64_labels(distance: Distance, rows: &Rows, centers: &Centers) -> Vec<u32> {
    let label = |row| {
        let to =
            |center| (distance.between(Point::of(rows, row), centers.point(center)), center as u32);
        (0..centers.len())
            .map(to)
            .reduce(|best, next| if next.0 < best.0 { next } else { best })
            .unwrap()
            .1
    };
    (0..rows.count()).map(label).collect()
}

/// Rows as a caller hands them over.
#[derive(Default)]
pub(crate) struct Given {
    pub columns: usize,
    pub entries: Vec<i32>,
    pub values: Vec<f64>,
    pub indices: Vec<i32>,
}

impl Given {
    pub(crate) fn push(&mut self, mut row: Vec<f64>, is_sparse: bool) {
        self.columns = row.len();
        if is_sparse {
            self.indices.extend((0..).zip(&row).filter(|(_, x)| **x != 0.0).map(|(at, _)| at));
            row.retain(|&x| x != 0.0);
        }
        self.entries.push(if is_sparse { row.len() as i32 } else { DENSE_ROW });
        self.values.extend(row);
    }

    pub(crate) fn batch(&self) -> Batch<'_> {
        let Self { columns, entries, values, indices } = self;
        Batch { columns: *columns, entries, values: Values::F64(values), indices, weights: None }
    }

    /// Loads the rows as one block.
    pub(crate) fn load(&self, distance: Distance) -> Arc<Partition> {
        let store = Store::new(Budget::new(1 << 30), Vec::new(), false);
        let mut builder =
            PartitionBuilder::new(store, 0, distance == Distance::Cosine, Isa::best());
        builder.push(self.batch()).unwrap();
        builder.finish()
    }
}

pub(crate) fn space_of(distance: Distance, rows: &Partition, stops: &[Centers]) -> Space {
    let stats = rows.stats();
    let values = stops.iter().flat_map(Centers::values);
    Space {
        distance,
        columns: stats.columns,
        largest: values.fold(stats.values.largest, |largest, x| largest.max(x.abs())),
        has_sparse_rows: stats.has_sparse_rows,
        smallest_norm: stats.norms.smallest,
    }
}

pub(crate) fn centers_of(values: &[Vec<f64>], sparse: bool) -> Centers {
    let mut centers = Centers::empty(values[0].len(), sparse);
    values.iter().for_each(|center| centers.push(Row::F64(center)).unwrap());
    centers
}
