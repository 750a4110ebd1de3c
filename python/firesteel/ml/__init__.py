"""Drop-ins for `pyspark.ml`."""
