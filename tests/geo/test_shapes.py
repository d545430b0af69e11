"""Polygons on the globe, against testing each pixel's centre in the polygon's own CRS."""

import os

import numpy as np
import pytest
import rasterio
import shapely
from rasterio.transform import Affine, from_bounds

from segeval import FileError, InputError, count, metrics
from segeval.geo.crs import reproject
from tests.helpers import has_note, pairs, png, tif, vector

pytestmark = pytest.mark.usefixtures("here")
SIDE = 120
CHECKERED = np.arange(SIDE * SIDE).reshape(SIDE, SIDE) % 7
WORLD = {
    "Vietnam": shapely.box(102, 8, 110, 23.5),
    "Colombia": shapely.box(-79, -4, -67, 12),
    "Fiji east": shapely.box(-180, -19, -178, -15.03),
    "Fiji west": shapely.box(176.5, -19, 180, -15.03),
    "Antarctica": shapely.box(-180, -90, 180, -70.03),
    "Canada": shapely.box(-140, 49.02, -60, 80).difference(shapely.box(-100, 55, -90, 60)),
    "Greenland": shapely.box(-55, 60, -20, 82),
    "Siberia": shapely.box(60, 50.02, 180, 78),
}
GRIDS = {
    "Hanoi": ("EPSG:32648", (570e3, 2310e3, 600e3, 2340e3)),
    "across a border": ("EPSG:32648", (100e3, 2400e3, 400e3, 2700e3)),
    "across the antimeridian": ("EPSG:32760", (600e3, 7900e3, 1200e3, 8500e3)),
    "south pole": ("EPSG:3031", (-3e6, -3e6, 3e6, 3e6)),
    "north pole": ("EPSG:3413", (-5e6, -5.01e6, 5e6, 4.99e6)),
    "web mercator": ("EPSG:3857", (-20e6, -20e6, 20e6, 20e6)),
    "centred on the Pacific": ("EPSG:8859", (-9e6, -8e6, 9e6, 8e6)),
    "a seam in the Atlantic": ("EPSG:8859", (-17e6, -8.3e6, 17e6, 8.3e6)),
    "an antipode at a pole": ("EPSG:6931", (-9e6, -9.01e6, 9e6, 8.99e6)),
    "a globe seen from afar": ("+proj=ortho +lat_0=20 +lon_0=100", (-7e6, -7e6, 7e6, 7e6)),
    "interrupted": ("+proj=igh +datum=WGS84", (-20e6, -8.6e6, 20e6, 8.6e6)),
    "0 to 360": ("EPSG:4326", (0, -90, 360, 90)),
    "0 to 360 with heights": ("EPSG:4326+3855", (0, -90, 360, 90)),
    "a datum shift": (
        "+proj=utm +zone=48 +ellps=intl +towgs84=-200,90,300",
        (190e3, 2600e3, 196e3, 2606e3),
    ),
}


def raster(crs, bounds):
    return tif("r.tif", CHECKERED, np.uint8, crs=crs, transform=from_bounds(*bounds, SIDE, SIDE))


def centres(path, crs):
    with rasterio.open(path) as file:
        x, y = file.transform * np.meshgrid(np.arange(SIDE) + 0.5, np.arange(SIDE) + 0.5)
        there = reproject(x, y, file.crs.to_wkt(), crs)
        if file.crs.is_geographic:
            return there
        back = reproject(*there, crs, file.crs.to_wkt())
        return np.where(np.hypot(back[0] - x, back[1] - y) < 100, there, np.nan)


def zone_sizes(path, zones):
    counts = count(reference=path, predicted=path, zones=zones, zone_field="name")
    return metrics(counts, "zone").scored.to_series().to_dict()


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:4326+5773"])
@pytest.mark.parametrize("grid", GRIDS)
def test_zones_of_the_world_lie_where_they_should_on_any_grid(grid, crs):
    path = raster(*GRIDS[grid])
    x, y = centres(path, "EPSG:4326")
    inside = {
        name: shapely.contains_xy(s, (x + 180) % 360 - 180, y).sum() for name, s in WORLD.items()
    }
    zones = vector("z.gpkg", list(WORLD.values()), crs, name=np.array(list(WORLD), object))
    assert any(inside.values())
    assert zone_sizes(path, zones) == inside


