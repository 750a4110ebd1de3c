//! Times jobs on rows from raw files, without Spark. `benchmarks/` writes the files and calls this.
//!
//! `time_fit DIRECTORY COLUMNS K DISTANCE ITERATIONS RUNS [ISA]`
//!
//! The directory holds `values.f64` or `values.f32`; for sparse rows `entries.i32` and
//! `indices.i32`; and `init.f64`, or else the fit seeds itself. Each run prints a line of JSON,
//! and the last one leaves its result in `result.f64`.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `FIRESTEEL_JOB` | `kmeans`, the default; `mixture`; `silhouette`, of the clusters in `labels.f64`; or `transform` or `nearest`, by the centers in `init.f64`. `nearest` finds ITERATIONS centers for each row |
//! | `FIRESTEEL_BUDGET` | Limits the memory, in bytes |
//! | `FIRESTEEL_SLOW_DISK` | If set, k-means reads spilled rows through rounded copies even where that saves no time |
//! | `FIRESTEEL_HIERARCHICAL` | If set, k-means seeds itself hierarchically |
//! | `FIRESTEEL_BALANCED` | If set, k-means is that of `BalancedKMeans` |

mod input;
mod jobs;

use std::path::Path;
use std::time::Instant;
use std::{env, fs};

use firesteel_blocks::Budget;
use firesteel_kmeans::{Distance, Init, Isa, Params};
use firesteel_numerics::memory::Allocator;

use crate::input::{Input, read};
use crate::jobs::{Job, Result};

/// The library that the JVM loads uses the same allocator.
#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

/// The time that all threads have computed so far, which other users of the machine disturb less
/// than the time on the clock.
fn processor_seconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a valid place for the call to write to.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}

fn main() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [directory, columns, k, distance, iterations, runs, isa @ ..] = &arguments[..] else {
        return Err("usage: time_fit DIRECTORY COLUMNS K DISTANCE ITERATIONS RUNS [ISA]".into());
    };
    let (directory, columns) = (Path::new(directory), columns.parse()?);
    let isa = isa.first().map_or(Some(Isa::best()), |name| Isa::from_name(name));
    let isa = isa.ok_or("this CPU lacks that instruction set")?;
    let distance = match distance.as_str() {
        "euclidean" => Distance::Euclidean,
        "cosine" => Distance::Cosine,
        _ => return Err("the distance is euclidean or cosine".into()),
    };
    let given: Vec<_> = read(directory, "init.f64")?.chunks(columns).map(<[f64]>::to_vec).collect();
    let seeding = match ["FIRESTEEL_HIERARCHICAL", "FIRESTEEL_BALANCED"].map(env::var_os) {
        [Some(_), _] => Init::Hierarchical,
        [_, Some(_)] => Init::Balanced { rows_per_center: 256 },
        _ => Init::Parallel { steps: 2 },
    };
    let params = Params {
        k: k.parse()?,
        max_iterations: iterations.parse()?,
        tolerance: 0.0,
        distance,
        seed: 1,
        init: if given.is_empty() { seeding } else { Init::Given(given) },
    };
    let limit = env::var("FIRESTEEL_BUDGET").map_or(Ok(u64::MAX / 2), |bytes| bytes.parse())?;
    let input = Input::read(directory, columns)?;
    let (batches, labels) = (&input.batches(), read(directory, "labels.f64")?);

    for _ in 0..runs.parse()? {
        let (budget, report) = (Budget::new(limit), String::new());
        let mut job = Job { batches, params: &params, isa, budget, report };
        let (start, processor_start) = (Instant::now(), processor_seconds());
        let result = match env::var("FIRESTEEL_JOB").as_deref().unwrap_or("kmeans") {
            "kmeans" => job.kmeans(),
            "transform" => job.transform(),
            "nearest" => job.nearest(params.max_iterations as usize),
            "silhouette" => job.silhouette(&labels),
            "mixture" => job.mixture(),
            other => Err(format!("there is no job called {other}").into()),
        }?;
        let (seconds, processor) =
            (start.elapsed().as_secs_f64(), processor_seconds() - processor_start);
        #[cfg(feature = "ablation")]
        let used = firesteel_numerics::ablation::used();
        #[cfg(not(feature = "ablation"))]
        let used: [&str; 0] = [];
        println!(
            r#"{{"seconds": {seconds:.4}, "processor_seconds": {processor:.4}, {}"isa": "{}", "peak_bytes": {}, "used": {used:?}}}"#,
            job.report,
            isa.name(),
            job.budget.peak(),
        );
        fs::write(directory.join("result.f64"), bytemuck::cast_slice(&result))?;
    }
    Ok(())
}
