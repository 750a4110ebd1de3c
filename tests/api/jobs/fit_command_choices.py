"""Tests what `--auto` makes of a column, and the command's wording, without a Spark job."""

import argparse
import shlex

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans

from firesteel._cli import options, wording
from firesteel._cli.preparation import dates, identifiers, roles
from firesteel._cli.refusal import Refusal
from firesteel._cli.report import centers, separation
from firesteel._cli.tables.sample import SampledColumn

N = 1000


def column(name, cells):
    def number(text):
        try:
            return float(text)
        except ValueError:
            return np.nan

    texts = [str(cell) for cell in cells]
    return SampledColumn(name, texts, np.array([*map(number, texts)]), True)


def random():
    return np.random.default_rng(1)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("CustomerID", random().integers(0, 500, N)),
        ("account number", random().integers(0, 10**6, N)),
        ("zip", [-1, *random().integers(1000, 99_999, N)]),
        ("phone", [f"612 345 {end}" for end in random().integers(100, 999, N)]),
        ("x", range(12)),
        ("x", 5000 + 7 * random().permutation(N)),
        ("x", np.sort(random().choice(10**7, N, replace=False))),
        ("x", [f"{code:05d}" for code in random().integers(1000, 30_000, N)]),
        ("x", random().integers(10_000, 99_999, N)),
        ("x", [f"+1555{number:07d}" for number in random().integers(0, 10**7, N)]),
        ("x", random().integers(4 * 10**15, 5 * 10**15, N)),
    ],
)
def test_an_identifier_is_known_by_its_name_or_its_values(name, cells):
    assert identifiers.is_one(column(name, cells))


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("number_of_orders", random().poisson(5, N)),
        ("has_phone", random().integers(0, 2, N)),
        ("paid", random().integers(0, 500, N)),
        ("salary", random().integers(30_000, 150_000, 200)),
        ("revenue", np.sort(random().lognormal(14, 1, N).astype(int))),
        ("price", random().normal(450_000, 60_000, N).astype(int)),
        ("year", random().integers(1990, 2025, N)),
        ("price_index", random().integers(90, 140, N)),
        ("x", random().random(N)),
    ],
)
def test_a_quantity_is_no_identifier(name, cells):
    assert not identifiers.is_one(column(name, cells))


def test_each_kind_of_column_gets_its_role():
    draw, group = random(), np.arange(N) % 2

    def with_some(mark, cells):
        return [mark if row % 25 == 0 else cell for row, cell in enumerate(cells)]

    table = {
        "height": with_some("?", draw.normal(160 + 20 * group, 5).round(1)),
        "income": with_some("refused", draw.lognormal(10 + group, 1).round(2)),
        "degrees": with_some(-999, draw.normal(20 + 5 * group, 5).round(1)),
        "typos": [5e4, 6e4, 7e4, *draw.normal(50 + 5 * group, 5).round(1)[3:]],
        "two_peaks": draw.normal(draw.choice([0, 8], N)),
        "static": draw.normal(size=N),
        "region": np.array(["NA", "EU"])[group],
        "is_member": (draw.random(N) < 0.1 + 0.6 * group).astype(int),
        "store_id": 10 * group + draw.integers(0, 3, N),
        "coin": draw.choice(["heads", "tails"], N),
        "name": [f"name {row}" for row in range(N)],
        "day": draw.choice(["2024-01-01", "2024-02-01"], N),
        "seat": [f"{row % 40}{'ABCDEFG'[row % 7]}" for row in range(N)],
        "host": [f"10.200.{100 + row % 9}.{row % 99}" for row in range(N)],
        "version": [3] * N,
        "note": [row if row % 10 == 0 else "" for row in range(N)],
    }
    assert roles.judge([column(*each) for each in table.items()], [], []) == roles.Roles(
        numbers=["height", "income", "degrees", "typos", "two_peaks"],
        categories=["region", "is_member", "store_id"],
        left_out={
            "static": "unrelated to the other columns",
            "coin": "unrelated to the other columns",
            "name": "too many different values",
            "day": "dates or times",
            "seat": "too many different values",
            "host": "too many different values",
            "version": "one value",
            "note": "mostly empty",
        },
        marks=["-999", "refused"],
        skewed=["income"],
    )


DAYS = pd.Timestamp("2022-11-01") + pd.to_timedelta(random().integers(0, 60, N), "D")
SERIALS = (DAYS - pd.Timestamp("1899-12-30")).days


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        *(
            ("x", DAYS.strftime(form))
            for form in ("%Y%m%d", "%Y%m%d%H%M%S", "%d-%b-%y", "%B %d, %Y", "%Y-%m-%dT%H:%M")
        ),
        ("x", [0, 99991231, *DAYS.strftime("%Y%m%d")]),
        ("month", DAYS.strftime("%Y%m")),
        ("last_purchase_date", SERIALS),
        ("Datum", DAYS.strftime("%d%m%Y")),
        ("last_purchase", SERIALS),
        ("CreatedAt", SERIALS + 0.75),
        ("date_of_birth", SERIALS - 20_000),
        ("joined", (SERIALS - 25_569) * 86_400_000),
    ],
)
def test_dates_are_left_out_however_they_are_written(name, cells):
    assert roles.judge([column(name, cells)], [], []).left_out == {name: "dates or times"}


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("salary", SERIALS),
        ("last_salary", SERIALS),
        ("sales_per_day", SERIALS),
        ("sales_to_date", SERIALS),
        ("year_to_date_sales", SERIALS),
        ("salary_at_hire_date", SERIALS),
        ("days_since_date", random().integers(1, 900, N)),
        ("response_time", random().integers(10_000, 70_000, N)),
        ("revenue", random().integers(20_000_000, 21_000_000, N)),
        ("product", ["Marker 2", "Decaf 1", "Junior 5"]),
    ],
)
def test_what_only_resembles_a_date_is_none(name, cells):
    assert not dates.are_in(column(name, cells))


