//! Rules out most clusters in f32, so that only a row's own and its nearest others are measured.
//!
//! Rows and means are moved to an origin among the means, and scaled so that no cluster's *size*
//! B = ‖m‖² + spread exceeds one. A row's distance to a cluster is ‖x‖² + B − 2x·m, and the last two
//! terms are summed in f32. That errs by less than (columns + 3) · 2⁻²⁴ · (2B + ‖x‖²), and the margins
//! are twice as wide. What remains is summed as [`DenseMeans`] sums it, so no bit depends on this.

use std::array::from_fn;

use firesteel_clusters::Shape;
use firesteel_numerics::memory;
use firesteel_numerics::simd::{LANES, Lanes, Simd, set_bits, with_pairs, with_simd};
use firesteel_rounds::Error;
use firesteel_scan::{Need, Span};

use super::clusters::{Separation, scale};
use super::dense::DenseMeans;
use super::quantized::{PANEL, QuantizedMeans};

/// Fewer clusters would not repay measuring two of them again.
const FEWEST_CLUSTERS: usize = 48;
/// Wider rows have margins that rule out little.
const MOST_COLUMNS: usize = 1 << 12;
/// Narrower rows take longer to quantize than to multiply.
const FEWEST_QUANTIZED_COLUMNS: usize = 32;
/// Measuring one row against one mean costs about as much as this many, when done by vectors.
const LONE_COST: usize = 12;
/// Covers whatever underflows.
const LEAST_MARGIN: f32 = 1e-25;
/// The largest squared norm of a scaled row, far from any overflow.
const FARTHEST_ROW: f32 = 1e18;

pub(super) struct Screen {
    origin: Vec<f64>,
    unit: f64,
    /// The margin's share of a size or a squared norm.
    error: f32,
    /// For each panel and column, −2 times the means.
    panels: Vec<[f32; PANEL]>,
    /// Tried before the floats, where the CPU favours them.
    quantized: Option<QuantizedMeans>,
    /// Each size, less its margin. It is infinite where there is no cluster, or one without weight.
    least_sizes: Vec<f32>,
    /// Twice each margin.
    widths: Vec<f32>,
}

impl Screen {
    /// The most memory that one takes.
    pub(super) fn need(shape: &Shape) -> Need {
        let (count, columns) = (shape.k, shape.space.columns);
        if shape.sparse || !Self::pays(count, columns) {
            return Need::default();
        }
        let per_thread = (count + columns) * (size_of::<Lanes>() + LANES * size_of::<f64>());
        Need { shared: (6 * count * columns) as u64, per_thread: per_thread as u64 }
    }

    fn pays(count: usize, columns: usize) -> bool {
        count >= FEWEST_CLUSTERS && columns <= MOST_COLUMNS
    }

    /// `None` where it would not pay, or the sizes are too near the ends of f64's range.
    pub(super) fn new(means: &DenseMeans) -> Result<Option<Self>, Error> {
        let (spreads, columns) = (&means.clusters.spreads, means.clusters.means.columns());
        if !Self::pays(spreads.len(), columns) {
            return Ok(None);
        }
        let weighted = || (0..spreads.len()).filter(|&cluster| spreads[cluster].is_finite());
        let (mut origin, count) = (memory::zeroed::<f64>(columns)?, weighted().count() as f64);
        for cluster in weighted() {
            origin.iter_mut().zip(means.mean(cluster)).for_each(|(sum, x)| *sum += x / count);
        }
        let moved = |cluster: usize| means.mean(cluster).iter().zip(&origin).map(|(x, at)| x - at);
        let size = |cluster: usize| moved(cluster).map(|x| x * x).sum::<f64>() + spreads[cluster];
        let largest = weighted().map(size).fold(0.0, f64::max);
        if !(1e-200..1e200).contains(&largest) {
            return Ok(None);
        }
        let (unit, error) = (largest.sqrt().recip(), 2.0 * (columns + 8) as f32 * f32::EPSILON);
        let padded = spreads.len().next_multiple_of(PANEL);
        let mut panels = memory::zeroed::<[f32; PANEL]>(padded / PANEL * columns)?;
        let mut least_sizes = memory::filled(f32::INFINITY, padded)?;
        let mut widths = memory::zeroed(padded)?;
        for cluster in weighted() {
            let cells = panels[cluster / PANEL * columns..].iter_mut().zip(moved(cluster));
            cells.for_each(|(cell, x)| cell[cluster % PANEL] = (-2.0 * unit * x) as f32);
            let size = (size(cluster) / largest) as f32;
            (least_sizes[cluster], widths[cluster]) = (size - error * size, 2.0 * error * size);
        }
        let quantizes = means.isa.favours_pairs() && columns >= FEWEST_QUANTIZED_COLUMNS;
        let quantized = quantizes.then(|| QuantizedMeans::new(&panels, columns)).transpose()?;
        Ok(Some(Self { origin, unit, error, panels, quantized, least_sizes, widths }))
    }

