"""A window's classes in the form that the kernels of boundaries and objects take."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from segeval.arrays import Column
from segeval.kernels.neighbourhoods import Framed, clear, framed
from segeval.measures.rows import in_common
from segeval.model.markers import IGNORED, REFERENCE_NODATA, missing_index
from segeval.scan.labels import LabelWindow, compact
from segeval.scan.scene_window import SceneWindow


class WindowClasses(NamedTuple):
    """Each pixel's position in `classes` plus 1, or 0 if it has no class or is not scored."""

    classes: tuple[int, ...]
    reference: Framed
    predicted: list[Framed]


def classes_of(window: SceneWindow) -> WindowClasses:
    """Their margin is the window's halo or wider, since measurements share the widest."""
    return (window.wider or window).shared(_classes_of)


def core_zones(window: SceneWindow) -> LabelWindow | None:
    zones = window.zones
    return zones and replace(zones, index=zones.index[window.core_slices])


def predicted_anywhere(window: SceneWindow) -> Iterator[Framed]:
    """As in `classes_of`, but even where a pixel is not scored."""
    widest = window.wider or window
    _, (_, *tables) = widest.shared(_numbered)
    return (_framed(widest, *own) for own in zip(widest.predicted, tables, strict=True))


def labels_anywhere(window: SceneWindow) -> tuple[tuple[int, ...], list[Column]]:
    """The classes, and each layer's own labels in the padded window, with the reference first."""
    widest = window.wider or window
    classes, tables = widest.shared(_numbered)
    layers = zip([window.reference, *window.predicted], tables, strict=True)
    return classes, [own.look_up(table * (table <= len(classes))) for own, table in layers]


def is_all_scored(window: SceneWindow) -> bool:
    """Whether every pixel of `classes_of` is scored. The codebooks tell, with no further pass."""
    widest = window.wider or window
    return not (widest.reference.book.labels[widest.reference.occurs] < 0).any() and not any(
        missing_index(own.book.labels[own.occurs]).any() for own in widest.predicted
    )


def is_void(reasons: Column) -> Column:
    """Where the reference has no label, within the study area."""
    return np.asarray((reasons == IGNORED) | (reasons == REFERENCE_NODATA))


def _classes_of(window: SceneWindow) -> WindowClasses:
    layers, (classes, tables) = [window.reference, *window.predicted], window.shared(_numbered)
    reference, *predicted = (_framed(window, *own) for own in zip(layers, tables, strict=True))
    missing = len(classes) + 1
    for layer, table, own in zip(layers[1:], tables[1:], predicted, strict=True):
        if missing in table[layer.occurs]:
            clear(reference, own, missing)
    for own in predicted:
        clear(own, reference, 0)
    return WindowClasses(classes, reference, predicted)


def _numbered(window: SceneWindow) -> tuple[tuple[int, ...], list[Column]]:
    """The classes that occur, and each layer's label by index. One more marks no prediction."""
    layers = [window.reference, *window.predicted]
    every, positions = in_common(*(each.book for each in layers))
    tables, classes = compact(layers, positions, every)
    for table, own in zip(tables[1:], positions[1:], strict=True):
        table[missing_index(own) > 0] = len(classes) + 1
    return classes, tables


def _framed(window: SceneWindow, labels: LabelWindow, table: Column) -> Framed:
    return framed(table, labels.index, window.padded, window.core, window.halo)
