"""Holds drop-ins for the estimators of `pyspark.ml.clustering`, and ways to explore with them.

The classes wrap those of the JVM's `firesteel.ml.clustering`, which does all of the work. Only the
names in `__all__` are public. The package may use PySpark, NumPy and the private modules at the top
of `firesteel`; matplotlib is imported only to draw.
"""

import inspect
import operator
import warnings
from typing import Any, Callable, Dict, Iterable, List, Optional, TypeVar

import numpy as np
from pyspark import keyword_only
from pyspark.ml import clustering
from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.param.shared import (
    HasDistanceMeasure,
    HasFeaturesCol,
    HasPredictionCol,
    HasSeed,
    HasWeightCol,
)
from pyspark.ml.util import JavaMLReadable, JavaMLWritable
from pyspark.ml.wrapper import JavaEstimator
from pyspark.sql import DataFrame

from firesteel import _jvm
from firesteel._arguments import spark_frame, wrong_type
from firesteel.ml.clustering import _centers
from firesteel.ml.clustering._estimator import NativeEstimator
from firesteel.ml.clustering._models import BisectingKMeansModel, GaussianMixtureModel, KMeansModel
from firesteel.ml.clustering._profile import ClusterProfile
from firesteel.ml.clustering._progress import FitProgress, ProgressBar
from firesteel.ml.clustering._reports import FitReport, KSearch

__all__ = [
    "BalancedKMeans",
    "BisectingKMeans",
    "BisectingKMeansModel",
    "ClusterProfile",
    "FitProgress",
    "FitReport",
    "GaussianMixture",
    "GaussianMixtureModel",
    "KMeans",
    "KMeansModel",
    "KSearch",
    "ProgressBar",
]

_Method = TypeVar("_Method", bound=Callable[..., Any])


def _with_stocks_signature(method: _Method) -> _Method:
    """Make `help` show the params of the PySpark in use, in place of `**params`."""
    stock = inspect.signature(getattr(clustering.KMeans, method.__name__))
    own = [p for p in inspect.signature(method).parameters.values() if p.kind is p.KEYWORD_ONLY]
    vars(method)["__signature__"] = stock.replace(parameters=[*stock.parameters.values(), *own])
    return method


def _java_ks(ks: Iterable[int]) -> Any:
    try:
        values = [operator.index(k) for k in ks]
    except TypeError as error:
        raise wrong_type("searchK", "integers as ks, such as range(2, 12)", ks) from error
    return _jvm.array("int", values)


