"""Copies what a fit or a search found from the JVM."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Dict, List, Union

from pyspark import SparkContext
from pyspark.ml import PipelineModel
from pyspark.ml.clustering import BisectingKMeansModel, GaussianMixtureModel, KMeansModel
from pyspark.ml.common import _java2py

from firesteel import _jvm
from firesteel._arguments import wrong_type
from firesteel.ml.clustering import _plots

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ClusteringModel = Union[KMeansModel, BisectingKMeansModel, GaussianMixtureModel]
MODELS = (KMeansModel, BisectingKMeansModel, GaussianMixtureModel)


@dataclass(frozen=True, repr=False)
class Rendered:
    _text: str = field(compare=False)
    _html: str = field(compare=False)

    def toHtml(self) -> str:
        """Return an HTML fragment that needs no script, style sheet or network."""
        return self._html

    _repr_html_ = toHtml

    def __repr__(self) -> str:
        return self._text


@dataclass(frozen=True, repr=False)
class FitReport(Rendered):
    """Says how a model was trained. It prints as text, and renders in a notebook.

    With restarts, the iterations are those of the run that was kept, and times and work cover all
    runs. In a search, the first model's report has the time of loading. Where MLlib trained the
    model, `exchange` is `mllib`, `fallbackReason` says why, and only the first five fields are
    known.

    >>> FitReport.of(model).plot()
    """

    k: int
    trainingCost: float
    numIter: int
    #: `BalancedKMeans` estimates these, and the cost, from its sample.
    clusterSizes: List[int]
    #: This is k times the sum of the clusters' squared shares of the rows, and 1 for equal sizes.
    imbalance: float
    #: Each iteration has the cost of the centres that entered it.
    costHistory: List[float]
    #: Each iteration counts the rows that changed cluster, which in the first is all of them. The
    #: count is -1 if the memory budget had no room for the rows' labels.
    movedRows: List[int]
    #: Each of the `numRestarts` runs has its final cost here.
    runCosts: List[float]
    #: The fit went through these phases in order, and `phaseSeconds` has the wall time of each.
    phases: List[str]
    phaseSeconds: List[float]
    #: This is `ucx`, `tls`, `driver`, or `none` on one executor. A `+` joins those used in turn.
    exchange: str
    #: The last round went over this: a transport of UCX's, `tls/tcp`, `spark` or `none`.
    transport: str
    numExecutors: int
    numThreads: int
    instructionSet: str
    #: This share of the iterations' row-to-centre distances was never computed. It may be NaN.
    skippedShare: float
    #: One executor held at most this much native memory at once, with that of concurrent fits.
    peakBytes: int
    #: So many bytes of rows went to disk, over all executors.
    spilledBytes: int
    #: Each entry describes a lost executor, a broken link or an input that changed.
    recoveries: List[str]
    #: This says why MLlib trained the model, and is empty if Firesteel did.
    fallbackReason: str

    @staticmethod
    def of(model: Union[ClusteringModel, PipelineModel]) -> "FitReport":
        """Return the report of a model that has a summary. Neither is saved with the model.

        A pipeline must have one `KMeansModel` among its stages, at any depth, or else one other
        clustering model. A mixture's costs are minus its log-likelihood.
        """
        package = _jvm.package()
        if not isinstance(model, (*MODELS, PipelineModel)):
            takes = "a clustering model or a PipelineModel, such as the bestModel of a search"
            raise wrong_type("FitReport.of", takes, model)
        models = [stage for stage in stages_of(model) if isinstance(stage, MODELS)]
        models = [stage for stage in models if isinstance(stage, KMeansModel)] or models
        if len(models) != 1:
            raise ValueError(
                "FitReport.of needs a pipeline with one clustering model, but this one has "
                f"{len(models)}. Pass the model itself."
            )
        report = package.ml.clustering.FitReport.of(models[0]._java_obj)
        return FitReport(**read(report, *FitReport.__annotations__))

    def plot(self) -> "Figure":
        """Draw the convergence and the clusters' sizes. Needs the `plot` extra."""
        return _plots.draw_fit(self.costHistory, self.movedRows, self.clusterSizes)


@dataclass(frozen=True, repr=False)
class KSearch(Rendered):
    """Holds what `KMeans.searchK` found. Its lists are in the order of the given values of k.

    The three scores are NaN for a model whose rows all fall in one cluster.
    """

    ks: List[int]
    #: Each is the model that `fit` returns for its k.
    models: List[KMeansModel]
    #: Each is a model's `summary.trainingCost`.
    costs: List[float]
    #: Each is what `ClusteringEvaluator` gives a model, with the estimator's distance and weights.
    #: It squares Euclidean distances, and so reads higher than scikit-learn's silhouette.
    silhouettes: List[float]
    #: This is the first model with the highest silhouette. With `skipOutlierSplits` it is none of
    #: the `outlierSplits`, unless there is no other.
    bestModel: KMeansModel
    #: These equal scikit-learn's `davies_bouldin_score`. Lower is better.
    daviesBouldinScores: List[float]
    #: These equal scikit-learn's `calinski_harabasz_score`. Higher is better.
    calinskiHarabaszScores: List[float]
    #: Each is the size of a model's smallest cluster that has any rows.
    smallestSizes: List[int]
    #: Each is true if its k only isolates a few outliers: it has tiny clusters, and beside them
    #: either one cluster or no more than a smaller k of this search has.
    outlierSplits: List[bool]
    #: These are reasons to distrust `bestModel`.
    warnings: List[str]

    @staticmethod
    def _of(search: Any, models: List[KMeansModel]) -> "KSearch":
        values = read(search, *KSearch.__annotations__.keys() - {"models", "bestModel"})
        best = models[values["ks"].index(search.bestModel().getK())]
        return KSearch(models=models, bestModel=best, **values)

    def plot(self) -> "Figure":
        """Draw the elbow and silhouette curves. Needs the `plot` extra."""
        is_cosine = self.bestModel.getDistanceMeasure() == "cosine"
        title = f"Silhouette ({'cosine' if is_cosine else 'squared'} distances)"
        curves = {"Cost": self.costs, title: self.silhouettes}
        is_scored = not all(map(math.isnan, self.silhouettes))
        return _plots.draw_search(self.ks, curves, self.bestModel.getK() if is_scored else None)


def stages_of(model: object) -> List[Any]:
    """Flatten pipelines. The JVM cannot, since they may have stages that exist only in Python."""
    if isinstance(model, PipelineModel):
        return [stage for inner in model.stages for stage in stages_of(inner)]
    return [model]


def read(java_object: Any, *names: str) -> Dict[str, Any]:
    """Call the named getters. PySpark brings an array over in one piece."""
    context: Any = SparkContext._active_spark_context
    values = {"_text": java_object.toString(), "_html": java_object.toHtml()}
    for name in names:
        # The JVM pickles a nested array as Python 2 would, which needs an encoding to be read.
        value = _java2py(context, getattr(java_object, name)(), encoding="ascii")
        values[name] = value if isinstance(value, (int, float, str)) else list(value)
    return values
