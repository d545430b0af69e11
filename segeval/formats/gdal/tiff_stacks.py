"""Which planes of a TIFF are images, and which are channels. GDAL sees only its directories."""

from __future__ import annotations

import logging
import math
import re
import struct
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from segeval.arrays import Column
from segeval.formats.base import ChannelAxis, Pixels, Raster, Reader
from segeval.formats.gdal.access import changed_while_read, open_bytes, reading
from segeval.formats.gdal.retries import with_retries
from segeval.formats.gdal.tiff import Directory, read_exactly
from segeval.geo.grid import Grid, Window
from segeval.geo.voxels import MILLIMETRES, length_unit

# How ImageJ, OME and tifffile say that there is more than rows and columns.
_SEVERAL_AXES = re.compile(rb'images=|Size[CZT]="(?!1")|"truncated"|"axes": "\w*C')
# What tifffile raises when a file's bytes do not fit its metadata.
_MISFITS = (
    ValueError,
    TypeError,
    ArithmeticError,
    LookupError,
    RuntimeError,
    AssertionError,
    struct.error,
    zlib.error,
)


class Plane(NamedTuple):
    """The position of a directory and, if that has several slices, the number of one from 0."""

    position: int
    slice: int | None = None


class TiffImage(NamedTuple):
    """One image: a plane for each channel, or one plane that has all its bands.

    Attributes:
        stack: As `Raster` has it. The slices of one volume follow one another.
    """

    planes: Sequence[Plane]
    channel_axis_is: ChannelAxis = None
    stack: Grid | None = None


def may_be_stack(directories: Sequence[Directory]) -> bool:
    """Whether it may hold anything but one image, with its overviews and masks."""
    first, *others = directories
    has_pages = any(not (each.is_overview or each.is_mask) for each in others)
    is_planar_array = len(first.offsets) > 1 and b'"shape"' in first.description
    return (
        has_pages
        or is_planar_array
        or first.has_more_planes
        or bool(_SEVERAL_AXES.search(first.description))
    )


def list_images(file: str) -> list[TiffImage]:
    """The images of a TIFF in their order. Thumbnails and masks are among them."""
    with _opened(file) as tiff:
        _check_stack_is_whole(tiff)
        pages = [page.offset for page in tiff.pages]
        try:
            every = tiff.series
            images = [image for series in every for image in _as_slices(series)]
            # In strips, a page of half the size may be an image, and not a level of a pyramid.
            levels = (level for series in every for level in series.levels[1:])
            known = {page.offset for level in levels if level.keyframe.is_tiled for page in level}
        except _MISFITS:
            every, images, known = [], [], set()
    # A description may be left over from another file, and so omit some of this one's pages.
    known |= {plane.position for image in images for plane in image.planes}
    images += [TiffImage([Plane(position)]) for position in pages if position not in known]
    if all(series.kind == "generic" for series in every):  # those group the pages by size
        order = {position: number for number, position in enumerate(pages)}
        images.sort(key=lambda image: order.get(image.planes[0].position, len(order)))
    return images


def without_copies(
    images: Sequence[TiffImage], directories: Mapping[int, Directory]
) -> list[TiffImage]:
    """Leave out masks, overviews and thumbnails. Of overviews alone, the largest is the image."""

    def rank(image: TiffImage) -> tuple[bool, float]:
        own = directories[image.planes[0].position]
        return not own.is_mask, math.prod(own.shape) if own.is_overview else math.inf

    best = max(map(rank, images))
    return [image for image in images if rank(image) == best]


def _as_slices(series: Any) -> list[TiffImage]:
    """The images of a series, marked as slices if it has an axis of depth."""
    images, shape = _images_in(series), series.shape
    depth = shape[series.axes.index("Z")] if "Z" in series.axes else 1
    axes = [at for at, axis in enumerate(series.axes) if axis not in "CYXS"]
    if depth < 2 or math.prod(shape[at] for at in axes) != len(images):
        return images
    order = np.arange(len(images)).reshape([shape[at] for at in axes])
    order = np.moveaxis(order, axes.index(series.axes.index("Z")), -1).ravel()
    spacing, unit = _spacing(series)
    stack = Grid((0, 0), depth=depth)
    unit, scale = length_unit(unit)
    if all(0 < step * scale < math.inf for step in spacing):
        stack = replace(stack, spacing=tuple(step * scale for step in spacing), unit=unit)
    return [images[number]._replace(stack=stack) for number in order]


