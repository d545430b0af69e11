"""Where pixels lie: windows, grids, and how the grids of many tiles lie to one another."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from segeval.arrays import Floats
from segeval.errors import InputError
from segeval.geo.crs import Points, crs_name, full_turn, reproject, same_crs

Transform = tuple[float, float, float, float, float, float]

IDENTITY: Transform = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0)
ROUNDING = 0.01  # pixels by which two grids may differ and be the same

_CORNERS = np.array([[0, 1, 0, 1], [0, 0, 1, 1]])


class Window(NamedTuple):
    """A rectangle of pixels."""

    row: int
    col: int
    height: int
    width: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def size(self) -> int:
        return self.height * self.width

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.row, self.row + self.height), slice(self.col, self.col + self.width)

    def moved(self, rows: int, cols: int) -> Window:
        return Window(self.row + rows, self.col + cols, self.height, self.width)

    def with_slack(self) -> Window:
        """Larger, since an edge may bulge between the points by which a footprint is found."""
        return self.padded(2 + max(self.shape) // 32)

    def padded(self, halo: int) -> Window:
        row, col, height, width = self
        return Window(row - halo, col - halo, height + 2 * halo, width + 2 * halo)

    def slices_in(self, outer: Window) -> tuple[slice, slice]:
        """Where this window lies in an array of the pixels of a larger one."""
        return self.moved(-outer.row, -outer.col).slices

    def within(self, shape: tuple[int, int]) -> Window:
        """The part that lies inside a raster of this shape. It may be empty."""
        row, col = max(self.row, 0), max(self.col, 0)
        height = min(self.row + self.height, shape[0]) - row
        width = min(self.col + self.width, shape[1]) - col
        return Window(row, col, max(height, 0), max(width, 0))

    def overlap(self, other: Window) -> Window:
        """The pixels that both have. It may be empty."""
        return self.moved(-other.row, -other.col).within(other.shape).moved(other.row, other.col)

    def halves(self) -> tuple[Window, Window]:
        """The window cut across its longer side."""
        row, col, height, width = self
        if height >= width:
            cut = height // 2
            return Window(row, col, cut, width), Window(row + cut, col, height - cut, width)
        cut = width // 2
        return Window(row, col, height, cut), Window(row, col + cut, height, width - cut)


@dataclass(frozen=True)
class Grid:
    """A raster's shape and, if it has them, its affine transform and its CRS as WKT.

    Attributes:
        depth: For a volume, how many slices lie one below the other in its rows. Otherwise 0.
        spacing: The size of a voxel along the slices, rows and columns, or of a pixel along those
            two. It is in the `unit`, which is empty if the user gave the spacing.
    """

    shape: tuple[int, int]
    transform: Transform | None = None
    crs: str | None = None
    depth: int = 0
    spacing: tuple[float, ...] | None = None
    unit: str = ""

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def voxels(self) -> tuple[int, int, int]:
        """Its slices, rows and columns. An image has one slice."""
        return self.depth or 1, self.shape[0] // (self.depth or 1), self.shape[1]

    @property
    def rotated(self) -> bool:
        return self.transform is not None and bool(self.transform[1] or self.transform[3])

    @property
    def resolution(self) -> tuple[float, float]:
        """A pixel's width and height."""
        a, b, _, d, e, _ = self.transform or IDENTITY
        return float(np.hypot(a, d)), float(np.hypot(b, e))

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """Least x, least y, greatest x and greatest y."""
        (a, b, c, d, e, f), (height, width) = self.transform or IDENTITY, self.shape
        corners = list(product((0.0, width), (0.0, height)))
        x, y = [a * i + b * j + c for i, j in corners], [d * i + e * j + f for i, j in corners]
        return float(min(x)), float(min(y)), float(max(x)), float(max(y))

    def lattice(self, points: int) -> Points:
        """Columns and rows of points spread evenly from corner to corner."""
        cols, rows = np.meshgrid(*(np.linspace(0, side, points) for side in self.shape[::-1]))
        return cols, rows

    def to_world(self, cols: ArrayLike, rows: ArrayLike) -> Points:
        a, b, c, d, e, f = self.transform or IDENTITY
        cols, rows = np.asarray(cols, float), np.asarray(rows, float)
        return a * cols + b * rows + c, d * cols + e * rows + f

    def to_pixel(self, x: ArrayLike, y: ArrayLike) -> Points:
        """Fractional columns and rows. A pixel's centre lies at .5."""
        a, b, c, d, e, f = self.transform or IDENTITY
        x, y, determinant = np.asarray(x, float) - c, np.asarray(y, float) - f, a * e - b * d
        return (e * x - b * y) / determinant, (a * y - d * x) / determinant

    def locate(self, x: ArrayLike, y: ArrayLike, crs: str | None) -> Points:
        """Fractional columns and rows of points given in any CRS."""
        x, y = reproject(x, y, crs, self.crs)
        if turn := full_turn(self.crs):  # a longitude names the same meridian as itself plus 360
            west, _, east, _ = self.bounds
            x = x - turn * np.round((x - (west + east) / 2) / (turn + 1e-6))
        return self.to_pixel(x, y)

    def project(self, cols: ArrayLike, rows: ArrayLike, onto: Grid) -> Points:
        """Where positions on this grid lie on another."""
        return onto.locate(*self.to_world(cols, rows), self.crs)

    def crop(self, window: Window) -> Grid:
        a, b, _, d, e, _ = self.transform or IDENTITY
        x, y = self.to_world(window.col, window.row)
        return Grid(window.shape, (a, b, float(x), d, e, float(y)), self.crs)

    def describe_size(self) -> str:
        if self.depth:
            return "{2:,} × {1:,} × {0:,} voxels".format(*self.voxels)
        return f"{self.shape[1]:,} × {self.shape[0]:,} pixels"

    def describe_extent(self) -> str:
        west, south, east, north = self.bounds
        return f"x {west:.9g} to {east:.9g}, y {south:.9g} to {north:.9g} ({crs_name(self.crs)})"


