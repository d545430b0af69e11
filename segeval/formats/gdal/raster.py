"""The header of a raster file or URL, as GDAL reads it."""

import itertools
import os
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.env import GDALVersion
from rasterio.io import MemoryFile

from segeval.errors import FileError, InputError, ignoring
from segeval.formats.array import in_raster_order, transform_of
from segeval.formats.as_shown import exif_orientation, upright
from segeval.formats.base import Raster, Reader, stamp
from segeval.formats.channels import as_channels
from segeval.formats.gdal.dataset import NO_SIDE_CARS, open_dataset, reading, with_retries
from segeval.formats.gdal.reader import GdalReader
from segeval.formats.gdal.remote import check_side_cars_apply, find_side_cars
from segeval.formats.gdal.sources import files_of, on_disk
from segeval.formats.gdal.tiff import Directory, read_directories
from segeval.formats.gdal.tiff_stacks import (
    Plane,
    SliceRaster,
    TiffImage,
    list_images,
    may_be_stack,
    without_copies,
)
from segeval.formats.gdal.truncation import check_length
from segeval.formats.gdal.vsi import forget_remote_files, open_bytes
from segeval.formats.legends.codes import as_number
from segeval.formats.legends.sidecars import read_sidecar, read_vrt_classes, sidecars_of
from segeval.formats.png.chunks import how_shown
from segeval.geo.grid import Grid
from segeval.model.legend import Legend, hex_colour
from segeval.notes import Note
from segeval.paths import absolute, is_remote, shown, without_query
from segeval.text import distinct, listing

_SEQUENTIAL = {"PNG", "JPEG", "GIF", "WEBP"}
_OF_ARRAYS = {"Zarr", "netCDF", "HDF5Image"}
_RGB = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)


@dataclass(frozen=True, kw_only=True, eq=False)
class GdalRaster(Raster):
    """A dataset that GDAL opens at `path`, under the settings in `config`.

    Attributes:
        file: The file that holds it, as GDAL names it.
        directories: In a TIFF, the position of the image's directory, and then of any mask's.
        needs_verifier: Whether other checksums than those directories' bear on it.
        describes_classes: Whether GDAL may know class names that no local side-car gives.
        planned_at: When the header was read, if any file is remote.
    """

    path: str
    file: str = ""
    config: Mapping[str, str] | None = None
    directories: tuple[int, ...] = ()
    needs_verifier: bool = False
    describes_classes: bool = False
    planned_at: int = 0

    def open(self) -> Reader:
        return GdalReader(self)

    def only(self, band: int) -> Raster:
        if self.format in ("GTiff", "PNG"):  # their bands are all alike
            return super().only(band)
        with (
            reading(self.path, self.name),
            open_dataset(self.path, self.config, self.name) as dataset,
        ):
            return Raster.only(replace(self, **_band_facts(dataset, band)), band)

    def legend(self, notes: list[Note]) -> Legend:
        names: dict[int, str] = {}
        colours = dict(enumerate(map(hex_colour, self.colours.tolist())))
        side_cars = [] if is_remote(self.path) else sidecars_of(Path(self.path))
        readers = [partial(read_sidecar, path) for path in side_cars]
        if self.describes_classes:
            readers.insert(0, partial(read_vrt_classes, self._as_vrt(), self.name))
        for read in readers:
            try:
                found = read(notes, self.bands[0])
            except InputError as error:
                notes.append(Note("damaged side-car", str(error)))
                continue
            names |= {code: name for code, name in found.names.items() if name != str(code)}
            colours |= found.colours
        return Legend(names, colours)

    def _as_vrt(self) -> bytes:
        """GDAL's description of it. Only this way does rasterio give its table of classes."""
        with (
            reading(self.path, self.name),
            open_dataset(self.path, self.config, self.name) as dataset,
            MemoryFile(ext="vrt") as vrt,
        ):
            rasterio.shutil.copy(dataset, vrt.name, driver="VRT")
            return bytes(vrt.read())


def describe(name: str) -> list[Raster]:
    """Read the header of a dataset, or of each image in a TIFF."""
    path, name, config, side_cars = absolute(name), shown(name), dict[str, str](), list[str]()
    if is_remote(path):
        forget_remote_files()
        side_cars = find_side_cars(path)
        # GDAL would ask the server for a dozen more, and hold the GIL while it waits.
        if not side_cars and without_query(path).lower().endswith((".tif", ".tiff")):
            config = NO_SIDE_CARS
    with reading(path, name), rasterio.Env(**config), open_dataset(path, None, name) as dataset:
        check_side_cars_apply(path, side_cars, dataset)
        check_length(dataset)
        files = files_of(dataset)
        stamped = files[:1] if is_remote(path) else distinct(filter(None, map(on_disk, files)))
        raster = replace(
            _read_header(name, path, dataset, config),
            stamps=tuple(map(stamp, stamped)),
            planned_at=time.time_ns() * any(map(is_remote, files)),
        )
        if raster.format == "GTiff":
            return _tiff_images(raster)
        if len(dataset.subdatasets) > 1:
            raise InputError(
                f"{name} holds several images. Name one: {listing(dataset.subdatasets)}"
            )
        return [_as_shown(raster, dataset)]


