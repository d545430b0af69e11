"""Drawing points, writing them, and reading them back."""

import csv
import os
import shutil

import numpy as np
import pytest
import rasterio
import shapely
import xarray as xr
from rasterio.transform import Affine
from scipy.stats import chisquare

from segeval import FileError, InputError, estimate, sample
from segeval.kernels.drawing import smallest_keys
from tests.helpers import (
    ROOT,
    TILED,
    UTM,
    cut,
    has_note,
    patches,
    refusal,
    run,
    run_json,
    spoiled,
    text,
    tif,
    vector,
)

pytestmark = pytest.mark.usefixtures("here")

TRUTH = patches(0, (90, 130)) + 1
MAP = np.where(patches(1, TRUTH.shape, 9) == 0, 0, spoiled(TRUTH - 1, 2) + 1).astype(np.uint8)
WEST = np.tile(np.arange(130) < 60, (90, 1))
FEW = {"size": 120, "min_per_stratum": 20}


def naive_key(seed, position):
    def mix(v):
        v = (v ^ v >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        v = (v ^ v >> 27) * 0x94D049BB133111EB % 2**64
        return v ^ v >> 31

    return mix((mix(seed) + (position + 1) * 0x9E3779B97F4A7C15) % 2**64)


def pixels_of(points):
    rows, cols = rasterio.transform.rowcol(UTM["transform"], points["x"], points["y"])
    return np.array(rows), np.array(cols)


def map_file():
    return tif("map.tif", MAP, nodata=0, **TILED)


def test_the_first_key_is_that_of_splitmix64():
    zero = np.zeros(1, np.int32)
    keys, _ = smallest_keys(np.zeros((1, 1), np.uint8), zero, np.array([1]), 0, 0, 1)
    assert keys[0] == naive_key(0, 0) == 0xE220A8397B1DCDAF


@pytest.mark.parametrize("seed", [0, 7, 2**64 - 1])
def test_each_stratum_gives_the_pixels_with_its_smallest_keys(seed):
    points = sample(map_file(), seed=seed, **FEW)
    drawn = np.ravel_multi_index(pixels_of(points), MAP.shape)
    for code, number in enumerate(points["stratum_samples"].values, 1):
        ranked = sorted(np.flatnonzero(code == MAP).tolist(), key=lambda at: naive_key(seed, at))
        assert set(drawn[points["point_stratum"] == code]) == set(ranked[:number])
    assert points["weight"].sum() == pytest.approx((MAP > 0).sum())


def test_no_point_depends_on_windows_workers_or_files(tune):
    expected = sample(map_file(), **FEW)
    for name, rows, cols in (("a", 0, 0), ("b", 0, 65), ("c", 45, 0), ("d", 45, 65)):
        moved = UTM["transform"] * Affine.translation(cols, rows)
        tif(f"tiles/{name}.tif", MAP[rows : rows + 45, cols : cols + 65], nodata=0, transform=moved)
    for shape, workers in (((16, 32), 1), ((48, 16), 3)):
        tune(window_shape=shape, least_task_pixels=1, cost_of_opening=1, rows_between_merges=20)
        for source in ("map.tif", "tiles"):
            xr.testing.assert_allclose(sample(source, workers=workers, **FEW), expected, rtol=1e-12)


def test_repeated_blocks_get_keys_of_their_own(small_windows):
    flat = np.ones((64, 64), np.uint8)
    stored = sample(tif("flat.tif", flat, compress="deflate", **TILED), size=60)
    ranked = sorted(range(flat.size), key=lambda at: naive_key(0, at))
    assert set(np.ravel_multi_index(pixels_of(stored), flat.shape)) == set(ranked[:60])


def test_a_plan_beyond_the_reserve_is_drawn_in_full():
    points = sample(np.ones((300, 300), np.uint8), target_se=0.005)
    assert (
        len(set(zip(points["x"].values, points["y"].values, strict=True))) == points["size"] > 5000
    )


def test_a_larger_sample_holds_a_smaller_one_and_the_order_hides_the_strata():
    small, large = (sample(map_file(), size=size) for size in (300, 900))
    assert set(zip(*pixels_of(small), strict=True)) < set(zip(*pixels_of(large), strict=True))
    assert len(set(large["point_stratum"].values[:20])) == 4


def test_every_pixel_has_the_same_chance():
    labels = np.ones((8, 10), np.uint8)
    draws = [sample(labels, design="simple", size=20, seed=seed) for seed in range(100)]
    hits = np.bincount(np.concatenate([d["y"] // 1 * 10 + d["x"] // 1 for d in draws]).astype(int))
    assert chisquare(hits).pvalue > 0.05


def read(path):
    """The columns of a file of points, and a function that writes them in the same format."""
    if path.endswith(".csv"):
        with open(path, newline="") as file:
            columns = {name: list(cells) for name, *cells in zip(*csv.reader(file), strict=True)}

        def write(name, changed):
            with open(name, "w", newline="") as file:
                csv.writer(file).writerows([changed, *zip(*changed.values(), strict=True)])
            return name

        return columns, write
    import pyogrio.raw
    import shapely

    meta, _, shapes, values = pyogrio.raw.read(path, layer=0)
    columns = dict(zip(meta["fields"], values, strict=True))
    kept = {
        name: own
        for name, own in columns.items()
        if name == "reference" or own[0] == own[0] is not None
    }
    return kept, lambda name, changed: vector(
        name, shapely.from_wkb(shapes), meta["crs"], **changed
    )


def labelled(path, keep=slice(None)):
    columns, write = read(path)
    places = {axis: np.array(columns[axis], float) for axis in "xy"}
    columns["reference"] = TRUTH[pixels_of(places)].astype(int)
    return write(f"labelled-{path}", {name: own[keep] for name, own in columns.items()})


def by_hand(path, strata, inside=True):
    """Accuracy, and the pixels of class 1, from the textbook's weights."""
    columns, _ = read(path)
    at = pixels_of({axis: np.array(columns[axis], float) for axis in "xy"})
    sizes = np.bincount(strata[(MAP > 0) & inside])
    weights = sizes[strata[at]] / np.bincount(strata[at])[strata[at]]
    return np.average(MAP[at] == TRUTH[at], weights=weights), weights @ (TRUTH[at] == 1)


def estimated(path, *flags):
    (entry,) = run_json("estimate", "map.tif", "--samples", path, "--field", "reference", *flags)[
        "maps"
    ]
    return entry, (entry["overall"]["accuracy"], entry["per_class"]["area"][0])


@pytest.mark.parametrize("blind", [[], ["--blind"]])
@pytest.mark.parametrize("suffix", ["csv", "gpkg", "geojson", "kml"])
def test_a_file_reads_back_with_no_flag_but_its_field(suffix, blind):
    run("sample", map_file(), "--size", 240, "--output", f"p.{suffix}", *blind)
    columns, _ = read(f"p.{suffix}")
    assert {"id", "x", "y", "lon", "lat", "reference"} <= columns.keys()
    assert ("stratum" in columns) == ("weight" in columns) == (not blind)
    assert not any(columns["reference"])
    assert estimated(labelled(f"p.{suffix}"))[1] == pytest.approx(by_hand(f"p.{suffix}", MAP))


@pytest.mark.parametrize("blind", [[], ["--blind"]])
@pytest.mark.parametrize(
    ("flags", "strata", "inside"),
    [
        ("--design simple", np.zeros_like(MAP), True),
        ("--mask west.tif", MAP, WEST),
        ("--design simple --mask west.tif", np.zeros_like(MAP), WEST),
        ("--ignore 4", MAP, MAP != 4),
        ("--predicted-recode 2=1", np.where(MAP == 2, 1, MAP), True),
    ],
)
def test_the_points_remember_their_design_even_if_rows_are_deleted(flags, strata, inside, blind):
    tif("west.tif", WEST, "u1")
    run("sample", map_file(), "--size", 240, "--output", "p.csv", *flags.split(), *blind)
    entry, found = estimated(part := labelled("p.csv", slice(150)))
    assert found == pytest.approx(by_hand(part, strata, inside))
    assert sum(entry["per_class"]["area_ha"]) == pytest.approx(
        ((MAP > 0) & inside).sum() / 100, rel=1e-3
    )
    if flags == "--mask west.tif":
        mapped = np.bincount(MAP[WEST])[1:] / 100
        assert entry["per_class"]["mapped_area_ha"] == pytest.approx(mapped, rel=1e-3)


def test_another_map_is_weighted_by_the_strata_that_were_drawn_from():
    sample(map_file(), output="p.csv", blind=True, **FEW)
    other = {"samples": labelled("p.csv"), "field": "reference", "predicted": tif("b.tif", TRUTH)}
    result = estimate(**other)
    assert result["area"][0, 0] == pytest.approx(by_hand("p.csv", MAP)[1])
    assert has_note(result, "only a part of the map")
    assert "mapped_area_ha" not in result
    assert has_note(
        estimate(**other, design="simple"), "other strata or sizes than the points record"
    )


def test_a_mask_at_the_estimate_is_a_region_of_what_was_drawn():
    sample(map_file(), output="p.csv", size=400)
    given = {"samples": labelled("p.csv"), "field": "reference", "predicted": "map.tif"}
    masked, zoned = (
        estimate(**given, **{role: tif("w.tif", WEST, "u1")}) for role in ("mask", "zones")
    )
    for name in ("accuracy", "area_ha"):
        assert masked[name].values[:2] == pytest.approx(
            zoned[name].sel(zone=1).values[:2], rel=1e-6
        )


def test_the_dataset_serves_as_samples():
    points = sample(map_file(), output="p.csv", **FEW)
    points["reference"] = "id", TRUTH[pixels_of(points)]
    result = estimate(samples=points, predicted="map.tif", field="reference")
    assert result["accuracy"][0] == pytest.approx(by_hand("p.csv", MAP)[0])


def test_points_that_were_drawn_with_the_first_layout_still_read():
    shutil.copy(ROOT / "tests" / "known" / "points-1.csv", "p.csv")
    map_file()
    assert estimated(labelled("p.csv"))[1] == pytest.approx(by_hand("p.csv", MAP, WEST))


def test_dropped_points_are_named_by_their_id():
    sample(map_file(), output="p.csv", **FEW)
    columns, write = read(labelled("p.csv", slice(10, None)))
    columns["reference"][2] = ""
    result = estimate(samples=write("q.csv", columns), predicted="map.tif", field="reference")
    assert has_note(result, f"1 point with no label (id {columns['id'][2]} in q.csv)")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda own: own | {"design": ["", *own["design"][1:]]},
            r"point \d+ has no valid 'design'",
        ),
        (
            lambda own: own | {"design": [own["design"][0].swapcase(), *own["design"][1:]]},
            "no valid",
        ),
        (
            lambda own: {
                k: [c for c, s in zip(v, own["stratum"], strict=True) if s != "2"]
                for k, v in own.items()
            },
            "points of only 3",
        ),
        (
            lambda own: {k: v + read(labelled("other.csv"))[0][k] for k, v in own.items()},
            "different maps",
        ),
    ],
)
def test_a_file_whose_design_was_broken_is_refused(change, message):
    sample(map_file(), output="p.csv", **FEW)
    sample("map.tif", output="other.csv", mask=tif("w.tif", WEST, "u1"), **FEW)
    columns, write = read(labelled("p.csv"))
    with pytest.raises(InputError, match=message):
        estimate(samples=write("q.csv", change(columns)), predicted="map.tif", field="reference")


def test_rounded_places_get_a_note():
    sample(map_file(), output="p.csv", **FEW)
    columns, write = read(labelled("p.csv"))
    columns["lon"] = [f"{float(cell):.3f}" for cell in columns["lon"]]
    moved = write("q.csv", columns)
    result = estimate(samples=moved, predicted="map.tif", field="reference", missing="drop")
    assert has_note(result, "another class than they were drawn in")


@pytest.mark.parametrize("name", ["p.csv", "p.gpkg"])
def test_no_file_of_points_is_ever_overwritten(name, here):
    text(name, "weeks of work")
    with pytest.raises(FileError, match="never overwritten"):
        sample(map_file(), output=name, **FEW)
    assert "never overwritten" in refusal("sample", "map.tif", "--output", name)
    assert (here / name).read_text() == "weeks of work"


def test_a_map_with_no_crs_gives_a_table_but_nothing_for_a_globe():
    bare = tif("map.tif", MAP, nodata=0, crs=None)
    assert "no place on Earth" in refusal("sample", bare, "--output", "p.kml")
    assert ".gpkg or .csv" in refusal("sample", bare, "--output", "p.shp")
    run("sample", bare, "--size", 240, "--output", "p.csv")
    assert estimated(labelled("p.csv"))[1] == pytest.approx(by_hand("p.csv", MAP))


def test_a_stratum_of_one_pixel_adds_no_variance():
    labels = MAP.copy()
    labels[0, 0] = 9
    sample(tif("map.tif", labels, nodata=0), output="p.csv", **FEW)
    result = estimate(samples=labelled("p.csv"), predicted="map.tif", field="reference")
    assert 0 < result["accuracy"].sel(statistic="se") < 0.1
    assert not has_note(result, "one sample")


def test_an_edited_x_gets_a_note():
    sample(map_file(), output="p.csv", **FEW)
    columns, write = read(labelled("p.csv"))
    columns["x"][4] = float(columns["x"][4]) + 30
    result = estimate(samples=write("q.csv", columns), predicted="map.tif", field="reference")
    assert has_note(result, f"disagree with lon and lat for point id {columns['id'][4]} ")


def test_ignoring_a_stratum_gives_what_it_does_for_points_that_record_no_design():
    points = sample(map_file(), **FEW)
    at = pixels_of(points)
    points["truth"] = "id", np.where(MAP[at] == 4, 4, TRUTH[at])  # the whole stratum is right
    given = {"predicted": "map.tif", "field": "truth", "ignore": 4}
    bare = {name: points[name].values for name in ("x", "y", "truth")}
    drawn, typed = (
        estimate(samples=points, **given),
        estimate(samples=bare, crs=UTM["crs"], **given),
    )
    xr.testing.assert_allclose(drawn["area_ha"], typed["area_ha"])
    # On another map the stratum stays, and its points add nothing.
    other = tif("other.tif", np.where(WEST & (MAP == 1), 2, MAP).astype(np.uint8), nodata=0)
    found = estimate(samples=points, **given | {"predicted": other})["area"]
    np.testing.assert_allclose(found.sel(statistic="value"), typed["area"].sel(statistic="value"))


def test_a_tile_that_is_missing_from_the_study_area_gets_a_note():
    tiles, mask = cut("tiles", TRUTH, [30, 60], [65]), tif("mask.tif", np.ones_like(TRUTH))
    assert not has_note(sample(tiles, mask=mask, **FEW), "--mask")
    os.remove("tiles/02.tif")
    assert has_note(sample(tiles, mask=mask, **FEW), "16.7% of the pixels in --mask")
    for name in ("00", "04"):  # so that the mosaic ends before the outline does
        os.remove(f"tiles/{name}.tif")
    outline = vector(
        "outline.gpkg", [shapely.box(500_000, 4_999_100, 501_300, 5_000_000)], UTM["crs"]
    )
    assert has_note(sample(tiles, mask=outline, **FEW), "does not cover all of 1 polygon")


def test_a_zone_whose_estimated_size_is_far_from_its_true_one_gets_a_note():
    points, zones = sample(map_file(), **FEW), np.where(WEST, 1, 2).astype(np.uint8)
    at = pixels_of(points)
    zones[*(axis[:10] for axis in at)] = 3  # ten pixels, all of which were drawn
    labelled = points.assign(truth=("id", TRUTH[at]))
    result = estimate(
        samples=labelled, predicted="map.tif", field="truth", zones=tif("z.tif", zones)
    )
    assert has_note(
        result, "add up to their size", f"3 ({points['weight'][:10].mean().item():.0%})"
    )
