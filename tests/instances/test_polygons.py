"""Polygons as objects and as maps."""

import numpy as np
import pytest
import rasterio.features
import rasterio.warp
import shapely
from hypothesis import given
from hypothesis import strategies as st

from segeval.scan.tasks import tuned
from tests.helpers import UTM, cut, refusal, run_json, tif, vector
from tests.instances.helpers import FEWER, assert_counts, box, naive_counts, objects_of

pytestmark = pytest.mark.usefixtures("here")
WEST, NORTH = 500_000, 5_000_000


def on_the_ground(shape):
    return shapely.transform(shape, lambda points: points * (10, -10) + (WEST, NORTH))


def footprints(path, *boxes, **fields):
    shapes = [
        on_the_ground(shapely.box(left, top, right, bottom)) for top, left, bottom, right in boxes
    ]
    return vector(path, shapes, UTM["crs"], **fields)


def burnt(shape):
    return rasterio.features.rasterize([shape], (20, 30), transform=UTM["transform"]) > 0


def entry(predicted, reference, *flags):
    return run_json("evaluate", predicted, "--reference", reference, *flags)["maps"][0]


@FEWER
@given(st.integers(0, 2**32), st.tuples(st.integers(4, 24), st.integers(4, 32)))
def test_polygons_that_overlap_agree_with_gdal_and_a_naive_matcher(seed, window):
    random = np.random.default_rng(seed)

    def shape():
        centre = random.random(2) * (30, 20)
        hull = shapely.MultiPoint(centre + random.normal(0, 4, (6, 2))).convex_hull
        other = shapely.Point(centre + random.normal(0, 5, 2)).buffer(1.5)
        return on_the_ground(hull.symmetric_difference(other))

    truth = [shape() for _ in range(6)]
    guess = [*(own.buffer(random.normal(3, 3)) for own in truth + truth[:2]), shape()]
    files = [vector(f"{n}.gpkg", own, UTM["crs"]) for n, own in enumerate((truth, guess))]
    frame = footprints("frame.gpkg", (0, 0, 20, 30))
    with tuned(window_shape=window, least_task_pixels=1, rows_between_merges=5):
        found = entry(*files[::-1], "--instances", "--resolution", 10, "--mask", frame, "--as-is")
    sides = ([(1, burnt(own)) for own in side if not own.is_empty] for side in (truth, guess))
    assert_counts(found, naive_counts(*sides))


HOUSES = (2, 2, 8, 8), (2, 8, 8, 14), (12, 4, 18, 12)  # the first two share a wall
IDS = sum(n * box(*own) for n, own in enumerate(HOUSES, 1))


def test_polygons_go_on_either_side_of_ids_and_of_their_tiles():
    polygons = footprints("houses.gpkg", *HOUSES, owner=["a", "b", "c"])
    for ids in (tif("ids.tif", IDS), cut("tiles", IDS, [5], [6])):
        assert objects_of(entry(ids, polygons, "--instances", "--report", "r.html")) == (3, 0, 0)
        assert objects_of(entry(polygons, ids, "--instances")) == (3, 0, 0)


def test_false_buildings_count_outside_the_footprints():
    predicted = tif(
        "p.tif",
        box(*HOUSES[0]) + box(*HOUSES[2]) + box(2, 20, 6, 24) + box(10, 20, 16, 28),
        np.uint8,
    )
    found = entry(predicted, footprints("r.gpkg", HOUSES[0], HOUSES[2]), "--instances")
    assert objects_of(found) == (2, 0, 2)
    assert found["per_class"]["iou"][1] == 84 / 148


def test_polygons_are_a_map_of_classes_beside_rasters():
    reference = tif("r.tif", np.array([0, 4, 4, 9])[IDS], np.uint8)
    predicted = footprints("p.gpkg", *HOUSES, kind=[4, 4, 9])
    for flags in (["--field", "kind"], ["--for", "p", "field=kind"]):
        maps = run_json(
            "evaluate",
            predicted,
            tif("q.tif", 0 * IDS),
            "--reference",
            reference,
            "--as-is",
            *flags,
        )["maps"]
        assert [(own["name"], own["overall"]["accuracy"]) for own in maps] == [("p", 1), ("q", 0.8)]
    assert "field" in refusal("evaluate", predicted, "--reference", reference)


