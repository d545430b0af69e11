"""How steady each metric is across tiles, images, zones and groups."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from segeval.arrays import Column, Floats
from segeval.errors import InputError, positive_integers
from segeval.model.data import CountData, stack_along
from segeval.model.layout import Units
from segeval.model.markers import NO_CLASS
from segeval.notes import Note
from segeval.options.analysis import By, SpreadOptions, Weight
from segeval.stats.curves import notes_by_unit
from segeval.stats.datasets import class_coords, noted, to_dataset
from segeval.stats.diagnosis import diagnose, no_zone_notes
from segeval.stats.jackknife.models import find_runs, model_notes
from segeval.stats.metrics import ScoredRows
from segeval.stats.registry import METRICS, MetricValues, metric_names
from segeval.stats.reproducibility.levels import (
    LEAST_SCORED,
    Level,
    MapView,
    Spread,
)
from segeval.stats.reproducibility.variance import FEWEST_UNITS
from segeval.stats.scores import (
    MAIN_OVERALL,
    MAIN_PER_CLASS,
    OF_INSTANCES,
    ChosenMetric,
    Scores,
    split_metrics,
)
from segeval.text import and_listing, as_flag, distinct

if TYPE_CHECKING:
    import xarray as xr

WORST = 5
_FEWEST_TILES_IN_A_LEVEL = 10
_MOST_TILE_LEVELS = 6


class WorstUnit(NamedTuple):
    """A unit that does badly, beside what its prevalence would lead one to expect.

    Attributes:
        x: With `y`, the centre of a tile.
        lat: With `lon`, the centre of a tile or of a georeferenced image, in WGS 84.
        value: That of the user's metric, if the unit was chosen by one.
    """

    unit: str = ""
    x: float = np.nan
    y: float = np.nan
    mice: float = np.nan
    expected_mice: float = np.nan
    accuracy: float = np.nan
    expected_accuracy: float = np.nan
    value: float | None = None
    largest_confusion: str = ""
    lat: float = np.nan
    lon: float = np.nan


class LeftOutErrors(NamedTuple):
    """The errors that the spread of MICE cannot show, as they lie in units that it leaves out.

    Attributes:
        share: What they are of all the map's errors.
        unit: The unit that has most of them, or "" if there are none.
    """

    share: float
    unit: str
    accuracy: float
    largest_confusion: str
    lat: float = np.nan
    lon: float = np.nan


def _worst_units(level: Level, metric: ChosenMetric | None) -> list[WorstUnit]:
    """The lowest by a metric or, with none, the furthest below what prevalence predicts."""
    if metric is None:
        numbers = level.numbers[level.worst(WORST)]
        values = np.full(len(numbers), None)
    else:
        numbers, values = level.lowest(WORST, metric)
    x = y = np.full(len(numbers), np.nan)
    if level.units.by == "tile":
        x, y = level.units.centres(numbers)
    mice, accuracy = np.full((2, len(level.units)), np.nan)
    mice[level.numbers[level.mixed]] = level.expected.mice[level.mixed]
    accuracy[level.numbers] = level.expected.accuracy
    observed, at = level.occupied.formulas, np.searchsorted(level.occupied.numbers, numbers)
    confusions, (lat, lon) = _largest_confusions(level, numbers), level.units.positions(numbers)
    return [
        WorstUnit(
            unit=level.units.name(number),
            x=x[rank],
            y=y[rank],
            mice=observed.mice[at[rank]],
            expected_mice=mice[number],
            accuracy=observed.accuracy[at[rank]],
            expected_accuracy=accuracy[number],
            value=values[rank],
            largest_confusion=confusions[rank],
            lat=lat[rank],
            lon=lon[rank],
        )
        for rank, number in enumerate(numbers)
    ]


def _left_out_errors(level: Level) -> LeftOutErrors:
    numbers, _, formulas = level.occupied
    used = level.numbers[level.mixed]
    errors = formulas.error_rate * formulas.total * ~np.isin(numbers, used)
    unseen = _errors_in_no_used_unit(level, used) if errors.any() else 0
    if not unseen:
        return LeftOutErrors(0.0, "", np.nan, "")
    most = int(errors.argmax())
    lat, lon = level.units.positions(numbers[[most]])[:, 0]
    return LeftOutErrors(
        share=float(unseen / (level.whole.error_rate * level.whole.total)),
        unit=level.units.name(numbers[most]),
        accuracy=float(formulas.accuracy[most]),
        largest_confusion=_largest_confusions(level, numbers[[most]])[0],
        lat=lat,
        lon=lon,
    )


def _errors_in_no_used_unit(level: Level, used: Column) -> float:
    """Where zones overlap, an error counts once, and not at all if a zone that is used has it."""
    rows = level.scored.rows
    at, unit = level.units.assign(rows)
    row, is_left_out = np.arange(len(rows))[at], np.zeros(len(rows), bool)
    is_left_out[row[unit >= 0]] = True
    is_left_out[row[np.isin(unit, used)]] = False
    return float(level.scored.amount[is_left_out & (rows["reference"] != rows["predicted"])].sum())


def _largest_confusions(level: Level, numbers: Column) -> list[str]:
    """For each of these units, words such as 'Forest predicted as Cropland', or none."""
    if level.view.data.is_multilabel:
        return [""] * len(numbers)
    names, (scored, unit) = [*level.view.data.names, NO_CLASS], level.assigned
    is_wanted = np.isin(unit, numbers) & (scored.rows["reference"] != scored.rows["predicted"])
    rows = scored.rows.where(is_wanted).with_keys(unit=unit[is_wanted])
    rows = rows.summed("unit", "reference", "predicted")
    rows = rows.where(np.argsort(-rows["count"], kind="stable"))
    units, firsts = np.unique(rows["unit"], return_index=True)
    pairs = zip(units, rows["reference"][firsts], rows["predicted"][firsts], strict=True)
    found = {number: f"{names[r]} predicted as {names[p]}" for number, r, p in pairs}
    return [found.get(number, "") for number in numbers]


class Deviations(NamedTuple):
    """The standard deviations of one metric of a model."""

    sd_between_runs: float = np.nan
    sd_between_runs_in_a_unit: float = np.nan
    sd_between_places: float = np.nan


class RunScores(NamedTuple):
    """One metric of a model: pooled for each run, and by run and unit."""

    pooled: Floats
    by_unit: Floats

    @classmethod
    def of(cls, levels: Sequence[Level], metric: ChosenMetric) -> RunScores:
        """From each run's level, in the units where the metric can be judged for all of them."""
        pooled, observed, judged = map(
            np.array, zip(*(level.values(metric) for level in levels), strict=True)
        )
        return cls(pooled, observed[:, judged.all(axis=0)])

    def deviations(self) -> list[float]:
        """The fields of `Deviations`."""
        runs, units = self.by_unit.shape
        return [
            self.pooled.std(ddof=1) if runs > 1 else np.nan,
            np.sqrt(self.by_unit.var(axis=0, ddof=1).mean()) if runs > 1 and units else np.nan,
            np.sqrt(self.by_unit.var(axis=1, ddof=1).mean()) if units > 1 else np.nan,
        ]


