"""The confusion of classes in each tile and zone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from segeval.inputs.decoder import MOST_CODES, too_many_codes
from segeval.measures.decoding import PlacedCounts, WindowCodebooks, WindowCounts, decode_rows
from segeval.measures.rows import Rows, concat_rows
from segeval.model.markers import MISSING, NEAR_EDGE, missing_index
from segeval.model.table import used
from segeval.scan.cells import Axis, Edges, JointCounts, count_jointly
from segeval.scan.labels import LabelWindow
from segeval.scan.scene_window import Measurement, SceneWindow, missing_predictions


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


def lacks_predictions(by_map: Sequence[tuple[WindowCodebooks, JointCounts]]) -> bool:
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
    if len(by_map) == 1 or not lacks_predictions(by_map):
        return WindowCounts(by_map, layers, 0)
    # Some map lacks a prediction here. All maps are scored on the same pixels, so count again
    # with a mask of the missing ones.
    in_any = missing_predictions(predicted), len(MISSING)
    in_all = missing_predictions(predicted, np.minimum), len(MISSING)
    _, (index, some, every), pixels = count_jointly([reference.axis, in_any, in_all], edges)
    lost = int(pixels[labelled[index] & (some > 0) & (every == 0)].sum())
    return WindowCounts(count_each_map(in_any), layers, lost)
