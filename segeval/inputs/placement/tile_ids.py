"""Whether the ids in a mosaic's tiles hold for all of it, or start again in each."""

from collections.abc import Sequence
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from segeval.arrays import Column
from segeval.formats.base import is_nodata
from segeval.geo.grid import Grid, Window, footprint
from segeval.inputs.axes import read_strips
from segeval.inputs.scene import Layer

_TILES_COMPARED = 4


class _Tile(NamedTuple):
    """The runs of ids in a tile: each one's id, its row, and its first and last column."""

    grid: Grid
    ids: Column
    rows: Column
    firsts: Column
    lasts: Column

    def reaching(self, other: Grid) -> Column:
        """The ids that may go on in another tile: beside it or, if it lies apart, at any edge."""
        height, width = self.grid.shape
        if near := footprint(other, self.grid.crop(Window(0, 0, height, width).padded(2))):
            rows, cols = near.moved(-2, -2).padded(2).slices
            is_near = (self.rows >= rows.start) & (self.rows < rows.stop)
            return np.asarray(
                self.ids[is_near & (self.lasts >= cols.start) & (self.firsts < cols.stop)]
            )
        is_outer = (
            np.isin(self.rows, (0, height - 1)) | (self.firsts == 0) | (self.lasts == width - 1)
        )
        return np.asarray(self.ids[is_outer])


def ids_start_again(layers: Sequence[Layer]) -> bool:
    """Whether two tiles have mostly the same ids, in objects that cannot cross between them."""
    tiles = list(islice((own for own in map(_read, layers) if len(own.ids)), _TILES_COMPARED))
    return any(_share_ids(*pair) for pair in combinations(tiles, 2))


def _share_ids(one: _Tile, other: _Tile) -> bool:
    ours, theirs = np.unique(one.ids), np.unique(other.ids)
    crossing = np.intersect1d(one.reaching(other.grid), other.reaching(one.grid))
    repeated = len(np.intersect1d(ours, theirs)) - len(crossing)
    fewest = min(len(ours), len(theirs))
    return bool(2 * repeated > fewest or (2 * repeated == fewest and ours[0] == theirs[0]))


def _read(layer: Layer) -> _Tile:
    raster, decoder, found, top = layer.raster, layer.decoder, [], 0
    for bands, *_ in read_strips(raster):
        values = (
            bands[0] if len(bands) == 1 else np.tensordot(256 ** np.arange(len(bands)), bands, 1)
        )
        is_first = np.ones(values.shape, bool)
        is_first[:, 1:] = values[:, 1:] != values[:, :-1]
        starts = np.flatnonzero(is_first)
        ids, (rows, firsts) = values.ravel()[starts], np.divmod(starts, values.shape[1])
        lasts = (np.append(starts[1:], values.size) - 1) % values.shape[1]
        is_id = (ids >= (decoder.id_divisor or 1)) & ~is_nodata(ids, raster.nodata)
        is_id &= ~np.isin(ids, list(decoder.ignore))
        found.append([own[is_id] for own in (ids, rows + top, firsts, lasts)])
        top += len(values)
    return _Tile(raster.grid, *map(np.concatenate, zip(*found, strict=True)))
