"""Tests that `--overwrite` replaces the command's own earlier results, and nothing else."""

from pathlib import Path

import pytest
from commands import centres, contents, fit, predict, read, soak, write

pytest_plugins = ["commands"]
pytestmark = pytest.mark.usefixtures("in_own_folder")


@pytest.fixture(autouse=True)
def table(in_own_folder):
    write([["x"], [1], [9]])


def assert_spared(capsys, name, command, *options, **places):
    before = contents()
    assert command("--overwrite", *options, **places) == 1
    assert f"{name} is not known as a result of this command" in capsys.readouterr().err
    assert contents() == before


@pytest.mark.parametrize(
    "name",
    [
        *("model/weights.bin", "model/data/part-00000", "assignments/part-00000-a.csv"),
        *("assignments", "pipeline/run.py", "report.html", "centers.csv", "columns.json"),
    ],
)
def test_fit_spares_what_only_has_the_name_of_a_result(name, capsys):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("{}")
    assert_spared(capsys, name, fit, "--output", ".")


def test_fit_spares_a_folder_of_links_that_lead_nowhere(capsys):
    Path("model").mkdir()
    Path("model/weights.bin").symlink_to("not-fetched")
    assert_spared(capsys, "model", fit, "--output", ".")
    assert Path("model/weights.bin").is_symlink()


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out", "out/part-00000-a.csv"])
def test_predict_spares_a_table_that_it_did_not_write(name, capsys):
    Path(name).parent.mkdir(exist_ok=True)
    write([["x", "prediction"], [1, 0]], name)
    assert_spared(capsys, name, predict, source="in.csv", output=name.partition("/")[0])


@soak
def test_results_are_replaced_until_the_user_has_added_to_them(capsys):
    assert fit() == 0
    write([["x"], [2], [8]])
    assert (fit("--overwrite"), centres()) == (0, [[2], [8]])
    for output in ("out.csv", "out"):
        assert predict(source="in.csv", output=output) == 0
        assert predict("--overwrite", "--add-distance", source="in.csv", output=output) == 0
        assert read(output)[0] == ["x", "prediction", "distance"]
    assert_spared(capsys, "centers.csv", predict, source="in.csv", output="in-kmeans/centers.csv")
    assert_spared(capsys, "", predict, source="in.csv", output="in-kmeans/model")

    write([[*row, "note"] for row in read("out.csv")], "out.csv")
    assert_spared(capsys, "out.csv", predict, source="in.csv")
    Path("in-kmeans/assignments/part-00009-mine.csv").write_text("x\n")
    assert_spared(capsys, "part-00009-mine.csv", fit)


@soak
def test_a_fits_folder_without_a_receipt_is_known_by_its_columns(capsys):
    assert fit() == 0
    Path("in-kmeans/.firesteel").unlink()
    Path("in-kmeans/model/notes.txt").touch()
    assert_spared(capsys, "notes.txt", fit)
    Path("in-kmeans/model/notes.txt").unlink()
    assert fit("--overwrite") == 0
