"""TIFFs that differ only in their place and their blocks, as the tiles of a mosaic do.

GDAL takes a millisecond to open each. So it opens the first, and the others get a copy of that
header with their own corner.
"""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from rasterio.env import get_gdal_config

from segeval.formats.gdal.stamps import Stamp, local_stamp
from segeval.formats.gdal.tiff import Directory, read_directories
from segeval.formats.gdal.tiff_stacks import may_be_stack
from segeval.formats.suffixes import may_lie_beside

if TYPE_CHECKING:
    from segeval.formats.gdal.raster import GdalRaster
    from segeval.formats.gdal.remote import RemoteFile

_SIDE_CARS = frozenset(".xml .aux .msk .tab .tfw .tifw .tiffw .wld .dbf".split())
_HEADERS: ContextVar[dict[bytes, GdalRaster] | None] = ContextVar("headers", default=None)


@contextmanager
def sharing_headers() -> Iterator[None]:
    """While many files are opened under the same GDAL settings."""
    # With that setting, GDAL keeps side-cars in a folder of their own.
    token = _HEADERS.set(None if get_gdal_config("GDAL_PAM_PROXY_DIR") else {})
    try:
        yield
    finally:
        _HEADERS.reset(token)


class PlainTiff(NamedTuple):
    """A TIFF of one image, with no mask and no side-car."""

    stamp: Stamp
    directories: Sequence[Directory]
    headers: dict[bytes, GdalRaster]

    def remember(self, header: GdalRaster) -> None:
        """Unless GDAL has moved its corner, as it does where pixels are points."""
        first, grid = self.directories[0], header.grid
        corner = grid.transform[2::3] if grid.transform else ()
        if header.format == "GTiff" and corner == first.corner and (grid.crs or not corner):
            self.headers[first.digest] = header

    def like_an_earlier_one(self) -> GdalRaster | None:
        first = self.directories[0]
        if (header := self.headers.get(first.digest)) is None:
            return None
        grid = header.grid
        if bool(grid.transform) != bool(first.corner) or not math.isfinite(sum(first.corner)):
            return None
        if grid.transform:
            (a, b, _, d, e, _), (x, y) = grid.transform, first.corner
            grid = replace(grid, transform=(a, b, x, d, e, y))
        return header.like(file=self.stamp.path, stamps=(self.stamp,), grid=grid)


def plain_tiff(path: str, remote: RemoteFile | None) -> PlainTiff | None:
    if (headers := _HEADERS.get()) is None:
        return None
    if remote:
        stamp, directories = None if remote.side_cars else remote.stamp, remote.directories
    elif not path.lower().endswith((".tif", ".tiff")) or may_lie_beside(path, _SIDE_CARS):
        return None
    else:
        try:
            with open(path, "rb") as file:
                stamp = local_stamp(path, os.fstat(file.fileno()))
                directories = read_directories(file)
        except OSError:  # GDAL will say what is wrong
            return None
    if not (stamp and directories and directories[0].digest) or may_be_stack(directories):
        return None
    has_mask = any(each.is_mask for each in directories)
    return None if has_mask else PlainTiff(stamp, directories, headers)
