"""Precision-recall curves and their areas, from histograms of scores."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from segeval.arrays import Column, Floats
from segeval.errors import InputError
from segeval.model.data import CountData
from segeval.model.layout import Units
from segeval.model.markers import pixel_account
from segeval.model.scores import FLOAT_SCALES, ScoreData, lower_edges
from segeval.model.table import Table
from segeval.notes import Note
from segeval.stats.formulas import Formulas, Tally, efficacy, in_mean, positions, ratio
from segeval.stats.registry import CRITERIA, METRICS, MetricValues, metric
from segeval.text import listing

_WIDEST_QUIET_BRACKET = 0.001
_MOST_POINTS_SHOWN = 1000


@dataclass(frozen=True)
class Ranking:
    """The occupied bins of a histogram for each unit and class. Metrics have those two axes.

    Attributes:
        group: The histogram of each bin: its unit times the number of classes, plus its class.
    """

    scores: ScoreData
    units: int
    group: Column
    bin: Column
    positives: Floats
    negatives: Floats

    @classmethod
    def of(cls, scores: ScoreData, units: Units | None = None) -> Ranking:
        """Rank the scores in each of these units, or with None in the whole scene as one."""
        table = scores.pooled if units is None else scores.by_unit
        at, unit = (slice(None), 0) if units is None else units.assign(table)
        table = table.where(at)
        group = unit * len(scores.classes) + table["label"]
        keyed = Table({"group": group, "bin": -table["bin"]}, table.amounts)
        rows = keyed.where(group >= 0).summed()
        positives, negatives = (rows[name].astype(float) for name in ("positives", "negatives"))
        number = 1 if units is None else len(units)
        return cls(scores, number, rows["group"], -rows["bin"], positives, negatives)

    def values(self) -> MetricValues:
        values = MetricValues.of(lambda name: getattr(self, name), needs="scores")
        scored = self._total(self.positives + self.negatives)[:, 0].astype(np.int64)
        return values._replace(overall={"scored": scored, **values.overall})

    def _total(self, amounts: Floats) -> Floats:
        sums = np.bincount(self.group, amounts, self.units * len(self.scores.classes))
        return sums.astype(np.float64).reshape(self.units, -1)

    def _running(self, amounts: Floats) -> Floats:
        totals = self._total(amounts).ravel()
        return np.asarray(np.cumsum(amounts) - (np.cumsum(totals) - totals)[self.group])

    def _per_positive(self, amounts: Floats) -> Floats:
        return ratio(self._total(amounts), self._total(self.positives))

    def _share(self, amounts: Floats) -> Floats:
        return ratio(self._total(amounts), self._total(self.positives + self.negatives))

    @cached_property
    def true(self) -> Floats:
        """Positives in this bin and those above it."""
        return self._running(self.positives)

    @cached_property
    def false(self) -> Floats:
        return self._running(self.negatives)

    @metric("AUPRC", per_class=True, needs="scores")
    def auprc(self) -> Floats:
        """Average precision, with the scores in a bin taken as tied."""
        return self._per_positive(self.positives * self.true / (self.true + self.false))

    @metric("AUPRC low", per_class=True, needs="scores")
    def auprc_low(self) -> Floats:
        """AUPRC if each bin's negatives all rank first. Integers in one bin are truly tied."""
        if self.scores.scale not in FLOAT_SCALES:
            return self.auprc
        new, before = self.positives, self.true - self.positives + self.false
        least = self._per_positive(new - self.false * _harmonic_sum(before, new))
        return np.minimum(least, self.auprc)

    @metric("AUPRC high", per_class=True, needs="scores")
    def auprc_high(self) -> Floats:
        """AUPRC if each bin's positives all rank first."""
        if self.scores.scale not in FLOAT_SCALES:
            return self.auprc
        ranked = np.maximum(self.true + self.false - self.negatives, 1)
        return self._per_positive(self.positives * self.true / ranked)

    @metric(per_class=True, needs="scores", better=0)
    def baseline(self) -> Floats:
        """The AUPRC of scores that say nothing: the class's prevalence."""
        return self._share(self.positives)

    @metric("AUPRC efficacy", per_class=True, needs="scores", bounds=(-np.inf, 1))
    def auprc_efficacy(self) -> Floats:
        return efficacy(self.auprc, self.baseline, self._share(self.negatives))

    @metric("ROC AUC", per_class=True, needs="scores")
    def roc_auc(self) -> Floats:
        outranked = self._total(self.negatives * (self.true - self.positives / 2))
        return ratio(outranked, self._total(self.positives) * self._total(self.negatives))

    @metric("mean AUPRC", needs="scores")
    def mean_auprc(self) -> Floats:
        averaged = np.isfinite(self.auprc) & in_mean(self.scores.classes, self.scores.legend)
        return ratio(np.nansum(self.auprc * averaged, axis=1), averaged.sum(axis=1))


