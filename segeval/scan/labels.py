"""The scan of class maps: windows in, rows of counts out."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, reduce
from typing import Any, NamedTuple

import numpy as np

from segeval.area import GroundArea, ground_area
from segeval.counts import KEYS
from segeval.grid import Window
from segeval.read.coding import MOST_CODES, Codebook, too_many_codes
from segeval.read.inputs import Inputs, Scene
from segeval.scan.crossing import GAPS, Rows, axis, cross, join, used, zone_labels
from segeval.scan.execution import Execution, Windows
from segeval.scan.findings import Findings
from segeval.scan.kernels.indexing import look_up
from segeval.scan.kernels.votes import vote_in_blocks
from segeval.scan.planes import Plane, SceneReader, open_scene, strays_of
from segeval.scan.windows import Cells, Task, plan_tasks
from segeval.table import (
    OUTSIDE,
    PREDICTED_NODATA,
    UNCLASSIFIED,
    UNKNOWN,
    Column,
    Table,
    sum_by,
    translation,
)

_MOST_REMEMBERED = 256
_WINDOWS_BETWEEN_JOINS = 64


class Stack(NamedTuple):
    """One window of every layer."""

    reference: Plane
    predicted: list[Plane]
    zones: Plane | None

    @classmethod
    def read(cls, reader: SceneReader, window: Window) -> Stack:
        return cls(
            reader.reference.plane(window),
            [layer.plane(window) for layer in reader.predicted],
            reader.zones.plane(window) if reader.zones else None,
        )

    def gaps(self) -> Column:
        """For each pixel, an index into `GAPS` that takes all maps into account."""
        return reduce(
            np.maximum, (look_up(_gap_of(p.book.labels), p.index) for p in self.predicted)
        )

    def reasons(self) -> Column:
        """For each pixel, the marker of why it is left out, or 0 if it is scored."""
        own = np.minimum(self.reference.book.labels, 0).astype(np.int8)
        reasons = look_up(own, self.reference.index)
        np.copyto(reasons, look_up(GAPS.astype(np.int8), self.gaps()), where=reasons == 0)
        return reasons

    def coarsened(self, grains: Sequence[int]) -> list[Stack]:
        """Every layer's majority in blocks of each grain, among the pixels scored in all."""
        reasons = self.reasons()
        left_out = reasons < 0

        def vote(plane: Plane, *, zones: bool = False) -> list[Plane]:
            ballots, classes = plane.ballots(), plane.book.classes
            if zones:  # being in no zone is a vote like any other
                ballots[ballots < 0] = len(classes)
            np.copyto(ballots, reasons, where=left_out)
            winners = (vote_in_blocks(ballots, len(classes) + 1, grain) for grain in grains)
            return [Plane.of_labels(plane.elected(blocks), classes) for blocks in winners]

        reference, *predicted = map(vote, (self.reference, *self.predicted))
        zones = vote(self.zones, zones=True) if self.zones else [None] * len(grains)
        return [
            Stack(reference[i], [p[i] for p in predicted], zones[i]) for i in range(len(grains))
        ]


def _gap_of(labels: Column) -> Column:
    return np.asarray((labels == PREDICTED_NODATA) + 2 * (labels == OUTSIDE), np.uint8)


@lru_cache(maxsize=64)
def in_common(*books: Codebook) -> tuple[tuple[int, ...], list[Column]]:
    """The classes of all these codebooks, and each one's labels as positions among them."""
    classes = tuple(sorted({code for book in books for code in book.classes}))
    return classes, [translation(book.classes, classes)[book.labels] for book in books]


def count_stack(stack: Stack, cells: Cells, scene: Scene, findings: Findings) -> list[Rows]:
    """Rows by cell for each map, on the pixels that are valid in all maps."""
    reference, zones = stack.reference, stack.zones
    classes, (reference_labels, *predicted_labels) = in_common(
        reference.book, *(plane.book for plane in stack.predicted)
    )
    context = [axis(zones)] if zones else []
    crossings = [cross([axis(reference), *context, axis(p)], cells.local) for p in stack.predicted]
    gaps = [
        _gap_of(labels)[c.indices[-1]]
        for labels, c in zip(predicted_labels, crossings, strict=True)
    ]
    if len(gaps) > 1 and any(
        gap[reference_labels[c.indices[0]] >= 0].any()
        for gap, c in zip(gaps, crossings, strict=True)
    ):
        # Only now does one map's validity bear on another's, and need a plane of its own.
        shared = stack.gaps()
        context.append((shared, len(GAPS)))
        crossings = [
            cross([axis(reference), *context, axis(p)], cells.local) for p in stack.predicted
        ]
        gaps = [crossed.indices[-2] for crossed in crossings]
        some = reduce(np.minimum, (_gap_of(p.book.labels)[p.index] for p in stack.predicted)) == 0
        findings.lost += int((some & (shared > 0) & (reference_labels >= 0)[reference.index]).sum())

    rows = []
    for position, ((cell, indices, pixels), gap) in enumerate(zip(crossings, gaps, strict=True)):
        truth, guess = reference_labels[indices[0]], predicted_labels[position][indices[-1]]
        if position == 0 and reference.book.unknown:
            totals = sum_by(indices[0], pixels, len(reference.book))
            findings.strays.update(strays_of(scene.reference, reference.book, totals))
        reason = np.where(truth < 0, truth, GAPS[gap].astype(truth.dtype))
        if (stray := (guess == UNKNOWN) & (reason == 0)).any():
            book = stack.predicted[position].book
            totals = sum_by(indices[-1][stray], pixels[stray], len(book))
            findings.strays.update(strays_of(scene.predicted[position], book, totals))
        table = Table({"cell": cell}, {"count": pixels}).with_keys(
            map=position,
            zone=zone_labels(zones, indices[1:]),
            reference=np.where(reason < 0, reason, truth),
            predicted=np.where(reason < 0, reason, np.maximum(guess, UNCLASSIFIED)),
        )
        rows.append(Rows(table, classes, zones.book.classes if zones else ()))
    return rows


