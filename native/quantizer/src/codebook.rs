//! Fits the centers of one subspace, on one thread, with the same bits on any CPU.

use std::array::from_fn;

use firesteel_blocks::Row;
use firesteel_numerics::memory;
use firesteel_numerics::random::JavaRandom;
use firesteel_numerics::simd::{Isa, LANES, Lanes, with_simd};
use firesteel_rounds::{Cancel, Error};

use crate::frame::Frame;
use crate::screen::{CODES, Screen, exact_code};

/// k-means++ looks at this many rows, unless too few of them are distinct.
const SEEDING_ROWS: usize = 4096;
/// Each entry is a number of iterations, and into how many windows they cut the rows. An iteration
/// takes the next window, so the early ones are cheap, and their noise leads out of poor minima.
const SCHEDULE: [(usize, usize); 4] = [(16, 8), (8, 4), (2, 2), (2, 1)];
/// The means of fewer rows would be too noisy.
const SMALLEST_WINDOW: usize = 8192;
/// A center moves this many times as far as to its mean, except in the last iteration.
const RELAXATION: f64 = 1.5;

struct Subspace<'a> {
    rows: &'a [f32],
    width: usize,
    frame: Frame,
    /// Has a vector for each column of sixteen framed rows. The first row pads the last of these.
    panels: Vec<Lanes>,
    isa: Isa,
    cancel: &'a Cancel,
}

/// Returns [`CODES`] centers for `rows`, which lie back to back in a random order. If fewer rows
/// are distinct, copies of the first center fill the codebook.
pub(crate) fn fit(
    rows: &[f32],
    width: usize,
    seed: i64,
    isa: Isa,
    cancel: &Cancel,
) -> Result<Vec<f32>, Error> {
    let (frame, count) = (Frame::of(rows, width)?, rows.len() / width);
    let mut panels = memory::zeroed::<Lanes>(count.div_ceil(LANES) * width)?;
    for (first, panel) in (0..).step_by(LANES).zip(panels.chunks_exact_mut(width)) {
        for lane in 0..LANES {
            let index = if first + lane < count { first + lane } else { 0 };
            let row = frame.apply(&rows[index * width..][..width]);
            panel.iter_mut().zip(row).for_each(|(column, x)| column.0[lane] = x as f32);
        }
    }
    let subspace = Subspace { rows, width, frame, panels, isa, cancel };
    let mut centers = subspace.seed(JavaRandom::new(seed))?;

    let (all, mut next) = (count.div_ceil(LANES), 0);
    let mut windows = SCHEDULE.iter().flat_map(|&(times, parts)| [parts].repeat(times)).peekable();
    while let Some(parts) = windows.next() {
        let len = (all / parts).max(SMALLEST_WINDOW / LANES).min(all);
        let relaxation = if windows.peek().is_some() { RELAXATION } else { 1.0 };
        subspace.iterate((next..next + len).map(|panel| panel % all), relaxation, &mut centers)?;
        next += len;
    }
    let padded = centers.iter().chain(centers[..width].iter().cycle()).take(CODES * width);
    let in_range = |&x: &f64| (x as f32).clamp(f32::MIN, f32::MAX);
    Ok(memory::collect(padded.map(in_range))?)
}

impl Subspace<'_> {
    /// Picks up to [`CODES`] distinct rows by k-means++.
    fn seed(&self, mut random: JavaRandom) -> Result<Vec<f64>, Error> {
        let (all, mut chosen) = (self.panels.len() / self.width, vec![0]);
        for panels in [all.min(SEEDING_ROWS / LANES), all] {
            if chosen.len() == CODES {
                break;
            }
            let mut distances = memory::filled(Lanes([f32::INFINITY; LANES]), panels)?;
            let mut totals = memory::zeroed::<f32>(panels)?;
            for known in 1..CODES {
                self.cancel.check()?;
                self.lower(chosen[known - 1], &mut distances, &mut totals);
                if known == chosen.len() {
                    let Some(panel) = draw(&totals, &mut random) else { break };
                    let lane = draw(&distances[panel].0, &mut random);
                    chosen.extend(lane.map(|lane| panel * LANES + lane));
                }
            }
        }
        let values = chosen.iter().flat_map(|&index| self.row(index));
        Ok(memory::collect(values.map(|&x| x.into()))?)
    }

    /// Lowers `distances` to the squared ones from row `index`, and sums each panel's into `totals`.
    fn lower(&self, index: usize, distances: &mut [Lanes], totals: &mut [f32]) {
        let center = &self.panels[index / LANES * self.width..][..self.width];
        let each = self.panels.chunks_exact(self.width).zip(distances).zip(totals);
        // Plain arithmetic is never fused, so it has the same bits with any instruction set.
        with_simd!(self.isa, |_simd| for ((panel, least), total) in each {
            let mut sums = [0.0f32; LANES];
            for (x, center) in panel.iter().zip(center) {
                let differences: [f32; LANES] = from_fn(|at| x.0[at] - center.0[index % LANES]);
                sums = from_fn(|at| sums[at] + differences[at] * differences[at]);
            }
            least.0 = from_fn(|at| if sums[at] < least.0[at] { sums[at] } else { least.0[at] });
            *total = least.0.iter().sum();
        });
    }

    /// Moves each center toward the mean of its rows among the panels of `window`.
    fn iterate(
        &self,
        window: impl Iterator<Item = usize>,
        relaxation: f64,
        centers: &mut [f64],
    ) -> Result<(), Error> {
        let (width, screen) = (self.width, Screen::new(centers, &self.frame)?);
        let (mut sums, mut counts) = (memory::zeroed::<f64>(centers.len())?, [0u32; CODES]);
        with_simd!(self.isa, |simd| {
            for panel in window {
                self.cancel.check()?;
                let codes = screen.codes(simd, &self.panels[panel * width..][..width]);
                for (code, row) in
                    codes.iter().zip(self.rows[panel * LANES * width..].chunks(width))
                {
                    let code = code.unwrap_or_else(|| exact_code(centers, width, Row::F32(row)));
                    let sums = &mut sums[usize::from(code) * width..][..width];
                    sums.iter_mut().zip(row).for_each(|(sum, &x)| *sum += f64::from(x));
                    counts[usize::from(code)] += 1;
                }
            }
            Ok::<_, Error>(())
        })?;
        for (at, (center, sum)) in centers.iter_mut().zip(sums).enumerate() {
            if counts[at / width] > 0 {
                *center += relaxation * (sum / f64::from(counts[at / width]) - *center);
            }
        }
        Ok(())
    }

    fn row(&self, index: usize) -> &[f32] {
        &self.rows[index * self.width..][..self.width]
    }
}

/// Picks a position with a chance in proportion to its weight, unless all weights are zero.
fn draw(weights: &[f32], random: &mut JavaRandom) -> Option<usize> {
    let target = random.unit() * weights.iter().map(|&x| f64::from(x)).sum::<f64>();
    let mut sum = 0.0;
    weights.iter().position(|&weight| {
        sum += f64::from(weight);
        sum > target
    })
}
