"""Alignment, zones, polygons and ground area."""

import json

import numpy as np
import pyproj
import pytest
import rasterio
from rasterio.transform import Affine

import segeval
from segeval import InputError, count
from tests.helpers import (
    TILED,
    UTM,
    has_note,
    left_out,
    naive_pairs,
    pairs,
    patches,
    png,
    text,
    tif,
)

pytestmark = pytest.mark.usefixtures("here")

LABELS = patches(0, (70, 90), side=3)
HOME = UTM["transform"]


def grid(col=0.0, row=0.0, size=10.0):
    return Affine(size, 0, HOME.c + 10 * col, 0, -size, HOME.f - 10 * row)


def centres(transform, shape):
    rows, cols = np.indices(shape) + 0.5
    a, b, c, d, e, f = transform[:6]
    return a * cols + b * rows + c, d * cols + e * rows + f


def naive_nearest(source, profile, shape, target=UTM):
    """Every pixel centre through pyproj. -1 is outside."""
    x, y = pyproj.Transformer.from_crs(target["crs"], profile["crs"], always_xy=True).transform(
        *centres(target["transform"], shape)
    )
    a, b, c, d, e, f = (~profile["transform"])[:6]
    with np.errstate(invalid="ignore"):
        cols, rows = np.floor(a * x + b * y + c + 1e-7), np.floor(d * x + e * y + f + 1e-7)
    inside = (rows >= 0) & (rows < source.shape[0]) & (cols >= 0) & (cols < source.shape[1])
    result = np.full(shape, -1)
    result[inside] = source[rows[inside].astype(int), cols[inside].astype(int)]
    return result


@pytest.mark.parametrize(
    "profile", [{"transform": grid(1e-7, -1e-7)}, {"crs": "+proj=utm +zone=33 +ellps=WGS84"}]
)
def test_rounding_and_spelling_are_the_same_grid(profile):
    counts = count(
        reference=tif("r.tif", LABELS), predicted=tif("p.tif", LABELS, **profile), align="none"
    )
    assert (pairs(counts), counts.notes) == (naive_pairs(LABELS, LABELS), ())


def test_area_and_point_pixels_of_one_footprint_are_the_same_grid():
    with rasterio.open(tif("p.tif", LABELS), "r+") as file:
        file.update_tags(AREA_OR_POINT="Point")
        file.transform = HOME
    assert pairs(
        count(reference=tif("r.tif", LABELS), predicted="p.tif", align="none")
    ) == naive_pairs(LABELS, LABELS)


@pytest.mark.usefixtures("small_windows")
@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_the_same_lattice_scores_the_overlap(dtype):
    reference = tif("r.tif", LABELS[:50, 20:], transform=grid(20, 0), **TILED)
    counts = count(
        reference=reference,
        predicted=tif("p.tif", LABELS[30:, :60], dtype, transform=grid(0, 30)),
        align="none",
    )
    shared = LABELS[30:50, 20:60]
    assert (pairs(counts), left_out(counts)) == (
        naive_pairs(shared, shared),
        {"outside": 50 * 70 - 800},
    )


OTHER_GRIDS = {
    "shifted by 0.5": UTM | {"transform": grid(0.5, 0.5)},
    "resolution is 7 × 7": UTM | {"transform": grid(3, 3, 7)},
    "rotated": UTM | {"transform": Affine(8, 6, HOME.c, 6, -8, HOME.f - 200)},
    "flipped": UTM | {"transform": Affine(10, 0, HOME.c, 0, 10, HOME.f - 700)},
    "CRS is EPSG:4326": {
        "crs": "EPSG:4326",
        "transform": Affine(1e-4, 0, 15.001, 0, -1e-4, 45.153),
    },
}


@pytest.mark.parametrize("windows", [(1024, 2048), (16, 16)])
@pytest.mark.parametrize("difference", OTHER_GRIDS)
def test_another_grid_is_resampled_exactly_with_a_note(difference, windows, tune):
    tune(window_shape=windows, most_source_pixels=900)
    source, profile = patches(1, LABELS.shape, 5, 1), OTHER_GRIDS[difference]
    files = {
        "reference": tif("r.tif", LABELS, **TILED),
        "predicted": tif("p.tif", source, mask=source < 4, **profile),
    }
    counts, naive = count(**files, missing="drop"), naive_nearest(source, profile, LABELS.shape)
    scored = (naive >= 0) & (naive < 4)
    assert pairs(counts) == naive_pairs(LABELS[scored], naive[scored])
    assert (counts.pixels["outside"], counts.pixels["predicted_nodata"]) == (
        (naive < 0).sum(),
        (naive == 4).sum(),
    )
    assert has_note(counts, "p.tif", "nearest neighbour", difference)
    with pytest.raises(InputError, match=difference):
        count(**files, align="none")


