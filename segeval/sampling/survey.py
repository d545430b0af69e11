"""A stratified sample, and what each of its units stands for."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from segeval.arrays import Column, Floats
from segeval.errors import InputError
from segeval.model.legend import Legend
from segeval.model.table import Table, concat, sum_by
from segeval.stats.formulas import ratio, ratio_or_zero
from segeval.stats.jackknife import FEWEST_BLOCKS
from segeval.stats.student import t_quantile
from segeval.text import listing


@dataclass(frozen=True)
class Strata:
    """Each stratum's name, its sampling units, and its hectares if they are known.

    Attributes:
        by_area: Whether the metrics weigh ground area, and not sampling units.
        units: The sampling units, if `population` counts something else.
        is_census: For each stratum, whether every pixel of it was labelled.
        is_estimated: Whether the sizes are only the sums of the points' weights.
    """

    names: Sequence[str]
    population: Floats
    hectares: Floats | None = None
    by_area: bool = False
    are_map_classes: bool = False
    units: Floats | None = None
    is_estimated: bool = False
    is_census: Column | bool = False

    @property
    def sampling_units(self) -> Floats:
        return self.population if self.units is None else self.units


class SamplingUnits(NamedTuple):
    """What was drawn: plots, or single points, of which those that are `alike` are listed once.

    Attributes:
        of_cell: The unit that each cell's points belong to.
        points: How many points each cell gives its unit.
        slot: Each unit's stratum, counted on through all the regions.
        regions: The shape of their axis, if there is one.
    """

    stratum: Column
    alike: Column
    of_cell: Column
    points: Column
    slot: Column
    regions: tuple[int, ...] = ()

    def totals(self, by_point: Floats) -> Floats:
        """Each unit's sum of a value that each point of a cell has."""
        return np.asarray(np.bincount(self.of_cell, by_point * self.points, len(self.alike)), float)

    def by_stratum(self, by_unit: Floats, strata: int) -> Floats:
        sums = np.bincount(self.slot, self.alike * by_unit, math.prod(self.regions) * strata)
        return np.asarray(sums, float).reshape(*self.regions, strata)


