//! An order in which centers that lie close together follow each other.

use firesteel_numerics::memory;
use ndarray::{Array1, ArrayView2};

use crate::centers::Centers;
use crate::error::Result;

/// Orders all centers so that each run of `size` lies close together.
pub(crate) fn nearby_order(centers: &Centers, size: usize) -> Result<Vec<u32>> {
    let mut order = memory::collect(0..centers.len() as u32)?;
    bisect(centers.as_matrix().expect("only dense centers are ordered"), &mut order, size)?;
    Ok(order)
}

/// Returns the position of each number in `order`.
pub(crate) fn inverse(order: &[u32]) -> Result<Vec<u32>> {
    let mut positions = memory::zeroed(order.len())?;
    (0..).zip(order).for_each(|(position, &number)| positions[number as usize] = position);
    Ok(positions)
}

/// Divides `members` in two by a 2-means, so that the first side is a whole number of groups. Then
/// it orders each side in the same way.
fn bisect(centers: ArrayView2<f64>, members: &mut [u32], size: usize) -> Result<()> {
    if members.len() <= size {
        return Ok(());
    }
    let cut = members.len().div_ceil(size) / 2 * size;
    let mut direction = Array1::from(memory::zeroed::<f64>(centers.ncols())?);
    // This cannot be cancelled, so the largest models make do with one pass.
    for _ in 0..((1 << 26) / centers.len()).clamp(1, 6) {
        direction.fill(0.0);
        for (position, &center) in members.iter().enumerate() {
            let share =
                if position < cut { -1.0 / cut as f64 } else { 1.0 / (members.len() - cut) as f64 };
            direction.scaled_add(share, &centers.row(center as usize));
        }
        let along = |&center: &u32| (centers.row(center as usize).dot(&direction), center);
        let mut ranked = memory::collect(members.iter().map(along))?;
        ranked.select_nth_unstable_by(cut, |a, b| a.0.total_cmp(&b.0));
        members.iter_mut().zip(ranked).for_each(|(member, (_, center))| *member = center);
    }
    let (first, second) = members.split_at_mut(cut);
    let (first, second) =
        rayon::join(|| bisect(centers, first, size), || bisect(centers, second, size));
    first.and(second)
}
