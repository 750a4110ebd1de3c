"""Holds drop-ins for `pyspark.ml.feature.PCA` and `StandardScaler`, and the `ProductQuantizer`."""

from typing import Any, Optional, TypeVar

import numpy as np
from numpy.typing import NDArray
from py4j.java_gateway import JavaObject
from pyspark.ml import feature
from pyspark.ml.clustering import KMeansModel
from pyspark.ml.feature import PCAModel, StandardScalerModel
from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.param.shared import HasInputCol, HasOutputCol, HasSeed
from pyspark.ml.util import JavaMLReadable, JavaMLWritable
from pyspark.ml.wrapper import JavaEstimator, JavaModel, JavaParams

from firesteel._arguments import wrong_type
from firesteel.ml._drop_in import DropIn

__all__ = [
    "PCA",
    "PCAModel",
    "ProductQuantizer",
    "ProductQuantizerModel",
    "StandardScaler",
    "StandardScalerModel",
]

_Self = TypeVar("_Self", bound="_QuantizerParams")


class PCA(DropIn, feature.PCA):
    """Fits MLlib's `PCA`, and computes its covariance in native code.

    >>> model = PCA(k=50, inputCol="features", outputCol="reduced").fit(rows)
    """


class StandardScaler(DropIn, feature.StandardScaler):
    """Fits MLlib's `StandardScaler` without making a vector of each row.

    >>> model = StandardScaler(inputCol="features", outputCol="scaled").fit(rows)
    """


def _to_kmeans_model(value: Any) -> KMeansModel:
    if isinstance(value, JavaObject):
        value = KMeansModel(value)
        value._transfer_params_from_java()
    if not isinstance(value, KMeansModel):
        raise wrong_type("coarseModel", "a fitted KMeansModel", value)
    return value


class _QuantizerParams(JavaParams, HasInputCol, HasOutputCol, HasSeed):
    cellCol: "Param[str]" = Param(
        Params._dummy(),
        "cellCol",
        "Unless empty, transform adds this column, with the number of the coarse model's nearest "
        "center.",
        typeConverter=TypeConverters.toString,
    )
    numSubspaces: "Param[int]" = Param(
        Params._dummy(),
        "numSubspaces",
        "The number of slices of a row, and of bytes in its code. Must divide the rows' length, "
        "and be at most 4096.",
        typeConverter=TypeConverters.toInt,
    )
    maxRowsPerCenter: "Param[int]" = Param(
        Params._dummy(),
        "maxRowsPerCenter",
        "Training samples about 256 times this many rows. Must be between 2 and 65536.",
        typeConverter=TypeConverters.toInt,
    )
    coarseModel: "Param[KMeansModel]" = Param(
        Params._dummy(),
        "coarseModel",
        "If set, each row is encoded as its residual from the nearest center of this KMeansModel.",
        typeConverter=_to_kmeans_model,
    )

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._setDefault(
            inputCol="features", outputCol="code", cellCol="", maxRowsPerCenter=256, seed=0
        )

    def getCellCol(self) -> str:
        return self.getOrDefault(self.cellCol)

    def getNumSubspaces(self) -> int:
        return self.getOrDefault(self.numSubspaces)

    def getMaxRowsPerCenter(self) -> int:
        return self.getOrDefault(self.maxRowsPerCenter)

    def getCoarseModel(self) -> KMeansModel:
        return self.getOrDefault(self.coarseModel)

    def setInputCol(self: _Self, value: str) -> _Self:
        return self._set(inputCol=value)

    def setOutputCol(self: _Self, value: str) -> _Self:
        return self._set(outputCol=value)

    def setCellCol(self: _Self, value: str) -> _Self:
        return self._set(cellCol=value)

    def _make_java_param_pair(self, param: "Param[Any]", value: Any) -> Any:
        if param.name == "coarseModel":
            value = _to_kmeans_model(value)._to_java()
        return super()._make_java_param_pair(param, value)


class ProductQuantizerModel(
    DropIn, JavaModel, _QuantizerParams, JavaMLReadable["ProductQuantizerModel"], JavaMLWritable
):
    """Turns each row into a code of `numSubspaces` bytes.

    Byte i is the first of the centres of codebook i that are nearest to slice i of the row, or of
    its residual. A null row gives null. A row of the wrong length, or with a NaN, fails the query.
    """

    @property
    def numFeatures(self) -> int:
        """The length of the rows that the model takes."""
        return int(self._call_java("numFeatures"))

    @property
    def codebooks(self) -> "NDArray[np.float64]":
        """The centres, in the shape (numSubspaces, 256, numFeatures / numSubspaces)."""
        return np.array([matrix.toArray() for matrix in self._call_java("codebooks")])


class ProductQuantizer(
    DropIn,
    JavaEstimator[ProductQuantizerModel],
    _QuantizerParams,
    JavaMLReadable["ProductQuantizer"],
    JavaMLWritable,
):
    """Cuts rows into `numSubspaces` slices of equal width, and learns 256 centres for each.

    With a `coarseModel` it learns them from the residuals, as an IVFPQ index needs.

    >>> model = ProductQuantizer(numSubspaces=48, coarseModel=cells, cellCol="cell").fit(rows)
    >>> model.transform(rows).select("id", "cell", "code")
    """

    def __init__(
        self,
        *,
        numSubspaces: Optional[int] = None,
        coarseModel: Optional[KMeansModel] = None,
        inputCol: Optional[str] = None,
        outputCol: Optional[str] = None,
        cellCol: Optional[str] = None,
        maxRowsPerCenter: Optional[int] = None,
        seed: Optional[int] = None,
    ) -> None:
        super().__init__()
        self._java_obj = self._new_java_obj("firesteel.ml.feature.ProductQuantizer", self.uid)
        self.setParams(numSubspaces=numSubspaces, coarseModel=coarseModel, seed=seed)
        self.setParams(inputCol=inputCol, outputCol=outputCol, cellCol=cellCol)
        self.setParams(maxRowsPerCenter=maxRowsPerCenter)

    def setParams(self, **params: Any) -> "ProductQuantizer":
        """Set those of the constructor's params that are given."""
        return self._set(**{name: value for name, value in params.items() if value is not None})

    def setNumSubspaces(self, value: int) -> "ProductQuantizer":
        return self._set(numSubspaces=value)

    def setMaxRowsPerCenter(self, value: int) -> "ProductQuantizer":
        return self._set(maxRowsPerCenter=value)

    def setSeed(self, value: int) -> "ProductQuantizer":
        return self._set(seed=value)

    def setCoarseModel(self, value: Optional[KMeansModel]) -> "ProductQuantizer":
        """Encode the residuals from this model's centres, or with None the rows themselves."""
        self.clear(self.coarseModel)
        return self.setParams(coarseModel=value)

    def _create_model(self, java_model: Any) -> ProductQuantizerModel:
        return ProductQuantizerModel(java_model)
