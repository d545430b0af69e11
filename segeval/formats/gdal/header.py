"""The header of a raster file or URL, as GDAL reads it."""

import itertools
import os
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any, BinaryIO

import numpy as np
import rasterio
import rasterio.shutil
from rasterio.env import GDALVersion

from segeval.errors import FileError, InputError, ignoring
from segeval.formats.array import in_raster_order, transform_of
from segeval.formats.as_shown import exif_orientation, upright
from segeval.formats.base import Raster
from segeval.formats.channels import as_channels
from segeval.formats.gdal.access import open_bytes, open_dataset, reading
from segeval.formats.gdal.alike import plain_tiff
from segeval.formats.gdal.raster import GdalRaster, alpha_band, band_facts
from segeval.formats.gdal.remote import ask_about, check_side_cars_apply
from segeval.formats.gdal.retries import with_retries
from segeval.formats.gdal.sources import files_of, on_disk
from segeval.formats.gdal.stamps import stamp
from segeval.formats.gdal.tiff import Directory, read_directories
from segeval.formats.gdal.tiff_stacks import (
    Plane,
    SliceRaster,
    TiffImage,
    list_images,
    may_be_stack,
    without_copies,
)
from segeval.formats.gdal.verifying import PNG_SIGNATURE, check_length
from segeval.formats.legends.codes import as_number
from segeval.geo.grid import Grid
from segeval.paths import absolute, is_remote, shown
from segeval.text import distinct, listing

_SEQUENTIAL = {"PNG", "JPEG", "GIF", "WEBP"}
_OF_ARRAYS = {"Zarr", "netCDF", "HDF5Image"}


def describe(name: str) -> list[Raster]:
    """Read the header of a dataset, or of each image in a TIFF."""
    path, name = absolute(name), shown(name)
    remote = ask_about(path) if is_remote(path) else None
    config, planned_at = (remote.config, remote.asked_at) if remote else ({}, 0)
    plain = plain_tiff(path, remote)
    if plain and (alike := plain.like_an_earlier_one()):
        first = alike.like(
            name=name, path=path, config=config, is_remote=bool(remote), planned_at=planned_at
        )
        return _tiff_images(first, plain.directories)
    with reading(path, name), rasterio.Env(**config), open_dataset(path, None, name) as dataset:
        check_side_cars_apply(path, remote.side_cars if remote else (), dataset)
        check_length(dataset)
        files = files_of(dataset)
        stamped = files[:1] if remote else distinct(filter(None, map(on_disk, files)))
        has_remote_files = any(map(is_remote, files))
        raster = replace(
            _read_header(name, path, dataset, config),
            stamps=(remote.stamp,) if remote and remote.stamp else tuple(map(stamp, stamped)),
            is_remote=has_remote_files,
            planned_at=planned_at or (time.time_ns() if has_remote_files else 0),
        )
        if plain and len(files) == 1:
            plain.remember(raster)
        if raster.format == "GTiff":
            known = plain or remote
            return _tiff_images(raster, known.directories if known else ())
        if len(dataset.subdatasets) > 1:
            raise InputError(
                f"{name} holds several images. Name one: {listing(dataset.subdatasets)}"
            )
        return [_as_shown(raster, dataset)]


