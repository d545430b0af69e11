"""Pages, scales, alpha, palettes and masks: no part of what a file says is passed over."""

import numpy as np
import pytest
import rasterio
import shapely
import xarray as xr
from PIL import Image
from rasterio.enums import ColorInterp

from segeval import InputError, count, count_scores, metrics, precision_recall
from tests.helpers import has_note, left_out, naive_pairs, pairs, patches, png, text, tif, vector

pytestmark = pytest.mark.usefixtures("here")
TRUTH = patches(0, (40, 60), classes=3)
RIGHT = naive_pairs(TRUTH, TRUTH)
ONE_HOT = np.arange(3)[:, None, None] == TRUTH


def pages(path, images):
    first, *rest = map(Image.fromarray, images)
    first.save(path, save_all=True, append_images=rest)
    return path


def scaled(path, array, *scales):
    with rasterio.open(tif(path, array, np.int16), "r+") as file:
        file.scales = scales
    return path


def test_every_page_of_a_tiff_is_an_image():
    reference = pages("r.tif", [TRUTH] * 5)
    counts = count(reference=reference, predicted=pages("p.tif", [TRUTH, *[(TRUTH + 1) % 3] * 4]))
    assert metrics(counts).accuracy == 0.2
    assert metrics(counts, "image").accuracy.values.tolist() == [1, 0, 0, 0, 0]
    with pytest.raises(InputError):
        count(reference=reference, predicted=pages("fewer.tif", [TRUTH] * 4))


@pytest.mark.parametrize("name", ["p.gif", "p.png"])
def test_an_animation_is_refused(name):
    with pytest.raises(InputError, match="animation"):
        count(reference=TRUTH, predicted=pages(name, [TRUTH, 2 - TRUTH]))


@pytest.mark.parametrize("coords", [{}, {"y": range(40), "x": range(60)}])
def test_a_netcdf_with_no_place_keeps_its_rows_in_order(coords):
    xr.DataArray(TRUTH.astype(np.int16), coords, ("y", "x"), "map").to_netcdf("p.nc")
    assert pairs(count(reference=png("r.png", TRUTH), predicted="p.nc")) == RIGHT


@pytest.mark.parametrize("step", [1, -1])
def test_a_netcdf_with_bare_coordinates_is_placed_by_them(step):
    coords = {"y": 4_999_995 - 10.0 * np.arange(40), "x": 500_005 + 10.0 * np.arange(60)}
    array = xr.DataArray(TRUTH.astype(np.int16), coords, ("y", "x"), "map")
    array[::step].to_netcdf("p.nc")
    assert pairs(count(reference=tif("r.tif", TRUTH), predicted="p.nc")) == RIGHT
    array.T.to_netcdf("turned.nc")
    with pytest.raises(InputError, match="Transpose it"):
        count(reference="r.tif", predicted="turned.nc")


def test_a_pgm_may_have_statistics_beside_it():
    text("p.pgm.aux.xml", '<PAMDataset><PAMRasterBand band="1"/></PAMDataset>')
    assert pairs(count(reference=TRUTH, predicted=png("p.pgm", TRUTH))) == RIGHT


@pytest.mark.parametrize(
    ("low", "high", "scale", "threshold"), [(10, 90, 0.01, 50), (0, 1, 1 / 255, 1)]
)
def test_a_threshold_above_every_scaled_value_is_in_stored_units(low, high, scale, threshold):
    predicted = scaled("p.tif", np.where(TRUTH > 0, high, low), scale)
    counts = count(reference=TRUTH > 0, predicted=predicted, predicted_threshold=threshold)
    assert metrics(counts).accuracy == 1
    assert has_note(counts, "applies to the stored values")


@pytest.mark.parametrize("threshold", [0.5, 5000])
def test_a_threshold_suits_scaled_scores_in_either_unit(threshold):
    predicted = scaled("p.tif", np.where(TRUTH > 0, 8000, 2000), 1e-4)
    counts = count(reference=TRUTH > 0, predicted=predicted, predicted_threshold=threshold)
    assert metrics(counts).accuracy == 1
    assert has_note(counts, "scale")


def test_the_arg_max_is_of_scaled_scores():
    stored = np.where(ONE_HOT, 8, 1) * np.array([1000, 100, 10])[:, None, None]
    predicted = scaled("p.tif", stored, 1e-4, 1e-3, 1e-2)
    assert pairs(count(reference=TRUTH, predicted=predicted, predicted_band="argmax")) == RIGHT


