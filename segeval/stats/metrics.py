"""From the scored rows of one map to their tallies and metrics, pooled or in each unit."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from segeval.arrays import Column, Floats
from segeval.errors import InputError, check_choice
from segeval.geo.area import SQUARE_METRES_PER_HECTARE, ground_area
from segeval.geo.voxels import millilitres
from segeval.model.counts import Counts, data_of
from segeval.model.data import CountData
from segeval.model.layout import Units
from segeval.model.legend import class_position
from segeval.model.table import Table, sum_by
from segeval.options.analysis import Weight
from segeval.stats.curves import score_values
from segeval.stats.formulas import Tally, in_mean, ratio, ratio_or_zero
from segeval.stats.registry import MetricValues, metric_names
from segeval.stats.spatial import MEASURE
from segeval.stats.sums import AllSums, PartsOfImages, SpatialFormulas, SpatialRows
from segeval.text import listing

Prevalence = Literal["equal"] | Mapping[Any, float] | Counts
_MOST_EQUAL_AREAS = 1.01
# Nearly every analysis starts from a map's pooled tally, which takes a sort of all its rows.
_WHOLE_TALLIES: WeakKeyDictionary[CountData, dict[Any, tuple[Tally, AllSums]]] = WeakKeyDictionary()


def weight_for(data: CountData, weight: Weight | None) -> Weight:
    """The weight that was asked for or, by default, ground area if the pixels differ in it."""
    if weight is not None:
        return weight
    return "area" if data.has_area and are_unequal(_pixel_areas(data)) else "pixels"


def are_unequal(areas: Floats) -> bool:
    """Whether the largest of these pixels covers over 1% more ground than the smallest."""
    return bool(areas.size and areas.max() > _MOST_EQUAL_AREAS * areas.min())


def _pixel_areas(data: CountData) -> Floats:
    grids = {image.grid for image in data.layout.images}
    if len(grids) > 1 and data.grains[0] == 1:  # probing many files is slow, and rows tell the same
        rows = data.rows()
        return np.asarray(rows["area"] / rows["count"])
    probed = [areas.probed.ravel() for areas in map(ground_area, grids) if areas]
    return np.concatenate([[], *probed])


def _classes_in_mean(data: CountData) -> Column:
    """With no legend, a code that only a map has is no class. Its pixels are still misses."""
    wanted = in_mean(data.classes, data.legend)
    if data.has_legend:
        return wanted
    present = set(data.reference_classes)
    return np.asarray(wanted & np.array([code in present for code in data.classes], bool))


class Confusions(NamedTuple):
    """Each unit's errors between two classes: `low` taken for `high`, and the other way round."""

    unit: Column
    low: Column
    high: Column
    up: Floats
    down: Floats


