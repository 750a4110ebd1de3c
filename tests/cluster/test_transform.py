"""Tests `transform` on executor processes."""

from harness import Problem
from harness.problems import session_with


def test_executors_predict_natively_as_stock_does_and_free_their_searches(driver):
    problem = Problem(rows=10_000, columns=8, k=50, iterations=1)

    def predict(spark):
        from firesteel.ml.clustering import KMeans

        session = session_with(spark, (("predict.enabled", "true"),))
        model = KMeans(k=problem.k, maxIter=1).fit(problem.dataset(session))
        ours = model.transform(problem.dataset(session)).select("prediction")
        stock = model.transform(problem.dataset(spark)).select("prediction")
        is_same = ours.collect() == stock.collect()
        operator = ours._jdf.queryExecution().executedPlan().child().child().child()
        return is_same, operator.metrics().apply("numNativeRows").value()

    assert driver.call(predict) == (True, problem.rows)
