//! Lays out the head of an iteration's answer: how many responsibilities are not negligible, and
//! the log-likelihood.

use firesteel_numerics::exact_sum::ExactSumFormat;
use firesteel_scan::Span;

pub(crate) const HEADER: usize = 1 + ExactSumFormat::ANY.limbs;

/// Adds a span to the header. `totals` has each row's density under the whole mixture.
pub(crate) fn add(header: &mut [i64], span: &Span, totals: &[f64], kept: usize) {
    let term = |(index, &total)| libm::log(total) * span.rows.weight(index);
    header[0] += kept as i64;
    ExactSumFormat::ANY.add(span.range.clone().zip(totals).map(term).sum(), &mut header[1..]);
}

pub(crate) fn read(header: &[i64]) -> (i64, f64) {
    (header[0], ExactSumFormat::ANY.value(&header[1..]))
}
