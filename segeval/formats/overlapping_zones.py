"""Polygons of zones that overlap, burnt as the set of zones that hold each pixel."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from segeval.formats.base import Mask
from segeval.formats.polygons import PolygonRaster
from segeval.geo.grid import Window
from segeval.model.layout import joint_code
from segeval.model.table import Column


@dataclass(frozen=True, kw_only=True, eq=False)
class OverlappingZones(PolygonRaster):
    """Zones that merely touch share no pixel: a centre on their border goes to the later one.

    Attributes:
        overlapped: For a zone's code, the codes of the zones that it overlaps.
    """

    overlapped: Mapping[int, set[int]]

    @classmethod
    def of(
        cls, rasters: Iterable[PolygonRaster], pairs: Iterable[tuple[int, int]]
    ) -> list[PolygonRaster]:
        overlapped: dict[int, set[int]] = {}
        for one, other in pairs:
            overlapped.setdefault(one, set()).add(other)
            overlapped.setdefault(other, set()).add(one)
        return [cls(**vars(own.like(overlaps=True)), overlapped=overlapped) for own in rasters]

    def read_sets(self, window: Window) -> tuple[Column, list[int | None]]:
        """An index for each pixel, and the `joint_code` that each index stands for, if any."""
        index = np.zeros(window.shape, np.int32)
        index_of: dict[frozenset[int], int] = {frozenset(): 0}
        sets = list(index_of)
        for zone, part, inside in self._each_zone(window):
            here = index[part.slices_in(window)]
            before = here[inside]
            after = np.zeros(len(sets), np.int32)
            for old in np.flatnonzero(np.bincount(before)):
                shared = sets[old].intersection(self.overlapped.get(zone, ())) | {zone}
                if shared not in index_of:
                    index_of[shared] = len(sets)
                    sets.append(shared)
                after[old] = index_of[shared]
            here[inside] = after[before]
        return index, [joint_code(zones) if zones else None for zones in sets]

    def _each_zone(self, window: Window) -> Iterator[tuple[int, Window, Mask]]:
        """The zones in the file's order, each with a part of the window and its pixels there."""
        near = np.flatnonzero(self._near(window))
        zone_of_near, zone_of_unprojected = (
            self.codes[owners] for owners in (self.owners[near], self.unprojected.owners)
        )
        zones = {*zone_of_near.tolist(), *zone_of_unprojected.tolist()}
        for zone in sorted(zones, key=self._last_polygon.__getitem__):
            own = near[zone_of_near == zone]
            unprojected = self.unprojected.where(zone_of_unprojected == zone)
            part = window if len(unprojected.owners) else _around(self.boxes[own], window)
            if part.size:
                alone = self.like(
                    shapes=self.shapes[own],
                    boxes=self.boxes[own],
                    owners=self.owners[own],
                    unprojected=unprojected,
                    codes=np.broadcast_to(1, self.codes.shape),
                    dtype=np.dtype(np.uint8),
                    nodata=0,
                    fill=0,
                )
                yield zone, part, alone.read(part).bands[0] == 1

    @cached_property
    def _last_polygon(self) -> dict[int, int]:
        return {code: position for position, code in enumerate(self.codes.tolist())}


def _around(boxes: Column, window: Window) -> Window:
    """The part of the window that these boxes reach."""
    left, top = map(int, np.floor(boxes[:, :2].min(axis=0)))
    right, bottom = map(int, np.ceil(boxes[:, 2:].max(axis=0)))
    return Window(top, left, bottom - top, right - left).overlap(window)
