import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.metrics import make_scorer
from sklearn.model_selection import cross_val_score

from segeval import InputError, mice_score, precision_ice_score, recall_ice_score


def test_a_majority_dummy_shows_the_accuracy_paradox_in_cross_validation():
    y = np.array(["common"] * 10_000 + ["rare"] * 100)

    def mean(scoring):
        return cross_val_score(
            DummyClassifier(), np.zeros((len(y), 1)), y, scoring=scoring, error_score="raise"
        ).mean()

    assert mean("accuracy") == pytest.approx(0.9901, abs=5e-5)
    assert mean("balanced_accuracy") == 0.5
    assert mean(make_scorer(recall_ice_score, labels=["rare"])) == pytest.approx(-0.01)
    assert mean(make_scorer(mice_score)) == pytest.approx(0.495)


def test_weights_stand_for_repeats():
    arguments = ["a", "a", "b", "b"], ["a", "b", "a", "b"], [25, 5, 5, 65]
    assert mice_score(*arguments) == pytest.approx(0.7619, abs=5e-5)
    assert precision_ice_score(*arguments) == pytest.approx(0.7619, abs=5e-5)


def test_each_class_in_the_order_asked_for():
    values = precision_ice_score([1, 1, 2, 3], [1, 2, 2, 2], labels=[2, 3, 1], average=None)
    np.testing.assert_allclose(values, [(1 / 3 - 1 / 4) / (3 / 4), np.nan, 1])


@pytest.mark.parametrize(
    "arguments",
    [
        ([1, 2], [1]),
        ([1, 2], ["1", "2"]),
        ([1, 2], [0.5, 1]),
        ([], []),
        ([[1, 0], [0, 1]], [1, 0]),
        ([1], [1], [-1]),
    ],
)
def test_bad_labels_are_refused(arguments):
    with pytest.raises(InputError):
        mice_score(*arguments)