def _spacing(series: Any) -> tuple[list[float], str]:
    """Along the slices, rows and columns, with its unit. What is not stated is 0."""
    tiff = series.keyframe.parent
    if series.kind == "ome":
        from xml.etree import ElementTree

        pixels = ElementTree.fromstring(tiff.ome_metadata).findall(".//{*}Pixels")
        stated = pixels[min(tiff.series.index(series), len(pixels) - 1)].attrib
        units = [length_unit(stated.get(f"PhysicalSize{axis}Unit", "µm")) for axis in "ZYX"]
        sizes = (float(stated.get(f"PhysicalSize{axis}", 0)) for axis in "ZYX")
        ratios = (scale * MILLIMETRES[unit] / MILLIMETRES[units[2][0]] for unit, scale in units)
        return [size * ratio for size, ratio in zip(sizes, ratios, strict=True)], units[2][0]
    stated = tiff.imagej_metadata or {}
    across, down = series.keyframe.resolution
    steps = [float(stated.get("spacing", 0)), 1 / (down or math.inf), 1 / (across or math.inf)]
    unit = str(stated.get("unit", ""))
    has_one_unit = all(stated.get(key, unit) == unit for key in ("yunit", "zunit"))
    return steps, unit if has_one_unit else ""


def _images_in(series: Any) -> list[TiffImage]:
    page = series.keyframe
    count = series.size // page.size
    depth, stored = (count, [page]) if series.is_truncated else (page.imagedepth, list(series))
    if depth > 1 and not _has_room_for(page, depth):
        raise OSError("it is truncated or damaged")
    if None in stored or not (series.is_truncated or len(stored) == count):
        return []
    numbers = range(depth) if depth > 1 else [None]
    planes = [Plane(each.offset, number) for each in stored for number in numbers]
    # Given no axes, tifffile calls the one before the rows channels, or colours if it has 3 or 4.
    is_by_tifffile = page.software.startswith("tifffile")
    if page.samplesperpixel > 1:
        if page.photometric.name != "RGB":
            is_named = series.kind in ("imagej", "ome") or "C" in series.axes
            return [TiffImage([plane], "stated" if is_named else None) for plane in planes]
        is_default = is_by_tifffile and page.planarconfig.name == "SEPARATE"
        return [TiffImage([plane], "assumed" if is_default else None) for plane in planes]
    axes, shape = series.axes[:-2], series.shape[:-2]
    if "C" not in axes or math.prod(shape) != len(planes):
        return [TiffImage([plane]) for plane in planes]
    by_image = np.moveaxis(np.arange(len(planes)).reshape(shape), axes.index("C"), -1)
    is_default = is_by_tifffile and series.kind != "shaped"
    return [
        TiffImage([planes[number] for number in channels], "assumed" if is_default else "stated")
        for channels in by_image.reshape(-1, by_image.shape[-1])
    ]


def _has_room_for(page: Any, slices: int) -> bool:
    if not page.is_final:
        return len(page.dataoffsets) >= math.prod(page.chunked)
    needed = page.nbytes // page.imagedepth * slices
    return bool(page.dataoffsets[0] + needed <= page.parent.filehandle.size)


def _check_stack_is_whole(tiff: Any) -> None:
    """Raise for an ImageJ stack of one directory that lacks its end. tifffile takes one slice."""
    page, slices = tiff.pages.first, (tiff.imagej_metadata or {}).get("images", 1)
    # A single slice that kept its stack's description has no more pixels after it.
    if page.is_contiguous and page.offset < page.dataoffsets[0] and not tiff.pages.is_multipage:
        length = tiff.filehandle.size - page.dataoffsets[0]
        if page.nbytes + page.nbytes // page.imagelength < length < slices * page.nbytes:
            raise OSError("it is truncated")


