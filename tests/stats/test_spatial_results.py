"""Tolerance, boundaries and objects in every analysis, file and verb."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest
import rasterio

import segeval
from tests import spatial_oracles as oracle
from tests.helpers import (
    ROOT,
    has_note,
    patches,
    png,
    refusal,
    run,
    run_csv,
    run_json,
    spoiled,
    tif,
)

TRUTH = np.array([patches(n, (40, 50), 3, 8) for n in range(12)])
MAPS = {"moved": np.roll(TRUTH, 1, 2), "speckled": spoiled(TRUTH, 1, 0.02)}
OPTIONS = {"tolerance": 1, "boundary_width": 2, "boundary_tolerance": 1, "objects": True}
FLAGS = "--tolerance", 1, "--boundary-width", 2, "--boundary-tolerance", 1, "--objects"
FOLDERS = "moved", "speckled", "--reference", "truth"


@pytest.fixture(autouse=True)
def _files(here):
    for folder, arrays in {"truth": TRUTH, **MAPS}.items():
        for number, array in enumerate(arrays):
            png(f"{folder}/site{number // 6}/{number:02}.png", array)


def count(at=slice(None), **more):
    maps = {name: own[at] for name, own in MAPS.items()}
    return segeval.count(reference=TRUTH[at], predicted=maps, **OPTIONS | more)


def sums(name, code):
    """Each count of one class, by image."""
    masks = zip(code == TRUTH, MAPS[name] == code, strict=True)
    pixels = [oracle.boundary_pixels(*own, 2, 1) | oracle.object_pixels(*own) for own in masks]
    return {key: np.array([image[key].sum() for image in pixels]) for key in pixels[0]}


def without_each(name, code, metric):
    return np.array(
        [
            oracle.scores({k: np.delete(own, n).sum() for k, own in sums(name, code).items()})[
                metric
            ]
            for n in range(12)
        ]
    )


def jackknife(replicates):
    return np.sqrt(11 * replicates.var())


@pytest.mark.parametrize("metric", ["boundary_iou", "boundary_f1", "panoptic_quality"])
def test_intervals_and_differences_are_those_of_a_naive_jackknife(metric):
    counts = count()
    moved, speckled = (without_each(name, 1, metric) for name in MAPS)
    result = segeval.intervals(counts, block="image")
    value, se, low, high = result[metric].sel(map="speckled", label=1).values
    assert se == pytest.approx(jackknife(speckled))
    assert 0 < low < value - se < value + se < high < 1
    gaps = segeval.compare(counts, block="image")
    gap = gaps[metric].sel(map="speckled", label=1, statistic="se")
    assert gap == pytest.approx(jackknife(speckled - moved))


def test_a_number_of_objects_has_the_standard_error_of_a_total():
    false = sums("speckled", 2)["false"]
    found = segeval.intervals(count())["objects_false"].sel(map="speckled", label=2).values
    assert found[:2] == pytest.approx([false.sum(), np.sqrt(12) * false.std(ddof=1)])


def test_json_has_the_keys_of_each_flag_and_the_widths():
    document = run_json("evaluate", *FOLDERS, *FLAGS, "--group", "folder", "--by", "group")
    assert {k: document[k] for k in OPTIONS if k != "objects"}.items() <= OPTIONS.items()
    moved, speckled = document["maps"]
    forgiven = np.array(
        [oracle.forgiven(*own, 1) for own in zip(TRUTH, MAPS["moved"], strict=True)]
    )
    assert moved["tolerant"]["overall"]["accuracy"] == pytest.approx((forgiven == TRUTH).mean())
    assert np.trace(moved["tolerant"]["matrix"]["counts"]) == (forgiven == TRUTH).sum()
    assert "ice" not in json.dumps(moved["tolerant"])
    assert moved["overall"]["accuracy"] == pytest.approx((MAPS["moved"] == TRUTH).mean())
    assert (
        speckled["units"][1]["per_class"]["objects_false"][1]
        == sums("speckled", 1)["false"][6:].sum()
    )
    by_class = speckled["per_class"]["surface_dice"]
    assert speckled["overall"]["mean_surface_dice"] == pytest.approx(np.mean(by_class))
    plain = json.dumps(run_json("evaluate", *FOLDERS))
    assert not any(word in plain for word in ("toleran", "boundary", "object", "near_edge"))


def test_the_leaderboard_the_gate_and_models_take_them():
    line = "compare", *FOLDERS, *FLAGS
    printed = " ".join(run(*line, "--metric", "mean_panoptic_quality").stdout.split())
    assert "moved has the best mean panoptic quality" in printed
    assert "by MICE" in printed
    assert "--boundary-width 2, --boundary-tolerance 1, --min-object 1." in printed
    run(*line, "--fail-if", "objects_false:1>5", code=3)
    run(*line, "--fail-if", "tolerant_accuracy<-0.05")
    assert "Add --boundary" in refusal("compare", *FOLDERS, "--fail-if", "mean_boundary_iou<0")
    (model,) = run_json("evaluate", *FOLDERS, *FLAGS, "--model", "all=[ms]*")["models"]
    expected = segeval.metrics(count())["mean_boundary_iou"].mean().item()
    assert model["overall"]["mean_boundary_iou"]["value"] == pytest.approx(expected)


def test_sentences_and_spreads_count_objects_whole():
    moved, speckled = segeval.metrics(count())["objects_false"].sel(label=1).values.astype(int)
    line = *FOLDERS, *FLAGS, "--metric", "objects_false:1"
    ranking = " ".join(run("compare", *line).stdout.split())
    assert f"it is {speckled - moved} ahead of speckled" in ranking
    assert f" is {speckled}. Across" in " ".join(run("reproducibility", *line).stdout.split())


def test_a_class_across_levels_counts_only_the_units_that_have_it():
    truth = np.indices((64, 64)).sum(axis=0) % 2
    truth[:8, :16] = 2  # half of one tile of 16 pixels, and an eighth of one of 32
    tif("truth.tif", truth)
    line = "truth.tif", "--reference", "truth.tif", "--extents", "16,32", "--metric", "iou:2"
    printed = " ".join(run("reproducibility", *line).stdout.split())
    assert "tiles of 16 pixels 1 1.000" in printed
    assert "tiles of 32 pixels 1 1.000" in printed


def test_reproducibility_gives_their_spread_and_the_worst_images():
    own = sums("speckled", 1)
    scores = own["both"] / own["either"]
    line = "reproducibility", *FOLDERS[1:], *FLAGS, "--metric", "boundary_iou:1"
    (level,) = run_json(*line)["maps"][0]["levels"]
    assert level["per_class"]["boundary_iou"][1]["sd"] == pytest.approx(scores.std(ddof=1))
    assert level["worst"][0]["value"] == pytest.approx(scores.min())
    assert "Mean panoptic quality" in run(*line, "--model", "m=speckled").stdout


@pytest.mark.parametrize("form", ["table", "markdown", "latex"])
@pytest.mark.parametrize("verb", ["evaluate", "compare"])
@pytest.mark.parametrize("by", ["image", "group"])
def test_tables_show_them(verb, form, by):
    shown = "--by", by, "--format", form, "--full"
    printed = run(verb, *FOLDERS, *FLAGS, "--group", "folder", *shown).stdout
    assert all(word in printed for word in ("Tolerant accuracy", "Boundary IoU", "panoptic"))


def test_a_saved_run_gives_all_that_a_live_one_does_in_the_third_format():
    live = run_csv("compare", *FOLDERS, *FLAGS, "--save", "run.nc")
    assert run_csv("compare", "run.nc") == run_csv("compare", "run.nc", "--boundary") == live
    with h5py.File("run.nc") as file:
        assert file.attrs["format_version"] == 3
    assert "--tolerance" in refusal("evaluate", "run.nc", "--tolerance", 2)
    assert "needs the rasters" in refusal("evaluate", "run.nc", "--ignore", 1)
    assert run_json("evaluate", "run.nc", "--exclude-from-mean", "0,1")["maps"][0]["overall"][
        "mean_boundary_iou"
    ] == pytest.approx(segeval.metrics(count())["boundary_iou"][0, 2])


def test_a_version_3_file_opens_whole():
    """The squares of the known answers, with a tolerance of 1."""
    counts = segeval.load(ROOT / "tests" / "known" / "version-3.nc")
    scores = segeval.metrics(counts).sel(label=1)
    assert counts.widths == {
        "tolerance": 1,
        "boundary_width": 1,
        "boundary_tolerance": 1,
        "min_object": 1,
    }
    assert (scores["boundary_iou"], scores["tolerant_recall"]) == (pytest.approx(22 / 74), 1)
    assert scores["panoptic_quality"] == pytest.approx(132 / 180 / 1.5)


def test_sums_selections_and_runs_side_by_side_keep_them():
    whole = segeval.metrics(count(), "image")
    assert segeval.metrics(count(slice(5)) + count(slice(5, None)), "image").equals(whole)
    part = segeval.metrics(count().select(map="moved", image=[3]))
    np.testing.assert_array_equal(part["panoptic_quality"], whole["panoptic_quality"][0, 3])
    apart = {name: count().select(map=name) for name in MAPS}
    assert segeval.metrics(segeval.Counts.side_by_side(apart), "image").equals(whole)
    apart["moved"] = count(boundary_width=3).select(map="moved")
    unlike = segeval.Counts.side_by_side(apart)
    assert unlike.widths == {"tolerance": 1, "min_object": 1}
    assert has_note(unlike, "The boundary metrics of moved are not used")
    with pytest.raises(segeval.InputError, match=r"different widths.*--boundary-width 3"):
        count() + count(boundary_width=3)


def test_the_default_widths_follow_each_image_or_the_crs():
    for side in (100, 300):
        png(f"sizes/{side}.png", patches(0, (side, side)))
    widths = segeval.count(reference="sizes", predicted="sizes", boundary=True).widths
    assert widths["boundary_width"] == [3, 8]
    assert widths["boundary_tolerance"] == pytest.approx([0.75 * 2**0.5, 2.25 * 2**0.5])
    scene = tif("r.tif", TRUTH[0])
    with_crs = segeval.count(reference=scene, predicted=scene, boundary=True).widths
    assert with_crs == {"boundary_width": 3, "boundary_tolerance": 2}


def test_the_report_and_the_files_have_them():
    scene = tif("p.tif", np.hstack(MAPS["speckled"])), "--reference", tif("r.tif", np.hstack(TRUTH))
    files = "--tile-map", "tiles.tif", "--tables", "tables", "--report", "r.html"
    run("evaluate", *scene, *FLAGS, "--tile", 20, "--metric", "object_f1:1", *files)
    page = Path("r.html").read_text("utf-8")
    for words in ("Surface Dice", "Objects found", "with the tolerance", "Settings, in pixels"):
        assert words in page
    assert "<option>Mean Boundary IoU</option>" in page
    assert "<span>--objects</span>" in page
    with rasterio.open("tiles.tif") as tiles:
        false = tiles.read(tiles.descriptions.index("objects_false_1") + 1)
    both = np.hstack(TRUTH) == 1, np.hstack(MAPS["speckled"]) == 1
    by_tile = oracle.object_pixels(*both)["false"].reshape(2, 20, 30, 20).sum(axis=(1, 3))
    np.testing.assert_array_equal(false, by_tile)
    assert Path("tables/tolerant-matrix-in-pixels.csv").exists()


def test_a_weighting_says_what_it_cannot_weigh():
    files = {"reference": tif("r.tif", TRUTH[0]), "predicted": tif("p.tif", MAPS["moved"][0])}
    counts = segeval.count(**files, **OPTIONS)
    by_area, rescaled = (
        segeval.metrics(counts, weight="area"),
        segeval.metrics(counts, prevalence="equal"),
    )
    expected = segeval.metrics(counts)["tolerant_accuracy"].item()
    assert by_area["tolerant_accuracy"] == pytest.approx(expected, abs=1e-5)
    np.testing.assert_array_equal(by_area["boundary_iou"], segeval.metrics(counts)["boundary_iou"])
    assert has_note(by_area, "every metric but boundary scores and object scores")
    assert "tolerant_accuracy" not in rescaled
    assert has_note(rescaled, "--prevalence")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("evaluate --erode 1 --boundary", "--boundary has no meaning with --erode"),
        (
            "evaluate --tolerance 1 --prevalence equal",
            "--tolerance has no meaning with --prevalence",
        ),
        ("reproducibility --objects --grains 2", "--objects has no meaning with coarser --grains"),
    ],
)
def test_what_has_no_meaning_is_refused_before_any_file_is_read(line, words):
    assert words in refusal(*line.split(), "nowhere.tif", "--reference", "nothing.tif")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("evaluate --erode 129", "--erode takes a number from 0 to 128"),
        ("evaluate --erode nan", "--erode takes"),
        ("evaluate --tolerance -1", "--tolerance takes a whole number from 0 to 128"),
        ("evaluate --boundary-width 513", "from 1 to 512"),
        ("evaluate --boundary-tolerance 1e9", "from 0 to 512"),
        ("evaluate --min-object 0", "--min-object takes"),
    ],
)
def test_a_distance_out_of_range_is_a_usage_error(line, words):
    assert words in run(*line.split(), "nowhere.tif", "--reference", "nothing.tif", code=2).stderr


def test_a_default_width_past_the_limit_is_refused():
    long = np.zeros((1, 30_000), np.uint8)
    with pytest.raises(segeval.InputError, match="--boundary-width would be 600 pixels"):
        segeval.count(reference=long, predicted=long, boundary=True)


def test_plots_show_them_and_a_tile_map_of_counts_reaches_its_largest():
    both = np.hstack(TRUTH), np.hstack(MAPS["speckled"])
    counts = segeval.count(reference=both[0], predicted=both[1], objects=True, tile=20)
    ax = segeval.plot.tile_map(counts, "objects_false", label=1, path="false.png")
    false = oracle.object_pixels(both[0] == 1, both[1] == 1)["false"]
    assert ax.collections[1].get_clim() == (0, false.reshape(2, 20, 30, 20).sum(axis=(1, 3)).max())
    ax = segeval.plot.differences(count(), metric="boundary_iou", path="gaps.png")
    assert "Boundary IoU" in ax.get_xlabel()
    with pytest.raises(segeval.InputError, match="metric must be one of"):
        segeval.plot.against_prevalence(counts, metric="object_f1", label=1)
