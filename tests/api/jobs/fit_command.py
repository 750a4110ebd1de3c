"""Tests how `firesteel fit` reads and writes files, in one JVM. drop_in.py runs these tests."""

import csv
import gzip
import re
from pathlib import Path

import pytest
from commands import case, centres, fit, read, soak, write
from pyspark.ml.clustering import KMeansModel

pytest_plugins = ["commands"]
pytestmark = pytest.mark.usefixtures("in_own_folder")

HEADER = ["name", "<b>x.`y`</b>", "prediction"]
ROWS = [
    ['Zoë, "Z"', "1000.5", "-1"],
    ["b", "1002.5", "1"],
    ["c\nd", "9000", "2"],
    ["e", "9001", "4"],
]
CENTRES = [[1001.5, 0], [9000.5, 3]]


def save(rows=(HEADER, *ROWS), encoding="utf-8", name="in.csv", **dialect):
    write(rows, name, encoding, **dialect)


def changed(column, *cells):
    rows = zip(ROWS, cells, strict=True)
    return [HEADER, *([*row[:column], cell, *row[column + 1 :]] for row, cell in rows)]


def test_a_search_writes_a_model_assignments_and_a_report_and_never_overwrites(capsys):
    save([HEADER, ROWS[0], [], ["", "", ""], *ROWS[1:]], "utf-8-sig", quoting=csv.QUOTE_ALL)
    assert fit(k="2-3") == 0
    assert centres() == CENTRES
    output = capsys.readouterr().out
    assert "Rows clustered: 4\n" in output
    assert "spans lines: 1. The first is data row 4 of in.csv" in output
    header, *rows = read("in-kmeans/assignments")
    assert (header, [row[:3] for row in rows]) == ([*HEADER, "prediction_"], ROWS)
    assert rows[0][3] == rows[1][3] != rows[2][3] == rows[3][3]
    page = Path("in-kmeans/report.html").read_text()
    assert "<th>&lt;b&gt;x.`y`&lt;/b&gt;</th>" in page and HEADER[1] not in page
    assert re.findall(r'(?:src|href)="(\w+):', page) == ["data"]

    assert fit() == 1
    assert "model exists. Pass --overwrite" in capsys.readouterr().err
    assert fit("--overwrite", "--columns", "y") == 1
    assert "no column 'y'. The columns are 'name', " in capsys.readouterr().err
    assert fit("--overwrite", "--output", "in-kmeans", source="in-kmeans/assignments") == 1
    assert "would replace the input" in capsys.readouterr().err
    Path("link").symlink_to("in-kmeans")
    assert fit("--overwrite", "--output", "link", source="in-kmeans/assignments") == 1
    assert "would replace the input" in capsys.readouterr().err
    assert Path("in-kmeans/report.html").read_text() == page


def test_parquet_with_weights_replaces_only_its_own_results(session, capsys):
    rows = session.sql("from values (1, 1f, 'a', 1), (3, 5f, 'b', 3), (90, 0f, null, 1) select *")
    rows.toDF("a.b", "A.b ", "text", "w").coalesce(1).write.parquet(str(Path("in [1]").absolute()))
    Path("out").mkdir()
    Path("out/notes.txt").touch()
    assert fit("--weight-column", "w", "--output", "out", "--overwrite", source="in [1]") == 0
    assert centres("out") == [[2.5, 4], [90, 0]]
    written = session.read.parquet(str(Path("out/assignments").absolute()))
    assert written.columns == ["a.b", "A.b ", "text", "w", "prediction"]
    kept = {"model", "pipeline", "columns.json", "assignments", "centers.csv", "report.html"}
    assert {path.name for path in Path("out").iterdir()} == {*kept, ".firesteel", "notes.txt"}
    assert fit("--columns", "text", source="in [1]") == 1
    assert "Column 'text' holds string, not numbers" in capsys.readouterr().err


