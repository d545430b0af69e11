"""Pictures of tiles or images: reference, prediction and errors side by side, over any photos."""

from __future__ import annotations

import io
import math
import os
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import rasterio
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
from segeval.measures.pictures import Confusion, Thumbnail, Thumbnails
from segeval.model.layout import Layout, Units
from segeval.model.markers import NO_CLASS
from segeval.output.blocks import Block, Widget, aside, prose
from segeval.output.plots import describe_units
from segeval.output.plots.colours import NO_CLASS_COLOUR, RIGHT, WRONG, as_bytes, told_from
from segeval.output.report import data_address
from segeval.output.views.leaderboard import MOST_SHOWN_IN_FULL
from segeval.output.words import named, number, phrase
from segeval.paths import StrPath, shown, without_home
from segeval.results import Result
from segeval.stats.reproducibility import WORST
from segeval.stats.reproducibility.levels import Level
from segeval.text import distinct, listing, printable

_FAULTS = {"false": "#d55e00", "missed": "#222222", "split": "#7b3294", "merged": "#009e73"}
_GROUND, _TINT, _LINE = "#f6f6f6", 0.25, 2
_MOST_IN_A_KEY = 20
_SIDE, _SIDE_OF_A_CONFUSION, _SIDE_AMONG_MANY_MAPS = 512, 384, 256
_MOST_IN_A_PALETTE = 256
_RGB = ColorInterp.red, ColorInterp.green, ColorInterp.blue
_ANY_CRS = "EPSG:3857"  # for two grids that share coordinates, but name no CRS


class Picture(NamedTuple):
    """One tile, image or slice, as the addresses of images.

    Attributes:
        aspect: Its width over its height.
        key: The names and colours of its largest classes.
    """

    reference: str
    predicted: str
    photo: str
    aspect: float
    key: tuple[tuple[str, str], ...]
    slice: str

    @property
    def bytes(self) -> int:
        return len(str(self))


