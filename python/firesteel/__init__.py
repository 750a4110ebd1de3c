"""K-means for Apache Spark in Rust: a drop-in for MLlib's KMeans."""

__version__ = "0.1.0"
