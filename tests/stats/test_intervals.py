"""The jackknife and paired comparison, against versions that recount without each block."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from segeval import InputError, compare, count, intervals, metrics
from segeval.stats.comparison import holm
from segeval.stats.registry import METRICS, metric_names
from tests.helpers import has_note, patches, run, run_json, spoiled, tif

Z = stats.norm.ppf(0.975)
TRUTH = np.stack([patches(seed, (12, 12), 3, 3) for seed in range(12)])
MAPS = {
    name: spoiled(TRUTH, seed, rate)
    for seed, (name, rate) in enumerate({"a": 0.3, "b": 0.33, "c": 0.5}.items())
}


def without_each_image(predicted):
    kept = [np.arange(len(TRUTH)) != image for image in range(len(TRUTH))]
    return [metrics(count(reference=TRUTH[own], predicted=predicted[own])) for own in kept]


def naive_se(replicates):
    replicates = np.array(replicates)
    return np.sqrt(11 / 12 * ((replicates - replicates.mean(axis=0)) ** 2).sum(axis=0))


def test_every_metric_gets_the_naive_jackknife_error():
    counts = count(reference=TRUTH, predicted=MAPS["a"])
    result = intervals(counts, block="image", confidence=0.9, interval="wald")
    replicates = without_each_image(MAPS["a"])
    for name in (*metric_names(per_class=False), *metric_names(per_class=True)):
        se = naive_se([own[name] for own in replicates])
        np.testing.assert_allclose(result[name].sel(statistic="se"), se, atol=1e-12, err_msg=name)
    value, se, low, high = result["mice"].values
    assert (low, high) == pytest.approx(stats.t.interval(0.9, 11, value, se))
    assert (result.attrs["block"], result.attrs["blocks"]) == ("image", 12)


def test_differences_are_paired_and_holm_adjusted():
    result = compare(count(reference=TRUTH, predicted=MAPS), baseline="b", interval="wald")
    replicates = {
        name: np.array([own["mice"] for own in without_each_image(m)]) for name, m in MAPS.items()
    }
    raw = {}
    for name in "ac":
        value, se, *_ = result["mice"].sel(map=name).values
        assert se == pytest.approx(naive_se(replicates[name] - replicates["b"]))
        raw[name] = 2 * stats.t.sf(abs(value / se), 11)
    np.testing.assert_allclose(result["mice"].sel(statistic="p"), [raw["a"], 2 * raw["c"]])
    gains = (MAPS["a"] == TRUTH).mean(axis=(1, 2)) - (MAPS["b"] == TRUTH).mean(axis=(1, 2))
    np.testing.assert_allclose(result["block_difference"].sel(map="a"), gains, atol=1e-12)
    assert (result["wins"][0], result["losses"][0]) == ((gains > 0).sum(), (gains < 0).sum())


def test_holm_keeps_order_and_passes_over_undefined_tests():
    np.testing.assert_allclose(
        holm(np.array([0.01, np.nan, 0.04, 0.03, 0.005])), [0.03, np.nan, 0.06, 0.06, 0.02]
    )


def test_a_map_does_not_differ_from_its_copy():
    result = compare(count(reference=TRUTH, predicted={"a": MAPS["a"], "copy": MAPS["a"]}))
    assert result["mice"].values.tolist() == [[0, 0, 0, 0, 1]]


@pytest.mark.parametrize(("side", "block", "blocks"), [(200, 32, 49), (48, 8, 36), (32, 8, 16)])
def test_tiles_are_merged_while_thirty_blocks_remain(side, block, blocks):
    truth = patches(0, (side, side))
    result = intervals(count(reference=truth, predicted=spoiled(truth, 1), tile=8))
    assert (result.attrs["block"], result.attrs["blocks"]) == (block, blocks)


def test_below_ten_blocks_there_is_a_value_and_a_reason_but_no_interval():
    counts = count(reference=TRUTH[:9], predicted={name: own[:9] for name, own in MAPS.items()})
    for result in (intervals(counts), compare(counts)):
        assert result["mice"].sel(statistic="value").notnull().all()
        assert result["mice"].drop_sel(statistic="value").isnull().all()
        assert has_note(result, "9 images", "--tile")


def wilson(share, trials):
    return sorted(np.roots([1 + Z**2 / trials, -2 * share - Z**2 / trials, share**2]))


def test_a_class_of_two_pixels_is_thin_and_is_not_tested():
    truth, found, missed = (each.copy() for each in (TRUTH, MAPS["a"], MAPS["c"]))
    truth[:2, 0, 0] = found[:2, 0, 0] = 7
    counts = count(reference=truth, predicted={"found": found, "missed": missed})
    result, gaps = intervals(counts).sel(map="found"), compare(counts).sel(map="missed")
    assert result["recall"].sel(label=7).values == pytest.approx([1, 0, *wilson(1, 2)])
    assert result["iou_thin"].values.tolist() == [False, False, False, True]
    assert (result["mean_iou_thin"], result["mice_thin"]) == (True, False)
    assert gaps["iou"].sel(statistic="p").isnull().values.tolist() == [False, False, False, True]
    assert np.isnan(gaps["mean_iou"].sel(statistic="p"))
    assert gaps["mice"].sel(statistic="p") < 0.001


def test_a_class_in_one_block_has_no_standard_error_and_a_wide_interval():
    truth = TRUTH.copy()
    truth[0, 0, 0] = 7
    _, se, *ends = (
        intervals(count(reference=truth, predicted=MAPS["a"]))["recall"].sel(label=7).values
    )
    assert np.isnan(se)
    assert ends == pytest.approx(wilson(0, 1))


def blocks_with_hits(hits):
    """Images with 100 pixels of each of two classes, of which so many are right."""
    truth = np.tile(np.arange(2)[:, None], (len(hits), 1, 100))
    return {
        "reference": truth,
        "predicted": np.where(np.arange(100) < np.c_[hits][:, None], truth, 1 - truth),
    }


def test_the_worked_example_of_ten_blocks():
    """One bad block holds most of the errors. The numbers are the method's own test case."""
    result = intervals(count(**blocks_with_hits([95, 90, 98, 60, 97, 99, 92, 96, 94, 99])))
    assert result["accuracy"].values == pytest.approx([0.92, 0.036757, 0.7154, 0.9813], abs=5e-5)
    assert result["recall"].sel(label=0).values[2:] == pytest.approx([0.6190, 0.9879], abs=5e-5)
    assert result["mice"].values[2:] == pytest.approx(2 * result["accuracy"].values[2:] - 1)
    assert result["error_rate"].values[2:] == pytest.approx(1 - result["accuracy"].values[:1:-1])
    assert result["accuracy_thin"]
    iou = result["iou"].values[2:]
    assert result["f1"].values[2:] == pytest.approx(2 * iou / (1 + iou))


