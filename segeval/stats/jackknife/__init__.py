"""The delete-one-block jackknife, and its allowance for blocks that are alike.

Pixels are not independent, but large blocks nearly are. Frames of a video, touching squares and
images of one site are not, so their leave-one-out values are put in a sequence, and the variance is
raised where neighbours agree. `docs/intervals.md` has the method.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from segeval.arrays import Column, Floats
from segeval.errors import InputError, check_choice
from segeval.model.data import CountData
from segeval.model.layout import SUBSETS, UNIT_KEYS, Layout, Units
from segeval.model.table import Table
from segeval.notes import Note
from segeval.options.analysis import JackknifeBlock
from segeval.stats.formulas import Formulas, Tally, ratio
from segeval.stats.metrics import ScoredRows
from segeval.stats.proportions import NO_SPREAD, are_too_few, effective_number
from segeval.stats.sums import SpatialFormulas
from segeval.text import plural

FEWEST_BLOCKS = 10
WANTED_BLOCKS = 30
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
_CURVE_BITS = 16
_NUMBER = re.compile(r"(\d+)")


class Method(NamedTuple):
    """How intervals and tests were made. What does not apply is left empty.

    Attributes:
        block: The side of the jackknife's blocks, or the kind of unit that they are.
        groups: How many groups the blocks are parts of, if they are.
        margin_factor: The standard errors in a symmetric margin, in an estimate from a sample.
    """

    confidence: float = 0
    block: int | str = ""
    blocks: int = 0
    groups: int = 0
    interval: str = ""
    margin_factor: float = 0

    @property
    def facts(self) -> dict[str, float | str]:
        return {name: value for name, value in self._asdict().items() if value}

    def describe_blocks(self) -> str:
        in_groups = f" in {self.groups} groups" if self.groups else ""
        if isinstance(self.block, str):
            return plural(self.blocks, self.block) + in_groups
        return f"{plural(self.blocks, 'block')} of {self.block:,} pixels{in_groups}"


@dataclass(frozen=True)
class Blocks:
    """The units that are left out in turn, and how many of them have scored pixels.

    Attributes:
        are_independent: Whether the user said so, by choosing them or by giving groups.
        groups: How many groups have scored pixels, if these blocks are parts of them.
    """

    units: Units
    number: int
    are_independent: bool
    groups: int
    keep_images_whole: bool = False

    @classmethod
    def choose(cls, data: CountData, block: JackknifeBlock | None = None) -> Blocks:
        """Take the user's blocks, or groups, images or tiles, if enough of them are scored."""
        if isinstance(block, str):
            check_choice("block", block, "image", *SUBSETS)
        layout, places = data.layout, ScoredRows.of(data).rows.summed(*UNIT_KEYS)
        groups = len(np.unique(layout.units("group").of(places))) if layout.groups else 0

        def blocks(kind: JackknifeBlock) -> Blocks:
            units = layout.units(kind) if isinstance(kind, str) else layout.units("tile", kind)
            units = units.apart(places)
            number = len(np.unique(units.of(places)))  # no zone is a block too
            is_given = block is not None or kind == "group"
            in_groups = 0 if kind in SUBSETS else groups
            return cls(units, number, is_given, in_groups, data.is_averaged or layout.has_volumes)

        if block is not None:
            if data.is_averaged and block not in ("image", "group"):
                raise InputError(
                    f"--block {block} cuts images apart, and these scores are means over whole "
                    "images. Drop it, or give --average pixels."
                )
            return blocks(block)
        if groups >= FEWEST_BLOCKS:
            return blocks("group")
        chosen = blocks("image")
        # How a raster was cut into files must not bear on its intervals.
        few_rasters = len(layout.images) < FEWEST_BLOCKS
        if (few_rasters or chosen.number < FEWEST_BLOCKS) and layout.tile and not data.is_averaged:
            chosen = blocks(layout.tile)
            while (larger := blocks(2 * chosen.units.side)).number >= WANTED_BLOCKS:
                chosen = larger
        return chosen

    @property
    def enough(self) -> bool:
        return self.number >= FEWEST_BLOCKS

    @property
    def splits_groups(self) -> bool:
        """Whether there are intervals, whose blocks are parts of groups that the user named."""
        return self.enough and 1 < self.groups < self.number

    @property
    def rests_on_few_groups(self) -> bool:
        return self.splits_groups and not self.are_independent

    @property
    def method(self) -> Method:
        groups = self.groups if self.splits_groups else 0
        return Method(block=self.units.extent or self.units.by, blocks=self.number, groups=groups)

    def notes(self) -> list[Note]:
        blocks = self.method.describe_blocks()
        if self.rests_on_few_groups:
            text = (
                f"There are fewer than {FEWEST_BLOCKS} groups, so the intervals and tests rest on "
                f"{blocks}. They are widened where the groups differ, but so few groups say "
                "little about others."
            )
            remedy = (
                f"If only these groups matter, give --block {self.units.extent or self.units.by}."
            )
            return [Note("few groups", text, remedy)]
        if self.splits_groups:
            text = "If the images of a group are alike, these intervals are too narrow."
            return [Note("alike within groups", text, "Without --block, they allow for that.")]
        if self.enough and self.units.owners:
            text = (
                "For the intervals, ground that lies in several zones counts in the smallest only."
            )
            return [Note("overlapping blocks", text)]
        images = len(self.units.layout.images)
        is_cut = self.units.extent and 1 < images < FEWEST_BLOCKS and not self.are_independent
        if self.enough and is_cut:
            text = (
                f"The intervals and tests rest on {blocks}, cut from only {images:,} images. So "
                "they hold for these images, and say little about others."
            )
            return [Note("few images", text)]
        if self.enough:
            return []
        remedy = "A smaller --tile or --block" if self.units.layout.tile else "--tile N"
        text = f"An interval needs at least {FEWEST_BLOCKS} blocks, and this job has {blocks}."
        remedy = (
            "" if self.units.by in SUBSETS or self.keep_images_whole else f"{remedy} gives more."
        )
        if self.units.by == "group":
            remedy = "Leave out --block, and it will rest on the images in them."
        return [Note("few blocks", text, remedy)]


