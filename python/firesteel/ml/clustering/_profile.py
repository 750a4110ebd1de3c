"""Copies the JVM's description of each cluster."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Iterable, List, Optional, Union

import numpy as np
from pyspark.ml import PipelineModel
from pyspark.sql import DataFrame, SparkSession

from firesteel import _jvm
from firesteel._arguments import spark_frame, wrong_type
from firesteel._call_site import named_after_caller
from firesteel.ml.clustering._reports import MODELS, ClusteringModel, Rendered, read, stages_of

if TYPE_CHECKING:
    from numpy.typing import NDArray

_Model = Union[ClusteringModel, PipelineModel]


@dataclass(frozen=True, repr=False, eq=False)
class ClusterProfile(Rendered):
    """Says what each cluster is like, in the table's own columns and units.

    It prints as text, and renders in a notebook. Lists of clusters have an entry for each centre,
    and one without rows has size 0 and NaN. A *measure* is a number, a date, an element of a vector
    or one category of a column. `means`, `stddevs` and `differences` have a row for each cluster
    and a column for each measure.

    Sizes and shares count rows. All else is weighted, if the dataset has the model's weight column.

    >>> ClusterProfile.of(pipeline_model, customers).toDF().where("distinctive").show()
    """

    numRows: int
    sizes: List[int]
    shares: List[float]
    #: A spread is the root mean square distance of a cluster's rows to its centre, in the model's
    #: features.
    spreads: List[float]
    #: Each cluster has up to five columns that set it apart, strongest first.
    distinctiveColumns: List[List[str]]
    #: A description puts the first three of those in words. It is empty if nothing stands out.
    descriptions: List[str]
    #: This names each measure's column. A category is a measure if it is among the three commonest
    #: of any cluster.
    columns: List[str]
    categories: List[Optional[str]]
    #: A kind is `number`, `date` for days since 1970, or `category` for a share from 0 to 1.
    kinds: List[str]
    overallMeans: List[float]
    overallStddevs: List[float]
    #: The means leave out null, NaN and infinite values.
    means: "NDArray[np.float64]"
    #: These are population standard deviations.
    stddevs: "NDArray[np.float64]"
    #: These say how far each mean lies from the whole table's, in the table's standard deviations.
    differences: "NDArray[np.float64]"
    #: These columns have too many different values to describe, or a type that has no mean.
    skippedColumns: List[str]
    #: The least, median and greatest size count only the clusters that have rows.
    minSize: int
    medianSize: float
    maxSize: int
    numSingletons: int
    numEmpty: int
    #: This is k times the sum of the squared shares. It is 1 for equal sizes, and k if one cluster
    #: has all rows.
    imbalance: float
    _java: Any
    _spark: SparkSession

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    @staticmethod
    def of(
        model: _Model, dataset: DataFrame, columns: Optional[Iterable[str]] = None
    ) -> "ClusterProfile":
        """Describe the clusters of `dataset`, in one pass.

        A pipeline must have one clustering model among its stages, at any depth. `columns` are by
        default the dataset's own, and may also be ones that the pipeline makes.
        """
        profiles = _jvm.scala_object(_jvm.package().ml.clustering, "ClusterProfile")
        if not isinstance(model, (*MODELS, PipelineModel)):
            takes = "a fitted clustering model or pipeline, such as the bestModel of a search"
            raise wrong_type("ClusterProfile.of", takes, model)
        own = spark_frame("ClusterProfile.of", dataset)._jdf.columns()
        names = None if columns is None else _java_names(columns)
        stages = stages_of(model)
        found = [at for at, stage in enumerate(stages) if isinstance(stage, MODELS)]
        if len(found) != 1:
            raise ValueError(
                "ClusterProfile.of needs a pipeline with one KMeansModel, BisectingKMeansModel or "
                f"GaussianMixtureModel, but this one has {len(found)}."
            )
        prepared, clusterer = PipelineModel(stages[: found[0]]).transform(dataset), stages[found[0]]
        with named_after_caller(dataset):
            profile = profiles.ofPart(clusterer._to_java(), prepared._jdf, own, names)
        values = read(profile, *(name for name in ClusterProfile.__annotations__ if name[0] != "_"))
        values["distinctiveColumns"] = [list(its) for its in values["distinctiveColumns"]]
        for name in ("means", "stddevs", "differences"):
            values[name] = np.array(values[name], dtype=np.float64)
        return ClusterProfile(_java=profile, _spark=dataset.sparkSession, **values)

    def commonestCategories(self, cluster: int, column: str) -> List[str]:
        """Return up to three values of a column of strings or booleans, commonest first."""
        return list(self._java.commonestCategories(range(len(self.sizes))[cluster], column))

    def toDF(self) -> DataFrame:
        """Return a row for each cluster and measure.

        Its columns are `cluster`, `size`, `share`, `spread`, `column`, `category`, `mean`,
        `overallMean`, `stddev`, `difference` and `distinctive`.
        """
        return DataFrame(self._java.toDF(), self._spark)

    def typicalRows(self) -> DataFrame:
        """Return each cluster's three rows nearest to its centre, with their distances."""
        return DataFrame(self._java.typicalRows(), self._spark)


def _java_names(columns: Iterable[str]) -> Any:
    names = list(columns) if isinstance(columns, Iterable) else [columns]
    if isinstance(columns, str) or not all(isinstance(name, str) for name in names):
        raise wrong_type("ClusterProfile.of", "a list of names as columns", columns)
    return _jvm.array("java.lang.String", names)
