"""Each zone is scored as if it were the only one, and pooled results count each pixel once."""

import json
from functools import reduce
from operator import add
from pathlib import Path

import h5netcdf
import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import segeval
from segeval.errors import InputError
from segeval.scan.tasks import tuned
from tests.helpers import (
    ROOT,
    UTM,
    has_note,
    naive_pairs,
    pairs,
    patches,
    png,
    run,
    run_json,
    spoiled,
    tif,
    vector,
)

shapely = pytest.importorskip("shapely")
pytestmark = pytest.mark.usefixtures("here")

TRUTH = patches(0, (80, 120))
GUESS, OTHER = spoiled(TRUTH, 1), spoiled(TRUTH, 2, 0.3)
# As top, bottom, left and right. A country, its two provinces, and a park across their border.
NESTED = {
    "West": (0, 80, 0, 50),
    "Country": (0, 80, 0, 110),
    "Park": (20, 60, 30, 115),
    "East": (0, 80, 50, 110),
}


def zones(boxes, path="zones.gpkg"):
    corners = (
        (*(UTM["transform"] * (left, bottom)), *(UTM["transform"] * (right, top)))
        for top, bottom, left, right in boxes.values()
    )
    Path(path).unlink(missing_ok=True)
    shapes = [shapely.box(*own) for own in corners]
    vector(path, shapes, UTM["crs"], name=np.array(list(boxes), object))
    return {"zones": path, "zone_field": "name"}


def alone(name):
    return zones({name: NESTED[name]}, f"{name}.gpkg")


def inside(*boxes):
    held = np.zeros(TRUTH.shape, bool)
    for top, bottom, left, right in boxes:
        held[top:bottom, left:right] = True
    return held


def rasters():
    maps = {"p": tif("p.tif", GUESS), "q": tif("q.tif", OTHER)}
    return {"reference": tif("r.tif", TRUTH), "predicted": maps, "tile": 8}


def count(**options):
    return segeval.count(reference=tif("r.tif", TRUTH), predicted=tif("p.tif", GUESS), **options)


def assert_scored_whole(counts, boxes):
    assert pairs(counts) == naive_pairs(TRUTH, GUESS)
    accuracy = segeval.metrics(counts, "zone")["accuracy"]
    for name, box in boxes.items():
        held = inside(box)
        assert pairs(counts.select(zone=name)) == naive_pairs(TRUTH[held], GUESS[held])
        assert counts.matrix("zone").sel(zone=name).sum() == held.sum()
        assert accuracy.sel(zone=name) == pytest.approx((TRUTH == GUESS)[held].mean())


def spans(side):
    return st.lists(st.integers(0, side), min_size=2, max_size=2, unique=True).map(sorted)


@settings(max_examples=20)
@given(st.lists(st.tuples(spans(80), spans(120)), min_size=2, max_size=6))
def test_each_of_any_zones_is_scored_whole(drawn):
    boxes = {f"z{number}": (*rows, *cols) for number, (rows, cols) in enumerate(drawn)}
    with tuned(window_shape=(32, 48), least_task_pixels=1, cost_of_opening=1):
        assert_scored_whole(count(**zones(boxes)), boxes)


