"""How steady each metric is across tiles, images, zones and groups."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from segeval.errors import InputError, positive_integers
from segeval.model.data import CountData
from segeval.model.layout import Units
from segeval.notes import Note
from segeval.options.analysis import SpreadOptions, Weight
from segeval.stats.chosen import MAIN_OVERALL, MAIN_PER_CLASS, ChosenMetric, split_metrics
from segeval.stats.curves import notes_by_unit
from segeval.stats.diagnosis import diagnose, no_zone_notes
from segeval.stats.models import find_runs, model_notes
from segeval.stats.registry import METRICS, MetricValues
from segeval.stats.reproducibility.levels import (
    LEAST_SCORED,
    Level,
    MapView,
    Spread,
)
from segeval.stats.reproducibility.result import (
    AtLevel,
    LevelDeviations,
    LevelSpread,
    Reproducibility,
    level_name,
)
from segeval.stats.reproducibility.runs import deviations
from segeval.stats.reproducibility.variance import FEWEST_UNITS
from segeval.stats.reproducibility.worst import left_out_errors, worst_units
from segeval.stats.scores import Scores
from segeval.stats.tallies import ScoredRows
from segeval.text import as_flag, distinct, listing

_FEWEST_TILES_IN_A_LEVEL = 10
_MOST_TILE_LEVELS = 6


def analyse(data: CountData, options: SpreadOptions) -> Reproducibility:
    view, metric, models = MapView.of(data, options), options["metric"], options["models"]
    runs = {} if models is None else find_runs(data, models)
    lead = None if metric is None else ChosenMetric.to_rank_by(metric, data.classes, data.names)
    chosen = split_metrics(options["metrics"] or ())
    names = _analysed(data, view.weight, [metric, *chosen] if metric else chosen)
    level_units = choose_levels(data, options["extents"])

    def level_of(map: int, units: Units, grain: int) -> Level:
        return Level(replace(view, map=map), units, grain)

    def of_model(maps: Sequence[int], units: Units, grain: int) -> LevelDeviations:
        levels = [level_of(map, units, grain) for map in maps]
        return LevelDeviations(**vars(AtLevel.of(levels[0])), scores=deviations(levels, *names))

    grains = range(len(data.grains))
    spreads = {
        (map, grain): [_spread(level_of(map, units, grain), names, lead) for units in level_units]
        for map in range(len(data.maps))
        for grain in grains
    }
    between = {
        (model, grain): [of_model(maps, units, grain) for units in level_units]
        for model, maps in runs.items()
        for grain in grains
    }
    notes = diagnose(data, view.weight) + _few_units(level_units, spreads.values())
    notes += [note for units in level_units for note in notes_by_unit(data, units)][:1]
    notes += no_zone_notes(data)
    if runs:
        notes += model_notes(data, runs)
    return Reproducibility(view, level_units, spreads, between, notes)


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
    if layout.zones:
        level_units.append(layout.units("zone"))
    if layout.groups:
        level_units.append(layout.units("group"))
    return level_units


def _spread(level: Level, names: Iterable[Iterable[str]], lead: ChosenMetric | None) -> LevelSpread:
    found = ({name: level.spreads(name) for name in filter(level.has, own)} for own in names)
    return LevelSpread(
        **vars(AtLevel.of(level)),
        scores=Scores.along(Spread, Spread._fields, MetricValues(*found)),
        min_gini=level.least_gini,
        left_out=level.left_out,
        left_out_errors=left_out_errors(level),
        worst=worst_units(level, lead),
    )


def _analysed(data: CountData, weight: Weight, chosen: Iterable[str]) -> list[tuple[str, ...]]:
    """The overall metrics and those of each class: the main ones, and then the user's."""
    more = [ChosenMetric.parse(text, data.classes, data.names).name for text in chosen]
    spatial = ScoredRows.of(data, weight=weight).spatial.measures
    measured = ["confusion", *spatial]
    if data.scores:
        measured.append("scores")
    for name in more:
        if METRICS[name].pairwise:
            raise InputError(f"The spread of {name} is not given. segeval.metrics has it by unit.")
        if (needs := METRICS[name].needs) not in measured:
            raise InputError(f"This result has no {name}. It needs {as_flag(needs)}.")
    return [
        distinct([*main, *(name for name in more if METRICS[name].per_class == per_class)])
        for main, per_class in ((MAIN_OVERALL, False), (MAIN_PER_CLASS, True))
    ]


def _few_units(
    level_units: Sequence[Units], spreads: Iterable[Sequence[LevelSpread]]
) -> list[Note]:
    fewest = np.min([[spread.used for spread in by_level] for by_level in spreads], axis=0)
    counts = zip(map(level_name, level_units), fewest, strict=True)
    few = [f"{level} ({used})" for level, used in counts if used < FEWEST_UNITS]
    text = f"The prevalence share is undefined below {FEWEST_UNITS} mixed units, which holds for:"
    return [Note("few units", f"{text} {listing(few)}.")] if few else []
