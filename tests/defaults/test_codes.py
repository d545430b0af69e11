"""Codes that mean something else than they seem to are read rightly, or stop the run."""

import re
import shlex

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import jaccard_score

import segeval
from segeval import InputError, count, metrics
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

TRUTH = patches(0, (100, 100), 6)
GUESS = spoiled(TRUTH, 1, 0.15)
MASK, FOUND = (TRUTH > 3).astype(np.uint8), (GUESS > 3).astype(np.uint8)
RIGHT = (TRUTH == GUESS).mean()


def line(reference, predicted, *flags, save=tif, **profile):
    suffix = save.__name__
    files = save(f"p.{suffix}", predicted), "--reference", save(f"r.{suffix}", reference, **profile)
    return "evaluate", *files, *flags


def overall(*arguments):
    return run_json(*arguments)["maps"][0]["overall"]


def first_advice(message):
    """The flags that a stop names first, and the accuracy that it says they give."""
    flags, accuracy = re.search(r"give (--.*?) \(accuracy ([\d.]+)", message).groups()
    return shlex.split(flags), pytest.approx(float(accuracy), abs=5e-4)


def mended(*arguments):
    """The scores under the flags that the stop names first, which it must have foretold."""
    flags, foretold = first_advice(refusal(*arguments))
    scores = overall(*arguments, *flags)
    assert scores["accuracy"] == foretold
    return scores


def mean_iou(reference, predicted):
    labels = np.unique(reference)
    return jaccard_score(reference.ravel(), predicted.ravel(), labels=labels, average="macro")


@pytest.mark.parametrize("white", [np.uint8(255), np.uint16(65_535)])
@pytest.mark.parametrize("side", [0, 1])
def test_white_against_one_is_binary(side, white):
    masks = [MASK, FOUND]
    masks[side] = masks[side] * white
    result = run_json(*line(*masks))
    assert result["maps"][0]["overall"]["mean_iou"] == pytest.approx(mean_iou(MASK, FOUND))
    assert any("--binary" in note for note in result["notes"])
    assert pairs(count(reference=masks[0], predicted=masks[1])) == naive_pairs(MASK, FOUND)


def test_as_is_chooses_nothing():
    result = run_json(*line(MASK * 255, FOUND, "--as-is"))
    assert result["maps"][0]["classes"] == [0, 1, 255]
    assert sum("--binary" in note for note in result["notes"]) == 1


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [1, 2, 3, 0], [3, 2, 1, 0], [2, 0, 3, 1]])
def test_batches_of_white_against_one_add_up_though_some_lack_the_class(order):
    blank = 0 * MASK
    batches = [(MASK, FOUND), (MASK, blank), (blank, FOUND), (blank, blank)]
    total = sum(count(reference=batches[n][0] * 255, predicted=batches[n][1]) for n in order)
    assert pairs(total) == naive_pairs(*np.swapaxes(batches, 0, 1))
    assert not has_note(total, "added together")


def test_a_batch_of_background_and_void_is_not_added_as_if_the_void_were_the_class():
    void = count(reference=MASK * 255, predicted=FOUND)
    with pytest.raises(InputError, match="ignore=255"):
        void + count(reference=MASK, predicted=FOUND)


@pytest.mark.parametrize("option", [{"ignore": 7}, {"legend": {0: "a", 1: "b", 255: "c"}}])
def test_batches_with_one_and_white_stay_apart_in_a_sum_if_the_codes_were_stated(option):
    batches = [(MASK, FOUND), (MASK * 255, FOUND * 255)]
    total = sum(count(reference=ours, predicted=theirs, **option) for ours, theirs in batches)
    assert pairs(total) == naive_pairs(*np.swapaxes(batches, 0, 1))


def test_white_against_one_is_seen_in_an_array_beside_a_map_that_agrees():
    counts = count(reference=MASK, predicted={"same": FOUND, "white": FOUND * 255})
    assert pairs(counts.select(map="white")) == naive_pairs(MASK, FOUND)


def test_a_side_with_both_one_and_white_stops():
    message = refusal(*line(np.where(TRUTH == 0, 255, MASK).astype("u1"), FOUND))
    assert re.search("--ignore 255.*--binary.*--as-is", message)


