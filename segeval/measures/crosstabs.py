"""Pooled counts that keep what the confusion forgets, as evidence for doubts about the input.

They have each side's label also where the pixel is left out, and its code before `binary`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segeval.measures.confusion import Confusion
from segeval.measures.decoding import WindowCodebooks, WindowCounts, in_common
from segeval.measures.rows import Rows, concat_rows
from segeval.model.table import Table, used
from segeval.scan.cells import JointCounts
from segeval.scan.scene_window import Measurement, SceneWindow


@dataclass(frozen=True)
class Crosstabs(Measurement[WindowCounts | Rows]):
    """Rows by map, reference and predicted. It counts no pixel itself."""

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
        rows = concat_rows([*decoded, *map(_decode, alike, alike.values())]).summed()
        classes = used(rows.classes, rows.table.keys["reference"], rows.table.keys["predicted"])
        return rows.relabelled(classes, ())


def _decode(books: WindowCodebooks, joints: Sequence[JointCounts]) -> Rows:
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
