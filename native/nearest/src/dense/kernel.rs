//! The kernel: a micro-tile of squared distances that stays in registers.
//!
//! One side of a micro-tile is points, broadcast a word at a time. The other is panels. The lanes
//! hold rows in `rows_in_lanes`, and centers in `centers_in_lanes`. Both tag each score with its
//! center, in the lowest bits, so that a plain minimum carries the label along and no distance is
//! ever stored.

use firesteel_numerics::simd::{LANES, Lanes, Simd, TAG_MASK, prefetch};

use super::prefetcher::Prefetcher;

/// The squared norm of a center that is only padding. Real scores are far smaller.
pub(crate) const PADDING: f32 = 1e37;
/// The most centers that tags can tell apart.
pub(crate) const MAX_TAGGED: usize = TAG_MASK as usize + 1;

// The kernel has three precisions. Each is known by how many columns a 32-bit *word* holds.
pub(crate) const FLOATS: usize = 1;
pub(crate) const PAIRS: usize = 2;
pub(crate) const QUADS: usize = 4;

/// Returns how many vectors come before the words of a panel. The first has its points' squared
/// norms. Integers also need −2 × their steps, and bytes the sums that cancel the rows' bias.
pub(crate) const fn heading(word: usize) -> usize {
    1 + word.ilog2() as usize
}

/// Evaluates `$body` for `$isa`, with the constant `$word` set to the precision of `$encoding`.
macro_rules! with_kernel {
    ($isa:expr, $encoding:expr, |$simd:ident, $word:ident| $body:expr) => {
        if $encoding.is_quantized {
            const $word: usize = $crate::dense::kernel::PAIRS;
            firesteel_numerics::simd::with_pairs!($isa, |$simd| $body)
        } else {
            const $word: usize = $crate::dense::kernel::FLOATS;
            firesteel_numerics::simd::with_simd!($isa, |$simd| $body)
        }
    };
}
pub(crate) use with_kernel;

/// The points of a micro-tile.
#[derive(Clone, Copy)]
pub(crate) struct MicroTile<'a, const POINTS: usize> {
    pub words: [&'a [f32]; POINTS],
    pub steps: [f32; POINTS],
    pub squared_norms: [f32; POINTS],
}

/// The two nearest of some centers, for sixteen rows.
#[derive(Clone, Copy, Default)]
pub(crate) struct TwoNearest {
    pub best: Lanes,
    pub second: Lanes,
    /// Says for each row which of those centers was the best.
    pub position: [u32; LANES],
    pub squared_norms: Lanes,
}

impl TwoNearest {
    /// Reads the positions from the tags of the scores, which count from `first`.
    #[inline(always)]
    pub(crate) fn new<S: Simd>(
        simd: S,
        least: [S::Vector; 2],
        first: usize,
        squared_norms: Lanes,
    ) -> Self {
        let (best, second) = (simd.store(least[0]), simd.store(least[1]));
        let position = best.0.map(|score| first as u32 + (score.to_bits() & TAG_MASK));
        Self { best, second, position, squared_norms }
    }

    /// Takes in what was found among further centers.
    #[inline(always)]
    pub(crate) fn merge<S: Simd>(&mut self, simd: S, other: &Self) {
        let nearer = |lane: usize| other.best.0[lane] < self.best.0[lane];
        self.position = std::array::from_fn(|lane| {
            if nearer(lane) { other.position[lane] } else { self.position[lane] }
        });
        let mut least =
            [simd.load(&self.best), simd.min(simd.load(&self.second), simd.load(&other.second))];
        keep_least(simd, &mut least, simd.load(&other.best));
        (self.best, self.second) = (simd.store(least[0]), simd.store(least[1]));
    }
}

/// Keeps the two smallest scores in each lane.
#[inline(always)]
pub(crate) fn keep_least<S: Simd>(simd: S, least: &mut [S::Vector; 2], score: S::Vector) {
    *least = [simd.min(least[0], score), simd.min(least[1], simd.max(least[0], score))];
}

