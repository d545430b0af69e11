"""The metrics of tolerance, boundaries and objects. `docs/boundaries.md` defines them.

All follow from sums by class, so they pool and resample as those of a confusion matrix do.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from segeval.geo.crs import Floats
from segeval.model.data import CountData
from segeval.model.layout import Units
from segeval.model.legend import folded
from segeval.model.spatial import IOU_UNIT
from segeval.model.table import Column, Table, sum_by
from segeval.notes import Note
from segeval.stats.formulas import Formulas, ratio
from segeval.stats.registry import METRICS, Metric, metric, metric_names

Sums = Mapping[str, Column]  # by class, after any leading axes
Cases = tuple[Floats, Floats]  # successes and failures

# For each metric that is a share, its successes and its failures.
SHARES: dict[str, Callable[[Any], Cases]] = {}

_BACKGROUND_NAMES = ("background", "bg")

_TOLERANT: dict[str, Any] = {"needs": "tolerance", "per_class": True}
_BOUNDARY = _TOLERANT | {"needs": "boundary"}
_OBJECTS = _TOLERANT | {"needs": "objects"}
_COUNT = _OBJECTS | {"bounds": (0, np.inf)}


def _share(title: str, facts: Mapping[str, Any]) -> Callable[[Callable[[Any], Cases]], Any]:
    """Enter a method that gives successes and failures as the metric of their share."""

    def register(cases: Callable[[Any], Cases]) -> Any:
        def value(self: Any) -> Floats:
            successes, failures = cases(self)
            return ratio(successes, successes + failures)

        SHARES[name := cases.__name__] = cases
        METRICS[name] = Metric(title, **facts)
        return cached_property(value)

    return register


@dataclass(frozen=True)
class SpatialFormulas(Formulas):
    """The metrics of a tally, and those of the `measures` whose `sums` go with it."""

    measures: tuple[str, ...] = ()
    sums: Sums = field(default_factory=dict)

    def __getitem__(self, metric: str) -> Floats:
        if metric in SPATIAL_MEANS:
            return self._mean(SPATIAL_MEANS[metric])
        return super().__getitem__(metric)

    @property
    def needs(self) -> tuple[str, ...]:
        return ("confusion", *self.measures)

    def _of(self, *names: str) -> list[Column]:
        return [self.sums[name] for name in names]

    @_share("tolerant accuracy", {"needs": "tolerance"})
    def tolerant_accuracy(self) -> Cases:
        hits, missed = self._of("tolerant_hits", "tolerant_missed")
        return hits.sum(axis=-1), missed.sum(axis=-1)

    @_share("tolerant precision", _TOLERANT)
    def tolerant_precision(self) -> Cases:
        return self.sums["tolerant_hits"], self.sums["tolerant_false"]

    @_share("tolerant recall", _TOLERANT)
    def tolerant_recall(self) -> Cases:
        return self.sums["tolerant_hits"], self.sums["tolerant_missed"]

    @_share("tolerant IoU", _TOLERANT)
    def tolerant_iou(self) -> Cases:
        hits, missed, false = self._of("tolerant_hits", "tolerant_missed", "tolerant_false")
        return hits, missed + false

    @_share("tolerant F1", _TOLERANT)
    def tolerant_f1(self) -> Cases:
        hits, errors = SHARES["tolerant_iou"](self)
        return 2 * hits, errors

    @_share("Boundary IoU", _BOUNDARY)
    def boundary_iou(self) -> Cases:
        """The IoU of the bands inside the two sides' outlines. Cheng et al. 2021."""
        both, reference, predicted = self._of("band_both", "band_reference", "band_predicted")
        return both, reference + predicted - 2 * both

    @_share("boundary precision", _BOUNDARY)
    def boundary_precision(self) -> Cases:
        matched, edge = self._of("matched_predicted", "edge_predicted")
        return matched, edge - matched

    @_share("boundary recall", _BOUNDARY)
    def boundary_recall(self) -> Cases:
        matched, edge = self._of("matched_reference", "edge_reference")
        return matched, edge - matched

    @metric("boundary F1", **_BOUNDARY)
    def boundary_f1(self) -> Floats:
        """Csurka et al. 2013. It is 0 for a class whose edges nowhere match, or lack a side."""
        precision, recall = self.boundary_precision, self.boundary_recall
        harmonic = ratio(2 * precision * recall, precision + recall)
        return np.where(self.surface_dice == 0, 0.0, harmonic)

    @_share("surface Dice", _BOUNDARY)
    def surface_dice(self) -> Cases:
        """The matched share of both sides' edge pixels, as MONAI has it."""
        matched = self.sums["matched_reference"] + self.sums["matched_predicted"]
        return matched, self.sums["edge_reference"] + self.sums["edge_predicted"] - matched

    @metric("objects found", **_COUNT)
    def objects_found(self) -> Column:
        return self.sums["found"]

    @metric("objects missed", **_COUNT, better=-1)
    def objects_missed(self) -> Column:
        return self.sums["missed"]

    @metric("objects false", **_COUNT, better=-1)
    def objects_false(self) -> Column:
        return self.sums["false"]

    @_share("object precision", _OBJECTS)
    def object_precision(self) -> Cases:
        return self.sums["found"], self.sums["false"]

    @_share("object recall", _OBJECTS)
    def object_recall(self) -> Cases:
        return self.sums["found"], self.sums["missed"]

    @_share("object F1", _OBJECTS)
    def object_f1(self) -> Cases:
        return 2 * self.sums["found"], self.sums["missed"] + self.sums["false"]

    @_share("panoptic quality", _OBJECTS)
    def panoptic_quality(self) -> Cases:
        """Σ IoU of the matches / (found + missed/2 + false/2). Kirillov et al. 2019."""
        found, missed, false, high, low = self._of(
            "found", "missed", "false", "iou_high", "iou_low"
        )
        overlap = (high + low / IOU_UNIT) / IOU_UNIT
        return overlap, np.maximum(found + (missed + false) / 2 - overlap, 0)


