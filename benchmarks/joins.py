"""Times the joins by distance on the large `lake`, beside Spark's own `NEAREST BY` and faiss."""

import tempfile
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import faiss
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession

import lake
from firesteel.ml.neighbors import near_duplicates, nearest_join
from results import Table, require, timed, times
from sessions import session
from workloads import Matrix

N = 10
FEW, QUERIES = 100, 10_000
MAX_DISTANCE = 0.1
# The peers answer this many queries, and their times are scaled to all of them.
FAISS_SLICE = 2_000
IVF_SLICE = 500
SPARK_PAIRS = 2_000_000
# A recall that is measured on the slice may be this far from that of all rows. Only a tenth of the
# slice are duplicates, so theirs may be three times as far.
SLICE_ERROR = 0.005
# faiss measures in single precision.
ROUNDING = 1e-5


class Joins:
    """Holds `lake` in memory for faiss, and with ids in Parquet for Spark."""

    def __init__(self, data: Path, scratch: Path) -> None:
        self.rows: Matrix = lake.large(data)
        table = pa.table({"id": np.arange(len(self.rows)), "features": pa.array(list(self.rows))})
        self.spark: SparkSession = session({"spark.sql.extensions": "firesteel.Extensions"})
        for name, count in (("lake", None), ("queries", QUERIES), ("few", FEW), ("one", 1)):
            pq.write_table(table[:count], scratch / name, row_group_size=25_000)
            self.spark.read.parquet(str(scratch / name)).createOrReplaceTempView(name)
        self.flat = faiss.IndexFlatIP(self.rows.shape[1])
        self.flat.add(self.rows)
        self.flat_seconds, (self.cosines, self.ids) = timed(
            lambda: self.flat.search(self.rows[:FAISS_SLICE], N)
        )
        self.table = Table("Join", "Beside", "Theirs (s)", "Firesteel (s)", "Speed-up", "Recall")

    def nearest(self) -> None:
        self._nearest("few", 1.0)
        seconds, recall = self._nearest("queries", 1.0)
        require(recall == 1, f"the exact join found {recall} of the neighbours")
        theirs = self.flat_seconds * QUERIES / FAISS_SLICE
        self._add("`nearest_join`, 10,000 queries", "faiss, flat", theirs, seconds, recall)

    def nearest_by(self) -> None:
        if not hasattr(self.spark.table("lake"), "nearestByJoin"):
            return
        count = SPARK_PAIRS // len(self.rows) + 1
        small = ("one", "few", "1 by 100"), ("few", "few", "100 by 100")
        for left, right, label in (*small, ("one", "lake", "one query")):
            turns = [self._beside_spark(left, right) for _ in range(9 if right == "few" else 3)]
            theirs, ours = (median(side) for side in zip(*turns, strict=True))
            self._add(f"`NEAREST BY`, {label}", "Spark", theirs, ours, 1.0)
        theirs, _ = self._beside_spark(f"(SELECT * FROM queries WHERE id < {count})", "lake")
        for left, queries in (("few", FEW), ("queries", QUERIES)):
            ours, found = self._sql(left, "lake", is_ours=True)
            require(self._recall(found, queries) == 1, "NEAREST BY missed neighbours")
            name = f"`NEAREST BY`, {queries:,} queries"
            self._add(name, "Spark", theirs * queries / count, ours, 1.0)

    def approximate(self) -> None:
        seconds, recall = self._nearest("lake", 0.95)
        require(recall >= 0.95 - SLICE_ERROR, f"the recall is only {recall}")
        root = round(len(self.rows) ** 0.5)
        theirs = min(self._inverted_file(cells) for cells in (root, 4 * root))
        self._add("`nearest_join` of all, 0.95", "faiss, IVF-Flat", theirs, seconds, recall)

    def duplicates(self) -> None:
        step = len(self.rows) // FAISS_SLICE
        queries, least = self.rows[::step], 1 - MAX_DISTANCE
        seconds, (ends, cosines, ids) = timed(
            lambda: self.flat.range_search(queries, least - ROUNDING)
        )
        # A pair on the very edge may count or not.
        loose, strict = (
            np.minimum.reduceat(np.where(is_near, ids, len(self.rows)), ends[:-1].astype(int))
            for is_near in (cosines > -1, cosines > least + ROUNDING)
        )
        for wanted in (1.0, 0.99):
            rows = near_duplicates(
                self.spark.table("lake"), "features", "id", MAX_DISTANCE, recall=wanted
            )
            least_ids = rows.selectExpr("id", "coalesce(duplicate_of, id)")
            ours, found = timed(partial(self._collect, least_ids))
            found = found[found[:, 0].argsort(), 1][::step]
            is_copy = strict < np.arange(0, len(self.rows), step)
            recall = float(np.mean((found <= strict)[is_copy]))
            require(bool((found >= loose).all()), "a row has a duplicate that is too far away")
            require(
                recall == 1 or (wanted < 1 and recall >= wanted - 3 * SLICE_ERROR),
                f"the recall is only {recall}",
            )
            name = "`near_duplicates`" + ("" if wanted == 1 else f", {wanted}")
            self._add(name, "faiss, flat", seconds * step, ours, recall)

    def _add(self, join: str, peer: str, theirs: float, ours: float, recall: float) -> None:
        shown = f"{theirs:,.0f}" if theirs >= 100 else theirs
        ratio = f"{theirs / ours:,.0f}x" if theirs >= 100 * ours else times(theirs / ours)
        self.table.add(join, peer, shown, ours, ratio, recall)

    def _collect(self, rows: DataFrame) -> Matrix:
        with tempfile.TemporaryDirectory() as out:
            rows.toDF("a", "b").write.mode("overwrite").parquet(out)
            return np.column_stack(pq.read_table(out).columns)

    def _recall(self, pairs: Matrix, queries: int = QUERIES) -> float:
        """Return the share of the slice's pairs that are as near as their true n-th neighbour."""
        left, right = pairs[pairs[:, 0] < FAISS_SLICE].T
        cosines = np.einsum("ij,ij->i", self.rows[left], self.rows[right])
        wanted = N * min(queries, FAISS_SLICE)
        return float(np.sum(cosines >= self.cosines[left, -1] - ROUNDING) / wanted)

    def _nearest(self, left: str, recall: float) -> tuple[float, float]:
        sides = self.spark.table(left).alias("l"), self.spark.table("lake").alias("r")
        joined = nearest_join(*sides, "features", "features", N, "cosine", recall)
        seconds, found = timed(lambda: self._collect(joined.select("l.id", "r.id")))
        return seconds, self._recall(found)

    def _sql(self, left: str, right: str, is_ours: bool) -> tuple[float, Matrix]:
        self.spark.conf.set("spark.firesteel.neighbors.enabled", is_ours)
        ranking = "SIMILARITY vector_cosine_similarity(l.features, r.features)"
        query = f"SELECT l.id, r.id FROM {left} l JOIN {right} r EXACT NEAREST {N} BY {ranking}"
        return timed(lambda: self._collect(self.spark.sql(query)))

    def _beside_spark(self, left: str, right: str) -> tuple[float, float]:
        (theirs, expected), (ours, found) = (self._sql(left, right, it) for it in (False, True))
        # Copies tie, so the pairs are compared by their cosines.
        cosines = [
            np.sort(np.einsum("ij,ij->i", *self.rows[pairs.T])) for pairs in (expected, found)
        ]
        require(np.allclose(cosines[0], cosines[1], atol=ROUNDING), "Spark found other neighbours")
        return theirs, ours

    def _inverted_file(self, cells: int) -> float:
        """Time the index with the fewest probes that reach the recall. Finding those is free."""
        index: Any = faiss.index_factory(
            self.rows.shape[1], f"IVF{cells},Flat", self.flat.metric_type
        )
        index.cp.max_points_per_centroid, index.cp.min_points_per_centroid = 32, 1
        building, _ = timed(lambda: (index.train(self.rows), index.add(self.rows)))
        order = index.quantizer.search(self.rows[:FAISS_SLICE], cells)[1]
        wanted = index.quantizer.assign(self.rows[self.ids.ravel()], 1).reshape(-1, N)
        ranks = np.take_along_axis(order.argsort(axis=1), wanted, axis=1)
        index.nprobe = int(np.quantile(ranks, 0.95)) + 1
        seconds, (cosines, _) = timed(lambda: index.search(self.rows[:IVF_SLICE], N))
        recall = np.mean(cosines >= self.cosines[:IVF_SLICE, -1:] - ROUNDING)
        require(recall >= 0.95 - 4 * SLICE_ERROR, f"faiss's recall is only {recall}")
        return building + seconds * len(self.rows) / IVF_SLICE


def measure(data: Path) -> Table:
    with tempfile.TemporaryDirectory() as scratch:
        joins = Joins(data, Path(scratch))
        joins.nearest()
        joins.nearest_by()
        joins.approximate()
        joins.duplicates()
    return joins.table