def leave_one_out(scored: ScoredRows, blocks: Units) -> tuple[SpatialFormulas, Formulas]:
    """The metrics of each block, and the pooled ones without each block in turn."""
    by_block, numbers = scored.occupied(blocks.of(scored.rows) + 1)
    own = by_block.tally(exchange=False)
    hits, reference, predicted, _ = (amounts.sum(axis=0) - amounts for amounts in own)

    pairs = by_block.confusions()
    _, pair = np.unique(pairs.low * scored.size + pairs.high, return_inverse=True)
    up, down = (np.bincount(pair, amount)[pair] for amount in (pairs.up, pairs.down))
    lost = np.minimum(up, down) - np.minimum(up - pairs.up, down - pairs.down)
    exchanged = scored.whole().tally.exchanged - by_block.for_both(pairs, lost)
    sums = scored.sums(blocks, numbers - 1)
    # The other blocks are scaled up to stand for all, since numbers of objects are totals.
    scale = len(numbers) / max(len(numbers) - 1, 1)
    rest = {name: (each.sum(axis=0) - each) * scale for name, each in sums.items()}
    without = scored.formulas(Tally(hits, reference, predicted, exchanged), rest, pooled=True)
    return scored.formulas(own, sums, pooled=False), without


def _sum_of_products(first: Floats, second: Floats) -> Floats:
    """Along the first axis. NumPy's `sum` is several times as slow if the other axis is short."""
    return np.asarray(np.einsum("i...,i...->...", first, second))


