"""What a sample point stands for: pixels of unequal area, given sizes, and typed map classes."""

import numpy as np
import pytest
from rasterio.transform import Affine

from segeval import InputError, count, estimate, metrics
from tests.helpers import has_note, patches, spoiled, tif

pytestmark = pytest.mark.usefixtures("here")
ROWS, COLS = np.indices((60, 40)).reshape(2, -1)
GUESS = patches(0, (60, 40), classes=3)
TRUTH = np.where(np.arange(60)[:, None] < 25, 0, spoiled(GUESS, 1)).astype(np.uint8)
NORTH = {"crs": "EPSG:4326", "transform": Affine(0.5, 0, 10, 0, -0.5, 70)}


def from_pixels(chosen=slice(None), **options):
    rows, cols = ROWS[chosen], COLS[chosen]
    samples = {"x": 10.25 + cols / 2, "y": 69.75 - rows / 2, "truth": TRUTH[rows, cols]}
    predicted = tif("p.tif", GUESS, **NORTH)
    options = {"drawn": "pixels"} | options
    return estimate(samples=samples, field="truth", crs="EPSG:4326", predicted=predicted, **options)


def hectares_by_row():
    stripes = tif("rows.tif", ROWS.reshape(60, 40), np.uint8, **NORTH)
    return metrics(count(reference=stripes, predicted=stripes)).reference_area_ha.values / 40


@pytest.mark.parametrize("design", ["stratified", "simple"])
def test_a_sample_of_every_pixel_gives_the_true_areas(design):
    counts = count(reference=tif("r.tif", TRUTH, **NORTH), predicted=tif("p.tif", GUESS, **NORTH))
    true, found = metrics(counts, weight="area"), from_pixels(weight="area", design=design)
    assert found.area_ha[0].values == pytest.approx(true.reference_area_ha.values)
    assert found.mice[0] == pytest.approx(true.mice)


@pytest.mark.parametrize("drawn", ["pixels", "area"])
def test_standard_errors_by_ground_area_are_those_of_a_stratified_total(drawn):
    chosen = np.random.default_rng(0).choice(GUESS.size, 300, replace=False)
    area, guess, truth = hectares_by_row()[ROWS], GUESS.ravel(), TRUTH.ravel()

    def total(values):
        value = variance = 0
        for stratum in range(3):
            points = chosen[guess[chosen] == stratum]
            by_pixels = (guess == stratum).sum() * area[points]
            scaled = values[points] * (
                by_pixels if drawn == "pixels" else area[guess == stratum].sum()
            )
            value, variance = value + scaled.mean(), variance + scaled.var(ddof=1) / len(points)
        return value, variance**0.5

    def ratio(top, bottom):
        value = total(top)[0] / total(bottom)[0]
        return value, total(top - value * bottom)[1] / total(bottom)[0]

    found, hit = from_pixels(chosen, weight="area", drawn=drawn), truth == guess
    assert found.accuracy.values[:2] == pytest.approx(ratio(hit, np.ones(hit.size)))
    for k in range(3):
        assert found.area_ha.values[:2, k] == pytest.approx(total(truth == k))
        assert found.recall.values[:2, k] == pytest.approx(ratio(hit & (truth == k), truth == k))
        assert found.precision.values[:2, k] == pytest.approx(ratio(hit & (truth == k), guess == k))
        assert found.proportion.values[:2, k] == pytest.approx(ratio(truth == k, np.ones(hit.size)))


def test_sizes_of_one_region_are_not_scaled_to_the_whole_map():
    region = from_pixels(ROWS < 6, strata_sizes=np.bincount(GUESS[:6].ravel()))
    assert "area_ha" not in region
    assert has_note(region, "--hectares-per-unit")
    sized = from_pixels(ROWS < 6, strata_sizes=[10, 20, 30], hectares_per_unit=2)
    assert sized.area_ha[0].sum() == pytest.approx(120)
    whole = from_pixels(strata_sizes=np.bincount(GUESS.ravel()))
    assert whole.area_ha.values == pytest.approx(from_pixels().area_ha.values)


def test_map_classes_in_a_column_follow_their_options_or_refuse_them():
    samples = {"truth": [1, 1, 2, 2, 1], "guess": [1, 1, 2, 2, 255]}
    typed = {"samples": samples, "field": "truth", "predicted_field": "guess", "design": "simple"}
    result = estimate(**typed, predicted_nodata=255)
    assert (result.label.values.tolist(), result.accuracy[0]) == ([1, 2], 1)
    typed["design"] = "stratified"
    for option in ({"strata": "missing.tif"}, {"predicted_band": 2}, {"palette": "colour"}):
        with pytest.raises(InputError, match="needs the map itself"):
            estimate(**typed, strata_sizes=[1, 1, 1], **option)


def test_points_drawn_by_area_are_weighed_by_each_stratums_own_hectares():
    chosen = np.random.default_rng(0).choice(GUESS.size, 300, replace=False)
    by_map = from_pixels(chosen, drawn="area")
    by_hand = from_pixels(chosen, drawn="area", strata_sizes=np.bincount(GUESS.ravel()))
    assert by_hand.area_ha.values == pytest.approx(by_map.area_ha.values)
    assert by_map.area[0].values == pytest.approx(by_map.proportion[0].values * GUESS.size)
    with pytest.raises(InputError, match="in hectares"):
        from_pixels(chosen, drawn="area", strata_field="truth", strata_sizes=[800] * 3)
