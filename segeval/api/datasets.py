"""The public functions that give an analysis of counts as an xarray dataset."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Unpack

import numpy as np

from segeval.errors import InputError, check_choice
from segeval.model.counts import Counts, data_of
from segeval.model.data import CountData, stack_along
from segeval.model.layout import SUBSETS, Subset, Units
from segeval.model.scores import ScoreCounts, score_data_of
from segeval.model.unions import of_unions
from segeval.notes import without_notes
from segeval.options import takes
from segeval.options.analysis import By, IntervalOptions, MetricsOptions, SpreadOptions
from segeval.stats.comparison import SCOPE_OF_MAPS, Comparison, Subsets
from segeval.stats.curves import Curve, Ranking, check_scored, curve_notes, pooled_curves
from segeval.stats.datasets import (
    class_coords,
    noted,
    scores_dataset,
    to_dataset,
    to_statistics_dataset,
    to_unit_dataset,
    with_unions,
)
from segeval.stats.diagnosis import (
    check_codes,
    diagnose,
    rescaling_notes,
    unit_notes,
    unweighted_notes,
)
from segeval.stats.jackknife.intervals import Jackknife
from segeval.stats.jackknife.models import (
    DIFFERENCE_STATISTICS,
    MODEL_STATISTICS,
    Model,
    find_runs,
    model_notes,
)
from segeval.stats.metrics import metric_values, over_images, weight_for
from segeval.stats.proportions import STATISTICS
from segeval.stats.registry import MetricValues
from segeval.stats.reproducibility import analyse

if TYPE_CHECKING:
    import xarray as xr


@takes(MetricsOptions)
def metrics(counts: Counts, by: By | None = None, **options: Unpack[MetricsOptions]) -> xr.Dataset:
    """Work out every metric, for all pixels together or for each tile, image, zone or group.

    Class metrics lie along `label`. Several maps add the dimension `map`, and several grains add
    `grain`. A score that is undefined is NaN. Any notes are in `attrs["notes"]`.

    Args:
        counts: The result of `count` or `load`.
        by: `"tile"`, `"image"`, `"zone"` or `"group"`, to score each of those. The tiles of one
            scene have the dimensions `y` and `x`.

    Returns:
        A dataset with a variable for each metric.
    """
    data, prevalence = data_of(counts).averaged(options["average"]), options["prevalence"]
    weight = weight_for(data, options["weight"])
    units = None if by is None else data.layout.units(by)
    coords = class_coords(data.classes, data.legend)

    def one(map: int, grain: int) -> xr.Dataset:
        values = metric_values(data, map, grain, units, weight=weight, prevalence=prevalence)
        if units is None:
            return to_dataset(values, coords)
        dataset = to_unit_dataset(values, coords, units)
        return dataset.assign(over_images(values)) if by == "image" else dataset

    notes = [*diagnose(data, weight), *(unit_notes(data, units, prevalence) if units else ())]
    notes += rescaling_notes(data, prevalence)
    result = data.for_each_map_and_grain(one)
    result = _with_unions(result, data, lambda own: metrics(own, by, **options))
    return noted(result, data.all_notes, notes, weight=weight, **data.settings)


@takes(IntervalOptions)
def intervals(
    counts: Counts, *, by: Subset | None = None, **options: Unpack[IntervalOptions]
) -> xr.Dataset:
    """Work out a confidence interval for every metric, by a jackknife over blocks of pixels.

    An interval says how far a score would move on other blocks drawn from the same landscape. It
    does not predict the score on another scene. With fewer than ten blocks there is no interval.

    Each metric lies along `statistic`, which is `value`, `se`, `low` and `high`. A variable such as
    `iou_thin` is true where a score is rough, as it rests on too few blocks. With `models`, the
    dimension `model` takes the place of `map`. The value is then the mean over a model's runs, and
    `sd` is their standard deviation.

    Args:
        counts: The result of `count` or `load`.
        by: `"zone"` or `"group"`, for the intervals of each, from the blocks that lie in it.

    Returns:
        A dataset with a variable for each metric.
    """
    data = data_of(counts)
    check_codes(data)
    check_choice("by", by, None, *SUBSETS)
    _refuse_models_by_unit(by, options)
    jackknife, coords = Jackknife.of(data, options), class_coords(data.classes, data.legend)
    notes = jackknife.notes() + unweighted_notes(data, jackknife.weight)
    if by is not None:
        subsets = Subsets.of(jackknife, by)
        coords, notes = coords | {by: list(subsets.units.labels)}, subsets.notes()
        result = data.for_each_map_and_grain(
            lambda *at: to_statistics_dataset(subsets.intervals(*at), STATISTICS, coords, by)
        )
    elif options["models"] is None:
        result = data.for_each_map_and_grain(
            lambda *at: to_statistics_dataset(jackknife.intervals(*at).values(), STATISTICS, coords)
        )
    else:
        runs = find_runs(data, options["models"])
        notes += model_notes(data, runs)

        def of_models(grain: int) -> xr.Dataset:
            by_model = [Model.of(jackknife, own, grain).values() for own in runs.values()]
            values, labels = MetricValues.stacked(by_model), coords | {"model": list(runs)}
            return to_statistics_dataset(values, MODEL_STATISTICS, labels, "model")

        result = stack_along("grain", data.grains, [*map(of_models, range(len(data.grains)))])
    settings = {"weight": jackknife.weight, **jackknife.method.facts, **jackknife.data.settings}
    result = _with_unions(result, data, lambda own: intervals(own, by=by, **options))
    return noted(result, data.all_notes, notes, **settings)


@takes(IntervalOptions)
def compare(
    counts: Counts,
    baseline: str | None = None,
    *,
    by: By | None = None,
    **options: Unpack[IntervalOptions],
) -> xr.Dataset:
    """Test how each map's metrics differ from those of a baseline map, on the same pixels.

    That compares these very maps. To compare ways of training, give the runs of each in `models`.
    The result then lies along `model`, and compares their means over the runs.

    Each metric's difference lies along `map`, which has all but the baseline, and `statistic`,
    which is `value`, `se`, `low`, `high` and `p`. The p-values are two-sided, and adjusted for the
    number of maps by Holm's method. There is none where a variable such as `iou_thin` is true.
    `block_difference` is the difference in accuracy in each block, and `wins`, `losses` and `ties`
    count the blocks in which a map is better, worse or the same.

    Args:
        counts: Counts of two or more maps.
        baseline: The name of the map or the model to compare with. By default it is the first.
        by: `"tile"`, `"image"`, `"zone"` or `"group"`, to compare the maps in each of those. A zone
            or a group is tested on the blocks in it. A tile or an image is too small for a test, so
            it gets only the differences.

    Returns:
        A dataset with a variable for each metric.
    """
    data = data_of(counts)
    _refuse_models_by_unit(by, options)
    jackknife = Jackknife.of(data, options)
    runs = {} if options["models"] is None else find_runs(data, options["models"])
    notes = [*diagnose(data, jackknife.weight), *(model_notes(data, runs) if runs else ())]
    comparison, grains = Comparison.of(jackknife, runs, baseline), range(len(data.grains))
    settings: dict[str, object] = {"baseline": comparison.base, "weight": jackknife.weight}
    settings |= jackknife.method.facts
    if by is None:
        by_grain = [_differences(comparison, "model" if runs else "map", g) for g in grains]
        notes += jackknife.notes()
        settings |= jackknife.data.settings | ({} if runs else {"scope": SCOPE_OF_MAPS})
    else:
        units = data.layout.units(by)
        subsets = Subsets.of(jackknife, by) if by in SUBSETS else None
        by_grain = [_unit_differences(comparison, units, subsets, grain) for grain in grains]
        notes += subsets.notes() if subsets else []
    result = stack_along("grain", data.grains, by_grain)
    result = _with_unions(result, data, lambda own: compare(own, baseline, by=by, **options))
    return noted(result, data.all_notes, notes, **settings)


def _with_unions(
    dataset: xr.Dataset, data: CountData, analyse: Callable[[Counts], xr.Dataset]
) -> xr.Dataset:
    if (unions := of_unions(data)) is None:
        return dataset
    with without_notes():
        return with_unions(dataset, analyse(Counts(unions)))


def _refuse_models_by_unit(by: By | None, options: IntervalOptions) -> None:
    if by is not None and options["models"] is not None:
        raise InputError(
            "--by works on single maps, so it cannot be used with --model, which takes means over "
            "runs. Drop one of them."
        )


def _differences(comparison: Comparison, dim: str, grain: int) -> xr.Dataset:
    data, gains = comparison.jackknife.data, comparison.block_gains(grain)
    coords = class_coords(data.classes, data.legend)
    coords |= {dim: comparison.others, "block": comparison.block_names}
    values = comparison.differences(grain)
    result = to_statistics_dataset(values, DIFFERENCE_STATISTICS, coords, dim)
    result["block_difference"] = (dim, "block"), gains
    wins = list(map(comparison.wins, gains))
    outcomes = "wins", "losses", "ties"
    return result.assign({name: (dim, [getattr(own, name) for own in wins]) for name in outcomes})


def _unit_differences(
    comparison: Comparison, units: Units, subsets: Subsets | None, grain: int
) -> xr.Dataset:
    import xarray as xr

    data = comparison.jackknife.data
    coords = class_coords(data.classes, data.legend)
    by_map = [
        scores_dataset(own, DIFFERENCE_STATISTICS, coords | {units.by: [*units.labels]}, units.by)
        if subsets
        else to_unit_dataset(own.values, coords, units)
        for own in comparison.by_unit(units, subsets, grain).values()
    ]
    return xr.concat(by_map, "map", data_vars="all").assign_coords(map=comparison.others)


@takes(SpreadOptions)
def reproducibility(counts: Counts, **options: Unpack[SpreadOptions]) -> xr.Dataset:
    """Measure how much each metric varies from place to place, and how much of that is prevalence.

    The places are tiles, images, zones and groups. The result has these variables:

    - Each metric lies along `level` and `statistic`. Here a level is one kind and size of place,
      which the coordinates `across` and `extent` give. Those that you name in `metrics` are given
      beside the main ones.
    - `units`, `used` and `left_out` count the places in all, those that have a MICE, and those that
      have none. `left_out_error_share` is the share of all errors that lie in the last.
    - Those that start with `worst_` give the places that score furthest below what their prevalence
      predicts. With `metric` they give the places that score worst by it, and `worst_value` has
      those scores.
    - With `models`, those such as `mice_sd` lie along `model`, `level` and `between`. The last has
      the spread between runs, between runs in one place, and between places.

    Args:
        counts: The result of `count` or `load`. To see coarser grains, give `grains` to `count`.

    Returns:
        A dataset with the variables above.
    """
    return analyse(data_of(counts), options).to_dataset(has_metric=options["metric"] is not None)


def precision_recall(scores: ScoreCounts, by: By | None = None) -> xr.Dataset:
    """Work out precision-recall curves, average precision, ROC AUC and the best thresholds.

    A pixel counts as positive when its score is at least the threshold. The result has these
    variables for each class, along `label`:

    - `auprc` is the average precision, and `auprc_low` and `auprc_high` are its bounds.
    - `baseline` is the average precision of chance. `auprc_efficacy` rescales `auprc` so that
      chance is 0 and perfect is 1.
    - `roc_auc` is the area under the ROC curve.
    - `best_mice`, `best_f1` and `best_balanced_accuracy` are the highest scores at any threshold.
      One such as `best_f1_threshold` gives that threshold.
    - `precision`, `recall` and `threshold` are the curve, along `point`, padded with NaN.

    Args:
        scores: The result of `count_scores` or `load`.
        by: `"tile"`, `"image"`, `"zone"` or `"group"`, to score each of those. They get the areas
            under the curves, but no curves or thresholds.

    Returns:
        A dataset with the variables above.
    """
    data = score_data_of(scores)
    coords = class_coords(data.classes, data.legend)
    if by is not None:
        check_scored(data)
        units = data.layout.units(by)
        values = Ranking.of(data, units).values()
        dataset = to_unit_dataset(values, coords, units)
        return noted(dataset, data.all_notes, curve_notes(data, values))
    values, curves, notes = pooled_curves(data)
    padded = np.full((len(Curve._fields), len(curves), max(len(c.recall) for c in curves)), np.nan)
    for label, curve in enumerate(curves):
        padded[:, label, : len(curve.recall)] = curve
    points = {n: (("label", "point"), own) for n, own in zip(Curve._fields, padded, strict=True)}
    return noted(to_dataset(values, coords).assign(points), data.all_notes, notes)