/// Scores `points` against the first `PANELS` panels.
#[inline(always)]
pub(crate) fn micro_kernel<S: Simd, const WORD: usize, const POINTS: usize, const PANELS: usize>(
    simd: S,
    points: &MicroTile<POINTS>,
    panels: &[Lanes],
    prefetcher: &mut Prefetcher,
) -> [[S::Vector; PANELS]; POINTS] {
    let len = heading(WORD) + points.words[0].len();
    let mut sums = [[simd.splat(0.0); PANELS]; POINTS];
    for point in 0..POINTS {
        let squared_norm = simd.splat(points.squared_norms[point]);
        for panel in 0..PANELS {
            sums[point][panel] = match WORD {
                FLOATS => simd.add(simd.load(&panels[panel * len]), squared_norm),
                PAIRS => simd.splat(0.0),
                _ => simd.load(&panels[panel * len + 2]),
            };
        }
    }
    add_products::<S, WORD, POINTS, PANELS>(simd, points, panels, prefetcher, &mut sums);
    if WORD != FLOATS {
        scores_of_dots::<S, WORD, POINTS, PANELS>(simd, points, panels, len, &mut sums);
    }
    sums
}

/// Turns integer dot products into scores. Each panel has `len` vectors.
#[inline(always)]
fn scores_of_dots<S: Simd, const WORD: usize, const POINTS: usize, const PANELS: usize>(
    simd: S,
    points: &MicroTile<POINTS>,
    panels: &[Lanes],
    len: usize,
    sums: &mut [[S::Vector; PANELS]; POINTS],
) {
    // Broadcasts from memory cost less than the shuffles that the compiler would use.
    let (points, zero) = (std::hint::black_box(points), simd.splat(0.0));
    for panel in 0..PANELS {
        let (norms, steps) = (simd.load(&panels[panel * len]), simd.load(&panels[panel * len + 1]));
        for point in 0..POINTS {
            let factors = simd.mul_add(steps, simd.splat(points.steps[point]), zero);
            let norms = simd.add(norms, simd.splat(points.squared_norms[point]));
            let sum = &mut sums[point][panel];
            let dots = if WORD == QUADS { simd.quad_totals(*sum) } else { *sum };
            *sum = simd.mul_add(simd.int_to_float(dots), factors, norms);
        }
    }
}

/// Adds the products of `points` with the first `PANELS` panels to `sums`.
#[inline(always)]
fn add_products<S: Simd, const WORD: usize, const POINTS: usize, const PANELS: usize>(
    simd: S,
    points: &MicroTile<POINTS>,
    panels: &[Lanes],
    prefetcher: &mut Prefetcher,
    sums: &mut [[S::Vector; PANELS]; POINTS],
) {
    let (heading, words) = (heading(WORD), points.words[0].len());
    let len = heading + words;
    assert!(panels.len() >= PANELS * len && points.words.iter().all(|point| point.len() == words));
    let mut cursor: Cursor<POINTS, PANELS> =
        Cursor { points: points.words.map(<[f32]>::as_ptr), panels: [panels.as_ptr(); PANELS] };
    for panel in 0..PANELS {
        cursor.panels[panel] = panels.as_ptr().wrapping_add(panel * len + heading);
    }
    let (mut address, step) = (prefetcher.address, prefetcher.step);
    for _ in 0..prefetcher.burst {
        prefetch(address);
        address = address.wrapping_add(step);
    }
    for _ in 0..words / 8 {
        for _ in 0..PANELS + 1 {
            prefetch(address);
            address = address.wrapping_add(step);
        }
        // SAFETY: the assertion found `words` words behind each pointer, and these steps take that
        // many in all.
        unsafe { cursor.multiply::<S, WORD, 8>(simd, sums) };
    }
    if words & 4 != 0 {
        // SAFETY: these words are among those that the assertion found behind each pointer.
        unsafe { cursor.multiply::<S, WORD, 4>(simd, sums) };
    }
    for _ in 0..words % 4 {
        // SAFETY: these words are among those that the assertion found behind each pointer.
        unsafe { cursor.multiply::<S, WORD, 1>(simd, sums) };
    }
    prefetcher.address = address;
}

