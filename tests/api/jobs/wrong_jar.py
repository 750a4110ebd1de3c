"""Prints what the first use of the class raises."""

import pytest
from pyspark import SparkContext

from firesteel.ml.clustering import KMeans

SparkContext._ensure_initialized()
with pytest.raises(RuntimeError) as failure:
    KMeans()
print(failure.value)
