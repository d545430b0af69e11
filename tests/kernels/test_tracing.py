"""The pixels of polygons, against those that GDAL burns."""

import numpy as np
import pytest
import rasterio.features
import shapely
from hypothesis import given
from hypothesis import strategies as st

from segeval.formats.polygons import _burn
from segeval.geo.grid import Window
from tests.helpers import UTM, run_json, tif, vector

SHAPE = 40, 150
seeds = st.integers(0, 2**32)
windows = st.builds(
    Window, st.integers(0, 20), st.integers(0, 20), st.integers(1, 20), st.integers(1, 130)
)


def burnt(polygons, window):
    return _burn(np.array(polygons), np.arange(1, len(polygons) + 1), 0, window)


def scribble(random, corners):
    """A ring that crosses itself, and reaches beyond the grid on every side."""
    return random.uniform(-0.3, 1.3, (corners, 2)) * SHAPE[::-1]


@given(seeds, windows, st.sampled_from([3, 8, 400]))
def test_tangled_polygons_with_holes_lie_one_over_another_as_in_gdal(seed, window, corners):
    random = np.random.default_rng(seed)
    polygons = [shapely.Polygon(scribble(random, corners), [scribble(random, 4)]) for _ in range(3)]
    expected = rasterio.features.rasterize(zip(polygons, (1, 2, 3), strict=True), SHAPE)
    assert np.array_equal(burnt(polygons, window), expected[window.slices])


@given(seeds, windows)
def test_centres_that_lie_on_edges_and_corners_go_as_in_gdal(seed, window):
    random = np.random.default_rng(seed)
    corners = random.integers(0, 12, (4, 6, 2)) * (15, 5) / 2
    hulls = shapely.convex_hull(shapely.multipoints(corners))
    hulls = hulls[shapely.area(hulls) > 0]
    polygons = [hull.reverse() if random.integers(2) else hull for hull in hulls]
    expected = rasterio.features.rasterize([(p, n) for n, p in enumerate(polygons, 1)], SHAPE)
    assert np.array_equal(burnt(polygons, window), expected[window.slices])


@given(seeds)
def test_polygons_that_touch_share_no_pixel_and_leave_none(seed):
    random, (height, width) = np.random.default_rng(seed), SHAPE
    inner = random.integers(1, 40, (12, 2)) * (3.5, 0.5)
    corners = [(0, 0), (width, 0), (0, height), (width, height), *inner]
    triangles = shapely.get_parts(shapely.delaunay_triangles(shapely.MultiPoint(corners)))
    assert (sum(burnt([own], Window(0, 0, *SHAPE)) for own in triangles) == 1).all()


def test_a_far_corner_is_no_fault():
    wedge = shapely.Polygon([(2, 2), (1e30, 2), (2, 1e30)])
    assert burnt([wedge], Window(0, 0, 4, 4)).tolist() == [[0] * 4] * 2 + [[0, 0, 1, 1]] * 2


@pytest.mark.usefixtures("here")
def test_a_hole_whose_edges_run_through_centres_keeps_its_size():
    field = shapely.box(0.5, 0.5, 7.5, 7.5) - shapely.box(2.5, 2.5, 5.5, 5.5)
    placed = shapely.transform(field, lambda points: points * (10, -10) + (500_000, 5_000_000))
    vector("field.gpkg", [placed], UTM["crs"], code=[1])
    tif("ones.tif", np.ones((9, 9), np.uint8))
    line = "evaluate", "ones.tif", "--reference", "field.gpkg", "--field", "code", "--as-is"
    assert run_json(*line)["maps"][0]["matrix"]["counts"] == [[7 * 7 - 3 * 3]]