@pytest.mark.parametrize(
    "target",
    [
        {"crs": "EPSG:3413", "transform": Affine(20_000, 0, -907_000, 0, -20_000, 703_000)},
        {"crs": "EPSG:32660", "transform": Affine(5000, 0, 600_300, 0, -5000, 6_000_000)},
        {"crs": "+proj=ortho +lat_0=30", "transform": Affine(2e5, 0, -9e6, 0, -2e5, 7e6)},
    ],
    ids=["pole", "date line", "off the globe"],
)
def test_the_warp_is_exact_where_the_mapping_breaks(target):
    world = {"crs": "EPSG:4326", "transform": Affine(0.5, 0, -180, 0, -0.5, 90)}
    source = patches(1, (360, 720), 5, 1)
    counts = count(
        reference=tif("r.tif", LABELS, **target),
        predicted=tif("p.tif", source, **world),
        align="nearest",
    )
    naive = naive_nearest(source, world, LABELS.shape, target)
    assert pairs(counts) == naive_pairs(LABELS[naive >= 0], naive[naive >= 0])


def test_longitudes_from_0_to_360_meet_those_from_minus_180():
    world = patches(0, (18, 36), side=1)
    files = [
        tif(
            f"{west}.tif",
            np.roll(world, shift, axis=1),
            crs="EPSG:4326",
            transform=Affine(10, 0, west, 0, -10, 90),
        )
        for west, shift in ((-180, 0), (0, 18))
    ]
    assert pairs(count(reference=files[0], predicted=files[1])) == naive_pairs(world, world)


@pytest.mark.parametrize("windows", [(1024, 2048), (16, 16)])
def test_majority_votes_after_recoding(windows, tune):
    tune(window_shape=windows)
    fine = patches(1, (210, 270), 5, 1)
    counts = count(
        reference=tif("r.tif", LABELS, **TILED),
        predicted=tif("p.tif", fine, "i2", transform=grid(size=10 / 3), nodata=4),
        predicted_recode="1=2",
        align="majority",
        missing="drop",
    )
    blocks = np.where(fine == 1, 2, fine).reshape(70, 3, 90, 3)
    votes = np.array([(blocks == code).sum(axis=(1, 3)) for code in range(4)])
    scored = votes.sum(axis=0) >= 4.5
    assert pairs(counts) == naive_pairs(LABELS[scored], votes.argmax(axis=0)[scored])


def test_majority_of_a_coarser_map_is_its_nearest_pixel():
    files = {
        "reference": tif("r.tif", LABELS),
        "predicted": tif("p.tif", LABELS[:20, :25], transform=grid(size=30)),
    }
    assert pairs(count(**files, align="majority")) == pairs(count(**files))


def test_overviews_are_never_read():
    fine = patches(1, (140, 180), 5, 1) * 20
    with rasterio.open(tif("p.tif", fine, transform=grid(size=5)), "r+") as file:
        file.build_overviews([2], rasterio.enums.Resampling.average)
    assert pairs(
        count(reference=tif("r.tif", LABELS), predicted="p.tif", align="nearest")
    ) == naive_pairs(LABELS, fine[1::2, 1::2])


def test_one_side_without_georeferencing_is_paired_by_index():
    counts = count(reference=tif("r.tif", LABELS), predicted=png("p.png", LABELS))
    assert pairs(counts) == naive_pairs(LABELS, LABELS)
    assert has_note(counts, "by row and column")


def test_a_pngs_world_file_places_it():
    text("p.pgw", "10\n0\n0\n-10\n500205\n4999995\n")
    counts = count(reference=tif("r.tif", LABELS), predicted=png("p.png", LABELS[:, 20:]))
    assert pairs(counts) == naive_pairs(LABELS[:, 20:], LABELS[:, 20:])
    assert has_note(counts, "taken to share the reference's CRS")


def test_no_overlap_gives_both_extents():
    with pytest.raises(InputError, match=r"x 500900 to 501800.*x 500000 to 500900"):
        count(reference=tif("r.tif", LABELS), predicted=tif("p.tif", LABELS, transform=grid(90)))


@pytest.mark.parametrize("side", ["reference", "predicted"])
def test_a_folder_of_tiles_meets_one_raster(side):
    maps = {"reference": tif("whole.tif", LABELS), "predicted": "whole.tif", side: "tiles"}
    tif("tiles/z.tif", LABELS[:30, :40])
    assert count(**maps).pixels["scored"] == 1200
    tif("tiles/a.tif", LABELS[30:, 50:], transform=grid(50, 30))
    result = segeval.metrics(count(**maps), by="image")
    assert result["scored"].to_series().to_dict() == {"a": 1600, "z": 1200}
    assert (result["accuracy"] == 1).all()
    reason = "outside" if side == "predicted" else "reference_nodata"
    assert left_out(count(**maps)) == {reason: LABELS.size - 2800}
    tif("tiles/b.tif", LABELS[20:40, :40], transform=grid(0, 20))
    assert has_note(count(**maps), "overlap")
    assert count(**maps).pixels["scored"] == 3200


