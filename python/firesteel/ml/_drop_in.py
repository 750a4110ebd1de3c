"""Turns one of PySpark's estimators or evaluators into Firesteel's of the same name."""

from typing import Any

from pyspark.sql import DataFrame

from firesteel import _jvm
from firesteel._arguments import spark_frame
from firesteel._call_site import named_after_caller


class DropIn:
    """Swaps the JVM object behind a PySpark class, which it must precede among the bases."""

    @staticmethod
    def _new_java_obj(java_class: str, *args: Any) -> Any:
        # The inherited constructor asks for MLlib's class, and gets ours.
        module, name = java_class.split(".")[-2:]
        return getattr(getattr(_jvm.package().ml, module), name)(*args)

    def _fit_java(self, dataset: DataFrame) -> Any:
        with named_after_caller(spark_frame("fit", dataset)):
            return super()._fit_java(dataset)  # type: ignore[misc]

    @classmethod
    def read(cls) -> Any:
        """Return a reader of what was saved by this class or by MLlib's."""
        _jvm.package()
        return super().read()  # type: ignore[misc]
