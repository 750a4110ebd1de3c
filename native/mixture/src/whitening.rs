//! Finds a matrix W for which WᵀW is the pseudo-inverse of a covariance, as MLlib defines that.

use firesteel_numerics::memory;
use firesteel_rounds::Cancel;

use crate::eigen::{Eigen, dot, subtract};
use crate::error::Result;
use crate::gaussian::triangle;

/// Cholesky's factor is used only if all eigenvalues provably exceed MLlib's cutoff by this factor.
const SAFETY: f64 = 1e3;

pub(crate) struct Whitening {
    /// The rows of W lie one after another, each as long as the covariance is wide.
    pub rows: Vec<f64>,
    /// Holds the logarithm of the product of the eigenvalues that are kept.
    pub log_determinant: f64,
}

impl Whitening {
    pub(crate) fn of(covariance: &[f64], size: usize, cancel: &Cancel) -> Result<Self> {
        match Self::triangular(covariance, size, cancel)? {
            Some(triangular) => Ok(triangular),
            None => Self::by_eigenvalues(covariance, size, cancel),
        }
    }

    /// Computes the inverse of Cholesky's factor, whose zeros save half of the work on every row.
    fn triangular(covariance: &[f64], size: usize, cancel: &Cancel) -> Result<Option<Self>> {
        let (mut rows, mut factor) = (memory::zeroed(size * size)?, memory::zeroed(size)?);
        let (mut log_determinant, mut trace) = (0.0, 0.0);
        let mut lower = memory::copied(covariance)?;
        for index in 0..size {
            cancel.check()?;
            let (above, own) = lower.split_at_mut(triangle(index));
            for column in 0..index {
                let other = &above[triangle(column)..];
                factor[column] = (own[column] - dot(&factor[..column], other)) / other[column];
            }
            let pivot = own[index] - dot(&factor[..index], &factor);
            if pivot.is_nan() || pivot <= 0.0 {
                return Ok(None);
            }
            (trace, log_determinant) = (trace + own[index], log_determinant + libm::log(pivot));
            factor[index] = pivot.sqrt();
            own[..=index].copy_from_slice(&factor[..=index]);

            let (above, own) = rows.split_at_mut(index * size);
            own[index] = 1.0;
            for (column, other) in above.chunks(size).enumerate() {
                subtract(own, factor[column], &other[..=column]);
            }
            own[..=index].iter_mut().for_each(|x| *x /= factor[index]);
        }
        // The two traces bound the largest eigenvalue and one over the smallest.
        let is_regular = trace * dot(&rows, &rows) * cutoff(size) * SAFETY < 1.0;
        Ok(is_regular.then_some(Self { rows, log_determinant }))
    }

    fn by_eigenvalues(covariance: &[f64], size: usize, cancel: &Cancel) -> Result<Self> {
        let Eigen { values, vectors: mut rows } = Eigen::of(covariance, size, cancel)?;
        let smallest = cutoff(size) * values.iter().fold(0f64, |most, &x| most.max(x));
        let (mut kept, mut log_determinant) = (0, 0.0);
        for (index, &value) in values.iter().enumerate().filter(|&(_, &value)| value > smallest) {
            rows.copy_within(index * size..(index + 1) * size, kept * size);
            let scale = value.recip().sqrt();
            rows[kept * size..][..size].iter_mut().for_each(|x| *x *= scale);
            (kept, log_determinant) = (kept + 1, log_determinant + libm::log(value));
        }
        rows.truncate(kept * size);
        Ok(Self { rows, log_determinant })
    }
}

/// MLlib drops the eigenvalues up to this share of the largest.
fn cutoff(size: usize) -> f64 {
    f64::EPSILON * size as f64
}
