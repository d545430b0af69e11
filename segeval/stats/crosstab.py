"""One map's pooled pixels against the reference's, with what is needed to doubt their codes."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from segeval.arrays import Floats
from segeval.doubts import Headline, Reading
from segeval.model.data import CountData
from segeval.model.layout import Image
from segeval.model.legend import WHITES, Legend
from segeval.model.provenance import IN_MEMORY
from segeval.paths import shown
from segeval.stats.formulas import Formulas, Tally, in_mean, positions, ratio
from segeval.text import distinct

Label = int | str  # a code, or one of these three words
NODATA, IGNORED, OUTSIDE = "nodata", "ignored", "outside"

_OF_SCORES = {"channel_axis", "resize"}  # options that may imply an arg-max
_IMAGES_WITH_EVERY_CLASS = 50
_SCANS_THAT_SHOW_A_CODING = 5
_USUAL_PATCH = 100  # pixels. It is a guess, for counts whose rasters are gone.


class Side(NamedTuple):
    """The reference or a map, as messages speak of it.

    Attributes:
        map: Its name, if it is one of several maps, so that its flags must say which.
        is_recoded: Whether the user gave it a recoding or a threshold.
        is_argmax: Whether its codes are the positions of bands, and so start at 0.
    """

    file: str
    role: str
    map: str | None = None
    is_recoded: bool = False
    is_argmax: bool = False

    def flag(self, option: str, value: object) -> str:
        """What to type to give this side an option."""
        if self.map is None:
            return f"--{self.role}-{option} {value}"
        return f"--for {shlex.quote(self.map)} {option}={value}"


def are_few_scans(images: Sequence[Image]) -> bool:
    return bool(images[0].grid.depth) and len(images) < _SCANS_THAT_SHOW_A_CODING


@dataclass(frozen=True)
class Crosstab:
    """Pixels by the labels that occur, with the reference in rows. Codes are as before `binary`.

    Attributes:
        legend: The user's own. It has no names if none was given.
        stored_names: The names that came with the files.
        is_binary: Whether every code but 0 is scored as 1.
        images: How many there are.
        is_one_picture: Whether it is of a single image with no CRS, which shows few classes.
        is_of_dates: Whether the two sides are dates, and so the headline is how much changed.
        may_be_untrained: Whether it comes from a loop in which a model may not have learnt yet.
        is_few_scans: Whether it is of so few volumes that a model may swap two organs in all.
        patch_pixels: About how many pixels a patch of one class has, and so one piece of evidence.
    """

    rows: tuple[Label, ...]
    columns: tuple[Label, ...]
    cells: Floats
    reference: Side
    predicted: Side
    legend: Legend = field(default_factory=Legend)
    stored_names: Mapping[int, str] = field(default_factory=dict)
    is_binary: bool = False
    images: int = 1
    is_one_picture: bool = False
    is_of_dates: bool = False
    may_be_untrained: bool = False
    is_few_scans: bool = False
    patch_pixels: float = 1.0

    @classmethod
    def of(cls, data: CountData, map: int) -> Crosstab:
        """From counts alone, which do not know what lay under the pixels that were left out."""
        name, size = data.maps[map], len(data.classes)
        runs, cells = data.runs_of(name), np.zeros((size + 1, size + 1))
        cells[:-1], cells[-1, -1] = data.matrix(map), data.pixels["ignored"]
        changes = ("recode", "threshold")
        reference = Side(
            _file_or(runs[0].inputs["reference"] if runs else None, "the reference"),
            "reference",
            is_recoded=any(f"reference_{o}" in run.options for run in runs for o in changes),
        )
        predicted = Side(
            _file_or(data.map_paths.get(name), "the prediction"),
            "predicted",
            name if len(data.maps) > 1 else None,
            is_recoded=any(run.map_option(name, o) is not None for run in runs for o in changes)
            or True in data.option_values("legend_bands"),
            is_argmax=any(
                run.map_option(name, "band") == "argmax" or run.options.keys() & _OF_SCORES
                for run in runs
            ),
        )
        labels: tuple[Label, ...] = (*data.classes, IGNORED)
        return cls(
            rows=labels,
            columns=labels,
            cells=cells,
            reference=reference,
            predicted=predicted,
            legend=data.legend if data.has_legend else replace(data.legend, names={}),
            stored_names=data.legend.names,
            patch_pixels=_USUAL_PATCH if runs else 1,
            images=data.layout.image_count,
            is_one_picture=data.layout.image_count == 1 and not data.has_area,
        ).with_labels({}, {})

    @property
    def may_lack_classes(self) -> bool:
        """Whether a network may have classes that the reference does not show."""
        is_a_few_batches = 1 < self.images < _IMAGES_WITH_EVERY_CLASS
        return self.may_be_untrained and (is_a_few_batches or self.predicted.is_argmax)

    @property
    def is_white_against_one(self) -> bool:
        """Whether one side marks its only class by 1, and the other by white."""
        codes = [self.codes(side).keys() - {0} for side in (self.reference, self.predicted)]
        return {1} in codes and any({white} in codes for white in WHITES)

    def with_labels(self, rows: Mapping[Any, Label], columns: Mapping[Any, Label]) -> Crosstab:
        """The same pixels with some labels changed. Labels that no pixel has are dropped."""
        new_rows, cells = _regrouped(self.rows, self.cells, rows)
        new_columns, cells = _regrouped(self.columns, cells.T, columns)
        return replace(self, rows=new_rows, columns=new_columns, cells=cells.T)

    def with_labels_of(self, side: Side, changes: Mapping[Any, Label]) -> Crosstab:
        if side is self.reference:
            return self.with_labels(changes, {})
        return self.with_labels({}, changes)

    def other(self, side: Side) -> Side:
        return self.predicted if side is self.reference else self.reference

    @cached_property
    def scored(self) -> Crosstab:
        """Only the pixels that enter the scores. An ignored code in a map is a miss."""
        rows = [isinstance(label, int) for label in self.rows]
        misses = () if self.is_of_dates else (IGNORED,)
        columns = [isinstance(label, int) or label in misses for label in self.columns]
        cells = self.cells if all(rows + columns) else self.cells * np.outer(rows, columns)
        return replace(self, cells=cells).with_labels({}, {})

    def amounts(self, side: Side) -> dict[Label, float]:
        """The pixels of each of a side's labels."""
        labels, axis = (self.rows, 1) if side is self.reference else (self.columns, 0)
        return dict(zip(labels, self.cells.sum(axis=axis).tolist(), strict=True))

    def codes(self, side: Side) -> dict[int, float]:
        """The scored pixels of each code that a side has, in ascending order of the codes."""
        amounts = self.scored.amounts(side).items()
        return dict(sorted((code, n) for code, n in amounts if isinstance(code, int)))

    def under(self, side: Side, label: Label) -> dict[Label, float]:
        """What the other side has where this one has the label."""
        if side is self.reference:
            own, others, cells = self.rows, self.columns, self.cells
        else:
            own, others, cells = self.columns, self.rows, self.cells.T
        if label not in own:
            return {}
        line = cells[own.index(label)]
        return {other: n for other, n in zip(others, line.tolist(), strict=True) if n}

    def matrix(self, rows: Sequence[Label], columns: Sequence[Label]) -> Floats:
        """The cells of these labels, in this order. A label that does not occur has zeros."""
        padded = np.pad(self.cells, (0, 1))
        places = np.ix_(positions(rows, self.rows), positions(columns, self.columns))
        return np.asarray(padded[places])

    @cached_property
    def headline(self) -> Headline:
        """The leading scores, by pixels."""
        scored = self.scored
        if self.is_binary:
            to_one = {
                code: 1 for code in (*self.rows, *self.columns) if isinstance(code, int) and code
            }
            scored = scored.with_labels(to_one, to_one)
        codes = sorted({*scored.codes(self.reference), *scored.codes(self.predicted)})
        cells = scored.matrix(codes, [*codes, IGNORED])
        tally = Tally.of_totals(cells.diagonal(), cells.sum(axis=1), cells.sum(axis=0)[:-1])
        if self.is_of_dates:
            return {"share changed": 1 - float(ratio(tally.hits.sum(), cells.sum()))}
        averaged = in_mean(codes, self.legend) & (bool(self.legend.names) | (tally.reference > 0))
        scores = Formulas(tally, averaged)
        headline = {"accuracy": scores.accuracy, "MICE": scores.mice, "mean IoU": scores.mean_iou}
        return {title: float(value) for title, value in headline.items()}

    def reading(self, meaning: str, flags: str, **options: object) -> Reading:
        """A reading that would give this crosstab, and so be binary if that plainly is."""
        scored = replace(self, is_binary=True) if self.is_white_against_one else self
        return Reading(meaning, flags, scored.headline, options)


def _file_or(path: str | None, words: str) -> str:
    return words if path in (None, IN_MEMORY) else shown(str(path))


def _regrouped(
    labels: Sequence[Label], cells: Floats, changes: Mapping[Label, Label]
) -> tuple[tuple[Label, ...], Floats]:
    occurs = np.asarray(cells.any(axis=1))
    changed = [changes.get(own, own) for own, kept in zip(labels, occurs, strict=True) if kept]
    new = distinct(changed)
    if len(new) == len(changed):  # nothing merges, and with thousands of codes a copy is slow
        return new, cells if occurs.all() else cells[occurs]
    sums = np.zeros((len(new), cells.shape[1]))
    np.add.at(sums, positions(changed, new), cells[occurs])
    return new, sums