def _tiff_images(first: GdalRaster) -> list[Raster]:
    """The images of a TIFF, given the header of the directory that GDAL opens."""

    def parse(*positions: int) -> list[Directory]:
        with open_bytes(first.file) as file:
            return read_directories(file, positions)

    directories = with_retries(first.path, parse)
    masks = tuple(each.position for each in directories if each.is_mask and not each.is_overview)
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
        own = (position, *masks) if count == 1 else (position,)
        return page.like(stamps=first.stamps, planned_at=first.planned_at, directories=own)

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
        rasters.append(upright(raster, by_position[image.planes[0].position].orientation))
    return rasters


def _read_header(name: str, path: str, dataset: Any, config: Mapping[str, str]) -> GdalRaster:
    if not dataset.count:
        inside = f" Name one of: {listing(dataset.subdatasets)}" if dataset.subdatasets else ""
        raise InputError(f"{name} has no raster band of its own.{inside}")
    if "complex" in dataset.dtypes[0]:
        raise InputError(f"{name} holds complex numbers, which are neither classes nor scores.")
    driver, grid, band = dataset.driver, _grid(name, dataset), _band_facts(dataset, 1)
    alpha, files = _alpha_band(dataset), dataset.files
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
        needs_verifier=driver in ("VRT", "STACIT", "PNG") or any(f.endswith(".msk") for f in files),
        **band,
    )


def _band_facts(dataset: Any, band: int) -> dict[str, Any]:
    """What may differ from band to band: the type, the colours and the nodata."""
    dtype, kinds, driver = np.dtype(dataset.dtypes[band - 1]), dataset.colorinterp, dataset.driver
    is_rgb = kinds[:3] == _RGB and dataset.count == (_alpha_band(dataset) or 3)
    flags, nodata = set(dataset.mask_flag_enums[band - 1]), dataset.nodatavals[band - 1]
    rounded = dtype.kind in "iu" and (nodata is None or abs(nodata) >= 2**53)
    # A transparent colour has a value for each band, and a float rounds a 64-bit tag.
    in_mask = MaskFlags.nodata in flags and (MaskFlags.per_dataset in flags or rounded)
    palette = b""
    if kinds[band - 1] == ColorInterp.palette:
        with suppress(ValueError):  # a VRT may claim a palette, and have none
            palette = bytes(c for colour in dataset.colormap(band).values() for c in colour[:3])
        if driver in ("PNG", "GIF"):
            nodata, in_mask = None, False  # a transparent palette entry is still a class
    elif dtype == np.uint8 and dataset.get_tag_item("MINISWHITE", "IMAGE_STRUCTURE"):
        bits = int(dataset.get_tag_item("NBITS", "IMAGE_STRUCTURE", bidx=band) or 8)
        palette = np.linspace(255, 0, 2**bits).round().astype(np.uint8).repeat(3).tobytes()
    missing = dataset.tags(band).get("missing_value", "") if driver == "netCDF" else ""
    return {
        "dtype": dtype,
        "colour_interpretation": "palette" if palette else "rgb" if is_rgb else "grey",
        "palette": palette,
        "nodata": None if in_mask else nodata,
        "more_nodata": tuple({float(v) for v in re.findall(r"-?\d[\d.e+-]*", missing)} - {nodata}),
        "nodata_in_mask": in_mask,
        "has_mask_band": flags <= {MaskFlags.per_dataset},
        "transparent_colour": driver == "PNG" and (nodata is not None or in_mask),
    }


def _alpha_band(dataset: Any) -> int | None:
    is_alpha = dataset.count > 1 and dataset.colorinterp[-1] == ColorInterp.alpha
    return dataset.count if is_alpha else None


def _grid(name: str, dataset: Any) -> Grid:
    transform = dataset.transform
    # With no world file, the PNM driver leaves the transform as whatever was in memory.
    unset = dataset.driver == "PNM" and not any(map(_gives_a_place, dataset.files))
    if unset or (transform.is_identity and not dataset.crs):
        return Grid(dataset.shape)
    if transform.is_degenerate or not np.isfinite(transform[:6]).all():
        raise FileError(f"{name} has a damaged geotransform: {transform[:6]}.")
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
            is_animated, orientation = how_shown(file)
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