@pytest.mark.parametrize("white", [1, 255])
@pytest.mark.parametrize("tagged", ["r", "p", "rp"])
def test_a_tag_that_leaves_one_class_is_no_nodata(tagged, white):
    files = [
        tif(f"{name}.tif", mask * white, nodata=0 if name in tagged else None)
        for name, mask in (("r", MASK), ("p", FOUND))
    ]
    counts = count(reference=files[0], predicted=files[1])
    assert pairs(counts) == naive_pairs(MASK * white, FOUND * white)
    assert has_note(counts, "tags 0 as nodata", "nodata none")


def test_a_sample_and_its_estimate_cover_the_class_that_a_tag_would_hide():
    tagged = tif("p.tif", FOUND, nodata=0)
    points = segeval.sample(tagged, size=200)
    assert points["stratum"].size == 2
    rows, cols = (5_000_000 - points["y"].values) // 10, (points["x"].values - 500_000) // 10
    points["truth"] = "id", FOUND[rows.astype(int), cols.astype(int)]
    result = segeval.estimate(samples=points, predicted=tagged, field="truth")
    hectares = result["area_ha"].sel(statistic="value")
    assert hectares.values == pytest.approx(np.bincount(FOUND.ravel()) / 100, rel=1e-2)
    assert "--predicted-threshold" in refusal("sample", png("p.jpg", FOUND * 255))


def test_a_chosen_reading_is_one_maps_own_and_leads_back_to_the_pixels():
    clipped = np.where(np.arange(100) < 80, FOUND, 9).astype("u1")
    maps = [tif("a.tif", FOUND, nodata=0), tif("b.tif", clipped, nodata=9)]
    segeval.save(count(reference=tif("r.tif", MASK), predicted=maps), "run.nc")
    counts = segeval.load("run.nc")
    assert pairs(counts.select(map="a")) == naive_pairs(MASK[:, :80], FOUND[:, :80])
    segeval.error_map(counts, "errors.tif", map="a")


def test_masks_that_both_tag_their_class_as_nodata_keep_it():
    files = tif("r.tif", MASK * 255, nodata=255), tif("p.tif", FOUND * 255, nodata=255)
    assert pairs(count(reference=files[0], predicted=files[1])) == naive_pairs(
        MASK * 255, FOUND * 255
    )
    assert segeval.change(files)["loss_pixels"].sum() == (MASK != FOUND).sum()
    scores = segeval.count_scores(reference=files[0], scores=FOUND * 0.5, positive=255)
    assert scores.pixels["scored"] == MASK.size


def test_void_beside_a_map_of_white_is_left_out_of_the_reference_alone():
    reference, kept = np.where(TRUTH == 0, 255, MASK).astype("u1"), TRUTH != 0
    assert mended(*line(reference, FOUND * 255))["accuracy"] == (MASK == FOUND)[kept].mean()
    ignoring = line(reference, FOUND * 255, "--ignore", 255)
    assert mended(*ignoring)["accuracy"] == (MASK == FOUND)[kept].mean()


def test_void_stops_change_at_either_date():
    dates = [
        tif("a.tif", GUESS),
        tif("b.tif", np.where(np.arange(100) < 10, 255, TRUTH).astype("u1")),
    ]
    for order in (dates, dates[::-1]):
        assert "--ignore 255" in refusal("change", *order)


def test_a_reference_in_cityscapes_train_ids_stops():
    train = np.array([0, 1, 2, 8, 10, 13], "u1")
    message = refusal(*line(train[TRUTH], train[GUESS], "--legend", "cityscapes"))
    assert "--reference-recode cityscapes-train" in message


def test_binary_does_not_make_foreground_of_every_score_above_0_but_takes_any_ids():
    assert "--predicted-threshold 50" in refusal(*line(MASK, percentages(1), "--binary"))
    assert overall(*line(cells(0, 63), cells(1, 63) > 0, "--binary", save=png))["accuracy"] == 1


def test_a_transparent_background_is_the_other_class():
    clear = [np.dstack([mask * 255] * 4) for mask in (MASK, FOUND)]
    assert overall(*line(*clear, save=png))["accuracy"] == (MASK == FOUND).mean()


def test_a_tag_that_the_other_side_scores_stops():
    assert mended(*line(TRUTH, GUESS, nodata=0))["accuracy"] == RIGHT
    kept = TRUTH != 0
    as_nodata = overall(*line(TRUTH, GUESS, "--reference-nodata", 0, nodata=0))
    assert as_nodata["accuracy"] == (TRUTH == GUESS)[kept].mean()


