"""A window of any class raster in one form: small indices, and a codebook for what they mean."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import compress

import numpy as np

from segeval.arrays import Column
from segeval.formats.base import Mask
from segeval.formats.instances import Instances
from segeval.inputs.decoder import Codebook
from segeval.inputs.scene import Layer
from segeval.kernels.counting import look_up, occurring
from segeval.model.markers import MARKERS, UNCLASSIFIED
from segeval.scan.cells import Axis


@dataclass(frozen=True)
class LabelWindow:
    """A layer's pixels as indices into `book`, and its objects if it tells them apart."""

    layer: Layer
    index: Column
    book: Codebook
    instances: Instances | None = None

    @property
    def axis(self) -> Axis:
        return self.index, len(self.book)

    @cached_property
    def occurs(self) -> Column:
        """For each index of the codebook, whether any pixel has it."""
        return occurring(self.index, len(self.book))

    def look_up(self, by_index: Column) -> Column:
        """Each pixel's entry in a table that has one for each index of the codebook."""
        return look_up(by_index, self.index)

    def marked(self, pixels: Mask | None, marker: int) -> LabelWindow:
        """The same labels, but for these pixels, which are left out for this reason."""
        if pixels is None:
            return self
        index = self.index.astype(
            np.promote_types(self.index.dtype, np.min_scalar_type(len(self.book)))
        )
        np.copyto(index, len(self.book), where=pixels)
        return replace(self, index=index, book=_with_marker(self.book, marker))

    def picked(self, pick: Callable[[Column], Column]) -> LabelWindow:
        """Only some of its pixels."""
        own = self.instances and self.instances._replace(indices=pick(self.instances.indices))
        return replace(self, index=pick(self.index), instances=own)

    def votes(self) -> Column:
        """Each pixel's label as a vote. Unclassified comes after every class, to lose ties."""
        labels, last = self.book.labels, len(self.book.classes)
        dtype = np.promote_types(np.int16, np.min_scalar_type(-last - MARKERS - 1))
        return self.look_up(np.where(labels == UNCLASSIFIED, last, labels).astype(dtype))

    def from_votes(self, winners: Column) -> Column:
        """Turn winning votes back into labels."""
        return np.where(winners == len(self.book.classes), UNCLASSIFIED, winners)


@lru_cache(maxsize=64)  # windows with one codebook are decoded together
def _with_marker(book: Codebook, marker: int) -> Codebook:
    return replace(book, labels=np.append(book.labels, np.int32(marker)))


def compact(
    layers: Sequence[LabelWindow], positions: Sequence[Column], classes: tuple[int, ...]
) -> tuple[list[Column], tuple[int, ...]]:
    """Number from 1 only the classes that occur, so that most windows need a byte for a pixel.

    `positions` has, for each index of each layer, its place in `classes` or a marker. The tables
    that come back have 0 for any marker, and the labels' type has room for one more.
    """
    from segeval.kernels.neighbourhoods import label_type

    is_used = np.zeros(len(classes) + 1, bool)
    for layer, own in zip(layers, positions, strict=True):
        is_used[np.maximum(own[layer.occurs], -1)] = True
    is_used[-1] = False
    numbers = (np.cumsum(is_used) * is_used).astype(label_type(int(is_used.sum()) + 1))
    return [numbers[np.maximum(own, -1)] for own in positions], tuple(compress(classes, is_used))
