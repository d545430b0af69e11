"""The imagery that lies under the pictures of a report."""

import math
import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, Resampling
from rasterio.transform import Affine
from rasterio.warp import reproject

from segeval.arrays import Column
from segeval.errors import InputError, ignoring
from segeval.formats.gdal.access import gdal_settings, open_dataset, reading
from segeval.geo.grid import Grid, Window, footprint
from segeval.inputs.files import Folder, is_folder, list_folder, named_files
from segeval.inputs.pairing import pair_folders
from segeval.model.layout import Layout
from segeval.paths import StrPath, shown
from segeval.text import distinct, listing

_RGB = ColorInterp.red, ColorInterp.green, ColorInterp.blue
_ANY_CRS = "EPSG:3857"  # for two grids that share coordinates, but name no CRS


def list_photos(source: StrPath) -> Folder:
    """A folder's photos, or one photo as a folder of one. Raise if there are none."""
    if is_folder(source):
        return list_folder(source)
    path = os.fspath(source)
    with gdal_settings():
        _grid_of(path)
    return Folder("", (path,))


@dataclass(frozen=True)
class Photos:
    """Photos go with images by name, as predictions do. Georeferenced ones also go by place.

    Call within `gdal_settings()`.
    """

    source: StrPath
    layout: Layout

    def check(self) -> None:
        """Raise if no image has a photo."""
        grids = (image.grid for image in self.layout.images)
        if not (self._by_name or any(map(self._by_place, grids))):
            raise InputError(
                f"No photo in {shown(self.source)} has the name of an image "
                f"({listing(self.layout.raster_names, 3)}), or lies on the same ground."
            )

    def read(self, image: int, window: Window, shape: tuple[int, int]) -> Column | None:
        """Rows, columns and RGB bytes of this shape, for a window of an image that has a photo."""
        name, grid, *_ = self.layout.images[image]
        named = self._by_name.get(str(name))
        pixels, are_bytes = np.full((3, *shape), np.nan, np.float32), True
        for path in [named] if named else self._by_place(grid.crop(window)):
            with reading(path), ignoring(UserWarning), open_dataset(path) as photo:
                own = _colours(photo, grid, window, shape)
                pixels = np.where(np.isnan(own), pixels, own)
                are_bytes &= photo.dtypes[0] == "uint8"
        if np.isnan(pixels).all():
            return None
        low, high = (0, 255) if are_bytes else np.nanpercentile(pixels, [2, 98])
        levels = np.nan_to_num((pixels - low) / ((high - low) or 1), nan=1).clip(0, 1)
        return np.asarray(np.round(levels * 255), np.uint8).transpose(1, 2, 0)

    @cached_property
    def _folder(self) -> Folder:
        return list_photos(self.source)

    @cached_property
    def _by_name(self) -> dict[str, str]:
        names, folder = distinct(str(image.name) for image in self.layout.images), self._folder
        if len(names) == len(folder.files) == 1:
            return {names[0]: folder.path_of(folder.files[0])}
        try:
            pairs = pair_folders(named_files("", names), folder).pairs
        except InputError:  # the options that it advises are not for photos
            raise InputError(
                f"Each image ({listing(names, 3)}) needs one file of its own in "
                f"{shown(self.source)}, and some have several or share one."
            ) from None
        return {os.path.splitext(name)[0]: folder.path_of(file) for name, file in pairs.items()}

    @cached_property
    def _grids(self) -> dict[str, Grid]:
        return {path: _grid_of(path) for path in map(self._folder.path_of, self._folder.files)}

    def _by_place(self, grid: Grid) -> list[str]:
        placed = self._grids.items() if grid.crs else ()
        return [path for path, own in placed if own.crs and footprint(own, grid)]


def _grid_of(path: str) -> Grid:
    with ignoring(UserWarning), open_dataset(path) as photo:
        if photo.crs and not photo.transform.is_identity:
            return Grid(photo.shape, photo.transform[:6], photo.crs.to_wkt())
        return Grid(photo.shape)


def _colours(photo: Any, grid: Grid, window: Window, shape: tuple[int, int]) -> Column:
    """The photo's red, green and blue over a window of the grid, and NaN where it has none."""
    roles = list(photo.colorinterp)
    bands = [roles.index(role) + 1 for role in _RGB if role in roles]
    if len(bands) < 3:
        bands = [1, 2, 3] if photo.count >= 3 else [1]
    has_palette = roles[0] == ColorInterp.palette
    resampling = Resampling.nearest if has_palette else Resampling.average
    if grid.transform and not photo.transform.is_identity:
        place = Affine(*grid.transform) * Affine.translation(window.col, window.row)
        values, _ = reproject(
            rasterio.band(photo, bands),
            np.empty((len(bands), *shape), np.float32),
            src_crs=photo.crs or grid.crs or _ANY_CRS,
            dst_crs=grid.crs or photo.crs or _ANY_CRS,
            dst_transform=place * Affine.scale(window.width / shape[1], window.height / shape[0]),
            dst_nodata=np.nan,
            resampling=resampling,
        )
    else:
        down, across = np.divide(photo.shape, grid.shape)
        if not math.isclose(down, across, rel_tol=0.02):
            raise InputError(
                f"The photo {shown(photo.name)} is {photo.width:,} × {photo.height:,} pixels, "
                f"which is not the shape of its reference, {grid.describe_size()}."
            )
        rows, cols = window.slices
        part = (rows.start * down, rows.stop * down), (cols.start * across, cols.stop * across)
        values = photo.read(bands, window=part, out_shape=shape, resampling=resampling)
    if not has_palette:
        return np.broadcast_to(values.astype(np.float32), (3, *shape))
    palette = np.array([colour[:3] for colour in photo.colormap(1).values()], np.float32)
    colours = palette.T[:, np.nan_to_num(values[0]).astype(int)]
    return np.where(np.isnan(values), np.nan, colours)
