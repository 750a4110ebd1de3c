//! The screens for dense rows, among which `dense_search.rs` chooses.
//!
//! A *screen* computes squared distances, called *scores*, in f32 or 16-bit integers, with proven
//! bounds on their error. Where those leave more than one center, f64 decides.
//!
//! | Files | Job |
//! |---|---|
//! | `frame`, `quantize`, `packed`, `packed_centers` | points as the kernel reads them |
//! | `kernel`, `all_pairs`, `rows_in_lanes`, `centers_in_lanes` | scores |
//! | `roundoff`, `error_bounds` | from scores to bounds on the true distances |
//! | `screen`, `full_scan`, `balls`, `label` | from bounds to labels |
//! | `square` | labels alone, for few columns and up to 256 centers |
//! | `n_nearest`, `within`, `shortlist` | from bounds to shortlists |
//! | `bytes`, `byte_screen` | an 8-bit pass before the 16-bit one, for many centers |
//! | `sketches` | near pairs among rows that come as bytes |

pub(crate) mod all_pairs;
pub(crate) mod balls;
pub(crate) mod buffers;
pub(crate) mod byte_screen;
pub(crate) mod bytes;
pub(crate) mod centers_in_lanes;
pub(crate) mod error_bounds;
pub(crate) mod frame;
pub(crate) mod full_scan;
pub(crate) mod kernel;
pub(crate) mod label;
pub(crate) mod n_nearest;
pub(crate) mod packed;
pub(crate) mod packed_centers;
pub(crate) mod prefetcher;
pub(crate) mod quantize;
pub(crate) mod roundoff;
pub(crate) mod row_order;
pub(crate) mod rows_in_lanes;
pub(crate) mod screen;
pub(crate) mod shortlist;
pub(crate) mod sketches;
pub(crate) mod square;
pub(crate) mod within;
