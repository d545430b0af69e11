"""The tiles of a folder as one raster. Where they overlap, the last that has data gives it."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from segeval.errors import InputError
from segeval.formats.base import Mask, Pixels, Raster, Reader, Uniform, either, nodata_in
from segeval.formats.gdal.fetching import ByteRange
from segeval.geo.grid import Grid, Lattice, Tiling, Window, WindowIndex, footprint
from segeval.inputs.placement import Placement, place, placed_ranges, read_placed
from segeval.model.legend import Legend
from segeval.notes import Note
from segeval.options.reading import Align

_MOST_OPEN = 4
_MOST_SOURCE_PIXELS = 2**24


class Member(NamedTuple):
    """A tile, and how it lies on the mosaic's grid."""

    raster: Raster
    placement: Placement


@dataclass(frozen=True, kw_only=True, eq=False)
class MosaicRaster(Raster):
    """Tiles whose bands and nodata are already chosen. `index` has where each may reach.

    Attributes:
        ignored: Stored values that are no class, and so give way to another tile's data.
    """

    members: Sequence[Member]
    index: WindowIndex
    ignored: tuple[int, ...] = ()

    def open(self) -> Reader:
        return _MosaicReader(self)

    def legend(self, notes: list[Note]) -> Legend:
        return self.members[0].raster.legend(notes) if self.members else Legend()

    def remote_ranges(self, window: Window) -> Iterator[ByteRange]:
        for number, part in self.index.meeting(window):
            yield from placed_ranges(*self.members[number], self.grid, part)


class Mosaic:
    """A folder's tiles, of which each scene gets those that it needs."""

    def __init__(self, name: str, tiles: Sequence[Raster], ignored: tuple[int, ...] = ()) -> None:
        self.name, self.tiles, self.ignored = name, tiles, ignored
        self.tiling = Tiling([tile.grid for tile in tiles])
        first = tiles[0]
        for tile in tiles:
            if (len(tile.bands), tile.scales) != (len(first.bands), first.scales):
                raise InputError(
                    f"{first.name} and {tile.name} differ in their bands or their scale, so they "
                    "cannot be tiles of one raster. Move one out of the folder, or export them "
                    "alike."
                )
        self.dtype = np.result_type(*{tile.dtype for tile in tiles})

    def placed(self, grid: Grid, reference_name: str, align: Align) -> Member:
        """The tiles near a grid as one raster, and how that lies on it."""
        near = self.tiling.near(grid) if grid.transform else range(len(self.tiles))
        rasters = list(map(self._on_lattice, self.tiling.lattices(near)))
        members = [Member(each, place(each, grid, reference_name, align)) for each in rasters]
        members = [member for member in members if member.placement.overlaps]
        if len(members) == 1:
            return members[0]
        if align == "majority" and any(member.placement.resample for member in members):
            raise InputError(
                f"The tiles in {self.name} lie on several grids, and --align majority needs them "
                "on one. Use --align nearest."
            )
        if align == "auto":  # there is no vote across several grids
            members = [
                Member(each, place(each, grid, reference_name, "nearest")) for each, _ in members
            ]
        members.sort(key=lambda member: not member.placement.resample)  # exact pixels win
        windows = [_reach(member, grid) for member in members]
        note = next(filter(None, (member.placement.note for member in members)), None)
        return Member(
            self._joined(grid, members, windows), Placement(overlaps=bool(members), note=note)
        )

    def _on_lattice(self, lattice: Lattice) -> Raster:
        if len(lattice.tiles) == 1:
            return self.tiles[lattice.tiles[0]]
        places = zip(lattice.tiles, lattice.windows, strict=True)
        members = [Member(self.tiles[tile], Placement((-at.row, -at.col))) for tile, at in places]
        return self._joined(lattice.grid, members, lattice.windows)

    def _joined(self, grid: Grid, members: list[Member], windows: list[Window]) -> Raster:
        rasters = [member.raster for member in members] or self.tiles[:1]
        first, has_one_tag = rasters[0], len(set(map(_tags, rasters))) == 1
        blocks = [raster.block for raster, placement in members if not placement.resample]
        rows, cols = np.max([(1, 1), *blocks], axis=0).tolist()
        return MosaicRaster(
            name=self.name,
            grid=grid,
            dtype=self.dtype,
            format=first.format,
            bands=first.bands,
            nodata=first.nodata if has_one_tag else None,
            more_nodata=first.more_nodata if has_one_tag else (),
            scales=first.scales,
            stamps=tuple(stamp for raster in rasters for stamp in raster.stamps),
            is_remote=any(raster.is_remote for raster in rasters),
            block=(rows, cols),
            members=members,
            index=WindowIndex(windows),
            ignored=self.ignored,
        )


