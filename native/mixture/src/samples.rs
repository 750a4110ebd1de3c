//! Fetches the sampled rows, and makes the components that MLlib starts from them.

use firesteel_numerics::memory;
use firesteel_rounds::Error::BadAnswer;
use firesteel_rounds::{Answer, Cancel};
use firesteel_scan::LocalRows;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::gaussian::{Gaussian, triangle};

pub(crate) const PER_COMPONENT: usize = 5;

/// Names a row by its partition and its number within that.
pub(crate) type Place = (u32, u64);

#[derive(Serialize, Deserialize)]
struct Sample {
    position: usize,
    weight: f64,
    #[serde(deserialize_with = "memory::deserialize")]
    values: Vec<f64>,
}

pub(crate) fn answer(places: &[Place], rows: &LocalRows, cancel: &Cancel) -> Result<Answer> {
    let mut sorted = memory::collect(places.iter().copied().zip(0..))?;
    sorted.sort_unstable();
    let mut answer = Answer::default();
    for local in rows.blocks() {
        cancel.check()?;
        let [first, end] = [0, local.block.row_count() as u64].map(|rows| {
            sorted.partition_point(|&(place, _)| place < (local.partition, local.first_row + rows))
        });
        if first == end {
            continue;
        }
        let open = local.block.open()?;
        let block = open.rows();
        for &((_, row), position) in &sorted[first..end] {
            let index = (row - local.first_row) as usize;
            let mut values = memory::with_capacity(block.columns())?;
            block.row(index).append_to(block.columns(), &mut values);
            answer.push_record(&Sample { position, weight: block.weight(index), values })?;
        }
    }
    Ok(answer)
}

/// Each run of five samples gives a component its mean, its variances and its weight.
pub(crate) fn gaussians(total: &Answer, k: usize, columns: usize) -> Result<Vec<Gaussian>> {
    let mut samples: Vec<Sample> = total.read_records()?;
    samples.sort_unstable_by_key(|sample| sample.position);
    let are_whole = samples.iter().all(|sample| sample.values.len() == columns);
    if !are_whole || !samples.iter().map(|sample| sample.position).eq(0..k * PER_COMPONENT) {
        return Err(BadAnswer.into());
    }
    let weight_of = |samples: &[Sample]| samples.iter().map(|sample| sample.weight).sum::<f64>();
    let (whole, mut gaussians) = (weight_of(&samples), memory::with_capacity(k)?);
    for run in samples.chunks(PER_COMPONENT) {
        let weight = weight_of(run);
        let average = |term: &dyn Fn(&[f64]) -> f64| {
            run.iter().map(|it| term(&it.values) * it.weight).sum::<f64>() * weight.recip()
        };
        let mean = memory::collect((0..columns).map(|at| average(&|row| row[at])))?;
        let mut covariance = memory::zeroed(triangle(columns))?;
        for (at, mean) in mean.iter().enumerate() {
            covariance[triangle(at) + at] = average(&|row| (row[at] - mean) * (row[at] - mean));
        }
        gaussians.push(Gaussian { weight: weight / whole, mean, covariance });
    }
    Ok(gaussians)
}
