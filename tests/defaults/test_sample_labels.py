"""Labels in another coding than the map's are mended or stopped, and a bad map is not."""

import re

import numpy as np
import pytest

from segeval import InputError
from tests.defaults.sample_points import (
    MAP,
    TRUTH,
    command_for,
    draw,
    estimated,
    points,
    textbook_accuracy,
)
from tests.helpers import has_note, patches, refusal, run_json, spoiled, tif

pytestmark = pytest.mark.usefixtures("here")

AT = draw(MAP, 100)
RIGHT = textbook_accuracy(TRUTH == MAP, MAP, AT)
COVER = patches(0, (100, 100), classes=5)
TRUE_COVER, BY_COVER = spoiled(COVER, 1), draw(COVER, 40)


@pytest.mark.parametrize(
    ("map", "labels", "flags"),
    [
        (COVER, TRUE_COVER + 1, ()),
        (COVER + 1, TRUE_COVER, ()),
        (COVER * 10 + 10, TRUE_COVER + 1, ()),
        (COVER, TRUE_COVER + 1, ("--ignore", "0")),
    ],
    ids=["labels from 1", "map from 1", "tens", "under --ignore"],
)
def test_other_codes_stop_and_the_recoding_that_is_named_mends_them(map, labels, flags):
    command = *command_for(points(BY_COVER, labels), tif("cover.tif", map)), *flags
    recoding = re.search(r"(--\w+-recode)\s+([-\d=,]*\d)", refusal(*command)).groups()
    found = run_json(*command, *recoding)["maps"][0]["overall"]["accuracy"]
    assert found == pytest.approx(textbook_accuracy(TRUE_COVER == COVER, COVER, BY_COVER)[0])


@pytest.mark.parametrize(("mapped", "labelled"), [(255, 1), (1, 255)])
def test_white_against_1_is_one_class(mapped, labelled):
    mask = tif("mask.tif", (MAP == 2) * mapped, "u1")
    result = estimated(points(AT, (TRUTH == 2) * labelled), predicted=mask)
    assert result["accuracy"].values[:2] == pytest.approx(RIGHT)
    assert has_note(result, "--binary")


@pytest.mark.parametrize("binary", [False, True])
def test_labels_of_1_and_2_against_a_mask_stop(binary):
    with pytest.raises(InputError, match="--reference-recode 1=0,2="):
        estimated(points(AT), predicted=tif("mask.tif", (MAP == 2) * 255, "u1"), binary=binary)


def test_a_second_map_in_other_codes_is_named():
    maps = {"a": tif("a.tif", COVER), "b": tif("b.tif", COVER + 1)}
    with pytest.raises(InputError, match="--for b recode="):
        estimated(points(BY_COVER, TRUE_COVER), predicted=maps)


def test_a_mask_that_tags_its_background_as_nodata_keeps_that_class():
    mask = tif("mask.tif", MAP == 2, "u1", nodata=0)
    result = estimated(points(AT, 1 * (TRUTH == 2)), predicted=mask)
    assert result["accuracy"].values[:2] == pytest.approx(RIGHT)


@pytest.mark.parametrize(("void", "profile"), [(-9999, {}), (255, {}), (0, {"nodata": 0})])
def test_a_label_that_may_mean_no_label_stops(void, profile):
    samples = points(AT, TRUTH.astype(int))
    samples["truth"][::10] = void
    with pytest.raises(InputError, match=f"--ignore.{void}"):
        estimated(samples, predicted=tif("tagged.tif", MAP, **profile))


def test_a_small_class_that_is_never_right_is_no_miscoding():
    map = np.where(np.arange(100) < 2, 3, MAP).astype(np.uint8)
    at = np.hstack([draw(map, 40), np.argwhere(map == 3)[-100:].T])
    assert estimated(points(tuple(at)), predicted=tif("third.tif", map))["precision"][0, 2] == 0


@pytest.mark.parametrize("seed", range(24))
def test_an_honest_bad_map_is_never_stopped(seed):
    classes = 2 + seed % 6
    truth = patches(seed, (100, 100), classes)
    guess = [
        spoiled(truth, seed, 0.85),
        patches(seed + 100, truth.shape, classes),
        np.ones_like(truth),
        np.where(truth == 1, 0, truth),
    ][seed // 6]
    at = draw(guess, 10 + 5 * seed, seed)
    result = estimated(points(at, truth), predicted=tif("bad.tif", guess))
    assert result["accuracy"][0] == pytest.approx(textbook_accuracy(guess == truth, guess, at)[0])
