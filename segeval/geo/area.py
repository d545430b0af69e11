"""The true ground area of pixels, on the WGS 84 ellipsoid."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from segeval.arrays import Floats
from segeval.geo.crs import EARTH_RADIUS, is_geographic, is_on_earth, reproject
from segeval.geo.grid import Grid

Ints = NDArray[np.int64]

SQUARE_METRES_PER_HECTARE = 10_000

_ECCENTRICITY = 0.0818191908426215
_PROBE_SPACING = 50_000  # metres; interpolating between probes then errs by 2e-5 at most
_BAND = 256
_MOST_CHANGE_IN_A_BAND = 5e-4


@dataclass(frozen=True)
class _Axis:
    """Where area was probed along one axis, and bands within which it is taken as constant."""

    probes: Floats
    edges: Ints

    @classmethod
    def banded(cls, probes: Floats, log_area: Floats, length: int) -> _Axis:
        steps = np.abs(np.diff(log_area, axis=0)).max(axis=1, initial=0)
        change = np.concatenate([[0], np.cumsum(steps)])
        if change[-1] < 1e-6:
            return cls(probes, np.array([0, length]))
        edges = np.append(np.arange(0, length, _BAND), length)
        while True:
            steep = np.diff(np.interp(edges, probes, change)) > _MOST_CHANGE_IN_A_BAND
            steep &= np.diff(edges) > 1
            if not steep.any():
                return cls(probes, edges)
            edges = np.union1d(edges, (edges[:-1] + edges[1:])[steep] // 2)

    def neighbours(self, pixels: Ints) -> tuple[Ints, Ints, Floats]:
        """The probes on either side of each pixel's band, and the weight of the second."""
        band = np.searchsorted(self.edges, pixels, side="right")
        centres = (self.edges[band - 1] + self.edges[band]) / 2
        position = np.interp(centres, self.probes, np.arange(len(self.probes)))
        before = position.astype(np.int64)
        return before, np.minimum(before + 1, len(self.probes) - 1), position - before


@dataclass(frozen=True)
class GroundArea:
    """Pixel area as a step function that depends on the grid alone, never on tiles or windows."""

    rows: _Axis
    cols: _Axis
    probed: Floats

    def at(self, rows: Ints, cols: Ints) -> Floats:
        """Square metres of one pixel, at each of these rows and columns."""
        above, below, down = self.rows.neighbours(rows)
        left, right, across = self.cols.neighbours(cols)
        upper, lower = (
            self.probed[row, left] * (1 - across) + self.probed[row, right] * across
            for row in (above, below)
        )
        return upper + (lower - upper) * down


@lru_cache(maxsize=16)
def ground_area(grid: Grid) -> GroundArea | None:
    """The grid's pixel areas, or None if it has no place on Earth."""
    if grid.transform is None or grid.crs is None or not is_on_earth(grid.crs):
        return None
    from rasterio.crs import CRS

    crs = CRS.from_wkt(grid.crs)
    unit = crs.units_factor[1]
    height, width = grid.shape
    if is_geographic(grid.crs) and not grid.rotated and "DERIVINGCONVERSION" not in grid.crs:
        rows, cols = _spread(height, 4097), np.array([0.5])
        probed = _between_parallels(grid, rows, unit)[:, None]
    else:
        metres = np.array(grid.resolution) * unit * (EARTH_RADIUS if is_geographic(grid.crs) else 1)
        across, down = np.clip(metres * (width, height) / _PROBE_SPACING, 5, 513).astype(int)
        rows, cols = _spread(height, down), _spread(width, across)
        probed = _by_local_scale(grid, rows, cols, metres)
    known = probed > 0
    if not known.any():
        return None
    if not known.all():  # the corners of a world map lie off the globe
        from scipy.ndimage import distance_transform_edt

        nearest = distance_transform_edt(~known, return_distances=False, return_indices=True)
        probed = probed[tuple(nearest)]
    log_area = np.log(probed)
    along = _Axis.banded(rows, log_area, height), _Axis.banded(cols, log_area.T, width)
    return GroundArea(*along, probed)


def _spread(length: int, most: int) -> Floats:
    return np.linspace(0.5, length - 0.5, min(length, most))


def _between_parallels(grid: Grid, rows: Floats, radians_per_unit: float) -> Floats:
    def from_equator(row: Floats) -> Floats:
        latitude = np.clip(grid.to_world(0, row)[1] * radians_per_unit, -np.pi / 2, np.pi / 2)
        sine, e = np.sin(latitude), _ECCENTRICITY
        authalic = sine / (1 - (e * sine) ** 2) + np.arctanh(e * sine) / e
        return EARTH_RADIUS**2 * (1 - e**2) / 2 * authalic

    zone = np.abs(from_equator(rows + 0.5) - from_equator(rows - 0.5))
    return zone * grid.resolution[0] * radians_per_unit


def _by_local_scale(grid: Grid, rows: Floats, cols: Floats, pixel_metres: Floats) -> Floats:
    """Measure a small cross at each probe in 3-D, where poles and the date line are no trouble."""
    col, row = np.meshgrid(cols, rows)
    across, down = 100 / pixel_metres
    x, y = grid.to_world([col - across, col + across, col, col], [row, row, row - down, row + down])
    longitude, latitude = np.radians(reproject(x, y, grid.crs, "EPSG:4326"))
    normal = EARTH_RADIUS / np.sqrt(1 - (_ECCENTRICITY * np.sin(latitude)) ** 2)
    radius, z = normal * np.cos(latitude), normal * np.sin(latitude) * (1 - _ECCENTRICITY**2)
    points = np.stack([radius * np.cos(longitude), radius * np.sin(longitude), z], axis=-1)
    left, right, top, bottom = points
    spanned: Floats = np.linalg.norm(np.cross(right - left, bottom - top), axis=-1)
    return spanned / float(4 * across * down)