def test_a_perfect_map_is_not_certain():
    result = intervals(count(**blocks_with_hits([100] * 20)))
    assert result["accuracy"].values[2:] == pytest.approx(wilson(1, 20))
    for name in ("mice", "mean_iou", "balanced_accuracy", "kappa", "mean_recall_ice"):
        assert result[name].sel(statistic="low") < 0.95, name


def test_a_difference_with_no_spread_is_not_tested():
    (truth, better), worse = (
        blocks_with_hits([90] * 12).values(),
        blocks_with_hits([80] * 12)["predicted"],
    )
    gaps = compare(count(reference=truth, predicted={"a": better, "b": worse}))
    assert np.isnan(gaps["accuracy"].values[0, 2:]).all()


def kurtosis_freedom(replicates):
    squares = (replicates - replicates.mean()) ** 2
    return squares.sum() ** 2 / (squares**2).sum()


def test_a_difference_has_the_freedom_of_its_effective_blocks():
    value, se, low, high, p = compare(count(reference=TRUTH, predicted=MAPS))["mice"].values[0]
    ours, theirs = (np.array([own["mice"] for own in without_each_image(MAPS[m])]) for m in "ab")
    freedom = kurtosis_freedom(theirs - ours)
    assert (low, high) == pytest.approx(stats.t.interval(0.95, freedom, value, se))
    assert p == pytest.approx(2 * stats.t.sf(abs(value / se), freedom))


@given(st.integers(0, 10**6), st.sampled_from([0, 0.01, 0.5, 1]))
def test_every_interval_holds_its_value_and_lies_within_bounds(seed, rate):
    random = np.random.default_rng(seed)
    truth = random.choice(4, (11, 3, 3), p=[0.8, 0.16, 0.03, 0.01])
    result = intervals(count(reference=truth, predicted=spoiled(truth, seed, rate, 5)))
    for name in (*metric_names(per_class=False), *metric_names(per_class=True)):
        (value, _, low, high), (least, most) = result[name].values, METRICS[name].bounds
        assert not np.any(
            (low > value) | (high < value) | (low < least - 1e-9) | (high > most + 1e-9)
        ), name


def test_thin_scores_are_marked_in_every_output(here):
    truth = patches(0, (96, 96))
    truth[:2, 0] = 7
    maps = [tif(f"{seed}.tif", spoiled(truth, seed, classes=4)) for seed in (1, 2)]
    line = [*maps, "--reference", tif("r.tif", truth)]
    for verb in ("evaluate", "compare"):
        shown = run(verb, *line, "--report", "r.html", "--full").stdout
        assert re.search(r"\n7 .*≈", shown)
        assert "≈ marks a rough score" in shown
        assert "≈ marks a rough score" in (here / "r.html").read_text()
    assert run_json("evaluate", *line)["maps"][0]["intervals"]["per_class"]["iou"]["thin"] == [
        False
    ] * 4 + [True]
    assert "2,7,7,iou_difference_thin,1" in run("compare", *line, "--format", "csv").stdout


def test_bad_settings_are_refused():
    counts = count(reference=TRUTH, predicted=MAPS, tile=4)
    for attempt, message in (
        (lambda: compare(counts, baseline="z"), "no map named 'z'"),
        (lambda: compare(counts.select(map="a")), "two or more maps"),
        (lambda: intervals(counts, block=6), "not a multiple of the tile"),
        (lambda: intervals(counts, confidence=95), "between 0 and 1"),
    ):
        with pytest.raises(InputError, match=message):
            attempt()