def _tiff_images(first: GdalRaster, directories: Sequence[Directory]) -> list[Raster]:
    """The images of a TIFF, given the header of the directory that GDAL opens."""

    def parse(*positions: int) -> list[Directory]:
        with open_bytes(first.file) as file:
            return read_directories(file, positions)

    directories = directories or with_retries(first.path, parse)
    masks = tuple(each for each in directories if each.is_mask and not each.is_overview)
    by_position = {each.position: each for each in directories}
    opened, images = directories[0].position, list[TiffImage]()
    if chosen := re.match(r"GTIFF_DIR:(off:)?(\d+):", first.path):
        opened = int(chosen[2]) if chosen[1] else directories[int(chosen[2]) - 1].position
    elif may_be_stack(directories):
        images = with_retries(first.path, partial(list_images, first.file))
    images = images or [TiffImage([Plane(opened)])]
    if below := {p.position for image in images for p in image.planes} - by_position.keys():
        found = with_retries(first.path, partial(parse, *below))
        by_position |= {each.position: each for each in found}
    images = without_copies(images, by_position)
    count = sum(len(image.planes) for image in images)
    if count > 1 and first.has_mask_band:
        raise InputError(f"{first.name} has several pages and a mask. Save each page as a file.")

    @cache
    def header(position: int) -> GdalRaster:
        page, path = first, f"GTIFF_DIR:off:{position}:{first.file}"
        if position != opened:
            with open_dataset(path) as dataset:
                page = _read_header(first.name, path, dataset, first.config or {})
        return page.like(
            stamps=first.stamps,
            is_remote=first.is_remote,
            planned_at=first.planned_at,
            directories=(by_position[position], *(masks if count == 1 else ())),
        )

    rasters, numbers = [], itertools.count(1)
    for number, image in enumerate(images, 1):
        planes: list[Raster] = []
        for plane in image.planes:
            page = header(plane.position)
            page = page.like(name=f"{first.name} (page {next(numbers)})") if count > 1 else page
            planes.append(
                page
                if plane.slice is None
                else SliceRaster(**page.header(), file=first.file, plane=plane)
            )
        raster = planes[0].like(channel_axis_is=image.channel_axis_is)
        if len(planes) > 1:
            name = f"{first.name} (image {number})" if len(images) > 1 else first.name
            raster = as_channels(planes, name, image.channel_axis_is)
        raster = upright(raster, by_position[image.planes[0].position].orientation)
        rasters.append(raster if raster.grid.crs else raster.like(stack=image.stack))
    return rasters


def _read_header(name: str, path: str, dataset: Any, config: Mapping[str, str]) -> GdalRaster:
    if not dataset.count:
        inside = f" Name one of: {listing(dataset.subdatasets)}" if dataset.subdatasets else ""
        raise InputError(f"{name} has no raster band of its own.{inside}")
    if "complex" in dataset.dtypes[0]:
        raise InputError(
            f"{name} holds complex numbers, which are neither classes nor scores. Give a raster of "
            "class codes."
        )
    driver, grid, band = dataset.driver, _grid(name, dataset), band_facts(dataset, 1)
    alpha, files = alpha_band(dataset), dataset.files
    if driver == "netCDF" and _is_plain_array(dataset, grid):
        grid, config = _grid_by_coordinates(name, dataset), {**config, "GDAL_NETCDF_BOTTOMUP": "NO"}
    if driver == "Zarr" and band["nodata"] == 0 and not grid.crs:
        band["nodata"] = None  # every array has a fill value, and this is the default
    has_axis = driver in _OF_ARRAYS and dataset.count > 1
    scales = tuple(zip(dataset.scales, dataset.offsets, strict=True))
    return GdalRaster(
        name=name,
        path=path,
        file=next(iter(files), path),
        config=config,
        format=driver,
        grid=grid,
        bands=tuple(index for index in dataset.indexes if index != alpha),
        alpha=alpha,
        alpha_may_be_data=alpha == 4 and band["dtype"] == np.uint8 and driver not in _SEQUENTIAL,
        scales=scales if set(scales) != {(1, 0)} else (),
        block=dataset.block_shapes[0],
        sequential=driver in _SEQUENTIAL,
        channel_axis_is="assumed" if has_axis and not grid.transform else None,
        has_mixed_bands=has_axis and _band_axes(dataset) > 1,
        lossy=_is_lossy(dataset),
        describes_classes=_may_describe_classes(dataset),
        needs_verifier=driver in ("VRT", "PNG") or any(f.endswith(".msk") for f in files),
        **band,
    )


def _grid(name: str, dataset: Any) -> Grid:
    transform = dataset.transform
    # With no world file, the PNM driver leaves the transform as whatever was in memory.
    unset = dataset.driver == "PNM" and not any(map(_gives_a_place, dataset.files))
    if unset or (transform.is_identity and not dataset.crs):
        return Grid(dataset.shape)
    if transform.is_degenerate or not np.isfinite(transform[:6]).all():
        raise FileError(
            f"{name} has a damaged geotransform: {transform[:6]}. Set its georeferencing again, or "
            "export it again."
        )
    crs = dataset.crs.to_wkt() if dataset.crs else None
    return Grid(dataset.shape, transform[:6], None if str(crs).startswith("LOCAL_CS") else crs)


def _gives_a_place(file: str) -> bool:
    if not file.endswith(".xml"):
        return file.endswith(("w", ".wld"))
    with open_bytes(file) as side_car:
        return b"<GeoTransform" in side_car.read()


