//! Says why an input or a center cannot serve a fit.

use firesteel_clusters::{MAX_CELLS, MAX_K, Shape};
use firesteel_nearest::Centers;
use firesteel_scan::InputStats;

use crate::error::{Error, Result};
use crate::params::{Init, Params};

/// Beside its values, a center or a candidate takes this much for its norm, lock, cost, label and
/// the like.
pub(crate) const BYTES_PER_POINT: u64 = 192;

/// How many values a row stores, on average if the rows are sparse.
pub(crate) fn values_per_row(shape: &Shape) -> usize {
    let InputStats { entries, rows, columns, .. } = shape.input;
    if shape.sparse { entries.div_ceil(rows).max(1) as usize } else { columns }
}

/// Validates the input as a whole, before anything large is allocated.
pub(crate) fn shape_of(params: &Params, input: InputStats) -> Result<Shape> {
    check_size(params.k, &input)?;
    let given = largest_given(params, input.columns)?;
    let (value, weight) = (input.values.largest.max(given), input.weights.largest);
    Shape::new(params.k, params.distance, input, given).ok_or(Error::Overflow { value, weight })
}

pub(crate) fn require_directions(shape: &Shape, centers: &Centers) -> Result<()> {
    let first = shape.first_without_direction(centers);
    first.map_or(Ok(()), |center| Err(Error::CenterWithoutDirection(center)))
}

fn check_size(k: usize, input: &InputStats) -> Result<()> {
    match *input {
        _ if !input.is_consistent() => Err(firesteel_rounds::Error::BadPlan.into()),
        InputStats { rows: 0, .. } => Err(Error::NoRows),
        InputStats { columns: 0, .. } => Err(Error::NoColumns),
        _ if !(1..=MAX_K).contains(&k) => Err(Error::KOutOfRange(k)),
        InputStats { columns, .. } if k * columns > MAX_CELLS => {
            Err(Error::TooManyCells { k, columns })
        }
        _ => Ok(()),
    }
}

/// Validates the user's initial centers, and returns their largest magnitude.
fn largest_given(params: &Params, columns: usize) -> Result<f64> {
    let Init::Given(centers) = &params.init else { return Ok(0.0) };
    if centers.len() != params.k {
        return Err(Error::InitialCount { k: params.k, found: centers.len() });
    }
    centers.iter().enumerate().try_fold(0.0, |largest: f64, (center, values)| {
        if values.len() != columns {
            return Err(Error::InitialLength { center, expected: columns, found: values.len() });
        }
        if !values.iter().all(|x| x.is_finite()) {
            return Err(Error::InitialNotFinite(center));
        }
        Ok(values.iter().fold(largest, |largest, x| largest.max(x.abs())))
    })
}
