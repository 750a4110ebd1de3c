"""Tests the way from a raw table to scored rows: preparing, `--auto`, the report and `predict`."""

import html
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import absolute, case, centres, fit, fit_by_default, predict, read, soak, write
from pyspark.ml import PipelineModel
from pyspark.sql import functions as sql
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score

pytest_plugins = ["commands"]
pytestmark = pytest.mark.usefixtures("in_own_folder")

# SQLTransformer replaces ${...} and __THIS__, and the rest is special to SQL, HTML or spreadsheets.
NAME = "=<i>${env:HOME}`.__THIS__"
KIND = "<script>'\\"
SHOPS = [
    ["shop", NAME, "staff", "kind"],
    ["a", 1000, 1, KIND],
    ["b", 3000, "?", KIND],
    ["c", 2000, 3, KIND],
    ["d", 9000, 20, "mall"],
    ["e", "", 22, "mall"],
    ["f", 8000, 24, ""],
]
MARKS = ["--missing-marks", "?"]
KINDS = ["--categorical", "kind"]


def members(count=600):
    """Makes three groups, hidden by an identifier, unequal scales, gaps and outliers."""
    random = np.random.default_rng(1)
    group = random.choice(3, count, p=[0.5, 0.3, 0.2])
    table = pd.DataFrame(
        {
            "card": 70_000 + random.permutation(count),
            "town": random.choice(["NA", "Ulm", "Pau"], count),
            "plan": np.array(["day", "night", "day"])[group],
            "paid": (np.array([20, 200, 4000])[group] * random.lognormal(0, 0.3, count)).round(2),
            "share": random.normal(np.array([0.2, 0.8, 0.5])[group], 0.05).round(3),
            "age": random.normal(np.array([25, 40, 65])[group], 4).round().astype(int).astype(str),
        }
    )
    table.loc[::20, "age"] = "n/a"
    table.loc[1::50, "paid"] = np.nan
    table.loc[[7, 8], "share"] = [900, 700]
    table.to_csv("in.csv", index=False)
    return table, group


def labels(path="in-kmeans/assignments", column="prediction"):
    header, *rows = read(path)
    return [row[header.index(column)] for row in rows]


def centres_in_units():
    header, *rows = read("in-kmeans/centers.csv")
    return header, sorted([*map(float, row[2:])] for row in rows)


def page_text():
    body = Path("in-kmeans/report.html").read_text().partition("</style>")[2]
    return html.unescape(re.sub(r"(<[^>]*>|\s)+", " ", body))


def table_in_report(kind):
    page = Path("in-kmeans/report.html").read_text()
    rows = re.search(rf'(?s)<table class="{kind}">(.*?)</table>', page)[1].splitlines()
    head, *body = ([*re.findall(r">([^<]+)</t[dh]>", row)] for row in rows)
    return pd.DataFrame(body, columns=head).set_index("Cluster")


def assert_that_the_heat_map_has_the_centres():
    heat, centers = table_in_report("heat"), table_in_report("striped").drop(columns="Rows").T
    heat = heat.rename(index=lambda name: name.replace(": ", "=")).loc[centers.index]
    shown = (each[centers.columns].replace("[,%]", "", regex=True) for each in (heat, centers))
    assert np.allclose(*(each.astype(float) for each in shown), rtol=0.01)


def pasted(output):
    return shlex.split(re.search("In place of --auto, you can pass: (.*)", output)[1])


