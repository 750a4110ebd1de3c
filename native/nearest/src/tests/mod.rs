//! Every search must give the label that MLlib's expression gives, on every instruction set.

mod batch;
mod bytes;
mod cases;
mod centers;
mod choice;
mod error_bounds;
mod outliers;
mod ranking;
mod rounded;
mod sketches;
