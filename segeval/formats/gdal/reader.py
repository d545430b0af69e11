"""Reading windows of a raster file: deflated TIFF blocks directly, and all else through GDAL."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from contextlib import ExitStack, closing
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Any, TypeVar

from rasterio.enums import MaskFlags

from segeval.errors import FileError
from segeval.formats.base import Pixels, Reader, Uniform
from segeval.formats.gdal.blocks import TiffBlocks
from segeval.formats.gdal.dataset import as_gdal_window, open_dataset, reading, with_retries
from segeval.formats.gdal.tiff import read_directories
from segeval.formats.gdal.verifying import Verifier
from segeval.formats.gdal.vsi import forget_remote_files, open_bytes
from segeval.geo.grid import Window

if TYPE_CHECKING:
    from segeval.formats.gdal.raster import GdalRaster

Result = TypeVar("Result")


@lru_cache(maxsize=64)
def _forget_remote_files_once(plan: int) -> None:
    """A worker outlives a scan, and would keep an older copy of a remote file."""
    forget_remote_files()


class GdalReader(Reader):
    def __init__(self, raster: GdalRaster) -> None:
        self._raster, self._files = raster, ExitStack()
        self._alpha = [raster.alpha] if raster.alpha and raster.use_masks else []
        self._has_mask = raster.nodata_in_mask or (raster.has_mask_band and raster.use_masks)
        self._last_read: Pixels | None = None
        if raster.planned_at:
            _forget_remote_files_once(raster.planned_at)

    def read(self, window: Window) -> Pixels:
        rows, cols = window.slices
        place = f" at rows {rows.start}-{rows.stop - 1}, columns {cols.start}-{cols.stop - 1}"
        # The last window's pixels are freed only now, so that these take their place. If all the
        # layers' were freed at once, glibc would give them to the system and fault them in again.
        self._last_read = None
        self._last_read = self._attempt(partial(self._read, window), place)
        return self._last_read

    def fingerprint(self, window: Window) -> Hashable | None:
        raster = self._raster
        if not raster.directories or raster.bands != (1,) or self._alpha or raster.has_mask_band:
            return None
        stored = self._attempt(lambda: self._blocks[0].fingerprint(window, raster.dtype))
        return stored if stored is None or isinstance(stored, Uniform) else (raster.path, stored)

    def close(self) -> None:
        self._files.close()
        self._last_read = None
        for name in ("_blocks", "_dataset", "_verifier"):
            vars(self).pop(name, None)

    def _attempt(self, step: Callable[[], Result], place: str = "") -> Result:
        def once() -> Result:
            try:
                return step()
            except BaseException:
                self.close()  # a handle may remember its failure
                raise

        with reading(self._raster.path, self._raster.name, place):
            return with_retries(self._raster.path, once)

    def _read(self, window: Window) -> Pixels:
        raster, box = self._raster, as_gdal_window(window)
        wanted, bands, masked = [*raster.bands, *self._alpha], None, None
        if raster.directories and not raster.nodata_in_mask:
            bands = self._blocks[0].read(window, wanted, raster.dtype)
        if bands is None:
            if raster.directories:
                self._blocks[0].verify(window, self._blocks[0].planes_of(wanted))
            elif raster.needs_verifier:
                self._verifier.verify(window)
            bands = self._dataset.read(wanted, window=box)
        if self._has_mask:
            for mask in self._blocks[1:]:
                mask.verify(window)
            if raster.directories and raster.needs_verifier:
                self._verifier.verify(window)
            masked = self._dataset.read_masks(raster.bands[0], window=box) == 0
        return Pixels(bands[: len(raster.bands)], masked, bands[-1] == 0 if self._alpha else None)

    @cached_property
    def _blocks(self) -> list[TiffBlocks]:
        """Those of a TIFF's image, and then of any mask inside it."""
        if not self._raster.directories:
            return []
        file = self._files.enter_context(open_bytes(self._raster.file))
        found = read_directories(file, self._raster.directories)
        self._check(found[0].shape == self._raster.grid.shape)
        return [TiffBlocks(file, directory) for directory in found]

    @cached_property
    def _verifier(self) -> Verifier:
        raster = self._raster
        return self._files.enter_context(
            closing(Verifier(raster.path, [*raster.bands, *self._alpha]))
        )

    @cached_property
    def _dataset(self) -> Any:
        raster = self._raster
        # The grid is known already, and looking up a CRS is most of the cost of opening.
        options = {"GEOREF_SOURCES": "PAM"} if raster.format == "GTiff" else {}
        # STACIT gives VRTs too, and the driver for HDF5 files hands over to that for their images.
        driver = {} if raster.format in ("VRT", "HDF5Image") else {"driver": raster.format}
        dataset = open_dataset(raster.path, raster.config, raster.name, **driver, **options)
        self._files.callback(dataset.close)
        self._check(dataset.shape == raster.grid.shape)
        if self._has_mask and MaskFlags.all_valid in dataset.mask_flag_enums[raster.bands[0] - 1]:
            raise OSError("its mask could not be read")
        return dataset

    def _check(self, same: bool) -> None:
        if not same:
            raise FileError(f"{self._raster.name} changed while it was being read.")
