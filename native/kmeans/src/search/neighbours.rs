//! Each centre's nearest centres. A row within `r` of its own centre cannot prefer one that is more
//! than `2r` from that centre, which in few dimensions leaves a handful.

use rayon::prelude::*;

use super::{Screen, kernel};
use crate::simd::{LANES, Lanes, with_simd};

/// The most neighbours kept per centre.
const MOST: usize = 64;
/// The table costs about as much as screening this many rows per centre.
const ROWS_PER_CENTRE: u64 = 100;

/// Building it cannot be cancelled, so it may take only about a second.
const MOST_WORK: usize = 1 << 32;

pub(super) struct Neighbours {
    /// Entries per centre.
    width: usize,
    /// Per centre, itself and then the others, nearest first.
    centres: Vec<u32>,
    /// Per entry, at most the distance to that centre and to any later or absent one.
    gaps: Vec<f32>,
}

impl Neighbours {
    pub(super) fn if_worthwhile(screen: &Screen, rows: u64) -> Option<Self> {
        let count = screen.centres.len();
        let repays = count >= LANES && rows / ROWS_PER_CENTRE >= count as u64;
        let is_quick = count * count * (screen.centres.columns() + 32) <= MOST_WORK;
        (screen.groups.is_none() && repays && is_quick).then(|| Self::new(screen))
    }

    fn new(screen: &Screen) -> Self {
        let (count, margins) = (screen.centres.len(), screen.frame.margins);
        let width = MOST.min(count / 2) / 8 * 8 + 1;
        let (mut centres, mut gaps) = (vec![0; count * width], vec![0.0; count * width]);
        let lists = centres.par_chunks_mut(width).zip(gaps.par_chunks_mut(width)).enumerate();
        lists.with_min_len(1 + 4096 / count).for_each_init(
            Vec::new,
            |ranked: &mut Vec<u64>, (own, (centres, gaps))| {
                let (point, squared_norm) = (
                    screen.packed.columns_of(own, screen.centres.columns()),
                    screen.packed.squared_norms[own],
                );
                ranked.clear();
                with_simd!(screen.isa, |simd| for panel in 0..screen.panel_count() {
                    let scores =
                        kernel::scores(simd, point, squared_norm, screen.panels(panel..panel + 1));
                    let gaps = margins.lowers(&scores, &Lanes([squared_norm; LANES]));
                    // Floats that are not negative order as their bits do.
                    ranked.extend(
                        gaps.iter()
                            .zip((panel * LANES) as u64..)
                            .map(|(gap, other)| u64::from(gap.to_bits()) << 32 | other),
                    );
                });
                ranked.truncate(count);
                ranked.swap_remove(own);
                let nearest = ranked.select_nth_unstable(width - 1).0;
                nearest.sort_unstable();
                centres[0] = own as u32;
                for ((centre, gap), &entry) in
                    centres[1..].iter_mut().zip(&mut gaps[1..]).zip(&*nearest)
                {
                    (*centre, *gap) = (entry as u32, f32::from_bits((entry >> 32) as u32));
                }
            },
        );
        Self { width, centres, gaps }
    }

    /// At most the distance from `own` to its nearest neighbour, and to the last one kept.
    #[inline(always)]
    pub(super) fn extremes(&self, own: u32) -> [f32; 2] {
        let gaps = &self.gaps[own as usize * self.width..][..self.width];
        [gaps[1], gaps[self.width - 1]]
    }

    /// Whole tiles of centres that include all within `reach` of `own`, if the list goes that far,
    /// and at most the distance from `own` to any other.
    pub(super) fn within(&self, own: u32, reach: f32) -> (&[u32], f32) {
        let start = own as usize * self.width;
        let gaps = &self.gaps[start..][..self.width];
        let count =
            (8..self.width).step_by(8).find(|&count| gaps[count] > reach).unwrap_or(self.width - 1);
        (&self.centres[start..][..count], gaps[count])
    }
}
