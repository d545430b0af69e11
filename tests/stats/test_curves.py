import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax
from sklearn import metrics as sk

import segeval
from segeval import InputError, count_scores, precision_recall
from segeval.stats.curves import _harmonic_sum
from tests.helpers import has_note, patches, png, tif


def model(seed=0, shape=(300, 400), confidence=1.0):
    random = np.random.default_rng(seed)
    logits = random.normal(-4, 3, shape)
    return (random.random(shape) < expit(logits)).astype(np.uint8), logits * confidence


def curves(truth, scores, by=None, **options):
    return precision_recall(count_scores(reference=truth, scores=scores, **options), by)


def check(result, truth, scores, tolerance=1e-4):
    exact = sk.average_precision_score(truth.ravel(), scores.ravel())
    assert result["auprc_low"] - 1e-12 <= exact <= result["auprc_high"] + 1e-12
    assert result["auprc"].item() == pytest.approx(exact, abs=tolerance)
    assert result["roc_auc"].item() == pytest.approx(
        sk.roc_auc_score(truth.ravel(), scores.ravel()), abs=tolerance
    )
    assert result["baseline"].item() == pytest.approx(truth.mean())


@pytest.mark.parametrize("confidence", [0.2, 1, 4])
@pytest.mark.parametrize("kind", ["f4", "f8", "logits"])
def test_float_scores_agree_with_scikit_learn(kind, confidence):
    truth, logits = model(confidence=confidence)
    scores = logits.astype("f4") if kind == "logits" else expit(logits).astype(kind)
    check(curves(truth, scores, logits=kind == "logits"), truth, scores)


@given(st.integers(0, 2**32), st.floats(-6, 2))
def test_the_bounds_hold_however_many_scores_share_a_bin(seed, log_confidence):
    truth, logits = model(seed, (10, 40), 10**log_confidence)
    truth[0, :2] = 0, 1
    check(curves(truth, expit(logits)), truth, expit(logits), tolerance=1)


def test_harmonic_sums_equal_the_sums_themselves():
    start, terms = np.array([[0, 3, 990, 1000, 10**10], [0, 5, 40, 9000, 2]], float)
    naive = [(1 / (s + np.arange(1, n + 1))).sum() for s, n in zip(start, terms, strict=True)]
    np.testing.assert_allclose(_harmonic_sum(start, terms), naive, rtol=1e-12)


@pytest.mark.parametrize(
    ("dtype", "scale", "offset"),
    [("u1", 255, 0), ("i1", 200, -100), ("u2", 65_535, 0), ("i2", 9000, -700), ("i4", 10_000, 0)],
)
def test_integer_scores_are_exact_and_their_best_thresholds_are_the_best(dtype, scale, offset):
    truth, logits = model(shape=(20, 30))
    scores = (expit(logits) * scale + offset).astype(dtype)
    result = curves(truth, scores).isel(label=0)
    check(result, truth, scores, tolerance=1e-12)
    assert result["auprc_low"] == result["auprc_high"]
    precision, recall, thresholds = sk.precision_recall_curve(truth.ravel(), scores.ravel())
    for ours, theirs in (
        (result["precision"], precision[:-1]),
        (result["recall"], recall[:-1]),
        (result["threshold"], thresholds),
    ):
        np.testing.assert_allclose(ours[::-1], theirs)
    truth, scores = truth.ravel(), scores.ravel()
    for name, score in (
        ("f1", sk.f1_score),
        ("mice", segeval.mice_score),
        ("balanced_accuracy", sk.balanced_accuracy_score),
    ):
        assert score(truth, scores >= result[f"best_{name}_threshold"].item()) == pytest.approx(
            result[f"best_{name}"].item()
        )
    assert result["best_mice"] == pytest.approx(
        max(segeval.mice_score(truth, scores >= t) for t in thresholds)
    )


def test_a_constant_score_gets_the_baseline_and_a_note_on_its_wide_bounds():
    result = curves(np.arange(1000) < 10, np.full(1000, 0.3))
    assert (result["auprc"], result["auprc_efficacy"]) == (0.01, 0)
    assert has_note(result, "bounds")


@pytest.mark.parametrize("logits", [False, True])
@pytest.mark.parametrize("codes", [[0, 1, 2, 3], [10, 20, 30, 40]])
def test_a_band_for_each_class(codes, logits, here):
    truth = patches(0, (200, 200))
    raw = np.random.default_rng(0).normal(0, 2, (4, 200, 200)) + 3 * (
        truth == np.arange(4)[:, None, None]
    )
    probabilities = softmax(raw, axis=0)
    scores = tif("s.tif", raw + 50 * raw[0] if logits else probabilities)
    result = curves(np.array(codes)[truth], scores, logits=logits)
    for band, code in enumerate(codes):
        check(result.sel(label=code), truth == band, probabilities[band])
    backwards = curves(np.array(codes)[truth], probabilities[::-1], classes=codes[::-1])
    np.testing.assert_allclose(backwards["auprc"], result["auprc"], atol=1e-4)


