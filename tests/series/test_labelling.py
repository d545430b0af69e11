"""Drawing by one's own numbers and by zone, the file to label, and several interpreters."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing

import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely

import segeval
from tests.helpers import ROOT, UTM, has_note, patches, refusal, run, run_json, text, tif, vector

MAP = patches(0, (60, 80), 3, 4) + 1
ZONES = np.indices(MAP.shape, np.uint8)[1] // 50
NAMES = {1: "Oak", 2: "Pine", 3: "Wheat", 4: "Maize"}


def pixels_of(points):
    cols, rows = np.array(~UTM["transform"] * (points["x"].values, points["y"].values)).astype(int)
    return rows, cols


@pytest.fixture
def map(here):
    tif("zones.tif", ZONES)
    return tif("map.tif", MAP)


def drawn(**options):
    points = segeval.sample("map.tif", legend=NAMES, **options)
    rows, cols = pixels_of(points)
    return np.bincount(ZONES[rows, cols] * 3 + MAP[rows, cols] - 1, minlength=6).reshape(2, 3)


def test_own_numbers(map):
    assert drawn(allocation={1: 7, "Pine": 30, 3: 2}).sum(axis=0).tolist() == [7, 30, 2]
    assert drawn(allocation={1: 7}).sum(axis=0).tolist() == [7, 50, 50]
    assert drawn(allocation={1: 7, 2: 9}, size=200).sum(axis=0).tolist() == [7, 9, 184]
    assert has_note(segeval.sample(map, allocation={1: 7}), "no number for 2, 3")
    assert has_note(segeval.sample(map, allocation={1: 10**5}), "every pixel is taken")


@pytest.mark.parametrize("rule", ["neyman", "proportional", "equal"])
def test_the_flag_takes_each_rule_by_name(map, rule):
    flags = "--size", 90, "--min-per-stratum", 2, "--allocation", rule
    points = [own["samples"] for own in run_json("sample", map, *flags)["maps"][0]["strata"]]
    shares = np.full(3, 1 / 3) if rule == "equal" else np.bincount(MAP.ravel())[1:] / MAP.size
    np.testing.assert_allclose(points, 90 * shares, atol=1)


def test_an_unknown_rule_is_a_usage_error(map):
    assert "neyman, proportional" in run("sample", map, "--allocation", "best", code=2).stderr


def test_own_numbers_by_zone(map):
    numbers = {"Oak": 5, "1:Oak": 8, 2: 3, (0, 3): 4, (1, "Wheat"): 6}
    assert drawn(zones="zones.tif", allocation=numbers).tolist() == [[5, 3, 4], [8, 3, 6]]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--allocation 1=5,9=5", "names 9, of which the map has no pixel"),
        ("--allocation 1=1", "2 points or more"),
        ("--allocation 1=5,2=5,3=5 --size 20", "from 15 to 15 points"),
        ("--allocation 1=5,2=5,3=5 --target-se 0.1", "drop --target-se"),
        ("--allocation north:1=5 --zones zones.tif", "zone 'north'"),
        ("--zones zones.tif --design simple", "drop --zones"),
        ("--field a,Weight --output p.csv", "a column like 'Weight'"),
    ],
)
def test_a_faulty_plan_is_named(map, flags, words):
    assert words in refusal("sample", map, *flags.split())


def test_strata_by_zone_do_not_depend_on_windows(map, tune):
    whole = segeval.sample(map, zones="zones.tif", size=2500)
    tune(window_shape=(7, 33), least_task_pixels=1, rows_between_merges=20)
    assert segeval.sample(map, zones="zones.tif", size=2500)["id"].equals(whole["id"])
    assert (
        whole["stratum_size"].values.tolist() == np.bincount((ZONES * 3 + MAP - 1).ravel()).tolist()
    )


def test_a_sample_by_zone_is_weighted_as_it_was_drawn(map):
    points = segeval.sample(map, zones="zones.tif", allocation={1: 10, 2: 20, "0:3": 5, "1:3": 40})
    rows, cols = pixels_of(points)
    labelled = points.assign(truth=("id", np.where((rows + cols) % 4, MAP[rows, cols], 1)))
    options = {"predicted": map, "field": "truth", "crs": "EPSG:32633", "zones": "zones.tif"}
    ours = segeval.estimate(samples=labelled, **options)
    plain = {name: labelled[name].values for name in ("x", "y", "truth")}
    stated = segeval.estimate(samples=plain, strata=tif("s.tif", ZONES * 3 + MAP), **options)
    for name in ("accuracy", "accuracy_whole", "area_ha"):
        own, theirs = (each[name].sel(statistic=["value", "se"]) for each in (ours, stated))
        np.testing.assert_allclose(own, theirs, rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(ours["area"].sel(statistic="value").sum("label"), [3000, 1800])
    assert not has_note(ours, "no point in some strata")


def test_points_that_were_drawn_by_zone_with_the_second_layout_still_read(map):
    points = pd.read_csv(ROOT / "tests" / "known" / "points-2.csv")
    rows, cols = pixels_of(points)
    is_right = (rows + cols) % 3 > 0
    points["reference"] = np.where(is_right, MAP[rows, cols], MAP[rows, cols] % 3 + 1)
    points.to_csv("p.csv", index=False)
    strata = ZONES * 3 + MAP
    expected = sum(
        (strata == own).mean() * is_right[strata[rows, cols] == own].mean() for own in range(1, 7)
    )
    result = segeval.estimate(samples="p.csv", predicted=map, field="reference")
    assert result["accuracy"].sel(statistic="value") == pytest.approx(expected)


def test_ground_in_no_zone_is_sampled_too(map):
    west = shapely.box(500_000, 4_999_000, 500_500, 5_000_000)
    zones = vector("west.gpkg", [west], "EPSG:32633", name=np.array(["West"], object))
    points = segeval.sample(map, zones=zones, zone_field="name")
    assert points["stratum"].values[[0, 3]].tolist() == ["1 in West", "1 in no zone"]
    assert points["stratum_size"].sum() == MAP.size
    assert has_note(points, "37.5% of the map lies in no zone")


@pytest.mark.parametrize(
    "more",
    [{"size": 900}, {"allocation": {1: 400, 2: 70, 3: 75}}, {"zones": "zones.tif", "size": 900}],
)
def test_a_sample_that_grows_keeps_each_points_id_and_place(map, more):
    small, large = (segeval.sample(map, **own) for own in ({"size": 180}, more))
    kept = large.sel(id=small["id"])
    assert kept["x"].equals(small["x"])
    assert kept["y"].equals(small["y"])
    assert len(set(large["id"].values)) == large.sizes["id"]


def test_the_geopackage_is_ready_to_label(map):
    segeval.sample(map, legend=NAMES, size=150, field="a,b", blind=True, output="p.gpkg")
    points, pixels = (pyogrio.raw.read("p.gpkg", layer=name) for name in ("points", "pixels"))
    assert points[0]["fields"].tolist()[5:] == ["a", "b", "confidence", "remarks", "design"]
    outlines, centres = shapely.from_wkb(pixels[2]), shapely.from_wkb(points[2])
    assert shapely.equals(outlines, shapely.buffer(centres, 5, cap_style="square")).all()
    assert (pixels[3][0] == points[3][0]).all()


def test_gdal_reads_the_field_domain(map):
    segeval.sample(map, legend=NAMES | {4: "O'Hare; DROP"}, size=150, output="p.gpkg")
    assert domains_by_gdal("p.gpkg") == {
        "reference": {"1": "Oak", "2": "Pine", "3": "Wheat", "4": "O'Hare; DROP"},
        "confidence": {word: word for word in ("high", "medium", "low")},
    }


def domains_by_gdal(path):
    """pyogrio has no call for them."""
    if not shutil.which("ogrinfo"):
        pytest.skip("GDAL's ogrinfo is not installed")

    def lines(*arguments):
        return subprocess.run(
            ["ogrinfo", "-so", path, *arguments], capture_output=True, text=True, check=True
        ).stdout.splitlines()

    named = (line.split(", domain name=") for line in lines("points") if "domain name=" in line)
    found = {}
    for field, domain in named:
        values = (
            line.strip().split(": ")
            for line in lines("-fielddomain", domain)
            if line.startswith("    ") and ": " in line
        )
        found[field.split(":")[0]] = dict(values)
    return found


def test_a_labelled_geopackage_is_read_as_it_is(map):
    run("sample", map, "--size", 150, "--output", "p.gpkg")
    with closing(sqlite3.connect("p.gpkg")) as package, package:
        for name in ("ST_IsEmpty", "ST_MinX", "ST_MaxX", "ST_MinY", "ST_MaxY"):  # for its triggers
            package.create_function(name, 1, lambda _: 0)
        package.execute("UPDATE points SET reference = stratum")
    (entry,) = run_json("estimate", map, "--samples", "p.gpkg", "--field", "reference")["maps"]
    assert (entry["pixels"]["scored"], entry["overall"]["accuracy"]) == (150, 1)


VOTES = """id,mapped,a,b,c,decided,expected
1,Oak,Oak,oak,1,,Oak
2,Oak,Pine,Oak,Pine,,Pine
3,Pine,Pine,,,,Pine
4,Pine,Oak,Pine,,Pine,Pine
5,Pine,Oak,Pine,Wheat,Wheat,Wheat
6,Oak,Cloud,Cloud,Oak,,Oak
7,Oak,,,,,
8,Pine,Pine,Pine,Oak,Oak,Pine
"""


@pytest.fixture
def votes(here):
    text("legend.csv", "code,name,ignore\n1,Oak,\n2,Pine,\n3,Wheat,\n9,Cloud,yes\n")
    table = "--samples", text("votes.csv", VOTES), "--predicted-field", "mapped"
    return "estimate", *table, "--design", "simple", "--legend", "legend.csv"


def test_the_majority_counts_and_a_decision_settles_a_tie(votes):
    document = run_json(*votes, "--interpreters", "a,b,c", "--field", "decided", "--tables", "t")
    assert document["maps"] == run_json(*votes, "--field", "expected")["maps"]
    found = document["interpreters"]
    assert (found["points"], found["unanimous"]) == (5, 1 / 5)
    assert found["agreement"] == pytest.approx(5 / 13)
    assert found["pairs"][0] == {"names": ["a", "b"], "points": 5, "agreement": 2 / 5}
    assert [(own["id"], own["is_tie"]) for own in found["disputed"]] == [
        (4, True),
        (5, True),
        (2, False),
        (8, False),
    ]
    assert any("interpreters' majority at 1 point (id 8" in own for own in document["notes"])
    assert pd.read_csv("t/disputed-points.csv")["label"].tolist() == [
        "Pine",
        "Wheat",
        "Pine",
        "Pine",
    ]


def test_a_tie_is_never_dropped_in_silence(votes):
    assert "tied at 2 points (id 4, 5 in votes.csv)" in refusal(*votes, "--interpreters", "a,b,c")
    result = run(*votes, "--interpreters", "a,b,c", "--as-is")
    assert "tied at 2 points" in result.stderr
    assert "a simple random sample of 5 points" in result.stdout


def test_alpha_is_krippendorffs():
    """The example with four observers and missing values, in Krippendorff 2011."""
    rows = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
    columns = {
        name: [None if own == "." else own for own in row]
        for name, row in zip("abcd", rows, strict=True)
    }
    samples = columns | {"mapped": [1, 2, 3, 3, 2, 1, 4, 1, 2, 5, 1, 3]}
    options = {"predicted_field": "mapped", "design": "simple", "as_is": True}
    result = segeval.estimate(samples=samples, interpreters=list("abcd"), **options)
    assert json.loads(result.attrs["interpreters"])["alpha"] == pytest.approx(0.743, abs=5e-4)
