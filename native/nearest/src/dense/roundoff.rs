//! Allowances for the rounding of f32.

/// The unit roundoff of f32.
pub(crate) const ROUNDOFF: f64 = f32::EPSILON as f64 / 2.0;
/// Covers the few f32 roundings in computing a bound itself.
pub(crate) const SLACK: f64 = 32.0 * ROUNDOFF;
/// Multiplying by this outweighs the two roundings of an update, so an upper bound stays one.
pub(crate) const ROUND_UP: f32 = 1.0 + 2.0 * f32::EPSILON;
/// Multiplying by this does the same for a lower bound.
pub(crate) const ROUND_DOWN: f32 = 1.0 - 2.0 * f32::EPSILON;