def test_a_negative_scale_turns_the_ranking_round():
    scores = scaled("s.tif", np.where(TRUTH > 0, -8000, -2000), -1e-4)
    assert precision_recall(count_scores(reference=TRUTH > 0, scores=scores)).mean_auprc == 1


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_alpha_beside_scores_is_nodata(dtype):
    alpha = np.full(TRUTH.shape, np.iinfo(dtype).max)
    alpha[:10] = 0
    with rasterio.open(
        tif("p.tif", [*(ONE_HOT * 200), alpha], dtype, photometric="rgb", alpha="yes")
    ) as file:
        assert file.colorinterp[-1] == ColorInterp.alpha
    counts = count(reference=TRUTH, predicted="p.tif", predicted_band="argmax", missing="drop")
    assert pairs(counts) == naive_pairs(TRUTH[10:], TRUTH[10:])
    assert left_out(counts) == {"predicted_nodata": 600}


def test_the_fourth_year_of_a_stack_hides_nothing():
    years = [(TRUTH > 0), (TRUTH > 1), (TRUTH > 1), (TRUTH > 1)]
    stack = tif("stack.tif", years, np.uint8)
    counts = count(reference=stack, predicted=stack, reference_band=1, predicted_band=2)
    assert pairs(counts) == naive_pairs(1 * years[0], 1 * years[1])
    assert has_note(count(reference=stack, predicted=stack), "-band")


def test_palettes_that_differ_get_a_note_and_can_be_read_as_colours():
    colours = [(0, 0, 0), (255, 0, 0), (0, 0, 255)]
    inputs = {
        "reference": png("r.png", TRUTH, palette=colours),
        "predicted": png("p.png", 2 - TRUTH, palette=colours[::-1]),
    }
    assert has_note(count(**inputs), "--palette colour")
    assert metrics(count(**inputs, palette="colour")).accuracy == 1


def test_a_grey_picture_with_a_palette_is_read_by_its_greys():
    reference = png("r.png", TRUTH * 100)
    Image.open(reference).save("p.gif")
    white_is_zero = tif("p.tif", 255 - TRUTH * 100, photometric="miniswhite")
    for predicted in ("p.gif", white_is_zero):
        assert metrics(count(reference=reference, predicted=predicted)).accuracy == 1


def test_an_attribute_table_with_no_usages_names_classes_by_its_codes():
    fields = "".join(
        f'<FieldDefn index="{at}"><Name>{name}</Name><Type>{kind}</Type>'
        "<Usage>0</Usage></FieldDefn>"
        for at, (name, kind) in enumerate([("ID", 0), ("cover", 2)])
    )
    rows = "".join(
        f'<Row index="{at}"><F>{at + 1}</F><F>{name}</F></Row>'
        for at, name in enumerate(["Forest", "Crop", "Water"])
    )
    table = f"<GDALRasterAttributeTable>{fields}{rows}</GDALRasterAttributeTable>"
    reference = tif("r.tif", TRUTH + 1)
    text(
        "r.tif.aux.xml", f'<PAMDataset><PAMRasterBand band="1">{table}</PAMRasterBand></PAMDataset>'
    )
    assert count(reference=reference, predicted=TRUTH + 1).names == ("Forest", "Crop", "Water")


def test_every_mask_of_an_array_applies():
    masked = [np.ma.masked_equal(TRUTH, 2), np.ma.masked_equal(TRUTH, 1)]
    counts = count(reference=masked, predicted=[TRUTH, TRUTH])
    assert left_out(counts) == {"reference_nodata": (TRUTH > 0).sum()}
    tagged = xr.DataArray(TRUTH, attrs={"_FillValue": 1, "missing_value": 2})
    assert pairs(count(reference=tagged, predicted=TRUTH)) == {(0, 0): (TRUTH == 0).sum()}


def test_a_pixel_of_no_class_in_a_one_hot_reference_is_nodata():
    reference = tif("r.tif", ONE_HOT * (np.arange(40) >= 10)[:, None], np.uint8)
    counts = count(reference=reference, predicted=TRUTH, reference_band="argmax")
    assert left_out(counts) == {"reference_nodata": 600}


def test_wide_ids_beside_a_null_are_kept_apart():
    ids = np.ma.array([2**53, 2**53 + 1, 0], mask=[0, 0, 1])
    boxes = [shapely.box(x, 4_999_600, x + 200, 5_000_000) for x in (500_000, 500_200, 500_400)]
    zones, raster = vector("z.gpkg", boxes, "EPSG:32633", id=ids), tif("r.tif", TRUTH)
    by_zone = metrics(
        count(reference=raster, predicted=raster, zones=zones, zone_field="id"), "zone"
    )
    assert by_zone.zone.values.tolist() == [2**53, 2**53 + 1]
    assert by_zone.scored.values.tolist() == [800, 800]
    counts = count(reference=zones, field="id", predicted=raster, background="none")
    assert counts.classes[-2:] == (2**53, 2**53 + 1)


@pytest.mark.parametrize(("name", "image"), [("p.pgm", TRUTH), ("p.ppm", np.dstack([TRUTH] * 3))])
def test_portable_maps_are_masks_like_any_other(name, image):
    assert pairs(count(reference=png("r.png", TRUTH), predicted=png(name, image))) == RIGHT
