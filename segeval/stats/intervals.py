"""`segeval.intervals`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from segeval.errors import check_choice
from segeval.model.counts import Counts, data_of
from segeval.model.data import stack_along
from segeval.model.layout import SUBSETS, Subset
from segeval.stats.block_intervals import Jackknife
from segeval.stats.by_subset import Subsets
from segeval.stats.datasets import class_coords, noted, to_statistics_dataset
from segeval.stats.diagnosis import check_codes, unweighted_notes
from segeval.stats.jackknife import JackknifeBlock
from segeval.stats.models import (
    MODEL_STATISTICS,
    Model,
    Models,
    RunsByModel,
    find_runs,
    model_notes,
    refuse_models_by_unit,
)
from segeval.stats.proportions import STATISTICS, Interval
from segeval.stats.registry import MetricValues
from segeval.stats.tallies import Weight, weight_for

if TYPE_CHECKING:
    import xarray as xr


def intervals(
    counts: Counts,
    *,
    by: Subset | None = None,
    block: JackknifeBlock | None = None,
    confidence: float = 0.95,
    weight: Weight | None = None,
    interval: Interval = "adjusted",
    models: Models | None = None,
) -> xr.Dataset:
    """Block jackknife intervals for every overall and class metric.

    An interval says how far a score would move on other blocks drawn from the same landscape. It
    does not predict the score on another scene.

    Args:
        counts: From `count` or `load`.
        by: ``"zone"`` or ``"group"`` for the intervals of each, from the blocks that lie in it.
        block: A block's side in pixels, ``"image"``, ``"zone"`` or ``"group"``. These are then
            taken as independent. By default they are groups if there are ten, else images if there
            are ten, and else the largest merged tiles of which 30 have scored pixels. Intervals
            from such images or tiles are widened where neighbours are alike.
        confidence: The intervals' level.
        weight: Whether each pixel counts the same, or by its ground area. By default it is by area
            if the pixels' areas vary by over 1%.
        interval: ``"wald"`` for symmetric intervals, which are too narrow for rare classes.
        models: The maps that are each model's training runs, as a list or a pattern by its name.

    Returns:
        A variable for each metric, along ``statistic``: value, se, low and high. Beside it, one
        such as ``iou_thin`` marks the scores that rest on too few blocks. Below ten blocks only
        the value is defined. With `models` the result is along ``model`` in place of ``map``: the
        value is the mean over the runs, and ``sd`` is their standard deviation.
    """
    data = data_of(counts)
    weight = weight_for(data, weight)
    check_codes(data)
    jackknife = Jackknife.of(data, block, confidence, weight, interval)
    coords, notes = class_coords(data.classes, data.legend), jackknife.notes()
    notes += unweighted_notes(data, weight)

    def of_map(map: int, grain: int) -> xr.Dataset:
        return to_statistics_dataset(jackknife.intervals(map, grain).values(), STATISTICS, coords)

    def of_models(runs: RunsByModel, grain: int) -> xr.Dataset:
        values = MetricValues.stacked(
            [Model.of(jackknife, own, grain).values() for own in runs.values()]
        )
        return to_statistics_dataset(
            values, MODEL_STATISTICS, coords | {"model": list(runs)}, "model"
        )

    check_choice("by", by, None, *SUBSETS)
    if by is not None:
        refuse_models_by_unit(models)
        subsets = Subsets.of(jackknife, by, block)
        coords, notes = coords | {by: list(subsets.units.labels)}, subsets.notes()
        result = data.for_each_map_and_grain(
            lambda map, grain: to_statistics_dataset(
                subsets.intervals(map, grain), STATISTICS, coords, by
            )
        )
    elif models is None:
        result = data.for_each_map_and_grain(of_map)
    else:
        runs = find_runs(data, models)
        notes += model_notes(data, runs)
        result = stack_along(
            "grain", data.grains, [of_models(runs, g) for g in range(len(data.grains))]
        )
    return noted(result, data.all_notes, notes, weight=weight, **jackknife.facts, **data.widths)