def _tags(raster: Raster) -> str:
    return str((raster.nodata, raster.more_nodata))  # as text, in which NaN equals NaN


def _reach(member: Member, grid: Grid) -> Window:
    raster, placement = member
    if not placement.resample:
        return Window(0, 0, *raster.grid.shape).moved(-placement.offset[0], -placement.offset[1])
    return (footprint(raster.grid, grid) or Window(0, 0, 0, 0)).with_slack()


def _are_tiles_of(window: Window, parts: Sequence[tuple[int, Window]]) -> bool:
    """Whether these parts of a window cover each of its pixels exactly once."""
    if sum(part.size for _, part in parts) != window.size:
        return False
    index = WindowIndex([part for _, part in parts])
    meet = (index.starts[:, :, None] < index.stops[:, None]).all(axis=0)
    return bool((meet & meet.T).sum() == len(parts))


@dataclass
class _MosaicReader(Reader):
    raster: MosaicRaster
    readers: dict[int, Reader] = field(default_factory=dict)  # the last that was used comes last

    def read(self, window: Window) -> Pixels:
        raster, parts = self.raster, self.raster.index.meeting(window)
        if len(parts) == 1 and parts[0][1] == window:
            return self._read_member(*parts[0])
        bands = np.zeros((len(raster.bands), *window.shape), raster.dtype)
        # Most windows hide no pixel, so a mask is made only once it has one to hide.
        masks: dict[str, Mask] = {}
        is_tiled = _are_tiles_of(window, parts)
        if not is_tiled:
            masks["absent"] = np.ones(window.shape, bool)
        for number, part in reversed(parts):
            at, pixels = part.slices_in(window), self._read_member(number, part)
            wanted: Mask | bool = True
            if not is_tiled:
                unfilled = either(
                    *(m[at] for m in masks.values()), nodata_in(bands[:, *at], raster)
                )
                if raster.ignored:
                    unfilled = either(unfilled, self._gives_way(bands[:, *at], pixels))
                if unfilled is None:
                    continue
                wanted = unfilled if pixels.absent is None else unfilled & ~pixels.absent
            np.copyto(bands[:, *at], pixels.bands, where=wanted)
            for name, mask in zip(Pixels._fields[1:], pixels[1:], strict=True):
                if mask is not None and name not in masks:
                    masks[name] = np.zeros(window.shape, bool)
                if name in masks:
                    np.copyto(masks[name][at], False if mask is None else mask, where=wanted)
        return Pixels(bands, **{name: either(mask) for name, mask in masks.items()})

    def fingerprint(self, window: Window) -> Hashable | None:
        mosaic, parts = self.raster, self.raster.index.meeting(window)
        if len(parts) > _MOST_OPEN:
            return None  # they would be opened twice
        found = []
        for number, part in parts:
            raster, placement = mosaic.members[number]
            if placement.resample:
                return None
            if not (stored := self._reader(number).fingerprint(part.moved(*placement.offset))):
                return None
            found.append((part.moved(-window.row, -window.col), _tags(raster), stored))
        is_alike = len({each[1:] for each in found}) == 1 and isinstance(found[0][2], Uniform)
        return found[0][1:] if is_alike and _are_tiles_of(window, parts) else ("parts", *found)

    def close(self) -> None:
        while self.readers:
            self.readers.popitem()[1].close()

    def _gives_way(self, bands: NDArray[Any], other: Pixels) -> Mask:
        """Where these bands have an ignored value, and another tile has data."""
        is_ignored = np.isin(bands[0], self.raster.ignored)
        lacking = either(*other[1:], nodata_in(other.bands, self.raster))
        return is_ignored if lacking is None else is_ignored & ~lacking

    def _read_member(self, number: int, window: Window) -> Pixels:
        mosaic, member = self.raster, self.raster.members[number]
        (bands, masked, transparent, absent), outside = read_placed(
            self._reader(number), *member, mosaic.grid, window, _MOST_SOURCE_PIXELS
        )
        if _tags(member.raster) != _tags(mosaic):
            masked = either(masked, nodata_in(bands, member.raster))
        return Pixels(
            bands.astype(mosaic.dtype, copy=False), masked, transparent, either(absent, outside)
        )

    def _reader(self, number: int) -> Reader:
        reader = self.readers.pop(number, None) or self.raster.members[number].raster.open()
        if len(self.readers) >= _MOST_OPEN:
            self.readers.pop(next(iter(self.readers))).close()
        self.readers[number] = reader
        return reader
