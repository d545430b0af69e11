"""The confusion of classes in each tile and zone, and what else follows from the same count."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from segeval.arrays import Column
from segeval.geo.area import SQUARE_METRES_PER_HECTARE
from segeval.inputs.decoder import MOST_CODES, Codebook, too_many_codes
from segeval.kernels.checksum import MODULUS, checksums, moved
from segeval.kernels.counting import JointCounts
from segeval.measures.rows import (
    PlacedCounts,
    Rows,
    WindowCodebooks,
    WindowCounts,
    concat_rows,
    decode_rows,
    in_common,
)
from segeval.model.markers import MISSING, NEAR_EDGE, PREDICTED_NODATA, missing_index
from segeval.model.table import Table, used
from segeval.scan.cells import Axis, Edges, count_jointly
from segeval.scan.labels import LabelWindow
from segeval.scan.scene_window import Measurement, SceneWindow, missing_predictions

_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)


class Labels(NamedTuple):
    """What is counted against what, in one window."""

    reference: LabelWindow
    predicted: list[LabelWindow]
    zones: LabelWindow | None


@dataclass(frozen=True)
class Confusion(Measurement[PlacedCounts | Rows]):
    """Counts each map against the reference. Windows stay raw until they are merged into `Rows`."""

    tile: int | None
    grain: int = 1

    @property
    def takes_stacks(self) -> bool:
        return not self.halo

    def labels(self, window: SceneWindow) -> Labels:
        return Labels(window.reference, window.predicted, window.zones)

    def counts(self, window: SceneWindow) -> WindowCounts:
        """The window's raw counts, which other measurements may ask for too."""
        return window.shared(_counts_of, self)

    def measure(self, window: SceneWindow) -> PlacedCounts:
        cells, counts = window.cells(self.tile, self.grain), self.counts(window)
        window.findings.lost += counts.lost
        place = window.image, *cells.corner(window.core)
        return PlacedCounts(counts, cells, window.core, place, window.findings)

    def merge(self, parts: Sequence[PlacedCounts | Rows]) -> Rows:
        decoded = [part for part in parts if isinstance(part, Rows)]
        decoded += decode_rows(part for part in parts if isinstance(part, PlacedCounts))
        rows = concat_rows(decoded).summed()
        classes = used(rows.classes, rows.table.keys["reference"], rows.table.keys["predicted"])
        if len(classes) > 2 * MOST_CODES:
            raise too_many_codes("The set of images")
        return rows.relabelled(classes, rows.zones)


def _lacks_predictions(by_map: Sequence[tuple[WindowCodebooks, JointCounts]]) -> bool:
    """Whether some map has no prediction for a pixel, and that is the reason to leave it out."""
    for books, joint in by_map:
        truth = books.reference.labels[joint.indices[0]]
        missing = missing_index(books.predicted.labels)[joint.indices[-1]]
        if missing[(truth >= 0) | (truth == NEAR_EDGE)].any():
            return True
    return False


def _counts_of(window: SceneWindow, confusion: Confusion) -> WindowCounts:
    edges = window.cells(confusion.tile, confusion.grain).edges(window.core)
    key = confusion, *(axis.tobytes() for axis in edges)
    return window.unless_repeated(key, lambda: _count_window(confusion.labels(window), edges))


def _count_window(labels: Labels, edges: Edges) -> WindowCounts:
    reference, predicted, zones = labels
    labelled = reference.book.labels >= 0
    layers = [reference.layer, *(each.layer for each in predicted)]

    def count_each_map(*shared: Axis) -> list[tuple[WindowCodebooks, JointCounts]]:
        context = [reference.axis, *([zones.axis] if zones else []), *shared]
        zone_book = zones.book if zones else None
        return [
            (
                WindowCodebooks(map, reference.book, zone_book, bool(shared), each.book),
                count_jointly([*context, each.axis], edges),
            )
            for map, each in enumerate(predicted)
        ]

    by_map = count_each_map()
    if len(by_map) == 1 or not _lacks_predictions(by_map):
        return WindowCounts(by_map, layers, 0)
    # Some map lacks a prediction here. All maps are scored on the same pixels, so count again
    # with a mask of the missing ones.
    in_any = missing_predictions(predicted), len(MISSING)
    in_all = missing_predictions(predicted, np.minimum), len(MISSING)
    _, (index, some, every), pixels = count_jointly([reference.axis, in_any, in_all], edges)
    lost = int(pixels[labelled[index] & (some > 0) & (every == 0)].sum())
    return WindowCounts(count_each_map(in_any), layers, lost)


