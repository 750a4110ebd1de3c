"""Firesteel is a drop-in for MLlib's clustering, which it runs in Rust.

`firesteel.ml` is the public API, and `firesteel._cli` is the command, which is built on it. Both
may use the private modules here, which use neither. Importing this package does not import PySpark.
"""

__version__ = "0.3.0"
