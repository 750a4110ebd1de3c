//! Orders in which neighboring rows want the same centers.

use firesteel_blocks::Values;
use firesteel_numerics::memory;

use crate::error::Result;

/// The bits of a key, which is sorted a byte at a time.
const KEY_BITS: usize = 16;

/// Sorts `offsets` by the `ranks` of their rows' `labels`, and then by their `distances`.
pub(crate) fn by_cluster(
    offsets: &[u32],
    labels: &[u32],
    ranks: &[u32],
    distances: &[f32],
) -> Result<Vec<u32>> {
    // The key has sixteen steps for each doubling of the distance.
    let step = |&offset: &u32| (distances[offset as usize].to_bits() >> 19) as u8 as u16;
    let rank = |&offset: &u32| ranks[labels[offset as usize] as usize] as u16;
    let (minor, major) =
        (memory::collect(offsets.iter().map(step))?, memory::collect(offsets.iter().map(rank))?);
    by_two_keys(offsets, &minor, &major, ranks.len())
}

/// Sorts `offsets` along a Z-order curve through the box around their rows, which start at `first`.
pub(crate) fn along_curve(
    values: Values,
    columns: usize,
    first: usize,
    offsets: &[u32],
) -> Result<Vec<u32>> {
    let keys = match values {
        Values::F64(values) => curve_keys(&values[first * columns..], columns, offsets)?,
        Values::F32(values) => curve_keys(&values[first * columns..], columns, offsets)?,
    };
    let low = memory::collect(keys.iter().map(|key| key & 0xFF))?;
    by_two_keys(offsets, &low, &memory::collect(keys.iter().map(|key| key >> 8))?, 256)
}

/// Sorts `offsets` by their `major` keys, which are below `limit`, and then by the bytes in
/// `minor`.
fn by_two_keys(offsets: &[u32], minor: &[u16], major: &[u16], limit: usize) -> Result<Vec<u32>> {
    let mut order = sorted(sorted(0..offsets.len() as u32, minor, 256)?.into_iter(), major, limit)?;
    order.iter_mut().for_each(|position| *position = offsets[*position as usize]);
    Ok(order)
}

fn curve_keys<T: Copy + Into<f64>>(
    values: &[T],
    columns: usize,
    offsets: &[u32],
) -> Result<Vec<u16>> {
    let bits = (KEY_BITS / columns).min(12);
    let spread =
        |cell: usize| (0..bits).map(|bit| (cell >> bit & 1) << (bit * columns)).sum::<usize>();
    let spread = memory::collect((0..1 << bits).map(|cell| spread(cell) as u16))?;
    let mut keys = memory::zeroed(offsets.len())?;
    for column in 0..columns {
        let value = |&offset: &u32| -> f64 { values[offset as usize * columns + column].into() };
        // The box of a sample is quick to find, and seldom stretched by an outlier.
        let sample = offsets.iter().step_by(offsets.len() / 128 + 1).map(value);
        let least = sample.clone().fold(f64::INFINITY, f64::min);
        let cells_per_unit = spread.len() as f64 / (sample.fold(least, f64::max) - least);
        for (key, offset) in keys.iter_mut().zip(offsets) {
            let cell = ((value(offset) - least) * cells_per_unit) as u16;
            *key |= spread[usize::from(cell).min(spread.len() - 1)] << column;
        }
    }
    Ok(keys)
}

/// Sorts all `positions` by their `keys`, which are below `limit`. It is a stable counting sort.
fn sorted(positions: impl Iterator<Item = u32>, keys: &[u16], limit: usize) -> Result<Vec<u32>> {
    let (mut starts, mut total) = (memory::zeroed::<u32>(limit)?, 0);
    keys.iter().for_each(|&key| starts[usize::from(key)] += 1);
    starts.iter_mut().for_each(|start| total += std::mem::replace(start, total));
    let mut sorted = memory::zeroed(keys.len())?;
    for position in positions {
        let start = &mut starts[usize::from(keys[position as usize])];
        sorted[*start as usize] = position;
        *start += 1;
    }
    Ok(sorted)
}
