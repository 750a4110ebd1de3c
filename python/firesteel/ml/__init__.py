"""Holds the drop-ins for `pyspark.ml`, under the same module names.

Each wraps the JVM's class of the same name. They may use PySpark, NumPy and the
private modules at the top of `firesteel`, but not the command.
"""
