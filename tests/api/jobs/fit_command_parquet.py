"""Tests that the command reads all of a Parquet table as other programs do, or says why not."""

import uuid
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from commands import absolute, case, centres, fit, fit_by_default, predict, read, save_parquet, soak
from pyspark.ml import PipelineModel
from pyspark.ml.functions import array_to_vector

pytest_plugins = ["commands"]
pytestmark = pytest.mark.usefixtures("in_own_folder")

X = {"x": [0.0, 1.0, 10.0, 11.0]}
TIMES = [datetime(9999, 12, 31), datetime(1, 1, 1), datetime(1582, 10, 10, 1, 2, 3, 456789), None]


def test_every_file_and_column_is_read_and_the_cells_come_back_the_same():
    columns = {
        **X,
        "zoned": pa.array(TIMES, pa.timestamp("us", "UTC")),
        "local": pa.array(TIMES, pa.timestamp("us")),
        "day": [date(1, 1, 1), date(1582, 10, 10), date(9999, 12, 31), None],
        "nested": [{"days": [date(1, 1, 1)], "price": Decimal("0.10")}] * 4,
    }
    save_parquet("in/a.parquet", {"x": [0.5]})
    save_parquet("in/b [1] %.parquet", columns, use_dictionary=False, use_byte_stream_split=["x"])
    assert (fit_by_default("--columns", "x", source="in"), centres()) == (0, [[0.5], [10.5]])
    written = pq.read_table("in-kmeans/assignments").drop_columns("prediction").sort_by("x")
    expected = pa.concat_tables(map(pq.read_table, Path("in").iterdir()), promote_options="default")
    assert written.to_pylist() == expected.sort_by("x").to_pylist()


@soak
@pytest.mark.parametrize("is_int96", [False, True])
def test_predict_writes_times_as_they_came(is_int96):
    times = [datetime(1700, 1, 1, 1, 2, 3, 456789)] * 4
    save_parquet("in.parquet", {**X, "at": times}, use_deprecated_int96_timestamps=is_int96)
    assert fit_by_default(source="in.parquet") == 0
    assert predict(source="in.parquet", output="out.parquet") == 0
    assert pq.read_table("out.parquet")["at"] == pq.read_table("in.parquet")["at"]
    assert predict(source="in.parquet") == 0
    assert ".456789" in read("out.csv")[1][1]


@pytest.mark.parametrize(
    ("second", "shown"),
    [
        case({"age": [2.0]}, "'age' (double)", name="spelling", quick=True),
        case({"Age ": [2.0]}, "'Age ' (double)", name="space"),
        case({"Age": ["2"]}, "'Age' (string)", name="type"),
    ],
)
def test_files_that_disagree_on_a_column_are_named(second, shown, capsys):
    save_parquet("in/a.parquet", {"Age": [1.0]})
    save_parquet("in/b.parquet", second)
    assert fit_by_default(source="in") == 1
    errors = capsys.readouterr().err
    assert "a.parquet has the column 'Age' (double)" in errors
    assert f"b.parquet has {shown}" in errors


@pytest.mark.parametrize(
    ("cells", "advice"),
    [
        case([np.zeros(2, np.float16)], "Save it as float32", name="halves", quick=True),
        case(np.zeros(1, np.float16), "Save it as float32", name="half"),
        case(pa.array([uuid.uuid4().bytes], pa.uuid()), "Save it as text", name="uuid", quick=True),
        case([time(1, 2)], "Save it as text", name="time"),
        case(pa.array([1], pa.timestamp("ns")), 'coerce_timestamps="us"', name="nanoseconds"),
    ],
)
def test_a_column_that_spark_cannot_read_is_named(cells, advice, capsys):
    save_parquet("in/a.parquet", X)
    save_parquet("in/b.parquet", {"fine": [{"a": [1], "b": 2}], "odd": cells, "x": [1.0]})
    assert fit_by_default(source="in") == 1
    errors = capsys.readouterr().err
    assert "column 'odd' of " in errors and "b.parquet" in errors and advice in errors


def test_a_file_that_spark_would_skip_is_named(capsys):
    save_parquet("in/a.parquet", X)
    save_parquet("in/2024/b.parquet", {"x": ["text"]})
    assert fit_by_default(source="in") == 1
    assert "2024/b.parquet, whose folder is no partition" in capsys.readouterr().err