def test_auto_finds_the_planted_groups_and_predict_scores_a_new_file(capsys):
    table, group = members()
    assert fit_by_default("--add-distance", k="2-4") == 0
    output, errors = capsys.readouterr()
    assert adjusted_rand_score(group, labels()) > 0.95 and errors == ""
    chosen = "--exclude card --categorical plan --missing impute --missing-marks n/a --log paid"
    assert chosen in " ".join(pasted(output))
    assert "Missing values: paid (12), age (30)" in output and "are well separated" in output
    for cluster, size in pd.Series(labels()).value_counts().items():
        assert re.search(rf"^ +{cluster} +{size} +[\d.]+%  \w", output, re.MULTILINE)

    page = page_text()
    order = ["600 rows in 3 clusters", "What sets them apart", "Where the rows lie", "How the fit"]
    assert sorted(order, key=page.index) == order
    assert "plan: night" in page and not re.search(r"\de[-+]\d", page)
    assert Path("in-kmeans/report.html").read_text().count("<circle") == 600
    assert_that_the_heat_map_has_the_centres()

    new = table[["age", "share", "paid", "plan"]].head(30).assign(prediction="old")
    new = new.rename(columns={"age": "AGE"})
    new.loc[29, "plan"] = "dawn"
    new.to_csv("new.csv", index=False, sep=";")
    assert predict("--add-distance", "--decimal", ".") == 0
    output, errors = capsys.readouterr()
    assert "such as 'dawn', in 1 row" in errors and "Rows scored: 30\n" in output
    scored = pd.read_csv("out.csv", sep=";", dtype=str)
    assert list(scored.columns) == [*new.columns, "prediction_", "distance"]
    assert list(scored.prediction_) == labels()[:30]
    assert list(scored.distance[:29]) == labels(column="distance")[:29]

    new.rename(columns={"paid": "payd"}).to_csv("new.csv", index=False)
    assert predict("--overwrite") == 1
    assert (
        "new.csv lacks a feature of the fit. There is no column 'paid'." in capsys.readouterr().err
    )
    assert len(read("out.csv")) == 31


@soak
def test_a_mark_among_the_numbers_is_still_a_category_elsewhere(capsys):
    table, group = members()
    table = table.assign(plan=np.array(["NA", "EU", "NA"])[group]).replace({"n/a": "NA"})
    table.to_csv("in.csv", index=False)
    assert fit("--auto", k="3") == 0
    assert "--missing-marks NA --no-marks-in plan" in " ".join(pasted(capsys.readouterr().out))
    assert "plan=NA" in centres_in_units()[0]


@soak
def test_a_long_tail_does_not_set_the_heat_map_against_the_centres():
    draw, group = np.random.default_rng(1), np.arange(400) % 2
    tail = draw.lognormal(np.array([-2, -1.7])[group], np.array([2, 0.1])[group])
    assert tail[::2].mean() > tail[1::2].mean()
    table = pd.DataFrame({"x": 100 * group, "tail": tail, "kind": np.array(["a", "b"])[group]})
    table.loc[:99, ["tail", "kind"]] = None
    table.to_csv("in.csv", index=False)
    assert fit("--log", "tail", "--missing", "impute", *KINDS) == 0
    assert_that_the_heat_map_has_the_centres()


@soak
def test_one_blob_that_is_cut_in_two_is_called_that(capsys):
    write([["x", "y"], *np.random.default_rng(1).normal(size=(1000, 2))])
    assert fit_by_default() == 0
    assert "are not separated" in capsys.readouterr().out and "are not separated" in page_text()


@pytest.mark.parametrize(
    ("options", "features"),
    [
        case([], "x, y", name="none"),
        case(["--restarts", "2"], "x, y", name="training"),
        case(["--auto", "--clip"], "x, y", name="both"),
        case(["--no-auto"], "id, x, y, date", name="off"),
        case(["--scale", "none"], "id, x, y, date", name="scale"),
        case(["--exclude", "y"], "id, x, date", name="exclude"),
        case(["--columns", "id"], "id", name="columns"),
    ],
)
def test_auto_is_the_default_until_an_option_prepares_the_columns(options, features, capsys):
    rows = ([n, n % 2 * 9 + n / 99, n % 2 + n / 77, 20221101 + n % 9] for n in range(40))
    write([["id", "x", "y", "date"], *rows])
    assert fit_by_default(*options) == 0
    output = capsys.readouterr().out
    assert f"Features: {features}\n" in output
    assert ("In place of --auto" in output) == (features == "x, y")