@pytest.mark.parametrize(
    ("crs", "shape", "grid"),
    [
        (
            "EPSG:32760",
            shapely.box(810e3, 8110e3, 830e3, 8130e3),
            ("EPSG:4326", (179.8, -17.2, 180.2, -16.8)),
        ),
        (
            "EPSG:32760",
            shapely.box(810e3, 8110e3, 830e3, 8130e3),
            ("EPSG:4326", (-180, -17.2, -179.6, -16.8)),
        ),
        ("EPSG:32760", shapely.box(3e5, 7e6, 14e5, 9e6), ("EPSG:3857", (-20e6, -5e6, 20e6, 0))),
        (
            "EPSG:3031",
            shapely.box(-2e6, -2e6, 2e6, 2e6) - shapely.box(-5e5, -15e5, 5e5, -5e5),
            ("EPSG:4326", (-180, -90, 180, -50)),
        ),
        (
            "EPSG:3413",
            shapely.box(-2e6, -2e6, 2e6, 2e6) - shapely.box(-5e5, -5e5, 5e5, 5e5),
            ("EPSG:4326", (0, 50, 360, 90)),
        ),
        ("ESRI:54009", shapely.box(-19e6, 1e6, 19e6, 10e6), ("EPSG:4326", (-170, -80, 170, 80))),
        ("EPSG:3031", shapely.box(-2e6, -2e6, 2e6, 2e6), ("EPSG:6932", (-3e6, -3e6, 3e6, 3e6))),
    ],
)
def test_a_projected_polygon_may_cross_the_antimeridian_or_hold_a_pole(crs, shape, grid):
    path = raster(*grid)
    x, y = centres(path, crs)
    inside = shapely.contains_xy(shape, x, y).sum()
    assert inside
    assert zone_sizes(path, vector("z.gpkg", [shape], crs, name=[1])) == {1: inside}


def test_a_long_edge_bends_even_if_its_polygon_crosses_itself_far_away():
    corners = [(-125, 49), (-95, 49), (-95, 60), (-100, 66), (-95, 66), (-100, 60), (-125, 60)]
    path = raster("EPSG:32612", (540e3, 5400e3, 600e3, 5460e3))
    north = (centres(path, "EPSG:4326")[1] > 49).sum()
    assert zone_sizes(path, vector("z.gpkg", [shapely.Polygon(corners)], name=[1])) == {1: north}


def test_an_edge_that_may_mean_the_short_way_round_gets_a_note():
    path = raster("EPSG:4326", (-180, -90, 180, 90))
    reference = vector("z.geojson", [shapely.box(-179, -20, 177, -10)], code=[1])
    counts = count(reference=reference, field="code", predicted=path, background="none")
    assert has_note(counts, "antimeridian")


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:4326+3855"])
def test_a_map_from_0_to_360_meets_one_from_minus_180(crs):
    def world(name, west, array):
        return tif(name, array, np.uint8, crs=crs, transform=Affine(3, 0, west, 0, -1.5, 90))

    predicted = world("p.tif", 0, np.roll(CHECKERED, SIDE // 2, axis=1))
    result = metrics(count(reference=world("r.tif", -180, CHECKERED), predicted=predicted))
    assert (result.scored, result.accuracy) == (SIDE * SIDE, 1)


BOX = shapely.box(500_000, 4_999_900, 500_100, 5_000_000)


def test_a_shapefile_may_end_in_a_null_shape_but_not_be_cut_short():
    predicted = tif("p.tif", np.ones((20, 20), np.uint8))
    inputs = {"field": "code", "predicted": predicted, "background": "none"}
    counts = count(reference=vector("r.shp", [BOX, None], "EPSG:32633", code=[1, 1]), **inputs)
    assert pairs(counts) == {(1, 1): 100}
    assert has_note(counts, "1 feature with no shape")
    os.truncate(vector("r.shp", [BOX, BOX], "EPSG:32633", code=[1, 1]), 250)
    with pytest.raises(FileError, match=r"r\.shp"):
        count(reference="r.shp", **inputs)


def test_a_stray_line_in_a_collection_gets_a_note():
    collection = shapely.GeometryCollection(
        [BOX, shapely.LineString([(500_000, 0), (500_100, 5e6)])]
    )
    reference = vector("r.gpkg", [collection], "EPSG:32633", code=[1])
    predicted = tif("p.tif", np.ones((20, 20), np.uint8))
    counts = count(reference=reference, field="code", predicted=predicted, background="none")
    assert pairs(counts) == {(1, 1): 100}
    assert has_note(counts, "no area")


def test_geojson_may_be_in_the_pixels_of_a_picture():
    picture = np.zeros((200, 300))
    picture[10:150, 20:250] = 1
    inputs = {"field": "code", "predicted": png("p.png", picture)}
    counts = count(
        reference=vector("r.geojson", [shapely.box(20, 10, 250, 150)], code=[1]), **inputs
    )
    assert pairs(counts) == {(1, 1): 140 * 230, (0, 0): 200 * 300 - 140 * 230}
    assert has_note(counts, "columns and rows")
    with pytest.raises(InputError, match="no georeferencing"):
        count(reference=vector("d.geojson", [shapely.box(15, 45, 15.1, 45.1)], code=[1]), **inputs)
