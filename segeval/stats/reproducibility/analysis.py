"""`segeval.reproducibility`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from segeval.errors import InputError, positive_integers
from segeval.model.counts import Counts, data_of
from segeval.model.data import CountData
from segeval.model.layout import Units
from segeval.notes import Note
from segeval.stats.chosen import ChosenMetric, split_metrics
from segeval.stats.curves import notes_by_unit
from segeval.stats.diagnosis import diagnose, no_zone_notes
from segeval.stats.models import Models, find_runs, model_notes
from segeval.stats.proportions import Interval, check_interval
from segeval.stats.registry import MAIN_OVERALL, MAIN_PER_CLASS, METRICS, MetricValues
from segeval.stats.reproducibility.levels import (
    LEAST_SCORED,
    Level,
    MapView,
)
from segeval.stats.reproducibility.result import Reproducibility, Spread, level_name
from segeval.stats.reproducibility.runs import deviations
from segeval.stats.reproducibility.variance import FEWEST_UNITS
from segeval.stats.reproducibility.worst import left_out_errors, worst_units
from segeval.stats.tallies import ScoredRows, Weight, weight_for
from segeval.text import as_flag, distinct, listing

if TYPE_CHECKING:
    import xarray as xr

_FEWEST_TILES_IN_A_LEVEL = 10
_MOST_TILE_LEVELS = 6


def reproducibility(
    counts: Counts,
    *,
    extents: int | Iterable[int] | None = None,
    weight: Weight | None = None,
    min_gini: float | None = None,
    min_scored: float | None = None,
    confidence: float = 0.95,
    seed: int = 0,
    interval: Interval = "adjusted",
    models: Models | None = None,
    metric: str | None = None,
    metrics: str | Iterable[str] | None = None,
) -> xr.Dataset:
    """How steady each metric is across tiles, images, zones and groups, and the part of prevalence.

    Args:
        counts: From `count` or `load`. Grains are chosen there, since they need pixels.
        extents: Sides of tiles in native pixels, each a multiple of the counts' tile. By default
            the tile is doubled while ten tiles remain.
        weight: Whether each pixel counts the same, or by its ground area. By default it is by area
            if the pixels' areas vary by over 1%.
        min_gini: The least G = 1 − Σπ² of a unit that is used. By default there is none, except
            in MICE, ICE, kappa and MCC, where it is the lesser of 0.1 and half the pooled G.
        min_scored: The least share of a full tile that must be scored. By default a quarter,
            though 100 pixels are enough for the other metrics than those four.
        confidence: The level of the interval for `prevalence_share`.
        interval: By default that interval allows for neighbouring tiles being alike. With
            ``"wald"`` it comes from resampling the units as if they were independent.
        seed: For that resampling.
        models: The maps that are each model's training runs, as in `intervals`.
        metric: One such as ``"mean_iou"`` or ``"iou:Car"``. The worst units are then simply its
            lowest, and ``worst_value`` has it.
        metrics: More metrics to give, beside the main ones.

    Returns:
        A variable for each metric, along ``level`` (with the coordinates ``across`` and
        ``extent``) and ``statistic``. ``units``, ``used`` and ``left_out`` account for the units
        of MICE, and ``left_out_error_share`` is the share of all errors in those that it leaves
        out. The ``worst_*`` variables give the units furthest below what their prevalence predicts.
        With `models`, variables such as ``mice_sd`` lie along ``model``, ``level`` and
        ``between``: runs, runs in a unit, and places.
    """
    settings = {name: value for name, value in locals().items() if name != "counts"}
    return analyse(data_of(counts), **settings).to_dataset()


def analyse(
    data: CountData,
    *,
    extents: int | Iterable[int] | None = None,
    models: Models | None = None,
    metric: str | None = None,
    metrics: str | Iterable[str] | None = None,
    weight: Weight | None = None,
    **judging: Any,
) -> Reproducibility:
    """The arguments are those of `reproducibility`."""
    view = MapView(data, weight=weight_for(data, weight), **judging)
    check_interval(view.interval, view.confidence)
    runs = {} if models is None else find_runs(data, models)
    for option, share in (("min_gini", view.min_gini), ("min_scored", view.min_scored)):
        if share is not None and not 0 <= share <= 1:
            raise InputError(f"{option} must lie from 0 to 1, not {share}.")
    lead = None if metric is None else ChosenMetric.to_rank_by(metric, data.classes, data.names)
    names = _analysed(data, view.weight, [*filter(None, [metric]), *split_metrics(metrics or ())])
    level_units = choose_levels(data, extents)

    def levels_of(map: int, grain: int) -> list[Level]:
        return [Level(replace(view, map=map), units, grain) for units in level_units]

    def of_models(grain: int) -> MetricValues:
        by_model = ([levels_of(map, grain) for map in own] for own in runs.values())
        return MetricValues.stacked(
            [deviations(list(zip(*each, strict=True)), *names) for each in by_model]
        )

    grains = range(len(data.grains))
    spreads = {
        (map, grain): [_spread(level, names, lead) for level in levels_of(map, grain)]
        for map in range(len(data.maps))
        for grain in grains
    }
    notes = diagnose(data, view.weight) + _few_units(level_units, spreads.values())
    notes += [note for units in level_units for note in notes_by_unit(data, units)][:1]
    notes += no_zone_notes(data)
    notes += model_notes(data, runs) if runs else ()
    notes += seed_notes(view.seed, view.interval)
    between = [*map(of_models, grains)] if runs else []
    return Reproducibility(view, level_units, spreads, list(runs), between, notes)


def seed_notes(seed: int = 0, interval: Interval = "adjusted") -> list[Note]:
    text = "--seed has no effect, as only --interval wald resamples."
    return [Note("no effect", text)] if seed and interval != "wald" else []


def choose_levels(data: CountData, extents: int | Iterable[int] | None = None) -> list[Units]:
    """Tiles at each extent, then images if there are several, then any zones and groups."""
    layout = data.layout
    given = () if extents is None else positive_integers("--extents", extents)
    level_units = [layout.units("tile", extent) for extent in given]
    if not level_units and layout.tile:
        scored = ScoredRows.of(data).rows.summed("image", "row", "col")
        level_units = [layout.units("tile")]
        while len(level_units) < _MOST_TILE_LEVELS:
            larger = layout.units("tile", 2 * level_units[-1].side)
            pixels = np.bincount(larger.of(scored), scored["count"]) * data.grains[0] ** 2
            if (pixels >= LEAST_SCORED * larger.side**2).sum() < _FEWEST_TILES_IN_A_LEVEL:
                break
            level_units.append(larger)
    if len(layout.images) > 1 or not level_units:
        level_units.append(layout.units("image"))
    level_units += [layout.units("zone")] if layout.zones else []
    return [*level_units, layout.units("group")] if layout.groups else level_units


def _spread(level: Level, names: Iterable[Iterable[str]], lead: ChosenMetric | None) -> Spread:
    found = ({name: level.spreads(name) for name in filter(level.has, own)} for own in names)
    account = int(level.mixed.sum()), level.least_gini, level.left_out
    return Spread(MetricValues(*found), *account, worst_units(level, lead), left_out_errors(level))


def _analysed(data: CountData, weight: Weight, chosen: Iterable[str]) -> list[tuple[str, ...]]:
    """The overall metrics and those of each class: the main ones, and then the user's."""
    more = [ChosenMetric.parse(text, data.classes, data.names).name for text in chosen]
    spatial = ScoredRows.of(data, weight=weight).spatial.measures
    measured = ("confusion", *spatial, *["scores"] * bool(data.scores))
    for name in more:
        if METRICS[name].pairwise:
            raise InputError(f"The spread of {name} is not given. segeval.metrics has it by unit.")
        if (needs := METRICS[name].needs) not in measured:
            raise InputError(f"This result has no {name}. It needs {as_flag(needs)}.")
    return [
        distinct([*main, *(name for name in more if METRICS[name].per_class == per_class)])
        for main, per_class in ((MAIN_OVERALL, False), (MAIN_PER_CLASS, True))
    ]


def _few_units(level_units: Sequence[Units], spreads: Iterable[Sequence[Spread]]) -> list[Note]:
    fewest = np.min([[spread.used for spread in by_level] for by_level in spreads], axis=0)
    counts = zip(map(level_name, level_units), fewest, strict=True)
    few = [f"{level} ({used})" for level, used in counts if used < FEWEST_UNITS]
    text = f"The prevalence share is undefined below {FEWEST_UNITS} mixed units, which holds for:"
    return [Note("few units", f"{text} {listing(few)}.")] if few else []
