"""What a file says beside its pixels: orientation, text, nested fields and the order of bands."""

import json
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps, PngImagePlugin

from segeval import InputError, count, count_scores, error_map, load
from segeval.model.counts import Counts, data_of
from tests.helpers import (
    has_note,
    naive_pairs,
    pairs,
    patches,
    png,
    refusal,
    run,
    run_json,
    spoiled,
    text,
    tif,
)

pytestmark = pytest.mark.usefixtures("here")
TRUTH = patches(0, (40, 60), classes=3)
GUESS = spoiled(TRUTH, 1)
RIGHT = naive_pairs(TRUTH, GUESS)


def tagged(path, array, orientation, **options):
    exif = Image.Exif()
    exif[274] = orientation
    if path.endswith(".tif"):
        tifffile.imwrite(path, array, extratags=[(274, "H", 1, orientation, True)], **options)
    else:
        Image.fromarray(array).save(path, exif=exif, lossless=True, quality=100, **options)
    return path


def as_pillow_shows(array, orientation):
    return np.asarray(ImageOps.exif_transpose(Image.open(tagged("shown.png", array, orientation))))


@pytest.mark.usefixtures("small_windows")
@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["p.tif", "p.png", "p.webp", "p.jpg"])
def test_a_mask_is_turned_as_its_tag_says(name, orientation):
    truth, guess = (as_pillow_shows(labels, orientation) for labels in (TRUTH, GUESS))
    predicted = tagged(name, (GUESS > 0).astype("u1") * 255, orientation)
    counts = count(reference=truth > 0, predicted=predicted, predicted_threshold=128)
    assert pairs(counts) == naive_pairs(truth > 0, guess > 0)
    assert has_note(counts, "Orientation") == (orientation > 1)


def test_the_slices_of_a_stack_are_turned_too():
    predicted = tagged("p.tif", np.stack([GUESS, TRUTH] * 3), 6, imagej=True, truncate=True)
    truth, guess = (as_pillow_shows(labels, 6) for labels in (TRUTH, GUESS))
    counts = count(reference=np.stack([truth] * 6), predicted=predicted)
    assert pairs(counts) == naive_pairs([truth] * 6, [guess, truth] * 3)


@pytest.mark.parametrize("orientation", [3, 6])
def test_a_tag_that_the_other_side_did_not_heed_stops(orientation):
    reference, predicted = tagged("r.png", TRUTH, orientation), png("p.png", GUESS)
    assert "better as its pixels are stored" in refusal(
        "evaluate", predicted, "--reference", reference
    )
    assert pairs(count(reference=reference, predicted=predicted, as_is=True)) == RIGHT
    assert pairs(count(reference=reference, predicted=tagged("p.tif", GUESS, orientation))) == RIGHT


@pytest.mark.parametrize("seed", range(10))
def test_a_bad_model_is_not_taken_for_a_turned_one(seed):
    guess = patches(seed + 1, TRUTH.shape, classes=1 + seed % 4)
    counts = count(reference=tagged("r.png", TRUTH, 3), predicted=guess)
    assert pairs(counts) == naive_pairs(TRUTH[::-1, ::-1], guess)


def test_a_geotransform_places_the_pixels_as_they_are_stored():
    predicted = tagged("p.tif", GUESS, 3)
    text("p.tfw", "10\n0\n0\n-10\n500005\n4999995\n")
    assert pairs(count(reference=tif("r.tif", TRUTH), predicted=predicted)) == RIGHT


@pytest.mark.parametrize("size", [2_000_000, 70_000_000])
@pytest.mark.parametrize("kind", ["tEXt", "zTXt", "iTXt"])
def test_a_png_with_long_text_is_read(kind, size):
    info, words = PngImagePlugin.PngInfo(), np.random.default_rng(0).bytes(5000).hex()
    add = info.add_itxt if kind == "iTXt" else info.add_text
    add("workflow", words.ljust(size), zip=kind != "tEXt")
    predicted = png("p.png", GUESS, pnginfo=info)
    assert pairs(count(reference=TRUTH, predicted=predicted)) == RIGHT
    Image.fromarray(GUESS).save(
        "a.png", pnginfo=info, save_all=True, append_images=[Image.fromarray(TRUTH)]
    )
    assert "animation" in refusal("evaluate", "a.png", "--reference", predicted)


def annotations(*classes):
    """A square of ten pixels for each class, side by side."""

    def feature(left, classification):
        ring = [[left, 0], [left + 10, 0], [left + 10, 10], [left, 10], [left, 0]]
        geometry = {"type": "Polygon", "coordinates": [ring]}
        properties = {"classification": classification}
        return {"type": "Feature", "geometry": geometry, "properties": properties}

    features = [feature(10 * n, each) for n, each in enumerate(classes)]
    return text("a.geojson", json.dumps({"type": "FeatureCollection", "features": features}))


