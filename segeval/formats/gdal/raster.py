"""A raster file, and reading its windows: deflated TIFF blocks directly, and all else by GDAL."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import (
    AbstractContextManager,
    ExitStack,
    closing,
    contextmanager,
    nullcontext,
    suppress,
)
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import rasterio
import rasterio.shutil
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.io import MemoryFile

from segeval.arrays import Column
from segeval.errors import InputError
from segeval.formats.base import Pixels, Raster, Reader, Uniform
from segeval.formats.gdal.access import (
    as_gdal_window,
    changed_while_read,
    open_bytes,
    open_dataset,
    reading,
)
from segeval.formats.gdal.fetching import ByteRange
from segeval.formats.gdal.remote import forget_older_copy
from segeval.formats.gdal.retries import with_retries
from segeval.formats.gdal.tiff import Directory
from segeval.formats.gdal.tiff_blocks import TiffBlocks
from segeval.formats.gdal.verifying import Verifier
from segeval.formats.legends.sidecars import read_sidecar, read_vrt_classes, sidecars_of
from segeval.geo.grid import Window
from segeval.model.legend import Legend, hex_colour
from segeval.notes import Note
from segeval.paths import is_remote

_RGB = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)

Result = TypeVar("Result")


@dataclass(frozen=True, kw_only=True, eq=False)
class GdalRaster(Raster):
    """A dataset that GDAL opens at `path`, under the settings in `config`.

    Attributes:
        file: The file that holds it, as GDAL names it.
        directories: In a TIFF, the image's directory, and then any mask's.
        needs_verifier: Whether other checksums than those directories' bear on it.
        describes_classes: Whether GDAL may know class names that no local side-car gives.
        planned_at: When the header was read, if any file is remote.
        listed: The classes that a catalogue gives it.
    """

    path: str
    file: str = ""
    config: Mapping[str, str] | None = None
    directories: tuple[Directory, ...] = ()
    needs_verifier: bool = False
    describes_classes: bool = False
    planned_at: int = 0
    listed: Legend | None = None

    def open(self) -> Reader:
        return GdalReader(self)

    def remote_ranges(self, window: Window) -> Iterator[ByteRange]:
        if not (window.size and is_remote(self.file)):
            return
        forget_older_copy(self.path, self.planned_at)
        if self.sequential and isinstance(size := self.stamps[0].facts[0], int):
            yield ByteRange(self.file, 0, size)
        for directory in self.directories:
            bands = [1] if directory.is_mask else [*self.bands, *filter(None, [self.alpha])]
            at = directory.planes_of(bands), *directory.span(window)
            starts, sizes = (
                own[at].ravel().tolist() for own in (directory.offsets, directory.sizes)
            )
            stored = zip(starts, sizes, strict=True)
            yield from (ByteRange(self.file, start, start + size) for start, size in stored if size)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        with reading(self.path, self.name), open_dataset(self.path, self.config, self.name) as own:
            yield own

    def only(self, band: int) -> Raster:
        if self.format in ("GTiff", "PNG"):  # their bands are all alike
            return super().only(band)
        with self._opened() as dataset:
            return Raster.only(replace(self, **band_facts(dataset, band)), band)

    @property
    def stored_with(self) -> Hashable | None:
        if self.format != "GTiff" or len(self.bands) > 1 or self.nodata_in_mask:
            return None
        return self.path, self.alpha, self.use_masks, self.has_mask_band

    def band_labels(self) -> dict[int, str]:
        with self._opened() as dataset:
            described = zip(dataset.indexes, dataset.descriptions, strict=True)
            return _steps_of_an_axis(dataset) or {band: text for band, text in described if text}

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
        listed = self.listed or Legend()
        return Legend({**names, **listed.names}, {**colours, **listed.colours})

    def _as_vrt(self) -> bytes:
        """GDAL's description of it. Only this way does rasterio give its table of classes."""
        with self._opened() as dataset, MemoryFile(ext="vrt") as vrt:
            rasterio.shutil.copy(dataset, vrt.name, driver="VRT")
            return bytes(vrt.read())


def band_facts(dataset: Any, band: int) -> dict[str, Any]:
    """What may differ from band to band: the type, the colours and the nodata."""
    dtype, kinds, driver = np.dtype(dataset.dtypes[band - 1]), dataset.colorinterp, dataset.driver
    is_rgb = kinds[:3] == _RGB and dataset.count == (alpha_band(dataset) or 3)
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
    unpaletted = "rgb" if is_rgb else "grey"
    return {
        "dtype": dtype,
        "colour_interpretation": "palette" if palette else unpaletted,
        "palette": palette,
        "nodata": None if in_mask else nodata,
        "more_nodata": tuple({float(v) for v in re.findall(r"-?\d[\d.e+-]*", missing)} - {nodata}),
        "nodata_in_mask": in_mask,
        "has_mask_band": flags <= {MaskFlags.per_dataset},
        "transparent_colour": driver == "PNG" and (nodata is not None or in_mask),
    }


def _steps_of_an_axis(dataset: Any) -> dict[int, str]:
    """Each band's place on the third axis of a NetCDF variable or a Zarr array, such as time."""
    tags, facts = list(map(dataset.tags, dataset.indexes)), dataset.tags()
    keys = filter(None, map(re.compile(r"NETCDF_DIM_(.+)|DIM_(.+)_VALUE").fullmatch, tags[0]))
    if (axis := next((key for key in keys if tags[0][key[0]] != tags[-1][key[0]]), None)) is None:
        return {}
    name, steps = axis[1] or axis[2], [own[axis[0]] for own in tags]
    units = facts.get(f"{name}#units") or tags[0].get(f"DIM_{name}_UNIT", "")
    if " since " in units:
        import xarray as xr

        attrs = {"units": units, "calendar": facts.get(f"{name}#calendar", "standard")}
        with suppress(ValueError):  # such as months, which have no one length
            times = xr.decode_cf(xr.Dataset({"time": ("band", list(map(float, steps)), attrs)}))
            return dict(zip(dataset.indexes, map(str, times["time"].values), strict=True))
        steps = [f"{step} {units.split()[0]}" for step in steps]
    return dict(zip(dataset.indexes, steps, strict=True))