@dataclass(frozen=True)
class ScoredRows:
    """Rows with the `amount` that each weighs, and the `unit` that each is tallied in.

    Attributes:
        source: The map, grain and weight, as long as these are all its rows as they were counted.
    """

    data: CountData
    rows: Table
    amount: Floats
    unit: Column
    units: int = 1
    spatial: SpatialRows = SpatialRows()
    source: tuple[int, int, Weight] | None = None

    @classmethod
    def of(
        cls, data: CountData, map: int = 0, grain: int = 0, weight: Weight = "pixels"
    ) -> ScoredRows:
        rows = data.rows(map, grain)
        rows = rows.where(rows.keys["reference"] >= 0)
        if weight == "area" and "area" not in rows.amounts:
            raise InputError(
                "--weight area needs a reference with a CRS, and this one has none. Drop --weight "
                "area."
            )
        column = "area" if weight == "area" else "count"
        amount, spatial = rows[column].astype(np.float64), SpatialRows.of(data, map, column)
        unit = np.zeros(len(rows), np.int64)
        return cls(data, rows, amount, unit, spatial=spatial, source=(map, grain, weight))

    @property
    def size(self) -> int:
        return len(self.data.classes)

    def grouped(self, unit: Column, units: int) -> ScoredRows:
        """The rows by unit. Those of a negative unit are dropped."""
        if len(unit) and unit.min() < 0:
            kept = unit >= 0
            rows, amount = self.rows.where(kept), self.amount[kept]
            return replace(
                self, rows=rows, amount=amount, unit=unit[kept], units=units, source=None
            )
        return replace(self, unit=unit, units=units)

    def assigned(self, units: Units) -> tuple[ScoredRows, Column]:
        """The rows, each once for each of these units that it lies in, and those units."""
        at, unit = units.assign(self.rows)
        if not units.share_ground:
            return self, unit
        rows, amount = self.rows.where(at), self.amount[at]
        return replace(self, rows=rows, amount=amount, unit=self.unit[at], source=None), unit

    def occupied(self, unit: Column) -> tuple[ScoredRows, Column]:
        """The rows by unit, among only the units that have any; and those units' numbers."""
        present = np.bincount(unit[unit >= 0]) > 0
        rank = np.append(np.cumsum(present) - 1, -1)
        return self.grouped(rank[unit], int(present.sum())), np.flatnonzero(present)

    def pixels(self) -> Column:
        return sum_by(self.unit, self.rows["count"], self.units)

    def by_class(self, label: Column, amount: Floats, unit: Column | None = None) -> Floats:
        """Sums by unit and class. Negative labels are dropped."""
        cell = (self.unit if unit is None else unit) * (self.size + 1) + np.maximum(label + 1, 0)
        sums = np.bincount(cell, amount, self.units * (self.size + 1))
        return np.ascontiguousarray(sums.reshape(self.units, self.size + 1)[:, 1:], np.float64)

    def tally(self, *, exchange: bool = True) -> Tally:
        """A tally with a row for each unit. Exchange costs a sort, and few analyses need it."""
        reference, predicted = self.rows["reference"], self.rows["predicted"]
        hits = self.by_class(reference, self.amount * (reference == predicted))
        totals = hits, self.by_class(reference, self.amount), self.by_class(predicted, self.amount)
        if not exchange:
            return Tally.of_totals(*totals)
        pairs = self.confusions()
        return Tally(*totals, self.for_both(pairs, np.minimum(pairs.up, pairs.down)))

    def confusions(self) -> Confusions:
        reference, predicted = self.rows.keys["reference"], self.rows.keys["predicted"]
        wrong = (reference != predicted) & (predicted >= 0)
        reference, predicted, amount = reference[wrong], predicted[wrong], self.amount[wrong]
        low, high = np.minimum(reference, predicted), np.maximum(reference, predicted)
        pairs = Table(
            {"unit": self.unit[wrong], "low": low, "high": high},
            {"up": amount * (reference == low), "down": amount * (reference == high)},
        ).summed()
        return Confusions(*(pairs[name] for name in Confusions._fields))

    def for_both(self, pairs: Confusions, amount: Floats) -> Floats:
        """Sums by unit and class, with each pair's amount going to both its classes."""
        low, high = (self.by_class(side, amount, pairs.unit) for side in (pairs.low, pairs.high))
        return low + high

    def sums(self, units: Units | None = None, numbers: Column | None = None) -> AllSums:
        """All that formulas need besides a tally: pooled, or in the units of these numbers."""
        if units is None or numbers is None:
            return {name: own[0] for name, own in self._sums(None, np.zeros(1, int)).items()}
        return self._sums(units, numbers)

    def _sums(self, units: Units | None, numbers: Column) -> AllSums:
        if units is None:
            sums = {name: own[None] for name, own in self.spatial.total().items()}
        else:
            sums = dict(self.spatial.by_unit(units, numbers))
        if self.data.is_multilabel:
            at, unit = units.assign(self.rows) if units else (slice(None), self.unit * 0)
            sums |= self._totals(self.amount[at], unit, numbers)
        return sums | (self._over_images(units, numbers) if self.data.is_averaged else {})

    def _totals(self, amount: Floats, unit: Column, numbers: Column) -> dict[Any, Floats]:
        total = _sums_in(numbers, unit, amount)
        return {("multilabel", "total"): np.repeat(total[:, None], self.size, axis=1)}

    def _over_images(self, units: Units | None, numbers: Column) -> dict[Any, Floats]:
        """Each class score's sum over the images in which either side has the class."""
        parts = PartsOfImages(units, self.data.layout.image_count)
        at, part = parts.assign(self.rows)
        present, position = np.unique(part, return_inverse=True)
        rows = replace(self, rows=self.rows.where(at), amount=self.amount[at])
        sums = dict(self.spatial.by_unit(parts, present))
        if self.data.is_multilabel:
            sums |= self._totals(rows.amount, part, present)
        tally = rows.grouped(position, len(present)).tally(exchange=False)
        each, found = self.formulas(tally, sums, pooled=False), {}
        has_class = each.tally.reference + each.tally.predicted > 0
        for name in metric_names(needs=each.needs, per_class=True, better=1, unit="share"):
            if each.images_behind(name) is None:
                is_known = has_class & np.isfinite(each[name])
                values = np.where(is_known, each[name], 0)
                found["images", name] = _sums_in(numbers, parts.unit_of(present), values)
                found["images with", name] = _sums_in(numbers, parts.unit_of(present), is_known)
        return found

    def formulas(
        self, tally: Tally, sums: AllSums | None = None, *, pooled: bool
    ) -> SpatialFormulas:
        """The metrics of a tally and any spatial sums. Absent classes are 0 only if `pooled`."""
        if sums and ("multilabel", "total") in sums:
            sides = (sums["multilabel", name].astype(float) for name in ("hits", "truth", "guess"))
            tally = Tally.of_totals(*sides)
        return SpatialFormulas(
            tally,
            in_mean=_classes_in_mean(self.data),
            absent_as_zero=pooled and self.data.legend.absent_as_zero,
            measures=self.spatial.measures if sums else (),
            sums=sums or {},
        )

    def whole(self) -> SpatialFormulas:
        """The metrics of all the rows together."""
        known = _WHOLE_TALLIES.setdefault(self.data, {}) if self.source else {}
        if self.source not in known:
            together = self.grouped(np.zeros_like(self.unit), 1)
            known[self.source] = Tally(*(own[0] for own in together.tally())), self.sums()
        return self.formulas(*known[self.source], pooled=True)

    def rescaled(self, prevalence: Prevalence | None, weight: Weight) -> ScoredRows:
        """Rescale the rows so that each unit's reference classes have these shares.

        A unit that lacks a wanted class has no rates for it, and is left with nothing.
        """
        if prevalence is None:
            return self
        if self.data.is_averaged:
            raise InputError("--prevalence rescales pooled pixels, so it needs --average pixels.")
        if self.data.is_multilabel or self.data.legend.unions:
            raise InputError(
                "--prevalence has no meaning for unions, or for classes that overlap. Drop it."
            )
        totals = self.by_class(self.rows["reference"], self.amount)
        if isinstance(prevalence, str):
            check_choice("prevalence", prevalence, "equal")
            factors = ratio_or_zero(1.0, totals)
        else:
            shares = self._shares(prevalence, weight, totals.sum(axis=0))
            complete = ((totals > 0) | (shares == 0)).all(axis=1, keepdims=True)
            factors = ratio_or_zero(shares, totals) * complete
        amount = self.amount * factors[self.unit, self.rows["reference"]]
        return replace(self, amount=amount, spatial=SpatialRows(), source=None)

    def _shares(
        self, wanted: Mapping[Any, float] | Counts, weight: Weight, totals: Floats
    ) -> Floats:
        if isinstance(wanted, Counts):
            theirs = ScoredRows.of(data_of(wanted), weight=weight).whole().prevalence
            given = dict(zip(wanted.classes, theirs, strict=True))
            wanted = dict.fromkeys(self.data.classes, 0.0) | given
        if not isinstance(wanted, Mapping):
            raise InputError("prevalence must be 'equal', a dict of shares by code, or Counts.")
        by_code = {_code_of(label, self.data): share for label, share in wanted.items()}
        if len(by_code) < len(wanted):
            raise InputError("--prevalence gives a class two shares. Give each class once.")
        wanted = by_code
        present = {code for code, total in zip(self.data.classes, totals, strict=True) if total}
        if lacking := sorted({code for code, share in wanted.items() if share} - present):
            raise InputError(
                f"The reference has no pixel of class {listing(lacking)}, so nothing shows how "
                "well it is mapped. Give it a share of 0 in --prevalence."
            )
        if unstated := sorted(present - wanted.keys()):
            raise InputError(
                f"--prevalence gives no share for class {listing(unstated)}. Give one for every "
                "class of the reference."
            )
        shares = np.array([wanted.get(code, 0) for code in self.data.classes], float)
        if not (np.isfinite(shares).all() and shares.min() >= 0 and shares.any()):
            raise InputError("The shares of --prevalence must not be negative, nor all 0.")
        return shares