def test_names_and_scores_come_from_fields():
    reference = footprints("r.gpkg", *HOUSES, kind=["shed", "House", "shed"])
    predicted = footprints("p.gpkg", *HOUSES, kind=["shed", "shed", "Shed"], conf=[0.9, 0.8, 0.1])
    flags = "--instances", "--resolution", 1, "--field", "kind"
    found = entry(predicted, reference, *flags, "--predicted-threshold", 0.5)
    assert found["names"] == ["background", "House", "shed"]
    assert [objects_of(found, code) for code in (1, 2)] == [(0, 1, 0), (1, 1, 1)]
    bare = footprints("bare.gpkg", *HOUSES)
    assert "no field 'kind'" in refusal("evaluate", bare, "--reference", reference, *flags)
    assert objects_of(entry(bare, reference, *flags[:3])) == (3, 0, 0)


def test_a_map_may_find_nothing():
    reference, nothing = footprints("r.gpkg", *HOUSES), footprints("p.geojson")
    assert objects_of(entry(nothing, reference, "--instances", "--resolution", 5)) == (0, 3, 0)


def test_a_resolution_is_in_metres_where_the_polygons_are_in_degrees():
    def in_degrees(points):
        return np.transpose(rasterio.warp.transform(UTM["crs"], "EPSG:4326", *points.T))

    shapes = [
        shapely.transform(on_the_ground(shapely.box(b, a, d, c)), in_degrees)
        for a, b, c, d in HOUSES
    ]
    found = entry(
        footprints("p.gpkg", *HOUSES),
        vector("r.geojson", shapes),
        "--instances",
        "--resolution",
        0.5,
    )
    assert found["per_class"]["panoptic_quality"][1] > 0.99
    assert found["per_class"]["reference_area_ha"][1] == pytest.approx(1.2, rel=0.01)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ([], "--resolution"),
        (["--resolution", 1e-6], "the limit"),
        (["--resolution", 500], "cover no pixel"),
    ],
)
def test_a_missing_or_unfit_resolution_stops(flags, said):
    path = footprints("r.gpkg", *HOUSES)
    assert said in refusal("evaluate", path, "--reference", path, "--instances", *flags)


def test_a_map_of_polygons_changes_nothing_for_another_map():
    areas = footprints("r.gpkg", *HOUSES, kind=[1, 1, 2])
    raster = tif("a.tif", 1 + box(10, 0, 20, 30), np.uint8)
    predicted = footprints("b.gpkg", (0, 0, 10, 30), (10, 0, 20, 30), kind=[1, 2])
    maps = run_json("compare", raster, predicted, "--reference", areas, "--field", "kind")["maps"]
    assert [own["overall"]["accuracy"] for own in maps] == [1, 1]
    alone = predicted, areas, "--field", "kind", "--resolution", 10
    assert "--background none" in refusal("evaluate", alone[0], "--reference", *alone[1:])
    assert entry(*alone, "--background", "none")["overall"]["accuracy"] == 1


def test_a_field_that_qupath_has_too_makes_no_slide_of_a_town():
    path = footprints("r.geojson", *HOUSES, object_type=["cell"] * 3)
    assert objects_of(entry(path, path, "--instances", "--resolution", 5)) == (3, 0, 0)


def test_a_reference_may_have_no_object():
    assert objects_of(entry(tif("p.tif", IDS), footprints("r.geojson"), "--instances")) == (0, 0, 3)


def test_scores_go_with_instances():
    scores = "--instances", "--scores", tif("s.tif", (IDS > 0) * 0.9)
    for reference in (footprints("r.gpkg", *HOUSES), tif("r.tif", IDS)):
        assert entry(tif("p.tif", IDS), reference, *scores)["per_class"]["auprc"][1] == 1