def alpha_band(dataset: Any) -> int | None:
    is_alpha = dataset.count > 1 and dataset.colorinterp[-1] == ColorInterp.alpha
    return dataset.count if is_alpha else None


def _place_of(window: Window) -> str:
    rows, cols = window.slices
    return f" at rows {rows.start}-{rows.stop - 1}, columns {cols.start}-{cols.stop - 1}"


class GdalReader(Reader):
    def __init__(self, raster: GdalRaster) -> None:
        self._raster, self._files = raster, ExitStack()
        self._alpha = [raster.alpha] if raster.alpha and raster.use_masks else []
        self._has_mask = raster.nodata_in_mask or (raster.has_mask_band and raster.use_masks)
        self._last_read: object = None
        if raster.planned_at:
            forget_older_copy(raster.path, raster.planned_at)

    def read(self, window: Window) -> Pixels:
        # The last window's pixels are freed only now, so that these take their place. If all the
        # layers' were freed at once, glibc would give them to the system and fault them in again.
        self._last_read = None
        self._last_read = pixels = self._attempt(partial(self._read, window), window)
        return pixels

    @property
    def _is_one_stored_band(self) -> bool:
        raster = self._raster
        has_others = raster.bands != (1,) or self._alpha or raster.has_mask_band
        return bool(raster.directories) and not has_others

    def blocks(self, window: Window) -> list[Column] | None:
        if not self._is_one_stored_band or self._has_mask:
            return None
        dtype, self._last_read = self._raster.dtype, None
        found = self._attempt(lambda: self._blocks[0].whole_blocks(window, dtype), window)
        self._last_read = found
        return found

    def fingerprint(self, window: Window) -> Hashable | None:
        raster = self._raster
        if not self._is_one_stored_band:
            return None
        stored = self._attempt(lambda: self._blocks[0].fingerprint(window, raster.dtype))
        return stored if stored is None or isinstance(stored, Uniform) else (raster.path, stored)

    def close(self) -> None:
        self._files.close()
        self._last_read = None
        for name in ("_blocks", "_dataset", "_verifier"):
            vars(self).pop(name, None)

    def _attempt(self, step: Callable[[], Result], window: Window | None = None) -> Result:
        def once() -> Result:
            try:
                return step()
            except BaseException:
                self.close()  # a handle may remember its failure
                raise

        raster = self._raster
        try:
            return with_retries(raster.path, once) if raster.is_remote else once()
        except Exception:
            with reading(raster.path, raster.name, _place_of(window) if window else ""):
                raise

    def _read(self, window: Window) -> Pixels:
        raster = self._raster
        wanted, bands, masked = [*raster.bands, *self._alpha], None, None
        if raster.directories and not raster.nodata_in_mask:
            bands = self._blocks[0].read(window, wanted, raster.dtype)
        if bands is None:
            if raster.directories:
                self._blocks[0].verify(window, raster.directories[0].planes_of(wanted))
            elif raster.needs_verifier:
                self._verifier.verify(window)
            with self._from_the_cache():
                bands = self._dataset.read(wanted, window=as_gdal_window(window))
        if self._has_mask:
            for mask in self._blocks[1:]:
                mask.verify(window)
            if raster.directories and raster.needs_verifier:
                self._verifier.verify(window)
            with self._from_the_cache():
                masked = (
                    self._dataset.read_masks(raster.bands[0], window=as_gdal_window(window)) == 0
                )
        return Pixels(bands[: len(raster.bands)], masked, bands[-1] == 0 if self._alpha else None)

    def _from_the_cache(self) -> AbstractContextManager[Any]:
        """GDAL's own parallel requests would pass over the blocks that were fetched ahead."""
        is_fetched = self._raster.is_remote and self._raster.directories
        return rasterio.Env(GDAL_HTTP_MULTIRANGE="SERIAL") if is_fetched else nullcontext()

    @cached_property
    def _blocks(self) -> list[TiffBlocks]:
        """Those of a TIFF's image, and then of any mask inside it."""
        if not self._raster.directories:
            return []
        file = self._files.enter_context(open_bytes(self._raster.file))
        return [TiffBlocks(file, directory) for directory in self._raster.directories]

    @cached_property
    def _verifier(self) -> Verifier:
        raster = self._raster
        with rasterio.Env(**raster.config or {}):
            verifier = Verifier(raster.path, [*raster.bands, *self._alpha])
        return self._files.enter_context(closing(verifier))

    @cached_property
    def _dataset(self) -> Any:
        raster = self._raster
        # The grid is known already, and looking up a CRS is most of the cost of opening.
        options = {"GEOREF_SOURCES": "PAM"} if raster.format == "GTiff" else {}
        # Other drivers give VRTs too, and that for HDF5 files hands over to that for their images.
        driver = {} if raster.format in ("VRT", "HDF5Image") else {"driver": raster.format}
        dataset = open_dataset(raster.path, raster.config, raster.name, **driver, **options)
        self._files.callback(dataset.close)
        if dataset.shape != raster.grid.shape:
            raise changed_while_read(raster.name)
        if self._has_mask and MaskFlags.all_valid in dataset.mask_flag_enums[raster.bands[0] - 1]:
            raise OSError("its mask could not be read")
        return dataset