# Boundary F1 is no plain share, but rests on the same pixels as surface Dice.
SHARES["boundary_f1"] = SHARES["surface_dice"]

# The class metric that each mean is over.
SPATIAL_MEANS = {
    "tolerant_balanced_accuracy": "tolerant_recall",
    "tolerant_mean_iou": "tolerant_iou",
    "tolerant_mean_f1": "tolerant_f1",
    **{f"mean_{name}": name for name in metric_names(needs="boundary")},
    **{f"mean_{name}": name for name in ("object_f1", "panoptic_quality")},
}
for _mean, _of_class in SPATIAL_MEANS.items():
    _plain = METRICS.get(_mean.removeprefix("tolerant_"))
    _title = f"tolerant {_plain.title}" if _plain else f"mean {METRICS[_of_class].title}"
    METRICS[_mean] = Metric(_title, needs=METRICS[_of_class].needs)


def background_classes(data: CountData) -> list[int]:
    """The codes of the ground between objects, which has none of its own.

    It is what the legend or `--background` says. Failing that it is 0, in binary masks or where 0
    has no name. But a land-cover map, which has a CRS, may well number its classes from 0.
    """
    given = data.option_values("background")
    names = zip(data.classes, map(folded, data.names), strict=True)
    if found := [code for code, name in names if name in _BACKGROUND_NAMES or code in given]:
        return found
    is_plain_mask = data.legend.name(0) == "0" and not any(i.grid.crs for i in data.layout.images)
    is_binary = len({0, *data.reference_classes, *data.legend.names}) <= 2
    return [0] if 0 in data.classes and (is_binary or is_plain_mask) else []


def background_notes(data: CountData) -> list[Note]:
    """Say what was taken for the background, unless its name says so."""
    found = background_classes(data) if data.spatial.objects else []
    if found != [0] or folded(data.legend.name(0)) in _BACKGROUND_NAMES:
        return []
    text = f"Class {data.legend.name(0)} is taken for the background, which has no objects."
    remedy = "If it is a class like the others, name it in a --legend."
    return [Note("background", text, remedy if len(data.classes) > 2 else "")]


@dataclass(frozen=True)
class SpatialRows:
    """One map's rows of each measure, with amounts that add up by their `reference` class."""

    classes: int = 0
    measures: tuple[str, ...] = ()
    tables: tuple[Table, ...] = ()

    @classmethod
    def of(cls, data: CountData, map: int, amount: str = "count") -> SpatialRows:
        """Boundaries and objects are counted, so only the tolerant matrix has another `amount`."""
        kept = {
            name: rows.where(rows.keys["map"] == map) for name, rows in data.spatial_tables.items()
        }
        if (objects := kept.get("objects")) is not None:
            is_background = np.isin(data.classes, background_classes(data))
            kept["objects"] = objects.where(~is_background[objects["reference"]])
        tables = [rows for name, rows in kept.items() if name != "tolerance"]
        if (rows := kept.get("tolerance")) is not None:
            is_right, pixels = rows["reference"] == rows["predicted"], rows[amount]
            amounts = {"tolerant_hits": pixels * is_right, "tolerant_missed": pixels * ~is_right}
            false = Table(rows.keys, {"tolerant_false": pixels}).with_keys(
                reference=rows["predicted"]
            )
            tables += [Table(rows.keys, amounts), false.where(~is_right & (rows["predicted"] >= 0))]
        return cls(len(data.classes), tuple(kept), tuple(tables))

    def total(self) -> Sums:
        return {
            name: sum_by(rows["reference"], amounts, self.classes)
            for rows in self.tables
            for name, amounts in rows.amounts.items()
        }

    def by_unit(self, units: Units, numbers: Column) -> Sums:
        """In the units of these ascending numbers, among which -1 stands for no zone."""
        sums = {}
        for rows in self.tables:
            at, unit = units.assign(rows)
            rows = rows.where(at).where(is_wanted := np.isin(unit, numbers))
            cell = np.searchsorted(numbers, unit[is_wanted]) * self.classes + rows["reference"]
            for name, amounts in rows.amounts.items():
                total = sum_by(cell, amounts, len(numbers) * self.classes)
                sums[name] = total.reshape(len(numbers), self.classes)
        return sums