@soak
def test_split_integers_are_read_or_named_whatever_lies_beside_them(session, capsys):
    Path("run-12:00.log").touch()
    split = {"use_dictionary": False, "use_byte_stream_split": ["n"]}
    save_parquet("in.parquet", {"x": [0.0, 1.0], "n": [0, 9]}, **split)
    if session.version.startswith("3."):
        assert fit(source="in.parquet") == 1
        assert "Save column 'n' of " in capsys.readouterr().err
    else:
        assert (fit(source="in.parquet"), centres()) == (0, [[0, 0], [1, 9]])


@soak
def test_the_keys_of_a_csv_folder_keep_their_zeros():
    for key, x in [("01234", 0), ("99999", 9)]:
        Path(f"in/zip={key}").mkdir(parents=True)
        Path(f"in/zip={key}/a.csv").write_text(f"x\n{x}\n")
    assert fit("--columns", "x", source="in") == 0
    written = "".join(part.read_text() for part in Path("in-kmeans/assignments").glob("*.csv"))
    assert "0,01234," in written


@soak
def test_one_file_of_old_style_times_does_not_spoil_anothers_far_times():
    far = datetime(9999, 12, 31, tzinfo=UTC)
    old = {"use_deprecated_int96_timestamps": True}
    save_parquet("in/a.parquet", {"x": [0.0], "until": [datetime(2020, 1, 1, tzinfo=UTC)]}, **old)
    save_parquet("in/b.parquet", {"x": [9.0], "until": [far]})
    assert fit(source="in") == 0
    assert far in pq.read_table("in-kmeans/assignments")["until"].to_pylist()


def test_a_file_that_was_cut_short_is_named(capsys):
    save_parquet("in/a.parquet", X)
    Path("in/b.parquet").write_bytes(Path("in/a.parquet").read_bytes()[:-20])
    assert fit_by_default(source="in") == 1
    assert "b.parquet is not a whole Parquet file" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("kind", "log", "data"),
    [
        ("Delta Lake", "_delta_log/0.json", "year=1/a.parquet"),
        ("Iceberg", "metadata/00001-1f.metadata.json", "data/year=1/a.parquet"),
        ("Hudi", ".hoodie/hoodie.properties", "year=1/a.parquet"),
    ],
)
def test_a_table_whose_files_hold_deleted_rows_is_refused(kind, log, data, capsys):
    save_parquet(file := Path("lake/n=1", data), X)
    Path("lake/n=1", log).parent.mkdir()
    Path("lake/n=1", log).write_text("{}")
    wildcards = f"file:{absolute(file.parent.parent)}/*/*.parquet"
    Path("link").symlink_to(file.parent)
    for source in (file, *file.parents[:-1], wildcards, "link"):
        assert fit_by_default("--output", "out", source=str(source)) == 1
        assert f"in the format of {kind}" in capsys.readouterr().err


@soak
def test_rows_without_a_whole_embedding_can_be_dropped(session, capsys):
    arrays = [[0, 0], [1, 1], None, [10, None], [10, 10], [np.nan, 0], [11, 11]]
    save_parquet("in.parquet", {"v": pa.array(arrays, pa.list_(pa.float32()))})
    assert fit_by_default(source="in.parquet") == 1
    assert "in row 3 of in.parquet. Pass --missing drop" in capsys.readouterr().err
    assert fit_by_default("--missing", "drop", source="in.parquet") == 0
    assert centres() == [[0.5, 0.5], [10.5, 10.5]]
    written = pq.read_table("in-kmeans/assignments")
    assert written["prediction"].is_valid().to_pylist() == [1, 1, 0, 0, 1, 0, 1]
    assert written["v"][3].as_py() == [10, None]
    rows = session.read.parquet(absolute("in.parquet"))
    assert PipelineModel.load(absolute("in-kmeans/pipeline")).transform(rows).count() == 4


@soak
def test_predict_can_drop_the_rows_without_a_vector(session):
    rows = session.sql("from values (array(1d)), (array(9d)) t(v) select *")
    rows = rows.select(array_to_vector("v").alias("v")).coalesce(1)
    rows.write.parquet(absolute("in"))
    rows.selectExpr("if(monotonically_increasing_id() = 0, v, null) v").write.parquet(
        absolute("new")
    )
    assert fit(source="in") == 0
    assert predict("--missing", "drop", source="new", output="out") == 0
    assert pq.read_table("out")["prediction"].is_valid().to_pylist() == [True, False]
