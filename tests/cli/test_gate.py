"""`--fail-if`, and saved runs side by side."""

import json
import shutil

import numpy as np
import pytest
from rasterio.transform import Affine
from sklearn.metrics import jaccard_score

import segeval
from segeval.model.counts import data_of
from tests.helpers import (
    ROOT,
    UTM,
    has_note,
    patches,
    png,
    refusal,
    run,
    run_json,
    spoiled,
    text,
    tif,
)

TRUTH = np.array([patches(n, (30, 70)) for n in range(12)])
OLD, NEW = spoiled(TRUTH, 1, 0.1), spoiled(TRUTH, 2, 0.2)
LEGEND = "code,name\n0,Road\n1,Car\n2,Slope <5\n3,Sky\n4,Train\n"


def iou(predicted, average="macro"):
    return jaccard_score(TRUTH.ravel(), predicted.ravel(), average=average)


def saved(name, predicted, truth=TRUTH, *flags, names=None):
    """Each run has the same folders, as the jobs of a CI do."""
    for folder, arrays in (("gt", truth), ("pred", predicted)):
        shutil.rmtree(folder, ignore_errors=True)
        for number, array in zip(names or range(len(arrays)), arrays, strict=True):
            png(f"{folder}/im{number:02}.png", array)
    legend = "--legend", text("legend.csv", LEGEND)
    run("evaluate", "pred", "--reference", "gt", *legend, "--save", name, *flags)
    return name


@pytest.fixture(autouse=True)
def _old(here):
    saved("old.nc", OLD)


def test_the_gate_exits_3_on_a_regression_and_still_prints_and_saves():
    line = "compare", "old.nc", saved("new.nc", NEW), "--fail-if", "mean_iou<-0.005"
    result = run(*line, "--format", "json", "--save", "both.nc", code=3)
    (check,) = json.loads(result.stdout)["fail_if"]
    assert (check["name"], check["failed"]) == ("new", True)
    assert check["value"] == pytest.approx(iou(NEW) - iou(OLD))
    assert "Failed: new meets --fail-if 'mean_iou<-0.005'" in result.stderr
    assert segeval.load("both.nc").maps == ("old", "new")
    run("compare", "new.nc", "old.nc", *line[3:])
    run("compare", "old.nc", shutil.copy("old.nc", "same.nc"), "--fail-if", "mice<0")
    assert "fail_if" not in run_json(*line[:3])


@pytest.mark.parametrize(
    ("rule", "code"),
    [
        (f"iou:Car<{iou(OLD, None)[1] + 1e-6}", 3),
        (f"iou:car < {iou(OLD, None)[1] - 1e-6}", 0),
        (f"iou:1<{iou(OLD, None)[1]}", 0),
        (f"iou:1<={iou(OLD, None)[1]}", 3),
        ("dice:Slope <5<50%", 0),
        ("error_rate>0.01", 3),
        ("iou:Train<0", 3),  # it is undefined
        ("iou:Bus<0.5", 1),
        ("iou<0.5", 1),
        ("mean_auprc<0.5", 1),
        ("mean_iuo<0.5", 1),
        ("mice", 1),
    ],
)
def test_a_rule_on_a_value(rule, code):
    result = run("evaluate", "old.nc", "--fail-if", "mice<-1", "--fail-if", rule, code=code)
    assert bool(result.stdout) == (code != 1)


def test_a_bad_rule_is_refused_before_any_file_is_read():
    assert "Did you mean mean_iou" in refusal(
        "evaluate", "a", "--reference", "b", "--fail-if", "mean_iuo<1"
    )


def test_saved_runs_compare_as_their_maps_would_together():
    apart = run_json("compare", "old.nc", saved("new.nc", NEW))["maps"][1]
    together = segeval.compare(segeval.count(reference=TRUTH, predicted={"a": OLD, "b": NEW}))
    assert list(apart["difference"]["mean_iou"].values())[:5] == pytest.approx(
        together["mean_iou"].values.ravel()
    )


def test_images_pair_by_name_whatever_their_order_tiles_or_encoding():
    names = [f"im{number:02}" for number in range(12)]
    options = {"reference_recode": {k + 1000: k for k in range(4)}, "tile": 16}
    wide = TRUTH[::-1].astype(np.int32) + 1000
    new = segeval.count(reference=wide, predicted=NEW[::-1], images=names[::-1], **options)
    both = segeval.Counts.side_by_side({"old": segeval.load("old.nc"), "new": new})
    by_image = segeval.metrics(both, "image")["accuracy"].sel(map="new")
    np.testing.assert_allclose(by_image, (TRUTH == NEW).mean(axis=(1, 2)))
    assert has_note(both, "The tiles of new are not used")


def test_saved_runs_are_the_runs_of_models():
    for number in range(3):
        saved(f"a{number}.nc", spoiled(TRUTH, 10 + number, 0.1))
        saved(f"b{number}.nc", spoiled(TRUTH, 20 + number, 0.3))
    line = "compare", "--model", "a=a*.nc", "--model", "b=b*.nc", "--fail-if", "mice<-0.1"
    document = json.loads(run(*line, "--format", "json", code=3).stdout)
    assert document["models"][1]["runs"] == ["b0", "b1", "b2"]
    assert [(own["name"], own["baseline"]) for own in document["fail_if"]] == [("b", "a")]


