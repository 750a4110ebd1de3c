//! Pixels, counts, ratings and flags take few distinct values, which a byte each can stand for.

use firesteel_numerics::memory::{self, AllocationError};

/// Gives the value of each code.
pub type Dictionary = [f64; 256];

/// The hash table has few enough slots to stay in the cache, and enough that values seldom share
/// one.
const SLOT_BITS: u32 = 15;

/// Holds values as codes. Nothing is lost: even the sign of a zero is kept.
pub(crate) struct Coded {
    pub codes: Vec<u8>,
    /// The codes that are not used stand for zero.
    pub dictionary: Dictionary,
}

impl Coded {
    /// Codes the values, unless too many are distinct, which most data shows in its first few
    /// hundred.
    pub(crate) fn of<T: Copy + Into<f64>>(values: &[T]) -> Result<Option<Self>, AllocationError> {
        Ok(Self::fill(values, memory::zeroed(values.len())?))
    }

    fn fill<T: Copy + Into<f64>>(values: &[T], mut codes: Vec<u8>) -> Option<Self> {
        let (mut known, mut count) = ([0u64; 256], 1);
        known[0] = (*values.first()?).into().to_bits();
        let mut guesses = [0u8; 1 << SLOT_BITS];
        for (code, &value) in codes.iter_mut().zip(values) {
            let bits = value.into().to_bits();
            let slot = (bits ^ bits >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - SLOT_BITS);
            let guess = &mut guesses[slot as usize];
            if known[usize::from(*guess)] != bits {
                *guess = find_or_add(&mut known, &mut count, bits)?;
            }
            *code = *guess;
        }
        Some(Self { codes, dictionary: known.map(f64::from_bits) })
    }
}

#[cold]
fn find_or_add(known: &mut [u64; 256], count: &mut usize, bits: u64) -> Option<u8> {
    let code = known[..*count].iter().position(|&other| other == bits).unwrap_or(*count);
    *known.get_mut(code)? = bits;
    *count = (*count).max(code + 1);
    Some(code as u8)
}

/// Inlined into code for a wider instruction set, this would become slower gathers.
#[inline(never)]
pub(crate) fn decode(codes: &[u8], dictionary: &Dictionary, values: &mut Vec<f64>) {
    values.reserve(codes.len());
    // The number of loads limits the speed, so eight codes are loaded at once.
    let (words, rest) = codes.as_chunks::<8>();
    values.extend(words.iter().map(|&word| u64::from_le_bytes(word)).flat_map(|word| {
        std::array::from_fn::<_, 8, _>(|at| dictionary[usize::from((word >> (8 * at)) as u8)])
    }));
    values.extend(rest.iter().map(|&code| dictionary[usize::from(code)]));
}