/// Points at the next word of each side of a micro-tile.
struct Cursor<const POINTS: usize, const PANELS: usize> {
    points: [*const f32; POINTS],
    panels: [*const Lanes; PANELS],
}

impl<const POINTS: usize, const PANELS: usize> Cursor<POINTS, PANELS> {
    /// Adds the products of the next `WORDS` words to `scores`, and moves past them.
    ///
    /// # Safety
    /// That many words must be readable behind each pointer.
    #[inline(always)]
    unsafe fn multiply<S: Simd, const WORD: usize, const WORDS: usize>(
        &mut self,
        simd: S,
        scores: &mut [[S::Vector; PANELS]; POINTS],
    ) {
        for word in 0..WORDS {
            let mut lanes = [simd.splat(0.0); PANELS];
            for panel in 0..PANELS {
                // SAFETY: the caller vouches for this word.
                lanes[panel] = simd.load(unsafe { &*self.panels[panel].add(word) });
            }
            for point in 0..POINTS {
                // SAFETY: the caller vouches for this word.
                let x = simd.splat(unsafe { *self.points[point].add(word) });
                for panel in 0..PANELS {
                    scores[point][panel] = match WORD {
                        FLOATS => simd.mul_add(x, lanes[panel], scores[point][panel]),
                        PAIRS => simd.dot_pairs(x, lanes[panel], scores[point][panel]),
                        _ => simd.dot_quads(x, lanes[panel], scores[point][panel]),
                    };
                }
            }
            simd.hold_in_registers(scores.as_flattened_mut());
        }
        for point in 0..POINTS {
            let next = self.points[point].wrapping_add(WORDS);
            self.points[point] =
                if PANELS == 1 && S::MANY_REGISTERS { own_register(next) } else { next };
        }
        for panel in 0..PANELS {
            self.panels[panel] = self.panels[panel].wrapping_add(WORDS);
        }
    }
}

/// Keeps the compiler from sharing one index among pointers: on Intel cores a multiply-add from an
/// indexed address takes two slots instead of one.
#[inline(always)]
#[allow(unused_mut, clippy::pointers_in_nomem_asm_block, reason = "the assembly is empty")]
fn own_register(mut pointer: *const f32) -> *const f32 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: there is no instruction, so the pointer comes back unchanged.
    unsafe {
        std::arch::asm!("/* {0} */", inout(reg) pointer, options(pure, nomem, nostack, preserves_flags));
    }
    pointer
}

/// Scores one row of floats against one panel of floats, without tags.
#[inline(always)]
pub(crate) fn scores<S: Simd>(simd: S, row: &[f32], squared_norm: f32, panel: &[Lanes]) -> Lanes {
    // Four chains hide the latency of the multiply-add.
    let mut chains = [simd.splat(0.0); 4];
    let ((x, x_rest), (c, c_rest)) = (row.as_chunks::<4>(), panel[1..].as_chunks::<4>());
    for (x, c) in x.iter().zip(c) {
        for chain in 0..4 {
            chains[chain] = simd.mul_add(simd.splat(x[chain]), simd.load(&c[chain]), chains[chain]);
        }
    }
    let mut sum = simd.add(simd.load(&panel[0]), simd.splat(squared_norm));
    for (&x, c) in x_rest.iter().zip(c_rest) {
        sum = simd.mul_add(simd.splat(x), simd.load(c), sum);
    }
    let chains = simd.add(simd.add(chains[0], chains[1]), simd.add(chains[2], chains[3]));
    simd.store(simd.add(sum, chains))
}
