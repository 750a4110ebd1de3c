"""Delta, Iceberg and Comet in the same session as Firesteel. `make soak` fetches their jars."""

import os
from pathlib import Path

import pytest

from api.builds import SPARK_3
from api.users import JOBS

SETTINGS = {
    "delta": {
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.databricks.delta.snapshotPartitions": "1",
    },
    "iceberg": {
        "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "spark.sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.lake.type": "hadoop",
        "spark.sql.defaultCatalog": "lake",
    },
    "comet": {
        "spark.plugins": "org.apache.spark.CometPlugin",
        "spark.shuffle.manager": (
            "org.apache.spark.sql.comet.execution.shuffle.CometShuffleManager"
        ),
        "spark.memory.offHeap.enabled": "true",
        "spark.memory.offHeap.size": "512m",
    },
}


@pytest.mark.soak
@pytest.mark.parametrize("plugin", SETTINGS)
def test_a_table_is_clustered_as_it_lies(plugin, tmp_path):
    jars = sorted(Path(os.environ["FIRESTEEL_LAKE_PLUGINS"]).glob(f"{plugin}-*.jar"))
    settings = SETTINGS[plugin] | {
        "spark.sql.warehouse.dir": tmp_path,
        "spark.sql.catalog.lake.warehouse": tmp_path,
        "spark.firesteel.strict": "true",
    }
    output = SPARK_3.submit(
        *(part for key, value in settings.items() for part in ("--conf", f"{key}={value}")),
        *("--driver-class-path", ":".join(map(str, jars))),
        *("--jars", SPARK_3.jar, "--py-files", SPARK_3.jar, JOBS / "lake_table.py", plugin),
    )
    assert output.count("Firesteel k-means: rows=9000 ") == 2