class ClassSizes(Confusion):
    """Counts a scene's first layer against itself, so that each class has one row in each zone."""

    def labels(self, window: SceneWindow) -> Labels:
        first = window.labels(window.scene.layers[0])
        return Labels(first, [first], window.zones)


def sizes_by(table: Table, key: str) -> tuple[Column, dict[str, Column]]:
    """The values of a key among the pixels that have a class, and their pixels and hectares."""
    rows = table.where(table["reference"] >= 0).summed(key)
    sizes = {"pixels": rows["count"]}
    if "area" in rows.amounts:
        sizes["area_ha"] = rows["area"] / SQUARE_METRES_PER_HECTARE
    return rows[key], sizes


@dataclass(frozen=True)
class Crosstabs(Measurement[WindowCounts | Rows]):
    """Pooled rows by map, reference and predicted, as evidence for doubts about the input.

    They have each side's label also where the pixel is left out, and its code before `binary`.
    It counts no pixel itself.
    """

    confusion: Confusion

    @property
    def takes_stacks(self) -> bool:
        return True

    def measure(self, window: SceneWindow) -> WindowCounts:
        return self.confusion.counts(window)

    def merge(self, parts: Sequence[WindowCounts | Rows]) -> Rows:
        alike: dict[WindowCodebooks, list[JointCounts]] = {}
        for part in parts:
            if isinstance(part, WindowCounts):
                for books, joint in part.by_map:
                    alike.setdefault(books, []).append(joint)
        decoded = [part for part in parts if isinstance(part, Rows)]
        rows = concat_rows([*decoded, *map(_before_binary, alike, alike.values())]).summed()
        classes = used(rows.classes, rows.table.keys["reference"], rows.table.keys["predicted"])
        return rows.relabelled(classes, ())


def _before_binary(books: WindowCodebooks, joints: Sequence[JointCounts]) -> Rows:
    _, indices, pixels = (np.concatenate(parts, axis=-1) for parts in zip(*joints, strict=True))
    classes, (reference, predicted) = in_common(
        books.reference.before_binary, books.predicted.before_binary
    )
    keys = {
        "map": books.map,
        "reference": reference[indices[0]],
        "predicted": predicted[indices[-1]],
    }
    return Rows(Table({}, {"count": pixels}).with_keys(**keys), classes)


@dataclass(frozen=True)
class ReferenceChecksums(Measurement[dict[int, int]]):
    """A checksum of each image's scored pixels, by which two runs know that they saw the same.

    It goes by the scene's position, and depends on classes and places, not on how they are stored.
    """

    confusion: Confusion

    @property
    def takes_stacks(self) -> bool:
        return True

    def measure(self, window: SceneWindow) -> dict[int, int]:
        at_origin = window.unless_repeated(self, lambda: self._checksums(window))
        return dict(enumerate(moved(at_origin, window.core.row, window.core.col), window.image))

    def merge(self, parts: Sequence[dict[int, int]]) -> dict[int, int]:
        totals: Counter[int] = Counter()
        for part in parts:
            totals.update(part)
        return {image: total % MODULUS for image, total in totals.items()}

    def _checksums(self, window: SceneWindow) -> Column:
        labels = window.reference
        if _lacks_predictions(self.confusion.counts(window).by_map):
            labels = labels.marked(missing_predictions(window.predicted) > 0, PREDICTED_NODATA)
        return checksums(labels.index, _weights(labels.book), window.scene.stacked)


@lru_cache(maxsize=64)
def _weights(book: Codebook) -> Column:
    """For each index, a scrambled form of its class's code, or 0 if it is not scored."""
    codes = np.array([code % MODULUS for code in book.classes], np.uint64)
    scrambled = (codes * np.uint64(2) + np.uint64(1)) * _SCRAMBLE
    scrambled ^= scrambled >> np.uint64(32)
    return np.asarray(np.append(scrambled, np.uint64(0))[np.maximum(book.labels, -1)])


@dataclass(frozen=True, kw_only=True)
class Transitions(Confusion):
    """Counts the later date against the earlier, which takes the place of a reference."""

    earlier: int
    later: int

    def labels(self, window: SceneWindow) -> Labels:
        before, after = (
            window.labels(window.scene.predicted[d]) for d in (self.earlier, self.later)
        )
        if self.earlier:
            before = window.reader.as_first(before, window.padded)
        return Labels(before, [after], window.zones)