@soak
@pytest.mark.parametrize("options", [["--missing", "impute"], ["--missing", "drop"], []])
def test_the_saved_pipeline_refuses_text_that_is_no_number(options, session):
    write([["fee"], [1], [2], ["9,000"]])
    assert fit(*options, "--thousands", ",", "--missing-marks", "?") == 0
    pipeline = PipelineModel.load(absolute("in-kmeans/pipeline"))

    def features(*cells):
        table = session.range(1).select(sql.explode(sql.lit(list(cells))).alias("fee"))
        return [row.features[0] for row in pipeline.transform(table).collect()]

    assert features(" 1,200 ") == [1200]
    if options:
        assert features("?", "", None, "7") == [2, 2, 2, 7][0 if "impute" in options else 3 :]
    for cell in ("$1,200", "12%", "1,2", "5d"):
        with pytest.raises(Exception, match=f"'fee' has text .* number: {re.escape(cell)}"):
            features(cell)


@soak
def test_a_header_with_some_numbers_among_its_names_gets_a_warning(capsys):
    write([["games", "3P"], [1, 1], [9, 9]])
    assert (fit(), centres()) == (0, [[1, 1], [9, 9]])
    assert "numbers such as '3P'. Pass --header no" in capsys.readouterr().err


@soak
def test_distances_are_written_with_the_files_decimal_mark():
    write([["x"], ["1,5"], ["2,5"], ["9"]], delimiter=";")
    assert fit("--delimiter", ";", "--decimal", ",", "--add-distance") == 0
    assert [row[2] for row in read("in-kmeans/assignments", delimiter=";")[1:3]] == ["0,5"] * 2


@soak
def test_autos_options_can_be_pasted_back(capsys):
    members()
    assert fit("--auto", "--scale", "minmax", k="2-4") == 0
    options = pasted(capsys.readouterr().out)
    assert "--scale" not in options
    assert fit(*options, "--scale", "minmax", "--output", "again", k="2-4") == 0
    assert centres("again") == centres()


@soak
@pytest.mark.parametrize(
    ("load", "k", "least"),
    [(datasets.load_wine, "2-6", 0.8), (datasets.load_breast_cancer, "2-6", 0.6)],
)
def test_auto_finds_the_classes_of_scikit_learns_tables(load, k, least):
    table, classes = load(return_X_y=True, as_frame=True)
    table.to_csv("in.csv")
    assert fit("--auto", k=k) == 0
    assert adjusted_rand_score(classes, labels()) > least


def test_advice_that_would_turn_the_default_off_says_so(capsys):
    write([["x", "y"], *([n % 2 * 9 + n / 99, n % 2 + n / 77] for n in range(40)), ["1..2", 1]])
    assert fit_by_default() == 1
    assert capsys.readouterr().err.endswith("Add --auto too, or that option turns it off.\n")
    assert fit() == 1
    assert "--auto" not in capsys.readouterr().err
    write([["--log", "--log"], [1, 2], [3, 4]])
    assert fit_by_default() == 1
    assert capsys.readouterr().err.endswith("if the first row is data.\n")


@soak
def test_without_auto_what_spoils_a_fit_gets_a_warning(capsys):
    members()[0].to_csv("in.csv", index=False)
    assert fit("--missing", "drop", "--missing-marks", "n/a", "--max-iter", "1") == 0
    errors = capsys.readouterr().err
    assert "'card' looks like an identifier. Pass --exclude card, or add --auto" in errors
    assert "stopped at its limit of 1 iteration" in errors
    assert "stopped at its limit of 1 iteration" in page_text()

    assert fit("--columns", "share", "--overwrite", k="2-3") == 0
    assert "Add --auto, which clips outliers" in capsys.readouterr().err