def _grid_by_coordinates(name: str, dataset: Any) -> Grid:
    """The grid of a NetCDF variable whose axes GDAL does not know, as a DataArray would have it."""
    import xarray as xr

    variable, path = dataset.tags(1).get("NETCDF_VARNAME"), dataset.files[0]
    with open_bytes(path) as file:
        if (signature := file.read(4)) == b"CDF\x05":  # SciPy does not read that version
            return Grid(dataset.shape)
        file.seek(0)
        engine = "scipy" if signature.startswith(b"CDF") else "h5netcdf"
        source = path if os.path.isfile(path) else file  # SciPy maps a path, and loads a stream
        with xr.open_dataset(source, engine=engine, decode_cf=False) as variables:
            if variable not in variables:  # it lies in a group
                return Grid(dataset.shape)
            array = variables[variable]
            if in_raster_order(array).dims[-2:] != array.dims[-2:]:
                raise InputError(
                    f"{name} is stored by {listing(array.dims)}, and a raster by y and then x. "
                    "Transpose it, or pass it in Python as a DataArray."
                )
            return Grid(dataset.shape, transform_of(array))


def _is_plain_array(dataset: Any, grid: Grid) -> bool:
    """Whether a NetCDF variable has no axes, or mere indices. GDAL would turn it upside down."""
    by_index = (1, 0, -0.5, 0, -1, grid.shape[0] - 0.5)
    has_place = grid.crs or grid.transform not in (None, by_index)
    return not has_place and "NC_GLOBAL#GDAL" not in dataset.tags()  # GDAL writes from the bottom


def _may_describe_classes(dataset: Any) -> bool:
    if any(file.startswith("/vsi") and file.endswith(".aux.xml") for file in dataset.files):
        return True
    if dataset.driver == "GTiff":  # it holds attribute tables since GDAL 3.12
        is_newer = GDALVersion.runtime().at_least("3.12") and not is_remote(dataset.name)
        return is_newer or "flag_meanings" in dataset.tags(1)
    return dataset.driver not in _SEQUENTIAL


def _is_lossy(dataset: Any) -> bool:
    compression = str(dataset.get_tag_item("COMPRESSION", "IMAGE_STRUCTURE"))
    reversibility = dataset.get_tag_item("COMPRESSION_REVERSIBILITY", "IMAGE_STRUCTURE")
    is_jpeg = dataset.driver == "JPEG" or compression.endswith("JPEG")
    return is_jpeg or "LOSSY" in str(reversibility).split()[0]


def _band_axes(dataset: Any) -> int:
    """How many axes of a NetCDF variable or a Zarr array GDAL has run together as bands."""
    first, last = dataset.tags(1), dataset.tags(dataset.count)
    axes = filter(re.compile(r"NETCDF_DIM_.*|DIM_.*_INDEX").fullmatch, first)
    return sum(first[axis] != last.get(axis) for axis in axes)


def _as_shown(raster: GdalRaster, dataset: Any) -> Raster:
    """Turn a picture as its EXIF says. Raise for an animation, of which GDAL reads one frame."""
    is_animated, orientation = False, 1
    if raster.format == "JPEG":
        orientation = as_number(dataset.tags().get("EXIF_Orientation")) or 1
    elif raster.format == "PNG":
        with open_bytes(raster.file) as file:
            is_animated, orientation = _how_png_is_shown(file)
    elif raster.format in ("GIF", "BIGGIF", "WEBP"):
        from PIL import Image, UnidentifiedImageError

        with (
            suppress(Image.DecompressionBombError, UnidentifiedImageError),
            open_bytes(raster.file) as file,
            ignoring(Image.DecompressionBombWarning),
        ):
            picture = Image.open(file)
            is_animated = getattr(picture, "is_animated", False)
            orientation = exif_orientation(picture.info.get("exif", b""))
    if is_animated:
        raise InputError(f"{raster.name} is an animation. Save each frame as a file.")
    return upright(raster, orientation)


def _how_png_is_shown(file: BinaryIO) -> tuple[bool, int]:
    """Whether a PNG is animated, and its orientation. Pillow would refuse long text in it."""
    images, orientation, start = 1, 1, len(PNG_SIGNATURE)
    while True:
        file.seek(start)
        head = file.read(8)
        size, kind = int.from_bytes(head[:4]), head[4:]
        if kind == b"IDAT" or len(head) < 8:
            return images > 1, orientation
        if kind == b"acTL":
            images += int.from_bytes(file.read(4))
        elif kind == b"fcTL":  # the still image is also the first frame
            images -= 1
        elif kind == b"eXIf":
            orientation = exif_orientation(file.read(size))
        start += size + 12
