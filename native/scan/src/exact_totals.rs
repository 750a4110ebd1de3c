//! Totals of doubles that do not depend on the order of their terms.

use firesteel_numerics::exact_sum::ExactSumFormat;
use firesteel_numerics::memory;
use firesteel_rounds::{Answer, Error};
use ndarray::{Array1, ArrayView2};

/// Says how the integer sums of an [`Answer`] hold a number of exact totals.
#[derive(Clone, Copy)]
pub struct ExactTotals {
    count: usize,
    format: ExactSumFormat,
}

impl ExactTotals {
    /// Holds a single total, whose terms may have any size.
    pub const ONE: Self = Self::new(1, ExactSumFormat::ANY);

    /// Holds `count` totals, whose terms all fit `format`.
    pub const fn new(count: usize, format: ExactSumFormat) -> Self {
        Self { count, format }
    }

    /// How many sums the answer needs.
    pub const fn sums(&self) -> usize {
        self.count * self.format.limbs
    }

    /// Adds `term` to the total at `index`.
    #[inline(always)]
    pub fn add(&self, answer: &mut Answer, index: usize, term: f64) {
        self.format.add(term, &mut answer.sums[index * self.format.limbs..]);
    }

    /// The totals of the merged answers, each rounded once.
    pub fn read(&self, total: &Answer) -> Result<Array1<f64>, Error> {
        let limbs = ArrayView2::from_shape((self.count, self.format.limbs), &total.sums);
        let limbs = limbs.ok().filter(|it| it.len() == total.sums.len()).ok_or(Error::BadAnswer)?;
        let values = limbs.outer_iter().map(|limbs| {
            self.format.value(limbs.as_slice().expect("the rows of a slice are contiguous"))
        });
        Ok(Array1::from_vec(memory::collect(values)?))
    }
}