@contextmanager
def _opened(file: str) -> Iterator[Any]:
    """Any failure is an OSError. The other files of an OME data set are images of their own."""
    import tifffile

    def no_record(record: logging.LogRecord) -> bool:
        return False

    tifffile.logger().addFilter(no_record)  # it logs the metadata that it cannot use
    try:
        with (
            open_bytes(file) as stream,
            tifffile.TiffFile(stream, name="stack.tif", _multifile=False) as tiff,
        ):
            yield tiff
    except _MISFITS as error:
        raise OSError(f"tifffile says: {error}") from None
    finally:
        tifffile.logger().removeFilter(no_record)


@dataclass(frozen=True, kw_only=True, eq=False)
class SliceRaster(Raster):
    """One of the slices that share a directory, of which GDAL reads only the first."""

    file: str
    plane: Plane

    def open(self) -> Reader:
        return _SliceReader(self)


class _SliceReader(Reader):
    def __init__(self, raster: SliceRaster) -> None:
        self._raster, self._files = raster, ExitStack()
        self._number = raster.plane.slice or 0

    def read(self, window: Window) -> Pixels:
        raster = self._raster
        with reading(raster.file, raster.name):
            samples = with_retries(raster.file, lambda: self._samples(window))
        has_alpha = raster.alpha and raster.use_masks
        transparent = samples[-1] == 0 if has_alpha else None
        return Pixels(samples[np.subtract(raster.bands, 1)], None, transparent)

    def close(self) -> None:
        self._files.close()
        vars(self).pop("_page", None)

    @cached_property
    def _page(self) -> Any:
        import tifffile

        tiff = self._files.enter_context(_opened(self._raster.file))
        tiff.filehandle.seek(self._raster.plane.position)
        page = tifffile.TiffPage(tiff, index=0)
        if (page.imagelength, page.imagewidth) != self._raster.grid.shape:
            raise changed_while_read(self._raster.name)
        return page

    def _samples(self, window: Window) -> Column:
        """The window by sample, row and column."""
        try:
            planes, *_, interleaved = self._page.shaped
            read = self._rows if self._page.is_final else self._blocks
            parts = [read(plane, window) for plane in range(planes)]
        except _MISFITS as error:
            raise OSError(f"its pixels do not unpack ({error})") from None
        samples = np.moveaxis(np.array(parts, self._raster.dtype), -1, 1)
        return samples.reshape(planes * interleaved, *window.shape)

    def _rows(self, plane: int, window: Window) -> Column:
        """From pixels that are stored as they are, one slice after another."""
        page = self._page
        planes, depth, height, width, interleaved = page.shaped
        dtype = page.dtype.newbyteorder(page.parent.byteorder)
        before = plane * depth + self._number if depth > 1 else self._number * planes + plane
        row_bytes = width * interleaved * dtype.itemsize
        start = page.dataoffsets[0] + (before * height + window.row) * row_bytes
        data = read_exactly(page.parent.filehandle, start, window.height * row_bytes)
        return np.frombuffer(data, dtype).reshape(-1, width, interleaved)[:, window.slices[1]]

    def _blocks(self, plane: int, window: Window) -> Column:
        """From strips or tiles. A tile may reach through several slices."""
        page = self._page
        planes, *shape, interleaved = page.shaped
        tile = page.tiledepth, page.tilelength, page.tilewidth
        depth, height, width = tile if page.is_tiled else (1, page.rowsperstrip, shape[2])
        lattice = planes, *(-(-a // b) for a, b in zip(shape, (depth, height, width), strict=True))
        rows, cols = window.slices
        pixels = np.zeros((*window.shape, interleaved), self._raster.dtype)
        for row, col in product(
            range(rows.start // height, -(-rows.stop // height)),
            range(cols.start // width, -(-cols.stop // width)),
        ):
            index = int(np.ravel_multi_index((plane, self._number // depth, row, col), lattice))
            if size := page.databytecounts[index]:
                data = read_exactly(page.parent.filehandle, page.dataoffsets[index], size)
                block = page.decode(data, index, jpegtables=page.jpegtables)[0]
                whole = Window(row * height, col * width, height, width)
                part = whole.moved(-window.row, -window.col).within(window.shape)
                inside = part.moved(window.row, window.col).slices_in(whole)
                pixels[part.slices] = block[self._number % depth][inside]
        return pixels
