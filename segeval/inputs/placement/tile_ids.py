"""Whether the ids in a mosaic's tiles hold for all of it, or start again in each."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from segeval.arrays import Column
from segeval.formats.base import Raster, is_nodata
from segeval.geo.grid import footprint
from segeval.inputs.axes import read_strips
from segeval.inputs.scene import Layer

_TILES_WANTED, _MOST_TILES_READ = 4, 32


def ids_start_again(tiles: Sequence[Layer]) -> bool:
    """Whether two tiles have mostly the same ids, among those that reach no edge and no overlap."""
    found: dict[Raster, Column] = {}
    for layer in tiles[:: -(-len(tiles) // _MOST_TILES_READ)]:
        if len(found) < _TILES_WANTED and len(ids := _inner_ids(layer, tiles)):
            found[layer.raster] = ids
    return any(
        2 * len(np.intersect1d(ours, theirs)) > min(len(ours), len(theirs))
        for ours, theirs in combinations(found.values(), 2)
    )


def _inner_ids(layer: Layer, tiles: Sequence[Layer]) -> Column:
    raster, decoder = layer.raster, layer.decoder
    is_outer = np.ones(raster.grid.shape, bool)
    is_outer[1:-1, 1:-1] = False
    for other in (own.raster.grid for own in tiles if own is not layer):
        if shared := footprint(other, raster.grid):
            is_outer[shared.slices] = True
    every, outer, top = [], [], 0
    for pixels in read_strips(raster):
        values = (
            np.tensordot(256 ** np.arange(len(pixels.bands)), pixels.bands, 1)
            if len(pixels.bands) > 1
            else pixels.bands[0]
        )
        every.append(np.unique(values))
        outer.append(np.unique(values[is_outer[top : top + len(values)]]))
        top += len(values)
    ids = np.setdiff1d(np.concatenate(every), np.concatenate(outer))
    is_id = (ids >= (decoder.id_divisor or 1)) & ~np.isin(ids, list(decoder.ignore))
    return np.asarray(ids[is_id & ~is_nodata(ids, raster.nodata)])