def _sums_in(numbers: Column, unit: Column, amounts: Column) -> Floats:
    """Along the first axis, for each of these ascending numbers of units."""
    is_wanted, sums = np.isin(unit, numbers), np.zeros((len(numbers), *amounts.shape[1:]))
    np.add.at(sums, np.searchsorted(numbers, unit[is_wanted]), amounts[is_wanted].astype(float))
    return sums


def _code_of(label: int | str, data: CountData) -> int:
    if isinstance(label, str):
        return data.classes[class_position(data.classes, data.legend, label)]
    return label


def metric_values(
    data: CountData,
    map: int = 0,
    grain: int = 0,
    units: Units | None = None,
    *,
    weight: Weight,
    prevalence: Prevalence | None = None,
) -> MetricValues:
    """The metrics of one map as plain arrays, with a leading axis if there are units."""
    scored = every = ScoredRows.of(data, map, grain, weight)
    if units is not None:
        scored, unit = scored.assigned(units)
        scored = scored.grouped(unit, len(units))
    weighed = scored.rescaled(prevalence, weight)
    if units is None:
        whole = weighed.whole()
        tally = Tally(*(amounts[None] for amounts in whole.tally))
        sums = {name: own[None] for name, own in whole.sums.items()}
    else:
        tally = weighed.tally()
        sums = dict(every.sums(units, np.arange(len(units)))) if prevalence is None else {}
    formulas = weighed.formulas(tally, sums, pooled=units is None)
    overall, per_class = MetricValues.of(formulas.__getitem__, formulas.needs)
    overall = {"scored": scored.pixels(), **overall}
    for name in ("iou", "f1", "precision_ice", "recall_ice"):
        overall[f"mean_{name}_classes"] = formulas.averaged(name).sum(axis=-1)
    per_class |= _sizes(scored, map, units)
    as_counted = prevalence is None and data.grains[grain] == 1
    of_scores = score_values(data, map if as_counted else None, units)
    values = MetricValues(overall | of_scores.overall, per_class | of_scores.per_class)
    if units is not None:
        return values
    values = values.mapped(lambda array: array[0])
    names = [name for measure in formulas.measures for name in MEASURE[measure].over_images]
    if names and len(data.layout.images) > 1:
        _add_means_over_images(values, weighed, names)
    return values


