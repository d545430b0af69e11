"""One sample for several dates and levels. Each must equal a run of its own."""

import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from rasterio.transform import Affine

import segeval
from tests.helpers import (
    UTM,
    nearly,
    patches,
    refusal,
    run,
    run_json,
    spoiled,
    tables_around_netcdf,
    text,
    tif,
    vector,
)

YEARS = ("2001", "2002", "2003")
FIELDS = "--field", "ref_2001,ref_2002,ref_2003"
SHAPE = 60, 80
POINTS = "--samples", "points.csv", "--crs", "EPSG:32633"
LEGEND = "code,name,level1\n1,Oak,Wood\n2,Pine,Wood\n3,Wheat,Field\n4,Maize,Field\n"
GROUPS = "2=1,3=2,4=2"


def places(rows, cols):
    x, y = UTM["transform"] * (cols + 0.5, rows + 0.5)
    return {"x": x, "y": y}


def labelled(points, truths):
    """With each year's truth, of which a few are missing."""
    cols, rows = np.array(~UTM["transform"] * (points["x"], points["y"])).astype(int)
    for number, (year, truth) in enumerate(zip(YEARS, truths, strict=True)):
        labels = pd.Series(truth[rows, cols], dtype="Int64")
        points[f"ref_{year}"] = labels.mask(np.arange(len(rows)) % 17 == number)
    points["second"] = truths[0][rows, cols] % 4 + 1
    points.to_csv("points.csv", index=False)
    return points


