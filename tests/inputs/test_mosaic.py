"""A folder of tiles gives what the whole raster gives."""

import json
import shutil
from pathlib import Path

import numpy as np
import pyproj
import pytest
import rasterio
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from rasterio.transform import Affine

import segeval
from segeval import InputError, count
from tests.forks import forked_command
from tests.helpers import (
    TILED,
    UTM,
    at,
    cut,
    has_note,
    left_out,
    naive_pairs,
    pairs,
    patches,
    refusal,
    run,
    run_json,
    spoiled,
    tif,
    vector,
)

pytestmark = pytest.mark.usefixtures("here")

TRUTH = patches(0, (70, 90)) + 1
GUESS = spoiled(TRUTH - 1, 1) + 1
RIGHT = naive_pairs(TRUTH, GUESS)


@pytest.fixture
def tiled():
    return {
        "reference": cut("ref", TRUTH, [33], [20, 61], **TILED),
        "predicted": cut("map", GUESS, [10, 50], [45], 3),
    }


@pytest.fixture
def whole():
    return {"reference": tif("ref.tif", TRUTH), "predicted": tif("map.tif", GUESS)}


CUTS = st.tuples(
    *(st.sets(st.integers(1, side - 1), max_size=3).map(sorted) for side in TRUTH.shape)
)


@given(ours=st.none() | CUTS, theirs=CUTS, overlap=st.sampled_from([0, 0, 2]), swap=st.booleans())
def test_any_two_tilings_give_the_whole_matrix(ours, theirs, overlap, swap, small_windows):
    first, second = (GUESS, TRUTH) if swap else (TRUTH, GUESS)
    sources = [
        tif("a.tif", first) if ours is None else cut("a", first, *ours),
        cut("b", second, *theirs, overlap),
    ]
    counts = count(
        **dict(zip(("reference", "predicted"), sources[:: -1 if swap else 1], strict=True))
    )
    if ours == theirs and not overlap:
        assert counts.tile is None  # they pair by name
    assert pairs(counts) == RIGHT
    assert counts.pixels["total"] == TRUTH.size


def test_every_analysis_is_that_of_the_whole_rasters(tiled, whole, small_windows):
    zones = patches(2, TRUTH.shape, 3, 25)
    options = {"tile": 12, "grains": [1, 2, 3]}
    ours = count(**tiled, **options, zones=cut("zones", zones, [5], [70]))
    theirs = count(**whole, **options, zones=tif("zones.tif", zones))
    for analysis in (
        lambda c: segeval.metrics(c, "tile"),
        lambda c: segeval.metrics(c, "zone", weight="area"),
        segeval.intervals,
    ):
        xr.testing.assert_allclose(analysis(ours), analysis(theirs))


def test_each_file_of_the_reference_is_an_image(tiled):
    result = segeval.metrics(count(**tiled), "image")
    assert result["scored"].sel(image="04").item() == 37 * 41
    assert result["accuracy"].sel(image="04").item() == pytest.approx(
        (TRUTH == GUESS)[33:, 20:61].mean()
    )


def test_the_last_file_with_data_gives_a_shared_pixel():
    tif("map/a.tif", np.full((4, 6), 1, "u1"), nodata=0)
    tif("map/b.tif", np.array([[9, 2, 2, 2]] * 4, "i2"), transform=at(0, 3), nodata=9)
    counts = count(reference=tif("r.tif", np.ones((4, 8), "u1")), predicted="map", as_is=True)
    assert pairs(counts) == {(1, 1): 16, (1, 2): 12}
    assert left_out(counts) == {"outside": 4}
    assert has_note(counts, "overlap", "counts once")


def test_a_code_is_nodata_only_in_the_tiles_that_tag_it():
    tif("map/a.tif", [[0, 1]], nodata=0)
    tif("map/b.tif", [[0, 1]], transform=at(0, 2), nodata=1)
    counts = count(reference=tif("r.tif", [[0, 1, 0, 1]]), predicted="map")
    assert pairs(counts) == {(1, 1): 1, (0, 0): 1}
    assert left_out(counts) == {"predicted_nodata": 2}


@pytest.mark.parametrize("odd", ["nothing", "points", "side-car", "world file", "crs", "mask"])
def test_tiles_that_share_a_header_are_placed_and_masked_as_gdal_does(odd):
    cut("map", GUESS, [35], [30, 60], nodata=9)
    cut("ref", TRUTH, [], [])
    if odd == "points":
        for path in Path("map").iterdir():
            with rasterio.open(path, "r+") as file:
                file.update_tags(AREA_OR_POINT="Point")
    elif odd == "side-car":
        band = '<PAMRasterBand band="1"><NoDataValue>2</NoDataValue></PAMRasterBand>'
        Path("map/04.tif.aux.xml").write_text(f"<PAMDataset>{band}</PAMDataset>")
    elif odd == "world file":  # GDAL prefers a file's own place
        Path("map/04.tfw").write_text("10\n0\n0\n-10\n0\n0\n")
    elif odd == "crs":
        tif("map/04.tif", GUESS[35:, 30:60], transform=at(35, 30), nodata=9, crs="EPSG:32634")
    elif odd == "mask":
        part = GUESS[35:, 30:60]
        tif("map/04.tif", part, transform=at(35, 30), nodata=9, mask=part != 3)
    seen = np.zeros_like(GUESS)
    for path in Path("map").glob("*.tif"):
        with rasterio.open(path) as file:
            col, row = (round(own) for own in ~UTM["transform"] * (file.transform * (0, 0)))
            if file.crs == UTM["crs"]:
                part = file.read(1, masked=True).filled(0)
                seen[row : row + file.height, col : col + file.width] = part
    counts = count(reference="ref/00.tif", predicted="map", as_is=True)
    assert pairs(counts) == naive_pairs(TRUTH[seen > 0], seen[seen > 0])


