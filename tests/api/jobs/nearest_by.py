"""Runs `NEAREST BY` with Firesteel on and off. The job knows only that setting."""

from pyspark.sql import SparkSession, is_remote
from pyspark.sql import functions as sql


def check(spark):
    vector = sql.expr("transform(sequence(1, 8), at -> float(sin(id * at + id * id)))").alias("v")
    left = spark.range(20).select("id", vector).alias("l")
    right = spark.range(300).select("id", vector).alias("r")

    def joined(ranking, direction):
        found = left.nearestByJoin(right, sql.expr(ranking), 3, "exact", direction)
        return found.selectExpr("l.id", "r.id")

    def rows(is_on):
        spark.conf.set("spark.firesteel.neighbors.enabled", is_on)
        ours = joined("vector_l2_distance(l.v, r.v)", "distance")
        # One query has a join for Firesteel and another that only Spark can run.
        both = ours.union(joined("r.id - l.id", "similarity"))
        plan = both._explain_string() if is_remote() else both._jdf.queryExecution().toString()
        assert ("FiresteelJoin" in plan) == is_on
        return sorted(both.collect())

    assert rows(True) == rows(False)


if __name__ == "__main__":
    check(SparkSession.builder.getOrCreate())
