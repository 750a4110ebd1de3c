use firesteel_numerics::simd::{Isa, with_simd};
use serde::{Deserialize, Serialize};

/// Describes the range of the absolute values in a set of numbers, zeros aside.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Magnitudes {
    /// This is the smallest that is not zero, or infinity if there is none.
    pub smallest: f64,
    /// This is the largest, or zero if there is none.
    pub largest: f64,
    /// Tells whether f32 holds every number exactly.
    pub fit_f32: bool,
}

impl Default for Magnitudes {
    fn default() -> Self {
        Self::NONE
    }
}

impl Magnitudes {
    /// These are the magnitudes of an empty set.
    pub const NONE: Self = Self { smallest: f64::INFINITY, largest: 0.0, fit_f32: true };
    /// These are the magnitudes of a set of ones.
    pub const ONE: Self = Self { smallest: 1.0, largest: 1.0, fit_f32: true };

    /// Measures `numbers`, or returns `None` if one is NaN or infinite.
    pub fn of<T: Copy + Into<f64>>(numbers: &[T], isa: Isa) -> Option<Self> {
        with_simd!(isa, |_simd| {
            // Magnitudes are ordered as their bits are, with NaN last. Subtracting one from the
            // bits puts zero last, which keeps it out of the minimum.
            let (mut below_smallest, mut largest) = (f64::MAX.to_bits() as i64, 0);
            for &number in numbers {
                let bits = number.into().abs().to_bits() as i64;
                below_smallest = below_smallest.min((bits - 1) & i64::MAX);
                largest = largest.max(bits);
            }
            let [smallest, largest] =
                [below_smallest + 1, largest].map(|bits| f64::from_bits(bits as u64));
            // Whole chunks run on vectors, and most doubles fail in the first.
            let mut fit_f32 = true;
            for chunk in numbers.chunks(256) {
                for &number in chunk {
                    fit_f32 &= f64::from(number.into() as f32) == number.into();
                }
                if !fit_f32 {
                    break;
                }
            }
            largest.is_finite().then_some(Self { smallest, largest, fit_f32 })
        })
    }

    /// Does what [`Magnitudes::of`] does, but faster, since twice as many floats fill a vector.
    pub fn of_floats(numbers: &[f32], isa: Isa) -> Option<Self> {
        let [below_smallest, largest] = with_simd!(isa, |_simd| {
            let (mut below_smallest, mut largest) = (f32::MAX.to_bits(), 0);
            for number in numbers {
                let bits = number.abs().to_bits();
                below_smallest = below_smallest.min(bits.wrapping_sub(1));
                largest = largest.max(bits);
            }
            [below_smallest, largest]
        });
        let [smallest, largest] =
            [below_smallest + 1, largest].map(|it| f64::from(f32::from_bits(it)));
        largest.is_finite().then_some(Self { smallest, largest, fit_f32: true })
    }

    /// Tells whether any set of numbers has these magnitudes. Bytes from the network may lie.
    pub fn are_possible(self) -> bool {
        self.smallest > 0.0 && (self.smallest <= self.largest || self.largest == 0.0)
    }

    /// Returns the magnitudes of both sets together.
    pub fn union(self, other: Self) -> Self {
        Self {
            smallest: self.smallest.min(other.smallest),
            largest: self.largest.max(other.largest),
            fit_f32: self.fit_f32 && other.fit_f32,
        }
    }
}