def _deviations(
    runs: Sequence[Level], overall: Sequence[str], per_class: Sequence[str]
) -> Scores[Deviations]:
    """Those of these metrics at one level. Each run has its own `Level`."""

    def of(name: str, position: int | None) -> list[float]:
        return RunScores.of(runs, ChosenMetric(name, position)).deviations()

    classes, needs = range(runs[0].scored.size), runs[0].whole.needs
    values = MetricValues(
        {name: np.array(of(name, None)) for name in metric_names(overall, needs)},
        {
            name: np.column_stack([of(name, k) for k in classes])
            for name in metric_names(per_class, needs)
        },
    )
    return Scores.along(Deviations, Deviations._fields, values)


@dataclass(frozen=True)
class AtLevel:
    """One kind of unit at one grain. Of all its `units`, MICE has `used` these many."""

    across: By
    grain: int
    extent: int | None
    units: int
    used: int

    @staticmethod
    def of(level: Level) -> AtLevel:
        units = level.units
        return AtLevel(units.by, level.grain_side, units.extent, len(units), int(level.mixed.sum()))

    @property
    def place(self) -> dict[str, int | str | None]:
        return {"across": self.across, "grain": self.grain, "extent": self.extent}


@dataclass(frozen=True)
class LevelSpread(AtLevel):
    """One map at a level. `left_out` has the units that MICE does not use, by reason."""

    scores: Scores[Spread]
    min_gini: float
    left_out: Mapping[str, int]
    left_out_errors: LeftOutErrors
    worst: Sequence[WorstUnit]


@dataclass(frozen=True)
class LevelDeviations(AtLevel):
    """One model at a level."""

    scores: Scores[Deviations]