@dataclass(frozen=True)
class _Counter:
    """The work of one task. Windows of equal bytes are counted once for all tasks of a process."""

    tile: int | None
    grains: tuple[int, ...]
    remembered: dict[Hashable, tuple[list[list[Rows]], Findings]] = field(default_factory=dict)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Counter, (self.tile, self.grains)

    def __call__(self, task: Task, windows: Windows) -> tuple[Rows, Findings]:
        findings, joined, recent = Findings(), [], []
        for stretch in task:
            area = ground_area(stretch.scene.image.grid)
            with open_scene(stretch.scene, findings) as reader:
                for window in windows(stretch):
                    cells = [Cells.of(window, self.tile, area, grain) for grain in self.grains]
                    counted, found = self._recall_or_count(reader, stretch.scene, window, cells)
                    findings.absorb(found)
                    for grain, (own_cells, by_map) in enumerate(zip(cells, counted, strict=True)):
                        place = {"image": stretch.number, "grain": grain}
                        recent += [self._placed(rows, own_cells, area, place) for rows in by_map]
                    if len(recent) >= _WINDOWS_BETWEEN_JOINS:
                        joined.append(_pruned(join(recent)))
                        recent.clear()
        return _pruned(join(joined + recent)), findings

    def _recall_or_count(
        self, reader: SceneReader, scene: Scene, window: Window, cells: list[Cells]
    ) -> tuple[list[list[Rows]], Findings]:
        key = None
        if window.size < scene.image.grid.size and (fingerprint := reader.fingerprint(window)):
            key = fingerprint, tuple(edges.tobytes() for own in cells for edges in own.local)
            if key in self.remembered:
                return self.remembered[key]
        findings = Findings()
        stack = Stack.read(reader, window)
        # Native pixels are counted even if no grain of 1 is wanted, to check every value.
        native = cells[0] if self.grains[0] == 1 else Cells.of(window, None, None)
        counted = [count_stack(stack, native, scene, findings)][: self.grains.count(1)]
        if coarse := cells[len(counted) :]:
            stacks = stack.coarsened([own.grain for own in coarse])
            counted += [
                count_stack(*pair, scene, Findings()) for pair in zip(stacks, coarse, strict=True)
            ]
        if key is not None:
            if len(self.remembered) >= _MOST_REMEMBERED:
                self.remembered.clear()
            self.remembered[key] = counted, findings
        return counted, findings

    def _placed(
        self, rows: Rows, cells: Cells, area: GroundArea | None, place: dict[str, int]
    ) -> Rows:
        cell, amounts = rows.table["cell"], rows.table.amounts
        if area:
            amounts = amounts | {"area": amounts["count"] * cells.block_areas(area)[cell]}
        keys = rows.table.with_keys(**place, **cells.tiles(cell, self.tile)).keys
        return rows._replace(table=Table({name: keys[name] for name in KEYS}, amounts))


def _pruned(rows: Rows) -> Rows:
    """Without the classes that no scored pixel has."""
    keys = rows.table.keys
    classes = used(rows.classes, keys["reference"], keys["predicted"])
    if len(classes) > 2 * MOST_CODES:
        raise too_many_codes("The set of images")
    return rows.under(classes, rows.zones)


def scan_labels(
    inputs: Inputs, tile: int | None, grains: tuple[int, ...], execution: Execution
) -> tuple[Rows, Findings]:
    tasks = plan_tasks(inputs.scenes, math.lcm(*grains))
    parts: dict[int, Rows] = {}
    findings = Findings()

    def collect(number: int, result: tuple[Rows, Findings]) -> None:
        parts[number] = result[0]
        findings.absorb(result[1])

    execution.run(_Counter(tile, grains), tasks, collect)
    return _pruned(join([parts.pop(number) for number in range(len(tasks))])), findings


def scan_alone(inputs: Inputs, execution: Execution) -> tuple[Rows, Findings]:
    """The reference counted against itself, which gives its own classes and their sizes."""
    scenes = tuple(replace(scene, predicted=(scene.reference,)) for scene in inputs.scenes)
    return scan_labels(replace(inputs, scenes=scenes), None, (1,), execution)