def no_overlap(name: str, extent: str, reference_name: str, grid: Grid) -> InputError:
    return InputError(
        f"{name} and {reference_name} do not overlap. The first covers {extent}, and the second "
        f"{grid.describe_extent()}. Check that they are of the same place, and that each has the "
        "right CRS."
    )


def footprint(part: Grid, whole: Grid) -> Window | None:
    """The pixels of `whole` whose centres lie in the box around `part`, if there are any."""
    cols, rows = part.project(*part.lattice(17), whole)
    # Seen from a regional CRS, most of a world map is nowhere. So look from the other side too.
    our_cols, our_rows = whole.lattice(17)
    back_cols, back_rows = whole.project(our_cols, our_rows, part)
    height, width = part.shape
    margins = [back_cols, width - back_cols, back_rows, height - back_rows]
    under = np.min(margins, axis=0) > ROUNDING
    cols = np.append(cols[np.isfinite(cols)], our_cols[under])
    rows = np.append(rows[np.isfinite(rows)], our_rows[under])
    if not cols.size:
        return None
    top, left, bottom, right = (
        math.ceil(edge - 0.5 - 1e-6) for edge in (rows.min(), cols.min(), rows.max(), cols.max())
    )
    window = Window(top, left, bottom - top, right - left).within(whole.shape)
    return window if window.size else None


class WindowIndex:
    """Windows, of which those that meet another are quickly found."""

    def __init__(self, windows: Sequence[Window]) -> None:
        self.windows = windows
        boxes = np.array(windows, np.int64).reshape(-1, 4).T.copy()
        self.starts, self.stops = boxes[:2], boxes[:2] + boxes[2:]

    def meeting(self, window: Window) -> list[tuple[int, Window]]:
        """The position of each that shares pixels with this window, and those pixels."""
        (tops, lefts), (bottoms, rights), (rows, cols) = self.starts, self.stops, window.slices
        found = np.flatnonzero(
            (tops < rows.stop)
            & (bottoms > rows.start)
            & (lefts < cols.stop)
            & (rights > cols.start)
        )
        return [(index, self.windows[index].overlap(window)) for index in found.tolist()]


class Lattice(NamedTuple):
    """Tiles whose pixels line up: their positions, the grid around them, and their places on it."""

    tiles: list[int]
    grid: Grid
    windows: list[Window]