@pytest.mark.parametrize("field", ["classification", "Classification.name", "classification.id"])
def test_a_class_that_is_a_nested_object(field):
    pytest.importorskip("pyogrio")
    reference = annotations(
        {"name": "Tumor", "id": 1, "color": [9, 0, 0]}, {"name": "Stroma", "id": 2}
    )
    guess = np.ones((10, 20), np.uint8)
    guess[:, 15:] = 2
    legend = text("legend.csv", "code,name\n1,Tumor\n2,Stroma\n")
    line = "evaluate", png("p.png", guess), "--reference", reference, "--legend", legend
    (result,) = run_json(*line, "--field", field)["maps"]
    assert result["per_class"]["iou"] == pytest.approx([100 / 150, 0.5])
    assert "classification.id" in refusal(*line, "--field", "classification.code")
    assert "holds lists" in refusal(*line, "--field", "classification.color")


def test_nested_zones_and_derived_classes():
    pytest.importorskip("pyogrio")
    zones = annotations({"names": ["Tumor", "Positive"]}, {"name": "Stroma"}, None)
    counts = count(reference=TRUTH, predicted=GUESS, zones=zones, zone_field="classification")
    assert {"Tumor: Positive", "Stroma"} <= set(counts.zones)
    with pytest.raises(InputError, match=r"among: classification\.id"):
        count(reference=annotations({"id": 1}), predicted=GUESS, field="classification")


SCORES = np.stack([code == GUESS for code in range(3)]) * np.float32(0.7) + np.float32(0.1)
TENS = {30: "c", 10: "a", 20: "b"}
IN_TENS = {"reference": 10 + 10 * TRUTH, "predicted": SCORES, "predicted_band": "argmax"}


@pytest.mark.parametrize("legend", [TENS, TENS | {0: "void"}])
def test_bands_are_the_classes_of_a_legend_that_has_as_many(legend):
    counts = count(**IN_TENS, legend=legend, ignore=[0])
    assert pairs(counts) == naive_pairs(10 + 10 * TRUTH, 10 + 10 * GUESS)
    assert has_note(counts, "the legend's classes 10, 20, 30")
    scores = count_scores(reference=IN_TENS["reference"], scores=SCORES, legend=legend, ignore=[0])
    assert scores.classes == counts.classes


def test_a_class_that_the_user_ignores_keeps_its_band():
    counts = count(**IN_TENS, legend=TENS, ignore=[20])
    assert pairs(counts)[30, 30] == RIGHT[2, 2]
    assert pairs(counts)[10, None] == RIGHT[0, 1]


def test_a_recoding_applies_to_the_positions_of_the_bands():
    inputs = {"reference": TRUTH + 1, "predicted": SCORES, "legend": {1: "a", 2: "b", 3: "c"}}
    counts = count(**inputs, predicted_band="argmax", predicted_recode="0=3")
    assert pairs(counts) == naive_pairs(TRUTH + 1, np.where(GUESS == 0, 3, GUESS))


def test_a_saved_run_is_read_again_as_it_was_counted():
    legend = text("legend.csv", "code,name\n1,a\n2,b\n3,c\n")
    never_first = SCORES * np.float32([0.1, 1, 1])[:, None, None]
    line = "evaluate", tif("p.tif", never_first), "--reference", tif("r.tif", TRUTH + 1)
    options = "--legend", legend, "--predicted-band", "argmax"
    run(*line, *options, "--save", "new.nc")
    assert pairs(load("new.nc")) == naive_pairs(TRUTH + 1, never_first.argmax(axis=0) + 1)
    error_map(load("new.nc"), "new.tif")  # it raises unless the pixels give the same counts

    # Release 0.2.0 numbered the bands from 0, and recorded no recoding.
    run(*line, *options, "--predicted-recode", "none", "--as-is", "--save", "old.nc")
    data = data_of(load("old.nc"))
    kept = {name: data.runs[0].options[name] for name in ("legend", "predicted_band", "tile")}
    old = Counts(replace(data, runs=(replace(data.runs[0], options=kept),)))
    assert pairs(old) == naive_pairs(TRUTH + 1, never_first.argmax(axis=0))
    error_map(old, "old.tif")


def test_a_void_code_is_not_taken_for_the_class_of_a_band():
    reference = np.where(TRUTH == 2, 255, TRUTH)
    with pytest.raises(InputError, match=r"--ignore=255.*--classes=0,1,255"):
        count_scores(reference=reference, scores=SCORES)
    assert count_scores(reference=reference, scores=SCORES, ignore=[255]).classes == (0, 1, 2)
