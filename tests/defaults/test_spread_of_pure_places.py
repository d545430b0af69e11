"""A place is left out only of the metrics that cannot be judged there."""

import numpy as np
import pytest

import segeval
from tests.helpers import patches, png, run, run_json, spoiled, tif

pytestmark = pytest.mark.usefixtures("here")

TILE = np.s_[32:64, 64:96]  # row 1, col 2


def scene():
    """One tile has a single class, and is wholly wrong."""
    truth = patches(0, (256, 256), 3, 4)
    guess = spoiled(truth, 1, 0.02)
    truth[TILE], guess[TILE] = 1, 2
    return truth, guess


def spread(truth, guess, **options):
    counts = segeval.count(reference=truth, predicted=guess, tile=32, ignore=9)
    return segeval.reproducibility(counts, extents=32, **options).sel(extent=32)


def words(*arguments):
    return " ".join(run("reproducibility", *arguments).stdout.split())


def test_a_tile_of_one_class_is_in_every_spread_but_those_that_correct_for_chance():
    truth, guess = scene()
    found = spread(truth, guess, metrics="kappa")
    by_tile = (truth == guess).reshape(8, 32, 8, 32).mean(axis=(1, 3))
    assert found["accuracy"].sel(statistic="sd") == pytest.approx(by_tile.std(ddof=1))
    for name in ("accuracy", "balanced_accuracy", "mean_iou", "mean_f1"):
        assert found[name].sel(statistic=["used", "min"]).values.tolist() == [64, 0]
    assert found["recall"].sel(statistic="used").values.tolist() == [63, 64, 63]
    assert found["precision"].sel(statistic="min", label=2) == 0  # invented where it is absent
    for name in ("mice", "kappa", "recall_ice"):
        assert (found[name].sel(statistic="used") == 63).all()


def test_the_prevalence_shares_of_all_metrics_are_of_the_same_tiles():
    found, mixed = (spread(*scene(), **own)["accuracy"] for own in ({}, {"min_gini": 0.1}))
    assert found.sel(statistic="prevalence_share") == mixed.sel(statistic="prevalence_share")
    assert found.sel(statistic="total_variance") == pytest.approx(mixed.sel(statistic="sd") ** 2)


def test_a_limit_that_is_given_holds_for_every_metric():
    found = spread(*scene(), min_gini=0.1)
    assert found["accuracy"].sel(statistic="used") == 63
    assert found["accuracy"].sel(statistic="min") > 0.95
    assert "row 1, col 2" not in found["worst_unit"]


@pytest.mark.parametrize(
    ("rows", "options", "used"), [(4, {}, 64), (3, {}, 63), (4, {"min_scored": 0.25}, 63)]
)
def test_a_tile_that_is_mostly_unscored_counts_from_a_hundred_pixels(rows, options, used):
    truth, guess = scene()
    truth[TILE][rows:] = 9
    accuracy = spread(truth, guess, **options)["accuracy"]
    assert accuracy.sel(statistic="used") == used
    assert (accuracy.sel(statistic="min") == 0) == (used == 64)


def test_it_is_named_as_the_worst_place_in_tables_and_the_report(here):
    truth, guess = scene()
    line = tif("p.tif", guess), "--reference", tif("r.tif", truth), "--extents", 32
    (level,) = run_json("reproducibility", *line)["maps"][0]["levels"]
    assert (level["metrics"]["accuracy"]["min"], level["worst"][0]["accuracy"]) == (0, 0)
    assert level["worst"][0]["expected_accuracy"] == pytest.approx((guess[truth == 1] == 1).mean())
    printed = words(*line, "--report", "r.html")
    assert "is row 1, col 2 (45.14916° N, 15.01018° E), with accuracy 0.000" in printed
    assert "MICE uses 63 of 64" in printed
    assert "accuracy, mean IoU and mean F1 use 64." in printed
    assert "row 1, col 2: accuracy 0.000" in (here / "r.html").read_text("utf-8")


def test_a_stray_error_in_a_tile_of_one_class_does_not_outrank_a_bad_tile():
    truth = patches(0, (256, 256), 3, 4)
    truth[TILE] = 1
    guess = truth.copy()
    guess[TILE][0, :20] = 2
    guess[:32, :32] = spoiled(truth[:32, :32], 0, 0.5)
    assert spread(truth, guess)["worst_unit"].values[:2].tolist() == [
        "row 0, col 0",
        "row 1, col 2",
    ]


def test_images_of_one_class_each_are_judged_by_accuracy(here):
    for number in range(6):
        png(f"truth/{number}.png", np.full((8, 8), number % 2))
        png(f"guess/{number}.png", np.full((8, 8), number % 2 if number else 1))
    printed = words("guess", "--reference", "truth", "--report", "r.html")
    for text in (printed, (here / "r.html").read_text("utf-8")):
        assert "Across 6 images its median is 1.000" in text
        assert "The weakest image for its mix of classes is 0, with accuracy 0.000" in text