def _harmonic_sum(start: Floats, terms: Floats) -> Floats:
    """1/(start + 1) + ... + 1/(start + terms). A difference of digammas would cancel."""
    head = np.minimum(terms, np.maximum(1000 - start, 0))
    exact = np.concatenate([[0], np.cumsum(1 / np.arange(1, 1001))])
    first = np.minimum(start, 1000).astype(np.int64)
    low, high = start + head + 0.5, start + terms + 0.5
    tail = np.log1p((terms - head) / low) + (1 / high**2 - 1 / low**2) / 24
    return np.asarray(exact[first + head.astype(np.int64)] - exact[first] + tail)


class Curve(NamedTuple):
    """A class's precision and recall at each threshold, from the highest down."""

    precision: Floats
    recall: Floats
    threshold: Floats

    def thinned(self) -> Curve:
        """With evenly spread points left out, if it is too long to print or to draw."""
        points = len(self.threshold)
        evenly = np.linspace(0, points - 1, min(points, _MOST_POINTS_SHOWN))
        kept = np.unique(evenly.round().astype(int))
        return Curve(*(values[kept] for values in self))


def check_scored(scores: ScoreData) -> None:
    if not scores.pixels["scored"]:
        raise InputError(f"Nothing is left to score. {pixel_account(scores.pixels)}")


def pooled_curves(scores: ScoreData) -> tuple[MetricValues, list[Curve], list[Note]]:
    """The areas and the best thresholds, and each class's curve."""
    check_scored(scores)
    ranking = Ranking.of(scores)
    curves, best = zip(*(_curve(ranking, k) for k in range(len(scores.classes))), strict=True)
    areas = ranking.values()
    overall, per_class = areas.mapped(lambda array: array[0])
    per_class |= {name: np.array([own[name] for own in best]) for name in best[0]}
    return MetricValues(overall, per_class), list(curves), curve_notes(scores, areas)


def _curve(ranking: Ranking, label: int) -> tuple[Curve, dict[str, float]]:
    """One class's curve, and its best value and threshold by each of the `CRITERIA`."""
    bins = ranking.group == label
    thresholds = np.append(np.inf, lower_edges(ranking.bin[bins], ranking.scores.scale))
    true, false = (np.append(0, amounts[bins]) for amounts in (ranking.true, ranking.false))
    positives, negatives = true[-1], false[-1]
    hits = np.column_stack([true, negatives - false])
    predicted = np.column_stack([true + false, positives + negatives - true - false])
    reference = np.tile([positives, negatives], (len(true), 1))
    formulas = Formulas(Tally.of_totals(hits, reference, predicted))
    best = {}
    for name in CRITERIA:
        values = formulas[name] if formulas[name].ndim == 1 else formulas[name][:, 0]
        at = int(np.argmax(values))
        found = (values[at], thresholds[at]) if positives and negatives else (np.nan, np.nan)
        best[f"best_{name}"], best[f"best_{name}_threshold"] = found
    return Curve(formulas.precision[1:, 0], formulas.recall[1:, 0], thresholds[1:]), best