@soak
def test_parquet_with_arrays_and_nulls(session, capsys):
    rows = session.sql("from values (array(1f, 2f), 1), (array(5f, 6f), null) t(v, n) select *")
    rows.coalesce(1).write.parquet(str(Path("in").absolute()))
    for options, message in [([], "Choose with --columns"), (["--columns", "n"], "null in row 2")]:
        assert fit(*options, source="in") == 1
        assert message in capsys.readouterr().err
    assert fit("--columns", "v", source="in") == 0
    assert centres() == [[1, 2], [5, 6]]
    rows.selectExpr("array(1, n) as v").coalesce(1).write.parquet(str(Path("holed").absolute()))
    assert fit(source="holed") == 1
    assert "Column 'v' has a null, NaN or infinity in row 2" in capsys.readouterr().err


@soak
def test_a_folder_of_csv_files_needs_one_header(capsys):
    Path("in").mkdir()
    save([HEADER, *ROWS[:3]], name="in/1.csv")
    save([HEADER[::-1], ROWS[3][::-1]], name="in/2.csv")
    assert fit(source="in") == 1
    assert "The header of 2.csv is not" in capsys.readouterr().err
    save([HEADER, ROWS[3]], name="in/2.csv")
    assert (fit(source="in"), centres()) == (0, CENTRES)
    for number, rows in enumerate([ROWS[:3], ROWS[3:]], 1):
        save([HEADER, *rows, ["Total", "7", "7"]], name=f"in/{number}.csv")
    assert (fit("--skip-footer", "1", "--overwrite", source="in"), centres()) == (0, CENTRES)


@soak
@pytest.mark.parametrize(
    ("saved_as", "options"),
    [
        ({"lineterminator": "\n", "delimiter": "|"}, []),
        ({"lineterminator": "\r", "rows": changed(0, *"abcd")}, []),
        ({"rows": [["sep=", ""], HEADER, *ROWS], "delimiter": ":"}, []),
        ({"delimiter": ":", "name": "in"}, ["--delimiter", ":", "--format", "csv"]),
        ({"rows": [["", "2023", "2024"], *ROWS]}, ["--header", "yes", "--restarts", "2"]),
    ],
)
def test_other_dialects_give_the_same_model(saved_as, options):
    save(**saved_as)
    assert (fit(*options, source=saved_as.get("name", "in.csv")), centres()) == (0, CENTRES)


SPACES = ["--delimiter", " "]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        case("x,y\r\n0,1\n\r\n2,3\r\n8,7\n8,9", [], name="crlf-first", quick=True),
        case('\r\n \r\nx,y\n0,"1"\r\n2,3\n8,7\r\n8,9\r\n', [], name="lf-first"),
        case("\t\n  \nx,y\n0,1\n2,3\n8,7\n8,9\n", [], name="white-space-above"),
        case("\t\nx\ty\r\n0\t1\n2\t3\r\n8\t7\n8\t9\n", [], name="tabs-above"),
        case("\ufeff\r\nx,y\r\n0,1\r\n2,3\r\n8,7\r\n8,9\r\n", [], name="bom-above"),
        case(
            "\ufeff  0.0   1\n  2.0   3 \r\n    \n8.000   7\n    8   9\n",
            [*SPACES, "--header", "no"],
            name="aligned",
            quick=True,
        ),
        case('  \nn  x  y \n"a  b"  0 1\n""  2 3\nc 8  7\nd 8 9\n', SPACES, name="aligned-quoted"),
        case("0\t1\n2\t\t3\n8\t7\n8\t9\n", [*SPACES, "--header", "no"], name="runs-of-tabs"),
        case('x y\tn\r\n0  1\t"a b"\n\t\n2 \t3\t"c"""\n8 7 d\n8 9 e', SPACES, name="mixed"),
    ],
)
def test_line_ends_and_padding_change_nothing(text, options, capsys):
    Path("in.csv").write_bytes(text.encode())
    assert (fit(*options), centres()) == (0, [[1, 2], [8, 8]])
    output = capsys.readouterr().out
    assert "Rows clustered: 4\n" in output and "spans lines" not in output


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        case('x,n\n1,a\n2,"b\n3,c\n', [], "quote in data row 2 of in.csv", name="open", quick=True),
        case('x,n\n1,"a\n2,b', [], "quote in data row 1 of", name="open-without-line-end"),
        case('x,n\n1,a\n2,"b\n3,"c"\n4,d\n', [], "quote in data row 2 of", name="open-to-next"),
        case('x,"n\n1,a\n2,b\n', [], "quote in row 1 of in.csv (above", name="open-in-header"),
        case(
            "x,n\n" + '1,"a\nb"\n' * 40_000 + '2,"c\n3,d\n',
            [],
            "quote in data row 40001 of",
            name="open-far-down",
        ),
        case("7,?\n1,2\n3,4\n", [], "Pass --header no if it is data", name="no-header", quick=True),
        case("355 262\n901 740\n", [], "pass --delimiter", name="spaced", quick=True),
        case("-1 -2\n-3 -4\n", [], "pass --delimiter", name="spaced-negative"),
        case("x y n\n1 2 3\n4  6\n", [*SPACES, "--columns", "y"], "fewer cells", name="gap"),
        case("0\t1\n2\t\t3\n8\t7\n", ["--header", "no"], "' ' for runs of", name="runs-of-tabs"),
        case("x\n1\n", ["--encoding", "ansi"], "--encoding ansi is unknown", name="encoding"),
    ],
)
def test_what_would_lose_or_misread_rows_is_refused(text, options, message, capsys):
    Path("in.csv").write_bytes(text.encode())
    assert fit(*options) == 1
    assert message in capsys.readouterr().err
    assert not Path("in-kmeans").exists()


