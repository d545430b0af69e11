"""Ground that is not scored never improves a verdict, and ground counts once."""

import itertools
import json
import re

import numpy as np
import pytest
import shapely
from click.testing import CliRunner
from hypothesis import example, given
from hypothesis import strategies as st
from rasterio.transform import Affine
from scipy import ndimage

import segeval
from segeval import InputError, count, metrics
from segeval.cli.group import main
from tests.helpers import (
    UTM,
    at,
    cut,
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
    vector,
)

pytestmark = pytest.mark.usefixtures("here")

TRUTH = patches(0, (120, 120), 4, 8) + 1
GUESS = spoiled(TRUTH - 1, 1) + 1
ROWS, COLS = np.indices(TRUTH.shape)


def evaluate(predicted, *flags, reference=TRUTH):
    files = tif("p.tif", predicted, nodata=0), "--reference", tif("r.tif", reference)
    return "evaluate", *files, *flags


def first_map(*arguments):
    return run_json(*arguments)["maps"][0]


def box(top, left, bottom, right):
    return shapely.box(*(UTM["transform"] * (left, bottom)), *(UTM["transform"] * (right, top)))


@pytest.fixture
def footprints():
    """Two buildings of 100 pixels. The map has both, and a false one of 50."""
    found = np.zeros((40, 40), "u1")
    found[2:12, 2:12] = found[20:30, 2:12] = found[2:7, 25:35] = 1
    buildings = vector("b.gpkg", [box(2, 2, 12, 12), box(20, 2, 30, 12)], UTM["crs"], c=[1, 1])
    return "evaluate", tif("p.tif", found), "--reference", buildings, "--field", "c"


def test_footprints_stop_until_the_background_is_given(footprints):
    assert re.search("--background 0.*--background none.*--as-is", refusal(*footprints))
    scores = first_map(*footprints, "--background", 0, "--objects")["per_class"]
    assert (scores["iou"][1], scores["objects_false"][1]) == (200 / 250, 1)
    run(*footprints, "--background", 0, "--fail-if", "iou:1<0.9", code=3)
    assert first_map(*footprints, "--background", "none")["pixels"]["scored"] == 200


def test_the_background_lies_within_the_mask_and_may_be_named(footprints):
    legend = text("legend.csv", "code,name\n0,Ground\n1,Roof\n")
    mask = vector("m.gpkg", [box(0, 0, 40, 30)], UTM["crs"])
    flags = "--background", "ground", "--legend", legend, "--mask", mask
    assert first_map(*footprints, *flags)["matrix"]["counts"] == [[975, 25], [0, 200]]


def test_the_background_is_not_recoded_and_a_polygon_with_no_class_is_not_background(footprints):
    shapes = [box(2, 2, 12, 12), box(20, 2, 30, 12)]
    reference = vector("c.gpkg", shapes, UTM["crs"], c=[0, 9])
    options = {"field": "c", "reference_recode": "0=1", "reference_nodata": 9, "background": 0}
    counts = count(reference=reference, predicted="p.tif", **options)
    assert pairs(counts) == {(0, 0): 1350, (0, 1): 50, (1, 1): 100}


def test_scores_against_footprints_stop_too(footprints):
    options = {"reference": "b.gpkg", "field": "c", "scores": "p.tif", "positive": 1}
    with pytest.raises(InputError, match="--background"):
        segeval.count_scores(**options)
    curve = segeval.precision_recall(segeval.count_scores(**options, background=0))
    assert curve["auprc"].item() == pytest.approx(200 / 250)


