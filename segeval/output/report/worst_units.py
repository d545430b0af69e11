"""The worst tiles or images: reference, prediction and error side by side, over any photos."""

from __future__ import annotations

import io
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import rasterio
from matplotlib.colors import to_rgba_array
from PIL import Image
from rasterio.enums import ColorInterp, Resampling
from rasterio.transform import Affine
from rasterio.warp import reproject

from segeval.arrays import Column
from segeval.errors import InputError, SegevalError, ignoring
from segeval.formats.gdal.access import gdal_settings, open_dataset, reading
from segeval.geo.grid import Grid, Window, footprint
from segeval.inputs.files import Folder, is_folder, list_folder, named_files
from segeval.inputs.pairing import pair_folders
from segeval.measures.pictures import Thumbnail, Thumbnails
from segeval.model.layout import Layout, Units
from segeval.model.markers import NO_CLASS, UNCLASSIFIED
from segeval.output.blocks import Block, Widget, aside, prose
from segeval.output.plots import describe_units
from segeval.output.report import data_address
from segeval.output.views.leaderboard import MOST_SHOWN_IN_FULL
from segeval.output.words import named, number, phrase
from segeval.paths import StrPath, shown, without_home
from segeval.results import Result
from segeval.stats.reproducibility import WORST
from segeval.stats.reproducibility.levels import Level
from segeval.text import distinct, listing

_RIGHT, _WRONG, _NO_CLASS = "#dedede", "#d55e00", "#3d3d3d"
_FAULTS = {"false": "#e7298a", "missed": "#222222", "split": "#7b3294", "merged": "#009e73"}
_GROUND, _TINT, _LINE = "#f6f6f6", 0.25, 2
_MOST_IN_ONE_KEY, _MOST_IN_A_KEY_OF_ONE_UNIT = 20, 8
_SIDE, _SIDE_AMONG_MANY_MAPS = 512, 256
_MOST_IN_A_PALETTE = 256
_RGB = ColorInterp.red, ColorInterp.green, ColorInterp.blue
_ANY_CRS = "EPSG:3857"  # for two grids that share coordinates, but name no CRS