def curve_notes(scores: ScoreData, values: MetricValues) -> list[Note]:
    names, per_class = np.array(scores.names), values.per_class
    notes = []
    if (absent := np.isnan(per_class["auprc"]).all(axis=0)).any():
        text = (
            f"AUPRC is undefined for {listing(names[absent])}, as the reference has no pixel of "
            "that class."
        )
        notes.append(Note("no positives", text))
    if (alone := (per_class["baseline"] == 1).all(axis=0)).any():
        text = (
            f"AUPRC is 1 for {listing(names[alone])} only because the reference has no pixel of "
            "any other class."
        )
        notes.append(Note("no negatives", text))
    widths = np.nan_to_num(per_class["auprc_high"] - per_class["auprc_low"]).max(axis=0)
    if (wide := widths > _WIDEST_QUIET_BRACKET).any():
        text = (
            f"AUPRC is known only to within {widths.max():.2g} for {listing(names[wide])}, as many "
            "pixels have nearly the same score. If those scores are exactly equal, it is exact. "
            "auprc_low and auprc_high give its bounds."
        )
        notes.append(Note("wide bins", text))
    return notes


def score_values(data: CountData, map: int | None, units: Units | None) -> MetricValues:
    """A map's score metrics, lined up with the counts' classes and units. NaN if it has none.

    They count native pixels. At other shares or grains `map` is None, and they are NaN too.
    """
    if not data.scores:
        return MetricValues({}, {})
    shape = 1 if units is None else len(units), len(data.classes)
    values = MetricValues.of(
        lambda name: np.full(shape if METRICS[name].per_class else shape[0], np.nan), "scores"
    )
    scores = None if map is None else data.scores.get(data.maps[map])
    if scores is None or (units is not None and not _has_units(scores, units)):
        return values
    found = Ranking.of(scores, units and _own_units(scores, units)).values()
    unit, label = np.arange(shape[0]), positions(scores.classes, data.classes)
    if units is not None and units.by == "zone":
        unit = positions(scores.layout.zones, units.layout.zones)
    for name, array in values.overall.items():
        array[unit[unit >= 0]] = found.overall[name][unit >= 0]
    for name, array in values.per_class.items():
        shared = found.per_class[name][np.ix_(unit >= 0, label >= 0)]
        array[np.ix_(unit[unit >= 0], label[label >= 0])] = shared
    return values


def scores_by_unit(scores: ScoreData, units: Units) -> tuple[MetricValues, list[Note]]:
    values = Ranking.of(scores, units).values()
    return values, [note._replace(scope=f"By {units.by}") for note in curve_notes(scores, values)]


def notes_by_unit(data: CountData, units: Units) -> list[Note]:
    """Say why AUPRC is missing for these units, or is known only loosely."""
    notes = []
    for scores in data.scores.values():
        if _has_units(scores, units):
            notes += scores_by_unit(scores, _own_units(scores, units))[1]
        else:
            unit = f"{units.by} of {units.extent}" if units.extent else units.by
            text = f"AUPRC is not given by {unit}, as the scores were not counted by {unit}."
            notes.append(
                Note(
                    "other units",
                    text,
                    "Count the scores and the map with the same --tile and --zones.",
                )
            )
    return notes


def _own_units(scores: ScoreData, units: Units) -> Units:
    """The same kind of units among the scores. The counts say what the groups are."""
    return units if units.by == "group" else scores.layout.units(units.by, units.extent)


def _has_units(scores: ScoreData, units: Units) -> bool:
    ours, theirs = scores.layout, units.layout
    if units.by == "zone":
        return bool(ours.zones)
    if units.by != "tile" and ours.image_names != theirs.image_names:
        return False
    images = [[(each.name, each.grid.shape) for each in layout.images] for layout in (ours, theirs)]
    tiled = ours.tile is not None and (units.extent or 0) % ours.tile == 0
    return images[0] == images[1] and (units.by != "tile" or tiled)
