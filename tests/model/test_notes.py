"""Where an option or a sum may not do what was meant, a note says so."""

import numpy as np
import pytest
from rasterio.transform import Affine

import segeval
from segeval import InputError, count, count_scores, metrics
from tests.helpers import UTM, has_note, patches, refusal, run, run_json, spoiled, text, tif

pytestmark = pytest.mark.usefixtures("here")
TRUTH = patches(0, (40, 60))
MASK = np.where(TRUTH > 1, 255, 0).astype(np.uint8)


def test_a_threshold_with_scores_gives_auprc_on_a_mask_of_0_and_255():
    scores = tif("s.tif", np.where(MASK, 0.9, 0.1))
    options = "--predicted-threshold", 0.5, "--scores", scores
    document = run_json("evaluate", scores, "--reference", tif("r.tif", MASK), *options)
    assert document["maps"][0]["overall"]["mean_auprc"] == 1


def test_a_threshold_names_the_reference_codes_that_it_merges():
    soft = np.array([[0, 40, 200, 255]], np.uint8)
    with pytest.raises(InputError, match=r"40, 200, 255.*--reference-threshold"):
        count(reference=soft, predicted=soft, predicted_threshold=128)
    assert not count(reference=MASK, predicted=MASK, predicted_threshold=128).notes


def test_ignoring_the_foreground_gets_a_note():
    assert has_note(metrics(count(reference=MASK, predicted=0 * MASK, ignore=255)), "Ignoring 255")


def test_equal_prevalence_among_different_classes_gets_a_note():
    counts = count(reference=[TRUTH, TRUTH % 2], predicted=[TRUTH, TRUTH % 2])
    assert has_note(metrics(counts, "image", prevalence="equal"), "absent from 1 image")
    alike = count(reference=[TRUTH] * 2, predicted=[TRUTH] * 2)
    assert not has_note(metrics(alike, "image", prevalence="equal"), "absent")


def test_adding_maps_that_were_named_apart_gets_a_note():
    old, new = (count(reference=TRUTH, predicted={name: TRUTH}) for name in ("old", "new"))
    assert has_note(old + new, "old and new were pooled")
    assert not (old + old).notes


def test_inspect_says_that_tiles_overlap():
    for number in range(2):
        tif(
            f"t/{number}.tif",
            TRUTH,
            transform=UTM["transform"] * Affine.translation(30 * number, 0),
        )
    assert "overlap" in run_json("inspect", "t")["notes"][0]


def test_a_share_in_a_note_is_of_the_whole_sum():
    logits = np.where(MASK, 3.0, -3.0)
    whole, lost = (
        count_scores(reference=(MASK > 0)[None], scores=s[None], logits=True)
        for s in (logits, logits * np.nan)
    )
    assert has_note(whole + lost, "50.0%")
    assert not has_note(whole + lost, "100")


def test_a_saved_run_refuses_rules_that_need_its_pixels():
    inputs = (
        tif("p.tif", spoiled(TRUTH, 1)),
        "--reference",
        tif("r.tif", np.where(TRUTH == 3, 255, TRUTH), np.uint8),
    )
    run("evaluate", *inputs, "--binary", "--save", "binary.nc")
    assert "needs the rasters" in refusal("evaluate", "binary.nc", "--ignore", 255)
    run("evaluate", *inputs, "--legend", "voc", "--save", "voc.nc")
    text("all.csv", "code,name\n0,a\n1,b\n2,c\n3,d\n255,e\n")
    assert "ignored 255" in refusal("evaluate", "voc.nc", "--legend", "all.csv")


def test_settings_that_cannot_apply_get_a_note():
    raster = tif("r.tif", TRUTH)
    assert has_note(
        count(reference=TRUTH, predicted=TRUTH, scheduler="tcp://127.0.0.1:1"), "--scheduler"
    )
    segeval.save(count(reference=raster, predicted=raster), "run.nc")
    assert "--workers has no effect" in run("evaluate", "run.nc", "--workers", 1).stderr
    options = "--prevalence", "equal", "--tile-map", "t.tif"
    assert "does not apply to --tile-map" in run("evaluate", "run.nc", *options).stderr


def test_counts_under_a_preset_that_has_gained_a_void_code_still_add():
    names = {1: "a", 2: "b", 9: "void"}
    before = segeval.Legend(names, ignore={9})
    after = segeval.Legend(names | {8: "cloud"}, ignore={8, 9})
    first, second = (
        count(reference=[[1, 2, 9]], predicted=[[1, 1, 1]], legend=each) for each in (before, after)
    )
    assert (first + second).pixels["scored"] == (second + first).pixels["scored"] == 4
