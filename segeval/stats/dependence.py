"""Allowing for blocks that are alike: frames of a video, touching squares, images of one site.

The jackknife takes its blocks as independent. Here their leave-one-out values are put in a
sequence, and the variance is raised where neighbours agree. `docs/intervals.md` has the method.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from segeval.arrays import Column, Floats
from segeval.model.layout import Units
from segeval.model.table import Table
from segeval.stats.formulas import ratio
from segeval.stats.jackknife import Blocks, BlockVariance
from segeval.stats.neighbours import by_name, images_by_place, tiles_by_place
from segeval.stats.proportions import NO_SPREAD, are_too_few, effective_number

Kind = Literal["serial", "halves", "touching"]

# How many standard errors of correlation make an interval wider. That of whole blocks is too
# weak to be seen, so where they touch and have no halves, any is enough.
_SUSPECT: dict[Kind, float] = {"serial": 1.645, "halves": 1.5, "touching": 0}
# Few images seldom reach that, so their threshold falls as far as the cost in width allows.
_SHORT, _LONG, _SUSPECT_IF_SHORT = 20, 30, 1.35
_PLAIN = 2.33  # which independent images reach once in a hundred times
# Eight cosines cost little width, and see likeness that reaches further than the next block.
_FEWEST_COSINES, _MOST_COSINES = 3, 8
_BLOCKS_PER_COSINE = 4
_MOST_SLOW_POWER = 2.25  # independent values exceed it in eight cosines once in fifty times


class Likeness(NamedTuple):
    """How alike the neighbours in a sequence are.

    Attributes:
        correlation: That of each value with the next.
        evidence: How many standard errors it lies above that of independent values.
        taking_part: The number of blocks, which is less if only a few of them bear on the score.
        worth: What one value counts for, as a share of an independent one.
    """

    correlation: Floats
    evidence: Floats
    taking_part: Floats
    worth: Floats

    @classmethod
    def of(cls, deviations: Floats) -> Likeness:
        size, squares = len(deviations), deviations**2
        total = squares.sum(axis=0)
        total = np.where(total > NO_SPREAD**2, total, np.inf)  # rounding is no evidence
        correlation = (deviations[1:] * deviations[:-1]).sum(axis=0) / total
        # The squares of normal values have a third of their number as their effective number.
        taking_part = np.minimum(
            3 * effective_number(squares.sum(axis=0), (squares**2).sum(axis=0)), size
        )
        unbiased = np.clip((size * correlation + 1) / (size - 4), 0, 1)
        evidence = np.where(total < np.inf, (correlation + 1 / size) * np.sqrt(size), 0)
        return cls(correlation, evidence, taking_part, (1 - unbiased) / (1 + unbiased))

    @property
    def is_plain(self) -> Column:
        return np.asarray(self.evidence > _PLAIN)


@dataclass(frozen=True)
class Dependence:
    """Which blocks may be alike.

    Attributes:
        parts: The blocks or, where the tiles allow, squares of half their side.
        order: The positions of the scored parts, such that neighbours follow each other.
        groups: The group of each in that order, counted from 0. Without groups all are 0.
    """

    kind: Kind
    parts: Units
    order: Column
    groups: Column

    @classmethod
    def of(cls, blocks: Blocks, places: Table) -> Dependence:
        """`places` are the scored rows."""
        parts, layout = blocks.units, blocks.units.layout
        has_halves = parts.by == "tile" and parts.side != layout.tile
        if has_halves:
            parts = layout.units("tile", parts.side // 2)
        numbers, first_row = np.unique(parts.of(places), return_index=True)
        kind: Kind = "halves" if has_halves else "touching"
        if parts.by == "tile":
            order = tiles_by_place(parts, numbers)
        elif (on_the_ground := images_by_place(layout, numbers)) is not None:
            order = on_the_ground
        else:
            kind, order = "serial", by_name(layout, numbers)
        groups = np.zeros_like(order)
        if layout.groups:
            names = np.array(layout.groups)[layout.group_of[places["image"][first_row]]]
            _, groups = np.unique(names, return_inverse=True)
        order = order[np.argsort(groups[order], kind="stable")]
        return cls(kind, parts, order, groups[order])

    def likeness(self, values: Floats) -> Likeness:
        """Of a value for each part, along the first axis."""
        return Likeness.of(self._split(values)[0])

    def widened(self, plain: BlockVariance, replicates: Floats) -> BlockVariance:
        """The jackknife's variance, raised for the likeness in the replicates of the parts."""
        within, group_means = self._split(replicates)
        spread = self._along_sequence(plain, within)
        return self._between_groups(spread, group_means) if len(group_means) > 1 else spread

    def _split(self, values: Floats) -> tuple[Floats, Floats]:
        """Each value less its group's mean, in sequence; and those means."""
        moved = values[self.order] - values[0]
        ends = np.cumsum(np.bincount(self.groups))[:-1]
        means = np.array([own.mean(axis=0) for own in np.split(moved, ends)])
        return moved - means[self.groups], means

    def _along_sequence(self, plain: BlockVariance, deviations: Floats) -> BlockVariance:
        """The slowest cosines of a sequence vary nearly as its mean does (Müller 2007)."""
        size, likeness = len(deviations), Likeness.of(deviations)
        total = (deviations**2).sum(axis=0)
        waves = np.arange(
            1, 1 + np.clip(size // _BLOCKS_PER_COSINE, _FEWEST_COSINES, _MOST_COSINES)
        )
        cosines = np.sqrt(2 / size) * np.cos(np.pi * np.outer(waves, np.arange(size) + 0.5) / size)
        powers = np.cumsum((cosines @ deviations) ** 2, axis=0)

        # Fewer cosines are slow enough where neighbours are more alike. On the ground, that is
        # so in two directions. Nor may the cosines hold much of all the variance.
        independent = likeness.taking_part * likeness.worth ** (1 if self.kind == "serial" else 2)
        slow = (powers <= total / _BLOCKS_PER_COSINE).sum(axis=0)
        used = np.fmin(slow, independent // _BLOCKS_PER_COSINE).astype(int)
        used = np.maximum(used, _FEWEST_COSINES)
        too_alike = likeness.is_plain & are_too_few(independent) & (self.kind == "serial")

        by_cosines = np.take_along_axis(powers, used[None] - 1, axis=0)[0] / used
        # Slow cosines miss a class that is in one short stretch, whose values add up to 0 there.
        by_neighbours = total / (size - 1) * (1 + likeness.correlation) / (1 - likeness.correlation)
        variance = np.maximum(by_cosines, by_neighbours) * (size - 1) ** 2 / size
        drifts = powers[-1] / len(waves) > _MOST_SLOW_POWER * total / (size - 1) + NO_SPREAD**2
        are_alike = self._are_alike(likeness.evidence, drifts)
        return plain._replace(
            variance=np.maximum(plain.variance, np.where(are_alike, variance, 0)),
            most_freedom=np.where(are_alike, used, np.inf),
            too_alike=too_alike,
        )

    def _are_alike(self, evidence: Floats, drifts: Column) -> Column:
        size, suspect = len(self.order), _SUSPECT[self.kind]
        if self.kind != "serial":
            return np.asarray((evidence > suspect) | drifts)
        threshold = np.interp(size, (_SHORT, _LONG), (_SUSPECT_IF_SHORT, suspect))
        # The few cosines of a short sequence too often show a drift by chance.
        return np.asarray((evidence > threshold) | (drifts & (size >= _SHORT)))

    def _between_groups(self, spread: BlockVariance, means: Floats) -> BlockVariance:
        """Add what a few groups differ by, beyond what their blocks account for."""
        sizes = np.bincount(self.groups)
        shares = sizes / sizes.sum()
        squares = (means - shares @ means) ** 2
        variance = (sizes.sum() - 1) ** 2 * (shares**2 / (1 - shares)) @ squares
        excess = np.maximum(variance - spread.variance, 0)
        # The more of the variance is theirs, the more their number counts.
        freedom = max(1 / (shares**2).sum() - 1, 1) * ratio(variance, excess)
        return spread._replace(
            variance=spread.variance + excess, most_freedom=np.fmin(spread.most_freedom, freedom)
        )