class Tiling:
    """The grids of georeferenced tiles, which may overlap and may differ in their CRS."""

    def __init__(self, grids: Sequence[Grid]) -> None:
        self.grids = grids
        self._systems: list[str | None] = []
        self._system = np.array([self._system_of(grid.crs) for grid in grids])
        self._sizes = np.array([grid.shape[::-1] for grid in grids])[:, :, None]
        self._transforms = np.array([grid.transform for grid in grids]).reshape(-1, 2, 3)
        self._corners = self._points(_CORNERS)
        least, greatest = self._corners.min(axis=2), self._corners.max(axis=2)
        self._bounds = np.ascontiguousarray(np.hstack([least, greatest]).T)

    def lattices(self, tiles: Sequence[int]) -> Iterator[Lattice]:
        """Sort these tiles into groups that each lie on one lattice."""
        rest = np.array(tiles, np.intp)
        while len(rest):
            first = self.grids[rest[0]]
            corners = np.stack(first.to_pixel(*self._corners[rest].swapaxes(0, 1)), axis=1)
            offsets = np.round(corners[:, :, :1])
            errors = np.abs(corners - offsets - _CORNERS * self._sizes[rest]).max(axis=(1, 2))
            fits = (errors <= ROUNDING) & (self._system[rest] == self._system[rest[0]])
            fits[0] = True
            yield self._lattice(rest[fits].tolist(), offsets[fits, ::-1, 0].astype(np.int64))
            rest = rest[~fits]

    def near(self, grid: Grid) -> list[int]:
        """The tiles that overlap a grid in their own CRS, and those in another that may."""
        same = self._system == self._system_of(grid.crs)
        found = np.zeros(len(same), bool)
        margin, turn = ROUNDING * min(grid.resolution), full_turn(grid.crs)
        left, bottom, right, top = grid.bounds + margin * np.array([1, 1, -1, -1])
        _, bottoms, _, tops = self._bounds
        beside = np.flatnonzero(same & (bottoms < top) & (tops > bottom))
        (lefts, rights), shifts = self._bounds[::2, beside], np.array([[-turn], [0], [turn]])
        found[beside] = ((lefts < right + shifts) & (rights > left + shifts)).any(axis=0)
        if not same.all():
            x, y = np.reshape(grid.to_world(*grid.lattice(5)), (2, 1, -1))
            (centre,), (radius,) = _circles(x, y, grid.crs)
            centres, radii = self._on_the_globe
            found |= ~same & ~(np.linalg.norm(centres - centre, axis=1) > radii + radius)
        return list(np.flatnonzero(found).tolist())

    def has_overlaps(self) -> bool:
        return any(
            footprint(self.grids[other], grid)
            for tile, grid in enumerate(self.grids)
            for other in self.near(grid)
            if other > tile
        )

    def nested(self) -> tuple[int, int] | None:
        """A tile that covers all of another, and that other."""
        pairs = (
            (outer, inner) for inner, grid in enumerate(self.grids) for outer in self.near(grid)
        )
        for outer, inner in pairs:
            window = None if outer == inner else footprint(self.grids[outer], self.grids[inner])
            if (
                window
                and window.shape == self.grids[inner].shape
                and self._system[outer] == self._system[inner]
            ):
                return outer, inner
        return None

    def _system_of(self, crs: str | None) -> int:
        for number, known in enumerate(self._systems):
            if known == crs or (known and crs and same_crs(known, crs)):
                return number
        self._systems.append(crs)
        return len(self._systems) - 1

    def _points(self, shares: NDArray[Any]) -> Floats:
        """By tile, the x and the y of points at these shares of its width and height."""
        return np.asarray(
            self._transforms[:, :, :2] @ (shares * self._sizes) + self._transforms[:, :, 2:]
        )

    def _lattice(self, tiles: list[int], corners: NDArray[np.int64]) -> Lattice:
        corners = corners - corners.min(axis=0)
        windows = [
            Window(row, col, *self.grids[tile].shape)
            for tile, (row, col) in zip(tiles, corners.tolist(), strict=True)
        ]
        height, width = (corners + self._sizes[tiles, ::-1, 0]).max(axis=0).tolist()
        nearest = int(corners.sum(axis=1).argmin())  # its transform needs the least rounding
        whole = Window(-windows[nearest].row, -windows[nearest].col, height, width)
        return Lattice(tiles, self.grids[tiles[nearest]].crop(whole), windows)

    @cached_property
    def _on_the_globe(self) -> tuple[Floats, Floats]:
        points = self._points(np.reshape(Grid((1, 1)).lattice(5), (2, -1)))
        centres, radii = np.empty((len(points), 3)), np.empty(len(points))
        for number in np.unique(self._system):
            tiles = self._system == number
            centres[tiles], radii[tiles] = _circles(
                points[tiles, 0], points[tiles, 1], self._systems[number]
            )
        return centres, radii


def _circles(x: Floats, y: Floats, crs: str | None) -> tuple[Floats, Floats]:
    """A circle around each row of points, on the unit sphere. NaN if any has no place on it."""
    longitude, latitude = (
        np.radians(reproject(x, y, crs, "EPSG:4326")) if crs else (x * np.nan, y * np.nan)
    )
    across = np.cos(latitude)
    points = np.stack(
        [across * np.cos(longitude), across * np.sin(longitude), np.sin(latitude)], -1
    )
    centres = points[:, points.shape[1] // 2]
    return centres, 1.1 * np.linalg.norm(points - centres[:, None], axis=2).max(axis=1)