@soak
@pytest.mark.parametrize("scale", ["none", "standard", "minmax"])
def test_the_centres_are_in_the_tables_units_and_the_pipeline_is_stock(scale, session):
    write(SHOPS)
    assert fit("--scale", scale, "--missing", "impute", *MARKS, *KINDS, "--add-distance") == 0
    cells = [
        [1000, 1, 1, 0],
        [3000, 20, 1, 0],
        [2000, 3, 1, 0],
        [9000, 20, 0, 1],
        [3000, 22, 0, 1],
        [8000, 24, 0, 0],
    ]
    cells, clusters = np.array(cells, float), np.array(labels())
    header, found = centres_in_units()
    assert header == ["cluster", "rows", f"'{NAME}", "staff", f"kind={KIND}", "kind=mall"]
    means = {each: cells[clusters == each].mean(axis=0) for each in "01"}
    assert np.allclose(found, sorted(map(list, means.values())))
    units = {"none": 1, "standard": cells.std(axis=0, ddof=1), "minmax": np.ptp(cells, axis=0)}[
        scale
    ]
    units = np.where([True, True, False, False], units, 1)
    distances = [
        np.linalg.norm((row - means[each]) / units)
        for row, each in zip(cells, clusters, strict=True)
    ]
    assert np.allclose(np.array(labels(column="distance"), float), distances)

    page = Path("in-kmeans/report.html").read_text()
    assert "<script" not in page and "<i>" not in page and f"kind: {KIND}" in page_text()
    saved = "".join(
        part.read_text() for part in Path("in-kmeans/pipeline").rglob("metadata/part-*")
    )
    assert "firesteel" not in saved
    pipeline = PipelineModel.load(absolute("in-kmeans/pipeline"))
    for infer in (False, True):
        raw = session.read.csv(absolute("in.csv"), header=True, inferSchema=infer, escape='"')
        assert [str(row.prediction) for row in pipeline.transform(raw).collect()] == labels()


@soak
def test_a_dropped_row_keeps_its_place_and_gets_no_cluster(session, capsys):
    write(SHOPS)
    assert fit("--missing", "drop", *MARKS, *KINDS) == 0
    output = capsys.readouterr().out
    assert f"Missing values: {NAME} (1), staff (1), kind (1)\nDropped: 3 rows of 6" in output
    assert centres() == [[1500, 2, 1, 0], [9000, 20, 0, 1]]
    assert [bool(label) for label in labels()] == [True, False, True, True, False, False]
    raw = session.read.csv(absolute("in.csv"), header=True, escape='"')
    kept = PipelineModel.load(absolute("in-kmeans/pipeline")).transform(raw)
    assert [row.shop for row in kept.collect()] == ["a", "c", "d"]
    assert predict(source="in.csv", output="scored") == 0
    assert read("scored") == read("in-kmeans/assignments")


@soak
def test_a_logarithm_and_clipping_are_undone_in_the_centres():
    write([["x"], *([value] for value in [10] * 40 + [1000] * 40 + [1e30])])
    assert fit("--log", "x", "--clip", "--scale") == 0
    low, high = np.log1p([1, 100])
    clipped = (40 * high + high + (high - low) / 2) / 41
    assert np.allclose(centres_in_units()[1], [[10], [10 * np.expm1(clipped)]])


@soak
def test_with_the_cosine_the_centres_are_weighted_means():
    write([["x", "y", "w"], [10, 0, 1], [30, 0, 3], [0, 5, 1], [0, 7, 1]])
    assert fit("--distance", "cosine", "--weight-column", "w") == 0
    assert centres_in_units()[1] == [[0, 6], [25, 0]]


@soak
def test_the_report_lists_only_the_centres_that_exist():
    write([["x"], *([value] for value in [1e6, 5e6, 9e6] * 3)])
    assert fit("--seed", "77", k="6") == 0
    assert centres_in_units()[1] == [[1e6], [5e6], [9e6]]
    page = page_text()
    assert "9 rows in 3 clusters" in page and "only 3 centres for k = 6" in page
    assert "5,000,000" in page and not re.search(r" [345] 0 ", page)
    assert "Distance euclidean" in page and "Seed 77" in page


@soak
def test_parquet_has_nulls_nans_and_marks_and_a_csv_file_can_be_scored_by_it(session, capsys):
    rows = "(1d, 1, true), (double('nan'), 1, true), (3, -999, true), "
    rows += "(90, 2, false), (null, 2, null), (92, 2, false)"
    table = session.sql(f"from values {rows} t(x, grade, open) select *")
    table.coalesce(1).write.parquet(absolute("in"))
    options = ["--categorical", "grade", "open", "--missing-marks", "-999"]
    assert fit(*options, "--missing", "drop", source="in") == 0
    assert "Missing values: x (2), grade (1), open (1)" in capsys.readouterr().out
    header, found = centres_in_units()
    assert header[2:] == ["x", "grade=2", "grade=1", "open=false", "open=true"]
    assert found == [[1, 0, 1, 0, 1], [91, 1, 0, 1, 0]]
    write([["open", "grade", "x"], ["TRUE", "1.0", "1"], ["False", "2", "91"]], "new.csv")
    assert predict("--add-distance", output="out.parquet") == 0
    assert list(pd.read_parquet("out.parquet").distance) == [0, 0]
    assert capsys.readouterr().err == ""


