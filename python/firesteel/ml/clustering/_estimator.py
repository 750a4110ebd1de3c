"""Gives the clustering estimators a fit that reports its progress and that Ctrl-C can end."""

from typing import Any, Callable, Optional, TypeVar

from pyspark.sql import DataFrame

from firesteel import _jvm
from firesteel._arguments import spark_frame, wrong_type
from firesteel._call_site import named_after_caller
from firesteel.ml._drop_in import DropIn
from firesteel.ml.clustering import _background
from firesteel.ml.clustering._progress import Listener

_Self = TypeVar("_Self", bound="NativeEstimator")


class NativeEstimator(DropIn):
    _listener: Optional[Listener] = None

    def setProgressListener(self: _Self, value: Optional[Listener]) -> _Self:
        """Have `value` called with a `FitProgress` for each phase and iteration.

        It is called on the thread that called `fit`, and an exception that it raises ends the fit.
        Copies keep the listener, but it is not saved.
        It may run Spark jobs, which may have to wait for the task slots that the fit holds.
        """
        _jvm.package()
        if value is not None and not callable(value):
            raise wrong_type("setProgressListener", "a function of a FitProgress, or None", value)
        self._listener = value
        return self

    def _fit_java(self, dataset: DataFrame) -> Any:
        fits = _jvm.package().ml.clustering.BackgroundFit
        return self._run(fits.fit, spark_frame("fit", dataset))

    def _run(self: Any, new_fit: Callable[..., Any], dataset: DataFrame, *arguments: Any) -> Any:
        # The JVM makes the fit's thread here, so that it inherits the name for its jobs.
        with named_after_caller(dataset):
            fit = new_fit(self._to_java(), dataset._jdf, *arguments, self._listener is not None)
        return _background.run(fit, self._listener)
