"""`segeval.compare`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from segeval.errors import InputError
from segeval.geo.crs import Floats
from segeval.model.counts import Counts, data_of
from segeval.model.data import CountData, stack_along
from segeval.model.layout import SUBSETS, By, Units
from segeval.notes import Note
from segeval.stats.block_intervals import Jackknife
from segeval.stats.by_subset import Subsets, unit_differences
from segeval.stats.datasets import class_coords, noted, to_statistics_dataset, to_unit_dataset
from segeval.stats.diagnosis import diagnose
from segeval.stats.jackknife import Blocks, JackknifeBlock
from segeval.stats.models import (
    DIFFERENCE_STATISTICS,
    Model,
    Models,
    RunsByModel,
    find_runs,
    model_notes,
    refuse_models_by_unit,
)
from segeval.stats.proportions import NO_SPREAD, Interval
from segeval.stats.registry import MetricValues
from segeval.stats.tallies import ScoredRows, Weight, weight_for
from segeval.text import listing

if TYPE_CHECKING:
    import xarray as xr

SCOPE_OF_MAPS = (
    "The tests hold for these very maps, and so for those trained models only. Two training runs "
    "of one recipe can differ as clearly. --model compares recipes, from several runs of each."
)
_P = DIFFERENCE_STATISTICS.index("p")


def compare(
    counts: Counts,
    baseline: str | None = None,
    *,
    by: By | None = None,
    block: JackknifeBlock | None = None,
    confidence: float = 0.95,
    weight: Weight | None = None,
    interval: Interval = "adjusted",
    models: Models | None = None,
) -> xr.Dataset:
    """Each map's metrics less the baseline's, jackknifed over the same blocks and pixels.

    That tests these very maps. To test training recipes, give the runs of each in `models`.

    Args:
        counts: Counts of two or more maps.
        baseline: The name of the map or the model to compare with. By default the first.
        by: The units to compare apart. Those of a zone or a group are tested on the blocks in it.
            A tile or an image is one block at most, so it gets the values alone, as in `metrics`.
        block: As in `intervals`. Likewise `confidence`, `weight`, `interval` and `models`.

    Returns:
        A variable for each metric, along ``map`` (all but the baseline) and ``statistic``: value,
        se, low, high and p. The p-values are two-sided, and Holm-adjusted across the maps. Where
        a variable such as ``iou_thin`` is true, there is none. ``block_difference`` is the
        difference in accuracy in each block, and ``wins``, ``losses`` and ``ties`` count its
        signs. With `models` the result is along ``model``, and is of their means over the runs.
    """
    data = data_of(counts)
    weight = weight_for(data, weight)
    dim, notes = "map" if models is None else "model", diagnose(data, weight)
    runs = {name: [map] for map, name in enumerate(data.maps)}
    if models is not None:
        notes += model_notes(data, runs := find_runs(data, models))
    if len(runs) < 2:
        raise InputError(f"A comparison needs two or more {dim}s, counted together.")
    base = baseline_among(runs, data, baseline)
    others = [name for name in runs if name != base]
    jackknife = Jackknife.of(data, block, confidence, weight, interval)
    if by is not None:
        refuse_models_by_unit(models)
        result, unit_notes = _by_unit(
            jackknife, data.layout.units(by), block, data.maps.index(base)
        )
        return noted(
            result,
            data.all_notes,
            notes + unit_notes,
            baseline=base,
            weight=weight,
            **jackknife.facts,
        )
    blocks, first = jackknife.blocks, ScoredRows.of(data)
    _, numbers = first.occupied(blocks.units.of(first.rows))
    coords = class_coords(data.classes, data.legend) | {
        dim: others,
        "block": [blocks.units.name(number) for number in numbers],
    }

    def accuracies(name: str, grain: int) -> Floats:
        by_run = [
            _accuracy_by(ScoredRows.of(data, map, grain, weight), blocks) for map in runs[name]
        ]
        return np.asarray(np.mean(by_run, axis=0)[numbers])

    def at_grain(grain: int) -> xr.Dataset:
        ours, in_blocks = Model.of(jackknife, runs[base], grain), accuracies(base, grain)
        theirs = (Model.of(jackknife, runs[name], grain) for name in others)
        values = MetricValues.stacked([each.differences(ours) for each in theirs])
        adjust_p_values(values)
        gains = np.array([accuracies(name, grain) - in_blocks for name in others])
        gains[np.abs(gains) < NO_SPREAD] = 0
        outcomes = {"wins": gains > 0, "losses": gains < 0, "ties": gains == 0}
        result = to_statistics_dataset(values, DIFFERENCE_STATISTICS, coords, dim)
        result["block_difference"] = (dim, "block"), gains
        return result.assign({name: (dim, where.sum(axis=1)) for name, where in outcomes.items()})

    result = stack_along("grain", data.grains, [at_grain(g) for g in range(len(data.grains))])
    facts = jackknife.facts | data.widths | ({"scope": SCOPE_OF_MAPS} if models is None else {})
    return noted(
        result, data.all_notes, notes + jackknife.notes(), baseline=base, weight=weight, **facts
    )


def _by_unit(
    jackknife: Jackknife, units: Units, block: JackknifeBlock | None, base: int
) -> tuple[xr.Dataset, list[Note]]:
    import xarray as xr

    data, coords = jackknife.data, class_coords(jackknife.data.classes, jackknife.data.legend)
    others = [map for map in range(len(data.maps)) if map != base]
    subsets = Subsets.of(jackknife, units.by, block) if units.by in SUBSETS else None

    def at_grain(grain: int) -> xr.Dataset:
        if subsets is None:
            gaps = (
                unit_differences(data, map, base, grain, units, jackknife.weight) for map in others
            )
            return xr.concat(
                [to_unit_dataset(own, coords, units) for own in gaps], "map", data_vars="all"
            )
        values = MetricValues.stacked([subsets.differences(map, base, grain) for map in others])
        adjust_p_values(values.mapped(lambda array: array.swapaxes(1, 2)))
        labels = coords | {units.by: list(units.labels)}
        return to_statistics_dataset(values, DIFFERENCE_STATISTICS, labels, "map", units.by)

    result = stack_along("grain", data.grains, [at_grain(g) for g in range(len(data.grains))])
    notes = subsets.notes() if subsets else []
    return result.assign_coords(map=[data.maps[map] for map in others]), notes


def baseline_among(runs: RunsByModel, data: CountData, baseline: str | None) -> str:
    """The model of this name, or the one that has this map as a run. By default the first."""
    if baseline is None or baseline in runs:
        return baseline or next(iter(runs))
    map = data.map_position(baseline)
    if not (owners := [name for name, own in runs.items() if map in own]):
        raise InputError(f"The baseline {baseline} is in none of the models {listing(runs)}.")
    return owners[0]


def adjust_p_values(differences: MetricValues) -> None:
    """Adjust across the first axis, in place. The second is that of `DIFFERENCE_STATISTICS`."""
    for array in (*differences.overall.values(), *differences.per_class.values()):
        array[:, _P] = holm(array[:, _P])


def holm(p: Floats, *, every_pair: bool = False) -> Floats:
    """Holm's step-down adjustment along the first axis. NaN is no test.

    With `every_pair` the tests are against a best that was chosen after the fact. Any two of those
    that are still in the running might have been compared, so each step allows for all such pairs.
    """
    order = np.argsort(p, axis=0)
    rank = np.arange(len(p)).reshape(-1, *[1] * (p.ndim - 1))
    left = np.isfinite(p).sum(axis=0) - rank
    tests = left * (left + 1) / 2 if every_pair else left
    scaled = np.take_along_axis(p, order, axis=0) * tests
    adjusted = np.empty_like(p)
    np.put_along_axis(adjusted, order, np.minimum(np.maximum.accumulate(scaled), 1), axis=0)
    return adjusted


def _accuracy_by(scored: ScoredRows, blocks: Blocks) -> Floats:
    grouped = scored.grouped(blocks.units.of(scored.rows), len(blocks.units))
    return grouped.formulas(grouped.tally(exchange=False), pooled=False).accuracy