def test_files_of_the_same_names_but_other_ground_are_not_paired():
    maps = {"reference": cut("ref", TRUTH, [], [30]), "predicted": cut("map", GUESS, [40], [])}
    assert pairs(count(**maps)) == RIGHT


def test_scattered_tiles_are_scored_each_on_its_own():
    for name, row in (("a", 0), ("b", 50_000), ("c", 50_002)):
        tif(f"ref/{name}.tif", np.ones((4, 4), "u1"), transform=at(row, row and 40_000))
    tif("map/x.tif", np.ones((4, 4), "u1"))
    tif("map/y.tif", np.ones((9, 9), "u1"), transform=at(50_000, 40_000))
    result = segeval.metrics(count(reference="ref", predicted="map"), "image")
    assert result["scored"].to_series().to_dict() == {"a": 16, "b": 8, "c": 16}


def in_two_utm_zones(folder, classify, size=100):
    """Tiles that overlap across 12° east. Returns each one's longitudes and latitudes."""
    places = []
    for zone, west in ((32632, 11.93), (32633, 11.98)):
        x, y = np.round(
            pyproj.Transformer.from_crs(4326, zone, always_xy=True).transform(west, 50), -2
        )
        transform = Affine(size, 0, x, 0, -size, y)
        centres = transform * np.meshgrid(np.arange(60) + 0.5, np.arange(50) + 0.5)
        places.append(pyproj.Transformer.from_crs(zone, 4326, always_xy=True).transform(*centres))
        tif(f"{folder}/{zone}.tif", classify(*places[-1]), crs=f"EPSG:{zone}", transform=transform)
    return places


def stripes(lon, lat):
    return (np.floor(lon * 100) % 3).astype("u1")


DEGREES = {"crs": "EPSG:4326", "transform": Affine(0.001, 0, 11.9, 0, -0.001, 50.02)}
LON, LAT = DEGREES["transform"] * np.meshgrid(np.arange(200) + 0.5, np.arange(100) + 0.5)


def sampled(path, lon, lat):
    """A file's values at these places, and -1 outside it."""
    with rasterio.open(path) as file:
        x, y = pyproj.Transformer.from_crs(4326, file.crs, always_xy=True).transform(lon, lat)
        cols, rows = np.floor(~file.transform * (x, y)).astype(int)
        inside = (rows >= 0) & (rows < file.height) & (cols >= 0) & (cols < file.width)
        return np.where(inside, file.read(1).astype(int)[rows * inside, cols * inside], -1)


def test_a_map_in_two_utm_zones_meets_one_reference(small_windows):
    in_two_utm_zones("map", stripes)
    west, east = (sampled(f"map/{zone}.tif", LON, LAT) for zone in (32632, 32633))
    guess = np.where(east >= 0, east, west)
    assert ((west >= 0) & (east >= 0)).any()
    counts = count(reference=tif("r.tif", stripes(LON, LAT), **DEGREES), predicted="map")
    assert pairs(counts) == naive_pairs(stripes(LON, LAT)[guess >= 0], guess[guess >= 0])
    with pytest.raises(InputError, match="several grids"):
        count(reference="r.tif", predicted="map", align="majority")


def test_ground_that_two_utm_zones_share_counts_once(small_windows):
    west, _ = in_two_utm_zones("ref", stripes)
    shared = (sampled("ref/32633.tif", *west) >= 0).sum()
    counts = count(reference="ref", predicted=tif("p.tif", stripes(LON, LAT), **DEGREES))
    assert shared > 500
    assert counts.pixels["scored"] == counts.pixels["total"] == 2 * 3000 - shared
    assert has_note(counts, "several grids")
    sizes = run_json("inspect", "ref")["maps"][0]["per_class"]["pixels"]
    assert sum(sizes) == 2 * 3000 - shared


def test_an_estimate_takes_a_mosaic(tiled, whole):
    rows, cols = np.random.default_rng(0).integers(TRUTH.shape, size=(200, 2)).T
    x, y = UTM["transform"] * (cols + 0.5, rows + 0.5)
    points = {"samples": {"x": x, "y": y, "c": TRUTH[rows, cols]}, "field": "c", "crs": UTM["crs"]}
    ours, theirs = (
        segeval.estimate(predicted=maps["predicted"], **points) for maps in (tiled, whole)
    )
    xr.testing.assert_allclose(ours, theirs)