def worst_units(
    level: Level,
    result: Result,
    colours: Sequence[str],
    thumbnails: Thumbnails,
    photos: Photos | None,
) -> Iterator[Block]:
    view, units = level.view, level.units
    opening, captions = _worst(level, result)
    yield opening
    if not captions:
        return
    side = _SIDE if len(view.data.maps) <= MOST_SHOWN_IN_FULL else _SIDE_AMONG_MANY_MAPS
    try:
        pictures = thumbnails.read(view.map, units, list(captions), side)
    except SegevalError as error:
        yield from map(prose, captions.values())
        # The error names files by where the scan ran, which a report does not give away.
        reason = str(error)
        for run in view.data.runs:
            if run.directory.strip(os.sep):
                reason = reason.replace(os.path.join(run.directory, ""), "")
        yield aside(f"The pictures are left out, as they need the rasters. {without_home(reason)}")
        return
    labels = dict(enumerate(zip(view.data.names, colours, strict=True)))
    labels[UNCLASSIFIED] = NO_CLASS, _NO_CLASS
    seen = _classes_in(pictures)
    has_one_key = len(seen) <= _MOST_IN_ONE_KEY
    figures = []
    for (unit, caption), picture in zip(captions.items(), pictures, strict=True):
        zoom = max(1, side // max(picture.reference.shape))  # a browser would blur a small one
        height, width = (length * zoom for length in picture.reference.shape)
        if picture.slice is not None:
            grid = view.data.layout.images[unit].grid
            caption += f". Slice {picture.slice + 1} of {grid.depth} has the most wrong voxels"
            height = round(height * (grid.spacing[1] / grid.spacing[2] if grid.spacing else 1))
        photo = photos and _photo(photos, units, unit, (height, width))
        panels = _panels(picture, colours, zoom)
        own = [] if has_one_key else _classes_in([picture])[:_MOST_IN_A_KEY_OF_ONE_UNIT]
        if photos and not photo:
            caption += ". It has no photo"
        figures.append(
            {
                "caption": caption,
                "panels": panels,
                "photo": photo,
                "size": (width, height),
                "key": [labels[k] for k in own],
            }
        )
    key = [label for k, label in labels.items() if has_one_key and k in seen]
    key += [("Right", _RIGHT), ("Wrong", _WRONG)]
    has_faults = any(picture.faults for picture in pictures)
    outlines = [(f"{name.capitalize()} object", own) for name, own in _FAULTS.items() if has_faults]
    yield Widget("thumbnails", {"units": figures, "key": key, "outlines": outlines})
    if has_faults:
        yield aside(
            "Missed, split and merged objects are the reference's, and false ones are the map's. "
            "One that is split or merged is outlined as that, though it may be missed too."
        )
    if not has_one_key:
        yield aside(f"Each key has the {_MOST_IN_A_KEY_OF_ONE_UNIT} largest classes at most.")
    if any((picture.reference < 0).any() for picture in pictures):
        yield aside(f"{'Uncoloured' if photos else 'Hatched'} pixels are not scored.")


def _worst(level: Level, result: Result) -> tuple[Block, dict[int, str]]:
    """A sentence on how they were chosen, and the caption of each unit by its number."""
    units, kind = level.units, describe_units(level)
    if (
        metric := result.lead_metric
        if result.goes_by_dice or result.of_instances
        else result.given_metric
    ):
        name, lowest = named(result, metric), zip(*level.lowest(WORST, metric), strict=True)
        captions = {n: f"{units.name(n)}: {name} {number(value, 3)}" for n, value in lowest}
        said = f"These {kind} have the worst {name}." if captions else f"No {units.by} has {name}."
        return prose(said), captions
    captions = {}
    for at in level.worst(WORST):
        number_of_unit, name = level.numbers[at], "mice" if level.mixed[at] else "accuracy"
        captions[number_of_unit] = (
            f"{units.name(number_of_unit)}: {phrase(name)} {number(level.observed[name][at], 3)}, "
            f"where prevalence predicts {number(level.expected[name][at], 3)}"
        )
    if captions:
        said = f"These {kind} fall furthest below what their prevalence predicts."
        return prose(said), captions
    if len(level.numbers) < 2:
        return aside(f"Too few {kind} can be judged to say which are the worst."), {}
    return aside(f"None of the {kind} falls below what its prevalence predicts."), {}


def _classes_in(pictures: Sequence[Thumbnail]) -> list[int]:
    """The classes on either side, with the largest first."""
    pixels = np.concatenate([side.ravel() for both in pictures for side in both[:2]])
    labels, sizes = np.unique(pixels[pixels >= UNCLASSIFIED], return_counts=True)
    return list(labels[np.argsort(-sizes, kind="stable")].tolist())


def _photo(photos: Photos, units: Units, unit: int, shape: tuple[int, int]) -> str | None:
    with gdal_settings():
        pixels = photos.read(*units.window(unit), shape)
    return None if pixels is None else _address(Image.fromarray(pixels), "jpeg")


def _panels(picture: Thumbnail, colours: Sequence[str], zoom: int) -> dict[str, str]:
    reference, predicted = picture[:2]

    def png(index: Column, palette: Sequence[str]) -> str:
        index = np.where(reference < 0, len(palette), index % len(palette))
        shown = np.bincount(index.ravel(), minlength=len(palette) + 1) > 0
        table = (to_rgba_array([*palette, "none"]) * 255).round().astype(np.uint8)
        if shown.sum() > _MOST_IN_A_PALETTE:
            image = Image.fromarray(table[index])
        else:  # which is several times as quick to compress
            image = Image.fromarray((np.cumsum(shown) - 1).astype(np.uint8)[index])
            image.putpalette(table[shown].tobytes(), "RGBA")
        size = image.width * zoom, image.height * zoom
        return _address(image.resize(size, Image.Resampling.NEAREST), "png")

    panels = {
        "Reference": png(np.maximum(reference, 0), colours),
        "Prediction": png(np.maximum(predicted, -1), [*colours, _NO_CLASS]),
        "Error": png((reference != predicted).astype(np.uint8), [_RIGHT, _WRONG]),
    }
    return panels | ({"Objects": _outlined(picture, zoom)} if picture.faults else {})


def _outlined(picture: Thumbnail, zoom: int) -> str:
    """The objects at fault, each tinted and with a line inside its edge."""
    from scipy.ndimage import maximum_filter, minimum_filter

    def zoomed(pixels: Column) -> Column:
        return pixels.repeat(zoom, axis=0).repeat(zoom, axis=1)

    index = np.where(zoomed(picture.reference) < 0, 0, 1).astype(np.uint8)
    numbers = [zoomed(picture.faults[name]) for name in _FAULTS]
    for kind, own in enumerate(numbers):
        index[own > 0] = 2 + kind
    for kind, own in enumerate(numbers):
        lowest, highest = (
            way(own, _LINE * 2 + 1, mode="constant") for way in (minimum_filter, maximum_filter)
        )
        index[(own > 0) & (lowest != highest)] = 2 + len(numbers) + kind
    lines = to_rgba_array(list(_FAULTS.values()))
    table = np.vstack([to_rgba_array(["none", _GROUND]), lines * _TINT + 1 - _TINT, lines])
    image = Image.fromarray(index)
    image.putpalette((table * 255).round().astype(np.uint8).tobytes(), "RGBA")
    return _address(image, "png")


def _address(image: Image.Image, form: str) -> str:
    image.save(file := io.BytesIO(), form)
    return data_address(form, file.getvalue())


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
        if self.layout.has_volumes:
            raise InputError("--photos has no meaning for volumes. Drop it.")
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
