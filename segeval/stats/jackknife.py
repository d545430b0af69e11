"""The delete-one-block jackknife. Pixels are not independent, but large blocks nearly are."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from segeval.arrays import Column, Floats
from segeval.model.data import CountData
from segeval.model.layout import SUBSETS, UNIT_KEYS, Units
from segeval.notes import Note
from segeval.options.analysis import JackknifeBlock
from segeval.stats.formulas import Formulas, Tally, ratio
from segeval.stats.spatial import SpatialFormulas
from segeval.stats.tallies import ScoredRows
from segeval.text import plural

FEWEST_BLOCKS = 10
WANTED_BLOCKS = 30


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

    @classmethod
    def choose(cls, data: CountData, block: JackknifeBlock | None = None) -> Blocks:
        """Take the user's blocks, or groups, images or tiles, if enough of them are scored."""
        layout, places = data.layout, ScoredRows.of(data).rows.summed(*UNIT_KEYS)
        groups = len(np.unique(layout.units("group").of(places))) if layout.groups else 0

        def blocks(kind: JackknifeBlock) -> Blocks:
            units = layout.units(kind) if isinstance(kind, str) else layout.units("tile", kind)
            units = units.apart(places)
            number = len(np.unique(units.of(places)))  # no zone is a block too
            is_given = block is not None or kind == "group"
            return cls(units, number, is_given, 0 if kind in SUBSETS else groups)

        if block is not None:
            return blocks(block)
        if groups >= FEWEST_BLOCKS:
            return blocks("group")
        chosen = blocks("image")
        # How a raster was cut into files must not bear on its intervals.
        few_rasters = len(layout.images) < FEWEST_BLOCKS
        if (few_rasters or chosen.number < FEWEST_BLOCKS) and layout.tile:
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
                f"Groups are the blocks only if there are {FEWEST_BLOCKS}, so the intervals and "
                f"tests rest on {blocks}. They are widened where the groups differ, but so few "
                "say little about other groups."
            )
            remedy = f"For these very groups, give --block {self.units.extent or self.units.by}."
            return [Note("few groups", text, remedy)]
        if self.splits_groups:
            text = "If the images of a group are alike, these intervals are too narrow."
            return [Note("alike within groups", text, "Without --block, they allow for that.")]
        if self.enough and self.units.owners:
            text = "Blocks cannot overlap, so ground that zones share is in the smallest one's."
            return [Note("overlapping blocks", text)]
        if self.enough:
            return []
        remedy = "A smaller --tile or --block" if self.units.layout.tile else "--tile N"
        text = f"An interval takes {FEWEST_BLOCKS} blocks, and these counts have {blocks}."
        remedy = "" if self.units.by in SUBSETS else f"{remedy} gives more."
        if self.units.by == "group":
            remedy = "Without --block, it rests on the images in them."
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
    sums = scored.spatial.by_unit(blocks, numbers - 1)
    # The other blocks are scaled up to stand for all, since numbers of objects are totals.
    scale = len(numbers) / max(len(numbers) - 1, 1)
    rest = {name: (each.sum(axis=0) - each) * scale for name, each in sums.items()}
    without = scored.formulas(Tally(hits, reference, predicted, exchanged), rest, pooled=True)
    return scored.formulas(own, sums, pooled=False), without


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
        return cls.of_squares(squares.sum(axis=0), (squares**2).sum(axis=0), len(replicates))

    @classmethod
    def of_squares(cls, squares: Floats, fourths: Floats, blocks: Column | int) -> BlockVariance:
        """From the sums of the replicates' squared deviations, and of their squares in turn."""
        variance = np.where(blocks >= FEWEST_BLOCKS, blocks - 1, np.nan) * (squares / blocks)
        effective = ratio(squares**2, fourths)
        return cls(variance, np.where(np.isnan(effective), blocks, effective), blocks)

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
        return np.asarray(np.clip(freedom, 1, self.wald_freedom))