@pytest.fixture
def truths(here):
    """Three maps, and points in the first one's classes from another tool."""
    first = patches(0, SHAPE, 6, 4).clip(0, 3)
    truths = np.array([first, spoiled(first, 1, 0.1), spoiled(first, 2, 0.3)]) + 1
    maps = np.array([spoiled(own - 1, 5 + n, 0.2) + 1 for n, own in enumerate(truths)])
    for year, own in zip(YEARS, maps, strict=True):
        tif(f"years/{year}.tif", own, nodata=0)
    tif("zones.tif", np.indices(SHAPE, np.uint8)[1] // 40)
    text("legend.csv", LEGEND)
    random = np.random.default_rng(0)
    drawn = [
        random.choice(np.argwhere(maps[0] == code), 60, replace=False) for code in (1, 2, 3, 4)
    ]
    labelled(pd.DataFrame(places(*np.vstack(drawn).T)), truths)
    return truths


def draw(truths, *flags):
    run(
        "sample",
        "years/2001.tif",
        "--size",
        300,
        "--min-per-stratum",
        20,
        "--output",
        "drawn.csv",
        *flags,
    )
    return labelled(pd.read_csv("drawn.csv"), truths)


def numbers(entry, *without):
    """All but what names the strata."""
    return {
        key: own for key, own in entry.items() if key not in ("strata", "legend_levels", *without)
    }


def check_each_year(*flags, alone=()):
    document = run_json("estimate", "years", *POINTS, *FIELDS, *flags)
    assert document["dates"] == list(YEARS)
    assert "baseline" not in document
    for year, ours in zip(YEARS, document["maps"], strict=True):
        own = f"years/{year}.tif", "--field", f"ref_{year}", *(alone if year != "2001" else ())
        (expected,) = run_json("estimate", *own, *POINTS, *flags)["maps"]
        assert numbers(ours) == nearly(numbers(expected))
        for level, alike in zip(
            ours.get("legend_levels", ()), expected.get("legend_levels", ()), strict=True
        ):
            assert numbers(level) == nearly(numbers(alike))
    return document


def test_each_year_keeps_the_first_maps_strata(truths):
    flags = "--legend", "legend.csv", "--legend-level", "level1", "--tolerance", 1
    document = check_each_year(*flags, alone=("--strata", "years/2001.tif"))
    assert [own["pixels"]["reference_nodata"] for own in document["maps"]] == [15, 15, 14]
    assert any("taken to be the classes of 2001" in note for note in document["notes"])


@pytest.mark.parametrize("flags", [("--design", "simple"), ("--strata", "years/2001.tif")])
def test_each_year_follows_a_stated_design(truths, flags):
    check_each_year(*flags, "--zones", "zones.tif", "--as-is")


@pytest.mark.parametrize("by_zone", [(), ("--zones", "zones.tif")])
def test_each_year_follows_the_design_that_the_points_record(truths, by_zone):
    draw(truths, *by_zone)
    document = check_each_year("--legend", "legend.csv", *by_zone)
    names = [[own["name"] for own in entry["strata"]] for entry in document["maps"]]
    assert names[0] == names[2]
    assert len(names[0]) == (8 if by_zone else 4)


def test_a_later_year_by_hand(truths):
    """Stehman's estimator, with the first map's shares and the points that have a label."""
    first, last = (rasterio.open(f"years/{year}.tif").read(1) for year in ("2001", "2003"))
    last[:6] = 0
    tif("years/2003.tif", last, nodata=0)
    points = pd.read_csv("points.csv").dropna(subset="ref_2003")
    cols, rows = np.array(~UTM["transform"] * (points["x"], points["y"])).astype(int)
    stratum, mapped = first[rows, cols], last[rows, cols]
    weight = np.bincount(first.ravel())[stratum] / np.bincount(stratum)[stratum] * (mapped > 0)
    entry = run_json("estimate", "years", *POINTS, *FIELDS)["maps"][2]
    assert entry["overall"]["accuracy"] == pytest.approx(
        weight @ (mapped == points["ref_2003"]) / weight.sum()
    )
    assert entry["per_class"]["area"][1] == pytest.approx(weight @ (points["ref_2003"] == 2))


def test_a_class_that_comes_later_has_a_place_at_every_date(truths):
    last = rasterio.open("years/2003.tif").read(1)
    last[:10, :10] = 7
    tif("years/2003.tif", last, nodata=0)
    first = run_json("estimate", "years", *POINTS, *FIELDS)["maps"][0]
    (alone,) = run_json("estimate", "years/2001.tif", *POINTS, "--field", "ref_2001")["maps"]
    assert (first["classes"], first["present"][-1]) == ([1, 2, 3, 4, 7], False)
    assert first["intervals"]["overall"] == nearly(alone["intervals"]["overall"])


def test_a_later_map_on_a_coarser_grid_keeps_the_weights(truths):
    tif("years/2003.tif", truths[2][::2, ::2], transform=UTM["transform"] * Affine.scale(2))
    first, _, last = run_json("estimate", "years", *POINTS, *FIELDS)["maps"]
    assert [own["size"] for own in last["strata"]] == [own["size"] for own in first["strata"]]


def test_plots_keep_their_pixels_at_every_date(truths):
    corners = [(row, col) for row in range(0, 57, 8) for col in range(0, 77, 8)]
    boxes = [
        shapely.box(*UTM["transform"] * (c, r + 2), *UTM["transform"] * (c + 2, r))
        for r, c in corners
    ]
    labels = {
        f"ref_{year}": own[*np.transpose(corners)].astype(int)
        for year, own in zip(YEARS, truths, strict=True)
    }
    line = "--samples", vector("plots.gpkg", boxes, "EPSG:32633", **labels), "--design", "simple"
    (alone,) = run_json("estimate", "years/2003.tif", *line, "--field", "ref_2003")["maps"]
    assert run_json("estimate", "years", *line, *FIELDS)["maps"][2] == nearly(alone)


def test_points_drawn_from_a_later_map_stop(truths):
    rare = np.ones(SHAPE, np.uint8)
    rare[:4], rare[4:8], rare[8:12] = 2, 3, 4
    tif("years/2003.tif", rare)
    rows = np.repeat([1, 5, 9, 30], 70)
    labelled(pd.DataFrame(places(rows, np.tile(np.arange(70), 4))), [truths[0], truths[1], rare])
    assert "give that map as --strata" in refusal("estimate", "years", *POINTS, *FIELDS)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (
            ("--field", "ref_2001,ref_2002"),
            "2 columns (ref_2001, ref_2002) for 3 maps (2001, 2002, 2003)",
        ),
        (
            ("--field", "ref_2001,ref_2003,ref_2002"),
            "2002 would be scored against the labels in the column 'ref_2003'",
        ),
        (("--field", "ref_2001,ref_2002,other"), "At 2003: "),
        ((*FIELDS, "--baseline", "2001"), "--baseline does not go"),
    ],
)
def test_columns_that_do_not_fit_the_maps_are_named(truths, flags, words):
    assert words in refusal("estimate", "years", *POINTS, *flags)


def test_one_column_may_have_a_comma_in_its_name(truths):
    pd.read_csv("points.csv").rename(columns={"ref_2001": "class, 2001"}).to_csv("points.csv")
    (entry,) = run_json("estimate", "years/2001.tif", *POINTS, "--field", "class, 2001")["maps"]
    assert entry["pixels"]["scored"] == 225


