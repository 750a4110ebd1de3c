//! The sparse search: a row's entries look up the centers that share their columns.
//!
//! Each center's dot product gathers in f64 and in column order, so it is MLlib's to the bit, and
//! the many exact ties of sparse data cost no second pass.

use bytemuck::{Zeroable, cast_slice, cast_slice_mut};
use firesteel_blocks::{Row, Rows};
use firesteel_numerics::memory;
use firesteel_numerics::simd::{Isa, Lanes, WIDE, Wide, WideSimd, prefetch, with_simd};
use firesteel_rounds::Cancel;
use once_cell::sync::OnceCell;

use crate::centers::Centers;
use crate::distance::Distance;
use crate::error::{Result, check};
use crate::point::Point;
use crate::search::refiner::Refiner;
use crate::space::Space;
use crate::work::count_f64_distances;

/// A column that one center in this many uses is stored in full, and added by vectors.
const FULL_FROM: usize = 6;

#[derive(Clone, Copy, Zeroable)]
struct Column {
    start: u32,
    /// This is the number of entries of a listed column, or [`FULL`] for one that is stored in
    /// full.
    len: u32,
}

const FULL: u32 = u32::MAX;

#[derive(Clone, Copy, Zeroable)]
struct Listed {
    center: usize,
    value: f64,
}

/// Stores the centers by column, so that a sparse row meets only the values in its own columns.
pub struct InvertedIndex<'a> {
    isa: Isa,
    cancel: &'a Cancel,
    distance: Distance,
    centers: &'a Centers,
    /// Says for each column where its entries are.
    columns: Vec<Column>,
    /// The entries of the rarer columns.
    listed: Vec<Listed>,
    /// Holds the common columns, each with an f64 for every center. The type only gives the
    /// alignment.
    full: Vec<Lanes>,
    /// `offset + slope * dot` orders the centers as their distances do, up to rounding.
    offset: Vec<Wide>,
    slope: Vec<Wide>,
    largest_squared_norm: f64,
}

impl<'a> InvertedIndex<'a> {
    /// Builds the index of `centers`.
    pub fn new(space: Space, centers: &'a Centers, isa: Isa, cancel: &'a Cancel) -> Result<Self> {
        let chunks = centers.len().div_ceil(WIDE);
        let mut columns = memory::zeroed::<Column>(space.columns)?;
        (0..centers.len())
            .for_each(|center| centers.row(center).for_each(|column, _| columns[column].len += 1));
        let (mut listed_len, mut full_len) = (0, 0);
        for column in &mut columns {
            let count = column.len as usize;
            let (end, size, len) = match count * FULL_FROM >= chunks * WIDE {
                true => (&mut full_len, chunks, FULL),
                false => (&mut listed_len, count, 0),
            };
            // Neither length can pass that of the centers' own entries, which a u32 holds.
            *column = Column { start: *end as u32, len };
            *end += size;
        }
        let (mut listed, mut full) =
            (memory::zeroed(listed_len)?, memory::zeroed::<Lanes>(full_len)?);
        let cells: &mut [f64] = cast_slice_mut(&mut full);
        for center in 0..centers.len() {
            centers.row(center).for_each(|column, value| match &mut columns[column] {
                Column { start, len: FULL } => cells[*start as usize * WIDE + center] = value,
                Column { start, len } => {
                    listed[(*start + *len) as usize] = Listed { center, value };
                    *len += 1;
                }
            });
        }

        let mut offset = memory::filled([f64::INFINITY; WIDE], chunks)?;
        let mut slope = memory::zeroed::<Wide>(chunks)?;
        for (center, norm) in centers.norms().iter().enumerate() {
            (offset.as_flattened_mut()[center], slope.as_flattened_mut()[center]) =
                match space.distance {
                    Distance::Euclidean => (norm * norm, -2.0),
                    Distance::Cosine => (0.0, -1.0 / norm),
                };
        }
        let largest_squared_norm =
            centers.norms().iter().fold(0.0, |most, norm| f64::max(most, norm * norm));
        let distance = space.distance;
        Ok(Self {
            isa,
            cancel,
            distance,
            centers,
            columns,
            listed,
            full,
            offset,
            slope,
            largest_squared_norm,
        })
    }

    /// Labels the rows at these indices.
    pub(crate) fn label<'l>(
        &self,
        rows: &Rows,
        wanted: impl Iterator<Item = (usize, &'l mut u32)>,
    ) -> Result<()> {
        let mut aligned = memory::zeroed::<Lanes>(self.slope.len())?;
        let dots = cast_slice_mut(&mut aligned);
        with_simd!(self.isa, |simd| for (index, label) in wanted {
            // Where MLlib distrusts the norms, one row can take long, so each checks for a
            // cancellation.
            if self.cancel.is_cancelled() {
                break;
            }
            let point = Point::of(rows, index);
            self.look_ahead(rows, index);
            self.gather_dots(simd, point, dots);
            *label = self.nearest(simd, point, dots);
        });
        check(self.cancel)
    }

