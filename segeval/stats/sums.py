"""The sums by class that measures keep, and the metrics that follow from them and from a tally."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from segeval.arrays import Column, Floats
from segeval.model.data import CountData
from segeval.model.layout import Units
from segeval.model.table import Table, sum_by
from segeval.stats.formulas import Formulas, Tally, ratio
from segeval.stats.registry import METRICS
from segeval.stats.spatial import (
    MEASURE,
    SHARES,
    SPATIAL_MEANS,
    SPATIAL_METRICS,
    Cases,
    OfImages,
    Sums,
    needs_a_matrix,
)

AllSums = Mapping[tuple[str, str], Column]  # those of all measures, by measure and name


@dataclass(frozen=True)
class SpatialFormulas(Formulas):
    """The metrics of a tally, and those of the `measures` whose `sums` go with it.

    Two more kinds of sums change the tally's own. Under ("images", metric) is the sum of a score
    over images, and under ("images with", metric) their number. ("multilabel", "total") has all the
    pixels, since classes that overlap do not add up to those.
    """

    measures: tuple[str, ...] = ()
    sums: AllSums = field(default_factory=dict)
    _known: dict[str, Floats] = field(default_factory=dict, init=False)

    @classmethod
    def stacked(cls, parts: Sequence[SpatialFormulas]) -> SpatialFormulas:
        """These pooled ones of the same classes and measures, along a new first axis."""
        return replace(
            parts[0],
            tally=Tally(*map(np.array, zip(*(part.tally for part in parts), strict=True))),
            in_mean=np.array([part.in_mean for part in parts]),
            sums={name: np.array([part.sums[name] for part in parts]) for name in parts[0].sums},
        )

    def __getitem__(self, metric: str) -> Floats:
        if metric in SPATIAL_MEANS:
            return self._mean(SPATIAL_MEANS[metric])
        if metric not in self._known:
            self._known[metric] = self._value(metric)
        return self._known[metric]

    def _value(self, metric: str) -> Floats:
        if ("images", metric) in self.sums:
            return ratio(self.sums["images", metric], self.sums["images with", metric])
        if metric in SPATIAL_METRICS:
            measure = self._measure_of(metric)
            return MEASURE[measure].metrics[metric].value(self._sums_of(measure))
        if self.is_multilabel and needs_a_matrix(metric):
            return np.full(
                self.tally.hits.shape[: None if METRICS[metric].per_class else -1], np.nan
            )
        return super().__getitem__(metric)

    @property
    def is_multilabel(self) -> bool:
        return ("multilabel", "total") in self.sums

    @cached_property
    def total(self) -> Floats:
        if self.is_multilabel:
            return np.asarray(self.sums["multilabel", "total"][..., 0], float)
        return np.asarray(self.tally.reference.sum(axis=-1))

    @cached_property
    def accuracy(self) -> Floats:
        return self.total * np.nan if self.is_multilabel else super().accuracy

    @cached_property
    def error_rate(self) -> Floats:
        return self.total * np.nan if self.is_multilabel else super().error_rate

    def images_behind(self, metric: str) -> Column | None:
        """How many images each class's score is the mean of, unless it is a pooled one."""
        if ("images", metric) in self.sums:
            return self.sums["images with", metric]
        measure = self._measure_of(metric) if metric in SPATIAL_METRICS else None
        is_mean = measure and isinstance(MEASURE[measure].metrics[metric], OfImages)
        return self.sums[measure, "images"] if measure and is_mean else None

    def cases(self, share: str) -> Cases:
        return SHARES[share].cases(self._sums_of(METRICS[share].needs))

    def _measure_of(self, metric: str) -> str:
        facts = METRICS[metric]
        return facts.also_from if facts.also_from in self.measures else facts.needs

    def _sums_of(self, measure: str) -> Sums:
        return {name: own for (each, name), own in self.sums.items() if each == measure}

    @property
    def needs(self) -> tuple[str, ...]:
        return ("confusion", *self.measures)


class PartsOfImages(NamedTuple):
    """Each image within each of some units, numbered unit by unit. With no units, each image."""

    units: Units | None
    images: int
    hold_whole_images: bool = False

    def assign(self, table: Table) -> tuple[Column | slice, Column]:
        if self.units is None:
            return slice(None), table["image"]
        at, unit = self.units.assign(table)
        return at, (unit + 1) * self.images + table["image"][at]  # no zone is -1

    def unit_of(self, parts: Column) -> Column:
        return np.asarray(parts // self.images - (self.units is not None))


@dataclass(frozen=True)
class SpatialRows:
    """One map's rows of each measure, with amounts that add up by their `reference` class."""

    classes: int = 0
    measures: tuple[str, ...] = ()
    tables: tuple[tuple[str, Table], ...] = ()  # each after its measure

    @classmethod
    def of(cls, data: CountData, map: int, amount: str = "count") -> SpatialRows:
        tables = [
            (name, table)
            for name, rows in data.spatial_tables.items()
            for table in MEASURE[name].amounts(rows.where(rows.keys["map"] == map), data, amount)
        ]
        return cls(len(data.classes), data.spatial.measures, tuple(tables))

    def total(self) -> AllSums:
        return {
            (measure, name): sum_by(rows["reference"], amounts, self.classes)
            for measure, rows in self.tables
            for name, amounts in rows.amounts.items()
        }

    def by_unit(self, units: Units | PartsOfImages, numbers: Column) -> AllSums:
        """In the units of these ascending numbers, among which -1 stands for no zone."""
        sums = {}
        for measure, rows in self.tables:
            at, unit = units.assign(rows)
            is_wanted = np.isin(unit, numbers)
            rows = rows.where(at).where(is_wanted)
            cell = np.searchsorted(numbers, unit[is_wanted]) * self.classes + rows["reference"]
            for name, amounts in rows.amounts.items():
                total = sum_by(cell, amounts, len(numbers) * self.classes)
                is_unknown = MEASURE[measure].of_whole_images and not units.hold_whole_images
                total = total * np.nan if is_unknown else total
                sums[measure, name] = total.reshape(len(numbers), self.classes)
        return sums