def features(path, rings, crs="EPSG:32633", **fields):
    """Polygons with corners in pixels, saved in any CRS and format."""
    pyogrio, shapely = pytest.importorskip("pyogrio"), pytest.importorskip("shapely")
    project = pyproj.Transformer.from_crs(UTM["crs"], crs, always_xy=True).transform
    shapes = [
        shapely.Polygon([project(HOME.c + 10 * c, HOME.f - 10 * r) for c, r in ring])
        for ring in rings
    ]
    columns = [
        np.array(values, object if isinstance(values[0], str) else None)
        for values in fields.values()
    ]
    pyogrio.raw.write(
        path, shapely.to_wkb(shapes), columns, list(fields), geometry_type="Polygon", crs=crs
    )
    return path


TRIANGLE = [(0, 0), (60.2, 0), (0, 60.2)]
BOX = [(50, 40), (80, 40), (80, 99), (50, 99)]
ROWS, COLS = np.indices(LABELS.shape) + 0.5
IN_TRIANGLE, IN_BOX = ROWS + COLS < 60.2, (ROWS > 40) & (COLS > 50) & (COLS < 80)


@pytest.mark.usefixtures("small_windows")
@pytest.mark.parametrize(
    ("file", "crs"), [("v.gpkg", "EPSG:32633"), ("v.shp", "EPSG:3035"), ("v.geojson", "EPSG:4326")]
)
def test_polygons_as_the_reference_and_as_zones(file, crs):
    features(file, [TRIANGLE, BOX], crs, code=[2, 300], name=["Água", "Bosque"])
    predicted = tif("p.tif", LABELS, **TILED)
    counts = count(reference=file, field="CODE", background="none", predicted=predicted)
    inside = IN_TRIANGLE | IN_BOX
    assert pairs(counts) == naive_pairs(np.where(IN_BOX, 300, 2)[inside], LABELS[inside])
    assert left_out(counts) == {"reference_nodata": (~inside).sum()}
    assert has_note(counts, "does not cover all of 1 polygon")

    zoned = count(reference=predicted, predicted=predicted, zones=file, zone_field="name")
    result = segeval.metrics(zoned, by="zone")
    assert result["scored"].to_series().to_dict() == {
        "Bosque": IN_BOX.sum(),
        "Água": IN_TRIANGLE.sum(),
    }
    assert zoned.pixels["scored"] == LABELS.size
    assert has_note(result, f"{(~inside).sum():,} scored pixels in no zone")


def test_polygon_labels_may_be_class_names():
    maps = {
        "reference": features("v.gpkg", [BOX], cover=["open  WATER"]),
        "predicted": tif("p.tif", LABELS * 0 + 11),
    }
    assert pairs(count(**maps, field="cover", legend="nlcd", background="none")) == {
        (11, 11): IN_BOX.sum()
    }
    with pytest.raises(InputError, match="neither codes nor class names"):
        count(**maps, field="cover")
    with pytest.raises(InputError, match="--field among: cover"):
        count(**maps)


def test_overlapping_distant_and_wrong_kinds_of_feature_are_named():
    maps = {"reference": tif("r.tif", LABELS), "predicted": "r.tif", "zone_field": "id"}
    far = [(c + 500, r) for c, r in BOX]
    counts = count(**maps, zones=features("a.gpkg", [BOX, BOX, far], id=[1, 2, 3]))
    assert has_note(counts, "overlap")
    assert segeval.metrics(counts, "zone")["scored"].values.tolist() == [*[IN_BOX.sum()] * 2, 0]
    with pytest.raises(InputError, match="do not overlap"):
        count(**maps, zones=features("b.gpkg", [far], id=[1]))
    point = {
        "type": "Feature",
        "properties": {"id": 1},
        "geometry": {"type": "Point", "coordinates": [15, 45]},
    }
    with pytest.raises(InputError, match="must hold polygons"):
        count(**maps, zones=text("c.geojson", json.dumps(point)))


@pytest.mark.usefixtures("small_windows")
def test_a_zone_raster_is_aligned_and_may_have_very_many_zones():
    maps = {"reference": tif("r.tif", LABELS), "predicted": "r.tif"}
    coarse = tif("z.tif", [[7, 0], [-2, 7]], "i2", transform=grid(size=300), nodata=0)
    assert segeval.metrics(count(**maps, zones=coarse), "zone")["scored"].to_series().to_dict() == {
        -2: 900,
        7: 1800,
    }
    assert (
        len(count(**maps, zones=np.arange(LABELS.size).reshape(LABELS.shape)).zones) == LABELS.size
    )


