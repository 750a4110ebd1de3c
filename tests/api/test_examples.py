"""Runs the examples and the templates as their own instructions say."""

import re

import pytest

from api.builds import ROOT, SPARK_3
from api.users import template


@pytest.mark.soak
def test_make_example_clusters_pixels_over_ucx_at_stocks_cost():
    output = SPARK_3.run("make", "--assume-old=jar", "example", "COLOURS=12", MAKEFLAGS="")
    assert re.search(r"rows=546560 .*exchange=ucx transport=\w+/\S+ ranks=2 ", output)
    rows = re.findall(
        r"^(Firesteel|MLlib)(?: +[\d.,]+){4} +([\d.]+) +([\d.]+)$", output, re.MULTILINE
    )
    answers = {side: (float(cost), float(silhouette)) for side, cost, silhouette in rows}
    assert answers["Firesteel"][0] == pytest.approx(answers["MLlib"][0], rel=1e-4)
    assert answers["Firesteel"][1] == pytest.approx(answers["MLlib"][1], abs=1e-3)


def test_topics_with_the_templates(tmp_path):
    whole = "".join(template(name, SPARK_3) for name in ("minimal", "unchanged-jobs", "strict"))
    # The templates for other clusters cannot run here, but their Firesteel settings can be checked.
    every = "".join(path.read_text() for path in sorted(ROOT.glob("conf-templates/*.conf")))
    ours = re.findall(r"^spark\.firesteel.*\n", every, re.MULTILINE)
    defaults = tmp_path / "spark-defaults.conf"
    defaults.write_text("".join(ours) + whole)
    text = tmp_path / "lines.txt"
    text.write_text("rain and wind\nwind, rain\n\nthe\nflint and steel\nsteel flint\nflint steel\n")

    job = ROOT / "spark-examples/python/topics.py"
    output = SPARK_3.submit("--properties-file", defaults, job, text, "2")
    assert "Firesteel k-means: rows=5 " in output
    assert "no such setting" not in output
    assert re.search(r"\| +2\| +rain and wind\|", output)
    assert re.search(r"\| +3\|flint and steel\|", output)