def test_hundreds_of_zones_may_share_a_pixel():
    boxes = {f"z{n}": (n % 20, 80, n // 20, 120) for n in range(300)}
    scored = segeval.metrics(count(**zones(boxes)), "zone")["scored"]
    assert scored.sel(zone=list(boxes)).values.tolist() == [inside(b).sum() for b in boxes.values()]


def test_neighbours_do_not_share_the_centres_on_their_border():
    boxes = {"North": (0, 40.5, 0, 120), "All": (0, 80, 0, 120), "South": (40.5, 80, 0, 120)}
    scored = segeval.metrics(count(**zones(boxes)), "zone")["scored"]
    assert scored.sel(zone="All") == scored.sel(zone=["North", "South"]).sum() == TRUTH.size


def test_zones_in_degrees_that_reach_around_the_globe():
    shapes = [shapely.box(-180, -90, 180, 90), shapely.box(10, 40, 20, 50)]
    path = vector("z.geojson", shapes, name=np.array(["World", "Alps"], object))
    scored = segeval.metrics(count(zones=path, zone_field="name"), "zone")["scored"]
    assert scored.values.tolist() == [TRUTH.size] * 2


def test_small_images_with_no_crs():
    for number in range(3):
        png(f"truth/{number}.png", TRUTH), png(f"guess/{number}.png", GUESS)
    shapes = [shapely.box(0, 0, 70, 80), shapely.box(50, 0, 120, 80)]
    path = vector("z.gpkg", shapes, None, name=[7, 9])
    counts = segeval.count(reference="truth", predicted="guess", zones=path, zone_field="name")
    assert segeval.metrics(counts, "zone")["scored"].values.tolist() == [3 * 70 * 80] * 2


def test_workers_agree_on_the_overlaps(cluster, small_windows):
    assert_scored_whole(count(**zones(NESTED), scheduler=cluster.scheduler_address), NESTED)


def with_scores(**options):
    tif("r.tif", TRUTH)
    noise = np.random.default_rng(0).random(TRUTH.shape, np.float32)
    scores = tif("s.tif", (noise + (GUESS == 1)) / np.float32(2))
    found = segeval.count_scores(reference="r.tif", scores=scores, positive=1, tile=8, **options)
    return count(tile=8, **options).with_scores(found)


@pytest.mark.parametrize(
    "analysis",
    [
        lambda own: segeval.metrics(count(**own, boundary=True, objects=True, tolerance=1), "zone"),
        lambda own: segeval.metrics(count(**own), "zone", weight="area", prevalence="equal"),
        lambda own: segeval.metrics(with_scores(**own), "zone"),
        lambda own: segeval.intervals(count(**own, tile=8, boundary=True), by="zone"),
        lambda own: segeval.change([tif("a.tif", TRUTH), tif("b.tif", GUESS)], **own),
        lambda own: segeval.estimate(predicted="p.tif", samples=points(), field="truth", **own),
    ],
)
def test_a_zone_has_the_results_that_it_would_have_alone(analysis):
    rasters()
    together = analysis(zones(NESTED))
    for name in NESTED:
        xr.testing.assert_allclose(together.sel(zone=[name]), analysis(alone(name)))


def test_maps_are_compared_in_whole_zones():
    together = segeval.compare(segeval.count(**rasters(), **zones(NESTED)), by="zone")
    own = segeval.compare(segeval.count(**rasters(), **alone("West")), by="zone")
    is_adjusted = together["statistic"] == "p"  # for the number of zones
    xr.testing.assert_allclose(
        together.sel(zone=["West"]).where(~is_adjusted), own.where(~is_adjusted)
    )


def points():
    rows, cols = np.unravel_index(
        np.random.default_rng(0).choice(TRUTH.size, 400, replace=False), TRUTH.shape
    )
    places = shapely.points(*(UTM["transform"] * (cols + 0.5, rows + 0.5)))
    Path("points.gpkg").unlink(missing_ok=True)
    return vector("points.gpkg", places, UTM["crs"], truth=TRUTH[rows, cols])


def test_pooled_results_are_those_without_zones():
    zoned, plain = segeval.count(**rasters(), **zones(NESTED)), segeval.count(**rasters())
    assert zoned.pixels == plain.pixels
    assert has_note(zoned, "Each zone is scored whole")
    for analysis in (segeval.intervals, segeval.compare, lambda c: segeval.metrics(c, "tile")):
        xr.testing.assert_allclose(analysis(zoned), analysis(plain))


def test_the_spread_across_zones_is_that_of_whole_zones():
    spread = segeval.reproducibility(count(**zones(NESTED), tile=40))["accuracy"].sel(level="zone")
    right = [(TRUTH == GUESS)[inside(box)].mean() for box in NESTED.values()]
    found = spread.sel(statistic=["pooled", "min", "max", "sd"])
    expected = [(TRUTH == GUESS).mean(), min(right), max(right), np.std(right, ddof=1)]
    assert found.values == pytest.approx(expected)


def test_zones_as_blocks_give_shared_ground_to_the_smallest():
    provinces = {f"p{n:02}": (0, 80, 10 * n, 10 * n + 10) for n in range(12)}
    nested = count(**zones(provinces | {"Country": (0, 80, 0, 120)}), objects=True)
    plain = count(**zones(provinces), objects=True)
    found = segeval.intervals(nested, block="zone")
    assert found.attrs["blocks"] == 12
    assert has_note(found, "counts in the smallest only")
    xr.testing.assert_allclose(found, segeval.intervals(plain, block="zone"))


def test_a_selection_of_zones_has_their_ground_once():
    both = count(**zones(NESTED)).select(zone=["Park", "West"])
    held = inside(NESTED["Park"], NESTED["West"])
    assert pairs(both) == naive_pairs(TRUTH[held], GUESS[held])
    assert segeval.metrics(both, "zone")["scored"].values.tolist() == [40 * 85, 80 * 50]


def test_counts_with_other_overlaps_add_up():
    other = count(**zones({"Lake": (0, 10, 0, 10), "West": NESTED["West"]}))
    total = reduce(add, [count(**zones(NESTED)), other] * 20)
    scored = segeval.metrics(total, "zone")["scored"].to_series().to_dict()
    once = {"Country": 8800, "East": 4800, "Park": 3400, "West": 2 * 4000, "Lake": 100}
    assert scored == {name: 20 * pixels for name, pixels in once.items()}
    assert total.pixels["scored"] == 40 * TRUTH.size


def version_of(counts):
    segeval.save(counts, "run.nc")
    with h5netcdf.File("run.nc") as file:
        return file.attrs["format_version"], json.loads(file.attrs["layout"]).get("overlaps")


def test_only_overlaps_need_version_4():
    assert version_of(count(**zones({name: NESTED[name] for name in ("West", "East")}))) == (
        1,
        None,
    )
    version, overlaps = version_of(counts := with_scores(**zones(NESTED)))
    assert (version, sorted(overlaps)) == (4, [[0, 1], [0, 1, 2], [0, 2, 3], [0, 3]])
    assert_scored_whole(loaded := segeval.load("run.nc"), NESTED)
    xr.testing.assert_identical(segeval.metrics(loaded, "zone"), segeval.metrics(counts, "zone"))


def test_a_version_4_file_opens_whole():
    assert_scored_whole(segeval.load(ROOT / "tests" / "known" / "version-4.nc"), NESTED)


def test_every_verb_gives_whole_zones():
    import pyogrio.raw

    rasters(), with_scores(**zones(NESTED))
    flags = "--zones", "zones.gpkg", "--zone-field", "name"
    scored = "--reference", "r.tif", *flags, "--tile", 8
    sizes = [inside(NESTED[name]).sum() for name in sorted(NESTED)]
    run("evaluate", "p.tif", *scored, "--save", "p.nc", "--layer", "l.gpkg", "--report", "r.html")
    run("evaluate", "q.tif", *scored, "--save", "q.nc")
    for words in (
        ("evaluate", "p.nc", "q.nc"),
        ("curves", "s.tif", *scored, "--positive", 1),
    ):
        document = run_json(*words, "--by", "zone")
        units = document["maps"][0]["units"] if "maps" in document else document["units"]
        assert [unit["scored"] for unit in units] == sizes
    about, _, shapes, fields = pyogrio.raw.read("l.gpkg", "zones")
    assert fields[list(about["fields"]).index("scored")].tolist() == sizes
    assert (shapely.area(shapely.from_wkb(shapes)) / 100).tolist() == sizes
    for words in (
        ("compare", "p.nc", "q.nc", "--by", "zone", "--block", "zone"),
        ("reproducibility", "q.tif", *scored, "--grains", "1,2"),
        ("change", "r.tif", "p.tif", *flags, "--layer", "c.gpkg"),
        (
            "estimate",
            "p.tif",
            "--samples",
            points(),
            "--field",
            "truth",
            *flags,
            "--layer",
            "e.gpkg",
        ),
    ):
        assert "Each zone is scored whole" in run(*words, "--report", "r.html").stderr
    about, *_, fields = pyogrio.raw.read("e.gpkg", "points")
    assert "Country, Park, West" in fields[list(about["fields"]).index("zone")]


def test_strata_that_overlap_stop_an_estimate():
    def estimate(boxes, **options):
        strata = {"strata": zones(boxes)["zones"], "strata_field": "name", **options}
        return segeval.estimate(
            predicted=tif("p.tif", GUESS), samples=points(), field="truth", **strata
        )

    overlapping = {"a": (0, 80, 0, 90), "b": (0, 80, 40, 120)}
    with pytest.raises(InputError, match=r"strata in zones\.gpkg overlap.*--as-is"):
        estimate(overlapping)
    apart = estimate({"a": (0, 80, 0, 40), "b": (0, 80, 40, 120)})
    xr.testing.assert_allclose(estimate(overlapping, as_is=True), apart)
