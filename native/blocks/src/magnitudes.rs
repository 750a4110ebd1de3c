use serde::{Deserialize, Serialize};

/// The range of the absolute values in a set of numbers, zeros aside.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Magnitudes {
    /// The smallest that is not zero; infinite if there is none.
    pub smallest: f64,
    /// The largest; zero if there is none.
    pub largest: f64,
    /// Whether f32 holds every number exactly.
    pub fit_f32: bool,
}

impl Magnitudes {
    /// Of no numbers.
    pub const NONE: Self = Self { smallest: f64::INFINITY, largest: 0.0, fit_f32: true };
    /// Of the number one.
    pub const ONE: Self = Self { smallest: 1.0, largest: 1.0, fit_f32: true };

    /// `None` if a number is NaN or infinite.
    pub fn of<T: Copy + Default + Into<f64>>(numbers: &[T]) -> Option<Self> {
        // Independent lanes without branches, so that the loop is vectorised.
        const LANES: usize = 4;
        let (mut smallest, mut largest) = ([f64::INFINITY; LANES], [0.0; LANES]);
        let mut lost_in_f32 = [0.0; LANES];
        let (whole, rest) = numbers.as_chunks::<LANES>();
        let mut padded = [T::default(); LANES];
        padded[..rest.len()].copy_from_slice(rest);
        for chunks in [whole, &[padded]] {
            for chunk in chunks {
                for lane in 0..LANES {
                    let size = chunk[lane].into().abs();
                    let nonzero = if size == 0.0 { f64::INFINITY } else { size };
                    smallest[lane] =
                        if nonzero < smallest[lane] { nonzero } else { smallest[lane] };
                    largest[lane] = if size > largest[lane] { size } else { largest[lane] };
                    // NaN exactly if a number is NaN or infinite.
                    lost_in_f32[lane] += (size - f64::from(size as f32)).abs();
                }
            }
        }
        let lost: f64 = lost_in_f32.iter().sum();
        (!lost.is_nan()).then(|| Self {
            smallest: smallest.into_iter().fold(f64::INFINITY, f64::min),
            largest: largest.into_iter().fold(0.0, f64::max),
            fit_f32: lost == 0.0,
        })
    }

    /// Of both sets together.
    pub fn union(self, other: Self) -> Self {
        Self {
            smallest: self.smallest.min(other.smallest),
            largest: self.largest.max(other.largest),
            fit_f32: self.fit_f32 && other.fit_f32,
        }
    }
}