    /// The same bits as [`DenseMeans::separations`].
    pub(super) fn separations(
        &self,
        means: &DenseMeans,
        span: &Span,
        labels: &[u32],
    ) -> Result<Vec<Separation>, Error> {
        let columns = self.origin.len();
        let mut separations = memory::with_capacity(labels.len())?;
        let mut rows = memory::with_capacity(LANES * columns)?;
        let mut packed = memory::zeroed::<Lanes>(columns.next_multiple_of(2))?;
        let mut shorts = memory::zeroed::<Lanes>(columns.div_ceil(2))?;
        let mut quantized = self.quantized.as_ref();
        let mut bounds = memory::zeroed::<Lanes>(self.least_sizes.len())?;
        let mut pairs = memory::with_capacity(LANES * (2 + bounds.len() / LONE_COST))?;
        for (first, labels) in span.range.clone().step_by(LANES).zip(labels.chunks(LANES)) {
            let range = first..first + labels.len();
            rows.clear();
            for (lane, index) in range.clone().enumerate() {
                span.rows.row(index).append_to(columns, &mut rows);
                let scale = scale(means.distance, &span.rows, index);
                let cells = rows[lane * columns..].iter_mut().zip(&self.origin).zip(&mut packed);
                for ((x, origin), column) in cells {
                    *x *= scale;
                    column.0[lane] = ((*x - origin) * self.unit) as f32;
                }
            }
            let squares = with_simd!(means.isa, |simd| squared_norms(simd, &packed));
            let is_in_range = squares.0.iter().all(|&square| square <= FARTHEST_ROW);
            let mut find_pairs = |bounds: &mut [Lanes], errors: Lanes| {
                with_simd!(means.isa, |simd| self.find_pairs(
                    simd,
                    [&squares, &errors],
                    labels,
                    bounds,
                    &mut pairs
                ))
            };
            // Once the integers have left too many pairs, the rest of the span goes without them.
            quantized = quantized.filter(|quantized| {
                is_in_range && {
                    let (rows, sizes) = ((&packed[..], &squares), &self.least_sizes);
                    let errors = with_pairs!(means.isa, |simd| quantized.bounds(
                        simd,
                        rows,
                        &mut shorts,
                        sizes,
                        &mut bounds
                    ));
                    find_pairs(&mut bounds, errors)
                }
            });
            let is_screened = quantized.is_some()
                || is_in_range && {
                    with_simd!(means.isa, |simd| self.lower_bounds(
                        simd,
                        &packed[..columns],
                        &mut bounds
                    ));
                    find_pairs(&mut bounds, Lanes::default())
                };
            if is_screened {
                let measured = measure(means, &rows, labels, &pairs);
                separations.extend_from_slice(&measured[..labels.len()]);
            } else {
                separations.extend(means.separations(&Span { range, ..*span }, labels)?);
            }
        }
        Ok(separations)
    }

    /// B − 2x·m for every row and cluster, less the cluster's margin. Rows lie in the lanes.
    #[inline(always)]
    fn lower_bounds<S: Simd>(&self, simd: S, packed: &[Lanes], bounds: &mut [Lanes]) {
        let panels = self.panels.chunks_exact(packed.len());
        let panels = panels.zip(self.least_sizes.as_chunks::<PANEL>().0);
        for ((panel, sizes), bounds) in panels.zip(bounds.as_chunks_mut::<PANEL>().0) {
            let mut sums = [simd.splat(0.0); PANEL];
            for at in 0..PANEL {
                sums[at] = simd.splat(sizes[at]);
            }
            for (x, means) in packed.iter().zip(panel) {
                let x = simd.load(x);
                for at in 0..PANEL {
                    sums[at] = simd.mul_add(x, simd.splat(means[at]), sums[at]);
                }
                simd.hold_in_registers(&mut sums);
            }
            for at in 0..PANEL {
                bounds[at] = simd.store(sums[at]);
            }
        }
    }

    /// Lists each lane with its own cluster, and with those that may be its nearest other. Returns
    /// false if more remain than `pairs` has room for. The bounds are off by at most `errors`, beyond
    /// the rounding of floats.
    #[inline(always)]
    fn find_pairs<S: Simd>(
        &self,
        simd: S,
        [squares, errors]: [&Lanes; 2],
        labels: &[u32],
        bounds: &mut [Lanes],
        pairs: &mut Vec<(usize, usize)>,
    ) -> bool {
        let used = u16::MAX >> (LANES - labels.len());
        pairs.clear();
        for (lane, &label) in labels.iter().enumerate() {
            bounds[label as usize].0[lane] = f32::INFINITY;
            pairs.push((lane, label as usize));
        }
        let mut upper = simd.splat(f32::INFINITY);
        for (bound, &width) in bounds.iter().zip(&self.widths) {
            upper = simd.min(upper, simd.add(simd.load(bound), simd.splat(width)));
        }
        let margin = simd.mul_add(simd.load(errors), simd.splat(2.0), simd.splat(LEAST_MARGIN));
        let margin = simd.mul_add(simd.load(squares), simd.splat(2.0 * self.error), margin);
        // Infinite bounds, such as those of the padding, never pass.
        let threshold = simd.min(simd.add(upper, margin), simd.splat(f32::MAX));
        for (cluster, bound) in bounds.iter().enumerate() {
            let lanes = simd.at_most(simd.load(bound), threshold) & used;
            if pairs.len() + lanes.count_ones() as usize > pairs.capacity() {
                return false;
            }
            for lane in set_bits(lanes) {
                pairs.push((lane, cluster));
            }
        }
        true
    }
}