@dataclass(frozen=True)
class Survey:
    """Sample points by stratum, reference class and predicted class, in the column `count`.

    If the cells have the key `plot`, the points of each plot were drawn together. Several
    `regions` may lie side by side, each with the whole sample in cells of its own. Results then
    have them as a first axis.

    Attributes:
        pixel_hectares: The ground area of each cell's pixels, if pixels had equal chances.
        also_mapped: Pairs of a class and a stratum in which a scan of the map found it.
        extent: What a point of each cell stands for, as a share of its stratum's N_h / n_h.
        inside: The cells in the region that is estimated. The others count, as zeros.
        strata_shares: At most how much of each stratum lies in that region.
        scanned: The positions of the classes that a scan of the map found in that region, counted
            on through all the regions.
        not_classes: Those of the legend's entries that are nodata, or that no label keeps.
    """

    cells: Table
    strata: Strata
    classes: tuple[int, ...]
    legend: Legend
    fpc: bool = False
    pixel_hectares: Floats | None = None
    also_mapped: Sequence[tuple[int, int]] = ()
    extent: Floats | None = None
    inside: Column | None = None
    strata_shares: Floats | None = None
    scanned: Sequence[int] = ()
    not_classes: Sequence[int] = ()
    regions: tuple[int, ...] = ()

    @classmethod
    def side_by_side(cls, surveys: Sequence[Survey]) -> Survey:
        """Those of one sample of points `within` several regions."""
        first, size = surveys[0], len(surveys[0].classes)
        regions = np.repeat(np.arange(len(surveys)), [len(own.cells) for own in surveys])

        def joined(name: str) -> Any:
            parts = [getattr(own, name) for own in surveys]
            return None if parts[0] is None else np.concatenate(parts)

        return replace(
            first,
            cells=concat([own.cells for own in surveys]).with_keys(region=regions),
            pixel_hectares=joined("pixel_hectares"),
            extent=joined("extent"),
            inside=joined("inside"),
            strata_shares=joined("strata_shares").reshape(len(surveys), -1),
            scanned=[n * size + k for n, own in enumerate(surveys) for k in own.scanned],
            regions=(len(surveys),),
        )

    def slots(self, positions: Column | int, size: int) -> Column:
        """Each cell's position among `size`, counted on through all the regions."""
        region = self.cells["region"] if self.regions else np.zeros(len(self.cells), np.int64)
        return region * size + positions

    def sums(self, positions: Column | int, amounts: Column, size: int) -> Column:
        """The cells' amounts by region and position."""
        sums = sum_by(self.slots(positions, size), amounts, math.prod(self.regions) * size)
        return sums.reshape(*self.regions, size)

    @property
    def has_plots(self) -> bool:
        return "plot" in self.cells.keys

    @cached_property
    def has_enough_plots(self) -> bool:
        """Whether the plots can show how they vary, as blocks do. A census does not vary."""
        if (
            not self.has_plots
            or (self.sampled == 1).any()
            or not self.correction[self.sampled > 0].any()
        ):
            return False
        return len(np.unique(self.cells["plot"][self.is_inside])) >= FEWEST_BLOCKS

    @cached_property
    def strata_are_its_classes(self) -> Column:
        """Whether the strata are the classes of this map, and not only of the first."""
        differ = (self.cells["predicted"] != self.cells["stratum"]) & self.is_inside
        return np.asarray(self.strata.are_map_classes & ~self.sums(0, differ, 1)[..., 0])

    @cached_property
    def is_inside(self) -> Column:
        return np.ones(len(self.cells), bool) if self.inside is None else self.inside

    @cached_property
    def units(self) -> SamplingUnits:
        stratum, count = self.cells["stratum"], self.cells["count"]
        if not self.has_plots:
            cells, slot = np.arange(len(count)), self.slots(stratum, len(self.strata.names))
            return SamplingUnits(stratum, count, cells, np.ones(len(count)), slot, self.regions)
        _, firsts, plot = np.unique(self.cells["plot"], return_index=True, return_inverse=True)
        alike = np.ones(len(firsts), np.int64)
        return SamplingUnits(stratum[firsts], alike, plot, count, stratum[firsts])

    def quantile(self, confidence: float) -> float:
        """The normal one for points. Plots may be few, so they get Student's."""
        if not self.has_plots:
            return NormalDist().inv_cdf((1 + confidence) / 2)
        return float(t_quantile(confidence, self.freedom))

    @cached_property
    def freedom(self) -> int:
        """The units in the region, less their strata."""
        units = np.unique(self.units.of_cell[self.is_inside])
        return max(int(self.units.alike[units].sum()) - len(set(self.units.stratum[units])), 1)

    @cached_property
    def sampled(self) -> Floats:
        sampled = sum_by(self.units.stratum, self.units.alike, len(self.strata.names))
        sampled //= math.prod(self.regions)
        names, sizes = np.array(self.strata.names), self.strata.population
        if not (np.isfinite(sizes).all() and sizes.min() >= 0 and sizes.any()):
            raise InputError("Stratum sizes must not be negative, nor all 0.")
        if (unseen := (sampled == 0) & (sizes > 0)).any():
            raise InputError(
                f"Stratum {listing(names[unseen])} has no sample point with a label, so it cannot "
                "be estimated. Label points in it, leave it out with --ignore, or give --design "
                "simple if the sample is not stratified."
            )
        if (void := (sampled > 0) & (sizes == 0)).any():
            raise InputError(
                f"Stratum {listing(names[void])} has sample points but a size of 0. Check "
                "--strata-sizes."
            )
        if self.fpc and (over := sampled > self.strata.sampling_units).any():
            raise InputError(
                f"Stratum {listing(names[over])} has more points than its size. With --fpc, give "
                "--strata-sizes as the number of pixels or plots that could have been drawn."
            )
        return sampled.astype(np.float64)

    @cached_property
    def correction(self) -> Floats:
        """The finite population correction of each stratum, which is 0 if all of it was sampled."""
        shares = ratio_or_zero(self.sampled, self.strata.sampling_units)
        correction = 1 - shares if self.fpc else np.ones_like(shares)
        return np.where(self.strata.is_census, 0, correction)

    @cached_property
    def mapped(self) -> Column:
        """By class and stratum, whether the map is known to have that class there."""
        size, strata = len(self.classes), len(self.strata.names)
        pairs = self.cells["predicted"] * strata + self.cells["stratum"]
        mapped = self.sums(pairs, self.is_inside, size * strata).reshape(*self.regions, size, -1)
        mapped[..., *np.array(self.also_mapped, int).reshape(-1, 2).T] = True
        return mapped

    @cached_property
    def is_mapped(self) -> Column:
        """For each class, whether the map is known to have it in the region."""
        is_mapped = self.sums(self.cells["predicted"], self.is_inside, len(self.classes))
        is_mapped.flat[[slot for slot in self.scanned if slot >= 0]] = True
        return is_mapped

    @cached_property
    def is_present(self) -> Column:
        """For each class, whether the map or a label has it, and not only the legend."""
        labelled = self.sums(self.cells["reference"], self.is_inside, len(self.classes))
        return np.asarray(self.is_mapped | labelled)

    def within(self, inside: Column) -> Survey:
        """The same sample, for a region. Points outside it that weigh alike become one cell."""
        if self.has_plots:
            return replace(self, inside=inside)
        kind, firsts = self.kinds
        outside = sum_by(kind, self.cells["count"] * ~inside, len(firsts))
        kept = np.append(own := np.flatnonzero(inside), firsts[outside > 0])
        counts = np.append(self.cells["count"][own], outside[outside > 0])
        return replace(
            self,
            cells=Table(self.cells.where(kept).keys, {"count": counts}),
            inside=np.arange(len(kept)) < len(own),
            extent=None if self.extent is None else self.extent[kept],
            pixel_hectares=None if self.pixel_hectares is None else self.pixel_hectares[kept],
        )

    @cached_property
    def kinds(self) -> tuple[Column, Column]:
        """Each cell's number among the distinct strata and weights, and a cell of each number."""
        traits = self.cells["stratum"], self.extent, self.pixel_hectares
        rows = np.column_stack([own for own in traits if own is not None])
        _, firsts, kind = np.unique(rows, axis=0, return_index=True, return_inverse=True)
        return kind.ravel(), firsts

    def regrouped(self, group: Column, groups: tuple[int, ...], legend: Legend) -> Survey:
        """The same sample with groups as its classes. `group` has the position of each class's."""
        sides = {side: group[self.cells[side]] for side in ("reference", "predicted")}
        may_occur = ~np.isin(np.arange(len(group)), self.not_classes)
        return replace(
            self,
            cells=self.cells.with_keys(**sides),
            strata=replace(self.strata, are_map_classes=False),
            classes=groups,
            legend=legend,
            not_classes=np.setdiff1d(group, group[may_occur]).tolist(),
            scanned=[group[label] for label in self.scanned],
            also_mapped=[(group[label], stratum) for label, stratum in self.also_mapped],
        )

    def in_units(self) -> Weights:
        extent = np.ones(len(self.cells)) if self.extent is None else self.extent
        return Weights(self, self.strata.population, extent)

    def in_hectares(self) -> Weights | None:
        if self.strata.hectares is None:
            return None
        in_units = self.in_units()
        if self.pixel_hectares is None:
            return replace(in_units, sizes=self.strata.hectares)
        return replace(in_units, full_extent=in_units.full_extent * self.pixel_hectares)

    def matrix(self, amounts: Column) -> Column:
        size = len(self.classes)
        cell = self.cells["reference"] * size + self.cells["predicted"]
        return self.sums(cell, amounts, size * size).reshape(*self.regions, size, size)