@soak
def test_a_packed_file_among_others_is_checked_for_quotes(capsys):
    Path("in [ü]").mkdir()
    Path("in [ü]/0.csv").touch()
    Path("in [ü]/1.csv").write_text("x,n\n1,a\n2,b\n")
    Path("in [ü]/2 %.csv.gz").write_bytes(gzip.compress(b'x,n\n3,c\n4,"d\n5,e\n'))
    assert fit(source="in [ü]") == 1
    assert "quote in data row 2 of 2" in capsys.readouterr().err


@soak
def test_a_link_gives_the_format_and_the_name():
    save(name="3fa9")
    Path("in.csv").symlink_to("3fa9")
    assert (fit(), centres()) == (0, CENTRES)


@soak
@pytest.mark.parametrize("delimiter", ", ")
def test_files_of_one_name_lose_their_footers_and_keep_their_folders_column(delimiter):
    header, *cells = changed(0, *"abcd")
    for year, rows in ((2023, cells[:1]), (2024, cells[1:])):
        Path(f"in/year={year}").mkdir(parents=True)
        write([header, *rows, ["All", 1e6, 1e6]], f"in/year={year}/data.csv", delimiter=delimiter)
    options = ["--skip-footer", "1", "--delimiter", delimiter]
    assert (fit(*options, source="in"), centres()) == (0, CENTRES)
    parts = (
        read(part, delimiter=delimiter) for part in Path("in-kmeans/assignments").glob("part*")
    )
    years = sorted(row[3] for part in parts for row in part)
    assert years == ["2023", "2024", "2024", "2024", "year", "year"]


@soak
def test_a_uri_is_read_and_the_models_params_are_those_given():
    save(name="in.2024.csv")
    source = Path("in.2024.csv").absolute().as_uri()
    assert fit("--distance", "cosine", "--max-iter", "3", "--seed", "5", source=source) == 0
    model = KMeansModel.load(str(Path("in.2024-kmeans/model").absolute()))
    assert (model.getDistanceMeasure(), model.getMaxIter(), model.getSeed()) == ("cosine", 3, 5)


