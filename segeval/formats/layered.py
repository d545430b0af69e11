"""Classes that each have a mask of their own, and so may overlap: channels, layers or files.

They are merged into one band. Each of its values stands for the set of classes that mark a pixel.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from segeval.arrays import Column
from segeval.errors import NotAClassMapError
from segeval.formats.base import Mask, Pixels, Raster, Reader, either, is_nodata, missing_in
from segeval.geo.grid import Window
from segeval.model.legend import Legend
from segeval.notes import Note

_PIXELS_AT_ONCE = 2**22
_MOST_SETS = 4096


class Masks(NamedTuple):
    """A raster, and for each of its bands the class that it marks, or the class of each value."""

    raster: Raster
    codes: Sequence[int | Mapping[int, int]]


@dataclass(frozen=True, kw_only=True, eq=False)
class LayeredRaster(Raster):
    """Its reader's `sets` say what its values stand for.

    Attributes:
        threshold: From which value a mask marks a pixel. Without one it must hold 0 and one other.
        void: Values that are themselves codes, in any mask.
        no_label: The value that the user gave as the masks' nodata.
    """

    parts: Sequence[Masks]
    classes: Legend
    threshold: float | None = None
    void: frozenset[int] = frozenset()
    no_label: float | None = None

    def open(self) -> Reader:
        return _LayeredReader(self)

    def legend(self, notes: list[Note]) -> Legend:
        return self.classes


class _LayeredReader(Reader):
    def __init__(self, raster: LayeredRaster) -> None:
        self._raster, self._whole = raster, Window(0, 0, *raster.grid.shape)
        self._numbers = {frozenset[int](): 0}
        self._marks: dict[tuple[int, int], float] = {}  # the value that each plain mask has shown
        self._merged: Pixels | None = None
        self.sets = [raster.blank]

    def read(self, window: Window) -> Pixels:
        if not self._raster.sequential:
            return self._merge(window)
        # Only one part at a time is held, since a case may have a hundred.
        self._merged = self._merged or self._merge(self._whole)
        return self._merged.within(window)

    def _merge(self, window: Window) -> Pixels:
        index: Column = np.zeros(window.size, np.uint8)
        hidden: Mask | None = None
        for number, (raster, _) in enumerate(self._raster.parts):
            bands, masked, *_ = raster.like(use_masks=self._raster.use_masks).read_once(window)
            # A mask's background is often tagged as nodata, or saved as transparent.
            hidden = either(hidden, masked, missing_in(bands, raster.nodata or None))
            if self._raster.no_label is not None:
                hidden = either(hidden, *is_nodata(bands, self._raster.no_label))
            for band, values in enumerate(bands.reshape(len(bands), -1)):
                if raster.scales:
                    scale, offset = raster.scales[raster.bands[band] - 1]
                    values = values * scale + offset
                for start in range(0, window.size, _PIXELS_AT_ONCE):
                    index = self._marked(index, start, values, (number, band), hidden)
        self.sets = [own or self._raster.blank for own in self._numbers]
        return Pixels(index.reshape(1, *window.shape), hidden)

    def _marked(
        self, index: Column, start: int, values: Column, mask: tuple[int, int], hidden: Mask | None
    ) -> Column:
        """The index, with the classes that one stretch of one mask adds."""
        from segeval.kernels.counting import to_indices

        stretch, least = slice(start, start + _PIXELS_AT_ONCE), self._raster.threshold
        values = values[stretch]
        if least is not None:
            values = np.where(np.isin(values, list(self._raster.void)), values, values >= least)
        is_marked = values != 0 if hidden is None else (values != 0) & ~hidden.ravel()[stretch]
        if not len(places := np.flatnonzero(is_marked)):
            return index
        if (found := to_indices(values[places], _MOST_SETS)) is None:
            raise self._not_a_mask(mask, *np.unique(values[places])[:2])
        codes = [self._code(mask, value) for value in found[0].tolist()]
        pairs = index[start + places].astype(np.uint32) * len(codes) + found[1]
        found = to_indices(pairs, min(len(pairs), len(self._numbers) * len(codes)))
        assert found is not None
        distinct, pair = found
        before = list(self._numbers)
        # A segment that is not scored has the code 0, and adds nothing.
        added = [{code} if code or not self._raster.blank else set() for code in codes]
        after = (before[own // len(codes)] | added[own % len(codes)] for own in distinct.tolist())
        numbers = [self._numbers.setdefault(own, len(self._numbers)) for own in after]
        if len(self._numbers) > _MOST_SETS:
            raise NotAClassMapError(
                f"The classes of {self._raster.name} overlap in over {_MOST_SETS:,} combinations, "
                "which is the limit. Score fewer classes at a time."
            )
        index = index.astype(np.min_scalar_type(len(self._numbers)), copy=False)
        index[start + places] = np.array(numbers, index.dtype)[pair]
        return index

    def _code(self, mask: tuple[int, int], value: float) -> int:
        raster, codes = self._raster.parts[mask[0]]
        if isinstance(own := codes[mask[1]], Mapping):
            if value not in own:
                raise NotAClassMapError(
                    f"{raster.name} holds {value:g}, but none of its segments has that value. Save "
                    "it again from 3D Slicer."
                )
            return own[int(value)]
        if value in self._raster.void:
            return int(value)
        if value % 1 or self._marks.setdefault(mask, value) != value:
            raise self._not_a_mask(mask, self._marks.get(mask, value), value)
        return own

    def _not_a_mask(self, mask: tuple[int, int], *values: float) -> NotAClassMapError:
        raster = self._raster.parts[mask[0]].raster
        name = f"Band {mask[1] + 1} of {raster.name}" if len(raster.bands) > 1 else raster.name
        seen = " and ".join(f"{value:g}" for value in dict.fromkeys(values))
        return NotAClassMapError(
            f"{name} is read as the mask of one class, so it may hold 0 and one whole number, but "
            f"it holds {seen}. If those are probabilities, give --predicted-threshold or "
            "--reference-threshold."
        )
