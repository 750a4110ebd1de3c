"""Stands in for MLlib's model classes, so that a loaded model can do what a fitted one can."""

import contextlib
from typing import TYPE_CHECKING, Any

from pyspark.ml import clustering
from pyspark.ml.util import JavaMLReader
from pyspark.sql.utils import is_remote

from firesteel import _jvm


class _Reader(JavaMLReader[Any]):
    def load(self, path: str) -> Any:
        model = super().load(path)
        # The model is MLlib's, so it must load without a usable jar too.
        with contextlib.suppress(RuntimeError):
            models = _jvm.scala_object(_jvm.package().ml.clustering, "LoadedModels")
            model._java_obj = models.adopt(model._java_obj, self._jread.sparkSession())
        return model


def _loading(stock: Any) -> type:
    """Return a class that loads models of the class `stock`, and counts those as its instances."""

    class Model(stock):  # type: ignore[misc]
        @classmethod
        def read(cls) -> Any:
            """Return a reader of MLlib's model, which takes any array and predicts natively."""
            return stock.read() if is_remote() else _Reader(stock)

        @classmethod
        def __subclasshook__(cls, other: type) -> Any:
            return (cls is Model and stock in other.__mro__) or NotImplemented

    Model.__name__ = Model.__qualname__ = stock.__name__
    Model.__doc__ = stock.__doc__
    return Model


if TYPE_CHECKING:
    KMeansModel = clustering.KMeansModel
    BisectingKMeansModel = clustering.BisectingKMeansModel
    GaussianMixtureModel = clustering.GaussianMixtureModel
else:
    KMeansModel = _loading(clustering.KMeansModel)
    BisectingKMeansModel = _loading(clustering.BisectingKMeansModel)
    GaussianMixtureModel = _loading(clustering.GaussianMixtureModel)