AREA_GRIDS = {
    "coarse degrees": ("EPSG:4326", Affine(0.125, 0, 0, 0, -0.125, 80)),
    "the globe": ("EPSG:4326", Affine(4, 0, -180, 0, -180 / 70, 90)),
    "web mercator": ("EPSG:3857", Affine(30_000, 0, 0, 0, -30_000, 12e6)),
    "polar": ("EPSG:3413", Affine(50_000, 0, -1e6, 0, -50_000, 1e6)),
    "feet": ("EPSG:2263", Affine(100, 0, 1e6, 0, -100, 2e5)),
    "rotated degrees": ("EPSG:4326", Affine(0.08, 0.06, 0, 0.06, -0.08, 60)),
}


@pytest.mark.parametrize("name", AREA_GRIDS)
def test_hectares_are_true_ground_areas_whatever_the_tile(name):
    crs, transform = AREA_GRIDS[name]
    labels = (ROWS > 20).astype(np.uint8) + (ROWS + COLS > 120)
    labels[3, 3] = 3
    # Each pixel's corners in an equal-area projection that keeps parallels straight or round.
    equal = (
        "+proj=laea +lat_0=90 +datum=WGS84" if name == "polar" else "+proj=cea +datum=WGS84 +over"
    )
    a, b, c, d, e, f = transform[:6]
    rows, cols = np.indices((71, 91))
    x, y = pyproj.Transformer.from_crs(crs, equal, always_xy=True).transform(
        a * cols + b * rows + c, np.round(d * cols + e * rows + f, 9)
    )
    area = (
        abs(
            (x[1:, 1:] - x[:-1, :-1]) * (y[1:, :-1] - y[:-1, 1:])
            - (y[1:, 1:] - y[:-1, :-1]) * (x[1:, :-1] - x[:-1, 1:])
        )
        / 2e4
    )
    maps = {
        "reference": tif("r.tif", labels, crs=crs, transform=transform),
        "predicted": np.ones_like(labels),
    }
    small, large = (segeval.metrics(count(**maps, tile=tile), weight="area") for tile in (7, 256))
    np.testing.assert_allclose(
        large["reference_area_ha"], np.bincount(labels.ravel(), area.ravel()), rtol=1e-3
    )
    np.testing.assert_allclose(small["reference_area_ha"], large["reference_area_ha"], rtol=1e-12)
    assert large["accuracy"] == pytest.approx(area[labels == 1].sum() / area.sum(), rel=1e-3)
    assert segeval.metrics(count(**maps), weight="pixels")["accuracy"] == pytest.approx(
        (labels == 1).mean()
    )


def test_weighting_by_area_needs_a_crs():
    with pytest.raises(InputError, match="needs a reference with a CRS"):
        segeval.metrics(count(reference=LABELS, predicted=LABELS), weight="area")


def globe(west=-180, size=10):
    return {"crs": "EPSG:4326", "transform": Affine(size, 0, west, 0, -size, 90)}


@pytest.mark.parametrize("side", ["reference", "predicted"])
def test_a_part_of_the_globe_is_on_its_lattice_even_at_the_date_line(side):
    world = patches(0, (18, 36), side=1)
    tif("tiles/east.tif", world[:, 30:], **globe(120 + 1e-9))
    maps = {"reference": tif("w.tif", world, **globe()), "predicted": "w.tif", "align": "none"}
    for part in ("tiles", "tiles/east.tif"):
        assert pairs(count(**maps | {side: part})) == naive_pairs(world[:, 30:], world[:, 30:])
    assert count(**maps | {side: "tiles"}).pixels["scored"] == 18 * 6


def test_polygons_west_of_greenwich_meet_a_raster_from_0_to_360():
    pytest.importorskip("pyogrio")
    ring = [[-20, 0], [30, 0], [30, 10], [-20, 10], [-20, 0]]
    feature = {
        "type": "Feature",
        "properties": {"id": 1},
        "geometry": {"type": "Polygon", "coordinates": [ring]},
    }
    world = tif("w.tif", np.ones((18, 36), "u1"), **globe(0))
    assert pairs(
        count(
            reference=text("v.geojson", json.dumps(feature)),
            field="id",
            background="none",
            predicted=world,
        )
    ) == {(1, 1): 5}


def test_blocks_of_coarse_pixels_keep_their_area():
    file = tif("r.tif", np.ones((21, 9), "u1"), **globe(size=1))
    areas = segeval.metrics(count(reference=file, predicted=file, grains=[1, 2, 4]))[
        "reference_area_ha"
    ]
    np.testing.assert_allclose(areas, areas[0].item())