def test_a_true_tag_is_not_doubted():
    inside = np.arange(100) < 70
    truth, filled = ((labels + 1) * inside for labels in (TRUTH, GUESS))
    legend = text("legend.csv", "code,name\n" + "".join(f"{k},c{k}\n" for k in range(7)))
    for flags in ([], ["--legend", legend]):
        assert run_json(*line(truth, filled, *flags, nodata=0))["notes"] == []
    water = tif("water.tif", 80 * np.tile(inside, (100, 1)).astype("u1"), nodata=0)
    assert count(reference=water, predicted=water).classes == (80,)


@pytest.mark.parametrize("save", [tif, png])
@pytest.mark.parametrize(
    "codes",
    [[1, 2, 3, 4, 5, 6], [3, 1, 0, 5, 4, 2], [1, 0, 2, 3, 4, 5], [10, 20, 30, 40, 50, 60]],
)
def test_another_coding_stops_and_its_recoding_mends_the_score(codes, save):
    assert mended(*line(TRUTH, np.array(codes, "u1")[GUESS], save=save))["accuracy"] == RIGHT


@pytest.mark.parametrize(
    ("reference", "predicted", "flags"),
    [
        (MASK * 255, FOUND + 1, []),
        (MASK * 255, FOUND + 1, ["--binary"]),
        (MASK + 1, FOUND * 255, []),
        (MASK + 1, FOUND * 255, ["--binary"]),
        (MASK + 1, FOUND + 1, ["--binary"]),
        (MASK * 2, FOUND + 1, []),
        (MASK, 1 - FOUND, []),
    ],
)
def test_masks_in_another_coding_stop(reference, predicted, flags):
    assert mended(*line(reference, predicted, *flags))["accuracy"] == (MASK == FOUND).mean()


@pytest.mark.parametrize(("shift", "ignored"), [((1, 0), 0), ((0, 1), 6)])
def test_a_recoding_includes_the_class_that_an_ignored_code_hides(shift, ignored):
    arguments = line(TRUTH + shift[0], GUESS + shift[1], "--ignore", ignored)
    assert mended(*arguments)["accuracy"] == RIGHT


