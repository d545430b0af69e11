"""Testing the checksums of the bytes that GDAL is about to read, through any VRTs."""

from __future__ import annotations

import math
import os
from collections.abc import Collection, Iterable
from contextlib import ExitStack
from functools import cached_property, partial

import numpy as np

from segeval.formats.gdal.blocks import TiffBlocks
from segeval.formats.gdal.dataset import open_dataset, reading, with_retries
from segeval.formats.gdal.sources import VrtSource, vrt_sources
from segeval.formats.gdal.tiff import is_tiff, read_directories
from segeval.formats.gdal.truncation import check_length
from segeval.formats.gdal.vsi import open_bytes
from segeval.formats.png.chunks import check_png
from segeval.geo.grid import Grid, Window, footprint
from segeval.model.table import Column
from segeval.paths import shown

_MARGIN = 4  # pixels that a resampling kernel may reach
_DEEPEST = 16  # a VRT may name itself, which is for GDAL to refuse


class Verifier:
    """Tests what lies under windows of one dataset. A failure is a FileError."""

    def __init__(self, path: str, bands: Collection[int] | None = None, depth: int = 0) -> None:
        self._path, self._depth, self._files = path, depth, ExitStack()
        self._tiffs: list[TiffBlocks] = []
        self._sources: list[VrtSource] = []
        self._open: dict[str, Verifier] = {}
        if path.lower().endswith((".tif", ".tiff")) and os.path.isfile(path):
            # Opening each tile of a mosaic with GDAL once more would double the time.
            self._add_tiffs([path, *filter(os.path.isfile, [f"{path}.msk"])])
        if not self._tiffs:
            with reading(path), open_dataset(path) as dataset:
                check_length(dataset)
                self._sources = vrt_sources(dataset, bands) if depth < _DEEPEST else []
                main = dataset.files[:1] if dataset.driver == "GTiff" else []
                self._add_tiffs([*main, *(file for file in dataset.files if file.endswith(".msk"))])
                if dataset.driver == "PNG":
                    check_png(shown(path), dataset.files[0])
        whole = 0, 0, math.inf, math.inf
        self._filled = np.array([source.filled or whole for source in self._sources]).reshape(-1, 4)

    def verify(self, window: Window, *, overviews: bool = False) -> None:
        """Test the blocks under a window, and those of the overviews if GDAL may take them."""
        with reading(self._path):
            for blocks in self._tiffs:
                if overviews or not blocks.directory.is_overview:
                    scale = np.divide(blocks.directory.shape, self._tiffs[0].directory.shape)
                    with_retries(self._path, partial(blocks.verify, _moved(window, scale)))
        corner, size = self._filled[:, 1::-1], self._filled[:, :1:-1]  # as rows and columns
        near = (corner < np.add(window[:2], window.shape)) & (corner + size > window[:2])
        sources = [self._sources[index] for index in np.flatnonzero(near.all(axis=1))]
        for path in self._open.keys() - {source.path for source in sources}:
            self._open.pop(path).close()
        for source in sources:
            if source.path not in self._open:
                self._open[source.path] = Verifier(source.path, depth=self._depth + 1)
            inner = self._open[source.path]
            if source.taken and source.filled:
                taken, filled = np.array(source.taken), np.array(source.filled)
                scale = taken[:1:-1] / filled[:1:-1]
                part = _moved(window, scale, taken[1::-1] - filled[1::-1] * scale)
                resampled = bool((scale != 1).any() or (filled % 1 != taken % 1).any())
                margin = math.ceil(_MARGIN * max(*scale, 1)) if resampled else 0
                inner.verify(part.padded(margin), overviews=overviews or resampled)
            else:
                inner.verify(self._warped(window, inner), overviews=True)

    def close(self) -> None:
        self._files.close()
        for inner in self._open.values():
            inner.close()

    def _add_tiffs(self, paths: Iterable[str]) -> None:
        def add(path: str) -> None:
            if is_tiff(file := self._files.enter_context(open_bytes(path))):
                self._tiffs += [TiffBlocks(file, each) for each in read_directories(file)]

        for path in paths:
            with reading(path):
                with_retries(path, partial(add, path))

    @cached_property
    def grid(self) -> Grid:
        with open_dataset(self._path) as dataset:
            return Grid(
                dataset.shape, dataset.transform[:6], dataset.crs.to_wkt() if dataset.crs else None
            )

    def _warped(self, window: Window, source: Verifier) -> Window:
        """The part of a warped source that lies under a window, or all of it if that is unclear."""
        ours, theirs = self.grid, source.grid
        part = (
            footprint(ours.crop(window.padded(_MARGIN)), theirs)
            if ours.crs and theirs.crs
            else None
        )
        return part.padded(_MARGIN + max(part.shape) // 16) if part else Window(0, 0, *theirs.shape)


def _moved(window: Window, scale: Column, shift: Column | float = 0) -> Window:
    """The whole pixels that cover a window on a grid of another scale and origin."""
    start = np.floor(np.multiply(window[:2], scale) + shift).astype(int)
    stop = np.ceil(np.add(window[:2], window.shape) * scale + shift).astype(int)
    return Window(*start.tolist(), *(stop - start).tolist())
