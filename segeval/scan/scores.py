"""The scan of scores: windows in, histograms for each class out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from segeval.errors import InputError
from segeval.grid import Window
from segeval.read.inputs import Inputs
from segeval.read.raster import Mask, either
from segeval.scan.crossing import Rows, axis, cross, join, zone_labels
from segeval.scan.execution import Execution, Windows
from segeval.scan.findings import Findings
from segeval.scan.kernels.binning import bin_floats
from segeval.scan.kernels.indexing import look_up
from segeval.scan.planes import SceneReader, open_scene, strays_of
from segeval.scan.windows import Cells, Task, plan_tasks
from segeval.score_counts import BINS, Scale
from segeval.table import OUTSIDE, PREDICTED_NODATA, Column, Table, sum_by

_NEGATIVE, _POSITIVE, _LEFT_OUT = range(3)
_ROWS_BETWEEN_JOINS = 2**18


@dataclass
class Histograms:
    """Rows for the scene and for each unit, joined often enough to stay small."""

    pooled: list[Rows] = field(default_factory=list)
    by_unit: list[Rows] = field(default_factory=list)
    pixels: Counter[int] = field(default_factory=Counter)  # by marker; 0 for those scored
    findings: Findings = field(default_factory=Findings)

    def absorb(self, other: Histograms) -> None:
        self.pooled += other.pooled
        self.by_unit += other.by_unit
        self.pixels.update(other.pixels)
        self.findings.absorb(other.findings)
        self.compact()

    def compact(self) -> None:
        for parts in (self.pooled, self.by_unit):
            if sum(len(part.table) for part in parts[1:]) > _ROWS_BETWEEN_JOINS + len(
                parts[0].table
            ):
                parts[:] = [join(parts)]


@dataclass(frozen=True)
class ScoreScan:
    """The work of one task. `classes` has the code of each band."""

    classes: tuple[int, ...]
    scale: Scale
    tile: int | None
    unit_step: int

    def run(self, inputs: Inputs, execution: Execution) -> Histograms:
        total = Histograms()
        execution.run(self, plan_tasks(inputs.scenes), lambda _, part: total.absorb(part))
        return total

    def __call__(self, task: Task, windows: Windows) -> Histograms:
        result = Histograms()
        for stretch in task:
            with open_scene(stretch.scene, result.findings) as reader:
                for window in windows(stretch):
                    self._count(reader, window, stretch.number, result)
                    result.compact()
        result.pooled, result.by_unit = [join(result.pooled)], [join(result.by_unit)]
        return result

    def _count(self, reader: SceneReader, window: Window, image: int, result: Histograms) -> None:
        reference = reader.reference.plane(window)
        zones = reader.zones.plane(window) if reader.zones else None
        (bands, _, hidden), outside = reader.predicted[0].values(window)
        labels, whole = reference.book.labels, Cells.of(window, None, None).local

        gaps = np.zeros(window.shape, np.uint8)
        for mask, gap in ((hidden, 1), (outside, 2)):
            if mask is not None:
                gaps[mask] = gap
        _, (index, gap_index), pixels = cross([axis(reference), (gaps, 3)], whole)
        reasons = np.where(
            labels[index] < 0, labels[index], np.array([0, PREDICTED_NODATA, OUTSIDE])[gap_index]
        )
        for reason, number in zip(reasons.tolist(), pixels.tolist(), strict=True):
            result.pixels[reason] += number
        totals = sum_by(index, pixels, len(labels))
        result.findings.strays.update(strays_of(reader.reference.layer, reference.book, totals))

        unseen = either(hidden, outside)
        cells = Cells.of(window, self.tile, None)
        name = reader.predicted[0].layer.raster.name
        order = sorted(self.classes)
        for code, bins in zip(self.classes, self._bins(bands, unseen, name), strict=True):
            is_class = np.array([*(known == code for known in reference.book.classes), False])
            truths = np.where(labels < 0, _LEFT_OUT, is_class[np.maximum(labels, -1)])
            truth = look_up(truths.astype(bins.dtype), reference.index)
            if unseen is not None:
                truth[unseen] = _LEFT_OUT
            size = 256 if bins.dtype == np.uint8 else BINS
            _, indices, pixels = cross([(truth, 3), (bins, size)], whole)
            label = order.index(code)
            result.pooled.append(Rows(_histogram(indices, pixels, label=label)))

            context = [axis(zones)] if zones else []
            coarse = bins // self.unit_step if self.unit_step > 1 else bins
            cell, indices, pixels = cross(
                [(truth, 3), *context, (coarse, size // self.unit_step)], cells.local
            )
            indices[-1] *= self.unit_step
            place = {
                "image": image,
                **cells.tiles(cell, self.tile),
                "zone": zone_labels(zones, indices[1:]),
            }
            table = _histogram(indices, pixels, **place, label=label)
            result.by_unit.append(Rows(table, zones=zones.book.classes if zones else ()))

    def _bins(self, bands: Column, unseen: Mask | None, name: str) -> Iterator[Column]:
        if self.scale == "logit":
            margins = bands if len(bands) == 1 else _log_odds(bands)
            yield from (bin_floats(margin, logits=True) for margin in margins)
            return
        for band in bands:
            low, high = {"probability": (0, 1), "signed": (-BINS // 2, BINS // 2 - 1)}.get(
                self.scale, (0, BINS - 1)
            )
            if band.dtype.kind == "f" or band.itemsize > 2:
                shown = band if unseen is None else band[~unseen]
                for value in (shown.min(initial=0), shown.max(initial=0)):
                    if not low <= value <= high:
                        raise _out_of_range(name, value, self.scale)
            if self.scale == "probability":
                yield bin_floats(band, logits=False)
            elif self.scale == "signed":
                yield band.astype(np.uint16) ^ np.uint16(BINS // 2)
            else:
                yield band if band.dtype == np.uint8 else band.astype(np.uint16, copy=False)


def _histogram(indices: list[Column], pixels: Column, **keys: Column | int) -> Table:
    truth, bins = indices[0], indices[-1]
    amounts = {
        "positives": pixels * (truth == _POSITIVE),
        "negatives": pixels * (truth == _NEGATIVE),
    }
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


def _out_of_range(name: str, value: object, scale: Scale) -> InputError:
    if scale == "probability":
        return InputError(
            f"{name} holds {value!s}, which is no probability. Pass --logits if the scores are "
            "logits, or --predicted-nodata if that value marks nodata."
        )
    return InputError(
        f"{name} holds {value!s}, and integer scores must fit in 16 bits. Rescale them, or pass "
        "--predicted-nodata if that value marks nodata."
    )