@pytest.mark.parametrize("side", [0, 1])
def test_a_finer_legend_on_either_side_stops(side):
    sides = [TRUTH // 2, GUESS // 2]
    sides[side] = (TRUTH, GUESS)[side] + 11
    large = [np.tile(own, (2, 2)) for own in sides]
    assert mended(*line(*large))["accuracy"] == (TRUTH // 2 == GUESS // 2).mean()


def test_a_weak_model_that_is_off_by_one_stops():
    weak = spoiled(TRUTH, 1, 0.85)
    assert mended(*line(TRUTH + 1, weak))["accuracy"] == (weak == TRUTH).mean()


def test_arrays_that_are_off_by_one_stop_though_the_last_class_is_never_predicted():
    with pytest.raises(InputError, match="off by one"):
        metrics(count(reference=TRUTH, predicted=np.minimum(GUESS, 4) + 1))


def test_arrays_stop_when_they_are_analysed_and_not_in_the_loop():
    total = sum(count(reference=TRUTH[None, n] + 1, predicted=GUESS[None, n]) for n in range(100))
    for analysis in (metrics, segeval.intervals, segeval.reproducibility):
        with pytest.raises(InputError, match="--predicted-recode 0=1,1=2,2=3,3=4,4=5,5=6"):
            analysis(total)
    segeval.save(total, "run.nc")
    assert has_note(metrics(segeval.load("run.nc")), "off by one")


def test_each_map_of_several_gets_its_own_recoding():
    maps = tif("good.tif", GUESS), tif("shifted.tif", GUESS + 1)
    arguments = "compare", *maps, "--reference", tif("r.tif", TRUTH)
    flags, _ = first_advice(refusal(*arguments))
    assert flags[:2] == ["--for", "shifted"]
    assert {own["overall"]["accuracy"] for own in run_json(*arguments, *flags)["maps"]} == {RIGHT}


def test_a_recoding_that_the_user_gave_is_never_doubted():
    assert overall(*line(TRUTH, GUESS, "--predicted-recode", "0=1,1=0"))["accuracy"] < 0.7
    assert overall(*line(TRUTH, GUESS + 1, "--predicted-recode", "none"))["accuracy"] < 0.1


def named(file, labels, names):
    categories = "".join(f"<Category>{name}</Category>" for name in names)
    band = f'<PAMRasterBand band="1"><CategoryNames>{categories}</CategoryNames></PAMRasterBand>'
    text(f"{file}.aux.xml", f"<PAMDataset>{band}</PAMDataset>")
    return tif(file, labels)


def test_stored_names_show_another_coding_that_the_counts_do_not():
    weak = spoiled(TRUTH, 1, 0.95)
    swapped = named("p.tif", np.array([1, 0, 2, 3, 4, 5], "u1")[weak], "bacdef")
    arguments = "evaluate", swapped, "--reference", named("r.tif", TRUTH, "abcdef")
    assert mended(*arguments)["accuracy"] == (weak == TRUTH).mean()


def test_files_that_name_their_classes_alike_may_swap_them():
    rotated = named("2021.tif", np.array([1, 0, 2, 3, 4, 5], "u1")[TRUTH], "abcdef")
    result = segeval.change([named("2020.tif", TRUTH, "abcdef"), rotated])
    assert result["loss_pixels"].sum() == (TRUTH < 2).sum()


def test_a_class_that_its_file_calls_unclassified_stops():
    reference = named("r.tif", TRUTH, ["Unclassified", *"bcdef"])
    scores = mended("evaluate", tif("p.tif", GUESS), "--reference", reference)
    assert scores["accuracy"] == (TRUTH == GUESS)[TRUTH != 0].mean()


@pytest.mark.parametrize(
    ("void", "dtype"), [(255, "u1"), (65_535, "u2"), (-1, "i1"), (-9999, "i2")]
)
def test_void_that_is_never_predicted_stops(void, dtype):
    labelled = patches(5, TRUTH.shape, 10) > 0
    reference = np.where(labelled, TRUTH.astype(dtype), void)
    scores = mended(*line(reference, GUESS))
    assert scores["mean_iou"] == pytest.approx(mean_iou(TRUTH[labelled], GUESS[labelled]))
    with pytest.raises(InputError, match=f"--ignore.{void}"):
        metrics(count(reference=reference, predicted=GUESS))
    with pytest.raises(InputError, match=f"--ignore.{void}"):
        segeval.count_scores(reference=reference, scores=np.eye(6)[GUESS].T, classes=range(6))


def test_void_on_both_sides_stops():
    labelled = patches(5, TRUTH.shape, 3) > 0
    scores = mended(*line(*(np.where(labelled, own, np.uint8(255)) for own in (TRUTH, GUESS))))
    assert scores["accuracy"] == (TRUTH == GUESS)[labelled].mean()


def test_255_is_a_class_if_it_is_predicted_or_in_the_legend_or_one_of_even_greys():
    codes, greys = np.array([0, 1, 2, 3, 4, 255], "u1"), np.arange(6, dtype="u1") * 51
    assert overall(*line(codes[TRUTH], codes[GUESS]))["accuracy"] == RIGHT
    never = np.minimum(GUESS, 4)
    legend = text("legend.csv", "code,name\n" + "".join(f"{k},c{k}\n" for k in codes))
    assert overall(*line(codes[TRUTH], never, "--legend", legend))["mean_iou_classes"] == 6
    assert overall(*line(greys[TRUTH], greys[never]))["mean_iou_classes"] == 6


@pytest.mark.parametrize("white", [1, 255])
def test_ignoring_the_foreground_stops(white):
    assert "drop --ignore" in refusal(*line(MASK * 255, FOUND * white, "--ignore", 255))
    with pytest.raises(InputError, match="drop --ignore"):
        metrics(count(reference=MASK * 255, predicted=FOUND * white, ignore=255))


def percentages(seed):
    noise = np.random.default_rng(seed).normal(0, 12, TRUTH.shape)
    return np.clip(TRUTH * 18.0 + noise, 0, 100).astype("u1")


@pytest.mark.parametrize(
    ("reference", "predicted", "advice"),
    [
        (MASK, percentages(1), "--predicted-threshold 50"),
        (percentages(1), FOUND, "--reference-threshold 50"),
        (percentages(1), percentages(2), "--predicted-threshold 50 --reference-threshold 50"),
        (MASK * 255, (percentages(1) * 2.55).astype("u1"), "--predicted-threshold 128"),
    ],
)
def test_amounts_are_no_classes(reference, predicted, advice):
    message = refusal(*line(reference, predicted))
    assert advice in message
    assert re.search(r"recode \d+-\d+=0,\d+-\d+=1", message)
    with pytest.raises(InputError, match=advice):
        metrics(count(reference=reference, predicted=predicted))


@pytest.mark.parametrize("flags", [[], ["--binary"]])
def test_a_jpeg_mask_stops_and_a_threshold_mends_it(flags):
    jpeg = png("p.jpg", FOUND * 255, quality=90)
    scores = mended("evaluate", jpeg, "--reference", png("r.png", MASK * 255), *flags)
    assert scores["accuracy"] == (MASK == FOUND).mean()


def test_a_jpeg_mask_that_was_saved_again_as_png_stops():
    blurred = np.asarray(Image.open(png("p.jpg", FOUND * 255, quality=95)))
    assert mended(*line(MASK * 255, blurred, save=png))["accuracy"] == (MASK == FOUND).mean()


def test_a_threshold_does_not_make_foreground_of_void():
    reference = np.where(TRUTH == 0, 255, MASK).astype("u1")
    message = refusal(*line(reference, FOUND * 0.9, "--predicted-threshold", 0.5))
    assert "--ignore 255" in message


def test_an_ignored_code_that_cannot_apply_stops():
    flags = "--reference-threshold", 50, "--ignore", 255
    assert "--reference-nodata 255" in refusal(*line(percentages(1), FOUND, *flags))


def cells(seed, rows=5):
    """Square cells in pairs that touch, with ids in a random order."""
    ids = np.random.default_rng(seed).permutation(rows * 4).reshape(rows, 2, 2) + 1
    picture = np.zeros((rows * 12, 48), "u1")
    for (row, pair, half), number in np.ndenumerate(ids):
        left = 24 * pair + 6 * half + 3
        picture[12 * row + 3 : 12 * row + 9, left : left + 6] = number
    return picture


@pytest.mark.parametrize(
    ("predicted", "flags"),
    [(cells(1), []), (cells(1) > 0, []), (cells(1), ["--binary", "--objects"])],
)
def test_instance_ids_are_no_classes(predicted, flags):
    assert "--instances" in refusal(*line(cells(0), predicted, *flags, save=png))


def test_instance_ids_in_folders_and_arrays():
    for number in range(5):
        png(f"r/{number}.png", cells(number, 1)), png(f"p/{number}.png", cells(10 + number, 1))
    assert "--instances" in refusal("evaluate", "p", "--reference", "r")
    assert overall("evaluate", "p", "--reference", "r", "--binary")["accuracy"] == 1
    with pytest.raises(InputError, match="--instances"):
        count(reference=cells(0), predicted=cells(1))


def test_organs_are_classes_though_each_is_one_patch():
    assert overall(*line(cells(0), np.roll(cells(0), 1, axis=0)))["mean_iou"] > 0.7


COLOURS = [(0, 0, 0), (128, 0, 0), (0, 128, 0), (128, 128, 0), (0, 0, 128), (128, 0, 128)]


def test_palettes_of_the_same_colours_are_read_by_colour():
    order = np.array([3, 0, 5, 1, 2, 4])
    predicted = png("p.png", np.argsort(order)[GUESS], palette=[COLOURS[k] for k in order])
    result = run_json("evaluate", predicted, "--reference", png("r.png", TRUTH, palette=COLOURS))
    assert result["maps"][0]["overall"]["accuracy"] == RIGHT
    assert any("--palette colour" in note for note in result["notes"])


def test_palettes_that_share_only_some_colours_stop():
    others = [COLOURS[1], COLOURS[0], *((k, 9, 9) for k in range(4))]
    files = png("p.png", GUESS ^ (GUESS < 2), palette=others), png("r.png", TRUTH, palette=COLOURS)
    arguments = "evaluate", files[0], "--reference", files[1]
    assert re.search("--palette colour.*--palette index", refusal(*arguments))
    assert overall(*arguments, "--palette", "colour", "--as-is")["accuracy"] == np.mean(
        (TRUTH == GUESS) & (TRUTH < 2)
    )


def test_palettes_that_only_dress_the_same_indices_differently_pass():
    predicted = png("p.png", GUESS, palette=[(k, 9, 9) for k in range(6)])
    counts = count(reference=png("r.png", TRUTH, palette=COLOURS), predicted=predicted)
    assert (pairs(counts), counts.notes) == (naive_pairs(TRUTH, GUESS), ())


def test_the_same_colours_in_another_order_do_not_override_indices_that_agree():
    predicted = png("p.png", GUESS, palette=COLOURS[::-1])
    counts = count(reference=png("r.png", TRUTH, palette=COLOURS), predicted=predicted)
    assert pairs(counts) == naive_pairs(TRUTH, GUESS)


def test_scores_whose_bands_are_all_0_stop():
    scores = np.eye(6, dtype="f4")[GUESS].transpose(2, 0, 1) * (np.arange(100) < 90)
    assert "--predicted-nodata 0" in refusal(*line(TRUTH, scores, "--predicted-band", "argmax"))


def test_a_gif_is_read_by_its_greys_beside_a_plain_mask_and_under_a_threshold():
    gif = png("p.gif", 1 - FOUND, palette=[(255,) * 3, (0,) * 3])
    for flags in ([], ["--predicted-threshold", 128]):
        scores = overall("evaluate", gif, "--reference", png("r.png", MASK * 255), *flags)
        assert scores["accuracy"] == (MASK == FOUND).mean()


def test_change_between_masks_of_white_and_of_one_and_of_tagged_backgrounds():
    dates = tif("a.tif", MASK * 255, nodata=0), tif("b.tif", FOUND, nodata=0)
    assert segeval.change(dates)["loss_pixels"].sum() == (MASK != FOUND).sum()


@pytest.mark.parametrize("flags", [[], ["--legend", "esri"]])
def test_change_between_two_releases_of_a_product_stops(flags):
    early, late = np.array([[1, 2, 3, 5, 6, 7], [1, 2, 11, 5, 11, 7]], "u1")
    arguments = "change", tif("2020.tif", early[TRUTH]), tif("2022.tif", late[GUESS]), *flags
    assert "--for 2020 recode=3=11,6=11" in refusal(*arguments)
    (step,) = run_json(*arguments, "--for", "2020", "recode=3=11,6=11")["transitions"]
    assert np.trace(step["pixels"]) == (late[TRUTH] == late[GUESS]).sum()


def test_a_stray_code_is_a_miss_but_no_class_of_the_mean():
    stray = GUESS.copy()
    stray[0, 0] = 77
    result = metrics(count(reference=TRUTH, predicted={"a": GUESS, "b": stray}))
    assert result["mean_iou"].values == pytest.approx(
        [mean_iou(TRUTH, own) for own in (GUESS, stray)]
    )
    assert result["mean_iou_classes"].values.tolist() == [6, 6]
    legend = dict.fromkeys([*range(6), 77], "")
    assert metrics(count(reference=TRUTH, predicted=stray, legend=legend))["mean_iou_classes"] == 7


def test_a_zone_keeps_the_classes_of_the_whole_reference():
    zones = (TRUTH > 2) + 1
    counts = count(reference=TRUTH, predicted=GUESS, zones=zones, tile=10)
    inside = zones == 1
    expected = jaccard_score(TRUTH[inside], GUESS[inside], labels=range(6), average="macro")
    assert metrics(counts, by="zone")["mean_iou"][0] == pytest.approx(expected)
    in_zone = segeval.intervals(counts, by="zone")["mean_iou"].sel(statistic="value")
    assert in_zone[0] == pytest.approx(expected)


def test_a_threshold_for_probabilities_on_scores_out_of_255_stops():
    truth = patches(0, (64, 64), 2, 8)
    scores = truth * 150 + np.random.default_rng(0).integers(0, 106, truth.shape)
    line = "evaluate", png("s.png", scores), "--reference", png("t.png", truth)
    assert "--predicted-threshold 128" in refusal(*line, "--predicted-threshold", 0.5)
    assert run_json(*line, "--predicted-threshold", 128)["maps"][0]["overall"]["accuracy"] == 1
    mask = "evaluate", png("m.png", truth * 255), "--reference", "t.png"
    assert run_json(*mask, "--predicted-threshold", 0.5)["maps"][0]["overall"]["accuracy"] == 1


def test_a_class_that_the_means_leave_out_is_named():
    truth = patches(0, (64, 64), 3, 8)
    guess = np.where(np.arange(64) < 2, 3, truth)
    line = "evaluate", png("p.png", guess), "--reference", png("t.png", truth)
    assert "Means over classes leave out 3, which the reference lacks" in run(*line).stderr
    legend = text("l.csv", "code,name\n0,a\n1,b\n2,c\n3,d\n")
    assert "Means over" not in run(*line, "--legend", legend).stderr