@dataclass(frozen=True)
class Weights:
    """A point of stratum h stands for `sizes[h]` / n_h times its cell's `full_extent`."""

    survey: Survey
    sizes: Floats
    full_extent: Floats

    @property
    def strata(self) -> int:
        return len(self.survey.strata.names)

    def flat(self, by_stratum: Floats) -> Floats:
        """A value for each stratum of each region, to look up by a unit's `slot`."""
        return np.broadcast_to(by_stratum, (*self.survey.regions, self.strata)).ravel()

    @cached_property
    def extent(self) -> Floats:
        """What counts of it, which is nothing outside the region."""
        return self.full_extent * self.survey.is_inside

    @cached_property
    def unit_extent(self) -> Floats:
        """The mean full extent of a sampling unit in each stratum."""
        units = self.survey.units
        totals = units.by_stratum(units.totals(self.full_extent), self.strata)
        return ratio_or_zero(totals, self.survey.sampled)

    @cached_property
    def unseen_extent(self) -> Floats:
        """The extent of a unit that was not drawn. Half of one must fit into the region."""
        shares = 1 if self.survey.strata_shares is None else self.survey.strata_shares
        return self.unit_extent * np.minimum(2 * shares * self.survey.sampled, 1)

    def standard_error(self, by_point: Floats) -> Floats:
        """That of the estimated total of a value that each point of a cell has."""
        units = self.survey.units
        totals = units.totals(by_point)
        means = ratio(units.by_stratum(totals, self.strata), self.survey.sampled)
        squares = units.by_stratum((totals - means.ravel()[units.slot]) ** 2, self.strata)
        return np.asarray(np.sqrt((self.factors * squares).sum(axis=-1)))

    @cached_property
    def mass(self) -> Floats:
        """What each cell stands for in the population."""
        cells, per_unit = self.survey.cells, ratio(self.sizes, self.survey.sampled)
        slots = self.survey.slots(cells["stratum"], self.strata)
        return np.asarray(cells["count"] * self.flat(per_unit)[slots] * self.extent)

    @cached_property
    def factors(self) -> Floats:
        """N_h² f_h / (n_h (n_h − 1)), which turns a stratum's sum of squares into variance."""
        sampled, correction = self.survey.sampled, self.survey.correction
        factors = ratio(self.sizes**2 * correction, sampled * (sampled - 1))
        return np.where((sampled == 0) | (correction == 0), 0, factors)

    def as_shares(self) -> Weights:
        return replace(self, sizes=self.sizes / self.survey.sums(0, self.mass, 1))
