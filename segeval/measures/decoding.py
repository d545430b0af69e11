"""From counts of raw indices to counts of classes.

Nodata, ignored codes and recodings apply to the few rows that the kernel returns, not to pixels.
Rows of windows with the same codebooks are decoded together, to spend little time under the GIL.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from segeval.arrays import Column
from segeval.geo.grid import Window
from segeval.inputs.decoder import Codebook
from segeval.inputs.scene import Layer
from segeval.measures.rows import Rows, zone_labels
from segeval.model.markers import (
    COUNTED_ELSEWHERE,
    UNCLASSIFIED,
    UNKNOWN,
    first_reason,
    missing_index,
)
from segeval.model.table import Table, sum_by, translation
from segeval.scan.cells import Cells, JointCounts
from segeval.scan.readers import Findings


class WindowCodebooks(NamedTuple):
    """The codebook of each layer, to turn one map's raw indices into class codes.

    The indices are those of the reference, the zones if any, `MISSING` if it is `shared` between
    maps, and the prediction.
    """

    map: int
    reference: Codebook
    zones: Codebook | None
    shared: bool
    predicted: Codebook


@dataclass(frozen=True)
class WindowCounts:
    """The raw counts of a window, which hold wherever the same pixels are cut into the same cells.

    Attributes:
        layers: The reference and each map, to name the file of an unknown code.
        lost: The pixels that only some of the maps have.
    """

    by_map: list[tuple[WindowCodebooks, JointCounts]]
    layers: list[Layer]
    lost: int

    def __len__(self) -> int:
        return sum(len(joint.cell) for _, joint in self.by_map)


@dataclass(frozen=True)
class PlacedCounts:
    """A window's raw counts, its image and first cell, and where to record what they show."""

    counts: WindowCounts
    cells: Cells
    core: Window
    place: tuple[int, int, int, int]  # the image, then as `Cells.corner` has it
    findings: Findings

    def __len__(self) -> int:
        return len(self.counts)


def decode_rows(windows: Iterable[PlacedCounts]) -> Iterator[Rows]:
    """Turn the raw counts of windows into rows of classes by tile."""
    alike: dict[tuple[WindowCodebooks, Cells], list[PlacedCounts]] = {}
    for window in windows:
        for books, _ in window.counts.by_map:
            alike.setdefault((books, window.cells), []).append(window)
    return (_decode(books, cells, group) for (books, cells), group in alike.items())


def _decode(books: WindowCodebooks, cells: Cells, windows: Sequence[PlacedCounts]) -> Rows:
    joints = [window.counts.by_map[books.map][1] for window in windows]
    cell, indices, pixels = (np.concatenate(parts, axis=-1) for parts in zip(*joints, strict=True))
    places = np.array([(number, *window.place) for number, window in enumerate(windows)]).T
    origin, image, top, left, across = np.repeat(places, [len(j.cell) for j in joints], axis=1)
    if cells.has_several_images:
        image += np.concatenate(
            [cells.images_in(w.core, j.cell) for w, j in zip(windows, joints, strict=True)]
        )

    classes, (reference_labels, predicted_labels) = in_common(books.reference, books.predicted)
    truth, guess = reference_labels[indices[0]], predicted_labels[indices[-1]]
    missing = indices[-2] if books.shared else missing_index(guess)
    reason = first_reason(truth, missing)

    for position, book, index, unknown in (
        (0, books.reference, indices[0], (truth == UNKNOWN) & (books.map == 0)),
        (1 + books.map, books.predicted, indices[-1], (guess == UNKNOWN) & (reason == 0)),
    ):
        for number in np.unique(origin[unknown]):
            window, rows = windows[number], unknown & (origin == number)
            totals = sum_by(index[rows], pixels[rows], len(book))
            window.findings.add_unknown(window.counts.layers[position], book, totals)

    cell_row, cell_col = np.divmod(cell, across)
    cell_row, cell_col = cell_row + top, cell_col + left
    areas = cells.block_areas(cell_row, cell_col)
    amounts = {"count": pixels} | ({} if areas is None else {"area": pixels * areas})
    table = Table({}, amounts).with_keys(
        map=books.map,
        grain=0,
        image=image,
        **cells.tiles(cell_row, cell_col),
        zone=zone_labels(books.zones, indices[1]),
        reference=np.where(reason < 0, reason, truth),
        predicted=np.where(reason < 0, reason, np.maximum(guess, UNCLASSIFIED)),
    )
    if (elsewhere := reason == COUNTED_ELSEWHERE).any():
        table = table.where(~elsewhere)
    return Rows(table, classes, books.zones.classes if books.zones else ())


@lru_cache(maxsize=64)
def in_common(*books: Codebook) -> tuple[tuple[int, ...], list[Column]]:
    """The classes of all these codebooks, and each one's labels as positions among them."""
    classes = tuple(sorted({code for book in books for code in book.classes}))
    return classes, [translation(book.classes, classes)[book.labels] for book in books]