def changed(change):
    truth = TRUTH.copy()
    for number in (7, 9):
        truth[number] = change(truth[number])
    return truth


@pytest.mark.parametrize(
    ("truth", "words"),
    [
        (changed(np.fliplr), "im07. Its classes have the same sizes in both, but lie in other"),
        (changed(lambda mask: np.roll(mask, 1, 0)), "im07. Its classes have the same sizes"),
        (changed(lambda mask: mask // 2), "im07. Its reference has other classes"),
        (TRUTH[:, :, :60], "im00. It is 70 × 30 pixels in one and 60 × 30 in the other"),
        (TRUTH[:10], "only old has the image im10, and 1 more"),
    ],
    ids=["flipped", "moved", "relabelled", "cropped", "fewer"],
)
def test_runs_on_other_pixels_are_refused_with_the_first_image_that_differs(truth, words):
    line = "compare", "old.nc", saved("new.nc", truth, truth), "--fail-if", "mice<-0.005"
    assert words in refusal(*line)


def test_a_saved_run_that_left_pixels_out_is_refused():
    holed = NEW.copy()
    holed[4][NEW[4] != TRUTH[4]] = 255
    saved("new.nc", holed, TRUTH, "--predicted-nodata", 255, "--missing", "drop")
    assert "im04. It has 2,100 scored pixels in one" in refusal("compare", "old.nc", "new.nc")
    saved("new.nc", holed, TRUTH, "--predicted-nodata", 255)
    run("compare", "old.nc", "new.nc")


def test_equal_holes_in_other_places_are_noticed():
    def counts(col):
        holed = TRUTH[0].copy()
        holed[0, col] = 255
        return segeval.count(
            reference=TRUTH[0], predicted=holed, predicted_nodata=255, missing="drop"
        )

    segeval.Counts.side_by_side({"a": counts(0), "b": counts(0)})
    with pytest.raises(segeval.InputError, match="lie in other places"):
        segeval.Counts.side_by_side({"a": counts(0), "b": counts(1)})


def test_the_checksum_is_the_same_for_any_windows(tune):
    truth = np.tile(spoiled(patches(0, (64, 96), 5, 32), 1, 0.01), (3, 3))
    path = tif("r.tif", truth, tiled=True, blockxsize=16, blockysize=16, compress="deflate")

    def checksum(source):
        return data_of(segeval.count(reference=source, predicted=source)).layout.images[0].checksum

    whole = checksum(truth)
    tune(window_shape=(16, 32), least_task_pixels=1, cost_of_opening=1)
    assert checksum(path) == whole != checksum(truth[::-1])
    assert whole == 0xD8563D62E7CB9768  # from the formula, pixel by pixel. Saved runs rely on it


def test_a_run_of_the_first_release_can_be_a_baseline():
    first = segeval.load(ROOT / "tests" / "known" / "version-1.nc")
    both = segeval.Counts.side_by_side({"old": first, "new": first})
    assert both.maps == tuple(f"{side}/{name}" for side in ("old", "new") for name in first.maps)
    assert both.scores.keys() == {
        f"{side}/{name}" for side in ("old", "new") for name in first.scores
    }


def test_a_report_of_two_runs_pictures_the_one_whose_masks_remain():
    run("report", "old.nc", saved("new.nc", NEW), "--metric", "mice", "--output", "r.html")
    with open("r.html", encoding="utf-8") as file:
        worst = file.read().partition('id="worst-images"')[2].partition("</section>")[0]
    old, new = worst.split("<h3>new</h3>")
    assert "The pictures are left out" in old
    assert new.count('class="thumbnails"') == 5


def test_a_mosaic_compares_with_a_whole_map_of_the_same_reference():
    reference = "--reference", tif("r.tif", TRUTH[0])
    tif("tiles/west.tif", NEW[0][:, :40])
    tif("tiles/east.tif", NEW[0][:, 40:], transform=UTM["transform"] * Affine.translation(40, 0))
    run("evaluate", tif("whole.tif", OLD[0]), *reference, "--save", "a.nc")
    run("evaluate", "tiles", *reference, "--save", "b.nc")
    gap = run_json("compare", "a.nc", "b.nc")["maps"][1]["difference"]["accuracy"]["value"]
    assert gap == pytest.approx((NEW[0] == TRUTH[0]).mean() - (OLD[0] == TRUTH[0]).mean())


def test_a_class_that_one_run_ignored_can_be_ignored_in_both():
    line = "compare", "old.nc", saved("new.nc", NEW, TRUTH, "--ignore", 3)
    assert "im00" in refusal(*line)
    assert run_json(*line, "--ignore", 3)["maps"][0]["pixels"]["scored"] == (TRUTH != 3).sum()
