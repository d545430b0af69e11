"""Putting images or tiles in a sequence, such that those next to each other are neighbours."""

import re

import numpy as np

from segeval.arrays import Column, Floats
from segeval.model.layout import Layout, Units

_CURVE_BITS = 16
_NUMBER = re.compile(r"(\d+)")


def by_name(layout: Layout, images: Column) -> Column:
    """The order of these images by name, with frame2 before frame10.

    Unnamed images keep the order in which they were added. Where names repeat, as when the counts
    of two videos were added, each round of them follows the one before.
    """
    names = [name for own in layout.images for name, _ in own.files or [(own.name, None)]]
    seen: dict[str | None, int] = {}
    rounds = []
    for name in names:
        seen[name] = seen.get(name, 0) + 1
        rounds.append(seen[name])
    keys = [_with_numbers(names[image] or "") for image in images.tolist()]
    order = np.array(sorted(range(len(keys)), key=keys.__getitem__), np.int64)
    return order[np.argsort(np.array(rounds)[images[order]], kind="stable")]


def _with_numbers(name: str) -> tuple[str | int, ...]:
    parts = _NUMBER.split(name)
    parts[1::2] = map(int, parts[1::2])
    return tuple(parts)


def tiles_by_place(units: Units, tiles: Column) -> Column:
    """The order of these tiles: raster by raster, and in each along a Hilbert curve."""
    raster, row, col = units.tiles(tiles)
    return np.lexsort((_along_hilbert_curve(col + 0.5, row + 0.5, 0.5), raster))


def images_by_place(layout: Layout, images: Column) -> Column | None:
    """The order of these images along a Hilbert curve, if most touch the next on the ground."""
    grids = [layout.images[raster].grid for raster in layout.raster_of[images]]
    if not all(grid.crs for grid in grids) or len(set(grids)) < len(grids):
        return None
    bounds = np.array([grid.bounds for grid in grids])
    centres, sizes = (bounds[:, 2:] + bounds[:, :2]) / 2, bounds[:, 2:] - bounds[:, :2]
    _, crs = np.unique([str(grid.crs) for grid in grids], return_inverse=True)
    x, y = centres.T
    order = np.lexsort((_along_hilbert_curve(x, -y, sizes.min() / 2), crs))
    centres, sizes = centres[order], sizes[order]
    touch = np.abs(np.diff(centres, axis=0)) <= 1.01 * (sizes[1:] + sizes[:-1]) / 2
    return order if touch.all(axis=1).mean() > 0.5 else None


def _along_hilbert_curve(x: Floats, y: Floats, margin: float) -> Column:
    """How far along a curve each point lies, which fills the square around them without a jump."""
    side = max(np.ptp(x), np.ptp(y)) + 2 * margin
    col, row = (((own - own.min() + margin) / side * 2**_CURVE_BITS).astype(int) for own in (x, y))
    distance: Column = np.zeros_like(col)
    for bit in reversed(range(_CURVE_BITS)):
        right, lower = (col >> bit) & 1, (row >> bit) & 1
        distance = 4 * distance + ((3 * right) ^ lower)
        # In the two upper quarters the curve is mirrored, along one diagonal or the other.
        mirrored = np.where(right, [~row, ~col], [row, col])
        col, row = np.where(lower, [col, row], mirrored)
    return distance
