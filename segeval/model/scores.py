"""`segeval.ScoreCounts`, and the histograms in it, from which precision-recall curves follow."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from segeval.arrays import Column, Floats
from segeval.errors import InputError
from segeval.model.growing import extended, extended_by_new, sum_notes
from segeval.model.layout import Layout
from segeval.model.legend import Legend, merge_legends
from segeval.model.markers import missing_notes
from segeval.model.provenance import Run
from segeval.model.table import Table, concat
from segeval.notes import Note, as_texts
from segeval.text import listing, plural

# The scale of scores is one of these, or the name of an integer type.
FLOAT_SCALES = ("probability", "logit")
SIGNED_SCALES = ("int8", "int16")  # shifted, so that no bin is negative

INTEGER_BINS = 2**16
FLOAT_BINS = 2**18  # a quarter as many err by 1e-4 on calibrated scores
LOGIT_SPAN = 40.0
# A probability's bin is the leading bits of its odds as a float64: 2,048 bins for each doubling,
# from 2⁻⁶⁴ to 2⁶⁴. That is a logit scale of ±44, with no logarithm to round or to wait for.
ODDS_SHIFT = 41
ODDS_FIRST_BIN = (1023 - 64) << 11


def lower_edges(bins: Column, scale: str) -> Floats:
    """The least score that falls in each bin."""
    if scale == "probability":
        odds = ((bins.astype(np.int64) + ODDS_FIRST_BIN) << ODDS_SHIFT).view(np.float64)
        return np.where(bins == 0, 0.0, odds / (1 + odds))
    if scale == "logit":
        return np.where(bins == 0, -np.inf, (bins / FLOAT_BINS * 2 - 1) * LOGIT_SPAN)
    return bins.astype(np.float64) - (INTEGER_BINS // 2 if scale in SIGNED_SCALES else 0)


@dataclass(frozen=True, eq=False)
class ScoreData:
    """What `ScoreCounts` holds: for each class and bin, the positive and the negative pixels.

    Attributes:
        pooled: The histograms of all pixels together.
        unit_parts: The same for each unit, with the layout that each was counted in.
        unit_step: How many times as wide the units' bins are.
    """

    name: str
    classes: tuple[int, ...]
    legend: Legend
    pixels: dict[str, int]
    notes: Sequence[Note]
    scale: str
    pooled: Table
    unit_parts: Sequence[tuple[Table, Layout]]
    unit_step: int
    layout: Layout
    runs: Sequence[Run] = ()

    @cached_property
    def by_unit(self) -> Table:
        if len(self.unit_parts) == 1:
            return self.unit_parts[0][0]
        rows = self.layout.gather(self.unit_parts)
        return rows.with_keys(bin=rows["bin"] // self.unit_step * self.unit_step).summed()

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(map(self.legend.name, self.classes))

    @property
    def all_notes(self) -> list[Note]:
        return [*self.notes, *missing_notes(self.pixels, of_scores=True)]

    def under(self, legend: Legend, *, renamed: bool = False) -> ScoreData:
        """These scores beside counts with this legend, whose excluded classes enter no mean."""
        excluded = self.legend.exclude_from_mean | legend.exclude_from_mean
        names = {**self.legend.names, **(legend.names if renamed else {})}
        return replace(self, legend=replace(self.legend, names=names, exclude_from_mean=excluded))

    def __add__(self, other: ScoreData) -> ScoreData:
        if self.scale != other.scale:
            raise InputError(
                f"Cannot add {self.scale} scores and {other.scale} scores. Count both from scores "
                "of the same type."
            )
        if self.classes != other.classes:
            raise InputError(
                f"Cannot add scores for classes {listing(self.classes)} and scores for classes "
                f"{listing(other.classes)}. Count both with the same positive= or classes=."
            )
        layout = self.layout.joined(other.layout)
        step = max(self.unit_step, other.unit_step)
        accounted = max(self.pixels, other.pixels, key=len)  # one may have had a mask
        return ScoreData(
            self.name,
            self.classes,
            merge_legends(self.legend, other.legend, {*self.classes, *self.legend.names}),
            {key: self.pixels.get(key, 0) + other.pixels.get(key, 0) for key in accounted},
            sum_notes(self.notes, other.notes),
            self.scale,
            concat([self.pooled, other.pooled]).summed(),
            extended(self.unit_parts, other.unit_parts),
            step,
            layout,
            extended_by_new(self.runs, other.runs),
        )


@dataclass(frozen=True, repr=False)
class ScoreCounts:
    """How many pixels of each class, and of all others, got each score.

    Made by `segeval.count_scores` or `segeval.load`, and read by `segeval.precision_recall`.
    Two of them add up with ``+``.
    """

    _data: ScoreData

    @property
    def name(self) -> str:
        """What the scores are called."""
        return self._data.name

    @property
    def classes(self) -> tuple[int, ...]:
        """The codes of the classes that have scores, ascending."""
        return self._data.classes

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each class."""
        return self._data.names

    @property
    def legend(self) -> Legend:
        """The classes' names and colours."""
        return self._data.legend

    @property
    def tile(self) -> int | None:
        """The side of a tile in pixels, or None if the images were not cut into tiles."""
        return self._data.layout.tile

    @property
    def pixels(self) -> dict[str, int]:
        """The reference's pixels: the total, those scored, and those left out by reason."""
        return dict(self._data.pixels)

    @property
    def notes(self) -> tuple[str, ...]:
        """The warnings about the inputs."""
        return as_texts(self._data.all_notes)

    def __add__(self, other: ScoreCounts) -> ScoreCounts:
        if not isinstance(other, ScoreCounts):
            return NotImplemented
        return ScoreCounts(self._data + other._data)

    def __radd__(self, other: Literal[0]) -> ScoreCounts:
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __repr__(self) -> str:
        return (
            f"<segeval.ScoreCounts of {self.name}: {plural(len(self.classes), 'class')}, "
            f"{plural(self.pixels['scored'], 'scored pixel')}>"
        )


def score_data_of(scores: ScoreCounts) -> ScoreData:
    """What a user's score counts hold. Raise if they are something else."""
    if not isinstance(scores, ScoreCounts):
        kind = type(scores).__name__
        raise InputError(f"Expected the ScoreCounts from count_scores, not {kind}.")
    return scores._data  # noqa: SLF001
