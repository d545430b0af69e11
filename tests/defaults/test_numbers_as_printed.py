"""What is printed is the value to the nearest, and its interval still holds it."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import segeval
from segeval.output.words import number, rounded, rounded_area, rounded_percent
from segeval.stats.scores import Score
from tests.helpers import UTM, png, run, run_json, text, tif

pytestmark = pytest.mark.usefixtures("here")


@pytest.mark.parametrize(
    ("value", "low", "high", "places", "expected"),
    [
        (0.9977, 0.9941, 0.9994, 2, "0.998 (0.994 to 0.999)"),
        (0.99993, 0.99989, 0.99996, 3, "0.9999 (0.9999 to 1.0000)"),
        (0.99997, 0.99996, 0.99998, 3, "0.99997 (0.99996 to 0.99998)"),
        (0.9169, 0.8822, 0.945, 2, "0.92 (0.88 to 0.94)"),
        (0.8125, 0.8101, 0.8149, 2, "0.812 (0.810 to 0.815)"),
        (0.847, 0.846, 0.9, 2, "0.847 (0.846 to 0.900)"),
        (1, 0.875, 1, 2, "1.00 (0.88 to 1.00)"),
        (1 / 3, 1 / 3, 0.5, 2, "0.33 (0.33 to 0.50)"),
        (2 / 3, 2 / 3, 0.9, 2, "0.67 (0.66 to 0.90)"),
        (0.3125, 0.3125, 0.3125, 2, "0.31 (± 0)"),
        (0.5, np.nan, np.nan, 2, "0.50"),
    ],
)
def test_an_interval_gets_the_places_that_it_needs(value, low, high, places, expected):
    assert rounded(Score(float(value), low=low, high=high), places).with_ends() == expected


@given(st.floats(-1, 1), *[st.floats(-9, 0)] * 2, st.integers(2, 4))
def test_printed_ends_differ_and_hold_the_value(value, below, above, places):
    ends = {"low": value - 10**below, "high": value + 10**above}
    low, high = map(float, rounded(Score(value, **ends), places).ends)
    assert low - 1e-14 <= value <= high + 1e-14
    assert low < high
    assert [low, high] == pytest.approx(list(ends.values()), abs=10**-places)


def test_nothing_else_passes_for_none_or_all():
    assert number(0.99993, 3) == ">0.999"
    assert number(0.9977, 3) == "0.998"
    assert rounded_area(Score(0.3), total=50_000).value == "<1"
    assert rounded_percent(Score(0.996)).value == ">99%"
    assert rounded_percent(Score(0.996, low=0.993, high=0.998)).with_ends() == (
        "99.6% (99.3% to 99.8%)"
    )


def nearly_perfect_sample():
    rows = ["1,1"] * 1297 + ["1,2"] * 3 + ["2,2"] * 90 + ["2,1"] * 10
    table = text("s.csv", "\n".join(["map,truth", *rows]))
    return "estimate", "--samples", table, "--field", "truth", "--predicted-field", "map"


@pytest.mark.parametrize("form", ["table", "markdown", "latex"])
def test_the_table_to_publish_tells_the_ends_apart(form):
    command = *nearly_perfect_sample(), "--strata-sizes", "9000,1000"
    ends = run_json(*command)["maps"][0]["intervals"]["per_class"]["precision"]
    expected = f"0.998 ({ends['low'][0]:.3f}–{ends['high'][0]:.3f})"
    assert expected in run(*command, "--format", form).stdout
    assert "0.998 ± 0.003" in run(*command, "--interval", "wald").stdout


def test_the_report_holds_a_nearly_perfect_score_in_its_interval(here):
    truth = np.tile(np.arange(200) // 100, (200, 1))
    for n in range(12):
        guess = truth.copy()
        guess[0, : 1 + n % 2] = 1
        png(f"truth/{n}.png", truth)
        png(f"guess/{n}.png", guess)
    run("evaluate", "guess", "--reference", "truth", "--report", "r.html")
    said = re.search(
        r"MICE is (\S+) \(95% interval (\S+) to (\S+)\)", (here / "r.html").read_text()
    )
    value, low, high = map(float, said.groups())
    assert value == pytest.approx(1 - 2 * 18 / truth.size / 12, abs=1e-5)
    assert low < value < high < 1


@pytest.mark.parametrize("form", ["table", "markdown", "latex"])
def test_a_class_that_only_the_legend_has_gets_no_row(form, here):
    guess = np.tile(np.arange(20) // 10 + 1, (20, 1))
    rows, cols = np.divmod(np.arange(0, 400, 7), 20)
    x, y = UTM["transform"] * (cols + 0.5, rows + 0.5)
    points = zip(x, y, np.where(rows == 3, 3, guess[rows, cols]), strict=True)
    table = text("s.csv", "\n".join(["x,y,truth", *(",".join(map(str, own)) for own in points)]))
    legend = text("l.csv", "code,name\n0,Nodata\n1,Forest\n2,Grass\n3,Marsh\n4,Glacier\n")
    given = {"samples": table, "field": "truth", "crs": UTM["crs"], "legend": legend}
    flags = [word for name, value in given.items() for word in (f"--{name}", value)]
    printed = run("estimate", tif("m.tif", guess, "u1", nodata=0), *flags, "--format", form).stdout
    assert "Marsh" in printed
    assert "Glacier" not in printed
    assert "Nodata" not in printed

    result = segeval.estimate(predicted="m.tif", **given)
    assert result["present"].values.tolist() == [False, True, True, True, False]
    segeval.report(result, "r.html")
    page = (here / "r.html").read_text()
    to_publish = page[page.index("Accuracy and area") : page.index("Estimated areas")]
    assert "Marsh" in to_publish
    assert "Glacier" not in to_publish