def _sizes(scored: ScoredRows, map: int, units: Units | None) -> dict[str, Floats]:
    """Each class's hectares or millilitres on either side, by unit, if its pixels have a size."""
    data, rows = scored.data, scored.rows
    if data.is_multilabel:
        rows = data.spatial_tables["multilabel"]
        rows = rows.where((rows["map"] == map) & (rows["reference"] >= 0))
        at, unit = units.assign(rows) if units else (slice(None), np.zeros(len(rows), np.int64))
        rows = rows.where(at).where(unit >= 0)
        sides = {"reference": rows["sides"] != 2, "predicted": rows["sides"] != 1}
        rows = rows.with_keys(**{k: np.where(own, rows[k], -1) for k, own in sides.items()})
        scored = replace(scored, unit=unit[unit >= 0])
    if "area" in rows.amounts:
        name, sizes = "area_ha", rows["area"] / SQUARE_METRES_PER_HECTARE
    elif all(math.isfinite(millilitres(image.grid)) for image in data.layout.images):
        of_a_voxel = np.array([millilitres(image.grid) for image in data.layout.images])
        name, sizes = "volume_ml", rows["count"] * of_a_voxel[rows["image"]]
    else:
        return {}
    return {f"{k}_{name}": scored.by_class(rows[k], sizes) for k in ("reference", "predicted")}


def _add_means_over_images(values: MetricValues, scored: ScoredRows, names: Sequence[str]) -> None:
    """Papers often give the mean of the images' own scores, which is not the pooled one."""
    images = scored.data.layout.units("image")
    by_image, numbers = scored.occupied(images.of(scored.rows))
    sums = scored.spatial.by_unit(images, numbers)
    formulas = scored.formulas(by_image.tally(exchange=False), sums, pooled=False)
    for name in names:
        values.overall[f"mean_{name}_over_images"] = _mean_where_defined(formulas[f"mean_{name}"])
        values.per_class[f"{name}_over_images"] = _mean_where_defined(formulas[name])


def _mean_where_defined(by_image: Column) -> Column:
    return ratio(np.nansum(by_image, axis=0), np.isfinite(by_image).sum(axis=0))


def over_images(by_image: MetricValues) -> dict[str, Column]:
    """The mean of the images' own mean IoUs, which is not the pooled `mean_iou`."""
    return {"mean_iou_over_images": _mean_where_defined(by_image.overall["mean_iou"])}