class Reproducibility(NamedTuple):
    """The whole analysis. A grain goes by its position.

    Attributes:
        spreads: For a map's position and a grain, that of each level.
        deviations: For a model's name and a grain, those of each level.
    """

    view: MapView
    levels: Sequence[Units]
    spreads: Mapping[tuple[int, int], Sequence[LevelSpread]]
    deviations: Mapping[tuple[str, int], Sequence[LevelDeviations]]
    notes: list[Note]

    def to_dataset(self, *, has_metric: bool) -> xr.Dataset:
        """With the user's own metric, the worst units have its value too."""
        data, view = self.view.data, self.view
        of_worst = [name for name in WorstUnit._fields if has_metric or name != "value"]
        result = data.for_each_map_and_grain(lambda *at: self._of_map(self.spreads[at], of_worst))
        if self.deviations:
            by_grain = list(map(self._of_models, range(len(data.grains))))
            result = result.assign(stack_along("grain", data.grains, by_grain).data_vars)
        settings = {"weight": view.weight, "confidence": view.confidence, **data.settings}
        return noted(result.set_xindex("extent"), data.all_notes, self.notes, **settings)

    def _of_map(self, spreads: Sequence[LevelSpread], of_worst: Sequence[str]) -> xr.Dataset:
        data = self.view.data
        coords = class_coords(data.classes, data.legend) | {
            "level": [_level_name(units) for units in self.levels],
            "across": ("level", [own.across for own in spreads]),
            "extent": ("level", [own.extent or np.nan for own in spreads]),
            "statistic": list(Spread._fields),
            "reason": list(spreads[0].left_out),
            "rank": np.arange(1, WORST + 1),
        }
        account = {
            "units": ("level", [own.units for own in spreads]),
            "used": ("level", [own.used for own in spreads]),
            "min_gini": spreads[0].min_gini,
            "left_out": (("level", "reason"), [list(own.left_out.values()) for own in spreads]),
            "left_out_error_share": ("level", [own.left_out_errors.share for own in spreads]),
        }
        padding = [WorstUnit(value=np.nan)] * WORST
        worst = [[*own.worst, *padding][:WORST] for own in spreads]
        places = {
            f"worst_{key}": (("level", "rank"), [[getattr(u, key) for u in row] for row in worst])
            for key in of_worst
        }
        values = MetricValues.stacked([own.scores.stacked(Spread._fields) for own in spreads])
        return to_dataset(values, coords, "level", "statistic").assign(account).assign(places)

    def _of_models(self, grain: int) -> xr.Dataset:
        by_model = {
            model: MetricValues.stacked([own.scores.stacked(Deviations._fields) for own in levels])
            for (model, at), levels in self.deviations.items()
            if at == grain
        }
        kinds = [name.removeprefix("sd_between_") for name in Deviations._fields]
        values = MetricValues.stacked(list(by_model.values()))
        coords = {"model": list(by_model), "between": kinds}
        dataset = to_dataset(values, coords, "model", "level", "between")
        return dataset.rename({name: f"{name}_sd" for name in dataset.data_vars})


def _level_name(units: Units) -> str:
    return f"tile {units.side}" if units.by == "tile" else units.by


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
        return LevelDeviations(**vars(AtLevel.of(levels[0])), scores=_deviations(levels, *names))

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
    found = (level.spreads(list(filter(level.has, own))) for own in names)
    return LevelSpread(
        **vars(AtLevel.of(level)),
        scores=Scores.along(Spread, Spread._fields, MetricValues(*found)),
        min_gini=level.least_gini,
        left_out=level.left_out,
        left_out_errors=_left_out_errors(level),
        worst=_worst_units(level, lead),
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
            raise InputError(
                f"There is no spread of {name}. For its value in each place, use segeval "
                "evaluate with --by and --format csv."
            )
        if not METRICS[name].follows_from(measured):
            raise InputError(f"This result has no {name}. It needs {as_flag(METRICS[name].needs)}.")
    overall = (*MAIN_OVERALL, *(OF_INSTANCES if data.spatial.of_instances else ()))
    return [
        distinct([*main, *(name for name in more if METRICS[name].per_class == per_class)])
        for main, per_class in ((overall, False), (MAIN_PER_CLASS, True))
    ]


def _few_units(
    level_units: Sequence[Units], spreads: Iterable[Sequence[LevelSpread]]
) -> list[Note]:
    fewest = np.min([[spread.used for spread in by_level] for by_level in spreads], axis=0)
    few = [
        f"{used:,} {f'tiles of {units.extent:,} pixels' if units.extent else f'{units.by}s'}"
        for units, used in zip(level_units, fewest, strict=True)
        if used < FEWEST_UNITS
    ]
    text = f"The prevalence share needs {FEWEST_UNITS} places with a mix of classes, so there is"
    return [Note("few units", f"{text} none for the {and_listing(few)}.")] if few else []