@soak
def test_predict_knows_a_category_whose_accents_are_stored_apart(capsys):
    write([["a.b"], ["Caf\u00e9"], ["Bar"]])
    assert fit("--categorical", "a.b") == 0
    write([["a.b"], ["Cafe\u0301"]], "new.csv")
    assert predict("--add-distance") == 0
    assert read("out.csv")[1] == ["Cafe\u0301", labels()[0], "0.0"]
    assert capsys.readouterr().err == ""


@soak
def test_predict_finds_a_folder_of_any_name():
    name = "Shops, 2024 [\u00fc] 5%"
    write([["x"], [1], [9]], f"{name}.csv")
    assert fit("--scale", source=f"{name}.csv") == 0
    assert predict(fitted=f"{name}-kmeans", source=f"{name}.csv", output=f"{name}/out.csv") == 0
    assert read(f"{name}/out.csv") == read(f"{name}-kmeans/assignments")


@soak
def test_auto_takes_vectors_as_they_are_and_predict_scores_them(session, capsys):
    table = session.sql("from values (1, array(1f, 2f)), (2, array(5f, 6f)) t(n, v) select *")
    table.coalesce(1).write.parquet(absolute("in"))
    assert (fit("--auto", source="in"), centres()) == (0, [[1, 2], [5, 6]])
    assert predict(source="in", output="out") == 0
    assert pd.read_parquet("out").prediction.equals(
        pd.read_parquet("in-kmeans/assignments").prediction
    )
    assert fit("--columns", "v", "--scale", "--overwrite", source="in") == 1
    assert "clustered as they are" in capsys.readouterr().err


@soak
def test_predict_reads_numbers_as_the_fit_did_and_replaces_only_its_own_result(session, capsys):
    write([["x"], ["1,5"], ["2,5"], ["9.000"], ["9.002"]], delimiter=";")
    assert fit("--delimiter", ";", "--decimal", ",", "--thousands", ".") == 0
    raw = session.read.csv(absolute("in.csv"), header=True, sep=";")
    scored = PipelineModel.load(absolute("in-kmeans/pipeline")).transform(raw)
    assert [row.features for row in scored.collect()] == [[1.5], [2.5], [9000], [9002]]

    def refusal(*options, **places):
        assert predict(*options, **places) == 1
        return capsys.readouterr().err

    write([["n", "x"], ["a", "8.000"], ["b", ""], ["c", "3"]], "new.csv")
    assert "'x' is empty in data row 2 of new.csv" in refusal()
    assert predict("--missing", "drop") == 0
    _, (_, low), *_, (_, high) = read("in-kmeans/assignments", delimiter=";")
    assert labels("out.csv") == [high, "", low]
    assert "exists. Pass --overwrite" in refusal()
    assert "would replace the input" in refusal("--overwrite", output="new.csv")
    assert "would replace the input" in refusal("--overwrite", output=".")
    assert "is never replaced" in refusal("--overwrite", output="in-kmeans")
    assert "Name the folder that `firesteel fit` wrote" in refusal(fitted=".", output="other")
    shutil.rmtree("in-kmeans/pipeline")
    assert "run `firesteel fit` again" in refusal(output="other")
    left = {"in.csv", "in-kmeans", "new.csv", "out.csv", ".out.csv.firesteel"}
    assert {path.name for path in Path().iterdir()} == left


