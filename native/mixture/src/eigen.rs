//! Finds the eigenvalues and vectors of a symmetric matrix, by Householder's reduction and the
//! implicit QR algorithm (Golub and Van Loan, *Matrix Computations*, section 8.3).
//!
//! LAPACK's last bits depend on the processor, and the libraries in Rust abort without memory.

use firesteel_numerics::exact_sum::{exponent, power_of_two};
use firesteel_numerics::memory;
use firesteel_rounds::Cancel;

use crate::error::{Error, Result};
use crate::gaussian::triangle;

/// An eigenvalue usually takes two steps.
const STEPS_PER_VALUE: usize = 30;

pub(crate) struct Eigen {
    /// The eigenvalues are in no particular order.
    pub values: Vec<f64>,
    /// The eigenvectors lie one after another, each of unit length.
    pub vectors: Vec<f64>,
}

impl Eigen {
    /// `lower` is the matrix's lower triangle, row by row.
    pub(crate) fn of(lower: &[f64], size: usize, cancel: &Cancel) -> Result<Self> {
        // With cells near one, no square overflows, and none that matters underflows.
        let largest = lower.iter().fold(0f64, |most, x| most.max(x.abs()));
        let unit = power_of_two(exponent(largest).max(-1022));
        let mut matrix = memory::collect((0..size * size).map(|cell| {
            let (row, column) = (cell / size, cell % size);
            lower[triangle(row.max(column)) + row.min(column)] / unit
        }))?;
        let identity = (0..size * size).map(|cell| f64::from(cell % (size + 1) == 0));
        let mut this = Self { values: memory::zeroed(size)?, vectors: memory::collect(identity)? };
        let mut beside = this.reduce(&mut matrix, cancel)?;
        this.diagonalize(&mut beside, cancel)?;
        this.values.iter_mut().for_each(|value| *value *= unit);
        Ok(this)
    }

    /// Makes `matrix` tridiagonal. Its diagonal goes to `values`, and the cells beside it are
    /// returned.
    fn reduce(&mut self, matrix: &mut [f64], cancel: &Cancel) -> Result<Vec<f64>> {
        let size = self.values.len();
        let (mut beside, mut work) = (memory::zeroed(size)?, memory::zeroed(size)?);
        for step in 0..size {
            cancel.check()?;
            let next = step + 1;
            let (row, below) = matrix[step * size..].split_at_mut(size);
            self.values[step] = row[step];
            let normal = &mut row[next..];
            let length = dot(normal, normal).sqrt();
            if length < 1e-100 {
                continue;
            }
            // The reflection is I - n nᵀ, and takes the row to a multiple of its first axis.
            beside[step] = -length.copysign(normal[0]);
            normal[0] -= beside[step];
            let scale = (length * normal[0].abs()).sqrt().recip();
            normal.iter_mut().for_each(|x| *x *= scale);

            let image = &mut work[next..];
            for (x, row) in image.iter_mut().zip(below.chunks(size)) {
                *x = dot(&row[next..], normal);
            }
            let half = dot(image, normal) / 2.0;
            subtract(image, half, normal);
            for (at, row) in below.chunks_mut(size).enumerate() {
                subtract(&mut row[next..], normal[at], image);
                subtract(&mut row[next..], image[at], normal);
            }

            let vectors = &mut self.vectors[next * size..];
            work.fill(0.0);
            vectors.chunks(size).zip(&*normal).for_each(|(row, x)| subtract(&mut work, -x, row));
            vectors.chunks_mut(size).zip(&*normal).for_each(|(row, &x)| subtract(row, x, &work));
        }
        Ok(beside)
    }

    fn diagonalize(&mut self, beside: &mut [f64], cancel: &Cancel) -> Result<()> {
        let mut last = self.values.len() - 1;
        for _ in 0..=STEPS_PER_VALUE * self.values.len() {
            cancel.check()?;
            let is_negligible = |at: usize| {
                let near = self.values[at].abs() + self.values[at + 1].abs();
                beside[at].abs() <= f64::EPSILON / 2.0 * near.max(f64::EPSILON)
            };
            let Some(coupled) = (0..last).rfind(|&at| !is_negligible(at)) else { return Ok(()) };
            last = coupled + 1;
            let first = (0..last).rfind(|&at| is_negligible(at)).map_or(0, |at| at + 1);
            self.chase_bulge(beside, first, last);
        }
        Err(Error::NoEigenvalues)
    }

    /// Makes one QR step with Wilkinson's shift, on the rows from `first` to `last`.
    fn chase_bulge(&mut self, beside: &mut [f64], first: usize, last: usize) {
        let (size, diagonal) = (self.values.len(), &mut self.values);
        let (half_gap, corner) = ((diagonal[last - 1] - diagonal[last]) / 2.0, beside[last - 1]);
        let root = libm::hypot(half_gap, corner).copysign(half_gap);
        let shift = diagonal[last] - corner * corner / (half_gap + root);
        let (mut kept, mut bulge) = (diagonal[first] - shift, beside[first]);
        for at in first..last {
            let length = libm::hypot(kept, bulge);
            let (cos, sin) =
                if length > 0.0 { (kept / length, bulge / length) } else { (1.0, 0.0) };
            if at > first {
                beside[at - 1] = length;
            }
            let (upper, lower, between) = (diagonal[at], diagonal[at + 1], beside[at]);
            let moved = sin * (sin * (lower - upper) + 2.0 * cos * between);
            (diagonal[at], diagonal[at + 1]) = (upper + moved, lower - moved);
            beside[at] = cos * sin * (lower - upper) + (cos - sin) * (cos + sin) * between;
            if at + 1 < last {
                (kept, bulge) = (beside[at], sin * beside[at + 1]);
                beside[at + 1] *= cos;
            }
            let (one, other) = self.vectors[at * size..].split_at_mut(size);
            for (x, y) in one.iter_mut().zip(other) {
                (*x, *y) = (cos * *x + sin * *y, cos * *y - sin * *x);
            }
        }
    }
}

pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Takes `factor` times `row` off `target`.
pub(crate) fn subtract(target: &mut [f64], factor: f64, row: &[f64]) {
    target.iter_mut().zip(row).for_each(|(target, x)| *target -= factor * x);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_vectors_are_orthonormal_and_rebuild_the_matrix() {
        for (size, rank, scale) in [(1, 1, 1.0), (2, 0, 1.0), (9, 9, 1e200), (40, 3, 1e-200)] {
            let factor = |row: usize, at: usize| (((row + 1) * (at + 3)).pow(3) % 17) as f64 - 8.0;
            let cell = |a, b| (0..rank).map(|at| factor(a, at) * factor(b, at)).sum::<f64>();
            let cells = (0..size).flat_map(|a| (0..=a).map(move |b| scale * cell(a, b)));
            let found = Eigen::of(&Vec::from_iter(cells), size, &Cancel::default()).unwrap();
            let vectors = Vec::from_iter(found.vectors.chunks(size));
            for (a, b) in (0..size).flat_map(|a| (0..size).map(move |b| (a, b))) {
                let terms = vectors.iter().zip(&found.values).map(|(v, x)| v[a] * v[b] * x);
                assert!((terms.sum::<f64>() / scale - cell(a, b)).abs() < 1e-11);
                assert!((dot(vectors[a], vectors[b]) - f64::from(a == b)).abs() < 1e-14);
            }
        }
    }
}