class KMeans(NativeEstimator, clustering.KMeans):
    """Trains MLlib's `KMeans` in native code.

    It inherits the params and defaults of the PySpark in use, and with those `fit` returns the
    stock `KMeansModel` that MLlib's `row` solver would. It adds `initialCenters`, `numRestarts`,
    `seeding`, `searchK`, `setProgressListener` and a `FitReport`.

    >>> model = KMeans(k=100, seed=1).fit(rows)
    >>> model.summary.trainingCost
    """

    initialCenters: "Param[List[List[float]]]" = Param(
        Params._dummy(),
        "initialCenters",
        "The k centers to start from, in place of initMode, initSteps and seed.",
        typeConverter=_centers.to_lists,
    )
    numRestarts: "Param[int]" = Param(
        Params._dummy(),
        "numRestarts",
        "The number of runs, with the seeds seed, seed + 1 and so on. "
        "The run of lowest cost is kept. Must be > 0.",
        typeConverter=TypeConverters.toInt,
    )
    seeding: "Param[str]" = Param(
        Params._dummy(),
        "seeding",
        "How the first centers are chosen: 'mllib' follows initMode, and 'hierarchical' is much "
        "quicker for large k, but does not give MLlib's model.",
        typeConverter=TypeConverters.toString,
    )

    @_with_stocks_signature
    def __init__(
        self,
        *,
        initialCenters: Optional[_centers.Centers] = None,
        numRestarts: Optional[int] = None,
        seeding: Optional[str] = None,
        **params: Any,
    ) -> None:
        super().__init__(**params)
        self._setDefault(numRestarts=1, seeding="mllib")
        # A subclass may override `setParams` with only MLlib's params.
        KMeans.setParams(
            self, initialCenters=initialCenters, numRestarts=numRestarts, seeding=seeding
        )

    @_with_stocks_signature
    def setParams(
        self,
        *,
        initialCenters: Optional[_centers.Centers] = None,
        numRestarts: Optional[int] = None,
        seeding: Optional[str] = None,
        **params: Any,
    ) -> "KMeans":
        """Set the params that are given."""
        super().setParams(**params)
        own = {"initialCenters": initialCenters, "numRestarts": numRestarts, "seeding": seeding}
        return self._set(**{name: value for name, value in own.items() if value is not None})

    def getInitialCenters(self) -> List[List[float]]:
        return self.getOrDefault(self.initialCenters)

    def setInitialCenters(self, value: _centers.Centers) -> "KMeans":
        """Start from these k lists, arrays or vectors, or where an earlier model's fit ended."""
        return self._set(initialCenters=value)

    def getNumRestarts(self) -> int:
        return self.getOrDefault(self.numRestarts)

    def setNumRestarts(self, value: int) -> "KMeans":
        """Keep the best of this many runs. The first has the seed itself, as MLlib's fit has."""
        return self._set(numRestarts=value)

    def getSeeding(self) -> str:
        return self.getOrDefault(self.seeding)

    def setSeeding(self, value: str) -> "KMeans":
        """`"hierarchical"` starts much sooner for large k, but its model is not MLlib's."""
        return self._set(seeding=value)

    def searchK(
        self, dataset: DataFrame, ks: Iterable[int], skipOutlierSplits: bool = False
    ) -> KSearch:
        """Fit a model for each of `ks` on rows that are loaded once, and score it.

        With `skipOutlierSplits`, the best model is not one whose k only isolates a few outliers. A
        winner that does raises a `UserWarning`.

        >>> KMeans(seed=1).searchK(rows, range(2, 12)).bestModel
        """
        fits = _jvm.package().ml.clustering.BackgroundFit
        if not isinstance(skipOutlierSplits, (bool, np.bool_)):
            raise wrong_type("searchK", "True or False as skipOutlierSplits", skipOutlierSplits)
        rows = spark_frame("searchK", dataset)
        search = self._run(fits.searchK, rows, _java_ks(ks), bool(skipOutlierSplits))
        for warning in search.warningsWithAdvice():
            warnings.warn(warning, stacklevel=2)
        models = [self._create_model(model) for model in search.models()]
        for k, model in zip(search.ks(), models):
            self._copyValues(model, {self.k: k})
        return KSearch._of(search, models)

    def _make_java_param_pair(self, param: "Param[Any]", value: Any) -> Any:
        if param.name != "initialCenters":
            return super()._make_java_param_pair(param, value)
        # The param's own value is converted already, but one from a tuning's grid is not.
        is_converted = value is self._paramMap.get(param)
        centers: Any = value if is_converted else _centers.to_lists(value)
        # The centres travel in bulk, since PySpark would call the JVM once for each number.
        return self._call_java("initialCenters").w(_centers.to_java(centers))

    def _transfer_params_from_java(self) -> None:
        java: Any = self._java_obj
        centers = java.get(java.initialCenters())
        # The centres are hidden from PySpark, which would bring them over row by row.
        java.clear(java.initialCenters())
        super()._transfer_params_from_java()
        if centers.isDefined():
            java.set(java.initialCenters().w(centers.get()))
            self._set(initialCenters=_centers.from_java(centers.get()))

    def _transfer_param_map_from_java(self, javaParamMap: Any) -> Any:
        others = javaParamMap.copy()
        centers = others.remove(self._call_java("initialCenters"))
        params = super()._transfer_param_map_from_java(others)
        if centers.isDefined():
            params[self.initialCenters] = _centers.from_java(centers.get())
        return params