class BlockVariance(NamedTuple):
    """The jackknife variance of some replicates, and how many blocks it effectively comes from.

    Where a few blocks hold most of the variance, it is itself known poorly, and t needs fewer
    degrees of freedom than the blocks less one.

    Attributes:
        most_freedom: The degrees of freedom that are left where blocks are alike.
        too_alike: Whether they are so alike that they count as fewer than five. Then the
            variance is too low to quote.
    """

    variance: Floats
    effective_blocks: Floats
    blocks: Column | int
    most_freedom: Floats | float = np.inf
    too_alike: Column | bool = False

    @classmethod
    def of(cls, replicates: Floats) -> BlockVariance:
        """The variance is NaN below ten blocks, or if any replicate is undefined."""
        moved = replicates - replicates[0]
        squares = (moved - moved.mean(axis=0)) ** 2
        return cls.of_squares(squares.sum(axis=0), _sum_of_products(squares, squares), len(moved))

    @classmethod
    def of_squares(cls, squares: Floats, fourths: Floats, blocks: Column | int) -> BlockVariance:
        """From the sums of the replicates' squared deviations, and of their squares in turn."""
        variance = np.where(blocks >= FEWEST_BLOCKS, blocks - 1, np.nan) * (squares / blocks)
        effective = ratio(squares**2, fourths)
        return cls(variance, np.where(np.isnan(effective), blocks, effective), blocks)

    @classmethod
    def stacked(cls, parts: Sequence[BlockVariance]) -> BlockVariance:
        """These variances of the same columns, along a new first axis."""
        shape = parts[0].variance.shape
        fields: list[Any] = [
            np.array([np.full(shape, own) for own in same]) for same in zip(*parts, strict=True)
        ]
        return cls(*fields)

    def of_columns(self, columns: slice | int) -> BlockVariance:
        parts: list[Any] = [
            own[..., columns] if isinstance(own, np.ndarray) else own for own in self
        ]
        return BlockVariance(*parts)

    @property
    def se(self) -> Floats:
        return np.sqrt(self.variance)

    @property
    def freedom(self) -> Floats:
        """Satterthwaite's degrees of freedom, from the replicates' kurtosis."""
        excess = np.maximum(1 / self.effective_blocks - 1 / self.blocks, 1e-12)
        return self._limited(2 / excess)

    @property
    def cautious_freedom(self) -> Floats:
        """Fewer, for what is not transformed and may be skewed, as a difference is."""
        return self._limited(self.effective_blocks)

    @property
    def wald_freedom(self) -> Floats:
        """The blocks less one, unless they are alike."""
        return np.asarray(np.maximum(np.minimum(self.blocks - 1, self.most_freedom), 1))

    def _limited(self, freedom: Floats) -> Floats:
        return np.asarray(np.minimum(np.maximum(freedom, 1), self.wald_freedom))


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
        summed = _sum_of_products(deviations, deviations)
        total = np.where(summed > NO_SPREAD**2, summed, np.inf)  # rounding is no evidence
        correlation = _sum_of_products(deviations[1:], deviations[:-1]) / total
        # The squares of normal values have a third of their number as their effective number.
        taking_part = np.minimum(
            3 * effective_number(summed, _sum_of_products(squares, squares)), size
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
        elif (on_the_ground := _images_by_place(layout, numbers)) is not None:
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
        moved -= means[self.groups] if len(means) > 1 else means
        return moved, means

    @cached_property
    def _cosines(self) -> Floats:
        size = len(self.order)
        waves = 1 + np.arange(np.clip(size // _BLOCKS_PER_COSINE, _FEWEST_COSINES, _MOST_COSINES))
        angles = np.pi * np.outer(waves, np.arange(size) + 0.5) / size
        return np.asarray(np.sqrt(2 / size) * np.cos(angles))

    def _along_sequence(self, plain: BlockVariance, deviations: Floats) -> BlockVariance:
        """The slowest cosines of a sequence vary nearly as its mean does (Müller 2007)."""
        size, likeness = len(deviations), Likeness.of(deviations)
        total = _sum_of_products(deviations, deviations)
        powers = np.cumsum((self._cosines @ deviations) ** 2, axis=0)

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
        drifts = powers[-1] / len(powers) > _MOST_SLOW_POWER * total / (size - 1) + NO_SPREAD**2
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


def by_name(layout: Layout, images: Column) -> Column:
    """The order of these images by name, with frame2 before frame10.

    Unnamed images keep the order in which they were added. Where names repeat, as when the counts
    of two videos were added, each round of them follows the one before.
    """
    names = [name for own in layout.images for name, _ in own.files or [(own.name, None)]]
    seen: dict[str | None, int] = {}
    rounds = []
    for name in names:
        seen[name] = seen.get(name, 0) + 1
        rounds.append(seen[name])
    keys = [_with_numbers(names[image] or "") for image in images.tolist()]
    order = np.array(sorted(range(len(keys)), key=keys.__getitem__), np.int64)
    return order[np.argsort(np.array(rounds)[images[order]], kind="stable")]


def _with_numbers(name: str) -> tuple[str | int, ...]:
    parts = _NUMBER.split(name)
    parts[1::2] = map(int, parts[1::2])
    return tuple(parts)


def tiles_by_place(units: Units, tiles: Column) -> Column:
    """The order of these tiles: raster by raster, and in each along a Hilbert curve."""
    raster, row, col = units.tiles(tiles)
    bits = int(max(np.ptp(row), np.ptp(col)) + 1).bit_length()  # enough to tell the tiles apart
    return np.lexsort((_along_hilbert_curve(col + 0.5, row + 0.5, 0.5, bits), raster))


def _images_by_place(layout: Layout, images: Column) -> Column | None:
    """The order of these images along a Hilbert curve, if most touch the next on the ground."""
    grids = [layout.images[raster].grid for raster in layout.raster_of[images]]
    if not all(grid.crs for grid in grids) or len(set(grids)) < len(grids):
        return None
    bounds = np.array([grid.bounds for grid in grids])
    centres, sizes = (bounds[:, 2:] + bounds[:, :2]) / 2, bounds[:, 2:] - bounds[:, :2]
    _, crs = np.unique([str(grid.crs) for grid in grids], return_inverse=True)
    x, y = centres.T
    order = np.lexsort((_along_hilbert_curve(x, -y, sizes.min() / 2, _CURVE_BITS), crs))
    centres, sizes = centres[order], sizes[order]
    touch = np.abs(np.diff(centres, axis=0)) <= 1.01 * (sizes[1:] + sizes[:-1]) / 2
    return order if touch.all(axis=1).mean() > 0.5 else None


def _along_hilbert_curve(x: Floats, y: Floats, margin: float, bits: int) -> Column:
    """How far along a curve each point lies, which fills the square around them without a jump.

    The curve has 2 to the power of `bits` steps across that square.
    """
    side = max(np.ptp(x), np.ptp(y)) + 2 * margin
    col, row = (((own - own.min() + margin) / side * 2**bits).astype(int) for own in (x, y))
    distance: Column = np.zeros_like(col)
    for bit in reversed(range(bits)):
        right, lower = (col >> bit) & 1, (row >> bit) & 1
        distance = 4 * distance + ((3 * right) ^ lower)
        # In the two upper quarters the curve is mirrored, along one diagonal or the other.
        mirrored = np.where(right, [~row, ~col], [row, col])
        col, row = np.where(lower, [col, row], mirrored)
    return distance