@pytest.mark.parametrize(
    ("form", "different", "wanted"),
    [
        ("${:,}", N, []),
        ("${:,}", N, ["fee"]),
        ("${:,}", 3, []),
        ("{}%", N, []),
        ("{} \u20ac", N, []),
        ("{} kg", N, []),
    ],
)
def test_amounts_are_neither_left_out_nor_taken_for_categories(form, different, wanted):
    fees = column("fee", [form.format(1200 + row % different) for row in range(N)])
    with pytest.raises(Refusal, match=r"'fee' has text such as '\$?1,?200.*plain numbers"):
        roles.judge([fees], wanted, [])
    assert roles.judge([fees], ["fee"], ["fee"]).categories == ["fee"]


@pytest.mark.parametrize("width", [1, 2, 20])
@pytest.mark.parametrize(
    ("apart", "k", "verdict"),
    [(0, 2, "not"), (0, 5, "not"), (4, 2, "only partly"), (8, 2, "well"), (20, 3, "only partly")],
)
def test_a_blob_in_slices_is_told_from_separate_groups(width, apart, k, verdict):
    points = 1e9 + random().normal(size=(2 * N, width))
    points[::4, 0] += apart
    points[1::4, 0] += apart
    centres = KMeans(k, n_init=3, random_state=1).fit(points).cluster_centers_
    assert f"are {verdict} separated" in separation.verdict(points, centres)


def test_one_group_in_two_slices_is_seen_among_many_that_are_apart():
    points = random().normal(size=(2 * N, 2))
    points[:, 0] += np.arange(2 * N) % 6 * 30
    for k, verdict in [(6, "well"), (7, "only partly")]:
        centres = KMeans(k, n_init=3, random_state=1).fit(points).cluster_centers_
        assert f"are {verdict} separated" in separation.verdict(points, centres)


def test_two_groups_in_one_cluster_are_still_apart_from_a_third():
    points = random().normal(size=(N, 2)) + np.outer(np.arange(N) % 3, [20, 0])
    assert "are well separated" in separation.verdict(points, np.array([[10, 0], [40, 0]]))


def test_serial_numbers_are_dates_under_a_name_of_one_word():
    assert dates.are_in(column("SHIPDATE", SERIALS))


def test_what_the_user_chose_stays_a_feature():
    table = [column("id", range(N)), column("grade", random().integers(1, 4, N))]
    judged = roles.judge(table, ["id", "grade"], ["grade"])
    assert (judged.numbers, judged.categories, judged.left_out) == (["id"], ["grade"], {})


def test_ratings_share_a_scale_until_a_column_goes_beyond_it():
    ratings = [column(f"q{at}", cells) for at, cells in enumerate(random().integers(1, 6, (4, N)))]
    assert roles.judge(ratings, [], []).share_a_scale
    assert not roles.judge([*ratings, column("age", np.arange(N) % 60)], [], []).share_a_scale


def test_a_column_of_mostly_nines_does_not_hide_them_in_the_others():
    def marked(share, low):
        return np.where(np.arange(N) < share * N, -999, random().integers(low, 50, N))

    table = [column("rain", marked(0.7, -5)), column("wind", marked(0.15, 0))]
    assert roles.judge(table, ["rain", "wind"], []).marks == ["-999"]


def test_nines_among_other_values_are_no_mark():
    table = [column("price", [999, 999, *random().integers(1, 2000, N)])]
    assert roles.judge(table, [], []).marks == []


@pytest.mark.parametrize(
    ("value", "spread", "text"),
    [
        (1.47642e6, np.nan, "1,476,420"),
        (-0.034567, 1, "-0.0346"),
        (40.7128, 0.02, "40.713"),
        (2.5, 1, "2.5"),
        (3e-17, 1, "0"),
        (40.8, 1e8, "40.8"),
        (1.5e-9, 1e-9, "1.50 \u00d7 10\u207b\u2079"),
        (np.nan, 1, "-"),
    ],
)
def test_numbers_read_as_people_write_them(value, spread, text):
    assert wording.number(value, spread) == text


def test_an_option_survives_a_shell_and_the_parser():
    values = ["a b", "it's", "$(x)", "?", "-", "-999", "--", "-x", "#N/A"]
    parser = argparse.ArgumentParser()
    options.add_marks(parser, "")
    parsed = parser.parse_args(shlex.split(wording.option("--missing-marks", *values)))
    assert sorted(parsed.missing_marks) == sorted(values)


def test_names_in_the_centres_stay_text_in_a_spreadsheet():
    guarded = ["=1+1", "+x", "-x", "@x", " =x", "\tx", "007", "1-2", "1e5", "MARCH1", "true"]
    plain = ["a=b", "x1", "margin 2", "kind==cmd()", "rows"]
    names = guarded + plain
    text = centers.as_csv(centers.Centers(names, [[-1.5] * len(names)]), [3])
    header = ["cluster_", "rows_", *(f"'{name}" for name in guarded), *plain]
    assert text == ",".join(f'"{name}"' for name in header) + "\n0,3" + ",-1.5" * len(names) + "\n"
