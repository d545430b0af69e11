"""Histograms of a model's scores, for each class."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from segeval.arrays import Column
from segeval.errors import InputError
from segeval.formats.base import Mask, either
from segeval.kernels.counting import bin_floats
from segeval.measures.rows import Rows, concat_rows, units_of_cells, zone_labels
from segeval.model.markers import COUNTED_ELSEWHERE, MISSING, first_reason
from segeval.model.scores import FLOAT_BINS, INTEGER_BINS, SIGNED_SCALES
from segeval.model.table import Table, concat, sum_by, used
from segeval.scan.cells import Axis, count_jointly, one_cell
from segeval.scan.labels import LabelWindow
from segeval.scan.scene_window import Measurement, SceneWindow

_NEGATIVE, _POSITIVE, _LEFT_OUT = range(3)
_UNIT_BINS_IN_ALL, _FEWEST_UNIT_BINS = 2**21, 1024


@dataclass(frozen=True)
class Histograms:
    """Positives and negatives by class and bin, for all pixels together and for each unit.

    Attributes:
        pixels: The pixel account, by marker, with 0 for those that are scored.
        classes: The codes that the reference has.
    """

    pooled: Rows
    by_unit: Rows
    pixels: Counter[int]
    classes: set[int]

    def __len__(self) -> int:
        return len(self.pooled) + len(self.by_unit)


@dataclass(frozen=True)
class ScoreHistograms(Measurement[Histograms]):
    """Bins each band of scores against its class in the reference. `classes` has their codes."""

    classes: tuple[int, ...]
    scale: str
    tile: int | None
    unit_step: int

    def measure(self, window: SceneWindow) -> Histograms:
        reference, zones, (layer,) = window.reference, window.zones, window.scene.predicted
        (bands, _, hidden), outside = window.values(layer)
        unseen, cells = either(hidden, outside), window.cells(self.tile, areas=False)
        edges = cells.edges(window.core)
        context, zone_book = ([zones.axis], zones.book) if zones else ([], None)
        pooled, by_unit = [], []
        for code, (bins, size) in zip(
            self.classes, self._bins(bands, unseen, layer.raster.name), strict=True
        ):
            truth = _truth(reference, code, unseen, bins.dtype), _LEFT_OUT + 1
            label = sorted(self.classes).index(code)
            _, indices, pixels = count_jointly([truth, (bins, size)], one_cell(window.core.shape))
            pooled.append(_histogram(indices, pixels, label=label))

            wider = (bins // self.unit_step if self.unit_step > 1 else bins), size // self.unit_step
            cell, indices, pixels = count_jointly([truth, *context, wider], edges)
            indices[-1] *= self.unit_step
            place, zone = units_of_cells(window, cells, cell), zone_labels(zone_book, indices[1])
            by_unit.append(_histogram(indices, pixels, **place, zone=zone, label=label))
        units = Rows(concat(by_unit), zones=zone_book.classes if zone_book else ())
        account, classes = _pixel_account(window, hidden, outside)
        return Histograms(Rows(concat(pooled)), units, account, classes)

    def merge(self, parts: Sequence[Histograms]) -> Histograms:
        return Histograms(
            concat_rows([part.pooled for part in parts]).summed(),
            concat_rows([part.by_unit for part in parts]).summed(),
            sum((part.pixels for part in parts), Counter()),
            set().union(*(part.classes for part in parts)),
        )

    def _bins(self, bands: Column, unseen: Mask | None, name: str) -> Iterator[Axis]:
        """Each band's bins, and how many there can be."""
        if self.scale == "logit":
            for margins in bands if len(bands) == 1 else _log_odds(bands):
                yield bin_floats(margins, logits=True), FLOAT_BINS
            return
        for band in bands:
            if band.dtype.kind == "f" or band.itemsize > 2:
                _check_range(band if unseen is None else band[~unseen], name)
            if self.scale == "probability":
                yield bin_floats(band, logits=False), FLOAT_BINS
            elif self.scale in SIGNED_SCALES:
                yield band.astype(np.uint16) ^ np.uint16(INTEGER_BINS // 2), INTEGER_BINS
            elif band.dtype == np.uint8:
                yield band, 256
            else:
                yield band.astype(np.uint16, copy=False), INTEGER_BINS


def _pixel_account(
    window: SceneWindow, hidden: Mask | None, outside: Mask | None
) -> tuple[Counter[int], set[int]]:
    """Count the pixels by why they are left out, and find the reference's classes and unknowns."""
    reference, missing = window.reference, np.zeros(window.core.shape, np.uint8)
    for index, mask in enumerate((hidden, outside), 1):
        if mask is not None:
            missing[mask] = index
    axes = [reference.axis, (missing, len(MISSING))]
    _, (indices, why), pixels = count_jointly(axes, one_cell(missing.shape))
    book, account = reference.book, Counter[int]()
    labels = book.labels[indices]
    for reason, number in zip(first_reason(labels, why), pixels, strict=True):
        account[int(reason)] += int(number)
    del account[COUNTED_ELSEWHERE]
    window.findings.add_unknown(reference.layer, book, sum_by(indices, pixels, len(book)))
    return account, set(used(book.classes, labels))


def _truth(reference: LabelWindow, code: int, unseen: Mask | None, dtype: np.dtype[Any]) -> Column:
    """Whether each pixel is a negative or a positive for this class, or is left out."""
    labels = reference.book.labels
    is_class = np.array([*(known == code for known in reference.book.classes), False])
    truths = np.where(labels < 0, _LEFT_OUT, is_class[np.maximum(labels, -1)])
    truth = reference.look_up(truths.astype(dtype))
    if unseen is not None:
        truth[unseen] = _LEFT_OUT
    return truth


def _histogram(indices: list[Column], pixels: Column, **keys: Column | int) -> Table:
    truth, bins = indices[0], indices[-1]
    positives, negatives = pixels * (truth == _POSITIVE), pixels * (truth == _NEGATIVE)
    amounts = {"positives": positives, "negatives": negatives}
    return Table({}, amounts).with_keys(**keys, bin=bins).where(truth != _LEFT_OUT)


def _log_odds(logits: Column) -> Iterator[Column]:
    """The log-odds of each class under a softmax, exact however sure the model is."""
    limit = float(np.finfo(np.float32).max) / 4
    logits = np.clip(np.nan_to_num(logits), -limit, limit)
    top = logits.argmax(axis=0)
    margins = np.maximum(logits - logits.max(axis=0), -700, dtype=np.float64)
    weights = np.exp(margins)
    np.put_along_axis(weights, top[None], 0.0, axis=0)  # 1 + tiny would lose the tiny
    rest = weights.sum(axis=0)
    for band, (margin, weight) in enumerate(zip(margins, weights, strict=True)):
        yield margin - np.log(np.where(top == band, rest, 1 + rest - weight))


def _check_range(scores: Column, name: str) -> None:
    is_float = scores.dtype.kind == "f"
    for value in (scores.min(initial=0), scores.max(initial=0)):
        if not 0 <= value <= (1 if is_float else INTEGER_BINS - 1):
            fault = "which is not a probability. Pass --logits if the scores are logits"
            if not is_float:
                fault = "and integer scores must fit in 16 bits. Rescale them"
            raise InputError(
                f"{name} holds {value!s}, {fault}, or pass --predicted-nodata if it marks nodata."
            )


def choose_unit_step(histograms: int) -> int:
    """How many times wider the bins of units are made, so that memory does not grow with them."""
    step = 1
    while FLOAT_BINS // step > max(_UNIT_BINS_IN_ALL // histograms, _FEWEST_UNIT_BINS):
        step *= 2
    return step
