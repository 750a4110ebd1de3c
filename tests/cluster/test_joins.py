"""Tests the joins by distance on executor processes."""

import pytest
from scenes import tens

from harness import Driver, eventually
from harness.problems import session_with

pytestmark = pytest.mark.soak


def test_a_join_outlives_an_executor_that_holds_its_shuffles(driver, new_gate):
    gate, victim = new_gate(), driver.executors[0]

    def join(spark):
        from firesteel.ml.neighbors import nearest_join

        session = session_with(spark, (("neighbors.blockSize", "1m"),))
        rows = tens(session, 6000, 40)
        pairs = nearest_join(rows.alias("l"), rows.alias("r"), "v", "v", 2, recall=0.9)
        # The tasks that join the wide rows back wait here, at their first row.
        held = pairs.where(gate.condition)
        return sorted(map(tuple, held.selectExpr("l.id", "r.id", "r.v[0] - l.v[0]").collect()))

    future = driver.submit(join)
    gate.wait_for(4)
    victim.kill()
    eventually(lambda: len(set(driver.executors) - {victim}) == 2, "the victim's replacement")
    gate.open()
    # Of the two rows that are 1 away, the lesser id wins.
    steps = [(row, step) for row in range(6000) for step in (0, -1 if row % 10 else 1)]
    assert future.result() == sorted((row, row + step, step) for row, step in steps)


def test_both_sides_may_be_larger_than_the_heap(cluster):
    def count(spark):
        from firesteel.ml.neighbors import near_duplicates

        found = near_duplicates(tens(spark, 300_000, 512), "v", "id", 20, "euclidean")
        return found.where("coalesce(duplicate_of, id) = id div 10 * 10").count()

    conf = {"spark.executor.memory": "512m", "spark.firesteel.memory": "24m"}
    with Driver(cluster, executors=1, cores=2, conf=conf) as driver:
        assert driver.submit(count).result(600) == 300_000
