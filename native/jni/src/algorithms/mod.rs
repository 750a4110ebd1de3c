//! Each algorithm has a module. Its entry points register themselves, so a line here is enough.

mod bisecting;
mod kmeans;
mod mixture;
mod moments;
mod prediction;
mod quantizer;
mod silhouette;