@pytest.mark.parametrize(
    "flags", [(), ("--alternate-field", "second"), ("--tolerance", 1), ("--zones", "zones.tif")]
)
def test_a_level_equals_a_run_on_recoded_labels_with_the_same_strata(truths, flags):
    line = "estimate", "years/2001.tif", *POINTS, "--field", "ref_2001", *flags
    (entry,) = run_json(*line, "--legend", "legend.csv", "--legend-level", "level1")["maps"]
    recoded = "--predicted-recode", GROUPS, "--reference-recode", GROUPS
    (alone,) = run_json(*line, *recoded, "--strata", "years/2001.tif")["maps"]
    (level,) = entry["legend_levels"]
    assert (level["name"], level["names"]) == ("level1", ["Wood", "Field"])
    assert level["strata"] == entry["strata"]
    assert numbers(level, "name", "names") == nearly(numbers(alone, "name", "names"))


@pytest.mark.parametrize("radius", [0, 1, 3])
def test_a_tolerance_by_hand(truths, radius):
    mapped = rasterio.open("years/2001.tif").read(1)
    points = pd.read_csv("points.csv").dropna(subset="ref_2003")
    cols, rows = np.array(~UTM["transform"] * (points["x"], points["y"])).astype(int)
    padded, side = np.pad(mapped, radius), 2 * radius + 1
    is_near = [
        own in padded[r : r + side, c : c + side]
        for r, c, own in zip(rows, cols, points["ref_2003"], strict=True)
    ]
    by_stratum = pd.Series(is_near).groupby(mapped[rows, cols])
    shares = np.bincount(mapped.ravel())[1:] / mapped.size
    line = "estimate", "years/2001.tif", *POINTS, "--field", "ref_2003"
    document = run_json(*line, "--tolerance", radius)
    (entry,), (strict,) = document["maps"], run_json(*line)["maps"]
    assert document["tolerance"] == radius
    assert entry["tolerant"]["overall"]["accuracy"] == pytest.approx(shares @ by_stratum.mean())
    se = np.sqrt(shares**2 @ (by_stratum.var() / by_stratum.size()))
    assert entry["overall_se"]["tolerant_accuracy"] == pytest.approx(se)
    assert entry["per_class"]["area_ha"] == strict["per_class"]["area_ha"]


def test_two_maps_are_compared_with_a_tolerance_too(truths):
    maps = "years/2001.tif", "years/2002.tif"
    line = "estimate", *maps, *POINTS, "--field", "ref_2001", "--tolerance", 1, "--report", "r.html"
    first, second = run_json(*line)["maps"]
    gap = second["overall"]["tolerant_accuracy"] - first["overall"]["tolerant_accuracy"]
    assert second["difference"]["tolerant_accuracy"]["value"] == pytest.approx(gap)


def test_dates_and_levels_read_back_from_netcdf(truths, here):
    options = {
        "samples": "points.csv",
        "crs": "EPSG:32633",
        "legend": "legend.csv",
        "zones": "zones.tif",
    }
    fields = [f"ref_{year}" for year in YEARS]
    result = segeval.estimate(predicted="years", field=fields, legend_level="level1", **options)
    before, after = tables_around_netcdf(result, here)
    assert before == after
    by_date = pd.read_csv("before/level1-by-date.csv").set_index(["date", "name"])
    own = result["area_ha_whole_at_level1"].sel(map="2002", statistic="low")
    assert by_date.loc[(2002, "Field"), "estimated_area_ha_low"] == pytest.approx(own[1].item())
    points = pd.read_csv("before/points.csv")
    assert (points["status_2002"] == "scored").sum() == 225
    axes = segeval.plot.by_date(result, level="level1", zone=1, path="dates.png")
    assert [own.get_title("left") for own in axes.child_axes] == [
        "Overall accuracy",
        "Wood",
        "Field",
    ]


def test_points_drawn_on_one_date_need_no_note_on_the_strata_of_the_others(truths):
    run("sample", "years/2001.tif", "--size", 200, "--output", "drawn.csv")
    points = pd.read_csv("drawn.csv")
    labels = {f"ref_{year}": points["stratum"] for year in (2001, 2002, 2003)}
    points.assign(**labels).to_csv("drawn.csv", index=False)
    assert "other strata" not in run("estimate", "years", "--samples", "drawn.csv", *FIELDS).stderr
    alone = "years/2003.tif", "--samples", "drawn.csv", "--field", "ref_2003"
    assert "other strata" in run("estimate", *alone).stderr
