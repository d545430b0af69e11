"""The size of pixels and voxels in units of length, and where one volume lies in another."""

from __future__ import annotations

import re
from itertools import product
from typing import NamedTuple

import numpy as np

from segeval.arrays import Floats
from segeval.errors import InputError
from segeval.geo.area import ground_area
from segeval.geo.crs import crs_name, is_geographic
from segeval.geo.grid import Grid

MOST_VOXELS = 2**29  # of an image or a volume that is held whole
MILLIMETRES = {"mm": 1.0, "µm": 1e-3, "": 1.0}  # the last is that of --spacing

# Each unit's spellings, and what it is in the unit of scans or in that of microscopes.
_UNITS = {
    r"mm|millimet(er|re)s?": ("mm", 1.0),
    r"cm|centimet(er|re)s?": ("mm", 10.0),
    r"m|met(er|re)s?": ("mm", 1000.0),
    r"inch(es)?": ("mm", 25.4),
    r"(µ|μ|u|\\u00b5)m|microns?|micromet(er|re)s?": ("µm", 1.0),
    r"nm|nanomet(er|re)s?": ("µm", 1e-3),
}
_ROUNDING = 0.1  # voxels by which two grids may differ and be the same
_MOST_COSINE = 0.01  # between axes that count as square to one another
_MOST_SCALE_ERROR = 0.01
_PROBES = 48  # along each axis


def length_unit(stated: str) -> tuple[str, float]:
    """The unit that a file's lengths are given in, and what turns them into it, or else NaN."""
    found = (own for spelt, own in _UNITS.items() if re.fullmatch(spelt, stated.strip().lower()))
    return next(found, ("", np.nan))


def millilitres(grid: Grid) -> float:
    """Those of one voxel, or NaN if that is not known, as for a single slice."""
    if grid.depth < 2 or not grid.spacing:
        return np.nan
    return float(np.prod(grid.spacing)) * MILLIMETRES[grid.unit] ** 3 / 1000


def distance_unit(grid: Grid) -> str:
    if grid.spacing:
        return grid.unit or "units of --spacing"
    return "m" if grid.crs else "pixels"


def distance_spacing(grid: Grid, name: str = "The reference") -> tuple[float, ...]:
    """The step along each axis in `distance_unit`. Raise if distances would have no meaning."""
    if grid.spacing:
        return grid.spacing
    if grid.depth:
        raise InputError(
            f"{name} states no spacing of its voxels, which --distances needs. Give it with "
            "--spacing Z,Y,X. To get distances in voxels, give --spacing 1,1,1."
        )
    if not (grid.crs and grid.transform):
        return 1.0, 1.0
    from rasterio.crs import CRS

    a, b, _, d, e, _ = grid.transform
    if is_geographic(grid.crs) or not are_square(np.array([[a, b], [d, e]])):
        raise InputError(
            f"{name} is in degrees or on a sheared grid ({crs_name(grid.crs)}), and --distances "
            "needs pixels of one size in metres. Reproject it, such as to its UTM zone."
        )
    metres = np.array(grid.resolution[::-1]) * CRS.from_wkt(grid.crs).units_factor[1]
    if areas := ground_area(grid):  # the metres of Web Mercator are not those on the ground
        scales = np.sqrt(areas.probed / metres.prod())
        if np.abs(scales / scales.mean() - 1).max() > _MOST_SCALE_ERROR:
            raise InputError(
                f"The pixels of {name} differ in their size on the ground by over "
                f"{_MOST_SCALE_ERROR:.0%} in {crs_name(grid.crs)}, and --distances needs one size. "
                "Reproject it, such as to its UTM zone."
            )
        if abs(scales.mean() - 1) > _MOST_SCALE_ERROR:
            metres *= scales.mean()
    return tuple(metres.tolist())


def are_square(steps: Floats) -> bool:
    """Whether these columns are at right angles to one another."""
    ways = steps / np.linalg.norm(steps, axis=0)
    return bool(np.abs(ways.T @ ways - np.eye(len(ways))).max() <= _MOST_COSINE)


class Space(NamedTuple):
    """A volume's slices, rows and columns, and the matrix that takes those to millimetres."""

    shape: tuple[int, ...]
    affine: Floats

    @classmethod
    def of(cls, grid: Grid, space: tuple[float, ...]) -> Space:
        return cls(grid.voxels, np.vstack([np.reshape(space, (3, 4)), [0, 0, 0, 1]]))

    @property
    def corners(self) -> Floats:
        """The centres of its corner voxels, as columns that a matrix can take."""
        return np.array([(*own, 1) for own in product(*((0, n - 1) for n in self.shape))]).T

    def is_same(self, other: Space) -> bool:
        return self.shape == other.shape and np.allclose(
            self.affine, other.affine, 1e-5, 1e-3 * self.step
        )

    @property
    def step(self) -> float:
        """The shortest side of a voxel."""
        return float(np.linalg.norm(self.affine[:3, :3], axis=0).min())

    def onto(self, other: Space) -> Floats:
        """The matrix from its voxels to the other's."""
        return np.asarray(np.linalg.solve(other.affine, self.affine))

    def lattice_onto(self, other: Space) -> Floats | None:
        """The same in whole numbers, if its voxels are the other's, in any order of axes."""
        exact = self.onto(other)
        whole = np.round(exact)
        is_turn = (np.abs(whole[:3, :3]).sum(axis=0) == 1).all()
        is_near = np.abs((exact - whole) @ self.corners).max() <= _ROUNDING
        return whole if is_turn and is_near else None

    def nearest_onto(self, other: Space) -> Floats:
        """The same, moved a little in space, so that no tie depends on how the other is stored."""
        moved = self.affine.copy()
        moved[:3, 3] += np.array([10, 7, 4]) * 1e-4 * self.step
        return self._replace(affine=moved).onto(other)

    def share_in(self, other: Space) -> float:
        """About how much of it lies within the other."""
        if self.is_same(other):
            return 1
        counts = (min(length, _PROBES) for length in self.shape)
        axes = (np.linspace(0, n - 1, m).round() for n, m in zip(self.shape, counts, strict=True))
        points = np.reshape(np.meshgrid(*axes, [1]), (4, -1))
        there = (self.onto(other) @ points)[:3].T
        return float(((there >= -0.5) & (there < np.subtract(other.shape, 0.5))).all(axis=1).mean())