#[inline(always)]
fn squared_norms<S: Simd>(simd: S, packed: &[Lanes]) -> Lanes {
    let mut squares = simd.splat(0.0);
    for x in packed {
        squares = simd.mul_add(simd.load(x), simd.load(x), squares);
    }
    simd.store(squares)
}

/// Sums each pair's distance in column order, four pairs at a time to hide the additions' latency.
fn measure(
    means: &DenseMeans,
    rows: &[f64],
    labels: &[u32],
    pairs: &[(usize, usize)],
) -> [Separation; LANES] {
    let columns = means.clusters.means.columns();
    let mut separations = [Separation { own: 0.0, other: f64::INFINITY }; LANES];
    for pairs in pairs.chunks(4) {
        let pairs: [_; 4] = from_fn(|at| pairs[at % pairs.len()]);
        let mut sums = pairs.map(|(_, cluster)| means.clusters.spreads[cluster]);
        let xs = pairs.map(|(lane, _)| &rows[lane * columns..][..columns]);
        let ys = pairs.map(|(_, cluster)| &means.mean(cluster)[..columns]);
        for column in 0..columns {
            for ((sum, x), y) in sums.iter_mut().zip(xs).zip(ys) {
                *sum += (x[column] - y[column]) * (x[column] - y[column]);
            }
        }
        for ((lane, cluster), sum) in pairs.into_iter().zip(sums) {
            let Separation { own, other } = &mut separations[lane];
            if cluster == labels[lane] as usize { *own = sum } else { *other = other.min(sum) }
        }
    }
    separations
}

#[cfg(test)]
mod tests {
    use firesteel_blocks::{Batch, Budget, DENSE_ROW, PartitionBuilder, Row, Store, Values};
    use firesteel_nearest::{Centres, Distance};
    use firesteel_numerics::simd::Isa;
    use firesteel_scan::LocalBlock;

    use super::*;
    use crate::silhouette::clusters::Clusters;

    /// Means come in threes that f32 or i16 cannot tell apart. Some have no weight, and some rows lie far out.
    #[test]
    fn it_changes_no_bit() {
        let mut state = 1u64;
        let mut unit = || {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 11) as f64 / (1u64 << 53) as f64
        };
        let cases = [(1, 1.0, 0.0), (7, 1e-60, 0.0), (300, 1e60, 0.0), (41, 1.0, 1e9)];
        for ((columns, size, offset), count) in cases.into_iter().zip([50, 61, 100, 73]) {
            let (mut means, mut mean) = (Centres::empty(columns, false), vec![0.0; columns]);
            for cluster in 0..count {
                let (is_new, gap) = (cluster % 3 == 0, [1e-7, 1e-4][cluster / 3 % 2]);
                let next = |x: f64, by: f64| if is_new { offset + by } else { x + gap * by };
                mean.iter_mut().for_each(|x| *x = next(*x, size * unit()));
                means.push(Row::F64(&mean)).unwrap();
            }
            let spread = |at| if at % 11 == 5 { f64::INFINITY } else { 0.01 * size * size };
            let spreads = (0..count).map(spread).collect();
            let clusters = Clusters { means, weights: vec![1.0; count], spreads };
            let reach = |at: usize| [1e3, 1e45].get(at / columns % 70).unwrap_or(&1.0) * size;
            let values = Vec::from_iter((0..205 * columns).map(|at| offset + reach(at) * unit()));
            let labels = [(); 205].map(|()| (unit() * count as f64) as u32);
            let (entries, values) = (&[DENSE_ROW; 205], Values::F64(&values));
            let store = Store::new(Budget::new(1 << 30), vec![], false);
            let mut builder = PartitionBuilder::new(store, 0, true, Isa::best());
            builder.push(Batch { columns, entries, values, indices: &[], weights: None }).unwrap();
            let block = builder.finish().blocks()[0].clone();
            let open = block.open().unwrap();
            let place = &LocalBlock { block, partition: 0, first_row: 0 };
            let span = &Span { rows: open.rows(), range: 0..205, place };
            let bits = |found: Result<Vec<Separation>, Error>| {
                Vec::from_iter(found.unwrap().iter().map(|it| [it.own, it.other].map(f64::to_bits)))
            };
            for distance in [Distance::Euclidean, Distance::Cosine] {
                for isa in Isa::supported() {
                    let means = &DenseMeans { distance, clusters: &clusters, isa };
                    let screened =
                        Screen::new(means).unwrap().unwrap().separations(means, span, &labels);
                    assert_eq!(bits(screened), bits(means.separations(span, &labels)), "{columns}");
                }
            }
        }
    }
}