@pytest.mark.parametrize(
    ("text", "options", "advice"),
    [
        case(
            "x,y\n1,1\n2,2\n3,\n4,4\n",
            [],
            "Pass --missing drop or --missing impute",
            name="empty",
            quick=True,
        ),
        case("x,y\n1,a\n2,b\n", ["--columns", "x", "y"], "pass --categorical y", name="category"),
        case("x,y\n1,a\n2,7\n3,b\n", [], "pass --categorical y", name="mostly-text"),
        case("x\n?\n2\n3\n", [], "pass --missing-marks '?' with --missing drop", name="mark"),
        case(
            "x,y\n1,-9\n2,2\n", ["--missing-marks", "-9"], "'-9', a missing value", name="no-policy"
        ),
        case("x,y\n1,\n2,b\n", ["--categorical", "y"], "'y' is empty", name="empty-category"),
        case(
            "x,w\n1,\n2,1\n",
            ["--weight-column", "w", "--missing", "drop"],
            "needs a weight",
            name="weight",
        ),
        case("x,y\n1,\n,2\n", ["--missing", "drop"], "Every row lacks a value", name="all-dropped"),
        case(
            "x,y\n1,\n2,\n",
            ["--columns", "x", "y", "--missing", "impute"],
            "'y' has no value",
            name="none",
        ),
        case("x,years\n1,2\n", ["--exclude", "year"], "called 'years' here?", name="unknown"),
        case("x,y\n1,a\n", ["--log", "y"], "not among the numeric features", name="log"),
        case(
            "x\n" + "".join(f"n{n}\n" for n in range(1001)),
            ["--categorical", "x"],
            "too many",
            name="many",
        ),
        case("x\n(1.5)\n2\n(3)\n4\n", ["--auto"], "Make it a plain number", name="auto-brackets"),
        case('x,y\n1,"$1,200"\n2,$7\n3,$9\n', ["--auto"], "such as '$1,200'", name="auto-amounts"),
        case("x;y\n1,5;2\n2,5;3\n3,5;9\n", ["--auto"], '--decimal ","', name="auto-notation"),
        case(
            "x,y\na,1\nb,1\nc,1\n", ["--auto"], "finds no column to cluster by", name="auto-nothing"
        ),
    ],
)
def test_the_advice_fits_the_cause(text, options, advice, capsys):
    Path("in.csv").write_text(text)
    assert fit(*options) == 1
    errors = capsys.readouterr().err
    assert advice in errors and "--skip-footer" not in errors and "--header" not in errors
    assert not Path("in-kmeans").exists()


@soak
def test_notes_below_the_table_are_counted(capsys):
    Path("in.csv").write_text("n,x\na,1\nb,2\nSource: us,\nAll rights reserved,\n")
    assert fit() == 1
    assert "pass --skip-footer 2" in capsys.readouterr().err
    Path("in.csv").write_text("n,x,y\na,1,\nb,2,2\nSource: us,,\n")
    assert fit("--missing", "impute") == 0
    assert "no value in any feature, and still get a cluster: 1." in capsys.readouterr().err


@pytest.mark.parametrize(
    "algorithm", [case("bisecting", name="bisecting"), case("mixture", name="mixture")]
)
def test_another_algorithm_finds_the_groups_and_scores_a_new_file(capsys, algorithm):
    group = np.arange(300) % 2
    noise = np.random.default_rng(1).normal(size=(300, 2))
    write([["x", "y"], *(1000 + 20 * group[:, None] + noise)])
    folder, chosen = f"in-{algorithm}", ["--algorithm", algorithm]
    assert fit(*chosen, "--auto", "--scale", k="2-3") == 0
    assert "for k = 3." in capsys.readouterr().out
    assert "300 rows in 2 clusters" in Path(folder, "report.html").read_text()
    assert sorted(round(float(row[-1])) for row in read(f"{folder}/centers.csv")[1:]) == [
        1000,
        1020,
    ]

    assert predict(source="in.csv", fitted=folder) == 0
    header, *rows = read("out.csv")
    assert header[2:] == ["prediction", "probability"][: 1 + (algorithm == "mixture")]
    assert adjusted_rand_score(group, [row[2] for row in rows]) == 1
    assert predict("--add-distance", "--overwrite", source="in.csv", fitted=folder) == 1
    assert fit(*chosen, "--restarts", "2") == 1
    assert "cannot be used with --restarts" in capsys.readouterr().err


@soak
def test_a_tree_of_scaled_rows_keeps_a_constant_column():
    write([["x", "year"], *([x, 2024] for x in (1, 2, 11, 12))])
    assert fit("--algorithm", "bisecting", "--scale", k="2") == 0
    assert [float(row[-1]) for row in read("in-bisecting/centers.csv")[1:]] == [2024, 2024]
