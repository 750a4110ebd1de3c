//! These modules do the mechanics of JNI, and do not know what any entry point does.

pub mod entry;
pub mod failure;
pub mod handles;
pub mod java;
pub mod registry;
pub mod types;
