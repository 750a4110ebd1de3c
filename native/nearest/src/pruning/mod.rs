//! Strategies that skip distances from one iteration to the next, by the triangle inequality.
//!
//! Each keeps bounds on the rows' distances, and loosens them by the *drift*: how far the centers
//! have moved. A row is *active* when its bounds no longer prove its label. To add a strategy,
//! implement the traits of `strategy` and give it a case in `choose.rs`.

pub(crate) mod center_order;
pub(crate) mod drift;
pub(crate) mod elkan;
pub(crate) mod hamerly;
pub(crate) mod step;
pub(crate) mod strategy;
pub(crate) mod tiles;
pub(crate) mod unpruned;
pub(crate) mod yinyang;