def test_an_estimate_takes_a_map_in_two_utm_zones():
    (lon, lat), _ = in_two_utm_zones("map", stripes)
    shared = (sampled("map/32633.tif", lon, lat) >= 0).sum()
    lon, lat = lon[::7, ::7].ravel(), lat[::7, ::7].ravel()
    west, east = (sampled(f"map/{zone}.tif", lon, lat) for zone in (32632, 32633))
    points = {"lon": lon, "lat": lat, "c": np.where(east >= 0, east, west)}
    result = segeval.estimate(predicted="map", samples=points, field="c", crs="EPSG:4326")
    assert result["accuracy"].sel(statistic="value") == 1
    tiles = [count(reference=tile, predicted=tile) for tile in Path("map").iterdir()]
    once = sum(own.pixels["total"] for own in tiles) - shared
    assert result["stratum_size"].sum() == once
    assert count(reference="map", predicted="map").pixels["total"] == once


def test_scores_may_be_a_mosaic(tiled, whole):
    scores = np.random.default_rng(0).random((4, *TRUTH.shape), "f4")
    ours = segeval.count_scores(reference="ref", scores=cut("s", scores, [20], [7]))
    theirs = segeval.count_scores(reference="ref.tif", scores=tif("s.tif", scores))
    xr.testing.assert_allclose(*map(segeval.precision_recall, (ours, theirs)))


def read(path):
    with rasterio.open(path) as file:
        return file.read(), file.transform


def test_a_saved_mosaic_gives_the_maps_and_the_report_of_the_whole(tiled, whole, here):
    run("evaluate", "map", "--reference", "ref", "--save", "run.nc")
    run("evaluate", "run.nc", "--error-map", "e.tif", "--tile-map", "t.tif", "--report", "r.html")
    run(
        "evaluate",
        "map.tif",
        "--reference",
        "ref.tif",
        "--error-map",
        "e2.tif",
        "--tile-map",
        "t2.tif",
    )
    for name in "et":
        np.testing.assert_equal(read(f"{name}.tif"), read(f"{name}2.tif"))
    assert "could not" not in (here / "r.html").read_text()
    run("evaluate", "run.nc", "--error-map", "errors")
    np.testing.assert_array_equal(Image.open("errors/04.png"), read("e.tif")[0][0, 33:, 20:61])
    assert "input" in refusal("evaluate", "run.nc", "--error-map", "ref/04.tif")
    by_image = [
        run_json("evaluate", *source, "--by", "image")
        for source in (["run.nc"], ["map", "--reference", "ref"])
    ]
    assert by_image[0] == by_image[1]


def test_mosaics_add_up(tiled):
    once = count(**tiled)
    assert pairs(once + once) == {pair: 2 * n for pair, n in RIGHT.items()}
    assert segeval.metrics(once + once, "image").sizes["image"] == 12


def test_polygons_meet_a_mosaic(tiled):
    box = pytest.importorskip("shapely").box(
        *(UTM["transform"] * (10, 60)), *(UTM["transform"] * (80, 5))
    )
    counts = count(
        reference=vector("v.gpkg", [box], UTM["crs"], c=[1]),
        field="c",
        predicted="map",
        background="none",
    )
    assert pairs(counts) == naive_pairs(np.ones((55, 70), int), GUESS[5:60, 10:80])


def test_tiles_that_differ_in_their_bands_are_refused(tiled):
    tif("map/99.tif", np.ones((3, 5, 5), "f4"), transform=at(70, 0))
    with pytest.raises(InputError, match=r"99\.tif"):
        count(**tiled)


def test_few_files_of_a_large_mosaic_are_open_at_once(whole):
    cut("map", GUESS, range(4, 70, 4), range(4, 90, 4))
    result = forked_command(
        *("evaluate", "map", "--reference", "ref.tif", "--format", "json"),
        limits={"RLIMIT_NOFILE": 48},
    )
    assert json.loads(result.stdout)["maps"][0]["overall"]["accuracy"] == pytest.approx(
        (TRUTH == GUESS).mean()
    )


def test_two_dates_of_a_tile_are_not_blended(tiled, whole):
    shutil.copy("map/00.tif", "map/00-later.tif")
    assert has_note(count(reference="ref.tif", predicted="map"), "counted for each")


def test_a_file_that_hides_the_tiles_is_named(tiled, whole):
    shutil.copy("map.tif", "map/merged.tif")
    assert has_note(count(**tiled), "merged.tif covers all of")


def test_the_tiles_of_a_mask_unite():
    tif("mask/a.tif", [[1, 1, 1]])
    tif("mask/b.tif", [[0, 0, 1, 0]], transform=at(0, 1))
    assert (
        count(reference=tif("r.tif", [[1] * 5]), predicted="r.tif", mask="mask").pixels["scored"]
        == 4
    )


@pytest.mark.parametrize("cols", [[1], [89], [44]])
def test_a_tile_that_shares_a_name_but_not_all_its_ground_is_part_of_a_mosaic(cols):
    reference = cut("ref", TRUTH, [], [45] * (cols == [44]))
    assert pairs(count(reference=reference, predicted=cut("map", GUESS, [], cols))) == RIGHT