def test_polygons_that_lack_the_maps_largest_class_stop_and_training_areas_do_not():
    predicted = tif("p.tif", np.where(COLS < 80, 3, 1 + ROWS // 60).astype("u1"))
    shapes = [box(0, 90, 10, 100), box(70, 90, 80, 100), box(0, 0, 10, 10)]
    options = {"predicted": predicted, "field": "c"}
    with pytest.raises(InputError, match=r"class 3.*--background 3"):
        count(reference=vector("a.gpkg", shapes[:2], UTM["crs"], c=[1, 2]), **options)
    areas = vector("b.gpkg", shapes, UTM["crs"], c=[1, 2, 3])
    assert count(reference=areas, **options).pixels["scored"] == 300


def test_unlabelled_ground_of_a_picture_is_background():
    ring = [[2, 2], [12, 2], [12, 12], [2, 12], [2, 2]]
    geometry = {"type": "Polygon", "coordinates": [ring]}
    shapes = text(
        "s.geojson", json.dumps({"type": "Feature", "properties": {"c": 1}, "geometry": geometry})
    )
    found = png("p.png", (ROWS[:20, :20] < 12) & (COLS[:20, :20] < 12))
    counts = count(reference=shapes, predicted=found, field="c")
    assert pairs(counts) == {(1, 1): 100, (0, 1): 44, (0, 0): 256}
    assert has_note(counts, "--background 0")


def test_footprints_with_no_fields_are_one_class(footprints):
    bare = vector("bare.gpkg", [box(2, 2, 12, 12), box(20, 2, 30, 12)], UTM["crs"])
    counts = count(reference=bare, predicted="p.tif", background=0)
    assert pairs(counts) == {(0, 0): 1350, (0, 1): 50, (1, 1): 200}


def labelled(shapes, codes, **options):
    """The pixels of each class that polygons give a map of 40 by 40."""
    predicted = tif("p.tif", (1 + (ROWS + COLS)[:40, :40] % 3).astype("u1"))
    reference = vector("r.gpkg", shapes, UTM["crs"], c=codes)
    counts = count(reference=reference, predicted=predicted, field="c", **options)
    return {k: sum(n for (own, _), n in pairs(counts).items() if own == k) for k in (1, 2, 3)}


NESTED = {1: box(0, 0, 40, 40), 2: box(5, 5, 25, 25), 3: box(10, 10, 20, 20)}


@pytest.mark.parametrize("order", list(itertools.permutations(NESTED)))
def test_an_island_in_a_pond_in_a_field_is_on_top_in_any_order(order):
    assert labelled([NESTED[code] for code in order], order) == {1: 1200, 2: 300, 3: 100}


def test_as_is_and_an_ignored_polygon_hide_what_lies_under_them():
    shapes, codes = [NESTED[1], NESTED[3], NESTED[2]], [1, 3, 2]
    assert labelled(shapes, codes, as_is=True) == {1: 1200, 2: 400, 3: 0}
    assert labelled(shapes, [1, 3, 9], ignore=9, background="none") == {1: 1200, 2: 0, 3: 0}


def test_ground_with_two_labels_stops_unless_the_later_polygon_is_a_detail():
    field, corner = box(0, 0, 40, 24), box(0, 20, 10, 30)
    with pytest.raises(InputError, match=r"33\.3% of the class 1 .* two labels"):
        labelled([field, box(0, 16, 40, 40)], [1, 2], background="none")
    assert labelled([field, corner], [1, 2], background="none") == {1: 920, 2: 100, 3: 0}


def test_polygons_that_overlap_beyond_the_map_stop_nothing():
    shapes = [box(0, 0, 40, 20), box(0, 20, 40, 40), box(0, 900, 40, 940), box(0, 910, 40, 950)]
    assert labelled(shapes, [1, 2, 1, 2], background="none") == {1: 800, 2: 800, 3: 0}


def test_a_background_for_a_raster_is_refused():
    assert "polygons" in refusal(*evaluate(GUESS, "--background", 0))


EDGES = ndimage.maximum_filter(TRUTH, 3) != ndimage.minimum_filter(TRUTH, 3)
SCATTERED = {
    "hard pixels": GUESS != TRUTH,
    "two in a hundred": np.random.default_rng(0).random(TRUTH.shape) < 0.02,
    "edges of patches": EDGES,
    "stripes": ROWS % 20 < 2,
    "patches": patches(3, TRUTH.shape, 5, 10) == 0,
    "speckle beside a clip": (COLS > 70) | (np.random.default_rng(0).random(TRUTH.shape) < 0.1),
}


@pytest.mark.parametrize("gaps", SCATTERED)
def test_scattered_gaps_stop_with_both_headlines(gaps):
    kept = ~SCATTERED[gaps]
    dropped, wrong = (TRUTH == GUESS)[kept].mean(), ((TRUTH == GUESS) & kept).mean()
    message = refusal(*(arguments := evaluate(GUESS * kept)))
    assert re.search(rf"wrong \(accuracy {wrong:.3f}.*drop \(accuracy {dropped:.3f}", message)
    for missing, accuracy in (("wrong", wrong), ("drop", dropped)):
        assert first_map(*arguments, "--missing", missing)["overall"]["accuracy"] == accuracy


def test_wide_gaps_in_most_tiles_of_a_large_scene_stop():
    truth = patches(0, (3000, 3000), 4, 50) + 1
    kept = patches(1, truth.shape, 6, 170) > 0
    with pytest.raises(InputError, match="scattered"):
        count(reference=tif("r.tif", truth), predicted=tif("p.tif", truth * kept, nodata=0))


def test_scattered_gaps_in_scores_stop():
    scores = np.where(SCATTERED["hard pixels"], np.nan, (GUESS == 1) * 0.5 + 0.2)
    arguments = "curves", tif("s.tif", scores), "--reference", tif("r.tif", TRUTH), "--positive", 1
    assert "--missing drop" in refusal(*arguments)
    assert first_map(*arguments, "--missing", "drop")["pixels"]["scored"] == (GUESS == TRUTH).sum()


def test_a_score_of_0_that_is_tagged_as_nodata_stops():
    scores = tif("s.tif", np.where(COLS < 60, 0, GUESS * 50).astype("u1"), nodata=0)
    arguments = "curves", scores, "--reference", tif("r.tif", TRUTH), "--positive", 1
    assert "--predicted-nodata none" in refusal(*arguments)


def test_with_no_crs_a_gap_is_an_error():
    blanked = np.where(GUESS == TRUTH, GUESS, np.nan)
    counts = count(reference=TRUTH, predicted=blanked)
    assert metrics(counts)["accuracy"] == (TRUTH == GUESS).mean()
    assert has_note(counts, "--missing wrong", "--missing drop")
    assert not has_note(counts + count(reference=TRUTH, predicted=GUESS), "added together")
    assert metrics(count(reference=TRUTH, predicted=blanked, missing="drop"))["accuracy"] == 1


@pytest.mark.parametrize("form", ["table", "markdown", "latex"])
def test_a_solid_gap_is_left_out_with_the_coverage_in_the_headline_table(form):
    cloud = np.hypot(ROWS - 50, COLS - 70) < 22
    arguments = evaluate(GUESS * ~cloud)
    result = first_map(*arguments)
    assert result["overall"]["accuracy"] == (TRUTH == GUESS)[~cloud].mean()
    assert result["coverage"] == pytest.approx(1 - cloud.mean())
    shown = run(*arguments, "--format", form).stdout
    assert re.search(rf"Mean IoU.*\n.*Coverage.*{100 - 100 * cloud.mean():.1f}", shown)
    assert "Coverage" not in run(*evaluate(GUESS), "--format", form).stdout


def test_csv_has_the_coverage_too():
    assert ",coverage,0.75\n" in run(*evaluate(GUESS * (COLS < 90)), "--format", "csv").stdout


def test_a_leaderboard_has_the_coverage_too():
    maps = tif("a.tif", GUESS * (COLS < 90), nodata=0), tif("b.tif", GUESS)
    shown = run("compare", *maps, "--reference", tif("r.tif", TRUTH), "--format", "markdown").stdout
    assert re.search(r"Coverage.*\n.*\n.*75.0%", shown)


def test_a_gate_stops_at_a_lost_tile_until_it_is_told_what_that_means(here):
    cut("map", GUESS, [40, 80], [40, 80])
    (here / "map" / "04.tif").unlink()
    gate = "evaluate", "map", "--reference", tif("r.tif", TRUTH), "--fail-if", "accuracy<0.8"
    assert re.search("1,600 labelled pixels.*--missing wrong.*--missing drop", refusal(*gate))
    run(*gate, "--missing", "wrong", code=3)
    run(*gate, "--missing", "drop")
    run(*gate, "--mask", tif("top.tif", (ROWS < 40).astype("u1")))
    refusal(*gate, "--mask", tif("all.tif", np.ones_like(TRUTH)))
    assert "could decide whether --fail-if passes" in run(*gate, "--as-is").stderr


def test_the_gates_of_a_comparison_and_of_scores_stop_at_a_gap():
    clipped, reference = tif("a.tif", GUESS * (COLS < 100), nodata=0), tif("r.tif", TRUTH)
    scores = tif("s.tif", np.where(COLS < 100, GUESS / 4, np.nan))
    for gate in (
        ("compare", tif("b.tif", GUESS), clipped, "--fail-if", "mice<-0.1"),
        ("curves", scores, "--positive", 4, "--fail-if", "mean_auprc<0.1"),
    ):
        assert "--missing drop" in refusal(*gate, "--reference", reference)
        run(*gate, "--reference", reference, "--missing", "drop")


def test_a_gate_stops_when_only_a_few_tiles_are_left():
    tif("map/a.tif", GUESS[:20, :20]), tif("map/b.tif", GUESS[100:, 100:], transform=at(100, 100))
    gate = "evaluate", "map", "--reference", tif("r.tif", TRUTH), "--fail-if", "accuracy<0.5"
    assert "--missing" in refusal(*gate)
    run(*gate, "--missing", "wrong", code=3)


def test_a_gate_on_a_saved_run_stops_at_its_gap():
    run(*evaluate(GUESS * (COLS < 100), "--save", "run.nc"))
    gate = "evaluate", "run.nc", "--fail-if", "accuracy<0.5"
    assert "--missing drop" in refusal(*gate)
    run(*gate, "--missing", "drop")


@pytest.mark.parametrize("rule", ["accuracy<0.8", "mice<0.7", "mean_iou<0.6", "iou:2<0.6"])
def test_a_gap_too_small_to_decide_passes_a_gate(rule):
    run(*evaluate(GUESS * ((ROWS > 0) | (COLS > 9)), "--fail-if", rule))


GATED = "accuracy mice kappa balanced_accuracy mean_iou mean_f1 iou:2 precision:2 recall:5".split()


@given(
    seed=st.integers(0, 10**6),
    metric=st.sampled_from(GATED),
    blanked=st.sampled_from([1, 4, 9, 14, 100, 1500]),
    where=st.sampled_from(["errors", "rare class", "false class", "block"]),
    has_crs=st.booleans(),
    has_legend=st.booleans(),
)
@example(seed=1, metric="mean_iou", blanked=14, where="rare class", has_crs=True, has_legend=False)
@example(
    seed=1, metric="precision:2", blanked=1500, where="false class", has_crs=False, has_legend=False
)
def test_blanking_pixels_never_turns_a_failed_gate_into_a_passed_one(
    seed, metric, blanked, where, has_crs, has_legend
):
    truth = patches(seed, TRUTH.shape, 4, 8) + 1
    guess = spoiled(truth - 1, seed + 1) + 1
    truth[0, :6], guess[0, :2], guess[5, :3] = (
        5,
        5,
        6,
    )  # a rare class, and one that only the map has
    wanted = {
        "errors": guess != truth,
        "rare class": truth == 5,
        "false class": (guess == 6) | ((guess == 2) & (truth != 2)),
        "block": COLS < 120,
    }[where]
    kept = ~(wanted & (np.cumsum(wanted).reshape(wanted.shape) <= blanked))
    place = {} if has_crs else {"crs": None, "transform": None}
    legend = dict.fromkeys(range(1, 7), "") if has_legend else None
    name, _, label = metric.partition(":")
    whole = metrics(count(reference=truth, predicted=guess, legend=legend))[name]
    limit = (whole.sel(label=int(label)) if label else whole).item() + 1e-9
    flags = ["--reference", tif("r.tif", truth, **place), "--fail-if", f"{metric}<{limit}"]
    if has_legend:
        flags += ["--legend", text("l.csv", "code,name\n" + "".join(f"{k},c{k}\n" for k in legend))]
    failed, after = (
        CliRunner()
        .invoke(
            main, ["evaluate", tif("p.tif", own, nodata=0, **place), *flags], catch_exceptions=False
        )
        .exit_code
        for own in (guess, guess * kept)
    )
    assert failed == 3
    assert after in (1, 3)


def padded_tiles(fill, folder="map"):
    """Tiles that overlap by 20 pixels, with a margin of 4 in which the model gave nothing."""
    for number, (top, left) in enumerate((r, c) for r in (0, 50) for c in (0, 50)):
        tile = np.pad(GUESS[top : top + 70, left : left + 70], 4, constant_values=fill)
        tif(f"{folder}/{number}.tif", tile, transform=at(top - 4, left - 4))
    return folder


@pytest.mark.parametrize("options", [{"ignore": 255}, {"predicted_recode": "255=NA"}])
def test_an_ignored_code_gives_way_to_data(options, small_windows):
    counts = count(reference=tif("r.tif", TRUTH), predicted=padded_tiles(255), **options)
    assert pairs(counts) == naive_pairs(TRUTH, GUESS)


def test_untagged_padding_stops():
    arguments = "evaluate", padded_tiles(0), "--reference", tif("r.tif", TRUTH)
    assert "--predicted-nodata 0" in refusal(*arguments)
    scores = first_map(*arguments, "--predicted-nodata", 0)["overall"]
    assert scores["accuracy"] == (TRUTH == GUESS).mean()
    assert "--for map nodata=0" in refusal("change", "r.tif", "map")


def test_overlaps_that_plainly_disagree_stop_and_those_of_one_model_do_not():
    reference = tif("r.tif", TRUTH)
    tif("map/a.tif", GUESS[:, :80])
    tif("map/b.tif", spoiled(TRUTH - 1, 2, 0.3)[:, 40:] + 1, transform=at(0, 40))
    assert count(reference=reference, predicted="map").pixels["scored"] == TRUTH.size
    tif("map/b.tif", patches(9, (120, 80)) + 1, transform=at(0, 40))
    with pytest.raises(InputError, match="disagree"):
        count(reference=reference, predicted="map")


def test_ground_counts_once_in_folders_of_overlapping_tiles_with_the_same_names():
    folders = [cut(name, own, [50], [50], overlap=20) for name, own in (("r", TRUTH), ("p", GUESS))]
    counts = count(reference=folders[0], predicted=folders[1])
    assert pairs(counts) == naive_pairs(TRUTH, GUESS)
    assert metrics(counts, by="image")["scored"].sum() == TRUTH.size
    assert segeval.change(folders)["pixels"].sum() == TRUTH.size
    scores = segeval.count_scores(reference="r", scores="p", positive=4)
    assert scores.pixels["scored"] == TRUTH.size


def test_ground_counts_once_in_a_table_of_overlapping_tiles():
    cut("r", TRUTH, [50], [], overlap=20), cut("p", GUESS, [50], [], overlap=20)
    table = text("pairs.csv", "reference,predicted\nr/00.tif,p/00.tif\nr/01.tif,p/01.tif\n")
    assert pairs(count(pairs=table)) == naive_pairs(TRUTH, GUESS)


def test_dates_of_one_place_are_still_images_of_their_own():
    for folder, labels in (("r", TRUTH), ("p", GUESS)):
        tif(f"{folder}/june.tif", labels), tif(f"{folder}/july.tif", labels[:100])
    assert count(reference="r", predicted="p").pixels["scored"] == 120 * 220


@pytest.mark.parametrize("times", [2, 3])
def test_a_map_twice_as_fine_goes_by_majority(times):
    fine = np.kron(TRUTH, np.ones((times, times), "u1"))
    fine[1::times, 1::times] = GUESS  # only the pixel under each centre errs
    predicted = tif("p.tif", fine, transform=UTM["transform"] * Affine.scale(1 / times))
    counts = count(reference=tif("r.tif", TRUTH), predicted=predicted)
    assert pairs(counts) == naive_pairs(TRUTH, TRUTH)
    assert has_note(counts, "by majority")
    segeval.error_map(counts, "errors.tif")
    nearest = count(reference="r.tif", predicted=predicted, align="nearest")
    assert pairs(nearest) == naive_pairs(TRUTH, GUESS)
    assert segeval.change(["r.tif", predicted])["loss_pixels"].sum() == 0


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857"])
def test_a_map_of_many_latitudes_is_weighted_by_ground_area(crs):
    edges = np.linspace(1, 0, 121) * (80 if crs == "EPSG:4326" else 1.5e7)
    step = edges[0] - edges[1]
    place = {"crs": crs, "transform": Affine(step, 0, 0, 0, -step, edges[0])}
    latitudes = np.radians(edges) if crs == "EPSG:4326" else np.arctan(np.sinh(edges / 6_378_137))
    is_right = (ROWS >= 40) | (GUESS == TRUTH)
    on_a_sphere = np.average(is_right.mean(axis=1), weights=-np.diff(np.sin(latitudes)))
    files = tif("p.tif", np.where(is_right, TRUTH, GUESS), **place), tif("r.tif", TRUTH, **place)
    arguments = "evaluate", files[0], "--reference", files[1]
    assert first_map(*arguments)["overall"]["accuracy"] == pytest.approx(on_a_sphere, abs=3e-4)
    assert "weighted by ground area" in run(*arguments).stdout
    assert first_map(*arguments, "--weight", "pixels")["overall"]["accuracy"] == is_right.mean()
    counts = count(reference=files[1], predicted=files[0])
    for result in (metrics(counts), segeval.intervals(counts), segeval.reproducibility(counts)):
        assert result.attrs["weight"] == "area"


def test_a_small_map_is_weighted_by_pixels():
    place = {"crs": "EPSG:4326", "transform": Affine(1e-3, 0, 0, 0, -1e-3, 60)}
    counts = count(reference=tif("r.tif", TRUTH, **place), predicted=GUESS)
    assert metrics(counts)["accuracy"] == (TRUTH == GUESS).mean()