@pytest.mark.usefixtures("small_windows")
def test_by_tile_zone_and_image_and_added_up():
    truth, logits = model(shape=(2, 60, 80))
    scores, zones = expit(logits), patches(0, (60, 80), 2, 20)
    whole = count_scores(reference=truth, scores=scores, zones=zones, tile=40)
    added = sum(
        count_scores(reference=truth[i], scores=scores[i], zones=zones, tile=20 * (i + 1))
        for i in (0, 1)
    )
    for counts in (whole, added):
        check(precision_recall(counts), truth, scores, 1e-3)
        check(precision_recall(counts, "image").isel(image=1), truth[1], scores[1], 1e-3)
        check(
            precision_recall(counts, "zone").sel(zone=1),
            truth[:, zones == 1],
            scores[:, zones == 1],
            1e-3,
        )
        check(
            precision_recall(counts, "tile").isel(tile=1),
            truth[0, :40, 40:],
            scores[0, :40, 40:],
            1e-2,
        )


def test_nan_scores_are_counted_and_a_class_without_positives_is_undefined():
    counts = count_scores(
        reference=[0, 0, 1, 9], scores=[0.2, 0.3, np.nan, 0.1], ignore=9, positive=1
    )
    assert counts.pixels == {
        "total": 4,
        "scored": 2,
        "reference_nodata": 0,
        "ignored": 1,
        "outside": 0,
        "predicted_nodata": 1,
    }
    result = precision_recall(counts)
    assert result[["auprc", "best_f1", "roc_auc"]].to_dataarray().isnull().all()
    assert has_note(result, "undefined for 1")


@pytest.mark.parametrize(
    ("reference", "scores", "options", "message"),
    [
        ([0, 1], [0.5, 1.25], {}, "holds 1.25.*--logits"),
        ([0, 1], [-np.inf, 1.0], {}, "holds -inf"),
        ([0, 1], [0, 70_000], {}, "16 bits"),
        ([0, 1, 2], [0.1, 0.2, 0.3], {}, "--positive"),
        ([1, 2], [0.1, 0.2], {}, "--positive"),
        ([[1, 2]], np.zeros((3, 1, 2)), {}, "--classes"),
        ([[1, 2]], np.zeros((3, 1, 2)), {"positive": 1}, "has 3 bands"),
        ([0, 1], [np.nan, np.nan], {}, "Nothing is left"),
    ],
)
def test_ambiguous_scores_are_refused(reference, scores, options, message):
    with pytest.raises(InputError, match=message):
        count_scores(reference=reference, scores=scores, **options)


def test_a_folder_of_scores_must_share_one_scale(here):
    for name, dtype in (("a", "u1"), ("b", "u2")):
        png(f"r/{name}.png", [[0, 1]])
        png(f"s/{name}.png", [[0, 1]], dtype)
    with pytest.raises(InputError, match="share one scale"):
        count_scores(reference="r", scores="s")


def test_auprc_stands_beside_ice_in_metrics_and_reproducibility():
    truth, logits = model()
    scores = count_scores(reference=truth, scores=logits, logits=True, tile=100)
    counts = segeval.count(reference=truth, predicted=logits > 0, tile=50).with_scores(scores)
    check(segeval.metrics(counts).sel(label=1), truth, logits)
    assert has_note(segeval.metrics(counts, "tile"), "AUPRC is not given by tile")
    spread = segeval.reproducibility(counts, extents=[50, 100])["auprc"].sel(
        label=1, statistic="median"
    )
    np.testing.assert_allclose(spread, [np.nan, precision_recall(scores, "tile")["auprc"].median()])


def test_zones_are_matched_by_name_and_loose_bounds_by_unit_get_a_note():
    truth, logits = model(confidence=1e-3)
    zones = patches(0, truth.shape, 3, 100)
    scores = count_scores(
        reference=truth, scores=logits, logits=True, zones=np.maximum(zones, 1), tile=8
    )
    result = segeval.metrics(
        segeval.count(reference=truth, predicted=truth, zones=zones).with_scores(scores), "zone"
    )
    assert result["baseline"].sel(label=1, zone=2) == pytest.approx(truth[zones == 2].mean())
    assert has_note(result, "By zone", "bounds")


def test_one_of_four_byte_bands_and_notes_on_what_is_assumed(here):
    scores = np.random.default_rng(0).integers(256, size=(4, 9, 9)).astype("u1")
    truth = patches(0, (9, 9), 2, 1)
    check(curves(truth, tif("s.tif", scores), predicted_band=2), truth, scores[1])
    assert has_note(curves(truth, scores / 9.0, predicted_band=2, logits=True), "softmax")
    assert has_note(curves(truth * 255, scores[:2]), "0, 255", "--classes")
    with pytest.raises(InputError, match="uint8 scores and uint16"):
        sum(count_scores(reference=truth, scores=scores[0].astype(dtype)) for dtype in ("u1", "u2"))
