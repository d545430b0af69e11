"""MICE and class ICE in the manner of `sklearn.metrics`, for `make_scorer`."""

from collections.abc import Hashable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from segeval.arrays import Floats
from segeval.errors import InputError, check_choice
from segeval.stats.formulas import Formulas, Tally, positions

Average = Literal["macro"] | None


def mice_score(
    y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None = None
) -> float:
    """The map's image classification efficacy (MICE), which is (accuracy − Σπ²) / (1 − Σπ²).

    π is each class's share of `y_true`. Chance scores 0, and a perfect map 1.

    Args:
        y_true: The true labels, as numbers or strings.
        y_pred: The predicted labels.
        sample_weight: A weight for each sample.

    Returns:
        The score, which is NaN if `y_true` has only one class.
    """
    return float(_formulas(y_true, y_pred, sample_weight)[0].mice)


def precision_ice_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    labels: Sequence[Hashable] | None = None,
    average: Average = "macro",
) -> float | Floats:
    """Each class's precision, rescaled so that chance is 0: (precision − π) / (1 − π).

    π is the class's share of `y_true`. The score is NaN for a class that is never predicted.

    Args:
        y_true: The true labels, as numbers or strings.
        y_pred: The predicted labels.
        sample_weight: A weight for each sample.
        labels: The classes to report, in this order. By default they are all, sorted. Pass one
            label to score one class.
        average: `"macro"` for the mean over the classes that have a score, or None for the score of
            each.
    """
    return _class_score("precision_ice", y_true, y_pred, sample_weight, labels, average)


def recall_ice_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    labels: Sequence[Hashable] | None = None,
    average: Average = "macro",
) -> float | Floats:
    """Each class's recall, rescaled so that chance is 0: (recall − π) / (1 − π).

    π is the class's share of `y_true`. The arguments are those of `precision_ice_score`.
    """
    return _class_score("recall_ice", y_true, y_pred, sample_weight, labels, average)


def _class_score(
    metric: str,
    y_true: ArrayLike,
    y_pred: ArrayLike,
    sample_weight: ArrayLike | None,
    labels: Sequence[Hashable] | None,
    average: Average,
) -> float | Floats:
    check_choice("average", average, "macro", None)
    formulas, classes = _formulas(y_true, y_pred, sample_weight)
    by_label = dict(zip(classes, formulas[metric], strict=True))
    wanted = classes if labels is None else labels
    values = np.array([by_label.get(label, np.nan) for label in wanted])
    if average is None:
        return values
    return float(np.nanmean(values)) if np.isfinite(values).any() else float("nan")


def _formulas(
    y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None
) -> tuple[Formulas, list[Any]]:
    true_classes, true = _encoded(y_true, "y_true")
    predicted_classes, predicted = _encoded(y_pred, "y_pred")
    weights = np.ones(len(true)) if sample_weight is None else np.ravel(sample_weight).astype(float)
    if not len(true) == len(predicted) == len(weights):
        raise InputError(
            f"The lengths differ: {len(true):,} true labels, {len(predicted):,} predicted labels "
            f"and {len(weights):,} weights."
        )
    if not (np.isfinite(weights).all() and weights.min() >= 0):
        raise InputError("sample_weight must be finite and not negative.")
    try:
        classes = sorted({*true_classes, *predicted_classes})
    except TypeError:
        raise InputError(
            "y_true and y_pred must both hold numbers, or both hold strings."
        ) from None
    true = positions(true_classes, classes)[true]
    predicted = positions(predicted_classes, classes)[predicted]
    sums = ((true, weights * (true == predicted)), (true, weights), (predicted, weights))
    hits, reference, guesses = (np.bincount(at, w, len(classes)).astype(float) for at, w in sums)
    return Formulas(Tally.of_totals(hits, reference, guesses)), classes


def _encoded(labels: ArrayLike, name: str) -> tuple[list[Any], Any]:
    array = np.asarray(labels)
    if not array.size or array.size != len(np.atleast_1d(array)):
        raise InputError(f"{name} must be a list of labels, and its shape is {array.shape}.")
    try:
        classes, index = np.unique(array.ravel(), return_inverse=True)
    except TypeError:
        raise InputError(
            f"{name} mixes numbers and strings, or has missing labels. Give labels of one kind."
        ) from None
    if any(isinstance(label, float) and not label.is_integer() for label in classes.tolist()):
        raise InputError(
            f"{name} holds fractions or NaN, which cannot be class labels. Give the classes, and "
            "not their scores."
        )
    return classes.tolist(), index