    /// Lends `visit` each row's index, and its f64 dot product with every center.
    pub fn for_each_dots(
        &self,
        rows: &Rows,
        indices: impl Iterator<Item = usize>,
        mut visit: impl FnMut(usize, &[f64]) -> Result<()>,
    ) -> Result<()> {
        let mut aligned = memory::zeroed::<Lanes>(self.slope.len())?;
        let dots = cast_slice_mut(&mut aligned);
        with_simd!(self.isa, |simd| {
            for index in indices {
                check(self.cancel)?;
                self.look_ahead(rows, index);
                self.gather_dots(simd, Point::of(rows, index), dots);
                visit(index, dots.as_flattened())?;
            }
            Result::<()>::Ok(())
        })
    }

    /// A row's columns lie all over the index, so their look-ups start two rows early.
    #[inline(always)]
    fn look_ahead(&self, rows: &Rows, index: usize) {
        let columns = |ahead| match (index + ahead < rows.count()).then(|| rows.row(index + ahead))
        {
            Some(Row::Sparse(columns, _)) => columns,
            _ => &[],
        };
        for &column in columns(2) {
            prefetch(self.columns.as_ptr().wrapping_add(column as usize).cast());
        }
        for &column in columns(1) {
            let Column { start, len } = self.columns[column as usize];
            let listed = self.listed.as_ptr().wrapping_add(start as usize).cast::<u8>();
            let full = self.full.as_ptr().wrapping_add(start as usize).cast();
            let first = std::hint::select_unpredictable(len == FULL, full, listed);
            (0..3).for_each(|line| prefetch(first.wrapping_add(line * size_of::<Lanes>())));
        }
    }

    #[inline(always)]
    fn gather_dots<S: WideSimd>(&self, simd: S, point: Point, dots: &mut [Wide]) {
        dots.fill([0.0; WIDE]);
        let mut position = 0;
        while let Some((column, x)) = point.row.entry(position) {
            position += 1;
            let Column { start, len } = self.columns[column];
            if len == FULL {
                let values: &[Wide] = cast_slice(&self.full[start as usize..][..dots.len()]);
                for (dots, &values) in dots.iter_mut().zip(values) {
                    *dots = simd.wide_add(*dots, simd.wide_mul([x; WIDE], values));
                }
            } else {
                for entry in &self.listed[start as usize..][..len as usize] {
                    dots.as_flattened_mut()[entry.center] += x * entry.value;
                }
            }
        }
    }

    #[inline(always)]
    fn nearest<S: WideSimd>(&self, simd: S, point: Point, dots: &[Wide]) -> u32 {
        let mut least = [f64::INFINITY; WIDE];
        for chunk in 0..dots.len() {
            least = simd.wide_min(least, self.scores(simd, dots, chunk));
        }
        let least = least.into_iter().fold(f64::INFINITY, |a, b| if b < a { b } else { a });
        let threshold = [least + self.tolerance(point, least); WIDE];
        let mut nearest = (f64::INFINITY, 0);
        for chunk in 0..dots.len() {
            let mut near = simd.wide_at_most(self.scores(simd, dots, chunk), threshold);
            while near != 0 {
                let center = chunk * WIDE + near.trailing_zeros() as usize;
                near &= near - 1;
                count_f64_distances(1);
                let dot = || dots.as_flattened()[center];
                let distance =
                    self.distance.between_with_dot(point, self.centers.point(center), dot);
                if distance < nearest.0 {
                    nearest = (distance, center as u32);
                }
            }
        }
        nearest.1
    }

    #[inline(always)]
    fn scores<S: WideSimd>(&self, simd: S, dots: &[Wide], chunk: usize) -> Wide {
        simd.wide_add(self.offset[chunk], simd.wide_mul(self.slope[chunk], dots[chunk]))
    }

    /// How far above the `least` score MLlib's distance may still find its winner.
    #[inline(always)]
    fn tolerance(&self, point: Point, least: f64) -> f64 {
        match self.distance {
            Distance::Cosine => 64.0 * f64::EPSILON * point.norm,
            Distance::Euclidean => {
                let norm = point.measured_norm();
                // A center at a squared distance D has ‖c‖² ≤ 2‖x‖² + 2D, and the least D is
                // `least` + ‖x‖². So a far center does not widen the tolerance for the others.
                let contender = self.largest_squared_norm.min(3.0 * (2.0 * norm * norm + least));
                let size = norm * norm + contender + f64::MIN_POSITIVE;
                8.0 * (self.centers.columns() + 8) as f64 * f64::EPSILON * size
            }
        }
    }
}

/// An index that is built only if a row needs it.
pub(crate) struct LazyIndex<'a> {
    space: Space,
    refiner: Refiner<'a>,
    built: OnceCell<InvertedIndex<'a>>,
}

impl<'a> LazyIndex<'a> {
    pub(crate) fn new(space: Space, refiner: Refiner<'a>) -> Self {
        Self { space, refiner, built: OnceCell::new() }
    }

    /// Labels the rows at these indices.
    pub(crate) fn label<'l>(
        &self,
        rows: &Rows,
        wanted: impl Iterator<Item = (usize, &'l mut u32)>,
    ) -> Result<()> {
        let mut wanted = wanted.peekable();
        if wanted.peek().is_none() {
            check(self.refiner.cancel)
        } else {
            self.get()?.label(rows, wanted)
        }
    }

    pub(crate) fn get(&self) -> Result<&InvertedIndex<'a>> {
        let Refiner { centers, isa, cancel, .. } = self.refiner;
        // Building takes no other thread, so none that waits here can be needed for it.
        self.built.get_or_try_init(|| InvertedIndex::new(self.space, centers, isa, cancel))
    }
}
