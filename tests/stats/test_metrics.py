import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

import segeval
from segeval import Counts, InputError, count, metrics
from tests.helpers import has_note, patches, published, spoiled


def of(matrix, **options):
    return metrics(Counts.from_matrix(matrix, rows="reference"), **options)


@pytest.mark.parametrize("case", published("matrix"), ids=lambda case: case["name"])
def test_published_matrices(case):
    matrix = np.array(case["inputs"]["matrix"])
    result = metrics(Counts.from_matrix(matrix, rows="predicted"))
    for name, value in case["expected"].items():
        ours = result[name.removesuffix("_count")] * (
            matrix.sum() if name.endswith("_count") else 1
        )
        np.testing.assert_allclose(ours, value, rtol=0, atol=case["tolerance"], err_msg=name)


@pytest.mark.filterwarnings("ignore")
@given(st.integers(0, 2**32), st.integers(2, 9), st.floats(0.05, 1))
def test_common_metrics_agree_with_scikit_learn(seed, classes, rate):
    truth = np.array([0, 1, *patches(seed, (1, 60), classes, 3)[0]])
    guess = np.array([0, 1, *spoiled(truth, seed, rate, classes + 1)[2:]])
    ours = metrics(count(reference=truth, predicted=guess))
    each = {"average": None, "zero_division": np.nan}
    over_the_reference = {"average": "macro", "labels": np.unique(truth)}
    theirs = {
        "accuracy": sk.accuracy_score(truth, guess),
        "balanced_accuracy": sk.balanced_accuracy_score(truth, guess),
        "kappa": sk.cohen_kappa_score(truth, guess),
        "mcc": sk.matthews_corrcoef(truth, guess),
        "mean_iou": sk.jaccard_score(truth, guess, **over_the_reference),
        "weighted_iou": sk.jaccard_score(truth, guess, average="weighted"),
        "mean_f1": sk.f1_score(truth, guess, **over_the_reference),
        "precision": sk.precision_score(truth, guess, **each),
        "recall": sk.recall_score(truth, guess, **each),
        "specificity": [sk.recall_score(truth != k, guess != k) for k in ours["label"].values],
        "npv": [sk.precision_score(truth != k, guess != k) for k in ours["label"].values],
    }
    for name, value in theirs.items():
        np.testing.assert_allclose(ours[name], value, atol=1e-12, err_msg=name)
    assert ours["quantity"] + ours["exchange"] + ours["shift"] == pytest.approx(
        1 - theirs["accuracy"]
    )


def test_unclassified_is_one_more_category_with_no_reference_pixels():
    truth = patches(0, (1, 200), 3, 2)[0]
    guess = spoiled(truth, 1, 0.5, 4)
    ignoring, as_class = (
        metrics(count(reference=truth, predicted=guess, ignore=i)) for i in (3, None)
    )
    for name in ("accuracy", "mice", "kappa", "mcc", "quantity", "exchange", "shift"):
        assert ignoring[name] == pytest.approx(as_class[name].item()), name
    assert ignoring["kappa"] == pytest.approx(sk.cohen_kappa_score(truth, guess))


def test_the_negative_ices_are_those_of_the_other_class():
    result = of([[50, 7], [3, 20]])
    np.testing.assert_allclose(result["specificity_ice"], result["recall_ice"][::-1])
    np.testing.assert_allclose(result["npv_ice"], result["precision_ice"][::-1])


def test_what_is_undefined_is_nan_and_a_failed_class_scores_zero():
    result = of([[5, 0, 1, 0], [4, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]])
    nan = np.nan
    np.testing.assert_allclose(result["precision"], [5 / 9, nan, 0, nan])
    np.testing.assert_allclose(result["recall"], [5 / 6, 0, nan, nan])
    np.testing.assert_allclose(result["iou"], [0.5, 0, 0, nan])
    assert result["f1_ice"].isnull().all()
    assert (result["mean_iou_classes"], result["mean_recall_ice_classes"]) == (3, 2)
    assert has_note(result, "Never predicted", "1")


def test_huge_counts_neither_wrap_nor_lose_a_rare_class():
    assert of(np.array([[45, 5], [5, 45]]) * 10**11)["mice"] == pytest.approx(0.8)
    assert of([[10**12, 0], [1, 1]])["mice"] == pytest.approx(0.75, rel=1e-9)


@pytest.mark.parametrize(("share", "mice"), [(0.5, 0.80), (0.1, 0.44), (0.01, -4.05)])
def test_metrics_at_another_prevalence_keep_each_class_s_rates(share, mice):
    result = of([[900, 100], [3, 27]], prevalence={0: 1 - share, 1: share})
    assert result["mice"] == pytest.approx(mice, abs=0.005)
    np.testing.assert_allclose(result["recall"], 0.9)


def test_at_equal_shares_accuracy_is_balanced_accuracy_and_a_scene_can_lend_its_shares():
    matrix = [[80, 5, 1], [3, 9, 0], [1, 1, 2]]
    assert of(matrix, prevalence="equal")["accuracy"] == pytest.approx(
        of(matrix)["balanced_accuracy"].item()
    )
    other = Counts.from_matrix(np.diag([1, 1, 2]), rows="reference")
    np.testing.assert_allclose(of(matrix, prevalence=other)["prevalence"], [0.25, 0.25, 0.5])


@pytest.mark.parametrize("shares", [{0: 1}, {0: 1, 1: 1, 7: 1}, {0: -1, 1: 2}, "same"])
def test_impossible_shares_are_refused(shares):
    with pytest.raises(InputError):
        of([[1, 1], [1, 1]], prevalence=shares)


def test_a_tile_that_lacks_a_wanted_class_has_no_value_at_that_prevalence():
    counts = count(reference=[[0, 0, 0, 1]], predicted=[[0, 0, 0, 0]], tile=2)
    np.testing.assert_allclose(
        metrics(counts, "tile", prevalence={0: 1, 1: 3})["accuracy"], [[np.nan, 0.25]]
    )


def test_map_and_grain_are_dimensions_only_when_there_are_several():
    labels = patches(0, (8, 8))
    assert metrics(count(reference=labels, predicted={"a": labels}, grains=[2]))["iou"].dims == (
        "label",
    )
    several = count(reference=labels, predicted={"a": labels, "b": labels.T}, grains=[1, 2])
    assert metrics(several, "tile")["iou"].dims == ("map", "grain", "y", "x", "label")
    assert several.matrix().dims == ("map", "grain", "reference", "predicted")


@pytest.mark.parametrize(
    ("by", "message"), [("zone", "--zones"), ("tile", "--tile"), ("pixel", "must be one of")]
)
def test_units_that_were_not_kept_are_refused(by, message):
    with pytest.raises(InputError, match=message):
        of([[1]], by=by)


def test_notes_are_warnings_that_point_at_the_caller():
    with pytest.warns(segeval.SegevalWarning, match="accuracy paradox") as caught:
        of([[10_000, 0], [100, 0]])
    assert {warning.filename for warning in caught} == {__file__}