@dataclass(frozen=True)
class Pictures:
    """Draws the pixels behind some counts in their classes' `colours`."""

    thumbnails: Thumbnails
    colours: Sequence[str]
    photos: Photos | None

    @cached_property
    def _marks(self) -> list[str]:
        """The colours of wrong pixels, of right ones, and of those with no class."""
        return told_from(self.colours, [WRONG, RIGHT, NO_CLASS_COLOUR])

    @cached_property
    def _faults(self) -> dict[str, str]:
        colours = told_from([*self.colours, *self._marks[:2]], list(_FAULTS.values()))
        return dict(zip(_FAULTS, colours, strict=True))

    @property
    def _has_many_maps(self) -> bool:
        return len(self.thumbnails.data.maps) > MOST_SHOWN_IN_FULL

    def _png(self, index: Column, palette: Sequence[str], zoom: int = 1) -> str:
        # Many maps have many small pictures. Looking only for runs packs them twice as fast.
        strategy = zlib.Z_RLE if self._has_many_maps else zlib.Z_DEFAULT_STRATEGY
        return _png(index, palette, zoom, strategy)

    def marked(
        self, map: int, units: Units, wanted: Mapping[int, Sequence[Confusion]]
    ) -> Iterator[tuple[int, list[tuple[Picture, str]]]]:
        """Each unit, with a picture for each of its confusions and the mark that goes over that."""
        found = self.thumbnails.read(map, units, wanted, _SIDE_OF_A_CONFUSION)
        for unit, own in zip(wanted, found, strict=True):
            slices = {small.slice: small for small in own}
            drawn = {at: self._picture(small, units, unit, 1) for at, small in slices.items()}
            marks = [self._png(~np.asarray(small.marked), self._marks[:1]) for small in own]
            yield unit, [(drawn[s.slice], mark) for s, mark in zip(own, marks, strict=True)]

    def worst(self, level: Level, result: Result) -> Iterator[Block]:
        view, units = level.view, level.units
        opening, captions = _worst(level, result)
        yield opening
        if not captions:
            return
        side = _SIDE_AMONG_MANY_MAPS if self._has_many_maps else _SIDE
        try:
            read = self.thumbnails.read(view.map, units, dict.fromkeys(captions, ()), side)
            thumbnails = [small for (small,) in read]
        except SegevalError as error:
            yield from map(prose, captions.values())
            yield aside(self.explain(error))
            return
        (wrong, right, _), figures = self._marks, []
        for (unit, caption), small in zip(captions.items(), thumbnails, strict=True):
            zoom = max(1, side // max(small.reference.shape))  # a PDF would blur a small one
            picture = self._picture(small, units, unit, zoom)
            errors = np.where(small.reference < 0, 2, small.reference != small.predicted)
            panels = {"Reference": picture.reference, "Prediction": picture.predicted}
            panels["Errors"] = self._png(errors, [right, wrong], zoom)
            if small.faults:
                panels["Objects"] = _outlined(small, self._faults, zoom)
            if picture.slice:
                caption += f". {picture.slice} has the most wrong voxels"
            if self.photos and not picture.photo:
                caption += ". It has no photo"
            figures.append({**picture._asdict(), "caption": caption, "panels": panels})
        keys = {"Errors": [("Wrong", wrong), ("Right", right)]}
        if any(small.faults for small in thumbnails):
            keys["Objects"] = [(name.capitalize(), own) for name, own in self._faults.items()]
        yield Widget("thumbnails", {"units": figures, "keys": keys})
        if "Objects" in keys:
            yield aside(
                "Missed, split and merged objects are outlined as the reference has them, and "
                "false ones as the map has them. One that is split or merged is shown as that, "
                "even if it also counts as missed."
            )
        if any(len(figure["key"]) == _MOST_IN_A_KEY for figure in figures):
            yield aside(f"Each key lists at most the {_MOST_IN_A_KEY} largest classes.")
        if any((small.reference < 0).any() for small in thumbnails):
            yield aside(f"{'Uncoloured' if self.photos else 'Hatched'} pixels were not scored.")

    def explain(self, error: SegevalError) -> str:
        """The error names files by where the scan ran, which a report does not give away."""
        reason = str(error)
        for run in self.thumbnails.data.runs:
            if run.directory.strip(os.sep):
                reason = reason.replace(os.path.join(run.directory, ""), "")
        return f"The pictures are left out, as they need the rasters. {without_home(reason)}"

    def _picture(self, small: Thumbnail, units: Units, unit: int, zoom: int) -> Picture:
        (image, window), palette = units.window(unit), [*self.colours, self._marks[2]]
        grid, (height, width) = units.layout.images[image].grid, small.reference.shape
        reference, predicted = (
            np.where(small.reference < 0, len(palette), np.where(side < 0, len(self.colours), side))
            for side in small[:2]
        )
        sizes = np.bincount(np.append(reference, predicted), minlength=len(palette) + 1)
        largest = np.argsort(-sizes[:-1], kind="stable")[:_MOST_IN_A_KEY]
        names = [*self.thumbnails.data.names, NO_CLASS]
        stretch = grid.spacing[1] / grid.spacing[2] if grid.depth and grid.spacing else 1
        photo = (
            self.photos.read(image, window, (height * zoom, width * zoom)) if self.photos else None
        )
        return Picture(
            self._png(reference, palette, zoom),
            self._png(predicted, palette, zoom),
            "" if photo is None else _address(Image.fromarray(photo), "jpeg"),
            round(width / height / stretch, 4),
            tuple((printable(names[k]), palette[k]) for k in sorted(largest) if sizes[k]),
            "" if small.slice is None else f"Slice {small.slice + 1} of {grid.depth}",
        )


def _worst(level: Level, result: Result) -> tuple[Block, dict[int, str]]:
    """A sentence on how they were chosen, and the caption of each unit by its number."""
    units, kind = level.units, "cases" if result.of_volumes else describe_units(level)
    leads = result.goes_by_dice or result.of_instances
    if metric := result.lead_metric if leads else result.given_metric:
        name, lowest = named(result, metric), zip(*level.lowest(WORST, metric), strict=True)
        scores = {n: f"{name} {number(value, 3)}" for n, value in lowest}
        said = f"These {kind} have the worst {name}."
        none = f"None of the {kind} has a value of {name}."
    else:
        scores = {}
        for at in level.worst(WORST):
            name = "mice" if level.mixed[at] else "accuracy"
            found, usual = (number(own[name][at], 3) for own in (level.observed, level.expected))
            scores[level.numbers[at]] = f"{phrase(name)} {found}, where {usual} was expected"
        said = (
            "Some classes are harder than others, so each place has a score that is expected "
            f"for its mix of classes. These {kind} fall furthest below theirs."
        )
        none = f"None of the {kind} scores worse than is expected for its mix of classes."
        if len(level.numbers) < 2:
            none = f"Too few {kind} can be judged to say which are the worst."
    places = zip(scores.items(), units.describe_positions(np.array([*scores], int)), strict=True)
    captions = {
        n: f"{units.name(n)}: {score}{f'. At {at}' * bool(at)}" for (n, score), at in places
    }
    return prose(said) if scores else aside(none), captions


def _png(
    index: Column, palette: Sequence[str], zoom: int = 1, strategy: int = zlib.Z_DEFAULT_STRATEGY
) -> str:
    """Pixels whose index lies just past the palette are clear. The `strategy` is zlib's."""
    table = _colour_table(tuple(palette))
    if len(table) > _MOST_IN_A_PALETTE:
        image = Image.fromarray(table[index])
    else:  # which is several times as quick to compress
        image = Image.fromarray(index.astype(np.uint8))
        image.putpalette(table.tobytes(), "RGBA")
    if zoom > 1:
        image = image.resize((image.width * zoom, image.height * zoom), Image.Resampling.NEAREST)
    return _address(image, "png", compress_type=strategy)


@lru_cache(maxsize=8)
def _colour_table(palette: tuple[str, ...]) -> Column:
    return np.pad(np.insert(as_bytes(palette), 3, 255, axis=1), ((0, 1), (0, 0)))


def _outlined(picture: Thumbnail, colours: Mapping[str, str], zoom: int) -> str:
    """The objects at fault, each tinted and with a line inside its edge."""
    from scipy.ndimage import maximum_filter, minimum_filter

    def zoomed(pixels: Column) -> Column:
        return pixels.repeat(zoom, axis=0).repeat(zoom, axis=1)

    index = np.where(zoomed(picture.reference) < 0, 0, 1).astype(np.uint8)
    numbers = [zoomed(picture.faults[name]) for name in colours]
    for kind, own in enumerate(numbers):
        index[own > 0] = 2 + kind
    for kind, own in enumerate(numbers):
        lowest, highest = (
            way(own, _LINE * 2 + 1, mode="constant") for way in (minimum_filter, maximum_filter)
        )
        index[(own > 0) & (lowest != highest)] = 2 + len(numbers) + kind
    tints = (as_bytes([*colours.values()]) * _TINT + 255 * (1 - _TINT)).round().astype(np.uint8)
    palette = [_GROUND, *(f"#{tint.tobytes().hex()}" for tint in tints), *colours.values()]
    return _png(np.where(index, index - 1, len(palette)), palette)


def _address(image: Image.Image, form: str, **settings: int) -> str:
    image.save(file := io.BytesIO(), form, **settings)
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