class BalancedKMeans(
    NativeEstimator,
    JavaEstimator[KMeansModel],
    HasDistanceMeasure,
    HasFeaturesCol,
    HasPredictionCol,
    HasSeed,
    HasWeightCol,
    JavaMLWritable,
    JavaMLReadable["BalancedKMeans"],
):
    """Quickly finds k clusters of about equal size, such as the cells of a vector index.

    It is approximate: it trains on a sample, and compares each row with only a few times the square
    root of k centres. So the stock `KMeansModel` that `fit` returns is not the one that MLlib would
    find. The same seed and partitions give the same bits on any executors.

    >>> model = BalancedKMeans(k=16_384).fit(rows)
    >>> FitReport.of(model).imbalance
    """

    k: "Param[int]" = Param(
        Params._dummy(),
        "k",
        "The number of clusters. Must be > 1.",
        typeConverter=TypeConverters.toInt,
    )
    maxRowsPerCenter: "Param[int]" = Param(
        Params._dummy(),
        "maxRowsPerCenter",
        "The sample usually has about this many rows for each center. Must be > 0.",
        typeConverter=TypeConverters.toInt,
    )
    _input_kwargs: Dict[str, Any]

    @keyword_only
    def __init__(
        self,
        *,
        k: int = 2,
        maxRowsPerCenter: int = 256,
        distanceMeasure: str = "euclidean",
        seed: int = 0,
        featuresCol: str = "features",
        predictionCol: str = "prediction",
        weightCol: Optional[str] = None,
    ) -> None:
        super().__init__()
        self._java_obj = self._new_java_obj("firesteel.ml.clustering.BalancedKMeans", self.uid)
        self._setDefault(k=2, maxRowsPerCenter=256, seed=0)
        self.setParams(**self._input_kwargs)

    def setParams(self, **params: Any) -> "BalancedKMeans":
        """Set the params that are given, by the names that the constructor takes."""
        return self._set(**{name: value for name, value in params.items() if value is not None})

    def getK(self) -> int:
        return self.getOrDefault(self.k)

    def setK(self, value: int) -> "BalancedKMeans":
        return self._set(k=value)

    def getMaxRowsPerCenter(self) -> int:
        return self.getOrDefault(self.maxRowsPerCenter)

    def setMaxRowsPerCenter(self, value: int) -> "BalancedKMeans":
        """Train on about k times this many rows, or on all rows if there are fewer."""
        return self._set(maxRowsPerCenter=value)

    def setDistanceMeasure(self, value: str) -> "BalancedKMeans":
        return self._set(distanceMeasure=value)

    def setSeed(self, value: int) -> "BalancedKMeans":
        return self._set(seed=value)

    def setFeaturesCol(self, value: str) -> "BalancedKMeans":
        return self._set(featuresCol=value)

    def setPredictionCol(self, value: str) -> "BalancedKMeans":
        return self._set(predictionCol=value)

    def setWeightCol(self, value: str) -> "BalancedKMeans":
        """Give the clusters about equal weight, instead of equally many rows."""
        return self._set(weightCol=value)

    def _create_model(self, java_model: Any) -> KMeansModel:
        return KMeansModel(java_model)


class BisectingKMeans(NativeEstimator, clustering.BisectingKMeans):
    """Trains MLlib's `BisectingKMeans` in native code, and adds `setProgressListener`.

    >>> model = BisectingKMeans(k=32, seed=1).fit(rows)
    """


class GaussianMixture(NativeEstimator, clustering.GaussianMixture):
    """Trains MLlib's `GaussianMixture` in native code, and adds `setProgressListener`.

    >>> model = GaussianMixture(k=20, seed=1).fit(rows)
    """