GERMAN = changed(1, "1.000,5", "1.002,5", "9.000", "9.001")
CURED = [
    pytest.param(
        {"rows": GERMAN, "delimiter": ";"},
        ["--decimal", ",", "--thousands", "."],
        "has '1.000,5', which is no number, in data row 1 of in.csv. If it is one number, pass "
        '--decimal "," --thousands "."',
    ),
    *(
        pytest.param(*case, marks=soak)
        for case in [
            ({"encoding": "cp1252"}, ["--encoding", "windows-1252"], "Pass --encoding"),
            (
                {"encoding": "utf-16", "delimiter": "\t"},
                ["--encoding", "utf-16"],
                "Pass --encoding",
            ),
            (
                {"rows": [["Shops", "", ""], [], HEADER, *ROWS]},
                ["--skip-rows", "1"],
                "--skip-rows 1",
            ),
            *(
                (
                    {"rows": [HEADER, *ROWS, [label, "1", "6"]]},
                    ["--skip-footer", "1"],
                    "--skip-footer 1",
                )
                for label in ("Total", "Grand total 2024", "Gesamtergebnis")
            ),
            ({"rows": ROWS}, ["--header", "no"], "Pass --header no"),
            (
                {"rows": [HEADER, ["", "kg", "m"], *ROWS]},
                ["--header", "no", "--skip-rows", "2"],
                "--header no --skip-rows 2",
            ),
            (
                {
                    "rows": [
                        [n, *row] for n, row in zip(["", *"0123"], [HEADER, *ROWS], strict=True)
                    ]
                },
                ["--columns", *HEADER[1:]],
                "Column 1 has numbers but no name",
            ),
            (
                {"rows": changed(1, "1,000.5", "1,002.5", "9,000", "9,001")},
                ["--thousands", ","],
                '--thousands ","',
            ),
        ]
    ),
]


@pytest.mark.parametrize(("saved_as", "cure", "message"), CURED)
def test_a_message_names_the_option_that_cures_a_spreadsheets_file(saved_as, cure, message, capsys):
    save(**saved_as)
    assert fit() == 1
    assert message in capsys.readouterr().err
    assert not Path("in-kmeans").exists()
    assert (fit(*cure), centres()) == (0, CENTRES)


@pytest.mark.parametrize(
    ("saved_as", "message"),
    [
        ({"name": "other.csv"}, "in.csv does not exist"),
        (
            {"rows": changed(2, 1, 2, "n/a", 4)},
            "'prediction' has 'n/a', which is no number, in data row 3",
        ),
        *(
            pytest.param(*case, marks=soak)
            for case in [
                ({"rows": changed(2, 1, "", 3, 4)}, "'prediction' is empty in data row 2"),
                ({"rows": changed(2, 1, "1e999", 3, 4)}, "has '1e999', which is no number"),
                ({"rows": changed(2, "$1", "$2", "$3", "$4")}, "has '$1', which is no number"),
                ({"rows": changed(2, "1 kg", "2 kg", "3 kg", "4 kg")}, "has '1 kg'"),
                *(
                    (
                        {"rows": changed(1, "1.234", "2", "3", "4"), "delimiter": delimiter},
                        "decimals or thousands",
                    )
                    for delimiter in ";\t"
                ),
                ({"rows": [HEADER, *ROWS, [*ROWS[0], "", "7"]]}, "more cells in data row 5"),
                ({"rows": [["x", "x"], [1, 2]]}, "2 columns are called 'x'"),
                ({"rows": [["x"], ["a"]]}, "None of the columns holds numbers"),
                ({"rows": [HEADER]}, "no rows below its header"),
                ({"rows": []}, "in.csv has no rows"),
                ({"rows": changed(2, 1, "1e200", 3, 4)}, "firesteel: Values up to 1e200"),
            ]
        ),
    ],
)
def test_what_is_wrong_is_named_and_nothing_is_written(saved_as, message, capsys):
    save(**saved_as)
    assert fit() == 1
    assert message in capsys.readouterr().err
    assert not Path("in-kmeans").exists()


@pytest.mark.parametrize("k", ["1", "5-3", "two", "2-9999", "3,", "65537", "65530-65537"])
def test_a_wrong_k_is_refused(k, capsys):
    with pytest.raises(SystemExit):
        fit(k=k)
    assert "argument --k" in capsys.readouterr().err
